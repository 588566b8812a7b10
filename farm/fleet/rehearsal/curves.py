"""What each policy achieves and spends: its learning curve, its footprint and its time."""

import itertools
from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from agents import Action
from farm.config.campaign import BLOCK_STEPS, Campaign
from farm.device.session.caps import DAY_S
from farm.fleet.preflight.forecast import GESTURES_S, Blocks, wave_end
from farm.fleet.rehearsal.pathways import SimulatedSession, SimulatedSteps, engagements
from farm.fleet.rehearsal.power import Trials

_MOST_POINTS = 50
_TIMED_TRIALS = 10
_A_MIDNIGHT = 1_735_689_600.0


@dataclass(frozen=True, kw_only=True)
class Point:
    """The true on-goal share of the steps up to `step`, since the last point."""

    step: int
    share: float
    standard_error: float | None


@dataclass(frozen=True, kw_only=True)
class Curve:
    """One policy's learning curve and footprint, as means for one account.

    `share` is the true one, in the window that the test looks at. A curve that is not
    `in_campaign` is a policy shown for comparison.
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
    """The sums of one arm's sessions over many trials, which give its `Curve`."""

    def __init__(self, campaign: Campaign, arm: str, *, in_campaign: bool) -> None:
        self._name, self._in_campaign = arm, in_campaign
        self._policy = "frozen" if campaign.arms[arm].frozen else campaign.arms[arm].policy
        self._schedule = campaign.schedule
        self._steps = campaign.steps
        self._width = BLOCK_STEPS * -(-campaign.steps // (BLOCK_STEPS * _MOST_POINTS))
        self._bins = -(-campaign.steps // self._width)
        self._accounts = 0
        self._spent = np.zeros(4)
        # A trial's accounts share the classifier's errors, so a trial is the unit for errors.
        self._trials: list[np.ndarray] = []

    def add(self, trial: list[SimulatedSteps]) -> None:
        self._trials.append(np.zeros((2, self._bins + 1)))
        for session in trial:
            account = session.account
            if account.assignment.arm != self._name:
                continue
            bins = np.arange(len(account.posts)) // self._width
            window = session.feed.window(self._schedule).row
            for sums, steps in zip(self._trials[-1], (session.on_goal, session.post), strict=True):
                sums += [*np.bincount(bins, steps, self._bins), steps[window].sum()]
            taps = engagements(account.actions)
            watches = sum(Action.WATCH in bundle for bundle in account.actions)
            self._spent += (len(account.posts), taps, watches, sum(account.dwells_s) / 60)
            self._accounts += 1

    def curve(self) -> Curve:
        *bins, (share, error) = [_share(*column) for column in np.transpose(self._trials)]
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


class Costs:
    """What some trials' arms achieve and spend, and how long their waves would take on phones."""

    def __init__(self, trials: Trials, count: int = 0, *, in_campaign: bool = True) -> None:
        """It begins with the first `count` of the trials."""
        campaign, self._fleet = trials.campaign, trials.fleet
        self._sums = [CurveSums(campaign, arm, in_campaign=in_campaign) for arm in campaign.arms]
        self._trials: list[dict[str, list[list[Blocks]]]] = []
        for number in range(count):
            self.add(trials.sessions(number))

    def add(self, trial: list[SimulatedSteps]) -> None:
        for sums in self._sums:
            sums.add(trial)
        if len(self._trials) < _TIMED_TRIALS:
            labs: dict[str, dict[int, list[Blocks]]] = defaultdict(lambda: defaultdict(list))
            for session in trial:
                own = session.account.assignment
                labs[own.lab][own.wave].append(_blocks(session.account))
            self._trials.append({lab: list(waves.values()) for lab, waves in labs.items()})

    def curves(self) -> list[Curve]:
        return [sums.curve() for sums in self._sums]

    def days(self, campaign: Campaign) -> float:
        """Labs work side by side, each from an opening, so a study lasts as long as the slowest."""
        counts = self._fleet.waves_by_lab(campaign)
        hours = {lab.name: lab.active_hours() for lab in self._fleet.labs}

        def seconds(lab: str, trial: dict[str, list[list[Blocks]]]) -> float:
            now = began = hours[lab].earliest(_A_MIDNIGHT, lasting_s=2 * DAY_S)
            # A larger study may need a lab that the planned one leaves idle.
            waves = itertools.cycle(trial.get(lab) or next(iter(trial.values())))
            for wave in itertools.islice(waves, counts[lab]):
                now = wave_end(campaign, hours[lab], wave, now)
            return now - began

        return fmean(max(seconds(lab, trial) for lab in counts) for trial in self._trials) / DAY_S


def _blocks(account: SimulatedSession) -> Blocks:
    blocks = []
    for first in range(0, len(account.posts), BLOCK_STEPS):
        dwells = account.dwells_s[first : first + BLOCK_STEPS]
        taps = engagements(account.actions[first : first + BLOCK_STEPS])
        blocks.append((len(dwells), taps, sum(dwells) + GESTURES_S * len(dwells)))
    return blocks
