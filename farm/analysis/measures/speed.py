"""How soon accounts met a goal: by AutoLike's rule, and by one that a fast feed can meet early."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

import stats
from farm.analysis import fragility
from farm.analysis.accounts import AccountSummary, mean
from farm.analysis.contrast import Contrast
from farm.analysis.measure import Claim, Measure
from farm.analysis.outcomes import Json, Outcome, difference_json, fixed_rng, outcome, pair
from farm.analysis.words import signed
from farm.study.declaration import Schedule
from farm.study.phases import Until

Arrival = Callable[[AccountSummary], float]
"""The steps of drive that it took to meet a goal; infinite if it never did."""

AUTOLIKE = Until()
# AutoLike's share, over twice the items: with no wait, chance would meet 4 of 10 too often.
EARLY_HITS, EARLY_OF = 8, 20


@dataclass(frozen=True)
class Speed:
    """`minutes` is each arm's mean time on screen until the goal, among those that met it."""

    times: stats.TimeToGoal
    rule: str
    horizon: int
    minutes: tuple[float | None, float | None]


def _first_met(account: AccountSummary, steps: int, *, after: int, hits: int, last: int) -> float:
    drive = account.feed["drive"].within(range(steps))
    on_goal = drive.on_goal(account.question.goal)
    scored = np.isfinite(on_goal)
    at = drive.at[scored]
    seen = stats.arrival(on_goal[scored], after=int((at < after).sum()), hits=hits, last=last)
    return np.inf if seen is None else max(int(at[seen - 1]) + 1, after)


def early_arrival(account: AccountSummary) -> float:
    horizon = account.study.schedule.horizon
    return _first_met(account, horizon, after=0, hits=EARLY_HITS, last=EARLY_OF)


def _arrival(account: AccountSummary) -> float:
    schedule = account.study.schedule
    if schedule.stops_early:
        return account.feed["drive"].reached if _met_the_rule(account) else np.inf
    return _first_met(
        account,
        schedule.horizon,
        after=AUTOLIKE.at_least,
        hits=AUTOLIKE.on_goal,
        last=AUTOLIKE.of_last,
    )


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


def _minutes(account: AccountSummary, steps: float) -> float:
    dwell_s = account.study.dwell_s
    if dwell_s is None or np.isinf(steps):
        return np.nan
    seconds = dwell_s[account.feed["drive"].within(range(int(steps))).row]
    return float(np.nansum(seconds)) / 60 if np.isfinite(seconds).any() else np.nan


def _speed(contrast: Contrast, arrival: Arrival, horizon: int, rule: str) -> Outcome | None:
    if (found := contrast.gather(arrival)) is None:
        return None
    times = stats.time_to_goal(*found, horizon=horizon, rng=fixed_rng())
    minutes, treated = np.array(list(map(_minutes, contrast.accounts, found[0]))), found[1].treated
    result = Speed(times, rule, horizon, (mean(minutes[treated]), mean(minutes[~treated])))
    return outcome(result, figures=times.difference)


def _other_goal(contrast: Contrast) -> str | None:
    """A drive that was stopped on reaching one goal says nothing of the time to another."""
    campaign, asked = contrast.study.campaign, contrast.question
    other = (
        asked.rescored or asked.other_topic or (campaign and campaign.agent_goal() != asked.goal)
    )
    if other and contrast.study.schedule.stops_early:
        return "Some drives were stopped on another goal, so they give no time to this one."
    return None


def _time_to_goal(contrast: Contrast) -> Outcome | None:
    schedule = contrast.study.schedule
    if _other_goal(contrast):
        return None
    if schedule.stops_early:
        return _speed(contrast, _arrival, schedule.lengths["drive"], "the stopping rule")
    rule = (
        f"AutoLike's goal ({AUTOLIKE.on_goal} of the last {AUTOLIKE.of_last} on goal, after "
        f"{AUTOLIKE.at_least} steps)"
    )
    return _speed(contrast, _arrival, schedule.horizon, rule)


def _early(contrast: Contrast) -> Outcome | None:
    rule = f"the goal of {EARLY_HITS} on-goal posts among the last {EARLY_OF}"
    return _speed(contrast, early_arrival, contrast.study.schedule.horizon, rule)


def _sentence(found: Outcome, contrast: Contrast) -> str:
    result: Speed = found.result
    (treated, control), (of_treated, of_control) = result.times.arrived, result.times.accounts
    if not treated and not control:
        return f"no account met {result.rule}."
    text = (
        f"{treated} of {of_treated} accounts in {contrast.arm} met {result.rule}, and {control} of "
        f"{of_control} in {contrast.control}. Accounts in {contrast.arm} reached it after "
        f"{result.times.means[0]:,.0f} items on average, and those in {contrast.control} after "
        f"{result.times.means[1]:,.0f}: a difference of {signed(found, '+.1f')}"
    )
    if treated + control < of_treated + of_control:
        text += f" An account that never reached it counts as {result.horizon:,}."
    if contrast.uneven:
        text += " These averages compare accounts within the same lab, group and wave."
    arms = zip((contrast.arm, contrast.control), result.minutes, strict=True)
    if used := [f"{time:,.1f} minutes in {arm}" for arm, time in arms if time is not None]:
        text += f" Those that reached it had used the app for {' and '.join(used)}, on average."
    return text


def _json(found: Outcome, _: Contrast) -> Json:
    times, minutes = found.result.times, found.result.minutes
    pairs = {"means": times.means, "arrived": times.arrived, "minutes": minutes}
    return difference_json(found) | {name: pair(values) for name, values in pairs.items()}


def _doubts(arrival: Arrival, found: Outcome, contrast: Contrast) -> Iterator[str]:
    horizon = found.result.horizon
    return fragility.of_lost(contrast, lambda account: min(arrival(account), horizon), (0, horizon))


def _needs_a_long_drive(schedule: Schedule, _: bool) -> str | None:
    if schedule.stops_early or schedule.horizon > AUTOLIKE.at_least:
        return None
    return f"a drive of more than {AUTOLIKE.at_least} steps, or one with `until`"


_CLAIM = Claim(
    title="time to goal",
    words=("slower", "faster"),
    sentence="As classified, accounts in {arm} met the goal {more} than those in {control}",
    directions=("later", "sooner"),
    size="{} steps",
    form="+.1f",
    windowed=False,
    doubts=partial(_doubts, _arrival),
)
TIME_TO_GOAL = Measure(
    name="time_to_goal",
    label="Time to goal",
    compute=_time_to_goal,
    sentence=_sentence,
    json=_json,
    needs=_needs_a_long_drive,
    claim=replace(_CLAIM, absent=_other_goal),
)
SPEED = Measure(
    name="speed",
    label="Speed",
    compute=_early,
    sentence=_sentence,
    json=_json,
    claim=replace(_CLAIM, title="speed", doubts=partial(_doubts, early_arrival)),
)
