"""Looking after a phone between its steps: parking it, backing off, and keeping it on hold."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from farm.device.phones.adb import PhoneError, UnfitError, UnreachableError
from farm.device.phones.screen import Screen
from farm.device.session.app_ui import DOUBT_S, AppUI, BlockedError, CrashedError, Position
from farm.device.session.caps import Allowance
from farm.device.session.health import readable
from farm.device.session.messages import PATIENCE_DAYS, Hold
from farm.device.session.navigation import shown_handle
from farm.store.records import Parked

_BACK_OFF_S = (2, 8, 30)
_RETRY_S = {"limit": 3600, "wellbeing": 3600, "rest": 300, "unconfirmed": 60, "quarantine": 600}
_RETRY_S |= {"locked": 60, "muted": 60, "exposed": 600}
_USUAL_RETRY_S = 900
# Holds in which no screen is to be cleared, so that there is nothing to watch for.
_UNSEEN = ("rest", "unconfirmed", "quarantine", "locked", "muted", "silent", "exposed")
# Holds that a check-up finds, without opening the app.
_BEFORE_THE_APP = ("rest", "unconfirmed", "muted")
# A screen that stays the same for this long is abandoned: one that plays a post, and any other.
_ABANDONED_S = {True: 30, False: 600}
_HANDS_OFF_S = 60


class Holds:
    """The care of one phone between its steps.

    `identified` says that the account with this `handle` is known to be signed in.
    """

    def __init__(
        self, ui: AppUI, position: Position, allowance: Allowance, handle: str | None
    ) -> None:
        self._ui, self._phone, self._clock, self._journal = ui, ui.phone, ui.clock, ui.journal
        self._position, self._allowance = position, allowance
        self.handle, self.identified = handle, handle is None
        self.hold: Hold | None = None
        self._unchanged: tuple[Screen, float] | None = None
        self._unreachable = False

    @property
    def unparked(self) -> bool:
        return self._position.watched_until is not None

    def retry(
        self,
        attempt: Callable[[], None],
        stop: threading.Event,
        back_off_s: tuple[float, ...] = _BACK_OFF_S,
    ) -> None:
        """Failed calls get a few more tries, each after a longer wait, and then quarantine."""
        for wait_s in (*back_off_s, None):
            if stop.is_set():
                return
            try:
                if self.unparked:
                    self.park_unattended()
                attempt()
                return
            except BlockedError as error:
                self._put_on_hold(error)
                return
            except UnfitError as error:
                self._put_on_hold(BlockedError(error.kind, error.reason))
                return
            except PhoneError as error:
                self._journal.note_failure(error)
                self._phone.close()
                # The whole lab waits for this block, so a phone that hangs is left out at once.
                self._unreachable = isinstance(error, UnreachableError)
                if self._unreachable:
                    wait_s = None
                self._clock.sleep_until(self._clock.now() + (wait_s or 0), stop)
                # On hold, a phone that could not be parked is tried until it is.
                if wait_s is None or (stop.is_set() and self.unparked):
                    self._put_on_hold(BlockedError("quarantine", str(error).rstrip(".")))
                    return

    @contextmanager
    def then_park(self, *, blind: bool = False) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # The first error is the one to report, and a video must not be left playing.
            with suppress(PhoneError, OSError):
                self._park_after(error)
            raise
        self._park({"type": "parked", "blind": blind})

    def park_unattended(self) -> None:
        since = self._position.watched_until
        seconds = None if since is None else self._clock.now() - since
        blind = self.unparked and seconds != 0
        self._park({"type": "parked", "blind": blind, "unattended_s": seconds})

    def attend(self) -> None:
        """While on hold, see whether a person has mended the cause. Opens nothing."""
        try:
            if self.hold and self._unreachable:
                if not self._phone.answers():
                    return
                self._unreachable, self.hold = False, replace(self.hold, retry_at=self._clock.now())
            if self.unparked:
                self.park_unattended()
            elif self.hold and self._is_fit_again(self.hold.kind):
                # Android returns to the app that was open when the phone was locked.
                if self._phone.look().item:
                    self._park({"type": "parked", "blind": True})
                self.release()
            elif self.hold and self.hold.kind not in _UNSEEN:
                self._watch_for_a_person(self.hold)
        except PhoneError:
            self._phone.close()

    def try_again(self) -> None:
        if self.hold:
            now = self._clock.now()
            self.hold = replace(self.hold, retry_at=now, give_up_at=now + PATIENCE_DAYS * 86400)

    def look_again(self, open_feed: Callable[[], None]) -> None:
        """Raises if the app still shows what the phone is held for. It takes no step."""
        if (hold := self.hold) is None or hold.kind in _BEFORE_THE_APP:
            return
        with self.then_park(blind=True):
            open_feed()
            if hold.kind == "unreadable" and not readable(self._ui.screen.item):
                raise BlockedError(hold.kind, hold.reason)

    def move(self, seconds: float) -> None:
        """Follow a step of the clock, so that a hold lasts for as long as it was meant to."""
        if hold := self.hold:
            retry_at, give_up_at = hold.retry_at + seconds, hold.give_up_at + seconds
            self.hold = replace(hold, retry_at=retry_at, give_up_at=give_up_at)

    def release(self) -> None:
        self.hold = None
        if self._journal.pathway.hold:
            self._journal.write({"type": "released"})

    def _park(self, record: Parked) -> None:
        began, may_play = self._clock.now(), self.unparked or record["blind"]
        self._phone.park()
        record["blind"] |= self.unparked and self._clock.now() - began > DOUBT_S
        self._journal.write(record)
        self._allowance.remember(self._clock.now())
        if may_play:
            self._phone.end_floating(self._clock.wait_for_animation, self._note_floating)

    def _note_floating(self) -> None:
        self._journal.write({"type": "parked", "blind": True})
        self._journal.note("picture_in_picture")

    def _park_after(self, error: Exception) -> None:
        try:
            if isinstance(error, CrashedError):
                self._journal.note("crash")
            if isinstance(error, BlockedError) and error.screen and not self._held_for(error.kind):
                error.files = self._ui.keep(error.screen)
        finally:
            blind = isinstance(error, BlockedError | PhoneError)
            self._park({"type": "parked", "blind": blind, "reason": str(error)})

    def _held_for(self, kind: str) -> bool:
        return self._journal.pathway.hold is not None and self._journal.pathway.hold["kind"] == kind

    def _put_on_hold(self, error: BlockedError) -> None:
        if not self._held_for(error.kind):
            self._journal.write(
                {"type": "hold", "kind": error.kind, "reason": str(error), "files": error.files}
            )
        held, now = self._journal.pathway.hold, self._clock.now()
        assert held is not None
        # Whoever comes to clear it may sign in with another account.
        self.identified &= error.kind in _UNSEEN or self.handle is None
        self.hold = Hold(
            kind=error.kind,
            reason=str(error),
            since=held["time"],
            retry_at=now + _RETRY_S.get(error.kind, _USUAL_RETRY_S),
            give_up_at=self.hold.give_up_at if self.hold else now + PATIENCE_DAYS * 86400,
            files=list(held["files"]),
        )

    def _is_fit_again(self, kind: str) -> bool:
        if kind == "muted":
            return bool(self._phone.volume())
        return kind == "locked" and self._phone.lock_screen() is None

    def _watch_for_a_person(self, hold: Hold) -> None:
        screen, now = self._phone.look(), self._clock.now()
        if hold.kind == "switch":
            cleared = shown_handle(self._phone, screen) == self.handle
        else:
            cleared = readable(screen.item) if hold.kind == "unreadable" else bool(screen.item)
        if cleared:
            self._park({"type": "parked", "blind": True})
            self.release()
        elif screen.detail == "away":
            self._unchanged = None
        elif self._unchanged and self._unchanged[0] == screen and now > self._unchanged[1]:
            self._unchanged, self.hold = None, replace(hold, retry_at=now)
            self._park({"type": "parked", "blind": True})
        else:
            if self._unchanged is None or self._unchanged[0] != screen:
                self._unchanged = (screen, now + _ABANDONED_S[screen.item is not None])
            # Someone has the app open, and a retry would press Home under their fingers.
            self.hold = replace(hold, retry_at=max(hold.retry_at, now + _HANDS_OFF_S))
