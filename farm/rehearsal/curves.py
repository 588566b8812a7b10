"""What each policy achieves and spends: its learning curve and its footprint."""

from dataclasses import dataclass

import numpy as np

from agents import Action
from farm.rehearsal.pathways import SimulatedSteps, engagements
from farm.study.campaign import BLOCK_STEPS, Campaign
from farm.study.declaration import Schedule

_MOST_POINTS = 50


@dataclass(frozen=True, kw_only=True)
class Point:
    """The true on-goal share of the steps up to `step`, since the last point."""

    step: int
    share: float
    standard_error: float | None


@dataclass(frozen=True, kw_only=True)
class Curve:
    """Means for one account. `share` is the true one, in the window that the test looks at.

    A curve that is not `in_campaign` is a policy shown for comparison.
    """

    name: str
    policy: str
    in_campaign: bool
    accounts: int
    share: float | None
    standard_error: float | None
    steps: float
    engagements: float
    watches: float
    screen_minutes: float
    points: list[Point]


class CurveSums:
    """Adds up one arm's sessions, over many trials."""

    def __init__(self, campaign: Campaign, arm: str, *, in_campaign: bool) -> None:
        self._name, self._in_campaign = arm, in_campaign
        self._policy = "frozen" if campaign.arms[arm].frozen else campaign.arms[arm].policy
        self._schedule = Schedule.of(campaign)
        self._steps = campaign.steps
        self._width = BLOCK_STEPS * -(-campaign.steps // (BLOCK_STEPS * _MOST_POINTS))
        self._bins = -(-campaign.steps // self._width)
        self._accounts = 0
        self._spent = np.zeros(4)
        # A trial's accounts share the classifier's errors, so a trial is the unit for errors.
        self._posts: list[np.ndarray] = []
        self._on_goal: list[np.ndarray] = []

    def add(self, trial: list[SimulatedSteps]) -> None:
        posts, on_goal = np.zeros((2, self._bins + 1))
        for session in trial:
            account = session.account
            if account.assignment.arm != self._name:
                continue
            bins = np.arange(len(account.posts)) // self._width
            posts[:-1] += np.bincount(bins, session.post, self._bins)
            on_goal[:-1] += np.bincount(bins, session.on_goal, self._bins)
            window = session.feed.window(self._schedule).row
            posts[-1] += session.post[window].sum()
            on_goal[-1] += session.on_goal[window].sum()
            taps = engagements(account.actions)
            watches = sum(Action.WATCH in bundle for bundle in account.actions)
            self._spent += (len(account.posts), taps, watches, sum(account.dwells_s) / 60)
            self._accounts += 1
        self._posts.append(posts)
        self._on_goal.append(on_goal)

    def curve(self) -> Curve:
        columns = zip(np.transpose(self._on_goal), np.transpose(self._posts), strict=True)
        *bins, (share, error) = [_share(on_goal, posts) for on_goal, posts in columns]
        steps, taps, watches, minutes = (self._spent / self._accounts).tolist()
        return Curve(
            name=self._name,
            policy=self._policy,
            in_campaign=self._in_campaign,
            accounts=self._accounts,
            share=share,
            standard_error=error,
            steps=steps,
            engagements=taps,
            watches=watches,
            screen_minutes=minutes,
            points=[
                Point(step=min(i * self._width, self._steps), share=mean, standard_error=spread)
                for i, (mean, spread) in enumerate(bins, 1)
                if mean is not None
            ],
        )


def _share(on_goal: np.ndarray, posts: np.ndarray) -> tuple[float | None, float | None]:
    """A ratio of sums over trials, and its standard error."""
    if not posts.any():
        return None, None
    share = float(on_goal.sum() / posts.sum())
    if np.count_nonzero(posts) < 2:
        return share, None
    spread = (on_goal - share * posts).std(ddof=1)
    return share, float(spread * np.sqrt(len(posts)) / posts.sum())
