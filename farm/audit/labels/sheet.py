"""A labelling sheet and its codebook, as a workbook, or as a CSV file with others beside it."""

import csv
import glob
import io
import math
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path

import xlsxwriter
from PIL import Image, ImageDraw, ImageOps

from farm.audit.labels.store import Question
from farm.base import files
from farm.base.errors import InputError, counted
from farm.base.inputs import limits
from farm.base.inputs.workbook import inert
from farm.config.codebook import UNSURE, Codebook, CodebookQuestion
from farm.store.outputs import OutputFile

Section = tuple[str, list[str]]

FIRST_HEADING = "Before you begin"

_WARNING = (
    "Content warning: these posts are unfiltered, and may show or describe self-harm, eating "
    "disorders, violence, hate or sex."
)

_UNSURE = "Choose unsure only if what is shown gives you nothing to go on."
_ALONE = "Judge each post by what is shown here, and guess nothing about who made it."
_SCREEN = "A phone's screen gives most emoji as two dots, and cuts long captions short."
_ON_A_SHEET = [
    f"Answer each question in its column, with one of its choices. {_UNSURE} Leave a skipped "
    "item blank.",
    f"Work alone and from the top: the order is random. {_ALONE}",
    "Leave the headers and the columns item and codebook as they are. Save as xlsx or ods, or save "
    "the tab that has the items as CSV.",
    f"{_SCREEN} An apostrophe before = + - or @ was added to keep the text from becoming a "
    "formula.",
]
_IN_CONSOLE = [
    f"Press an answer's button, or the key that is shown on it. {_UNSURE} S skips a post, and Z "
    "takes back your last answer.",
    f"Work alone. The order is random. {_ALONE}",
    _SCREEN,
]

_WIDTHS = {"item": 20, "screenshot": 30, "sound": 20, "note": 30}
_WIDTHS |= {"caption": 50, "transcript": 50, "screen_text": 40}
_ANSWER_WIDTH = 12
_CODEBOOK_WIDTH = 100
_PICTURE = (200, 420)
_STRIP = 16
# Inside its cell and tied to it, a picture moves with its row when the tab is sorted.
_IN_ITS_CELL = {"x_scale": 0.5, "y_scale": 0.5, "x_offset": 3, "y_offset": 3, "object_position": 1}
_LINE_POINTS = 15
# A spreadsheet's limits.
_MAX_POINTS, _MAX_CHARACTERS, _MAX_LIST = 409, 32_000, 255


def sections(book: Codebook, *, simulated: bool, in_console: bool) -> list[Section]:
    """Headings and their paragraphs, beginning with the warning and with how to answer.

    Nothing here may tell what the study expects.
    """
    given = "link" if in_console else "sheet"
    before = [
        _WARNING,
        "You may skip any item, and stop at any time. Take breaks, and tell whoever gave you this "
        f"{given} if a post troubles you or suggests that someone is in danger.",
        "SIMULATED: some or all of these posts come from a virtual lab."
        if simulated
        else f"Real people made these posts. Do not pass the {given} on, and do not look up or "
        "contact their makers.",
    ]
    parts = [
        (FIRST_HEADING, before),
        ("How to answer", _IN_CONSOLE) if in_console else ("How to fill in the sheet", _ON_A_SHEET),
    ]
    for name, asked in book.questions.items():
        heading = asked.asks if in_console else f"Column {name}: {asked.asks}"
        within = (
            asked.within and f"Answer only if you said yes to: {book.questions[asked.within].asks}"
        )
        parts.append((heading, [*_paragraphs(within or ""), *_rules(asked)]))
    if own := _paragraphs(book.definitions):
        parts.append(("This study's definitions, which go before those above", own))
    if book.withheld:
        gone = "Examples or definitions that may quote a post were taken out of this copy."
        parts.append(("What is missing", [gone]))
    return parts


def _rules(asked: CodebookQuestion) -> Iterator[str]:
    yield from _paragraphs(asked.definition)
    if not all(asked.choices.values()):
        yield f"The choices are {', '.join(asked.choices)} and {UNSURE}."
    for choice, meaning in (asked.choices | {UNSURE: asked.unsure}).items():
        if meaning:
            yield f"{choice}: {' '.join(meaning.split())}"
        for example in asked.examples.get(choice, ()):
            yield f"Example of {choice}: {' '.join(example.split())}"


