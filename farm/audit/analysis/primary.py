"""The declared test on simulated feeds, as a rehearsal runs it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from farm.audit.analysis.accounts import mean
from farm.audit.analysis.classifier_errors import simulated_labels
from farm.audit.analysis.contrast import Outcome
from farm.audit.analysis.estimate import ByArm, Estimate
from farm.audit.analysis.findings import against_control, arm_outcomes, verdicts_on
from farm.audit.analysis.question import Overrides, resolve_analysis
from farm.config import seeds
from farm.config.campaign import Campaign
from farm.config.plan import Assignment
from farm.store.steps.feeds import AccountSteps, Flags, Floats, phase_of, split_phases
from farm.store.steps.study import Study, planned_feed


@dataclass(frozen=True)
class Decision:
    """A simulated verdict, with the arms' on-goal `rates` and any `tracked` topic's name."""

    estimate: Estimate[Any]
    rates: ByArm[float | None]
    tracked: str | None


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
