"""The findings as `analyze --json` prints them. Keys are always present; unknown is null."""

from dataclasses import asdict
from typing import Any

import numpy as np

import stats
from farm.analysis.accounts import BIN_STEPS, AccountSummary, unscored_share
from farm.analysis.findings import Comparison, Findings
from farm.analysis.outcomes import Outcome
from farm.report.caveats import caveats
from farm.report.verdicts import no_verdict, verdicts

Json = dict[str, Any]

_P = ("p", "p_holm", "smallest_p")


def as_json(findings: Findings) -> Json:
    study, question = findings.study, findings.question
    phase, steps = study.schedule.window
    labels, errors = findings.trust.labels, findings.trust.errors
    decided = any(comparison.decisions for comparison in findings.comparisons)
    return {
        "simulated": study.simulated,
        "finished": study.finished and not study.partial,
        "goal": {
            "topic": (question.topic or "topic") if question.goal.topic else None,
            "sentiment": question.goal.sentiment,
            "threshold": question.goal.threshold,
        },
        "primary": question.primary,
        "alpha": question.alpha,
        "margin": question.margin,
        "exploratory": question.exploratory,
        "digest": study.manifest.digest if study.manifest and study.campaign else None,
        "imported": study.imported is not None,
        "window": {"phase": phase, "first": steps[0], "last": steps[-1]},
        "comparisons": [_comparison(findings, comparison) for comparison in findings.comparisons],
        "arms": {arm: _arm(findings, arm) for arm in study.arms},
        "exposure": [
            {"group": found.group, "against": study.groups[0]} | _ratio(found)
            for found in findings.exposure
        ],
        "lost": findings.lost,
        "follow_nobody": sorted(study.follow_nobody),
        "classifier": {
            "validated": errors is not None,
            "model_labelled": labels.model_labelled if labels else None,
            "errors": asdict(errors) if errors else None,
        },
        "notes": caveats(findings) + [f"No verdict: {no_verdict(findings)}"] * (not decided),
        "footprint": asdict(study.footprint) if study.footprint else None,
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


def _comparison(findings: Findings, comparison: Comparison) -> Json:
    contrast, find = comparison.contrast, comparison.find
    leaving, start = comparison.exit_time, comparison.balance

    def optional(found: Outcome | None) -> Json | None:
        return _ratio(found) if found else None

    def each(name: str) -> list[Outcome]:
        return [found for found in comparison.outcomes if found.name == name]

    return {
        "arm": contrast.arm,
        "control": contrast.control,
        "accounts": _pair(contrast.sizes),
        "confounded": bool(contrast.design and contrast.design.confounded),
        "shared_learner": contrast.shared_learner,
        "verdicts": [
            {"verdict": verdict.word, "text": verdict.text}
            | _fields(verdict.decision, "outcome", "group", "p", "rejected", "refusal")
            for verdict in verdicts(findings, comparison)
        ],
        "amplification": _ratio(find("amplification")),
        "corrected": optional(comparison.corrected),
        "topic_alone": optional(find("topic_alone")),
        "by_category": optional(comparison.by_category),
        "drift": _difference(find("drift")),
        "sentiment_difference": _difference(find("sentiment_difference")),
        "robustness": _robustness(find("robustness")) | {"family": findings.question.family},
        "onset": _onset(find("onset")),
        "sentiment_onset": _onset(find("sentiment_onset")),
        "time_to_goal": _time_to_goal(find("time_to_goal")),
        "excess_items": (found := find("excess_items")) and _difference(found),
        "exit_time": leaving and {"steps": leaving.steps, "censored": leaving.steps is None},
        "relapse": (found := find("relapse")) and _difference(found),
        "groups": {found.group: _ratio(found) for found in each("group_amplification")},
        "group_ratios": [
            {"group": found.group, "against": findings.study.groups[0]}
            | _fields(found.result, "ratio", "low", "high", "confounded", "accounts")
            | _fields(found, "p", "p_holm")
            for found in each("group_ratio")
        ],
        "balance": start and {"alike": start.alike} | _fields(start.test, "p"),
        "bounds": {
            "lost": _bounds(contrast.lost_bounds),
            "unscored": _bounds(contrast.unscored_bounds),
        },
    }


def _fields(result: object, *names: str) -> Json:
    return {name: None if result is None else getattr(result, name) for name in names}


def _pair(values: tuple[object, object]) -> Json:
    return dict(zip(("arm", "control"), values, strict=True))


def _test(found: Outcome | None) -> Json:
    return _fields(found if found and found.p is not None else None, *_P)


def _ratio(found: Outcome | None) -> Json:
    names = ("ratio", "low", "high", "treated_rate", "control_rate")
    return _fields(found and found.result, *names) | _test(found)


def _difference(found: Outcome | None) -> Json:
    return _fields(found, "estimate", "low", "high") | _test(found)


def _robustness(found: Outcome | None) -> Json:
    paper = found.result.paper if found else None
    return {
        "verdict": found.result.verdict if found else "inconclusive",
        **_test(found),
        "paper_verdict": paper.verdict if paper else "undefined",
        **_fields(paper, "statistic", "critical"),
    }


def _onset(found: Outcome | None) -> Json | None:
    if found is None:
        return None
    first = found.result.first
    return {"step": None if first is None else first * BIN_STEPS} | _test(found)


def _time_to_goal(found: Outcome | None) -> Json | None:
    if found is None:
        return None
    pairs = {name: _pair(getattr(found.result, name)) for name in ("means", "arrived")}
    return _difference(found) | pairs


def _bounds(bounds: stats.Bounds | None) -> Json | None:
    if bounds is None:
        return None
    return dict(zip(("low", "high"), bounds.ratio, strict=True)) | {"sign_holds": bounds.sign_holds}
