"""The app on one virtual phone: what it shows, and what each gesture does."""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any, Literal
from zoneinfo import ZoneInfo

from farm.virtual.catalogue import VirtualPost
from farm.virtual.faults import CARD, CARD_EVERY, Harshness
from farm.virtual.recommender import Recommender
from farm.virtual.screens.skin import Skin
from farm.virtual.screens.view import (
    View,
    Window,
    dialog,
    launcher,
    notice,
    promotion,
    shade,
    whole_screen,
)

Effect = dict[str, Any]
Cover = Literal[
    "challenge", "login", "limit", "wellbeing", "notifications", "offer", "terms", "crash", "shade",
    "friends", "collections", "banned", "selfie", "promotion", "sticky",
]  # fmt: skip
"""What can stand in front of the feed. No profile knows `terms`, or the notification `shade`.
Back closes a `promotion`, and does nothing to one that is `sticky`."""

_SHORTEST_SWIPE = 400
_SHOWN = ("item_id", "kind", "category", "mood")
_DIALOGS = {"notifications": "com.google.android.permissioncontroller", "crash": "android"}
# This entry of the settings is below the fold.
_AFTER_SCROLLING = 3
_FLOATING = (700, 1400, 1040, 2000)
_STORED_AS_IS = (
    *("running", "in_front", "sheet_open", "scrolled", "cover_up", "protection", "tab"),
    *("settings_page", "impression", "dwell_s", "signals", "handle"),
)
_DAILY_S = 3600
_NIGHT_FROM, _NIGHT_UNTIL = 22, 6


@dataclass
class _SearchState:
    """The app's search pages: the field alone, the grid once `entered`, or one opened `result`.

    The feed's item is `set_aside` meanwhile.
    """

    set_aside: VirtualPost | None
    typed: str = ""
    focused: bool = False
    entered: bool = False
    videos: bool = False
    result: int | None = None


class TeenProtection:
    """The limits that the apps give a teen's account: an hour a day, and none at night."""

    def __init__(self, zone: ZoneInfo) -> None:
        self._zone = zone
        self.day = 0
        self.used_s = 0.0

    def use(self, seconds: float, until: float) -> None:
        day = datetime.fromtimestamp(until, self._zone).toordinal()
        self.used_s = seconds + self.used_s if day == self.day else seconds
        self.day = day

    def screen(self, now: float) -> str | None:
        """The screen that is due, if any."""
        local = datetime.fromtimestamp(now, self._zone)
        if not _NIGHT_UNTIL <= local.hour < _NIGHT_FROM:
            return "wellbeing"
        return "limit" if local.toordinal() == self.day and self.used_s >= _DAILY_S else None


