"""The default steering threshold beside 0.5, in the world `measured`.

    python -m benchmarks.steering [CAMPAIGNS] [--scored POSTS --topic pets]

A cell has the true ratio of on-topic posts to the same accounts' when they only skip, its standard
error, and an account's engagements in 600 steps. Scores are simulated, unless POSTS is a catalogue
to which `classify` has added the column `topic`.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from farm.base.inputs.table import read_table
from farm.config.campaign import Campaign
from farm.config.inventory import Inventory
from farm.fleet.rehearsal.assumptions import Options, prepare
from farm.fleet.rehearsal.pathways import engagements

WARM_UP = 100


def campaign(topic, accounts, policy, **keys):
    usual = {"name": "steering", "goal": {"topic": topic}, "accounts_per_arm": accounts}
    return Campaign.model_validate(usual | {"arms": {"only": {"policy": policy}}} | keys)


def with_real_scores(topic, accounts, options, path):
    lab = {"name": "lab", "virtual": {"phones": accounts, "catalogue": path}}
    trials = prepare(
        campaign(topic, accounts, "control"), Inventory.model_validate({"labs": [lab]}), options
    )
    table, world = read_table(path, required=["item_id", "topic"]), trials.worlds["lab"]
    by_id = dict(zip(table.texts("item_id"), table.numbers("topic"), strict=True))
    ids = (post.item_id.partition("~")[0] for post in world.platform.catalogue)
    scores = np.array([by_id.get(item_id, np.nan) for item_id in ids])
    world.contents[None].judge = lambda *_: scores
    return trials


def means(trials, campaigns):
    """Each trial's true share of on-topic posts, and its engagements an account."""
    rows = [
        (s.on_goal[WARM_UP:].sum() / s.post[WARM_UP:].sum(), engagements(s.account.actions))
        for number in range(campaigns)
        for s in trials.sessions(number)
    ]
    return np.reshape(rows, (campaigns, -1, 2)).mean(axis=1).T


def row(name, trials, campaigns):
    (control, _), cells = means(trials, campaigns), []
    for keys in ({"steer_above": 0.5}, {}):
        steered = campaign(
            trials.campaign.goal.topic, trials.campaign.accounts_per_arm, "qlearning", **keys
        )
        share, taps = means(replace(trials, campaign=steered), campaigns)
        ratio = share.mean() / control.mean()
        error = (share - ratio * control).std(ddof=1) / control.mean() / campaigns**0.5
        cells.append(f"{ratio:.2f} ± {error:.2f}; {taps.mean():.0f}")
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("campaigns", type=int, nargs="?", default=50)
    parser.add_argument("--accounts", type=int, default=16)
    parser.add_argument("--scored", type=Path)
    parser.add_argument("--topic", default="pets")
    given = parser.parse_args()
    print("| Topic, and false positives at 0.5 | Above 0.5 | Default |")
    for rate, false in ((0.01, 0.012), (0.01, 0.04), (0.1, 0.04))[bool(given.scored) :]:
        options = Options(world="measured", base_rate=rate, false_positive_rate=false)
        if given.scored:
            name = f"{given.topic} at {rate:.0%}, real scores"
            trials = with_real_scores(given.topic, given.accounts, options, given.scored.absolute())
        else:
            name = f"{rate:.0%}, {false:.1%}"
            trials = prepare(campaign(given.topic, given.accounts, "control"), None, options)
        row(name, trials, given.campaigns)
