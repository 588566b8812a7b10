"""What a hierarchy dump shows: the feed and its item, or whatever stands in front of it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from farm.config.items import POSTS
from farm.config.patterns import LabelPattern, time_limit
from farm.config.profile import Labels, Profile
from farm.device.phones import pages, prompts
from farm.device.phones.hierarchy import Box, Node, Point, only_place, saying
from farm.device.phones.item import Item, Parts
from farm.device.phones.layout import Feed, Layout, is_selected
from farm.device.phones.search_page import marked, search_field, within_results

ScreenName = Literal["feed", "banned", "challenge", "login", "limit", "dialog", "unknown"]

# A window lower than this share of the screen is a toast or a tip, which goes by itself.
_TOAST = 1 / 8
# A page with more texts than this is a part of the app, and no notice.
_TEXTS_OF_A_NOTICE = 12

STOPS: dict[str, ScreenName] = {
    "banned": "banned",
    "challenge": "challenge",
    "login": "login",
    "age_check": "challenge",
    "limit": "limit",
    "wellbeing": "limit",
}

DETAILS = {
    "banned": "a notice that the account is suspended or disabled",
    "challenge": "a challenge",
    "login": "a login screen",
    "age_check": "a question about age",
    "limit": "a time or rate limit",
    "wellbeing": "a break or sleep reminder",
    "sheet": "the share sheet or a menu",
    "harmless": "a prompt that can be declined",
    "promotion": "a promotion or notice with no button that declines it",
    "doubtful": "a prompt that may be a ban or an identity check",
    "covered": "another window in front of the feed",
    "empty": "nothing that can be read: the dump is empty",
    "wordless": "a screen with no text, such as a request to update the app",
    "other_tab": "another tab of the app than the feed",
    "away": "the home screen, the lock screen or another app",
    "rotated": "the app on its side: turn auto-rotate off",
    "scrolling": "two items at once",
    "loading": "a post that has not loaded",
    "follows_nobody": "an empty Following feed",
    "elsewhere": "a part of the app that is not the feed, or a language that the profile lacks",
}
"""What each `Screen.detail` means."""


@dataclass(frozen=True, kw_only=True)
class Screen:
    """What one look at a phone showed.

    `done` names the toggles that are on: like, bookmark and, in the share sheet, repost. `boxes`
    says where each part was found, `prompt` is the text of a dialog or notice that may be left,
    `handle` that on the account's own profile page, and `dump` is what was read.
    """

    name: ScreenName
    detail: str | None = None
    language: str | None = None
    feed: Feed | None = None
    item: Item | None = None
    prompt: str | None = None
    handle: str | None = None
    buttons: dict[str, Point] = field(default_factory=dict)
    done: frozenset[str] = frozenset()
    swipe: tuple[Point, Point] | None = None
    boxes: dict[str, Box] = field(default_factory=dict, compare=False)
    dump: str = field(default="", compare=False, repr=False)

    @property
    def stops(self) -> bool:
        """Whether it is one of the screens that only a person may deal with."""
        return self.detail in STOPS

    @property
    def way_back(self) -> str | None:
        """What leads from here to the feed: one of the `buttons`, or `back` for Android's Back."""
        if self.detail == "sheet":
            return "close" if "close" in self.buttons else "back"
        if self.detail in ("harmless", "other_tab"):
            return next(iter(self.buttons))
        return "back" if self.prompt else None

    def actions(self) -> list[str]:
        """What can be done here. A toggle that is on is not offered: a tap would undo it."""
        if self.item is None:
            return []
        if self.item.kind not in POSTS or self.item.disclosure:
            return ["skip"]
        toggles = [t for t in ("like", "bookmark") if t in self.buttons and t not in self.done]
        dismissal = ["not_interested"] if "options" in self.buttons else []
        return ["skip", "watch", *toggles, *dismissal]


_DOUBTFUL = Screen(name="dialog", detail="doubtful")


@time_limit()
def read_screen(dump: str, profile: Profile) -> Screen:
    """The language is told from the labels. Raises DumpError for text that is not a dump."""
    reader = _ScreenReader(dump, profile)
    screen = reader.screen()
    on_a_page = screen.detail in ("elsewhere", "other_tab", "promotion", "harmless")
    return replace(screen, handle=reader.handle() if on_a_page else None, dump=dump)


@time_limit()
def find_label(dump: str, profile: Profile, label: LabelPattern) -> Point | None:
    """The one place outside the item where the app shows this label, or has it as `id/NAME`."""
    reading = Layout(dump, profile)
    by_id = marked(reading.around_items(), label) if "id/" in label.pattern else []
    return only_place(saying(reading.frame, label) or by_id)


@time_limit()
def shows_label(dump: str, profile: Profile, label: LabelPattern) -> bool:
    return bool(saying(Layout(dump, profile).frame, label))


def _pointing(parts: dict[str, list[Node]]) -> dict[str, Point]:
    return {name: point for name, nodes in parts.items() if (point := only_place(nodes))}


