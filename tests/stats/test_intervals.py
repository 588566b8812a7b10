"""Intervals that agree with their tests, and tests that look one way."""

import numpy as np
import pytest
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st

import stats
from stats import Design

FOUR_AND_FOUR = [True] * 4 + [False] * 4
VECTOR = [14, 18, 11, 17, 5, 3, 7, 5]


def rng():
    return np.random.default_rng(0)


def holds(found, value):
    return (found.low is None or found.low <= value) and (found.high is None or value <= found.high)


@given(
    st.lists(st.integers(0, 12), min_size=6, max_size=11),
    st.integers(2, 4),
    st.integers(1, 2),
    st.sampled_from(["both", "up", "down"]),
    st.integers(0, 3),
)
@settings(max_examples=80, deadline=None, derandomize=True)
def test_an_interval_holds_no_effect_exactly_when_p_is_above_the_level(
    hits, every, labs, direction, boost
):
    place = np.arange(len(hits))
    design = Design(place % every == 0, blocks=place * labs // len(hits), direction=direction)
    hits = np.array(hits) + 6 * boost * design.treated
    ratio = stats.amplification(hits, 40 + place, design, rng=rng())
    shift = stats.difference(hits, design, rng=rng())
    assert holds(ratio, 1) == (ratio.test.p > 0.05)
    assert holds(shift, 0) == (shift.test.p > 0.05)
    assert ratio.ratio is None or holds(ratio, ratio.ratio)


def test_the_limits_are_where_scipys_test_begins_to_reject():
    hits = np.array([31, 12, 25, 44, 19, 9, 3, 14, 6, 11])
    found = stats.amplification(hits, [200] * 10, Design(np.arange(10) < 5), rng=rng())

    def p(ratio):
        smoothed = hits + 0.1
        return scipy.stats.permutation_test(
            (smoothed[:5] / ratio, smoothed[5:]), lambda a, b, axis: a.mean(axis) - b.mean(axis)
        ).pvalue

    assert p(found.low * 0.999) <= 0.05 < p(found.low * 1.001)
    assert p(found.high * 1.001) <= 0.05 < p(found.high * 0.999)


def test_unlike_blocks_do_not_widen_the_interval():
    controls = np.array([2, 3, 6, 9, 15, 22, 31, 44])
    design = Design(np.repeat([1, 0], 8), blocks=[*range(8)] * 2)
    found = stats.amplification(np.r_[2 * controls, controls], [100] * 16, design, rng=rng())
    assert 1.5 < found.low < found.ratio == pytest.approx(2) and 2 < found.high < 2.6


def test_a_few_accounts_that_take_off_are_counted_and_prove_nothing():
    hits = [48, 52, 2, 1, 1, 2, 1, 2, 1, 1, 2, 2]
    found = stats.amplification(hits, [100] * 12, Design(np.arange(12) < 6), rng=rng())
    assert found.above_controls == 2 and found.test.p > 0.05 and found.low < 1


def test_a_direction_halves_p_and_finds_nothing_the_other_way():
    up, down = (
        stats.amplification(VECTOR, [50] * 8, Design(FOUR_AND_FOUR, direction=way), rng=rng())
        for way in ("up", "down")
    )
    assert up.test.p == up.test.smallest_p == pytest.approx(1 / 70)
    assert 1 < up.low < 3 and up.high is None
    assert (down.test.p, down.low) == (1, 0) and down.high > 3


def test_means_differ_as_the_test_sees_it():
    design = Design([1, 0, 1, 1], blocks=list("xxyz"))
    found = stats.time_to_goal([150, 125, 100, 100], design, horizon=170, rng=rng())
    assert (found.means, found.difference.estimate) == ((150, 125), 25)


def test_the_retained_share_is_a_ratio_of_gaps():
    design, noise = Design(np.arange(12) < 6), np.tile([-0.01, 0, 0.01], 4)
    driven, leaving = (0.05 + gap * design.treated for gap in (0.2, 0.05))
    found = stats.retained(driven - noise, leaving + noise, design, rng=rng())
    assert 0 < found.low < found.estimate == pytest.approx(0.25) and 0.25 < found.high < 0.4
    with pytest.raises(ValueError, match="no gap to retain"):
        stats.retained([0.1] * 12, leaving, design, rng=rng())


def test_a_rise_in_supply_for_all_is_no_relapse():
    design = Design(FOUR_AND_FOUR)
    before, after = (
        np.arange(100) % 50 < np.outer([10] * 4 + [2] * 4, [times]) for times in (1, 2)
    )
    found = stats.relapse(before, after, design, rng=rng())
    assert (found.estimate, found.test.p) == (pytest.approx(0), 1)


def groups(*rates):
    """From each cell's count: the group's treated and control accounts, then the others'."""
    hits = np.repeat(rates, 6) + np.tile([-2, 0, 2], 8)
    return stats.group_ratio(
        hits, [1000] * 24, np.tile(np.repeat([1, 0], 6), 2), np.arange(24) < 12
    )


def test_false_positives_explain_only_what_they_could_have_made():
    # Both triple, from 1% and 10%, and 4% of all items are flagged in error.
    alike = groups(70, 50, 340, 140)
    assert alike.p < 0.05 and alike.explained_by == pytest.approx(0.04)
    assert groups(340, 140, 70, 50).explained_by == pytest.approx(0.04)
    for unlike in ((300, 50, 280, 140), (300, 50, 100, 50), (20, 50, 420, 140)):
        assert groups(*unlike).explained_by is None


def test_the_groups_difference_is_one_of_differences():
    values = np.repeat([10, 4, 7, 5], 3) + np.tile([-1, 0, 1], 4)
    found = stats.group_difference(values, np.tile(np.repeat([1, 0], 3), 2), np.arange(12) < 6)
    half = scipy.stats.t.ppf(0.975, 8) * (4 / 3) ** 0.5
    assert (found.estimate, found.low, found.high) == pytest.approx((4, 4 - half, 4 + half))
