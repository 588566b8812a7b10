"""The plain shares, their courses and a crossed design's effects, as a reader's tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

from farm.audit.analysis.estimate import Estimate, evidence
from farm.audit.analysis.shares import FeedShare, Point, Shares, percent_form
from farm.audit.analysis.timeline import Scale
from farm.base.errors import counted

MOST_FOLLOWED = 9
"""So many outcomes have their course shown to a reader. The JSON has all."""

MOST_RANKED = 30
_MOST_QUOTED = 3
_BASES = {"classified": " (flagged)", "labels": " (confirmed)"}


@dataclass(frozen=True)
class TextTable:
    """The first `keys` columns say what a row is about."""

    title: str
    header: list[str]
    rows: list[list[str]]
    keys: int = 1


@dataclass(frozen=True)
class Course:
    """The leading outcomes on one `scale`. Each table has an outcome's arms, or one arm's all."""

    scale: Scale
    points: dict[FeedShare, list[Point]]
    sentences: list[str]
    tables: list[TextTable]
    remark: str

    @property
    def title(self) -> str:
        return f"How did the share change by {self.scale.title}?"


def outcome_name(share: FeedShare) -> str:
    """It says whether flags or labels were counted, since a table may be quoted by itself."""
    return share.estimate.outcome + _BASES.get(share.estimate.basis, "")


def share_table(shares: Shares, arms: Sequence[str]) -> TextTable:
    """A row for each outcome."""
    ranked = list(shares.by_outcome.values())[:MOST_RANKED]
    if len(arms) > 1:
        cells = [{share.arm: _cell(share) for share in own} for own in ranked]
        rows = [
            [outcome_name(own[0]), *(cell.get(arm, "–") for arm in arms)]
            for own, cell in zip(ranked, cells, strict=True)
        ]
        sizes = {share.arm: _size(share) for own in ranked[:1] for share in own}
        rows += [["Accounts", *(sizes.get(arm, "0") for arm in arms)]] * bool(rows)
        return TextTable(_titled(f"Share of {shares.whole}", rows), ["Outcome", *arms], rows)
    rows = [
        [
            outcome_name(share),
            f"{share.value:{share.form}}",
            _limits(share.estimate.low, share.estimate.high, share.form, "%") or "–",
            f"{max(share.estimate.details.hits, 0):,.0f}",
        ]
        for (share,) in ranked
    ]
    return TextTable(
        f"Share of {shares.whole}", ["Outcome", "Share", "95% interval", "Posts"], rows
    )


def courses(shares: Shares, arms: Sequence[str]) -> Iterator[Course]:
    """One for each scale that has several bins."""
    followed = list(shares.by_outcome.values())[:MOST_FOLLOWED]
    remark = "Each bin has only the accounts that reached it, which may be unlike the rest."
    if len(shares.by_outcome) > len(followed):
        remark += f" Only {len(followed)} outcomes are shown here. The JSON has them all."
    for scale in (scale for scale in shares.scales if scale.size > 1):
        points = {share: shares.points(share, scale.by) for own in followed for share in own}
        if len(arms) > 1:
            quoted = []
            tables = [
                _table(outcome_name(own[0]), scale, {s.arm: points[s] for s in own})
                for own in followed
            ]
        else:
            quoted = list(points)[:_MOST_QUOTED]
            columns = {outcome_name(share): own for share, own in points.items()}
            tables = [_table(f"Share of {shares.whole}", scale, columns)]
        told = [_first_and_last(share, points[share]) for share in quoted if points[share]]
        yield Course(scale, points, told, tables, remark)


def missing_courses(shares: Shares) -> list[str]:
    return [
        scale.note if not scale.size else f"All steps fell in {scale.name(0)} of use."
        for scale in shares.scales
        if scale.size < 2 and (scale.by != "step" or not scale.size)
    ]


def _table(what: str, scale: Scale, columns: dict[str, list[Point]]) -> TextTable:
    bins: dict[tuple[int, str], dict[str, Point]] = {}
    for name, points in columns.items():
        for point in points:
            bins.setdefault((point.start, point.bin), {})[name] = point
    rows = []
    for (_, name), own in sorted(bins.items()):
        sizes = [point.accounts for point in own.values()]
        accounts = " to ".join(f"{n:,}" for n in sorted({min(sizes), max(sizes)}))
        cells = [_cell(own[column]) if column in own else "–" for column in columns]
        rows.append([name.capitalize(), accounts, *cells])
    title = _titled(f"{what} by {scale.title}", rows)
    return TextTable(title, ["When", "Accounts", *columns], rows, keys=2)


def _titled(title: str, rows: list[list[str]]) -> str:
    intervals = any("% (" in cell for row in rows for cell in row[1:])
    return title + ", with 95% intervals" * intervals


def _size(share: FeedShare) -> str:
    counts = share.estimate.details
    units = f" in {counted(counts.units, 'unit')}" * (counts.units < counts.accounts)
    return f"{counts.accounts:,}{units}"


def _cell(share: FeedShare | Point) -> str:
    ends = share.estimate if isinstance(share, FeedShare) else share
    form = percent_form(share.value or ends.high or 0)
    limits = _limits(ends.low, ends.high, form)
    return f"{share.value:{form}}" + (f" ({limits})" if limits else "")


def _limits(low: float | None, high: float | None, form: str, unit: str = "") -> str | None:
    if low is None or high is None:
        return None
    return f"{low:{form}} to {high:{form}}".replace("%", unit)


def _first_and_last(share: FeedShare, points: list[Point]) -> str:
    """The last bin is one that most accounts reached, and that is not nearly empty."""
    accounts, posts = max(p.accounts for p in points), median(p.posts for p in points)
    full = [p for p in points if 2 * p.accounts > accounts and 2 * p.posts >= posts] or points

    def told(point: Point) -> str:
        form = percent_form(point.value or point.high or 0)
        limits = _limits(point.low, point.high, form, "%")
        notes = [f"95% CI {limits}"] if limits else []
        if point.accounts < len(share.accounts):
            notes.append(counted(point.accounts, "account"))
        where = f"{'on' if point.by == 'day' else 'in'} {point.bin}"
        return f"{point.value:{form}} {where}" + (f" ({', '.join(notes)})" if notes else "")

    ends = " and ".join(map(told, dict.fromkeys([full[0], full[-1]])))
    return f"The share of {share.outcome.counted_words} was {ends}."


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
