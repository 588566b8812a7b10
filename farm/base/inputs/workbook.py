"""Spreadsheets: reading a workbook's cells, and keeping outside text from becoming a formula."""

import io
import pickle
import re
import subprocess
import sys
import unicodedata
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from farm.base.errors import InputError, shorten
from farm.base.inputs import limits, workbook_tabs
from farm.base.inputs.header import HEADER_WITHIN, Rows, fold, positions
from farm.base.inputs.text import read_bytes

SIGNATURES = (b"PK\3\4", b"\xd0\xcf\x11\xe0")
"""How an xlsx or ods file begins, and an xls file."""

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
    data = read_bytes(path, limit=limits.WORKBOOK_BYTES)
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.WORKBOOK_BYTES:
            most = limits.in_words(limits.WORKBOOK_BYTES)
            raise InputError(f"{path}: over the limit of {most} unpacked. Save it as CSV.")
    program = [sys.executable, "-P", workbook_tabs.__file__, str(limits.WORKBOOK_CELLS)]
    done = subprocess.run(program, input=data, capture_output=True, check=False)
    if done.returncode and re.search(b"(?i)memory|capacity", done.stderr):
        raise InputError(
            f"{path}: its tabs reach over the limit of {limits.WORKBOOK_CELLS:,} cells, or hold "
            "too much text. Delete any stray cell far from the table, or save it as CSV."
        )
    tabs: dict[str, list[list[str]]] | str = (
        "damaged" if done.returncode else pickle.loads(done.stdout)
    )
    if isinstance(tabs, str):
        raise InputError(
            f"{path}: cannot be read as a workbook ({tabs}). Save it as xlsx with no password "
            "and no stray cell far from the table, or as CSV UTF-8."
        )
    return tabs
