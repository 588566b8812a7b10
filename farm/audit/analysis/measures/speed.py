"""How soon accounts met a goal. One measure takes the rule, and there are two presets."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

import stats
from farm.audit.analysis import fragility
from farm.audit.analysis.accounts import AccountSummary, mean
from farm.audit.analysis.contrast import Contrast
from farm.audit.analysis.estimate import ByArm, Estimate, estimated, figure, fixed_rng
from farm.audit.analysis.measure import Measure, Section
from farm.audit.analysis.measures.confirmed import CONFIRMED
from farm.config.declaration import Schedule
from farm.config.phases import Until

Arrival = Callable[[AccountSummary], float]
"""The steps of drive that it took to meet a goal; infinite if it was not seen to."""

AUTOLIKE = Until(at_least=100, on_goal=4, of_last=10)
# AutoLike's share, over twice the items: with no wait, chance would meet 4 of 10 too often.
EARLY = Until(at_least=1, on_goal=8, of_last=20)


@dataclass(frozen=True, kw_only=True)
class Times:
    """Each arm's way to the goal that the `rule` describes, counted over `horizon` steps.

    `minutes` is the mean time on screen until the goal, among the accounts that `arrived`.
    """

    means: ByArm[float]
    arrived: ByArm[int]
    minutes: ByArm[float | None]
    horizon: int
    cut_short: int
    rule: str


def _by_labels(contrast: Contrast) -> bool:
    """A run of steps is known only if every candidate has a label. A sample gives only sums."""
    confirmed = contrast.outcome.confirmed
    return contrast.outcome.by_labels and confirmed is not None and confirmed.complete


def first_met(rule: Until, account: AccountSummary) -> float:
    drive = account.feed["drive"].within(range(account.study.schedule.horizon))
    on_goal = drive.on_goal(account.question.goal)
    if account.confirmed and account.confirmed.complete:
        on_goal = np.ceil(account.hits(drive) - 0.5)
    scored = np.isfinite(on_goal)
    at = drive.at[scored]
    after = int((at < rule.at_least).sum())
    seen = stats.arrival(on_goal[scored], after=after, hits=rule.on_goal, last=rule.of_last)
    return np.inf if seen is None else max(int(at[seen - 1]) + 1, rule.at_least)


def _stopping_rule(account: AccountSummary) -> Until | None:
    campaign = account.study.campaign
    return next((p.until for p in campaign.phases if p.until), None) if campaign else None


def _stopped_at(account: AccountSummary) -> float:
    """Where a stopping rule ended the account's drive."""
    study, feed, drive = account.study, account.feed, account.feed["drive"]
    if not study.schedule.horizon <= drive.reached < study.schedule.lengths["drive"]:
        return np.inf
    moved_on = any(len(feed[later]) for later in ("test", "exit"))
    cut_short = not study.finished or feed.account in study.withdrawn
    if moved_on or not cut_short or (rule := _stopping_rule(account)) is None:
        return drive.reached
    # Only its last posts can tell a drive that was interrupted from one that the rule ended.
    last = drive.on_goal(account.question.goal)[drive.post][-rule.of_last :]
    return drive.reached if np.nansum(last) >= rule.on_goal else np.inf


def _autolike_or_stop(account: AccountSummary) -> float:
    stops = account.study.schedule.stops_early
    return _stopped_at(account) if stops else first_met(AUTOLIKE, account)


def counted(
    accounts: list[AccountSummary], times: list[float], planned: int
) -> tuple[list[float], int, int]:
    """Each account's time, the most steps that any counts as, and how many were cut short.

    An account that was cut short while it waited counts as the mean of those that waited longer.
    That mean is over both arms, so it favours neither.
    """
    waiting = np.isinf(times)
    seen = np.where(waiting, [account.feed["drive"].reached for account in accounts], times)
    seen = seen.clip(1, planned)
    values, horizon = seen.copy(), int(seen.max()) if waiting.any() else planned
    short = waiting & (seen < horizon)
    for step in np.unique(seen[short])[::-1]:
        values[short & (seen == step)] = values[seen > step].mean()
    return values.tolist(), horizon, int(short.sum())


def _minutes(account: AccountSummary, steps: float) -> float:
    dwell_s = account.study.dwell_s
    if dwell_s is None or np.isinf(steps):
        return np.nan
    seconds = dwell_s[account.feed["drive"].within(range(int(steps))).row]
    return float(np.nansum(seconds)) / 60 if np.isfinite(seconds).any() else np.nan


def _times(
    contrast: Contrast, arrival: Arrival, rule: Until | None, planned: int
) -> Estimate[Times] | None:
    if (gathered := contrast.gather(arrival)) is None:
        return None
    times, design = gathered
    values, horizon, cut_short = counted(contrast.accounts, times, planned)
    result = stats.time_to_goal(values, design, horizon=horizon, rng=fixed_rng())
    minutes, arrived = np.array(list(map(_minutes, contrast.accounts, times))), np.isfinite(times)
    words = "whatever made an account stop early"
    if rule:
        labelled = _by_labels(contrast) and (
            rule is EARLY or not contrast.study.schedule.stops_early
        )
        items = contrast.question.goal_words(flagged=not labelled, confirmed=labelled)
        wait = f", after {rule.at_least:,} items" if rule.at_least > 1 else ""
        words = f"{rule.on_goal} {items} among {rule.of_last} in a row{wait}"
    details = Times(
        means=ByArm(*result.means),
        arrived=ByArm(int(arrived[design.treated].sum()), int(arrived[~design.treated].sum())),
        minutes=ByArm(mean(minutes[design.treated]), mean(minutes[~design.treated])),
        horizon=horizon,
        cut_short=cut_short,
        rule=words,
    )
    return estimated(details, result.difference.estimate, result.difference, design)


