"""The one rule for what a command writes where its user says.

Nothing goes into a run's own data, or over an input. A file is replaced only with `--force`, or if
it is byte for byte an earlier output of the same kind, and so holds nobody's work. A destination is
checked before the work starts, and again when the work is done.
"""

import glob
import hashlib
import os
import re
import signal
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from farm.base import files
from farm.base.errors import InputError
from farm.base.host import state_folder
from farm.base.named_paths import named_paths
from farm.base.signals import on_stop_signals
from farm.store.manifest import FILE_NAME
from farm.store.staged import Change, complete_changes, is_staged, staged_change

_OWN_FOLDERS = ("steps", "journals", "spool", "evidence", "profiles", "virtual", "labels")
_OWN_FILES = re.compile(
    r"(manifest|seal|erased|events|orders|status|croissant)\.json|order-log\.jsonl|(errors|run)\.log"
    r"|(steps|sessions|events)\.(parquet|csv|jsonl)|unused\.csv|readme\.md|sha256sums|.*\.key|\..*"
)
# A new disk has the first, and a folder that was opened on a Mac has the second.
_IN_AN_EMPTY_FOLDER = ("lost+found", ".DS_Store")


@dataclass(frozen=True)
class Output:
    """Files that a command may write: those in `folder` that match `patterns`.

    Earlier outputs of its `kind` may be replaced. With no kind, none may.
    """

    folder: Path
    patterns: Sequence[str]
    kind: str | None
    option: str
    force: bool

    def check(self) -> None:
        _check_folder(self.folder, self.option)
        complete_changes(self.folder)
        for path in self._present():
            self._check_file(path)

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield a folder to write the files in. They appear together, or not at all."""
        with _change_in(self.folder, private=True) as change:
            yield change.draft
            for path in change.written():
                self._check_file(path)
                self._remember(change.current(path))
            change.removed.update(filter(self._is_earlier, self._present()))

    def _present(self) -> list[Path]:
        return [path for pattern in self.patterns for path in sorted(self.folder.glob(pattern))]

    def _check_file(self, path: Path) -> None:
        _check_outside_runs(path, self.option)
        if not os.path.lexists(path):
            return
        if not path.is_file():
            raise InputError(f"--{self.option}: {path} exists, and is no file. Name another.")
        for given in _inputs(self.option):
            is_part = path.suffix == ".parquet" and path.parent.is_relative_to(given.resolve())
            if given.exists() and (path.samefile(given) or (is_part and not _is_run(given))):
                raise InputError(f"--{self.option}: {path} is an input. Name another file.")
        if not (self.force or self._is_earlier(path)):
            raise InputError(
                f"--{self.option}: {path} exists already, and may hold somebody's work. Name "
                "another file, or give --force to replace it."
            )

    def _is_earlier(self, path: Path) -> bool:
        return self.kind is not None and self._receipt(path).exists()

    def _remember(self, path: Path) -> None:
        # Without a receipt, replacing this output only takes --force.
        with suppress(OSError):
            files.make_folder((receipt := self._receipt(path)).parent, private=True)
            receipt.touch(0o600)

    def _receipt(self, path: Path) -> Path:
        """An empty file, whose name says that this user wrote this content as this kind.

        It covers the file's name too, since a copy under another name is the user's own.
        """
        start = files.encoded(f"{self.kind}:{path.name}/")
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, lambda: hashlib.sha256(start))
        return state_folder() / "outputs" / digest.hexdigest()


class OutputFile:
    """One file that a command may write, checked at once.

    `beside` are patterns for any files that go with it, relative to its folder.
    """

    def __init__(
        self,
        path: Path,
        kind: str | None,
        endings: Sequence[str] = (),
        *,
        force: bool,
        option: str = "out",
        beside: Sequence[str] = (),
    ) -> None:
        if endings and path.suffix.lower() not in endings:
            listed = " or ".join(filter(None, [", ".join(endings[:-1]), endings[-1]]))
            raise InputError(f"--{option}: {path} must be a file whose name ends in {listed}.")
        _check_outside_runs(path, option)
        self.path, self._real = path, Path(os.path.realpath(path))
        patterns = [glob.escape(self._real.name), *beside]
        self._output = Output(self._real.parent, patterns, kind, option, force)
        self._output.check()

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield the path to write to. What is written beside it appears together with it."""
        with self._output.writing() as draft:
            yield draft / self._real.name

    def write_text(self, text: str) -> None:
        with self.writing() as draft:
            draft.write_bytes(files.encoded(text))


