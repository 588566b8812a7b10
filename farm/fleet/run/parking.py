"""Parking the phones when their own actors cannot: on a stop that they miss, or once Ray is gone.

None of this calls Ray. It works from the run's own process, and the watchdog takes over if that
dies.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

from farm.base.errors import InputError
from farm.base.files import take_lock
from farm.device.phones.driver import park_unowned
from farm.device.session.messages import SessionSpec

_TICK_S = 0.25
# A session needs about this long to end a short step itself, which keeps its viewing time.
_OWN_PARKING_S = 7
_THREADS = 64


@dataclass
class Rescue:
    """A thread that, on `stop`, parks each phone `in_use` whose actor is dead or too slow.

    `parked` says, by session, whether that worked. A phone on another host is out of reach.
    """

    stop: threading.Event
    in_use: Callable[[], list[SessionSpec]]
    parked: dict[str, bool] = field(default_factory=dict)
    done: threading.Event = field(default_factory=threading.Event)
    ray_is_gone: Callable[[], bool] = lambda: False

    def start(self) -> None:
        threading.Thread(target=self._run, daemon=True).start()

    def _run(self) -> None:
        while not self.stop.wait(_TICK_S):
            if self.ray_is_gone():
                self.stop.set()
        deadline = time.monotonic() + _OWN_PARKING_S
        try:
            with ThreadPoolExecutor(_THREADS) as threads:
                tried: set[str] = set()
                while any(s.real_time for s in self.in_use()) and time.monotonic() < deadline:
                    for spec in self._reachable():
                        if spec.assignment.session_id not in tried and not _has_an_actor(spec):
                            tried.add(spec.assignment.session_id)
                            threads.submit(self._park, spec)
                    time.sleep(_TICK_S)
                # Again for all, since Ray may have replaced a dead actor, which opens the app.
                list(threads.map(self._park, self._reachable()))
        finally:
            self.done.set()

    def _reachable(self) -> list[SessionSpec]:
        return [spec for spec in self.in_use() if spec.real_time and not spec.far]

    def _park(self, spec: SessionSpec) -> None:
        parked = park_unowned(spec.adb_address, spec.device, spec.profile)
        self.parked[spec.assignment.session_id] = parked


def _has_an_actor(spec: SessionSpec) -> bool:
    lock = spec.site.folder.spool(spec.assignment.session_id).with_suffix(".lock")
    with suppress(InputError, OSError), take_lock(lock, "held"):
        return False
    return True
