"""Whether the arms began alike, and when they parted."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

import stats
from farm.audit.analysis.accounts import BIN_STEPS, AccountSummary, binned, mean
from farm.audit.analysis.contrast import Contrast
from farm.audit.analysis.estimate import ByArm, Estimate, evidence, fixed_rng, with_test
from farm.audit.analysis.measure import Measure, by_labels
from farm.audit.analysis.measures.speed import needs_every_step
from farm.audit.analysis.searches import searched
from farm.config.phases import PHASE_KINDS
from farm.store.steps.feeds import Floats

FIRST_STEPS = 10
"""Platforms send items in batches of about ten, so these were chosen before any action."""


@dataclass(frozen=True, kw_only=True)
class Start:
    """The arms' on-goal `rates` before any treatment. `alike` is None if there is no test."""

    alike: bool | None
    rates: ByArm[float]


@dataclass(frozen=True)
class Onset:
    """The first `step` of the stretch in which a difference first shows, if one does."""

    step: int | None


def _balance(contrast: Contrast) -> Estimate[Start] | None:
    """Of the on-goal rate and, where every account has it, the mean sentiment."""
    if {contrast.arm, contrast.control} & set(contrast.study.following):
        return None

    phase = contrast.study.schedule.first_phase
    # A search's results differ by design, and the feed after them has been treated.
    if PHASE_KINDS[phase].treats and searched(contrast):
        return None

    def before(account: AccountSummary) -> tuple[float, float | None] | None:
        start = account.feed[phase]
        if PHASE_KINDS[phase].treats:
            start = start.within(range(FIRST_STEPS))
        rate = mean(account.hits(start))
        return None if rate is None else (rate, mean(start.feeling()))

    if (gathered := contrast.gather(before)) is None:
        return None
    values = np.array(gathered[0], dtype=float)
    values = values[:, np.isfinite(values).all(axis=0)]
    result = stats.balance(values, gathered[1], rng=fixed_rng(), alpha=contrast.question.alpha)
    start = Start(
        alike=result.alike, rates=ByArm(max(result.treated[0], 0), max(result.control[0], 0))
    )
    return with_test(Estimate(details=start), result.test)


def _balance_figures(balance: Estimate[Start], contrast: Contrast) -> str:
    phase, start = contrast.study.schedule.first_phase, balance.details
    where = f"the first {FIRST_STEPS} steps" if PHASE_KINDS[phase].treats else f"the {phase} phase"
    rates = f"In {where}, the share was {start.rates.arm:.1%} against {start.rates.control:.1%}."
    if start.alike is None:
        return rates
    shown = "were not shown to differ" if start.alike else "differed"
    return f"{rates} The arms {shown} in that share or in mood{evidence(balance)}."


def _onset(contrast: Contrast, *, sentiment: bool) -> Estimate[Onset] | None:
    question = contrast.question

    def bins(account: AccountSummary) -> Floats | None:
        drive = account.feed["drive"]
        values = drive.feeling() if sentiment else account.hits(drive)
        means = binned(drive.at, values, BIN_STEPS, contrast.study.schedule.horizon)
        return means if np.isfinite(means).any() else None

    gathered = None if sentiment and not question.goal.sentiment else contrast.gather(bins)
    if gathered is None or not gathered[1].testable:
        return None
    result = stats.onset(*gathered, rng=fixed_rng(), alpha=question.alpha)
    step = None if result.first is None else result.first * BIN_STEPS
    return with_test(Estimate(details=Onset(step), value=step), result.test)


def _onset_figures(onset: Estimate[Onset], contrast: Contrast) -> str:
    if (first := onset.details.step) is None:
        return f"No stretch of {BIN_STEPS} steps shows a difference{evidence(onset)}."
    last = min(first + BIN_STEPS, contrast.study.schedule.horizon) - 1
    return (
        f"A difference first shows in steps {first} to {last}, and may have begun "
        f"sooner{evidence(onset)}."
    )


BALANCE = Measure(
    name="balance",
    title="at the start",
    compute=_balance,
    figures=_balance_figures,
    needs=needs_every_step,
    check=True,
    labelled=by_labels,
)
ONSET = Measure(
    name="onset",
    title="onset",
    compute=partial(_onset, sentiment=False),
    says="{arm} and {control} parted in their share of {goal} at some point of the drive",
    sides=None,
    figures=_onset_figures,
    needs=needs_every_step,
    counts_flags=True,
    labelled=by_labels,
)
SENTIMENT_ONSET = replace(
    ONSET,
    name="sentiment_onset",
    title="onset in sentiment",
    compute=partial(_onset, sentiment=True),
    says="{arm} and {control} parted in mood at some point of the drive",
    labelled=lambda _: None,
)
