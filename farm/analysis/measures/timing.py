"""Whether the arms began alike, when they parted, and how soon accounts met the goal."""

from functools import partial

import numpy as np

import stats
from farm.analysis.accounts import BIN_STEPS, AccountSummary, binned, mean
from farm.analysis.contrast import Contrast
from farm.analysis.measure import Claim, Measure
from farm.analysis.outcomes import (
    Json,
    Outcome,
    difference_json,
    fixed_rng,
    outcome,
    pair,
    test_json,
)
from farm.analysis.words import evidence, p_words, signed, unless_adjusted
from farm.steps.feeds import Floats

GOAL_AFTER_STEPS = 100
"""AutoLike's goal cannot be met sooner."""

FIRST_STEPS = 10
"""Platforms send items in batches of about ten, so these were chosen before any action."""


def _balance(contrast: Contrast) -> Outcome | None:
    """Of the on-goal rate and, where every account has it, the mean sentiment."""
    if {contrast.arm, contrast.control} & set(contrast.study.following):
        return None

    def before(account: AccountSummary) -> tuple[float, float | None] | None:
        start = account.feed["baseline"]
        if "baseline" not in contrast.study.schedule.lengths:
            start = account.feed["drive"].within(range(FIRST_STEPS))
        rate = mean(start.on_goal(contrast.question.goal))
        return None if rate is None else (rate, mean(start.feeling()))

    if (found := contrast.gather(before)) is None:
        return None
    values = np.array(found[0], dtype=float)
    values = values[:, np.isfinite(values).all(axis=0)]
    return outcome(stats.balance(values, found[1], rng=fixed_rng(), alpha=contrast.question.alpha))


def _balance_sentence(found: Outcome, contrast: Contrast) -> str:
    result: stats.Balance = found.result
    baseline = "baseline" in contrast.study.schedule.lengths
    where = "the baseline phase" if baseline else f"the first {FIRST_STEPS} steps"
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
        return f"no {BIN_STEPS} steps of the drive show a difference{evidence(found)}."
    end = min((first + 1) * BIN_STEPS, contrast.study.schedule.horizon)
    return (
        f"a difference first shows in steps {first * BIN_STEPS} to {end - 1} of the drive, and "
        f"may have begun sooner{evidence(found)}{unless_adjusted(found, contrast.question)}."
    )


def _onset_json(found: Outcome, _: Contrast) -> Json:
    first = found.result.first
    return {"step": None if first is None else first * BIN_STEPS} | test_json(found)


def _arrival(account: AccountSummary) -> float:
    """The steps of drive that it took to meet the goal; infinite if it never did."""
    drive = account.feed["drive"]
    if account.study.schedule.stops_early:
        return drive.reached if _met_the_rule(account) else np.inf
    on_goal = drive.on_goal(account.question.goal)
    at = drive.at[np.isfinite(on_goal)]
    seen = stats.arrival(on_goal[np.isfinite(on_goal)], after=int((at < GOAL_AFTER_STEPS).sum()))
    return np.inf if seen is None else max(int(at[seen - 1]) + 1, GOAL_AFTER_STEPS)


def _met_the_rule(account: AccountSummary) -> bool:
    study, feed, drive = account.study, account.feed, account.feed["drive"]
    if not study.schedule.horizon <= drive.reached < study.schedule.lengths["drive"]:
        return False
    moved_on = any(len(feed[later]) for later in ("test", "exit"))
    cut_short = not study.finished or feed.account in study.withdrawn
    if moved_on or not cut_short or study.campaign is None:
        return True
    # Only its last posts can tell a drive that was interrupted from one that the rule ended.
    (rule,) = (phase.until for phase in study.campaign.phases if phase.until)
    last = drive.on_goal(account.question.goal)[drive.post][-rule.of_last :]
    return bool(np.nansum(last) >= rule.on_goal)


def _time_to_goal(contrast: Contrast) -> Outcome | None:
    campaign, schedule, asked = contrast.study.campaign, contrast.study.schedule, contrast.question
    # A drive that was stopped on reaching one goal says nothing of the time to another.
    another = asked.rescored or (campaign and campaign.agent_goal() != asked.goal)
    if (schedule.stops_early and another) or (found := contrast.gather(_arrival)) is None:
        return None
    result = stats.time_to_goal(*found, horizon=schedule.lengths["drive"], rng=fixed_rng())
    return outcome(result, figures=result.difference)


def _time_sentence(found: Outcome, contrast: Contrast) -> str:
    result: stats.TimeToGoal = found.result
    (treated, control), (of_treated, of_control) = result.arrived, result.accounts
    stopped = contrast.study.schedule.stops_early
    rule = "the stopping rule" if stopped else "AutoLike's goal (4 of the last 10, after 100 steps)"
    if not treated and not control:
        return f"no account met {rule}."
    return (
        f"{treated} of {of_treated} accounts met {rule}, against {control} of "
        f"{of_control}. With the rest counted at {contrast.study.schedule.lengths['drive']:,} "
        f"steps, it took {result.means[0]:,.0f} against {result.means[1]:,.0f}, a difference of "
        f"{signed(found, '+.1f')}"
    )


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
TIME_TO_GOAL = Measure(
    name="time_to_goal",
    label="Time to goal",
    compute=_time_to_goal,
    sentence=_time_sentence,
    json=lambda found, _: (
        difference_json(found)
        | {"means": pair(found.result.means), "arrived": pair(found.result.arrived)}
    ),
    needs=lambda schedule, _: (
        None
        if schedule.stops_early or schedule.horizon > GOAL_AFTER_STEPS
        else f"a drive of more than {GOAL_AFTER_STEPS} steps, or one with `until`"
    ),
    claim=Claim(
        title="time to goal",
        words=("slower", "faster"),
        sentence="Accounts in {arm} met the goal {more} than those in {control}",
        directions=("later", "sooner"),
        size="{} steps",
        form="+.1f",
        windowed=False,
    ),
)
