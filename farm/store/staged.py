"""The one way to change several files of a folder: whole, or not at all.

New files are written aside first, in a hidden folder. Once a list of what to remove is on disk
beside them, the change is decided. If its process dies, the next one to use the folder completes a
change that was decided, and discards any other.
"""

import errno
import fcntl
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel

from farm.base import files
from farm.base.errors import InputError
from farm.base.inputs.versioned import FORMAT, read_versioned

PREFIX, DRAFT, DECIDED = ".feedaudit-staged-", "new", "remove.json"
_LOCK = "lock"


class _Decided(BaseModel):
    """The files to remove. `inode` is the hidden folder's, and tells it from a copy."""

    format: int = FORMAT
    remove: list[str]
    inode: int | None = None


@dataclass(frozen=True)
class Change:
    """New files for a `folder`, in a `draft` that is laid out like it, and the files to remove."""

    folder: Path
    draft: Path
    removed: set[Path] = field(default_factory=set)

    def drafted(self, path: Path) -> Path:
        """Where to write the new content of `path`."""
        new = self.draft / path.relative_to(self.folder)
        new.parent.mkdir(parents=True, exist_ok=True)
        return new

    def write(self, path: Path, content: bytes) -> None:
        self.drafted(path).write_bytes(content)

    def current(self, path: Path) -> Path:
        """Where to read `path`, as this change has it so far."""
        new = self.draft / path.relative_to(self.folder)
        return new if new.exists() or path in self.removed else path

    def written(self) -> list[Path]:
        """The files that it will add or replace."""
        new = filter(Path.is_file, self.draft.rglob("*"))
        return sorted(self.folder / path.relative_to(self.draft) for path in new)


def is_staged(folder: Path, path: Path) -> bool:
    return path.relative_to(folder).parts[0].startswith(PREFIX)


@contextmanager
def staged_change(folder: Path, *, private: bool = False) -> Iterator[Change]:
    """An error in the block leaves the folder as it was.

    Whoever reads a file in order to change it needs a lock as well. `private` files are for their
    owner alone, even in a folder that a team shares.
    """
    complete_changes(folder)
    mode = files.PRIVATE if private else files.folder_mode(folder)
    with _new_place(folder, mode) as place:
        change = Change(folder, place / DRAFT)
        change.draft.mkdir()
        try:
            yield change
        except OSError as error:
            # A write that finds the disk full names no file.
            if files.is_full(error) and not error.filename:
                error.filename = str(folder)
            raise
        for path in (*change.draft.rglob("*"), change.draft):
            path.chmod(mode if path.is_dir() else mode & 0o666)
            files.sync(path)
        files.sync(folder)
        # A file that is replaced is not removed as well, so that each step can be done twice.
        gone = change.removed - set(change.written())
        names = sorted(path.relative_to(folder).as_posix() for path in gone)
        decided = _Decided(remove=names, inode=place.stat().st_ino)
        _check_writable([*gone, *change.written()])
        files.write_text(place / DECIDED, json.dumps(decided.model_dump()))
        _carry_out(folder, place, decided)


def complete_changes(folder: Path, *, copied: bool = False) -> bool:
    """Complete or discard what dead processes left, and wait for a change that is under way.

    Return whether any had been decided. One that was `copied` here with its folder, or is another
    user's, may be anybody's. It is completed only if asked, and never through a link.
    """
    any_decided = False
    for place in sorted(folder.glob(f"{PREFIX}*")):
        if place.is_symlink():
            continue
        if os.path.exists(place / DECIDED):  # noqa: PTH110
            any_decided = True
            # This much needs no right to write.
            with suppress(FileNotFoundError), (place / _LOCK).open("rb") as lock:
                fcntl.flock(lock, fcntl.LOCK_SH)
            if (place / DECIDED).exists():
                with _held(place, wait=True):
                    _complete(folder, place, copied)
        else:
            with suppress(OSError), _held(place, wait=False):
                _discard(place)
    return any_decided


@contextmanager
def _new_place(folder: Path, mode: int) -> Iterator[Path]:
    while True:
        place = Path(tempfile.mkdtemp(prefix=PREFIX, dir=folder.absolute()))
        with ExitStack() as held:
            held.callback(_discard, place)
            # Until it is held, another process may take it for a dead one's, and discard it.
            with suppress(FileNotFoundError):
                place.chmod(mode)
                held.enter_context(_held(place, wait=True))
            if (place / _LOCK).exists():
                yield place
                return


@contextmanager
def _held(place: Path, *, wait: bool) -> Iterator[None]:
    """A lock that never makes its folder again, as `files.take_lock` would."""
    with files.open_private(place / _LOCK, "ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield


def _discard(place: Path) -> None:
    if not (place / DECIDED).exists():
        shutil.rmtree(place, ignore_errors=True)


def _check_writable(paths: list[Path]) -> None:
    """What would stop the change after it was decided would stop every later command too."""
    for path in filter(Path.is_dir, paths):
        raise InputError(f"{path}: is a folder, where a file is needed. Nothing was changed.")
    for folder in {files.nearest_folder(path.parent) for path in paths}:
        if not os.access(folder, os.W_OK):
            raise InputError(f"{folder}: cannot be written to, so nothing was changed.")


def _complete(folder: Path, place: Path, copied: bool) -> None:
    if (place / DECIDED).exists():
        decided = read_versioned(_Decided, place / DECIDED, what="a list of files to remove")
        status = place.stat()
        if (status.st_ino, status.st_uid) != (decided.inode, os.geteuid()):
            if not copied:
                return
            _check_inside(folder, place, decided)
        _carry_out(folder, place, decided)
    _discard(place)


def _check_inside(folder: Path, place: Path, decided: _Decided) -> None:
    draft = place / DRAFT
    new = list(draft.rglob("*"))
    names = [*decided.remove, *(str(path.relative_to(draft)) for path in new)]
    for path in (*(folder / name for name in names), *new):
        if not path.parent.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"{place}: it names {path}, which is outside the run. Remove it.")


def _carry_out(folder: Path, place: Path, decided: _Decided) -> None:
    removed = [folder / name for name in decided.remove]
    for path in removed:
        path.unlink(missing_ok=True)
    for emptied in filter(Path.exists, {path.parent for path in removed}):
        files.sync(emptied)
    _move_into(place / DRAFT, folder)
    (place / DECIDED).unlink()
    files.sync(place)


def _move_into(draft: Path, folder: Path) -> None:
    for new in sorted(draft.iterdir()):
        target = folder / new.name
        if new.is_dir() and target.is_dir():
            _move_into(new, target)
            continue
        try:
            new.replace(target)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            _copy(new, target)
    files.sync(folder)


def _copy(new: Path, target: Path) -> None:
    """For a folder that is a link to another disk."""
    if new.is_dir():
        files.make_folder(target)
        _move_into(new, target)
    else:
        files.write_bytes(target, new.read_bytes())
