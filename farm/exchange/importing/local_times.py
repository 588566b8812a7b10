"""Times with no zone, placed in the zone that the user names, also where its clocks change."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import groupby, pairwise
from typing import NamedTuple

CLOCK_CHANGE_NOTE = (
    "Some times fell in an hour that the time zone repeats or skips. They were placed by the "
    "order of the rows, and may be an hour out."
)


class _Meanings(NamedTuple):
    """What a time means by the clocks `before` a change, and `after` it. Mostly they are equal."""

    before: datetime
    after: datetime

    @classmethod
    def of(cls, time: datetime, zone: tzinfo) -> "_Meanings":
        zoned = (time if time.tzinfo else time.replace(tzinfo=zone, fold=fold) for fold in (0, 1))
        return cls(*(one.astimezone(UTC) for one in zoned))


def in_utc(times: Sequence[datetime], zone: tzinfo) -> tuple[list[datetime], bool]:
    """One account's times, and whether any was unclear. Its rows run forwards or backwards."""
    meanings = [_Meanings.of(time, zone) for time in times]
    placed = [own.before for own in meanings]
    unclear = [row for row, own in enumerate(meanings) if own.before != own.after]
    for _, night in groupby(unclear, key=lambda row: times[row].date()):
        rows = list(night)
        if meanings[rows[0]].after < placed[rows[0]]:
            for row in rows:
                placed[row] = _end_of_skipped_hour(times[row], zone)
        else:
            for row in _second_pass(rows, meanings):
                placed[row] = meanings[row].after
    return placed, bool(unclear)


def _end_of_skipped_hour(time: datetime, zone: tzinfo) -> datetime:
    """A clock that was changed late showed this time. No later row can be earlier than this."""
    time = time.replace(second=0, microsecond=0)
    while (own := _Meanings.of(time, zone)).before != own.after:
        time += timedelta(minutes=1)
    return own.before


def _second_pass(rows: list[int], meanings: list[_Meanings]) -> list[int]:
    """Those rows of a repeated hour that were written after the clocks went back."""
    around = [row for row in (rows[0] - 1, rows[-1] + 1) if 0 <= row < len(meanings)]
    if _runs_backwards(rows, around, meanings):
        rows = rows[::-1]
    falls = [meanings[a].before - meanings[b].before for a, b in pairwise(rows)]
    if falls and max(falls) > timedelta(0):
        return rows[falls.index(max(falls)) + 1 :]

    def distance(meaning: int) -> timedelta:
        ends = (meanings[rows[0]][meaning], meanings[rows[-1]][meaning])
        gaps = (abs(meanings[row].before - end) for row in around for end in ends)
        return min(gaps, default=timedelta(0))

    # The times never fall, so all are of one pass: that which is nearer to a row beside them.
    return rows if distance(1) < distance(0) else []


def _runs_backwards(rows: list[int], around: list[int], meanings: list[_Meanings]) -> bool:
    """By the rows beside the hour, or else by most of those within it."""
    pairs = [(min(row, rows[0]), max(row, rows[0])) for row in around] or list(pairwise(rows))
    times = [(meanings[a].before, meanings[b].before) for a, b in pairs]
    return sum((a > b) - (a < b) for a, b in times) > 0
