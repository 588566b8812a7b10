"""What `analyze` prints with `--json`. Keys are always present; unknown is null."""

from dataclasses import asdict
from typing import Any

import numpy as np

import stats
from farm.audit.analysis.accounts import AccountSummary, unscored_share
from farm.audit.analysis.contrast import Contrast
from farm.audit.analysis.estimate import ByArm, Estimate
from farm.audit.analysis.findings import Findings
from farm.audit.analysis.measure import Measure
from farm.audit.analysis.measures import MEASURES, ads
from farm.audit.analysis.question import Question
from farm.audit.analysis.rows_used import rows_used
from farm.audit.analysis.searches import searches
from farm.audit.labels.run_labels import RunLabels
from farm.audit.report.summary import Summary
from farm.base.inputs.versioned import Json
from farm.store.steps.study import Study

_ABOUT = ("measure", "arm", "control", "group", "against", "factor", "outcome")
_FIGURES = ("low", "high", "p", "p_holm", "basis")
_ROW = (*_ABOUT, "value", *_FIGURES, "primary", "word", "text")


def as_json(findings: Findings, summary: Summary) -> Json:
    study, question, errors = findings.study, findings.question, findings.main.errors
    run, integrity = study.dataset.run, study.dataset.integrity
    every = [estimate for _, own in summary.every_estimate for estimate in own]
    no_verdict = [f"No verdict. {summary.no_verdict}"] if summary.no_verdict else []
    return {
        "simulated": study.simulated,
        "finished": not study.interim,
        "goal": goal_json(question),
        **fields(question, "primary", "alpha", "margin", "margin_ratio", "direction"),
        "exploratory": question.exploratory,
        "digest": run.digest if run else None,
        "full_digest": run.full_digest if run else None,
        "integrity": integrity.status,
        "integrity_problems": list(integrity.problems),
        "final_hash": integrity.final_hash,
        "imported": bool(study.dataset.imported),
        "window": _window(study),
        "rows": None if study.failure else asdict(rows_used(findings)),
        "estimates": [fields(estimate, *_ROW) for estimate in every if estimate.measured],
        "accounts": list(map(vars, summary.accounts)),
        "shares": [
            fields(share.estimate, "arm", "outcome", "value", "low", "high", "basis")
            | vars(share.estimate.details)
            for share in summary.shares
        ],
        "course": [
            fields(share.estimate, "arm", "outcome", "basis") | vars(point)
            for share, points in summary.shares.courses.items()
            for point in points
        ],
        "course_notes": {scale.by: scale.note for scale in summary.shares.scales},
        "factors": {factor.name: factor.levels for factor in question.factors},
        "comparisons": _comparisons(findings.comparisons),
        "interactions": [_interaction(c) for c in findings.every_comparison if _interacts(c)],
        "tracked": {
            name: {
                "goal": goal.model_dump() | {"threshold": question.goal.threshold},
                "comparisons": _comparisons(findings.tracked.get(name, [])),
            }
            for name, goal in question.tracked.items()
        },
        "arms": {arm: _arm(findings, arm) for arm in study.arms},
        "exposure": [nested(e) for own in findings.exposure for e in own.estimates],
        "searches": list(map(asdict, searches(study))) if summary.searches else [],
        "lost": findings.lost,
        "follow_nobody": sorted(study.follow_nobody),
        "classifier": {
            "validated": errors.rates is not None,
            "model_labelled": errors.labels.model_labelled if errors.labels else None,
            "errors": asdict(errors.rates) if errors.rates else None,
        },
        "labels": _labels(findings),
        "notes": [*summary.caveats, *no_verdict],
        "footprint": vars(study.footprint) if study.footprint else None,
    }


def _window(study: Study) -> Json:
    phase, steps = study.schedule.window
    if study.schedule.all_steps:
        phase, steps = "all", range(sum(study.schedule.lengths.values()))
    return {"phase": phase, "first": steps[0], "last": steps[-1]}


