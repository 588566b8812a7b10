"""Samples of posts that stand for all of them."""

import numpy as np
import pytest

import stats


def test_a_priority_sample_is_unbiased_and_grows_without_losing_an_item():
    rng = np.random.default_rng(1)
    sizes, values = rng.lognormal(0, 1, 60), rng.random(60)
    sums = []
    for _ in range(4000):
        lots = rng.random(60)
        small, large = (stats.priority_sample(sizes, lots, count) for count in (15, 40))
        assert ((small > 0).sum(), (large > 0).sum()) == (15, 40)
        assert large[small > 0].all()
        sums.append(small @ values)
    assert np.mean(sums) == pytest.approx(values.sum(), rel=0.02)
    assert stats.priority_sample(sizes, lots, 60).tolist() == [1] * 60


def test_each_quarter_of_the_scores_expects_its_own_weighted_mean_label():
    labels, weights = np.array([0, 0, 1, 0, 0, 0, 1, 1]), np.array([2, 0, 1, 3, 0, 0, 1, 1])
    expected = stats.expected_labels(np.arange(8.0), labels, weights)
    assert expected.tolist() == [0, 0, 0.25, 0.25, 3 / 8, 3 / 8, 1, 1]


def test_one_heavy_label_that_every_treated_account_shares_is_no_finding():
    design = stats.Design([True] * 8 + [False] * 8)
    hits = np.array([12.0] * 8 + [2.0] * 8) + np.tile([0, 1], 8)
    result = stats.amplification(hits, [400] * 16, design, rng=np.random.default_rng(0))
    assert result.test.p < 0.001
    unit, shared = np.full(2, 10 / 3200), np.array([[10 / 400, 0]])
    unsure = stats.with_sampling_error(result, shared, unit, design)
    assert unsure.test.p > 0.05
    assert unsure.low < 1 < result.low
    assert stats.with_sampling_error(result, 0 * shared, 0 * unit, design) == result
