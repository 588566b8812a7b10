"""Telling what kind of file a user has brought, and reading it as a table."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from farm.base.errors import InputError, shorten
from farm.base.inputs.json_lines import Record, as_text, looks_like_json, objects_of, read_objects
from farm.base.inputs.table import from_records, read_table
from farm.exchange.importing import zeeschuimer
from farm.exchange.importing.personal_data import read_document, read_takeout, read_tiktok
from farm.exchange.importing.source_file import Rejected, SourceFile

# An answer of the Research API has only the fields that were asked for.
_API_FIELDS = dict.fromkeys(("id", "video_description", "create_time"))


def read_file(path: Path, wanted: Sequence[str]) -> SourceFile:
    """`wanted` has every header that could be of use."""
    if (path / "manifest.json").is_file():
        raise InputError(f"{path}: this is a run or an export, which `analyze` takes as it is.")
    if (document := read_document(path)) is not None:
        history = read_tiktok(path, document) or read_takeout(path, document)
        file = history or _json(path, "entry", objects_of(document))
    elif not path.is_dir() and looks_like_json(path):
        file = _json(path, *read_objects(path))
    else:
        table = read_table(path, required=(), optional=wanted, everything=True, lenient=True)
        return SourceFile("table", table, [], [])
    if not len(file.table):
        first = "".join(f" The first: {row.place}, {row.problem}." for row in file.unused[:1])
        raise InputError(f"{path}: this {file.shape} has no row that can be used.{first}")
    return replace(file, table=file.table.picked((), wanted, whole=True))


def _json(path: Path, unit: str, records: Iterator[tuple[int, Record | str]]) -> SourceFile:
    first, unused = list(islice(records, 20)), []
    collected = any(zeeschuimer.is_collected(record) for _, record in first)

    def usable() -> Iterator[tuple[int, Record]]:
        for line, record in chain(first, records):
            for row in _rows(record, collected=collected):
                if isinstance(row, str):
                    unused.append(Rejected(path, f"{unit} {line}", row))
                else:
                    yield line, row

    shape, notes = (zeeschuimer.SHAPE, [zeeschuimer.NOTE]) if collected else ("table", [])
    return SourceFile(shape, from_records(path, unit, usable()), unused, notes)


def _rows(record: Record | str, *, collected: bool) -> Iterable[Record | str]:
    """An object is one row, unless it is an answer of TikTok's Research API."""
    if isinstance(record, str):
        return [record]
    if collected:
        return [zeeschuimer.as_row(record)]
    data: Any = record.get("data", record if "cursor" in record else None)
    if isinstance(data, dict) and isinstance(data.get("videos"), list):
        return (v if isinstance(v, str) else _API_FIELDS | v for _, v in objects_of(data["videos"]))
    if isinstance(error := record.get("error"), dict) and record.keys() <= {"data", "error"}:
        return [f"an answer with no videos, whose code is '{shorten(as_text(error.get('code')))}'"]
    return [record]
