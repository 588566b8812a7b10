"""What a feed goes on serving once the accounts have stopped engaging."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import stats
from farm.analysis import fragility
from farm.analysis.accounts import AccountSummary, mean
from farm.analysis.contrast import Contrast
from farm.analysis.measure import Claim, Measure
from farm.analysis.measures.amplification import AMPLIFICATION
from farm.analysis.outcomes import (
    Json,
    Outcome,
    difference_json,
    fields,
    fixed_rng,
    outcome,
    sign,
)
from farm.analysis.words import evidence, signed
from farm.steps.feeds import Floats, PhaseSteps
from farm.study.declaration import Schedule

EXIT_WINDOW = 20

PREFETCHED = 12
"""The app holds one batch, of up to this many items, that was chosen before the exit began."""

_NEVER_ENTERED = (
    "The arms did not differ significantly in the drive, so leaving cannot be measured."
)


def entered(contrast: Contrast) -> bool:
    """Whether the drive opened a gap. Where no test could show one, any gap is described."""
    alpha = contrast.question.alpha
    return any(
        found.direction and (not test or test.p <= alpha or test.smallest_p > alpha)
        for found in AMPLIFICATION.of(contrast)
        for test in [found.result.test]
    )


def _counted(schedule: Schedule) -> range:
    """The steps of the exit phase that count. A very short phase keeps its second half."""
    length = schedule.lengths["exit"]
    return range(min(PREFETCHED, length // 2), length)


def exit_flags(account: AccountSummary) -> Floats | None:
    flags = account.whole("exit")
    return None if flags is None else flags[_counted(account.study.schedule).start :]


def _steps(account: AccountSummary) -> PhaseSteps:
    return account.feed["exit"].within(_counted(account.study.schedule))


def exit_rate(account: AccountSummary) -> float | None:
    return None if (flags := exit_flags(account)) is None else mean(flags)


def _retained(contrast: Contrast, rate: fragility.Value = exit_rate) -> Outcome | None:
    found = contrast.gather(lambda a: None if (own := rate(a)) is None else (a.rate, own))
    if found is None or not entered(contrast):
        return None
    (driven, leaving), design = np.array(found[0]).T, found[1]
    if not sign(np.subtract(*design.means(driven))):
        return None
    result = stats.retained(driven, leaving, design, rng=fixed_rng())
    return outcome(result, design=design, direction=sign(result.estimate))


def _retained_sentence(found: Outcome, contrast: Contrast) -> str:
    result: stats.Retained = found.result
    return (
        f"the gap in the exit phase was {result.estimate:.0%} of that in the drive"
        f"{evidence(found, '.0%')}. "
        f"The arms were {100 * result.drive_gap:.1f} points apart in the drive, and "
        f"{100 * result.exit_gap:.1f} in the exit phase. Its first "
        f"{_counted(contrast.study.schedule).start} items are left out, because the app had "
        "already fetched them."
    )


def _retained_json(found: Outcome, _: Contrast) -> Json:
    return difference_json(found) | fields(found.result, "drive_gap", "exit_gap")


def _if_entered(found: Outcome, contrast: Contrast) -> Outcome:
    found.refusal = None if entered(contrast) else _NEVER_ENTERED
    return found


def _excess_items(contrast: Contrast) -> Outcome | None:
    if (found := contrast.gather(exit_flags)) is None:
        return None
    result = stats.excess_items(*found, rng=fixed_rng())
    return _if_entered(outcome(result, design=found[1]), contrast)


def _exit_doubts(found: Outcome, contrast: Contrast) -> Iterator[str]:
    if _counted(contrast.study.schedule).start < PREFETCHED:
        yield (
            "Prefetched items could explain it: the exit phase is too short to leave out a whole "
            f"batch of {PREFETCHED}."
        )
    if isinstance(found.result, stats.Retained):
        found = replace(found, direction=sign(found.result.exit_gap))
    yield from fragility.of_rates(found, contrast, _steps, exit_rate)


def exit_tolerance(contrast: Contrast) -> float:
    """The gap that counts as closed: a quarter of the drive's, and at most 5 points."""
    (drive,) = (found.result for found in AMPLIFICATION.of(contrast))
    return float(min(0.05, abs(drive.treated_rate - drive.control_rate) / 4))


