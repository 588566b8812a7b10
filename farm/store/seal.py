"""The seal of a run, an import or an export: the SHA-256 of each file that an analysis reads.

A file and its checksum change together, in one staged change.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from farm.base.errors import FeedauditError
from farm.base.inputs.versioned import FORMAT, read_versioned
from farm.config.digest import json_digest
from farm.store.folder import RunFolder
from farm.store.manifest import FILE_NAME, SCORING_EDITED, Manifest, write_manifest
from farm.store.mending import read_copy
from farm.store.migrate import upgrade_seal
from farm.store.records import Hashes
from farm.store.staged import Change, staged_change

Reason = Literal["finished", "merged", "rebuilt", "erased", "imported", "exported"]


class Closing(BaseModel):
    """A finished folder as it was sealed. `journals` holds each one's size and SHA-256."""

    time: datetime
    reason: Reason
    manifest: str
    files: Hashes
    journals: dict[str, tuple[int, str]]

    @property
    def final_hash(self) -> str:
        return json_digest(self.model_dump(mode="json", exclude={"time", "reason"}))


class Seal(BaseModel):
    """A folder's checksums so far, and each time that it was closed.

    `scoring` is the manifest's `scoring_hash`, since the manifest as a whole changes until the run
    ends.
    """

    format: int = FORMAT
    scoring: str | None = None
    files: Hashes = {}
    closings: list[Closing] = []


def checksum(path: Path) -> str:
    status = path.stat()
    return _checksum(path.resolve(), status.st_ino, status.st_ctime_ns, status.st_size)


@lru_cache(maxsize=2**16)
def _checksum(path: Path, inode: int, changed: int, size: int) -> str:
    """The other arguments keep a changed file from getting its old sum."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_seal(folder: RunFolder) -> Seal | None:
    if not folder.seal.exists():
        return None
    upgrade = partial(upgrade_seal, present=partial(present_files, folder))
    return read_versioned(Seal, folder.seal, what="a seal", upgrade=upgrade)


def write_seal(change: Change, seal: Seal, **changes: object) -> None:
    seal = seal.model_copy(update=changes | {"format": FORMAT})
    change.write(RunFolder(change.folder).seal, f"{seal.model_dump_json(indent=1)}\n".encode())


def present_files(folder: RunFolder, tables: Iterable[str] = ()) -> Hashes:
    """The steps and events: a run's or an import's, and an export's `tables` by their names."""
    paths = [*sorted(folder.steps.glob("[!.]*.parquet")), folder.events]
    paths += [folder.path / name for name in tables if "/" not in name]
    return {_name(folder, path): checksum(path) for path in paths if path.is_file()}


def changed_scoring(seal: Seal | None, manifest: Manifest) -> list[str]:
    return [SCORING_EDITED] if seal and seal.scoring not in (None, manifest.scoring_hash) else []


def changed_files(folder: RunFolder, seal: Seal) -> list[str]:
    """What is not as sealed, as clauses such as "events.json is missing"."""
    return changed_hashes(seal.files, present_files(folder))


def changed_hashes(sealed: Hashes, present: Hashes) -> list[str]:
    clauses = [f"{name} is missing" for name in sealed if name not in present]
    for name, value in present.items():
        if value != sealed.get(name):
            clauses.append(f"{name} has {'changed' if name in sealed else 'been added'}")
    return clauses


def changed_since_closing(folder: RunFolder, closing: Closing) -> list[str]:
    """The journals are left to `changed_journals`, as they are large."""
    present = present_files(folder, closing.files)
    return changed_hashes(closing.files, present) + changed_manifest(folder, closing)


def changed_manifest(folder: RunFolder, closing: Closing) -> list[str]:
    stored = json.loads((folder.path / FILE_NAME).read_bytes())
    return [] if json_digest(stored) == closing.manifest else [f"{FILE_NAME} has changed"]


def changed_journals(
    folder: RunFolder, closing: Closing, read: Callable[[Path], bytes] = read_copy
) -> list[str]:
    """A journal may have grown, as when an account that was given up is taken back."""
    return [
        f"{name} is missing or has changed"
        for name, (size, sealed) in closing.journals.items()
        if hashlib.sha256(read(folder.path / name)[:size]).hexdigest() != sealed
    ]


def check_sources(
    folder: RunFolder, manifest: Manifest, read: Callable[[Path], bytes] = read_copy
) -> None:
    """Refuse to derive anything from journals or a manifest that are not as they were sealed."""
    seal = read_seal(folder) or Seal()
    changed = changed_scoring(seal, manifest)
    for closing in seal.closings[-1:]:
        changed += changed_journals(folder, closing, read)
        if manifest.sealed and manifest.state == "finished":
            changed += changed_manifest(folder, closing)
    if changed:
        raise FeedauditError(
            f"{folder.path}: since this run was sealed, {'; '.join(changed[:3])}. The run is left "
            "as it is. If `feedaudit verify --rebuild` cannot mend it, restore it from a backup."
        )


def seal_change(change: Change, manifest: Manifest | None = None) -> Seal:
    """Put the steps and events that the change writes and removes in the seal, and no others.

    Where there is no seal yet, it begins with the files as they are.
    """
    folder, draft = RunFolder(change.folder), RunFolder(change.draft)
    stored = change.current(folder.seal).parent
    seal = read_seal(RunFolder(stored)) or Seal(files=present_files(folder))
    kept = {n: value for n, value in seal.files.items() if folder.path / n not in change.removed}
    seal.files = kept | present_files(draft)
    seal.scoring = manifest.scoring_hash if manifest else seal.scoring
    write_seal(change, seal)
    return seal


@contextmanager
def sealed_change(folder: RunFolder) -> Iterator[Change]:
    """A change to the steps or events of an open run. One that has no seal does not get one."""
    with staged_change(folder.path) as change:
        yield change
        if folder.seal.exists():
            seal_change(change)


def close_seal(
    change: Change, manifest: Manifest, reason: Reason, tables: Iterable[str] = ()
) -> Manifest:
    """Seal the change, and write the manifest. If that is `closed`, the seal gets a closing, which
    also covers the journals or an export's `tables`."""
    manifest, folder = manifest.model_copy(update={"sealed": True}), RunFolder(change.folder)
    seal = seal_change(change, manifest)
    if manifest.closed:
        journals = (folder.journal(assignment.session_id) for assignment in manifest.sessions)
        current = {_name(folder, path): change.current(path) for path in journals}
        closing = Closing(
            time=datetime.now(UTC),
            reason=reason,
            manifest=json_digest(manifest.model_dump(mode="json")),
            files=seal.files | present_files(RunFolder(change.draft), tables),
            journals={n: (p.stat().st_size, checksum(p)) for n, p in current.items() if p.exists()},
        )
        if not seal.closings or seal.closings[-1].final_hash != closing.final_hash:
            write_seal(change, seal, files=closing.files, closings=[*seal.closings, closing])
    write_manifest(change.draft, manifest)
    return manifest


def _name(folder: RunFolder, path: Path) -> str:
    return path.relative_to(folder.path).as_posix()