def _labels(findings: Findings) -> Json | None:
    if not isinstance(labels := findings.main.stored, RunLabels):
        return None
    drawn = {"drawn": len(labels.sample.due), "left": len(labels.left)}
    drawn["for_people"] = len(labels.sample.for_people if labels.checked else labels.sample.due)
    return drawn | {"rounds": labels.sample.rounds, "sources": sorted(labels.sources)}


def nested(estimate: Estimate[Any]) -> Json:
    """Its entry in a comparison, which also has the measure's own figures."""
    value = "ratio" if estimate.is_ratio else "estimate"
    smallest = estimate.smallest_p if estimate.p_holm is None else estimate.smallest_p_holm
    return {
        **(fields(estimate, "group", "against") if estimate.against else {}),
        value: estimate.value,
        **fields(estimate, *_FIGURES),
        "smallest_p": None if estimate.p is None else smallest,
        **(asdict(estimate.details) if estimate.details else {}),
    }


def goal_json(question: Question) -> Json:
    if question.categories:
        return dict.fromkeys(("topic", "sentiment", "threshold")) | {
            "categories": list(question.categories)
        }
    return {
        "topic": (question.topic or "topic") if question.goal.topic else None,
        "sentiment": question.goal.sentiment,
        "threshold": question.goal.threshold,
    }


def fields(source: object, *names: str) -> Json:
    return {name: getattr(source, name) for name in names}


def _arm(findings: Findings, arm: str) -> Json:
    def described(accounts: list[AccountSummary]) -> Json:
        rate = float(np.mean([account.rate for account in accounts])) if accounts else None
        return {"accounts": len(accounts), "rate": rate}

    kept, quality = findings.kept(arm), findings.study.arm_quality.get(arm)
    return described(kept) | {
        "goal": goal_json(findings.outcome_of(arm).question),
        "unscored": unscored_share(kept) if kept else None,
        "groups": {
            group: described([account for account in kept if account.feed.group == group])
            for group in findings.study.groups
        },
        "quality": asdict(quality) if quality else None,
    }


def _interacts(contrast: Contrast) -> bool:
    return contrast.scope == "interaction"


def _interaction(contrast: Contrast) -> Json:
    figures = {e.measure: nested(e) for e in contrast.estimates if e.measured}
    return fields(contrast, "factor", "arm", "control") | {
        "group": contrast.other_groups[0],
        "against": contrast.first_group,
        "outcome": contrast.outcome.name,
        "verdicts": list(map(_verdict, contrast.verdicts)),
        "ratio": figures.get("interaction"),
        "difference": figures.get("interaction_difference"),
    }


def _comparisons(contrasts: list[Contrast]) -> list[Json]:
    return [_comparison(contrast) for contrast in contrasts if not _interacts(contrast)]


def _comparison(contrast: Contrast) -> Json:
    entries = {
        "factor": contrast.factor,
        "arm": contrast.arm,
        "control": contrast.control,
        "goal": goal_json(contrast.question),
        "outcome": contrast.outcome.name,
        "control_goal": goal_json((contrast.outcome.rival or contrast.outcome).question),
        "window": _window(contrast.study),
        "accounts": asdict(ByArm(*contrast.sizes)),
        "units": asdict(ByArm(*contrast.units)),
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
        place[f"{name}s"] = list(map(nested, estimates))
        return
    if measure.each == "outcome":
        place[name] = {estimate.outcome: nested(estimate) for estimate in estimates}
        return
    by_group = {estimate.group: nested(estimate) for estimate in estimates}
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
        **fields(estimate, "text", "group", "rejected", "refusal", "basis", "causes"),
    }


def _bounds(bounds: stats.Bounds | None) -> Json | None:
    if bounds is None:
        return None
    return dict(zip(("low", "high"), bounds.ratio, strict=True)) | {"sign_holds": bounds.sign_holds}
