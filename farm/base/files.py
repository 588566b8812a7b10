"""Private files that appear whole or not at all, and locks on them.

What we create is its owner's alone. The exception is inside a folder that a team shares, which has
the set-group-ID bit: there the group gets the rights that it has on that folder.
"""

import errno
import os
import socket
import stat
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from io import FileIO
from pathlib import Path

from filelock import FileLock, Timeout

from farm.base.errors import InputError

PRIVATE = 0o700

Lock = AbstractContextManager[object]
"""A lock that is held already. A `with` on it releases it."""


def folder_mode(parent: Path) -> int:
    """The permissions for a new folder in `parent`. A new file gets them without execution."""
    mode = parent.stat().st_mode
    return PRIVATE | (mode & (stat.S_ISGID | stat.S_IRWXG) if mode & stat.S_ISGID else 0)


def make_folder(path: Path, *, private: bool = False) -> None:
    """With any parents that it lacks. One that exists keeps its permissions."""
    if path.is_dir():
        return
    make_folder(path.parent, private=private)
    path.mkdir(PRIVATE, exist_ok=True)
    if not private and (mode := folder_mode(path.parent)) != PRIVATE:
        path.chmod(mode)


def nearest_folder(path: Path) -> Path:
    """The folder `path`, or else the one in which its making would begin."""
    nearest = next(place for place in (path, *path.parents) if os.path.lexists(place))
    if not nearest.is_dir():
        raise InputError(f"{nearest}: is a file, where a folder is needed.")
    return nearest


def open_private(path: Path, mode: str, *, shared: bool = True) -> FileIO:
    """Open a file of bytes to write to, with no buffer. No stranger can ever have opened it."""

    def opener(name: str, flags: int) -> int:
        is_new, descriptor = not path.exists(), os.open(name, flags, 0o600)
        if is_new and shared and (rights := folder_mode(path.parent) & 0o666) != 0o600:
            os.fchmod(descriptor, rights)
        return descriptor

    return FileIO(path, mode, opener=opener)


@contextmanager
def replacing(path: Path, *, shared: bool = True) -> Iterator[Path]:
    """Yield a path to write to, which becomes `path` by rename once it is on disk."""
    # pyarrow passes over names with a leading dot, and globs pass over the ending.
    draft = path.with_name(f".{path.name}.tmp")
    try:
        draft.unlink(missing_ok=True)
        open_private(draft, "xb", shared=shared).close()
        yield draft
        sync(draft)
        draft.replace(path)
        sync(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def discard_drafts(folder: Path) -> None:
    """Remove what `replacing` left when its process was killed."""
    for draft in folder.glob(".*.tmp"):
        draft.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, encoded(text))


def encoded(text: str) -> bytes:
    """A path that is not UTF-8 is written with escapes, which JSON reads back as that path."""
    return text.encode(errors="backslashreplace")


def write_secret(path: Path, text: str) -> None:
    """No other user can read it, even in a folder that a team shares."""
    make_folder(path.parent, private=True)
    with replacing(path, shared=False) as draft:
        draft.write_bytes(encoded(text))


def sync(path: Path) -> None:
    """Put a file, or a folder's list of files, on disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def take_lock(path: Path, busy: str, *, wait_s: float = 0, mode: int | None = None) -> Lock:
    """Lock `path` until release or the end of this process; no clock ever takes it away."""
    make_folder(path.parent)
    mode = mode or folder_mode(path.parent) & 0o666
    try:
        return FileLock(path, thread_local=False, mode=mode).acquire(timeout=wait_s)
    except Timeout:
        raise InputError(busy) from None


def take_turn(path: Path, busy: str, *, wait_s: float) -> Lock:
    """`take_lock`, whose refusal goes on to say who has the lock."""
    held = ExitStack()
    try:
        held.enter_context(take_lock(path, busy, wait_s=wait_s))
    except InputError:
        raise InputError(f"{busy}: {lock_holder(path)}. Try again when that has ended.") from None
    command = " ".join([Path(sys.argv[0]).name, *sys.argv[1:2]])
    # The note is a courtesy, and must not keep anyone from a run on a full disk.
    with suppress(OSError):
        path.write_bytes(encoded(f"`{command}`, process {os.getpid()} on {socket.gethostname()}"))
        held.callback(_forget_holder, path)
    return held


def lock_holder(path: Path) -> str:
    with path.open(errors="replace") as note:
        return note.read(200) or "another process"


def _forget_holder(path: Path) -> None:
    with suppress(OSError):
        os.truncate(path, 0)


def is_full(error: BaseException) -> bool:
    """Whether a write failed for lack of room: on the disk, or under a quota or limit."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