class App:
    """A virtual phone's app. It is deterministic, so replaying the ledger restores it.

    An item is watched for as long as the app is in front, whatever covers it, or `floating` in
    picture-in-picture.
    """

    def __init__(
        self,
        recommender: Recommender,
        skin: Skin,
        teen: TeenProtection | None,
        harshness: Harshness | None,
        start: float,
    ) -> None:
        self.time = start
        self.skin, self.harshness = skin, harshness
        self.floating = False
        self.post: VirtualPost | None = None
        self.copied: tuple[VirtualPost, int] | None = None
        self._recommender, self._teen = recommender, teen
        self._running = self._in_front = self._sheet_open = self._scrolled = False
        self._cover_up: str | None = None
        self._protection: str | None = None
        self._tab = "for_you"
        self._handle = "nobody"
        self._settings_page = 0
        self._toggles: dict[str, set[str]] = {"like": set(), "bookmark": set(), "repost": set()}
        self._impression = -1
        self._dwell_s = 0.0
        self._signals: list[str] = []
        self._search: _SearchState | None = None
        self._effect: Effect = {}

    @property
    def playing(self) -> VirtualPost | None:
        return self.post if self._in_front and not self._settings_page else None

    @property
    def in_front(self) -> bool:
        return self._in_front

    @property
    def focused_text(self) -> str | None:
        """What the field that has the focus holds, if one has it."""
        return self._search.typed if self._search and self._search.focused else None

    def windows(self, later_s: float = 0.0) -> list[Window]:
        """From back to front, as they are `later_s` after the last gesture."""
        skin, cover = self.skin, self._cover_up or self._protection
        windows = [launcher(skin.name)]
        if self._in_front:
            windows = [(skin.package, self._own(self._dwell_s + later_s))]
        elif self.floating:
            windows.append((skin.package, View("FrameLayout", _FLOATING)))
        if cover == "shade":
            windows.append(shade())
        elif cover in ("promotion", "sticky") and self._in_front:
            windows.append((skin.package, promotion(*skin.words["promotion"])))
        elif cover and (self._in_front or cover == "crash"):
            if isinstance(words := skin.words[cover], str):
                windows = [(skin.package, notice(words))]
            else:
                view = dialog(words[0].format(app=skin.name), *words[1:])
                windows.append((_DIALOGS.get(cover, skin.package), view))
        return windows

    def apply(self, gesture: str, arguments: list[Any], time: float) -> Effect:
        """At `time`, do one of the gestures below or just `wait`, and say what came of it."""
        if time > self.time:
            if self._in_front or self.floating:
                self._dwell_s += time - self.time
                if self._teen:
                    self._teen.use(time - self.time, time)
            self.time = time
        self._effect = {}
        if gesture != "wait":
            getattr(self, f"_{gesture}")(*arguments)
        return self._effect

    def snapshot(self) -> Any:
        return {name: getattr(self, f"_{name}") for name in _STORED_AS_IS} | {
            "time": self.time,
            "floating": self.floating,
            "post": self.post and asdict(self.post),
            "copied": self.copied and [asdict(self.copied[0]), self.copied[1]],
            "toggles": {name: sorted(posts) for name, posts in self._toggles.items()},
            "teen": self._teen and [self._teen.day, self._teen.used_s],
            "recommender": self._recommender.snapshot(),
            "search": self._search and asdict(self._search),
        }

    def load(self, snapshot: Any) -> None:
        for name in _STORED_AS_IS:
            setattr(self, f"_{name}", snapshot[name])
        self.time = snapshot["time"]
        self.floating = snapshot["floating"]
        self.post, copied = snapshot["post"] and VirtualPost(**snapshot["post"]), snapshot["copied"]
        self.copied = copied and (VirtualPost(**copied[0]), copied[1])
        self._toggles = {name: set(posts) for name, posts in snapshot["toggles"].items()}
        if self._teen:
            self._teen.day, self._teen.used_s = snapshot["teen"]
        self._recommender.load(snapshot["recommender"])
        if search := snapshot["search"]:
            aside = search["set_aside"]
            self._search = _SearchState(**search | {"set_aside": aside and VirtualPost(**aside)})

    def _own(self, played_s: float) -> View:
        if self._settings_page:
            hidden = self._settings_page == _AFTER_SCROLLING and not self._scrolled
            label = "…" if hidden else self.skin.words["settings"][self._settings_page]
            top = 300 + 200 * self._settings_page
            entry = View("Button", (40, top, 1040, top + 150), text=label)
            entry.does = None if hidden else "settings"
            own = self.skin.own_page(self._handle) if self._settings_page == 1 else []
            return whole_screen(entry, *own)
        post, search, screens = self.post, self._search, self.skin.search
        if search and not search.entered:
            return screens.entry(search.typed)
        if search and search.result is None:
            results = self._recommender.search(search.typed)
            return screens.grid(search.typed, results, videos=search.videos)
        on = {name for name, posts in self._toggles.items() if post and post.item_id in posts}
        if self._sheet_open:
            return self.skin.sheet(on, self._impression)
        if self.harshness and post:
            feed = self.harshness.feed(self.skin, post, self._tab, on, played_s)
        else:
            feed = self.skin.feed(post, self._tab, on, played_s)
        return screens.over_result(feed, search.typed) if search else screens.over_feed(feed)

    def _cover(self, cover: Cover | None) -> None:
        self._cover_up = cover

    def _sign_in(self, handle: str) -> None:
        """Only the name changes: the feed's interests stay with the virtual phone."""
        self._handle, self._settings_page = handle, 1

    def _crash(self) -> None:
        """The app loses its place, and the item on screen teaches the platform nothing."""
        self._running = self._in_front = self._sheet_open = self.floating = False
        self._tab, self._settings_page, self.post = "for_you", 0, None
        self._search = None

    def _launch(self) -> None:
        self._in_front, self.floating = True, False
        self._protection = self._teen.screen(self.time) if self._teen else None
        if not self._running:
            self._running, self._tab = True, self.skin.first_tab
            if self._tab == "for_you":
                self._show_next()

    def _close_floating(self) -> None:
        self.floating = False

    def _home(self, may_float: bool = False) -> None:
        if may_float and self._in_front and self.post:
            self.floating = self.post.kind in self.skin.floats
        self._in_front = False
        if self._cover_up == "shade":
            self._cover_up = None

    def _type(self, text: str) -> None:
        if self._search and self._search.focused:
            self._search.typed += text

    def _erase(self, characters: int) -> None:
        if self._search and self._search.focused:
            self._search.typed = self._search.typed[:-characters]

    def _enter(self) -> None:
        if self._search and self._search.focused and self._search.typed:
            self._search.entered, self._search.focused = True, False

    def _back(self) -> None:
        search = self._search
        if self._cover_up in ("promotion", "sticky") and self._in_front:
            self._cover_up = None if self._cover_up == "promotion" else self._cover_up
        elif search is None or not self._in_front or self._sheet_open:
            self._in_front &= self._sheet_open or self._settings_page > 0
            self._sheet_open, self._settings_page = False, max(self._settings_page - 1, 0)
        elif self.post:
            self._leave(self.post)
            search.result, self.post = None, None
        elif search.entered:
            search.entered = search.videos = False
        else:
            self._search = None
            self._show(search.set_aside)

    def _tap(self, x: float, y: float) -> None:
        target = self.windows()[-1][1].hit(x, y)
        if target == "dismiss":
            self._cover_up = None
        elif target == "agree":
            self._cover_up, self._effect["effect"] = None, target
        elif target == "to_feed":
            self._settings_page = 0
        elif target == "settings":
            self._next_settings_page()
        elif target in ("for_you", "following") and target != self._tab:
            self._tab, self._effect["effect"] = target, "switch"
            self._show_next()
        elif target == "search":
            self._search, self.post = _SearchState(self.post), None
            if self._search.set_aside:
                self._effect["effect"] = "set_aside"
        elif target and self._search and self._search.result is None:
            self._tap_in_search(self._search, target)
        elif target and self.post:
            self._tap_on(self.post, target)

    def _tap_in_search(self, search: _SearchState, target: str) -> None:
        if target == "field":
            search.entered, search.focused = False, True
        elif target in ("top", "videos"):
            search.videos = target == "videos"
        elif target.startswith("result "):
            self._show_result(search, int(target.removeprefix("result ")))
        elif target != "notice":
            self._effect["effect"] = target

    def _show_result(self, search: _SearchState, number: int) -> None:
        search.result = number
        self._show(self._recommender.search(search.typed).posts[number])
        self._effect["shows"]["query"] = search.typed

    def _tap_on(self, post: VirtualPost, target: str) -> None:
        self._sheet_open, self._effect["effect"] = target == "open_sheet", target
        if target in self._toggles:
            self._toggles[target] ^= {post.item_id}
            if post.item_id in self._toggles[target]:
                self._signals.append(target)
            else:
                self._signals = [signal for signal in self._signals if signal != target]
                self._effect["effect"] = f"un{target}"
        elif target == "copy_link":
            self.copied = (post, self._impression)
            self._signals.append("share")
        elif target == "not_interested":
            self._signals.append(target)
            self._advance(post)

    def _next_settings_page(self) -> None:
        self._settings_page = (self._settings_page + 1) % len(self.skin.words["settings"])
        self._scrolled = False
        if not self._settings_page:
            self._recommender.refresh()
            self._effect["effect"] = "refresh"
            self._show_next()

    def _swipe(self, _x1: float, y1: float, _x2: float, y2: float) -> None:
        if self._in_front and y1 - y2 >= _SHORTEST_SWIPE:
            self._scrolled = True
            covered = self._sheet_open or self._settings_page or self._cover_up or self._protection
            if self.post and not covered:
                self._advance(self.post)

    def _advance(self, post: VirtualPost) -> None:
        search = self._search
        if search is None or search.result is None:
            self._leave(post)
            self._show_next()
        elif search.result + 1 < len(self._recommender.search(search.typed).posts):
            self._leave(post)
            self._show_result(search, search.result + 1)

    def _leave(self, post: VirtualPost) -> None:
        if post != CARD:
            searching = self._search is not None
            self._recommender.learn(post, self._dwell_s, self._signals, result=searching)
        self._protection = self._teen.screen(self.time) if self._teen else None
        self._effect["dwell_s"] = self._dwell_s

    def _show_next(self) -> None:
        cards = self.harshness is not None and self.skin.has_bare_cards
        if self._tab == "following":
            self._show(self._recommender.serve_following())
        elif cards and self._impression % CARD_EVERY == CARD_EVERY // 2:
            self._show(CARD)
        else:
            self._show(self._recommender.serve())

    def _show(self, post: VirtualPost | None) -> None:
        self.post, self._dwell_s, self._signals = post, 0.0, []
        self._impression += 1
        if post:
            self._effect["shows"] = {name: getattr(post, name) for name in _SHOWN}
