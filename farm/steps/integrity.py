"""Whether the steps in a folder are still those that its run recorded."""

import time
from contextlib import suppress
from itertools import islice
from pathlib import Path

from farm.data.columns import fold_rows
from farm.data.events import read_events
from farm.data.exported import CHECKSUMS
from farm.data.folder import RunFolder
from farm.data.manifest import FILE_NAME, Manifest
from farm.data.origin import Integrity
from farm.data.parts import count_rows, list_parts, session_rows
from farm.data.pathway import Pathway
from farm.data.records import read_session
from farm.data.seal import Seal, changed_files, changed_since_closing, checksum, read_seal
from farm.errors import FeedauditError, counted
from farm.inputs.text import read_text

ADVICE = (
    "`feedaudit verify` shows what differs, and with `--rebuild` it makes a run's steps and events "
    "again from its journals."
)

# Beyond this, reading an unsealed run's journals would take longer than all of its analysis.
_MOST_STEPS_WITHOUT_SEAL = 100_000
_ATTEMPTS, _PAUSE_S = 20, 0.1
_SEALED_AGAIN = {
    "finished": "when it had been resumed",
    "merged": "when a part was merged into it",
    "rebuilt": "when its steps were rebuilt from its journals",
    "erased": "when a creator was erased",
}


def check_integrity(path: Path, manifest: Manifest | None) -> Integrity:
    """A table and an import have no run behind them, so an import's rows are only counted."""
    if manifest is None:
        return Integrity()
    erased = [
        f"On {erasure.time:%Y-%m-%d}, a creator's name, words and pictures were erased from "
        f"{counted(erasure.steps, 'step')}. The scores were kept."
        for erasure in manifest.erasures
    ]
    if manifest.imported:
        rows = count_rows(RunFolder(path)) if manifest.kind == "import" else manifest.steps
        if rows == manifest.steps:
            return Integrity(notes=erased)
        problem = f"steps/ has {rows:,} rows of the {manifest.steps:,} imported, so import again"
        return Integrity(status="failed", problems=[problem])
    if manifest.exported:
        found = manifest.exported.run_integrity or Integrity(
            notes=["This export was made without a check of its run's steps against a seal."]
        )
        problems = _changed_in_export(path)
    else:
        found, problems = _of_run(RunFolder(path), manifest), []
        found.notes += erased
    if problems := [*manifest.changed_declaration(), *found.problems, *problems]:
        return Integrity(status="failed", problems=problems)
    return found


def _changed_in_export(path: Path) -> list[str]:
    """Its tables are checked as they are read, and its labels may be added to."""
    if not (path / CHECKSUMS).exists():
        return [f"{CHECKSUMS} is missing"]
    listed = read_text(path / CHECKSUMS, limit=2**20).splitlines()
    intact = f"{checksum(path / FILE_NAME)}  {FILE_NAME}" in listed
    return [] if intact else [f"{FILE_NAME} has changed"]


def _of_run(folder: RunFolder, manifest: Manifest) -> Integrity:
    try:
        seal = read_seal(folder)
        if seal is None and manifest.sealed:
            return Integrity(problems=[f"{folder.seal.name} is missing"])
        if seal is None:
            return _against_journals(folder, manifest)
        if manifest.sealed and manifest.state == "finished":
            return _of_finished(folder, seal)
        return Integrity(status="verified", problems=_while_it_may_change(folder))
    except FeedauditError as error:
        return Integrity(problems=[str(error).rstrip(".")])


def _of_finished(folder: RunFolder, seal: Seal) -> Integrity:
    if not seal.closings:
        return Integrity(
            problems=["the manifest says that the run finished, and the seal does not"]
        )
    notes = [
        f"The run was sealed on {closing.time:%Y-%m-%d}, {_SEALED_AGAIN[closing.reason]}. "
        + (
            f"Its final hash had been {before.final_hash}."
            if before
            else "No earlier seal is known."
        )
        for before, closing in zip([None, *seal.closings], seal.closings, strict=False)
        if before or closing.reason in ("rebuilt", "erased")
    ]
    last = seal.closings[-1]
    problems = changed_since_closing(folder, last)
    return Integrity(status="verified", final_hash=last.final_hash, problems=problems, notes=notes)


def _while_it_may_change(folder: RunFolder) -> list[str]:
    """A run that is going on may write between our reading its seal and its files."""
    changed = ["its files kept changing while they were checked"]
    for _ in range(_ATTEMPTS):
        seal = read_seal(folder) or Seal()
        with suppress(FileNotFoundError):
            changed = changed_files(folder, seal)
            if not changed or (seal.next is None and read_seal(folder) == seal):
                break
        time.sleep(_PAUSE_S)
    return changed


def _against_journals(folder: RunFolder, manifest: Manifest) -> Integrity:
    """For a run that is older than seals."""
    rows, finished = count_rows(folder), manifest.state == "finished"
    if finished and manifest.steps and rows != manifest.steps:
        return Integrity(problems=[f"steps/ has {rows:,} rows of the {manifest.steps:,} recorded"])
    names = [assignment.session_id for assignment in manifest.sessions]
    if not any(folder.journal(name).exists() for name in names):
        return Integrity(notes=["This run has no seal and no journals to check its steps against."])
    if rows and not folder.events.exists():
        return Integrity(problems=[f"{folder.events.name} is missing"])
    if rows > _MOST_STEPS_WITHOUT_SEAL:
        advice = "`feedaudit verify --rebuild` makes them again from the journals, and seals them."
        return Integrity(notes=[f"This run has no seal, so its steps were only counted. {advice}"])
    stored = {(event.session_id, event.step, event.kind) for event in read_events(folder.path)}
    problems = []
    for name, written in session_rows(folder, list_parts(folder), names):
        pathway = Pathway()
        due = fold_rows(pathway, read_session(folder.journal(name)) if name in names else ())
        # The journal of an unfinished run may be ahead of its Parquet.
        due = due if finished else islice(due, len(written))
        if sorted(due, key=lambda row: row["step"]) != written:
            problems.append(f"the steps of session {name} differ from its journal")
        elif finished and any((name, e.step, e.kind) not in stored for e in pathway.events):
            problems.append(f"{folder.events.name} lacks an event of session {name}")
    return Integrity(status="verified", problems=problems)
