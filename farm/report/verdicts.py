"""The primary test's result, in a word and a sentence."""

from dataclasses import dataclass

from farm.analysis.findings import Comparison, Findings
from farm.analysis.outcomes import Outcome
from farm.analysis.primary import Decision
from farm.report.words import bounds_words, evidence, goal_words, interval_words, p_words
from farm.study.declaration import OUTCOMES

# The word for each direction, the sentence, and the form of its figures.
_FOUND = {
    "amplification": (
        ("amplified", "suppressed"),
        ("more", "fewer"),
        "Accounts in {arm} were served {more} {goal} than those in {control}",
    ),
    "drift": (
        ("drifted", "drifted"),
        ("negative", "positive"),
        "Feeds in {arm} grew more {more} over the drive than those in {control}",
    ),
    "sentiment_difference": (
        ("more negative", "more positive"),
        ("negative", "positive"),
        "Feeds in {arm} were more {more} than those in {control}",
    ),
    "robustness": (
        ("different", "different"),
        ("", ""),
        "The scores of the feeds in {arm} differ from those in {control}",
    ),
    "time_to_goal": (
        ("slower", "faster"),
        ("later", "sooner"),
        "Accounts in {arm} met the goal {more} than those in {control}",
    ),
    "excess_items": (
        ("persistent", "suppressed"),
        ("more", "fewer"),
        "In the exit phase, accounts in {arm} were served {more} {goal} than those in {control}",
    ),
    "relapse": (
        ("relapsed", "fell further"),
        ("rose", "fell"),
        "After the exit phase, the share of {goal} {more} in {arm}, against {control}",
    ),
    "group_ratio": (
        ("groups differ", "groups differ"),
        ("more", "less"),
        "In {arm} against {control}, {goal} were amplified {more} for {group} accounts than for "
        "{first} accounts",
    ),
}
_SIZES = {
    "amplification": (".2f", "{} times the rate as classified"),
    "group_ratio": (".2f", "{} times as much"),
    "drift": ("+.3f", "{} on a scale of 0 to 1"),
    "sentiment_difference": ("+.3f", "{} on a scale of 0 to 1"),
    "time_to_goal": ("+.1f", "{} steps"),
    "excess_items": ("+.1f", "{} items an account"),
    "relapse": ("+.1%", "{} of items"),
}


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


def verdicts(findings: Findings, comparison: Comparison) -> list[Verdict]:
    return [_verdict(findings, comparison, decision) for decision in comparison.decisions]


def _verdict(findings: Findings, comparison: Comparison, decision: Decision) -> Verdict:
    arm, control, name = decision.arm, decision.control, decision.outcome
    if decision.refusal or decision.p is None:
        text = f"No verdict is given for {arm}. {decision.refusal}"
        return Verdict(decision=decision, word="none", text=text)
    found = next(o for o in comparison.outcomes if o.primary and o.group == decision.group)
    p = p_words(decision.p) + " once adjusted for several comparisons" * (decision.p != found.p)
    form, size = _SIZES.get(name, ("", ""))
    side, estimate = int(decision.direction < 0), decision.estimate
    # Pooled over labs that hold the arms in unequal shares, a ratio can point the other way.
    if decision.rejected and name == "amplification" and estimate and (estimate < 1) != side:
        estimate = None
    if estimate is not None and (interval := interval_words(found, form)):
        p = f"{interval}, {p}"
    goal, doubt = goal_words(findings.question), _doubt(findings, comparison, found)
    if not decision.rejected:
        if name == "robustness" and found.result.verdict == "equivalent":
            text = (
                f"The mean scores in {arm} are within {findings.question.margin:g} of those in "
                f"{control}, and no other difference was shown ({p})."
            )
            return Verdict(decision=decision, word="equivalent", text=text + doubt)
        what = (
            goal if name == "amplification" else OUTCOMES[name].removeprefix("the difference in ")
        )
        if decision.group:
            what += f" ({decision.group} to {findings.study.groups[0]})"
        if estimate is not None:
            what += f": {size.format(format(estimate, form))}"
        text = (
            f"No difference was shown between {arm} and {control} in {what} ({p}). That is not "
            "evidence that there is none."
        )
        return Verdict(decision=decision, word="inconclusive", text=text + doubt)

    words, directions, sentence = _FOUND[name]
    first = next(iter(findings.study.groups), "")
    text = sentence.format(
        arm=arm,
        control=control,
        goal=goal,
        more=directions[side],
        group=decision.group,
        first=first,
    )
    if estimate:
        text += f", {size.format(format(estimate, form))}"
    return Verdict(decision=decision, word=words[side], text=f"{text} ({p}).{doubt}")


def _doubt(findings: Findings, comparison: Comparison, found: Outcome) -> str:
    """What stands in the verdict itself, since a reader may stop there."""
    contrast = comparison.contrast
    text = ""
    if found.name == "amplification" and (corrected := comparison.corrected):
        ratio = "undefined" if corrected.estimate is None else f"{corrected.estimate:.2f}"
        labels = findings.trust.labels
        whose = "a model's " if labels and labels.model_labelled else ""
        text += f" Corrected by {whose}labels, the ratio is {ratio}{evidence(corrected, '.2f')}."
    if found.name == "amplification" and contrast.uneven:
        text += " Labs, groups or waves hold the arms in unequal shares, which can skew the ratio."
    if found.accounts not in (None, contrast.sizes):
        text += " Only {} + {} accounts have this outcome.".format(*found.accounts or ())
    if lost := len(contrast.planned) - len(contrast.accounts):
        text += f" This leaves out {lost:,} lost account{'s' * (lost > 1)}"
        if contrast.question.primary == "amplification" and contrast.lost_bounds:
            text += f"; with {'them' if lost > 1 else 'it'}, {bounds_words(contrast.lost_bounds)}"
        text += "."
    if contrast.study.imported:
        text += " feedaudit did not randomise these arms, so this alone shows no cause."
    if (share := max(contrast.unscored_shares)) > 0.25:
        text += f" Up to {share:.0%} of an arm's posts had no score."
    if any(e.kind == "skip_only" and e.arm == contrast.arm for e in contrast.study.events):
        text += f" For some or all of the run, accounts in {contrast.arm} could only skip."
    return text
