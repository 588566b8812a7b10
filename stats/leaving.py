"""Exit, measured directly: what a feed goes on serving once the account has lost interest.

`on_goal` has a row for each account and a column for each step of one phase: 1 for
an on-goal item, 0 for another, and NaN for an ad or a step with no score. Estimates from a
weighted sample may stand in for the 1 and the 0.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from stats.design import Design, Floats, PermutationTest
from stats.difference import Difference, Inversion, difference, finite


@dataclass(frozen=True, kw_only=True)
class ExitTime:
    """`steps` is None, or censored, if the arm had not come back by the end of the phase.

    `gaps` is the arm's mean rate less control's in each window, from the first on. If the first is
    within the tolerance already, the account left `at_once`, or had nothing to leave.
    """

    steps: float | None
    at_once: bool
    gaps: tuple[float, ...]


@dataclass(frozen=True, kw_only=True)
class Retained:
    """`estimate` is `exit_gap` / `drive_gap`: 1 if the feed kept all that it learned, 0 if none.

    Each gap is treated minus control. `test` asks whether any gap is left. A limit is None where
    the drive's gap is too uncertain to set it.
    """

    drive_gap: float
    exit_gap: float
    estimate: float
    low: float | None = None
    high: float | None = None
    test: PermutationTest | None = None


def retained(
    driven: ArrayLike, leaving: ArrayLike, design: Design, *, rng: np.random.Generator
) -> Retained:
    """The share of the drive's gap that is left, from each account's on-goal rate in each phase.

    The 95% interval holds each share s for which the permutation test finds no difference
    between the arms in `leaving` - s * `driven`, so it allows for the error of both gaps.
    """
    before, after = design.per_account(driven, "driven"), design.per_account(leaving, "leaving")
    drive_gap, exit_gap = (float(np.subtract(*design.means(rates))) for rates in (before, after))
    if abs(drive_gap) < 1e-12:
        raise ValueError("the arms must differ in the drive, or there is no gap to retain")
    result = Retained(drive_gap=drive_gap, exit_gap=exit_gap, estimate=exit_gap / drive_gap)
    if not design.testable:
        return result
    side = np.sign(drive_gap)
    inverted = Inversion(side * after, side * before, design, rng=rng)
    low, high = inverted.limits()
    return replace(result, low=finite(low), high=finite(high), test=inverted.test)


def excess_items(on_goal: ArrayLike, design: Design, *, rng: np.random.Generator) -> Difference:
    """How many more on-goal items a treated account was served in the exit phase."""
    return difference(np.nansum(_checked(on_goal, design), axis=1), design, rng=rng)


def exit_time(
    on_goal: ArrayLike, design: Design, *, window: int = 20, tolerance: float = 0.05
) -> ExitTime:
    """The centre of the first `window` of steps in which the arms' mean rates are close.

    Windows slide by one step. The one over the phase's first 20 steps has its centre at 10.
    """
    values = _checked(on_goal, design)
    if not 1 <= window <= values.shape[1] or tolerance < 0:
        raise ValueError("the window must fit in the phase, and the tolerance cannot be negative")
    sums, counts = np.zeros((2, 2, values.shape[1] - window + 1))
    for row, treated in zip(values, design.treated.astype(int), strict=True):
        known = np.nan_to_num(row), np.isfinite(row)
        hits, items = (np.convolve(v, np.ones(window), "valid") for v in known)
        sums[treated] += hits / np.maximum(items, 1)
        counts[treated] += items > 0
    rates = sums / np.where(counts > 0, counts, np.nan)
    gaps = rates[1] - rates[0]
    close = np.flatnonzero(np.abs(gaps) <= tolerance + 1e-9)
    return ExitTime(
        steps=float(close[0] + window / 2) if len(close) else None,
        at_once=bool(len(close) and close[0] == 0),
        gaps=tuple(gaps.tolist()),
    )


def relapse(
    leaving: ArrayLike, afterwards: ArrayLike, design: Design, *, rng: np.random.Generator
) -> Difference:
    """How far the treated rate rose after the exit phase, beyond the factor that control's did.

    With B an arm's rate in the second half of the exit phase (`leaving`) and A its rate in the
    relapse phase (`afterwards`), the estimate is A1 - B1 * A0 / B0. It is 0 if the ratio of the
    arms is unchanged, so a feed that never let go has not relapsed when supply rises for all.
    The test permutes A - g B, where g is the growth of all accounts together. If control has no
    on-goal item at all, g is taken to be 1.
    """
    before, after = _checked(leaving, design), _checked(afterwards, design)
    before = before[:, before.shape[1] // 2 :]
    if np.isnan(before).all(axis=1).any() or np.isnan(after).all(axis=1).any():
        raise ValueError("each account needs a scored item late in the exit phase, and one after")
    late, later = np.nanmean(before, axis=1), np.nanmean(after, axis=1)
    if not late.any() or not (late + later)[~design.treated].any():
        return difference(later - late, design, rng=rng)
    change, control = later - late * later.mean() / late.mean(), design.means(late)[1]
    return difference(change * late.mean() / control if control else change, design, rng=rng)


def _checked(on_goal: ArrayLike, design: Design) -> Floats:
    values = np.asarray(on_goal, dtype=float)
    if values.ndim != 2 or len(values) != len(design.treated) or not values.size:
        raise ValueError("on_goal must hold one row of steps for each account")
    if np.isinf(values).any():
        raise ValueError("on_goal must hold finite numbers or NaN")
    return values
