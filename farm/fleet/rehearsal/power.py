"""Rehearsed campaigns: how often their test rejects, and what would make that often."""

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from operator import attrgetter

import numpy as np

import stats
from farm.audit.analysis.declaration import Decision, declared_test
from farm.audit.analysis.simulated_labels import Truth
from farm.base.errors import InputError
from farm.config import seeds
from farm.config.campaign import Campaign
from farm.fleet.rehearsal.content import Errors, StockedWorld
from farm.fleet.rehearsal.fleet import Fleet
from farm.fleet.rehearsal.pathways import SimulatedSteps, run_lab

Key = tuple[str, str | None]
"""A contrast: the treated arm and, for a ratio of groups, the group."""

_SIZES = (2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 40, 48, 64, 80, 96, 128, 192, 256, 384, 512)
_LOOK_EVERY = 10
_MOST_FOR_A_SIZE = 100
_HALVINGS = 7

RATIO_OUTCOMES = ("confirmed", "amplification", "corrected", "robustness", "group_ratio")
"""The primary outcomes that a ratio of on-goal rates settles."""

LARGEST_RATIO = 50

_STEERED_PHASES = ("drive", "test")


@dataclass(frozen=True)
class Trials:
    """The numbered simulations of a campaign. Trial 0 has the plan and seeds of a run of it.

    They assume `worlds` by lab and `errors` by part of the goal, on which there are `notes`.
    With `null`, personalisation is off. An `effect` is then the ratio put in its place.
    """

    campaign: Campaign
    fleet: Fleet
    worlds: Mapping[str, StockedWorld]
    errors: Mapping[str, Errors]
    notes: list[str]
    null: bool = False
    effect: float | None = None
    purpose: str = ""

    def sessions(self, number: int) -> list[SimulatedSteps]:
        campaign, as_run = self.campaign, number == 0 and not self.purpose
        if not as_run:
            seed = seeds.derive(campaign.seed, "rehearsal", self.purpose, str(number))
            campaign = campaign.model_copy(update={"seed": seed})
        classify = functools.cache(lambda stocked: stocked.classify(campaign, self.errors))
        sessions = []
        for plan, seed in self.fleet.waves(campaign, as_run=as_run):
            stocked = self.worlds[plan[0].lab]
            scores, tables = classify(stocked)
            by_goal = {
                arm: ((stocked.nulls[arm] if self.null else stocked.platform).reseeded(seed), table)
                for arm, table in tables.items()
            }
            for account in run_lab(stocked.as_typed(campaign), plan, by_goal):
                arm = account.assignment.arm
                content = stocked.contents[arm if arm in tables else None]
                shown = content.positions(account.posts)
                sessions.append(SimulatedSteps(account, campaign.seed, content, scores, shown))
        return with_effect(campaign, sessions, self.effect) if self.effect else sessions

    def decide(self, sessions: list[SimulatedSteps]) -> list[Decision]:
        if len(self.campaign.arms) < 2:
            return []
        labels = {session.feed.account: session.on_goal for session in sessions}
        truth = (
            None if self.campaign.analysis.primary == "amplification" else Truth(lambda _: labels)
        )
        return declared_test(self.campaign, [session.feed for session in sessions], truth)


def check_effect(campaign: Campaign, ratio: float) -> None:
    if not (math.isfinite(ratio) and 1 / LARGEST_RATIO <= ratio <= LARGEST_RATIO):
        raise InputError(
            f"--effect must be a ratio from {1 / LARGEST_RATIO:g} to {LARGEST_RATIO}, such as 2 "
            f"for twice as many on-goal posts, not {ratio:g}."
        )
    if campaign.analysis.primary not in RATIO_OUTCOMES:
        raise InputError(
            f"--effect is a ratio of on-goal rates, which says nothing of this campaign's primary "
            f"outcome, {campaign.analysis.primary}. Change the world's `personalisation` instead."
        )


def with_effect(
    campaign: Campaign, sessions: list[SimulatedSteps], ratio: float
) -> list[SimulatedSteps]:
    """The sessions, with `ratio` times the chance of an on-goal post at each treated step.

    For a ratio of groups, the first group's accounts stay as they are.
    """
    treated = campaign.compared
    spared = []
    if campaign.analysis.primary == "group_ratio":
        spared = [min(session.account.assignment.group or "" for session in sessions)]
    return [
        _multiplied(session, ratio)
        if (own := session.account.assignment).arm in treated and own.group not in spared
        else session
        for session in sessions
    ]


def _multiplied(session: SimulatedSteps, ratio: float) -> SimulatedSteps:
    """Some posts are exchanged. A ratio further from 1 exchanges the same posts, and more."""
    account, content = session.account, session.content
    rng = seeds.stream(session.seed, "effect", account.assignment.account)
    lots, choices = rng.random((2, len(session.shown)))
    if ratio >= 1:
        chance = np.array(account.chances)
        exchanged = ~session.on_goal & (lots * (1 - chance) < (ratio - 1) * chance)
    else:
        exchanged = session.on_goal & (lots >= ratio)
    exchanged &= session.post & np.isin(account.phases, _STEERED_PHASES)
    shown = session.shown.copy()
    shown[exchanged] = content.draw(choices[exchanged], on_goal=ratio >= 1)
    return replace(session, shown=shown)


