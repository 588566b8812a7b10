"""Labelling one item at a time, as in the console: who is asked what, and storing each answer.

Nobody holds a claim on an item. What is due follows from the stored answers, so an item cannot be
stranded when a labeller stops, or takes an answer back.
"""

import hashlib
import secrets
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from farm.audit.labels.changing import StoredLabels, changing_labels
from farm.audit.labels.sheet import Sheet, SheetRow
from farm.audit.labels.store import (
    FIRST_IN_CONSOLE,
    Answer,
    Answers,
    Label,
    Labeller,
    Place,
    Question,
    Roster,
    Sample,
)
from farm.audit.labels.votes import unanswered
from farm.base.errors import InputError, shorten
from farm.base.terminal import printable
from farm.config.codebook import UNSURE

ONE_IN = 10
"""One item in so many goes to two labellers, which shows how well they agree."""

_LONGEST_NAME = 60


@dataclass(frozen=True)
class Turn:
    """Where a labeller stands. There is no `row` once nothing is due from them.

    `given` has their answers to that row so far. They have `done` some items and `skipped` others
    that are still due, and could be asked about those that are `waiting`.
    """

    row: SheetRow | None
    question: str
    given: Mapping[str, Answer]
    done: int
    skipped: int
    waiting: int
    last: "Last | None"


@dataclass(frozen=True)
class Last:
    """What an undo would take back: an answer, or else a skip."""

    item: str
    question: str = ""
    answer: Answer | None = None

    @property
    def name(self) -> str:
        return f"{self.item} {self.question}".strip()


class Work:
    """A sample's items, divided among the labellers. `left` has the questions that each lacks."""

    def __init__(self, sheet: Sheet, sample: Sample, roster: Roster, answers: Answers) -> None:
        self.sheet, self.sample, self.roster, self.answers = sheet, sample, roster, answers
        labels, _ = sample.parted(answers.labels)
        self.rows = {row.item: row for row in sheet.rows}
        self.set_aside = {label.labeller for label in answers.set_aside}
        self._given: dict[str, dict[int, dict[str, Answer]]] = {item: {} for item in self.rows}
        for label in labels:
            if label.modality == "both" and label.item in self.rows:
                own = self._given[label.item].setdefault(label.labeller, {})
                own[label.question] = label.answer
        self.left = unanswered(labels, sheet.book, self.rows)
        counted = (one for one in roster.labellers if one.number not in self.set_aside)
        self._skippers = {item: one.number for one in counted for item in one.skipped}

    @property
    def only_skipped_are_left(self) -> bool:
        return bool(self.left) and self.left.keys() <= self._skippers.keys()

    @property
    def labelled_twice(self) -> int:
        return sum(len(labellers) > 1 for labellers in self._given.values())

    def turn(self, labeller: Labeller) -> Turn:
        due = {item: asked for item in self.rows if (asked := self._due(item, labeller))}
        waiting = {item: asked[0] for item, asked in due.items() if item not in labeller.skipped}
        item = self._first(waiting, labeller) if waiting else ""
        begun = {item for item in self.rows if labeller.number in self._given[item]}
        return Turn(
            row=self.rows.get(item),
            question=waiting.get(item, ""),
            given=self._given[item].get(labeller.number, {}) if item else {},
            done=len(begun - due.keys()),
            skipped=len(due) - len(waiting),
            waiting=len(waiting),
            last=_last(labeller, [x for x in self.answers.labels if x.labeller == labeller.number]),
        )

    def unsure_for_skipped(self) -> Iterator[Label]:
        """The answers that would finish the items that are left, each from one who skipped it."""
        for item in sorted(self.left.keys() & self._skippers.keys()):
            for question in self.left[item]:
                place, version = Place(item, "both", question), self.sheet.book.version
                yield Label.at(place, self._skippers[item], UNSURE, "person", version)

    def _due(self, item: str, labeller: Labeller) -> list[Question]:
        """The questions that are theirs to answer, in order."""
        given = self._given[item]
        own = given.get(labeller.number, {})
        whole = labeller.every_post or (_is_for_two(item) and (bool(own) or len(given) < 2))
        lacking, undone = self.left.get(item, ()), labeller.undone.get(item, ())
        return [
            name
            for name, asked in self.sheet.book.questions.items()
            if name not in own
            and (
                name in lacking
                or (
                    (whole or name in undone)
                    and (not asked.within or own.get(asked.within) == "yes")
                )
            )
        ]

    def _first(self, due: Mapping[str, Question], labeller: Labeller) -> str:
        """What they took back or began, then their own share, and then what others have left."""
        if undone := [item for item in labeller.undone if item in due]:
            return undone[-1]
        sharing = [
            one.number
            for one in self.roster.labellers
            if not (one.revoked or one.every_post or one.number in self.set_aside)
        ]
        seat = sharing.index(labeller.number) if labeller.number in sharing else None
        places = {item: place for place, item in enumerate(self.rows)}

        def rank(item: str) -> tuple[int, int]:
            given, place = self._given[item], places[item]
            own, outer = given.get(labeller.number, {}), self.sheet.book.questions[due[item]].within
            # A question that follows from another labeller's yes is best left to them.
            if outer and own.get(outer) != "yes":
                return 4, place
            if own:
                return 0, place
            if seat is None or (seat - place) % len(sharing) <= _is_for_two(item):
                return 1, place
            # In an order of their own, so that two who help out seldom meet on one item.
            return 2 + bool(given), _digest(f"{labeller.key} {item}")

        return min(due, key=rank)


