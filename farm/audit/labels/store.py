"""What is kept under RUN/labels/. None of it names a creator or a labeller, or quotes a post."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from filelock import BaseFileLock, FileLock
from pydantic import BaseModel, Field

from farm.base import files
from farm.base.inputs.versioned import read_versioned
from farm.store.migrate_folders import upgrade_sample

FORMAT = 1
"""The version of the sample, the answers and the validation."""

FOLDER = "labels"
SAMPLE, ANSWERS, VALIDATION = "sample.json", "answers.json", "validation.json"
LABELLERS = "labellers.json"

FIRST_IN_CONSOLE = 1001
"""Labellers in the console are numbered from here, and those of sheets from 1."""

Question = Literal["on_topic", "negative", "transcript_correct"]
Answer = Literal["yes", "no", "unsure"]
Modality = Literal["caption", "audio", "both"]

ALL_QUESTIONS: tuple[Question, ...] = ("on_topic", "negative", "transcript_correct")
ANSWER_WORDS: tuple[Answer, ...] = ("yes", "no", "unsure")
MODALITIES: tuple[Modality, ...] = ("caption", "audio", "both")
QUESTIONS: dict[str, Question] = {"topic": "on_topic", "sentiment": "negative"}
"""The question that checks each score."""


class Stored(BaseModel):
    """A file under labels/."""

    format: int = FORMAT


class Drawn(BaseModel):
    """A sampled step. Steps that look alike on the sheet share a `code`."""

    step: int
    code: str
    band: int
    weight: float


class AccountSample(BaseModel):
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

    @property
    def codes(self) -> set[str]:
        return {drawn.code for account in self.accounts.values() for drawn in account.drawn}


class Label(BaseModel):
    """One answer. `modality` is what the labeller was shown."""

    item: str
    labeller: Annotated[int, Field(ge=1)]
    modality: Modality
    question: Question
    answer: Answer


class Answers(Stored):
    """All the labels of a sample."""

    model_labelled: bool
    labels: list[Label]


S = TypeVar("S", bound=Stored)


def read_stored(kind: type[S], path: Path) -> S | None:
    """None if there is no such file."""
    if not path.exists():
        return None
    what = "written by `feedaudit label` or `validate`"
    upgrade = partial(upgrade_sample, path=path) if issubclass(kind, Sample) else dict
    return read_versioned(kind, path, newest=FORMAT, what=what, upgrade=upgrade)


def lock(run: Path) -> BaseFileLock:
    """Held while the answers or the labellers change, since several people may label at once."""
    (run / FOLDER).mkdir(exist_ok=True)
    return FileLock(run / FOLDER / ".lock")


def write_stored(path: Path, stored: Stored) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    files.write_text(path, stored.model_dump_json(indent=1) + "\n")


def read_answers(run: Path) -> Answers | None:
    return read_stored(Answers, run / FOLDER / ANSWERS)


def stored_labels(run: Path) -> list[Label]:
    answers = read_answers(run)
    return answers.labels if answers else []
