"""Looking at the screen, and getting the feed onto it."""

import hashlib
import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from farm.base import files
from farm.device.phones.adb import PhoneError, TimedOutError
from farm.device.phones.driver import Phone
from farm.device.phones.hierarchy import Point
from farm.device.phones.item import Item
from farm.device.phones.layout import Feed
from farm.device.phones.screen import DETAILS, Screen
from farm.device.session.clock import Clock
from farm.device.session.journal import PlainState, SessionJournal
from farm.store.folder import RunFolder
from farm.store.records import Block, Hashes, Record

PAUSE_S = 0.5
SLIDE_S = 0.5
"""The wait for a page to stop sliding. It grows on a phone where that proves too short."""
DOUBT_S = 0.25
"""Opening the app or pressing Home may take this long, and a viewing time still be known."""

_LONGEST_SLIDE_S, _LONGER_S, _SHORTER_S = 1.5, 0.2, 0.002
_LOOKS_FOR_FEED, _SECONDS_FOR_FEED = 8, 15
# Even on a stop, so short a wait is sat out, and its step finished.
_SHORT_WAIT_S = 3
_READ_ATTEMPTS = 3
# A screen that is the same for this many looks is no longer on its way to another.
_SETTLED = 3
_MOST_GESTURES = 4
_AT_THE_SCREEN = ("opened", "seen", "intent", "tap", "swipe", "left")


class BlockedError(Exception):
    """This phone must stop, for a reason of this `kind`. `files` keep the `screen` it showed."""

    def __init__(self, kind: str, reason: str, screen: Screen | None = None) -> None:
        super().__init__(reason)
        self.kind, self.screen = kind, screen
        self.files: dict[str, str] = {}


class CrashedError(PhoneError):
    """The app has left the screen."""


class FollowsNobodyError(Exception):
    """The Following feed has nothing to show."""


class StoppedError(Exception):
    """The run is stopping, and the step cannot be finished in time."""


@dataclass
class Position(PlainState):
    """Where a session has got to in its blocks and on its screen.

    `block` is the latest begun. The app may still be in front unless `watched_until` is None.
    It is `blind` if an item may have come up, or played, while nobody was looking. An item that
    has come up and is no step yet has played for `played_s`, and has the fingerprint `upcoming`
    if it was read.
    """

    block: Block | None = None
    watched_until: float | None = None
    blind: bool = False
    last_time: float | None = None
    upcoming: str | None = None
    played_s: float = 0.0
    playing_since: float | None = None

    def observe(self, record: Record) -> None:
        now = self.last_time = record["time"]
        if record["type"] in _AT_THE_SCREEN:
            self.watched_until = now
        match record["type"]:
            case "block":
                self.block = record
            case "opened":
                self.playing_since = now
            case "parked":
                if self.playing_since is not None:
                    self.played_s += now - self.playing_since
                self.watched_until = self.playing_since = None
                self.blind |= record["blind"]
            case "seen" | "swipe":
                self.blind, self.upcoming, self.played_s = False, None, 0.0
                self.playing_since = now if record["type"] == "swipe" else None
            case "left" if "next" in record:
                self.upcoming = record["next"]["fingerprint"]
                self.playing_since = record["next"]["shown"]

    def played_before(self, fingerprint: str) -> float | None:
        """For how long the item that the app has opened on had played. None if that is unknown."""
        if self.blind or (self.upcoming is None and self.played_s):
            return None
        return self.played_s if fingerprint == self.upcoming else 0.0


def whole_screen(screen: Screen, screenshot: bytes | None) -> dict[str, bytes]:
    """The files that show a screen, by their endings."""
    dump = {".xml": screen.dump.encode("utf-8", "replace")}
    return dump | {".jpg": screenshot} if screenshot else dump


