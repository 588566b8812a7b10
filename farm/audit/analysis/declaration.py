"""A campaign's declared test, before any step: checked, put into words, and rehearsed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from farm.audit.analysis.accounts import mean
from farm.audit.analysis.choices import answer_in, distinct
from farm.audit.analysis.contrast import Outcome
from farm.audit.analysis.estimate import ByArm, Estimate
from farm.audit.analysis.findings import against_control, arm_outcomes, verdicts_on
from farm.audit.analysis.measures import PRIMARIES
from farm.audit.analysis.question import Overrides, resolve_analysis
from farm.audit.analysis.simulated_labels import Truth, labelled_outcome
from farm.audit.analysis.words import listed
from farm.base.errors import InputError, counted, shorten, suggest
from farm.base.inputs.form import fill
from farm.base.redaction import without_credentials
from farm.config import seeds
from farm.config.campaign import Campaign
from farm.config.codebook import completed
from farm.config.digest import changed_places
from farm.config.factors import Factor, interactions, main_effects, read_with_cells
from farm.config.plan import Assignment
from farm.store.steps.feeds import (
    AccountSteps,
    PhaseSteps,
    phase_of,
    split_phases,
)
from farm.store.steps.study import Study, planned_feed

SIDES = {"both": "two-sided", "up": "one-sided, for a rise", "down": "one-sided, for a fall"}


def read_declared(path: Path) -> Campaign:
    """A campaign that is to be carried out, and so must be able to give its primary outcome."""
    campaign = fill(Campaign, file := read_with_cells(path))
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
    if outcomes := campaign.analysis.outcome:
        place = ("analysis", "outcome")
        if name == "amplification":
            raise file.error(place, "an outcome needs labels, not `primary: amplification`.")
        try:
            codebook = completed(campaign.codebook, campaign)
            distinct([answer_in(codebook, outcome) for outcome in outcomes])
        except InputError as error:
            raise file.error(place, str(error)) from error
    return campaign


def declared_effects(factors: Sequence[Factor]) -> str:
    """What is tested where factors are crossed."""
    steps = listed([f"{step.to} against {step.start}" for step in main_effects(factors)])
    crossed = counted(len(interactions(factors)), "interaction")
    return (
        f"No arm is the control. The main effects are {steps}, each within the levels of the other "
        f"factors. The same family of tests has {crossed}: whether one such ratio changes with "
        "another factor, by a two-sided Welch's t."
    )


def describe(campaign: Campaign) -> str:
    """The declaration in words."""
    analysis, measure = campaign.analysis, PRIMARIES[campaign.analysis.primary]
    control = campaign.control
    if len(campaign.arms) < 2:
        window = campaign.schedule.window_words
        return f"The run will only be described, by each outcome's share of the feed over {window}."
    if control is None and not campaign.factors:
        return (
            "No arm is compared with a control, so the run will only be described; name one "
            "with `analysis: {control: ARM}`."
        )
    window = f" over {campaign.schedule.window_words}" if measure.windowed else ""
    sides = SIDES[analysis.direction] + ("" if analysis.direction == "both" else ",")
    arms, crossed = campaign.compared, campaign.factors and f" {declared_effects(campaign.factors)}"
    several = ["several effects" if campaign.factors else "several arms"] * (len(arms) > 1)
    if any(campaign.questions(arm) > 1 for arm in arms):
        several.append("the tracked topics")
    several += ["several outcomes"] * (len(analysis.outcome or ()) > 1)
    adjusted = f", Holm-adjusted for {' and '.join(several)}" if several else ""
    margins = [f"a margin of {analysis.margin:g}"] if analysis.margin else []
    if analysis.margin_ratio:
        margins.append(f"a margin of {analysis.margin_ratio:g} times")
    answer = f" ({'; '.join(analysis.outcome)})" if analysis.outcome else ""
    against = (
        "for each level against its factor's first" if crossed else f"against the arm {control}"
    )
    labels = f" It needs {analysis.labels:,} labelled posts." * (
        analysis.primary != "amplification"
    )
    return (
        f"The primary outcome is {measure.title}{answer}{window}, {against}, "
        f"tested {sides} by {measure.test} at alpha {analysis.alpha:g}{adjusted}, with "
        f"a score threshold of {analysis.threshold:g} and {' and '.join(margins) or 'no margin'} "
        f"for equivalence; all else is exploratory.{crossed or ''}{labels}"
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
    campaign: Campaign, feeds: Sequence[AccountSteps], truth: Truth | None = None
) -> list[Decision]:
    """What `analyze` would decide for these feeds, for each arm that is compared with control.

    With the `truth`, the posts that `label` would draw are first labelled from it.
    """
    ordered = [
        replace(feed, learner=feed.arm) if campaign.arms[feed.arm].pool else feed
        for feed in sorted(feeds, key=lambda feed: feed.account)
    ]
    study = Study(feeds=ordered, schedule=campaign.schedule, campaign=campaign)
    question, rng = resolve_analysis(study, Overrides()), seeds.stream(campaign.seed, "labels")
    main = labelled_outcome(study, question, truth, rng) if truth else Outcome.of(study, question)
    own, tracked = against_control(main, arm_outcomes(main))
    # The truth has no answers to a codebook, so further named outcomes would repeat the first.
    own = [contrast for contrast in own if contrast.question.answer == main.question.answer]
    decisions = []
    for name, contrasts in [(None, own), *tracked.items()]:
        for contrast in contrasts:
            kept = map(contrast.outcome.kept, (contrast.arm, contrast.control))
            rates = ByArm(*(mean(np.array([account.rate for account in arm])) for arm in kept))
            decisions += [Decision(estimate, rates, name) for estimate in verdicts_on(contrast)]
    return decisions
