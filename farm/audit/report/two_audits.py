"""What `compare` says: its text and its JSON."""

from collections.abc import Iterator
from typing import Any

from farm.audit.analysis.estimate import Estimate
from farm.audit.analysis.two_audits import TwoAudits
from farm.audit.report.as_json import Json, goal_json, nested


def as_json(audits: TwoAudits) -> Json:
    return {
        "a": str(audits.a),
        "b": str(audits.b),
        "simulated": audits.simulated,
        "exploratory": True,
        "goal": goal_json(audits.question),
        "rescored": audits.rescored,
        "comparisons": [
            {name: getattr(ratio, name) for name in ("low", "high", "p", "p_holm", "basis", "text")}
            | {"ratio": ratio.value, "verdict": ratio.word}
            | {"a": _effect(ratio.details[0]), "b": _effect(ratio.details[1])}
            for ratio in audits.ratios
        ],
        "differences": {name: {"a": a, "b": b} for name, (a, b) in audits.differences.items()},
        "campaign_differences": audits.design or None,
        "notes": audits.notes,
    }


def _effect(effect: Estimate[Any]) -> Json:
    return {"arm": effect.arm, "control": effect.control} | nested(effect)


def sentences(audits: TwoAudits) -> Iterator[str]:
    yield from (f"A is {audits.a}", f"B is {audits.b}")
    for ratio in audits.ratios:
        yield from ("", f"A: {ratio.details[0].text}", f"B: {ratio.details[1].text}")
    if audits.differences or audits.design:
        yield from ("", "What differs between the audits")
        yield from (
            f"  {name}: {a.rstrip('.')} in A; {b.rstrip('.')} in B."
            for name, (a, b) in audits.differences.items()
        )
    if audits.design:
        yield f"  In B's campaign, {audits.design}."
    yield from ("", *(f"Note: {note}" for note in audits.notes), "")
    yield from (f"Verdict (exploratory): {ratio.word}. {ratio.text}" for ratio in audits.ratios)
