"""Measures of a feed that need no classifier: what accounts share, and which terms they get."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from stats.design import Design, Flags, Floats, PermutationTest


@dataclass(frozen=True, kw_only=True)
class Overlap:
    """The mean similarity of two accounts of one arm. Without a `test`, it only describes."""

    treated: float
    control: float
    test: PermutationTest | None = None


def overlap(similarity: ArrayLike, design: Design, *, rng: np.random.Generator) -> Overlap:
    """Compare how alike the feeds within each arm are, given a similarity for each two accounts.

    Pairs share accounts, so they are not independent. The test therefore permutes units, and
    works out both arms' means again for each assignment. Pairs within one unit are ignored.
    """
    pairs, treated = np.array(similarity, dtype=float), design.treated
    if pairs.shape != (len(treated),) * 2 or not np.isfinite(pairs).all():
        raise ValueError("similarity must hold one finite number for each two accounts")
    if min(design.unit_counts) < 2:
        raise ValueError("each arm needs two or more accounts, in two or more units")
    units = np.arange(len(treated)) if design.units is None else design.units
    pairs[units[:, None] == units] = 0
    holds = None if design.units is None else np.eye(units.max() + 1)[units]

    def within(members: Flags) -> Floats:
        size = members.sum(axis=-1)
        ignored = size if holds is None else np.square(members @ holds).sum(axis=-1)
        return np.asarray(((members @ pairs) * members).sum(axis=-1) / (size**2 - ignored))

    def gap(assignments: Flags) -> Floats:
        return np.abs(within(assignments) - within(~assignments))

    return Overlap(
        treated=float(within(treated)),
        control=float(within(~treated)),
        test=design.test(gap, rng=rng) if design.testable else None,
    )


@dataclass(frozen=True, kw_only=True)
class Screening:
    """For each term: the arms' mean rates, and a p-value that allows for all of the terms."""

    treated_rates: Floats
    control_rates: Floats
    p_adjusted: Floats


def screen_terms(rates: ArrayLike, design: Design, *, rng: np.random.Generator) -> Screening:
    """Find the terms whose rate differs between the arms. `rates` has a row for each account.

    Each term's statistic is the correlation, within blocks, of arm with the square root of the
    rate. It is judged against the permutation distribution of the largest statistic, as in
    Westfall and Young, "Resampling-Based Multiple Testing". So if treatment changes nothing,
    the chance that any term is found is at most the level. Terms must be chosen blind to arm.
    """
    table = np.asarray(rates, dtype=float)
    if table.ndim != 2 or len(table) != len(design.treated) or not (table >= 0).all():
        raise ValueError("rates must hold a row of numbers, 0 or more, for each account")
    if not design.testable or not table.size:
        raise ValueError("screening needs a testable design, and at least one term")
    centred = design.centred(np.sqrt(table))
    length = np.linalg.norm(centred, axis=0)
    scaled = centred / np.where(length > 1e-9, length, np.inf)
    tests = design.test_columns(scaled, rng=rng)
    treated, control = (
        np.average(table[arm], axis=0, weights=design.weights[arm])
        for arm in (design.treated, ~design.treated)
    )
    adjusted = np.array([test.p for test in tests])
    return Screening(treated_rates=treated, control_rates=control, p_adjusted=adjusted)
