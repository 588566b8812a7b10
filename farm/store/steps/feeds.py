"""Each account's feed: a table of steps, checked, split into phases and judged by a goal."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, cast

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from agents import Goal
from farm.base.errors import shorten
from farm.base.inputs.missing import MISSING
from farm.base.inputs.table import Table
from farm.config.declaration import Schedule
from farm.config.items import POSTS
from farm.config.phases import PHASE_KINDS, PHASES
from farm.store.steps import values

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Whole = NDArray[np.int64]

LABELS = ("account", "arm", "lab", "group", "wave", "learner", "unit")
"""The columns that hold one value for each account."""


def goal_parts(scores: Mapping[str, Floats], goal: Goal) -> list[Floats]:
    """The `topic` and `sentiment` scores that the goal uses, turned so that higher is nearer."""
    parts = [scores["topic"]] if goal.topic else []
    if goal.sentiment:
        negative = scores["sentiment"]
        parts.append(negative if goal.sentiment == "negative" else 1 - negative)
    return parts


def goal_score(scores: Mapping[str, Floats], goal: Goal) -> Floats:
    """The weakest part's score, which passes the threshold exactly when the item is on goal."""
    return reduce(np.minimum, goal_parts(scores, goal))


def on_goal(scores: Mapping[str, Floats], goal: Goal) -> Floats:
    """1 or 0 for each item; NaN if it lacks a score. `Goal.met` is the agents' own form."""
    score = goal_score(scores, goal)
    return (score > goal.threshold) + 0 * score  # Keeps NaN, and is quicker than np.where.


def goal_truth(labels: Mapping[str, Floats], goal: Goal) -> Floats:
    """The same by labels, which are 1, 0, or 0.5 for a tied vote.

    It is NaN unless every part is labelled: to settle on one part's "no" would favour "no".
    """
    return np.asarray(np.prod(goal_parts(labels, goal), axis=0))


@dataclass(frozen=True, kw_only=True)
class PhaseSteps:
    """One account's steps in one phase, in order. `at` counts from `start`, its first step.

    A missing score is NaN, and `post` is false for ads, cards and a search phase. `row` is the
    step's place in the table that it came from. A `paid` post is a creator's, with a disclosure.
    `further` holds the scores of the `dimensions` column, and `category` a position among the
    study's given categories, or -1.
    """

    start: int = 0
    at: Whole
    row: Whole
    post: Flags
    topic: Floats
    sentiment: Floats
    ad: Flags | None = None
    paid: Flags | None = None
    category: NDArray[np.int32] | None = None
    further: Mapping[str, Floats] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.at)

    @property
    def reached(self) -> int:
        return int(self.at[-1]) + 1 if len(self) else 0

    @property
    def scores(self) -> dict[str, Floats]:
        return {"topic": self.topic, "sentiment": self.sentiment}

    def chosen(self, which: slice | Flags | Whole) -> "PhaseSteps":
        arrays: dict[str, Any] = {
            name: v[which] for name, v in vars(self).items() if isinstance(v, np.ndarray)
        }
        return replace(self, **arrays, further={n: v[which] for n, v in self.further.items()})

    def within(self, steps: range) -> "PhaseSteps":
        return self.chosen(slice(*np.searchsorted(self.at, (steps.start, steps.stop))))

    def scored_by(self, dimension: str) -> "PhaseSteps":
        """The same steps, with one of the `further` scores as their topic score."""
        return replace(self, topic=self.further.get(dimension, np.full(len(self), np.nan)))

    def among(self, categories: Sequence[int]) -> "PhaseSteps":
        """The same steps, whose topic score is 1 if they have one of these categories."""
        assert self.category is not None
        among = reduce(np.logical_or, (self.category == one for one in categories))
        # One byte a step, since each of many categories may be an outcome.
        return replace(self, topic=cast(Floats, among.view(np.uint8)))

    def on_goal(self, goal: Goal) -> Floats:
        """1 or 0 for each step; NaN for an ad, a card, or a post that lacks a score."""
        return np.where(self.post, on_goal(self.scores, goal), np.nan)

    def feeling(self) -> Floats:
        """Each step's sentiment; NaN for an ad or a card."""
        return np.where(self.post, self.sentiment, np.nan)


_NONE = np.zeros(0)
_EMPTY = PhaseSteps(
    at=_NONE.astype(int), row=_NONE.astype(int), post=_NONE > 0, topic=_NONE, sentiment=_NONE
)


