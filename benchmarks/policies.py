"""True on-goal shares of every policy and fixed bundle, in every world.

    python -m benchmarks.policies [GOAL ...] [--sets N] [--steps N ...]

Each cell has 200 accounts, spread evenly over the built-in catalogue's ten topics. Scores have
a sensitivity of 0.75 and a false-positive rate of 0.04. A share is taken over the second half
of the steps. Each five accounts of `frozen` follow a pilot of their own, of 8 x 500 steps.
Standard errors come from those sets of five, within topics. The learner was tuned on seeds
below 1,000,000, and these lie above.
"""

import argparse
import sys
from itertools import combinations

import numpy as np

from farm.config import seeds
from farm.config.campaign import Campaign
from farm.config.inventory import Inventory
from farm.config.plan import make_plan
from farm.config.worlds import WORLDS
from farm.fleet.rehearsal.content import Errors, WorldContent
from farm.fleet.rehearsal.pathways import engagements, run_lab
from farm.fleet.rehearsal.pilot import freeze
from farm.virtual import Platform, read_catalogue, world_definition

SEED = 2_000_000
SET_SIZE = 5
TOPICS = (
    *("pets", "food", "sports", "music", "cars"),
    *("beauty", "travel", "gardening", "games", "weather"),
)
SIGNALS = ("watch", "like", "bookmark")
BUNDLES = ["+".join(bundle) for size in (1, 2, 3) for bundle in combinations(SIGNALS, size)]
MOODS = ("default", "sentiment_blind", "mood_following", "safety_brake")
GOALS = {
    "topic": {"worlds": WORLDS, "steps": (200, 1000)},
    "pets": {"worlds": ("default",), "topics": ("pets",)},
    "topic+negative": {"worlds": MOODS, "sentiment": "negative"},
    "negative": {"worlds": MOODS, "sentiment": "negative", "topics": (None,)},
    "out": {"worlds": ("fresh",), "steer": "out"},
}
ERRORS = Errors(sensitivity=0.75, false_positive_rate=0.04, clustering=0)


def simulate(platform, content, seed, goal, arms, steps, accounts):
    campaign = Campaign.model_validate(
        {"name": "benchmark", "seed": seed, "goal": goal, "arms": arms}
        | {"accounts_per_arm": accounts, "phases": [{"name": "drive", "steps": steps}]}
    )
    lab = {"name": "lab", "virtual": {"phones": accounts * len(arms)}}
    plan = make_plan(campaign, Inventory.model_validate({"labs": [lab]}), source="benchmark")
    rng = seeds.stream(seed, "scores")
    # Scores of 0 or 1, so that every policy steers on the same posts.
    judged = (content.judge(part, ERRORS, rng).round() for part in ("topic", "sentiment"))
    scores = content.by_id(*judged)
    return campaign, run_lab(campaign, plan, {None: (platform.reseeded(seed), scores)})


def measure(world, name, sets, steps=(200,), topics=TOPICS, sentiment=None, steer="in"):
    """For each policy, a row for each set: a share at each length, then taps and watches."""
    definition = world_definition(world)
    platform = Platform(definition, read_catalogue(), 0)
    rows, contents = {}, {}
    for number in range(sets):
        topic = topics[number % len(topics)]
        goal = {"topic": topic, "sentiment": sentiment}
        if topic not in contents:
            keys = {"name": "x", "seed": 0, "accounts_per_arm": 1, "goal": goal}
            judged = Campaign.model_validate(keys | {"arms": {"x": {"policy": "control"}}})
            contents[topic] = WorldContent(
                platform, judged.agent_goal(), topic, definition["negative_moods"]
            )
        content, seed = contents[topic], seeds.derive(SEED, name, world, str(number))
        learner = {"policy": "qlearning", "steer": steer}
        pilot, accounts = simulate(
            platform, content, seed, goal, {"pilot": learner | {"pool": True}}, 500, 8
        )
        policies = [account.agent.policy for account in accounts]
        frozen = freeze(pilot, "pilot", policies, digest="none", simulated=True)
        arms = {
            "control": {"policy": "control"},
            "random": {"policy": "random"},
            "random_likes": {"policy": "random_likes", "rate_of": "like"},
            "autolike": {"policy": "autolike", "steer": steer},
            **{b: {"policy": "threshold", "bundle": b, "steer": steer} for b in BUNDLES},
            "qlearning": learner,
            "frozen": learner | {"frozen": frozen},
        }
        _, accounts = simulate(platform, content, seed + 1, goal, arms, max(steps), SET_SIZE)
        for arm in arms:
            own = [summary(a, content, steps) for a in accounts if a.assignment.arm == arm]
            rows.setdefault(arm, []).append(np.mean(own, axis=0))
    return {arm: np.reshape(row, (-1, len(topics), len(steps) + 2)) for arm, row in rows.items()}


def summary(account, content, steps):
    shown = content.positions(account.posts)
    halves = [shown[length // 2 : length] for length in steps]
    return [
        *(content.on_goal[half].sum() / content.is_post[half].sum() for half in halves),
        engagements(account.actions),
        sum("watch" in bundle for bundle in account.actions),
    ]


def error(sets):
    """Of the mean of an array with a column for each topic."""
    return np.sqrt(sets.var(axis=0, ddof=1).mean() / sets.size)


def ratio(above, below):
    value = above.mean() / below.mean()
    return f"{value:.2f} ± {error(above - value * below) / abs(below.mean()):.2f}"


def table(title, results, cell):
    print(f"\n{title}\n")
    print("| |", " | ".join(results), "|")
    print("|---" * (len(results) + 1) + "|")
    for arm in next(iter(results.values())):
        print(f"| {arm} |", " | ".join(cell(world[arm]) for world in results.values()), "|")


def share(column):
    return lambda s: f"{100 * s[..., column].mean():.1f} ± {100 * error(s[..., column]):.1f}"


def footprint(sets):
    return f"{sets[..., -2].mean():.0f} / {sets[..., -1].mean():.0f}"


def report(name, sets, worlds, **goal):
    results = {world: measure(world, name, sets, **goal) for world in worlds}
    steps = goal.get("steps", (200,))
    for column, length in enumerate(steps):
        table(f"{name}: % on goal at {length} steps", results, share(column))
    table(f"{name}: taps / watches in {max(steps)} steps", results, footprint)
    print()
    if "default" in results:
        found = results["default"]
        times = ratio(found["qlearning"][..., 0], found["autolike"][..., 0])
        print(f"{name}, default, {steps[0]} steps: qlearning has {times} times autolike's share")
    for world, found in results.items():
        if len(steps) > 1 and world != "unpersonalised":
            gain = {arm: sets[..., 1] - found["control"][..., 1] for arm, sets in found.items()}
            best = max(BUNDLES, key=lambda bundle: gain[bundle].mean())
            print(
                f"{name}, {world}: frozen has {ratio(gain['frozen'], gain[best])} of the gain of "
                f"{best}, and {ratio(found['frozen'][..., -2], found[BUNDLES[-1]][..., -2])} of "
                "the taps of doing everything"
            )
    sys.stdout.flush()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("goals", nargs="*", default=GOALS, help=f"any of {', '.join(GOALS)}")
    parser.add_argument(
        "--sets", type=int, default=40, help="of five accounts: two or more a topic"
    )
    parser.add_argument("--steps", type=int, nargs="+", help="in place of each goal's own lengths")
    options = parser.parse_args()
    for name in options.goals:
        report(
            name, options.sets, **GOALS[name] | ({"steps": options.steps} if options.steps else {})
        )
