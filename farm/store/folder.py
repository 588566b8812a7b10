"""Where things are in a run's folder, and the locks by which commands take turns."""

import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from farm.base import files
from farm.store.events import EVENTS_FILE
from farm.store.staged import complete_changes

PICTURE = ".small.jpg"
"""The ending of a post's kept picture, among the evidence."""

_LABELS_WAIT_S = 30
_COLLECTOR_WAIT_S = 120


def step_file(step: int, suffix: str) -> str:
    return f"{step:06}{suffix}"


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
        """A step's PICTURE, its whole screenshot (`.jpg`) or its dump (`.xml`), if it is kept."""
        return self.path / "evidence" / session_id / step_file(step, suffix)

    def stop_screen(self, session_id: str, record: int) -> Path:
        """What a phone showed when it stopped, with a journal of so many records.

        The name hides that length, which tells how fast the account goes, and so its arm.
        """
        number = zlib.crc32(f"{record} {session_id}".encode())
        return self.path / "evidence" / session_id / f"stop-{number}"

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

    @property
    def lock_file(self) -> Path:
        return self.path / ".lock"

    def discard_drafts(self) -> None:
        """Remove the half-written files of a collection that was killed. Hold the `lock`."""
        for place in (self.steps, self.path / "journals", self.path / "spool"):
            files.discard_drafts(place)

    def lock(self) -> files.Lock:
        """Held by the command that collects the steps, or rewrites them."""
        return self._take_turn(self.lock_file, "this run is in use", wait_s=0)

    def collector_lock(self) -> files.Lock:
        """The collector of a run that was killed may take a moment to follow it."""
        busy = f"{self.path}: another collector is still writing to it."
        return files.take_lock(self.path / ".collector.lock", busy, wait_s=_COLLECTOR_WAIT_S)

    def labels_lock(self) -> files.Lock:
        """Held from reading the labels to changing them. Take it after `lock`, if both."""
        file = self.path / ".labels.lock"
        return self._take_turn(file, "its labels are being changed", _LABELS_WAIT_S)

    def judge_lock(self, wait_s: float = 0) -> files.Lock:
        """Held while a judge is asked or posts are erased. Take it after `lock`, if both."""
        return self._take_turn(self.path / ".judge.lock", "its judge's log is in use", wait_s)

    def _take_turn(self, file: Path, busy: str, wait_s: float) -> files.Lock:
        with ExitStack() as held:
            lock = files.take_turn(file, f"{self.path}: {busy}", wait_s=wait_s)
            held.enter_context(lock)
            # Whoever had the lock last may have died with a change half made.
            complete_changes(self.path, copied=True)
            return held.pop_all()
