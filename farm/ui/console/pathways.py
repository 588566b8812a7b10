"""A finished run's results, its accounts, one account's pathway, and the report."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any
from urllib.parse import urlencode

from starlette.responses import HTMLResponse, Response

from farm.audit.analysis.findings import analyse
from farm.audit.report.summary import Summary
from farm.base import files
from farm.base.errors import InputError
from farm.config.plan import Assignment
from farm.store.columns import Privacy, names_of
from farm.store.steps.dataset import open_dataset
from farm.store.steps.pathway import Item, account_items
from farm.ui.console.pages import ShownRun, Visit, page

_A_PAGE = 100
_MOST_BARS = 2000
_CHOICES = ("phase", "kind", "action")
_SCORES = ("topic", "sentiment")
_WORDS = (*names_of(Privacy.TEXT), "author", "sound")
_SORTS = ("account", "arm", "group", "lab", "rate")
_REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox"


def results_page(visit: Visit) -> Response:
    return page("results", run=visit.run, summary=summary_of(_unblinded(visit)))


def accounts_page(visit: Visit) -> Response:
    run, sort, rows = visit.run, visit.fields.get("sort", ""), []
    if run.finished:
        rows = _accounts(run)
        if (key := sort.removeprefix("-")) in _SORTS:
            rows.sort(key=lambda row: row[key] or (0 if key == "rate" else ""), reverse=sort != key)
            rows.sort(key=lambda row: row[key] is None)
    return page("accounts", run=run, rows=rows, sort=sort)


def pathway_page(visit: Visit) -> Response:
    run, fields = _finished(visit), visit.fields
    assignment = run.session(visit.part("session"))
    stamp = (assignment.account, run.data)
    items = run.cached("pathway", stamp, lambda: _items(run, assignment))
    filters = {name: fields[name] for name in ("goal", *_CHOICES, "text") if fields.get(name)}
    chosen = [item for item in items if _passes(item, filters)]
    first = _number(fields.get("from", ""))
    position = next((i for i, item in enumerate(chosen) if item["step"] >= first), len(chosen))

    def link(to: int) -> str:
        shown = {"show": "all"} if fields.get("show") else {}
        return "?" + urlencode(filters | shown | {"from": chosen[to]["step"]}) + "#items"

    later, goal = position + _A_PAGE, run.manifest.campaign.agent_goal(assignment.arm)
    cut = 1 - goal.threshold if goal.sentiment == "positive" else goal.threshold
    # A very long pathway is drawn a stretch at a time, so that each step keeps its own bar.
    start = sum(item["step"] < first for item in items[:-1]) // _MOST_BARS * _MOST_BARS
    drawn = items[start : start + _MOST_BARS]
    return page(
        "pathway",
        run=run,
        account=assignment,
        strips=_strips(drawn),
        bars=len(drawn),
        phases=_phases(drawn),
        topic=run.manifest.campaign.goal_of(assignment.arm).topic,
        thresholds={"topic": goal.threshold, "sentiment": cut},
        total=len(items),
        matching=len(chosen),
        items=chosen[position:later],
        filters=filters,
        choices={
            name: sorted({v for item in items for v in _values(item, name)}) for name in _CHOICES
        },
        sensitive=run.negative,
        show_all=bool(fields.get("show")),
        earlier=link(max(position - _A_PAGE, 0)) if position else None,
        later=link(later) if later < len(chosen) else None,
    )


def report(visit: Visit) -> Response:
    run = _unblinded(visit)

    def write() -> bytes:
        from farm.audit.report.page.writing import render_report

        return files.encoded(render_report(analyse(run.path))[0])

    content = run.cached("report", run.contents, write)
    return HTMLResponse(content, headers={"Content-Security-Policy": _REPORT_POLICY})


def _finished(visit: Visit) -> ShownRun:
    if not visit.run.finished:
        raise InputError(
            "Results are shown once the run is finished, so that they cannot steer it."
        )
    return visit.run


def _unblinded(visit: Visit) -> ShownRun:
    return _finished(visit) if visit.run.blind else visit.run


def summary_of(run: ShownRun) -> Summary:
    return run.cached("summary", run.contents, lambda: Summary(analyse(run.path)))


def _accounts(run: ShownRun) -> list[dict[str, Any]]:
    """Each account of the plan, with its row of the analysis if it has one."""
    analysed = {}
    # Steps that cannot be analysed, such as an import with no scores, can still be read.
    with suppress(InputError):
        analysed = {row.account: vars(row) for row in summary_of(run).accounts}
    blank = {"outcome": None, "rate": None, "lost": False}
    accounts = sorted(run.manifest.sessions, key=lambda one: (one.arm, one.account))
    return [vars(one) | blank | analysed.get(one.account, {}) for one in accounts]


def _items(run: ShownRun, assignment: Assignment) -> list[Item]:
    """Their `topic` is the score for the account's own goal, and their `action` what was done."""
    dataset = open_dataset(run.path)
    items = account_items(dataset, assignment.account)
    for item in items:
        picture = dataset.screenshot(assignment.session_id, item["step"])
        item["picture"] = picture and picture.relative_to(run.path).as_posix()
        item["caption"] = item["full_caption"] or item["caption"]
        item["topic"], item["action"] = item["goal_topic"], "+".join(item["did"])
    return items


def _phases(items: Sequence[Item]) -> list[tuple[str, int, int, int]]:
    """Each phase's name, its place in the strip, and its first and last step."""
    phases, place = [], 0
    for name, group in groupby(items, key=lambda item: item["phase"]):
        own = list(group)
        phases.append((name, place, own[0]["step"], own[-1]["step"]))
        place += len(own)
    return phases


def _number(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) < 12 else 0


def _values(item: Item, name: str) -> list[str]:
    return [value for value in (item[name] or "").split("+") if value]


def _passes(item: Item, filters: Mapping[str, str]) -> bool:
    words = " ".join(item[name] or "" for name in _WORDS)
    return (
        all(filters[name] in _values(item, name) for name in _CHOICES if name in filters)
        and ("goal" not in filters or item["on_goal"] == (filters["goal"] == "on"))
        and filters.get("text", "").strip().casefold() in words.casefold()
    )


def _strips(items: Sequence[Item]) -> dict[str, list[tuple[int, Item]]]:
    """For each score, the items that have it, with their places in the strip."""
    scored = {n: [(at, i) for at, i in enumerate(items) if i[n] is not None] for n in _SCORES}
    return {name: bars for name, bars in scored.items() if bars}
