"""The primary test's result, in a word and a sentence."""

from collections.abc import Iterator
from dataclasses import dataclass

from farm.analysis.contrast import Contrast
from farm.analysis.findings import Comparison, Findings
from farm.analysis.measures import CLAIMS
from farm.analysis.outcomes import Outcome
from farm.analysis.primary import Decision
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
        "interim": not study.finished or study.partial,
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
    arm, contrast, claim = decision.arm, comparison.contrast, CLAIMS[decision.outcome]
    if decision.refusal or decision.p is None:
        text = f"No verdict is given for {arm}. {decision.refusal}"
        return Verdict(decision=decision, word="none", text=text)
    found = next(o for o in comparison.outcomes if o.primary and o.group == decision.group)
    p = p_words(decision.p)
    if decision.p != found.p:
        p += " once adjusted for several comparisons"
    side, estimate, names = int(decision.direction < 0), decision.estimate, contrast.names(found)
    if estimate is not None and (interval := interval_words(found, claim.form)):
        p = f"{interval}, {p}"
    size = None if estimate is None else claim.size.format(format(estimate, claim.form))
    if decision.rejected:
        more = claim.directions[side] if claim.directions else ""
        word, text = claim.words[side], claim.sentence.format(more=more, **names)
        text += f", {size} ({p})." if estimate else f" ({p})."
    elif found.equivalent:
        word, text = "equivalent", f"{found.equivalent} ({p})."
    else:
        what = (claim.subject or claim.title).format(**names) + (f": {size}" if size else "")
        word = "inconclusive"
        text = (
            f"No difference was shown between {arm} and {decision.control} in {what} ({p}). That "
            "is not evidence that there is none."
        )
    text = " ".join([text, *claim.remarks(contrast), *_doubts(contrast, found)])
    return Verdict(decision=decision, word=word, text=text)


def _doubts(contrast: Contrast, found: Outcome) -> Iterator[str]:
    """What stands in the verdict itself, since a reader may stop there."""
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
