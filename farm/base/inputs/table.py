"""Tables as spreadsheets and scripts save them: CSV, a workbook, JSON Lines or Parquet."""

import csv
import re
import unicodedata
from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from farm.base.errors import InputError, shorten
from farm.base.inputs import limits
from farm.base.inputs.formulas import unescaped
from farm.base.inputs.header import HEADER_WITHIN, Rows, fold, positions
from farm.base.inputs.json_lines import Record, as_text, looks_like_json, read_objects
from farm.base.inputs.missing import MISSING
from farm.base.inputs.parquet_files import (
    parquet_files,
    parquet_metadata,
    parquet_schema,
    read_files,
)
from farm.base.inputs.text import first_bytes, read_lines
from farm.base.inputs.versioned import check_format
from farm.base.inputs.workbook import SIGNATURES, read_workbook

Codes = tuple[NDArray[np.integer], list[str]]

_BATCH_ROWS, _BATCH_CELLS = 2**14, 2**22
_NUMBER = re.compile(r"[+-]?(\d++[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,.])\d{3}")

_WHOLE_AS_FLOAT = re.compile(r"(-?\d+)[.,]00?|\d[.,]\d+[eE]\+0\d")

_SEPARATORS = ",;\t|"
_QUOTED = re.compile(r'"[^"]*"?')
_SPACES_AFTER_LAST_QUOTE = re.compile(r'(?<=")[ \t]++(?=\n|\Z)')


@dataclass(frozen=True)
class Table:
    """The wanted columns of a file. `lines` gives each row's line, or its row in a workbook."""

    path: Path
    columns: pa.Table
    lines: Sequence[int] | None = None
    separator: str = ","
    whole: pa.Table | None = None
    unit: str = "line"
    _codes: dict[str, Codes] = field(default_factory=dict, init=False, repr=False, compare=False)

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

    def codes(self, column: str) -> Codes:
        """`texts` for a column of few values: each row's position in a list of them. Read-only."""
        if column not in self:
            return np.broadcast_to(np.uint8(0), len(self)), [""]
        if column not in self._codes:
            self._codes[column] = self._encoded(column)
        return self._codes[column]

    def _encoded(self, column: str) -> Codes:
        if pa.types.is_nested(kind := self.columns[column].type):
            raise self.error(0, f"{column} must hold one value a row, not {kind}.")
        return _codes(self.columns[column])

    def without(self, *columns: str) -> "Table":
        """The same rows, so that the memory of columns which have been used can be freed."""
        return replace(self, columns=self.columns.drop_columns([c for c in columns if c in self]))

    def picked(self, required: Sequence[str], wanted: Sequence[str], *, whole: bool) -> "Table":
        """From columns under the file's own headers, which can be kept as the `whole`."""
        places = positions(str(self.path), self.columns.column_names, required, wanted)
        columns = self.columns.select(list(places.values())).rename_columns(list(places))
        return replace(self, columns=columns, whole=self.columns if whole else None)

    def numbers(self, column: str, *, fractions: bool = False) -> NDArray[np.float64]:
        """A column as numbers; NaN where it has no value or is not in the file.

        A comma is a decimal one. Except among `fractions`, 1,234 is refused as ambiguous, and
        so is 1.234 between semicolons, which spreadsheets use where the decimal mark is a comma.
        """
        if column not in self:
            return np.full(len(self), np.nan)
        values = self.columns[column]
        if pa.types.is_floating(values.type) or pa.types.is_integer(values.type):
            return np.require(values.to_numpy(), float, "W")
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


def plain_code(text: str) -> str:
    """A code such as 120, also where a spreadsheet or a float made it 120.0 or 1.2E+02."""
    if not (whole := _WHOLE_AS_FLOAT.fullmatch(text)):
        return text
    return whole[1] or str(float(text.replace(",", "."))).removesuffix(".0")


