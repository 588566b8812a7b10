"""Sampling within bands of score, and weighting what came back labelled."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from stats.correction import LabelledSample
from stats.design import Flags, Floats

PER_ACCOUNT = 25

RARE = 0.15
"""A goal is rare if some arm has less than this share of its posts classified as on goal."""

# Neyman's allocation, for bands in which about 1%, 6% and 60% of the items are truly on goal.
_BOOST = np.array([1, 2, 4])


def score_cuts(scores: Floats, threshold: float) -> list[float]:
    """Three bands: above the threshold, the highest quarter of the rest, and all below."""
    rest = scores[scores <= threshold]
    return [float(np.quantile(rest, 0.75)) if len(rest) else threshold, threshold]


def bands(scores: Floats, cuts: Sequence[float]) -> NDArray[np.intp]:
    return np.searchsorted(cuts, scores)


def choose(band: NDArray[np.intp], size: int, rng: np.random.Generator) -> Flags:
    """A random sample within each band. With the same `rng`, a larger one holds every smaller."""
    keys, sizes = rng.random(len(band)), np.bincount(band, minlength=len(_BOOST))
    taken = np.minimum(sizes, 1)
    # Each further label goes to the band with the most boosted items for each label so far.
    claims = np.repeat(np.arange(len(sizes)), sizes - taken)
    so_far = np.concatenate([np.arange(1, items) for items in sizes])
    order = np.argsort(-(sizes * _BOOST)[claims] / (so_far + 0.5), kind="stable")
    taken += np.bincount(claims[order[: max(size - taken.sum(), 0)]], minlength=len(sizes))
    chosen = np.zeros(len(band), dtype=bool)
    for number, count in enumerate(taken):
        members = np.flatnonzero(band == number)
        chosen[members[np.argsort(keys[members])[:count]]] = True
    return chosen


def weigh(band: NDArray[np.intp], labelled: Flags) -> Floats:
    """The number of one account's items that each stands for; 0 for those without a label."""
    sizes, answered = np.bincount(band), np.bincount(band, labelled)
    return np.asarray(labelled * (sizes / np.maximum(answered, 1))[band])


def labelled_samples(
    accounts: Mapping[str, NDArray[np.intp]], labels: Floats, scores: Floats, band: NDArray[np.intp]
) -> dict[str, LabelledSample]:
    """Each account's weighted labels, given its rows. A label is NaN where there is none.

    A band in which an account has no label, as when its one item was answered "unsure", takes the
    mean label of that band over all accounts, which favours no arm.
    """
    labelled, samples = np.isfinite(labels) & np.isfinite(scores), {}
    for account, rows in accounts.items():
        rows = rows[np.isfinite(scores[rows])]
        if not labelled[rows].any():
            continue
        weights = weigh(band[rows], labelled[rows])
        drawn = rows[weights > 0]
        items = [np.column_stack([labels[drawn], scores[drawn], weights[weights > 0]])]
        for bare in sorted(set(band[rows].tolist()) - set(band[drawn].tolist())):
            own, others = scores[rows[band[rows] == bare]], labels[labelled & (band == bare)]
            label = others.mean() if len(others) else labels[labelled].mean()
            items.append(np.array([[label, own.mean(), len(own)]]))
        answers, predictions, weights = np.vstack(items).T
        samples[account] = LabelledSample(
            labels=answers,
            predictions=predictions,
            weights=weights,
            mean_prediction=float(scores[rows].mean()),
            items=len(rows),
        )
    return samples