def _boxes(parts: dict[str, list[Node]]) -> dict[str, Box]:
    return {name: nodes[0].box for name, nodes in parts.items() if nodes}


class _ScreenReader(Layout):
    """Tells the screen from its parts. Whatever stops a phone comes before all else."""

    def screen(self) -> Screen:
        if not self._hierarchy.windows:
            return Screen(name="unknown", detail="empty")
        if not self._pages and any(map(search_field, self._ours)):
            return self._search_page()
        sheet = self._sheet()
        return self._stop() or sheet or self._prompt() or self._form() or self._feed()

    def _search_page(self) -> Screen:
        """Creators write its results, so it is never taken for a prompt, nor they for a stop."""
        searches = [labels.search for labels in self._profile.languages.values() if labels.search]
        self._written = {
            node
            for label in {search.result for search in searches}
            for window in self._ours
            for node in within_results(window, label)
        }
        return self._stop() or self._other_tab() or Screen(name="unknown", detail=self._nowhere())

    def _sheet(self) -> Screen | None:
        """The share sheet, or a post's menu."""
        if not self._sheets:
            return None
        nodes = self._in_sheet(self._sheets[0]) or self.frame
        names = ("close", "copy_link", "repost", "reposted", "not_interested")
        readings = {
            language: {name: saying(nodes, getattr(labels, name)) for name in names}
            for language, labels in self._profile.languages.items()
        }
        language = max(readings, key=lambda language: sum(map(bool, readings[language].values())))
        buttons = readings[language]
        # Logins and reminders also come as sheets, and those must not be closed.
        if not any(buttons[name] for name in names[1:]):
            return None
        if buttons["copy_link"] or buttons["repost"] or buttons["reposted"]:
            self._written = set(self._sheets[0].walk())
        done = frozenset({"repost"} if buttons.pop("reposted") else ())
        return Screen(
            name="dialog",
            detail="sheet",
            language=language,
            buttons=_pointing(buttons),
            done=done,
            boxes=_boxes(buttons),
        )

    def _stop(self) -> Screen | None:
        """By a statement that holds for any profile, or else by a label of this one."""
        nodes = [node for node in self._outside_items(self._speakers) if node.widget != "EditText"]
        labelled = [
            prompts.Matter(subject, language, node)
            for subject in STOPS
            for language, labels in self._profile.languages.items()
            for node in saying(nodes, getattr(labels, subject))
        ]
        matters = sorted(prompts.statements(nodes) + labelled, key=lambda m: m.subject != "banned")
        return self._for_a_person(matters)

    def _prompt(self) -> Screen | None:
        """Android's own dialogs count too, such as the one after a crash."""
        windows = [
            window
            for window in self._windows
            if self._ours or prompts.ANDROID_PROMPTS.fullmatch(window.package)
        ]
        nodes = self._outside_items(windows)
        # A page of the feed is swiped away, whatever buttons it has.
        pagers = (card for _, card in self._cards if pages.is_pager(card, self._ids))
        paged = {node for pager in pagers for node in pager.walk()}
        for language, buttons, named in self._ways_to_decline([n for n in nodes if n not in paged]):
            if point := only_place(list(filter(self._is_the_apps, buttons))):
                if stop := self._for_a_person(prompts.hints(nodes)):
                    return stop
                # The feed's own tabs and buttons must not vouch for the prompt.
                own = self._dialog_around(buttons[0], windows)
                offer = prompts.has_words_for(language) and prompts.is_an_offer(own)
                doubt = prompts.raises_doubt(self._said_with(buttons[0], windows))
                if not named and (doubt or not offer):
                    return _DOUBTFUL
                return Screen(
                    name="dialog",
                    detail="harmless",
                    language=language if language in self._profile.languages else None,
                    prompt=prompts.prompt_text(own),
                    buttons={"dismiss": point},
                    boxes=_boxes({"dismiss": buttons}),
                )
        return None

    def _form(self) -> Screen | None:
        """A page that asks for a password, a code or a birthday must not be left with Back."""
        if self._pages or not self._has_a_field():
            return None
        return self._for_a_person(prompts.hints(self.frame))

    def _ways_to_decline(self, nodes: list[Node]) -> Iterator[tuple[str, list[Node], bool]]:
        """A language, a button, and whether a person has named this very prompt in the profile."""
        for language, labels in self._profile.languages.items():
            for dialog in labels.dialogs:
                if saying(nodes, dialog.says):
                    yield language, saying(nodes, dialog.button), True
        for language, labels in self._profile.languages.items():
            yield language, saying(nodes, labels.decline), False
        for language, words in prompts.declining_words().items():
            # One at a time, since a prompt may offer both "Later" and "No thanks".
            buttons = saying(nodes, words)
            for label in dict.fromkeys(node.words[0] for node in buttons):
                yield language, [node for node in buttons if node.words[0] == label], False

    def _for_a_person(self, matters: list[prompts.Matter]) -> Screen | None:
        for subject, language, node in matters:
            if self._is_the_apps(node):
                return Screen(
                    name=STOPS[subject],
                    detail=subject,
                    language=language if language in self._profile.languages else None,
                    boxes=_boxes({subject: [node]}),
                )
        return None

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
        if len(shown) > 1 or pages.is_sliding(window, root, self._ids):
            return Screen(name="unknown", detail="scrolling")
        if covered := self._covered(window):
            return covered
        banners = self._banners(window)
        if stop := self._for_a_person(prompts.hints(self._outside_items(banners))):
            return stop
        readings = {name: Parts(root, self.frame, self._profile, name) for name in feeds}
        language = max(readings, key=lambda language: readings[language].buttons_found())
        screen = self._item(root, readings[language], language, feeds[language], banners)
        if screen.item and screen.item.kind == "other" and screen.item.author is None:
            return self._no_card(root) or screen
        return screen

    def _no_card(self, root: Node) -> Screen | None:
        """A page of the feed with no creator and no buttons can be a reminder, or still to load."""
        said = [node for node in root.walk() if node.words]
        if self._cards:
            return self._for_a_person(prompts.hints(node for node in said if node.is_sentence))
        beside_the_video = any(node.words for node in root.walk(without=[self._ids.item]))
        if stop := self._for_a_person(prompts.statements(said)):
            return stop
        loading = root.id == self._ids.pager and not beside_the_video
        return Screen(name="unknown", detail="loading") if loading else None

    def _covered(self, window: Node) -> Screen | None:
        """By another window, a sheet, or a notice that the app draws over its own page."""
        behind = (window, *self._banners(window))
        others = [w for w in self._windows if w not in behind and any(n.text for n in w.walk())]
        if any(w not in self._ours or w.height < _TOAST * window.height for w in others):
            return Screen(name="dialog", detail="covered")
        nodes = self._outside_items(others) + self._over_the_item(window)
        nodes += [node for sheet in self._sheets for node in self._in_sheet(sheet)]
        return self._notice(nodes) if nodes or others or self._sheets else None

    def _notice(self, nodes: list[Node]) -> Screen:
        """What stands in front of the app, and has no button that declines it."""
        if stop := self._for_a_person(prompts.hints(nodes)):
            return stop
        if self._may_be_left(nodes):
            return Screen(name="dialog", detail="promotion", prompt=prompts.prompt_text(nodes))
        speaks = len({node.words[0] for node in nodes}) > 1 or prompts.raises_doubt(nodes)
        if speaks and not prompts.is_an_offer(nodes) and not prompts.has_button(nodes, "consent"):
            return _DOUBTFUL
        return Screen(name="dialog", detail="covered")

    def _may_be_left(self, nodes: list[Node]) -> bool:
        """By Back. In a language that has no hints here, any notice could be a challenge."""
        languages = self._profile.languages
        understood = prompts.is_an_offer(nodes) and all(map(prompts.has_words_for, languages))
        asks = self._has_a_field() or prompts.has_button(nodes, "consent") or prompts.hints(nodes)
        # With one text alone, it may still be loading.
        return len({node.words[0] for node in nodes}) > 1 and understood and not asks

    def _elsewhere(self) -> Screen:
        page = max(self._ours, key=lambda window: window.height * window.width)
        if self._sheets or any(map(self._is_tab, page.walk())):
            other_tab = self._covered(page) or self._other_tab()
            return other_tab or Screen(name="unknown", detail=self._nowhere())
        # Android leaves out of a dump the windows under a dialog.
        if self.frame and min(page.box[:2]) > 0:
            return self._notice(self.frame)
        sentences = [node for node in self.frame if node.is_sentence]
        short = len(self.frame) <= _TEXTS_OF_A_NOTICE and not self._on_the_profile_tab()
        if self._pages or prompts.has_button(self.frame, "back"):
            asks = short and self._has_a_field() and not self._pages
            doubtful = asks and prompts.raises_doubt(self.frame)
            return _DOUBTFUL if doubtful else Screen(name="unknown", detail=self._nowhere())
        # The app's settings have the other subjects among their entries.
        if stop := self._for_a_person(prompts.hints(sentences, ("banned", "challenge"))):
            return stop
        # A page that is only `elsewhere` is left by Back when the app is opened.
        speaks = (sentences and len(self.frame) > 1) or prompts.raises_doubt(self.frame)
        if short and speaks and not prompts.is_an_offer(self.frame):
            return _DOUBTFUL
        notice = short and sentences and self._may_be_left(self.frame)
        prompt = prompts.prompt_text(self.frame) if notice else None
        return Screen(name="unknown", detail=self._nowhere(), prompt=prompt)

    def _other_tab(self) -> Screen | None:
        tab = {"for_you": [node for node in self._with_id(self._ids.tab) if not is_selected(node)]}
        if (buttons := _pointing(tab)) and not self._sheets:
            return Screen(name="unknown", detail="other_tab", buttons=buttons, boxes=_boxes(tab))
        return None

    def _nowhere(self) -> str:
        return "elsewhere" if self.frame or self._pages else "wordless"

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
