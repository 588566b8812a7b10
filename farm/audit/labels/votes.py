"""From the labellers' answers to each item's truth, their agreement, and a score's errors."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import combinations, compress

import numpy as np
from numpy.typing import NDArray

from farm.audit.labels import confirming
from farm.audit.labels.confirming import Sought
from farm.audit.labels.results import Labellers, ModalityRow, Paired, adjust
from farm.audit.labels.store import (
    ALL_QUESTIONS,
    ANSWER_WORDS,
    MODALITIES,
    QUESTIONS,
    Answer,
    Label,
    Modality,
    Question,
)
from farm.config.campaign import Campaign
from farm.config.codebook import YES_OR_NO, Codebook, topic_question
from farm.store.steps.feeds import goal_truth
from stats import agreement
from stats.agreement import entropies
from stats.bias import Codes, sign_flip
from stats.design import Flags, Floats
from stats.error_rates import ErrorRates, error_rates

Texts = NDArray[np.str_]
Votes = Counter[Answer]


def tally(labels: Iterable[Label], question: Question, modality: Modality) -> dict[str, Votes]:
    """Each item's count of each answer."""
    votes: dict[str, Votes] = defaultdict(Counter)
    for label in labels:
        if label.question == question and label.modality == modality:
            votes[label.item][label.answer] += 1
    return dict(votes)


def truths(
    labels: Sequence[Label],
    question: Question,
    items: Sequence[str],
    choice: Answer = "yes",
    *,
    codebook: Codebook | None = None,
) -> Floats:
    """1 if most of those who saw the whole item gave this `choice`, and 0 if most gave another.

    It is NaN if nobody gave a definite answer. Choices that tie share the 1: leaving ties out
    would remove the hard items, and flatter the classifier. A question of the user's own needs the
    `codebook`. If it is asked within another, it is 0 wherever the answer to that one is no.
    """
    asked = codebook.questions.get(question) if codebook else None
    if not (codebook or question in ALL_QUESTIONS):
        raise ValueError(f"the question {question} needs its codebook")
    decided, choices = {}, asked.choices if asked else YES_OR_NO
    for item, votes in tally(labels, question, "both").items():
        if most := max(votes[one] for one in choices):
            decided[item] = (votes[choice] == most) / sum(votes[one] == most for one in choices)
    own = np.array([decided.get(item, np.nan) for item in items], dtype=float)
    if not (asked and asked.within):
        return own
    outer = truths(labels, asked.within, items, codebook=codebook)
    return np.where(outer == 0, 0, outer * own)


def goal_labels(
    labels: Sequence[Label],
    items: Sequence[str],
    codebook: Codebook,
    campaign: Campaign,
    sought: Sought,
    answer: confirming.Answer | None = None,
) -> Floats:
    """Whether each item is on a goal, and was given this `answer` besides, by `truths`."""
    goal, votes = sought.goal, partial(truths, labels, codebook=codebook)
    asked = {"topic": goal.topic and topic_question(campaign, goal.topic), "sentiment": "negative"}
    parts = {part: votes(name, items) for part, name in asked.items() if name}
    truth = goal_truth(parts, goal.for_agents(sought.threshold))
    if answer:
        chosen = sum(votes(answer[0], items, choice) for choice in answer[1])
        truth = np.where(truth == 0, 0, truth * np.minimum(chosen, 1))
    return truth


def unanswered(
    labels: Sequence[Label], codebook: Codebook, items: Iterable[str]
) -> dict[str, list[Question]]:
    """For each unfinished item, the questions that apply and lack an answer. `unsure` is one."""
    lacking, every = dict[str, list[Question]](), list(items)
    for name, asked in codebook.questions.items():
        due: Iterable[str] = every
        if asked.within:
            due = compress(every, truths(labels, asked.within, every, codebook=codebook) > 0)
        given, answers = tally(labels, name, "both"), set(asked.answers)
        for item in due:
            if answers.isdisjoint(given.get(item, ())):
                lacking.setdefault(item, []).append(name)
    return lacking


def unfinished(labels: Sequence[Label], codebook: Codebook, items: Iterable[str]) -> set[str]:
    """The items that lack an answer to some question that applies to them."""
    return set(unanswered(labels, codebook, items))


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
        given = tally(labels, question, modality)
        words = [*ANSWER_WORDS, *sorted(set().union(*given.values()) - {*ANSWER_WORDS})]
        votes = {item: [v[word] for word in words] for item, v in given.items() if v.total() > 1}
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
