"""What a reader is told, and in what order. The terminal, the report and the console lay it out.

In what `analyze` and `compare` print with `--json`, keys are always present and unknown is null.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

import stats
from farm.audit.analysis.accounts import AccountSummary, unscored_share
from farm.audit.analysis.caveats import caveats
from farm.audit.analysis.contrast import Contrast
from farm.audit.analysis.estimate import ByArm, Estimate
from farm.audit.analysis.findings import Findings
from farm.audit.analysis.measure import Measure, Section
from farm.audit.analysis.measures import MEASURES, ads
from farm.audit.analysis.measures.amplification import AMOUNT
from farm.audit.analysis.question import Question
from farm.audit.analysis.searches import search_sentences, searches
from farm.audit.analysis.two_audits import TwoAudits
from farm.audit.analysis.words import arm_sentence, listed

SIMULATED = "These are results from a virtual lab, not from a real platform."

Json = dict[str, Any]

_ABOUT = ("measure", "arm", "control", "group", "against", "outcome")
_FIGURES = ("low", "high", "p", "p_holm", "basis")
_ROW = (*_ABOUT, "value", *_FIGURES, "primary", "word", "text")


class AccountRow:
    """One account over the window, judged by its arm's goal. One that is `lost` has no `rate`."""

    def __init__(self, account: AccountSummary, outcome: str) -> None:
        feed, (hits, items) = account.feed, account.on_goal or (0, 0)
        self.account, self.arm = feed.account, feed.arm
        self.lab, self.group = feed.lab or None, feed.group or None
        self.outcome = outcome
        self.steps, self.items, self.on_goal = len(account.window), items, hits
        self.rate = None if account.lost else account.rate
        self.lost = account.lost


@dataclass(frozen=True)
class Answers:
    """The estimates that answer one question, and the comparisons that they come from.

    The first screen gives the `leading` ones beside the verdicts. Tracked topics come later.
    """

    title: str
    section: Section
    comparisons: list[Contrast] = field(default_factory=list)
    estimates: list[Estimate[Any]] = field(default_factory=list)
    leading: list[Estimate[Any]] = field(default_factory=list)


class Summary:
    """An analysis as a reader meets it.

    `label` stands before each verdict's word. Without `verdicts`, `no_verdict` says why, and the
    arms have `descriptions`. `every_estimate` has them all, under the heading of each comparison.
    Steps that failed their integrity check give the failure, and nothing that rests on them.
    """

    def __init__(self, findings: Findings) -> None:
        study, sound = findings.study, not findings.study.failure
        campaign = study.campaign if sound else None
        self.question, self.label = _main_question(findings), _label(findings)
        self.verdicts = findings.verdicts
        self.no_verdict = None if self.verdicts else study.failure or _no_verdict(findings)
        self.descriptions = [] if self.verdicts else list(_descriptions(findings))
        self.arms = [arm_sentence(campaign, arm) for arm in campaign.arms] if campaign else []
        self.scope = list(_scope(findings)) if sound else []
        self.sections = _sections(findings) if sound else []
        self.every_estimate = list(_by_comparison(findings)) if sound else []
        self.searches = search_sentences(study) if sound else []
        self.chief_caveats, self.further_caveats = caveats(findings)
        self.caveats = self.chief_caveats + self.further_caveats
        self.accounts = [
            AccountRow(account, findings.outcome_of(arm).name)
            for arm in study.arms
            for account in findings.accounts(arm)
        ]


def _main_question(findings: Findings) -> str:
    """The campaign's own wording, unless flags have changed what is asked."""
    asked, campaign = findings.question, findings.study.campaign
    if findings.study.failure:
        return "These data failed their integrity check"
    if campaign and campaign.about and campaign.about.question and not asked.exploratory:
        return campaign.about.question
    return _asks(MEASURES[asked.primary].section or AMOUNT, asked.goal_words(), findings)


def _asks(section: Section, goal: str, findings: Findings) -> str:
    return section.asks.format(goal=goal, groups=listed(findings.study.groups or [""]))


def _label(findings: Findings) -> str:
    study = findings.study
    marks = {
        "simulated": study.simulated,
        "exploratory": findings.question.exploratory and not study.failure,
        "imported": study.dataset.imported,
        "interim": study.interim,
    }
    marked = ", ".join(mark for mark, applies in marks.items() if applies)
    return f"Verdict ({marked})" if marked else "Verdict"


def _no_verdict(findings: Findings) -> str:
    arms, control = findings.study.arms, findings.question.control
    if len(arms) == 1:
        return f"'{arms[0]}' is the only arm, so there is nothing to compare."
    if control is None and findings.study.dataset.selection.narrows:
        return f"This export lacks the control. Name another with --control: {', '.join(arms)}."
    if control is None:
        return f"No one arm is the control. Name it with --control; the arms are {', '.join(arms)}."
    return "No arm but the control reads the For You feed, so nothing was treated."


