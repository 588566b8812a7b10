"""What `classify` reads and writes: rows of tables, and media files."""

import csv
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from farm import files
from farm.errors import InputError
from farm.inputs.header import fold
from farm.inputs.table import Table, read_table
from farm.inputs.workbook import inert

MAX_CHARACTERS = 100_000
"""More than is said in an hour."""

_MEDIA = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".3gp"),
    *(".m4a", ".mp3", ".aac", ".wav", ".flac", ".ogg", ".oga", ".opus", ".aif", ".aiff"),
)
_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_NUMBER = re.compile(r"[+-]?[\d.,]+([eE][+-]?\d+)?")


@dataclass
class Entry:
    """One row of the result. A media file's `text` is its transcript, once it has one."""

    text: str | None = None
    sound: str | None = None
    media: Path | None = None
    error: str | None = None


@dataclass(frozen=True)
class Collection:
    """`columns` are those of the inputs, with a row for each entry."""

    columns: pa.Table
    entries: list[Entry]


def read_collection(paths: Sequence[Path], columns: Sequence[str]) -> Collection:
    """Tables, media files and folders of them, in the order given. `columns` hold the text."""
    parts = []
    for path in paths:
        if media := _media_files(path):
            names = pa.table({"file": [_name(file) for file in media]})
            parts.append(Collection(names, [Entry(media=file) for file in media]))
        else:
            parts.append(_read_rows(path, [fold(c) for c in columns], named=len(paths) > 1))
    tables = [part.columns for part in parts]
    try:
        joined = pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException:
        # A column holds numbers in one file and text in another.
        joined = pa.concat_tables(map(_as_text, tables), promote_options="default")
    return Collection(joined, [entry for part in parts for entry in part.entries])


def _name(path: Path) -> str:
    return os.fsencode(path).decode(errors="replace")


def _media_files(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder.")
    if not path.is_dir():
        return [path] if path.suffix.lower() in _MEDIA else []
    inside = [
        file
        for file in sorted(path.rglob("*"))
        if (file.is_file() or not file.exists())
        and not any(part.startswith((".", "__MACOSX")) for part in file.relative_to(path).parts)
    ]
    media = [file for file in inside if file.suffix.lower() in _MEDIA]
    if not media and not any(file.suffix == ".parquet" for file in inside):
        raise InputError(f"{path}: the folder holds no media ({', '.join(_MEDIA)}) or Parquet.")
    return media


def _read_rows(path: Path, columns: Sequence[str], *, named: bool) -> Collection:
    # One enormous cell must fail alone, where the reader would refuse the file.
    usual = csv.field_size_limit(2**30)
    try:
        table = read_table(
            path, required=columns, optional=["sound"], everything=True, lenient=True
        )
        cells = zip(*(_texts(table, column) for column in columns), strict=True)
        texts = [" ".join(filter(None, row)) for row in cells]
        damaged = any("\ufffd" in text for text in texts) and not _decodes(path, columns)
    finally:
        csv.field_size_limit(usual)
    entries = []
    for row, (text, sound) in enumerate(zip(texts, table.texts("sound"), strict=True)):
        if damaged and "\ufffd" in text:
            entries.append(Entry(error=f"{table.place(row)} is not valid text"))
        elif len(text) > MAX_CHARACTERS:
            entries.append(Entry(error=f"{table.place(row)} has over {MAX_CHARACTERS} characters"))
        else:
            entries.append(Entry(text, sound or None))
    assert table.whole is not None
    whole = _beside(table.whole, ["file"] if named else [])
    if named:
        whole = whole.add_column(0, "file", pa.array([_name(path)] * len(whole)))
    return Collection(whole, entries)


def _is_bytes(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type))


def _texts(table: Table, column: str) -> list[str]:
    if not _is_bytes(values := table.columns[column]):
        return table.texts(column)
    return [(value or b"").decode(errors="replace").strip() for value in values.to_pylist()]


def _decodes(path: Path, columns: Sequence[str]) -> bool:
    """Whether the file's replacement characters were its own, and not put there by reading it."""
    try:
        return not any(map(_is_bytes, read_table(path, required=columns).columns.columns))
    except InputError:
        return False


def _as_text(table: pa.Table) -> pa.Table:
    columns = [[v if v is None else str(v) for v in column.to_pylist()] for column in table.columns]
    return pa.table([pa.array(column, pa.string()) for column in columns], table.column_names)


def _beside(table: pa.Table, new: Sequence[str]) -> pa.Table:
    """Rename the columns that would clash with `new` ones, or with each other."""
    taken, names = {fold(name) for name in new}, []
    for name in table.column_names:
        while fold(name) in taken:
            name = f"input_{name}"
        taken.add(fold(name))
        names.append(name)
    return table.rename_columns(names)


def check_destination(out: Path, inputs: Sequence[Path]) -> None:
    """Refuse now what would otherwise fail after hours of scoring."""
    if out.suffix.lower() not in (*_SEPARATORS, ".parquet"):
        raise InputError(f"--out {out}: name a file that ends in .csv, .tsv or .parquet.")
    if out.is_dir():
        raise InputError(f"--out {out}: this is a folder. Name a file.")
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise InputError(f"--out {out}: this would overwrite the input. Name another file.")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"--out {out}: its folder cannot be made: {error.strerror}.") from error
    if not os.access(out.parent, os.W_OK):
        raise InputError(f"--out {out}: its folder cannot be written to.")


def write_result(out: Path, inputs: pa.Table, added: dict[str, pa.Array]) -> None:
    table = _beside(inputs, list(added))
    for name, column in added.items():
        table = table.append_column(name, column)
    with files.replacing(out) as draft:
        if out.suffix.lower() == ".parquet":
            pq.write_table(table.replace_schema_metadata(), draft)
            return
        with draft.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, delimiter=_SEPARATORS[out.suffix.lower()])
            writer.writerow(map(_cell, table.column_names))
            for batch in table.to_batches(2**14):
                columns = (map(_cell, column.to_pylist()) for column in batch.columns)
                writer.writerows(zip(*columns, strict=True))


def _cell(value: Any) -> Any:
    """Text is left as it is, unless a spreadsheet would run it."""
    if not isinstance(value, str) or _NUMBER.fullmatch(value):
        return value
    safe = inert(value)
    return safe if safe.count("'") > value.count("'") else value
