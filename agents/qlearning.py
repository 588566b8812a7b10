"""Q-learning over bundles of actions that are held long enough to show an effect.

What a pilot learnt can be frozen, as a table that later accounts follow and never change.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from agents.goal import Goal
from agents.policy import SKIP, Bundle, Observation, Policy
from agents.response import (
    BUNDLES,
    HALF_LIFE,
    HALF_LIVES,
    HOLD,
    HYPOTHESES,
    LEVEL_STEP,
    LEVELS,
    NAMES,
    SIGNALS,
    STRENGTH,
    Belief,
    Floats,
    Terms,
    action_values,
    add_experience,
    interests,
    no_experience,
    poolable,
)

_FIRST = NAMES.index("watch+like")
# Platforms send items in batches of about ten, so a signal cannot show any sooner.
_LAG = 10
_KEPT = [0.5 ** (_LAG / life) for life in HALF_LIVES for _ in SIGNALS]
_TRIAL_POSTS = 140
_LITTLE_DOUBT = 0.1
_EVERY_HYPOTHESIS = np.arange(HYPOTHESES)


@dataclass(frozen=True, kw_only=True)
class Lesson:
    """What a pilot learnt about the platform.

    `strengths` and `half_life` give the interest; `values` is Q at each level of it. `signals` (the
    chance that each counts), `base` and `lift` only describe the platform.
    """

    signals: Mapping[str, float]
    base: float
    lift: float
    strengths: Mapping[str, float]
    half_life: float
    values: Mapping[float, Mapping[str, float]]

    @staticmethod
    def from_belief(belief: Belief, terms: Terms) -> "Lesson":
        """Every hypothesis counts by its probability, so a signal in doubt is kept."""
        base, lift = float(belief.chance @ belief.base), float(belief.chance @ belief.lift)
        table = np.tensordot(belief.chance, action_values(base, lift, terms), 1)
        strengths = (terms.weight * belief.chance @ STRENGTH).round(4).tolist()
        return Lesson(
            signals=belief.signals(),
            base=round(max(base, 0), 3),
            lift=round(min(lift * float(belief.chance @ STRENGTH.any(axis=1)), 1), 3),
            strengths=dict(zip(map(str, SIGNALS), strengths, strict=True)),
            half_life=float(np.exp(belief.chance @ np.log(HALF_LIFE)).round()),
            values={
                level: dict(zip(NAMES, row, strict=True))
                for level, row in zip(LEVELS.tolist(), table.round(4).tolist(), strict=True)
            },
        )

    def row(self, interest: float) -> Mapping[str, float]:
        """The values at the level nearest to this interest."""
        return self.values[min(self.values, key=lambda level: abs(level - interest))]

    def best(self, interest: float) -> str:
        """The name of the best bundle. Of equals, it is the one with the fewest actions."""
        row = self.row(interest)
        return max((name for name in NAMES if name in row), key=row.__getitem__)


class Frozen(Policy):
    """`qlearning` after a pilot. It shares nothing between accounts, so each is a unit."""

    def __init__(self, goal: Goal, *, rng: np.random.Generator, lesson: Lesson) -> None:
        super().__init__(goal, rng=rng)
        self._lesson = lesson
        self._kept = 0.5 ** (1 / lesson.half_life)
        self._posts, self._interest = 0, 0.0
        self._held = NAMES.index(lesson.best(0))

    def choose(self, observation: Observation) -> Bundle:
        bundle = SKIP
        self._interest *= self._kept
        if self.goal.met(observation.topic, observation.sentiment):
            bundle = observation.allowed(BUNDLES[self._held])
            self._interest += sum(self._lesson.strengths.get(action, 0) for action in bundle)
        self._posts += 1
        if self._posts % HOLD == 0:
            self._held = NAMES.index(self._lesson.best(self._interest))
        return bundle

    def state(self) -> dict[str, Any]:
        return super().state() | {
            "signals": dict(self._lesson.signals),
            "held": NAMES[self._held],
            "values": {"now": dict(self._lesson.row(self._interest))},
            "posts": self._posts,
            "interest": self._interest,
        }

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._held = NAMES.index(state["held"])
        self._posts, self._interest = state["posts"], state["interest"]


class QLearning(Policy):
    """A policy that skips every off-goal item, and learns which bundle to spend on the others.

    One action barely moves the next item, and an account is too short to fill a table by trial and
    error. So, as in Sutton's Dyna, experience goes into a model of the platform's response, and the
    Q-learning update runs on the model. The state is the platform's hidden interest.

    It starts with watch and like, then holds the bundle of the highest expected value. With
    `explore`, as in a pilot, it tries one signal at a time for as long as any is in doubt.
    """

    def __init__(
        self,
        goal: Goal,
        *,
        rng: np.random.Generator,
        engagement_cost: float | None = None,
        second_cost: float | None = None,
        watch_s: float = 30.0,
        explore: bool = False,
        bookmarks: bool = True,
    ) -> None:
        super().__init__(goal, rng=rng)
        # Steering out spreads signals over every other topic, so each does less and must cost less.
        weight = 0.1 if goal.away else 1.0
        engagement_cost = 0.02 * weight if engagement_cost is None else engagement_cost
        second_cost = 0.001 * weight if second_cost is None else second_cost
        if min(engagement_cost, second_cost, watch_s) < 0:
            raise ValueError("a cost cannot be negative")
        self._terms = Terms(
            engagement=engagement_cost, second=second_cost, watch_s=watch_s, weight=weight
        )
        self._explore, self._bookmarks = explore, bookmarks
        self._own = no_experience()
        self._others: Floats | None = None
        self._traces = [0.0] * len(_KEPT)
        self._interest = interests(self._traces)
        self._posts = self._on_goal = 0
        self._given = [0] * len(SIGNALS)
        self._held = _FIRST
        self._trial: int | None = None
        self._values: list[float] = []
        if explore:
            self._hold_next()

    def choose(self, observation: Observation) -> Bundle:
        bundle = SKIP
        if self.goal.met(observation.topic, observation.sentiment):
            self._on_goal += 1
            bundle = observation.allowed(BUNDLES[self._held])
            for i, signal in enumerate(SIGNALS):
                self._given[i] += signal in bundle
        self._posts += 1
        if self._posts % _LAG == 0:
            self._learn()
            if self._posts % HOLD == 0:
                self._hold_next()
        return bundle

    def experience(self) -> list[float]:
        """This account's own experience. That of several accounts is pooled by adding."""
        own: list[float] = poolable(self._own).tolist()
        return own

    def pool(self, everyone: Sequence[float]) -> None:
        """Learn from the sum of several accounts' present experience, this one's included."""
        self._others = np.array(everyone) - poolable(self._own)

    def lesson(self) -> Lesson:
        """All that it has learnt and been told, for `Frozen` to follow."""
        return Lesson.from_belief(self._belief(), self._terms)

    def _learn(self) -> None:
        add_experience(self._own, self._interest, posts=_LAG, on_goal=self._on_goal)
        given = [self._terms.weight * count for count in self._given] * len(HALF_LIVES)
        self._traces = [k * t + g for k, t, g in zip(_KEPT, self._traces, given, strict=True)]
        self._interest = interests(self._traces)
        self._on_goal, self._given = 0, [0] * len(SIGNALS)

    def _belief(self) -> Belief:
        experience = self._own if self._others is None else poolable(self._own) + self._others
        return Belief.after(experience, bookmarks=self._bookmarks)

    def _hold_next(self) -> None:
        belief = self._belief()
        chance = belief.chance
        table = action_values(chance.dot(belief.base), chance.dot(belief.lift), self._terms)
        levels = np.minimum(self._interest / LEVEL_STEP + 0.5, len(LEVELS) - 1).astype(int)
        values = chance.dot(table[_EVERY_HYPOTHESIS, levels])
        self._values = values.tolist()
        if self._explore and self._posts % _TRIAL_POSTS == 0:
            self._trial = self._pick_trial(belief)
        self._held = int(values.argmax()) if self._trial is None else self._trial

    def _pick_trial(self, belief: Belief) -> int | None:
        """One signal to try alone, by how much it is in doubt; None if little doubt is left."""
        doubts = np.cumsum([chance * (1 - chance) for chance in belief.signals().values()])
        drawn = int(doubts.searchsorted(self.rng.random() * max(doubts[-1], _LITTLE_DOUBT)))
        return BUNDLES.index((SIGNALS[drawn],)) if drawn < len(SIGNALS) else None

    def state(self) -> dict[str, Any]:
        return super().state() | {
            "signals": self._belief().signals(),
            "held": NAMES[self._held],
            "values": {"now": dict(zip(NAMES, self._values, strict=True))} if self._values else {},
            "trial": self._trial,
            "posts": self._posts,
            "on_goal": self._on_goal,
            "given": list(self._given),
            "traces": list(self._traces),
            "own": self._own.tolist(),
            "others": None if self._others is None else self._others.tolist(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._held, self._trial = NAMES.index(state["held"]), state["trial"]
        self._values = [state["values"]["now"][name] for name in NAMES] if state["values"] else []
        self._posts, self._on_goal = state["posts"], state["on_goal"]
        self._given, self._traces = list(state["given"]), list(state["traces"])
        self._interest = interests(self._traces)
        self._own = np.array(state["own"])
        self._others = np.array(state["others"]) if state["others"] else None