def _descriptions(findings: Findings) -> Iterator[str]:
    for arm in findings.study.arms:
        if rates := [account.rate for account in findings.kept(arm)]:
            goal = findings.outcome_of(arm).question.goal_words(flagged=True)
            spread = f"{len(rates)} accounts, from {min(rates):.1%} to {max(rates):.1%}"
            yield (
                f"In “{arm}”, {np.mean(rates):.1%} were {goal} "
                f"({spread if len(rates) > 1 else 'one account'})."
            )


def _scope(findings: Findings) -> Iterator[str]:
    question, study = findings.question, findings.study
    yield (
        f"Goal: {question.goal_words()}. Each account is summarised over "
        f"{study.schedule.window_words}, without ads and cards."
    )
    if not findings.verdicts:
        return
    outcome = f"{MEASURES[question.primary].title}, at alpha {question.alpha:g}"
    if question.exploratory or (run := study.dataset.run) is None:
        yield f"All of this is exploratory. The verdict is on {outcome}."
    else:
        yield (
            f"Declared before the first step (digest {run.digest[:12]}): the verdict is on "
            f"{outcome}. Every other measure is exploratory."
        )


def _sections(findings: Findings) -> list[Answers]:
    """One for each question and goal that the study can speak to, in the order of the measures."""
    sections: dict[Section, dict[str, Answers]] = {
        measure.section: {} for measure in MEASURES.values() if measure.section
    }
    for comparison in findings.every_comparison:
        goal = comparison.question.goal_words()
        for estimate in comparison.estimates:
            measure = MEASURES[estimate.measure]
            shown = estimate.primary or measure.prominence != "appendix"
            if shown and (section := measure.section):
                title = _asks(section, goal, findings)
                answers = sections[section].setdefault(title, Answers(title, section))
                answers.estimates.append(estimate)
                early = measure.prominence == "first screen" and comparison.scope != "tracked"
                if early and not (estimate.primary or estimate.within_group):
                    answers.leading.append(estimate)
                if comparison not in answers.comparisons:
                    answers.comparisons.append(comparison)
    return [answers for by_goal in sections.values() for answers in by_goal.values()]


def _by_comparison(findings: Findings) -> Iterator[tuple[str, list[Estimate[Any]]]]:
    for contrast in findings.every_comparison:
        on = "" if contrast.outcome is findings.main else f", on {contrast.question.goal_words()}"
        sizes = " + ".join(map(str, contrast.sizes))
        tracked = f", tracked as {contrast.outcome.name}" if contrast.scope == "tracked" else ""
        yield (
            f"{contrast.arm} against {contrast.control}{on}{tracked} ({sizes} accounts)",
            sorted(contrast.estimates, key=lambda estimate: not estimate.primary),
        )


def as_json(findings: Findings, summary: Summary) -> Json:
    study, question, errors = findings.study, findings.question, findings.main.errors
    run, integrity = study.dataset.run, study.dataset.integrity
    phase, steps = study.schedule.window
    every = [estimate for _, own in summary.every_estimate for estimate in own]
    no_verdict = [f"No verdict. {summary.no_verdict}"] if summary.no_verdict else []
    return {
        "simulated": study.simulated,
        "finished": not study.interim,
        "goal": _goal(question),
        **_fields(question, "primary", "alpha", "margin", "margin_ratio", "direction"),
        "exploratory": question.exploratory,
        "digest": run.digest if run else None,
        "full_digest": run.full_digest if run else None,
        "integrity": integrity.status,
        "integrity_problems": list(integrity.problems),
        "final_hash": integrity.final_hash,
        "imported": bool(study.dataset.imported),
        "window": {"phase": phase, "first": steps[0], "last": steps[-1]},
        "estimates": [_fields(estimate, *_ROW) for estimate in every if estimate.measured],
        "accounts": list(map(vars, summary.accounts)),
        "comparisons": list(map(_comparison, findings.comparisons)),
        "tracked": {
            name: {
                "goal": goal.model_dump() | {"threshold": question.goal.threshold},
                "comparisons": list(map(_comparison, findings.tracked.get(name, ()))),
            }
            for name, goal in question.tracked.items()
        },
        "arms": {arm: _arm(findings, arm) for arm in study.arms},
        "exposure": [_nested(e) for own in findings.exposure for e in own.estimates],
        "searches": list(map(asdict, searches(study))) if summary.searches else [],
        "lost": findings.lost,
        "follow_nobody": sorted(study.follow_nobody),
        "classifier": {
            "validated": errors.rates is not None,
            "model_labelled": errors.labels.model_labelled if errors.labels else None,
            "errors": asdict(errors.rates) if errors.rates else None,
        },
        "notes": [*summary.caveats, *no_verdict],
        "footprint": vars(study.footprint) if study.footprint else None,
    }