def _digest(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8])


def _is_for_two(item: str) -> bool:
    return zlib.crc32(item.encode()) % ONE_IN == 0


def _last(labeller: Labeller, own: list[Label]) -> Last | None:
    item, answers = next(reversed(labeller.skipped.items()), ("", -1))
    if answers >= len(own):
        return Last(item)
    return Last(own[-1].item, own[-1].question, own[-1].answer) if own else None


def add_labeller(
    run: Path, name: str = "", *, every_post: bool = False, operator: bool = False
) -> Labeller:
    """The `operator` is added only once, so that nobody is compared with themselves."""
    with changing_labels(run) as stored:
        if stored.sample is None:
            raise InputError("Draw the posts first.")
        roster = stored.roster
        for one in roster.labellers:
            if operator and one.operator and not stored.is_set_aside(one.number):
                one.revoked = False
                return one
        number, key = max([FIRST_IN_CONSOLE - 1, *stored.labellers]) + 1, secrets.token_hex(8)
        labeller = Labeller(number=number, key=key, every_post=every_post, operator=operator)
        rename(roster, labeller, name)
        roster.labellers.append(labeller)
        return labeller


def rename(roster: Roster, labeller: Labeller, name: str) -> None:
    name = printable(" ".join(name.split()))
    if len(name) > _LONGEST_NAME:
        raise InputError(f"A name may have up to {_LONGEST_NAME} characters.")
    if name.isdecimal():
        raise InputError("A name needs a letter, since labellers also have numbers.")
    others = [one.title for one in roster.labellers if one is not labeller]
    others += [one.name for one in roster.from_sheets]
    if name and name.casefold() in map(str.casefold, others):
        raise InputError(f"There is a labeller called '{shorten(name)}' already.")
    labeller.name = name


class LinkOffError(InputError):
    """The labeller's link was turned off, or their answers were set aside."""


class OutdatedError(InputError):
    """The sample or the codebook no longer has what an answer is to."""


@contextmanager
def _changing_as(run: Path, key: str) -> Iterator[tuple[StoredLabels, Labeller, list[Label]]]:
    """With the labeller and their answers."""
    with changing_labels(run) as stored:
        labeller = next((one for one in stored.roster.labellers if one.key == key), None)
        if labeller is None or labeller.revoked or stored.is_set_aside(labeller.number):
            raise LinkOffError("This link is turned off.")
        yield stored, labeller, [x for x in stored.answers.labels if x.labeller == labeller.number]


def answer(run: Path, key: str, place: Place, given: Answer, version: str = "") -> Answer | None:
    """Returns any other answer of theirs that this replaces, which stays on record.

    The same answer again changes nothing, so a form may be sent twice. `version` is that of the
    codebook which they were shown.
    """
    with _changing_as(run, key) as (stored, labeller, own):
        accounts = stored.sample.accounts.values() if stored.sample else ()
        if all(drawn.code != place.item for account in accounts for drawn in account.drawn):
            raise OutdatedError("The posts were drawn again, and this one is not among them.")
        if (
            not (asked := stored.codebook.questions.get(place.question))
            or given not in asked.answers
        ):
            raise OutdatedError("The codebook has no such question or choice.")
        if version not in stored.codebooks.versions:
            version = stored.codebook.version
        earlier = next((label for label in own if label.place == place), None)
        if earlier and earlier.answer == given:
            return None
        if earlier:
            stored.answers.labels.remove(earlier)
            stored.answers.replaced.append(earlier)
        stored.answers.labels.append(Label.at(place, labeller.number, given, "person", version))
        stored.validation = None
        labeller.skipped.pop(place.item, None)
        if undone := [q for q in labeller.undone.pop(place.item, ()) if q != place.question]:
            labeller.undone[place.item] = undone
        return earlier.answer if earlier else None


def skip(run: Path, key: str, item: str) -> None:
    with _changing_as(run, key) as (_, labeller, own):
        labeller.skipped.setdefault(item, len(own))


def return_to_skipped(run: Path, key: str) -> None:
    with _changing_as(run, key) as (_, labeller, _):
        labeller.skipped.clear()


def undo(run: Path, key: str, named: str) -> bool:
    """Take back the latest answer or skip, if it is the one `named`. Its item comes next.

    False if they have done something else since, as in another tab.
    """
    with _changing_as(run, key) as (stored, labeller, own):
        if (last := _last(labeller, own)) is None or last.name != named:
            item, _, question = named.partition(" ")
            return item in labeller.undone and question in ("", *labeller.undone[item])
        undone = labeller.undone.pop(last.item, [])
        if last.question:
            stored.answers.labels.remove(own[-1])
            stored.validation = None
            undone.append(last.question)
        else:
            del labeller.skipped[last.item]
        labeller.undone[last.item] = undone
        return True
