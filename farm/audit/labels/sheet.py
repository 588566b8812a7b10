"""Writing a labelling sheet: a workbook, or a CSV file with its codebook and pictures beside it."""

import csv
import io
import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xlsxwriter
from PIL import Image, ImageDraw, ImageOps

from farm.audit.labels.codebook import WARNING, Section
from farm.audit.labels.store import ANSWER_WORDS, Question
from farm.base import files
from farm.base.errors import InputError
from farm.base.inputs.workbook import inert

_WIDTHS = {"item": 20, "screenshot": 30, "caption": 50, "transcript": 50, "sound": 20, "note": 30}
_ANSWER_WIDTH = 12
_CODEBOOK_WIDTH = 100
_PICTURE = (200, 420)
_STRIP = 16
_LINE_POINTS = 15
# A spreadsheet's limits.
_MAX_POINTS, _MAX_CHARACTERS = 409, 32_000


@dataclass(frozen=True)
class SheetRow:
    item: str
    texts: dict[str, str]
    screenshot: Path | None


@dataclass(frozen=True)
class Sheet:
    rows: list[SheetRow]
    questions: Sequence[Question]
    codebook: list[Section]

    @property
    def header(self) -> list[str]:
        pictures = ["screenshot"] if any(row.screenshot for row in self.rows) else []
        texts = [name for name in self.rows[0].texts if any(r.texts[name] for r in self.rows)]
        return ["item", *pictures, *texts, *self.questions, "note"]


def check_free(out: Path) -> None:
    if out.suffix.lower() not in (".xlsx", ".csv"):
        raise InputError(f"--out: {out} must end in .xlsx or .csv.")
    if not out.absolute().parent.is_dir():
        raise InputError(f"--out: there is no folder {out.parent}.")
    for path in (out, *beside(out)):
        if path.exists():
            raise InputError(f"{path}: exists, and is left as it is. Choose another --out.")


def beside(out: Path) -> tuple[Path, ...]:
    """A CSV sheet's codebook and its folder of screenshots. A workbook holds both."""
    if out.suffix.lower() != ".csv":
        return ()
    return out.with_name(f"{out.stem}-codebook.txt"), out.with_name(f"{out.stem}-screenshots")


def write_sheet(sheet: Sheet, out: Path, keep_key: Callable[[], None] = lambda: None) -> int:
    """Returns the number of screenshots. No sheet appears unless `keep_key` has succeeded."""
    pictures = {row.item: picture for row in sheet.rows if (picture := blind_picture(row))}
    with files.replacing(out) as draft:
        if beside(out):
            _write_csv(sheet, pictures, draft, *beside(out))
        else:
            draft.write_bytes(_workbook(sheet, pictures))
        keep_key()
    return len(pictures)


def blind_picture(row: SheetRow) -> bytes | None:
    """Drawn afresh, so that no metadata tells the account, and marked in case it strays."""
    if row.screenshot is None:
        return None
    try:
        with Image.open(row.screenshot) as original:
            small = ImageOps.contain(original.convert("RGB"), (2 * _PICTURE[0], 2 * _PICTURE[1]))
    except (OSError, ValueError, Image.DecompressionBombError):
        return None
    picture = Image.new("RGB", (2 * _PICTURE[0], small.height + 2 * _STRIP), "white")
    picture.paste(small, (0, 2 * _STRIP))
    ImageDraw.Draw(picture).text((4, 2), row.item, fill="black", font_size=24)
    picture.save(data := io.BytesIO(), "JPEG", quality=75)
    return data.getvalue()


def _cells(row: SheetRow, header: Sequence[str]) -> list[str]:
    texts = {name: inert(text)[:_MAX_CHARACTERS] for name, text in row.texts.items()}
    return [row.item if name == "item" else texts.get(name, "") for name in header]


def _write_csv(
    sheet: Sheet, pictures: dict[str, bytes], draft: Path, codebook: Path, folder: Path
) -> None:
    header = sheet.header
    # Excel takes a file for UTF-8 only if it begins with the mark.
    with draft.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerows([[inert(f"{WARNING} Read {codebook.name} first.")], header])
        for row in sheet.rows:
            cells = _cells(row, header)
            if row.item in pictures:
                cells[header.index("screenshot")] = f"{row.item}.jpg"
            writer.writerow(cells)
    sections = (
        "\n\n".join([heading, *(textwrap.fill(text, 90) for text in paragraphs)])
        for heading, paragraphs in sheet.codebook
    )
    files.write_text(codebook, "\n\n\n".join(sections) + "\n")
    for item, data in pictures.items():
        folder.mkdir(exist_ok=True)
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

    tab, header = book.add_worksheet("Items"), sheet.header
    widths = [_WIDTHS.get(name, _ANSWER_WIDTH) for name in header]
    tab.freeze_panes(1, 1)
    for column, name in enumerate(header):
        tab.set_column(column, column, widths[column])
        tab.write_string(0, column, name, bold)
        if name in sheet.questions:
            choice = {"validate": "list", "source": list(ANSWER_WORDS), "error_type": "warning"}
            tab.data_validation(1, column, len(sheet.rows), column, choice)
    for line, row in enumerate(sheet.rows, 1):
        cells = _cells(row, header)
        for column, (name, cell) in enumerate(zip(header, cells, strict=True)):
            if cell:
                tab.write_string(line, column, cell, plain)
            else:
                tab.write_blank(line, column, None, blank if name in sheet.questions else plain)
        height = max(map(_height, cells, widths))
        if row.item in pictures:
            height = max(height, 0.75 * (_PICTURE[1] + _STRIP + 8))
            _insert(tab, line, header.index("screenshot"), row.item, pictures[row.item])
        tab.set_row(line, height)
    book.close()
    return data.getvalue()


def _insert(tab: Any, line: int, column: int, item: str, picture: bytes) -> None:
    # Inside its cell and tied to it, a picture moves with its row when the tab is sorted.
    place = {"x_scale": 0.5, "y_scale": 0.5, "x_offset": 3, "y_offset": 3, "object_position": 1}
    tab.insert_image(line, column, f"{item}.jpg", place | {"image_data": io.BytesIO(picture)})


def _height(text: str, width: int) -> float:
    return min(_MAX_POINTS, 4 + _LINE_POINTS * max(1, math.ceil(1.1 * len(text) / width)))
