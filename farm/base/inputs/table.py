"""Tables as spreadsheets and scripts save them: CSV, a workbook, JSON Lines or Parquet."""

import re
import unicodedata
from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from farm.base.errors import InputError, shorten
from farm.base.inputs.csv_file import read_csv
from farm.base.inputs.header import Rows, fold, positions
from farm.base.inputs.json_lines import Record, as_columns, looks_like_json, read_objects
from farm.base.inputs.parquet_files import (
    parquet_files,
    parquet_metadata,
    parquet_schema,
    read_files,
)
from farm.base.inputs.text import read_bytes
from farm.base.inputs.versioned import check_format
from farm.base.inputs.workbook import SIGNATURES, read_workbook

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "\\n"})
"""What people and programs write for no value, in lower case."""

_BATCH_ROWS = 2**14
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,.])\d{3}")


@dataclass(frozen=True)
class Table:
    """The wanted columns of a file. `lines` gives each row's line, or its row in a workbook."""

    path: Path
    columns: pa.Table
    lines: Sequence[int] | None = None
    separator: str = ","
    whole: pa.Table | None = None
    _codes: dict[str, tuple[NDArray[np.integer], list[str]]] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )
    unit: str = "line"

    def __len__(self) -> int:
        return int(self.columns.num_rows)

    def __contains__(self, column: str) -> bool:
        return column in self.columns.column_names

    @property
    def headers(self) -> list[str]:
        return [] if self.whole is None else self.whole.column_names

    def place(self, row: int) -> str:
        return f"row {row + 1}" if self.lines is None else f"{self.unit} {self.lines[row]}"

    def error(self, row: int, message: str) -> InputError:
        return InputError(f"{self.path}, {self.place(row)}: {message}")

    def texts(self, column: str) -> list[str]:
        """A column as trimmed text; empty where it has no value or is not in the file."""
        if column not in self:
            return [""] * len(self)
        return _texts(self.columns[column])

    def codes(self, column: str) -> tuple[NDArray[np.integer], list[str]]:
        """`texts` for a column of few values: each row's position in a list of them. Read-only."""
        if column not in self:
            return np.broadcast_to(np.uint8(0), len(self)), [""]
        if column not in self._codes:
            self._codes[column] = self._encoded(column)
        return self._codes[column]

    def _encoded(self, column: str) -> tuple[NDArray[np.integer], list[str]]:
        if pa.types.is_nested(kind := self.columns[column].type):
            raise self.error(0, f"{column} must hold one value a row, not {kind}.")
        return _codes(self.columns[column])

    def without(self, *columns: str) -> "Table":
        """The same rows, so that the memory of columns which have been used can be freed."""
        return replace(self, columns=self.columns.drop_columns([c for c in columns if c in self]))

    def numbers(self, column: str, *, fractions: bool = False) -> NDArray[np.float64]:
        """A column as numbers; NaN where it has no value or is not in the file.

        A comma is a decimal one. Except among `fractions`, 1,234 is refused as ambiguous, and
        so is 1.234 between semicolons, which spreadsheets use where the decimal mark is a comma.
        """
        if column not in self:
            return np.full(len(self), np.nan)
        values = self.columns[column]
        if pa.types.is_floating(values.type) or pa.types.is_integer(values.type):
            return np.array(values.to_numpy(), dtype=float)
        codes, texts = self._encoded(column)
        numbers = np.empty(len(texts))
        for code, text in enumerate(texts):
            try:
                numbers[code] = self.number(text, fractions=fractions)
            except ValueError as error:
                row = int(np.argmax(codes == code))
                raise self.error(row, f"{column} '{shorten(text)}' {error}.") from error
        return np.asarray(numbers[codes])

    def number(self, text: str, *, fractions: bool = False) -> float:
        """One cell as `numbers` reads it. A ValueError's message says what is wrong with it."""
        if text.casefold() in MISSING:
            return np.nan
        if not _NUMBER.fullmatch(text):
            raise ValueError("is not a plain number")
        grouped = None if fractions else _THOUSANDS.fullmatch(text)
        if grouped and (grouped[1] == "," or self.separator == ";"):
            raise ValueError("could be a decimal or thousands. Write thousands with no mark")
        return float(text.replace(",", "."))


def _codes(values: pa.ChunkedArray) -> tuple[NDArray[np.integer], list[str]]:
    if values.null_count == len(values):
        return np.broadcast_to(np.uint8(0), len(values)), [""]
    encoded = values.dictionary_encode().unify_dictionaries()
    texts = [*_texts(encoded.chunk(0).dictionary), ""]
    indices = pa.chunked_array([chunk.indices for chunk in encoded.chunks]).cast(pa.int32())
    indices = indices.fill_null(len(texts) - 1)
    # A dictionary may hold values that no row has, and two that differ only in spaces or in how
    # an accent is stored.
    known: dict[str, tuple[int, str]] = {}
    lookup = np.zeros(len(texts), dtype=np.min_scalar_type(len(texts)))
    for used in indices.unique().to_pylist():
        composed = unicodedata.normalize("NFC", texts[used])
        lookup[used] = known.setdefault(composed, (len(known), texts[used]))[0]
    return pc.take(pa.array(lookup), indices).to_numpy(), [text for _, text in known.values()]


