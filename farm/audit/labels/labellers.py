"""Labelling one item at a time, as in the console. Each answer joins the stored labels at once."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from farm.audit.labels.changing import StoredLabels, changing_labels
from farm.audit.labels.sheet import Sheet
from farm.audit.labels.store import FIRST_IN_CONSOLE, Answer, Label, Labeller, Place, Question
from farm.base.errors import InputError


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


def add_labeller(run: Path, *, unlabelled: bool) -> None:
    with changing_labels(run) as stored:
        if stored.sample is None:
            raise InputError("Draw the sample first.")
        taken = [one.number for one in stored.roster.labellers]
        taken += [label.labeller for label in stored.answers.labels]
        number, key = max([FIRST_IN_CONSOLE - 1, *taken]) + 1, secrets.token_hex(8)
        stored.roster.labellers.append(Labeller(number=number, key=key, unlabelled=unlabelled))


def _last(labeller: Labeller, own: list[Label]) -> str:
    item, answers = next(reversed(labeller.skipped.items()), ("", -1))
    if answers >= len(own):
        return item
    return f"{own[-1].item} {own[-1].question}" if own else ""


@contextmanager
def _changing_as(run: Path, key: str) -> Iterator[tuple[StoredLabels, Labeller, list[Label]]]:
    """With the labeller and their answers. Their number is another's once the sample is redrawn."""
    with changing_labels(run) as stored:
        labeller = next((one for one in stored.roster.labellers if one.key == key), None)
        if labeller is None:
            raise InputError("This link no longer works, since the sample was drawn again.")
        yield stored, labeller, [x for x in stored.answers.labels if x.labeller == labeller.number]


def answer(run: Path, key: str, place: Place, given: Answer) -> None:
    """An answer that is there already stays, so a form that is sent twice does no harm."""
    with _changing_as(run, key) as (stored, labeller, own):
        if all(label.place != place for label in own):
            stored.answers.labels.append(
                Label.at(place, labeller.number, given, "person", stored.codebook.version)
            )
            stored.validation = None


def skip(run: Path, key: str, item: str) -> None:
    with _changing_as(run, key) as (_, labeller, own):
        labeller.skipped.setdefault(item, len(own))


def return_to_skipped(run: Path, key: str) -> None:
    with _changing_as(run, key) as (_, labeller, _):
        labeller.skipped.clear()


def undo(run: Path, key: str, last: str) -> None:
    """Take back the latest answer or skip, if it is still the one that `last` names."""
    with _changing_as(run, key) as (stored, labeller, own):
        if last and last == _last(labeller, own) and labeller.skipped.pop(last, None) is None:
            stored.answers.labels.remove(own[-1])
            stored.validation = None
