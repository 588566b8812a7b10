"""Whether a run, an import or an export is still as it was recorded."""

import time
from contextlib import suppress
from pathlib import Path

from farm.base.errors import FeedauditError, counted
from farm.base.inputs.versioned import NewerFormatError
from farm.store.folder import RunFolder
from farm.store.manifest import Integrity, Manifest
from farm.store.migrate_folders import check_without_seal
from farm.store.seal import Seal, changed_files, changed_scoring, changed_since_closing, read_seal

ADVICE = (
    "`feedaudit verify` shows what differs, and with `--rebuild` it makes a run's steps and events "
    "again from its journals. An import or an export must be made again."
)

_ATTEMPTS, _PAUSE_S = 20, 0.1
_SEALED_AGAIN = {
    "finished": "when it had been resumed",
    "merged": "when a part was merged into it",
    "rebuilt": "when its steps were rebuilt from its journals",
    "erased": "when a creator was erased",
}


def check_integrity(path: Path, manifest: Manifest | None) -> Integrity:
    """A table has nothing to be checked against. An intact export gives its source's result."""
    if manifest is None:
        return Integrity()
    try:
        integrity = _against_seal(RunFolder(path), manifest)
    except NewerFormatError:
        raise
    except FeedauditError as error:
        integrity = Integrity(problems=[str(error).rstrip(".")])
    if problems := [*manifest.changed_declaration(), *integrity.problems]:
        return Integrity(status="failed", problems=list(dict.fromkeys(problems)))
    integrity.notes += [
        f"On {erasure.time:%Y-%m-%d}, a creator's name, words and pictures were erased from "
        f"{counted(erasure.steps, 'step')}. The scores were kept."
        for erasure in manifest.erasures
    ]
    return (manifest.exported and manifest.exported.run_integrity) or integrity


def _against_seal(folder: RunFolder, manifest: Manifest) -> Integrity:
    if (seal := read_seal(folder)) is None:
        return check_without_seal(folder, manifest)
    problems = changed_scoring(seal, manifest)
    if manifest.kind == "run" and not (manifest.sealed and manifest.closed):
        return Integrity(status="verified", problems=problems + _while_it_may_change(folder))
    if not seal.closings:
        return Integrity(problems=["the manifest says that it is finished, and the seal does not"])
    notes = [
        f"The {manifest.kind} was sealed on {closing.time:%Y-%m-%d}, "
        f"{_SEALED_AGAIN.get(closing.reason, 'once more')}. "
        + (f"Its final hash had been {was.final_hash}." if was else "No earlier seal is known.")
        for was, closing in zip([None, *seal.closings], seal.closings, strict=False)
        if was or closing.reason in ("rebuilt", "erased")
    ]
    last = seal.closings[-1]
    problems += changed_since_closing(folder, last)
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
