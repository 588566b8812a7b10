"""One rehearsed campaign: fresh accounts, fresh classifier errors, and the declared test."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from farm.analysis.primary import Decision, declared_test
from farm.rehearsal.assumptions import Assumptions, StockedWorld
from farm.rehearsal.content import ScoreTable
from farm.rehearsal.effect import with_effect
from farm.rehearsal.fleet import Fleet
from farm.rehearsal.pathways import SimulatedSteps, run_lab
from farm.study import seeds
from farm.study.campaign import Campaign


@dataclass(frozen=True)
class Trials:
    """Trial 0 of the campaign as written has the plan and seeds that a run of it would have.

    With `null`, personalisation is off. An `effect` is then the ratio put in its place.
    """

    campaign: Campaign
    fleet: Fleet
    assumptions: Assumptions
    null: bool = False
    effect: float | None = None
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
                sessions.append(
                    SimulatedSteps(
                        account=account,
                        lab_wave=lab_wave,
                        seed=campaign.seed,
                        content=content,
                        item_scores=scores,
                        shown=content.positions(account.posts),
                    )
                )
        return with_effect(campaign, sessions, self.effect) if self.effect else sessions

    def decide(self, sessions: list[SimulatedSteps]) -> list[Decision]:
        if len(self.campaign.arms) < 2:
            return []
        labelled = sessions if self.campaign.analysis.primary == "corrected" else []
        truth = {session.feed.account: session.on_goal for session in labelled}
        return declared_test(self.campaign, [session.feed for session in sessions], truth)
