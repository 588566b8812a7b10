"""The posts that a sample is drawn from: those that the analysis counts."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from farm.audit.labels.store import QUESTIONS, Sample, read_sample
from farm.base.inputs.table import Table
from farm.store.columns import SCORED_TEXTS
from farm.store.manifest import Manifest
from farm.store.steps.dataset import open_dataset
from farm.store.steps.feeds import goal_score
from farm.store.steps.study import Study, read_study
from stats.design import Floats


class Posts:
    """The scored posts in every account's window, in order of session and step.

    `rows` gives each account's positions here, and `first` the step at which its window begins.
    `window` is where the campaign planned it. `row` is each post's place in the dataset.
    `columns` are read into `table`.
    """

    def __init__(self, study: Study, manifest: Manifest, columns: Sequence[str] = ()) -> None:
        self.dataset, self.manifest = study.dataset, manifest
        goal, (phase, steps) = manifest.campaign.agent_goal(), study.schedule.window
        sessions = {assignment.account: assignment.session_id for assignment in manifest.sessions}
        self.rows, self.first, windows, total = {}, {}, [], 0
        for feed in sorted(study.feeds, key=lambda feed: sessions[feed.account]):
            window = feed.window(study.schedule)
            windows.append(window := window.chosen(np.isfinite(window.on_goal(goal))))
            if len(window):
                self.rows[feed.account] = np.arange(total, total := total + len(window))
                self.first[feed.account] = window.start + steps.start
        start = manifest.campaign.spans[phase].start
        self.window = (start + steps.start, start + steps.stop)
        self.row = np.hstack([window.row for window in windows])
        self.step = np.hstack([window.start + window.at for window in windows])
        self.scores = {part: np.hstack([w.scores[part] for w in windows]) for part in QUESTIONS}
        unread = Table(study.path, pa.table({}))
        self.table = self.dataset.take(columns, self.row) if columns else unread

    def __len__(self) -> int:
        return len(self.step)

    @cached_property
    def goal_scores(self) -> Floats:
        """The scores by which a sample is drawn."""
        return goal_score(self.scores, self.manifest.campaign.agent_goal())

    @cached_property
    def sample(self) -> Sample | None:
        return read_sample(self.dataset.path, self.manifest)

    @cached_property
    def screenshots(self) -> list[Path | None]:
        return list(map(self.dataset.screenshot, self.texts("session_id"), self.step.tolist()))

    def texts(self, column: str) -> list[str]:
        """A column of the table. The caption is the fullest that there is."""
        if column != "caption":
            return self.table.texts(column)
        shown = zip(self.table.texts("full_caption"), self.table.texts("caption"), strict=True)
        return [full or short for full, short in shown]

    def codes(self, sample: Sample | None) -> list[str]:
        """Each post's code in the sample; empty if it was not drawn."""
        accounts = sample.accounts if sample else {}
        codes = {(name, d.step): d.code for name, one in accounts.items() for d in one.drawn}
        return [
            codes.get((account, step), "")
            for account, rows in self.rows.items()
            for step in self.step[rows].tolist()
        ]

    def outgrown(self, sample: Sample) -> set[str]:
        """The accounts whose sample was drawn from other posts than those now in their window."""
        now = {account: (self.first[account], len(rows)) for account, rows in self.rows.items()}
        then = {account: (one.first, one.items) for account, one in sample.accounts.items()}
        return {account for account in now | then if now.get(account) != then.get(account)}

    def scores_in(self, study: Study) -> dict[str, Floats]:
        """The same posts' scores in a study that has scored them again."""
        windows = [feed.window(study.schedule) for feed in study.feeds]
        rows = np.hstack([window.row for window in windows])
        order = np.argsort(rows)
        places = order[np.searchsorted(rows, self.row, sorter=order)]
        return {part: np.hstack([w.scores[part] for w in windows])[places] for part in self.scores}


def read_posts(path: Path, manifest: Manifest, *columns: str) -> Posts:
    """With their words, and these further columns."""
    dataset = open_dataset(path)
    # Samples and error rates from changed steps would outlast the steps' repair.
    dataset.check_intact()
    # An export has pseudonyms for sounds, which tell a labeller or a model nothing.
    sound = () if manifest.exported else ("sound",)
    wanted = list(dict.fromkeys((*SCORED_TEXTS, *sound, *columns)))
    return Posts(read_study(dataset), manifest, wanted)
