"""What a journal adds up to at some mark, so that resuming need not read it from the start.

A snapshot only saves time. It is passed over if it is missing, fails its checksum, or is of another
version or another journal.
"""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from farm.base import files
from farm.store.journal import START, Mark

# Raise it with any change to what a `snapshot()` returns, such as a new attribute of `Pathway`.
_VERSION = 5


def _checksum(state: Any) -> str:
    return hashlib.sha256(json.dumps(state).encode()).hexdigest()


def write_snapshot(path: Path, state: Any) -> None:
    stored = {"version": _VERSION, "sha256": _checksum(state), "state": state}
    with suppress(OSError):
        files.write_text(path, json.dumps(stored))


def read_snapshot(path: Path) -> Any:
    with suppress(OSError, ValueError, LookupError, TypeError):
        stored = json.loads(path.read_bytes())
        if stored["version"] == _VERSION and stored["sha256"] == _checksum(stored["state"]):
            return stored["state"]
    return None


def save_beside(journal: Path, mark: Mark, state: Any) -> None:
    write_snapshot(journal.with_suffix(".snapshot"), {"mark": mark, "state": state})


def load_beside(journal: Path) -> tuple[Mark, Any]:
    """The mark to read on from, and the state there; None if that is the start."""
    stored = read_snapshot(journal.with_suffix(".snapshot"))
    if stored and (mark := Mark(*stored["mark"])).is_in(journal):
        return mark, stored["state"]
    return START, None
