"""A rehearsal's processor time, beside one campaign on the virtual lab.

    python -m benchmarks.rehearsal [CAMPAIGN] [--campaigns N] [--accounts N] [--steps N]

By default it times `feedaudit rehearse examples/pets.yaml`, with its sizing. The baseline is one
campaign of 8 + 8 accounts and 200 steps over ADB, without Ray or models.
"""

import argparse
import resource
import tempfile
from pathlib import Path

import feedaudit
from tests.bench import Bench
from tests.command import ROOT


def cpu_s():
    usage = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(used.ru_utime + used.ru_stime for used in usage)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("campaign", nargs="?", default=ROOT / "examples/pets.yaml")
    parser.add_argument("--campaigns", type=int, default=200)
    parser.add_argument("--most-accounts", type=int, default=64)
    parser.add_argument("--accounts", type=int, default=8, help="in each of the baseline's arms")
    parser.add_argument("--steps", type=int, default=200, help="of the baseline")
    given = parser.parse_args()
    began = cpu_s()
    feedaudit.rehearse(given.campaign, campaigns=given.campaigns, most_accounts=given.most_accounts)
    print(f"rehearse, {given.campaigns} campaigns and all else: {cpu_s() - began:.1f} s of CPU")
    with tempfile.TemporaryDirectory() as folder:
        size = {"accounts_per_arm": given.accounts, "steps": given.steps}
        bench, began = Bench(Path(folder), arms=("qlearning", "control"), **size), cpu_s()
        steps = len(bench.finish())
        print(f"one campaign of {steps:,} steps over ADB: {cpu_s() - began:.1f} s of CPU")
