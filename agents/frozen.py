"""What a pilot learnt, as a table that later accounts follow and never change."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from agents.goal import Goal
from agents.planning import BUNDLES, HOLD, LEVELS, NAMES, Terms, action_values
from agents.policy import SKIP, Bundle, Observation, Policy
from agents.response import HALF_LIFE, SIGNALS, STRENGTH, Belief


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
