import pytest

from farm.fleet.rehearsal.assumptions import Options, prepare
from farm.fleet.rehearsal.rehearsal import rehearse
from tests.studies import campaign

FACTORS = {
    "way": {"skip": {"exit_by": "skip"}, "dismiss": {"exit_by": "not_interested"}},
    "act": {"passive": {"policy": "control"}, "engage": {"policy": "threshold", "bundle": "watch"}},
}
PHASES = [{"name": "drive", "steps": 200}, {"name": "exit", "steps": 20}]
SIZES = {"campaigns": 6, "target": 0.5, "most_accounts": 5}


@pytest.fixture(scope="module")
def trials():
    study = campaign(arms=None, factors=FACTORS, phases=PHASES, accounts_per_arm=5)
    return prepare(study, None, Options(world="fresh", sensitivity=1, false_positive_rate=0))


def test_only_the_factor_that_moves_the_feed_has_power(trials):
    """The way out comes after the steps that count, so it can have no effect on them."""
    way, act, both = rehearse(trials, **SIZES).contrasts
    assert [(own.factor, own.arm, own.group) for own in (way, act, both)] == [
        ("way", "way=dismiss", None),
        ("act", "act=engage", None),
        ("way × act", "act=engage", "way=dismiss"),
    ]
    assert act.power.estimate == 1
    assert max(way.power.estimate, both.power.estimate) < 0.2
    assert act.true_ratio > 2
    assert (way.true_ratio, both.true_ratio) == pytest.approx((1, 1), abs=0.25)
    assert 1 < way.smallest_ratio < both.smallest_ratio


def test_a_stated_effect_is_planted_in_each_test_by_itself(trials):
    for contrast in rehearse(trials, effect=4, **SIZES).contrasts:
        assert contrast.power.estimate > 0.6
        assert contrast.estimate == pytest.approx(4, rel=0.3)
