"""Deriving and sealing a run's Parquet and events, from its journals or those of its parts."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path

import pyarrow as pa

from farm.base import files
from farm.base.errors import FeedauditError, InputError
from farm.base.inputs.parquet_files import parquet_metadata
from farm.base.inputs.versioned import Json
from farm.config.digest import differences, resolved_study
from farm.config.inventory import Inventory
from farm.store.columns import fold_rows
from farm.store.events import write_events
from farm.store.folder import RunFolder, check_unused, new_folder
from farm.store.manifest import FILE_NAME, Manifest, read_run, write_manifest
from farm.store.mending import mend_both, read_copy, whole_journal
from farm.store.migrate_folders import check_copies_agree
from farm.store.orders import add_orders, order_events, read_order_log
from farm.store.parts import as_table, compact, count_rows, list_parts, replace_steps
from farm.store.pathway import Pathway
from farm.store.records import read_session
from farm.store.seal import Reason, begin_seal, changed_files, check_sources, close_seal, read_seal

_ROWS_A_TABLE = 2_000

_SHARED = {"campaign", "models", "hypotheses", "recipe"}


def rebuild_run(run: Path) -> None:
    """A journal that is damaged, lost or cut short is first made whole from its other copy."""
    manifest, folder = read_run(run), RunFolder(run)
    with folder.lock():
        for assignment in manifest.sessions:
            check_copies_agree(folder, assignment.session_id)
            mend_both(folder, assignment.session_id)
        readable = 0
        for part in list_parts(folder):
            with suppress(pa.ArrowException, OSError):
                readable += parquet_metadata(part).num_rows
        check_sources(folder, manifest)
        rebuild(folder, manifest, "rebuilt", at_least=min(readable, manifest.steps or readable))


def finish_run(folder: RunFolder, manifest: Manifest) -> None:
    """Store a finished run's manifest, and seal it. Steps that no seal covers are derived again."""
    for assignment in manifest.sessions:
        mend_both(folder, assignment.session_id)
    check_sources(folder, manifest.model_copy(update={"state": "unfinished"}))
    if (seal := read_seal(folder)) is None or changed_files(folder, seal):
        rebuild(folder, manifest, "finished", at_least=min(count_rows(folder), manifest.steps))
        return
    # The parts are as good without it, so a full disk need not spoil the run's end.
    with suppress(OSError):
        compact(folder)
    close_seal(folder, manifest, "finished")


def rebuild(
    folder: RunFolder, manifest: Manifest, reason: Reason, *, at_least: int = 0
) -> Manifest:
    """Also brings the manifest and the seal up to date. The caller holds the run's lock."""
    pathways = {assignment.session_id: Pathway() for assignment in manifest.sessions}

    def tables() -> Iterator[pa.Table]:
        for session_id, pathway in pathways.items():
            rows = fold_rows(pathway, read_session(folder.journal(session_id)))
            while some := list(islice(rows, _ROWS_A_TABLE)):
                yield as_table(some)
        if (rows_due := sum(pathway.progress().rows for pathway in pathways.values())) < at_least:
            raise FeedauditError(
                f"{folder.path}: its journals give {rows_due:,} steps, and its Parquet holds "
                f"{at_least:,}, so it is left as it is. Restore the journals from a backup, or "
                "move steps/ aside to do without the rest."
            )

    replace_steps(folder, tables())
    events = [event for pathway in pathways.values() for event in pathway.events]
    write_events(folder.path, [*events, *order_events(folder.path)])
    manifest = manifest.updated({name: pathway.progress() for name, pathway in pathways.items()})
    begin_seal(folder, manifest)
    return close_seal(folder, manifest, reason)


def merge_runs(runs: Sequence[Path], out: Path) -> Manifest:
    """`out` is new, or an earlier merge of the same plan. The parts are left as they are."""
    merged = read_run(out) if (out / FILE_NAME).exists() else None
    if merged is None:
        check_unused(out)
    elif not merged.merged:
        raise InputError(f"{out}: holds a run that is not a merge. Choose another --out.")
    parts = {run.resolve(): read_run(run) for run in runs if run.resolve() != out.resolve()}
    known = ({out: merged} if merged else {}) | parts
    with ExitStack() as held:
        for run in known:
            # Nothing can run in a part that cannot be written to, such as an archived one.
            if os.access(run, os.W_OK) or run == out:
                held.enter_context(RunFolder(run).lock())
        _check_one_study(known)
        for run, manifest in known.items():
            check_sources(RunFolder(run), manifest, _whole_records)
            for assignment in manifest.sessions:
                check_copies_agree(RunFolder(run), assignment.session_id)
        journals = _longest_journals(known)
        manifest = _joined(list(known.values()))
        target = out if merged else held.enter_context(new_folder(out))
        write_manifest(target, manifest)
        for run, part in parts.items():
            taken = {session_id for session_id, source in journals.items() if source == run}
            _copy(RunFolder(run), part, taken, RunFolder(target), manifest)
        return rebuild(RunFolder(target), manifest, "merged")


