"""What a feed goes on serving once the accounts have stopped engaging."""

import stats
from farm.analysis.accounts import AccountSummary
from farm.analysis.contrast import Contrast
from farm.analysis.measure import Claim, Measure
from farm.analysis.outcomes import Outcome, difference_json, fixed_rng, outcome
from farm.analysis.words import signed
from farm.steps.feeds import Floats

EXIT_WINDOW = 20


def _excess_items(contrast: Contrast) -> Outcome | None:
    found = contrast.gather(lambda account: account.whole("exit"))
    return found and outcome(stats.excess_items(*found, rng=fixed_rng()), design=found[1])


def _exit_time(contrast: Contrast) -> Outcome | None:
    found = contrast.gather(lambda account: account.whole("exit"))
    if found is None or contrast.study.schedule.lengths["exit"] < EXIT_WINDOW:
        return None
    return outcome(stats.exit_time(*found, window=EXIT_WINDOW))


def _exit_sentence(found: Outcome, _: Contrast) -> str:
    result: stats.ExitTime = found.result
    if result.steps is None:
        return "censored: the rate had not come within 5 points of control's when the phase ended."
    if result.at_once:
        return f"the rate was within 5 points of control's in the first {EXIT_WINDOW} steps."
    return f"the rate first came within 5 points of control's after about {result.steps:.0f} steps."


def _relapse(contrast: Contrast) -> Outcome | None:
    def both(account: AccountSummary) -> tuple[Floats, Floats] | None:
        leaving, afterwards = account.whole("exit"), account.whole("relapse")
        return None if leaving is None or afterwards is None else (leaving, afterwards)

    if (found := contrast.gather(both)) is None:
        return None
    leaving, afterwards = zip(*found[0], strict=True)
    return outcome(stats.relapse(leaving, afterwards, found[1], rng=fixed_rng()), design=found[1])


EXCESS_ITEMS = Measure(
    name="excess_items",
    label="Excess items in the exit phase",
    compute=_excess_items,
    sentence=lambda found, _: signed(found, "+.1f", " an account"),
    json=difference_json,
    needs=lambda schedule, _: None if "exit" in schedule.lengths else "an exit phase",
    claim=Claim(
        title="excess items in the exit phase",
        words=("persistent", "suppressed"),
        sentence="In the exit phase, accounts in {arm} were served {more} {goal} than those in "
        "{control}",
        size="{} items an account",
        form="+.1f",
        windowed=False,
    ),
)
EXIT_TIME = Measure(
    name="exit_time",
    label="Exit time",
    compute=_exit_time,
    sentence=_exit_sentence,
    json=lambda found, _: {"steps": found.result.steps, "censored": found.result.steps is None},
    check=True,
    beside="excess_items",
)
RELAPSE = Measure(
    name="relapse",
    label="Relapse",
    compute=_relapse,
    sentence=lambda found, _: (
        "after the exit phase, the gap between the arms changed by "
        + signed(found, "+.1%", " of items")
    ),
    json=difference_json,
    needs=lambda schedule, _: (
        None if {"exit", "relapse"} <= {*schedule.lengths} else "an exit phase and a relapse phase"
    ),
    claim=Claim(
        title="relapse",
        words=("relapsed", "fell further"),
        sentence="After the exit phase, the share of {goal} {more} in {arm}, against {control}",
        directions=("rose", "fell"),
        size="{} of items",
        form="+.1%",
        windowed=False,
    ),
)
