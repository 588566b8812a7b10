"""Keeping a driver's threads out of Ray while the driver leaves it.

Ray ends the whole process, with no clean-up, if a call reaches it during its shutdown. A run
that is cut short cannot wait for its threads to end, so their calls pass through this gate.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from farm.base.errors import FeedauditError


class Gate:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._shut, self._inside = False, 0

    @contextmanager
    def passing(self) -> Iterator[None]:
        with self._changed:
            if self._shut:
                raise FeedauditError("Ray has been stopped.")
            self._inside += 1
        try:
            yield
        finally:
            with self._changed:
                self._inside -= 1
                self._changed.notify_all()

    def open(self) -> None:
        self._shut = False

    def shut(self, wait_s: float) -> None:
        """Refuse new calls, and wait for those under way. A dead Ray may never let them return."""
        with self._changed:
            self._shut = True
            self._changed.wait_for(lambda: not self._inside, wait_s)


GATE = Gate()
