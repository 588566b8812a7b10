"""The verdicts of a crossed design, which are many, in one table."""

from collections.abc import Sequence
from typing import Any

from farm.audit.analysis.estimate import Estimate, evidence
from farm.audit.report.share_tables import TextTable


def effects_table(verdicts: Sequence[Estimate[Any]]) -> list[TextTable]:
    """One for each outcome. There are none unless factors are crossed."""
    rows: dict[str, list[list[str]]] = {}
    for verdict in (verdict for verdict in verdicts if verdict.factor):
        # Until labels decide, the figure is that of the flags, and not of this outcome.
        given = verdict.value is not None and verdict.word != "unconfirmed"
        ratio = f"{verdict.value:.2f}{evidence(verdict, '.2f')}" if given else "–"
        rows.setdefault(verdict.outcome, []).append([_name(verdict), verdict.word or "", ratio])
    return [
        TextTable(f"Main effects and interactions on {outcome}", ["Effect", "Verdict", "Size"], own)
        for outcome, own in rows.items()
    ]


def _name(verdict: Estimate[Any]) -> str:
    if verdict.against:
        return f"{verdict.group} × {verdict.arm}"
    return f"{verdict.arm} against {(verdict.control or '').removeprefix(f'{verdict.factor}=')}"
