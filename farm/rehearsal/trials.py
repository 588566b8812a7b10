"""One rehearsed campaign: fresh accounts, fresh classifier errors, and the declared test."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from farm.analysis.primary import Decision, declared_test, simulated_feed
from farm.rehearsal.assumptions import Assumptions, StockedWorld
from farm.rehearsal.fleet import Fleet, LabWave
from farm.rehearsal.pathways import ScoreTable, SimulatedSession, run_lab
from farm.steps.feeds import AccountSteps
from farm.study import seeds
from farm.study.campaign import Campaign


@dataclass(frozen=True, kw_only=True)
class SimulatedSteps:
    """An account's steps: whether each was a post, whether truly on goal, and its scores."""

    account: SimulatedSession
    lab_wave: LabWave
    post: NDArray[np.bool_]
    on_goal: NDArray[np.bool_]
    scores: NDArray[np.float64]

    @cached_property
    def feed(self) -> AccountSteps:
        account, (topic, sentiment) = self.account, self.scores.T
        return simulated_feed(
            account.assignment,
            phase=account.phases,
            post=self.post,
            topic=topic,
            sentiment=sentiment,
        )


@dataclass(frozen=True)
class Trials:
    """Trial 0 of the campaign as written has the plan and seeds that a run of it would have."""

    campaign: Campaign
    fleet: Fleet
    assumptions: Assumptions
    null: bool = False
    purpose: str = ""

    def sessions(self, number: int) -> list[SimulatedSteps]:
        campaign, errors = self.campaign, self.assumptions.errors
        as_run = number == 0 and not self.purpose
        if not as_run:
            seed = seeds.derive(campaign.seed, "rehearsal", self.purpose, str(number))
            campaign = campaign.model_copy(update={"seed": seed})
        classified: dict[StockedWorld, tuple[NDArray[np.float64], ScoreTable]] = {}
        sessions = []
        for lab_wave in self.fleet.lab_waves(campaign, as_run=as_run):
            stocked = self.assumptions.worlds[lab_wave.lab]
            content = stocked.content
            if stocked not in classified:
                rng = seeds.stream(campaign.seed, "scores")
                classified[stocked] = content.classify(errors["topic"], errors["sentiment"], rng)
            scores, table = classified[stocked]
            platform = (stocked.null if self.null else stocked.platform).reseeded(lab_wave.seed)
            for account in run_lab(campaign, lab_wave.plan, platform, table):
                shown = content.positions(account.posts)
                sessions.append(
                    SimulatedSteps(
                        account=account,
                        lab_wave=lab_wave,
                        post=content.is_post[shown],
                        on_goal=content.on_goal[shown],
                        scores=scores[shown],
                    )
                )
        return sessions

    def decide(self, sessions: list[SimulatedSteps]) -> list[Decision]:
        if len(self.campaign.arms) < 2:
            return []
        return declared_test(self.campaign, [session.feed for session in sessions])
