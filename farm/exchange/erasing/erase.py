"""`erase`: a run without one creator's name, words, pictures and embeddings."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from farm.audit.labels import store
from farm.base.errors import FeedauditError, InputError, counted, shorten
from farm.exchange.erasing.creator import (
    Creator,
    ErasedJournal,
    dumps_that_show,
    erase_journal,
    stem,
)
from farm.store.columns import Row
from farm.store.folder import RunFolder
from farm.store.manifest import FILE_NAME, Erasure, Manifest, read_manifest
from farm.store.mending import DAMAGED
from farm.store.names import plain_name, squashed
from farm.store.parts import as_table, count_rows, replace_steps, stream_steps
from farm.store.pathway import Pathway
from farm.store.rebuild import rebuild
from farm.store.records import checked, read_session
from farm.store.seal import check_sources, close_seal, read_seal, write_seal
from farm.store.staged import Change, complete_changes, is_staged, staged_change
from farm.store.steps.dataset import ADVICE, check_integrity
from farm.virtual import VirtualLab, read_impressions, without_posts

# What the run itself wrote, and either holds no creator or is made again from the journals.
_NEEDS_NO_MASK = re.compile(
    r"(manifest|seal|events|orders)\.json|order-log\.jsonl|export\.key|(.*/)?[^/]*\.lock"
    r"|(steps|journals|spool|evidence|profiles|virtual)/.*|labels/.*\.json"
)
# These may quote a text in part, or with escapes, which masking would miss.
_LOGS = ("errors.log", "status.json")
_TEXT_FILES = (".log", ".csv", ".tsv", ".txt", ".md", ".json", ".jsonl")


@dataclass(kw_only=True)
class Erased:
    """What an erasure removed: the creator's `steps`, and the `mentions` that name or copy them.

    `unchecked` names files in the folder that are not the run's own, and cannot be edited as text.
    """

    steps: int = 0
    mentions: int = 0
    files_removed: int = 0
    unchecked: list[str] = field(default_factory=list)
    final_hash: str | None = None

    @property
    def summary(self) -> str:
        return (
            f"the creator from {counted(self.steps, 'step')} of their own and from "
            f"{counted(self.mentions, 'other step')}, with "
            f"{counted(self.files_removed, 'file')} of pictures, screens and sound"
        )


def erase_creator(
    run: Path, name: str, *, handles: Sequence[str] = (), agreed: bool
) -> Erased | None:
    """Refused with a count unless `agreed`. None if it only had to complete an earlier erasure."""
    if not all(map(plain_name, (name, *handles))):
        raise InputError("--creator or --handle is empty. Give a name, as the steps have it.")
    completed, manifest, folder = (
        complete_changes(run, copied=True),
        read_manifest(run),
        RunFolder(run),
    )
    if manifest.kind == "export":
        raise InputError(f"{run}: this is an export. Erase from its run, and export that again.")
    with folder.lock():
        manifest = read_manifest(run)
        if failure := check_integrity(run, manifest).failure:
            raise FeedauditError(f"{run}: nothing was erased. {failure} {ADVICE}")
        check_sources(folder, manifest)
        posts, authors = _posts(folder, manifest, name)
        if not posts and completed:
            return None
        if not posts:
            raise _unknown(run, manifest, name, authors)
        with staged_change(run) as change:
            erased = _Eraser(folder, manifest, Creator(posts, handles), change).stage()
            if not agreed:
                raise InputError(
                    f"This would erase {erased.summary}. It cannot be undone. Give --yes to agree."
                )
    erased.final_hash = check_integrity(run, read_manifest(run)).final_hash
    return erased


def _journals(folder: RunFolder, manifest: Manifest) -> Iterator[tuple[str, Path]]:
    for name in (assignment.session_id for assignment in manifest.sessions):
        copies = filter(Path.exists, (folder.journal(name), folder.spool(name)))
        yield from ((name, path) for path in copies)


def _posts(folder: RunFolder, manifest: Manifest, name: str) -> tuple[list[Row], set[str]]:
    """The creator's steps, and the names of all creators."""
    wanted, posts, authors = plain_name(name), [], set()
    for steps in stream_steps(folder):
        present = steps["author"].drop_null().unique().to_pylist()
        spelt = pa.array([a for a in present if plain_name(a) == wanted], pa.string())
        posts += steps.filter(pc.is_in(steps["author"], spelt)).to_pylist()
        authors.update(present)
    # An unfinished run's journals may hold steps that have no row yet.
    for _, path in _journals(folder, manifest) if manifest.state != "finished" else ():
        seen = (record for record in read_session(path) if record["type"] == "seen")
        posts += [dict(record) for record in seen if plain_name(record["author"]) == wanted]
    return posts, authors