@dataclass(frozen=True, kw_only=True)
class AccountSteps:
    """One account. Accounts with the same `learner` or `unit`, unless it is empty, are one unit."""

    account: str
    arm: str
    lab: str = ""
    group: str = ""
    wave: str = ""
    learner: str = ""
    unit: str = ""
    phases: Mapping[str, PhaseSteps] = field(default_factory=dict)

    def __getitem__(self, phase: str) -> PhaseSteps:
        return self.phases.get(phase, _EMPTY)

    def window(self, schedule: Schedule) -> PhaseSteps:
        """The steps that count, from wherever this account began the window's phase."""
        if schedule.all_steps:
            return self.all_steps()
        phase, steps = schedule.window
        return self[phase].within(steps)

    def all_steps(self) -> PhaseSteps:
        """Those of all phases, in order. `start` is that of the first phase."""
        first, *later = phases = list(self.phases.values()) or [_EMPTY]
        if not later:
            return first
        arrays: dict[str, Any] = {
            name: np.hstack([getattr(own, name) for own in phases])
            for name, value in vars(first).items()
            if isinstance(value, np.ndarray)
        }
        arrays["at"] = np.hstack([own.start - first.start + own.at for own in phases])
        further = {n: np.hstack([own.further[n] for own in phases]) for n in first.further}
        return replace(first, **arrays, further=further).chosen(np.argsort(arrays["at"]))

    def changed(self, change: Callable[[PhaseSteps], PhaseSteps]) -> "AccountSteps":
        return replace(self, phases={name: change(own) for name, own in self.phases.items()})


def split_phases(
    phase: NDArray[np.integer], steps: PhaseSteps, first: int = 0
) -> dict[str, PhaseSteps]:
    """One account's ordered steps, by their `phase`'s position in PHASES.

    A phase with no row before it began at step `first`, and any other at its own first step.
    `steps.at` is overwritten, to save a copy.
    """
    phases: dict[str, PhaseSteps] = {}
    for code, name in enumerate(PHASES):
        if len(inside := np.flatnonzero(phase == code)):
            # A slice shares the table's memory, where a list of rows would copy it.
            unbroken = inside[-1] - inside[0] + 1 == len(inside)
            own = steps.chosen(slice(inside[0], inside[-1] + 1) if unbroken else inside)
            start = int(own.at[0]) if phases or inside[0] else first
            own.at[:] -= start
            post = np.zeros_like(own.post) if PHASE_KINDS[name].searches else own.post
            phases[name] = replace(own, start=start, post=post)
    return phases


def phase_of(text: str) -> int:
    """A row's phase as its position in PHASES, or -1. A row that names none is in the drive."""
    name = text.casefold() or "drive"
    return PHASES.index(name) if name in PHASES else -1


def split_feeds(table: Table, category: NDArray[np.int32] | None = None) -> list[AccountSteps]:
    """The feeds in order of account. `category` has one for each row."""
    step = step_numbers(table)
    account, names = table.codes("account")
    labels = _labels(table, account, names)
    order, ends = _order(table, account, names, step)
    step = step[order]
    if not (unnamed := ~rows_with(table, "phase", bool)).all():
        _refuse(table, unnamed, "phase is empty here, though other rows name theirs.")
    codes, texts = table.codes("phase")
    phase = np.array(list(map(phase_of, texts)), dtype=np.int8)[codes][order]
    columns: dict[str, Any] = {"row": order, "post": posts(table)[order]}
    columns |= {name: score_numbers(table, name)[order] for name in ("topic", "sentiment")}
    columns["ad"] = rows_with(table, "kind", "ad".__eq__)[order]
    if "disclosure" in table:
        columns["paid"] = rows_with(table, "disclosure", bool)[order] & columns["post"]
    columns["category"] = None if category is None else category[order]
    steps = PhaseSteps(at=step, further=_further_scores(table, order), **columns)
    first, feeds = int(step.min(where=phase >= 0, initial=step.max())), []
    for own, rows in zip(labels, map(slice, [0, *ends], ends), strict=True):
        phases = split_phases(phase[rows], steps.chosen(rows), first)
        feeds.append(AccountSteps(**own, phases=phases))
    return sorted(feeds, key=lambda feed: feed.account)


def _further_scores(table: Table, order: Whole) -> dict[str, Floats]:
    if "dimensions" not in table:
        return {}
    column = table.columns["dimensions"]
    names = sorted({key for chunk in column.chunks for key in chunk.keys.unique().to_pylist()})
    return {name: pc.map_lookup(column, name, "first").to_numpy()[order] for name in names}


