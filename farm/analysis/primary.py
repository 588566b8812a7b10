"""The primary test, on which a verdict rests. A rehearsal runs it on steps held in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from farm.analysis.accounts import AccountSummary
from farm.analysis.contrast import Contrast
from farm.analysis.outcomes import Outcome, adjust
from farm.analysis.question import Overrides, Question, pose
from farm.steps.feeds import AccountSteps, phase_of, split_phases
from farm.steps.study import Study, planned_feed
from farm.study.campaign import Campaign
from farm.study.declaration import Schedule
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
    contrasts = against_control(
        study, question, [AccountSummary(f, study, question) for f in ordered]
    )
    primaries = primary_outcomes(contrasts)
    return [decision for c in contrasts for decision in decide(c, primaries[c.arm])]


def against_control(
    study: Study, question: Question, everyone: list[AccountSummary]
) -> list[Contrast]:
    """The Following feed is a baseline, not a treatment."""
    if question.control is None:
        return []
    arms = [arm for arm in study.arms if arm not in (question.control, *study.following)]
    return [Contrast(arm, question.control, everyone) for arm in arms]


def primary_outcomes(contrasts: Sequence[Contrast]) -> dict[str, list[Outcome]]:
    found = {contrast.arm: contrast.measure(contrast.question.primary) for contrast in contrasts}
    family = [outcome for outcomes in found.values() for outcome in outcomes]
    for outcome in family:
        outcome.primary = True
    adjust(family)
    return found


def decide(contrast: Contrast, outcomes: Sequence[Outcome]) -> list[Decision]:
    rates = [
        [account.rate for account in contrast.accounts if account.feed.arm == arm]
        for arm in (contrast.arm, contrast.control)
    ]
    treated, control = (float(np.mean(arm)) if arm else None for arm in rates)
    blank = Decision(
        arm=contrast.arm,
        control=contrast.control,
        outcome=contrast.question.primary,
        refusal=_refusal(contrast, None),
        treated_rate=treated,
        control_rate=control,
    )
    decisions = []
    for found in outcomes:
        refusal = _refusal(contrast, found)
        low_enough = found.p_holm is not None and found.p_holm <= contrast.question.alpha
        decisions.append(
            replace(
                blank,
                group=found.group,
                estimate=found.estimate,
                low=found.low,
                high=found.high,
                p=found.p_holm,
                smallest_p=None if found.p is None else found.smallest_p,
                direction=found.direction,
                rejected=low_enough and refusal is None,
                refusal=refusal,
            )
        )
    return decisions or [blank]


def _refusal(contrast: Contrast, found: Outcome | None) -> str | None:
    design, alpha = contrast.design, contrast.question.alpha
    if design is None or found is None:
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
    if found.name == "group_ratio" and found.result.confounded:
        return "No lab holds both groups in one wave, so no test can separate groups from those."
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
        bounded = found.name == "amplification" and bounds is not None and bounds.sign_holds
        if share > 0.5 and not bounded:
            return f"More than half of an arm's {what}, and they could reverse any finding."
    return None
