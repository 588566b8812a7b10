"""The rows of a CSV file with any usual separator, and perhaps a title above its header."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from farm.base.errors import InputError
from farm.base.inputs.header import HEADER_WITHIN, Rows, fold
from farm.base.inputs.text import read_lines

_SEPARATORS = ",;\t|"
_SPACES_AFTER_LAST_QUOTE = re.compile(r'(?<=")[ \t]+(?=\n|\Z)')


def read_csv(path: Path, wanted: Collection[str], *, lenient: bool) -> tuple[str, Rows]:
    """The separator and the rows. The header is the early line that names most of `wanted`."""
    lines = read_lines(path, errors="replace" if lenient else "strict")
    first = list(islice(lines, HEADER_WITHIN))
    if not "".join(first).strip():
        raise InputError(f"{path}: the file is empty.")
    separator, number, header = max(
        (
            (separator, number, cells)
            for number, line in enumerate(first, 1)
            for separator in _SEPARATORS
            for cells in csv.reader(
                [line.rstrip("\n")[: 2**16]], delimiter=separator, skipinitialspace=True
            )
        ),
        key=lambda candidate: len({fold(cell) for cell in candidate[2]} & {*wanted}),
    )
    below = _rows(path, chain(first[number:], lines), number, header, separator)
    return separator, Rows(f"{path}, line {number}", header, below)


def _rows(
    path: Path, lines: Iterable[str], above: int, header: list[str], separator: str
) -> Iterator[tuple[int, list[str]]]:
    width, last = len(header), ""

    def texts() -> Iterator[str]:
        nonlocal last
        for last in lines:
            yield _SPACES_AFTER_LAST_QUOTE.sub("", last) if '"' in last else last

    # Strict, because a quote left open would swallow the rows below it without a word.
    reader = csv.reader(texts(), delimiter=separator, skipinitialspace=True, strict=True)
    line, narrowest = above + 1, None
    try:
        for cells in reader:
            if len(cells) > width and "".join(cells[width:]).strip():
                raise InputError(
                    f"{path}, line {line}: {len(cells)} cells under {width} columns. Put "
                    f"double quotes around text that holds {separator!r}."
                )
            if (not narrowest or len(cells) < narrowest) and "".join(cells).strip():
                if narrowest and not last.endswith("\n"):
                    raise InputError(
                        f"{path}, line {line}: the file ends in the middle of this row."
                    )
                narrowest = len(cells)
            yield line, cells + [""] * (width - len(cells))
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: cannot be read as CSV ({error}). Check this row's quotes."
        ) from error
