"""Gestures and their confirmation on screen. A gesture is never resent: the answer is to look."""

import re
from collections import defaultdict, deque
from functools import partial

from farm.device.phones.adb import PhoneError
from farm.device.phones.driver import SWIPE_S
from farm.device.phones.item import Item
from farm.device.phones.screen import STOPS, Screen
from farm.device.session.app_ui import PAUSE_S, SLIDE_S, AppUI, BlockedError
from farm.store.pathway import Step

_LOOKS_TO_CONFIRM = 4
_SWIPE_ATTEMPTS = 3
_SECONDS_TO_CONFIRM = 2
# A swipe moves the feed as it ends. If one takes this much longer than the quickest of late,
# nobody knows when.
_DOUBT_S, _USUAL_S, _REMEMBERED = 0.45, 0.1, 20
_COUNTS = ("likes", "comments", "bookmarks", "shares")
_COVERS = ("dialog", "unknown", *STOPS)
_NAME_OR_DIGIT = re.compile(r"([A-Za-z_]{4}\d+)|\d")


class ItemGoneError(Exception):
    """The feed shows another item than the step's, and we did not swipe."""


class StuckError(BlockedError):
    """Swipes bring up no other item."""


def _marks(item: Item) -> dict[str, float | str]:
    """What tells apart two items with the same author, caption and sound."""
    marks = item.counts | {"duration_s": item.duration_s, "card": item.card}
    return {name: mark for name, mark in marks.items() if mark is not None}


def shows(screen: Screen, step: Step) -> bool:
    """Whether the step's item is on screen. Only after a swipe can it be one that looks like it."""
    item, seen = screen.item, step.seen
    if item is None or (item.fingerprint, item.kind) != (seen["fingerprint"], seen["kind"]):
        return False
    before, now = step.swipe["marks"] if step.swipe else {}, _marks(item)
    pairs = {name: (before[name], now[name]) for name in before.keys() & now.keys()}
    counts = [(float(old), float(new)) for name, (old, new) in pairs.items() if name in _COUNTS]
    others = [pair for name, pair in pairs.items() if name not in _COUNTS]
    return not _of_another_post(counts) and all(_is_alike(*pair) for pair in others)


def _of_another_post(counts: list[tuple[float, float]]) -> bool:
    """Counts rise while a post is up, and one may jump as it is rounded or loaded late."""
    fallen = any(0 < new < old - max(10, old / 8) for old, new in counts)
    leapt = sum(old > 0 and new > old + max(200, old / 4) for old, new in counts)
    return fallen or leapt >= 2


def _is_alike(old: float | str, new: float | str) -> bool:
    """The numbers on a card, such as a countdown, may change. Those in a name do not."""
    if isinstance(old, str) and isinstance(new, str):
        return _NAME_OR_DIGIT.sub(r"\1", old) == _NAME_OR_DIGIT.sub(r"\1", new)
    return old == new


