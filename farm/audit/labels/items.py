"""The labelled items that are validated: a run's posts, or the rows of any tables."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from agents import Goal
from farm.audit.labels import store
from farm.audit.labels.answers import Column, LabelReader, usual_columns
from farm.audit.labels.bias import Attribute, spelt_alike
from farm.audit.labels.labelled_run import LabelledRun
from farm.audit.labels.store import CODE, MODALITIES, QUESTIONS, Label, Modality
from farm.audit.labels.votes import Texts
from farm.base.errors import InputError, shorten, suggest
from farm.base.inputs.header import fold
from farm.base.inputs.table import Table, read_table
from farm.config.campaign import Campaign
from farm.config.classifier import Classifier
from farm.config.codebook import WHO
from stats.bias import FEWEST_AUTHORS
from stats.design import Flags, Floats

_IDS = ("item", "item_id")
_ABOUT = ("transcript", "sound", "author", "language", "scored_by")

Value = TypeVar("Value", str, float)


@dataclass(frozen=True, kw_only=True)
class Items:
    """Labelled posts, one entry a row. Rows with one id are one item.

    `texts` has the caption and the columns in _ABOUT, where empty text is a missing value.
    `weigh` maps the rows that have a label to the weights of all, 0 for the rest. Without
    `scores`, the items have yet to be scored. Without `classifier`, nothing is known of what gave
    the scores, beyond `scored_by`. With `pictures`, the scores saw more than text.
    """

    ids: Texts
    texts: Mapping[str, Sequence[str]]
    attributes: list[Attribute]
    scores: dict[str, Floats]
    labels: list[Label]
    weigh: Callable[[Flags], Floats]
    goal: Goal
    topic: str | None
    classifier: Classifier | None
    notes: list[str]
    pictures: bool = False
    simulated: bool = False

    @property
    def can_be_measured(self) -> bool:
        """Whether any item has a label that checks a score."""
        whole = (x for x in self.labels if x.modality == "both" and x.answer != "unsure")
        return any(label.question in QUESTIONS.values() for label in whole)


def run_items(run: LabelledRun, creators: Path | None, groups: Sequence[str]) -> Items:
    path, manifest, posts = run.stored.run, run.stored.manifest, run.posts
    texts = {name: posts.texts(name) for name in ("caption", *_ABOUT)}
    labels, campaign = run.labels, manifest.campaign
    # Errors by arm would hint at the verdict, and so at when to stop labelling.
    by_account = [
        Attribute("arm", posts.texts("arm"), audience=True),
        Attribute("account group", posts.texts("group"), audience=True),
    ]
    return Items(
        ids=labels.codes,
        texts=texts,
        attributes=[
            *(_declared(creators, groups, texts["author"], path) if creators else []),
            *(by_account if labels.finished else []),
        ],
        scores=posts.scores,
        labels=labels.counting,
        weigh=labels.weights,
        goal=campaign.agent_goal(),
        topic=campaign.goal.topic,
        classifier=None if manifest.imported and not manifest.models else campaign.classifier,
        notes=labels.notes,
        pictures=bool(campaign.frame_senses),
        simulated=manifest.simulated,
    )


def _declared(
    file: Path, groups: Sequence[str], authors: Sequence[str], run: Path
) -> list[Attribute]:
    """Each post's groups, from a table of creators."""
    columns = list(dict.fromkeys(map(fold, groups))) or ["group"]
    table = read_table(file, required=["author", *columns])
    names, served = list(map(_handle, table.texts("author"))), set(map(_handle, authors)) - {""}
    if not served & set(names):
        raise InputError(f"{file}: none of its authors is in the analysed steps of {run}.")
    declared = []
    for column in columns:
        group: dict[str, str] = {}
        values = spelt_alike(table.texts(column)).tolist()
        for row, (name, value) in enumerate(zip(names, values, strict=True)):
            if value and group.setdefault(name, value) != value:
                raise table.error(row, f"author '{shorten(name)}' has another {column} further up.")
        # The result travels with an export, where a group of one would name its member.
        sizes = Counter(group[name] for name in served & group.keys())
        shown = {
            name: value if sizes[value] >= FEWEST_AUTHORS else "(small groups)"
            for name, value in group.items()
            if name in served
        }
        declared.append(Attribute(column, [shown.get(_handle(author), "") for author in authors]))
    return declared


