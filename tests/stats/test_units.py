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
