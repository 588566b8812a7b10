"""Caption against audio against both: for the classifier, and for those who labelled."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from farm.audit.labels.results import Labellers, ModalityRow, Paired, adjust
from farm.audit.labels.store import MODALITIES, Label, Modality, Question
from farm.audit.labels.votes import LabelledScores, distinct, tally
from stats import agreement
from stats.agreement import entropies
from stats.bias import sign_flip
from stats.design import Floats


def compare_modalities(
    final: LabelledScores, scores: Mapping[Modality, Floats], rng: np.random.Generator
) -> tuple[list[ModalityRow], list[Paired]]:
    """Each modality's errors over the items that have text of that kind, and tests of accuracy."""
    ids, truth, rows, right = final.ids, final.truth, [], {}
    for modality, score in scores.items():
        own = LabelledScores(ids, truth, score, final.cut, lambda usable: final.weights * usable)
        if (errors := own.errors()) and (other := own.errors(other=True)):
            rows.append(ModalityRow(modality=modality, errors=errors, other=other))
        right[modality] = np.where(np.isfinite(score), np.where(own.said, truth, 1 - truth), np.nan)
    return rows, _paired(right, distinct(ids, np.zeros(len(ids)), final.weights), rng)


def compare_labellers(
    labels: Sequence[Label], question: Question, rng: np.random.Generator
) -> Labellers | None:
    """None unless some item has two answers. `unsure` is an answer like the others."""
    agreements, bits = {}, {}
    for modality in MODALITIES:
        votes = {item: v for item, v in tally(labels, question, modality).items() if sum(v) > 1}
        if votes and (agreed := agreement(list(votes.values()), rng=rng)):
            agreements[modality] = agreed
            bits[modality] = dict(zip(votes, entropies(list(votes.values())), strict=True))
    items = sorted({item for known in bits.values() for item in known})
    columns = {
        m: np.array([known.get(item, np.nan) for item in items]) for m, known in bits.items()
    }
    tests = _paired(columns, np.ones(len(items)), rng)
    return Labellers(agreement=agreements, entropy_tests=tests) if items else None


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
