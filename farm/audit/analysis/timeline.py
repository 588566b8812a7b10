"""When each post came: at which step, after how many minutes of use, and on which day."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from farm.store.steps.feeds import AccountSteps, Floats, Whole
from farm.store.steps.schedules import has_gaps
from farm.store.steps.study import Study

By = Literal["step", "minute", "day"]

PAUSE_MINUTES = 10
_HOUR_S, _DAY_S = 3600, 24 * 3600
_USUAL_BINS, _MOST_BINS, _MOST_DAYS = 12, 40, 62
_LEAST_STEPS = 10


@dataclass(frozen=True, kw_only=True)
class Scale:
    """One way to cut every account's steps into `size` bins, each `width` long, from `origin`.

    `bins` has each account's bin at each step, phase after phase, or `size` where that is unknown.
    `note` says how it counts, or why it has no bins.
    """

    by: By
    note: str
    origin: int = 0
    width: int = 1
    size: int = 0
    bins: Mapping[str, NDArray[np.uint8]] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return {"step": "step", "minute": "minutes of use", "day": "day of use"}[self.by]

    def span(self, number: int) -> tuple[int, int]:
        """Where a bin starts, and where the next one does."""
        return self.origin + number * self.width, self.origin + (number + 1) * self.width

    def name(self, number: int) -> str:
        start, end = self.span(number)
        last = end if self.by == "minute" else end - 1
        return f"{self.by} {start:,}" if start == last else f"{self.by}s {start:,} to {last:,}"


def scales(study: Study) -> list[Scale]:
    feeds = [feed for feed in study.feeds if feed.phases]
    return [_steps(feeds), _minutes(study, feeds), _days(study, feeds)]


def _numbers(feed: AccountSteps) -> Whole:
    return np.concatenate([steps.start + steps.at for steps in feed.phases.values()])


def _rows(feed: AccountSteps) -> Whole:
    return np.concatenate([steps.row for steps in feed.phases.values()])


def _steps(feeds: list[AccountSteps]) -> Scale:
    first = min((int(_numbers(feed).min()) for feed in feeds), default=0)
    note = "Steps count every item that an account was shown."
    places = _cut(
        "step",
        note,
        feeds,
        lambda feed: (_numbers(feed) - first).astype(float),
        first,
        _LEAST_STEPS,
    )
    return places or Scale(by="step", note="There are no steps.")


def _minutes(study: Study, feeds: list[AccountSteps]) -> Scale:
    dwell_s, times = study.dwell_s, study.times
    absent = "There is no course by minutes of use: "
    if dwell_s is None and times is None:
        return Scale(by="minute", note=f"{absent}the steps have no `dwell_s` and no `time`.")
    on_screen = dwell_s is not None and (times is None or np.mean(dwell_s > 0) > 0.5)

    def minutes(feed: AccountSteps) -> Floats:
        order = np.argsort(_numbers(feed), kind="stable")
        rows, before = _rows(feed)[order], np.full(len(order), np.nan)
        if on_screen and dwell_s is not None:
            seconds = dwell_s[rows[:-1]].astype(float)
        elif times is not None:
            seconds = _spread(np.diff(times[rows]) / np.timedelta64(1, "s"))
        known = (seconds >= 0) & (seconds <= 60 * PAUSE_MINUTES)
        if 2 * known.sum() > len(known) and seconds[known].any() and not has_gaps([feed]):
            used = np.cumsum(np.where(known, seconds, seconds[known].mean()))
            before[order] = np.r_[0, used] / 60
        return before

    source = "each item's time on screen" if on_screen else "the time from each item to the next"
    note = (
        f"Minutes of use add up {source}. A time that is missing, or a pause of over "
        f"{PAUSE_MINUTES} minutes, counts as the account's average item."
    )
    unknown = f"{absent}the steps do not show how long each item was on screen."
    if study.schedule.gaps:
        unknown = f"{absent}many steps have no row, and their time is unknown."
    return _cut("minute", note, feeds, minutes, 0, 1) or Scale(by="minute", note=unknown)


def _spread(seconds: Floats) -> Floats:
    """Items that share a time, as those of one batch do, share the wait until the next time.

    The wait is unknown if it holds a pause, or if times are as coarse as hours or dates.
    """
    ends = np.flatnonzero(seconds != 0)
    waits, sizes = seconds[ends], np.diff(ends, prepend=-1)
    each, spread = waits / sizes, np.full(len(seconds), np.nan)
    if (waits > 0).any():
        longest = 60 * PAUSE_MINUTES + 2 * (sizes - 1) * np.median(each[waits > 0])
        each[(waits > longest) | (waits >= _HOUR_S)] = np.nan
        spread[: sizes.sum()] = each.repeat(sizes)
    return spread


def _days(study: Study, feeds: list[AccountSteps]) -> Scale:
    """Not calendar dates: waves begin on different dates, and midnight can split a sitting."""
    absent = Scale(by="day", note="There is no course by day: the steps have no readable `time`.")
    if (times := study.times) is None:
        return absent

    def days(feed: AccountSteps) -> Floats:
        own = times[_rows(feed)]
        return np.asarray((own - np.fmin.reduce(own)) / np.timedelta64(_DAY_S, "s"))

    note = "Day 1 is the 24 hours from each account's own first step, whatever the date."
    if study.simulated:
        note += " These are the days of the virtual lab's clock."
    return _cut("day", note, feeds, days, 1, 1) or absent


def _cut(
    by: By,
    note: str,
    feeds: list[AccountSteps],
    place: Callable[[AccountSteps], Floats],
    origin: int,
    least_width: int,
) -> Scale | None:
    """None if no step has a `place`. Places are worked out twice, since they take much memory."""
    reached = np.array([np.fmax.reduce(place(feed)) for feed in feeds])
    if not len(reached := reached[np.isfinite(reached)]):
        return None
    if by == "day":
        width = (
            1 if reached.max() < _MOST_DAYS else 7 * (int(reached.max()) // (7 * _MOST_DAYS) + 1)
        )
    else:
        usual = np.median(reached) / _USUAL_BINS
        width = _round_up(max(usual, reached.max() / _MOST_BINS, least_width))
    size = int(reached.max() // width) + 1
    bins = {
        feed.account: np.nan_to_num(np.floor(place(feed) / width), nan=size).astype(np.uint8)
        for feed in feeds
    }
    return Scale(by=by, note=note, origin=origin, width=width, size=size, bins=bins)


def _round_up(width: float) -> int:
    """To 1, 2 or 5 times a power of ten."""
    power: int = 10 ** math.floor(math.log10(width))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= width)
