"""How long `feedaudit resume` takes to get every phone swiping, after few steps and after many.

    python -m benchmarks.resume

Four accounts share the steps. Their journals are one real block repeated, and are read once to
give the Parquet and the snapshots that a run leaves as it goes. Needs 4 GB of disk.
"""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.journals import BLOCK, Template
from classifiers.checkpoints import fetch
from farm.fleet.preflight.preparation import Setup, new_manifest
from farm.store.collector import Collector
from farm.store.folder import RunFolder
from farm.store.journal import Journal
from farm.store.manifest import write_manifest
from tests.chaos import SERIALS, eventually, quick_campaign, real_time_lab
from tests.command import FEEDAUDIT, SMALL_TEXT_MODEL

SIZES, REPEATS = (10_000, 1_000_000), 3


def write_run(folder, steps, template):
    quick_campaign(folder, per_arm=4, steps=steps // 4 + 1000, arms=["control"])
    setup = Setup(folder / "campaign.yaml", folder / "inventory.yaml")
    checkpoints = {"text": fetch(SMALL_TEXT_MODEL)}
    for role, name in setup.campaign.classifier.text_models("pets").items():
        checkpoints[role] = fetch(name)
    run = RunFolder(folder / f"run{steps}")
    for assignment in setup.plan:
        journal = Journal(run.spool(assignment.session_id))
        identity = assignment.model_dump(include={"session_id", "account", "lab"})
        for number in range(steps // 4 // BLOCK):
            journal.extend(template.records(number, **identity))
        journal.close()
    shutil.copytree(run.path / "spool", run.path / "journals")
    write_manifest(run.path, new_manifest(setup.campaign, setup.inventory, setup.plan, checkpoints))
    Collector(run, [assignment.session_id for assignment in setup.plan]).flush()
    return run.path


def resume(run, lab):
    """Each stop comes in mid-block."""
    before, began = [lab.calls(serial)["swipe"] for serial in SERIALS], time.perf_counter()
    with subprocess.Popen([FEEDAUDIT, "resume", run], stderr=subprocess.DEVNULL) as process:
        eventually(
            lambda: all(lab.calls(s)["swipe"] > n for s, n in zip(SERIALS, before, strict=True))
        )
        seconds = time.perf_counter() - began
        process.terminate()
    return seconds


if __name__ == "__main__":
    template = Template("control")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["FEEDAUDIT_STATE"] = str(folder / "state")
        with real_time_lab(folder, SERIALS, folder / "state") as lab:
            runs = {steps: write_run(folder, steps, template) for steps in SIZES}
            for steps, run in runs.items():
                print(f"{steps:9,} steps, with no session's snapshot: {resume(run, lab):.1f} s")
            times = [[resume(run, lab) for run in runs.values()] for _ in range(REPEATS)]
    few, many = (sorted(column)[REPEATS // 2] for column in zip(*times, strict=True))
    print(f"{SIZES[0]:9,} steps: {few:.1f} s\n{SIZES[1]:9,} steps: {many:.1f} s")
    print(f"ratio {many / few:.2f}")
