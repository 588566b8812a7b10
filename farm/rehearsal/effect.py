"""An effect of a stated size, put into pathways on which the platform had none."""

import math
from dataclasses import replace

import numpy as np

from farm.errors import InputError
from farm.rehearsal.pathways import SimulatedSteps
from farm.study import seeds
from farm.study.campaign import Campaign

RATIO_OUTCOMES = ("amplification", "corrected", "robustness", "group_ratio")
"""The primary outcomes that a ratio of on-goal rates settles."""

LARGEST_RATIO = 50

_STEERED_PHASES = ("drive", "test")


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
    treated = campaign.analysis.compared(campaign)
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