def _check_one_study(manifests: dict[Path, Manifest]) -> None:
    for run, manifest in manifests.items():
        for problem in manifest.changed_declaration():
            raise InputError(f"{run}: {problem}. Nothing was merged.")
    (first, reference), *others = manifests.items()
    for run, manifest in others:
        # Parts that two releases began have two digests, and may be one study all the same.
        ours, theirs = _as_shared(reference), _as_shared(manifest)
        if ours != theirs:
            changed = differences(ours | {"plan": None}, theirs | {"plan": None})
            raise InputError(
                f"{run} is not a part of the same study as {first}: "
                f"{changed or 'its plan has other labs, accounts or arms'}. Nothing was merged."
            )


def _as_shared(manifest: Manifest) -> Json:
    """What parts must agree on. Two warm-ups that give one window are alike."""
    shared = manifest.model_dump(mode="json", include=_SHARED)
    shared["campaign"]["analysis"]["warm_up"] = manifest.campaign.schedule.window[1].start
    return shared | {"plan": resolved_study(manifest.campaign, manifest.plan)["plan"]}


def _longest_journals(manifests: dict[Path, Manifest]) -> dict[str, Path]:
    """The run to take each session from. A copy of a part from earlier on does no harm."""
    sources: dict[str, Path] = {}
    for run, manifest in manifests.items():
        for assignment in manifest.sessions:
            name = assignment.session_id
            pair = (sources.setdefault(name, run), run)
            contents = {one: _whole_records(RunFolder(one).journal(name)) for one in pair}
            shorter, longer = sorted(pair, key=lambda one: len(contents[one]))
            if not contents[longer].startswith(contents[shorter]):
                raise InputError(
                    f"{pair[0]} and {pair[1]} hold two different runs of account "
                    f"'{assignment.account}' in lab '{assignment.lab}'. Merge only one of them."
                )
            if len(contents[longer]) > len(contents[shorter]):
                sources[name] = longer
    return sources


def _whole_records(journal: Path) -> bytes:
    """With whatever the session's own copy can mend or add."""
    spool = RunFolder(journal.parents[1]).spool(journal.stem)
    return whole_journal(journal, read_copy(spool))


def _joined(manifests: list[Manifest]) -> Manifest:
    """Each lab is described as the part that ran it has it: serials and addresses may differ."""
    first = manifests[0]
    sessions = {a.session_id: a for manifest in manifests for a in manifest.sessions}
    ran = {a.lab: manifest for manifest in manifests for a in manifest.sessions}
    labs = [ran.get(lab.name, first).lab(lab.name) for lab in first.labs]
    return first.model_copy(
        update={
            "merged": True,
            "state": "unfinished",
            "cluster": False,
            "campaign_file": None,
            # Labels are tied to it, so adding a part does not change it.
            "created": first.created if first.merged else min(m.created for m in manifests),
            "simulated": any(manifest.simulated for manifest in manifests),
            "inventory": Inventory.model_construct(labs=labs),
            "plan": [sessions.get(a.session_id, a) for a in first.plan],
            "seeds": {k: seed for manifest in manifests for k, seed in manifest.seeds.items()},
            "part": sorted(ran) if len(sessions) < len(first.plan) else None,
        }
    )


def _copy(
    source: RunFolder, part: Manifest, sessions: set[str], target: RunFolder, merged: Manifest
) -> None:
    folders = [(source.profile("").parent, target.profile("").parent)]
    folders += [
        (source.evidence(s, 0, "").parent, target.evidence(s, 0, "").parent) for s in sessions
    ]
    folders += [
        (source.virtual_lab(part.position(lab)), target.virtual_lab(merged.position(lab)))
        for lab in {a.lab for a in part.sessions if a.session_id in sessions}
    ]
    for ours, theirs in folders:
        # Without their permissions, or a read-only part would make the merge read-only.
        for file in filter(Path.is_file, ours.rglob("*")):
            copy = theirs / file.relative_to(ours)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
    add_orders(target.path, read_order_log(source.path))
    # The journals come last, since a repeated merge goes by them.
    for session_id in sessions:
        target.journal(session_id).parent.mkdir(exist_ok=True)
        files.write_bytes(target.journal(session_id), _whole_records(source.journal(session_id)))
