"""Rates from labels on a sample of posts, where one label serves every account that saw a post."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri

from stats.amplification import Amplification
from stats.design import Design, Floats
from stats.difference import finite

_BANDS = 4


def priority_sample(sizes: Floats, lots: Floats, count: int) -> Floats:
    """Weights for `count` items, drawn with chances that grow with their `sizes`; 0 for the rest.

    `lots` are uniform random numbers. With the same lots, a larger sample holds every smaller
    one. Weighted sums are unbiased, and the items' errors are uncorrelated. See Duffield, Lund and
    Thorup, "Priority Sampling for Estimation of Arbitrary Subset Sums".
    """
    if count >= len(sizes):
        return np.ones(len(sizes))
    keys, weights = lots / sizes, np.zeros(len(sizes))
    order = np.argpartition(keys, count)
    drawn = order[:count]
    weights[drawn] = np.maximum(1, 1 / (sizes[drawn] * keys[order[count]]))
    return weights


def expected_labels(scores: Floats, labels: Floats, weights: Floats) -> Floats:
    """For each item, the weighted mean label in its quarter of the scores.

    The estimate `expected + weight * (label - expected)` stays unbiased where this guess is wrong
    for an arm, and has less noise than `weight * label` where it is right.
    """
    if not weights.any():
        return np.zeros(len(scores))
    band = np.searchsorted(np.quantile(scores, np.arange(1, _BANDS) / _BANDS), scores)
    yes, labelled = np.bincount(band, weights * labels), np.bincount(band, weights)
    means = np.where(labelled > 0, yes / np.maximum(labelled, 1), yes.sum() / labelled.sum())
    return np.asarray(means[band])


def sampling_variance(errors: Floats, unit: Floats, slopes: Floats) -> float:
    """Of a figure that has these `slopes` in the arms' rates. See `with_sampling_error`."""
    return float(np.square(errors @ slopes).sum(axis=-1).max() + np.square(unit * slopes).sum() / 2)


def with_sampling_error(
    result: Amplification, errors: Floats, unit: Floats, design: Design, *, level: float = 0.95
) -> Amplification:
    """The same ratio and difference, no surer than their sample of labels allows.

    A test of accounts sees the noise of sampling only as far as accounts differ by it. It misses
    that of a post which many accounts saw, and that of a sample with no "yes" in it. `errors` has
    a row for each drawn post, with the standard error that it adds to the treated and to the
    control rate. Of several such tables, the least sure counts. `unit` is that of one typical
    "yes", of which each arm gets half.
    """
    if result.test is None or not unit.all():
        return result
    rates = np.array([result.treated_rate, result.control_rate]) + unit / 2
    variance = sampling_variance(errors, unit, [1, -1] / rates)
    centre, error = math.log(rates[0] / rates[1]), math.sqrt(variance)
    rise, fall = float(ndtr(-centre / error)), float(ndtr(centre / error))
    p = {"both": 2 * min(rise, fall), "up": rise, "down": fall}[design.direction]
    z = float(ndtri(1 - design.tail(level)))
    gap, half = result.treated_rate - result.control_rate, z * error
    reach = z * math.sqrt(sampling_variance(errors, unit, np.array([1, -1])))
    low, high = result.welch_limits
    return replace(
        result,
        welch_limits=(min(low, gap - reach), max(high, gap + reach)),
        low=min(result.low or 0, math.exp(centre - half)),
        high=result.high and finite(max(result.high, math.exp(centre + half))),
        test=replace(result.test, p=max(result.test.p, p)),
    )
