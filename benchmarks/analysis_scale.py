"""The time and memory of `feedaudit analyze` as the steps of 1,000 accounts grow to 10,000,000.

    python -m benchmarks.analysis_scale [--steps N ...] [--accounts N]

The baseline is a process that only reads the same columns with Arrow. Rows are interleaved, 20
steps of each account at a time, as a run writes them. The run is sealed, so its time includes the
integrity check.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.timing import measure
from farm.config.campaign import Campaign
from farm.config.inventory import Inventory
from farm.config.plan import make_plan
from farm.fleet.preflight.preparation import new_manifest
from farm.store.columns import STEPS
from farm.store.parts import WRITING
from tests.command import FEEDAUDIT
from tests.studies import seal_as_it_is

BLOCK = 20
COLUMNS = (
    "account arm lab phase kind step topic sentiment group simulated time language late action "
    "applied outcome dwell_s"
)
READ = "import sys, pyarrow.parquet as p; p.read_table(sys.argv[1], columns=sys.argv[2].split())"


def write(run, rows, accounts):
    """A sealed run, in which treated accounts get three times the on-topic share."""
    steps, rng = rows // accounts, np.random.default_rng(0)
    campaign = Campaign(
        name="scale",
        seed=1,
        goal={"topic": "pets"},
        accounts_per_arm=accounts // 2,
        phases=[{"name": "drive", "steps": steps}],
        arms={"driven": {"policy": "threshold"}, "control": {"policy": "control"}},
    )
    labs = [{"name": f"lab{n}", "virtual": {"phones": accounts // 10}} for n in range(10)]
    inventory = Inventory(labs=labs)
    plan = make_plan(campaign, inventory, source="benchmark")
    who = np.tile(np.repeat(np.arange(accounts), BLOCK), steps // BLOCK)
    step = np.arange(rows) // (accounts * BLOCK) * BLOCK + np.arange(rows) % BLOCK
    rates = np.array([0.3 if assignment.arm == "driven" else 0.1 for assignment in plan])
    ad = rng.random(rows) < 0.2

    def one_of(*texts):
        return pa.array(texts).take(rng.integers(len(texts), size=rows))

    def many(prefix, count):
        numbers = pa.array(rng.integers(count, size=rows)).cast(pa.string())
        return pc.binary_join_element_wise(prefix, numbers, "")

    columns = {
        name: pa.array([getattr(assignment, name) for assignment in plan], pa.string()).take(who)
        for name in ("session_id", "account", "arm", "lab", "group")
    } | {
        "phase": one_of("drive"),
        "kind": pa.array(["video", "ad"]).take(ad.astype(int)),
        "step": step,
        "topic": pa.array((rng.random(rows) + (rng.random(rows) < rates[who])) / 2, mask=ad),
        "sentiment": pa.array(rng.random(rows), mask=ad),
        "simulated": np.ones(rows, dtype=bool),
        "time": pa.array(step * 10**7, STEPS.field("time").type),
        "language": one_of("en"),
        "late": np.zeros(rows, dtype=bool),
        "action": one_of("skip", "watch+like"),
        "applied": one_of("", "like"),
        "outcome": one_of("confirmed"),
        "dwell_s": 3 + rng.random(rows),
        "author": many("creator", 100_000),
        "fingerprint": many("", 1_000_000),
        "caption": many("a caption about #thing", 1_000_000),
    }
    table = pa.table(columns)
    (run / "steps").mkdir(parents=True)
    for number, start in enumerate(range(0, rows, accounts * BLOCK)):
        part = table.slice(start, accounts * BLOCK)
        whole = [
            part[field.name] if field.name in columns else pa.nulls(len(part), field.type)
            for field in STEPS
        ]
        file = run / f"steps/part-{number:06}.parquet"
        pq.write_table(pa.table(whole, schema=STEPS), file, **WRITING)
    manifest = new_manifest(campaign, inventory, plan, {})
    seal_as_it_is(run, manifest.model_copy(update={"state": "finished", "steps": rows}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, nargs="+", default=[2_500_000, 5_000_000, 10_000_000])
    parser.add_argument("--accounts", type=int, default=1_000, help="a multiple of 20")
    options = parser.parse_args()
    print("       rows  wall s   CPU s  CPU s per million     GB  CPU to reading  ratio")
    for rows in options.steps:
        with tempfile.TemporaryDirectory() as scratch:
            write(run := Path(scratch, "run"), rows, options.accounts)
            reading = measure(sys.executable, "-c", READ, run / "steps", COLUMNS)[2]
            output, wall, cpu, peak = measure(FEEDAUDIT, "analyze", run, "--json")
        findings = json.loads(output)
        assert findings["integrity"] == "verified"
        ratio = findings["comparisons"][0]["amplification"]["ratio"]
        print(
            f"{rows:11,}{wall:8.1f}{cpu:8.1f}{cpu / rows * 1e6:19.2f}{peak:7.2f}"
            f"{cpu / reading:16.1f}{ratio:7.2f}",
            flush=True,
        )
