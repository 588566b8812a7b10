"""The lock by which a live run is known. Neither a copy of the run nor a clock can fool it."""

import fcntl
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO


def hold_live(run: Path, pid: int) -> BinaryIO:
    """Mark the run as conducted by that process, until the file is closed or this process ends."""
    for leftover in run.glob(".live-*"):
        leftover.unlink(missing_ok=True)
    file = _path(run, pid).open("wb")
    fcntl.flock(file, fcntl.LOCK_EX)
    return file


def is_held(run: Path, pid: int) -> bool:
    with suppress(OSError), _path(run, pid).open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def process_space() -> str | None:
    """Differs between hosts and containers, where one process id means different processes."""
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {Path('/proc/self/ns/pid').readlink()}"
    return None


def _path(run: Path, pid: int) -> Path:
    # A copy made of hard links shares its files' locks, but not its folder's inode.
    return run / f".live-{run.stat().st_ino}-{pid}"
