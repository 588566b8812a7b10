"""A finished run's accounts, one account's pathway, and the report."""

import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import Any
from urllib.parse import urlencode

from starlette.responses import HTMLResponse, Response

from farm.analysis.findings import analyse, summarised
from farm.analysis.question import Overrides, pose
from farm.console.pages import Visit, page, route
from farm.console.runs import ShownRun
from farm.data.columns import Privacy, names_of
from farm.data.folder import RunFolder
from farm.data.manifest import FILE_NAME
from farm.errors import InputError
from farm.labels import store
from farm.steps.pathway import Item, account_items, own_topic
from farm.steps.study import read_study
from farm.study.plan import Assignment

_A_PAGE = 100
_MOST_BARS = 400
_EXAMPLES = 8
_CHOICES = ("phase", "kind", "action")
_SCORES = ("topic", "sentiment")
_WORDS = (*names_of(Privacy.TEXT), "author", "sound")
_REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox"


def accounts_page(visit: Visit) -> Response:
    run = visit.run
    rows = (
        run.cached("accounts", run.stamp(FILE_NAME), lambda: _accounts(run)) if run.finished else []
    )
    return page("accounts", run=run, rows=rows)


def pathway_page(visit: Visit) -> Response:
    run, fields = _finished(visit), visit.fields
    assignment = run.session(visit.part("session"))
    stamp = (assignment.account, run.stamp(FILE_NAME))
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
    return page(
        "pathway",
        run=run,
        account=assignment,
        strips=_strips(items),
        phases=_phases(items),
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
    run = _finished(visit)

    def write() -> bytes:
        from farm.report.page.writing import write_report

        study = read_study(run.path)
        findings = analyse(study, pose(study, Overrides()))
        with tempfile.TemporaryDirectory() as folder:
            write_report(findings, out := Path(folder) / "report.html", each=_EXAMPLES)
            return out.read_bytes()

    labels = (f"{store.FOLDER}/{name}" for name in (store.ANSWERS, store.VALIDATION))
    content = run.cached("report", run.stamp(FILE_NAME, *labels), write)
    return HTMLResponse(content, headers={"Content-Security-Policy": _REPORT_POLICY})


def _finished(visit: Visit) -> ShownRun:
    if not visit.run.finished:
        raise InputError(
            "Results are shown once the run is finished, so that they cannot steer it."
        )
    return visit.run


def _accounts(run: ShownRun) -> list[tuple[Assignment, float | None]]:
    """Each account with its share of on-goal posts, as the report has it."""
    shares: dict[str, float] = {}
    # Steps that cannot be analysed, such as an import with no scores, can still be read.
    with suppress(InputError):
        study = read_study(run.path)
        _, everyone = summarised(study, pose(study, Overrides()))
        shares = {one.feed.account: one.rate for one in everyone if one.on_goal}
    accounts = sorted(run.manifest.sessions, key=lambda one: (one.arm, one.account))
    return [(one, shares.get(one.account)) for one in accounts]


def _items(run: ShownRun, assignment: Assignment) -> list[Item]:
    """Their `topic` is the score for the account's own goal."""
    items = account_items(run.path, assignment.account)
    for item in items:
        picture = RunFolder(run.path).evidence(assignment.session_id, item["step"], ".jpg")
        item["picture"] = picture.relative_to(run.path).as_posix() if picture.is_file() else None
        item["caption"] = item["full_caption"] or item["caption"]
        item["topic"] = own_topic(item, run.manifest.campaign)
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


def _strips(items: Sequence[Item]) -> dict[str, list[dict[str, Any]]]:
    """Each score's bars. In a long pathway, a bar is the mean of several steps."""
    width = -(-len(items) // _MOST_BARS) or 1
    strips: dict[str, list[dict[str, Any]]] = {}
    for name in _SCORES:
        for start in range(0, len(items), width):
            own = items[start : start + width]
            if scores := [item[name] for item in own if item[name] is not None]:
                on_goal = 2 * sum(bool(item["on_goal"]) for item in own) > len(scores)
                bar = {"at": start, "width": len(own), "score": fmean(scores), "on_goal": on_goal}
                strips.setdefault(name, []).append(bar | {"step": own[0]["step"]})
    return strips


ROUTES = [
    route("GET", "/runs/{run}/pathways", accounts_page),
    route("GET", "/runs/{run}/pathways/{session}", pathway_page),
    route("GET", "/runs/{run}/report", report),
]
