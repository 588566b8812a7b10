"""What a hierarchy dump shows: the feed and its item, or whatever stands in front of it."""

import re
from dataclasses import dataclass, field, replace
from typing import Literal, get_args

from farm.phones.hierarchy import Box, Node, Point, only_place, parse_dump, saying
from farm.phones.item import Item, Kind, Parts
from farm.phones.profile import Labels, Profile

ScreenName = Literal["feed", "challenge", "login", "limit", "dialog", "unknown"]
Feed = Literal["for_you", "following"]

KINDS: tuple[str, ...] = get_args(Kind)

POSTS = ("video", "photo")
"""The kinds that are scored and may be engaged with. Ads and cards never are."""

STOPS: dict[str, ScreenName] = {
    "challenge": "challenge",
    "login": "login",
    "limit": "limit",
    "wellbeing": "limit",
}

DETAILS = {
    "challenge": "a challenge",
    "login": "a login screen",
    "limit": "a time or rate limit",
    "wellbeing": "a break or sleep reminder",
    "sheet": "the share sheet or a menu",
    "harmless": "a dialog that is known to be harmless",
    "covered": "another window in front of the feed",
    "empty": "nothing that can be read: the dump is empty",
    "away": "the home screen, the lock screen or another app",
    "rotated": "the app on its side: turn auto-rotate off",
    "scrolling": "two items at once",
    "follows_nobody": "an empty Following feed",
    "elsewhere": "a part of the app that is not the feed, or a language that the profile lacks",
}
"""What each `Screen.detail` means."""


@dataclass(frozen=True, kw_only=True)
class Screen:
    """`done` names the toggles that are on: like, bookmark and, in the share sheet, repost.

    `boxes` says where each part was found, and `dump` is what was read.
    """

    name: ScreenName
    detail: str | None = None
    language: str | None = None
    feed: Feed | None = None
    item: Item | None = None
    buttons: dict[str, Point] = field(default_factory=dict)
    done: frozenset[str] = frozenset()
    swipe: tuple[Point, Point] | None = None
    boxes: dict[str, Box] = field(default_factory=dict, compare=False)
    dump: str = field(default="", compare=False, repr=False)

    def actions(self) -> list[str]:
        """What can be done here. A toggle that is on is not offered: a tap would undo it."""
        if self.item is None:
            return []
        if self.item.kind not in POSTS:
            return ["skip"]
        toggles = [t for t in ("like", "bookmark") if t in self.buttons and t not in self.done]
        dismissal = ["not_interested"] if "options" in self.buttons else []
        return ["skip", "watch", *toggles, *dismissal]


def read_screen(dump: str, profile: Profile) -> Screen:
    """The language is told from the labels. Raises DumpError for text that is not a dump."""
    return replace(_Reading(dump, profile).screen(), dump=dump)


def find_label(dump: str, profile: Profile, label: re.Pattern[str]) -> Point | None:
    """The one place outside the item where the app shows this label."""
    return only_place(saying(_Reading(dump, profile).frame, label))


def read_handle(dump: str, profile: Profile) -> str | None:
    """The handle on a profile page. It is the first there: a bio may mention others."""
    for node in _Reading(dump, profile).frame:
        for labels in profile.languages.values():
            if match := node.says(labels.handle):
                return match[1].casefold()
    return None


def _pointing(found: dict[str, list[Node]]) -> dict[str, Point]:
    return {name: point for name, nodes in found.items() if (point := only_place(nodes))}


def _boxes(found: dict[str, list[Node]]) -> dict[str, Box]:
    return {name: nodes[0].box for name, nodes in found.items() if nodes}


