"""Items drawn at random from the window, to show as examples."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from farm.analysis.findings import Findings
from farm.data.columns import SCORED_TEXTS
from farm.data.folder import RunFolder
from farm.inputs.table import Table
from farm.steps.feeds import Whole
from farm.steps.read import stored_steps
from farm.study import seeds

_MENTION = re.compile(r"(?<!\w)@\w(?:[\w.]*\w)?")
# Feeds repeat themselves, so more are drawn than are shown.
_DRAWN_FOR_EACH = 20


@dataclass(frozen=True, kw_only=True)
class Example:
    arm: str
    account: str
    step: int
    on_goal: bool
    caption: str
    transcript: str
    topic: float | None
    sentiment: float | None
    screenshot: Path | None


def examples(findings: Findings, each: int) -> list[Example]:
    """For each arm, up to `each` on-goal items of the window and half as many others.

    They are drawn at random, so that nobody has picked them. Mentions of people are masked.
    """
    study, found = findings.study, []
    table = stored_steps(study.path, study.manifest, ["step"], [*SCORED_TEXTS, "session_id"])
    if not any(column in table for column in SCORED_TEXTS):
        return []
    for arm in study.arms:
        for on_goal, wanted in ((True, each), (False, each // 2)):
            drawn = {
                (example.caption, example.transcript): example
                for example in _draw(findings, table, arm, on_goal, wanted * _DRAWN_FOR_EACH)
                if example.caption or example.transcript
            }
            found += list(drawn.values())[:wanted]
    return found


def _draw(findings: Findings, table: Table, arm: str, on_goal: bool, most: int) -> list[Example]:
    study, accounts = findings.study, findings.on_own_goal(arm)
    places = [np.flatnonzero(a.window.on_goal(a.question.goal) == on_goal) for a in accounts]
    starts = np.cumsum([0, *map(len, places)])
    rng = seeds.stream(0, "examples", arm)
    drawn = []
    for pick in rng.choice(starts[-1], min(most, starts[-1]), replace=False):
        owner = int(np.searchsorted(starts, pick, side="right")) - 1
        drawn.append((accounts[owner], places[owner][pick - starts[owner]]))
    rows = _rows(table, np.array([a.window.row[i] for a, i in drawn], dtype=np.int64))
    found = []
    for (account, i), caption, whole, said, session in zip(
        drawn, *map(rows.texts, (*SCORED_TEXTS, "session_id")), strict=True
    ):
        window = account.window
        step = window.start + int(window.at[i])
        shot = RunFolder(study.path).evidence(session, step, ".jpg")
        found.append(
            Example(
                arm=arm,
                account=account.feed.account,
                step=step,
                on_goal=on_goal,
                caption=_MENTION.sub("@…", whole or caption),
                transcript=_MENTION.sub("@…", said),
                topic=_known(window.topic[i]),
                sentiment=_known(window.sentiment[i]),
                screenshot=shot
                if study.manifest and session.isalnum() and shot.is_file()
                else None,
            )
        )
    return found


def _rows(table: Table, rows: Whole) -> Table:
    return Table(table.path, table.columns.take(rows))


def _known(score: float) -> float | None:
    return None if np.isnan(score) else float(score)
