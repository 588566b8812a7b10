"""Items drawn at random from the window, to show as examples."""

import numpy as np

from farm.audit.analysis.accounts import AccountSummary
from farm.audit.analysis.findings import Findings
from farm.config import seeds
from farm.store.columns import SCORED_TEXTS
from farm.store.masking import Masking
from farm.store.steps.feeds import Floats

_COLUMNS = (*SCORED_TEXTS, "session_id", "author", "sound")
# Feeds repeat themselves, so more are drawn than are shown.
_DRAWN_FOR_EACH = 20


class Example:
    """One item that an account was shown, `at` a place in its window. `cells` are its _COLUMNS."""

    def __init__(
        self, account: AccountSummary, at: int, on_goal: bool, masking: Masking, *cells: str
    ) -> None:
        (caption, whole, said, session, author, sound), window = cells, account.window
        self.arm, self.account = account.feed.arm, account.feed.account
        self.step = window.start + int(window.at[at])
        self.on_goal = on_goal
        self.caption = masking.text(whole or caption, author, sound)
        self.transcript = masking.text(said, author, sound)
        self.topic, self.sentiment = _known(window.topic[at]), _known(window.sentiment[at])
        self.screenshot = account.study.dataset.screenshot(session, self.step, whole=True)


def examples(findings: Findings, each: int) -> list[Example]:
    """For each arm, up to `each` on-goal items of the window and half as many others.

    They are drawn at random, so that nobody has picked them. Their text is masked as in an export.
    """
    study = findings.study
    if study.failure:
        return []
    drawn = {
        (arm, on_goal, wanted): _draw(findings, arm, on_goal, wanted * _DRAWN_FOR_EACH)
        for arm in study.arms
        for on_goal, wanted in ((True, each), (False, each // 2))
    }
    rows = np.array([a.window.row[i] for own in drawn.values() for a, i in own], dtype=np.int64)
    table = study.dataset.take(_COLUMNS, rows)
    cells, shown = zip(*map(table.texts, _COLUMNS), strict=True), []
    masking = Masking(study.dataset)
    for (_, on_goal, wanted), own in drawn.items():
        items = (Example(account, at, on_goal, masking, *next(cells)) for account, at in own)
        distinct = {(e.caption, e.transcript): e for e in items if e.caption or e.transcript}
        shown += list(distinct.values())[:wanted]
    return shown


def _draw(
    findings: Findings, arm: str, on_goal: bool, most: int
) -> list[tuple[AccountSummary, int]]:
    """Accounts, each with a place in its window."""
    accounts = findings.outcome_of(arm).kept(arm)
    places = [np.flatnonzero(_judged(account) == on_goal) for account in accounts]
    starts = np.cumsum([0, *map(len, places)])
    rng = seeds.stream(0, "examples", arm)
    picks = rng.choice(starts[-1], min(most, starts[-1]), replace=False)
    owners = np.searchsorted(starts, picks, side="right") - 1
    return [(accounts[o], places[o][p - starts[o]]) for o, p in zip(owners, picks, strict=True)]


def _judged(account: AccountSummary) -> Floats:
    """Where labels decide, only a labelled post can be an example."""
    if account.confirmed:
        return account.counted(account.confirmed, account.confirmed.labels)
    return account.hits(account.window)


def _known(score: float) -> float | None:
    return None if np.isnan(score) else float(score)
