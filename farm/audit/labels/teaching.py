"""`teach`: a detector fitted to labelled posts, and its errors beside the stock recipe's."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from classifiers import teaching
from classifiers.detector import ROLES, Detector, TaughtWith
from classifiers.senses import CAPTION, NAMES, PICTURE, Post
from classifiers.teaching import FEWEST_OF_A_CLASS, Taught
from farm.audit.labels.training_set import TrainingSet
from farm.audit.scoring.models import ask_all, pool_for
from farm.base import files
from farm.base.errors import InputError
from farm.base.progress import Display
from farm.config import seeds
from farm.config.classifier import Classifier
from farm.config.digest import portable_model
from stats.design import Flags, Floats
from stats.error_rates import ErrorRates, error_rates

COMPARED_AT = 0.05
"""The false-positive rate at which the recalls are compared."""

# The stock recipe takes a third of a second over each.
_MOST_COMPARED = 500
_FEW = 20
_NUMBERS = re.compile(r"\[[-+\d.,e\s]+\]")


@dataclass(frozen=True, kw_only=True)
class Performance:
    """`errors` are at the threshold of 0.5, and `recall` at `COMPARED_AT`."""

    errors: ErrorRates
    recall: float


@dataclass(frozen=True, kw_only=True)
class TeachingResult:
    """What `teach` did. The detector is cross-validated on the same posts as the stock recipe."""

    out: str
    topic: str
    on_topic_labels: int
    other_labels: int
    unlabelled: int
    senses: list[str]
    by_creator: bool
    detector: Performance
    stock: Performance
    notes: list[str]


def teach(
    given: TrainingSet, out: Path, *, topic: str, classifier: Classifier, display: Display
) -> TeachingResult:
    stock = classifier.without_other_scores().model_copy(update={"detector": None})
    if stock.recipe == "paper":
        raise InputError("a detector reads text as the standard recipe does, not as the paper's.")
    embedder = stock.model_copy(update={"mode": "similarity"})
    with pool_for(given.posts, embedder, topic, display) as pool:
        posts = ask_all(pool.embed, given.posts, display)
        roles = {role for post in posts for role in post.embeddings}
        directions = {role: pool.topic_direction(role, topic).result() for role in roles}
    usable = np.array([bool(post.embeddings) for post in posts])
    labels = np.where(usable, given.labels, np.nan)
    taught = teaching.teach(posts, labels, given.creators, directions)
    compared = _compared(taught.held_out, labels)
    if len(set(labels[compared])) < 2:
        raise InputError(
            f"{given.source}: fewer than {FEWEST_OF_A_CLASS} posts of a class have both a label "
            "and words or a picture to learn from. Label more posts."
        )
    roles = {role for own in taught.heads for role in ROLES[own]}
    detector = Detector(
        topic=topic,
        on_topic_labels=int((labels == 1).sum()),
        other_labels=int((labels == 0).sum()),
        model_labelled=given.model_labelled,
        models={
            role: TaughtWith.of(own := pool.checkpoints[role], portable_model(own.name))
            for role in sorted(roles)
        },
        heads=taught.heads,
    )
    text = json.dumps(detector.model_dump(mode="json"), indent=1, ensure_ascii=False)
    files.write_text(out, _NUMBERS.sub(lambda numbers: "".join(numbers[0].split()), text) + "\n")

    asked = [given.posts[row] for row in compared]
    with pool_for(asked, stock, topic, display) as pool:
        scores = np.array([own.topic or 0 for own in ask_all(pool.score, asked, display)])
    truth, weights = labels[compared] == 1, taught.weights[compared]
    return TeachingResult(
        out=str(out),
        topic=topic,
        on_topic_labels=detector.on_topic_labels,
        other_labels=detector.other_labels,
        unlabelled=int((usable & np.isnan(labels)).sum()),
        senses=_senses(given.posts, taught),
        by_creator=taught.by_creator,
        detector=_performance(taught.held_out[compared], truth, weights),
        stock=_performance(scores - 0.5, truth, weights),
        notes=[*given.notes, *_notes(given, taught, usable)],
    )


def _compared(held_out: Floats, labels: Floats) -> list[int]:
    rows = seeds.stream(0, "teach").permutation(np.flatnonzero(np.isfinite(held_out)))
    each = (rows[labels[rows] == answer][: _MOST_COMPARED // 2] for answer in (0, 1))
    return sorted(int(row) for own in each for row in own)


def _performance(scores: Floats, truth: Flags, weights: Floats) -> Performance:
    """Scores pass above 0."""
    cut = teaching.cut_at(scores[~truth], weights[~truth], COMPARED_AT)
    errors = error_rates(truth, scores > 0, weights=weights)
    return Performance(errors=errors, recall=float((scores[truth] > cut).mean()))


def _senses(posts: Sequence[Post], taught: Taught) -> list[str]:
    used = {PICTURE.name} if "picture" in taught.heads else set()
    for post in posts if "text" in taught.heads else ():
        used |= post.readings.keys() - {PICTURE.name} | ({CAPTION} if post.caption else set())
    return [sense for sense in NAMES if sense in used]


def _notes(given: TrainingSet, taught: Taught, usable: Flags) -> list[str]:
    notes = []
    if empty := int((np.isfinite(given.labels) & ~usable).sum()):
        notes.append(f"Labelled posts with no words and no picture, which are left out: {empty:,}.")
    if min((given.labels == answer).sum() for answer in (0, 1)) < _FEW:
        notes.append(f"A class has under {_FEW} labels, so these figures are rough. Label more.")
    if not taught.by_creator:
        notes.append(
            "The folds do not keep creators apart, since the labelled posts name none or too few. "
            "The detector may do worse on other creators."
        )
    if given.model_labelled:
        notes.append("The posts are model-labelled, so their labels have errors of their own.")
    return notes


def sentences(result: TeachingResult) -> list[str]:
    def line(name: str, own: Performance) -> str:
        recall, false = own.errors.sensitivity, own.errors.false_positive_rate
        assert recall and false
        return (
            f"  {name:13} recall {recall.estimate:.2f} ({recall.low:.2f} to {recall.high:.2f}) "
            f"with {false.estimate:.1%} false positives; {own.recall:.2f} at {COMPARED_AT:.0%}"
        )

    better = result.detector.recall > result.stock.recall
    return [
        f"Taught '{result.topic}' from {result.on_topic_labels:,} on-topic, "
        f"{result.other_labels:,} other and {result.unlabelled:,} unlabelled posts, by "
        f"{' and '.join(result.senses)}.",
        f"On {result.detector.errors.items:,} labelled posts, each judged by a fit that did not "
        "see its label:",
        line("detector", result.detector),
        line("stock recipe", result.stock),
        *([] if better else ["These labels do not show that the detector is the better one."]),
        "Its threshold was set on these posts. To measure it on a feed, use `feedaudit validate`.",
        *result.notes,
        f"The detector is in {result.out}. Give it to `classify --detector`, or to a campaign as "
        "`classifier: {detector: FILE}`.",
    ]
