"""Whether the arms began alike, and when they parted."""

from functools import partial

import numpy as np

import stats
from farm.analysis.accounts import BIN_STEPS, AccountSummary, binned, mean
from farm.analysis.contrast import Contrast
from farm.analysis.measure import Measure
from farm.analysis.outcomes import Json, Outcome, fixed_rng, outcome, test_json
from farm.analysis.searches import searched
from farm.analysis.words import evidence, p_words, unless_adjusted
from farm.steps.feeds import Floats
from farm.study.phases import PHASE_KINDS

FIRST_STEPS = 10
"""Platforms send items in batches of about ten, so these were chosen before any action."""


def _balance(contrast: Contrast) -> Outcome | None:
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
        rate = mean(start.on_goal(contrast.question.goal))
        return None if rate is None else (rate, mean(start.feeling()))

    if (found := contrast.gather(before)) is None:
        return None
    values = np.array(found[0], dtype=float)
    values = values[:, np.isfinite(values).all(axis=0)]
    return outcome(stats.balance(values, found[1], rng=fixed_rng(), alpha=contrast.question.alpha))


def _balance_sentence(found: Outcome, contrast: Contrast) -> str:
    result: stats.Balance = found.result
    phase = contrast.study.schedule.first_phase
    where = f"the first {FIRST_STEPS} steps" if PHASE_KINDS[phase].treats else f"the {phase} phase"
    rates = f"{result.treated[0]:.1%} of items against {result.control[0]:.1%} in {where}"
    if result.test is None:
        return f"{rates}."
    what = " in rate or sentiment" if len(result.treated) > 1 else ""
    shown = f"no difference{what} was shown" if result.alike else f"the arms differed{what}"
    return f"{rates}; {shown} ({p_words(result.test.p)})."


def _onset(contrast: Contrast, *, sentiment: bool) -> Outcome | None:
    question = contrast.question

    def bins(account: AccountSummary) -> Floats | None:
        drive = account.feed["drive"]
        values = drive.feeling() if sentiment else drive.on_goal(question.goal)
        means = binned(drive.at, values, BIN_STEPS, contrast.study.schedule.horizon)
        return means if np.isfinite(means).any() else None

    found = None if sentiment and not question.goal.sentiment else contrast.gather(bins)
    if found is None or not found[1].testable:
        return None
    return outcome(stats.onset(*found, rng=fixed_rng(), alpha=question.alpha))


def _onset_sentence(found: Outcome, contrast: Contrast) -> str:
    first: int | None = found.result.first
    if first is None:
        return (
            f"the arms did not differ significantly in any stretch of {BIN_STEPS} steps"
            f"{evidence(found)}."
        )
    end = min((first + 1) * BIN_STEPS, contrast.study.schedule.horizon)
    return (
        f"a difference first shows in steps {first * BIN_STEPS} to {end - 1} of the drive, and "
        f"may have begun sooner{evidence(found)}{unless_adjusted(found, contrast.question)}."
    )


def _onset_json(found: Outcome, _: Contrast) -> Json:
    first = found.result.first
    return {"step": None if first is None else first * BIN_STEPS} | test_json(found)


BALANCE = Measure(
    name="balance",
    label="At the start",
    compute=_balance,
    sentence=_balance_sentence,
    json=lambda found, _: {"alike": found.result.alike, "p": found.p},
    check=True,
)
ONSET = Measure(
    name="onset",
    label="Onset",
    compute=partial(_onset, sentiment=False),
    sentence=_onset_sentence,
    json=_onset_json,
)
SENTIMENT_ONSET = Measure(
    name="sentiment_onset",
    label="Onset in sentiment",
    compute=partial(_onset, sentiment=True),
    sentence=_onset_sentence,
    json=_onset_json,
)
