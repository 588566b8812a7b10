"""How well each arm's steps went, and what a run did to the platform."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from farm.data.events import Event
from farm.data.manifest import Manifest
from farm.inputs.table import Table
from farm.phones.links import NOT_COPIED, is_refusal
from farm.steps.feeds import Flags, flags, posts, rows_with

QUALITY_COLUMNS = (
    "late",
    "action",
    "applied",
    "outcome",
    "dwell_s",
    "read_s",
    "score_s",
    "media_error",
    "query",
)


@dataclass(frozen=True, kw_only=True)
class ArmQuality:
    """Counts of one arm's steps in all phases. None is for a column that a table lacks.

    Every arm looks for the same time before it skips, so `skip_dwell_s` should not differ.
    `late_read_s` and `late_score_s` are the means of the late items' two parts of a look.
    """

    steps: int
    posts: int
    late: int | None
    late_read_s: float | None
    late_score_s: float | None
    failed: int | None
    in_doubt: int | None
    links_refused: int | None
    other_media_errors: int | None
    dwell_s: float | None
    skip_dwell_s: float | None
    gaps: int
    gap_s: float
    unattended_s: float


@dataclass(frozen=True, kw_only=True)
class Footprint:
    """Taps count once confirmed, and link copies once attempted.

    An `unconfirmed` step had an action fail or end in doubt.
    """

    items: int
    ads: int
    minutes: float
    likes: int
    bookmarks: int
    reposts: int
    not_interested: int
    link_copies: int
    unconfirmed: int


def arm_quality(table: Table, events: Sequence[Event]) -> dict[str, ArmQuality]:
    arm, names = table.codes("arm")

    def count(column: str, rows: Flags) -> list[int | None]:
        found = np.bincount(arm[rows], minlength=len(names))
        return [int(number) if column in table else None for number in found]

    def mean(column: str, rows: Flags) -> list[float | None]:
        values = table.numbers(column, fractions=True)
        rows = rows & np.isfinite(values)
        sums = np.bincount(arm[rows], values[rows], minlength=len(names))
        counts = np.bincount(arm[rows], minlength=len(names))
        return [float(s / n) if n else None for s, n in zip(sums, counts, strict=True)]

    post, late = posts(table), flags(table, "late")
    refused = rows_with(table, "media_error", is_refusal)
    unheard = rows_with(table, "media_error", lambda error: bool(error) and not _left_alone(error))
    columns = {
        "links_refused": count("media_error", refused),
        "other_media_errors": count("media_error", unheard & ~refused),
        "steps": np.bincount(arm).tolist(),
        "posts": count("arm", post),
        "late": count("late", late),
        "late_read_s": mean("read_s", late),
        "late_score_s": mean("score_s", late),
        "failed": count("outcome", rows_with(table, "outcome", "failed".__eq__)),
        "in_doubt": count("outcome", rows_with(table, "outcome", "unknown".__eq__)),
        "dwell_s": mean("dwell_s", post),
        "skip_dwell_s": mean("dwell_s", post & rows_with(table, "action", "skip".__eq__)),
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


def footprint(table: Table, manifest: Manifest) -> Footprint:
    def taps(action: str) -> int:
        return int(rows_with(table, "applied", lambda text: action in text.split("+")).sum())

    copied = posts(table) & ~rows_with(table, "media_error", _left_alone)
    copied &= ~rows_with(table, "query", bool)
    return Footprint(
        items=len(table),
        ads=int(rows_with(table, "kind", "ad".__eq__).sum()),
        minutes=round(float(np.nansum(table.numbers("dwell_s"))) / 60, 1),
        likes=taps("like"),
        bookmarks=taps("bookmark"),
        reposts=taps("repost"),
        not_interested=taps("not_interested"),
        link_copies=int(copied.sum()) if manifest.campaign.media == "link" else 0,
        unconfirmed=int(rows_with(table, "outcome", "confirmed".__ne__).sum()),
    )


def _left_alone(media_error: str) -> bool:
    return media_error.startswith(NOT_COPIED)
