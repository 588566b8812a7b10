"""Spreadsheets: reading a workbook's cells, and keeping outside text from becoming a formula."""

import io
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook
from xlsxwriter.utility import xl_cell_to_rowcol, xl_col_to_name

from farm.errors import InputError, shorten
from farm.inputs.header import HEADER_WITHIN, Rows, fold, positions
from farm.inputs.text import read_bytes

SIGNATURES = (b"PK\3\4", b"\xd0\xcf\x11\xe0")
"""How an xlsx or ods file begins, and an xls file."""

_MAX_BYTES = 2**30
_MAX_CELLS = 20_000_000
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3}\d{1,7})"[^>]*(?<!/)>')
# A spreadsheet that expects another separator starts a new cell in the middle of a text.
_FORMULA_START = re.compile(r"(^|[,;|] ?)(?=[ \"]*[=+\-@＝＋－＠])")


def inert(text: str) -> str:
    """Text on one line, with an apostrophe wherever a spreadsheet could start a formula."""
    plain = "".join(" " if unicodedata.category(char) in ("Cc", "Cs") else char for char in text)
    return _FORMULA_START.sub(r"\1'", " ".join(plain.split()))


def read_workbook(path: Path, required: Sequence[str], wanted: Sequence[str]) -> Rows:
    """The one tab of an xlsx, xls or ods file whose header names most of the wanted columns."""
    tabs = _read_tabs(path)
    headers = {
        (name, at): (set(required) <= set(names), len(set(names) & set(wanted)))
        for name, rows in tabs.items()
        for at, names in enumerate(list(map(fold, row)) for row in rows[:HEADER_WITHIN])
        if any(names)
    }
    if not headers:
        raise InputError(f"{path}: the workbook is empty.")
    name, at = max(headers, key=lambda place: headers[place])
    where = f"{path}, tab '{shorten(name)}'"
    positions(where, tabs[name][at], required, wanted)
    for (other, _), fit in headers.items():
        if other != name and fit == headers[name, at]:
            raise InputError(
                f"{path}: the tabs '{shorten(name)}' and '{shorten(other)}' have the same "
                "columns. Save each as a file of its own."
            )
    used = [column for column in zip(*tabs[name][at:], strict=True) if any(column)]
    header, *below = map(list, zip(*used, strict=True))
    return Rows(where, header, enumerate(below, at + 2))


def _read_tabs(path: Path) -> dict[str, list[list[str]]]:
    """Each tab's rows from the first, as text. A formula gives its last result."""
    data = read_bytes(path, limit=_MAX_BYTES)
    try:
        if data.startswith(SIGNATURES[0]):
            _check_size(path, data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        return {
            name: [
                [_text(cell) for cell in row]
                for row in book.get_sheet_by_name(name).to_python(skip_empty_area=False)
            ]
            for name in book.sheet_names
        }
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(
            f"{path}: cannot be read as a workbook ({error}). Save it as xlsx with no password, "
            "or as CSV UTF-8."
        ) from error


def _check_size(path: Path, data: bytes) -> None:
    """The reader holds a tab as a full grid, so one stray cell far away could exhaust memory."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MAX_BYTES:
            raise InputError(f"{path}: over {_MAX_BYTES // 2**20} MB unpacked. Save it as CSV.")
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                cells = _FILLED_CELL.finditer(archive.read(name))
                row = column = 0
                for down, across in (xl_cell_to_rowcol(cell[1].decode()) for cell in cells):
                    row, column = max(row, down + 1), max(column, across + 1)
                if column * row > _MAX_CELLS:
                    raise InputError(
                        f"{path}: a tab reaches to column {xl_col_to_name(column - 1)} and row "
                        f"{row:,}, over the limit of {_MAX_CELLS:,} cells. Delete stray cells, or "
                        "save it as CSV."
                    )


def _text(cell: object) -> str:
    # Workbooks hold every number as a float, and the step 3 must not read as 3.0.
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return str(int(cell))
    return str(cell)