def _unknown(run: Path, manifest: Manifest, name: str, authors: set[str]) -> InputError:
    near = sorted(author for author in authors if squashed(author) == squashed(name) != "")
    advice = "Give the name as the steps' column `author` has it."
    if near:
        advice = f"Did you mean '{shorten(near[0])}'?"
    elif manifest.erasures:
        advice += " It may have been erased already."
    return InputError(
        f"{run}: no step has the creator '{shorten(name)}', so nothing was changed. {advice}"
    )


@dataclass(frozen=True)
class _Eraser:
    folder: RunFolder
    manifest: Manifest
    creator: Creator
    change: Change
    erased: Erased = field(default_factory=Erased)

    def stage(self) -> Erased:
        # An unfinished run's earlier closings are of journals that will no longer be there.
        if (seal := read_seal(self.folder)) and not self.manifest.closed:
            write_seal(self.change, seal, closings=[])
        if any(_journals(self.folder, self.manifest)):
            self._from_journals()
        else:
            self._from_rows()
        self._other_files()
        return self.erased

    def _recorded(self) -> Manifest:
        erasure = Erasure(time=datetime.now(UTC), steps=self.erased.steps)
        return self.manifest.model_copy(update={"erasures": [*self.manifest.erasures, erasure]})

    def _from_rows(self) -> None:
        """An import has no journals."""

        def tables() -> Iterator[pa.Table]:
            for steps in stream_steps(self.folder):
                rows = []
                for row in steps.to_pylist():
                    own = self.creator.made(row["author"])
                    rows.append(self.creator.without(row, own=own))
                    self.erased.steps += own
                    self.erased.mentions += not own and rows[-1] != row
                yield as_table(rows)

        replace_steps(self.change, tables())
        close_seal(self.change, self._recorded(), "erased")

    def _from_journals(self) -> None:
        folder = self.folder
        screens = dumps_that_show(folder, self.creator)
        own: dict[str, set[int]] = {}
        touched: dict[str, set[int]] = {}
        for name, path in _journals(folder, self.manifest):
            journal = erase_journal(path, self.creator, screens)
            self._check_resumable(name, journal)
            self.change.write(path, journal.content())
            own.setdefault(name, set()).update(journal.own)
            touched.setdefault(name, set()).update(journal.touched)
            screens |= journal.evidence
        self.erased.steps = sum(map(len, own.values()))
        self.erased.mentions = sum(len(touched[name] - own[name]) for name in own)
        self._remove_pictures(screens, touched)
        self._virtual_labs(own)
        rebuild(self.change, self._recorded(), "erased", at_least=count_rows(folder))

    def _check_resumable(self, name: str, journal: ErasedJournal) -> None:
        (assignment,) = (a for a in self.manifest.sessions if a.session_id == name)
        if self.manifest.state == "finished" or not self.manifest.lab(assignment.lab).virtual:
            return
        pathway = Pathway()
        for record in journal.records:
            pathway.apply(checked(record))
        if pathway.on_screen and pathway.on_screen.number in journal.touched:
            raise InputError(
                f"{self.folder.path}: the virtual phone of account '{assignment.account}' still "
                "shows this creator's post, so nothing was changed. Resume the run first."
            )

    def _remove_pictures(self, screens: set[str], touched: dict[str, set[int]]) -> None:
        folder, run = self.folder, self.folder.path
        # A crash can leave a step's files on disk before its journal names them.
        places = [
            place(name, step, "")
            for name, steps in touched.items()
            for step in steps
            for place in (folder.evidence, folder.captured)
        ]
        stems = screens | {place.relative_to(run).as_posix() for place in places}
        kept = [*(run / "evidence").rglob("*"), *(run / "spool").glob("*")]
        removed = [path for path in kept if stem(path.relative_to(run).as_posix()) in stems]
        removed += self._beside_sheets(touched)
        self.change.removed.update(removed)
        self.erased.files_removed = len(removed)

    def _beside_sheets(self, touched: dict[str, set[int]]) -> Iterator[Path]:
        """A CSV sheet that was saved in the run has its screenshots beside it, named by code."""
        steps = {a.account: touched.get(a.session_id, set()) for a in self.manifest.sessions}
        for file in (self.folder.path / store.FOLDER).rglob(store.SAMPLE):
            sample = store.read_stored(store.Sample, file)
            codes = {
                drawn.code
                for account, own in (sample.accounts.items() if sample else ())
                for drawn in own.drawn
                if drawn.step in steps.get(account, ())
            }
            yield from (path for path in self.folder.path.rglob("*.jpg") if path.stem in codes)

    def _virtual_labs(self, own: dict[str, set[int]]) -> None:
        manifest, creator = self.manifest, self.creator
        places = {
            lab.name: self.folder.virtual_lab(position)
            for position, lab in enumerate(manifest.labs)
            if lab.virtual and self.folder.virtual_lab(position).exists()
        }
        shown = set()
        for assignment in manifest.sessions:
            if (steps := own.get(assignment.session_id)) and assignment.lab in places:
                ledger = read_impressions(places[assignment.lab], assignment.device)
                shown |= {ledger[step].item_id for step in steps if step < len(ledger)}
        # An unfinished lab replays its ledgers, so it needs the ids that it made up.
        new_id = creator.replacement if manifest.state == "finished" else None
        for place in places.values():
            for path, content in without_posts(
                place, shown, made=creator.has_handle, masked=creator.masked, new_id=new_id
            ):
                self.change.write(path, content)
            if new_id is None:
                self._check_replay(place)

    def _check_replay(self, place: Path) -> None:
        """A world that ranks posts by their words would serve others without the creator's."""
        try:
            with VirtualLab(self.change.draft / place.relative_to(self.folder.path)):
                pass
        except FeedauditError as error:
            raise InputError(
                f"{self.folder.path}: its virtual lab could not go on without this creator's "
                "words, so nothing was changed. Finish the run first."
            ) from error

    def _other_files(self) -> None:
        run = self.folder.path
        exports = [file.parent for file in run.glob(f"*/**/{FILE_NAME}")]
        for path in sorted(run.rglob("*")):
            name = path.relative_to(run).as_posix()
            if not path.is_file() or is_staged(run, path) or path in self.change.removed:
                continue
            if any(path.is_relative_to(export) for export in exports) or path.is_symlink():
                self.erased.unchecked.append(name)
            elif path.suffix in (".snapshot", ".tmp", DAMAGED) or name.startswith(".steps-"):
                # Snapshots only save time, and the rest is what a crash or damage left behind.
                self.change.removed.add(path)
            elif not _NEEDS_NO_MASK.fullmatch(name):
                self._mask_file(path, name)

    def _mask_file(self, path: Path, name: str) -> None:
        if name in _LOGS:
            self.change.removed.add(path)
            return
        try:
            text = path.read_bytes().decode() if path.suffix.casefold() in _TEXT_FILES else None
        except UnicodeDecodeError:
            text = None
        if text is None:
            self.erased.unchecked.append(name)
        elif self.creator.appears_in(text):
            self.change.write(path, self.creator.masked(text).encode())
