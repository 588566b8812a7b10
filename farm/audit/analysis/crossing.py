"""Crossed factors as contrasts. A factor's levels stand where arms would.

The other factors' levels join the blocks, so accounts are only ever compared with those that differ
from them in the one factor.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from farm.audit.analysis.contrast import Contrast, Outcome, Scope
from farm.audit.analysis.words import treatment
from farm.config.arms import Arm
from farm.config.campaign import Campaign
from farm.config.factors import Factor, Step, cells, interactions, main_effects
from farm.store.steps.feeds import AccountSteps
from farm.store.steps.study import Study


class MainEffect(Contrast):
    """One level against its factor's first, over all levels of the other factors."""

    def __init__(self, outcome: Outcome, step: Step, scope: Scope) -> None:
        super().__init__(step.to, step.start, _by_level(outcome, step), scope)
        self.factor = step.factor.name


class Interaction(Contrast):
    """The `step` at two levels of another factor, which stand where groups of accounts would."""

    def __init__(self, outcome: Outcome, across: Step, step: Step) -> None:
        question = replace(outcome.question, primary="interaction", direction="both")
        crossed = replace(_by_level(outcome, step, across), question=question)
        super().__init__(step.to, step.start, crossed, "interaction")
        self.factor = f"{across.factor.name} × {step.factor.name}"
        self._across = across

    @property
    def first_group(self) -> str:
        return self._across.start

    @property
    def other_groups(self) -> list[str]:
        return [self._across.to]


def effects(outcome: Outcome, scope: Scope) -> list[Contrast]:
    """The main effects on an outcome, and then the interactions."""
    factors = outcome.question.factors
    main = (MainEffect(outcome, step, scope) for step in main_effects(factors))
    return [*main, *(Interaction(outcome, *steps) for steps in interactions(factors))]


def _by_level(outcome: Outcome, step: Step, across: Step | None = None) -> Outcome:
    """The accounts at the step's two levels, with those as arms, and any `across` as groups."""
    levels = cells(outcome.question.factors)

    def level_of(feed: AccountSteps, own: Step) -> str | None:
        return next((name for name in (own.start, own.to) if name in levels[feed.arm]), None)

    feeds = {}
    for feed in outcome.study.feeds:
        arm, group = level_of(feed, step), level_of(feed, across) if across else feed.group
        if arm is not None and group is not None:
            rest = [name for name in (feed.group, *levels[feed.arm]) if name not in (arm, group)]
            wave = repr((feed.wave, *rest))
            feeds[feed.account] = replace(feed, arm=arm, group=group, wave=wave)
    study = _with_levels(
        replace(outcome.study, feeds=list(feeds.values())), outcome.question.factors
    )
    own = (account for account in outcome.accounts if account.feed.account in feeds)
    accounts = [replace(account, feed=feeds[account.feed.account]) for account in own]
    return replace(outcome, study=study, accounts=accounts)


def _with_levels(study: Study, factors: Sequence[Factor]) -> Study:
    """So that a verdict can say what a level's accounts did, and whether they could do it."""
    if (campaign := study.campaign) is None:
        return study
    members = defaultdict(list)
    for cell, levels in cells(factors).items():
        for level in levels:
            members[level].append(cell)
    arms = {level: _in_common(campaign, own) for level, own in members.items()}
    busiest = {
        level: max(tallies, key=lambda tally: tally.acted or 0)
        for level, own in members.items()
        if (tallies := [study.arm_quality[cell] for cell in own if cell in study.arm_quality])
    }
    campaign = campaign.model_copy(update={"arms": arms})
    return replace(study, campaign=campaign, arm_quality=busiest)


def _in_common(campaign: Campaign, names: Sequence[str]) -> Arm:
    """The queries that all these cells have, and their policy. It is empty if theirs differ."""
    first = campaign.arms[names[0]]
    if len({tuple(campaign.arms[name].queries) for name in names}) > 1:
        first = first.model_copy(update={"queries": []})
    if len({treatment(campaign, name) for name in names}) > 1:
        first = first.model_copy(update={"policy": ""})
    return first