class AppUI:
    """The app on one phone's screen, and how long its item has been there.

    It also holds the clock, the journal and the run's folder, for all that acts on that screen.
    `screen` is the latest look, and `look_s` how long it took.

    Its item came up at `shown_at`, or, if not `timed`, at some unknown moment before that. It had
    then `played_s` before the phone was parked. Nothing has kept us from reading it since
    `readable_at`. Once `stop_now` is set, any long wait ends with StoppedError. While it
    `accepts_results`, an opened result of a search counts as the feed.
    """

    def __init__(
        self, phone: Phone, clock: Clock, journal: SessionJournal, folder: RunFolder, feed: Feed
    ) -> None:
        self.phone, self.clock, self.journal = phone, clock, journal
        self.folder, self._feed = folder, feed
        self.screen = Screen(name="unknown")
        self.shown_at = self.readable_at = self.played_s = 0.0
        self.timed = True
        self.accepts_results = False
        self.look_s = self.gesture_s = 0.0
        self.stop_now = threading.Event()
        self._slide_s = SLIDE_S

    @property
    def item(self) -> Item:
        """Like `language`, only for a look that has found the feed."""
        assert self.screen.item is not None
        return self.screen.item

    @property
    def language(self) -> str:
        assert self.screen.language is not None
        return self.screen.language

    def launch(self) -> float:
        """Return the earliest time at which anything can have begun to play."""
        self.phone.wake()
        self.journal.write({"type": "opened"})
        began = self.clock.now()
        self.journal.sync()
        self.phone.open_app()
        return began

    def open_feed(self, position: Position) -> None:
        began = self.launch()
        self.find_feed(opening=True)
        played_s = position.played_before(self.item.fingerprint)
        at_once = self.clock.now() - self.look_s - began <= DOUBT_S
        self.came_up(timed=at_once and played_s is not None)
        self.played_s = played_s or 0.0
        if not at_once and (step := self.journal.pathway.on_screen):
            self.journal.write({"type": "untimed", "step": step.number})

    def came_up(self, *, timed: bool) -> None:
        """The latest look is the first at its item."""
        self.shown_at = self.readable_at = self.clock.now() - self.look_s
        self.timed, self.played_s = timed, 0.0

    def slides_in(self, *, timed: bool) -> None:
        """A gesture has just moved the feed on. Wait, since a dump would now show two pages."""
        self.shown_at = self.readable_at = self.clock.now()
        self.timed, self.played_s = timed, 0.0
        self.clock.wait_for_animation(self._slide_s)
        self._slide_s = max(self._slide_s - _SHORTER_S, SLIDE_S)

    def find_feed(self, *, opening: bool = False, feed: Feed | None = None) -> Screen:
        """Look until the feed shows, clearing away what is known to be harmless."""
        feed = feed or self._feed
        previous, same, gestures = None, 0, 0
        left: Screen | None = None
        looks, give_up_at = 0, self.clock.now() + _SECONDS_FOR_FEED
        while looks < _LOOKS_FOR_FEED or self.clock.now() < give_up_at:
            if looks >= _SETTLED and self.stop_now.is_set():
                raise StoppedError
            screen, looks = self.look(), looks + 1
            if screen.feed == feed or (screen.feed == "search" and self.accepts_results):
                return screen
            if screen.stops:
                break
            if screen.detail == "scrolling" and looks == 1 and not opening:
                self._slide_s = min(self._slide_s + _LONGER_S, _LONGEST_SLIDE_S)
            previous, same = screen, same + 1 if screen == previous else 1
            if same == _SETTLED:
                if screen.detail == "follows_nobody" and feed == "following":
                    raise FollowsNobodyError
                if left and (screen == left or screen.detail == "away"):
                    # Back has not closed the notice, or has closed the app with it.
                    raise self.stopped_by(left)
                if screen.detail == "away" and not opening:
                    break
            # Only on a screen that has stayed put: under a dialog lie the feed's own buttons.
            way_back = self._way_back(screen, same, feed) if gestures < _MOST_GESTURES else None
            if way_back:
                self.gesture(way_back)
                self.clock.wait_for_animation(SLIDE_S)
                self.readable_at = self.clock.now()
                previous, gestures = None, gestures + 1
                left = screen if screen.prompt and screen.way_back == "back" else None
            else:
                self.clock.sleep_until(self.clock.now() + PAUSE_S - self.look_s)
        raise self.stopped_by(screen)

    def look(self) -> Screen:
        timed_out = False
        for attempts_left in reversed(range(_READ_ATTEMPTS)):
            began = self.clock.now()
            try:
                self.screen = self.phone.look()
                break
            except PhoneError as error:
                if not attempts_left:
                    raise
                self.journal.note_failure(error)
                self.phone.restart_server()
                # The whole lab waits for this block, so a server that hangs gets no third try.
                if timed_out and isinstance(error, TimedOutError):
                    raise BlockedError("quarantine", str(error).rstrip(".")) from error
                timed_out = isinstance(error, TimedOutError)
        self.look_s = self.clock.now() - began
        return self.screen

    def look_until(self, ready: Callable[[Screen], object], looks: int) -> bool:
        """Return whether the screen became `ready` within so many looks."""
        for _ in range(looks):
            if ready(self.look()):
                return True
            self.pause()
        return False

    def gesture(self, gesture: Callable[[], None]) -> bool:
        """Return whether the phone acknowledged it. If not, it may still have landed.

        It landed, if at all, within the last `gesture_s`.
        """
        self.journal.sync()
        began = self.clock.now()
        try:
            gesture()
        except PhoneError as error:
            self.journal.note_failure(error)
            # A gesture stuck in the server could otherwise land on the next item.
            self.phone.restart_server()
            return False
        finally:
            self.gesture_s = self.clock.now() - began
        return True

    def tap(self, point: Point) -> bool:
        return self.gesture(partial(self.phone.tap, point))

    def screenshot(self, within_s: float = math.inf) -> bytes | None:
        try:
            return self.phone.screenshot(within_s)
        except PhoneError as error:
            self.journal.note_failure(error)
            return None

    def keep(self, screen: Screen) -> Hashes:
        """Store the dump and a screenshot of a screen that stopped the phone."""
        stem = self.folder.stop_screen(self.journal.session_id, self.journal.length)
        return self.store(stem, whole_screen(screen, self.screenshot()))

    def store(self, stem: Path, contents: dict[str, bytes]) -> Hashes:
        """Write each content to the file with its ending."""
        hashes = {}
        for suffix, content in contents.items():
            files.make_folder(stem.parent)
            files.write_bytes(path := stem.with_suffix(suffix), content)
            name = path.relative_to(self.folder.path).as_posix()
            hashes[name] = hashlib.sha256(content).hexdigest()
        return hashes

    def wait_until(self, time: float) -> None:
        self.clock.sleep_until(time, self.stop_now)
        if self.stop_now.is_set():
            self.stop_if_told(time - self.clock.now())
            self.clock.sleep_until(time)

    def stop_if_told(self, left_s: float) -> None:
        if self.stop_now.is_set() and left_s > _SHORT_WAIT_S:
            raise StoppedError

    def pause(self) -> None:
        self.clock.sleep_until(self.clock.now() + PAUSE_S)

    def _way_back(self, screen: Screen, same: int, feed: Feed) -> Callable[[], None] | None:
        buttons = screen.buttons
        if screen.item is not None:
            return partial(self.phone.tap, buttons[feed]) if feed in buttons else None
        if screen.detail == "empty" and same == _SETTLED:
            return self.phone.restart_server
        way = screen.way_back
        # A sheet or a notice may be on its way out, and Back would then leave the feed.
        if way is None or same != (2 if way in ("dismiss", "for_you") else _SETTLED):
            return None
        if screen.prompt is not None:
            self.journal.note("dialog", screen.prompt)
        return self.phone.back if way == "back" else partial(self.phone.tap, buttons[way])

    def stopped_by(self, screen: Screen) -> Exception:
        if screen.detail == "away":
            return CrashedError(
                f"phone {self.phone.serial}: the app does not stay on screen. If the phone is "
                "locked, unlock it and turn its screen lock off."
            )
        kind = screen.detail if screen.stops else None
        shown = DETAILS[screen.detail] if screen.detail else "another feed than this account's"
        return BlockedError(kind or "unknown", f"it shows {shown}", screen)
