"""The findings as `analyze --json` prints them. Keys are always present; unknown is null."""

from dataclasses import asdict

import numpy as np

import stats
from farm.analysis.accounts import AccountSummary, unscored_share
from farm.analysis.findings import Comparison, Findings
from farm.analysis.measures import MEASURES
from farm.analysis.outcomes import Json, fields, pair, ratio_json
from farm.analysis.question import Question
from farm.analysis.searches import searches
from farm.report.caveats import caveats
from farm.report.verdicts import no_verdict, verdicts


def as_json(findings: Findings) -> Json:
    study, question = findings.study, findings.question
    phase, steps = study.schedule.window
    labels, errors = findings.trust.labels, findings.trust.errors
    decided = any(comparison.decisions for comparison in findings.comparisons)
    return {
        "simulated": study.simulated,
        "finished": not study.interim,
        "goal": goal_json(question),
        "primary": question.primary,
        "alpha": question.alpha,
        "margin": question.margin,
        "margin_ratio": question.margin_ratio,
        "direction": question.direction,
        "exploratory": question.exploratory,
        "digest": study.manifest.digest if study.manifest and study.campaign else None,
        "full_digest": study.manifest.full_digest if study.manifest and study.campaign else None,
        "integrity": study.integrity.status,
        "integrity_problems": list(study.integrity.problems),
        "final_hash": study.integrity.final_hash,
        "imported": study.imported is not None,
        "window": {"phase": phase, "first": steps[0], "last": steps[-1]},
        "comparisons": list(map(_comparison, findings.comparisons)),
        "tracked": {
            name: {
                "goal": goal.model_dump() | {"threshold": question.goal.threshold},
                "comparisons": list(map(_comparison, findings.tracked.get(name, ()))),
            }
            for name, goal in question.tracked.items()
        },
        "arms": {arm: _arm(findings, arm) for arm in study.arms},
        "exposure": [
            {"group": found.group, "against": study.groups[0]} | ratio_json(found)
            for found in findings.exposure
        ],
        "searches": list(map(asdict, searches(study))),
        "lost": findings.lost,
        "follow_nobody": sorted(study.follow_nobody),
        "classifier": {
            "validated": errors is not None,
            "model_labelled": labels.model_labelled if labels else None,
            "errors": asdict(errors) if errors else None,
        },
        "notes": caveats(findings) + ([] if decided else [f"No verdict: {no_verdict(findings)}"]),
        "footprint": asdict(study.footprint) if study.footprint else None,
    }


def goal_json(question: Question) -> Json:
    return {
        "topic": (question.topic or "topic") if question.goal.topic else None,
        "sentiment": question.goal.sentiment,
        "threshold": question.goal.threshold,
    }


def _arm(findings: Findings, arm: str) -> Json:
    def described(accounts: list[AccountSummary]) -> Json:
        rate = float(np.mean([account.rate for account in accounts])) if accounts else None
        return {"accounts": len(accounts), "rate": rate}

    kept, quality = findings.kept(arm), findings.study.quality.get(arm)
    return described(kept) | {
        "unscored": unscored_share(kept) if kept else None,
        "groups": {
            group: described([account for account in kept if account.feed.group == group])
            for group in findings.study.groups
        },
        "quality": asdict(quality) if quality else None,
    }


def _comparison(comparison: Comparison) -> Json:
    contrast = comparison.contrast
    return {
        "arm": contrast.arm,
        "control": contrast.control,
        "goal": goal_json(contrast.question),
        "accounts": pair(contrast.sizes),
        "confounded": bool(contrast.design and contrast.design.confounded),
        "shared_learner": contrast.shared_learner,
        "verdicts": [
            {"verdict": verdict.word, "text": verdict.text}
            | fields(verdict.decision, "outcome", "group", "p", "rejected", "refusal", "basis")
            | {"causes": list(verdict.decision.causes)}
            for verdict in verdicts(comparison)
        ],
        **_measures(comparison),
        "bounds": {
            "lost": _bounds(contrast.lost_bounds),
            "unscored": _bounds(contrast.unscored_bounds),
        },
    }


def _measures(comparison: Comparison) -> Json:
    contrast = comparison.contrast
    entries: Json = {}
    for name, measure in MEASURES.items():
        outcomes = [found for found in comparison.outcomes if found.name == name]
        if measure.by_group:
            value = measure.json(outcomes, contrast)
        else:
            value = measure.json(outcomes[0], contrast) if outcomes else measure.empty(contrast)
        outer, _, key = (measure.key or name).rpartition(".")
        (entries.setdefault(outer, {}) if outer else entries)[key] = value
    return entries


def _bounds(bounds: stats.Bounds | None) -> Json | None:
    if bounds is None:
        return None
    return dict(zip(("low", "high"), bounds.ratio, strict=True)) | {"sign_holds": bounds.sign_holds}
