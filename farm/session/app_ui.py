"""Looking at the screen, and getting the feed onto it."""

from collections.abc import Callable
from functools import partial

from farm.phones.adb import PhoneError
from farm.phones.driver import Phone
from farm.phones.screen import DETAILS, Feed, Screen
from farm.session.clock import Clock
from farm.session.journal import SessionJournal

PAUSE_S = 0.5

_LOOKS_FOR_FEED = 30
_READ_ATTEMPTS = 3
# A screen that is the same for this many looks is no longer on its way to another.
_SETTLED = 3
_MOST_GESTURES = 4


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


class AppUI:
    """`screen` is the latest look, and `look_s` how long it took.

    Its item came up at `shown_at`, or, if not `timed`, at some unknown moment before that.
    """

    def __init__(self, phone: Phone, clock: Clock, journal: SessionJournal, feed: Feed) -> None:
        self.screen = Screen(name="unknown")
        self.shown_at = 0.0
        self.timed = True
        self.look_s = 0.0
        self.phone = phone
        self._clock, self._journal, self._feed = clock, journal, feed

    def launch(self) -> None:
        self._journal.write({"type": "opened"})
        self._journal.sync()
        self.phone.open_app()

    def open_feed(self, *, timed: bool) -> None:
        self.launch()
        self.find_feed(opening=True)
        self.came_up(timed=timed)

    def came_up(self, *, timed: bool) -> None:
        """The latest look is the first at its item."""
        self.shown_at, self.timed = self._clock.now() - self.look_s, timed

    def find_feed(self, *, opening: bool = False, feed: Feed | None = None) -> Screen:
        """Look until the feed shows, clearing away what is known to be harmless."""
        feed = feed or self._feed
        previous, same, gestures = None, 0, 0
        for _ in range(_LOOKS_FOR_FEED):
            screen = self.look()
            if screen.item is not None and screen.feed == feed:
                return screen
            if screen.name in ("challenge", "login", "limit"):
                break
            previous, same = screen, same + 1 if screen == previous else 1
            if same == _SETTLED:
                if screen.detail == "follows_nobody" and feed == "following":
                    raise FollowsNobodyError
                if screen.detail == "away" and not opening:
                    break
            # Only on a screen that has stayed put: under a dialog lie the feed's own buttons.
            way_back = self._way_back(screen, same, feed) if gestures < _MOST_GESTURES else None
            if way_back:
                self.gesture(way_back)
                previous, gestures = None, gestures + 1
            else:
                self.pause()
        raise self._stopped_by(screen)

    def look(self) -> Screen:
        for attempts_left in reversed(range(_READ_ATTEMPTS)):
            began = self._clock.now()
            try:
                self.screen = self.phone.look()
                break
            except PhoneError as error:
                if not attempts_left:
                    raise
                self._journal.write({"type": "error", "message": str(error)})
                self.phone.restart_server()
        self.look_s = self._clock.now() - began
        return self.screen

    def gesture(self, gesture: Callable[[], None]) -> bool:
        """Return whether the phone acknowledged it. If not, it may still have landed."""
        self._journal.sync()
        try:
            gesture()
        except PhoneError as error:
            self._journal.write({"type": "error", "message": str(error)})
            # A gesture stuck in the server could otherwise land on the next item.
            self.phone.restart_server()
            return False
        return True

    def pause(self) -> None:
        self._clock.sleep_until(self._clock.now() + PAUSE_S)

    def _way_back(self, screen: Screen, same: int, feed: Feed) -> Callable[[], None] | None:
        buttons = screen.buttons
        if screen.item is not None:
            return partial(self.phone.tap, buttons[feed]) if feed in buttons else None
        if screen.detail == "harmless" and same == 2:
            self._journal.write({"type": "event", "kind": "dialog"})
            return partial(self.phone.tap, buttons["dismiss"])
        if screen.detail == "sheet" and same == _SETTLED:
            return (
                partial(self.phone.tap, buttons["close"]) if "close" in buttons else self.phone.back
            )
        if screen.detail == "empty" and same == _SETTLED:
            return self.phone.restart_server
        return None

    def _stopped_by(self, screen: Screen) -> Exception:
        if screen.detail == "away":
            return CrashedError(
                f"phone {self.phone.serial}: the app does not stay on screen. If the phone is "
                "locked, unlock it and turn its screen lock off."
            )
        kind = screen.detail if screen.name in ("challenge", "login", "limit") else None
        shown = DETAILS[screen.detail] if screen.detail else "another feed than this account's"
        return BlockedError(kind or "unknown", f"it shows {shown}", screen)
