"""For the demo: a challenge on one virtual phone, and a stand-in for the person who solves it."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from farm.store.manifest import read_run
from farm.store.orders import read_orders
from farm.store.status import PhoneStatus, read_status
from farm.virtual import VirtualLab

PATIENCE_S = 90
"""The stand-in solves the challenge after this long, or as soon as someone says to try again."""

_AFTER_STEPS = 5


@contextmanager
def staged_challenge(run: Path, lab: VirtualLab) -> Iterator[None]:
    """The challenge is gone at the end of the block, so that the run can always be resumed."""
    first, over = read_run(run).sessions[0], threading.Event()

    def phone() -> PhoneStatus | None:
        status = read_status(run)
        return status.phones[0] if status else None

    def wait_until(condition: Callable[[], object]) -> bool:
        while not (condition() or over.wait(0.2)):
            pass
        return not over.is_set()

    def play() -> None:
        if not wait_until(lambda: (now := phone()) and now.steps >= _AFTER_STEPS):
            return
        tries = read_orders(run).retries
        lab.cover(first.serial, "challenge")
        wait_until(lambda: (now := phone()) and now.cause)
        due = time.monotonic() + PATIENCE_S
        wait_until(lambda: read_orders(run).retries != tries or time.monotonic() > due)
        lab.cover(first.serial, None)
        # A held phone is parked, and goes on once a person has opened the app.
        if not over.wait(3) and (now := phone()) and now.cause:
            lab.by_hand(first.serial, "launch")

    thread = threading.Thread(target=play, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()
