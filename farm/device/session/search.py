"""A search phase on the phone: typing a query, opening its results, and returning to the feed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from unicodedata import category, normalize

from farm.config.profile import Labels
from farm.device.phones.search_page import SearchPage, read_search_page
from farm.device.session.agent import Agent
from farm.device.session.app_ui import AppUI, BlockedError
from farm.device.session.journal import PlainState
from farm.device.session.navigation import find_in_menus, give_up, leave_menus
from farm.store.records import Record, Searched, SearchOutcome

_LOOKS = 16
# Results can load after a notice that stands above them.
_LOOKS_AT_A_NOTICE = 4
_MOST_TYPINGS = 3


@dataclass
class SearchHistory(PlainState):
    """By the journal: how often each query was typed, and which have no more results to watch.

    Any results on screen are those of the `latest`.
    """

    typed: dict[str, int] = field(default_factory=dict)
    closed: list[str] = field(default_factory=list)
    latest: str | None = None

    def observe(self, record: Record) -> None:
        if record["type"] != "search":
            return
        if record["outcome"] == "typed":
            self.typed[record["query"]] = self.typed.get(record["query"], 0) + 1
        elif record["outcome"] == "results":
            self.latest = record["query"]
        elif record["outcome"] != "help":
            self.closed = sorted({*self.closed, record["query"]})


@dataclass
class Searcher:
    """An account's searches on its phone.

    A query that the app answers with no results is never typed again, nor changed. Its steps are
    then spent on the feed, skipping. A query is typed again only if its results were lost, as when
    the app restarts.
    """

    agent: Agent
    history: SearchHistory
    ui: AppUI

    @property
    def due(self) -> str | None:
        """The query of which the next item should be a result."""
        query = self.agent.query
        return None if query in self.history.closed else query

    @property
    def under_way(self) -> bool:
        """Whether the app may have been left on a search's pages."""
        after_a_search = self.agent.progress.current.kind.searches and bool(self.history.typed)
        return after_a_search or self.agent.query is not None

    @property
    def shown(self) -> str | None:
        """The query of which the item on screen is a result."""
        return self.history.latest if self.ui.screen.feed == "search" else None

    def reopen(self) -> None:
        """Open the app on the result that is due, if it is there, and otherwise on the feed."""
        ui, step = self.ui, self.ui.journal.pathway.on_screen
        wanted = step.seen.get("query") if step else self.due
        ui.accepts_results = wanted is not None and wanted == self.history.latest
        ui.launch()
        ui.look_until(lambda screen: screen.detail not in ("away", "empty", "wordless"), _LOOKS)
        self._find_feed()
        if step:
            self.ui.journal.write({"type": "untimed", "step": step.number})

    def prepare(self) -> None:
        """Between two steps, bring up a result if one is due, and otherwise the feed."""
        query = self.due
        if self.ui.screen.feed == "search" or self.ui.screen.item is None:
            if self.shown == query and query is not None:
                return
            self.ui.accepts_results = False
            self._find_feed()
        if query is None:
            return
        if self.history.typed.get(query, 0) >= _MOST_TYPINGS:
            self.note(query, "unread")
            return
        self.ui.accepts_results = self._search(query)
        if self.ui.accepts_results:
            self.ui.find_feed()
            self.ui.came_up(timed=False)
        else:
            self._find_feed()

    def note(self, query: str, outcome: SearchOutcome, *, with_screen: bool = False) -> None:
        record: Searched = {"type": "search", "query": query, "outcome": outcome}
        if with_screen:
            record["files"] = self.ui.keep(self.ui.screen)
        self.ui.journal.write(record)

    def _find_feed(self) -> None:
        leave_menus(self.ui)
        self.ui.find_feed(opening=True)
        self.ui.came_up(timed=False)

    def _search(self, query: str) -> bool:
        """From the feed. Return whether a result was opened."""
        ui, phone = self.ui, self.ui.phone
        labels = phone.profile.languages[ui.language]
        if labels.search is None:
            raise BlockedError("unknown", "its profile has no `search` for its language", ui.screen)
        page_with = partial(self._page_with, labels)
        ui.tap(find_in_menus(ui, labels.search.open, "search"))
        ui.tap(page_with("a field for the query", lambda page, _: True).field)
        ui.pause()
        page_with("a field for the query", lambda page, _: True)
        ui.gesture(partial(phone.type, query))
        page_with("the query as typed", lambda page, _: _as_read(page.typed) == _as_read(query))
        self.note(query, "typed")
        ui.gesture(phone.enter)
        page = page_with(
            "results",
            lambda page, looks: (page.videos_tab and not page.notices) or _answered(page, looks),
        )
        notices = page.notices
        if page.videos_tab and (page.first or not notices):
            ui.tap(page.videos_tab)
            page = page_with(
                "videos", lambda page, looks: not page.videos_tab and _answered(page, looks)
            )
        notices |= page.notices
        if "help" in notices:
            self.note(query, "help")
        if page.first is None or "blocked" in notices:
            self.note(query, "empty" if notices == {"empty"} else "blocked", with_screen=True)
            return False
        self.note(query, "results")
        ui.tap(page.first)
        return True

    def _page_with(
        self, labels: Labels, what: str, ready: Callable[[SearchPage, int], object]
    ) -> SearchPage:
        """The search page, once it has stopped changing and is `ready`, given its looks so far."""
        ui, previous, same = self.ui, None, 0
        for _ in range(_LOOKS):
            screen = ui.look()
            if screen.stops or screen.detail == "away":
                raise ui.stopped_by(screen)
            page = None if screen.item else read_search_page(screen.dump, ui.phone.profile, labels)
            previous, same = page, same + 1 if page == previous else 1
            if page and same > 1 and ready(page, same):
                return page
            if same > 1:
                ui.pause()
        ui.accepts_results = False
        raise give_up(ui, f"its search page does not show {what}. Mend `search` in the profile")


def _as_read(query: str) -> str:
    """A dump turns each character beyond U+FFFF into dots, and a field may add invisible ones."""
    shown = (c for c in query if c != "." and ord(c) <= 0xFFFF and category(c) != "Cf")
    return normalize("NFKC", "".join(shown)).casefold().strip()


def _answered(page: SearchPage, looks: int) -> bool:
    return page.first is not None or (bool(page.notices) and looks >= _LOOKS_AT_A_NOTICE)
