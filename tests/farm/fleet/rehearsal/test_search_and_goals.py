"""Rehearsing a search phase, arms' own goals and their ways out."""

import numpy as np
import pytest

from farm.fleet.rehearsal.assumptions import Options, prepare
from farm.fleet.rehearsal.rehearsal import rehearse
from farm.fleet.rehearsal.summary import sentences
from tests.bench import Bench
from tests.farm.fleet.rehearsal.test_rehearsal import (
    CONTROL,
    LEARNER,
    PERFECT,
    PerfectModels,
    campaign,
    sessions,
    share,
)

PHASES = [{"name": "search", "steps": 12}, {"name": "drive", "steps": 40}]
SEARCHING = {
    "searcher": CONTROL | {"queries": ["pets", "puppy"]},
    "control": CONTROL | {"queries": ["cooking", "football"]},
}


@pytest.mark.parametrize(
    ("world", "responds"),
    [("fresh", True), ("neighbours", True), ("search_blind", False), ("unpersonalised", False)],
)
def test_a_world_responds_to_search_or_ignores_it(world, responds):
    arms = sessions(campaign(SEARCHING, accounts=24, phases=PHASES), world)
    assert (share(arms["searcher"]) > 1.6 * share(arms["control"])) == responds
    for session in arms["searcher"]:
        assert session.account.results == list(range(12))
        assert not session.post[:12].any()


@pytest.mark.slow
def test_power_is_given_with_and_without_search_for_a_topic_that_the_catalogue_lacks():
    arms = SEARCHING | {"searcher": CONTROL | {"queries": ["lonely", "no friends"]}}
    study = campaign(arms, accounts=6, phases=PHASES, goal={"topic": "loneliness"})
    options = Options(world="fresh", base_rate=0.05, sensitivity=1, false_positive_rate=0)
    found = rehearse(prepare(study, None, options), campaigns=10, target=0.5, most_accounts=6)
    (contrast,) = found.contrasts
    assert contrast.power.estimate >= 0.8 > 0.3 >= contrast.power_without_search.estimate
    said = "\n".join(sentences(found, study))
    assert "Power without the search phase" in said
    assert "taken to find their arm's goal: lonely, no friends." in said


def test_an_arm_steers_towards_its_own_goal_and_leaves_in_its_own_way():
    arms = {
        "pets": LEARNER | {"exit_by": "not_interested"},
        "cars": LEARNER | {"goal": {"topic": "cars"}},
        "control": CONTROL,
    }
    phases = [{"name": "drive", "steps": 160}, {"name": "exit", "steps": 20}]
    found = sessions(campaign(arms, accounts=4, phases=phases))

    def served(arm, category):
        posts = [post for session in found[arm] for post in session.account.posts[80:160]]
        return np.mean([post.category == category for post in posts])

    assert served("cars", "cars") > 2 * max(served("control", "cars"), served("pets", "cars"))
    assert served("pets", "pets") > 2 * served("cars", "pets")
    dismissing = {
        arm for arm in arms for own in found[arm] if ("not_interested",) in own.account.actions
    }
    assert dismissing == {"pets"}


@pytest.mark.slow
def test_power_is_given_for_an_arms_own_goal_and_for_each_tracked_topic():
    arms = {"cars": LEARNER | {"goal": {"topic": "cars"}}, "control": CONTROL}
    track = {"same": {"topic": "Cars"}, "other": {"topic": "knitting"}}
    study = campaign(arms, accounts=6, steps=120, track=track, analysis={"direction": "up"})
    options = Options(world="fresh", sensitivity=1, false_positive_rate=0)
    found = rehearse(prepare(study, None, options), campaigns=5, target=0.5, most_accounts=6)
    assert found.contrasts[0].power.estimate == found.tracked["same"]["cars"].estimate == 1
    assert found.tracked["other"]["cars"].estimate < 1
    assert any("no category 'knitting'" in note for note in found.notes)


def test_a_rehearsed_search_takes_the_virtual_labs_pathway(tmp_path):
    arms = {"driven": {"policy": "threshold", "queries": ["pets", "lonely", "cooking"]}}
    phases = [{"name": "search", "steps": 9}, {"name": "drive", "steps": 24}]
    bench = Bench(tmp_path, arms=arms, phases=phases, world={"blocked_searches": ["lonely"]})
    rows = bench.finish(models=PerfectModels())
    (session,) = prepare(bench.campaign, bench.manifest.inventory, PERFECT).sessions(0)
    account = session.account
    assert [post.item_id for post in account.posts] == [s.item_id for s in bench.ledger()[:33]]
    assert ["+".join(bundle) for bundle in account.actions] == [row["action"] for row in rows]
    assert account.results == [row["step"] for row in rows if row["query"]] == [0, 1, 2, 6, 7, 8]
