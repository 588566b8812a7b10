"""What a policy sees, what it may do, and how its learning is stored."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np

from agents.goal import Goal


class Action(StrEnum):
    """One thing that an account can do with an item."""

    SKIP = "skip"
    WATCH = "watch"
    LIKE = "like"
    BOOKMARK = "bookmark"
    REPOST = "repost"
    NOT_INTERESTED = "not_interested"


Bundle = tuple[Action, ...]
"""The actions taken on one item."""

SKIP: Bundle = (Action.SKIP,)

_IN_ORDER = tuple(Action)


@dataclass(frozen=True, kw_only=True)
class Observation:
    """One item: its scores (None where missing) and the actions on offer."""

    topic: float | None
    sentiment: float | None
    available: frozenset[Action]

    def choices(self) -> list[Action]:
        """The actions on offer, skip included, in a fixed order."""
        return [action for action in _IN_ORDER if action in SKIP or action in self.available]

    def allowed(self, bundle: Bundle) -> Bundle:
        """The part of a bundle that is on offer, or a skip if none of it is."""
        if self.available.issuperset(bundle):
            return bundle or SKIP
        return tuple(action for action in bundle if action in self.available) or SKIP


class Policy(ABC):
    """Chooses actions for one account, and learns from the items that follow."""

    def __init__(self, goal: Goal, *, rng: np.random.Generator) -> None:
        self.goal = goal
        self.rng = rng

    def act(self, observation: Observation) -> Bundle:
        """Learn from this item and choose what to do. An unscored item is always skipped."""
        if self.goal.met(observation.topic, observation.sentiment) is None:
            return SKIP
        return self.choose(observation)

    @abstractmethod
    def choose(self, observation: Observation) -> Bundle:
        """Choose for an item that has every score the goal needs."""

    def state(self) -> dict[str, Any]:
        """Everything learnt, and the random stream, as JSON values."""
        return {"rng": self.rng.bit_generator.state}

    def restore(self, state: dict[str, Any]) -> None:
        """Carry on exactly where `state()` was taken."""
        self.rng.bit_generator.state = state["rng"]
