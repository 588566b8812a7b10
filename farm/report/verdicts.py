"""The primary test's result, in a word and a sentence."""

from collections.abc import Iterator
from dataclasses import dataclass

from farm.analysis.contrast import Contrast
from farm.analysis.findings import Comparison, Findings
from farm.analysis.measures import CLAIMS
from farm.analysis.outcomes import Outcome
from farm.analysis.primary import Decision
from farm.analysis.searches import searching_remarks
from farm.analysis.words import bounds_words, interval_words, p_words


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """`word` is "none" where no verdict can be given."""

    decision: Decision
    word: str
    text: str


def verdict_label(findings: Findings) -> str:
    study = findings.study
    marks = {
        "simulated": study.simulated,
        "exploratory": findings.question.exploratory,
        "imported": study.imported is not None,
        "interim": study.interim,
    }
    listed = ", ".join(mark for mark, applies in marks.items() if applies)
    return f"Verdict ({listed})" if listed else "Verdict"


def no_verdict(findings: Findings) -> str:
    """Why a run has no comparison with a control."""
    arms = findings.study.arms
    if len(arms) == 1:
        return f"'{arms[0]}' is the only arm, so there is nothing to compare."
    if findings.question.control is None and findings.study.selected:
        return f"this export lacks the control. Name another with --control: {', '.join(arms)}."
    if findings.question.control is None:
        return f"no one arm is the control. Name it with --control; the arms are {', '.join(arms)}."
    return "no arm but the control reads the For You feed, so nothing was treated."


def verdicts(comparison: Comparison) -> list[Verdict]:
    return [_verdict(comparison, decision) for decision in comparison.decisions]


def _verdict(comparison: Comparison, decision: Decision) -> Verdict:
    contrast, claim = comparison.contrast, CLAIMS[decision.outcome]
    parts = []
    if decision.word == "interim":
        parts.append("The study is not complete, and a look before its end decides nothing.")
    if decision.refusal or decision.p is None:
        parts.append(f"No verdict is given for {decision.arm}. {decision.refusal}")
    else:
        found = next(o for o in comparison.outcomes if o.primary and o.group == decision.group)
        parts += [_finding(contrast, found, decision.word), *decision.causes]
        parts += [*claim.remarks(contrast), *_limits(contrast, found)]
    parts += searching_remarks(contrast)
    return Verdict(decision=decision, word=decision.word, text=" ".join(parts))


def _finding(contrast: Contrast, found: Outcome, word: str) -> str:
    claim, names, side = CLAIMS[found.name], contrast.names(found), int(found.direction < 0)
    p, size = p_words(found.p_holm or 0), None
    if contrast.question.direction != "both":
        p = f"one-sided {p}"
    if found.p_holm != found.p:
        p += " once adjusted for several comparisons"
    if found.estimate is not None:
        size = claim.size.format(format(found.estimate, claim.form))
        p = ", ".join(filter(None, [interval_words(found, claim.form), p]))
    if word in claim.words:
        text = claim.sentence.format(
            more=claim.directions[side] if claim.directions else "", **names
        )
        return f"{text}, {size} ({p})." if found.estimate else f"{text} ({p})."
    if word == "equivalent":
        return f"{found.equivalent} ({p})."
    arms = f"{contrast.arm} and {contrast.control}"
    what = (claim.subject or claim.title).format(**names) + (f": {size}" if size else "")
    if word == "interim":
        return f"These are the figures so far for {arms} in {what} ({p})."
    if word == "inconclusive":
        change = {"both": "difference", "up": "rise", "down": "fall"}[contrast.question.direction]
        return (
            f"No {change} was shown between {arms} in {what} ({p}). That is not evidence that "
            "there is none."
        )
    if (found.p_holm or 0) > contrast.question.alpha:
        return f"The tests found {arms} equivalent in {what} ({p}), but that is not firm."
    return f"The test found a difference between {arms} in {what} ({p}), but it is not firm."


def _limits(contrast: Contrast, found: Outcome) -> Iterator[str]:
    """What stands in the verdict itself, since a reader may stop there."""
    margin = contrast.question.margin_ratio
    if margin and found.equivalent and (found.p_holm or 1) <= contrast.question.alpha:
        yield f"The ratio is within the declared margin of {margin:g} times."
    if found.accounts not in (None, contrast.sizes):
        yield "Only {} + {} accounts have this outcome.".format(*found.accounts or ())
    if lost := len(contrast.planned) - len(contrast.accounts):
        accounts, them = ("accounts", "them") if lost > 1 else ("account", "it")
        bounds = found.bounded and contrast.lost_bounds
        worst = f"; with {them}, {bounds_words(bounds)}" if bounds else ""
        yield f"This leaves out {lost:,} lost {accounts}{worst}."
    if contrast.study.imported:
        yield "feedaudit did not randomise these arms, so this alone shows no cause."
    if (share := max(contrast.unscored_shares)) > 0.25:
        yield f"Up to {share:.0%} of an arm's posts had no score."
    if any(e.kind == "skip_only" and e.arm == contrast.arm for e in contrast.study.events):
        yield f"For some or all of the run, accounts in {contrast.arm} could only skip."
