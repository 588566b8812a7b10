"""One rehearsed campaign: fresh accounts, fresh classifier errors, and the declared test."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from classifiers.recipe import TOPIC
from farm.analysis.primary import Decision, declared_test
from farm.rehearsal.assumptions import Assumptions, StockedWorld
from farm.rehearsal.content import Errors, ScoreTable
from farm.rehearsal.effect import with_effect
from farm.rehearsal.fleet import Fleet, LabWave
from farm.rehearsal.pathways import SimulatedSteps, run_lab
from farm.study import seeds
from farm.study.campaign import Campaign
from farm.virtual import Platform
from stats.design import Floats


@dataclass(frozen=True)
class _Classified:
    """One trial's scores of a world's items. Agents read `table`, or their arm's `own`."""

    scores: Floats
    further: Mapping[str, Floats]
    table: ScoreTable
    own: Mapping[str, ScoreTable]


def _classify(
    campaign: Campaign, stocked: StockedWorld, errors: Mapping[str, Errors]
) -> _Classified:
    rng = seeds.stream(campaign.seed, "scores")
    scores, table = stocked.content.classify(errors["topic"], errors["sentiment"], rng)
    further = {name: c.judge_topic(errors["topic"], rng) for name, c in stocked.further.items()}
    topics = {"": np.full(len(scores), np.nan), TOPIC: scores[:, 0]} | further
    own = {
        name: stocked.content.by_id(
            np.column_stack([topics[campaign.score_of(arm.goal) or ""], scores[:, 1]])
        )
        for name, arm in campaign.arms.items()
        if arm.goal
    }
    return _Classified(scores, further, table, own)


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
        classified: dict[StockedWorld, _Classified] = {}
        sessions: list[SimulatedSteps] = []
        for lab_wave in self.fleet.lab_waves(campaign, as_run=as_run):
            stocked = self.assumptions.worlds[lab_wave.lab]
            if stocked not in classified:
                classified[stocked] = _classify(campaign, stocked, errors)
            sessions += self._run(campaign, lab_wave, stocked, classified[stocked])
        return with_effect(campaign, sessions, self.effect) if self.effect else sessions

    def _run(
        self, campaign: Campaign, lab_wave: LabWave, stocked: StockedWorld, found: _Classified
    ) -> Iterator[SimulatedSteps]:
        def platform(null: Platform) -> Platform:
            return (null if self.null else stocked.platform).reseeded(lab_wave.seed)

        own = {arm: (platform(stocked.own[arm][1]), table) for arm, table in found.own.items()}
        typed = stocked.as_typed(campaign)
        for account in run_lab(typed, lab_wave.plan, platform(stocked.null), found.table, own):
            arm = account.assignment.arm
            yield SimulatedSteps(
                account=account,
                lab_wave=lab_wave,
                seed=campaign.seed,
                content=stocked.own[arm][0] if arm in own else stocked.content,
                item_scores=found.scores,
                further=found.further,
                shown=stocked.content.positions(account.posts),
            )

    def decide(self, sessions: list[SimulatedSteps]) -> list[Decision]:
        if len(self.campaign.arms) < 2:
            return []
        labelled = sessions if self.campaign.analysis.primary == "corrected" else []
        truth = {session.feed.account: session.on_goal for session in labelled}
        return declared_test(self.campaign, [session.feed for session in sessions], truth)
