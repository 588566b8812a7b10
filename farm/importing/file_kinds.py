"""Telling what kind of file a user has brought, and reading it as a table."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from farm.errors import InputError, shorten
from farm.importing.rejected import Rejected
from farm.importing.tiktok_data import read_history
from farm.inputs.header import fold
from farm.inputs.json_lines import Record, as_columns, as_text, looks_like_json, read_objects
from farm.inputs.table import Table, picked, read_table

ZEESCHUIMER = "Zeeschuimer file"
TIKTOK_DATA = "TikTok data export"

NOTES = {
    ZEESCHUIMER: "Zeeschuimer records posts as they are loaded. Their order is only roughly the "
    "feed's, and some of them were never seen.",
    TIKTOK_DATA: "TikTok's data export has no captions, so there is nothing to score. It does not "
    "mark ads, or say which views came from the For You feed. Only views and likes were taken.",
    "pyktok file": "pyktok records posts, not a feed. Its video_timestamp is when a post was made, "
    "so it says nothing of when, or whether, an account was served the post.",
}
_COUNTS = {
    "likes": "diggCount",
    "comments": "commentCount",
    "bookmarks": "collectCount",
    "shares": "shareCount",
}
_HOME_PAGE = re.compile(r"([a-z]{2}(-\w+)?)?")


@dataclass(frozen=True, kw_only=True)
class Shaped:
    """A file's rows. `unused` has those that did not get as far as the table."""

    shape: str
    table: Table
    unused: list[Rejected] = field(default_factory=list)


def read_shaped(path: Path, wanted: Sequence[str]) -> Shaped:
    """`wanted` has every header that could be of use."""
    if (path / "manifest.json").is_file():
        raise InputError(f"{path}: this is a run or an export, which `analyze` takes as it is.")
    if history := read_history(path):
        views = Table(path, as_columns(path, history.views), history.numbers, unit="view")
        return _shaped(TIKTOK_DATA, views, wanted, history.unused)
    if not path.is_dir() and looks_like_json(path):
        return _json(path, wanted)
    table = read_table(path, required=(), optional=wanted, everything=True, lenient=True)
    pyktok = {"video_id", "video_timestamp", "video_description"} <= set(map(fold, table.headers))
    return Shaped(shape="pyktok file" if pyktok else "table", table=table)


def other_pages(table: Table, rows: Sequence[int]) -> Iterator[str]:
    """A note, if Zeeschuimer was left on beyond the For You feed."""
    pages = table.texts("page")
    if others := Counter(pages[row] for row in rows if pages[row] != "foryou"):
        listed = ", ".join(f"{page} {count:,}" for page, count in others.most_common(4))
        yield (
            f"{others.total():,} of {len(rows):,} posts were not loaded on the For You page "
            f"({listed}). Importing with --where page=foryou leaves them out."
        )


def _shaped(shape: str, whole: Table, wanted: Sequence[str], unused: list[Rejected]) -> Shaped:
    if not len(whole):
        first = f" The first: {unused[0].place}, {unused[0].problem}." if unused else ""
        raise InputError(f"{whole.path}: this {shape} has no row that can be used.{first}")
    columns = picked(whole.path, whole.columns, (), wanted)
    table = replace(whole, columns=columns, whole=whole.columns)
    return Shaped(shape=shape, table=table, unused=unused)


def _json(path: Path, wanted: Sequence[str]) -> Shaped:
    first = (record for _, record in islice(read_objects(path)[1], 20))
    collected = any(isinstance(r, dict) and {"source_platform", "data"} <= r.keys() for r in first)
    (unit, records), lines, unused = read_objects(path), [], []

    def usable() -> Iterator[Record]:
        for line, record in records:
            found = _post(record) if collected and isinstance(record, dict) else record
            if isinstance(found, str):
                unused.append(Rejected(file=path, place=f"{unit} {line}", problem=found))
            else:
                lines.append(line)
                yield found

    whole = Table(path, as_columns(path, usable()), lines, unit=unit)
    return _shaped(ZEESCHUIMER if collected else "table", whole, wanted, unused)


def _post(record: Record) -> Record | str:
    """One of Zeeschuimer's lines as a row, or why it cannot be one."""
    platform, post = as_text(record.get("source_platform")), record.get("data")
    if platform.removeprefix("www.") not in ("tiktok.com", "tiktok"):
        return f"not a TikTok post, but from '{shorten(platform)}'"
    if not isinstance(post, dict):
        return "it holds no post"
    kinds = {
        "ad": post.get("isAd"),
        "live": post.get("liveRoomInfo"),
        "photo": post.get("imagePost"),
    }
    author = post.get("author")
    name = _inside(author, "nickname") or _inside(author, "uniqueId")
    return {
        "item_id": post.get("id") or record.get("item_id"),
        "time": record.get("timestamp_collected"),
        "page": _page(as_text(record.get("source_platform_url"))),
        "kind": next((kind for kind, sign in kinds.items() if sign), "video"),
        "caption": post.get("desc"),
        "author": author if isinstance(author, str) else name,
        "sound": _inside(post.get("music"), "title"),
        "duration_s": _inside(post.get("video"), "duration") or None,
        **{ours: _inside(post.get("stats"), theirs) for ours, theirs in _COUNTS.items()},
    }


def _inside(value: Any, key: str) -> Any:
    return value.get(key) if isinstance(value, dict) else None


def _page(address: str) -> str:
    """Only the kind of page, since the address may hold a name or a search."""
    try:
        first = urlsplit(address).path.strip("/").partition("/")[0]
    except ValueError:
        return "other"
    if address and _HOME_PAGE.fullmatch(first):
        return "foryou"
    known = ("foryou", "following", "friends", "explore", "search", "tag", "music", "live")
    return first if first in known else "profile" if first.startswith("@") else "other"
