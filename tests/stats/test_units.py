"""Accounts that share a unit, such as a phone, count as one in every test and interval."""

import numpy as np
import pytest

import stats


def rng():
    return np.random.default_rng(0)


def test_the_mean_is_over_accounts_and_copies_add_nothing_to_its_precision():
    values = np.array([0.1, 0.4, 0.2, 0.7])
    alone = stats.weighted_mean(values, np.ones(4))
    assert alone == pytest.approx((0.35, values.var(ddof=1) / 4, 4))
    copied = stats.weighted_mean(values.repeat(5), np.ones(20), np.arange(4).repeat(5))
    assert copied == pytest.approx(alone)
    assert stats.weighted_mean(values, np.ones(4), ["", "", "a", "b"]) == alone
    assert stats.weighted_mean(values, np.ones(4), ["a"] * 4) == pytest.approx((0.35, 0, 1))


def test_unequal_units_have_the_variance_and_freedom_of_the_matrix_formula():
    sizes, values = np.array([1, 2, 3, 14]), np.array([0.1, 0.4, 0.2, 0.7])
    share = sizes / sizes.sum()
    residual = np.eye(4) - share
    covariance = residual @ residual.T
    scale = share**2 / np.diag(covariance)
    roots = np.linalg.eigvals(np.diag(scale) @ covariance).real
    found = stats.weighted_mean(values.repeat(sizes), np.ones(20), np.arange(4).repeat(sizes))
    freedom = roots.sum() ** 2 / (roots @ roots)
    assert found == pytest.approx((share @ values, scale @ (residual @ values) ** 2, freedom + 1))


def test_whole_units_are_permuted_even_across_the_waves_that_split_them():
    units, waves = np.arange(8).repeat(3), np.tile(range(3), 8)
    treated = units < 4
    design = stats.Design(treated, blocks=np.column_stack([units * 0, waves]), units=units)
    test = design.test_means(treated + waves * 10.0, rng=rng())
    assert (test.p, test.smallest_p, design.unit_counts) == (2 / 70, 2 / 70, (4, 4))
    in_labs = stats.Design(treated, blocks=np.column_stack([units % 2, waves]), units=units)
    assert in_labs.test_means(treated * 1.0, rng=rng()).p == 2 / 36


def test_a_unit_that_holds_both_arms_has_them_swapped_whole():
    units, treated = np.arange(5).repeat(6), np.tile([1, 1, 1, 0, 0, 0], 5)
    design = stats.Design(treated, units=units)
    test = design.test_means(treated + units * 10.0, rng=rng())
    assert (test.p, test.smallest_p, design.unit_counts) == (2 / 32, 2 / 32, (5, 5))


def test_many_accounts_on_one_unit_an_arm_allow_no_test():
    assert not stats.Design([1, 1, 1, 0, 0, 0], units=list("aaabcd")).testable
    assert stats.Design([1, 1, 1, 0, 0, 0], units=["a", "a", "", "", "", ""]).testable
    with pytest.raises(ValueError, match="one label an account"):
        stats.Design([1, 0], units=["a"])


@pytest.mark.parametrize("direction", ["both", "up", "down"])
@pytest.mark.parametrize("alike", [True, False])
def test_a_difference_agrees_with_its_test_and_stays_a_share(direction, alike):
    draws, shown = rng(), set()
    for _ in range(40):
        sizes, items = draws.integers(2, 7, 2), draws.integers(1, 60)
        treated = np.repeat([True, False], sizes)
        rates = draws.choice([0, 0.02, 0.2, 0.6, 1], 2).repeat(sizes)
        design = stats.Design(treated, direction=direction, alike=alike)
        hits = draws.binomial(items, rates)
        found = stats.amplification(hits, [items] * len(hits), design, rng=draws).difference
        low, high = -1 if found.low is None else found.low, 1 if found.high is None else found.high
        assert -1 <= low <= found.estimate <= high <= 1 and low < high
        assert (low > 0 or high < 0) == (found.test.p <= 0.05)
        assert {"up": found.high, "down": found.low}.get(direction) is None
        shown.add(found.test.p <= 0.05)
    assert shown == {True, False}


def test_a_sample_of_labels_widens_the_difference_as_it_does_the_ratio():
    design = stats.Design([1] * 6 + [0] * 6)
    ratio = stats.amplification([30] * 6 + [10] * 6, [100] * 12, design, rng=rng())
    errors, unit = np.array([[[0.12, 0.0]]]), np.array([1e-6, 1e-6])
    unsure = stats.with_sampling_error(ratio, errors, unit, design).difference
    assert ratio.difference.high < 0.3
    assert unsure.high == pytest.approx(0.2 + 1.96 * 0.12, abs=1e-4)
    assert (unsure.low > 0) == (unsure.test.p <= 0.05)


def test_a_few_varied_accounts_with_their_own_outcome_must_also_pass_welchs_test():
    treated, hits = np.arange(15) < 3, [22, 30, 50, *[9, 10, 11] * 4]
    plain, own = (
        stats.amplification(hits, [100] * 15, stats.Design(treated, alike=alike), rng=rng())
        for alike in (True, False)
    )
    assert plain.test.p == 1 / 455 and plain.low > 1
    assert own.test.p == pytest.approx(0.102, abs=0.001)
    assert own.low < 1 and own.difference.low < 0


def test_so_must_an_arm_of_a_few_large_units():
    def design(large):
        units = np.arange(16).repeat([large] * 4 + [5] * 12)
        return stats.Design(units < 4, units=units)

    assert [design(large).needs_welch for large in (2, 5, 20)] == [False, False, True]


def test_arms_that_share_every_unit_get_the_paired_interval():
    before, gains = np.array([0.1, 0.5, 0.3, 0.9, 0.7, 0.2]), np.array([5, 6, 9, 4, 7, 8]) / 100
    design = stats.Design([1] * 6 + [0] * 6, units=[*range(6)] * 2)
    found = stats.difference(np.r_[before + gains, before], design, rng=rng())
    half = 2.5706 * gains.std(ddof=1) / 6**0.5
    assert (found.low, found.high) == pytest.approx((0.065 - half, 0.065 + half), abs=1e-5)


def test_copies_make_neither_a_corrected_ratio_nor_two_audits_surer():
    draws, treated = rng(), np.arange(12) < 6
    labels = (draws.random((12, 30)) < np.where(treated, 0.4, 0.1)[:, None]).astype(float)
    samples = [
        stats.LabelledSample(
            labels=own, predictions=own / 2, weights=np.ones(30), mean_prediction=0.1, items=100
        )
        for own in labels
    ]

    def figures(times):
        units = np.arange(12).repeat(times)
        design, hits = stats.Design(treated[units], units=units), labels.sum(axis=1)[units]
        own = [samples[unit] for unit in units]
        corrected = stats.corrected_amplification(own, design, rng=rng())
        effects = [stats.Effect(k, [60] * len(k), design) for k in (hits, hits + 3)]
        audits = stats.change(effects, [0, 1], [0, 1])
        groups = stats.corrected_group_ratio(own, treated[units], units % 2, units=units)
        return [(e.low, e.high) for e in (corrected, corrected.difference, audits, groups)]

    assert np.array(figures(5)) == pytest.approx(np.array(figures(1)))