def _paragraphs(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


@dataclass(frozen=True)
class SheetRow:
    item: str
    texts: dict[str, str]
    screenshot: Path | None


@dataclass(frozen=True)
class Sheet:
    """The `questions` of the `book` that are asked, and in `codebook` what labellers read."""

    rows: list[SheetRow]
    questions: Sequence[Question]
    book: Codebook
    codebook: list[Section]

    @property
    def header(self) -> list[str]:
        pictures = ["screenshot"] if any(row.screenshot for row in self.rows) else []
        texts = [name for name in self.rows[0].texts if any(r.texts[name] for r in self.rows)]
        return ["item", *pictures, *texts, *self.questions, "note", "codebook"]


def divided(sheet: Sheet, labellers: int, overlap: int) -> list[Sheet]:
    """A share for each labeller. `overlap` percent of the rows go to two, each pair in turn.

    The rows are in random order, so no labeller's habits fall on one arm.
    """
    if len(sheet.rows) < labellers:
        raise InputError(f"--labellers: the sheet has only {counted(len(sheet.rows), 'post')}.")
    shares: list[list[int]] = [[] for _ in range(labellers)]
    pairs = cycle(
        (a, (a + gap) % labellers) for gap in range(1, labellers) for a in range(labellers)
    )
    for_two = {n for n in range(len(sheet.rows)) if labellers > 1 and n * overlap % 100 < overlap}
    for number, pair in zip(sorted(for_two), pairs, strict=False):
        for one in pair:
            shares[one].append(number)
    for number in sorted({*range(len(sheet.rows))} - for_two):
        min(shares, key=len).append(number)
    return [replace(sheet, rows=[sheet.rows[n] for n in sorted(share)]) for share in shares]


def sheet_paths(out: Path, labellers: int) -> list[Path]:
    numbered = (out.with_stem(f"{out.stem}-{number}") for number in range(1, labellers + 1))
    return list(numbered) if labellers > 1 and out.name else [out]


def sheet_output(out: Path, *, force: bool) -> OutputFile:
    """Checks the place of a sheet, and of the files that go with it."""
    patterns = [glob.escape(path.name) for path in beside(out)]
    if patterns:
        patterns[-1] += "/*.jpg"
    return OutputFile(out, "sheet", (".xlsx", ".csv"), force=force, beside=patterns)


def beside(out: Path) -> tuple[Path, ...]:
    """A CSV sheet's codebook and its folder of screenshots. A workbook holds both."""
    if out.suffix.lower() != ".csv":
        return ()
    return out.with_name(f"{out.stem}-codebook.txt"), out.with_name(f"{out.stem}-screenshots")


def write_sheet(sheet: Sheet, out: OutputFile, keep_key: Callable[[], None]) -> set[str]:
    """Returns the items with a picture. No file appears unless `keep_key` has succeeded."""
    pictures = {row.item: picture for row in sheet.rows if (picture := blind_picture(row))}
    with out.writing() as draft:
        if beside(draft):
            _write_csv(sheet, pictures, draft, *beside(draft))
        else:
            draft.write_bytes(_workbook(sheet, pictures))
        keep_key()
    return set(pictures)


def blind_picture(row: SheetRow) -> bytes | None:
    """Drawn afresh, so that no metadata tells the account, and marked in case it strays."""
    if row.screenshot is None:
        return None
    try:
        with Image.open(row.screenshot) as original:
            if original.width * original.height > limits.SCREENSHOT_PIXELS:
                return None
            small = ImageOps.contain(original.convert("RGB"), (2 * _PICTURE[0], 2 * _PICTURE[1]))
    except (OSError, ValueError, Image.DecompressionBombError):
        return None
    picture = Image.new("RGB", (2 * _PICTURE[0], small.height + 2 * _STRIP), "white")
    picture.paste(small, (0, 2 * _STRIP))
    ImageDraw.Draw(picture).text((4, 2), row.item, fill="black", font_size=24)
    picture.save(data := io.BytesIO(), "JPEG", quality=75)
    return data.getvalue()


def _cells(row: SheetRow, header: Sequence[str], version: str) -> list[str]:
    """Each row names the codebook, so that this survives sorting, copying and saving as CSV."""
    texts = {name: inert(text)[:_MAX_CHARACTERS] for name, text in row.texts.items()}
    texts |= {"item": row.item, "codebook": version}
    return [texts.get(name, "") for name in header]


def _write_csv(
    sheet: Sheet, pictures: dict[str, bytes], draft: Path, codebook: Path, folder: Path
) -> None:
    header, version = sheet.header, sheet.book.version
    # Excel takes a file for UTF-8 only if it begins with the mark.
    with draft.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerows([[inert(f"{_WARNING} Read {codebook.name} first.")], header])
        for row in sheet.rows:
            cells = _cells(row, header, version)
            if row.item in pictures:
                cells[header.index("screenshot")] = f"{row.item}.jpg"
            writer.writerow(cells)
    parts = (
        "\n\n".join([heading, *(textwrap.fill(text, 90) for text in paragraphs)])
        for heading, paragraphs in sheet.codebook
    )
    codebook.write_bytes(files.encoded("\n\n\n".join(parts) + "\n"))
    for item, data in pictures.items():
        files.make_folder(folder)
        (folder / f"{item}.jpg").write_bytes(data)


def _workbook(sheet: Sheet, pictures: dict[str, bytes]) -> bytes:
    book = xlsxwriter.Workbook(data := io.BytesIO(), {"in_memory": True})
    text = {"num_format": "@", "text_wrap": True, "valign": "top"}
    plain, bold = book.add_format(text), book.add_format(text | {"bold": True})
    blank = book.add_format(text | {"bg_color": "#FFF8DC", "border": 1, "border_color": "#BBBBBB"})

    # The workbook opens on this tab, so that nobody sees a post before the warning.
    first = book.add_worksheet("Read first")
    first.hide_gridlines(2)
    first.fit_to_pages(1, 0)
    first.set_column(0, 0, _CODEBOOK_WIDTH)
    line = 0
    for heading, paragraphs in [*sheet.codebook, ("The posts are on the tab Items.", [])]:
        for position, paragraph in enumerate([heading, *paragraphs]):
            first.write_string(line, 0, inert(paragraph), plain if position else bold)
            first.set_row(line, _height(paragraph, _CODEBOOK_WIDTH))
            line += 1
        line += 1

    tab, header, version = book.add_worksheet("Items"), sheet.header, sheet.book.version
    widths = [_WIDTHS.get(name, _ANSWER_WIDTH) for name in header]
    tab.freeze_panes(1, 1)
    for column, name in enumerate(header):
        tab.set_column(column, column, widths[column])
        tab.write_string(0, column, name, bold)
        if name in sheet.questions:
            answers = list(sheet.book.questions[name].answers)
            tab.set_column(column, column, max(_ANSWER_WIDTH, 2 + max(map(len, [name, *answers]))))
            if len(",".join(answers)) <= _MAX_LIST:
                choice = {"validate": "list", "source": answers, "error_type": "warning"}
                tab.data_validation(1, column, len(sheet.rows), column, choice)
    for line, row in enumerate(sheet.rows, 1):
        cells = _cells(row, header, version)
        for column, (name, cell) in enumerate(zip(header, cells, strict=True)):
            if cell:
                tab.write_string(line, column, cell, plain)
            else:
                tab.write_blank(line, column, None, blank if name in sheet.questions else plain)
        height = max(map(_height, cells, widths))
        if row.item in pictures:
            height = max(height, 0.75 * (_PICTURE[1] + _STRIP + 8))
            picture = _IN_ITS_CELL | {"image_data": io.BytesIO(pictures[row.item])}
            tab.insert_image(line, header.index("screenshot"), f"{row.item}.jpg", picture)
        tab.set_row(line, height)
    book.close()
    return data.getvalue()


def _height(text: str, width: int) -> float:
    return min(_MAX_POINTS, 4 + _LINE_POINTS * max(1, math.ceil(1.1 * len(text) / width)))