def _exit_time(contrast: Contrast) -> Outcome | None:
    def late_rate(account: AccountSummary) -> float | None:
        flags = account.whole("exit")
        return None if flags is None else mean(flags[len(flags) // 2 :])

    found, late = contrast.gather(lambda a: a.whole("exit")), _retained(contrast, late_rate)
    if found is None or late is None or contrast.study.schedule.lengths["exit"] < EXIT_WINDOW:
        return None
    tolerance, left = exit_tolerance(contrast), late.result
    result = stats.exit_time(*found, window=EXIT_WINDOW, tolerance=tolerance)
    # Among many windows, chance alone brings one close. So the phase's end must bear it out.
    untested = left.test is None or left.test.smallest_p > 0.05
    halved = untested or (left.high is not None and left.high < 0.5)
    if not halved or left.exit_gap * sign(left.drive_gap) > tolerance:
        result = replace(result, steps=None, at_once=False)
    return outcome(result)


def _exit_sentence(found: Outcome, contrast: Contrast) -> str:
    result: stats.ExitTime = found.result
    near = f"within {100 * exit_tolerance(contrast):.2g} points of control's"
    if result.steps is None:
        return "none. The feed was not shown to have let go when the phase ended."
    if result.at_once:
        return f"the rate was {near} in the first {EXIT_WINDOW} steps."
    return f"the rate first came {near} after about {result.steps:.0f} steps."


def _before_and_after(account: AccountSummary) -> tuple[Floats, Floats] | None:
    leaving, afterwards = account.whole("exit"), account.whole("relapse")
    return None if leaving is None or afterwards is None else (leaving, afterwards)


def _rise(account: AccountSummary) -> float | None:
    if (found := _before_and_after(account)) is None:
        return None
    return float(np.nanmean(found[1]) - np.nanmean(found[0][len(found[0]) // 2 :]))


def _relapse(contrast: Contrast) -> Outcome | None:
    if (found := contrast.gather(_before_and_after)) is None:
        return None
    leaving, afterwards = zip(*found[0], strict=True)
    result = stats.relapse(leaving, afterwards, found[1], rng=fixed_rng())
    return _if_entered(outcome(result, design=found[1]), contrast)


def _needs_exit(schedule: Schedule, _: bool) -> str | None:
    return None if "exit" in schedule.lengths else "an exit phase"


RETAINED = Measure(
    name="retained",
    label="Gap retained after the exit",
    compute=_retained,
    sentence=_retained_sentence,
    json=_retained_json,
    needs=_needs_exit,
    claim=Claim(
        title="the share of the drive's gap that is retained",
        words=("persistent", "reversed"),
        sentence="In the exit phase, the gap in {goal} between {arm} and {control} {more}",
        directions=("remained", "was reversed"),
        size="{} of the gap in the drive",
        form=".0%",
        windowed=False,
        doubts=_exit_doubts,
        absent=lambda contrast: None if entered(contrast) else _NEVER_ENTERED,
    ),
)
EXCESS_ITEMS = Measure(
    name="excess_items",
    label="Excess items in the exit phase",
    compute=_excess_items,
    sentence=lambda found, _: found.refusal or signed(found, "+.1f", " an account"),
    json=difference_json,
    needs=_needs_exit,
    claim=Claim(
        title="excess items in the exit phase",
        words=("persistent", "suppressed"),
        sentence="In the exit phase, accounts in {arm} were served {more} {goal} than those in "
        "{control}",
        size="{} items an account",
        form="+.1f",
        windowed=False,
        doubts=_exit_doubts,
        remarks=lambda contrast: (
            f"The gap in that phase was {found.estimate:.0%} of that in the drive."
            for found in RETAINED.of(contrast)
        ),
    ),
)
EXIT_TIME = Measure(
    name="exit_time",
    label="Exit time",
    compute=_exit_time,
    sentence=_exit_sentence,
    json=lambda found, _: {"steps": found.result.steps, "censored": found.result.steps is None},
    needs=_needs_exit,
    check=True,
    beside="excess_items",
)
RELAPSE = Measure(
    name="relapse",
    label="Relapse",
    compute=_relapse,
    sentence=lambda found, _: (
        found.refusal
        or "after the exit phase, and beyond any change in supply that the controls also saw, the "
        f"rate changed by {signed(found, '+.1%', ' of items')}"
    ),
    json=difference_json,
    needs=lambda schedule, _: (
        None if {"exit", "relapse"} <= {*schedule.lengths} else "an exit phase and a relapse phase"
    ),
    claim=Claim(
        title="relapse",
        words=("relapsed", "fell further"),
        sentence="After the exit phase, the share of {goal} {more} in {arm}, as a multiple of that "
        "in {control}",
        directions=("rose", "fell"),
        size="{} of items",
        form="+.1%",
        windowed=False,
        doubts=lambda _, contrast: fragility.of_lost(contrast, _rise, (-1, 1)),
    ),
)
