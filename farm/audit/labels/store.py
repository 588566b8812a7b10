"""What is kept under RUN/labels/. None of it names a creator, or quotes a post.

Only the roster names labellers, and no export holds that. `changing` writes these files.
"""

import hashlib
import json
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, model_validator

from farm.base.errors import InputError, shorten
from farm.base.inputs.versioned import Json, read_versioned
from farm.store.manifest import Manifest
from farm.store.migrate_folders import upgrade_answers, upgrade_roster, upgrade_sample

FOLDER = "labels"
SAMPLE, ANSWERS, VALIDATION = "sample.json", "answers.json", "validation.json"
LABELLERS = "labellers.json"

FIRST_IN_CONSOLE = 1001
"""Labellers in the console are numbered from here, and those of sheets from 1."""

Question = Literal["on_topic", "negative", "transcript_correct"]
Answer = Literal["yes", "no", "unsure"]
Modality = Literal["caption", "audio", "both"]
Source = Literal["person", "model"]

ALL_QUESTIONS: tuple[Question, ...] = ("on_topic", "negative", "transcript_correct")
ANSWER_WORDS: tuple[Answer, ...] = ("yes", "no", "unsure")
MODALITIES: tuple[Modality, ...] = ("caption", "audio", "both")
QUESTIONS: dict[str, Question] = {"topic": "on_topic", "sentiment": "negative"}
"""The question that checks each score."""

# Consonants alone: no spreadsheet takes them for a number, a date or a word to correct.
_LETTERS = "bcdfghjkmnpqrstvwxz"
_CODE_LENGTH = 10

CODE = re.compile(rf"([{_LETTERS}]{{{_CODE_LENGTH}}})(?:-(caption|audio))?")
"""An item on a sheet: its code, and what was shown if not everything."""


class _Strict(BaseModel):
    """A misspelt key is refused, since what it held would be gone after the next change."""

    model_config = ConfigDict(extra="forbid")


class Stored(_Strict):
    """A file under labels/. Each kind has a `format` of its own."""

    format: int = 1

    def content(self) -> bytes:
        return f"{self.model_dump_json(indent=1)}\n".encode()


class Drawn(_Strict):
    """A sampled step. Steps that look alike on the sheet share a `code`."""

    step: int
    code: str
    band: int
    weight: float


class AccountSample(_Strict):
    """The posts drawn from one account's `items`, in a window that began at step `first`."""

    items: int
    first: int
    drawn: list[Drawn]


class Sample(Stored):
    """The key to a sheet. `cuts` part the score bands, and `draw` counts fresh samples from 1."""

    run: str
    draw: int
    per_account: int
    window: tuple[int, int]
    cuts: list[float]
    accounts: dict[str, AccountSample]


class Place(NamedTuple):
    """What an answer is to. A labeller has at most one answer in each place."""

    item: str
    modality: Modality
    question: Question


class Label(_Strict):
    """One answer. `modality` is what the labeller was shown."""

    model_config = ConfigDict(frozen=True)

    item: str
    labeller: Annotated[int, Field(ge=1)]
    modality: Modality
    question: Question
    answer: Answer
    source: Source

    @classmethod
    def at(cls, place: Place, labeller: int, answer: Answer, source: Source) -> Self:
        return cls(**place._asdict(), labeller=labeller, answer=answer, source=source)

    @property
    def place(self) -> Place:
        return Place(self.item, self.modality, self.question)


class Answers(Stored):
    """The `labels` of a sample, and those that the user had `replaced`, each in order of time."""

    format: int = 2
    labels: list[Label]
    replaced: list[Label] = []

    @model_validator(mode="after")
    def _each_once(self) -> Self:
        seen = set()
        for label in self.labels:
            if (key := (label.labeller, label.place)) in seen:
                raise ValueError(f"labeller {label.labeller} answers '{shorten(label.item)}' twice")
            seen.add(key)
        return self


class Labeller(_Strict):
    """One person in the console. Their link is made from `key` and the host's secret.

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
        return f"Labeller {self.number - FIRST_IN_CONSOLE + 1}"


class SheetLabeller(_Strict):
    """One who filled in sheets: any `name` that they were given, and their `files`."""

    number: int
    name: str = ""
    files: list[str] = []

    @property
    def words(self) -> str:
        return f"labeller {self.number}{f' ({shorten(self.name)})' if self.name else ''}"


class Roster(Stored):
    """A sample's labellers, and what those in the console are asked and told."""

    format: int = 2
    sentiment: bool = False
    definitions: str = ""
    labellers: list[Labeller] = []
    from_sheets: list[SheetLabeller] = []

    def numbered(self, number: int) -> Labeller:
        for labeller in self.labellers:
            if labeller.number == number:
                return labeller
        raise InputError("There is no such labeller. Perhaps the sample was drawn again.")


S = TypeVar("S", bound=Stored)


def item_code(*parts: str | int) -> str:
    number = int.from_bytes(hashlib.sha256(json.dumps(parts).encode()).digest())
    base = len(_LETTERS)
    return "".join(_LETTERS[number // base**place % base] for place in range(_CODE_LENGTH))


def run_key(manifest: Manifest) -> str:
    """Tells one run from another of the same campaign, and is the same in its export."""
    return item_code(manifest.digest, manifest.created.isoformat())


def read_sample(path: Path, manifest: Manifest) -> Sample | None:
    sample = read_stored(Sample, path / FOLDER / SAMPLE)
    if sample and sample.run != run_key(manifest):
        raise InputError(f"{path / FOLDER}: belongs to another run. Move it away from this one.")
    return sample


def read_stored(kind: type[S], path: Path) -> S | None:
    """None if there is no such file."""
    if not path.exists():
        return None
    what = "written by `feedaudit label` or `validate`"
    upgrades: dict[type[Stored], Callable[[Json], Json]] = {
        Sample: partial(upgrade_sample, path=path),
        Answers: upgrade_answers,
        Roster: upgrade_roster,
    }
    newest = kind.model_fields["format"].default
    return read_versioned(kind, path, newest=newest, what=what, upgrade=upgrades.get(kind, dict))


def read_answers(run: Path) -> Answers:
    """With no labels, if none are stored."""
    return read_stored(Answers, run / FOLDER / ANSWERS) or Answers(labels=[])


def stored_labels(run: Path) -> list[Label]:
    return read_answers(run).labels


def read_roster(run: Path) -> Roster:
    return read_stored(Roster, run / FOLDER / LABELLERS) or Roster()


def by_models(labels: Sequence[Label]) -> int:
    """How many of them a model gave."""
    return sum(label.source == "model" for label in labels)
