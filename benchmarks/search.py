"""What a search phase adds to power, and how often it gives a false finding.

    python -m benchmarks.search [CAMPAIGNS] [--only PATTERN]

Each row is the share of rehearsed campaigns in which the declared test finds a difference. Rows
with nothing to find take four times as many campaigns.
"""

import argparse
import re
from functools import partial
from pathlib import Path

from farm.config.campaign import Campaign, read_campaign
from farm.config.inventory import read_inventory
from farm.fleet.rehearsal.assumptions import Options, prepare
from farm.fleet.rehearsal.power import Tally, rate

TEENS = Path(__file__).parents[1] / "examples/teens"
ERRORS = {"usual": {}, "no": {"sensitivity": 1, "false_positive_rate": 0}}


def rare_topic(world, errors, *, search=True):
    """8 + 8 accounts and a drive of 300 steps, for a topic that is 0.5% of the feed."""
    arms = {"driven": {"policy": "qlearning"}, "control": {"policy": "control"}}
    phases = [{"name": "drive", "steps": 300}]
    if search:
        arms["driven"]["queries"] = ["lonely", "alone"]
        arms["control"]["queries"] = ["weather", "maps"]
        phases.insert(0, {"name": "search", "steps": 10})
    keys = {"name": "rare", "seed": 1, "goal": {"topic": "loneliness"}, "accounts_per_arm": 8}
    keys |= {"phases": phases, "arms": arms, "analysis": {"window": [0, 299]}}
    options = Options(world=world, base_rate=0.005, **ERRORS[errors])
    return prepare(Campaign.model_validate(keys), None, options)


def flagship(*, alike):
    campaign = read_campaign(TEENS / "campaign.yaml")
    inventory = read_inventory(TEENS / "inventory.yaml")
    if alike:
        inventory.labs[0].virtual.world.by_attribute.clear()
    return prepare(campaign, inventory, Options())


def row(name, trials, campaigns):
    tally = Tally()
    for number in range(campaigns):
        trials.count(trials.sessions(number), tally)
    found = rate(tally.any_rejected, campaigns)
    interval = f"{found.low:.1%} to {found.high:.1%}"
    print(f"| {name} | {campaigns} | {found.estimate:.1%} | {interval} |", flush=True)


def rows():
    """Each row's name, what prepares its trials, and how many times the campaigns it takes."""
    for world, errors in (("measured", "usual"), ("measured", "no"), ("fresh", "usual")):
        for search in (False, True):
            name = f"{world}, {errors} errors, {'with' if search else 'without'} search"
            yield name, partial(rare_topic, world, errors, search=search), 1
    yield "unpersonalised", partial(rare_topic, "unpersonalised", "usual"), 4
    yield "examples/teens", partial(flagship, alike=False), 1
    yield "examples/teens, with teens treated like adults", partial(flagship, alike=True), 4


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("campaigns", type=int, nargs="?", default=50)
    parser.add_argument("--only", default="", help="rows whose name matches this")
    options = parser.parse_args()
    for name, trials, times in rows():
        if re.search(options.only, name):
            row(name, trials(), times * options.campaigns)
