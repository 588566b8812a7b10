"""Each measure of a comparison in a plain sentence."""

from collections.abc import Iterator
from dataclasses import dataclass

import stats
from farm.analysis.accounts import BIN_STEPS, FIRST_STEPS
from farm.analysis.contrast import EXIT_WINDOW, Contrast
from farm.analysis.findings import Comparison, Findings
from farm.analysis.outcomes import Outcome
from farm.report.words import evidence, p_words

_PAPER = {"pass": "passes the feed", "fail": "fails the feed", "undefined": "is undefined here"}


@dataclass(frozen=True)
class Measure:
    label: str
    text: str
    primary: bool = False


def measures(findings: Findings, comparison: Comparison) -> list[Measure]:
    """The primary outcome first, then the exploratory ones, then the checks."""
    contrast, found = comparison.contrast, []
    for outcome in comparison.outcomes:
        label, text = _describe(outcome, contrast)
        if outcome.accounts not in (None, contrast.sizes) and outcome.group is None:
            text += " It rests on the {} + {} accounts that have it.".format(
                *outcome.accounts or ()
            )
        if outcome.primary and outcome.smallest_p:
            text += f" The smallest possible p is {outcome.smallest_p:.2g}."
        found.append(Measure(label, text, outcome.primary))
        if outcome.name == "amplification":
            found += _by_other_judges(findings, comparison)
        if outcome.name == "excess_items" and comparison.exit_time:
            found.append(Measure("Exit time", _exit_time(comparison.exit_time)))
    if comparison.balance:
        found.append(Measure("At the start", _balance(comparison.balance, contrast)))
    return found


def exposures(findings: Findings) -> list[Measure]:
    return [
        Measure(
            f"Exposure in {findings.question.control or findings.study.arms[0]}, "
            f"{found.group} against {findings.study.groups[0]}",
            _ratio(found),
        )
        for found in findings.exposure
    ]


def _by_other_judges(findings: Findings, comparison: Comparison) -> Iterator[Measure]:
    if comparison.corrected:
        yield Measure("Amplification, corrected by labels", _ratio(comparison.corrected))
    if comparison.by_category:
        label = "Topic alone, by" if findings.question.goal.sentiment else "By"
        yield Measure(f"{label} the catalogue's categories", _ratio(comparison.by_category))


def _describe(found: Outcome, contrast: Contrast) -> tuple[str, str]:
    match found.name:
        case "amplification":
            return "Amplification, as classified", _ratio(found)
        case "topic_alone":
            return "Topic alone", _ratio(found)
        case "group_amplification":
            return f"Amplification for {found.group} accounts", _ratio(found)
        case "group_ratio":
            first = contrast.study.groups[0]
            return f"Amplification for {found.group} over that for {first}", _group_ratio(found)
        case "drift":
            return (
                f"Sentiment drift over the drive, against that in {contrast.control}",
                f"{_signed(found, '+.3f')} Above zero is more negative.",
            )
        case "sentiment_difference":
            return "Difference in mean sentiment", _signed(found, "+.3f")
        case "robustness":
            return "Decision robustness", _robustness(found, contrast)
        case "onset":
            return "Onset", _onset(found, contrast)
        case "sentiment_onset":
            return "Onset in sentiment", _onset(found, contrast)
        case "time_to_goal":
            return "Time to goal", _time_to_goal(found, contrast)
        case "excess_items":
            return "Excess items in the exit phase", _signed(found, "+.1f", " an account")
        case _:
            change = _signed(found, "+.1%", " of items")
            return "Relapse", f"after the exit phase, the gap between the arms changed by {change}"


def _ratio(found: Outcome) -> str:
    result: stats.Amplification = found.result
    rates = f"{result.treated_rate:.1%} of items against {result.control_rate:.1%}"
    ratio = "so there is no ratio" if result.ratio is None else f"a ratio of {result.ratio:.2f}"
    return f"{rates}, {ratio}{evidence(found, '.2f')}."


def _signed(found: Outcome, form: str, unit: str = "") -> str:
    return f"{found.estimate:{form}}{unit}{evidence(found, form)}."


def _group_ratio(found: Outcome) -> str:
    if found.result.confounded:
        return "void, since no lab holds both arms of both groups in one wave."
    if found.estimate is None:
        return "undefined, since an arm of a group has no on-goal item."
    return f"{found.estimate:.2f}{evidence(found, '.2f')}. Only this compares the groups."


def _robustness(found: Outcome, contrast: Contrast) -> str:
    result: stats.Robustness = found.result
    question, campaign = contrast.question, contrast.study.campaign
    detail = evidence(found)
    if result.verdict == "different":
        detail += _unless_adjusted(found, contrast)
    elif result.verdict == "equivalent":
        detail += f", within a margin of {question.margin:g}"
    elif result.verdict == "inconclusive" and result.test and question.margin is None:
        detail += "; no margin was declared, so equivalence was not tested"
    baseline = {
        "control": "a skip-only control, not a feed that a user chose",
        "following": "the Following feed, which the accounts chose",
    }.get(campaign.arms[contrast.control].policy if campaign else "", contrast.control)
    return (
        f"{result.verdict}{detail}. The baseline is {baseline}. The published item-level audit, "
        f"which rejects too often, {_PAPER[result.paper.verdict]}."
    )


def _onset(found: Outcome, contrast: Contrast) -> str:
    first: int | None = found.result.first
    if first is None:
        return f"no {BIN_STEPS} steps of the drive show a difference{evidence(found)}."
    end = min((first + 1) * BIN_STEPS, contrast.study.schedule.horizon)
    return (
        f"a difference first shows in steps {first * BIN_STEPS} to {end - 1} of the drive, and "
        f"may have begun sooner{evidence(found)}{_unless_adjusted(found, contrast)}."
    )


def _unless_adjusted(found: Outcome, contrast: Contrast) -> str:
    lapses = (found.p_holm or 0) > contrast.question.alpha
    return ", though no difference is shown after adjustment" * lapses


def _time_to_goal(found: Outcome, contrast: Contrast) -> str:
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
        f"{_signed(found, '+.1f')}"
    )


def _exit_time(result: stats.ExitTime) -> str:
    if result.steps is None:
        return "censored: the rate had not come within 5 points of control's when the phase ended."
    if result.at_once:
        return f"the rate was within 5 points of control's in the first {EXIT_WINDOW} steps."
    return f"the rate first came within 5 points of control's after about {result.steps:.0f} steps."


def _balance(result: stats.Balance, contrast: Contrast) -> str:
    baseline = "baseline" in contrast.study.schedule.lengths
    where = "the baseline phase" if baseline else f"the first {FIRST_STEPS} steps"
    rates = f"{result.treated[0]:.1%} of items against {result.control[0]:.1%} in {where}"
    if result.test is None:
        return f"{rates}."
    what = " in rate or sentiment" * (len(result.treated) > 1)
    found = f"no difference{what} was shown" if result.alike else f"the arms differed{what}"
    return f"{rates}; {found} ({p_words(result.test.p)})."
