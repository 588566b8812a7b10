"""Folders that earlier releases wrote: those without a seal, and what their other files lack."""

from contextlib import suppress
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from farm.base.inputs import limits
from farm.base.inputs.parquet_files import parquet_schema
from farm.base.inputs.text import read_text
from farm.base.inputs.versioned import Json, read_versioned
from farm.config.codebook import Codebook
from farm.store.columns import STEPS, fold_rows
from farm.store.events import read_events
from farm.store.exported import CHECKSUMS, read_exported, table_files
from farm.store.folder import RunFolder
from farm.store.journal import damaged, has_checksum, parse
from farm.store.manifest import FILE_NAME, Integrity, Manifest, read_manifest
from farm.store.mending import read_copy, whole_lines
from farm.store.parts import compact, count_rows, list_parts, read_parts, session_rows
from farm.store.pathway import Pathway
from farm.store.records import read_session
from farm.store.seal import changed_hashes, present_files

# Beyond this, reading an unsealed run's journals would take longer than all of its analysis.
_MOST_STEPS_WITHOUT_SEAL = 100_000
_UNCHECKED = "This export was made without a check of its run's steps against a seal."


def check_without_seal(folder: RunFolder, manifest: Manifest) -> Integrity:
    """Whatever check the stored bytes allow. An import has only its count of rows."""
    if manifest.exported:
        problems = _against_checksums(folder, table_files(manifest.exported))
        return Integrity(problems=problems, notes=[] if manifest.imported else [_UNCHECKED])
    if manifest.sealed:
        return Integrity(problems=[f"{folder.seal.name} is missing"])
    rows = count_rows(folder)
    if manifest.closed and manifest.steps and rows != manifest.steps:
        return Integrity(problems=[f"steps/ has {rows:,} rows of the {manifest.steps:,} recorded"])
    return Integrity() if manifest.imported else _against_journals(folder, manifest, rows)


def _against_checksums(folder: RunFolder, tables: list[str]) -> list[str]:
    if not (folder.path / CHECKSUMS).exists():
        return [f"{CHECKSUMS} is missing"]
    names = [FILE_NAME, folder.seal.name, *tables]
    lines = read_text(folder.path / CHECKSUMS, limit=limits.SMALL_TEXT_BYTES)
    listed = {line[66:]: line[:64] for line in lines.splitlines() if line[66:] in names}
    return changed_hashes(listed, present_files(folder, names))


def _against_journals(folder: RunFolder, manifest: Manifest, rows: int) -> Integrity:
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
        due = due if manifest.closed else islice(due, len(written))
        if sorted(due, key=lambda row: row["step"]) != written:
            problems.append(f"the steps of session {name} differ from its journal")
        elif manifest.closed and {(name, e.step, e.kind) for e in pathway.events} - stored:
            problems.append(f"{folder.events.name} lacks an event of session {name}")
    return Integrity(status="verified", problems=problems)


def check_copies_agree(folder: RunFolder, session_id: str) -> None:
    """In a journal from before checksums, nothing shows which of two readable records is true."""
    paths = folder.journal(session_id), folder.spool(session_id)
    ours, theirs = map(read_copy, paths)
    if ours.startswith(theirs) or theirs.startswith(ours):
        return
    own, others = whole_lines(ours)[0], whole_lines(theirs)[0]
    for number, line in own.items():
        if not has_checksum(line) and parse(others.get(number, line)) != parse(line):
            advice = "Nothing shows which is right. Move the wrong copy aside, and try again."
            raise damaged(paths[0], number, f"differs from that in {paths[1]}", advice)


def upgrade_parts(folder: RunFolder) -> None:
    """Give old parts the columns that are newer than they are, before a part is added to them.

    Readers such as pandas take a folder's columns from its first part.
    """
    # A part that cannot be read is reported by whoever reads its rows.
    with suppress(pa.ArrowException):
        if any(parquet_schema(part).names != STEPS.names for part in list_parts(folder)[:1]):
            compact(folder)


def upgrade_sample(sample: Json, path: Path) -> Json:
    """The sample at `path`, with the `first` step of each account's window.

    That is where it was planned, unless the window is a test phase, which an early stop moves up.
    """
    lacking = [name for name, own in sample["accounts"].items() if own.get("first") is None]
    starts = _test_starts(path) if lacking else {}
    for name in lacking:
        sample["accounts"][name]["first"] = starts.get(name, sample["window"][0])
    return sample | {"format": 2}


def upgrade_answers(answers: Json) -> Json:
    """Format 1 said of all sheets together whether a model filled them in."""
    if answers["format"] != 1:
        return answers
    source = {True: "model", False: "person"}[answers.pop("model_labelled")]
    for label in answers["labels"]:
        # Higher numbers are those of people in the console.
        label["source"] = source if label["labeller"] <= 1000 else "person"
    return answers | {"format": 2}


def upgrade_roster(roster: Json) -> Json:
    """Format 1 knew only the console's labellers, and kept their codebook among them."""
    if roster["format"] == 1:
        for labeller in roster.get("labellers", []):
            labeller["every_post"] = not labeller.pop("unlabelled", False)
    kept = {key: value for key, value in roster.items() if key not in ("sentiment", "definitions")}
    return kept | {"format": 2}


def codebook_in_roster(roster: Path, usual: Codebook) -> Codebook:
    """The `usual` codebook, with what the console of format 1 added to it."""
    told = read_versioned(_Told, roster, what="a list of labellers") if roster.exists() else _Told()
    book = usual.with_sentiment() if told.sentiment else usual
    return book.with_definitions(told.definitions) if told.definitions else book


class _Told(BaseModel):
    sentiment: bool = False
    definitions: str = ""


def _test_starts(inside: Path) -> dict[str, int]:
    folder = next((place for place in inside.parents if (place / FILE_NAME).exists()), inside)
    manifest, columns = read_manifest(folder), ["account", "phase", "step"]
    if manifest.campaign.schedule.window[0] != "test":
        return {}
    if manifest.exported:
        steps = read_exported(folder, manifest, columns).columns
    else:
        steps = read_parts(RunFolder(folder), columns)
    tested = steps.filter(pc.field("phase") == "test").group_by("account")
    return {
        row["account"]: row["step_min"] for row in tested.aggregate([("step", "min")]).to_pylist()
    }
