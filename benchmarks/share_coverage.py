"""Rows for `calibration.py`: whether a plain share's interval holds the truth."""

import numpy as np

import stats
from benchmarks.simulated_study import simulate
from farm.audit.analysis.shares import FeedShare
from farm.audit.analysis.timeline import scales

POSTS = 500


def _covers(found, truth):
    return found.low <= truth <= found.high


def _factors(rng, spread, size):
    """Log-normal, with a mean of 1 and this standard deviation. Real accounts have about 0.5."""
    sigma = np.sqrt(np.log1p(spread**2))
    return rng.lognormal(-(sigma**2) / 2, sigma, size)


def of_accounts(rng):
    for truth in (0.002, 0.02, 0.1):
        for spread in (0.5, 1):
            for accounts in (4, 8, 12):
                rates = np.minimum(truth * _factors(rng, spread, accounts), 1)
                found = stats.share(rng.binomial(POSTS, rates), [POSTS] * accounts)
                name = f"a share of {truth:.1%}, spread {spread}, {accounts} accounts"
                yield name, _covers(found, truth)
    units, posts = np.repeat(range(6), [1, 2, 3, 4, 6, 8]), rng.integers(20, POSTS, 24)
    rates = np.minimum(0.05 * _factors(rng, 0.5, 6)[units] * _factors(rng, 0.3, 24), 1)
    found = stats.share(rng.binomial(posts, rates), posts, units)
    yield "a share of 24 unequal accounts in 6 unequal units", _covers(found, 0.05)


def of_rare_accounts(rng):
    """A known limit: six accounts often lack the one that would show how high feeds can go."""
    rates = np.where(rng.random(6) < 0.1, 0.2, 0.02)
    found = stats.share(rng.binomial(POSTS, rates), [POSTS] * 6)
    yield "a share's interval misses: one account in ten gets 10x", not _covers(found, 0.038)


def of_labels(rng):
    """Labels are a sample of the flagged posts. Confirmed posts are 80% of the topic's 10%."""
    for name, judged, stock in (
        ("150 labels", False, None),
        ("150 labels of much-served posts", False, 300),
        ("a checked judge", True, None),
    ):
        study = simulate(rng, 0.1, each=6, spread=0.5)
        truth = 0.08
        if stock:
            study.ids = rng.integers(stock // 10, 10 * stock, study.truth.shape)
            study.ids[study.truth] = rng.integers(stock // 10, size=study.truth.sum())
            flagged = rng.random(10 * stock) < 0.15
            flagged[: stock // 10] = np.arange(stock // 10) % 5 > 0
            study.topic = (flagged + rng.uniform(0.01, 1, 10 * stock))[study.ids] / 2
        else:
            study.classify(0.8, 0.2)
        if judged:
            study.judged = study.truth ^ (rng.random(study.truth.shape) < 0.1)
        outcome = study.verdict(labelled=400 if judged else 150).contrast.outcome
        found = FeedShare(outcome, "driven", outcome.kept("driven"))
        yield f"a confirmed share, {name}", _covers(found.estimate, truth)
        first, *_, last = found.course(scales(outcome.study))
        yield f"a confirmed share, {name}: a bin before the window", _covers(first, truth)
        yield f"a confirmed share, {name}: a bin in the window", _covers(last, truth)
