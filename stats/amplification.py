"""How many times more on-goal items the treated accounts were served."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv

from stats.design import Design, Floats, PermutationTest
from stats.inversion import Inversion, finite


@dataclass(frozen=True, kw_only=True)
class Amplification:
    """The ratio of the arms' mean rates, with an interval that agrees with the test.

    With no on-goal item in control there is no `ratio`. There is no `high` then, nor if the test
    looks only upwards, or has too few accounts to set one. A design that is not testable has no
    interval and no `test`. `above_controls` counts the treated accounts that passed every control.
    """

    treated_rate: float
    control_rate: float
    ratio: float | None
    low: float | None = None
    high: float | None = None
    test: PermutationTest | None = None
    above_controls: int | None = None


def amplification(
    hits: ArrayLike,
    items: ArrayLike,
    design: Design,
    *,
    rng: np.random.Generator,
    level: float = 0.95,
) -> Amplification:
    """Compare on-goal rates, given each account's `hits` out of its `items`.

    The p-value permutes accounts. The interval holds each ratio r for which that test finds no
    difference once the treated rates are divided by r; half an on-goal item is first added to
    each arm. Accounts that happen to be alike would give it no width, so it is widened to what
    the counts alone allow, unless that would contradict the test.
    """
    k, m = counts(hits, items, design)
    treated, rates = design.treated, k / m
    rate1, rate0 = design.means(rates)
    ratio = rate1 / rate0 if rate0 else None
    above = int((rates[treated] > rates[~treated].max()).sum())
    if not design.testable:
        return Amplification(
            treated_rate=rate1, control_rate=rate0, ratio=ratio, above_controls=above
        )

    inverted = Inversion.of_ratio(rates + 1 / m.sum(), design, rng=rng, level=level)
    seen = float(m[treated].sum()), float(m[~treated].sum())
    counted = inverted.agreeing(*_count_limits((rate1, rate0), seen, design.tail(level)))
    low, high = inverted.limits()
    return Amplification(
        treated_rate=rate1,
        control_rate=rate0,
        ratio=ratio,
        low=min(low, counted[0], math.inf if ratio is None else ratio) if rate1 else 0.0,
        high=None if ratio is None else finite(max(high, counted[1], ratio)),
        test=inverted.test,
        above_controls=above,
    )


def _count_limits(
    rates: tuple[float, float], items: tuple[float, float], tail: float
) -> tuple[float, float]:
    """Jeffreys' limits for the treated arm's share of all hits, as a ratio of rates."""
    hits = np.multiply(rates, items)
    # A binomial count varies less than a Poisson count, as if there were more of it.
    hits /= 1 - hits.sum() / (sum(items) + 1)
    shares = betaincinv(hits[0] + 0.5, hits[1] + 0.5, np.array([tail, 1 - tail]))
    low, high = (shares / (1 - shares) * items[1] / items[0]).tolist()
    return low, high


def counts(hits: ArrayLike, items: ArrayLike, design: Design) -> tuple[Floats, Floats]:
    k, m = design.per_account(hits, "hits"), design.per_account(items, "items")
    if (m <= 0).any() or (k < 0).any() or (k > m).any():
        raise ValueError("each account needs 0 <= hits <= items, and at least one item")
    return k, m


def welch_freedom(variances: Sequence[float], sizes: Sequence[float]) -> float:
    """Satterthwaite's degrees of freedom for a sum of the variances of means."""
    spread = sum(v**2 / (n - 1) for v, n in zip(variances, sizes, strict=True))
    return sum(variances) ** 2 / spread if spread else sum(sizes) - len(sizes)


def weighted_mean(values: Floats, weights: Floats) -> tuple[float, float, float]:
    """Two or more accounts' mean, its variance, and their effective number."""
    share = weights / weights.sum()
    n, mean = float(1 / (share @ share)), float(share @ values)
    return mean, float(share**2 @ (values - mean) ** 2) * n / max(n - 1, 1e-9), n
