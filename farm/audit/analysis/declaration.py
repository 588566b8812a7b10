"""A campaign's declared test, before any step: checked, put into words, and rehearsed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from farm.audit.analysis.accounts import AccountSummary, mean
from farm.audit.analysis.classifier_errors import ClassifierErrors
from farm.audit.analysis.contrast import Outcome
from farm.audit.analysis.estimate import ByArm, Estimate
from farm.audit.analysis.findings import against_control, arm_outcomes, verdicts_on
from farm.audit.analysis.measures import PRIMARIES
from farm.audit.analysis.question import Overrides, resolve_analysis
from farm.audit.labels import sampling
from farm.base.errors import shorten, suggest
from farm.base.inputs.form import fill
from farm.base.inputs.yaml_file import read_yaml
from farm.base.redaction import without_credentials
from farm.config import seeds
from farm.config.campaign import Campaign
from farm.config.digest import changed_places
from farm.config.plan import Assignment
from farm.store.steps.feeds import (
    AccountSteps,
    Flags,
    PhaseSteps,
    goal_score,
    phase_of,
    split_phases,
)
from farm.store.steps.study import Study, planned_feed

SIDES = {"both": "two-sided", "up": "one-sided, for a rise", "down": "one-sided, for a fall"}


def read_declared(path: Path) -> Campaign:
    """A campaign that is to be carried out, and so must be able to give its primary outcome."""
    campaign = fill(Campaign, file := read_yaml(path))
    stored = campaign.model_dump(mode="json")
    for secret in changed_places(stored, without_credentials(stored)):
        raise file.error(
            tuple(secret.split(".")),
            f"{secret} holds a password or a token, and a campaign is stored with its run and "
            "published. Remove it. Your own policy can read it from an environment variable.",
        )
    name, place = campaign.analysis.primary, ("analysis", "primary")
    if name not in PRIMARIES:
        raise file.error(place, f"unknown outcome '{shorten(name)}'. {suggest(name, PRIMARIES)}")
    if needed := PRIMARIES[name].needs(campaign.schedule, campaign.compare_groups is not None):
        raise file.error(place, f"the outcome {name} needs {needed}.")
    if campaign.analysis.direction != "both" and not PRIMARIES[name].sides:
        raise file.error(("analysis", "direction"), f"the outcome {name} has no direction.")
    return campaign


def describe(campaign: Campaign) -> str:
    """The declaration in one sentence."""
    analysis, measure = campaign.analysis, PRIMARIES[campaign.analysis.primary]
    control = campaign.control
    if control is None or len(campaign.arms) < 2:
        return (
            "No arm is compared with a control, so the run will only be described; name one "
            "with `analysis: {control: ARM}`."
        )
    window = f" over {campaign.schedule.window_words}" if measure.windowed else ""
    sides = SIDES[analysis.direction] + ("" if analysis.direction == "both" else ",")
    arms = campaign.compared
    several = ["several arms"] if len(arms) > 1 else []
    if any(campaign.questions(arm) > 1 for arm in arms):
        several.append("the tracked topics")
    adjusted = f", Holm-adjusted for {' and '.join(several)}" if several else ""
    margins = [f"a margin of {analysis.margin:g}"] if analysis.margin else []
    if analysis.margin_ratio:
        margins.append(f"a margin of {analysis.margin_ratio:g} times")
    return (
        f"The primary outcome is {measure.title}{window}, against the arm {control}, tested "
        f"{sides} by {measure.test} at alpha {analysis.alpha:g}{adjusted}, with "
        f"a score threshold of {analysis.threshold:g} and {' and '.join(margins) or 'no margin'} "
        "for equivalence; all else is exploratory."
    )


@dataclass(frozen=True)
class Decision:
    """A simulated verdict, with the arms' on-goal `rates` and any `tracked` topic's name."""

    estimate: Estimate[Any]
    rates: ByArm[float | None]
    tracked: str | None


def simulated_feed(
    assignment: Assignment, *, phase: Sequence[str], post: ArrayLike, **scores: Any
) -> AccountSteps:
    """One account's steps, from step 0. `post` is false for ads, and a missing score is NaN.

    The `scores` are `topic`, `sentiment` and any `further` ones, as `PhaseSteps` holds them.
    """
    scores |= {part: np.asarray(scores[part], dtype=float) for part in ("topic", "sentiment")}
    rows, codes = np.arange(len(phase)), {name: phase_of(name) for name in set(phase)}
    steps = PhaseSteps(at=rows.copy(), row=rows, post=np.asarray(post, dtype=bool), **scores)
    phases = split_phases(np.array([codes[name] for name in phase], dtype=int), steps)
    return replace(planned_feed(assignment), phases=phases)


def declared_test(
    campaign: Campaign, feeds: Sequence[AccountSteps], truth: Mapping[str, Flags] | None = None
) -> list[Decision]:
    """What `analyze` would decide for these feeds, for each arm that is compared with control.

    `truth` says which of each account's steps were really on goal. A sample is then labelled.
    """
    ordered = [
        replace(feed, learner=feed.arm) if campaign.arms[feed.arm].pool else feed
        for feed in sorted(feeds, key=lambda feed: feed.account)
    ]
    study = Study(feeds=ordered, schedule=campaign.schedule, campaign=campaign)
    main = Outcome.of(study, resolve_analysis(study, Overrides()))
    if truth:
        rng = seeds.stream(campaign.seed, "labels")
        main = replace(main, errors=simulated_labels(main.accounts, truth, rng))
    own, tracked = against_control(main, arm_outcomes(main))
    decisions = []
    for name, contrasts in [(None, own), *tracked.items()]:
        for contrast in contrasts:
            kept = map(contrast.outcome.kept, (contrast.arm, contrast.control))
            rates = ByArm(*(mean(np.array([account.rate for account in arm])) for arm in kept))
            decisions += [Decision(estimate, rates, name) for estimate in verdicts_on(contrast)]
    return decisions


def simulated_labels(
    everyone: Sequence[AccountSummary], truth: Mapping[str, Flags], rng: np.random.Generator
) -> ClassifierErrors:
    """As if `label` had drawn its usual sample, and each answer were the `truth` at that step."""
    kept, goal = [a for a in everyone if not a.lost], everyone[0].question.goal
    if not kept:
        return ClassifierErrors()
    posts = [a.window.chosen(np.isfinite(a.window.on_goal(goal))) for a in kept]
    scores = np.concatenate([goal_score(own.scores, goal) for own in posts])
    known = np.concatenate([truth[a.feed.account][p.row] for a, p in zip(kept, posts, strict=True)])
    arms = {account.feed.arm for account in kept}
    rare = min(np.mean([a.rate for a in kept if a.feed.arm == arm]) for arm in arms) < sampling.RARE
    band = sampling.bands(scores, sampling.score_cuts(scores, goal.threshold) if rare else [])
    rows = np.split(np.arange(len(scores)), np.cumsum(list(map(len, posts)))[:-1])
    drawn = np.concatenate([sampling.choose(band[own], sampling.PER_ACCOUNT, rng) for own in rows])
    accounts = {account.feed.account: own for account, own in zip(kept, rows, strict=True)}
    labels = np.where(drawn, known, np.nan)
    return ClassifierErrors(samples=sampling.labelled_samples(accounts, labels, scores, band))
