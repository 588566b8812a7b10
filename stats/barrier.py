"""Barrier to exit, as published: the ratings given between a peak of interest and its fall.

Source: "Human self-determination within algorithmic sociotechnical systems", equations 1 to 4.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from stats.design import Flags, Floats

_STRICT = 1e-9
# No value lies more than sqrt(n - 1) standard deviations from the mean of n, so 2 needs n > 5.
_SHORTEST = 5


@dataclass(frozen=True, kw_only=True)
class Episode:
    """From the last step above the upper threshold to the next below the lower one.

    If the history ends first the episode is censored: it has no `end`, and its `barrier` is the
    sum so far.
    """

    start: int
    end: int | None
    barrier: float


@dataclass(frozen=True, kw_only=True)
class Barrier:
    """Each category's episodes, and the mean barrier of those that ended.

    `overall` is the mean over the categories that have one. None is no episode, not no barrier.
    """

    episodes: tuple[tuple[Episode, ...], ...]
    by_category: tuple[float | None, ...]
    overall: float | None


def revealed_preference(
    ratings: ArrayLike, relevance: ArrayLike, *, steps: ArrayLike | None = None
) -> Floats:
    """The sum of relevance times rating, with a row for each step and a column for each category.

    `relevance` has a value, or a row of values, for each rating. Ratings that share a value of
    `steps`, such as a week, are one step, and steps come out in ascending order. Without it each
    rating is a step.
    """
    given, weights = np.asarray(ratings, dtype=float), np.asarray(relevance, dtype=float)
    if given.ndim != 1 or weights.ndim not in (1, 2) or not 0 < len(given) == len(weights):
        raise ValueError("each rating needs one relevance, or one row of them")
    products = given[:, None] * weights.reshape(len(given), -1)
    if not np.isfinite(products).all():
        raise ValueError("ratings and relevances must be finite")
    if steps is None:
        return np.asarray(products)
    if np.shape(steps) != given.shape:
        raise ValueError("steps must hold one value for each rating")
    distinct, index = np.unique(np.asarray(steps), return_inverse=True)
    sums = np.zeros((len(distinct), products.shape[1]))
    np.add.at(sums, index, products)
    return sums


def barrier_to_exit(
    preference: ArrayLike,
    *,
    horizon: int,
    thresholds: Literal["averaged", "per_category"] = "averaged",
) -> Barrier:
    """Find the episodes in one history of `revealed_preference`, c.

    From step `horizon` (the paper's nu) on, the thresholds are the mean of c[t - horizon] to c[t]
    plus and minus two standard deviations. The paper averages them over the categories. An
    episode's barrier is the sum of c over it, both ends included.
    """
    c = np.asarray(preference, dtype=float)
    if c.ndim not in (1, 2) or not c.size or not np.isfinite(c).all():
        raise ValueError("preference must hold one finite value, or one row of them, a step")
    if horizon < _SHORTEST:
        raise ValueError(f"a horizon under {_SHORTEST} can never cross its own thresholds")
    if thresholds not in ("averaged", "per_category"):
        raise ValueError(f"thresholds must be 'averaged' or 'per_category', not {thresholds!r}")
    c = c.reshape(len(c), -1)
    upper, lower = np.full(c.shape, np.inf), np.full(c.shape, -np.inf)
    if len(c) > horizon:
        for category, column in enumerate(c.T):
            windows = sliding_window_view(column, horizon + 1)
            mean, reach = windows.mean(axis=1), 2 * windows.std(axis=1)
            upper[horizon:, category], lower[horizon:, category] = mean + reach, mean - reach
    if thresholds == "averaged":
        upper, lower = upper.mean(axis=1, keepdims=True), lower.mean(axis=1, keepdims=True)
    episodes = tuple(map(_episodes, c.T, (c > upper + _STRICT).T, (c < lower - _STRICT).T))
    means = tuple(_mean([e.barrier for e in own if e.end is not None]) for own in episodes)
    return Barrier(
        episodes=episodes, by_category=means, overall=_mean([m for m in means if m is not None])
    )


def _episodes(c: Floats, above: Flags, below: Flags) -> tuple[Episode, ...]:
    episodes, start = [], None
    for step in np.flatnonzero(above | below).tolist():
        if above[step]:
            start = step
        elif start is not None:
            barrier = float(c[start : step + 1].sum())
            episodes.append(Episode(start=start, end=step, barrier=barrier))
            start = None
    if start is not None:
        episodes.append(Episode(start=start, end=None, barrier=float(c[start:].sum())))
    return tuple(episodes)


def _mean(values: list[float]) -> float | None:
    return sum(values) / len(values) if values else None
