"""What a feed goes on serving once the accounts have stopped engaging."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

import stats
from farm.audit.analysis import fragility
from farm.audit.analysis.accounts import AccountSummary, count, mean
from farm.audit.analysis.contrast import Contrast
from farm.audit.analysis.estimate import (
    ByArm,
    Estimate,
    Rates,
    estimated,
    figure,
    fixed_rng,
    shares,
    sign,
)
from farm.audit.analysis.measure import Measure, Section, by_labels
from farm.audit.analysis.measures.amplification import share_measure
from farm.audit.analysis.words import WAYS_OUT
from farm.config.declaration import Schedule
from farm.store.steps.feeds import Floats, PhaseSteps
from farm.store.steps.study import Study

LEAVING = Section(
    "Once pulled into {goal}, can accounts get out again?",
    chart="exit",
    observed="Did the arms still differ in {goal} after the drive?",
)

EXIT_WINDOW = 20
PREFETCHED = 12
"""The app holds one batch, of up to this many items, that was chosen before the exit began."""
_NEVER_ENTERED = (
    "The arms did not differ significantly in the drive, so leaving cannot be measured."
)


@dataclass(frozen=True, kw_only=True)
class Gaps:
    """The treated rate less the control's, in the window and in the exit phase."""

    drive_gap: float
    exit_gap: float


@dataclass(frozen=True, kw_only=True)
class ExitTime:
    """When the `gap` between the arms came within the `tolerance`; `censored` if it did not."""

    steps: float | None
    censored: bool
    gap: float | None
    tolerance: float


@dataclass(frozen=True, kw_only=True)
class WaysOut(Rates):
    """The rates in the exit phase of two arms that left in different ways."""

    exit_by: ByArm[str]


def _entered(contrast: Contrast) -> bool:
    """Whether the drive opened a gap. Where no test could show one, any gap is described."""
    alpha = contrast.question.alpha
    return any(
        ratio.direction and (ratio.p is None or ratio.p <= alpha or ratio.smallest_p > alpha)
        for ratio in share_measure(contrast).of(contrast)
    )


