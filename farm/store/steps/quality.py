"""How well each arm's steps went, when they were taken, and what they did to the platform."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from classifiers.senses import Sense
from farm.base.inputs.missing import MISSING
from farm.base.inputs.table import Table
from farm.base.inputs.times import time_reader
from farm.config.campaign import Campaign
from farm.config.declaration import Schedule
from farm.config.items import HIDDEN, NOT_COPIED, is_refusal
from farm.store.events import Event
from farm.store.steps.feeds import AccountSteps, Flags, flags, posts, rows_with

QUALITY_COLUMNS = (
    "late",
    "judged",
    "action",
    "applied",
    "outcome",
    "dwell_s",
    "read_s",
    "score_s",
    "media_error",
    "query",
)
# Some posts always begin in black.
_NOTABLE_SHARE = 0.02
_SPREADSHEET_ROWS = 2**20
_SAME_HOURS_S = 2 * 3600


@dataclass(frozen=True, kw_only=True)
class ArmQuality:
    """Counts of one arm's steps in all phases. None is for a column that a table lacks.

    It `acted` on a step of the feed if it did more than skip, and that did not fail.
    Every arm looks for the same time before it skips, so `skip_dwell_s` should not differ.
    `late_read_s` and `late_score_s` are the means of the late items' two parts of a look.
    `judged` counts each outcome of asking a judge that steers.
    """

    steps: int
    posts: int
    acted: int | None
    late: int | None
    late_read_s: float | None
    late_score_s: float | None
    judged: dict[str, int]
    failed: int | None
    in_doubt: int | None
    links_refused: int | None
    posts_hidden: int | None
    other_media_errors: int | None
    dwell_s: float | None
    skip_dwell_s: float | None
    gaps: int
    gap_s: float
    unattended_s: float


def arm_quality(table: Table, events: Sequence[Event]) -> dict[str, ArmQuality]:
    arm, names = table.codes("arm")

    def count(column: str, rows: Flags) -> list[int | None]:
        counts = np.bincount(arm[rows], minlength=len(names))
        return [int(number) if column in table else None for number in counts]

    def mean(column: str, rows: Flags) -> list[float | None]:
        if column not in table:
            return [None] * len(names)
        known = np.flatnonzero(rows & np.isfinite(values := table.numbers(column, fractions=True)))
        sums, counts = (np.bincount(arm[known], of, len(names)) for of in (values[known], None))
        return [float(s / n) if n else None for s, n in zip(sums, counts, strict=True)]

    post, late = posts(table), flags(table, "late")
    refused = rows_with(table, "media_error", is_refusal)
    hidden = rows_with(table, "media_error", HIDDEN.__eq__)
    unheard = rows_with(table, "media_error", lambda error: bool(error) and not _left_alone(error))
    skipped = rows_with(table, "action", "skip".__eq__)
    failed = rows_with(table, "outcome", "failed".__eq__)
    acted = rows_with(table, "action", bool) & ~(skipped | failed | rows_with(table, "query", bool))
    judged: list[dict[str, int]] = [{} for _ in names]
    for said in filter(None, table.codes("judged")[1]) if "judged" in table else ():
        for code, number in enumerate(count("judged", rows_with(table, "judged", said.__eq__))):
            judged[code] |= {said: number} if number else {}
    columns: dict[str, Sequence[Any]] = {
        "acted": count("action", acted),
        "links_refused": count("media_error", refused),
        "posts_hidden": count("media_error", hidden),
        "other_media_errors": count("media_error", unheard & ~(refused | hidden)),
        "steps": np.bincount(arm).tolist(),
        "posts": count("arm", post),
        "late": count("late", late),
        "late_read_s": mean("read_s", late),
        "late_score_s": mean("score_s", late),
        "judged": judged,
        "failed": count("outcome", failed),
        "in_doubt": count("outcome", rows_with(table, "outcome", "unknown".__eq__)),
        "dwell_s": mean("dwell_s", post),
        "skip_dwell_s": mean("dwell_s", post & skipped),
    }

    def seconds(name: str, kind: str) -> list[float]:
        return [event.seconds or 0 for event in events if (event.arm, event.kind) == (name, kind)]

    return {
        name: ArmQuality(
            **{field: values[code] for field, values in columns.items()},
            gaps=len(seconds(name, "gap")),
            gap_s=sum(seconds(name, "gap")),
            unattended_s=sum(seconds(name, "unattended")),
        )
        for name, code in sorted((name, code) for code, name in enumerate(names))
    }


class Footprint:
    """What an audit did to the platform. Taps count once confirmed, and link copies once attempted.

    An `unconfirmed` step had an action fail or end in doubt.
    """

    def __init__(self, table: Table, campaign: Campaign) -> None:
        def taps(action: str) -> int:
            return int(rows_with(table, "applied", lambda text: action in text.split("+")).sum())

        copied = posts(table) & ~rows_with(table, "media_error", _left_alone)
        copied &= ~rows_with(table, "query", bool)
        self.items = len(table)
        self.ads = int(rows_with(table, "kind", "ad".__eq__).sum())
        self.minutes = round(float(np.nansum(table.numbers("dwell_s"))) / 60, 1)
        self.likes = taps("like")
        self.bookmarks = taps("bookmark")
        self.reposts = taps("repost")
        self.not_interested = taps("not_interested")
        self.link_copies = int(copied.sum()) if campaign.media == "link" else 0
        self.unconfirmed = int(rows_with(table, "outcome", "confirmed".__ne__).sum())


def _left_alone(media_error: str) -> bool:
    return media_error.startswith(NOT_COPIED)


def unread_frames(table: Table, senses: list[Sense]) -> Iterator[str]:
    """A sense finds posts that the caption misses, so an arm that lost more frames counts fewer."""
    if not senses:
        return
    (arm, names), post = table.codes("arm"), posts(table)
    every = np.maximum(np.bincount(arm[post], minlength=len(names)), 1)
    for sense in senses:
        unread = post & rows_with(table, sense.error_column, bool)
        shares = np.bincount(arm[unread], minlength=len(names)) / every
        if shares.max() > _NOTABLE_SHARE:
            by_arm = ", ".join(
                f"{s:.1%} in {name}" for name, s in sorted(zip(names, shares, strict=True))
            )
            unequal = " Unequal shares can make the arms' rates differ." * (len(names) > 1)
            yield (
                f"Posts scored without the sense {sense.name}: "
                f"{by_arm if unequal else format(shares[0], '.1%')}. The column "
                f"{sense.error_column} says why.{unequal}"
            )


def with_times(table: Table) -> Table:
    """The table with a `time` that is written as text made into timestamps, if it can be read."""
    if "time" not in table or _timed(table) or pa.types.is_nested(table.columns["time"].type):
        return table
    with suppress(ValueError):
        columns = table.columns.drop_columns(["time"]).append_column("time", _timestamps(table))
        return replace(table, columns=columns)
    return table


def _timestamps(table: Table) -> pa.Array | pa.ChunkedArray:
    text = pc.utf8_trim_whitespace(table.columns["time"].cast(pa.string()))
    text = pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(sorted(MISSING))), None, text)
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            return text.cast(pa.timestamp("ns", zone))
    if len(table) > _SPREADSHEET_ROWS:
        raise ValueError("too many times to read one by one")
    texts = table.texts("time")
    return pa.array(map(time_reader(texts, None), texts), pa.timestamp("ns"))


def _timed(table: Table) -> bool:
    return "time" in table and pa.types.is_timestamp(table.columns["time"].type)


def times_of(table: Table) -> NDArray[np.datetime64] | None:
    return np.asarray(table.columns["time"].to_numpy()) if _timed(table) else None


def hours_apart(table: Table, feeds: list[AccountSteps], schedule: Schedule) -> Iterator[str]:
    if len({feed.arm for feed in feeds}) == 1:
        return
    if (times := times_of(table)) is None:
        if "time" in table:
            yield (
                "The column time is not written like 2025-02-04 10:30:00, so it was not checked "
                "that the arms saw the same hours."
            )
        return
    rows: dict[tuple[str, str], list[int]] = {}
    for feed in feeds:
        if len(late := feed["drive"].within(range(schedule.horizon // 2, schedule.horizon))):
            rows.setdefault((feed.lab, feed.wave), []).append(int(late.row[0]))
    for (lab, _), halfway in rows.items():
        apart = times[halfway].max() - times[halfway].min()
        if (spread := apart / np.timedelta64(1, "s")) > _SAME_HOURS_S:
            whose = f"Accounts in lab {lab!r}" if lab else "Accounts"
            yield (
                f"{whose} were halfway through the drive up to "
                f"{spread / 3600:.0f} hours apart, so the arms may not have seen the same hours."
            )
