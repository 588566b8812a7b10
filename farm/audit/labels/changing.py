"""The one way to change a run's labels: read all, change and write, in turn and in one piece."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import count
from pathlib import Path

from farm.audit.labels import store
from farm.audit.labels.results import Validation
from farm.audit.labels.store import (
    ANSWERS,
    CODEBOOKS,
    FOLDER,
    LABELLERS,
    SAMPLE,
    VALIDATION,
    Label,
    Sample,
    SheetLabeller,
)
from farm.base.errors import InputError, shorten
from farm.base.inputs import limits
from farm.base.inputs.text import read_text
from farm.config.campaign import Campaign
from farm.config.codebook import Codebook, completed, read_written
from farm.store.folder import RunFolder
from farm.store.manifest import read_manifest
from farm.store.staged import staged_change


class StoredLabels:
    """All the files of a run's labels. If one is damaged or too new, none can be changed."""

    def __init__(self, run: Path) -> None:
        self.run, self.manifest = run, read_manifest(run)
        self.sample = store.read_sample(run, self.manifest)
        self.answers, self.roster = store.read_answers(run), store.read_roster(run)
        self.validation = store.read_stored(Validation, run / FOLDER / VALIDATION)
        self.codebooks = store.read_codebooks(run, self.manifest)
        self._saved = self._contents()
        self._is_on_record = (run / FOLDER / CODEBOOKS).exists()
        self._put_aside: Path | None = None

    @property
    def codebook(self) -> Codebook:
        """The one in force."""
        return self.codebooks.in_force

    def choose_codebook(self, path: Path | None, *, sentiment: bool = False) -> Codebook:
        """For `--codebook`: a YAML file of questions, or plain text that defines those in force."""
        book = _from_file(path, self.codebook, self.manifest.campaign) if path else self.codebook
        book = book.with_sentiment() if sentiment else book
        # The user's file still has any example that was erased from the run's copy.
        return book if self.manifest.exported else self.codebooks.versions.get(book.version, book)

    def set_codebook(self, book: Codebook) -> None:
        """Put it in force. Earlier versions stay on record, and so do the answers under them."""
        for label in self.answers.given:
            now, asked = (one.questions.get(label.question) for one in (self.codebook, book))
            counts = now is None or label.answer in now.answers
            if counts and asked and label.answer not in asked.answers:
                raise InputError(
                    f"{self.run}: stored answers to {label.question} say '{shorten(label.answer)}'"
                    ", and the new codebook lacks that choice. Keep the choice, or give the "
                    "question another name."
                )
        if book.version != self.codebook.version:
            self.codebooks.versions.pop(book.version, None)
            self.codebooks.versions[book.version] = book

    @property
    def labellers(self) -> dict[int, SheetLabeller]:
        """Everyone who has answers or is on the roster. An export has answers, and no roster."""
        numbers = sorted({label.labeller for label in self.answers.given})
        names = dict.fromkeys(numbers, "") | {
            one.number: one.title for one in self.roster.labellers
        }
        others = {number: SheetLabeller(number=number, name=name) for number, name in names.items()}
        return others | {one.number: one for one in self.roster.from_sheets}

    def new_labeller(self, name: str) -> SheetLabeller:
        """With the first free number. They are not yet on the roster."""
        taken = {*self.labellers, *(label.labeller for label in self.answers.replaced)}
        return SheetLabeller(number=next(n for n in count(1) if n not in taken), name=name)

    def set_aside(self, labeller: int) -> int:
        """The labeller's answers stop counting, and stay on record. Returns how many they are."""
        answers = self.answers
        answers.labels, moved = self._parted(answers.labels, labeller)
        answers.set_aside += moved
        return len(moved)

    def restore(self, labeller: int) -> int:
        """The answers that were set aside count again. Returns how many they are."""
        answers = self.answers
        answers.set_aside, moved = self._parted(answers.set_aside, labeller)
        answers.labels += moved
        return len(moved)

    def is_set_aside(self, labeller: int) -> bool:
        """Nothing may be added to their answers while this holds."""
        return any(label.labeller == labeller for label in self.answers.set_aside)

    def _parted(self, labels: list[Label], labeller: int) -> tuple[list[Label], list[Label]]:
        if own := [label for label in labels if label.labeller == labeller]:
            self.validation = None
        return [label for label in labels if label.labeller != labeller], own

    def set_sample(self, sample: Sample) -> None:
        """An earlier draw is put aside, with its labels. The links of labellers go on working."""
        if self.sample and self.sample.draw != sample.draw:
            first = self.run / FOLDER / f"draw-{self.sample.draw}"
            names = (Path(f"{first}-{number}") if number > 1 else first for number in count(1))
            self._put_aside = next(name for name in names if not name.exists())
            kept = [x.afresh(revoked=self.is_set_aside(x.number)) for x in self.roster.labellers]
            self.answers, self.roster = store.Answers(labels=[]), store.Roster(labellers=kept)
            self.validation = None
        self.sample = sample

    def save(self) -> None:
        contents, folder = self._contents(), self.run / FOLDER
        if not (changed := [name for name in contents if contents[name] != self._saved[name]]):
            return
        if not is_writable(self.run):
            raise InputError(
                f"{self.run}: it is read-only, and a sample and its labels must be stored with "
                "their run. Use a copy that you can write to."
            )
        # A later release may word the usual codebook otherwise, so the first change stores it.
        if not self._is_on_record and CODEBOOKS not in changed:
            changed.append(CODEBOOKS)
        with staged_change(self.run) as change:
            for name in contents:
                if self._put_aside and (folder / name).exists():
                    change.write(self._put_aside / name, (folder / name).read_bytes())
            for name in changed:
                if content := contents[name]:
                    change.write(folder / name, content)
                else:
                    change.removed.add(folder / name)
        self._saved, self._put_aside, self._is_on_record = contents, None, True

    def _contents(self) -> dict[str, bytes | None]:
        """None for a file that would hold nothing."""
        stored = {
            SAMPLE: self.sample,
            ANSWERS: self.answers if self.answers != store.Answers(labels=[]) else None,
            CODEBOOKS: self.codebooks,
            LABELLERS: self.roster if self.roster != store.Roster() else None,
            VALIDATION: self.validation,
        }
        return {name: own.content() if own else None for name, own in stored.items()}


def is_writable(run: Path) -> bool:
    return all(os.access(path, os.W_OK) for path in (run, run / FOLDER) if path.exists())


@contextmanager
def changing_labels(run: Path) -> Iterator[StoredLabels]:
    """Nobody else changes them during the block. They are saved at its end, unless it fails."""
    # What is no run gets no lock.
    read_manifest(run)
    with RunFolder(run).labels_lock() if is_writable(run) else nullcontext():
        labels = StoredLabels(run)
        yield labels
        labels.save()


def _from_file(path: Path, in_force: Codebook, campaign: Campaign) -> Codebook:
    text = read_text(path, limit=limits.SMALL_TEXT_BYTES)
    if not text.strip():
        raise InputError(f"--codebook: {path} is empty. Was it saved?")
    # Notepad adds .txt to a name, and questions must not pass for prose.
    has_questions = any(line.rstrip() == "questions:" for line in text.splitlines())
    if has_questions or {".yaml", ".yml"} & {suffix.lower() for suffix in path.suffixes}:
        return completed(read_written(path, campaign), campaign)
    return in_force.with_definitions(text)
