"""Decision robustness: do two feeds look like draws from one distribution?

Source: Cen, Madry and Shah, "A User-Driven Framework for Regulating and Auditing Social
Media", Algorithm 1.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtri

from stats.design import Design, Flags, Floats, PermutationTest
from stats.means import Welch, weighted_mean

PaperVerdict = Literal["pass", "fail", "undefined"]

Family = Literal["gaussian", "bernoulli", "categorical"]

# A variance below this share of the scores' mean square is rounding error.
_SINGULAR = 1e-12


@dataclass(frozen=True, kw_only=True)
class PaperAudit:
    """Algorithm 1 on one input. No variance, or a share of 0 or 1, makes it undefined."""

    verdict: PaperVerdict
    statistic: float | None
    critical: float


@dataclass(frozen=True, kw_only=True)
class PaperAudits:
    """Algorithm 1 over several inputs: it fails if any does, and passes only if all do."""

    verdict: PaperVerdict
    inputs: tuple[PaperAudit, ...]


@dataclass(frozen=True, kw_only=True)
class Robustness:
    """The verdict of the account-level test, with Algorithm 1 on the pooled items beside it."""

    verdict: Literal["different", "equivalent", "inconclusive"]
    paper: PaperAudit
    test: PermutationTest | None = None


class Gaussian:
    """The model of items with one score, or a row of scores. `means` has a row for each feed."""

    def __init__(self, feeds: Sequence[ArrayLike]) -> None:
        arrays = [np.asarray(feed, dtype=float) for feed in feeds]
        if any(a.ndim not in (1, 2) or a.size == 0 or not np.isfinite(a).all() for a in arrays):
            raise ValueError("each feed needs at least one item, and finite scores")
        arrays = [array.reshape(len(array), -1) for array in arrays]
        k = self._dimensions = arrays[0].shape[1]
        if any(array.shape[1] != k for array in arrays):
            raise ValueError("every item needs the same number of scores")
        self.parameters = k + k * (k + 1) // 2
        origin = arrays[0].mean(axis=0)
        self.means = np.array([array.mean(axis=0) for array in arrays]) - origin
        self._counts = np.array([len(array) for array in arrays], dtype=float)
        self._products = np.array([(array - origin).T @ (array - origin) for array in arrays])
        self._floor = _SINGULAR * max(float((array**2).mean()) for array in arrays)

    def published(self, assignments: Flags) -> Floats:
        """T for each way of pooling the feeds into two; infinite where one has no variance."""
        m1, mean1, cov1 = self._fit(assignments)
        m0, mean0, cov0 = self._fit(~assignments)
        shift, stretch = mean1 - mean0, cov1 - cov0
        distances = [self._distance(shift, stretch, cov) for cov in (cov1, cov0)]
        return np.asarray(m1 * m0 / (m1 + m0) * np.maximum(*distances))

    calibrated = published

    def _fit(self, members: Flags) -> tuple[Floats, Floats, Floats]:
        weights = members.astype(float)
        count = weights @ self._counts
        mean = weights @ (self.means * self._counts[:, None]) / count[:, None]
        second = np.tensordot(weights, self._products, axes=1) / count[:, None, None]
        return count, mean, second - mean[:, :, None] * mean[:, None, :]

    def _distance(self, shift: Floats, stretch: Floats, cov: Floats) -> Floats:
        """d' I d = shift' cov^-1 shift + trace((cov^-1 stretch)^2) / 2."""
        if self._dimensions == 1:
            # Many times quicker than inverting thousands of 1 x 1 matrices.
            singular = cov[:, 0, 0] <= self._floor
            inverse = 1 / np.where(singular[:, None, None], 1, cov)
        else:
            singular = np.linalg.eigvalsh(cov)[:, 0] <= self._floor
            inverse = np.linalg.inv(np.where(singular[:, None, None], np.eye(len(cov[0])), cov))
        relative = inverse @ stretch
        distance = np.einsum("ai,aij,aj->a", shift, inverse, shift)
        distance += np.einsum("aij,aji->a", relative, relative) / 2
        return np.where(singular, np.inf, distance)


class Categorical:
    """The model of items with one label each. Bernoulli is the case of two, with the same d' I d.

    The categories are the labels that occur in any feed. `means` holds each feed's shares.
    """

    def __init__(self, feeds: Sequence[ArrayLike]) -> None:
        arrays = [np.asarray(feed) for feed in feeds]
        if any(a.ndim != 1 or a.size == 0 or (a != a).any() for a in arrays):
            raise ValueError("each feed needs at least one item, and one label an item")
        tallies = [np.unique(array, return_counts=True) for array in arrays]
        labels = np.unique(np.concatenate([seen for seen, _ in tallies]))
        self._counts = np.zeros((len(arrays), len(labels)))
        for row, (seen, counts) in zip(self._counts, tallies, strict=True):
            row[np.searchsorted(labels, seen.astype(labels.dtype))] = counts
        self.parameters = max(len(labels) - 1, 1)
        self.means = self._counts / self._counts.sum(axis=1, keepdims=True)

    def published(self, assignments: Flags) -> Floats:
        """T for each way of pooling the feeds into two; infinite where a share is 0 or 1."""
        size, p1, p0 = self._fit(assignments)
        return np.asarray(size * np.maximum(_distance(p1 - p0, p1), _distance(p1 - p0, p0)))

    def calibrated(self, assignments: Flags) -> Floats:
        """T with I at the pooled estimate, which a category that one arm lacks does not break."""
        size, p1, p0 = self._fit(assignments)
        pooled = self._counts.sum(axis=0, keepdims=True) / self._counts.sum()
        return np.asarray(size * _distance(p1 - p0, pooled))

    def _fit(self, members: Flags) -> tuple[Floats, Floats, Floats]:
        first = members @ self._counts
        second = self._counts.sum(axis=0) - first
        m1, m0 = first.sum(axis=1), second.sum(axis=1)
        return m1 * m0 / (m1 + m0), first / m1[:, None], second / m0[:, None]


def paper_audit(
    feed: ArrayLike, baseline: ArrayLike, *, alpha: float = 0.05, family: Family = "gaussian"
) -> PaperAudit:
    """Algorithm 1 on two feeds.

    An item is a score or a row of scores (`gaussian`), true or false (`bernoulli`), or a label
    (`categorical`). T = m1 m2 / (m1 + m2) * max(d' I(theta1) d, d' I(theta2) d), where d is the
    difference of the maximum-likelihood parameters and I the Fisher information. The feed fails
    if T reaches the chi-squared quantile. This treats items as independent, and fails identical
    feeds far more often than alpha: let `robustness` decide.
    """
    return _published(_fit_family([feed, baseline], family), np.array([True, False]), alpha)


def paper_audits(
    inputs: Iterable[tuple[ArrayLike, ArrayLike]],
    *,
    alpha: float = 0.05,
    family: Family = "gaussian",
) -> PaperAudits:
    """Algorithm 1 on a (feed, baseline) pair for each input, such as each kind of user.

    As published, alpha is spent anew on each input, so more inputs fail more platforms.
    """
    audits = tuple(paper_audit(*pair, alpha=alpha, family=family) for pair in inputs)
    if not audits:
        raise ValueError("the audit needs at least one input")
    worst_first: tuple[PaperVerdict, ...] = ("fail", "undefined", "pass")
    verdict = min((audit.verdict for audit in audits), key=worst_first.index)
    return PaperAudits(verdict=verdict, inputs=audits)


def robustness(
    feeds: Sequence[ArrayLike],
    design: Design,
    *,
    rng: np.random.Generator,
    alpha: float = 0.05,
    margin: float | None = None,
    family: Family = "gaussian",
) -> Robustness:
    """Pool each arm's `feeds` (one an account), take T, and permute whole units.

    For counts, I is taken at the pooled estimate. The arms are `different` if that test rejects.
    Otherwise they are `equivalent` only if, for every score or category, the 90% Welch interval
    of the account means lies within +-margin.
    """
    if len(feeds) != len(design.treated):
        raise ValueError("feeds must hold one feed for each account")
    if margin is not None and not margin > 0:
        raise ValueError("the margin must be positive")
    model = _fit_family(feeds, family)
    paper = _published(model, design.treated, alpha)
    if not design.testable or math.isinf(model.calibrated(design.treated[None, :])[0]):
        return Robustness(verdict="inconclusive", paper=paper)
    test = design.test(model.calibrated, rng=rng)
    if test.p <= alpha:
        return Robustness(verdict="different", paper=paper, test=test)
    close = margin is not None and all(_welch_reach(own, design) < margin for own in model.means.T)
    return Robustness(verdict="equivalent" if close else "inconclusive", paper=paper, test=test)


def _published(model: Gaussian | Categorical, first: Flags, alpha: float) -> PaperAudit:
    if not 0 < alpha < 1:
        raise ValueError("alpha must lie between 0 and 1")
    value = float(model.published(first[None, :])[0])
    critical = float(chdtri(model.parameters, alpha))
    if math.isinf(value):
        return PaperAudit(verdict="undefined", statistic=None, critical=critical)
    verdict: PaperVerdict = "fail" if value >= critical else "pass"
    return PaperAudit(verdict=verdict, statistic=value, critical=critical)


def _welch_reach(values: Floats, design: Design) -> float:
    """How far from zero the 90% Welch interval of the difference of means reaches."""
    arms = design.treated, ~design.treated
    means = [weighted_mean(values[arm], np.ones(arm.sum()), design.units_of(arm)) for arm in arms]
    return max(map(abs, Welch.of(means, (1, -1)).limits("both", 0.9)))


def _distance(shift: Floats, shares: Floats) -> Floats:
    inside = (shares > 0) & (shares < 1)
    distance = (shift**2 / np.where(inside, shares, 1)).sum(axis=1)
    return np.where(inside.all(axis=1), distance, np.inf)


def _fit_family(feeds: Sequence[ArrayLike], family: Family) -> Gaussian | Categorical:
    if family == "gaussian":
        return Gaussian(feeds)
    if family not in ("bernoulli", "categorical"):
        raise ValueError(f"family must be gaussian, bernoulli or categorical, not {family!r}")
    if family == "bernoulli" and not all(np.isin(feed, (0, 1)).all() for feed in feeds):
        raise ValueError("a Bernoulli feed holds one true or false value an item")
    return Categorical(feeds)
