"""A change to many files of a run, which happens whole or not at all.

New files are written aside first. Once a list of what to remove is on disk beside them, the change
is decided: if its process dies, whoever opens the run next completes it.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel

from farm.base import files
from farm.base.errors import InputError
from farm.base.inputs.versioned import FORMAT, read_versioned

_FOLDER, _DECIDED, _LOCK = ".staged", "remove.json", ".staged.lock"
_WAIT_S = 600


class _Decided(BaseModel):
    format: int = FORMAT
    remove: list[str]


@dataclass(frozen=True)
class Change:
    """New files for a run, in a `draft` that is laid out like it. `steps/` is replaced whole."""

    run: Path
    draft: Path
    removed: set[Path] = field(default_factory=set)

    def write(self, path: Path, content: bytes) -> None:
        new = self.draft / path.relative_to(self.run)
        new.parent.mkdir(parents=True, exist_ok=True)
        new.write_bytes(content)


def is_staged(run: Path, path: Path) -> bool:
    return path.relative_to(run).parts[0] in (_FOLDER, _LOCK)


@contextmanager
def staged_change(run: Path) -> Iterator[Change]:
    """The caller holds the run's lock. An error in the block leaves the run as it was."""
    place = run / _FOLDER
    shutil.rmtree(place, ignore_errors=True)
    change = Change(run, place / "new")
    change.draft.mkdir(parents=True)
    try:
        yield change
        for path in (*change.draft.rglob("*"), change.draft, run):
            files.sync(path)
    except BaseException:
        shutil.rmtree(place, ignore_errors=True)
        raise
    removed = sorted(path.relative_to(run).as_posix() for path in change.removed)
    files.write_text(place / _DECIDED, _Decided(remove=removed).model_dump_json())
    complete_change(run)


def complete_change(run: Path) -> bool:
    """Return whether a change had been decided. Each part of it can be done twice."""
    place = run / _FOLDER
    if not (place / _DECIDED).exists():
        return False
    busy = f"{run}: another process is still changing this run."
    with files.take_lock(run / _LOCK, busy, wait_s=_WAIT_S):
        if (place / _DECIDED).exists():
            _carry_out(run, place)
    return True


def _carry_out(run: Path, place: Path) -> None:
    draft = place / "new"
    moved = [path for path in draft.rglob("*") if path.is_file() and path.parent != draft / "steps"]
    targets = [run / path.relative_to(draft) for path in moved]
    decided = read_versioned(_Decided, place / _DECIDED, what="a list of files to remove")
    removed = [run / name for name in decided.remove]
    # The folder may be someone else's, so its list is not trusted to stay inside it.
    for path in (*targets, *removed, *moved, draft / "steps"):
        if not path.parent.resolve().is_relative_to(run.resolve()):
            raise InputError(f"{place}: it names {path}, which is outside the run. Remove it.")
    for path in removed:
        path.unlink(missing_ok=True)
    if (draft / "steps").exists():
        if (run / "steps").exists():
            (run / "steps").rename(place / "old-steps")
        (draft / "steps").rename(run / "steps")
    for path, target in zip(moved, targets, strict=True):
        target.parent.mkdir(parents=True, exist_ok=True)
        path.replace(target)
    shutil.rmtree(place / "old-steps", ignore_errors=True)
    for folder in {run, *(path.parent for path in (*targets, *removed))}:
        files.sync(folder)
    (place / _DECIDED).unlink()
    shutil.rmtree(place)
