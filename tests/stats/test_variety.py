import numpy as np
import pytest

import stats

EIGHT = stats.Design([1] * 4 + [0] * 4)


def rng(seed=0):
    return np.random.default_rng(seed)


def test_overlap_compares_the_mean_similarity_within_each_arm():
    similarity = np.full((8, 8), 0.1)
    similarity[:4, :4] = 0.4
    np.fill_diagonal(similarity, 1)
    found = stats.overlap(similarity, EIGHT, rng=rng())
    assert (found.treated, found.control, found.test.p) == pytest.approx((0.4, 0.1, 2 / 70))


def test_screening_finds_the_one_term_that_rose_among_many():
    design = stats.Design([1] * 8 + [0] * 8)
    rates = rng().binomial(200, 0.05, (16, 300)) / 200
    rates[:8, 7] += 0.2
    found = stats.screen_terms(rates, design, rng=rng())
    assert np.flatnonzero(found.p_adjusted <= 0.05).tolist() == [7]
    assert found.treated_rates[7] == pytest.approx(rates[:8, 7].mean())


def test_screening_seldom_finds_a_term_where_none_rose():
    design, draws = stats.Design([1] * 5 + [0] * 5), rng(1)
    tables = (draws.gamma(2, 0.02, (10, 1)) * draws.gamma(2, 1, (10, 50)) for _ in range(200))
    found = [stats.screen_terms(t, design, rng=draws).p_adjusted.min() <= 0.05 for t in tables]
    assert 2 <= sum(found) <= 18