def two_audits_json(audits: TwoAudits) -> Json:
    return {
        "a": str(audits.a),
        "b": str(audits.b),
        "simulated": audits.simulated,
        "exploratory": True,
        "goal": _goal(audits.question),
        "rescored": audits.rescored,
        "comparisons": [
            _fields(ratio, *_FIGURES, "text")
            | {"ratio": ratio.value, "verdict": ratio.word}
            | {
                audit: _fields(effect, "arm", "control") | _nested(effect)
                for audit, effect in zip("ab", ratio.details, strict=True)
            }
            for ratio in audits.ratios
        ],
        "differences": {name: {"a": a, "b": b} for name, (a, b) in audits.differences.items()},
        "campaign_differences": audits.design or None,
        "notes": audits.notes,
    }


def _nested(estimate: Estimate[Any]) -> Json:
    """Its entry in a comparison, which also has the measure's own figures."""
    value = "ratio" if estimate.is_ratio else "estimate"
    smallest = estimate.smallest_p if estimate.p_holm is None else estimate.smallest_p_holm
    return {
        **(_fields(estimate, "group", "against") if estimate.against else {}),
        value: estimate.value,
        **_fields(estimate, *_FIGURES),
        "smallest_p": None if estimate.p is None else smallest,
        **(asdict(estimate.details) if estimate.details else {}),
    }


def _goal(question: Question) -> Json:
    return {
        "topic": (question.topic or "topic") if question.goal.topic else None,
        "sentiment": question.goal.sentiment,
        "threshold": question.goal.threshold,
    }


def _fields(source: object, *names: str) -> Json:
    return {name: getattr(source, name) for name in names}


def _arm(findings: Findings, arm: str) -> Json:
    def described(accounts: list[AccountSummary]) -> Json:
        rate = float(np.mean([account.rate for account in accounts])) if accounts else None
        return {"accounts": len(accounts), "rate": rate}

    kept, quality = findings.kept(arm), findings.study.arm_quality.get(arm)
    return described(kept) | {
        "goal": _goal(findings.outcome_of(arm).question),
        "unscored": unscored_share(kept) if kept else None,
        "groups": {
            group: described([account for account in kept if account.feed.group == group])
            for group in findings.study.groups
        },
        "quality": asdict(quality) if quality else None,
    }


def _comparison(contrast: Contrast) -> Json:
    entries = {
        "arm": contrast.arm,
        "control": contrast.control,
        "goal": _goal(contrast.question),
        "accounts": asdict(ByArm(*contrast.sizes)),
        "confounded": bool(contrast.design and contrast.design.confounded),
        "shared_learner": contrast.shared_learner,
        "verdicts": list(map(_verdict, contrast.verdicts)),
        "ads": {"groups": {group: _ad_shares(contrast, group) for group in contrast.study.groups}},
        "bounds": {
            "lost": _bounds(contrast.lost_bounds),
            "unscored": _bounds(contrast.unscored_bounds),
        },
    }
    for measure in MEASURES.values():
        if "own" in measure.scopes:
            own = [e for e in contrast.estimates if e.measure == measure.name and e.measured]
            _enter(entries, measure, own)
    return entries


def _enter(entries: Json, measure: Measure[Any], estimates: list[Estimate[Any]]) -> None:
    """Put a measure's estimates under its name, and those of each group beside them."""
    outer, _, name = measure.name.rpartition(".")
    place = entries.setdefault(outer, {}) if outer else entries
    if measure.each == "group":
        place[f"{name}s"] = list(map(_nested, estimates))
        return
    if measure.each == "outcome":
        place[name] = {estimate.outcome: _nested(estimate) for estimate in estimates}
        return
    by_group = {estimate.group: _nested(estimate) for estimate in estimates}
    place[name] = by_group.pop(None, None)
    if "own group" in measure.scopes and outer:
        for group, own in place.setdefault("groups", {g: {} for g in by_group}).items():
            own[name] = by_group.get(group)
    elif "own group" in measure.scopes:
        place["groups" if name == "amplification" else f"groups_{name}"] = by_group


def _ad_shares(contrast: Contrast, group: str) -> Json:
    """They only describe the group's feeds, so they are no estimates."""
    arms = [contrast.kept(arm) for arm in (contrast.arm, contrast.control)]
    members = [[account for account in kept if account.feed.group == group] for kept in arms]
    return {
        "share": asdict(ByArm(*(ads.mean_share("ad", own) for own in members))),
        "paid_share": asdict(ByArm(*(ads.mean_share("paid", own) for own in members))),
    }


def _verdict(estimate: Estimate[Any]) -> Json:
    return {
        "verdict": estimate.word,
        "outcome": estimate.measure,
        "p": estimate.p_holm,
        **_fields(estimate, "text", "group", "rejected", "refusal", "basis", "causes"),
    }


def _bounds(bounds: stats.Bounds | None) -> Json | None:
    if bounds is None:
        return None
    return dict(zip(("low", "high"), bounds.ratio, strict=True)) | {"sign_holds": bounds.sign_holds}
