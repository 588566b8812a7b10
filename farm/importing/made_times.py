"""Telling a column that says when posts were made from one that says when they were seen."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, time

from farm.importing.values import moment
from farm.inputs.table import Table

_IDS = ("id", "pk", "url", "link", "video_url", "post_url", "tiktok_url", "webvideourl")
_MADE_AT = (
    *("create_time", "createtime", "upload_date", "taken_at", "posted_at"),
    *("published_at", "publishedat", "publish_time"),
)
HEADERS = (*_IDS, *_MADE_AT)
"""Columns that may show when a post was made, besides the one that is taken for its id."""

_ROWS = 200
_LONG_ID = re.compile(r"(?<![0-9])[0-9]{19}(?![0-9])")
_INSTAGRAM_EPOCH_MS = 1_314_220_021_721
_ANY_ZONE_S = 15 * 3600
_DAY_S = 24 * 3600


def sign_of_making(
    table: Table, header: str, item_id: str | None, time_format: str | None
) -> str | None:
    """In words, what the column's times agree with, if they are when the posts were made."""

    def cells(name: str) -> Sequence[str]:
        return table.texts(name)[:_ROWS] if name in table else ()

    times = [_time(text, time_format) for text in cells(header)]
    for name in (item_id or "", *_IDS):
        for made in zip(*map(_times_in_id, cells(name)), strict=True):
            if _agree(times, made):
                return "the time inside each post's id"
    for name in _MADE_AT:
        if _agree(times, [_time(text, time_format) for text in cells(name)]):
            return f"the column {name}"
    return None


def _time(text: str, time_format: str | None) -> datetime | None:
    for form in (time_format, None):
        with suppress(ValueError):
            when = moment(text, form)
            return when and when.replace(tzinfo=when.tzinfo or UTC)
    return None


def _times_in_id(text: str) -> Iterator[datetime | None]:
    """TikTok's ids begin with the second of their making, and Instagram's with the millisecond."""
    if digits := _LONG_ID.search(text):
        number = int(digits[0])
        yield datetime.fromtimestamp(number >> 32, UTC)
        yield datetime.fromtimestamp(((number >> 23) + _INSTAGRAM_EPOCH_MS) / 1000, UTC)
    else:
        yield from (None, None)


def _agree(times: Sequence[datetime | None], made: Sequence[datetime | None]) -> bool:
    close = [_close(a, b) for a, b in zip(times, made, strict=False) if a and b]
    return 2 * len(close) > sum(map(bool, times)) and sum(close) > 0.9 * len(close)


def _close(*pair: datetime) -> bool:
    """Either may be in any zone, or be a date alone, which stands for its whole day."""
    first, last = sorted(pair)
    return (last - first).total_seconds() < _ANY_ZONE_S + _DAY_S * (first.time() == time())
