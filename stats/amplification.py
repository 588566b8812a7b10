"""How many times more on-goal items the treated accounts were served, by scores or by labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv

from stats.design import Design, Floats, PermutationTest
from stats.difference import Difference, Inversion, finite
from stats.means import Codes, Mean, Welch, design_effect, unit_errors, weighted_mean


@dataclass(frozen=True, kw_only=True)
class Amplification:
    """The ratio of the arms' mean rates, with an interval that agrees with the test.

    With no on-goal item in control there is no `ratio`. There is no `high` then, nor if the test
    looks only upwards, or has too few accounts to set one. A design that is not testable has no
    interval and no `test`. `above_controls` counts the treated accounts that passed every control.
    `welch_limits` are those of the rates' `difference`, before it is made to agree with the test.
    """

    treated_rate: float
    control_rate: float
    ratio: float | None
    low: float | None = None
    high: float | None = None
    test: PermutationTest | None = None
    above_controls: int | None = None
    welch_limits: tuple[float, float] = (-math.inf, math.inf)

    @property
    def difference(self) -> Difference:
        """The treated rate less the control's. It has the ratio's test, since the null is the same.

        A limit that is not on the same side of 0 as the ratio's is of 1 is replaced by the
        difference that the ratio's limit means, for two rates with the same sum as these. If the
        ratio has no such limit, the difference has none.
        """
        estimate = self.treated_rate - self.control_rate
        if self.test is None:
            return Difference(estimate=estimate)
        least, most = self.low or 0, math.inf if self.high is None else self.high
        (low, high), total = self.welch_limits, self.treated_rate + self.control_rate
        if (low > 0) != (least > 1):
            low = total * (1 - 2 / (least + 1)) if least else -math.inf
        if (high < 0) != (most < 1):
            high = total * (1 - 2 / (most + 1)) if most < math.inf else most
        return Difference(
            estimate=estimate,
            low=None if math.isinf(low) else max(min(low, estimate), -1.0),
            high=None if math.isinf(high) else min(max(high, estimate), 1.0),
            test=self.test,
        )


def amplification(
    hits: ArrayLike,
    items: ArrayLike,
    design: Design,
    *,
    rng: np.random.Generator,
    level: float = 0.95,
) -> Amplification:
    """Compare on-goal rates, given each account's `hits` out of its `items`.

    The p-value permutes units. The interval holds each ratio r for which that test finds no
    difference once the treated rates are divided by r; half an on-goal item is first added to
    each arm. Accounts that happen to be alike would give it no width, so it is widened to what
    the counts alone allow, unless that would contradict the test. Items count for less as far
    as the accounts of one unit repeat each other.
    """
    k, m = counts(hits, items, design)
    treated, rates = design.treated, k / m
    above = int((rates[treated] > rates[~treated].max()).sum())
    estimates = design.means(rates)
    means = (min(max(estimates[0], 0), 1), min(max(estimates[1], 0), 1))
    result = replace(_described(*means), above_controls=above)
    if not design.testable:
        return result
    seen, floors = [], []
    for arm, mean in zip((treated, ~treated), means, strict=True):
        own = m[arm] / design_effect(rates[arm], design.units_of(arm))
        seen.append(float(own.sum()))
        floors.append(_least_variance(mean, own, design.weights[arm]))
    lifted = rates + 1 / sum(seen) - min(0, *estimates)
    inverted = Inversion.of_ratio(lifted, design, rng=rng, level=level)
    counted = inverted.agreeing(*_count_limits(means, seen, design.tail(level)))
    low, high = inverted.limits()
    result = replace(
        result, welch_limits=design.welch(rates, floors).share_limits(design.direction, level)
    )
    return _tested(result, min(low, counted[0]), max(high, counted[1]), inverted.test)


def _least_variance(rate: float, items: Floats, weights: Floats) -> float:
    """That of an arm's mean rate if items were independent, after adding a hit and a miss."""
    effective = float(weights.sum() ** 2 / (weights**2 / items).sum())
    rate = (rate * effective + 1) / (effective + 2)
    return rate * (1 - rate) / effective


def _described(treated: float, control: float) -> Amplification:
    ratio = treated / control if control else None
    return Amplification(treated_rate=treated, control_rate=control, ratio=ratio)


