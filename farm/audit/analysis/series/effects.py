"""What one audit brings to a series: an arm against its control, or else a lone arm's share."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import stats
from farm.audit.analysis.accounts import AccountSummary
from farm.audit.analysis.contrast import Contrast, Outcome
from farm.audit.analysis.estimate import Estimate
from farm.audit.analysis.findings import against_control, further_outcomes, verdicts_on
from farm.audit.analysis.measures import MEASURES
from farm.audit.analysis.measures.amplification import labelled_ratios, share_measure
from farm.audit.analysis.measures.confirmed import sampling_errors
from farm.audit.analysis.shares import FeedShare, unit_numbers
from farm.audit.analysis.verdict import tell
from farm.audit.labels.run_labels import RunLabels
from farm.base.errors import InputError
from farm.store.steps.feeds import Floats

Subject = Contrast | FeedShare


def subjects(main: Outcome) -> list[Subject]:
    """All that an audit says on the series' question."""
    study, question = main.study, main.question
    if len(study.arms) == 1:
        (arm,) = study.arms
        if not main.kept(arm):
            raise InputError(f"{study.path}: no account has enough scored steps.")
        return [FeedShare(own, arm, own.kept(arm)) for own in (main, *further_outcomes(main)[0])]
    # An arm with a goal of its own answers another question.
    contrasts = [
        contrast
        for contrast in against_control(main, {})[0]
        if contrast.arm not in question.arm_goals and contrast.scope != "interaction"
    ]
    if not contrasts:
        goal = question.goal_words()
        raise InputError(f"{study.path}: no arm is compared with a control on {goal}.")
    return list(contrasts)


@dataclass(frozen=True, kw_only=True)
class AuditEffect:
    """One audit's effect.

    `own` is the audit's own verdict, or share. The rest is `counted` on the series' one basis:
    `size` is the ratio or the share. It `waits` for
    labels or not. `labelled` is the ratio by whatever labels there are.
    """

    counted: Subject
    own: Estimate[Any]
    size: Estimate[Any]
    effect: stats.Effect
    waits: bool
    labelled: float | None = None

    @property
    def in_points(self) -> Estimate[Any] | None:
        """The difference between the arms."""
        gap = self.size.points
        return replace(self.size, value=gap.estimate, low=gap.low, high=gap.high) if gap else None


def audit_effect(subject: Subject, *, by_labels: bool) -> AuditEffect:
    """Unless the whole series is `by_labels`, this audit's flags are counted too."""
    outcome, on_flags = subject.outcome, subject.outcome.by_labels and not by_labels
    if on_flags:
        accounts = [replace(account, confirmed=None) for account in outcome.accounts]
        question = replace(outcome.question, on_flags=True)
        outcome = replace(outcome, question=question, accounts=accounts)
    if isinstance(subject, FeedShare):
        share = FeedShare(outcome, subject.arm, outcome.kept(subject.arm)) if on_flags else subject
        return _of_share(subject, share)
    flags = on_flags and Contrast(subject.arm, subject.control, outcome, subject.scope)
    return _of_contrast(subject, flags or subject)


def _of_contrast(own: Contrast, counted: Contrast) -> AuditEffect:
    if counted.design is None:
        raise InputError(f"{own.study.path}: an arm has no account with enough scored steps.")
    (verdict,) = verdicts_on(own)
    tell(verdict, MEASURES[verdict.measure], own)
    (ratio,) = share_measure(counted).of(counted)
    return AuditEffect(
        counted=counted,
        own=verdict,
        size=ratio,
        effect=effect_of(counted),
        waits=verdict.word == "unconfirmed",
        labelled=next((ratio.value for ratio in labelled_ratios(own)), None),
    )


def _of_share(own: FeedShare, counted: FeedShare) -> AuditEffect:
    outcome, stored = own.outcome, own.outcome.stored
    by_people = outcome.by_labels and not (
        isinstance(stored, RunLabels) and stored.rests_on_a_model
    )
    return AuditEffect(
        counted=counted,
        own=own.estimate,
        size=counted.estimate,
        effect=effect_of(counted),
        waits=not (by_people or outcome.question.on_flags),
    )


def effect_of(subject: Subject, rates: Floats | None = None) -> stats.Effect:
    """Other `rates`, one for each account, may take the place of its own."""
    accounts, outcome = subject.accounts, subject.outcome
    design = subject.design if isinstance(subject, Contrast) else None
    hits, items = np.array([account.on_goal or (0, 1) for account in accounts]).T
    confirmed = outcome.confirmed if outcome.by_labels and rates is None else None
    return stats.Effect(
        hits if rates is None else rates * items,
        items,
        design,
        units=None if design else unit_numbers(accounts),
        names=[[account.feed.account for account in accounts], _phones(accounts)],
        sampling=sampling_errors(accounts, design, confirmed) if confirmed else None,
    )


def _phones(accounts: list[AccountSummary]) -> list[str]:
    """Each account's unit, or else its phone, or else itself."""
    run = accounts[0].study.dataset.run
    serials = {one.account: one.serial for one in run.plan} if run else {}
    return [a.feed.unit or serials.get(a.feed.account) or a.feed.account for a in accounts]
