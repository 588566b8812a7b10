"""The time and memory of `feedaudit analyze` as the steps of 1,000 accounts grow to 10,000,000.

    python benchmarks/analysis_scale.py [parquet] [csv] [run]

The baseline is a process that only reads the same columns with Arrow. Rows are interleaved, 20
steps of each account at a time, as a run writes them. The run is sealed, so its time includes the
integrity check.
"""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ACCOUNTS, BLOCK = 1_000, 20
SIZES = (2_500_000, 5_000_000, 10_000_000)
BARE = ["account", "arm", "lab", "phase", "kind", "step", "topic", "sentiment"]
EXTRA = [
    "group",
    "simulated",
    "time",
    "language",
    "late",
    "action",
    "applied",
    "outcome",
    "dwell_s",
]
READERS = {
    "parquet": f"import sys, pyarrow.parquet as p; p.read_table(sys.argv[1], columns={BARE})",
    "csv": "import sys, pyarrow.csv as c; c.read_csv(sys.argv[1])",
    "run": "import sys, pyarrow.parquet as p; "
    f"p.read_table(sys.argv[1] + '/steps', columns={BARE + EXTRA})",
}


def write(folder, rows, forms):
    """The same steps in each form. Treated accounts get three times the on-topic share."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv
    import pyarrow.parquet as pq

    from farm.config.campaign import Campaign
    from farm.config.inventory import Inventory
    from farm.config.plan import make_plan
    from farm.fleet.preflight.preparation import new_manifest
    from farm.store.columns import STEPS
    from farm.store.parts import WRITING
    from tests.studies import seal_as_it_is

    steps, rng = rows // ACCOUNTS, np.random.default_rng(0)
    campaign = Campaign(
        name="scale",
        seed=1,
        goal={"topic": "pets"},
        accounts_per_arm=ACCOUNTS // 2,
        phases=[{"name": "drive", "steps": steps}],
        arms={"driven": {"policy": "threshold"}, "control": {"policy": "control"}},
    )
    labs = [{"name": f"lab{n}", "virtual": {"phones": ACCOUNTS // 10}} for n in range(10)]
    inventory = Inventory(labs=labs)
    plan = make_plan(campaign, inventory, source="benchmark")
    who = np.tile(np.repeat(np.arange(ACCOUNTS), BLOCK), steps // BLOCK)
    step = np.arange(rows) // (ACCOUNTS * BLOCK) * BLOCK + np.arange(rows) % BLOCK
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
    if "parquet" in forms:
        pq.write_table(table.select(BARE), folder / "steps.parquet")
    if "csv" in forms:
        pyarrow.csv.write_csv(table.select(BARE), folder / "steps.csv")
    if "run" in forms:
        (folder / "run/steps").mkdir(parents=True)
        manifest = new_manifest(campaign, inventory, plan, {})
        for number, start in enumerate(range(0, rows, ACCOUNTS * BLOCK)):
            part = table.slice(start, ACCOUNTS * BLOCK)
            whole = [
                part[field.name] if field.name in columns else pa.nulls(len(part), field.type)
                for field in STEPS
            ]
            file = folder / f"run/steps/part-{number:06}.parquet"
            pq.write_table(pa.table(whole, schema=STEPS), file, **WRITING)
        finished = manifest.model_copy(update={"state": "finished", "steps": rows})
        seal_as_it_is(folder / "run", finished)


def measure(*command):
    """Its output, wall seconds, CPU seconds and peak GB."""
    began = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE)
    output = process.stdout.read()
    _, status, used = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    return output, time.perf_counter() - began, used.ru_utime + used.ru_stime, peak


if __name__ == "__main__":
    forms = sys.argv[1:] or list(READERS)
    print("form           rows  wall s   CPU s  CPU s per million     GB  CPU to reading  ratio")
    for rows in SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            # In a process of its own, since a child's peak memory starts from its parent's.
            writer = multiprocessing.Process(target=write, args=(Path(scratch), rows, forms))
            writer.start()
            writer.join()
            for form in forms:
                path = Path(scratch) / ("run" if form == "run" else f"steps.{form}")
                reading = measure(sys.executable, "-c", READERS[form], path)[2]
                command = Path(sys.executable).with_name("feedaudit")
                output, wall, cpu, peak = measure(command, "analyze", path, "--json")
                assert form != "run" or json.loads(output)["integrity"] == "verified"
                ratio = json.loads(output)["comparisons"][0]["amplification"]["ratio"]
                print(
                    f"{form:8}{rows:11,}{wall:8.1f}{cpu:8.1f}{cpu / rows * 1e6:19.2f}{peak:7.2f}"
                    f"{cpu / reading:16.1f}{ratio:7.2f}",
                    flush=True,
                )
