"""A process that parks a run's real phones once the run's own process has gone without doing so.

It reads the phones from its standard input, and acts when that is closed. It nearly always ends
with nothing to do, so until then it imports none of our modules.
"""

import pickle
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from farm.config.profile import Profile
    from farm.device.session.messages import SessionSpec

# An actor outlives its run for a moment, and could open the app again.
_FIRST_HOME_S, _LAST_HOME_S = 5, 15


@contextmanager
def watchdog(specs: Sequence["SessionSpec"]) -> Iterator[None]:
    """Have this host's real phones parked if the block ends with an error, or never ends."""
    real = [spec for spec in specs if not (spec.site.simulated or spec.far)]
    phones = {(spec.adb_address, spec.device): spec.profile for spec in real}
    if not phones:
        yield
        return
    # -P keeps the working folder, which may hold a stats.py, off the import path.
    command = [sys.executable, "-P", "-m", __name__]
    process = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True
    )
    assert process.stdin is not None
    with process.stdin as pipe:
        pickle.dump([(*phone, profile) for phone, profile in phones.items()], pipe)
        pipe.flush()
        yield
        process.kill()
    with suppress(subprocess.TimeoutExpired):
        process.wait(1)


def _main() -> None:
    # A host that shuts down signals every process at once.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    orders, began = sys.stdin.buffer.read(), time.monotonic()
    phones = pickle.loads(orders) if orders else []
    with ThreadPoolExecutor(256) as threads:
        failed = threads.map(lambda phone: _park(began, *phone), phones)
    if playing := ", ".join(filter(None, failed)):
        with suppress(OSError):
            print(f"feedaudit: Press Home on {playing}: it could not be parked.", file=sys.stderr)


def _park(began: float, address: str, serial: str, profile: "Profile") -> str | None:
    """Return the serial if that failed."""
    from farm.base.errors import InputError
    from farm.device.phones.driver import park_unowned
    from farm.device.phones.lock import lock_phone

    parked = False
    for wait_s in (_FIRST_HOME_S, _LAST_HOME_S):
        left_s = max(began + wait_s - time.monotonic(), 0)
        with suppress(InputError), lock_phone(address, serial, wait_s=left_s):
            return None if park_unowned(address, serial, profile) else serial
        # Whoever holds the phone after the second wait is a new run.
        if wait_s == _FIRST_HOME_S:
            parked = park_unowned(address, serial, profile)
    return None if parked else serial


if __name__ == "__main__":
    _main()
