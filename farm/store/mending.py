"""Mending a damaged copy of a journal, from its other copy and from its own checksums."""

import json
import re
from contextlib import suppress
from pathlib import Path

from farm.base import files
from farm.base.inputs import limits
from farm.base.inputs.text import read_bytes
from farm.store.folder import RunFolder
from farm.store.journal import DamagedError, damaged, has_checksum, parse

DAMAGED = ".damaged"
"""The ending under which a journal is kept as it was before it was mended."""

_RESTORE = "Put the session's copy from its lab's host in spool/, or restore the run from a backup."
_STAMPED = re.compile(rb'\{"n":\d+,.*?,"crc":"[0-9a-f]{8}"\}')
# Trying every bit of a longer line would take too long, and could match by chance.
_LONGEST_CORRECTED = 4096


def whole_journal(path: Path, other: bytes = b"") -> bytes:
    """The records in `path`, with any damaged one made good, and then those only `other` has.

    Raises DamagedError if a record is damaged in both. The file is not changed.
    """
    content = read_copy(path)
    own, sound = whole_lines(content)
    others = {} if sound and content.startswith(other) else whole_lines(other)[0]
    # Copies that disagree on a whole record are of two different sessions, and must not be mixed.
    if any(others.get(number, line) != line for number, line in own.items()):
        others = {}
    lines = others | own
    # A whole line that cannot be read was a record too, even at the end.
    # An empty line, such as an editor leaves there, was none.
    last = [line for line in content.split(b"\n")[:-1] if line.strip()][-1:]
    unread = not sound and last and not (parse(last[0]) or _recovered(last[0]))
    least = max(own, default=-1) + 2 if unread else 0
    for number in range(max(max(lines, default=-1) + 1, least)):
        if number not in lines:
            raise damaged(path, number, "is damaged, and no other copy here has it", _RESTORE)
    return b"".join(lines[number] + b"\n" for number in range(len(lines)))


def mend(path: Path, other: bytes, *, records: int | None = None) -> bool:
    """Return whether `path` was damaged. Its writer may need it to keep so many `records`."""
    content = read_copy(path)
    if whole_lines(content)[1]:
        return False
    whole = b"".join(whole_journal(path, other).splitlines(keepends=True)[:records])
    _replace(path, content, whole)
    return True


def mend_both(folder: RunFolder, session_id: str) -> None:
    """Only while nothing writes either copy. The collector's also gets what only the spool has."""
    journal, spool = folder.journal(session_id), folder.spool(session_id)
    mend(journal, read_copy(spool))
    # The run's own copy is whole, so the spool's loss must not hold the run up.
    with suppress(DamagedError):
        mend(spool, read_copy(journal))
        if (whole := whole_journal(journal, read_copy(spool))) != read_copy(journal):
            files.make_folder(journal.parent)
            files.write_bytes(journal, whole)


def cut_at_damage(path: Path) -> None:
    """For a collector whose sessions hold their copies elsewhere, and will send the rest again."""
    content = read_copy(path)
    lines, kept = whole_lines(content)[0], list[bytes]()
    while len(kept) in lines:
        kept.append(lines[len(kept)] + b"\n")
    _replace(path, content, b"".join(kept))


def read_copy(path: Path) -> bytes:
    return read_bytes(path, limit=limits.JOURNAL_BYTES) if path.exists() else b""


def _replace(path: Path, before: bytes, after: bytes) -> None:
    files.write_bytes(path.with_suffix(DAMAGED), before)
    files.write_bytes(path, after)


def whole_lines(content: bytes) -> tuple[dict[int, bytes], bool]:
    """Each line that is whole or can be corrected, by its number, and whether all were whole."""
    *lines, cut_off = content.split(b"\n")
    by_number, sound = {}, True
    for position, line in enumerate(lines):
        record = parse(line)
        sound &= record is not None and record["n"] == position
        if record:
            by_number[record["n"]] = line
        else:
            by_number |= {json.loads(whole)["n"]: whole for whole in _recovered(line)}
    # A crash cuts a line short. One that is whole and goes on has had its line end damaged.
    if has_checksum(last := cut_off[:-1]) and (record := parse(last)):
        by_number[record["n"]], sound = last, False
    return by_number, sound


def _recovered(line: bytes) -> list[bytes]:
    """Whole records that damage to a line end has joined, or else one with a bit flipped back."""
    if joined := [part for part in _STAMPED.findall(line) if has_checksum(part)]:
        return joined
    trial = bytearray(line)
    for place in range(len(line) if len(line) <= _LONGEST_CORRECTED else 0):
        for bit in range(8):
            trial[place] ^= 1 << bit
            if has_checksum(bytes(trial)):
                return [bytes(trial)]
            trial[place] ^= 1 << bit
    return []
