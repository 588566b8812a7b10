"""Where things are in a run's folder, and making a folder that appears whole or not at all."""

import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from farm.base import files
from farm.base.errors import InputError
from farm.base.signals import on_stop_signals
from farm.store import manifest
from farm.store.events import EVENTS_FILE


@dataclass(frozen=True)
class RunFolder:
    """The folder of a run, an import or an export, and the places of its files."""

    path: Path

    @property
    def steps(self) -> Path:
        return self.path / "steps"

    @property
    def events(self) -> Path:
        return self.path / EVENTS_FILE

    @property
    def seal(self) -> Path:
        return self.path / "seal.json"

    @property
    def collector_snapshot(self) -> Path:
        return self.path / "journals" / "collector.snapshot"

    def journal(self, session_id: str) -> Path:
        """The collector's copy, from which the Parquet is derived."""
        return self.path / "journals" / f"{session_id}.jsonl"

    def spool(self, session_id: str) -> Path:
        """The session's own copy, written before each gesture."""
        return self.path / "spool" / f"{session_id}.jsonl"

    def evidence(self, session_id: str, step: int, suffix: str) -> Path:
        """A step's screenshot (`.jpg`) or dump (`.xml`), in a run that keeps evidence."""
        return self.path / "evidence" / session_id / f"{step:06}{suffix}"

    def stop_screen(self, session_id: str, record: int) -> Path:
        """What a phone showed when it stopped, named by the journal's length at the time."""
        return self.path / "evidence" / session_id / f"stop-{record}"

    def captured(self, session_id: str, step: int, suffix: str) -> Path:
        """A step's sound (`.wav`) or frame (`.jpg`), until the step has been scored."""
        return self.path / "spool" / f"{session_id}-{step:06}{suffix}"

    def all_captured(self, session_id: str) -> Iterator[Path]:
        return (self.path / "spool").glob(f"{session_id}-*")

    def profile(self, digest: str) -> Path:
        return self.path / "profiles" / f"{digest}.json"

    def virtual_lab(self, position: int) -> Path:
        """Named by the lab's position in the inventory: a lab's name is not safe as a path."""
        return self.path / "virtual" / f"lab{position + 1}"

    def lock(self) -> files.Lock:
        busy = f"{self.path}: this run is already running in another process."
        return files.take_lock(self.path / ".lock", busy)


def check_unused(out: Path) -> None:
    """Refuse an output folder that holds anything, or that could not be made."""
    if (out / manifest.FILE_NAME).exists():
        raise InputError(
            f"{out}: already holds a run or an export, which is left as it is. Choose another "
            f"--out, or continue an unfinished run with `feedaudit resume {out}`."
        )
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out}: exists and is not an empty folder. Choose another --out.")
    parent = next(folder for folder in out.absolute().parents if folder.exists())
    if not parent.is_dir():
        raise InputError(f"{out}: cannot be made, since {parent} is a file. Choose another --out.")


@contextmanager
def new_folder(out: Path) -> Iterator[Path]:
    """Yield a folder to fill, which becomes `out` by rename once all of it is on disk."""
    check_unused(out)
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    with (
        on_stop_signals(signal.default_int_handler),
        tempfile.TemporaryDirectory(dir=out.parent, prefix=f".{out.name[:100]}-") as scratch,
    ):
        draft = Path(scratch) / "draft"
        draft.mkdir()
        yield draft
        for path in (*draft.rglob("*"), draft):
            files.sync(path)
        draft.rename(out)
        files.sync(out.parent)
