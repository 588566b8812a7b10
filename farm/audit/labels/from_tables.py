"""Items for validation from any labelled tables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from agents import Goal
from farm.audit.labels.answers import WHO, Collection, Column, usual_columns
from farm.audit.labels.items import Items
from farm.audit.labels.sampling import CODE
from farm.audit.labels.store import ALL_QUESTIONS, MODALITIES, QUESTIONS, Modality, Question
from farm.base.errors import InputError, shorten, suggest
from farm.base.inputs.header import fold
from farm.base.inputs.table import Table, read_table
from farm.config.classifier import Classifier

_IDS = ("item", "item_id")
_ABOUT = ("transcript", "sound", "author", "language", "scored_by")

Value = TypeVar("Value", str, float)


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Which columns hold what. A label is `COLUMN`, or `COLUMN=VALUE` for the value that is yes."""

    text: str = "caption"
    topic_labels: Sequence[str] = ()
    sentiment_labels: Sequence[str] = ()
    groups: Sequence[str] = ()
    stored_scores: bool = False

    def named(self) -> list[Column]:
        given: dict[Question, Sequence[str]] = {
            "on_topic": self.topic_labels,
            "negative": self.sentiment_labels,
        }
        return [
            Column(fold(name), question, value if equals else None)
            for question, labels in given.items()
            for name, equals, value in (label.partition("=") for label in dict.fromkeys(labels))
        ]


def table_items(
    paths: Sequence[Path],
    layout: Layout,
    *,
    topic: str | None,
    declared_goal: Goal | None = None,
    threshold: float,
    classifier: Classifier | None,
    model_labelled: bool = False,
) -> Items:
    """Rows are one item if they have the same `item`, in one file or in several."""
    text, groups, named = fold(layout.text), [fold(name) for name in layout.groups], layout.named()
    columns = named + usual_columns(set(ALL_QUESTIONS) - {column.question for column in named})
    columns.sort(key=lambda column: column.question)
    scores = list(QUESTIONS) if layout.stored_scores else []
    if clash := {column.name for column in named} & {*scores}:
        raise InputError(f"--stored-scores: {clash.pop()} cannot hold both scores and labels.")
    required = [*([] if scores else [text]), *groups, *(column.name for column in named)]
    optional = [text, *_IDS, *_ABOUT, *WHO, "modality", "weight", *scores]
    optional += [column.name for column in columns]

    collection = Collection()
    texts: dict[str, dict[str, str]] = {}
    numbers: dict[str, dict[str, float]] = {}
    for path in paths:
        table = read_table(path, required=list(dict.fromkeys(required)), optional=optional)
        if not any(c.name in table for c in columns if c.question in QUESTIONS.values()):
            raise InputError(
                f"{path}: no column on_topic or negative. Name the labels with --topic-label or "
                "--sentiment-label, as COLUMN or COLUMN=VALUE."
            )
        ids = _ids(table, joined=len(paths) > 1 or any(name in table for name in WHO))
        rows = zip(ids, _modalities(table), strict=True)
        collection.add(table, columns, {at: row for at, row in enumerate(rows) if row[0]})
        for name in (text, *_ABOUT, *groups):
            _gather(texts.setdefault(name, {}), table, name, ids, table.texts(name))
        for name in ("weight", *scores):
            _gather(numbers.setdefault(name, {}), table, name, ids, _numbers(table, name))

    labels = collection.labels
    asked = {part for part, question in QUESTIONS.items() for x in labels if x.question == question}
    if not asked:
        raise InputError(f"{paths[0]}: no answer is filled in for topic or sentiment.")
    for part in sorted(asked & {*scores}):
        if not numbers[part]:
            raise InputError(f"{paths[0]}: no scores under {part}, which --stored-scores needs.")
    if "topic" in asked and not scores and topic is None:
        raise InputError(f"{paths[0]}: it has topic labels. Say what they are about with --topic.")
    order = list(dict.fromkeys(label.item for label in labels))
    if numbers["weight"] and (bare := set(order) - numbers["weight"].keys()):
        raise InputError(f"{paths[0]}: item '{shorten(min(bare))}' has no weight, as others do.")
    weights = np.array([numbers["weight"].get(item, 1.0) for item in order])

    def column(name: str) -> list[str]:
        return [texts[name].get(item, "") for item in order]

    goal = declared_goal or Goal(
        topic="topic" in asked, sentiment="negative" if "sentiment" in asked else None
    )
    return Items(
        ids=np.array(order),
        captions=column(text),
        transcripts=column("transcript") if text != "transcript" else [""] * len(order),
        sounds=column("sound"),
        authors=column("author"),
        languages=column("language"),
        declared={name: column(name) for name in groups},
        scores={part: np.array([numbers[part].get(i, np.nan) for i in order]) for part in scores}
        or None,
        scored_by=column("scored_by"),
        labels=labels,
        weigh=lambda labelled: weights * labelled,
        goal=replace(goal, threshold=threshold),
        topic=topic,
        classifier=classifier,
        model_labelled=model_labelled,
        notes=["The labels are model-labelled, and have errors of their own."]
        if model_labelled
        else [],
    )


def _ids(table: Table, *, joined: bool) -> list[str]:
    name = next((name for name in _IDS if name in table), None)
    if name is None and joined:
        raise InputError(f"{table.path}: no column item, by which to match labellers' rows.")
    ids = table.texts(name or _IDS[0])
    if any(ids) and all(CODE.fullmatch(item) for item in ids if item):
        raise InputError(
            f"{table.path}: a sheet from `feedaudit label`, whose weights are kept with its run. "
            "Name the run first: `feedaudit validate RUN SHEET`."
        )
    return ids if joined else [item or table.place(row) for row, item in enumerate(ids)]


def _modalities(table: Table) -> list[Modality]:
    known: dict[str, Modality] = {name: name for name in MODALITIES}
    words = [word.casefold() or "both" for word in table.texts("modality")]
    for row, word in enumerate(words):
        if word not in known:
            raise table.error(row, f"unknown modality '{shorten(word)}'. {suggest(word, known)}")
    return [known[word] for word in words]


def _numbers(table: Table, name: str) -> list[float | None]:
    values = table.numbers(name, fractions=name != "weight")
    if name == "weight":
        wrong, rule = (values <= 0) | (values > 1e12), "must be above 0, and at most 1e12"
    else:
        wrong, rule = (values < 0) | (values > 1), "is outside 0 to 1"
    if wrong.any():
        raise table.error(int(wrong.argmax()), f"{name} {rule}.")
    return [None if np.isnan(value) else value for value in values.tolist()]


def _gather(
    known: dict[str, Value],
    table: Table,
    name: str,
    ids: Sequence[str],
    values: Sequence[Value | None],
) -> None:
    for row, (item, value) in enumerate(zip(ids, values, strict=True)):
        if item and value is not None and value != "" and known.setdefault(item, value) != value:
            raise table.error(
                row,
                f"item '{shorten(item)}' has another {name} in an earlier row or file. Each item "
                "needs an id of its own, and a spreadsheet rounds long numbers.",
            )
