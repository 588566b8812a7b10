"""One rehearsed campaign: fresh accounts and errors, any stated effect, and the declared test."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from farm.audit.analysis.declaration import Decision, declared_test
from farm.base.errors import InputError
from farm.config import seeds
from farm.config.campaign import Campaign
from farm.fleet.rehearsal.content import Errors, StockedWorld
from farm.fleet.rehearsal.fleet import Fleet
from farm.fleet.rehearsal.pathways import SimulatedSteps, run_lab

RATIO_OUTCOMES = ("amplification", "corrected", "robustness", "group_ratio")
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
        labelled = sessions if self.campaign.analysis.primary == "corrected" else []
        truth = {session.feed.account: session.on_goal for session in labelled}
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
