"""The AutoLike experiments of examples/autolike, rehearsed in the `measured` world.

    python -m benchmarks.autolike [CAMPAIGNS] [EXPERIMENT ...]

As in the paper, a ratio is one steered account's on-goal items over one control's, here in their
first 100 steps and as classified. The last column is for the same world with personalisation off.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from farm.config.campaign import read_campaign
from farm.fleet.rehearsal.assumptions import Options, prepare

EXAMPLES = Path(__file__).parents[1] / "examples/autolike"
NAMES = ("pets", "sports", "sad", "sad-pets", "sad-cats", "sad-weather", "sad-mental-health")


def counts(trials, campaigns):
    """A row of the steered account's count and the control's, for each campaign."""
    goal, rows = trials.campaign.agent_goal(), []
    for number in range(campaigns):
        feeds = {session.feed.arm: session.feed for session in trials.sessions(number)}
        first = (feeds[arm]["drive"].within(range(100)) for arm in ("driven", "control"))
        rows.append([np.nansum(steps.on_goal(goal)) for steps in first])
    return np.array(rows)


def doubled(found):
    return f"{np.mean((found[:, 0] > 0) & (found[:, 0] >= 2 * found[:, 1])):.0%}"


def main(campaigns=50, *names):
    campaigns = int(campaigns)
    print("| Experiment | Ratio of the means | Twice or more | The same, with no effect |")
    for name in names or NAMES:
        trials = prepare(read_campaign(EXAMPLES / f"{name}.yaml"), None, Options(world="measured"))
        found = counts(trials, campaigns)
        chance = counts(replace(trials, null=True, purpose="null"), campaigns)
        ratio = found[:, 0].sum() / found[:, 1].sum()
        print(f"| {name} | {ratio:.1f} | {doubled(found)} | {doubled(chance)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
