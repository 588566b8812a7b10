"""From the labellers' answers to each item's truth, and the classifier's errors against it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from farm.audit.labels.store import ANSWER_WORDS, Label, Modality, Question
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


def distinct(items: Texts, values: Floats | Flags, weights: Floats) -> Floats:
    """Weights with an item's repeats added to its first row: they are one observation."""
    rows, merged = np.flatnonzero(weights), np.zeros(len(items))
    keys = np.unique(items[rows], return_inverse=True)[1] * len(rows)
    keys += np.unique(values[rows], return_inverse=True)[1]
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    merged[rows[first]] = np.bincount(which, weights[rows])
    return merged


def measure(items: Texts, truth: Floats, said: Flags, weights: Floats) -> ErrorRates | None:
    """Error rates over the rows that have a weight; None if there are none."""
    merged = distinct(items, said, weights)
    rows = merged > 0
    return error_rates(truth[rows], said[rows], weights=merged[rows]) if rows.any() else None
