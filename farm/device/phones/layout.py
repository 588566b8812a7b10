"""Where things lie in a dump: the windows, the feed's pages and tabs, and what is over them."""

from functools import cached_property
from typing import Literal

from farm.config.profile import Labels, Profile
from farm.device.phones import pages, prompts
from farm.device.phones.hierarchy import Node, parse_dump, saying, with_line
from farm.device.phones.search_page import marked

Feed = Literal["for_you", "following", "search"]

# The app's banners lie within this share of the top of the screen, clear of the swipe's start.
_BANNERS = 1 / 3
# Between these shares of its height, a feed shows nothing but its item.
_MIDDLE = (0.25, 0.75)


def is_selected(tab: Node) -> bool:
    """Instagram may mark only the tab's icon."""
    return any(part.selected for part in tab.walk())


class Layout:
    """The parts of one dump. `frame` is all that the app says outside the feed's items."""

    def __init__(self, dump: str, profile: Profile) -> None:
        self._profile, self._ids = profile, profile.ids
        self._hierarchy = parse_dump(dump)
        windows = self._hierarchy.windows
        self._system = [w for w in windows if profile.system_windows.fullmatch(w.package)]
        self._windows = [w for w in windows if w not in self._system]
        self._ours = [w for w in self._windows if w.package in profile.packages]
        for window in self._ours:
            pages.drop_hidden_pages(window, profile.ids)
        self._pages = [(w, page) for w in self._ours for page in pages.known_pages(w, profile.ids)]
        # Creators write what is inside an item, so none of it may pass for the app's own screens.
        self.frame = self._outside_items(self._ours)
        # Search results have like buttons too, so a tab must say that this is a feed.
        self._feeds = {
            language: feed
            for language, labels in profile.languages.items()
            if (feed := self._selected_feed(labels))
        }
        self._cards = [
            (window, card)
            for window in (self._ours if self._feeds and not self._pages else ())
            if self._has_feed_tabs(window)
            and (card := pages.unknown_page(window, profile.ids, self._is_tab))
        ]
        # An app may be named among the system's windows by mistake, and Android may speak for it.
        self._speakers = [
            window
            for window in windows
            if window.package in profile.packages
            or prompts.ANDROID_PROMPTS.fullmatch(window.package)
        ]
        # People write the results of a search, and name the contacts in a share sheet.
        self._written: set[Node] = set()

    def around_items(self) -> list[Node]:
        """Also the nodes that say nothing, which `frame` leaves out."""
        without = [page for _, page in self._pages]
        return [node for window in self._ours for node in window.walk(without=without)]

    def _outside_items(self, windows: list[Node]) -> list[Node]:
        without = [page for _, page in self._pages]
        return [node for window in windows for node in window.walk(without=without) if node.words]

    def _saying_any(self, nodes: list[Node], *names: str) -> list[Node]:
        """The nodes with one of these labels, in any language."""
        labels = (getattr(own, name) for own in self._profile.languages.values() for name in names)
        return [node for label in dict.fromkeys(labels) for node in saying(nodes, label)]

    def _with_id(self, id: str | None) -> list[Node]:
        return [node for window in self._ours for node in window.walk() if node.id == id]

    def _is_tab(self, node: Node) -> bool:
        return node.id == self._ids.tab or any(
            node.says(labels.feed_tab) or node.says(labels.home_tab)
            for labels in self._profile.languages.values()
        )

    def _has_feed_tabs(self, window: Node) -> bool:
        """A page of templates has a tab named like the feed's: lower down, or beside Close."""
        bars = [node for node in window.walk() if pages.in_a_bar(node, window)]
        tabs = self._saying_any(bars, "feed_tab") + [n for n in bars if n.id == self._ids.tab]
        closes = self._saying_any(bars, "close") and not self._saying_any(bars, "home_tab")
        return bool(tabs) and not closes

    def _selected_feed(self, labels: Labels) -> Feed | None:
        others = (labels.other_tab for labels in self._profile.languages.values())
        if any(tab.selected for other in others for tab in saying(self.frame, other)):
            return None
        if self._ids.tab:
            tabs = self._with_id(self._ids.tab)
            return "for_you" if any(map(is_selected, tabs)) else None
        if any(tab.selected for tab in saying(self.frame, labels.feed_tab)):
            return "for_you"
        following = any(tab.selected for tab in saying(self.frame, labels.following_tab))
        # A profile's list of followed accounts has a tab of that name too.
        return "following" if following and saying(self.frame, labels.feed_tab) else None

    def _as_a_result(self) -> dict[str, Feed]:
        """The languages in which the item on screen reads as a search's result."""
        nodes = self.around_items()
        return {
            language: "search"
            for language, labels in self._profile.languages.items()
            if self._pages and labels.search and marked(nodes, labels.search.player)
        }

    @cached_property
    def _sheets(self) -> list[Node]:
        return self._saying_any(self.frame, "sheet") + self._with_id(self._ids.sheet)

    def _in_sheet(self, sheet: Node) -> list[Node]:
        """Some apps mark a sheet only by the shadow that it casts, and draw it over that."""
        window = next(window for window in self._ours if sheet in window.walk())
        within = [node for node in sheet.walk() if node.words and node is not sheet]
        return within or pages.drawn_over(window, sheet)

    def _banners(self, window: Node) -> list[Node]:
        return [w for w in self._ours if w.at() and w.box[3] < _BANNERS * window.box[3]]

    def _over_the_item(self, window: Node) -> list[Node]:
        """A notice that the app draws in the feed's own window, with nothing to mark it."""
        middle = [n for n in self.frame if n.text and _MIDDLE[0] < n.level_in(window) < _MIDDLE[1]]
        if not middle or self._sheets or [w for w, _ in self._pages] != [window]:
            return []
        page = self._pages[0][1]
        pager = next(pages.lists_around(window, {page}, self._ids), page)
        over = [node for node in pages.drawn_over(window, pager) if not self._is_tab(node)]
        # One text alone is a tip, such as "Swipe up for more".
        if len({node.text for node in middle if node in over}) < 2:
            return []
        return [node for node in over if node.level_in(window) > _MIDDLE[0]]

    def _dialog_around(self, button: Node, windows: list[Node]) -> list[Node]:
        window = next(window for window in windows if button in window.walk())
        parts = list(pages.apart_from(window, self._is_tab))
        own = self._outside_items([part for part in parts if button in part.walk()])
        return own if len(own) > 1 else self._outside_items(parts)

    def _said_with(self, button: Node, windows: list[Node]) -> list[Node]:
        """All that may belong to this button's prompt: its sheet, or else its whole window."""
        sheets = (nodes for nodes in map(self._in_sheet, self._sheets) if button in nodes)
        window = self._outside_items([window for window in windows if button in window.walk()])
        return list(filter(self._is_the_apps, next(sheets, window)))

    def _has_a_field(self) -> bool:
        return any(node.widget == "EditText" for node in self.around_items())

    @cached_property
    def _listed_posts(self) -> set[Node]:
        """All that is in a list of posts which are not the feed's items, as on Instagram's Home."""
        if self._pages:
            return set()
        ads = [labels.ad for labels in self._profile.languages.values()]
        marks = {*self._saying_any(self.frame, "like", "liked", "comments", "ad", "live")}
        marks.update(with_line(self.frame, ads))
        lists = (one for w in self._ours for one in pages.lists_around(w, marks, self._ids))
        return {node for one in lists for node in one.walk()}

    def _is_the_apps(self, node: Node) -> bool:
        return (
            node not in self._written and node not in self._listed_posts and node not in self._bio
        )

    @cached_property
    def _bio(self) -> list[Node]:
        """No app gives it an id. It is one text in the upper half of the account's own page, drawn
        before the tabs. A notice has more texts than one, or a button that answers it."""
        if self._pages or not prompts.has_button(self.frame, "edit_profile"):
            return []
        tab = next(filter(is_selected, self._saying_any(self.frame, "profile_tab")), None)
        if tab is None:
            return []
        window = next(window for window in self._ours if tab in window.walk())
        over = {
            *pages.drawn_over(window, tab),
            *(n for s in self._sheets for n in self._in_sheet(s)),
        }
        page = [node for node in self._outside_items([window]) if node not in over]
        said = [matter.node for matter in prompts.statements(page) + prompts.hints(page)]
        alone = len({node.words[0] for node in said}) == 1 and said[0].level_in(window) < 1 / 2
        no_bio = any(prompts.has_button(page, kind) for kind in ("add_bio", "answer", "decline"))
        return said if alone and not no_bio else []

    def handle(self) -> str | None:
        """The one on the account's own page. It is the first there: a bio may mention others."""
        languages, id = self._profile.languages.values(), self._ids.handle
        # Someone else's page has a way back, and another tab may have a title of the same kind.
        further_in = self._pages or self._has_a_field() or prompts.has_button(self.frame, "back")
        if further_in or self._on_another_tab() or self._is_someone_elses():
            return None
        for node in self.frame:
            if id and id.fullmatch(node.id) and " " not in node.words[0]:
                return node.words[0].removeprefix("@").casefold()
            for labels in () if id else languages:
                if match := node.says(labels.handle):
                    return match[1].casefold()
        return None

    def _is_someone_elses(self) -> bool:
        """The account's own page may suggest people to follow too."""
        own = self._on_the_profile_tab() or prompts.has_button(self.frame, "edit_profile")
        return not own and prompts.has_button(self.frame, "follow")

    def _on_the_profile_tab(self) -> bool:
        return any(map(is_selected, self._saying_any(self.frame, "profile_tab")))

    def _on_another_tab(self) -> bool:
        """Whether another tab is selected in the bar that has the profile's."""
        tabs = self._saying_any(self.frame, "profile_tab")
        rows = {tab.box[1::2] for tab in tabs}
        beside = (node for node in self.frame if node.box[1::2] in rows)
        return any(map(is_selected, beside)) and not self._on_the_profile_tab()
