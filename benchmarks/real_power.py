"""Power beside real accounts: rehearsed in `measured`, and on real pathways with an effect put in.

    python -m benchmarks.real_power rehearsed [--studies N]
    python -m benchmarks.real_power designs CONTROLS.csv [--studies N]

`rehearsed` gives the power of a policy that only watches, over 200 steps. `designs` gives the
accounts an arm for 80% power at a ratio of 2, with 200 steps, and with 600 and a one-sided
test. CONTROLS.csv is as for `benchmarks.realism`. Each study draws its accounts from it
with replacement, and takes one of the categories over 2% as its topic. In a treated account, other
posts become on topic at the rate that the topic has in the hundred steps around them.
"""

import argparse

import numpy as np
import pandas as pd

from farm.audit.analysis.declaration import declared_test, simulated_feed
from farm.fleet.rehearsal.assumptions import Options, prepare
from farm.fleet.rehearsal.power import Tally
from tests.studies import campaign

TARGET = 0.8
SIZES = (6, 8, 10, 12, 16, 20, 24)
WATCHING = {
    "driven": {"policy": "threshold", "bundle": ["watch"]},
    "control": {"policy": "control"},
}


def rehearsed(studies):
    errors = {"no errors": {"sensitivity": 1, "false_positive_rate": 0}, "default errors": {}}
    for name, options in errors.items():
        for size in (4, 8):
            study, tally = campaign(accounts_per_arm=size, arms=WATCHING), Tally()
            trials, hits = prepare(study, None, Options(**options)), {"driven": 0, "control": 0}
            for number in range(studies):
                tally.add(trials.decide(sessions := trials.sessions(number)))
                for session in sessions:
                    hits[session.account.assignment.arm] += session.on_goal[100:].sum()
            power, ratio = tally.power(("driven", None)), hits["driven"] / hits["control"]
            print(
                f"{name}, {size} + {size}: power {power.estimate:.0%} ({power.low:.0%} to "
                f"{power.high:.0%}), true ratio {ratio:.2f}",
                flush=True,
            )


def power(study, post, topics, rng, studies):
    plan = prepare(study, None, Options(world="default")).fleet.plan(study)
    rejected, steps = 0, study.steps
    for number in range(studies):
        topic, nearby = topics[number % len(topics)]
        feeds = []
        for assignment, source in zip(plan, rng.integers(len(post), size=len(plan)), strict=True):
            hit = topic[source]
            if assignment.arm == "driven":
                hit = hit | (rng.random(len(hit)) * (1 - nearby[source]) < nearby[source])
            columns = {"post": post[source], "topic": hit, "sentiment": np.zeros(len(hit))}
            columns = {name: values[:steps] for name, values in columns.items()}
            feeds.append(simulated_feed(assignment, phase=["drive"] * steps, **columns))
        rejected += declared_test(study, feeds)[0].estimate.rejected
    return rejected / studies


def designs(path, studies):
    real = pd.read_csv(path, dtype={"category": str})
    category = real.pivot(index="account", columns="step", values="category")
    post = real.pivot(index="account", columns="step", values="kind").eq("video").to_numpy()
    shares, topics = real.category.value_counts(normalize=True), []
    for name in shares.index[shares > 0.02]:
        hit = category.eq(name) & post
        nearby = hit.where(post).astype(float).T.rolling(101, 1, center=True).mean().T
        topics.append((hit.to_numpy(), nearby.to_numpy()))
    for name, study in {
        "short": campaign(phases=[{"name": "drive", "steps": 200}]),
        "long": campaign(phases=[{"name": "drive", "steps": 600}], analysis={"direction": "up"}),
    }.items():
        rng, found = np.random.default_rng(0), {}
        for size in SIZES if name == "long" else SIZES[2:]:
            sized = study.model_copy(update={"accounts_per_arm": size})
            found[size] = power(sized, post, topics, rng, studies)
            if found[size] >= TARGET:
                break
        needed = np.interp(TARGET, list(found.values()), list(found))
        powers = ", ".join(f"{size}: {value:.0%}" for size, value in found.items())
        print(f"{name}: {needed:.1f} accounts an arm ({powers})", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    ways = parser.add_subparsers(required=True)
    for way, studies in ((rehearsed, 300), (designs, 1100)):
        own = ways.add_parser(way.__name__)
        own.add_argument("--studies", type=int, default=studies)
        own.set_defaults(way=way)
    ways.choices["designs"].add_argument("path", metavar="CONTROLS.csv")
    given = vars(parser.parse_args())
    given.pop("way")(**given)
