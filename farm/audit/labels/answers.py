"""Reading labellers' answers, from sheets and from any labelled table."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from farm.audit.labels.store import ALL_QUESTIONS, CODE, Answer, Label, Modality, Question
from farm.base.errors import InputError, shorten
from farm.base.inputs.header import fold
from farm.base.inputs.table import MISSING, Table, read_table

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

WHO = ("labeller", "labeler", "annotator", "rater", "coder")
"""Names for the column that tells several labellers' rows apart."""


@dataclass(frozen=True)
class Column:
    """One labeller's answers to a question. With `yes`, any other category means no."""

    name: str
    question: Question
    yes: str | None = None


def named_columns(question: Question, names: Sequence[str]) -> list[Column]:
    """Each is named as `COLUMN`, or as `COLUMN=VALUE` with the value that means yes."""
    parts = (name.partition("=") for name in dict.fromkeys(names))
    return [
        Column(fold(name), question, value if equals else None) for name, equals, value in parts
    ]


def usual_columns(questions: Iterable[Question] = ALL_QUESTIONS) -> list[Column]:
    """`negative`, say, or `negative_1` and `negative_2` for two labellers."""
    endings = ["", *(f"_{number}" for number in range(1, _MAX_COLUMNS + 1))]
    return [Column(question + ending, question) for question in questions for ending in endings]


class LabelReader:
    """Gathers the labels of several files. Labellers are numbered in order of appearance.

    A name is one person in every file, or they would be counted as agreeing with themselves.
    """

    def __init__(self) -> None:
        self._labellers: dict[tuple[str | Path, int], int] = {}
        self._labels: dict[tuple[str, int, Modality, Question], Label] = {}
        self._files: set[Path] = set()

    @property
    def labels(self) -> list[Label]:
        return list(self._labels.values())

    def add(
        self, table: Table, columns: Sequence[Column], rows: Mapping[int, tuple[str, Modality]]
    ) -> None:
        """Take in a file. `rows` gives the item and modality of each row that has them."""
        if table.path.resolve() in self._files:
            raise InputError(f"{table.path}: named twice. Name each labeller's file once.")
        self._files.add(table.path.resolve())
        who = table.texts(next((name for name in WHO if name in table), WHO[0]))
        present, answered = [column for column in columns if column.name in table], 0
        for column in present:
            turn = [other for other in present if other.question == column.question].index(column)
            for row, answer in enumerate(_answers(table, column)):
                if answer is None:
                    continue
                if row not in rows:
                    raise table.error(row, f"{column.name} is filled in, but the item is empty.")
                person = (who[row].casefold() or table.path, turn)
                labeller = self._labellers.setdefault(person, len(self._labellers) + 1)
                (item, seen), asked = rows[row], column.question
                label = Label(
                    item=item, labeller=labeller, modality=seen, question=asked, answer=answer
                )
                if self._labels.setdefault((item, labeller, seen, asked), label) != label:
                    raise table.error(
                        row,
                        f"item '{shorten(item)}' has another answer for {column.name} further up"
                        f"{' or in an earlier file' if who[row] else ''}. If they are different "
                        "people's, give each a name of their own in a column `labeller`.",
                    )
                answered += 1
        if not answered:
            names = " or ".join(column.name for column in present)
            raise InputError(f"{table.path}: no answer is filled in under {names}. Was it saved?")


def read_sheets(paths: Sequence[Path], shown: Iterable[tuple[str, str]], run: Path) -> list[Label]:
    """Labels from a run's sheets. `shown` has each code that they may hold, with its caption."""
    reader, columns = LabelReader(), usual_columns()
    letters = {code: _letters(caption) for code, caption in shown if code}
    names = [column.name for column in columns]
    for path in paths:
        wanted = ["item", "caption", *WHO, *names]
        table = read_table(path, required=[], optional=wanted, lenient=True, everything=True)
        if "item" not in table or not any(name in table for name in names):
            raise InputError(
                f"{path}: a sheet needs the column item, and on_topic or negative. Restore its "
                "header. A CSV file holds one tab, so save it with the tab Items showing."
            )
        rows: dict[int, tuple[str, Modality]] = {}
        for row, item in enumerate(table.texts("item")):
            code = CODE.fullmatch(item.casefold())
            if code and code[1] in letters:
                modality: Modality = "audio" if code[2] == "audio" else "caption"
                rows[row] = (code[1], modality if code[2] else "both")
            elif item:
                raise table.error(
                    row,
                    f"item '{shorten(item)}' is not in the sample of {run}. The cell was changed, "
                    "or the sheet is from another run or an earlier draw.",
                )
        _check_in_step(table, rows, letters)
        reader.add(table, columns, rows)
    return reader.labels


def _answers(table: Table, column: Column) -> list[Answer | None]:
    texts = table.texts(column.name)
    words = [_plain(text) for text in texts]
    if column.yes is not None:
        yes = _plain(column.yes)
        if yes not in words:
            values = shorten(", ".join(sorted(set(words) - MISSING)), 200)
            raise InputError(
                f"{table.path}: no row has '{shorten(column.yes)}' under {column.name}. Its "
                f"values are: {values}."
            )
        # Among categories, "none" is one of them.
        meanings: dict[str, Answer | None] = dict.fromkeys(MISSING - {"none"})
        meanings |= dict.fromkeys(_UNSURE, "unsure")
        meanings[yes] = "yes"
        return [meanings.get(word, "no") for word in words]
    known = _WORDS | (_MOODS if column.question == "negative" else {})
    for row, word in enumerate(words):
        if word not in known and word not in MISSING:
            raise table.error(
                row, f"{column.name} '{shorten(texts[row])}' is not yes, no or unsure."
            )
    return [known.get(word) for word in words]


def _plain(text: str) -> str:
    return _WHOLE.sub("", text.casefold().strip(" '\u00a0\u200b").removesuffix("."))


def _letters(text: str) -> str:
    """What is left of a text whichever encoding a spreadsheet saved it in."""
    return re.sub("[^A-Za-z]", "", text).lower()


def _check_in_step(
    table: Table, rows: Mapping[int, tuple[str, Modality]], letters: Mapping[str, str]
) -> None:
    """Sorting only some columns parts captions from their items, and labels with them.

    A caption that was merely changed, or translated, does no harm.
    """
    known = set(letters.values()) - {""}
    for row, caption in enumerate(map(_letters, table.texts("caption"))):
        if row in rows and caption in known and caption != letters[rows[row][0]]:
            raise table.error(
                row,
                f"this caption belongs to another item than {rows[row][0]}, so the rows are out "
                "of step, as after sorting only some columns. Undo that, or move the answers to a "
                "fresh sheet from `feedaudit label`.",
            )
