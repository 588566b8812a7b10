"""The posts that a sample is drawn from: those that the analysis counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from farm.base.inputs.table import Table
from farm.store.manifest import Manifest
from farm.store.steps.dataset import open_dataset
from farm.store.steps.study import Study, read_study
from stats.design import Floats


@dataclass(frozen=True, kw_only=True)
class Posts:
    """The scored posts in every account's window, in order of session and step.

    `rows` gives each account's positions here, and `first` the step at which its window begins.
    `window` is where the campaign planned it. `row` is each post's place in the dataset.
    """

    table: Table
    phase: str
    window: range
    first: dict[str, int]
    rows: dict[str, NDArray[np.intp]]
    row: NDArray[np.int64]
    step: NDArray[np.int64]
    scores: dict[str, Floats]

    def __len__(self) -> int:
        return len(self.step)

    def scores_in(self, study: Study) -> dict[str, Floats]:
        """The same posts' scores in a study that has scored them again."""
        windows = [feed.window(study.schedule) for feed in study.feeds]
        rows = np.hstack([window.row for window in windows])
        order = np.argsort(rows)
        places = order[np.searchsorted(rows, self.row, sorter=order)]
        return {part: np.hstack([w.scores[part] for w in windows])[places] for part in self.scores}

    def captions(self) -> list[str]:
        """The fullest that there is."""
        shown = zip(self.table.texts("full_caption"), self.table.texts("caption"), strict=True)
        return [full or short for full, short in shown]


def intact_study(path: Path) -> Study:
    """Samples and error rates from changed steps would outlast the steps' repair."""
    dataset = open_dataset(path)
    dataset.check_intact()
    return read_study(dataset)


def window_posts(study: Study, manifest: Manifest, columns: Sequence[str] = ()) -> Posts:
    """`columns` are read into `table`."""
    goal, (phase, steps) = manifest.campaign.agent_goal(), study.schedule.window
    sessions = {assignment.account: assignment.session_id for assignment in manifest.sessions}
    windows, rows, total = {}, {}, 0
    for feed in sorted(study.feeds, key=lambda feed: sessions[feed.account]):
        window = feed.window(study.schedule)
        windows[feed.account] = window = window.chosen(np.isfinite(window.on_goal(goal)))
        if len(window):
            rows[feed.account] = np.arange(total, total := total + len(window))
    row = np.hstack([window.row for window in windows.values()])
    table = study.dataset.take(columns, row) if columns else Table(study.path, pa.table({}))
    start = manifest.campaign.spans[phase].start
    return Posts(
        table=table,
        phase=phase,
        window=range(start + steps.start, start + steps.stop),
        first={account: window.start + steps.start for account, window in windows.items()},
        rows=rows,
        row=row,
        step=np.hstack([window.start + window.at for window in windows.values()]),
        scores={
            part: np.hstack([window.scores[part] for window in windows.values()])
            for part in ("topic", "sentiment")
        },
    )
