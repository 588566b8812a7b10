"""A run as `validate` sees it: its posts and stored labels, and the changes that the user asks."""

import shlex
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import count
from pathlib import Path

from farm.audit.labels import store
from farm.audit.labels.adding import Added, SheetOptions, add_sheets
from farm.audit.labels.answers import folded, read_sheets
from farm.audit.labels.changing import StoredLabels, changing_labels, is_writable
from farm.audit.labels.results import Validation
from farm.audit.labels.run_labels import RunLabels
from farm.audit.labels.sampling import read_posts
from farm.audit.labels.store import ALL_QUESTIONS, Answer, Label, Place, Sample
from farm.base.errors import InputError, counted, shorten
from farm.base.terminal import next_line, say


class LabelledRun:
    """A run's sample and labels, with those of `sheets` added. Only `keep` stores anything.

    `set_aside` and `restore` name labellers, or give their numbers.
    """

    def __init__(
        self,
        path: Path,
        sheets: Sequence[Path],
        options: SheetOptions,
        set_aside: Sequence[str] = (),
        restore: Sequence[str] = (),
    ) -> None:
        self.stored = stored = StoredLabels(path)
        if stored.sample is None:
            raise InputError(f"{path}: it has no sample yet. Draw one with `feedaudit label`.")
        _check_stored(stored, stored.sample)
        if not (sheets or stored.answers.given):
            raise InputError(
                f"{path}: it has no stored labels. Name the filled-in sheets after it."
            )
        self.posts = read_posts(path, stored.manifest, "arm", "group", "language", "scored_by")
        shown = self.posts.captions(self.posts.codes(stored.sample))
        self._reader, self._notes = read_sheets(sheets, shown, path, stored.codebooks)
        self._erased = {code for code, caption in shown.items() if caption is None}
        self._options, self._set_aside, self._restore = options, set_aside, restore
        self._sheets, self._added, self._draw = sheets, self._change(stored), stored.sample.draw

    @cached_property
    def labels(self) -> RunLabels:
        return RunLabels(self.stored.answers, self.posts, self.posts, self.posts.scores)

    @property
    def compares_modalities(self) -> bool:
        """Whether one of the sheets showed only captions, or only transcripts."""
        return any(at.modality != "both" for sheet in self._reader.sheets for at in sheet.answers)

    def keep(self, result: Validation | None) -> list[str]:
        """Store the labels and the result if that can be done, and say what was stored."""
        if is_writable(path := self.stored.run):
            added = self._store(result)
            added.lines.append(f"The labels are stored in {path / store.FOLDER}.")
        else:
            added = Added([], [*self._added.warnings, f"Nothing was stored: {path} is read-only."])
        # With --json, or from Python, the lines may never be shown.
        say(*added.warnings, to=sys.stderr)
        return [*added.warnings, *added.lines]

    def _store(self, result: Validation | None) -> Added:
        """The changes are made afresh, since others may have answered while the models ran."""
        with changing_labels(self.stored.run) as now:
            if now.sample is None or now.sample.draw != self._draw:
                raise InputError(
                    f"{now.run}: its sample was drawn again meanwhile, so nothing was stored."
                )
            added = self._change(now)
            if now.answers == self.stored.answers:
                now.validation = result or now.validation
            else:
                added.warnings.append(
                    "Other answers arrived meanwhile. They are stored too, but this result is "
                    "without them, so validate again."
                )
        return added

    def next_step(self, *, loaded: bool) -> Iterator[str]:
        """`loaded` is whether this validation ran the models."""
        run, sheets = self.stored.run, self._sheets
        path = shlex.quote(str(run))
        if sheets and not is_writable(run):
            yield "Give the sheets again, with a copy of the run that you can write to."
            return
        scorer = self.stored.manifest.campaign.classifier.scorer
        if sheets and not loaded and (scorer is None or scorer.may_run):
            yield f"No model was loaded. `feedaudit validate {path}` also runs the identity probes."
        if not (left := len(self.labels.left)):
            yield from ("Every post has its answers.", next_line("analyze", run))
            return
        ending = ".csv" if sheets and sheets[0].suffix.lower() == ".csv" else ".xlsx"
        if self.labels.awaits_check:
            yield "A model's answers confirm nothing until people have checked a sample of them."
            yield next_line("label", run, "--out", f"check{ending}")
            return
        # A name of its own, so that it is not taken for another person's sheet.
        used = {Path(file).name for one in self.stored.roster.from_sheets for file in one.files}
        names = (f"rest{n}" if n > 1 else "rest" for n in count(1))
        name = next(name for name in names if name not in used and not Path(name + ending).exists())
        yield f"{counted(left, 'post')} still {'needs' if left == 1 else 'need'} an answer."
        yield next_line("label", run, "--unlabelled", "--out", name + ending)

    def labellers(self) -> Iterator[str]:
        """A line for each, from which a careless one can be told. It says nothing of any arm."""
        answers, known = self.stored.answers, self.stored.labellers
        given: dict[Place, Counter[Answer]] = defaultdict(Counter)
        own: dict[int, list[Label]] = defaultdict(list)
        for label in answers.labels:
            given[label.place][label.answer] += 1
            own[label.labeller].append(label)
        aside = Counter(label.labeller for label in answers.set_aside)
        for number, labels in sorted(own.items()):
            shared = [label for label in labels if given[label.place].total() > 1]
            alone = sum(given[label.place][label.answer] == 1 for label in shared)
            compared = f" Others disagree on {alone:,} of the {len(shared):,} that they share."
            who = known[number].title + ", a model" * (labels[0].source == "model")
            yield f"Labeller {who}: {counted(len(labels), 'answer')}.{compared if shared else ''}"
        for number, total in sorted(aside.items()):
            yield (
                f"Labeller {known[number].title}: {counted(total, 'answer')}, set aside. "
                f"`--restore {number}` makes them count again."
            )

    def _change(self, stored: StoredLabels) -> Added:
        moved = []
        for name in self._restore:
            number = _numbered(stored, name, "--restore")
            moved.append(
                f"Restored {counted(stored.restore(number), 'answer')} of labeller {name}."
            )
        added = add_sheets(stored, self._reader.sheets, self._erased, self._options)
        for name in self._set_aside:
            total = stored.set_aside(_numbered(stored, name, "--set-aside"))
            moved.append(f"Set aside {counted(total, 'answer')} of labeller {name}.")
        return Added([*added.lines, *moved], [*added.warnings, *self._notes])