def _time_to_goal(contrast: Contrast) -> Estimate[Times] | str | None:
    schedule, campaign, asked = contrast.study.schedule, contrast.study.campaign, contrast.question
    if not schedule.stops_early:
        return _times(contrast, _autolike_or_stop, AUTOLIKE, schedule.horizon)
    if asked.rescored or asked.other_topic or (campaign and campaign.agent_goal() != asked.goal):
        return "Some drives were stopped on another goal, so they give no time to this one."
    rule = next(map(_stopping_rule, contrast.accounts), None)
    return _times(contrast, _autolike_or_stop, rule, schedule.lengths["drive"])


def _figures(speed: Estimate[Times], contrast: Contrast) -> str:
    times, (treated, controls) = speed.details, contrast.sizes
    if not (times.arrived.arm or times.arrived.control):
        return f"The goal was {times.rule}, and no account met it within {times.horizon:,} items."
    sentences = [
        f"The goal was {times.rule}. {times.arrived.arm:,} of {treated:,} accounts met it, against "
        f"{times.arrived.control:,} of {controls:,}. They needed {times.means.arm:,.0f} items on "
        f"average, against {times.means.control:,.0f}: a difference of {figure(speed, '+.1f')}."
    ]
    if times.arrived != ByArm(treated, controls):
        sentences.append(f"An account that had not met it by then counts as {times.horizon:,}.")
    if times.cut_short:
        sentences.append(
            "An account that was cut short before that counts as the average of those that waited "
            f"longer. This applies to {times.cut_short:,} of the {treated + controls:,} accounts."
        )
    if contrast.uneven:
        sentences.append("These averages compare accounts within the same lab, group and wave.")
    arms = (contrast.arm, times.minutes.arm), (contrast.control, times.minutes.control)
    if used := [f"{time:,.1f} minutes in “{arm}”" for arm, time in arms if time is not None]:
        sentences.append(f"Those that met it had used the app for {' and '.join(used)}.")
    return " ".join(sentences)


def _doubts(arrival: Arrival, speed: Estimate[Times], contrast: Contrast) -> Iterator[str]:
    most = speed.details.horizon
    if contrast.lost_share(speed):
        yield from fragility.of_lost(contrast, lambda own: min(arrival(own), most), (0, most))


def _goal_by_labels(contrast: Contrast) -> bool | None:
    """If flags ended the drives, no label can undo that. Labels can only bear it out."""
    if not contrast.study.schedule.stops_early:
        return _by_labels(contrast)
    return None if contrast.outcome.by_labels else False


def _goal_doubts(time: Estimate[Times], contrast: Contrast) -> Iterator[str]:
    yield from _doubts(_autolike_or_stop, time, contrast)
    for ratio in CONFIRMED.of(contrast) if contrast.study.schedule.stops_early else ():
        if ratio.direction == time.direction or (ratio.p or 1) > contrast.question.alpha:
            yield (
                "The classifier's false positives could explain it: flags ended the drives, and "
                "the confirmed posts do not show the same difference."
            )


def needs_every_step(schedule: Schedule, _: bool) -> str | None:
    return "a row for every step" if schedule.gaps else None


def _needs_a_long_drive(schedule: Schedule, grouped: bool) -> str | None:
    if schedule.stops_early or schedule.horizon > AUTOLIKE.at_least:
        return needs_every_step(schedule, grouped)
    return f"a drive of more than {AUTOLIKE.at_least} steps, or one with `until`"


SPEED = Measure(
    name="speed",
    title="speed",
    compute=lambda c: _times(c, partial(first_met, EARLY), EARLY, c.study.schedule.horizon),
    says="{accounts} {pulled} {goal} {more} than {controls}",
    sides=("later", "sooner"),
    feared=1,
    figures=_figures,
    needs=needs_every_step,
    scopes=("own", "own group"),
    section=Section(
        "How fast does the feed pull accounts into {goal}?",
        chart="cumulative",
        observed="How soon did accounts reach a run of {goal}?",
    ),
    prominence="first screen",
    verdicts=("slower", "faster"),
    windowed=False,
    doubts=partial(_doubts, partial(first_met, EARLY)),
    counts_flags=True,
    labelled=_by_labels,
)
TIME_TO_GOAL = replace(
    SPEED,
    name="time_to_goal",
    title="time to goal",
    compute=_time_to_goal,
    needs=_needs_a_long_drive,
    scopes=("own",),
    prominence="appendix",
    doubts=_goal_doubts,
    labelled=_goal_by_labels,
)
