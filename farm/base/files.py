"""Writing files that appear whole or not at all, and holding locks on them."""

import errno
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from farm.base.errors import InputError

Lock = AbstractContextManager[object]
"""A lock that is held already. A `with` on it releases it."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which becomes `path` by rename once it is on disk."""
    # pyarrow passes over names with a leading dot, and globs pass over the ending.
    draft = path.with_name(f".{path.name}.tmp")
    try:
        yield draft
        sync(draft)
        draft.replace(path)
        sync(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    # A path that is not UTF-8 is written with escapes, which JSON reads back as that path.
    write_bytes(path, text.encode(errors="backslashreplace"))


def write_secret(path: Path, text: str) -> None:
    """No other user can read it, even while it is written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        draft.unlink(missing_ok=True)
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            file.write(text)


def sync(path: Path) -> None:
    """Put a file, or a folder's list of files, on disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def take_lock(path: Path, busy: str, *, wait_s: float = 0) -> Lock:
    """Lock `path` until release or the end of this process; no clock ever takes it away."""
    try:
        return FileLock(path, thread_local=False, mode=0o666).acquire(timeout=wait_s)
    except Timeout:
        raise InputError(busy) from None


def is_full(error: BaseException) -> bool:
    """Whether a write failed for lack of room: on the disk, or under a quota or limit."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def check_new(path: Path) -> None:
    """Refuse to write over anything, or into a folder that is not there."""
    if path.exists():
        raise InputError(f"{path}: exists already, and is left as it is. Choose another name.")
    if not path.absolute().parent.is_dir():
        raise InputError(f"{path}: there is no folder {path.parent}.")