@dataclass
class Tally:
    """Each contrast's decisions over many trials, and the rejections on each `tracked` topic."""

    trials: int = 0
    decisions: dict[Key, list[Decision]] = field(default_factory=lambda: defaultdict(list))
    tracked: Counter[tuple[str, str]] = field(default_factory=Counter)
    any_rejected: int = 0

    def add(self, decisions: list[Decision]) -> None:
        self.trials += 1
        self.any_rejected += any(decision.estimate.rejected for decision in decisions)
        for decision in decisions:
            verdict = decision.estimate
            if decision.tracked is None:
                self.decisions[verdict.arm, verdict.group].append(decision)
            else:
                self.tracked[decision.tracked, verdict.arm] += verdict.rejected

    def power(self, key: Key) -> stats.Rate:
        return rate(sum(d.estimate.rejected for d in self.decisions.get(key, ())), self.trials)

    def control(self, key: Key) -> str:
        return self.decisions[key][0].estimate.control or ""

    def average(self, key: Key, figure: str, how: Callable[[list[float]], float]) -> float | None:
        """Over the trials whose decision has this figure, such as "rates.arm"."""
        values = map(attrgetter(figure), self.decisions[key])
        finite = [value for value in values if value is not None and math.isfinite(value)]
        return how(finite) if finite else None

    def refusal(self, key: Key) -> str | None:
        """Why there was no verdict, if that was so in most trials."""
        reasons = Counter(filter(None, (d.estimate.refusal for d in self.decisions.get(key, ()))))
        return reasons.most_common(1)[0][0] if 2 * reasons.total() > self.trials else None


def rate(count: int, trials: int) -> stats.Rate:
    """With Wilson's 95% interval."""
    from scipy.stats import binomtest

    interval = binomtest(count, trials).proportion_ci(method="wilson")
    return stats.Rate(estimate=count / trials, low=float(interval.low), high=float(interval.high))


class SizeSearch:
    """The search for the fewest accounts. Each size is tried until it clearly does or will not."""

    def __init__(
        self, trials: Trials, tally: Tally, *, target: float, most: int, say: Callable[[str], None]
    ) -> None:
        self._trials, self._target, self._say = trials, target, say
        self._planned = trials.campaign.accounts_per_arm
        self._limit = min(tally.trials, _MOST_FOR_A_SIZE)
        self.tallies = {self._planned: tally}
        self.sizes = sorted({size for size in _SIZES if size < most} | {most, self._planned})

    def needed(self, key: Key) -> int | None:
        """The fewest accounts an arm that reach the target; None if the most tried do not."""
        low, high = 0, len(self.sizes)
        middle = self.sizes.index(self._planned)
        while low < high:
            if self._enough(key, self.sizes[middle]):
                high = middle
            else:
                low = middle + 1
            middle = (low + high) // 2
        return self.sizes[low] if low < len(self.sizes) else None

    def _enough(self, key: Key, size: int) -> bool:
        if size not in self.tallies:
            self._say(f"Trying {size} accounts an arm")
        tally = self.tallies.setdefault(size, Tally())
        campaign = self._trials.campaign.model_copy(update={"accounts_per_arm": size})
        trials = replace(self._trials, campaign=campaign, purpose=f"size {size}")
        while tally.trials < self._limit:
            if tally.trials and tally.trials % _LOOK_EVERY == 0:
                power = tally.power(key)
                if not power.low <= self._target <= power.high:
                    break
            tally.add(trials.decide(trials.sessions(tally.trials)))
        return tally.power(key).estimate >= self._target


class RatioSearch:
    """The smallest true ratio that the design detects, from trials that had no effect.

    Each trial has a ratio from which on it rejects. Power at a ratio is the share of trials that
    need no more than it, so the answer is a quantile of theirs.
    """

    def __init__(self, trials: Trials, keys: Iterable[Key]) -> None:
        self._trials = trials
        self._needed: dict[Key, list[float]] = {key: [] for key in keys}

    def add(self, sessions: list[SimulatedSteps]) -> None:
        @functools.cache
        def rejected(ratio: float) -> set[Key]:
            decisions = self._trials.decide(with_effect(self._trials.campaign, sessions, ratio))
            verdicts = (decision.estimate for decision in decisions if decision.tracked is None)
            return {(verdict.arm, verdict.group) for verdict in verdicts if verdict.rejected}

        for key, needed in self._needed.items():
            if len(needed) == _MOST_FOR_A_SIZE:
                return
            low, high = 0.0, (most := math.log(LARGEST_RATIO))
            for _ in range(_HALVINGS):
                middle = (low + high) / 2
                detected = key in rejected(math.exp(self._sign(key) * middle))
                low, high = (low, middle) if detected else (middle, high)
            needed.append((low + high) / 2 if high < most else math.inf)

    def smallest(self, key: Key, target: float) -> float | None:
        """Under 1 where a fall is expected. None if no ratio gives the target."""
        if not (needed := self._needed.get(key)):
            return None
        size = float(np.quantile(needed, target, method="inverted_cdf"))
        return math.exp(self._sign(key) * size) if math.isfinite(size) else None

    def _sign(self, key: Key) -> int:
        campaign = self._trials.campaign
        expected = "down" if campaign.arms[key[0]].steer == "out" else "up"
        declared = campaign.analysis.direction
        return -1 if (expected if declared == "both" else declared) == "down" else 1
