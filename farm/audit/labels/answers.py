"""Reading labellers' answers, from sheets and from any labelled table."""

import json
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from farm.audit.labels.store import (
    ALL_QUESTIONS,
    ANSWER_WORDS,
    CODE,
    Answer,
    Codebooks,
    Label,
    Modality,
    Place,
    Question,
    Source,
)
from farm.base.errors import InputError, counted, shorten
from farm.base.inputs.header import fold
from farm.base.inputs.missing import MISSING
from farm.base.inputs.table import Table, read_table
from farm.base.terminal import printable
from farm.config.codebook import UNSURE, WHO, YES_OR_NO, choice_key
from farm.store.manifest import MASK

_MAX_COLUMNS = 99
_UNSURE = ("unsure", "?", "not sure", "unclear", "maybe")
_WORDS: dict[str, Answer] = {
    **dict.fromkeys(("yes", "y", "1", "true", "t", "ja", "j", "oui", "sí", "si"), "yes"),
    **dict.fromkeys(("no", "n", "0", "false", "f", "nein", "non"), "no"),
    # As a spreadsheet in another language saves a boolean.
    **dict.fromkeys(("wahr", "vrai", "verdadero"), "yes"),
    **dict.fromkeys(("falsch", "faux", "falso"), "no"),
    **dict.fromkeys(("u", *_UNSURE), "unsure"),
}
_MOODS: dict[str, Answer] = {"negative": "yes", "positive": "no", "neutral": "no"}
_WHOLE = re.compile(r"(?<=\d)[.,]0+$")
_LIST = re.compile(r"\[[^][]*\]")


@dataclass(frozen=True)
class Column:
    """One labeller's answers to a question. If categories mean `yes`, any other means no.

    A question that is `within` another has no answer where that one has a no.
    """

    name: str
    question: Question
    yes: tuple[str, ...] = ()
    allowed: tuple[Answer, ...] = ANSWER_WORDS
    within: Question | None = None


def named_columns(question: Question, names: Sequence[str]) -> list[Column]:
    """Each is named as `COLUMN`, or as `COLUMN=VALUE` once for each value that means yes."""
    values: dict[str, list[str]] = {}
    for name, equals, value in (name.partition("=") for name in names):
        values.setdefault(fold(name), []).extend([value] if equals else [])
    return [Column(name, question, tuple(yes)) for name, yes in values.items()]


def usual_columns(questions: Iterable[Question] = ALL_QUESTIONS) -> list[Column]:
    """`negative`, say, or `negative_1` and `negative_2` for two labellers."""
    endings = ["", *(f"_{number}" for number in range(1, _MAX_COLUMNS + 1))]
    return [Column(question + ending, question) for question in questions for ending in endings]


def sheet_columns(books: Codebooks) -> list[Column]:
    """Those of the questions of every version, since a sheet may be from any."""
    allowed, in_force = books.answers, books.in_force.questions
    allowed |= dict.fromkeys(ALL_QUESTIONS, ANSWER_WORDS)
    within = {name: asked.within for name, asked in in_force.items()}
    return [
        replace(column, allowed=allowed[column.question], within=within.get(column.question))
        for column in usual_columns(allowed)
        if column.name == column.question or column.name not in allowed
    ]


@dataclass
class FilledSheet:
    """One labeller's answers in one file, and the line and the codebook's version of each.

    `name` is from the column `labeller`. `turn` tells apart labellers who stand side by side.
    """

    path: Path
    name: str
    turn: int
    answers: dict[Place, Answer] = field(default_factory=dict)
    lines: dict[Place, str] = field(default_factory=dict)
    versions: dict[Place, str | None] = field(default_factory=dict)

    @property
    def column(self) -> str:
        return f" (column {self.turn + 1})" if self.turn else ""

    @property
    def where(self) -> str:
        return f"{self.path}{self.column}"

    @cached_property
    def file(self) -> str:
        """The same, whichever format the sheet was saved in."""
        return printable(f"{self.path.resolve().with_suffix('')}{self.column}")