def _codes(values: pa.ChunkedArray) -> Codes:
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
    escaped: bool = False,
    most_rows: int = limits.ROWS,
) -> Table:
    """Read the named columns. Headers match whatever their case, spaces or hyphens.

    `repeated` names Parquet columns with few distinct texts, which then take far less memory.
    With `everything`, the table's `whole` has all columns under the file's own headers, and a
    file of one column keeps its blank rows. With `lenient`, damaged UTF-8 becomes U+FFFD. With
    `escaped`, the cells of text or a workbook lose the apostrophes that an export adds.
    """
    start = b"PAR1" if path.is_dir() else first_bytes(path, 4)
    wanted = [*required, *optional]
    if start == b"PAR1":
        table = Table(path, _read_parquet(path, required, wanted, repeated, everything, most_rows))
    elif looks_like_json(path):
        table = _read_json(path, wanted, everything, most_rows)
    else:
        if start in SIGNATURES:
            unit, separator, rows = "row", ",", read_workbook(path, required, wanted)
        else:
            unit, (separator, rows) = "line", _read_csv(path, wanted, lenient, most_rows)
        places = positions(rows.where, rows.header, required, wanted)
        taken = range(len(rows.header)) if everything else places.values()
        blanks = everything and len(rows.header) == 1 and unit == "line"
        cells, lines = _columns(rows, taken, blanks=blanks)
        if escaped:
            cells = pa.table(list(map(unescaped, cells.columns)), names=cells.column_names)
        table = Table(path, cells, lines, separator, unit=unit)
    limits.check(path, len(table), most_rows, "rows")
    if not (len(table) or table.lines):
        raise InputError(f"{path}: the table has no rows.")
    return table.picked(required, wanted, whole=everything)


