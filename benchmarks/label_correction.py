"""How often the label-corrected amplification, and the error rates, cover the truth.

    python -m benchmarks.label_correction [STUDIES]

Each simulated study has 80 posts an account in its window, and accounts whose on-goal rates
vary by 30% around their arm's. Samples are drawn and weighted as `feedaudit label` does it.
"""

import sys
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtri

import stats
from farm.audit.labels.sampling import bands, choose, score_cuts, weigh

POSTS = 80
SPREAD = 0.3


@dataclass
class Case:
    base: float
    ratio: float = 3
    sensitivity: float = 0.8
    false_positives: float = 0.05
    treated_false_positives: float | None = None
    oversample: bool = True
    accounts: int = 8
    labels: int = 25


CASES = {
    "5%, FPR 0.20, not oversampled": Case(0.05, false_positives=0.2, oversample=False),
    "5%": Case(0.05),
    "5%, not oversampled": Case(0.05, oversample=False),
    "5%, Se 0.5": Case(0.05, sensitivity=0.5),
    "5%, FPR 0.15 if treated": Case(0.05, treated_false_positives=0.15),
    "5%, 4 + 4 accounts": Case(0.05, accounts=4),
    "5%, 16 + 16, 50 labels": Case(0.05, accounts=16, labels=50),
    "2%": Case(0.02),
    "2%, not oversampled": Case(0.02, oversample=False),
    "20%, not oversampled": Case(0.2, oversample=False),
    "5%, no effect": Case(0.05, ratio=1),
    "5%, no effect, FPR 0.15 if treated": Case(0.05, ratio=1, treated_false_positives=0.15),
}


def study(case, rng):
    treated = np.arange(2 * case.accounts) < case.accounts
    means = case.base * np.where(treated, case.ratio, 1)
    size = (1 - means) / (means * SPREAD**2) - 1
    rates = rng.beta(means * size, (1 - means) * size)
    truth = rng.random((len(treated), POSTS)) < rates[:, None]
    alarms = np.where(
        treated, case.treated_false_positives or case.false_positives, case.false_positives
    )
    centre = np.where(truth, ndtri(case.sensitivity), ndtri(alarms)[:, None])
    scores = expit(2 * (centre + rng.normal(size=truth.shape)))

    band = bands(scores, score_cuts(scores.ravel(), 0.5) if case.oversample else [])
    weights = np.array([weigh(row, choose(row, case.labels, rng)) for row in band])
    samples = [
        stats.LabelledSample(
            labels=y[w > 0].astype(float),
            predictions=x[w > 0],
            weights=w[w > 0],
            mean_prediction=x.mean(),
            items=POSTS,
        )
        for y, x, w in zip(truth, scores, weights, strict=True)
    ]
    design, drawn = stats.Design(treated), weights > 0
    plain = stats.amplification((scores > 0.5).sum(axis=1), [POSTS] * len(treated), design, rng=rng)
    corrected = stats.corrected_amplification(samples, design, rng=rng)
    errors = stats.error_rates(truth[drawn], scores[drawn] > 0.5, weights=weights[drawn])
    return (
        plain.ratio or np.nan,
        covers(plain, case.ratio),
        np.inf if corrected.ratio is None else corrected.ratio,
        covers(corrected, case.ratio),
        corrected.low,
        corrected.test.p <= 0.05,
        covers(errors.sensitivity, case.sensitivity),
        covers(errors.false_positive_rate, np.average(alarms, weights=1 - means)),
    )


def covers(found, truth):
    return found is not None and found.low <= truth <= (found.high or np.inf)


if __name__ == "__main__":
    studies = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    print(
        f"{studies} studies a row. Unless stated: true ratio 3, Se 0.8, FPR 0.05, 8 + 8 accounts,"
    )
    print("25 labels an account, oversampled. Ratios and lower limits are medians.\n")
    print(
        "| Control's true rate | As classified | covers | Corrected | covers | lower limit "
        "| rejects | Se covers | FPR covers |\n|---|---|---|---|---|---|---|---|---|"
    )
    for name, case in CASES.items():
        rng = np.random.default_rng(1)
        found = np.array([study(case, rng) for _ in range(studies)], dtype=float).T
        cells = [
            f"{np.nanmedian(values):.2f}" if column in (0, 2, 4) else f"{values.mean():.1%}"
            for column, values in enumerate(found)
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
