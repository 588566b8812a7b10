"""What `compare` prints, as text and as JSON. Keys are always present; unknown is null."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from farm.audit.analysis.estimate import Estimate
from farm.audit.analysis.provenance import dates
from farm.audit.analysis.series.audits import Series
from farm.audit.analysis.series.comparison import Changed, Comparison
from farm.audit.analysis.series.differences import Turn
from farm.audit.analysis.series.effects import AuditEffect
from farm.audit.report.as_json import fields, goal_json, nested
from farm.base.inputs.versioned import Json
from farm.base.terminal import columns

_TITLES = {"trend": "Trend", "before_after": "Before and after"}


def series_sentences(series: Series) -> Iterator[str]:
    if len(series.studies) == 2:
        yield from _two_audits(series)
    else:
        for comparison in series.comparisons:
            yield from (heading(comparison), *columns(*table(series, comparison)), "")
    yield from (line for comparison in series.comparisons for line in other_changes(comparison))
    if changes := [f"  {turn_words(series, turn)}" for turn in named_turns(series)]:
        yield from ("", "What changed along the way", *changes)
    yield from ("", *(f"Note: {note}" for note in series.notes), "")
    for verdict in (comparison.verdict for comparison in series.comparisons):
        yield f"Verdict (exploratory): {verdict.word}. {verdict.text}"


def _two_audits(series: Series) -> Iterator[str]:
    yield from (f"A is {series.studies[0].path}", f"B is {series.studies[1].path}")
    for a, b in (comparison.audits for comparison in series.comparisons):
        yield from ("", f"A: {a.own.text}", f"B: {b.own.text}")
    if series.differences or series.design:
        yield from ("", "What differs between the audits")
        yield from (
            f"  {name}: {a.rstrip('.')} in A; {b.rstrip('.')} in B."
            for name, (a, b) in series.differences.items()
        )
    if series.design:
        yield f"  In B's campaign, {series.design}."


def heading(comparison: Comparison) -> str:
    outcome = comparison.audits[-1].counted.outcome
    words = outcome.counted_words
    if rival := outcome.rival:
        words += f" against {rival.counted_words}"
    if comparison.control is None:
        return f"The share of {words}"
    return f"“{comparison.arm}” against “{comparison.control}”, in {words}"


def table(series: Series, comparison: Comparison) -> tuple[list[str], list[list[str]]]:
    """The header, and a row for each audit."""
    header = ["share (95% CI)"]
    if comparison.control:
        header = ["arm", "control", "ratio (95% CI)", "points (95% CI)"]
    rows = []
    for study, audit in zip(series.studies, comparison.audits, strict=True):
        cells = [_cell(audit.size, ".1%")]
        if comparison.control:
            rates = (f"{rate:.1%}" for rate in audit.effect.rates)
            cells = [*rates, _cell(audit.size, ".2f"), _cell(audit.in_points, "+.1f", 100)]
        accounts = f"{len(audit.counted.accounts):,}"
        rows.append([str(study.path), dates(study.period) or "-", accounts, *cells])
    return ["audit", "dates", "accounts", *header], rows


def _cell(estimate: Estimate[Any] | None, form: str, times: int = 1) -> str:
    figures = (estimate.value, estimate.low, estimate.high) if estimate else (None,) * 3
    value, low, high = ("-" if one is None else f"{one * times:{form}}" for one in figures)
    return value if low == high == "-" else f"{value} ({low} to {high})"


def other_changes(comparison: Comparison) -> Iterator[str]:
    """Those that get no verdict."""
    for kind, change in comparison.changes.items():
        if kind != comparison.decides:
            yield f"{_TITLES[kind]}: {change.text}"


def named_turns(series: Series) -> list[Turn]:
    """Two audits have a list of their own for what changed between them."""
    return [turn for turn in series.turns if turn.day or len(series.studies) > 2]


def turn_words(series: Series, turn: Turn) -> str:
    path = series.studies[turn.audit].path
    when = f"During {path}, on {turn.day}" if turn.day else f"Before {path}"
    return f"{when}. {turn.what}: {turn.words}."


def series_json(series: Series) -> Json:
    studies, days, since = series.studies, series.dates.days, series.dates.since
    sides = [{0: "before", 1: "after", None: None}[side] for side in series.dates.sides]
    return {
        "a": str(studies[0].path),
        "b": str(studies[-1].path),
        "audits": [
            {
                "path": str(study.path),
                "date": str(days[place]) if days else None,
                "dates": dates(study.period),
                "side": sides[place] if since else None,
                "rows": asdict(series.rows[place]),
            }
            for place, study in enumerate(studies)
        ],
        "since": str(since) if since else None,
        "simulated": series.simulated,
        "exploratory": True,
        "goal": goal_json(series.question),
        "rescored": series.rescored,
        "comparisons": list(map(_comparison, series.comparisons)),
        "differences": {name: {"a": a, "b": b} for name, (a, b) in series.differences.items()},
        "campaign_differences": series.design or None,
        "changes": [
            {
                "audit": str(studies[turn.audit].path),
                "during": str(turn.day) if turn.day else None,
                "what": turn.what,
                "text": turn.words,
            }
            for turn in series.turns
        ],
        "notes": series.notes,
    }


def _comparison(comparison: Comparison) -> Json:
    trend, step = comparison.changes.get("trend"), comparison.changes.get("before_after")
    ends = comparison.audits[0].own, comparison.audits[-1].own
    return {
        **fields(comparison, "arm", "control", "outcome", "decides", "p_alike"),
        **_change(comparison.verdict),
        "verdict": comparison.verdict.word,
        **{
            n: fields(own, "arm", "control") | nested(own)
            for n, own in zip("ab", ends, strict=True)
        },
        "audits": list(map(_audit, comparison.audits)),
        "trend": trend and _change(trend) | {"per_days": comparison.dates.per_days},
        "before_after": step and _change(step),
    }


def _change(change: Changed) -> Json:
    ratio, points = change.details.ratio, change.details.points
    return {
        "ratio": ratio and ratio.estimate,
        **{name: ratio and getattr(ratio, name) for name in ("low", "high", "first", "last")},
        **fields(change, "p", "p_holm", "basis", "text"),
        "difference": fields(points, "estimate", "low", "high", "p", "first", "last"),
    }


def _audit(audit: AuditEffect) -> Json:
    size, points, (share, *control) = audit.size, audit.in_points, audit.effect.rates
    return {
        "accounts": len(audit.counted.accounts),
        "share": share,
        "control_share": control[0] if control else None,
        "ratio": size.value if control else None,
        **fields(size, "low", "high", "p"),
        "difference": points and {"estimate": points.value} | fields(points, "low", "high", "p"),
    }
