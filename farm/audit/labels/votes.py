"""From the labellers' answers to each item's truth, and the classifier's errors against it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from farm.audit.labels.store import ANSWER_WORDS, QUESTIONS, Label, Modality, Question
from stats.bias import Codes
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
