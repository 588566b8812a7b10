"""Labelling one item at a time, as in the console. Each answer joins the stored labels at once."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, Field

from farm.audit.labels import store
from farm.audit.labels.sheet import Sheet
from farm.audit.labels.store import Answer, Label, Question, Stored, stored_labels
from farm.base.errors import InputError


class Labeller(BaseModel):
    """One person. Their link is made from `key` and the host's secret, which no run holds.

    With `unlabelled`, they get only items that nobody else has labelled. `skipped` gives, for
    each item that they skipped, how many answers they had given by then.
    """

    number: int
    key: str
    unlabelled: bool = False
    revoked: bool = False
    skipped: dict[str, int] = {}

    @property
    def name(self) -> str:
        return f"Labeller {self.number - store.FIRST_IN_CONSOLE + 1}"


class Roster(Stored):
    """A sample's labellers, and what all of them are asked and told."""

    sentiment: bool = False
    definitions: str = ""
    labellers: list[Labeller] = Field(default_factory=list)

    def numbered(self, number: int) -> Labeller:
        for labeller in self.labellers:
            if labeller.number == number:
                return labeller
        raise InputError("There is no such labeller. Perhaps the sample was drawn again.")


class Turn:
    """Where a labeller stands. There is no `row` once every item is answered or skipped.

    `given` has their answers to that row so far. `last` names what an undo would take back.
    """

    def __init__(self, sheet: Sheet, labeller: Labeller, labels: list[Label]) -> None:
        own = [label for label in labels if label.labeller == labeller.number]
        given: dict[str, dict[Question, Answer]] = {}
        for label in own:
            given.setdefault(label.item, {})[label.question] = label.answer
        rows = sheet.rows
        if labeller.unlabelled:
            taken = {label.item for label in labels if label.modality == "both"} - given.keys()
            rows = [row for row in rows if row.item not in taken]
        unanswered = [row for row in rows if set(sheet.questions) - given.get(row.item, {}).keys()]
        due = [row for row in unanswered if row.item not in labeller.skipped]
        # Everyone goes through the sheet's random order, so that any beginning is a random sample.
        self.row = due[0] if due else None
        self.given = given.get(due[0].item, {}) if due else {}
        self.question = next(q for q in sheet.questions if q not in self.given) if due else None
        self.total, self.done = len(rows), len(rows) - len(unanswered)
        self.skipped, self.last = len(unanswered) - len(due), _last(labeller, own)


def read_roster(run: Path) -> Roster:
    return store.read_stored(Roster, run / store.FOLDER / store.LABELLERS) or Roster()


@contextmanager
def changing_roster(run: Path) -> Iterator[Roster]:
    with store.lock(run):
        roster = read_roster(run)
        before = roster.model_copy(deep=True)
        yield roster
        if roster != before:
            store.write_stored(run / store.FOLDER / store.LABELLERS, roster)


def add_labeller(run: Path, *, unlabelled: bool) -> None:
    with changing_roster(run) as roster:
        taken = [one.number for one in roster.labellers]
        taken += [label.labeller for label in stored_labels(run)]
        number = max([store.FIRST_IN_CONSOLE - 1, *taken]) + 1
        key = secrets.token_hex(8)
        roster.labellers.append(Labeller(number=number, key=key, unlabelled=unlabelled))


def _last(labeller: Labeller, own: list[Label]) -> str:
    item, answers = next(reversed(labeller.skipped.items()), ("", -1))
    if answers >= len(own):
        return item
    return f"{own[-1].item} {own[-1].question}" if own else ""


def answer(run: Path, label: Label) -> None:
    """An answer that is there already stays, so a form that is sent twice does no harm."""
    with store.lock(run):
        answers = store.read_answers(run)
        place = (label.labeller, label.item, label.question)
        if not any((old.labeller, old.item, old.question) == place for old in answers.labels):
            answers.labels.append(label)
            store.write_answers(run, answers)


def skip(run: Path, number: int, item: str) -> None:
    with changing_roster(run) as roster:
        answers = sum(label.labeller == number for label in stored_labels(run))
        roster.numbered(number).skipped.setdefault(item, answers)


def undo(run: Path, number: int, last: str) -> None:
    """Take back the latest answer or skip, if it is still the one that `last` names."""
    with changing_roster(run) as roster:
        labeller, answers = roster.numbered(number), store.read_answers(run)
        own = [label for label in answers.labels if label.labeller == number]
        if last and last == _last(labeller, own) and labeller.skipped.pop(last, None) is None:
            answers.labels.remove(own[-1])
            store.write_answers(run, answers)
