"""What is kept under RUN/labels/. Only a codebook's examples and a judge's log may quote a post.

Only the roster names labellers. No export holds that, or the log. `changing` writes the others.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, model_validator

from farm.base.errors import InputError, shorten
from farm.base.inputs.versioned import Json, read_versioned
from farm.config.codebook import (
    LETTERS,
    NEGATIVE,
    ON_TOPIC,
    UNSURE,
    YES_OR_NO,
    Codebook,
    completed,
    letter_code,
)
from farm.store.manifest import Manifest
from farm.store.migrate_folders import (
    codebook_in_roster,
    upgrade_answers,
    upgrade_roster,
    upgrade_sample,
)

FOLDER = "labels"
SAMPLE, ANSWERS, VALIDATION = "sample.json", "answers.json", "validation.json"
LABELLERS, CODEBOOKS = "labellers.json", "codebooks.json"
REPLIES = f"{FOLDER}/judge.jsonl"

FIRST_IN_CONSOLE = 1001
"""Labellers in the console are numbered from here, and those of sheets from 1."""

Question = str
"""The name of one of the codebook's questions."""
Answer = str
"""One of a question's choices, or `unsure`."""
Modality = Literal["caption", "audio", "both"]
Source = Literal["person", "model", "virtual_lab"]

ALL_QUESTIONS = (ON_TOPIC, NEGATIVE, "transcript_correct")
"""Those of yes or no that any labelled table may answer, without a codebook."""
ANSWER_WORDS = (*YES_OR_NO, UNSURE)
MODALITIES: tuple[Modality, ...] = ("caption", "audio", "both")
QUESTIONS: dict[str, Question] = {"topic": ON_TOPIC, "sentiment": NEGATIVE}
"""The question that checks each score."""

_CODE_LENGTH = 10

CODE = re.compile(rf"([{LETTERS}]{{{_CODE_LENGTH}}})(?:-(caption|audio))?")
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
    """A sampled step. Steps that served the same post share a `code`.

    Among posts to confirm, `band` is 1 for a candidate and 0 for one below the cut. A post with no
    `weight` is left from an earlier round, or is for a judge of all posts, and needs no answer.
    """

    step: int
    code: str
    band: int
    weight: float


class AccountSample(_Strict):
    """The posts drawn from one account's `items`, which began at step `first`."""

    items: int
    first: int
    drawn: list[Drawn]


class JudgeCheck(_Strict):
    """People's sample from the posts that a judge read. `rounds` has each size that was asked for.

    `weights` has every drawn post, with 0 if people need not see it. People had `settled` some
    before this sample was first drawn. It checks the `judges`: labellers' numbers, each with its
    model's name if that is known. So no judge that is tried later can change the result.
    """

    rounds: list[int]
    weights: dict[str, float]
    settled: list[str] = []
    judges: dict[int, str] = {}

    def is_begun(self, by_people: "Sequence[Label]") -> bool:
        return bool({label.item for label in by_people} - {*self.settled})


class Sample(Stored):
    """The key to a sheet. `draw` counts fresh samples from 1.

    Posts to confirm have `rounds`: the total that was asked for each time. After a judge, people
    label only its `check`. A sample of so many posts `per_account` has `cuts`, which part its score
    bands.
    """

    format: int = 2
    run: str
    draw: int
    rounds: list[int] = []
    check: JudgeCheck | None = None
    per_account: int | None = None
    window: tuple[int, int]
    cuts: list[float] = []
    accounts: dict[str, AccountSample]

    @property
    def total(self) -> int | None:
        return self.rounds[-1] if self.rounds else None

    @property
    def asked_of_people(self) -> int | None:
        return self.check.rounds[-1] if self.check else self.total

    @property
    def due(self) -> set[str]:
        """The codes of the posts that need an answer."""
        return {one.code for own in self.accounts.values() for one in own.drawn if one.weight}

    @property
    def checked(self) -> dict[str, float] | None:
        """The weights of the `check`, unless posts were added since it was drawn."""
        if self.check and self.check.weights.keys() >= (due := self.due):
            return {code: self.check.weights[code] for code in due}
        return None

    @property
    def for_people(self) -> set[str]:
        """The codes of the posts that need a person's answer."""
        return {code for code, w in checked.items() if w} if (checked := self.checked) else self.due

    def parted(self, labels: "Sequence[Label]") -> "tuple[list[Label], list[Label]]":
        """The answers that decide, and a judge's. Any model is a judge of posts to confirm."""
        judge = "model" if self.total else None
        return [x for x in labels if x.source != judge], [x for x in labels if x.source == judge]


class Place(NamedTuple):
    """What an answer is to. A labeller has at most one answer in each place."""

    item: str
    modality: Modality
    question: Question


