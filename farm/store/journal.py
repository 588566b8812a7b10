"""An append-only file of numbered JSON records, one a line, and snapshots of what they sum to.

A snapshot only saves reading from the start. It is passed over if it is missing, fails its
checksum, or is of another version or another journal.
"""

import hashlib
import json
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from io import FileIO
from pathlib import Path
from typing import Any, NamedTuple

from farm.base import files
from farm.base.errors import FeedauditError, InputError
from farm.base.inputs import limits
from farm.base.inputs.text import check_file, long_line, read_bytes

_TAIL_BYTES = 512
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode
_MEND = "`feedaudit verify --rebuild` mends a session's journal from its other copy."
_ENDING = b',"crc":"%08x"}'
_ENDING_BYTES = len(_ENDING % 0)
_LIKE_AN_ENDING = re.compile(rb',"[^"]{3}":"[0-9a-f]{8}"\}')
# Raise it with any change to what a `snapshot()` returns, such as a new attribute of `Pathway`.
_SNAPSHOT_VERSION = 5


class DamagedError(FeedauditError):
    """A journal's record is not as it was written."""


class Mark(NamedTuple):
    """A place between two records: how many come before it, their size, and how they end."""

    records: int = 0
    size: int = 0
    tail: str = ""

    def is_in(self, path: Path) -> bool:
        return self.tail == _tail(path, self.size)


START = Mark()


def as_lines(records: Sequence[Mapping[str, Any]]) -> list[str]:
    """The records as a journal holds them."""
    return [_encode(record) for record in records]


def stamped(record: Mapping[str, Any]) -> str:
    """The record's line, with a last key `crc`: the CRC-32 of all that comes before it.

    The key stays in the record when it is read, so every copy of the line has the same bytes.
    """
    start = _encode({key: value for key, value in record.items() if key != "crc"})[:-1].encode()
    return (start + _ENDING % zlib.crc32(start)).decode()


def has_checksum(line: bytes) -> bool:
    return line[-_ENDING_BYTES:] == _ENDING % zlib.crc32(line[:-_ENDING_BYTES])


def parse(line: bytes) -> dict[str, Any] | None:
    """The record on a line without its end; None if it is damaged. A ledger's has no checksum."""
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return None
    if not (isinstance(record, dict) and isinstance(record.get("n"), int)):
        return None
    claims_one = "crc" in record or _LIKE_AN_ENDING.fullmatch(line[-_ENDING_BYTES:])
    return None if claims_one and not has_checksum(line) else record


def from_lines(lines: Sequence[str]) -> list[Any]:
    return list(json.loads(f"[{','.join(lines)}]"))


def damaged(path: Path, number: int, fault: str, advice: str = _MEND) -> DamagedError:
    return DamagedError(f"{path}, line {number + 1}: the record {fault}. {advice}")


def _tail(path: Path, size: int) -> str:
    if not size or not path.exists():
        return ""
    check_file(path, limits.JOURNAL_BYTES)
    with path.open("rb") as file:
        file.seek(start := max(size - _TAIL_BYTES, 0))
        return hashlib.sha256(file.read(size - start)).hexdigest()[:16]


def read_records(path: Path, mark: Mark = START) -> Iterator[dict[str, Any]]:
    """Every whole record after the mark. A last line with no line end was cut off by a crash,
    or is being written; nothing was done on the strength of it, so it is left out."""
    return (record for record, _ in _read(path, mark))


def _read(path: Path, mark: Mark) -> Iterator[tuple[dict[str, Any], int]]:
    if not path.exists():
        return
    check_file(path, limits.JOURNAL_BYTES)
    with path.open("rb") as file:
        file.seek(mark.size)
        lines = iter(partial(file.readline, limits.LINE_BYTES + 1), b"")
        for number, line in enumerate(lines, mark.records):
            if len(line) > limits.LINE_BYTES:
                raise long_line(path, number + 1)
            # A line that is whole and then goes on has had its line end damaged.
            if not (line.endswith(b"\n") or has_checksum(line[:-1])):
                return
            record = parse(line[:-1]) if line.endswith(b"\n") else None
            if record is None or record["n"] != number:
                raise damaged(path, number, "is damaged or out of order")
            yield record, len(line)


class Journal:
    """The writing end. A record survives this process once appended, and a power cut once
    synced. What lies before `mark` is taken to be sound, and is not read."""

    def __init__(self, path: Path, mark: Mark = START) -> None:
        self._path = path
        self.length, self._size = mark.records, mark.size
        for _, size in _read(path, mark):
            self.length, self._size = self.length + 1, self._size + size
        self._file: FileIO | None = None
        self._synced_size: int | None = None
        self._mark = mark
        new = not path.exists()
        files.make_folder(path.parent)
        self._open().truncate(self._size)
        if new:
            files.sync(path.parent)

    def append(self, record: dict[str, Any]) -> None:
        """Store the record under the next number."""
        self.extend([{"n": self.length} | record])

    def extend(self, records: Sequence[Mapping[str, Any]]) -> None:
        """Store records that already have the next numbers: all of them, or none."""
        self.write_lines(as_lines(records))

    def sync(self) -> None:
        """Put what is written so far on disk. Another thread may write meanwhile."""
        if (size := self._size) != self._synced_size:
            files.sync(self._path)
            self._synced_size = size

    def mark(self) -> Mark:
        if self._mark.records != self.length:
            self.sync()
            self._mark = Mark(self.length, self._size, _tail(self._path, self._size))
        return self._mark

    def close(self) -> None:
        self.release()
        self.sync()

    def release(self) -> None:
        """Give up the descriptor until the next write."""
        if self._file is not None:
            self._file.close()
            self._file = None

    def _open(self) -> FileIO:
        if self._file is None:
            self._file = files.open_private(self._path, "ab")
        return self._file

    def write_lines(self, lines: Sequence[str]) -> None:
        """Like `extend`, for records that have been through `as_lines`."""
        data, file = "\n".join([*lines, ""]).encode(), self._open()
        try:
            written = 0
            while written < len(data):
                written += file.write(data[written:])
        except OSError:
            # On a full disk, half a line must not end up in the middle of the file.
            file.truncate(self._size)
            raise
        self._size += len(data)
        self.length += len(lines)


def _snapshot(state: Any) -> dict[str, Any]:
    checksum = hashlib.sha256(json.dumps(state).encode()).hexdigest()
    return {"version": _SNAPSHOT_VERSION, "sha256": checksum, "state": state}


def write_snapshot(path: Path, state: Any) -> None:
    with suppress(OSError):
        files.write_text(path, json.dumps(_snapshot(state)))


def read_snapshot(path: Path) -> Any:
    with suppress(InputError, ValueError, LookupError, TypeError, RecursionError):
        stored = json.loads(read_bytes(path, limit=limits.RECORD_BYTES))
        if stored == _snapshot(stored["state"]):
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