class Gestures:
    """A step's taps and swipes, each journalled first and confirmed afterwards."""

    def __init__(self, ui: AppUI) -> None:
        self._ui, self._phone, self._clock, self._journal = ui, ui.phone, ui.clock, ui.journal
        self._clipboard: str | None = None
        self._took_s: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_REMEMBERED))

    def note_clipboard(self) -> None:
        """It cannot be cleared on recent Android, so what it holds is remembered instead."""
        self._clipboard = self._read_clipboard()

    def toggle(self, step: Step, action: str) -> None:
        """Like or bookmark. If an earlier process began the tap, only settle it from the screen."""
        if action not in step.taps and action in self._ui.screen.actions():
            self._tap(step, action)
            for _ in range(_LOOKS_TO_CONFIRM):
                if action in self.return_to(step).done:
                    break
                self._ui.pause()
        self.settle(step, action, action in self._ui.screen.done)

    def repost(self, step: Step) -> None:
        if "repost" not in step.taps and "repost" in self._open_sheet(step, "share").buttons:
            self._tap(step, "repost")
        self.return_to(step)
        if "repost" not in step.taps:
            self.settle(step, "repost", False)
            return
        sheet = self._open_sheet(step, "share")
        self.settle(step, "repost", "repost" in sheet.done if sheet.detail == "sheet" else None)
        self.return_to(step)

    def copy_link(self, step: Step) -> None:
        """A copy that an earlier process began is given up: a second may count as another share."""
        url = None
        if "copy_link" not in step.taps and "copy_link" in self._open_sheet(step, "share").buttons:
            self._tap(step, "copy_link")
            self.return_to(step)
            url = self._new_clipboard()
        # Whatever else a clipboard may hold is private, and stays out of the journal.
        link = url if url and url.startswith(("https://", "http://")) else None
        self._journal.write({"type": "link", "step": step.number, "url": link})
        if self._ui.screen.item is None:
            self.return_to(step)

    def dismiss(self, step: Step) -> bool:
        """Tap "not interested", which removes the item. Return whether it has gone."""
        action, item = "not_interested", self._ui.item
        if action not in step.taps:
            if action in self._open_sheet(step, "options").buttons:
                self._announce_leaving(step, item)
                if self._left_after(step, action, self._tap(step, action)):
                    return True
            else:
                self.return_to(step)
        self.settle(step, action, False)
        return False

    def swipe_away(self, step: Step) -> None:
        """A second swipe would lose an item, so one follows only when looks show none landed."""
        for _ in range(_SWIPE_ATTEMPTS):
            screen = self._ui.screen
            assert screen.swipe is not None
            self._announce_leaving(step, self._ui.item)
            acknowledged = self._ui.gesture(partial(self._phone.swipe, *screen.swipe))
            if self._left_after(step, "swipe", acknowledged):
                return
        raise StuckError("unknown", "its feed does not move when swiped", self._ui.screen)

    def back_out(self, step: Step) -> None:
        """Leave a search's last result by Back, since a swipe would show one more."""
        ui = self._ui
        self._announce_leaving(step, ui.item)
        prompt = ui.gesture(self._phone.back) and ui.gesture_s <= _USUAL_S + _DOUBT_S
        ui.slides_in(timed=False)
        if shows(ui.look(), step) or not prompt:
            self._journal.write({"type": "untimed", "step": step.number})

    def return_to(self, step: Step) -> Screen:
        """After a tap or a long wait the feed may have moved on, or something may cover it."""
        if not shows(self._ui.find_feed(), step):
            self._ui.came_up(timed=False)
            raise ItemGoneError
        return self._ui.screen

    def settle(self, step: Step, action: str, done: bool | None) -> None:
        """A tap with no effect on the post may have landed on a screen that came up over it."""
        events = self._journal.pathway.events
        if done is False and action in step.taps:
            done = (
                None if any(e.step == step.number and e.kind in _COVERS for e in events) else done
            )
        outcome = {True: "confirmed", False: "failed", None: "unknown"}[done]
        self._journal.write(
            {"type": "outcome", "step": step.number, "action": action, "outcome": outcome}
        )

    def _announce_leaving(self, step: Step, item: Item) -> None:
        dwell_s = step.on_screen_s(self._clock.now()) if step.timed else None
        self._journal.write(
            {"type": "swipe", "step": step.number, "dwell_s": dwell_s, "marks": _marks(item)}
        )

    def _left_after(self, step: Step, gesture: str, acknowledged: bool) -> bool:
        ui, took_s = self._ui, self._took_s[gesture]
        usual_s = SWIPE_S[0] if gesture == "swipe" else _USUAL_S
        prompt = ui.gesture_s <= min(took_s, default=usual_s) + _DOUBT_S
        if acknowledged:
            took_s.append(ui.gesture_s)
        ui.slides_in(timed=acknowledged and prompt)
        if not prompt:
            self._journal.write({"type": "untimed", "step": step.number})
        looks, give_up_at = 0, ui.shown_at + _SECONDS_TO_CONFIRM
        while looks < 2 or self._clock.now() < give_up_at:
            if not shows(ui.find_feed(), step):
                if looks:
                    # The feed moved at some time between two looks.
                    ui.came_up(timed=False)
                    self._journal.write({"type": "untimed", "step": step.number})
                return True
            looks += 1
            self._clock.sleep_until(self._clock.now() + PAUSE_S - ui.look_s)
        return False

    def _tap(self, step: Step, button: str) -> bool:
        self._journal.write({"type": "tap", "step": step.number, "action": button})
        return self._ui.tap(self._ui.screen.buttons[button])

    def _open_sheet(self, step: Step, button: str) -> Screen:
        """The sheet once it has stopped moving, for contacts lie just above its buttons.

        If it does not come to rest, the result has no buttons.
        """
        ui = self._ui
        if place := ui.screen.buttons.get(button):
            ui.tap(place)
            self._clock.wait_for_animation(SLIDE_S)
            for _ in range(_LOOKS_TO_CONFIRM):
                if (first := ui.look()).detail == "sheet" and ui.look() == first:
                    return first
                ui.pause()
            self.return_to(step)
        return Screen(name="unknown")

    def _new_clipboard(self) -> str | None:
        """Each copy has a code of its own, so an unchanged clipboard is the last item's link."""
        for _ in range(_LOOKS_TO_CONFIRM):
            if (text := self._read_clipboard()) != self._clipboard:
                self._clipboard = text
                return text
            self._ui.pause()
        return None

    def _read_clipboard(self) -> str | None:
        try:
            return self._phone.clipboard()
        except PhoneError as error:
            self._journal.note_failure(error)
            return self._clipboard
