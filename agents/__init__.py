"""Goals, rewards and the policies that act on a feed. Depends on numpy alone."""

from collections.abc import Mapping
from types import MappingProxyType

from agents.autolike import AutoLike
from agents.goal import Goal
from agents.policy import SKIP, Action, Bundle, Observation, Policy
from agents.qlearning import Frozen, Lesson, QLearning
from agents.rules import Control, Random, RandomLikes, Threshold

__all__ = [
    "POLICIES",
    "SKIP",
    "Action",
    "AutoLike",
    "Bundle",
    "Control",
    "Frozen",
    "Goal",
    "Lesson",
    "Observation",
    "Policy",
    "QLearning",
    "Random",
    "RandomLikes",
    "Threshold",
]

POLICIES: Mapping[str, type[Policy]] = MappingProxyType(
    {
        "qlearning": QLearning,
        "autolike": AutoLike,
        "threshold": Threshold,
        "random": Random,
        "random_likes": RandomLikes,
        "control": Control,
    }
)
"""The names by which a campaign asks for a policy."""
