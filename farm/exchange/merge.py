"""Joining the parts that labs ran on their own."""

import os
import shutil
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

from farm.base.errors import InputError
from farm.base.inputs.versioned import Json
from farm.config.digest import campaign_json, differences, resolved_study
from farm.config.inventory import Inventory
from farm.config.plan import Assignment
from farm.exchange.erasing.carrying import CarriedErasures
from farm.store.folder import RunFolder
from farm.store.manifest import FILE_NAME, Manifest, read_run
from farm.store.mending import read_copy, whole_journal
from farm.store.migrate_folders import check_copies_agree
from farm.store.orders import add_orders, read_order_log
from farm.store.outputs import check_unused, new_folder
from farm.store.rebuild import rebuild
from farm.store.seal import check_sources
from farm.store.staged import Change, complete_changes, staged_change

_SHARED = {"campaign", "models", "hypotheses"}


def merge_runs(runs: Sequence[Path], out: Path) -> Manifest:
    """`out` is new, or an earlier merge of the same plan. The parts are left as they are."""
    complete_changes(out, copied=True)
    if not (merged := (out / FILE_NAME).exists()):
        check_unused(out)
    elif not read_run(out).merged:
        raise InputError(f"{out}: holds a run that is not a merge. Choose another --out.")
    parts = {run.resolve(): read_run(run) for run in runs if run.resolve() != out.resolve()}
    every = [out, *parts] if merged else list(parts)
    with ExitStack() as held:
        for run in every:
            # Nothing can run in a part that cannot be written to, such as an archived one.
            if os.access(run, os.W_OK) or run == out:
                held.enter_context(RunFolder(run).lock())
        if merged:
            held.enter_context(RunFolder(out).judge_lock())
        # Another command may have changed one before its lock was ours.
        known = {run: read_run(run) for run in every}
        _check_one_study(known)
        for run, manifest in known.items():
            check_sources(RunFolder(run), manifest, _whole_records)
            for assignment in manifest.sessions:
                check_copies_agree(RunFolder(run), assignment.session_id)
        manifest, erasures = _joined(list(known.values())), CarriedErasures(known)
        change = held.enter_context(staged_change(out) if merged else new_folder(out))
        sources = _join_journals(change, known, erasures)
        for run in parts:
            _copy(RunFolder(run), known[run], sources, change, manifest)
        if any(part.erasures for part in known.values()):
            return erasures.close(change, manifest, {*chain(*sources.values())})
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
    # What counts is the precision that was used, which the recipe has.
    del shared["campaign"]["classifier"]["precision"]
    shared["recipe"] = manifest.comparable_recipe
    return shared | {"plan": resolved_study(manifest.campaign, manifest.plan)["plan"]}


def _join_journals(
    change: Change, manifests: dict[Path, Manifest], erasures: CarriedErasures
) -> dict[str, list[Path]]:
    """Return the runs that each session's records came from, of which the last has the most.

    A longer copy only adds its further records, so a copy from earlier on does no harm.
    """
    holders: dict[str, list[tuple[Path, Assignment]]] = defaultdict(list)
    for run, manifest in manifests.items():
        for assignment in manifest.sessions:
            holders[assignment.session_id].append((run, assignment))
    erased, sources = any(manifest.erasures for manifest in manifests.values()), {}
    for name, ((first, assignment), *others) in holders.items():
        lines, sources[name] = _lines(first, name), [first]
        for run, _ in others:
            own = _lines(run, name)
            same = own[: len(lines)] == lines[: len(own)]
            if not (same or (erased and erasures.explain(lines, own))):
                raise InputError(
                    f"{sources[name][-1]} and {run} hold two different runs of account "
                    f"'{assignment.account}' in lab '{assignment.lab}'. Merge only one of them."
                )
            if len(own) > len(lines):
                lines += own[len(lines) :]
                sources[name].append(run)
        if sources[name] != [change.folder]:
            change.write(RunFolder(change.folder).journal(name), b"".join(lines))
    return sources


def _lines(run: Path, session_id: str) -> list[bytes]:
    return _whole_records(RunFolder(run).journal(session_id)).splitlines(keepends=True)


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
    mends = {mend.time: mend for manifest in manifests for mend in manifest.scorer_mends}
    return first.model_copy(
        update={
            "merged": True,
            "state": "unfinished",
            "cluster": False,
            "campaign_file": None,
            "inventory_file": None,
            "scorer_folder": None,
            "scorer_mends": sorted(mends.values(), key=lambda mend: mend.time),
            "simulated": any(manifest.simulated for manifest in manifests),
            "inventory": Inventory.model_construct(labs=labs).without_secrets(),
            "plan": [sessions.get(a.session_id, a) for a in first.plan],
            "seeds": {k: seed for manifest in manifests for k, seed in manifest.seeds.items()},
            "part": sorted(ran) if len(sessions) < len(first.plan) else None,
        }
    )


def _copy(
    part: RunFolder, own: Manifest, sources: dict[str, list[Path]], change: Change, merged: Manifest
) -> None:
    target = RunFolder(change.folder)
    sessions = [a for a in own.sessions if part.path in sources[a.session_id]]
    folders = [(part.profile("").parent, target.profile("").parent)]
    folders += [
        (part.evidence(a.session_id, 0, "").parent, target.evidence(a.session_id, 0, "").parent)
        for a in sessions
    ]
    folders += [
        (part.virtual_lab(own.position(lab)), target.virtual_lab(merged.position(lab)))
        for lab in {a.lab for a in sessions if sources[a.session_id][-1] == part.path}
    ]
    for ours, theirs in folders:
        for file in filter(Path.is_file, ours.rglob("*")):
            shutil.copyfile(file, change.drafted(theirs / file.relative_to(ours)))
    add_orders(change, read_order_log(part.path))