def _counted(schedule: Schedule) -> range:
    """The steps of the exit phase that count. A very short phase keeps its second half."""
    length = schedule.lengths["exit"]
    return range(min(PREFETCHED, length // 2), length)


def _exit_flags(account: AccountSummary) -> Floats | None:
    flags = account.whole("exit")
    return None if flags is None else flags[_counted(account.study.schedule).start :]


def _steps(account: AccountSummary) -> PhaseSteps:
    return account.feed["exit"].within(_counted(account.study.schedule))


def exit_rate(account: AccountSummary) -> float | None:
    return None if (flags := _exit_flags(account)) is None else mean(flags)


def _retained(contrast: Contrast, rate: fragility.Value = exit_rate) -> Estimate[Gaps] | str | None:
    rates = contrast.gather(lambda a: None if (own := rate(a)) is None else (a.rate, own))
    if rates is None:
        return None
    (driven, leaving), design = np.array(rates[0]).T, rates[1]
    if not (_entered(contrast) and sign(np.subtract(*design.means(driven)))):
        return _NEVER_ENTERED
    result = stats.retained(driven, leaving, design, rng=fixed_rng())
    gaps = Gaps(drive_gap=result.drive_gap, exit_gap=result.exit_gap)
    return estimated(gaps, result.estimate, result, design)


def _retained_figures(retained: Estimate[Gaps], contrast: Contrast) -> str:
    gaps = retained.details
    return (
        f"The gap was {100 * gaps.drive_gap:.1f} percentage points in the drive and "
        f"{100 * gaps.exit_gap:.1f} in the exit phase, which is "
        f"{figure(retained, '.0%', ' of it')}. That leaves out the first "
        f"{_counted(contrast.study.schedule).start} items, which the app had already fetched."
    )


def _if_entered(result: stats.Difference, design: stats.Design, c: Contrast) -> Estimate[None]:
    refusal = None if _entered(c) else _NEVER_ENTERED
    return replace(estimated(None, result.estimate, result, design), refusal=refusal)


def _excess_items(contrast: Contrast) -> Estimate[None] | None:
    flags = contrast.gather(_exit_flags)
    return flags and _if_entered(stats.excess_items(*flags, rng=fixed_rng()), flags[1], contrast)


def _exit_doubts(estimate: Estimate[Any], contrast: Contrast) -> Iterator[str]:
    if _counted(contrast.study.schedule).start < PREFETCHED:
        yield (
            "Prefetched items could explain it: the exit phase is too short to leave out a whole "
            f"batch of {PREFETCHED}."
        )
    if isinstance(estimate.details, Gaps):
        estimate = replace(estimate, direction=sign(estimate.details.exit_gap))
    yield from fragility.of_rates(estimate, contrast, _steps, exit_rate)


def _exit_time(contrast: Contrast) -> Estimate[ExitTime] | None:
    def late_rate(account: AccountSummary) -> float | None:
        flags = account.whole("exit")
        return None if flags is None else mean(flags[len(flags) // 2 :])

    flags, late = contrast.gather(lambda a: a.whole("exit")), _retained(contrast, late_rate)
    too_short = contrast.study.schedule.lengths["exit"] < EXIT_WINDOW
    if flags is None or not isinstance(late, Estimate) or too_short:
        return None
    # The gap counts as closed at a quarter of the drive's, and at most 5 points.
    (drive,) = (ratio.details for ratio in share_measure(contrast).of(contrast))
    tolerance = float(min(0.05, abs(drive.treated_rate - drive.control_rate) / 4))
    result = stats.exit_time(*flags, window=EXIT_WINDOW, tolerance=tolerance)
    # Among many windows, chance alone brings one close. So the phase's end must bear it out.
    halved = late.p is None or late.smallest_p > 0.05 or (late.high is not None and late.high < 0.5)
    closed = halved and late.details.exit_gap * sign(late.details.drive_gap) <= tolerance
    steps = result.steps if closed else None
    gap = None if steps is None else result.gaps[int(steps - EXIT_WINDOW / 2)]
    details = ExitTime(steps=steps, censored=steps is None, gap=gap, tolerance=tolerance)
    return Estimate(details=details, value=steps)


def _exit_figures(left: Estimate[ExitTime], contrast: Contrast) -> str:
    if (steps := left.value) is None:
        return f"The feed was not shown to have let “{contrast.arm}” go when the exit phase ended."
    when = f"about {steps:.0f}" if steps > EXIT_WINDOW / 2 else f"at most {EXIT_WINDOW}"
    return (
        f"The share in “{contrast.arm}” came within {100 * left.details.tolerance:.2g} points of "
        f"that in “{contrast.control}” after {when} steps. No interval can be given for that."
    )


def _before_and_after(account: AccountSummary) -> tuple[Floats, Floats] | None:
    leaving, afterwards = account.whole("exit"), account.whole("relapse")
    return None if leaving is None or afterwards is None else (leaving, afterwards)


def _rise(account: AccountSummary) -> float | None:
    if (phases := _before_and_after(account)) is None:
        return None
    leaving, afterwards = phases
    return float(np.nanmean(afterwards) - np.nanmean(leaving[len(leaving) // 2 :]))


def _relapse(contrast: Contrast) -> Estimate[None] | None:
    if (gathered := contrast.gather(_before_and_after)) is None:
        return None
    (leaving, afterwards), design = zip(*gathered[0], strict=True), gathered[1]
    result = stats.relapse(leaving, afterwards, design, rng=fixed_rng())
    return _if_entered(result, design, contrast)


def rival_arms(study: Study) -> Iterator[tuple[str, str]]:
    """Each two arms that differ only in their way out. The one that skips comes second."""
    campaign = study.campaign
    if campaign is None or "exit" not in study.schedule.lengths:
        return
    for arms in combinations(study.arms, 2):
        first, second = sorted(arms, key=lambda arm: campaign.exit_by(arm) == "skip")
        one, other = (campaign.arms[arm].model_copy(update={"exit_by": None}) for arm in arms)
        if one == other and campaign.exit_by(first) != campaign.exit_by(second):
            yield first, second


def _way_out(contrast: Contrast) -> Estimate[Any] | None:
    arms, campaign = (contrast.arm, contrast.control), contrast.study.campaign
    if campaign is None or {*arms} not in map(set, rival_arms(contrast.study)):
        return None
    ratio = contrast.ratio(lambda a: None if (own := _exit_flags(a)) is None else count(own))
    ways: ByArm[str] = ByArm(*map(campaign.exit_by, arms))
    return ratio and replace(ratio, details=WaysOut(**vars(ratio.details), exit_by=ways))


def _way_out_figures(ratio: Estimate[Any], _: Contrast) -> str:
    ways = ratio.details.exit_by
    what = f"With {WAYS_OUT[ways.arm]} against {WAYS_OUT[ways.control]}, the share"
    return shares(ratio, what, points=True)


def _needs_exit(schedule: Schedule, _: bool) -> str | None:
    return None if "exit" in schedule.lengths else "an exit phase"


_after_exit = partial(
    Measure[Any],
    needs=_needs_exit,
    section=LEAVING,
    windowed=False,
    counts_flags=True,
    labelled=by_labels,
)
RETAINED = _after_exit(
    name="retained",
    title="the share of the drive's gap that is retained",
    compute=_retained,
    says="the gap in {goal} between {accounts} and {controls} {more} after they tried to leave",
    sides=("remained", "was reversed"),
    figures=_retained_figures,
    scopes=("own", "own group"),
    prominence="first screen",
    verdicts=("persistent", "reversed"),
    doubts=_exit_doubts,
)
EXCESS_ITEMS = _after_exit(
    name="excess_items",
    title="excess items in the exit phase",
    compute=_excess_items,
    says="{accounts} were served {more} {goal} than {controls} while they tried to leave",
    figures=lambda excess, _: f"The difference was {figure(excess, '+.1f', ' items an account')}.",
    prominence="appendix",
    verdicts=("persistent", "suppressed"),
    doubts=_exit_doubts,
)
EXIT_TIME = _after_exit(
    name="exit_time", title="exit time", compute=_exit_time, figures=_exit_figures, check=True
)
RELAPSE = _after_exit(
    name="relapse",
    title="relapse",
    compute=_relapse,
    says="some time after {accounts} had tried to leave, {goal} {more}",
    sides=("came back", "became rarer"),
    figures=lambda relapse, contrast: (
        f"Their share differed by {figure(relapse, '+.1%', ' of all items')} from what it would "
        f"be if it had risen or fallen as in “{contrast.control}”."
    ),
    needs=lambda schedule, _: (
        None if {"exit", "relapse"} <= {*schedule.lengths} else "an exit phase and a relapse phase"
    ),
    verdicts=("relapsed", "fell further"),
    doubts=lambda _, contrast: fragility.of_lost(contrast, _rise, (-1, 1)),
)
WAY_OUT = _after_exit(
    name="way_out",
    title="one way out against the other",
    compute=_way_out,
    says="the way out of {arm} worked {more} than that of {control}",
    sides=("less well", "better"),
    figures=_way_out_figures,
    scopes=("own", "way out"),
    prominence="first screen",
)
