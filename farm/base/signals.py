"""The signals that stop a process (Ctrl-C, kill, a closed terminal), and whether it still runs."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType

import psutil

Handler = Callable[[int, FrameType | None], object] | signal.Handlers


@contextmanager
def on_stop_signals(handler: Handler | None) -> Iterator[None]:
    """Use `handler` inside the block (None changes nothing), and restore the old ones after.

    Only the main thread gets signals, so in any other this does nothing.
    """
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if is_main else ()
    before = {number: signal.getsignal(number) for number in numbers}
    try:
        for number in numbers:
            # Under nohup, a closed terminal is not a reason to stop.
            nohup = number == signal.SIGHUP and before[number] == signal.SIG_IGN
            if handler is not None and not nohup:
                signal.signal(number, handler)
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)


def is_running(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
