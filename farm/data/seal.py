"""A run's seal: the SHA-256 of each file that an analysis reads, noted as the run writes it.

A change is noted before it is made, so a crash leaves the files in one of two sealed states.
"""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from farm import files
from farm.data.folder import RunFolder
from farm.data.manifest import FILE_NAME, Manifest, write_manifest
from farm.data.mending import read_copy
from farm.errors import FeedauditError
from farm.inputs.versioned import read_versioned
from farm.study.digest import json_digest

FORMAT = 1

Hashes = dict[str, str]
"""Each file's SHA-256, by its path in the run's folder."""

Reason = Literal["finished", "merged", "rebuilt", "erased"]


class Closing(BaseModel):
    """A finished run as it was sealed. `journals` holds each one's size and SHA-256."""

    time: datetime
    reason: Reason
    manifest: str
    files: Hashes
    journals: dict[str, tuple[int, str]]

    @property
    def final_hash(self) -> str:
        return json_digest(self.model_dump(mode="json", exclude={"time", "reason"}))


class Seal(BaseModel):
    """While a change is being made, the files may be as in `files` or as in `next`."""

    format: int = FORMAT
    files: Hashes = {}
    next: Hashes | None = None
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
    return read_versioned(Seal, folder.seal, newest=FORMAT, what="a run's seal")


def write_seal(folder: RunFolder, seal: Seal) -> None:
    files.write_text(folder.seal, seal.model_dump_json(indent=1) + "\n")


def present_files(folder: RunFolder) -> Hashes:
    paths = [*sorted(folder.steps.glob("*.parquet")), folder.events]
    return {_name(folder, path): checksum(path) for path in paths if path.exists()}


def begin_seal(folder: RunFolder) -> None:
    """Take the files as they are. Only for a writer that makes all of them from the journals."""
    earlier = read_seal(folder) or Seal()
    write_seal(folder, Seal(files=present_files(folder), closings=earlier.closings))


def changed_files(folder: RunFolder, seal: Seal) -> list[str]:
    """What is not as sealed, as clauses such as "events.json is missing"."""
    present = present_files(folder)
    return [] if present == seal.next else _differences(seal.files, present)


def _differences(sealed: Hashes, present: Hashes) -> list[str]:
    found = [f"{name} is missing" for name in sealed if name not in present]
    for name, value in present.items():
        if value != sealed.get(name):
            found.append(f"{name} has {'changed' if name in sealed else 'been added'}")
    return found


def changed_since_closing(folder: RunFolder, closing: Closing) -> list[str]:
    """For a finished run. The journals are left to `changed_journals`, as they are large."""
    return _differences(closing.files, present_files(folder)) + changed_manifest(folder, closing)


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
    if (seal := read_seal(folder)) is None or not seal.closings:
        return
    changed = changed_journals(folder, seal.closings[-1], read)
    if manifest.state == "finished":
        changed += changed_manifest(folder, seal.closings[-1])
    if changed:
        raise FeedauditError(
            f"{folder.path}: since this run was sealed, {'; '.join(changed[:3])}. The run is left "
            "as it is. If `feedaudit verify --rebuild` cannot mend it, restore it from a backup."
        )


@contextmanager
def changing(
    folder: RunFolder, new: Mapping[Path, Path], *, all_parts: bool = False
) -> Iterator[None]:
    """Seal the change that the block makes: each path in `new` gets its draft's content.

    With `all_parts`, no other part remains. A run that has no seal does not get one here.
    """
    if (seal := read_seal(folder)) is None:
        yield
        return
    now = seal.next if seal.next and present_files(folder) == seal.next else seal.files
    kept = {n: value for n, value in now.items() if not (all_parts and n.endswith(".parquet"))}
    after = kept | {_name(folder, path): checksum(draft) for path, draft in new.items()}
    write_seal(folder, Seal(files=now, next=after, closings=seal.closings))
    yield
    write_seal(folder, Seal(files=after, closings=seal.closings))


@contextmanager
def replacing_sealed(folder: RunFolder, path: Path) -> Iterator[Path]:
    """`files.replacing`, for a file that the seal covers."""
    with ExitStack() as sealed, files.replacing(path) as draft:
        yield draft
        sealed.enter_context(changing(folder, {path: draft}))


def close_seal(folder: RunFolder, manifest: Manifest, reason: Reason) -> Manifest:
    """Write the manifest, and if it is a finished run's, seal it and the journals too."""
    manifest, seal = manifest.model_copy(update={"sealed": True}), read_seal(folder) or Seal()
    if manifest.state == "finished":
        journals = [folder.journal(assignment.session_id) for assignment in manifest.sessions]
        closing = Closing(
            time=datetime.now(UTC),
            reason=reason,
            manifest=json_digest(manifest.model_dump(mode="json")),
            files=present_files(folder),
            journals={
                _name(folder, path): (path.stat().st_size, checksum(path))
                for path in filter(Path.exists, journals)
            },
        )
        if not seal.closings or seal.closings[-1].final_hash != closing.final_hash:
            write_seal(folder, Seal(files=closing.files, closings=[*seal.closings, closing]))
    write_manifest(folder.path, manifest)
    return manifest


def _name(folder: RunFolder, path: Path) -> str:
    return path.relative_to(folder.path).as_posix()