class _Reading:
    def __init__(self, dump: str, profile: Profile) -> None:
        self._profile = profile
        self._hierarchy = parse_dump(dump)
        windows = self._hierarchy.windows
        self._system = [w for w in windows if profile.system_windows.fullmatch(w.package)]
        self._windows = [w for w in windows if w not in self._system]
        self._ours = [w for w in self._windows if w.package in profile.packages]
        # Creators write what is inside an item, so none of it may pass for the app's own screens.
        self.frame = self._outside_items(self._ours)

    def screen(self) -> Screen:
        if not self._hierarchy.windows:
            return Screen(name="unknown", detail="empty")
        return self._sheet() or self._stop() or self._harmless_dialog() or self._feed()

    def _outside_items(self, windows: list[Node]) -> list[Node]:
        without = [self._profile.ids.item]
        return [node for window in windows for node in window.walk(without=without) if node.words]

    def _sheet(self) -> Screen | None:
        """A sheet lists contacts by the names that they chose, so it may say anything."""
        languages = self._profile.languages
        sheets = [
            node for labels in languages.values() for node in saying(self.frame, labels.sheet)
        ]
        if self._profile.ids.sheet:
            sheets += [n for w in self._ours for n in w.walk() if n.id == self._profile.ids.sheet]
        if not sheets:
            return None
        nodes = [node for node in sheets[0].walk() if node.words]
        names = ("close", "copy_link", "repost", "reposted", "not_interested")
        readings = {
            language: {name: saying(nodes, getattr(labels, name)) for name in names}
            for language, labels in languages.items()
        }
        language = max(readings, key=lambda language: sum(map(bool, readings[language].values())))
        found = readings[language]
        # Logins and reminders also come as sheets, and those must not be closed.
        if not any(found[name] for name in names[1:]):
            return None
        self.frame = [node for node in self.frame if node not in nodes]
        done = frozenset({"repost"} if found.pop("reposted") else ())
        return self._stop() or Screen(
            name="dialog",
            detail="sheet",
            language=language,
            buttons=_pointing(found),
            done=done,
            boxes=_boxes(found),
        )

    def _stop(self) -> Screen | None:
        for detail, name in STOPS.items():
            for language, labels in self._profile.languages.items():
                if found := saying(self.frame, getattr(labels, detail)):
                    boxes = _boxes({detail: found})
                    return Screen(name=name, detail=detail, language=language, boxes=boxes)
        return None

    def _harmless_dialog(self) -> Screen | None:
        """Android's own dialogs count too, such as the one after a crash."""
        nodes = self._outside_items(self._windows)
        for language, labels in self._profile.languages.items():
            for dialog in labels.dialogs:
                if not saying(nodes, dialog.says):
                    continue
                found = {"dismiss": saying(nodes, dialog.button)}
                if buttons := _pointing(found):
                    return Screen(
                        name="dialog",
                        detail="harmless",
                        language=language,
                        buttons=buttons,
                        boxes=_boxes(found),
                    )
        return None

    def _feed(self) -> Screen:
        if not self._ours:
            return Screen(name="unknown", detail="away")
        if not self._hierarchy.upright:
            return Screen(name="unknown", detail="rotated")
        ids = self._profile.ids
        items = [(w, node) for w in self._ours for node in w.walk() if node.id == ids.item]
        # Search results have like buttons too, so a tab must say that this is a feed.
        feeds = {
            language: feed
            for language, labels in self._profile.languages.items()
            if (feed := self._selected_feed(labels))
        }
        for language, feed in feeds.items():
            empty = saying(self.frame, self._profile.languages[language].follows_nobody)
            if feed == "following" and empty:
                return Screen(name="unknown", detail="follows_nobody", language=language)
        if not feeds or len(items) != 1:
            return Screen(name="unknown", detail="scrolling" if feeds and items else "elsewhere")
        window, root = items[0]
        if any(
            node.text for other in self._windows if other is not window for node in other.walk()
        ):
            return Screen(name="dialog", detail="covered")
        readings = {name: Parts.of(root, ids, self._profile.languages[name]) for name in feeds}
        language = max(readings, key=lambda language: readings[language].buttons_found())
        return self._item(root, readings[language], language, feeds[language])

    def _selected_feed(self, labels: Labels) -> Feed | None:
        if any(tab.selected for tab in saying(self.frame, labels.feed_tab)):
            return "for_you"
        following = any(tab.selected for tab in saying(self.frame, labels.following_tab))
        # A profile's list of followed accounts has a tab of that name too.
        return "following" if following and saying(self.frame, labels.feed_tab) else None

    def _item(self, root: Node, parts: Parts, language: str, feed: Feed) -> Screen:
        labels = self._profile.languages[language]
        start, end = root.at(0.4, 0.7), root.at(0.4, 0.25)
        if start is None or end is None:
            return Screen(name="unknown", detail="elsewhere")
        item = parts.item(root, labels, self._duration_s(labels))
        found = {"for_you": saying(self.frame, labels.feed_tab)}
        found["following"] = saying(self.frame, labels.following_tab)
        if item.kind in POSTS:
            found |= {name: parts.found[name] for name in ("like", "bookmark", "share")}
            in_menu = self._profile.not_interested_in == "menu"
            found["options"] = saying(self.frame, labels.menu) if in_menu else found["share"]
        buttons = _pointing(found)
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
            boxes=_boxes(parts.found | {feed: found[feed]}),
        )

    def _duration_s(self, labels: Labels) -> float | None:
        for node in self.frame:
            if match := node.says(labels.duration):
                parts = match.groupdict("0")
                numbers = [parts.get(unit, "0") for unit in ("minutes", "seconds")]
                if all(number.isdecimal() for number in numbers):
                    return 60.0 * int(numbers[0]) + int(numbers[1]) or None
        return None