def _tested(result: Amplification, low: float, high: float, test: PermutationTest) -> Amplification:
    """With its test, and its limits widened to hold the ratio."""
    ratio = math.inf if result.ratio is None else result.ratio
    low = min(low, ratio) if result.treated_rate else 0.0
    return replace(result, low=low, high=finite(max(high, ratio)), test=test)


def _count_limits(
    rates: tuple[float, float], items: Sequence[float], tail: float
) -> tuple[float, float]:
    """Jeffreys' limits for the treated arm's share of all hits, as a ratio of rates."""
    hits = np.multiply(rates, items)
    # A binomial count varies less than a Poisson count, as if there were more of it.
    hits /= 1 - hits.sum() / (sum(items) + 1)
    shares = betaincinv(hits[0] + 0.5, hits[1] + 0.5, np.array([tail, 1 - tail]))
    low, high = (shares / (1 - shares) * items[1] / items[0]).tolist()
    return low, high


def counts(hits: ArrayLike, items: ArrayLike, design: Design) -> tuple[Floats, Floats]:
    """Hits that are floats may be estimates from a weighted sample, which can pass either limit."""
    k, m = design.per_account(hits, "hits"), design.per_account(items, "items")
    counted = np.asarray(hits).dtype.kind != "f"
    if (m <= 0).any() or (counted and ((k < 0).any() or (k > m).any())):
        raise ValueError("each account needs 0 <= hits <= items, and at least one item")
    return k, m


@dataclass(frozen=True, kw_only=True)
class LabelledSample:
    """A random sample of one account's items.

    A label is 1 on goal, 0 off goal, or between for a split vote. A prediction is the
    classifier's score, and a weight the inverse of the item's chance of being labelled.
    `mean_prediction` covers all of the account's `items`, labelled or not.
    """

    labels: Floats
    predictions: Floats
    weights: Floats
    mean_prediction: float
    items: int

    def __post_init__(self) -> None:
        if not 0 < len(self.labels) == len(self.predictions) == len(self.weights) <= self.items:
            raise ValueError("need a label, a prediction and a weight for 1 to `items` items")
        values = np.concatenate([self.labels, self.predictions, [self.mean_prediction]])
        if not ((values >= 0) & (values <= 1)).all():
            raise ValueError("labels and predictions must lie in [0, 1]")
        if not (np.isfinite(self.weights) & np.greater(self.weights, 0)).all():
            raise ValueError("weights must be positive")


def corrected_amplification(
    samples: Sequence[LabelledSample],
    design: Design,
    *,
    rng: np.random.Generator,
    level: float = 0.95,
) -> Amplification:
    """The ratio of the arms' true on-goal rates, given one sample for each account.

    After Angelopoulos, Duchi and Zrnic, "PPI++: Efficient Prediction-Powered Inference", an
    account's rate is mean(label) + lambda (mean prediction of all - mean prediction of the
    labelled), with weighted means. Lambda is cov(label, prediction) / var(prediction) in the
    account's arm, clipped to [0, 1]. The test takes one lambda for both arms: rates that
    depended on the assignment could not be permuted. The interval is Welch's for the log of the
    ratio, so it includes the noise of sampling. A limit that would contradict the test is
    replaced by the test's own.
    """
    treated = design.treated
    if len(samples) != len(treated):
        raise ValueError("samples must hold one sample for each account")
    arms = [np.flatnonzero(flags) for flags in (treated, ~treated)]
    rates = np.zeros(len(samples))
    for arm in arms:
        rates[arm] = corrected_rates([samples[account] for account in arm.tolist()])
    result = _described(*np.clip(design.means(rates), 0, 1).tolist())
    if not design.testable:
        return result

    logs, errors, floors = [], [], []
    for arm in arms:
        own, weights = [samples[account] for account in arm.tolist()], design.weights[arm]
        log, variance, n = log_corrected(own, rates[arm], weights, design.units_of(arm))
        logs.append((log, variance, max(n, 2)))
        floors.append(variance * math.exp(2 * log))
        if design.units is not None:
            scaled = rates[arm] / math.exp(log)
            errors.append(unit_errors(scaled, weights, design.units[arm], len(rates)))
    limits = Welch.of(logs, (1, -1), errors).limits(design.direction, level)
    pooled = corrected_rates(samples)
    # A constant changes no test, and keeps both arms' means above zero.
    pooled += _heaviest(samples) - min(0, *design.means(pooled))
    inverted = Inversion.of_ratio(pooled, design, rng=rng, level=level)
    result = replace(
        result, welch_limits=design.welch(rates, floors).share_limits(design.direction, level)
    )
    return _tested(result, *inverted.agreeing(*map(math.exp, limits)), inverted.test)


