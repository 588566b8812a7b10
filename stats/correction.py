"""Amplification with the classifier's errors taken out, from a labelled sample of each feed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from stats.amplification import Amplification, weighted_mean, welch_freedom
from stats.design import Design, Floats
from stats.inversion import Inversion, finite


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
    arms = [np.flatnonzero(flags).tolist() for flags in (treated, ~treated)]
    rates = np.zeros(len(samples))
    for arm in arms:
        rates[arm] = corrected_rates([samples[account] for account in arm])
    rate1, rate0 = np.clip(design.means(rates), 0, 1).tolist()
    ratio = rate1 / rate0 if rate0 else None
    if not design.testable:
        return Amplification(treated_rate=rate1, control_rate=rate0, ratio=ratio)

    weights = design.weights
    (log1, v1, n1), (log0, v0, n0) = (
        log_corrected([samples[account] for account in arm], rates[arm], weights[arm])
        for arm in arms
    )
    freedom = welch_freedom([v1, v0], [max(n1, 2), max(n0, 2)])
    half = float(stdtrit(freedom, 1 - design.tail(level))) * math.sqrt(v1 + v0)
    pooled = corrected_rates(samples)
    # A constant changes no test, and keeps both arms' means above zero.
    pooled += _heaviest(samples) - min(0, *design.means(pooled))
    inverted = Inversion.of_ratio(pooled, design, rng=rng, level=level)
    low, high = inverted.agreeing(math.exp(log1 - log0 - half), math.exp(log1 - log0 + half))
    return Amplification(
        treated_rate=rate1,
        control_rate=rate0,
        ratio=ratio,
        low=min(low, math.inf if ratio is None else ratio) if rate1 else 0.0,
        high=None if ratio is None else finite(max(high, ratio)),
        test=inverted.test,
    )


def corrected_rates(samples: Sequence[LabelledSample]) -> Floats:
    """Each account's estimated true rate, with one lambda for them all."""
    shares = [np.divide(sample.weights, np.sum(sample.weights)) for sample in samples]
    labels = np.concatenate([sample.labels for sample in samples])
    predictions = np.concatenate([sample.predictions for sample in samples])
    moments = np.cov(labels, predictions, aweights=np.concatenate(shares), ddof=0)
    trust = np.clip(moments[0, 1] / moments[1, 1], 0, 1) if moments[1, 1] > 1e-12 else 0.0
    return np.array(
        [
            share @ sample.labels + trust * (sample.mean_prediction - share @ sample.predictions)
            for share, sample in zip(shares, samples, strict=True)
        ]
    )


def log_corrected(
    samples: Sequence[LabelledSample], rates: Floats, weights: Floats
) -> tuple[float, float, float]:
    """The logarithm of an arm's mean rate, its variance, and the effective number of accounts.

    Both get half an on-goal item of the heaviest weight. A sample often holds none of the
    items that the classifier missed, and would then look surer than it is.
    """
    (mean, between, n), heaviest = weighted_mean(rates, weights), _heaviest(samples)
    mean = min(max(mean, 0), 1) + heaviest / 2
    floor = mean * max(1 - mean, 0) / sum(sample.items for sample in samples)
    return math.log(mean), (max(between, floor) + heaviest**2 / 2) / mean**2, n


def _heaviest(samples: Sequence[LabelledSample]) -> float:
    """What one label of the heaviest weight adds to these accounts' mean rate."""
    return float(np.mean([np.max(s.weights) / np.sum(s.weights) for s in samples])) / len(samples)
