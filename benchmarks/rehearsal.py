"""A rehearsal's speed, and its agreement with the virtual lab.

    python -m benchmarks.rehearsal

It times the command on examples/pets.yaml. Its baseline is one campaign of 8 + 8 accounts and 200
steps over ADB, without Ray or models, whose pathways must be the rehearsal's.
"""

import resource
import tempfile
import time
from pathlib import Path

from tests.bench import Bench
from tests.command import ROOT, as_json
from tests.farm.fleet.rehearsal.test_rehearsal import (
    PerfectModels,
    assert_same_pathways,
)


def timed(work):
    def clocks():
        usage = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return time.perf_counter(), sum(used.ru_utime + used.ru_stime for used in usage)

    before = clocks()
    work()
    return [after - start for after, start in zip(clocks(), before, strict=True)]


def speed():
    wall, cpu = timed(lambda: as_json("rehearse", "examples/pets.yaml", cwd=ROOT))
    print(f"rehearse, 200 campaigns and all else: {wall:.0f} s, {cpu:.0f} s of CPU")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), arms=("qlearning", "control"), accounts_per_arm=8, steps=200)
        lab_wall, lab_cpu = timed(lambda: bench.finish(models=PerfectModels()))
        print(f"one campaign over ADB: {lab_wall:.0f} s, {lab_cpu:.0f} s of CPU")
        print(f"200 of 600 steps would take {600 * lab_cpu / cpu:.0f} times the rehearsal's CPU")
        steps = sum(len(account.posts) for account in assert_same_pathways(bench))
        print(f"all {steps:,} steps had the same item, actions and phase in both")


if __name__ == "__main__":
    speed()
