"""Rehearsed campaigns: how often their test finds what is truly there."""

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
from farm.config.factors import cells, interactions, main_effects
from farm.fleet.rehearsal.content import Errors, StockedWorld
from farm.fleet.rehearsal.fleet import Fleet
from farm.fleet.rehearsal.pathways import SimulatedSteps, run_lab
from farm.store.steps.feeds import AccountSteps

Key = tuple[str, str | None]
"""A contrast: the treated arm and, for a ratio of groups, the group. Where factors are crossed,
both are levels, and only an interaction has the second."""

_MOST_FOR_A_RATIO = 100
_HALVINGS = 7

RATIO_OUTCOMES = ("confirmed", "amplification", "corrected", "robustness", "group_ratio")
"""The primary outcomes that a ratio of on-goal rates settles."""

LARGEST_RATIO = 50

_STEERED_PHASES = ("drive", "test")
_TOO_FEW_LABELS = "This outcome needs a label for every flagged post, so raise analysis.labels."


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
                steps = SimulatedSteps(account, campaign.seed, stocked, content, scores, shown)
                sessions.append(steps)
        # Crossed factors have several effects, which `count` plants one at a time.
        if self.effect and not campaign.factors:
            return with_effect(campaign, sessions, self.effect)
        return sessions

    def decide(
        self, sessions: list[SimulatedSteps], feeds: list[AccountSteps] | None = None
    ) -> list[Decision]:
        """After the labelling that the campaign plans. `feeds` replace the sessions' own."""
        campaign = self.campaign
        if len(campaign.arms) < 2:
            return []
        accounts = {session.account.assignment.account: session for session in sessions}
        worlds = list(self.worlds.values())
        truth = Truth(
            lambda goal: {name: own.labels(campaign, goal) for name, own in accounts.items()},
            {name: s.shown * len(worlds) + worlds.index(s.world) for name, s in accounts.items()},
        )
        labelled = campaign.analysis.primary != "amplification"
        feeds = feeds or [session.feed for session in sessions]
        # The seed picks the posts to label.
        campaign = campaign.model_copy(update={"seed": sessions[0].seed})
        return declared_test(campaign, feeds, truth if labelled else None)

    def planted(self, sessions: list[SimulatedSteps], ratio: float) -> list[Decision]:
        """With this effect. Each effect of crossed factors is tested as if it were the only one."""
        if not (factors := self.campaign.factors):
            return self.decide(with_effect(self.campaign, sessions, ratio))
        keys: list[Key] = [(step.to, None) for step in main_effects(factors)]
        keys += [(step.to, across.to) for across, step in interactions(factors)]
        each = ((k, self.decide(with_effect(self.campaign, sessions, ratio, k))) for k in keys)
        return [own for key, decisions in each for own in decisions if _key(own) == key]

    def count(self, sessions: list[SimulatedSteps], tally: "Tally") -> None:
        """Add a trial. A test on scores is also made with false positives that favour no arm."""
        effect, fair = self.effect if self.campaign.factors else None, None
        decisions = self.planted(sessions, effect) if effect else self.decide(sessions)
        if not self.null and any(own.estimate.basis != "labels" for own in decisions):
            fair = self.decide(sessions, with_even_errors(sessions))
        tally.add(decisions, fair)


def with_even_errors(sessions: list[SimulatedSteps]) -> list[AccountSteps]:
    """The feeds, once the scores of all off-topic posts have been dealt out again at random."""
    rng, scores = seeds.stream(sessions[0].seed, "even errors"), [s.scores for s in sessions]
    post = np.hstack([session.post for session in sessions])
    ends = np.cumsum([len(session.shown) for session in sessions])
    for name in scores[0]:
        every = np.hstack([own[name] for own in scores])
        truth = np.hstack([session.world.truths[name][session.shown] for session in sessions])
        others = post & ~truth & np.isfinite(every)
        every[others] = rng.permutation(every[others])
        for own, dealt in zip(scores, np.split(every, ends[:-1]), strict=True):
            own[name] = dealt
    return [session.feed_with(own) for session, own in zip(sessions, scores, strict=True)]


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


def arms_at(campaign: Campaign, arm: str, level: str | None = None) -> list[str]:
    """The arm itself or, if it is a factor's level, its cells that have any further `level`."""
    crossed = cells(campaign.factors)
    return [cell for cell, own in crossed.items() if arm in own and level in (None, *own)] or [arm]


