"""Whether an effect changed over a series of audits. Nothing was randomised between them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import fdtrc, stdtr, stdtrit

from stats.confirming import sampling_variance
from stats.design import Design, Floats
from stats.groups import explaining_false_positives, log_rate
from stats.means import unit_codes, welch_freedom

Scale = Literal["ratio", "difference"]

# Beyond this, exp() overflows.
_LARGEST_LOG = 700.0


@dataclass(frozen=True)
class _Scaled:
    """An effect as a difference, or as the logarithm of a ratio.

    `plain` is not finite if a rate is 0. Tests use `centre`, in which each arm of a ratio has half
    an item more. `errors` has what each account adds to its error.
    """

    plain: float
    centre: float
    variance: float
    freedom: float
    errors: Floats


class Effect:
    """One audit: its treated arm against its control, or with no `design` one arm's share.

    A lone arm gives its `units` here. `names` say who took part, so that those who come again in
    another audit are known. Each is one name for every account: its own, say, or its phone's.
    `sampling` is the error of labels, as `with_sampling_error` takes it, for one arm or two.
    """

    def __init__(
        self,
        hits: ArrayLike,
        items: ArrayLike,
        design: Design | None = None,
        *,
        units: ArrayLike | None = None,
        names: Sequence[Sequence[str]] = (),
        sampling: tuple[Floats, Floats] | None = None,
    ) -> None:
        k, m = np.asarray(hits, dtype=float), np.asarray(items, dtype=float)
        weights = design.weights if design else np.ones(len(k))
        codes = design.units if design else unit_codes(units, len(k))
        self.names, self._sampling = names, sampling
        self.rates, self.logs, errors = [], [], []
        for arm in (design.treated, ~design.treated) if design else (weights > 0,):
            used = arm & (weights > 0)
            share = used * weights / weights[used].sum()
            rate = float(share @ (k / m))
            own_units = None if codes is None else codes[used]
            self.rates.append(max(rate, 0.0))
            self.logs.append(log_rate(k[used], m[used], weights[used], own_units))
            errors.append(share * (k / m - rate) / math.sqrt(max(1 - share @ share, 1e-9)))
        self._errors = np.array(errors)
        several = min(n for _, _, n in self.logs) > 1
        self.testable = several and (design is None or design.testable)

    def on(self, scale: Scale) -> _Scaled:
        logs, variances, sizes = np.array(self.logs).T
        signs, lifted = np.array([1, -1][: len(logs)]), np.exp(logs)
        if scale == "ratio":
            with np.errstate(divide="ignore", invalid="ignore"):
                plain, centre, slopes = signs @ np.log(self.rates), signs @ logs, signs / lifted
        else:
            plain = centre = signs @ self.rates
            slopes, variances = signs, variances * lifted**2
        variance = float(variances.sum())
        if self._sampling:
            variance = max(variance, sampling_variance(*self._sampling, slopes))
        freedom = welch_freedom(variances.tolist(), sizes.tolist()) if self.testable else 0
        return _Scaled(float(plain), float(centre), variance, freedom, slopes @ self._errors)


@dataclass(frozen=True, kw_only=True)
class Change:
    """How the effect changes when x grows by 1: so many times, or by so much, with a 95% interval.

    `first` and `last` are the fitted effects at the least and the greatest x. The estimate is the
    audits' effects summed with `weights`, and `misfit` is the sum of their squared distances from
    the fit. There is no interval and no `p` if an audit has too few units. It `allows_for_time` if
    it holds beyond these very occasions. `explained_by` is as in `GroupRatio`.
    """

    estimate: float
    first: float
    last: float
    weights: Floats
    misfit: float
    allows_for_time: bool
    low: float | None = None
    high: float | None = None
    p: float | None = None
    explained_by: float | None = None


def change(
    effects: Sequence[Effect], x: ArrayLike, occasions: ArrayLike, scale: Scale = "ratio"
) -> Change:
    """Fit a line to the effects. `x` is their time for a trend, or 0 and 1 for before and after.

    Audits of the same one of `occasions` share whatever was special about that time, so they count
    as one. Each occasion has the same weight: weights from estimated variances would favour the
    audits that happened to find little. Two errors are worked out, and the wider interval stands.

    - The accounts' error, with Welch's degrees of freedom. It grows where accounts that come again
      carry their errors from one audit to the next, and never shrinks for that.
    - With three or more occasions, that error plus the effect's own variance from time to time.
      This is Hedges' estimate from the scatter about the line, judged by t with the occasions
      less two degrees of freedom, after Knapp and Hartung.
    """
    scaled = [effect.on(scale) for effect in effects]
    plain, centres, variances, freedoms = np.array(
        [(one.plain, one.centre, one.variance, one.freedom) for one in scaled]
    ).T
    codes = np.unique(np.asarray(occasions), return_inverse=True)[1]
    pooling = np.equal.outer(np.arange(codes.max() + 1), codes) / np.bincount(codes)[:, None]
    places = pooling @ np.asarray(x, dtype=float)
    if not np.ptp(places) > 0:
        raise ValueError("x must differ between the occasions")
    places -= places.mean()
    slope = places / (places @ places)
    fitting = 1 / len(places) + np.outer(places, slope)
    weights, ends = slope @ pooling, fitting[[places.argmin(), places.argmax()]] @ pooling
    misfit = float(np.square((np.eye(len(places)) - fitting) @ pooling @ centres).sum())

    def natural(value: float) -> float:
        return math.exp(min(value, _LARGEST_LOG)) if scale == "ratio" else float(value)

    defined, spare = bool(np.isfinite(plain).all()), len(places) - 2
    shown = plain if defined else centres
    estimate = natural(weights @ shown)
    first, last = map(natural, ends @ shown)
    fit = Change(
        estimate=estimate,
        first=first,
        last=last,
        weights=weights,
        misfit=misfit,
        allows_for_time=spare > 0,
    )
    if not all(effect.testable for effect in effects):
        return fit
    parts = weights**2 * variances
    variance = float(parts.sum()) + _carried_over(effects, scaled, weights)
    # However often the same accounts come, they give only one arm's degrees of freedom.
    of_one_arm = np.mean([min(n for _, _, n in effect.logs) - 1 for effect in effects])
    doubt = parts**2 @ (1 / freedoms) + (variance**2 - parts.sum() ** 2) / of_one_arm
    errors = [(variance, variance**2 / doubt if doubt else freedoms.sum())]
    if spare:
        expected = (1 - fitting.diagonal()) @ pooling**2 @ variances
        errors.append((variance + (misfit - expected) / spare * (slope @ slope), spare))
    centre, half, p = float(weights @ centres), 0.0, 0.0
    for own, freedom in errors:
        error = math.sqrt(max(own, 1e-30))
        half = max(half, float(stdtrit(freedom, 0.975)) * error)
        p = max(p, 2 * float(stdtr(freedom, -abs(centre) / error)))
    return replace(
        fit,
        low=min(natural(centre - half), estimate),
        high=max(natural(centre + half), estimate),
        p=p,
        explained_by=_explained_by(effects, ends) if scale == "ratio" else None,
    )


def _carried_over(effects: Sequence[Effect], scaled: Sequence[_Scaled], weights: Floats) -> float:
    """What covariances between audits add to the variance of their weighted sum, if anything."""
    errors = np.concatenate([w * one.errors for w, one in zip(weights, scaled, strict=True)])
    audits = np.repeat(np.arange(len(scaled)), [len(one.errors) for one in scaled])
    most = 0.0
    for names in zip(*(effect.names for effect in effects), strict=True):
        who = np.unique(np.concatenate(names), return_inverse=True)[1]
        each_time = np.unique(who * len(scaled) + audits, return_inverse=True)[1]
        together, apart = np.bincount(who, errors), np.bincount(each_time, errors)
        most = max(most, float(together @ together - apart @ apart))
    return most


def _explained_by(effects: Sequence[Effect], ends: Floats) -> float | None:
    """For the arms' fitted rates at the two `ends` of the line."""
    if len(effects[0].rates) < 2:
        return None
    rates, cells = [], []
    for weights in ends:
        for arm in (1, 0):
            logs, variances, sizes = np.array([effect.logs[arm] for effect in effects]).T
            plain, parts = np.array([e.rates[arm] for e in effects]), weights**2 * variances
            rates.append(math.exp(weights @ (np.log(plain) if plain.all() else logs)))
            freedom = welch_freedom(parts.tolist(), sizes.tolist())
            cells.append((float(weights @ logs), float(parts.sum()), freedom + 1))
    return explaining_false_positives(rates, cells)


def heterogeneity(effects: Sequence[Effect]) -> float | None:
    """The p that all audits had the same ratio, by Welch's analysis of variance."""
    if not all(effect.testable for effect in effects):
        return None
    scaled = (effect.on("ratio") for effect in effects)
    centres, variances, freedoms = np.array([(s.centre, s.variance, s.freedom) for s in scaled]).T
    k, weights = len(effects), 1 / np.maximum(variances, 1e-30)
    spread = weights @ (centres - np.average(centres, weights=weights)) ** 2 / (k - 1)
    doubt = ((1 - weights / weights.sum()) ** 2 / freedoms).sum() / (k**2 - 1)
    return float(fdtrc(k - 1, 1 / (3 * doubt), spread / (1 + 2 * (k - 2) * doubt)))
