"""Means over accounts, with variances that count units, such as phones, as what is independent.

`units` holds a label for each account. An empty label makes the account a unit by itself.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtr, stdtrit

Floats = NDArray[np.float64]
Codes = NDArray[np.intp]
Direction = Literal["both", "up", "down"]
Mean = tuple[float, float, float]
"""A mean or its logarithm, the variance of that, and the effective number of units."""


def unit_codes(units: ArrayLike | None, accounts: int) -> Codes | None:
    """Each account's unit as a number from 0; None if no two accounts share one."""
    if units is None:
        return None
    labels = np.asarray(units)
    if labels.shape != (accounts,):
        raise ValueError("units must hold one label an account")
    codes = np.unique(labels, return_inverse=True)[1]
    if labels.dtype.kind in "UO":
        codes = np.where(labels == "", accounts + np.arange(accounts), codes)
    distinct, codes = np.unique(codes, return_inverse=True)
    return codes if len(distinct) < accounts else None


def weighted_mean(values: Floats, weights: Floats, units: ArrayLike | None = None) -> Mean:
    """The accounts' mean, its variance, and the effective number of units, which may be 1.

    That number less 1 is the variance's degrees of freedom. Where accounts share units, both are
    those of Bell and McCaffrey, "Bias Reduction in Standard Errors for Linear Regression with
    Multi-Stage Samples", for the worst case: that a unit's accounts say no more than one does.
    """
    share = weights / weights.sum()
    n, mean = float(1 / (share @ share)), float(share @ values)
    if (codes := unit_codes(units, len(values))) is None:
        return mean, float(share**2 @ (values - mean) ** 2) * n / max(n - 1, 1e-9), n
    held = np.bincount(codes, share)
    if np.count_nonzero(held) < 2:
        return mean, 0.0, 1.0
    # The residuals of units g and k have the covariance (g == k) + pull[g] + pull[k].
    pull = held @ held / 2 - held
    scale = held**2 / (1 + 2 * pull)
    spread = scale**2 @ (1 + 4 * pull) + 2 * scale.sum() * (scale @ pull**2)
    freedom = (held @ held) ** 2 / (spread + 2 * (scale @ pull) ** 2)
    errors = unit_errors(values, weights, codes)
    return mean, float(errors @ errors), 1 + max(float(freedom), 1.0)


def unit_errors(values: Floats, weights: Floats, codes: Codes, length: int = 0) -> Floats:
    """What each unit adds to the error of the accounts' mean. The squares sum to its variance."""
    share = weights / weights.sum()
    held = np.bincount(codes, share, length)
    residuals = np.bincount(codes, share * (values - share @ values), length)
    return np.asarray(residuals / np.sqrt(np.maximum(1 - 2 * held + held @ held, 1e-12)))


def design_effect(values: Floats, units: ArrayLike | None) -> float:
    """How many of these accounts say as much as one independent account would. It is 1 or more.

    This is Kish's 1 + (accounts a unit - 1) * correlation within units. Values that do not vary
    show nothing of that correlation, so it is then taken to be 1.
    """
    if (codes := unit_codes(units, len(values))) is None:
        return 1.0
    sizes, total = np.bincount(codes), float(values.var(ddof=1))
    residuals = values - (np.bincount(codes, values) / sizes)[codes]
    within = float(residuals @ residuals) / (len(values) - len(sizes))
    correlation = max(1 - within / total, 0) if total > 1e-18 else 1
    return 1 + (float(sizes[codes].mean()) - 1) * correlation


def welch_freedom(variances: Sequence[float], sizes: Sequence[float]) -> float:
    """Satterthwaite's degrees of freedom for a sum of the variances of means."""
    spread = sum(v**2 / (n - 1) for v, n in zip(variances, sizes, strict=True))
    return sum(variances) ** 2 / spread if spread else sum(sizes) - len(sizes)


@dataclass(frozen=True)
class Welch:
    """An estimate and its standard error, judged by t with so many degrees of `freedom`.

    If it is a sum of means, `terms` has each one's sign, value and variance.
    """

    estimate: float
    error: float
    freedom: float
    terms: Sequence[tuple[int, float, float]] = ()

    @classmethod
    def of(
        cls,
        means: Sequence[Mean],
        signs: Sequence[int],
        errors: Sequence[Floats] = (),
        least: float | None = None,
    ) -> "Welch":
        """A signed sum of means. Their `unit_errors` tell how far they share units.

        Sharing may raise the variance. It lowers it only if given the `least` that it may be.
        """
        values, variances, sizes = zip(*means, strict=True)
        variance, freedom = sum(variances), welch_freedom(variances, sizes)
        if len(errors) and (np.count_nonzero(errors, axis=0) > 1).any():
            covariance = np.square(np.dot(signs, errors)).sum() - np.square(errors).sum()
            variance = max(variance + float(covariance), variance if least is None else least)
            freedom = min(sizes) - 1
        terms = list(zip(signs, values, variances, strict=True))
        return cls(float(np.dot(signs, values)), math.sqrt(variance), freedom, terms)

    def capped(self, means: Sequence[Mean]) -> "Welch":
        """With no more freedom than the means' sizes would give if all units varied alike.

        A small sample that happens to vary little gets too much from Satterthwaite's formula.
        """
        sizes = [size for _, _, size in means]
        most = welch_freedom([1 / size for size in sizes], sizes)
        return replace(self, freedom=min(self.freedom, most))

    def limits(self, direction: Direction, level: float = 0.95) -> tuple[float, float]:
        """A limit is infinite on the side to which a one-sided test looks."""
        inside = (1 + level) / 2 if direction == "both" else level
        half = float(stdtrit(self.freedom, inside)) * self.error
        low = -math.inf if direction == "down" else self.estimate - half
        return low, math.inf if direction == "up" else self.estimate + half

    def share_limits(self, direction: Direction, level: float = 0.95) -> tuple[float, float]:
        """For means of shares, which are skewed. The limit on the side of the skew is moved out.

        See Johnson, "Modified t Tests and Confidence Intervals for Asymmetrical Populations". A
        few accounts cannot show their own skew, so it is taken to be that of a beta distribution.
        """
        low, high = self.limits(direction, level)
        if not self.error:
            return low, high
        third = sum(
            sign * 2 * variance**2 * (1 - 2 * mean) / max(mean * (1 - mean), math.sqrt(variance))
            for sign, mean, variance in self.terms
            if variance
        )
        t = min(self.estimate - low, high - self.estimate) / self.error
        moved = float(
            np.clip(third * (2 * t**2 + 1) / (6 * self.error**2), -self.error, self.error)
        )
        return low + min(moved, 0), high + max(moved, 0)

    def p(self, direction: Direction) -> float:
        t = self.estimate / max(self.error, 1e-12)
        below, above = float(stdtr(self.freedom, t)), float(stdtr(self.freedom, -t))
        return {"both": 2 * min(below, above), "up": above, "down": below}[direction]
