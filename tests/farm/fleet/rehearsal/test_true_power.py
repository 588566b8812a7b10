"""Power counts findings about the true topic, and a study is sized by that."""

import pytest

from farm.fleet.rehearsal.assumptions import Options, prepare
from farm.fleet.rehearsal.power import Tally
from farm.fleet.rehearsal.rehearsal import rehearse
from farm.fleet.rehearsal.summary import sentences
from tests.farm.fleet.rehearsal.test_rehearsal import CONTROL, LEARNER, campaign

ARMS, KEY = {"driven": LEARNER, "control": CONTROL}, ("driven", None)


def tallied(study, options, campaigns):
    trials, tally = prepare(study, None, options), Tally()
    for number in range(campaigns):
        trials.count(trials.sessions(number), tally)
    return tally


@pytest.mark.parametrize("primary", ["confirmed", "amplification"])
def test_a_classifier_that_flags_only_other_topics_gives_no_power(primary):
    study = campaign(ARMS, accounts=6, steer_above=0.5, analysis={"primary": primary})
    blind = Options(world="fresh", sensitivity=0, false_positive_rate=0.08, clustering=3)
    tally = tallied(study, blind, 20)
    findings = [own.estimate for own in tally.decisions[KEY] if own.estimate.rejected]
    if primary == "amplification":
        assert len(findings) >= 16 and tally.about_false_positives(KEY) >= 0.6
    assert tally.power(KEY).estimate <= 0.2


def test_a_test_on_flags_keeps_its_power_where_the_topic_truly_rises():
    study = campaign(ARMS, accounts=6, analysis={"primary": "amplification"})
    assert tallied(study, Options(world="fresh"), 5).power(KEY).estimate == 1


def test_each_goal_is_labelled_by_its_own_truth():
    arms = ARMS | {"cars": LEARNER | {"goal": {"topic": "cars"}}}
    study = campaign(arms, accounts=6, track={"food": {"topic": "food"}}, analysis={"labels": 5000})
    trials = prepare(study, None, Options(world="fresh"))
    ratios = {
        (own.tracked, own.estimate.arm): own.estimate.value
        for own in trials.decide(trials.sessions(0))
    }
    assert min(ratios[None, "driven"], ratios[None, "cars"]) > 2.5
    assert max(ratios["food", "driven"], ratios["food", "cars"]) < 1.5


@pytest.mark.parametrize(
    ("topic", "keys", "rate"),
    [
        ("loneliness", {}, 0.012),
        ("loneliness", {"classifier": {"recipe": "paper"}}, 0.04),
        ("pets", {}, 0.04),
    ],
)
def test_an_unknown_topic_is_taken_to_be_rare_and_to_have_such_a_topics_errors(topic, keys, rate):
    trials = prepare(campaign(ARMS, goal={"topic": topic}, **keys), None, Options())
    assert trials.errors["topic"].false_positive_rate == rate
    assert (trials.worlds["lab"].contents[None].base_rate < 0.011) == (topic == "loneliness")


@pytest.fixture
def no_other_policies(monkeypatch):
    monkeypatch.setattr("farm.fleet.rehearsal.rehearsal._COMPARED", ())


def test_a_study_that_lacks_only_labels_is_told_so(no_other_policies):
    study = campaign(ARMS, accounts=6, steps=120, analysis={"labels": 10})
    trials = prepare(study, None, Options(world="fresh"))
    found = rehearse(trials, campaigns=10, target=0.8, most_accounts=8)
    (contrast,) = found.contrasts
    assert contrast.power.estimate < 0.5 and contrast.power_at_needed.estimate >= 0.8
    assert contrast.needed.accounts_per_arm <= 6 and contrast.longer is None
    assert contrast.needed.labelling_hours == contrast.needed.labels / 180 > 0.5
    assert f"{contrast.needed.labels} labels, which take about" in " ".join(sentences(found, study))


def test_a_drive_that_is_too_short_is_lengthened_and_costed(no_other_policies):
    study = campaign(ARMS, accounts=6, steps=40)
    trials = prepare(study, None, Options(world="fresh"))
    found = rehearse(trials, campaigns=10, target=0.8, most_accounts=24)
    longer, planned = found.contrasts[0].longer, found.planned
    assert longer.accounts == planned.accounts and longer.steps in (80, 160)
    assert longer.engagements > 2 * planned.engagements and longer.days > 2 * planned.days
