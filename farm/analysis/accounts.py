"""Each account boiled down to the numbers that the tests compare."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

import stats
from farm.analysis.question import Question
from farm.steps.feeds import AccountSteps, Floats, PhaseSteps, Whole
from farm.steps.on_goal import goal_parts
from farm.steps.study import Study
from farm.study.declaration import GOAL_AFTER_STEPS

Count = tuple[int, int]
"""Items that hit, out of items."""

BIN_STEPS = 20

FIRST_STEPS = 10
"""Platforms send items in batches of about ten, so these were chosen before any action."""


def count(flags: Floats) -> Count | None:
    items = int(np.isfinite(flags).sum())
    return (int(np.nansum(flags)), items) if items else None


def mean(values: Floats) -> float | None:
    known = values[np.isfinite(values)]
    return float(known.mean()) if len(known) else None


def binned(at: Whole, values: Floats, width: int, length: int) -> Floats:
    """The mean of each `width` steps in a phase of `length`; NaN where there is no value."""
    known = np.isfinite(values) & (at < length)
    bins, size = at[known] // width, -(-length // width)
    items = np.bincount(bins, minlength=size)
    return np.bincount(bins, values[known], minlength=size) / np.where(items, items, np.nan)


@dataclass(frozen=True)
class AccountSummary:
    """Measures cover the window unless they say otherwise. None is for what has no scores."""

    feed: AccountSteps
    study: Study
    question: Question

    @cached_property
    def window(self) -> PhaseSteps:
        return self.feed.window(self.study.schedule)

    @property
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

    def on_topic(self) -> Count | None:
        return count(self.window.on_goal(replace(self.question.goal, sentiment=None)))

    def sentiment(self) -> float | None:
        return mean(self.window.feeling())

    def items(self) -> NDArray[np.generic]:
        """The scored items, as the declared family of decision robustness takes them."""
        goal, family = self.question.goal, self.question.family
        on_goal = self.window.on_goal(goal)
        scored = np.isfinite(on_goal)
        if family == "bernoulli":
            return on_goal[scored]
        scores = np.column_stack([part[scored] for part in goal_parts(self.window.scores, goal)])
        if family == "gaussian":
            return scores
        return np.asarray((scores > goal.threshold) @ 2 ** np.arange(scores.shape[1]))

    def trend(self) -> float | None:
        """The fitted change in sentiment over the steps of the drive that all accounts have."""
        horizon = self.study.schedule.horizon
        drive = self.feed["drive"].within(range(horizon))
        felt = np.isfinite(drive.feeling())
        if felt.sum() < 2:
            return None
        return stats.trend(drive.at[felt], drive.sentiment[felt], horizon=horizon)

    def bins(self, *, sentiment: bool) -> Floats | None:
        drive = self.feed["drive"]
        values = drive.feeling() if sentiment else drive.on_goal(self.question.goal)
        means = binned(drive.at, values, BIN_STEPS, self.study.schedule.horizon)
        return means if np.isfinite(means).any() else None

    def arrival(self) -> float:
        """The steps of drive that it took to meet the goal; infinite if it never did."""
        schedule, drive = self.study.schedule, self.feed["drive"]
        if schedule.stops_early:
            return drive.reached if self._met_the_rule() else np.inf
        on_goal = drive.on_goal(self.question.goal)
        at = drive.at[np.isfinite(on_goal)]
        seen = stats.arrival(
            on_goal[np.isfinite(on_goal)], after=int((at < GOAL_AFTER_STEPS).sum())
        )
        return np.inf if seen is None else max(int(at[seen - 1]) + 1, GOAL_AFTER_STEPS)

    def _met_the_rule(self) -> bool:
        study, drive = self.study, self.feed["drive"]
        if not study.schedule.horizon <= drive.reached < study.schedule.lengths["drive"]:
            return False
        moved_on = any(len(self.feed[later]) for later in ("test", "exit"))
        cut_short = not study.finished or self.feed.account in study.withdrawn
        if moved_on or not cut_short or study.campaign is None:
            return True
        # Only its last posts can tell a drive that was interrupted from one that the rule ended.
        (rule,) = (phase.until for phase in study.campaign.phases if phase.until)
        last = drive.on_goal(self.question.goal)[drive.post][-rule.of_last :]
        return bool(np.nansum(last) >= rule.on_goal)

    def start(self) -> PhaseSteps:
        """The steps that no action can have changed."""
        if "baseline" in self.study.schedule.lengths:
            return self.feed["baseline"]
        return self.feed["drive"].within(range(FIRST_STEPS))

    def whole(self, phase: str) -> Floats | None:
        """On goal or not, at each step of a phase; None unless it got to the last tenth of it."""
        length = self.study.schedule.lengths.get(phase, 0)
        stretch = self.feed[phase].within(range(length))
        if 2 * len(stretch) <= length or stretch.reached < 0.9 * length:
            return None
        flags = np.full(length, np.nan)
        flags[stretch.at] = stretch.on_goal(self.question.goal)
        return flags if np.isfinite(flags[length // 2 :]).any() else None


def unscored_share(accounts: Sequence[AccountSummary]) -> float:
    posts = sum(int(account.window.post.sum()) for account in accounts)
    return sum(account.unscored for account in accounts) / max(posts, 1)


def share_a_learner(accounts: Sequence[AccountSummary]) -> bool:
    if any(a.study.campaign and a.study.campaign.arms[a.feed.arm].pooled for a in accounts):
        return True
    learners = [account.feed.learner for account in accounts if account.feed.learner]
    return len(set(learners)) < len(learners)