def _numbered(stored: StoredLabels, wanted: str, option: str) -> int:
    known = stored.labellers
    every = [known[n] for n in sorted({label.labeller for label in stored.answers.given})]
    meant = [one for one in every if folded(wanted) in (str(one.number), folded(one.name) or None)]
    if len(meant) != 1:
        problem = "several labellers are called" if meant else "no stored answer is from"
        names = ", ".join(one.title for one in meant or every)
        raise InputError(
            f"{option}: {problem} '{shorten(wanted)}'. Give one of these: {shorten(names, 400)}."
        )
    return meant[0].number


def _check_stored(stored: StoredLabels, sample: Sample) -> None:
    codes = {drawn.code for account in sample.accounts.values() for drawn in account.drawn}
    asked = stored.codebooks.answers
    for position, label in enumerate(stored.answers.labels):
        if label.item not in codes:
            key, problem = "item", "is not in the sample"
        elif label.question in ALL_QUESTIONS:
            continue
        elif label.answer not in asked.get(label.question, ()):
            key = "answer" if label.question in asked else "question"
            problem = f"is in no codebook of {store.CODEBOOKS}"
        else:
            continue
        raise InputError(
            f"{stored.run / store.FOLDER / store.ANSWERS}: damaged at labels.{position}.{key}: "
            f"'{shorten(getattr(label, key))}' {problem}."
        )
