"""Joining the parts that labs ran on their own."""

import os
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from farm.base import files
from farm.base.errors import InputError
from farm.base.inputs.versioned import Json
from farm.config.digest import campaign_json, differences, fingerprinted, resolved_study
from farm.config.inventory import Inventory
from farm.store.folder import RunFolder
from farm.store.manifest import FILE_NAME, Manifest, read_run
from farm.store.mending import read_copy, whole_journal
from farm.store.migrate_folders import check_copies_agree
from farm.store.orders import add_orders, read_order_log
from farm.store.outputs import check_unused, new_folder
from farm.store.rebuild import rebuild
from farm.store.seal import check_sources
from farm.store.staged import staged_change

_SHARED = {"campaign", "models", "hypotheses", "recipe"}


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
        change = held.enter_context(staged_change(out) if merged else new_folder(out))
        for run, part in parts.items():
            taken = {session_id for session_id, source in journals.items() if source == run}
            _copy(RunFolder(run), part, taken, RunFolder(change.draft), manifest)
            add_orders(change, read_order_log(run))
        return rebuild(change, manifest, "merged")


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
    shared["campaign"] = campaign_json(shared["campaign"])
    shared["recipe"] = fingerprinted(shared["recipe"])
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
    """The first part's declaration, with each lab's serials and addresses as its part has them."""
    # Labels are tied to its digest and its time, so adding a part changes neither.
    first = manifests[0] if manifests[0].merged else min(manifests, key=lambda part: part.created)
    sessions = {a.session_id: a for manifest in manifests for a in manifest.sessions}
    ran = {a.lab: manifest for manifest in manifests for a in manifest.sessions}
    labs = [ran.get(lab.name, first).lab(lab.name) for lab in first.labs]
    return first.model_copy(
        update={
            "merged": True,
            "state": "unfinished",
            "cluster": False,
            "campaign_file": None,
            "inventory_file": None,
            "simulated": any(manifest.simulated for manifest in manifests),
            "inventory": Inventory.model_construct(labs=labs).without_secrets(),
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
    # The journals come last, since a repeated merge goes by them.
    for session_id in sessions:
        target.journal(session_id).parent.mkdir(exist_ok=True)
        files.write_bytes(target.journal(session_id), _whole_records(source.journal(session_id)))