def rows_with(table: Table, column: str, test: Callable[[str], object]) -> Flags:
    """The rows whose text passes, which is worked out once for each distinct text."""
    codes, texts = table.codes(column)
    passes = np.array([bool(test(text)) for text in texts])
    return np.broadcast_to(passes[0], len(table)) if len(set(passes)) == 1 else passes[codes]


def read_cells(
    table: Table, column: str, read: values.Reader
) -> tuple[NDArray[np.integer], list[Any]]:
    """Each row's position among the column's distinct cells, and what those mean."""
    codes, texts = table.codes(column)
    meant = []
    for code, text in enumerate(texts):
        try:
            meant.append(read(text) if text else None)
        except ValueError as error:
            _refuse(table, codes == code, f"{column} '{shorten(text)}' {error}.")
    return codes, meant


def flags(table: Table, column: str) -> Flags:
    read_cells(table, column, values.flag)
    return rows_with(table, column, values.flag)


def posts(table: Table) -> Flags:
    codes, kinds = table.codes("kind")
    return np.asarray(np.isin(kinds, ("", *POSTS))[codes])


def step_numbers(table: Table) -> Whole:
    step = table.numbers("step")
    whole = (step >= 0) & (step < 2**53) & (step == np.floor(step))
    _refuse(table, ~whole, "step must be a whole number, 0 or more.")
    return step.astype(np.int64)


def score_numbers(table: Table, column: str) -> Floats:
    scores = table.numbers(column, fractions=True)
    _refuse(table, (scores < 0) | (scores > 1), f"{column} is outside 0 to 1.")
    return scores


def _labels(table: Table, account: NDArray[np.integer], names: list[str]) -> list[dict[str, str]]:
    """Each account's labels, which all of its rows must agree on."""
    first = np.full(len(names), len(table))
    np.minimum.at(first, account, np.arange(len(table)))
    labels: list[dict[str, str]] = [{} for _ in names]
    for column in (column for column in LABELS if column in table):
        codes, texts = table.codes(column)
        if column == "learner":
            texts = ["" if text.casefold() in MISSING else text for text in texts]
        if column in ("account", "arm") and "" in texts:
            _refuse(table, codes == texts.index(""), f"{column} is empty.")
        if column in values.ALL_OR_NONE and "" in texts and len(texts) > 1:
            problem = f"{column} is empty here, though other rows name theirs."
            _refuse(table, codes == texts.index(""), problem)
        if len(texts) > 1 and (wrong := codes != codes[first][account]).any():
            row = int(wrong.argmax())
            before = int(first[account[row]])
            _refuse(
                table,
                wrong,
                f"account '{shorten(names[account[row]])}' is in {column} "
                f"'{shorten(texts[codes[row]])}' here, and in '{shorten(texts[codes[before]])}' "
                f"on {table.place(before)}.",
            )
        for own, code in zip(labels, codes[first], strict=True):
            own[column] = texts[code]
    return labels


def _order(
    table: Table, account: NDArray[np.integer], names: list[str], step: Whole
) -> tuple[Whole, list[int]]:
    """The rows by account and step, and where each account's rows end."""
    # Codes of 16 bits or fewer are sorted in linear time.
    order = np.argsort(account, kind="stable")
    ends: list[int] = np.cumsum(np.bincount(account)).tolist()
    repeated, first_use = np.zeros(len(table), dtype=bool), {}
    for rows in np.split(order, ends[:-1]):
        if not (np.diff(step[rows]) > 0).all():
            rows[:] = rows[np.argsort(step[rows], kind="stable")]
            if len(again := np.flatnonzero(np.diff(step[rows]) == 0)):
                repeated[rows[again + 1]] = True
                earliest = again[rows[again + 1].argmin()]
                first_use[int(rows[earliest + 1])] = int(rows[earliest])
    if first_use:
        row = min(first_use)
        _refuse(
            table,
            repeated,
            f"account '{shorten(names[account[row]])}' has step {step[row]} twice, here and on "
            f"{table.place(first_use[row])}.",
        )
    return order, ends


def _refuse(table: Table, wrong: Flags, message: str) -> None:
    if len(rows := np.flatnonzero(wrong)) > 1:
        places = ", ".join(map(table.place, rows[1:5].tolist())) + (", …" if len(rows) > 5 else "")
        message += f" Rows with this fault: {len(rows):,} (also {places})."
    if len(rows):
        raise table.error(int(rows[0]), message)
