"""A rehearsal's false positives, its speed, and its agreement with the virtual lab.

    python -m benchmarks.rehearsal [null] [speed]

`null` rehearses five designs in `unpersonalised`. `speed` times the command on 200 campaigns
of 8 + 8 accounts and 200 steps. Its baseline is one such campaign over ADB, without Ray or
models, whose pathways must be the rehearsal's.
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

from farm.rehearsal.assumptions import Options
from farm.rehearsal.power import Tally, rate
from farm.rehearsal.rehearsal import prepare
from tests.bench import Bench
from tests.command import ROOT, as_json
from tests.farm.rehearsal.test_rehearsal import (
    CONTROL,
    LEARNER,
    PerfectModels,
    assert_same_pathways,
    campaign,
)

LIKES = {"driven": {"policy": "threshold"}, "control": CONTROL}
PLACEBO = {"placebo": {"policy": "random_likes", "rate_of": "driven"}}
STOPPING = [{"name": "drive", "steps": 200, "until": {}}, {"name": "test", "steps": 50}]
GROUPS = {"compare_groups": "age", "analysis": {"primary": "group_ratio"}}
DESIGNS = {
    "qlearning, 8 + 8 x 200": (1000, campaign({"driven": LEARNER, "control": CONTROL})),
    "likes and random likes against control": (400, campaign(LIKES | PLACEBO, steps=100)),
    "AutoLike's stopping condition": (400, campaign(LIKES, phases=STOPPING)),
    "sentiment drift": (400, campaign(LIKES, steps=100, analysis={"primary": "drift"})),
    "the ratio of two groups": (400, campaign(LIKES, steps=100, **GROUPS)),
}


def null():
    print("| Design | Campaigns | Rejected at 5% | 95% interval |\n|---|---|---|---|")
    for name, (count, study) in DESIGNS.items():
        inventory = ROOT / "examples/teens/inventory.yaml" if study.compare_groups else None
        trials, tally = prepare(study, inventory, Options(world="unpersonalised")), Tally()
        for number in range(count):
            tally.add(trials.decide(trials.sessions(number)))
        found = rate(tally.any_rejected, count)
        interval = f"{found.low:.1%} to {found.high:.1%}"
        print(f"| {name} | {count:,} | {found.estimate:.1%} | {interval} |", flush=True)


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
        print(f"200 of those would take {200 * lab_cpu / cpu:.0f} times the rehearsal's CPU")
        steps = sum(len(account.posts) for account in assert_same_pathways(bench))
        print(f"all {steps:,} steps had the same item, actions and phase in both")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("null", "speed"):
        {"null": null, "speed": speed}[part]()
