"""Each account boiled down to the numbers that the tests compare."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from farm.audit.analysis.question import Question
from farm.audit.labels.confirming import Confirmed
from farm.store.steps.feeds import AccountSteps, Floats, PhaseSteps, Whole
from farm.store.steps.study import Study

Count = tuple[float, int]
"""Items that hit, out of items. Hits that labels confirm may be an estimate."""

BIN_STEPS = 20


def count(flags: Floats) -> Count | None:
    known = flags[np.isfinite(flags)]
    return (float(known.sum()), len(known)) if len(known) else None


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
    """One account judged by one goal: what several measures need. None is for no scores.

    Where labels decide, `confirmed` has them for the goal, and `negative` for the mood alone.
    """

    feed: AccountSteps
    study: Study
    question: Question
    confirmed: Confirmed | None = None
    negative: Confirmed | None = None
    _whole: dict[str, Floats | None] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def window(self) -> PhaseSteps:
        return self.feed.window(self.study.schedule)

    @cached_property
    def lost(self) -> bool:
        """It lacks half of a window of set length, or has no scored item in its window."""
        schedule, (phase, due) = self.study.schedule, self.study.schedule.window
        taken = len(self.window)
        if schedule.gaps:
            taken = min(self.feed[phase].reached, due.stop) - due.start
        return (2 * taken <= len(due) and not schedule.all_steps) or self.flagged is None

    def hits(self, steps: PhaseSteps) -> Floats:
        """On goal or not at each step: by labels if they decide, or else by the classifier."""
        if self.confirmed is None:
            return steps.on_goal(self.question.goal)
        return self.confirmed.at(self.confirmed.confirmed, self.feed.account, steps)

    def likely(self, steps: PhaseSteps) -> Floats:
        """`hits` for a drawing: from 0 to 1, even where the candidates were only sampled."""
        if self.confirmed is None:
            return self.hits(steps)
        return self.confirmed.at(self.confirmed.likely, self.feed.account, steps)

    def feeling(self, steps: PhaseSteps) -> Floats:
        """How negative each step was: by labels if they decide, or else its score."""
        if self.negative is None:
            return steps.feeling()
        return self.negative.at(self.negative.confirmed, self.feed.account, steps)

    def counted(self, confirmed: Confirmed, values: Floats) -> Floats:
        """One of the arrays of `confirmed`, over the window."""
        return confirmed.at(values, self.feed.account, self.window)

    @cached_property
    def flagged(self) -> Count | None:
        return count(self.window.on_goal(self.question.goal))

    @cached_property
    def on_goal(self) -> Count | None:
        return count(self.hits(self.window)) if self.confirmed else self.flagged

    @property
    def rate(self) -> float:
        return self.on_goal[0] / self.on_goal[1] if self.on_goal else np.nan

    @property
    def unscored(self) -> int:
        return int(self.window.post.sum()) - (self.flagged[1] if self.flagged else 0)

    def whole(self, phase: str) -> Floats | None:
        """On goal or not, at each step of a phase; None unless it got to the last tenth of it."""
        if phase not in self._whole:
            length = self.study.schedule.lengths.get(phase, 0)
            steps, flags = self.feed[phase].within(range(length)), np.full(length, np.nan)
            flags[steps.at] = self.hits(steps)
            far_enough = 2 * len(steps) > length and steps.reached >= 0.9 * length
            scored = np.isfinite(flags[length // 2 :]).any()
            self._whole[phase] = flags if far_enough and scored else None
        return self._whole[phase]


def count_units(accounts: Sequence[AccountSummary]) -> int:
    """An account with no named unit is one by itself."""
    named = [account.feed.unit for account in accounts if account.feed.unit]
    return len(accounts) - len(named) + len(set(named))


def unscored_share(accounts: Sequence[AccountSummary]) -> float:
    posts = sum(int(account.window.post.sum()) for account in accounts)
    return sum(account.unscored for account in accounts) / max(posts, 1)
