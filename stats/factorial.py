"""The interaction of two factors, in the four cells of two levels by two.

It is what `group_ratio` and `group_difference` give with one factor's levels as the groups. They
do not permute accounts: that would test that neither factor does anything, and find an interaction
where there are only main effects. Cells are in their order: the first level's control and treated
accounts, and then those of the level that is `in_group`.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from stats.design import Design, Floats
from stats.difference import finite
from stats.groups import SIGNS, Cells, GroupDifference, GroupRatio

_Z = float(ndtri(0.975))


def cell_weights(treated: ArrayLike, in_group: ArrayLike, labs: ArrayLike | None) -> Floats:
    """A row for each cell, with each account's share in its mean. Confounded cells have none."""
    design = Design(treated)
    shares = np.zeros((4, len(design.treated)))
    for row, (members, weights, *_) in zip(shares, Cells(design, in_group, labs).each, strict=True):
        row[members] = weights / weights.sum()
    return shares


def sampled_ratio(result: GroupRatio, rates: Floats, errors: Floats, unit: Floats) -> GroupRatio:
    """No surer than its labels allow. `errors` and `unit` are as in `with_sampling_error`."""
    if result.p is None or not unit.all():
        return result
    lifted = np.maximum(rates, 0) + unit / 2
    low, high, p = _normal(float(np.log(lifted) @ SIGNS), errors / lifted, unit / lifted)
    return replace(
        result,
        low=min(result.low or 0, math.exp(low)),
        high=result.high and finite(max(result.high, math.exp(high))),
        p=max(result.p, p),
    )


def sampled_difference(result: GroupDifference, errors: Floats, unit: Floats) -> GroupDifference:
    """Likewise in points."""
    if result.p is None or not unit.all():
        return result
    assert result.estimate is not None
    low, high, p = _normal(result.estimate, errors, unit)
    limits = low, high, result.low or 0, result.high or 0
    return replace(result, low=min(limits), high=max(limits), p=max(result.p, p))


def _normal(centre: float, errors: Floats, unit: Floats) -> tuple[float, float, float]:
    """The 95% limits and p. The error of a post that all four cells saw alike cancels out."""
    error = math.sqrt(np.square(errors @ SIGNS).sum(axis=-1).max() + unit @ unit / 2)
    return centre - _Z * error, centre + _Z * error, 2 * float(ndtr(-abs(centre) / error))
