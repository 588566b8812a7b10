"""The items' own words: scored again for another topic, or drawn as examples."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from classifiers.cleaning import fullest_text
from classifiers.recipe import Scores
from farm.analysis.findings import Findings
from farm.data.columns import SCORED_TEXTS
from farm.data.folder import RunFolder
from farm.errors import InputError
from farm.inputs.table import Table
from farm.scoring.models import Post
from farm.steps.feeds import Flags, PhaseSteps, Whole
from farm.steps.read import stored_steps
from farm.steps.study import Study
from farm.study import seeds

Scorer = Callable[[Sequence[Post], bool], Sequence[Scores]]
"""Scores posts, and is told whether their sentiment is wanted too."""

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


def rescored(
    study: Study, score: Scorer, *, into: str | None = None, sentiment: bool = False
) -> Study:
    """The study with new topic scores, held in memory: its own, or `into` a further dimension.

    Its sentiment scores stay, unless it has none or new ones are asked for with `sentiment`.
    """
    if not study.finished:
        raise InputError(f"{study.path}: --topic needs a finished run. Resume it first.")
    if study.exported and not study.exported.text:
        raise InputError(f"{study.path}: --topic needs text, and this was exported with --no-text.")
    senses = study.campaign.frame_senses if study.campaign else []
    columns = [*SCORED_TEXTS, "sound", *(sense.column for sense in senses)]
    table = stored_steps(study.path, study.manifest, ["step"], columns)
    if not any(column in table for column in SCORED_TEXTS):
        raise InputError(f"{study.path}: --topic needs a column caption or transcript to score.")
    stretches = [stretch for feed in study.feeds for stretch in feed.phases.values()]
    rows = np.concatenate([stretch.row[_scorable(stretch)] for stretch in stretches])
    posts = _rows(table, rows)
    texts = map(fullest_text, *map(posts.texts, SCORED_TEXTS))
    read = {"sound": posts.texts("sound")} | {s.name: posts.texts(s.column) for s in senses}
    distinct: dict[Post, int] = {}
    index = []
    for row, text in enumerate(texts):
        post = Post(text, **{name: values[row] or None for name, values in read.items()})
        index.append(distinct.setdefault(post, len(distinct)))
    if not any(post.text or post.picture or post.screen_text for post in distinct):
        raise InputError(f"{study.path}: no post has a caption or a transcript for --topic.")
    felt = not sentiment and any(np.isfinite(stretch.sentiment).any() for stretch in stretches)
    found = score(list(distinct), not (felt or into))
    scores = np.full((2, len(table)), np.nan)
    scores[:, rows] = np.array([(s.topic, s.sentiment) for s in found], dtype=float)[index].T

    def again(stretch: PhaseSteps) -> PhaseSteps:
        topic, negative = scores[:, stretch.row]
        if into:
            return replace(stretch, further={**stretch.further, into: topic})
        return replace(stretch, topic=topic, sentiment=stretch.sentiment if felt else negative)

    feeds = [
        replace(feed, phases={name: again(stretch) for name, stretch in feed.phases.items()})
        for feed in study.feeds
    ]
    told = Counter(language for i in index if (language := found[i].language))
    return replace(study, feeds=feeds, languages=study.languages or dict(told))


def _scorable(steps: PhaseSteps) -> Flags:
    return steps.post if steps.ad is None else steps.post | steps.ad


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
