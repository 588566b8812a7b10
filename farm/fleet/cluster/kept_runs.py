"""The runs that this host's head resumes whenever their process is gone."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

import psutil

from farm.base import files
from farm.fleet.cluster.records import cluster_folder, identity, living
from farm.store.status import read_status


def keep(run: Path) -> None:
    """Have `run` resumed until `release`. The caller is taken to be its driver."""
    note, owner = note_of(run), identity(psutil.Process())
    note.parent.mkdir(parents=True, exist_ok=True)
    files.write_text(note, json.dumps({"format": 1, "run": str(run.resolve()), "owner": owner}))


def release(run: Path) -> bool:
    """Return whether it was kept."""
    try:
        note_of(run).unlink()
    except FileNotFoundError:
        return False
    files.sync(note_of(run).parent)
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


def note_of(run: Path) -> Path:
    name = hashlib.sha256(os.fsencode(run.resolve())).hexdigest()[:32]
    return cluster_folder() / "kept" / f"{name}.json"
