"""A process that parks a run's real phones once the run's own process has gone without doing so.

It reads the phones from its standard input, and acts when that is closed.
"""

import json
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

# An actor outlives its run for a moment, and could open the app again.
_FIRST_HOME_S, _LAST_HOME_S = 5, 15


def main() -> None:
    # A host that shuts down signals every process at once.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    orders = json.loads(sys.stdin.readline() or '{"phones": []}')
    sys.stdin.read()
    began = time.monotonic()
    with ThreadPoolExecutor(256) as threads:
        failed = threads.map(
            lambda phone: _park(phone, orders["profiles"], began), orders["phones"]
        )
    if playing := ", ".join(filter(None, failed)):
        with suppress(OSError):
            print(f"feedaudit: Press Home on {playing}: it could not be parked.", file=sys.stderr)


def _park(phone: list[str], profiles: dict[str, Any], began: float) -> str | None:
    """Return the serial if that failed."""
    # Imported only now, since this process nearly always ends with nothing to do.
    from farm.errors import InputError
    from farm.phones.driver import park_unowned
    from farm.phones.lock import lock_phone
    from farm.phones.profile import Profile

    address, serial, lab = phone
    profile, parked = Profile.model_validate_json(profiles[lab]), False
    for wait_s in (_FIRST_HOME_S, _LAST_HOME_S):
        left_s = max(began + wait_s - time.monotonic(), 0)
        with suppress(InputError), lock_phone(address, serial, wait_s=left_s):
            return None if park_unowned(address, serial, profile) else serial
        # Whoever holds the phone after the second wait is a new run.
        if wait_s == _FIRST_HOME_S:
            parked = park_unowned(address, serial, profile)
    return None if parked else serial


if __name__ == "__main__":
    main()
