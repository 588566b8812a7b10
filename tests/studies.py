"""Tables and run folders with known answers, and the analysis of them in this process."""

import csv
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import feedaudit
from farm.config.campaign import Campaign
from farm.config.inventory import Inventory
from farm.config.plan import make_plan
from farm.fleet.preflight.preparation import new_manifest
from farm.store.columns import STEPS
from farm.store.manifest import read_manifest, write_manifest
from farm.store.seal import close_seal
from farm.store.staged import staged_change

VECTOR = {"driven": [14, 18, 11, 17], "control": [5, 3, 7, 5]}


def steps(hits=VECTOR):
    """100 steps an account; `hits` of the last 50 are on topic, and all of the first 50."""
    return [
        {
            "account": f"{arm}{number}",
            "arm": arm,
            "step": step,
            "topic": 0.9 if step < 50 + count else 0.1,
            "sentiment": round(step * (0.006 if arm == "driven" else 0.002) + number / 50, 4),
        }
        for arm, counts in hits.items()
        for number, count in enumerate(counts)
        for step in range(100)
    ]


def write_csv(path, rows, **options):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]), **options)
        writer.writeheader()
        writer.writerows(rows)
    return path


def campaign(**keys):
    """Unless it names another outcome, its verdict is about flags, and so needs no labels."""
    keys["analysis"] = {"primary": "amplification"} | keys.get("analysis", {})
    arms = {"driven": {"policy": "threshold"}, "control": {"policy": "control"}}
    usual = {"name": "study", "seed": 1, "goal": {"topic": "pets"}, "accounts_per_arm": 4}
    phases = [{"name": "drive", "steps": 200}]
    return Campaign.model_validate(usual | {"arms": arms, "phases": phases} | keys)


def planned_steps(study):
    return [phase.name for phase in study.phases for _ in range(phase.steps)]


def seal_as_it_is(run, manifest):
    """For steps that a test has written itself."""
    (run / "seal.json").unlink(missing_ok=True)
    with staged_change(run) as change:
        close_seal(change, manifest, "finished")


def write_run(path, study, pathway, models=None):
    """A finished run. `pathway(assignment)` gives an account's rows, less its labels and steps."""
    groups = len(study.allot.get(study.compare_groups, [None]))
    phones = [
        {"serial": f"P{number}", "account": f"a{number:02}"}
        for number in range(len(study.arms) * study.accounts_per_arm * groups)
    ]
    labs = [{"name": "lab", "adb": "127.0.0.1:1", "phones": phones}]
    inventory = Inventory.model_validate({"labs": labs})
    plan = make_plan(study, inventory, source="test")
    usual = {"kind": "video", "phase": "drive", "outcome": "confirmed", "simulated": False}
    rows = [
        assignment.model_dump() | usual | {"step": step} | row
        for assignment in plan
        for step, row in enumerate(pathway(assignment))
    ]
    (path / "steps").mkdir(parents=True)
    pq.write_table(pa.Table.from_pylist(rows, STEPS), path / "steps" / "part-000000.parquet")
    manifest = new_manifest(study, inventory, plan, models or {}).model_copy(
        update={"state": "finished"}
    )
    write_manifest(path, manifest)
    return manifest


def on_flags(path):
    """The flag that a table or an import needs for a verdict without labels."""
    is_folder = isinstance(path, str | Path) and (Path(path) / "manifest.json").exists()
    return (
        {} if is_folder and not read_manifest(Path(path)).imported else {"primary": "amplification"}
    )


def found(path, **flags):
    return feedaudit.analyze(path, **on_flags(path) | flags).to_dict()


def first(path, **flags):
    return found(path, **flags)["comparisons"][0]


def said(path, **flags):
    return str(feedaudit.analyze(path, details=True, **on_flags(path) | flags))
