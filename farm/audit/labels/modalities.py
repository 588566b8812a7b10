"""Caption against audio against both: for the classifier, and for those who labelled."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from farm.audit.labels.results import Labellers, ModalityRow, Paired, adjust
from farm.audit.labels.store import MODALITIES, Label, Modality, Question
from farm.audit.labels.votes import Texts, distinct, measure, tally
from stats import agreement
from stats.agreement import entropies
from stats.bias import sign_flip
from stats.design import Floats


def table_rows(
    ids: Texts, truth: Floats, scores: Mapping[Modality, Floats], weights: Floats, threshold: float
) -> list[ModalityRow]:
    """Each modality over the labelled items that have text of that kind."""
    rows = []
    for modality, score in scores.items():
        said, mass = score > threshold, weights * np.isfinite(score)
        errors, other = measure(ids, truth, said, mass), measure(ids, 1 - truth, ~said, mass)
        if errors and other:
            rows.append(ModalityRow(modality=modality, errors=errors, other=other))
    return rows


def accuracy_tests(
    ids: Texts,
    truth: Floats,
    scores: Mapping[Modality, Floats],
    weights: Floats,
    threshold: float,
    rng: np.random.Generator,
) -> list[Paired]:
    right = {
        modality: np.where(
            np.isfinite(score), np.where(score > threshold, truth, 1 - truth), np.nan
        )
        for modality, score in scores.items()
    }
    return _paired(right, distinct(ids, np.zeros(len(ids)), weights), rng)


def labellers(
    labels: Sequence[Label], question: Question, rng: np.random.Generator
) -> Labellers | None:
    """None unless some item has two answers. `unsure` is an answer like the others."""
    votes = {
        modality: several
        for modality in MODALITIES
        if (several := {i: v for i, v in tally(labels, question, modality).items() if sum(v) > 1})
    }
    if not votes:
        return None
    items = sorted({item for tallies in votes.values() for item in tallies})
    bits = {}
    for modality, tallies in votes.items():
        known = dict(zip(tallies, entropies(list(tallies.values())), strict=True))
        bits[modality] = np.array([known.get(item, np.nan) for item in items])
    return Labellers(
        agreement={
            modality: found
            for modality, tallies in votes.items()
            if (found := agreement(list(tallies.values()), rng=rng))
        },
        entropy_tests=_paired(bits, np.ones(len(items)), rng),
    )


def _paired(
    values: Mapping[Modality, Floats], weights: Floats, rng: np.random.Generator
) -> list[Paired]:
    tests = []
    for first, second in combinations(values, 2):
        gaps = values[first] - values[second]
        if (both := np.isfinite(gaps) & (weights > 0)).any():
            p = sign_flip(gaps[both] * weights[both], rng=rng)
            mean = float(np.average(gaps[both], weights=weights[both]))
            tests.append(
                Paired(first=first, second=second, items=both.sum(), difference=mean, p=p, holm=p)
            )
    adjust(tests)
    return tests
