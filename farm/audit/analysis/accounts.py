"""Each account boiled down to the numbers that the tests compare."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from farm.audit.analysis.question import Question
from farm.store.steps.feeds import AccountSteps, Floats, PhaseSteps, Whole
from farm.store.steps.study import Study

Count = tuple[int, int]
"""Items that hit, out of items."""

BIN_STEPS = 20


def count(flags: Floats) -> Count | None:
    items = int(np.count_nonzero(np.isfinite(flags)))
    return (int(np.count_nonzero(flags == 1)), items) if items else None


def mean(values: Floats) -> float | None:
    known = values[np.isfinite(values)]
    return float(known.mean()) if len(known) else None


def binned(at: Whole, values: Floats, width: int, length: int) -> Floats:
    """The mean of each `width` steps in a phase of `length`; NaN where there is no value."""
    known = np.isfinite(values) & (at < length)
    bins, size = at[known] // width, -(-length // width)
    items = np.bincount(bins, minlength=size)
    return np.bincount(bins, values[known], minlength=size) / np.where(items, items, np.nan)


@dataclass(frozen=True, eq=False)
class AccountSummary:
    """One account judged by one goal: what several measures need. None is for no scores."""

    feed: AccountSteps
    study: Study
    question: Question
    _whole: dict[str, Floats | None] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def window(self) -> PhaseSteps:
        return self.feed.window(self.study.schedule)

    @cached_property
    def lost(self) -> bool:
        """It lacks half of the window, or has no scored item in it."""
        return 2 * len(self.window) <= len(self.study.schedule.window[1]) or self.on_goal is None

    @cached_property
    def on_goal(self) -> Count | None:
        return count(self.window.on_goal(self.question.goal))

    @property
    def rate(self) -> float:
        return self.on_goal[0] / self.on_goal[1] if self.on_goal else np.nan

    @property
    def unscored(self) -> int:
        return int(self.window.post.sum()) - (self.on_goal[1] if self.on_goal else 0)

    def whole(self, phase: str) -> Floats | None:
        """On goal or not, at each step of a phase; None unless it got to the last tenth of it."""
        if phase not in self._whole:
            length = self.study.schedule.lengths.get(phase, 0)
            steps, flags = self.feed[phase].within(range(length)), np.full(length, np.nan)
            flags[steps.at] = steps.on_goal(self.question.goal)
            far_enough = 2 * len(steps) > length and steps.reached >= 0.9 * length
            scored = np.isfinite(flags[length // 2 :]).any()
            self._whole[phase] = flags if far_enough and scored else None
        return self._whole[phase]


def unscored_share(accounts: Sequence[AccountSummary]) -> float:
    posts = sum(int(account.window.post.sum()) for account in accounts)
    return sum(account.unscored for account in accounts) / max(posts, 1)
