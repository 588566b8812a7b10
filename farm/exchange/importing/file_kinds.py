"""Telling what kind of file a user has brought, and reading it as a table."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from farm.base.errors import InputError, shorten
from farm.base.inputs.header import fold
from farm.base.inputs.json_lines import (
    Record,
    as_columns,
    as_text,
    looks_like_json,
    objects_of,
    read_objects,
)
from farm.base.inputs.table import Table, picked, read_table
from farm.exchange.importing import zeeschuimer
from farm.exchange.importing.personal_data import read_document
from farm.exchange.importing.rejected import Rejected
from farm.exchange.importing.takeout import read_takeout
from farm.exchange.importing.tiktok_data import read_history

ZEESCHUIMER = "Zeeschuimer file"
TIKTOK_DATA = "TikTok data export"
TAKEOUT = "Takeout history"

NOTES = {
    ZEESCHUIMER: "Zeeschuimer records posts as they are loaded. Their order is only roughly the "
    "feed's, and some of them were never seen.",
    TIKTOK_DATA: "TikTok's data export has no captions, so there is nothing to score. It does not "
    "mark ads, or say which views came from the For You feed. Only views and likes were taken.",
    TAKEOUT: "Google Takeout does not say which views were Shorts, or which the feed had chosen. "
    "A video's title is taken for its caption.",
}


@dataclass(frozen=True, kw_only=True)
class _PostList:
    """A tool's list of posts, known by its `headers`. None of them says when a post was seen."""

    name: str
    headers: set[str]
    made_at: str
    columns: dict[str, str] = field(default_factory=dict)


_POST_LISTS = (
    _PostList(
        name="pyktok file",
        headers={"video_id", "video_timestamp", "video_description"},
        made_at="video_timestamp",
    ),
    _PostList(
        name="4CAT table",
        headers={"id", "thread_id", "body", "timestamp"},
        made_at="timestamp",
        columns={"item_id": "id", "caption": "body", "sound": "music_name"},
    ),
    _PostList(
        name="Research API answer",
        headers={"id", "video_description", "create_time"},
        made_at="create_time",
        columns={"item_id": "id", "author": "username"},
    ),
)
# An answer has only the fields that were asked for.
_API_FIELDS = dict.fromkeys(("id", "video_description", "create_time"))


@dataclass(frozen=True, kw_only=True)
class Shaped:
    """A file's rows. `unused` has those that did not get as far as the table.

    `columns` are those of ours whose headers are known, and `not_seen_at` is never the time.
    """

    shape: str
    table: Table
    unused: list[Rejected] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    not_seen_at: str | None = None


def read_shaped(path: Path, wanted: Sequence[str]) -> Shaped:
    """`wanted` has every header that could be of use."""
    if (path / "manifest.json").is_file():
        raise InputError(f"{path}: this is a run or an export, which `analyze` takes as it is.")
    document = read_document(path)
    for shape, read in ((TIKTOK_DATA, read_history), (TAKEOUT, read_takeout)):
        if history := read(path, document):
            views = Table(path, as_columns(path, history.views), history.numbers, unit="view")
            shaped = _shaped(shape, views, wanted, history.unused)
            return replace(shaped, notes=shaped.notes + history.notes)
    known = (header for posts in _POST_LISTS for header in posts.columns.values())
    wanted = list(dict.fromkeys([*wanted, *known]))
    if document is not None:
        return _json(path, "entry", objects_of(document), wanted)
    if not path.is_dir() and looks_like_json(path):
        return _json(path, *read_objects(path), wanted)
    return _table(read_table(path, required=(), optional=wanted, everything=True, lenient=True), [])


def _table(table: Table, unused: list[Rejected]) -> Shaped:
    headers = set(map(fold, table.headers))
    for posts in (posts for posts in _POST_LISTS if posts.headers <= headers):
        note = (
            f"A {posts.name} records posts, not a feed. Its {posts.made_at} is when a post was "
            "made, so it says nothing of when, or whether, an account was served the post."
        )
        return Shaped(
            shape=posts.name,
            table=table,
            unused=unused,
            notes=[note],
            columns={ours: theirs for ours, theirs in posts.columns.items() if theirs in headers},
            not_seen_at=posts.made_at,
        )
    return Shaped(shape="table", table=table, unused=unused)


def _shaped(shape: str, whole: Table, wanted: Sequence[str], unused: list[Rejected]) -> Shaped:
    if not len(whole):
        first = f" The first: {unused[0].place}, {unused[0].problem}." if unused else ""
        raise InputError(f"{whole.path}: this {shape} has no row that can be used.{first}")
    columns = picked(whole.path, whole.columns, (), wanted)
    table = replace(whole, columns=columns, whole=whole.columns)
    if shape == "table":
        return _table(table, unused)
    return Shaped(shape=shape, table=table, unused=unused, notes=[NOTES[shape]])


def _json(
    path: Path, unit: str, records: Iterator[tuple[int, Record | str]], wanted: Sequence[str]
) -> Shaped:
    first, lines, unused = list(islice(records, 20)), [], []
    collected = any(zeeschuimer.is_collected(record) for _, record in first)

    def usable() -> Iterator[Record]:
        for line, record in chain(first, records):
            for row in _rows(record, collected=collected):
                if isinstance(row, str):
                    unused.append(Rejected(file=path, place=f"{unit} {line}", problem=row))
                else:
                    lines.append(line)
                    yield row

    whole = Table(path, as_columns(path, usable()), lines, unit=unit)
    return _shaped(ZEESCHUIMER if collected else "table", whole, wanted, unused)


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
