"""The primary test, on which a verdict rests. A rehearsal runs it on steps held in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from farm.analysis import fragility
from farm.analysis.accounts import AccountSummary, mean
from farm.analysis.classifier_errors import ClassifierErrors, simulated_labels
from farm.analysis.contrast import Contrast
from farm.analysis.goals import judged_by
from farm.analysis.measures import CLAIMS, MEASURES
from farm.analysis.outcomes import Basis, Outcome, adjust, fields
from farm.analysis.question import Overrides, pose
from farm.steps.feeds import AccountSteps, Flags, Floats, phase_of, split_phases
from farm.steps.study import Study, planned_feed
from farm.study import seeds
from farm.study.campaign import Campaign
from farm.study.declaration import Schedule, compared_arms
from farm.study.goals import Goal
from farm.study.plan import Assignment


@dataclass(frozen=True, kw_only=True)
class Decision:
    """`p` and `smallest_p` allow for the number of arms. `refusal` says why there is no verdict.

    In a rehearsal, `tracked` names the tracked topic that it is about, if it is about one.
    `word` is the verdict. The null is `rejected` only in a firm finding; `causes` say why a result
    is "fragile" or "contradicted" instead. The rates are the arms' on-goal rates in the window.
    """

    arm: str
    control: str
    outcome: str
    word: str = "none"
    basis: Basis = "classified"
    causes: tuple[str, ...] = ()
    group: str | None = None
    tracked: str | None = None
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
    further: Mapping[str, Floats] | None = None,
) -> AccountSteps:
    """One account's steps, from step 0. `post` is false for ads, and a missing score is NaN.

    `further` holds the scores of other topics, by their dimensions' names.
    """
    codes = {name: phase_of(name) for name in set(phase)}
    phases = split_phases(
        np.array([codes[name] for name in phase], dtype=int),
        np.arange(len(phase)),
        0,
        further,
        row=np.arange(len(phase)),
        post=np.asarray(post, dtype=bool),
        topic=np.asarray(topic, dtype=float),
        sentiment=np.asarray(sentiment, dtype=float),
    )
    return replace(planned_feed(assignment), phases=phases)


def declared_test(
    campaign: Campaign, feeds: Sequence[AccountSteps], truth: Mapping[str, Flags] | None = None
) -> list[Decision]:
    """What `analyze` would decide for these feeds, for each arm that is compared with control.

    `truth` says which of each account's steps were really on goal. A sample is then labelled.
    """
    ordered = sorted(feeds, key=lambda feed: feed.account)
    study = Study(feeds=ordered, schedule=Schedule.of(campaign), campaign=campaign)
    question = pose(study, Overrides())
    everyone = [AccountSummary(feed, study, question) for feed in ordered]
    trust = ClassifierErrors()
    if truth:
        trust = simulated_labels(everyone, truth, seeds.stream(campaign.seed, "labels"))
    own, tracked = against_control(everyone, trust)
    return [
        replace(found, tracked=name)
        for name, contrasts in [(None, own), *tracked.items()]
        for contrast in contrasts
        for found in decide(contrast)
    ]


def against_control(
    everyone: list[AccountSummary], trust: ClassifierErrors
) -> tuple[list[Contrast], dict[str, list[Contrast]]]:
    """Each treated arm against the control: on its own goal, and on each tracked one.

    These are the study's questions, so Holm's method adjusts their outcomes as one family. A
    question that is asked twice counts once.
    """
    study, question = everyone[0].study, everyone[0].question
    if (control := question.control) is None:
        return [], {}
    arms = compared_arms(study.arms, control, study.campaign)
    made: dict[object, Contrast] = {}

    def contrast(arm: str, goal: Goal | None, **changes: Any) -> Contrast:
        accounts, known = judged_by(goal, everyone, trust, **changes)
        asked = accounts[0].question
        topic = (asked.topic or "").casefold() if asked.goal.topic else None
        if (key := (arm, topic, asked.goal.sentiment, asked.primary)) not in made:
            made[key] = Contrast(arm, control, accounts, known)
        return made[key]

    own = [contrast(arm, question.arm_goals.get(arm)) for arm in arms]
    tracked = {
        name: [contrast(arm, goal, primary="amplification", direction="both") for arm in arms]
        for name, goal in question.tracked.items()
    }
    family = [found for each in made.values() for found in _primary(each)]
    for found in family:
        found.primary = True
    adjust(family)
    return own, tracked


def _primary(contrast: Contrast) -> list[Outcome]:
    return MEASURES[contrast.question.primary].of(contrast, contrast.question.direction)


def decide(contrast: Contrast) -> list[Decision]:
    """One for each primary outcome; with none, one that says why."""
    asked = contrast.question
    nothing = Outcome(result=None, basis=CLAIMS[asked.primary].basis)
    outcomes = _primary(contrast) or [nothing]
    return [_decision(contrast.facing(asked.direction), found) for found in outcomes]


def _decision(contrast: Contrast, found: Outcome) -> Decision:
    def rate(arm: str) -> float | None:
        return mean(np.array([a.rate for a in contrast.accounts if a.feed.arm == arm]))

    refusal = _refusal(contrast, found)
    word, causes = _word(contrast, found, refusal)
    return Decision(
        arm=contrast.arm,
        control=contrast.control,
        outcome=contrast.question.primary,
        **fields(found, "group", "estimate", "low", "high", "direction", "basis"),
        word=word,
        causes=causes,
        p=found.p_holm,
        smallest_p=None if found.p is None else found.smallest_p,
        rejected=word in CLAIMS[contrast.question.primary].words,
        refusal=refusal,
        treated_rate=rate(contrast.arm),
        control_rate=rate(contrast.control),
    )


def _word(contrast: Contrast, found: Outcome, refusal: str | None) -> tuple[str, tuple[str, ...]]:
    """The verdict, and the causes for which it is no firmer."""
    asked, claim = contrast.question, CLAIMS[contrast.question.primary]
    if contrast.study.interim and contrast.study.intact:
        return "interim", ()
    if refusal or found.p_holm is None:
        return "none", ()
    if found.p_holm <= asked.alpha:
        if cause := claim.contradiction(found, contrast):
            return "contradicted", (cause,)
        word, causes = claim.words[found.direction < 0], tuple(claim.doubts(found, contrast))
    elif found.equivalent:
        word, causes = "equivalent", tuple(fragility.of_equivalence(contrast))
    else:
        return "inconclusive", ()
    return "fragile" if causes else word, causes


def _refusal(contrast: Contrast, found: Outcome) -> str | None:
    design, alpha = contrast.design, contrast.question.alpha
    if failure := contrast.study.integrity.failure:
        return failure
    if design is None or found.result is None:
        absent = design and CLAIMS[contrast.question.primary].absent(contrast)
        return absent or "An arm has no account with enough scored steps."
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