def with_effect(
    campaign: Campaign, sessions: list[SimulatedSteps], ratio: float, key: Key | None = None
) -> list[SimulatedSteps]:
    """The sessions, with `ratio` times the chance of an on-goal post at each treated step.

    For a ratio of groups, the first group's accounts stay as they are. Where factors are crossed,
    the treated accounts are those at the levels in `key`.
    """
    treated = arms_at(campaign, *key) if key else campaign.compared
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
    """Each contrast's decisions over many trials, and how often each test found something.

    `found` and `fairly_found` count by the tracked topic, or None, and the contrast. The second is
    with false positives that favour no arm.
    """

    trials: int = 0
    decisions: dict[Key, list[Decision]] = field(default_factory=lambda: defaultdict(list))
    found: Counter[tuple[str | None, Key]] = field(default_factory=Counter)
    fairly_found: Counter[tuple[str | None, Key]] = field(default_factory=Counter)
    any_rejected: int = 0

    def add(self, decisions: list[Decision], fair: list[Decision] | None = None) -> None:
        self.trials += 1
        self.any_rejected += any(decision.estimate.rejected for decision in decisions)
        for counts, each in ((self.found, decisions), (self.fairly_found, fair or decisions)):
            for decision in each:
                counts[decision.tracked, _key(decision)] += decision.estimate.rejected
        for decision in decisions:
            if decision.tracked is None:
                self.decisions[_key(decision)].append(decision)

    def power(self, key: Key, tracked: str | None = None) -> stats.Rate:
        """False positives may cost a test some findings, but they add none."""
        return rate(min(self.found[tracked, key], self.fairly_found[tracked, key]), self.trials)

    def about_false_positives(self, key: Key) -> float:
        """The further share of trials with a finding, which `power` leaves out."""
        return max(self.found[None, key] - self.fairly_found[None, key], 0) / self.trials

    def control(self, key: Key) -> str:
        return self.decisions[key][0].estimate.control or ""

    def average(self, key: Key, figure: str, how: Callable[[list[float]], float]) -> float | None:
        """Over the trials whose decision has this figure, such as "rates.arm"."""
        values = map(attrgetter(figure), self.decisions[key])
        finite = [value for value in values if value is not None and math.isfinite(value)]
        return how(finite) if finite else None

    def refusal(self, key: Key) -> str | None:
        """Why there was no verdict, if that was so in most trials."""
        verdicts = (decision.estimate for decision in self.decisions.get(key, ()))
        each = (_TOO_FEW_LABELS if v.word == "unconfirmed" else v.refusal for v in verdicts)
        reasons = Counter(filter(None, each))
        return reasons.most_common(1)[0][0] if 2 * reasons.total() > self.trials else None


def _key(decision: Decision) -> Key:
    return decision.estimate.arm, decision.estimate.group


def rate(count: int, trials: int) -> stats.Rate:
    """With Wilson's 95% interval."""
    from scipy.stats import binomtest

    interval = binomtest(count, trials).proportion_ci(method="wilson")
    return stats.Rate(estimate=count / trials, low=float(interval.low), high=float(interval.high))


class RatioSearch:
    """The smallest true ratio that the design detects, from trials that had no effect.

    Each trial has a ratio from which on it rejects. Power at a ratio is the share of trials that
    need no more than it, so the answer is a quantile of theirs.
    """

    def __init__(self, trials: Trials, keys: Iterable[Key]) -> None:
        self._trials = trials
        self._needed: dict[Key, list[float]] = {key: [] for key in keys}

    def add(self, sessions: list[SimulatedSteps]) -> None:
        campaign = self._trials.campaign

        @functools.cache
        def rejected(ratio: float, only: Key | None) -> set[Key]:
            decisions = self._trials.decide(with_effect(campaign, sessions, ratio, only))
            return {_key(own) for own in decisions if own.estimate.rejected and not own.tracked}

        for key, needed in self._needed.items():
            if len(needed) == _MOST_FOR_A_RATIO:
                return
            low, high = 0.0, (most := math.log(LARGEST_RATIO))
            for _ in range(_HALVINGS):
                middle = (low + high) / 2
                ratio = math.exp(self._sign(key) * middle)
                detected = key in rejected(ratio, key if campaign.factors else None)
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
        if key[1] and campaign.factors:
            return 1
        away = all(campaign.arms[arm].steer == "out" for arm in arms_at(campaign, key[0]))
        expected = "down" if away else "up"
        declared = campaign.analysis.direction
        return -1 if (expected if declared == "both" else declared) == "down" else 1
