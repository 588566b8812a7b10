"""Which of a file's columns is which of ours: as the user says, or else by their names.

A column that says when posts were made is never taken for the time at which they were seen.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, time
from itertools import combinations
from typing import NamedTuple
from zoneinfo import ZoneInfo

from farm.base.errors import InputError, shorten, suggest
from farm.base.inputs.header import fold
from farm.base.inputs.missing import MISSING
from farm.base.inputs.table import Table
from farm.base.inputs.times import time_reader
from farm.config.hours import zone_name
from farm.store.steps.values import MARKS, spellings

# After its own name, the likeliest first. No name here may mean the time when a post was made.
_ALSO_CALLED = {
    "account": "account_id account_name bot bot_id agent agent_id puppet persona participant "
    "participant_id viewer user user_id",
    "arm": "condition treatment treatment_group experiment_group variant",
    "lab": "scenario site",
    "group": "",
    "wave": "",
    "unit": "",
    "phase": "",
    "step": "position feed_position watch_index watch_order feed_index order rank sequence seq",
    "time": "seen_at watched_at viewed_at collected_at timestamp_collected timestamp datetime "
    "batch_time date",
    "item_id": "video_id post_id aweme_id tiktok_id youtube_id",
    "kind": "",
    **MARKS,
    "disclosure": "paid_partnership is_paid_partnership",
    "category": "",
    "author": "author_name creator author_username author_unique_id uploader channel",
    "sound": "music music_title sound_title",
    "caption": "desc description video_description video_desc text title",
    "full_caption": "",
    "transcript": "voice_to_text speech",
    "duration_s": "duration video_duration",
    "dwell_s": "dwell dwell_time watch_time",
    "likes": "like_count num_likes digg_count video_diggcount",
    "comments": "comment_count num_comments video_commentcount",
    "bookmarks": "collect_count favorites_count",
    "shares": "share_count video_sharecount",
    "liked": "is_liked",
    "topic": "topic_score",
    "sentiment": "",
    "language": "lang",
    "simulated": "",
}
_GUESSES = {ours: spellings(ours, *others.split()) for ours, others in _ALSO_CALLED.items()}

COLUMNS = tuple(_ALSO_CALLED)
JOINABLE = ("account", "arm", "lab", "group", "wave", "unit")
"""Each of these can be made from several of a file's columns, as in account=device+week."""

# These may show when a post was made, besides the column that is taken for its id.
_IDS = ("id", "pk", "url", "link", "video_url", "post_url", "tiktok_url", "webvideourl")
_MADE_AT = (
    *("create_time", "createtime", "upload_date", "taken_at", "posted_at"),
    *("published_at", "publishedat", "publish_time"),
)

_ROWS = 200
_LONG_ID = re.compile(r"(?<![0-9])[0-9]{19}(?![0-9])")
_INSTAGRAM_EPOCH_MS = 1_314_220_021_721
_ANY_ZONE_S = 15 * 3600
_DAY_S = 24 * 3600


class PostList(NamedTuple):
    """A tool's list of posts, known by its `headers`. None of them says when a post was seen."""

    name: str
    headers: set[str]
    made_at: str
    columns: dict[str, str]


POST_LISTS = (
    PostList(
        "pyktok file", {"video_id", "video_timestamp", "video_description"}, "video_timestamp", {}
    ),
    PostList(
        "4CAT table",
        {"id", "thread_id", "body", "timestamp"},
        "timestamp",
        {"item_id": "id", "caption": "body", "sound": "music_name"},
    ),
    PostList(
        "Research API answer",
        {"id", "video_description", "create_time"},
        "create_time",
        {"item_id": "id", "author": "username"},
    ),
)


