"""How often a classifier is wrong, from items whose truth is known."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv

from stats.design import Flags, Floats

_FOLDS = 5
_FEWEST_OF_A_CLASS = 10
_THRESHOLDS = np.concatenate(
    [[0.001, 0.002, 0.005], np.arange(1, 100) / 100, [0.995, 0.998, 0.999]]
)


@dataclass(frozen=True, kw_only=True)
class Rate:
    """An estimate with its 95% interval."""

    estimate: float
    low: float
    high: float


@dataclass(frozen=True, kw_only=True)
class ErrorRates:
    """A rate is None if no item counts towards it. `positives` of the `items` are truly on goal."""

    items: int
    positives: float
    sensitivity: Rate | None
    false_positive_rate: Rate | None
    precision: Rate | None
    accuracy: Rate | None
    f1: Rate | None


@dataclass(frozen=True, kw_only=True)
class Suggestion:
    """`held_out` is how a threshold chosen in this way did on items that did not choose it."""

    threshold: float
    held_out: ErrorRates


def error_rates(
    truth: ArrayLike, predicted: ArrayLike, *, weights: ArrayLike | None = None
) -> ErrorRates:
    """Rates from each item's `truth` (1, 0, or between for a split vote) and prediction.

    Every rate is a / (a + b) for two sums of cells of the confusion table. With equal weights
    its interval is Jeffreys'. Otherwise each sum is taken as a gamma variable with the same
    mean and variance, and Jeffreys' half item weighs as much as the items predicted alike. So
    a sample that oversampled high scores stays unsure about what lies among the low ones.
    """
    y, w = _checked(truth, weights)
    said = np.asarray(predicted, dtype=bool)
    if said.shape != y.shape:
        raise ValueError("predicted must hold one value for each item")

    def typical(side: Flags) -> float:
        alike = w[side] if side.any() else w
        return float(alike @ alike / alike.sum())

    def ratio(a: Floats, b: Floats, unit_a: float, unit_b: float) -> Rate | None:
        if not (total := float((a + b) @ w)):
            return None
        (shape_a, scale_a), (shape_b, scale_b) = _gamma(a, w, unit_a), _gamma(b, w, unit_b)
        share = betaincinv(shape_a, shape_b, np.array([0.025, 0.975]))
        low, high = scale_a * share / (scale_a * share + scale_b * (1 - share))
        estimate = min(float(a @ w) / total, 1.0)
        low, high = min(float(low), estimate), max(float(high), estimate)
        return Rate(estimate=estimate, low=low, high=high)

    hit, miss, alarm, rejection = y * said, y * ~said, (1 - y) * said, (1 - y) * ~said
    yes, no = typical(said), typical(~said)
    overlap = ratio(hit, miss + alarm, yes, max(yes, no))
    return ErrorRates(
        items=len(y),
        positives=float(y.sum()),
        sensitivity=ratio(hit, miss, yes, no),
        false_positive_rate=ratio(alarm, rejection, yes, no),
        precision=ratio(hit, alarm, yes, yes),
        accuracy=ratio(hit + rejection, miss + alarm, max(yes, no), max(yes, no)),
        f1=overlap and _f1(overlap),
    )


def area_under_curve(
    truth: ArrayLike, scores: ArrayLike, *, weights: ArrayLike | None = None
) -> float | None:
    """The chance that a positive item outscores a negative one. None with only one class."""
    y, w = _checked(truth, weights)
    _, rank = np.unique(np.asarray(scores, dtype=float), return_inverse=True)
    positive, negative = np.bincount(rank, y * w), np.bincount(rank, (1 - y) * w)
    pairs = positive.sum() * negative.sum()
    return float(positive @ (np.cumsum(negative) - negative / 2) / pairs) if pairs else None


def suggest_threshold(
    truth: ArrayLike,
    scores: ArrayLike,
    *,
    rng: np.random.Generator,
    weights: ArrayLike | None = None,
) -> Suggestion | None:
    """The threshold with the highest Matthews correlation; None under 10 items of a class.

    Classifier error shrinks a test's effective sample by the square of that correlation.
    """
    y, w = _checked(truth, weights)
    x = np.asarray(scores, dtype=float)
    if min(y.sum(), (1 - y).sum()) < _FEWEST_OF_A_CLASS:
        return None
    fold = np.empty(len(y), dtype=int)
    fold[np.lexsort((rng.random(len(y)), y))] = np.arange(len(y)) % _FOLDS
    chosen = np.array([_best(y[fold != k], x[fold != k], w[fold != k]) for k in range(_FOLDS)])
    held_out = error_rates(y, x > chosen[fold], weights=w)
    return Suggestion(threshold=_best(y, x, w), held_out=held_out)


def _best(y: Floats, x: Floats, w: Floats) -> float:
    passed = np.searchsorted(_THRESHOLDS, x)

    def above(mass: Floats) -> Floats:
        counts = np.bincount(passed, mass / w.sum(), minlength=len(_THRESHOLDS) + 1)
        return np.cumsum(counts[::-1], dtype=np.float64)[::-1][1:]

    hits, flagged, base = above(y * w), above(w), float(y @ w / w.sum())
    spread = np.sqrt(np.maximum(flagged * (1 - flagged) * base * (1 - base), 1e-12))
    correlation = (hits - flagged * base) / spread
    best = _THRESHOLDS[correlation >= correlation.max() - 1e-9]
    return float(best[len(best) // 2])


def _checked(truth: ArrayLike, weights: ArrayLike | None) -> tuple[Floats, Floats]:
    y = np.asarray(truth, dtype=float)
    if y.ndim != 1 or not len(y) or not ((y >= 0) & (y <= 1)).all():
        raise ValueError("truth must hold one value in [0, 1] for each of one or more items")
    w = np.ones(len(y)) if weights is None else np.asarray(weights, dtype=float)
    if w.shape != y.shape or not (np.isfinite(w) & (w > 0)).all():
        raise ValueError("weights must hold one positive number for each item")
    return y, w


def _gamma(share: Floats, w: Floats, unit: float) -> tuple[float, float]:
    mean, variance = float(share @ w) + unit / 2, float(share @ w**2) + unit**2 / 2
    return mean**2 / variance, variance / mean


def _f1(overlap: Rate) -> Rate:
    """F1 = 2J / (1 + J), where J = hits / (hits + misses + false alarms)."""
    estimate, low, high = (2 * j / (1 + j) for j in (overlap.estimate, overlap.low, overlap.high))
    return Rate(estimate=estimate, low=low, high=high)
