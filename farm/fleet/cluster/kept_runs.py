"""The runs that this host's head resumes whenever their process is gone."""

import hashlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import psutil

from farm.base import files
from farm.base.errors import FeedauditError
from farm.base.signals import is_running
from farm.fleet.cluster.records import cluster_folder, identity, living
from farm.store.manifest import read_manifest
from farm.store.status import read_status

# With -P, a user's own stats.py in the working folder does not replace ours.
FEEDAUDIT = (sys.executable, "-P", "-c", "from farm.ui.cli import main; main()")

_PARKING_S = 60


def keep(run: Path) -> None:
    """Have `run` resumed until `release`. The caller is taken to be its driver."""
    note, owner = _note(run), identity(psutil.Process())
    files.make_folder(note.parent)
    files.write_text(note, json.dumps({"format": 1, "run": str(run.resolve()), "owner": owner}))


def release(run: Path) -> bool:
    """Return whether it was kept."""
    try:
        _note(run).unlink()
    except FileNotFoundError:
        return False
    files.sync(_note(run).parent)
    return True


def kept_runs() -> dict[Path, psutil.Process | None]:
    """Each kept run, with its driver if that is alive."""
    runs = {}
    for note in sorted((cluster_folder() / "kept").glob("*.json")):
        with suppress(OSError, ValueError, LookupError, TypeError, psutil.Error):
            stored = json.loads(note.read_bytes())
            run = Path(stored["run"])
            # A driver keeps its run some time before it first writes a status.
            runs[run] = living(stored["owner"])
            if runs[run] is None and (status := read_status(run)) and status.live and status.owner:
                runs[run] = psutil.Process(status.owner[0])
    return runs


def _note(run: Path) -> Path:
    name = hashlib.sha256(os.fsencode(run.resolve())).hexdigest()[:32]
    return cluster_folder() / "kept" / f"{name}.json"


def start_detached(arguments: Sequence[str], log: BinaryIO) -> subprocess.Popen[bytes]:
    """Start `feedaudit ARGUMENTS`, where no terminal can end it."""
    command, nothing = [*FEEDAUDIT, *arguments], subprocess.DEVNULL
    return subprocess.Popen(command, stdin=nothing, stdout=log, stderr=log, start_new_session=True)


@dataclass
class BackOff:
    """Waits that double, and begin again after something has lasted."""

    first_s: float
    longest_s: float
    wait_s: float = 0
    due: float = 0

    def failed(self, lasted_s: float) -> None:
        doubled = 0 if lasted_s > 120 else 2 * self.wait_s
        self.wait_s = min(max(doubled, self.first_s), self.longest_s)
        self.due = time.monotonic() + self.wait_s

    @property
    def over(self) -> bool:
        return time.monotonic() >= self.due


@dataclass
class _Attempt:
    back_off: BackOff
    command: subprocess.Popen[bytes] | None = None
    began: float | None = None

    def abandon(self) -> None:
        """The command lasts until its driver is under way, so a driver still loading ends too."""
        if self.command and self.command.poll() is None:
            with suppress(psutil.Error):
                for driver in psutil.Process(self.command.pid).children():
                    driver.kill()
            self.command.kill()
            self.command.wait()


class Resumer:
    """The head's attempts to resume its kept runs."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._attempts: dict[Path, _Attempt] = {}

    def resume_due(self) -> None:
        """Resume each kept run whose driver is gone, if its wait is over."""
        kept = kept_runs()
        for released in self._attempts.keys() - kept.keys():
            self._attempts.pop(released).abandon()
        for run, driver in kept.items():
            attempt = self._attempts.setdefault(run, _Attempt(BackOff(5, 300)))
            if attempt.command:
                if (status := attempt.command.poll()) is None:
                    continue
                attempt.command = None
                if status:
                    self._say(f"{run} could not be resumed: {_last_error(_output(run))}")
            if driver:
                attempt.began = attempt.began or time.monotonic()
            elif attempt.began:
                attempt.back_off.failed(time.monotonic() - attempt.began)
                attempt.began = None
            elif _finished(run):
                release(run)
            elif attempt.back_off.over:
                self._resume(run, attempt)

    def end_drivers(self, *, gently: bool) -> None:
        """Before Ray ends, `gently` lets them park their phones. Their runs stay kept."""
        for attempt in self._attempts.values():
            attempt.abandon()
        self._attempts.clear()
        drivers = {run: driver for run, driver in kept_runs().items() if driver}
        for run, driver in drivers.items():
            self._say(f"Ending the process of {run}, which will be resumed.")
            with suppress(psutil.Error):
                driver.terminate() if gently else driver.kill()
        deadline = time.monotonic() + _PARKING_S
        while any(map(is_running, drivers.values())) and time.monotonic() < deadline:
            time.sleep(0.1)
        for driver in drivers.values():
            with suppress(psutil.Error):
                driver.kill()

    def _resume(self, run: Path, attempt: _Attempt) -> None:
        self._say(f"Resuming {run}.")
        attempt.began = time.monotonic()
        with files.open_private(_output(run), "wb") as output:
            arguments = ["resume", str(run), "--detach", "--as-planned", "--keep-paused"]
            attempt.command = start_detached(arguments, output)


def _output(run: Path) -> Path:
    return _note(run).with_suffix(".log")


def _last_error(log: Path) -> str:
    text = log.read_text(encoding="utf-8", errors="replace")
    return " ".join(text.rpartition("feedaudit: ")[2].split())[-600:]


def _finished(run: Path) -> bool:
    """One that cannot be read is tried all the same: its disk may yet be mounted."""
    with suppress(FeedauditError, OSError):
        return read_manifest(run).state == "finished"
    return False
