"""Adding sheets to a run's stored answers: whose each sheet is, and what is new in it."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from farm.audit.labels.answers import FilledSheet, folded
from farm.audit.labels.changing import StoredLabels
from farm.audit.labels.store import Answer, Label, Place, SheetLabeller, Source
from farm.base.errors import InputError, counted, shorten


@dataclass(frozen=True, kw_only=True)
class SheetOptions:
    """What the user says of the sheets. `labeller` is a name, or a stored labeller's number."""

    source: Source = "person"
    labeller: str = ""
    replace: bool = False


@dataclass
class Added:
    """What became of each sheet, in `lines`. The `warnings` are what the user should check."""

    lines: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def add_sheets(
    stored: StoredLabels,
    sheets: Sequence[FilledSheet],
    erased: Collection[str],
    options: SheetOptions,
) -> Added:
    """Change `stored` in memory. Answers about `erased` items are neither added nor compared."""
    adder = _Adder(stored, erased, options)
    # The sheet that is most like a stored labeller's has the first claim on that labeller.
    for sheet in sorted(sheets, key=adder.best_fit):
        adder.add(sheet)
    return adder.added


_NO_FIT = (True, True, True, 1, 0)
_Fit = tuple[bool, bool, bool, float, int]


class _Adder:
    def __init__(
        self, stored: StoredLabels, erased: Collection[str], options: SheetOptions
    ) -> None:
        self.stored, self.erased, self.options, self.added = stored, erased, options, Added()
        self.given: dict[int, dict[Place, Label]] = defaultdict(dict)
        for label in stored.answers.given:
            if label.item not in erased:
                self.given[label.labeller][label.place] = label
        in_console = {labeller.number for labeller in stored.roster.labellers}
        self.known = {n: one for n, one in stored.labellers.items() if n not in in_console}
        self.claimed: set[int] = set()

    def best_fit(self, sheet: FilledSheet) -> _Fit:
        return min((self._fit(sheet, one) for one in self.known.values()), default=_NO_FIT)

    def add(self, sheet: FilledSheet) -> None:
        if not (answers := self._answers(sheet)):
            return
        labeller, told = self._owner(sheet)
        own, source = self.given[labeller.number], self._source(sheet, labeller)
        changed = [at for at in answers if at in own and own[at].answer != answers[at]]
        if self.stored.is_set_aside(labeller.number):
            self._pass_over(sheet, labeller, is_new=bool(changed or answers.keys() - own.keys()))
            return
        if changed and not self.options.replace:
            raise self._changed(sheet, labeller, changed)
        if own and not told and sheet.file not in labeller.files:
            self.added.warnings.append(
                f"{sheet.where} counts as a sheet of {labeller.words}, whose stored answers it "
                "repeats. If another person filled it in, give it again with --labeller NAME."
            )
        # An answer that is repeated stays under the codebook with which it was first given.
        due = {at: label.model_copy(update={"source": source}) for at, label in own.items()}
        for at, answer in answers.items():
            if at not in own or own[at].answer != answer:
                due[at] = Label.at(at, labeller.number, answer, source, sheet.versions[at])
        labels = [label for at, label in due.items() if label != own.get(at)]
        replaced = [own[label.place] for label in labels if label.place in own]
        again = ", who gave this file before" if sheet.file in labeller.files else ""
        self.added.lines.append(
            f"{sheet.where}: {counted(len(labels) - len(replaced), 'new answer')}"
            f"{f' and {len(replaced):,} replaced' if replaced else ''} from "
            f"{labeller.words}{again}."
        )
        if labels:
            self._store(labels, replaced)
        if labels or (self._name(sheet) and not labeller.name):
            self._remember(labeller, self._name(sheet), sheet.file)
        self.claimed.add(labeller.number)

    def _pass_over(self, sheet: FilledSheet, labeller: SheetLabeller, *, is_new: bool) -> None:
        said = f"{sheet.where} is from {labeller.words}, whose answers are set aside"
        if is_new:
            raise InputError(
                f"{said}, so nothing was stored. To count them all again, add --restore "
                f"{labeller.number}. To count only this sheet, give it another name with "
                "--labeller NAME."
            )
        self.added.warnings.append(f"{said}, so it does not count.")
        self.claimed.add(labeller.number)

    def _store(self, labels: list[Label], replaced: list[Label]) -> None:
        answers, gone = self.stored.answers, set(replaced)
        answers.labels = [*(label for label in answers.labels if label not in gone), *labels]
        answers.replaced += replaced
        for label in labels:
            self.given[label.labeller][label.place] = label
        self.stored.validation = None

    def _answers(self, sheet: FilledSheet) -> dict[Place, Answer]:
        return {place: own for place, own in sheet.answers.items() if place.item not in self.erased}

    def _name(self, sheet: FilledSheet) -> str:
        name = sheet.name or ("" if self.options.labeller.isdecimal() else self.options.labeller)
        return name and name + sheet.column

    def _owner(self, sheet: FilledSheet) -> tuple[SheetLabeller, bool]:
        """A stored labeller or a new one, and whether the user said who."""
        name, candidates = self._name(sheet), list(self.known.values())
        if not name and (number := self.options.labeller):
            numbered = {str(one.number): one for one in candidates}
            if number not in numbered or sheet.column:
                raise InputError(
                    f"--labeller: {sheet.where} cannot be from labeller {shorten(number)}. Give "
                    "the number of someone whose sheet is stored, or a name."
                )
            return numbered[number], True
        if name:
            for one in candidates:
                if one.name and folded(one.name) == folded(name):
                    return one, True
            # The same sheet may have been stored before it had a name.
            candidates = [
                one
                for one in candidates
                if not (one.name or self.stored.is_set_aside(one.number))
                and (not one.files or _same_name(sheet, one))
                and self._holds_all(sheet, one)
            ]
        fitting = [one for one in candidates if self._fit(sheet, one) != _NO_FIT]
        if fitting:
            return min(fitting, key=lambda one: self._fit(sheet, one)), bool(name)
        return self.stored.new_labeller(name), bool(name)

    def _holds_all(self, sheet: FilledSheet, labeller: SheetLabeller) -> bool:
        own = self.given[labeller.number]
        return bool(own) and all(sheet.answers.get(p) == x.answer for p, x in own.items())

    def _fit(self, sheet: FilledSheet, labeller: SheetLabeller) -> _Fit:
        """How surely a sheet is this labeller's. The least is the surest.

        Under a file name that they used before, it must answer mostly the same items. Under any
        other, it must hold all their answers, unchanged.
        """
        answers, own = self._answers(sheet), self.given[labeller.number]
        shared = answers.keys() & own.keys()
        differing = sum(own[place].answer != answers[place] for place in shared)
        same_file, holds_all = sheet.file in labeller.files, self._holds_all(sheet, labeller)
        if same_name := _same_name(sheet, labeller):
            fits = 2 * len(shared) > min(len(answers), len(own))
        else:
            fits = holds_all and all(x.source == self.options.source for x in own.values())
        # Sheets that are named together are different people's, unless they are one file's forms.
        if not fits or (labeller.number in self.claimed and (differing or not same_file)):
            return _NO_FIT
        return not same_file, not same_name, not holds_all, differing / len(shared), -len(shared)

    def _source(self, sheet: FilledSheet, labeller: SheetLabeller) -> Source:
        """A model stays a model, and a person becomes one only at the user's word."""
        sources = {label.source for label in self.given[labeller.number].values()}
        if self.options.source == "model" and "person" in sources and not self.options.replace:
            raise InputError(
                f"{sheet.where}: the answers of {labeller.words} are stored as a person's, so "
                "nothing was stored. Give --model-labelled only with a model's sheets. Add "
                "--replace if a model gave those answers too, or --labeller NAME if this is "
                "another labeller's sheet."
            )
        return "model" if "model" in sources else self.options.source

    def _changed(
        self, sheet: FilledSheet, labeller: SheetLabeller, changed: list[Place]
    ) -> InputError:
        first = changed[0]
        return InputError(
            f"{sheet.path}, {sheet.lines[first]}: {first.question} is {sheet.answers[first]}, but "
            f"{labeller.words} said {self.given[labeller.number][first].answer} before. This "
            f"sheet would change {counted(len(changed), 'answer')} of theirs, so nothing was "
            "stored. If they corrected it, give --replace. If another person filled it in, give "
            "--labeller NAME."
        )

    def _remember(self, labeller: SheetLabeller, name: str, file: str) -> None:
        labeller.name = labeller.name or name
        labeller.files = list(dict.fromkeys([*labeller.files, file]))
        self.known[labeller.number] = labeller
        if labeller not in self.stored.roster.from_sheets:
            self.stored.roster.from_sheets.append(labeller)


def _same_name(sheet: FilledSheet, labeller: SheetLabeller) -> bool:
    return folded(Path(sheet.file).name) in (folded(Path(file).name) for file in labeller.files)