def _handle(author: str) -> str:
    return unicodedata.normalize("NFKC", author).removeprefix("@").casefold()


def table_items(
    paths: Sequence[Path],
    named: list[Column],
    *,
    text: str,
    groups: Sequence[str],
    topic: str | None,
    campaign: Campaign | None,
    classifier: Classifier | None,
    model_labelled: bool,
) -> Items:
    """Rows are one item if they have the same `item`, in one file or in several.

    Labels are in the `named` columns or the usual ones. With no `classifier`, so are the scores.
    """
    text, groups = fold(text), list(dict.fromkeys(map(fold, groups)))
    columns = named + usual_columns(set(store.ALL_QUESTIONS) - {c.question for c in named})
    columns.sort(key=lambda column: column.question)
    scores = [] if classifier else list(QUESTIONS)
    if clash := {column.name for column in named} & {*scores}:
        raise InputError(f"--stored-scores: {clash.pop()} cannot hold both scores and labels.")
    required = [*([] if scores else [text]), *groups, *(column.name for column in named)]
    optional = [text, *_IDS, "id", *_ABOUT, *WHO, "modality", "weight", *scores]
    optional += [column.name for column in columns]

    reader = LabelReader("model" if model_labelled else "person")
    texts: dict[str, dict[str, str]] = defaultdict(dict)
    numbers: dict[str, dict[str, float]] = defaultdict(dict)
    for path in paths:
        table = read_table(path, required=list(dict.fromkeys(required)), optional=optional)
        if not any(c.name in table for c in columns if c.question in QUESTIONS.values()):
            raise InputError(
                f"{path}: no column on_topic or negative. Name the labels with --topic-label or "
                "--sentiment-label, as COLUMN or COLUMN=VALUE."
            )
        ids = _ids(table, joined=len(paths) > 1 or any(name in table for name in WHO))
        rows = zip(ids, _modalities(table), strict=True)
        reader.add(table, columns, {at: row for at, row in enumerate(rows) if row[0]})
        for name in (text, *_ABOUT, *groups):
            _gather(texts[name], table, name, ids, table.texts(name))
        for name in ("weight", *scores):
            _gather(numbers[name], table, name, ids, _numbers(table, name))

    labels = reader.labels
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

    goal = Goal(topic="topic" in asked, sentiment="negative" if "sentiment" in asked else None)
    about = {name: column(name) for name in _ABOUT}
    if text == "transcript":
        about[text] = [""] * len(order)
    note = "The labels are model-labelled, and have errors of their own."
    return Items(
        ids=np.array(order),
        texts={"caption": column(text), **about},
        attributes=[Attribute(name, column(name)) for name in groups],
        scores={part: np.array([numbers[part].get(i, np.nan) for i in order]) for part in scores},
        labels=labels,
        weigh=lambda labelled: weights * labelled,
        goal=campaign.agent_goal() if campaign else goal,
        topic=topic,
        classifier=classifier,
        notes=[note] if model_labelled else [],
    )


def _ids(table: Table, *, joined: bool) -> list[str]:
    # Label Studio's name for the item. Where no rows are to be matched, it may mean anything.
    names = (*_IDS, "id") if joined else _IDS
    name = next((name for name in names if name in table), None)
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
    known: dict[str, Value], table: Table, name: str, ids: list[str], values: Sequence[Value | None]
) -> None:
    for row, (item, value) in enumerate(zip(ids, values, strict=True)):
        if item and value is not None and value != "" and known.setdefault(item, value) != value:
            raise table.error(
                row,
                f"item '{shorten(item)}' has another {name} in an earlier row or file. Each item "
                "needs an id of its own, and a spreadsheet rounds long numbers.",
            )