class LabelReader:
    """Gathers the answers of several files.

    A name is one person in every file, or they would be counted as agreeing with themselves.
    """

    def __init__(self, source: Source = "person") -> None:
        self._source, self._files = source, set[Path]()
        self._sheets: dict[tuple[Path, str, int], FilledSheet] = {}
        self._people: dict[tuple[str | Path, int], dict[Place, Answer]] = {}
        self._categories: dict[Column, set[str]] = {}

    @property
    def sheets(self) -> list[FilledSheet]:
        return list(self._sheets.values())

    @property
    def labels(self) -> list[Label]:
        """Labellers are numbered in order of appearance."""
        self._check_categories()
        return [
            Label.at(place, number, answer, self._source)
            for number, answers in enumerate(self._people.values(), 1)
            for place, answer in answers.items()
        ]

    def add(
        self,
        table: Table,
        columns: Sequence[Column],
        rows: Mapping[int, tuple[str, Modality]],
        versions: Sequence[str | None] = (),
    ) -> None:
        """Take in a file. `rows` gives the item and modality of each row that has them."""
        if table.path.resolve() in self._files:
            raise InputError(f"{table.path}: named twice. Name each labeller's file once.")
        self._files.add(table.path.resolve())
        who, answered = _names(table, rows), 0
        present = [column for column in columns if column.name in table]
        ruled_out: dict[tuple[Question | None, int], set[int]] = {}
        for column in present:
            turn = [other for other in present if other.question == column.question].index(column)
            outside = ruled_out.get((column.within, turn), set())
            answers = self._answers(table, column, outside)
            denied = {row for row, answer in enumerate(answers) if answer == "no"}
            ruled_out[column.question, turn] = outside | denied
            for row, answer in enumerate(answers):
                if answer is None:
                    continue
                if row not in rows:
                    raise table.error(row, f"{column.name} is filled in, but the item is empty.")
                place, name = Place(*rows[row], column.question), folded(who[row])
                given = self._people.setdefault((name or table.path, turn), {})
                if given.setdefault(place, answer) != answer:
                    raise table.error(
                        row,
                        f"item '{shorten(place.item)}' has another answer for {column.name} "
                        f"further up{' or in an earlier file' if name else ''}. If they are "
                        "different people's, give each a name of their own in a column `labeller`.",
                    )
                sheet = FilledSheet(table.path, who[row], turn)
                sheet = self._sheets.setdefault((table.path, name, turn), sheet)
                sheet.answers[place], sheet.lines[place] = answer, table.place(row)
                sheet.versions[place] = versions[row] if versions else None
                answered += 1
        if not answered:
            names = " or ".join(column.name for column in present)
            raise InputError(f"{table.path}: no answer is filled in under {names}. Was it saved?")

    def _answers(
        self, table: Table, column: Column, outside: Collection[int]
    ) -> list[Answer | None]:
        if not column.yes:
            return _chosen(table, column, outside)
        yes, seen = set(map(_plain, column.yes)), self._categories.setdefault(column, set())
        # Among categories, "none" is one of them.
        meanings: dict[str, Answer | None] = dict.fromkeys(MISSING - {"none"} | {"[]"})
        meanings |= dict.fromkeys(_UNSURE, "unsure")
        answers: list[Answer | None] = []
        for cell in table.texts(column.name):
            seen |= (held := _categories(cell))
            answers.append("yes" if held & yes else meanings.get(_plain(cell), "no"))
        return answers

    def _check_categories(self) -> None:
        """A value that no labeller gave is misspelt. One of several may well never give it."""
        for column, own in self._categories.items():
            for value in column.yes:
                others = (seen for c, seen in self._categories.items() if value in c.yes)
                if not any(_plain(value) in seen for seen in others):
                    raise InputError(
                        f"{self.sheets[0].path}: no row has '{shorten(value)}' under "
                        f"{column.name}. Its values are: "
                        f"{shorten(', '.join(sorted(own - MISSING)), 200)}."
                    )


def read_sheets(
    paths: Sequence[Path], shown: Mapping[str, str | None], run: Path, books: Codebooks
) -> tuple[LabelReader, list[str]]:
    """A run's sheets, and lines on what in them does not count.

    `shown` has each code that they may hold, with its caption, or None if it is erased.
    """
    reader, columns, notes = LabelReader(), sheet_columns(books), []
    names = [column.name for column in columns]
    asked = " or ".join(books.in_force.questions)
    for path in paths:
        wanted = ["item", "caption", "codebook", *WHO, *names]
        table = read_table(path, required=[], optional=wanted, lenient=True, everything=True)
        if "item" not in table or not any(name in table for name in names):
            raise InputError(
                f"{path}: a sheet needs the column item, and {shorten(asked, 200)}. Restore its "
                "header. A CSV file holds one tab, so save it with the tab Items showing."
            )
        rows: dict[int, tuple[str, Modality]] = {}
        answers = list(zip(*(table.texts(name) for name in names if name in table), strict=True))
        for row, item in enumerate(table.texts("item")):
            code = CODE.fullmatch(item.casefold())
            if code and code[1] in shown:
                modality: Modality = "audio" if code[2] == "audio" else "caption"
                rows[row] = (code[1], modality if code[2] else "both")
            elif item and any(answers[row]):
                raise table.error(
                    row,
                    f"item '{shorten(item)}' is not in the sample of {run}. The cell was changed, "
                    "or the sheet is from another run or an earlier draw.",
                )
        _check_in_step(table, rows, shown)
        versions = _versions(table, rows, books, run)
        reader.add(table, columns, rows, versions)
        if earlier := set(versions) - {None, books.in_force.version}:
            notes.append(
                f"{path}: it was written with an earlier codebook ({min(map(str, earlier))}), "
                "and its answers are recorded under that."
            )
        if erased := sum(shown[code] is None for code, _ in rows.values()):
            notes.append(f"{path}: passed over {counted(erased, 'row')} of erased posts.")
    for sheet in reader.sheets:
        now = books.in_force.questions
        given = ((now.get(at.question), answer) for at, answer in sheet.answers.items())
        if stale := sum(bool(own and answer not in own.answers) for own, answer in given):
            notes.append(
                f"{sheet.where}: it has {counted(stale, 'answer')} with a choice that the codebook "
                "no longer has. Such an answer is kept, but does not count."
            )
    return reader, notes


