"""The rule for whether an item is on goal, for whole arrays. `Goal.met` is the agents' own form."""

from collections.abc import Mapping

import numpy as np

from agents import Goal
from stats.design import Floats


def goal_parts(scores: Mapping[str, Floats], goal: Goal) -> list[Floats]:
    """The `topic` and `sentiment` scores that the goal uses, turned so that higher is nearer."""
    parts = [scores["topic"]] if goal.topic else []
    if goal.sentiment:
        negative = scores["sentiment"]
        parts.append(negative if goal.sentiment == "negative" else 1 - negative)
    return parts


def goal_score(scores: Mapping[str, Floats], goal: Goal) -> Floats:
    """The weakest part's score, which passes the threshold exactly when the item is on goal."""
    return np.asarray(np.minimum.reduce(goal_parts(scores, goal)))


def on_goal(scores: Mapping[str, Floats], goal: Goal) -> Floats:
    """1 or 0 for each item; NaN if it lacks a score."""
    score = goal_score(scores, goal)
    return np.where(np.isnan(score), np.nan, score > goal.threshold)


def goal_truth(labels: Mapping[str, Floats], goal: Goal) -> Floats:
    """The same by labels, which are 1, 0, or 0.5 for a tied vote.

    It is NaN unless every part is labelled: to settle on one part's "no" would favour "no".
    """
    return np.asarray(np.prod(goal_parts(labels, goal), axis=0))