class ReadOptions:
    """How to read each file, from the flags --map, --where, --time-format and --timezone.

    `given` has a file's header for some of our columns; an empty one means that it has none.
    `where` has the values for which a row is kept, by header.
    """

    def __init__(
        self, mapped: Iterable[str], where: Iterable[str], time_format: str | None, zone: str | None
    ) -> None:
        self.time_format = time_format
        self.where: dict[str, list[str]] = {}
        for column, listed in _pairs("where", where, "scenario=40,41"):
            self.where.setdefault(column, []).extend([listed, *map(str.strip, listed.split(","))])
        try:
            self.zone = ZoneInfo(zone_name(zone)) if zone else None
        except ValueError as error:
            raise InputError(f"--timezone {error}") from error
        self.given: dict[str, str] = {}
        self._written: dict[str, str] = {}
        for ours, theirs in _pairs("map", mapped, "caption=desc"):
            if ours not in COLUMNS:
                hint = suggest(ours, COLUMNS)
                if fold(theirs) in COLUMNS:
                    hint = f"Ours comes first: --map {fold(theirs)}={shorten(ours)}."
                raise InputError(f"--map: the steps have no column '{shorten(ours)}'. {hint}")
            if self.given.setdefault(ours, fold(theirs)) != fold(theirs):
                raise InputError(f"--map: {ours} is given twice. Keep one.")
            self._written[ours] = theirs

    def sources(self, table: Table, ours: str) -> list[str]:
        """The table's headers that `given` names for one of our columns.

        A plus sign joins two of them, unless it belongs to a header.
        """
        pieces, headers = self._written[ours].split("+"), []
        while pieces:
            runs = ((n, fold("+".join(pieces[:n]))) for n in range(len(pieces), 0, -1))
            taken, header = next((run for run in runs if run[1] in table), (1, fold(pieces[0])))
            require("map", table, header)
            headers.append(header)
            del pieces[:taken]
        if len(headers) > 1 and ours not in JOINABLE:
            raise InputError(
                f"--map: {ours} takes one column. Only {', '.join(JOINABLE)} can join several."
            )
        return headers

    def _given_headers(self) -> Iterator[str]:
        for pieces in (written.split("+") for written in self._written.values()):
            for start, stop in combinations(range(len(pieces) + 1), 2):
                yield fold("+".join(pieces[start:stop]))

    def useful_headers(self) -> list[str]:
        named = filter(None, [*self._given_headers(), *self.where, "page"])
        guessed = (name for names in _GUESSES.values() for name in names)
        known = (header for posts in POST_LISTS for header in posts.columns.values())
        return list(dict.fromkeys([*named, *_IDS, *_MADE_AT, *guessed, *known]))


def _pairs(flag: str, entries: Iterable[str], example: str) -> Iterator[tuple[str, str]]:
    for entry in entries:
        name, equals, value = entry.partition("=")
        if not equals or not name.strip():
            raise InputError(f"--{flag} '{shorten(entry)}': write it like --{flag} {example}.")
        yield fold(name), value.strip()


def require(flag: str, table: Table, name: str) -> None:
    if name not in table:
        hint = shorten(suggest(name, filter(None, map(fold, table.headers))), 400)
        raise InputError(f"--{flag}: {table.path} has no column '{shorten(name)}'. {hint}")


def choose(
    table: Table, given: Mapping[str, str], known: Mapping[str, str], unfit: Collection[str]
) -> dict[str, str]:
    """Each of our columns that the table has, and its header there.

    What is `given` comes first, then what is `known` of its shape. No `unfit` header is guessed.
    """
    headers = {**{o: t for o, t in known.items() if t not in given.values()}, **given}
    for ours, names in _GUESSES.items():
        free = [n for n in names if n in table and n not in (*headers.values(), *unfit)]
        if ours == "arm" and not free and "group" in table and "group" not in headers.values():
            # Most logs call the arms groups. Here a group is a kind of account, within arms.
            free = ["group"]
        if len(free) > 1:
            counts = {name: count_values(table, name) for name in free}
            # Most of YouTube's Shorts have a title and no description.
            least = max(counts.values()) / 2 if ours == "caption" else 0
            free = [name for name in free if counts[name] > least] or free
        if free and ours not in headers:
            headers[ours] = free[0]
    return {ours: headers[ours] for ours in COLUMNS if headers.get(ours)}


def count_values(table: Table, name: str) -> int:
    return sum(text.casefold() not in MISSING for text in table.texts(name))


def sign_of_making(
    table: Table, header: str, item_id: str | None, time_format: str | None
) -> str | None:
    """In words, what the column's times agree with, if they are when the posts were made."""

    def cells(name: str) -> Sequence[str]:
        return table.texts(name)[:_ROWS] if name in table else ()

    def first_times(name: str) -> list[datetime | None]:
        column = table.texts(name) if name in table else []
        readers = [time_reader(column, form) for form in (time_format, None)]
        return [_time(text, readers) for text in column[:_ROWS]]

    times = first_times(header)
    for name in (item_id or "", *_IDS):
        for made in zip(*map(_times_in_id, cells(name)), strict=True):
            if _agree(times, made):
                return "the time inside each post's id"
    for name in _MADE_AT:
        if _agree(times, first_times(name)):
            return f"the column {name}"
    return None


def _time(text: str, readers: Sequence[Callable[[str], datetime | None]]) -> datetime | None:
    for read in readers:
        with suppress(ValueError):
            when = read(text)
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
