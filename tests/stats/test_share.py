"""A plain share and its interval."""

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from stats import LabelNoise, share


def test_the_share_is_the_mean_of_the_accounts_and_not_of_the_posts():
    assert share([10, 10], [100, 20]).estimate == pytest.approx(0.3)


def test_many_accounts_that_are_alike_give_clopper_and_pearsons_interval():
    found, exact = share([3] * 500, [40] * 500), scipy.stats.binomtest(1500, 20_000).proportion_ci()
    assert (found.low, found.high) == pytest.approx((exact.low, exact.high), rel=1e-3)


def test_no_hit_still_has_an_upper_limit_which_falls_as_posts_are_added():
    few, many = share([0] * 4, [100] * 4), share([0] * 4, [1000] * 4)
    assert few.low == many.low == 0
    assert 3 / 4000 < many.high < few.high / 9 < 0.02


def test_one_account_or_one_unit_has_no_interval():
    for found in (share([5], [50]), share([4, 6], [50, 50], ["phone", "phone"])):
        assert (found.estimate, found.low, found.high) == (pytest.approx(0.1), None, None)


def test_copies_of_an_account_in_one_unit_add_no_certainty():
    hits = [20, 90, 45, 160, 70]
    alone = share(hits, [500] * 5)
    copied = share(np.repeat(hits, 6), [500] * 30, np.repeat(range(5), 6))
    assert (copied.low, copied.high) == pytest.approx((alone.low, alone.high))


def test_a_sample_of_labels_widens_the_interval():
    exact = share([10, 12, 9, 11], [200] * 4)
    for noise in (LabelNoise(variance=1e-3), LabelNoise(shared=1e-3), LabelNoise(weight=8)):
        sampled = share([10, 12, 9, 11], [200] * 4, noise=noise)
        assert sampled.low < exact.low and sampled.high > exact.high


@given(st.lists(st.tuples(st.floats(-0.2, 1.2), st.integers(1, 10**6)), min_size=2, max_size=12))
def test_the_interval_holds_the_share_and_lies_within_0_and_1(accounts):
    rates, posts = np.array(accounts).T
    found = share(rates * posts, posts)
    assert 0 <= found.low <= found.estimate <= found.high <= 1 and found.low < found.high
