"""Where a session gets its time, and the one place that deals with a step of the host's clock.

A session's time runs evenly, from one process to the next too. It follows a step only in `align`,
when nothing is being timed. So other code can subtract any two times without a second thought.
"""

import threading
import time as system
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable

from farm.base.errors import FeedauditError
from farm.device.phones.adb import Client

CLOCK_SERVICE = "virtual-clock"
"""A virtual lab lets time pass on `host-serial:SERIAL:virtual-clock:TIME`, and answers with it."""

# Linux's CLOCK_MONOTONIC stands still while the host sleeps, and a phone plays on meanwhile.
_STEADY = getattr(system, "CLOCK_BOOTTIME", system.CLOCK_MONOTONIC)
_EVERY_S = 0.5
_SHORTEST_SLEEP_S = 2.0
_SMALLEST_STEP_S = 1.0


class Clock(ABC):
    """A session's time: its host's, or a virtual phone's. The defaults suit virtual time."""

    @abstractmethod
    def now(self) -> float:
        """Seconds since the Unix epoch. Only `align` can make it jump."""

    @abstractmethod
    def sleep_until(self, time: float, stop: threading.Event | None = None) -> None:
        """Return at `time`, or sooner if `stop` is set."""

    def patience(self, deadline: float) -> float | None:
        """How many real seconds may pass before the deadline; None for any number."""
        return None

    def wait_for_animation(self, seconds: float) -> None:
        """Sleep, unless this clock belongs to a phone on which nothing takes time to move."""
        return

    def carry_on_from(self, time: float) -> None:
        """Be no earlier than this, the last time that an earlier process recorded."""
        self.sleep_until(time)

    def jumps(self) -> list[tuple[str, float]]:
        """Each `host_slept` and `clock_step` since the last call, with its seconds."""
        return []

    def align(self) -> float:
        """Agree with the host's clock again, and return the step that this one has made, if any.

        Call it only while nothing is being timed.
        """
        return 0


def countdown(until: float) -> Callable[[], bool]:
    """Tells whether a wait until this time of the host's is still going on.

    Either clock can end it: the host's may be set back, and the other stops in sleep.
    """
    end = system.monotonic() + until - system.time()
    return lambda: system.time() < until and system.monotonic() < end


class WallClock(Clock):
    """The host's time, counted on by a monotonic clock so that a step changes no viewing time.

    A thread reads both twice a second, to notice when this process did not run.
    """

    def __init__(self) -> None:
        self._read_at = system.clock_gettime(_STEADY)
        self._epoch = self._host_epoch = system.time() - self._read_at
        self._jumps: list[tuple[str, float]] = []
        self._lock = threading.Lock()
        compare = weakref.WeakMethod(self._compare)
        threading.Thread(target=_repeat, args=(compare,), daemon=True).start()

    def now(self) -> float:
        return self._epoch + system.clock_gettime(_STEADY)

    def sleep_until(self, time: float, stop: threading.Event | None = None) -> None:
        stop = stop or threading.Event()
        # Short waits, because a long one does not count the time that the host is suspended.
        while (left := time - self.now()) > 0 and not stop.wait(min(left, 1)):
            pass

    def patience(self, deadline: float) -> float | None:
        return max(deadline - self.now(), 0)

    def wait_for_animation(self, seconds: float) -> None:
        self.sleep_until(self.now() + seconds)

    def carry_on_from(self, time: float) -> None:
        if (step := self.now() - time) < 0:
            self._epoch -= step
            with self._lock:
                self._jumps += [("clock_step", step)] if -step >= _SMALLEST_STEP_S else []

    def jumps(self) -> list[tuple[str, float]]:
        self._compare()
        with self._lock:
            jumps, self._jumps = self._jumps, []
        return jumps

    def align(self) -> float:
        self._compare()
        before, self._epoch = self._epoch, self._host_epoch
        step = self._epoch - before
        return step if abs(step) >= _SMALLEST_STEP_S else 0.0

    def _compare(self) -> None:
        with self._lock:
            before = system.clock_gettime(_STEADY)
            wall, steady = system.time(), system.clock_gettime(_STEADY)
            if steady - self._read_at >= _SHORTEST_SLEEP_S:
                self._jumps.append(("host_slept", steady - self._read_at))
            self._read_at = steady
            # A pause between the two readings would look like a step.
            if steady - before < _EVERY_S:
                if abs(step := wall - steady - self._host_epoch) >= _SMALLEST_STEP_S:
                    self._jumps.append(("clock_step", step))
                self._host_epoch = wall - steady


def _repeat(compare: "weakref.WeakMethod[Callable[[], None]]") -> None:
    while method := compare():
        method()
        del method
        system.sleep(_EVERY_S)


class VirtualClock(Clock):
    """A virtual phone's time. It passes only when the session waits, so no score is late."""

    def __init__(self, address: str, serial: str) -> None:
        self._client = Client(address)
        self._serial = serial
        self._now = self._pass_until(0.0)

    def now(self) -> float:
        return self._now

    def sleep_until(self, time: float, stop: threading.Event | None = None) -> None:
        if time > self._now:
            self._now = self._pass_until(time)

    def _pass_until(self, time: float) -> float:
        try:
            return float(self._client.ask(f"host-serial:{self._serial}:{CLOCK_SERVICE}:{time!r}"))
        except Exception as error:  # As in the driver: adbutils lets socket errors through.
            raise FeedauditError(
                f"phone {self._serial}: its lab does not answer ({error})."
            ) from error
