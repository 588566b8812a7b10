"""What a hierarchy dump shows: the feed and its item, or whatever stands in front of it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from farm.config.items import POSTS
from farm.config.patterns import LabelPattern, time_limit
from farm.config.profile import Labels, Profile
from farm.device.phones import pages, prompts
from farm.device.phones.hierarchy import Box, Node, Point, only_place, parse_dump, saying
from farm.device.phones.item import Item, Parts
from farm.device.phones.search_page import marked, search_field, within_results

ScreenName = Literal["feed", "challenge", "login", "limit", "dialog", "unknown"]
Feed = Literal["for_you", "following", "search"]

# The app's banners lie within this share of the top of the screen, clear of the swipe's start.
_BANNERS = 1 / 3

STOPS: dict[str, ScreenName] = {
    "challenge": "challenge",
    "login": "login",
    "age_check": "challenge",
    "limit": "limit",
    "wellbeing": "limit",
}

DETAILS = {
    "challenge": "a challenge",
    "login": "a login screen",
    "age_check": "a question about age",
    "limit": "a time or rate limit",
    "wellbeing": "a break or sleep reminder",
    "sheet": "the share sheet or a menu",
    "harmless": "a prompt that can be declined",
    "covered": "another window in front of the feed",
    "empty": "nothing that can be read: the dump is empty",
    "wordless": "a screen with no text, such as a request to update the app",
    "other_tab": "another tab of the app than the feed",
    "away": "the home screen, the lock screen or another app",
    "rotated": "the app on its side: turn auto-rotate off",
    "scrolling": "two items at once",
    "follows_nobody": "an empty Following feed",
    "elsewhere": "a part of the app that is not the feed, or a language that the profile lacks",
}
"""What each `Screen.detail` means."""


@dataclass(frozen=True, kw_only=True)
class Screen:
    """What one look at a phone showed.

    `done` names the toggles that are on: like, bookmark and, in the share sheet, repost. `boxes`
    says where each part was found, `prompt` is the text of a dialog that can be declined, and
    `dump` is what was read.
    """

    name: ScreenName
    detail: str | None = None
    language: str | None = None
    feed: Feed | None = None
    item: Item | None = None
    prompt: str | None = None
    buttons: dict[str, Point] = field(default_factory=dict)
    done: frozenset[str] = frozenset()
    swipe: tuple[Point, Point] | None = None
    boxes: dict[str, Box] = field(default_factory=dict, compare=False)
    dump: str = field(default="", compare=False, repr=False)

    def actions(self) -> list[str]:
        """What can be done here. A toggle that is on is not offered: a tap would undo it."""
        if self.item is None:
            return []
        if self.item.kind not in POSTS or self.item.disclosure:
            return ["skip"]
        toggles = [t for t in ("like", "bookmark") if t in self.buttons and t not in self.done]
        dismissal = ["not_interested"] if "options" in self.buttons else []
        return ["skip", "watch", *toggles, *dismissal]


@time_limit()
def read_screen(dump: str, profile: Profile) -> Screen:
    """The language is told from the labels. Raises DumpError for text that is not a dump."""
    return replace(_ScreenReader(dump, profile).screen(), dump=dump)


@time_limit()
def find_label(dump: str, profile: Profile, label: LabelPattern) -> Point | None:
    """The one place outside the item where the app shows this label, or has it as `id/NAME`."""
    reading = _ScreenReader(dump, profile)
    by_id = marked(reading.around_items(), label) if "id/" in label.pattern else []
    return only_place(saying(reading.frame, label) or by_id)


@time_limit()
def shows_label(dump: str, profile: Profile, label: LabelPattern) -> bool:
    return bool(saying(_ScreenReader(dump, profile).frame, label))


@time_limit()
def read_handle(dump: str, profile: Profile) -> str | None:
    """The handle on a profile page. It is the first there: a bio may mention others."""
    for node in _ScreenReader(dump, profile).frame:
        if node.id == profile.ids.handle:
            return node.words[0].removeprefix("@").casefold()
        for labels in profile.languages.values():
            if match := node.says(labels.handle):
                return match[1].casefold()
    return None


def _pointing(parts: dict[str, list[Node]]) -> dict[str, Point]:
    return {name: point for name, nodes in parts.items() if (point := only_place(nodes))}


def _is_selected(tab: Node) -> bool:
    """Instagram may mark only the tab's icon."""
    return any(part.selected for part in tab.walk())


def _boxes(parts: dict[str, list[Node]]) -> dict[str, Box]:
    return {name: nodes[0].box for name, nodes in parts.items() if nodes}


