"""From the labellers' answers to each item's truth, their agreement, and a score's errors."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from farm.audit.labels.results import Labellers, ModalityRow, Paired, adjust
from farm.audit.labels.store import ANSWER_WORDS, MODALITIES, QUESTIONS, Label, Modality, Question
from stats import agreement
from stats.agreement import entropies
from stats.bias import Codes, sign_flip
from stats.design import Flags, Floats
from stats.error_rates import ErrorRates, error_rates

Texts = NDArray[np.str_]


def tally(labels: Iterable[Label], question: Question, modality: Modality) -> dict[str, list[int]]:
    """Each item's count of yes, no and unsure."""
    votes: dict[str, list[int]] = defaultdict(lambda: [0] * len(ANSWER_WORDS))
    for label in labels:
        if (label.question, label.modality) == (question, modality):
            votes[label.item][ANSWER_WORDS.index(label.answer)] += 1
    return dict(votes)


def truths(labels: Iterable[Label], question: Question, items: Sequence[str]) -> Floats:
    """1 or 0 by the vote of those who saw the whole item; NaN if none said yes or no.

    A tie is 0.5. Leaving ties out would remove the hard items, and flatter the classifier.
    """
    decided = {
        item: (1 + np.sign(yes - no)) / 2
        for item, (yes, no, _) in tally(labels, question, "both").items()
        if yes or no
    }
    return np.array([decided.get(item, np.nan) for item in items], dtype=float)


def part_truths(labels: Sequence[Label], items: Sequence[str]) -> dict[str, Floats]:
    """The truths that check the topic score, and those that check the sentiment score."""
    return {part: truths(labels, question, items) for part, question in QUESTIONS.items()}


def distinct(items: Texts, values: Floats | Flags, weights: Floats) -> Floats:
    """Weights with an item's repeats added to its first row: they are one observation."""
    rows, merged = np.flatnonzero(weights), np.zeros(len(items))
    keys = np.unique(items[rows], return_inverse=True)[1] * len(rows)
    keys += np.unique(values[rows], return_inverse=True)[1]
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    merged[rows[first]] = np.bincount(which, weights[rows])
    return merged


class LabelledScores:
    """Each row's score beside its truth. Rows with one id are one item.

    `weigh` maps the rows that have both to the weights of all, 0 for the rest.
    """

    def __init__(
        self,
        ids: Texts,
        truth: Floats,
        scores: Floats,
        cut: float,
        weigh: Callable[[Flags], Floats],
    ) -> None:
        self.ids, self.truth, self.scores, self.cut = ids, truth, scores, cut
        self.said = scores > cut
        self.weights = weigh(np.isfinite(truth) & np.isfinite(scores))

    def errors(
        self, rows: Codes | slice = slice(None), *, other: bool = False
    ) -> ErrorRates | None:
        """Error rates over these rows, or those of the `other` class. None without a label."""
        truth, said = (1 - self.truth, ~self.said) if other else (self.truth, self.said)
        merged = distinct(self.ids[rows], said[rows], self.weights[rows])
        if not (first := merged > 0).any():
            return None
        return error_rates(truth[rows][first], said[rows][first], weights=merged[first])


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