def check_unused(out: Path) -> None:
    """Refuse a folder for a run, an import or an export if it holds anything."""
    _check_folder(out, "out")
    complete_changes(out, copied=True)
    _check_empty(out, ())


@contextmanager
def new_folder(out: Path, replaced: Iterable[Path] | None = None) -> Iterator[Change]:
    """The change that fills `out`. It must be unused, unless the files to be `replaced` are given.

    A folder that exists is filled where it is, so it may be a mount point or the working folder.
    """
    if replaced is None:
        check_unused(out)
    with _change_in(out, private=False) as change:
        change.removed.update(replaced or ())
        yield change
        if replaced is None:
            _check_empty(out, [change.draft.parent.name])


@contextmanager
def _change_in(folder: Path, *, private: bool) -> Iterator[Change]:
    missing = [place for place in (folder, *folder.parents) if not place.exists()]
    try:
        files.make_folder(folder, private=True)
        with (
            on_stop_signals(signal.default_int_handler),
            staged_change(folder, private=private) as change,
        ):
            yield change
    except BaseException:
        with suppress(OSError):
            for place in filter(Path.exists, missing):
                place.rmdir()
        raise
    for place in missing:
        files.sync(place.parent)


def _check_empty(out: Path, own: Sequence[str]) -> None:
    if (out / FILE_NAME).exists():
        raise InputError(
            f"{out}: already holds a run or an export, which is left as it is. Choose another "
            f"--out, or continue an unfinished run with `feedaudit resume {out}`."
        )
    for path in out.iterdir() if out.exists() else ():
        if path.name not in (*own, *_IN_AN_EMPTY_FOLDER):
            busy = is_staged(out, path)
            problem = "another command is writing to it" if busy else "is not an empty folder"
            raise InputError(f"{out}: {problem}. Choose another --out.")


def _check_folder(folder: Path, option: str) -> None:
    _check_outside_runs(folder, option)
    try:
        nearest = files.nearest_folder(folder)
    except InputError as error:
        raise InputError(f"--{option}: {error}") from None
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"--{option}: {nearest} cannot be written to. Name another place.")


def _check_outside_runs(path: Path, option: str) -> None:
    """A run's folder may hold reports and sheets, beside the run's own files and folders."""
    real = Path(os.path.realpath(path))
    above = (*real.parents, *Path(os.path.abspath(path)).parents, *_inputs(option))  # noqa: PTH100
    for run in filter(_is_run, above):
        top = real.relative_to(run.resolve()).parts[:1] if run.resolve() in real.parents else ()
        named = any(n.lower() in _OWN_FOLDERS or _OWN_FILES.fullmatch(n.lower()) for n in top)
        # One of its folders may be a link to another disk.
        if named or any(real.is_relative_to((run / name).resolve()) for name in _OWN_FOLDERS):
            raise InputError(f"--{option}: {path} is among the data of {run}. Name another place.")


def _is_run(folder: Path) -> bool:
    """Other programs have a manifest.json too."""
    has = os.path.exists
    return has(folder / FILE_NAME) and any(
        has(folder / name) for name in ("steps", "journals", "seal.json", "SHA256SUMS")
    )


def _inputs(option: str) -> list[Path]:
    return [path for name, paths in named_paths.get().items() if name != option for path in paths]