class _ScreenReader:
    def __init__(self, dump: str, profile: Profile) -> None:
        self._profile = profile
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
            if any(map(self._is_tab, window.walk()))
            and (card := pages.unknown_page(window, profile.ids, self._is_tab))
        ]

    def screen(self) -> Screen:
        if not self._hierarchy.windows:
            return Screen(name="unknown", detail="empty")
        if not self._pages and any(map(search_field, self._ours)):
            return self._search_page()
        return self._sheet() or self._stop() or self._prompt() or self._form() or self._feed()

    def around_items(self) -> list[Node]:
        """Also the nodes that say nothing, which `frame` leaves out."""
        without = [page for _, page in self._pages]
        return [node for window in self._ours for node in window.walk(without=without)]

    def _search_page(self) -> Screen:
        """Creators write its results, so it is never taken for a prompt, nor they for a stop."""
        searches = [labels.search for labels in self._profile.languages.values() if labels.search]
        written = {
            node
            for label in {search.result for search in searches}
            for window in self._ours
            for node in within_results(window, label)
        }
        page = self._elsewhere()
        self.frame = [n for n in self.frame if n not in written and n.widget != "EditText"]
        return self._stop() or page

    def _as_a_result(self) -> dict[str, Feed]:
        """The languages in which the item on screen reads as a search's result."""
        nodes = self.around_items()
        return {
            language: "search"
            for language, labels in self._profile.languages.items()
            if self._pages and labels.search and marked(nodes, labels.search.player)
        }

    def _outside_items(self, windows: list[Node]) -> list[Node]:
        without = [page for _, page in self._pages]
        return [node for window in windows for node in window.walk(without=without) if node.words]

    def _is_tab(self, node: Node) -> bool:
        return node.id == self._profile.ids.tab or any(
            node.says(labels.feed_tab) or node.says(labels.home_tab)
            for labels in self._profile.languages.values()
        )

    def _sheets(self) -> list[Node]:
        languages = self._profile.languages.values()
        labelled = [node for labels in languages for node in saying(self.frame, labels.sheet)]
        return labelled + self._with_id(self._profile.ids.sheet)

    def _with_id(self, id: str | None) -> list[Node]:
        return [node for window in self._ours for node in window.walk() if node.id == id]

    def _sheet(self) -> Screen | None:
        """A sheet lists contacts by the names that they chose, so it may say anything."""
        languages = self._profile.languages
        if not (sheets := self._sheets()):
            return None
        # Some apps mark a sheet only by the shadow that it casts beside it.
        nodes = [node for node in sheets[0].walk() if node.words] or self.frame
        names = ("close", "copy_link", "repost", "reposted", "not_interested")
        readings = {
            language: {name: saying(nodes, getattr(labels, name)) for name in names}
            for language, labels in languages.items()
        }
        language = max(readings, key=lambda language: sum(map(bool, readings[language].values())))
        buttons = readings[language]
        # Logins and reminders also come as sheets, and those must not be closed.
        if not any(buttons[name] for name in names[1:]):
            return None
        self.frame = [node for node in self.frame if node not in nodes]
        done = frozenset({"repost"} if buttons.pop("reposted") else ())
        return self._stop() or Screen(
            name="dialog",
            detail="sheet",
            language=language,
            buttons=_pointing(buttons),
            done=done,
            boxes=_boxes(buttons),
        )

    def _stop(self) -> Screen | None:
        for detail, name in STOPS.items():
            for language, labels in self._profile.languages.items():
                if nodes := saying(self.frame, getattr(labels, detail)):
                    boxes = _boxes({detail: nodes})
                    return Screen(name=name, detail=detail, language=language, boxes=boxes)
        return None

    def _prompt(self) -> Screen | None:
        """Android's own dialogs count too, such as the one after a crash."""
        windows = [
            window
            for window in self._windows
            if self._ours or prompts.ANDROID_PROMPTS.fullmatch(window.package)
        ]
        nodes = self._outside_items(windows)
        # A page of the feed is swiped away, whatever buttons it has.
        ids = self._profile.ids
        paged = {n for _, card in self._cards if pages.is_pager(card, ids) for n in card.walk()}
        for language, buttons in self._ways_to_decline([n for n in nodes if n not in paged]):
            if point := only_place(buttons):
                return self._for_a_person(nodes) or Screen(
                    name="dialog",
                    detail="harmless",
                    language=language if language in self._profile.languages else None,
                    prompt=prompts.prompt_text(self._dialog_around(buttons[0], windows)),
                    buttons={"dismiss": point},
                    boxes=_boxes({"dismiss": buttons}),
                )
        return None

    def _form(self) -> Screen | None:
        """A page that asks for a password, a code or a birthday must not be left with Back."""
        if self._pages or not any(node.widget == "EditText" for node in self.around_items()):
            return None
        return self._for_a_person(self.frame)

    def _ways_to_decline(self, nodes: list[Node]) -> Iterator[tuple[str, list[Node]]]:
        for language, labels in self._profile.languages.items():
            for dialog in labels.dialogs:
                if saying(nodes, dialog.says):
                    yield language, saying(nodes, dialog.button)
            yield language, saying(nodes, labels.decline)
        for language, words in prompts.declining_words().items():
            # One at a time, since a prompt may offer both "Later" and "No thanks".
            buttons = saying(nodes, words)
            for label in dict.fromkeys(node.words[0] for node in buttons):
                yield language, [node for node in buttons if node.words[0] == label]

    def _dialog_around(self, button: Node, windows: list[Node]) -> list[Node]:
        window = next(window for window in windows if button in window.walk())
        parts = list(pages.apart_from(window, self._is_tab))
        own = self._outside_items([part for part in parts if button in part.walk()])
        return own if len(own) > 1 else self._outside_items(parts)

    def _for_a_person(self, nodes: list[Node]) -> Screen | None:
        if (matter := prompts.matter_for_a_person(nodes)) is None:
            return None
        subject, language, node = matter
        return Screen(
            name=STOPS[subject],
            detail=subject,
            language=language if language in self._profile.languages else None,
            boxes=_boxes({subject: [node]}),
        )

    def _feed(self) -> Screen:
        if not self._ours:
            return Screen(name="unknown", detail="away")
        if not self._hierarchy.upright:
            return Screen(name="unknown", detail="rotated")
        feeds, shown = self._feeds or self._as_a_result(), self._pages or self._cards
        for language, feed in feeds.items():
            empty = saying(self.frame, self._profile.languages[language].follows_nobody)
            if feed == "following" and empty:
                return Screen(name="unknown", detail="follows_nobody", language=language)
        if not feeds or not shown:
            return self._elsewhere()
        window, root = shown[0]
        if len(shown) > 1 or pages.is_sliding(window, root, self._profile.ids):
            return Screen(name="unknown", detail="scrolling")
        banners = [w for w in self._ours if w.at() and w.box[3] < _BANNERS * window.box[3]]
        others = (w for w in self._windows if w is not window and w not in banners)
        if self._sheets() or any(node.text for other in others for node in other.walk()):
            return Screen(name="dialog", detail="covered")
        if stop := self._for_a_person(self._outside_items(banners)):
            return stop
        readings = {name: Parts(root, self.frame, self._profile, name) for name in feeds}
        language = max(readings, key=lambda language: readings[language].buttons_found())
        screen = self._item(root, readings[language], language, feeds[language], banners)
        if not (self._cards and screen.item and screen.item.kind == "other"):
            return screen
        # A reminder can come as a page of the feed. Its sentences are longer than people's names.
        sentences = [node for node in root.walk() if node.words and node.words[0].count(" ") > 1]
        return self._for_a_person(sentences) or screen

    def _elsewhere(self) -> Screen:
        tab = {"for_you": [n for n in self._with_id(self._profile.ids.tab) if not _is_selected(n)]}
        if (buttons := _pointing(tab)) and not self._sheets():
            return Screen(name="unknown", detail="other_tab", buttons=buttons, boxes=_boxes(tab))
        has_words = self.frame or self._pages
        return Screen(name="unknown", detail="elsewhere" if has_words else "wordless")

    def _selected_feed(self, labels: Labels) -> Feed | None:
        others = (labels.other_tab for labels in self._profile.languages.values())
        if any(tab.selected for other in others for tab in saying(self.frame, other)):
            return None
        if self._profile.ids.tab:
            tabs = self._with_id(self._profile.ids.tab)
            return "for_you" if any(map(_is_selected, tabs)) else None
        if any(tab.selected for tab in saying(self.frame, labels.feed_tab)):
            return "for_you"
        following = any(tab.selected for tab in saying(self.frame, labels.following_tab))
        # A profile's list of followed accounts has a tab of that name too.
        return "following" if following and saying(self.frame, labels.feed_tab) else None

    def _item(
        self, root: Node, parts: Parts, language: str, feed: Feed, banners: list[Node]
    ) -> Screen:
        labels = self._profile.languages[language]
        start, end = root.at(0.4, 0.7), root.at(0.4, 0.25)
        if start is None or end is None:
            return Screen(name="unknown", detail="elsewhere")
        item = parts.item(self._duration_s(labels))
        controls = {"for_you": saying(self.frame, labels.feed_tab)}
        controls["following"] = saying(self.frame, labels.following_tab)
        if item.kind in POSTS and item.disclosure is None and feed != "search":
            controls |= {name: parts.nodes[name] for name in ("like", "bookmark", "share")}
            in_menu = self._profile.not_interested_in == "menu"
            menu = saying(self.frame, labels.menu) or parts.nodes["menu"]
            controls["options"] = menu if in_menu else controls["share"]
        buttons = {
            name: point
            for name, point in _pointing(controls).items()
            if not any(banner.covers(point) for banner in banners)
        }
        # The status bar is harmless. The notification shade or a keyboard would take the gesture.
        targets = [start, *(buttons[name] for name in ("like", "bookmark") if name in buttons)]
        over = (node for window in self._system for node in window.walk() if node.words)
        if any(node.covers(point) for node in over for point in targets):
            return Screen(name="dialog", detail="covered")
        return Screen(
            name="feed",
            language=language,
            feed=feed,
            item=item,
            buttons=buttons,
            done=parts.toggles_on(),
            swipe=(start, end),
            boxes=_boxes(parts.nodes | {feed: controls.get(feed, [])}),
        )

    def _duration_s(self, labels: Labels) -> float | None:
        for node in self.frame:
            if match := node.says(labels.duration):
                parts = match.groupdict("0")
                numbers = [parts.get(unit, "0") for unit in ("minutes", "seconds")]
                if all(number.isdecimal() for number in numbers):
                    return 60.0 * int(numbers[0]) + int(numbers[1]) or None
        return None
