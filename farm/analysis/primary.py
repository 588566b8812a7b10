"""The primary test, on which a verdict rests. A rehearsal runs it on steps held in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from farm.analysis.accounts import AccountSummary, mean
from farm.analysis.classifier_errors import ClassifierErrors
from farm.analysis.contrast import Contrast
from farm.analysis.measures import MEASURES
from farm.analysis.outcomes import Outcome, adjust, fields
from farm.analysis.question import Overrides, pose
from farm.steps.feeds import AccountSteps, phase_of, split_phases
from farm.steps.study import Study, planned_feed
from farm.study.campaign import Campaign
from farm.study.declaration import Schedule, compared_arms
from farm.study.plan import Assignment


@dataclass(frozen=True, kw_only=True)
class Decision:
    """`p` and `smallest_p` allow for the number of arms. `refusal` says why there is no verdict.

    The rates are the arms' mean on-goal rates in the window.
    """

    arm: str
    control: str
    outcome: str
    group: str | None = None
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None
    smallest_p: float | None = None
    direction: int = 0
    rejected: bool = False
    refusal: str | None = None
    treated_rate: float | None = None
    control_rate: float | None = None


def simulated_feed(
    assignment: Assignment,
    *,
    phase: Sequence[str],
    post: ArrayLike,
    topic: ArrayLike,
    sentiment: ArrayLike,
) -> AccountSteps:
    """One account's steps, from step 0. `post` is false for ads, and a missing score is NaN."""
    codes = {name: phase_of(name) for name in set(phase)}
    phases = split_phases(
        np.array([codes[name] for name in phase], dtype=int),
        np.arange(len(phase)),
        0,
        row=np.arange(len(phase)),
        post=np.asarray(post, dtype=bool),
        topic=np.asarray(topic, dtype=float),
        sentiment=np.asarray(sentiment, dtype=float),
    )
    return replace(planned_feed(assignment), phases=phases)


def declared_test(campaign: Campaign, feeds: Sequence[AccountSteps]) -> list[Decision]:
    """What `analyze` would decide for these feeds, for each arm that is compared with control."""
    ordered = sorted(feeds, key=lambda feed: feed.account)
    study = Study(feeds=ordered, schedule=Schedule.of(campaign), campaign=campaign)
    question = pose(study, Overrides())
    everyone = [AccountSummary(feed, study, question) for feed in ordered]
    return [found for c in against_control(everyone, ClassifierErrors()) for found in decide(c)]


def against_control(everyone: list[AccountSummary], trust: ClassifierErrors) -> list[Contrast]:
    """Each treated arm against the control, with the primary outcomes adjusted as one family."""
    study, question = everyone[0].study, everyone[0].question
    if question.control is None:
        return []
    arms = compared_arms(study.arms, question.control, study.campaign)
    contrasts = [Contrast(arm, question.control, everyone, trust) for arm in arms]
    primary = MEASURES[question.primary]
    family = [found for c in contrasts for found in primary.of(c, question.direction)]
    for found in family:
        found.primary = True
    adjust(family)
    return contrasts


def decide(contrast: Contrast) -> list[Decision]:
    """One for each primary outcome; with none, one that says why."""
    outcomes = MEASURES[contrast.question.primary].of(contrast)
    return [_decision(contrast, found) for found in outcomes or [Outcome(result=None)]]


def _decision(contrast: Contrast, found: Outcome) -> Decision:
    def rate(arm: str) -> float | None:
        return mean(np.array([a.rate for a in contrast.accounts if a.feed.arm == arm]))

    refusal, alpha = _refusal(contrast, found), contrast.question.alpha
    return Decision(
        arm=contrast.arm,
        control=contrast.control,
        outcome=contrast.question.primary,
        **fields(found, "group", "estimate", "low", "high", "direction"),
        p=found.p_holm,
        smallest_p=None if found.p is None else found.smallest_p,
        rejected=found.p_holm is not None and found.p_holm <= alpha and refusal is None,
        refusal=refusal,
        treated_rate=rate(contrast.arm),
        control_rate=rate(contrast.control),
    )


def _refusal(contrast: Contrast, found: Outcome) -> str | None:
    design, alpha = contrast.design, contrast.question.alpha
    if design is None or found.result is None:
        return "An arm has no account with enough scored steps."
    if design.confounded:
        return "No lab, group or wave holds both arms, so no test can separate them."
    if min(contrast.sizes) == 1:
        return (
            "With one account in an arm the figures only describe: chance alone often doubles "
            "a rate."
        )
    if contrast.shared_learner:
        return (
            "Accounts that share a live learner are one unit, so the figures only describe. "
            "Freeze the policy, and run it on fresh accounts."
        )
    if found.refusal:
        return found.refusal
    if found.p is None:
        return "Too few accounts have what this outcome needs, or their feeds do not vary."
    if found.smallest_p > alpha:
        return (
            f"With so few accounts, p cannot fall below {found.smallest_p:.3g}, so nothing could "
            f"show at {alpha:g}."
        )
    for what, share, bounds in (
        ("accounts were lost to this outcome", contrast.lost_share(found), contrast.lost_bounds),
        ("posts have no score", max(contrast.unscored_shares), contrast.unscored_bounds),
    ):
        bounded = found.bounded and bounds is not None and bounds.sign_holds
        if share > 0.5 and not bounded:
            return f"More than half of an arm's {what}, and they could reverse any finding."
    return None