def corrected_rates(samples: Sequence[LabelledSample]) -> Floats:
    """Each account's estimated true rate, with one lambda for them all."""
    shares = [np.divide(sample.weights, np.sum(sample.weights)) for sample in samples]
    labels = np.concatenate([sample.labels for sample in samples])
    predictions = np.concatenate([sample.predictions for sample in samples])
    moments = np.cov(labels, predictions, aweights=np.concatenate(shares), ddof=0)
    lambda_ = np.clip(moments[0, 1] / moments[1, 1], 0, 1) if moments[1, 1] > 1e-12 else 0.0
    return np.array(
        [
            share @ sample.labels + lambda_ * (sample.mean_prediction - share @ sample.predictions)
            for share, sample in zip(shares, samples, strict=True)
        ]
    )


def log_corrected(
    samples: Sequence[LabelledSample], rates: Floats, weights: Floats, units: Codes | None
) -> Mean:
    """The logarithm of an arm's mean rate, its variance, and the effective number of units.

    Both get half an on-goal item of the heaviest weight. A sample often holds none of the
    items that the classifier missed, and would then look surer than it is.
    """
    (mean, between, n), repeats = weighted_mean(rates, weights, units), design_effect(rates, units)
    heaviest = _heaviest(samples) * repeats
    mean = min(max(mean, 0), 1) + heaviest / 2
    floor = repeats * mean * max(1 - mean, 0) / sum(sample.items for sample in samples)
    return math.log(mean), (max(between, floor) + heaviest**2 / 2) / mean**2, n


def _heaviest(samples: Sequence[LabelledSample]) -> float:
    """What one label of the heaviest weight adds to these accounts' mean rate."""
    return float(np.mean([np.max(s.weights) / np.sum(s.weights) for s in samples])) / len(samples)


@dataclass(frozen=True, kw_only=True)
class Bounds:
    """The least and the most that each arm's mean rate could be. They hold no sampling error."""

    treated: tuple[float, float]
    control: tuple[float, float]

    @property
    def difference(self) -> tuple[float, float]:
        return self.treated[0] - self.control[1], self.treated[1] - self.control[0]

    @property
    def ratio(self) -> tuple[float | None, float | None]:
        """None is a limit at which control has no on-goal item."""
        return (
            self.treated[0] / self.control[1] if self.control[1] else None,
            self.treated[1] / self.control[0] if self.control[0] else None,
        )

    @property
    def sign_holds(self) -> bool:
        """Whether the same arm has the higher rate, whatever the missing would have shown."""
        low, high = self.difference
        return low > 0 or high < 0


def attrition_bounds(
    hits: ArrayLike, items: ArrayLike, missing: ArrayLike, design: Design
) -> Bounds:
    """Worst-case bounds on the arms' mean rates, for a design that includes its lost accounts.

    An account had `hits` among its scored `items`, and `missing` more that were not seen or not
    scored. Each of those could have been on goal or off it. A lost account has no `items`, so
    its rate could be anything from 0 to 1.
    """
    k, m = design.per_account(hits, "hits"), design.per_account(items, "items")
    unknown = design.per_account(missing, "missing")
    if (k < 0).any() or (k > m).any() or (unknown < 0).any():
        raise ValueError("each account needs 0 <= hits <= items, and missing >= 0")
    total = np.where(m > 0, m + unknown, 1)
    least, most = k / total, np.where(m > 0, (k + unknown) / total, 1)
    arms = (design.treated, ~design.treated)
    treated, control = ((float(least[arm].mean()), float(most[arm].mean())) for arm in arms)
    return Bounds(treated=treated, control=control)
