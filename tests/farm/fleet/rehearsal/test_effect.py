from dataclasses import replace

import numpy as np
import pytest

from farm.fleet.rehearsal.assumptions import Options, prepare
from farm.fleet.rehearsal.content import Errors
from farm.fleet.rehearsal.rehearsal import rehearse
from tests.command import ROOT
from tests.labelled_run import command
from tests.studies import campaign

PERFECT = Options(sensitivity=1, false_positive_rate=0)


@pytest.fixture(scope="module")
def trials():
    return prepare(campaign(phases=[{"name": "drive", "steps": 120}]), None, PERFECT)


@pytest.mark.parametrize("ratio", [0.5, 1, 3])
@pytest.mark.slow
def test_an_effect_multiplies_the_treated_arms_true_rate_and_no_other(trials, ratio):
    counts = np.zeros((2, 2))
    for number in range(20):
        for row, effect in enumerate((None, ratio)):
            for session in replace(trials, null=True, effect=effect).sessions(number):
                treated = session.account.assignment.arm == "driven"
                counts[row, int(treated)] += session.on_goal.sum()
    assert counts[1, 0] == counts[0, 0]
    assert counts[1, 1] / counts[0, 1] == pytest.approx(ratio, rel=0.1)


@pytest.mark.slow
def test_the_smallest_ratio_has_the_target_power(trials, monkeypatch):
    monkeypatch.setattr("farm.fleet.rehearsal.rehearsal._COMPARED", ())
    sizes = {"campaigns": 30, "target": 0.8, "most_accounts": 4}
    found = rehearse(trials, **sizes)
    assert found.kinder_than_real == [] and found.worlds[0].world["name"] == "measured"
    (again,) = rehearse(trials, effect=found.contrasts[0].smallest_ratio, **sizes).contrasts
    assert found.contrasts[0].power.estimate < 0.5
    assert again.power.estimate == pytest.approx(0.8, abs=0.1)


@pytest.mark.parametrize("rate", [0.04, 0.6])
def test_clustered_false_positives_keep_their_rate(rate):
    category, truth = np.arange(200_000) % 10, np.zeros(200_000, dtype=bool)
    errors, rng = Errors(false_positive_rate=rate), np.random.default_rng(0)
    said = errors.judge(truth, category, np.ones(len(truth)), rng) > 0.5
    assert said.mean() == pytest.approx(rate, rel=0.05)
    rates = np.bincount(category, said)
    assert rates.max() > 2 * rates.min()


def test_stricter_thresholds_cost_simulated_scores_no_less_recall_than_real_ones():
    """Real captions of pets and cars kept 90% of their recall at 1%, and 75% at 0.5%."""
    truth, rng = np.arange(400_000) % 4 == 0, np.random.default_rng(0)
    errors = Errors(sensitivity=0.53, false_positive_rate=0.04)
    scores = errors.judge(truth, np.arange(len(truth)) % 7, np.ones(len(truth)), rng)
    assert (scores[truth] > 0.5).mean() == pytest.approx(0.53, abs=0.01)
    for rate, real in ((0.01, 0.9), (0.005, 0.75)):
        kept = (scores[truth] > np.quantile(scores[~truth], 1 - rate)).mean() / 0.53
        assert real - 0.2 < kept < real
    assert 0.007 < (scores[~truth] > 0.88).mean() < 0.014


@pytest.mark.parametrize("flags", ["--effect 0", "--effect nan", "--effect 99", "--clustering -1"])
def test_a_ratio_or_a_clustering_out_of_range_is_refused(flags):
    said = command("rehearse", ROOT / "examples/pets.yaml", *flags.split(), status=2)
    assert f"{flags.split()[0]} must be" in said


def test_a_declared_fall_has_a_ratio_under_one_and_a_tracked_topic_adds_no_power(monkeypatch):
    monkeypatch.setattr("farm.fleet.rehearsal.rehearsal._COMPARED", ())
    keys = {"track": {"games": {"topic": "games"}}, "analysis": {"direction": "down"}}
    study = campaign(goal={"topic": "everyday"}, accounts_per_arm=6, **keys)
    found = rehearse(
        prepare(study, None, PERFECT), campaigns=3, target=0.6, most_accounts=2, effect=0.02
    )
    (contrast,) = found.contrasts
    assert contrast.power.estimate == 1 and contrast.estimate < 0.1
    assert contrast.smallest_ratio < 1
