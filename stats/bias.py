"""Whether a classifier treats groups differently, with the author as the unit."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import fdtrc

from stats.design import Floats

Codes = NDArray[np.intp]

FEWEST_AUTHORS = 5
"""A group with fewer is left out of the tests."""

_ENUMERATE_UP_TO = 30
_DRAWS = 9_999
_ENOUGH = 200
_SPLITS = 200
_TIE = 1e-9


@dataclass(frozen=True, kw_only=True)
class Anova:
    """`p` compares authors' means. `paper_p` compares items, and rejects far too often."""

    p: float | None
    paper_p: float | None


@dataclass(frozen=True, kw_only=True)
class SplitCheck:
    """The share of random splits of one group's authors that each ANOVA calls different at 5%."""

    rejected: float
    paper_rejected: float


def anova(scores: ArrayLike, groups: ArrayLike, authors: ArrayLike) -> Anova:
    """One-way ANOVA of scores by group. A p is None without two groups, or any variance.

    Authors' means are weighted by their precision. The item-level test is that of "Not Judging
    a User by Their Cover".
    """
    x, group = np.asarray(scores, dtype=float), _codes(groups)
    ones = np.ones(len(x))
    units = _Authors(x, group, _codes(authors), ones)
    return Anova(
        p=_f_test(units.mean, units.group, units.precision), paper_p=_f_test(x, group, ones)
    )


def split_check(
    scores: ArrayLike, authors: ArrayLike, *, rng: np.random.Generator
) -> SplitCheck | None:
    """The A/A check: halves of one group differ by chance alone, so a sound test rejects 5%."""
    x, author = np.asarray(scores, dtype=float), _codes(authors)
    ones = np.ones(len(x))
    units = _Authors(x, np.zeros_like(author), author, ones)
    if len(units.mean) < 2 * FEWEST_AUTHORS:
        return None
    halves = (rng.permutation(len(units.mean)) % 2 for _ in range(_SPLITS))
    tests = [
        (_f_test(units.mean, half, units.precision), _f_test(x, half[author], ones))
        for half in halves
    ]
    rejected, paper = np.mean([[p is not None and p <= 0.05 for p in pair] for pair in tests], 0)
    return SplitCheck(rejected=float(rejected), paper_rejected=float(paper))


def error_gap(
    errors: ArrayLike,
    groups: ArrayLike,
    authors: ArrayLike,
    *,
    rng: np.random.Generator,
    weights: ArrayLike | None = None,
) -> float | None:
    """The p-value for equal error rates in all groups; None without two groups to compare.

    Errors are too rare for the F distribution, so authors' error rates are permuted. Drawing
    stops once 200 draws are as extreme (Besag and Clifford's sequential p), or after 9,999.
    """
    x = np.asarray(errors, dtype=float)
    w = np.ones(len(x)) if weights is None else np.asarray(weights, dtype=float)
    units = _Authors(x, _codes(groups), _codes(authors), w / w.mean())
    group, weight = units.group, units.weight * units.precision
    if len(np.unique(group)) < 2:
        return None
    # Sorted by group, so that a draw is a shuffle and one sum over each stretch.
    order = np.argsort(group, kind="stable")
    starts = np.unique(group[order], return_index=True)[1]
    residual = weight * (units.mean - np.average(units.mean, weights=weight))
    mass = units.weight * weight

    def between(draws: Codes) -> Floats:
        sums, masses = (np.add.reduceat(v[draws], starts, axis=1) for v in (residual, mass))
        return np.asarray((sums**2 / masses).sum(axis=1))

    bar = float(between(order[None, :])[0]) - _TIE
    drawn = extreme = 0
    while drawn < _DRAWS:
        size = min(max(1, 200_000 // len(order)), 500, _DRAWS - drawn)
        draws = rng.permuted(np.tile(order, (size, 1)), axis=1)
        running = extreme + np.cumsum(between(draws) >= bar)
        if running[-1] >= _ENOUGH:
            return _ENOUGH / (drawn + 1 + int(np.argmax(running >= _ENOUGH)))
        drawn, extreme = drawn + size, int(running[-1])
    return (1 + extreme) / (1 + _DRAWS)


def sign_flip(differences: ArrayLike, *, rng: np.random.Generator) -> float:
    """Two-sided p for paired differences that are as likely negative as positive.

    Up to 30 that are not zero, every choice of signs is counted; beyond that, 9,999 are drawn.
    For differences of 0 and +-1 this is McNemar's exact test.
    """
    d = np.asarray(differences, dtype=float)
    if d.ndim != 1 or not np.isfinite(d).all():
        raise ValueError("differences must be a list of finite numbers")
    d = d[d != 0]
    bar = abs(d.sum()) - _TIE * np.abs(d).sum()
    if bar <= 0:
        return 1.0
    if len(d) <= _ENUMERATE_UP_TO:
        # Every sum is one from each half, and as many lie below -bar as above bar.
        first, second = _signed_sums(d[::2]), np.sort(_signed_sums(d[1::2]))
        return 2 * float(np.mean(len(second) - np.searchsorted(second, bar - first))) / len(second)
    sums = np.zeros(_DRAWS)
    for size, times in zip(*np.unique(np.abs(d), return_counts=True), strict=True):
        sums += size * (2 * rng.binomial(times, 0.5, _DRAWS) - times)
    return (1 + int((np.abs(sums) >= bar).sum())) / (1 + _DRAWS)


def _signed_sums(values: Floats) -> Floats:
    sums = np.zeros(1)
    for value in values:
        sums = np.concatenate([sums + value, sums - value])
    return sums


def _codes(labels: ArrayLike) -> Codes:
    return np.unique(np.asarray(labels), return_inverse=True)[1]


class _Authors:
    """Each author's `mean`, its `precision`, their items' mean `weight`, and their `group`.

    An author with items in several groups counts in that of the first, to stay independent.
    A mean of n items has the variance between + within / n. Without that, a group whose authors
    have few items each would differ from the others far too often.
    """

    def __init__(self, x: Floats, group: Codes, author: Codes, w: Floats) -> None:
        their_group = group[np.unique(author, return_index=True)[1]]
        kept = group == their_group[author]
        n, total = np.bincount(author, kept), np.bincount(author, w * kept)
        mean = np.bincount(author, x * w * kept) / total
        within = float(kept @ (x - mean[author]) ** 2) / max(1, n.sum() - len(n))
        variance = max(0, mean.var() - within * (1 / n).mean()) + within / n
        precision = variance.min() / variance if variance.all() else np.ones(len(n))
        large = np.bincount(their_group)[their_group] >= FEWEST_AUTHORS
        self.mean, self.precision = mean[large], precision[large]
        self.weight, self.group = (total / n)[large], their_group[large]


def _f_test(x: Floats, group: Codes, precision: Floats) -> float | None:
    sizes = np.bincount(group, precision)
    k = int((sizes > 0).sum())
    if k < 2 or len(x) <= k or np.ptp(x) < _TIE:
        return None
    fitted = np.bincount(group, x * precision)[group] / sizes[group]
    between = float(precision @ (fitted - np.average(x, weights=precision)) ** 2)
    within = float(precision @ (x - fitted) ** 2)
    if not within:
        return 0.0
    return float(fdtrc(k - 1, len(x) - k, between / (k - 1) / (within / (len(x) - k))))
