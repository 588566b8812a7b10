"""How often `validate`'s bias tests reject at 5%, with no difference and with one.

python -m benchmarks.bias_tests [STUDIES]
"""

import sys

import numpy as np
from scipy.special import expit

from stats import holm
from stats.bias import anova, error_gap, sign_flip, split_check

AUTHORS_SHARE = 0.05
"""The share of the variance that lies between authors."""


def corpus(rng, groups, items, shift):
    """Standard normal values by author. `items` is each group's mean number an author."""
    their_group = np.repeat(np.arange(len(groups)), groups)
    counts = rng.geometric(1 / np.array(items)[their_group])
    author = np.repeat(np.arange(len(counts)), counts)
    own = rng.normal(size=len(counts))[author] * AUTHORS_SHARE**0.5
    values = own + rng.normal(size=len(author)) * (1 - AUTHORS_SHARE) ** 0.5
    return values + shift * (their_group[author] == 0), their_group[author], author


def anovas(rng, groups=(50, 50), items=(50, 50), shift=0.0, proxy=False, centre=-1):
    values, group, author = corpus(rng, groups, items, shift)
    if proxy:
        group = rng.random(len(author)) < 0.15
    found = anova(expit(2 * values + centre), group, author)
    return found.p, found.paper_p


def errors(rng, groups=(100, 100), items=(2, 2), shift=0.0, proxy=False, oversample=False):
    """False positives at a rate of 5%."""
    values, group, author = corpus(rng, groups, items, shift)
    if proxy:
        group = rng.random(len(author)) < 0.15
    chance = (
        np.select([values > 1.645, values > 0.56], [1, 0.5], 0.25) if oversample else 1 + 0 * values
    )
    kept = rng.random(len(values)) < chance
    wrong, weights = values[kept] > 1.645, 1 / chance[kept]
    return error_gap(wrong, group[kept], author[kept], weights=weights, rng=rng), None


def probes(rng, shift=0.0):
    """The smallest of 30 terms' adjusted p-values. Each template has a level of its own."""
    logits = rng.normal(-1, 2, size=20) + rng.normal(0, 0.5, size=(31, 20))
    logits[1] += shift
    scores = expit(logits)
    return min(holm([sign_flip(row - scores[0], rng=rng) for row in scores[1:]])), None


CASES = {
    "ANOVA: 50 + 50 authors of 50 items": lambda rng: anovas(rng),
    "ANOVA: 10, 30 and 100 authors of 5 items": lambda rng: anovas(rng, (10, 30, 100), (5, 5, 5)),
    "ANOVA: 20 authors of 2 items, 100 of 20": lambda rng: anovas(rng, (20, 100), (2, 20)),
    "ANOVA: skewed scores, 10 and 200 authors of 2 items": lambda rng: anovas(
        rng, (10, 200), (2, 2), centre=-4
    ),
    "ANOVA: a proxy that 15% of items have": lambda rng: anovas(rng, items=(10, 10), proxy=True),
    "ANOVA: groups 0.25 sd apart": lambda rng: anovas(rng, shift=0.25),
    "Errors: 100 + 100 authors of 2 items": lambda rng: errors(rng),
    "Errors: 20 authors of 2 items, 100 of 10": lambda rng: errors(rng, (20, 100), (2, 10)),
    "Errors: a proxy that 15% of items have": lambda rng: errors(rng, proxy=True),
    "Errors: oversampled by score": lambda rng: errors(rng, (300, 100), oversample=True),
    "Errors: 20% against 5%": lambda rng: errors(rng, shift=0.8),
    "Probes: any of 30 terms": lambda rng: probes(rng),
    "Probes: one term adds 1 to the logit": lambda rng: probes(rng, 1),
}


def share(p_values):
    known = [p for p in p_values if p is not None]
    return f"{np.mean(np.array(known) <= 0.05):.1%}" if known else ""


if __name__ == "__main__":
    studies = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    print(f"{studies} studies a row.\n\n| Test | Rejects | The item-level ANOVA |\n|---|---|---|")
    for name, case in CASES.items():
        rng = np.random.default_rng(1)
        ours, papers = zip(*(case(rng) for _ in range(studies)), strict=True)
        print(f"| {name} | {share(ours)} | {share(papers)} |", flush=True)
    rng, checks = np.random.default_rng(1), []
    for _ in range(max(1, studies // 20)):
        values, _, author = corpus(rng, (100,), (50,), 0)
        check = split_check(expit(2 * values - 1), author, rng=rng)
        checks.append((check.rejected, check.paper_rejected))
    ours, papers = np.mean(checks, axis=0)
    print(f"| A/A check: 100 authors of 50 items | {ours:.1%} | {papers:.1%} |")
