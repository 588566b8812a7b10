"""Whether the arms began alike, when they parted, and how long accounts took to reach a goal."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from stats.design import Design, PermutationTest
from stats.difference import Difference, difference


@dataclass(frozen=True, kw_only=True)
class Onset:
    """`first` is the earliest bin in which the arms differ, if there is one.

    `t` and `p` have an entry for each bin, and `p` allows for all the bins. `test` asks whether
    any bin differs. A design that is not testable has none of these.
    """

    first: int | None = None
    t: tuple[float, ...] = ()
    p: tuple[float, ...] = ()
    test: PermutationTest | None = None


@dataclass(frozen=True, kw_only=True)
class TimeToGoal:
    """Each pair is (treated, control). The `means` weigh blocks as their `difference` does."""

    means: tuple[float, float]
    arrived: tuple[int, int]
    accounts: tuple[int, int]
    difference: Difference


def onset(
    bins: ArrayLike, design: Design, *, rng: np.random.Generator, alpha: float = 0.05
) -> Onset:
    """Find the first bin in which the arms differ. `bins` has a row of bin means an account.

    Each bin's t, from a regression on arm and block, is judged against the permutation
    distribution of the largest |t| in any bin. NaN marks a bin in which an account has no score;
    it takes the mean of its block, which favours neither arm.
    """
    values = np.array(bins, dtype=float)
    if values.ndim != 2 or len(values) != len(design.treated) or not values.size:
        raise ValueError("bins must hold one row of means for each account")
    if np.isinf(values).any():
        raise ValueError("bins must hold finite means, or NaN where there is none")
    if not design.testable:
        return Onset()
    for block in design.blocks:
        known = np.isfinite(values[block])
        means = np.nansum(values[block], axis=0) / np.maximum(known.sum(axis=0), 1)
        values[block] = np.where(known, values[block] - means, 0)
    arm = design.centred(design.treated.astype(float))
    size = np.sqrt((values**2).sum(axis=0) * (arm @ arm))
    # Every bin has the same degrees of freedom, so the largest |t| is the largest |correlation|.
    scaled = values / np.where(size > 1e-12, size, np.inf)
    r = design.treated @ scaled
    tests = design.test_columns(scaled, rng=rng)
    freedom = max(sum(design.unit_counts) - len(design.strata) - 1, 1)
    return Onset(
        first=next((index for index, test in enumerate(tests) if test.p <= alpha), None),
        t=tuple((r * np.sqrt(freedom / np.maximum(1 - r**2, 1e-12))).tolist()),
        p=tuple(test.p for test in tests),
        test=min(tests, key=lambda test: test.p),
    )


@dataclass(frozen=True, kw_only=True)
class Balance:
    """The arms' means of each measure. `alike` is None if the design is not testable.

    True means that no difference was shown, which few accounts make easy.
    """

    treated: tuple[float, ...]
    control: tuple[float, ...]
    alike: bool | None
    test: PermutationTest | None


def balance(
    before: ArrayLike, design: Design, *, rng: np.random.Generator, alpha: float = 0.05
) -> Balance:
    """Test whether the arms differed before treatment, in any of one or more measures.

    `before` has a value, or a row of values, an account. The statistic is the largest |t|.
    """
    values = np.asarray(before, dtype=float)
    if values.ndim not in (1, 2) or not values.size:
        raise ValueError("before must hold one value, or one row of values, an account")
    values = values.reshape(len(values), -1)
    for column in values.T:
        design.per_account(column, "before")
    test = onset(values, design, rng=rng).test
    return Balance(
        treated=tuple(values[design.treated].mean(axis=0).tolist()),
        control=tuple(values[~design.treated].mean(axis=0).tolist()),
        alike=None if test is None else test.p > alpha,
        test=test,
    )


def arrival(on_goal: ArrayLike, *, after: int = 100, hits: int = 4, last: int = 10) -> int | None:
    """How many items an account had seen when it first met AutoLike's goal; None if never.

    The goal is met once there have been `after` items, and `hits` of the `last` were on goal.
    Chance often meets it, so apply it to control accounts too.
    """
    flags = np.asarray(on_goal)
    if flags.ndim != 1 or ((flags != 0) & (flags != 1)).any():
        raise ValueError("on_goal must hold one true or false value an item")
    if not 1 <= hits <= last or after < 0:
        raise ValueError("the goal needs 1 <= hits <= last, and after >= 0")
    totals = np.cumsum(flags, dtype=np.int64)
    recent = totals - np.r_[np.zeros(last, dtype=np.int64), totals][: len(totals)]
    start = max(after - 1, 0)
    met = np.flatnonzero(recent[start:] >= hits)
    return int(start + met[0] + 1) if len(met) else None


def time_to_goal(
    times: ArrayLike, design: Design, *, horizon: float, rng: np.random.Generator
) -> TimeToGoal:
    """Compare the arms' means of min(time, horizon). None, NaN or infinity is never arriving.

    Averaging only the accounts that arrived would flatter the arm in which few did.
    """
    given = np.asarray(times, dtype=float)
    if horizon <= 0 or (given < 0).any():
        raise ValueError("the horizon must be positive, and no time negative")
    capped = design.per_account(np.fmin(given, horizon), "times")
    treated, control, arrived = design.treated, ~design.treated, given <= horizon
    return TimeToGoal(
        means=design.means(capped),
        arrived=(int(arrived[treated].sum()), int(arrived[control].sum())),
        accounts=(int(treated.sum()), int(control.sum())),
        difference=difference(capped, design, rng=rng),
    )