def _columns(rows: Rows, taken: Iterable[int], *, blanks: bool) -> tuple[pa.Table, Sequence[int]]:
    """The `taken` columns, and each row's number. A repeated header is no row."""
    chunks: dict[int, list[pa.Array]] = {at: [] for at in taken}
    lines, filled = array("q"), 0
    below = (row for row in rows.below if row[1] != rows.header)
    while batch := list(islice(below, min(_BATCH_ROWS, _BATCH_CELLS // len(rows.header)))):
        kept = []
        for line, cells in batch:
            if (said := "".join(cells).strip()) or blanks:
                kept.append(cells if said else [""])
                lines.append(line)
                filled = len(lines) if said else filled
        for at, column in chunks.items():
            column.append(pa.array([cells[at] for cells in kept], pa.string()))
    # The blank lines that end a file are not rows.
    columns = [pa.chunked_array(own, pa.string())[:filled] for own in chunks.values()]
    return pa.table(columns, names=[rows.header[at] for at in chunks]), lines[:filled]


def _check_gaps(path: Path, unit: str, number: int, given: int, cells: int) -> None:
    """A table holds a cell for every row and column, also where its file gives none."""
    if cells > limits.SPARSE_CELLS and cells > 10 * given:
        raise InputError(
            f"{path}, {unit} {number}: over the limit of {limits.SPARSE_CELLS:,} cells for a table "
            "whose rows lack nine in ten of its columns. Remove the columns that few rows have."
        )


def from_records(path: Path, unit: str, records: Iterable[tuple[int, Record]]) -> Table:
    """Numbered objects as text, with a column for each key that any has. A gap is left empty."""
    columns: dict[str, list[str]] = {}
    lines: list[int] = []
    given = 0
    for line, record in records:
        given, width = given + len(record), len(columns) + len(record.keys() - columns.keys())
        if width > len(columns):
            limits.check(f"{path}, {unit} {line}", width, limits.KEYS, "keys")
        _check_gaps(path, unit, line, given, width * (len(lines) + 1))
        for key, value in record.items():
            column = columns.setdefault(key, [])
            column += [""] * (len(lines) - len(column))
            column.append(as_text(value))
        lines.append(line)
    full = [pa.array(c + [""] * (len(lines) - len(c)), pa.string()) for c in columns.values()]
    return Table(path, pa.table(full, names=list(map(as_text, columns))), lines, unit=unit)


def _read_json(path: Path, wanted: Sequence[str], everything: bool, most: int) -> Table:
    unit, records = read_objects(path, most)

    def sound() -> Iterator[tuple[int, Record]]:
        for row, (line, record) in enumerate(records):
            if isinstance(record, str):
                raise InputError(f"{path}, {unit} {line}: {record}.")
            limits.check(f"{path}, {unit} {line}", len(record), limits.KEYS, "keys")
            # All of the first one's keys are kept, for an error to list.
            whole = everything or not row
            yield line, {k: value for k, value in record.items() if whole or fold(k) in wanted}

    return from_records(path, unit, sound())


def _read_parquet(
    path: Path,
    required: Sequence[str],
    wanted: Sequence[str],
    repeated: Collection[str],
    everything: bool,
    most: int,
) -> pa.Table:
    try:
        files = parquet_files(path)
        rows = [parquet_metadata(file).num_rows for file in files]
        limits.check(path, sum(rows), most, "rows")
        schema = next(map(parquet_schema, files), pa.schema([]))
        limits.check(path, len(schema), limits.COLUMNS, "columns")
        if (stated := (schema.metadata or {}).get(b"feedaudit.format", b"")).isdigit():
            check_format(path, int(stated))
        keys = [key for key in next(iter(files.values()), {}) if key not in schema.names]
        schema = pa.schema([*schema, *((key, pa.string()) for key in keys)], schema.metadata)
        places = positions(str(path), schema.names, required, wanted)
        few = [schema.names[places[name]] for name in repeated if name in places]
        chosen = schema if everything else pa.schema(map(schema.field, places.values()))
        read = read_files(list(files), chosen, few)
        for key in (key for key in keys if key in chosen.names):
            values = pa.array([own.get(key) for own in files.values()])
            column = values.take(np.repeat(np.arange(len(files)), rows))
            read = read.set_column(chosen.names.index(key), key, column)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path}: cannot be read as Parquet: {error}") from error
    return read


def _read_csv(path: Path, wanted: Collection[str], lenient: bool, most: int) -> tuple[str, Rows]:
    """The separator and the rows. The header is the early line that names most of `wanted`."""
    lines = read_lines(path, errors="replace" if lenient else "strict", most=most)
    first = list(islice(lines, HEADER_WITHIN))
    if all(map(str.isspace, filter(None, first))):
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
    where = f"{path}, line {number}"
    limits.check(where, first[number - 1].count(separator) + 1, limits.COLUMNS, "columns")
    below = _rows(path, chain(first[number:], lines), number, header, separator)
    return separator, Rows(where, header, below)


def _rows(
    path: Path, lines: Iterable[str], above: int, header: list[str], separator: str
) -> Iterator[tuple[int, list[str]]]:
    width, last = len(header), ""

    def texts() -> Iterator[str]:
        nonlocal last
        for last in lines:
            if len(last) > limits.MB:
                cells = _QUOTED.sub("", last).count(separator)
                limits.check(f"{path}, line {line}", cells, limits.COLUMNS, "columns")
            yield _SPACES_AFTER_LAST_QUOTE.sub("", last) if '"' in last else last

    # Strict, because a quote left open would swallow the rows below it without a word.
    reader = csv.reader(texts(), delimiter=separator, skipinitialspace=True, strict=True)
    line, narrowest, given, due = above + 1, None, 0, 0
    try:
        for cells in reader:
            if len(cells) > width and "".join(cells[width:]).strip():
                raise InputError(
                    f"{path}, line {line}: {len(cells)} cells under {width} columns. Put "
                    f"double quotes around text that holds {separator!r}."
                )
            given, due = given + len(cells), due + width * bool(cells)
            if len(cells) < width:
                _check_gaps(path, "line", line, given, due)
            if (not narrowest or len(cells) < narrowest) and "".join(cells).strip():
                if narrowest and not last.endswith("\n"):
                    raise InputError(
                        f"{path}, line {line}: the file ends in the middle of this row."
                    )
                narrowest = len(cells)
            yield line, cells and cells + [""] * (width - len(cells))
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: cannot be read as CSV ({error}). Check this row's quotes."
        ) from error
