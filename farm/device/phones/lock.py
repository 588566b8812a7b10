"""One owner for each phone and port on a host. A second one would silently share it."""

import contextlib
import errno
import hashlib
import tempfile
from pathlib import Path

from farm.base.errors import InputError
from farm.base.files import Lock, take_lock

_SCRCPY_PORTS = range(27183, 28183)
# Another user's run must be able to take the lock next. The file holds nothing.
_FOR_ALL = 0o666


def lock_phone(address: str, serial: str, *, wait_s: float = 0) -> Lock:
    server = address.replace("localhost:", "127.0.0.1:")
    name = hashlib.sha256(f"{server} {serial}".encode()).hexdigest()[:32]
    busy = f"phone {serial} at {address} is in use by another run. Stop that run first."
    return take_lock(_folder() / name, busy, wait_s=wait_s, mode=_FOR_ALL)


def lock_scrcpy_port() -> tuple[int, Lock]:
    """A port that no other phone's scrcpy has. Left to itself, each would take the first."""
    for port in _SCRCPY_PORTS:
        with contextlib.suppress(InputError):
            return port, take_lock(_folder() / f"port-{port}", "taken", mode=_FOR_ALL)
    raise OSError(errno.EADDRINUSE, "every port for scrcpy is taken")


def _folder() -> Path:
    folder = Path(tempfile.gettempdir()) / "feedaudit-phones"
    with contextlib.suppress(FileExistsError):
        folder.mkdir()
        folder.chmod(0o777)
    return folder