class Label(_Strict):
    """One answer. `modality` is what the labeller was shown.

    `codebook` is the version under which it was given, if that is known.
    """

    model_config = ConfigDict(frozen=True)

    item: str
    labeller: Annotated[int, Field(ge=1)]
    modality: Modality
    question: Question
    answer: Answer
    source: Source
    codebook: str | None = None

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.question in ALL_QUESTIONS and self.answer not in ANSWER_WORDS:
            raise ValueError(f"the answer '{shorten(self.answer)}' is not yes, no or unsure")
        return self

    @classmethod
    def at(
        cls,
        place: Place,
        labeller: int,
        answer: Answer,
        source: Source,
        codebook_version: str | None = None,
    ) -> Self:
        given = {"labeller": labeller, "answer": answer, "source": source}
        return cls.model_validate(place._asdict() | given | {"codebook": codebook_version})

    @property
    def place(self) -> Place:
        return Place(self.item, self.modality, self.question)


class Answers(Stored):
    """The `labels` of a sample, and those that the user had `replaced`, each in order of time.

    Those of a labeller who was `set_aside` do not count, until they are restored.
    """

    format: int = 2
    labels: list[Label]
    replaced: list[Label] = []
    set_aside: list[Label] = []

    @property
    def given(self) -> list[Label]:
        """Each labeller's latest answers, whether or not they count."""
        return [*self.labels, *self.set_aside]

    @model_validator(mode="after")
    def _each_once(self) -> Self:
        seen = set()
        for label in self.given:
            if (key := (label.labeller, label.place)) in seen:
                raise ValueError(f"labeller {label.labeller} answers '{shorten(label.item)}' twice")
            seen.add(key)
        return self


class Codebooks(Stored):
    """Every version of the codebook that labellers were given. The last is in force."""

    versions: dict[str, Codebook] = {}

    @model_validator(mode="after")
    def _unedited(self) -> Self:
        for version, book in self.versions.items():
            if book.version != version:
                raise ValueError(f"version {shorten(version)} was edited")
        return self

    @property
    def in_force(self) -> Codebook:
        return list(self.versions.values())[-1]

    @property
    def answers(self) -> dict[Question, tuple[Answer, ...]]:
        """What any version allows for each question. Those in force come first, in their order."""
        known: dict[Question, tuple[Answer, ...]] = {}
        for book in reversed(self.versions.values()):
            for name, asked in book.questions.items():
                known[name] = tuple(dict.fromkeys((*known.get(name, ()), *asked.answers)))
        return known


class Labeller(_Strict):
    """One person in the console. Their link is made from `key` and the host's secret.

    They share the posts with the others, unless they are to label `every_post`. The `operator` is
    whoever runs the console. `skipped` gives, for each item that they skipped, how many answers
    they had given by then. `undone` has the questions of each item whose answers they took back.
    """

    number: int
    key: str
    name: str = ""
    operator: bool = False
    every_post: bool = False
    revoked: bool = False
    skipped: dict[str, int] = {}
    undone: dict[str, list[str]] = {}

    @property
    def title(self) -> str:
        return self.name or f"Labeller {self.number - FIRST_IN_CONSOLE + 1}"

    def afresh(self, *, revoked: bool) -> Self:
        """The same person and link, for a new draw."""
        fresh = {"skipped": {}, "undone": {}, "revoked": revoked or self.revoked}
        return self.model_copy(update=fresh)


class SheetLabeller(_Strict):
    """One who filled in sheets: any `name` that they were given, and their `files`."""

    number: int
    name: str = ""
    files: list[str] = []

    @property
    def title(self) -> str:
        return f"{self.number} ({shorten(self.name)})" if self.name else str(self.number)

    @property
    def words(self) -> str:
        return f"labeller {self.title}"


class Roster(Stored):
    """A sample's labellers."""

    format: int = 2
    labellers: list[Labeller] = []
    from_sheets: list[SheetLabeller] = []

    def numbered(self, number: int) -> Labeller:
        for labeller in self.labellers:
            if labeller.number == number:
                return labeller
        raise InputError("There is no such labeller.")


S = TypeVar("S", bound=Stored)


def item_code(*parts: str | int) -> str:
    return letter_code(parts, _CODE_LENGTH)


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


def read_codebooks(run: Path, manifest: Manifest) -> Codebooks:
    """Until one is stored, that of the campaign, or else that of its goals."""
    if (stored := read_stored(Codebooks, run / FOLDER / CODEBOOKS)) and stored.versions:
        return stored
    usual = completed(manifest.campaign.codebook, manifest.campaign)
    book = codebook_in_roster(run / FOLDER / LABELLERS, usual)
    return Codebooks(versions={book.version: book})


def read_codebook(run: Path, manifest: Manifest) -> Codebook:
    """The one in force."""
    return read_codebooks(run, manifest).in_force


def by_models(labels: Sequence[Label]) -> int:
    """How many of them a model gave."""
    return sum(label.source == "model" for label in labels)
