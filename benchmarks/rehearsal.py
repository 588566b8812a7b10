"""A rehearsal's speed, and its agreement with the virtual lab.

    python -m benchmarks.rehearsal [clustering]

It times the command on examples/pets.yaml. Its baseline is one campaign of 8 + 8 accounts and 200
steps over ADB, without Ray or models, whose pathways must be the rehearsal's. `clustering` gives
instead the power at a base rate of 1%, with false positives that cluster and with even ones.
"""

import resource
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from farm.config.campaign import read_campaign
from farm.config.declaration import Analysis
from farm.fleet.rehearsal.assumptions import Options, prepare
from farm.fleet.rehearsal.power import Tally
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


def clustering(campaigns=200):
    study, key = read_campaign(ROOT / "examples/pets.yaml"), ("driven", None)
    flags = study.model_copy(update={"analysis": Analysis(primary="amplification")})
    print("| False positives | Clustering | confirmed | amplification | left out of that |")
    for rate, spread in ((0.012, 1.4), (0.012, 0), (0.04, 1.4), (0.04, 0)):
        options = Options(base_rate=0.01, false_positive_rate=rate, clustering=spread)
        trials, by_labels, by_flags = prepare(study, None, options), Tally(), Tally()
        for sessions in map(trials.sessions, range(campaigns)):
            trials.count(sessions, by_labels)
            replace(trials, campaign=flags).count(sessions, by_flags)
        cells = [tally.power(key).estimate for tally in (by_labels, by_flags)]
        shares = " | ".join(f"{x:.1%}" for x in (*cells, by_flags.about_false_positives(key)))
        print(f"| {rate:.1%} | {spread} | {shares} |", flush=True)


if __name__ == "__main__":
    clustering() if sys.argv[1:] == ["clustering"] else speed()
