"""What is kept under RUN/labels/. None of it names a creator or a labeller, or quotes a post."""

import hashlib
import json
import re
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from filelock import BaseFileLock, FileLock
from pydantic import BaseModel, Field

from farm.base import files
from farm.base.errors import InputError
from farm.base.inputs.versioned import read_versioned
from farm.store.manifest import Manifest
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

# Consonants alone: no spreadsheet takes them for a number, a date or a word to correct.
_LETTERS = "bcdfghjkmnpqrstvwxz"
_CODE_LENGTH = 10

CODE = re.compile(rf"([{_LETTERS}]{{{_CODE_LENGTH}}})(?:-(caption|audio))?")
"""An item on a sheet: its code, and what was shown if not everything."""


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
    upgrade = partial(upgrade_sample, path=path) if issubclass(kind, Sample) else dict
    return read_versioned(kind, path, newest=FORMAT, what=what, upgrade=upgrade)


def lock(run: Path) -> BaseFileLock:
    """Held while the answers or the labellers change, since several people may label at once."""
    (run / FOLDER).mkdir(exist_ok=True)
    return FileLock(run / FOLDER / ".lock")


def write_stored(path: Path, stored: Stored) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    files.write_text(path, stored.model_dump_json(indent=1) + "\n")


def read_answers(run: Path) -> Answers:
    """With no labels, if none are stored."""
    return read_stored(Answers, run / FOLDER / ANSWERS) or Answers(model_labelled=False, labels=[])


def stored_labels(run: Path) -> list[Label]:
    return read_answers(run).labels


def write_answers(run: Path, answers: Answers) -> None:
    # It was measured against other labels.
    (run / FOLDER / VALIDATION).unlink(missing_ok=True)
    if answers.labels:
        write_stored(run / FOLDER / ANSWERS, answers)
    else:
        (run / FOLDER / ANSWERS).unlink()


def console_labels(run: Path) -> list[Label]:
    return [label for label in _earlier(run).labels if label.labeller >= FIRST_IN_CONSOLE]


def keep_sheets(run: Path, given: Answers) -> int:
    """Store sheets' labels in place of earlier sheets'. Returns how many items lost theirs."""
    with lock(run):
        earlier, file = _earlier(run), run / FOLDER / ANSWERS
        # Someone may have answered in the console since the sheets were read.
        labels = [label for label in given.labels if label.labeller < FIRST_IN_CONSOLE]
        answers = Answers(model_labelled=given.model_labelled, labels=labels + console_labels(run))
        if answers != earlier:
            if file.exists():
                (folder := run / FOLDER / "replaced").mkdir(exist_ok=True)
                names = (folder / f"answers-{number}.json" for number in count(1))
                next(name for name in names if not name.exists()).write_bytes(file.read_bytes())
            write_answers(run, answers)
    return len({label.item for label in earlier.labels} - {label.item for label in answers.labels})


def _earlier(run: Path) -> Answers:
    """Empty also if they are damaged, since naming the sheets again is the cure for that."""
    with suppress(InputError):
        return read_answers(run)
    return Answers(model_labelled=False, labels=[])