def _versions(table: Table, rows: Iterable[int], books: Codebooks, run: Path) -> list[str | None]:
    """Each row's codebook. A sheet from an earlier release, or without that column, names none."""
    cells = [folded(cell) for cell in table.texts("codebook")]
    for row in rows:
        if cells[row] and cells[row] not in books.versions:
            raise table.error(
                row,
                f"codebook '{shorten(cells[row])}' is not on record in {run}. The cell was "
                "changed, or the sheet was written from a copy of the run. Give that codebook to "
                "`feedaudit label --codebook`, or else empty the column.",
            )
    named = books.versions.keys() & cells
    only = named.pop() if len(named) == 1 else None
    return [cell if cell in books.versions else only for cell in cells]


def folded(name: str) -> str:
    """The same for `Teen` and `teen.`, and however an accent is stored."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(". ")


def _names(table: Table, rows: Mapping[int, tuple[str, Modality]]) -> list[str]:
    """Each row's labeller. Someone who fills in a sheet alone may write their name only once."""
    who = table.texts(next((name for name in WHO if name in table), WHO[0]))
    names = {folded(name): name for name in who if name}
    alone = len(names) == 1 and len(set(rows.values())) == len(rows)
    return [*names.values()] * len(who) if alone else who


def _chosen(table: Table, column: Column, outside: Collection[int]) -> list[Answer | None]:
    """Whatever stands in the rows `outside` the question is passed over."""
    texts = table.texts(column.name)
    meanings: dict[str, Answer | None] = {"": None}
    for row, text in enumerate(texts):
        if text not in meanings and row not in outside:
            fitting = _meanings(_plain(text), column)
            if len(fitting) != 1:
                choices = ", ".join(one for one in column.allowed if one != UNSURE)
                raise table.error(
                    row, f"{column.name} '{shorten(text)}' is not {choices} or {UNSURE}."
                )
            meanings[text] = fitting[0]
    return [None if row in outside else meanings[text] for row, text in enumerate(texts)]


def _meanings(word: str, column: Column) -> Sequence[Answer | None]:
    """The answers that a cell could stand for. A choice's own name goes before all else."""
    keys, key = {choice_key(one): one for one in column.allowed}, choice_key(word)
    if key in keys:
        return [keys[key]]
    if word in MISSING:
        return [None]
    if column.allowed == ANSWER_WORDS:
        known = _WORDS | (_MOODS if column.question == "negative" else {})
        return [known[word]] if word in known else []
    # A spreadsheet that does not save as UTF-8 loses the letters outside ASCII.
    lost = re.compile("".join("[^ -~]" if c in "?\ufffd" else re.escape(c) for c in key[:99]))
    fitting = {one for own, one in keys.items() if lost.fullmatch(own)}
    usual = _WORDS.get(word)
    if not word.isdecimal() and word not in YES_OR_NO:
        fitting |= {one for own, one in keys.items() if own.startswith(key)}
    if usual and usual in column.allowed:
        fitting.add(usual)
    elif usual:
        # Its writer may have meant yes or no.
        return []
    return list(fitting)


def _categories(cell: str) -> set[str]:
    """The cell, and each of several in it: `a#b` from doccano, or a list as from Label Studio."""
    if cell.startswith(("[", "{")) and (listed := _LIST.search(cell)):
        with suppress(ValueError, RecursionError):
            return {_plain(str(value)) for value in json.loads(listed[0])}
        cell = listed[0][1:-1]
    return {_plain(cell), *map(_plain, re.split("[#|;,]", _plain(cell)))}


def _plain(text: str) -> str:
    return _WHOLE.sub("", text.casefold().strip(" '\u00a0\u200b").removesuffix("."))


def _letters(text: str) -> str:
    """What is left of a text whichever encoding a spreadsheet saved it in."""
    return re.sub("[^A-Za-z]", "", text).lower()


def _check_in_step(
    table: Table, rows: Mapping[int, tuple[str, Modality]], shown: Mapping[str, str | None]
) -> None:
    """Sorting only some columns parts captions from their items, and labels with them.

    A caption that was merely changed, or translated, does no harm. One that an erasure has
    changed since may have been the same as another.
    """
    whole = {code: text for code, text in shown.items() if text is not None and MASK not in text}
    letters = {code: _letters(text) for code, text in whole.items()}
    known = set(letters.values()) - {""}
    for row, caption in enumerate(map(_letters, table.texts("caption"))):
        if row in rows and caption in known and caption != letters.get(rows[row][0], caption):
            raise table.error(
                row,
                f"this caption belongs to another item than {rows[row][0]}, so the rows are out "
                "of step, as after sorting only some columns. Undo that, or move the answers to a "
                "fresh sheet from `feedaudit label`.",
            )