def _texts(values: pa.Array | pa.ChunkedArray) -> list[str]:
    return ["" if value is None else str(value).strip() for value in values.to_pylist()]


def read_table(
    path: Path,
    *,
    required: Sequence[str],
    optional: Sequence[str] = (),
    repeated: Collection[str] = (),
    everything: bool = False,
    lenient: bool = False,
) -> Table:
    """Read the named columns. Headers match whatever their case, spaces or hyphens.

    `repeated` names Parquet columns with few distinct texts, which then take far less memory.
    With `everything`, the table's `whole` has all columns under the file's own headers, and a
    file of one column keeps its blank rows. With `lenient`, damaged UTF-8 becomes U+FFFD.
    """
    start = b"PAR1" if path.is_dir() else read_bytes(path, size=4)
    wanted = [*required, *optional]
    if start == b"PAR1":
        table = _read_parquet(path, required, wanted, repeated, everything)
    elif looks_like_json(path):
        table = _read_json(path, required, wanted, everything)
    else:
        if start in SIGNATURES:
            unit, separator, rows = "row", ",", read_workbook(path, required, wanted)
        else:
            unit, (separator, rows) = "line", read_csv(path, wanted, lenient=lenient)
        places = positions(rows.where, rows.header, required, wanted)
        taken = range(len(rows.header)) if everything else places.values()
        blanks = everything and len(rows.header) == 1 and unit == "line"
        cells, lines = _columns(rows, taken, blanks=blanks)
        columns = pa.table({name: cells[at] for name, at in places.items()})
        whole = pa.table(list(cells.values()), names=rows.header) if everything else None
        table = Table(path, columns, lines, separator, whole, unit=unit)
    if not (len(table) or table.lines):
        raise InputError(f"{path}: the table has no rows.")
    return table


def _columns(
    rows: Rows, taken: Iterable[int], *, blanks: bool
) -> tuple[dict[int, pa.ChunkedArray], Sequence[int]]:
    """The `taken` columns, and each row's number. A repeated header is no row."""
    chunks: dict[int, list[pa.Array]] = {at: [] for at in taken}
    lines, filled = array("q"), 0
    below = (row for row in rows.below if row[1] != rows.header)
    while batch := list(islice(below, _BATCH_ROWS)):
        kept = []
        for line, cells in batch:
            if (said := "".join(cells).strip()) or blanks:
                kept.append(cells if said else [""])
                lines.append(line)
                filled = len(lines) if said else filled
        for at, column in chunks.items():
            column.append(pa.array([cells[at] for cells in kept], pa.string()))
    # The blank lines that end a file are not rows.
    columns = {at: pa.chunked_array(own, pa.string())[:filled] for at, own in chunks.items()}
    return columns, lines[:filled]


def picked(path: Path, whole: pa.Table, required: Sequence[str], wanted: Sequence[str]) -> pa.Table:
    """The wanted columns of a table that has them under its own headers."""
    places = positions(str(path), whole.column_names, required, wanted)
    return whole.select(list(places.values())).rename_columns(list(places))


def _read_json(
    path: Path, required: Sequence[str], wanted: Sequence[str], everything: bool
) -> Table:
    unit, records = read_objects(path)
    lines: list[int] = []

    def sound() -> Iterator[Record]:
        for line, record in records:
            if isinstance(record, str):
                raise InputError(f"{path}, {unit} {line}: {record}.")
            # All of the first one's keys are kept, for an error to list.
            yield {k: v for k, v in record.items() if everything or not lines or fold(k) in wanted}
            lines.append(line)

    whole = as_columns(path, sound())
    columns = picked(path, whole, required, wanted) if lines else whole
    return Table(path, columns, lines, whole=whole if everything else None, unit=unit)


def _read_parquet(
    path: Path,
    required: Sequence[str],
    wanted: Sequence[str],
    repeated: Collection[str],
    everything: bool,
) -> Table:
    try:
        files = parquet_files(path)
        schema = next(map(parquet_schema, files), pa.schema([]))
        if (stated := (schema.metadata or {}).get(b"feedaudit.format", b"")).isdigit():
            check_format(path, int(stated))
        keys = [key for key in next(iter(files.values()), {}) if key not in schema.names]
        schema = pa.schema([*schema, *((key, pa.string()) for key in keys)], schema.metadata)
        places = positions(str(path), schema.names, required, wanted)
        names = {name: schema.names[position] for name, position in places.items()}
        few = [names[name] for name in repeated if name in names]
        chosen = schema if everything else pa.schema(map(schema.field, places.values()))
        read = read_files(list(files), chosen, few)
        for key in (key for key in keys if key in chosen.names):
            rows = [parquet_metadata(file).num_rows for file in files]
            values = pa.array([own.get(key) for own in files.values()])
            column = values.take(np.repeat(np.arange(len(files)), rows))
            read = read.set_column(chosen.names.index(key), key, column)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path}: cannot be read as Parquet: {error}") from error
    columns = read.select(list(names.values())).rename_columns(list(names))
    return Table(path, columns, whole=read if everything else None)
