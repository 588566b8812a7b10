"""What one file gave an import: a table, and the rows and values that could not be used."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from farm.base.errors import shorten
from farm.base.inputs.table import Table
from farm.base.inputs.workbook import inert
from farm.store.manifest import FILTERED

FILE_NAME = "unused.csv"
UNUSED_COLUMNS = ("file", "place", "left_out", "column", "value", "problem")

_KINDS_SHOWN = 8


@dataclass(frozen=True)
class Rejected:
    """A value that could not be used, and with it perhaps its `whole_row`."""

    file: Path
    place: str
    problem: str
    column: str = ""
    value: str = ""
    whole_row: bool = True


@dataclass(frozen=True)
class SourceFile:
    """A file's rows, and its `shape` in words. `unused` has what never reached the table.

    Unless it `has_ads`, they were dropped or left unmarked, whatever its `kind` column says.
    """

    shape: str
    table: Table
    unused: list[Rejected]
    notes: list[str]
    has_ads: bool = True


def write_unused(folder: Path, unused: Sequence[Rejected]) -> None:
    with (folder / FILE_NAME).open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.writer(file)
        writer.writerow(UNUSED_COLUMNS)
        for entry in unused:
            what = "row" if entry.whole_row else "value"
            value = shorten(entry.value, 200)
            cells = (str(entry.file), entry.place, what, entry.column, value, entry.problem)
            writer.writerow(map(inert, cells))


def rows_by_cause(unused: Sequence[Rejected], filtered: int) -> dict[str, int]:
    """How many rows each cause cost. It travels with exports, so it quotes no cell."""
    stated = (f"{entry.column} {entry.problem}" for entry in unused if entry.whole_row)
    counts = Counter(cause.partition(", but from '")[0].strip() for cause in stated)
    counts[FILTERED] = filtered
    return dict((+counts).most_common())


def causes(unused: Sequence[Rejected]) -> Iterator[str]:
    """A line for each of the commonest causes, with its first case."""
    keys = [(entry.whole_row, entry.column, entry.problem) for entry in unused]
    for key, count in Counter(keys).most_common(_KINDS_SHOWN):
        first = unused[keys.index(key)]
        unit = "row" if first.whole_row else "value"
        what, lead = (f"{count:,} {unit}s", "first ") if count > 1 else (f"1 {unit}", "")
        value = f", '{shorten(first.value, 30)}'" if first.value else ""
        cause = f"{first.column} {first.problem}".strip()
        yield f"{what}: {cause} ({lead}{first.file.name}, {first.place}{value})"
