"""Whether an effect changed over a series of audits."""

import numpy as np
import pytest
import scipy.stats

import stats

EIGHT = stats.Design([1] * 4 + [0] * 4)
MONTHS = np.arange(6)


def audit(times, tastes=(20, 24, 16, 20), names=()):
    hits = np.concatenate([np.multiply(tastes, times), [21, 19, 23, 17]])
    return stats.Effect(hits, [200] * 8, EIGHT, names=names)


def test_two_audits_give_the_ratio_of_their_effects_by_their_accounts_alone():
    tripled = stats.Effect([14, 18, 11, 17, 5, 3, 7, 5], [50] * 8, EIGHT)
    rise, fall = (stats.change([audit(1), tripled], x, [0, 1]) for x in ([0, 1], [1, 0]))
    assert (rise.first, rise.last, rise.estimate) == pytest.approx((1, 3, 3))
    assert 1 < rise.low < 3 < rise.high and not rise.allows_for_time
    assert (fall.low, fall.p) == pytest.approx((1 / rise.high, rise.p))
    assert stats.heterogeneity([audit(1), tripled]) == pytest.approx(rise.p)
    assert stats.change([tripled, tripled], [0, 1], [0, 1]).p == pytest.approx(1)


def test_months_that_scatter_widely_are_judged_as_a_regression_of_their_effects():
    times = np.array([1, 4, 1.5, 6, 2, 5])
    effects = [audit(own) for own in times]
    trend = stats.change(effects, MONTHS, MONTHS)
    line = scipy.stats.linregress(MONTHS, np.log(times))
    assert np.log(trend.estimate) == pytest.approx(line.slope)
    assert trend.p == pytest.approx(line.pvalue, abs=0.01) and trend.p > 0.2
    step = stats.change(effects, MONTHS >= 3, MONTHS, "difference")
    gaps = (times - 1) / 10
    assert step.estimate == pytest.approx(gaps[3:].mean() - gaps[:3].mean())
    assert step.p == pytest.approx(scipy.stats.ttest_ind(gaps[3:], gaps[:3]).pvalue)
    assert stats.heterogeneity(effects) < 0.001


def test_months_that_happen_to_agree_are_no_surer_than_their_accounts():
    step = stats.change([audit(own) for own in [2] * 3 + [2.1] * 3], MONTHS >= 3, MONTHS)
    assert step.misfit == pytest.approx(0) and step.p > 0.5
    assert step.high / step.low > 1.4


def test_accounts_that_come_again_count_once():
    def series(names):
        effects = [audit(2 + month // 3, (5, 35, 10, 30), [names(month)]) for month in MONTHS]
        return stats.change(effects, MONTHS >= 3, MONTHS)

    fresh = series(lambda month: [f"{month} {account}" for account in range(8)])
    two_sets = series(lambda month: [f"{month // 3} {account}" for account in range(8)])
    same = series(lambda month: list("abcdefgh"))
    assert np.log(two_sets.high / two_sets.low) > 1.7 * np.log(fresh.high / fresh.low)
    assert same.p == pytest.approx(fresh.p)


def test_audits_of_one_occasion_do_not_show_how_time_varies():
    step = stats.change([audit(1), audit(1.2), audit(3), audit(3.3)], [0, 0, 1, 1], [0, 0, 9, 9])
    assert not step.allows_for_time
    assert step.estimate == pytest.approx(np.sqrt(3 * 3.3 / 1.2))


def test_the_error_of_labels_counts_where_accounts_do_not_show_it():
    hits, noisy = [40, 41, 40, 41, 20, 21, 20, 21], (np.full((1, 4, 2), [0.04, 0]), np.zeros(2))
    pairs = ([audit(1), stats.Effect(hits, [200] * 8, EIGHT, sampling=s)] for s in (None, noisy))
    exact, sampled = (stats.change(pair, [0, 1], [0, 1]) for pair in pairs)
    assert exact.p < 0.01 and sampled.p > 0.1


def test_a_lone_arm_with_no_hits_still_has_a_change():
    effects = [stats.Effect([hits] * 4, [100] * 4) for hits in (0, 0, 0, 9, 10, 11)]
    step = stats.change(effects, MONTHS >= 3, MONTHS, "difference")
    assert step.estimate == pytest.approx(0.1) and 0 < step.low < 0.1 < step.high
    assert stats.change(effects, MONTHS >= 3, MONTHS).low > 1


def test_one_unit_an_arm_allows_no_test():
    effects = [stats.Effect([5, 7 + month], [100] * 2, units=["phone"] * 2) for month in MONTHS]
    trend = stats.change(effects, MONTHS, MONTHS)
    assert trend.estimate > 1 and (trend.low, trend.p, stats.heterogeneity(effects)) == (None,) * 3
