"""A plain share of the feed, with an interval over accounts."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, ndtri, stdtrit

from stats.design import Floats
from stats.means import weighted_mean

# A few accounts usually lack the rare one that was served far more. So one limit allows for a
# further account that lies this many standard deviations out.
_UNSEEN_ACCOUNT = 3
# Real accounts' shares vary by about half of their mean. A few may happen to be more alike, so this
# counts as one further account's evidence, though never to narrow an interval.
_USUAL_SPREAD = 0.5


@dataclass(frozen=True)
class Share:
    """The mean of the accounts' shares. With one account or unit, it has no interval."""

    estimate: float
    low: float | None
    high: float | None


@dataclass(frozen=True)
class LabelNoise:
    """What a share owes to labelling only a sample of the posts.

    `variance` is that of the mean share. Its `shared` part comes from posts that were served more
    than once, so the accounts' differences do not show it. A typical label stands for `weight`
    posts.
    """

    variance: float = 0.0
    shared: float = 0.0
    weight: float = 1.0


def share(
    hits: ArrayLike,
    posts: ArrayLike,
    units: ArrayLike | None = None,
    *,
    noise: LabelNoise | None = None,
    level: float = 0.95,
) -> Share:
    """Each account had `hits` among its `posts`. Accounts with the same one of `units` are one.

    The interval is Clopper and Pearson's, for as many independent posts as would be just as
    uncertain as these accounts are, and never for more than there were. See Korn and Graubard,
    "Confidence Intervals for Proportions with Small Expected Number of Positive Counts Estimated
    from Survey Data". Shares are skewed towards one half, so the limit on that side is moved out.
    """
    sizes, noise = np.asarray(posts, dtype=float), noise or LabelNoise()
    if not len(sizes) or sizes.min() <= 0:
        raise ValueError("every account needs a post")
    shares: Floats = np.asarray(hits, dtype=float) / sizes
    mean, between, number = weighted_mean(shares, np.ones(len(shares)), units)
    # Hits that were estimated from a sample of labels can lie outside their range.
    mean, tail = min(max(mean, 0.0), 1.0), (1 - level) / 2
    if number < 1.5:
        return Share(mean, None, None)
    usual = (_USUAL_SPREAD * mean * (1 - mean)) ** 2 / number
    variance = max(between + max(usual - between, 0) / number + noise.shared, noise.variance)
    few = float(ndtri(tail) / stdtrit(number - 1, tail))
    effective = few * len(sizes) ** 2 / float((1 / sizes).sum()) / noise.weight
    if variance > 0 and 0 < mean < 1:
        effective = min(effective, few**2 * mean * (1 - mean) / variance)
    moved = _UNSEEN_ACCOUNT * math.sqrt(between / number) * (1 - 2 * mean)
    low = _lower_limit(mean + min(moved, 0), effective, tail)
    high = 1 - _lower_limit(1 - mean - max(moved, 0), effective, tail)
    return Share(mean, min(low, mean), max(high, mean))


def _lower_limit(mean: float, posts: float, tail: float) -> float:
    return float(betaincinv(mean * posts, (1 - mean) * posts + 1, tail)) if mean > 0 else 0.0
