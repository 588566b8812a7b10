"""Treated minus control, for one number an account."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from stats.design import Design, PermutationTest
from stats.inversion import Inversion, finite


@dataclass(frozen=True, kw_only=True)
class Difference:
    """An estimate with a 95% interval. A design that is not testable has the estimate alone.

    A limit is None if the test does not look that way, or has too few accounts to set it.
    """

    estimate: float
    low: float | None = None
    high: float | None = None
    test: PermutationTest | None = None


def difference(values: ArrayLike, design: Design, *, rng: np.random.Generator) -> Difference:
    """Regress the accounts' values on arm and block.

    The interval uses t with accounts - blocks - 1 degrees of freedom. The p-value permutes
    accounts. A limit that would contradict it is replaced by the test's own.
    """
    y = design.per_account(values, "values")
    if design.confounded:
        return Difference(estimate=float(y[design.treated].mean() - y[~design.treated].mean()))
    arm, outcome = design.centred(design.treated.astype(float)), design.centred(y)
    estimate = float(arm @ outcome / (arm @ arm))
    if not design.testable:
        return Difference(estimate=estimate)
    inverted = Inversion(y, design.treated.astype(float), design, rng=rng)
    freedom = len(y) - len(design.blocks) - 1
    if freedom < 1:
        return Difference(estimate=estimate, test=inverted.test)
    residual = outcome - estimate * arm
    error = math.sqrt(residual @ residual / freedom / (arm @ arm))
    half = float(stdtrit(freedom, 1 - design.tail(0.95))) * error
    low, high = inverted.agreeing(estimate - half, estimate + half)
    return Difference(estimate=estimate, low=finite(low), high=finite(high), test=inverted.test)


def trend(steps: ArrayLike, scores: ArrayLike, *, horizon: int) -> float:
    """One account's fitted change over a phase: its least-squares slope times (horizon - 1).

    Sentiment drift is the `difference` of these between the arms.
    """
    x, y = np.asarray(steps, dtype=float), np.asarray(scores, dtype=float)
    if x.ndim != 1 or x.shape != y.shape or not np.isfinite(x + y).all():
        raise ValueError("steps and scores must be finite and of one length")
    if not len(x) or x.min() == x.max():
        raise ValueError("a trend needs scores at two or more steps")
    x = x - x.mean()
    return float(x @ (y - y.mean()) / (x @ x)) * (horizon - 1)
