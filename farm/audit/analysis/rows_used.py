"""How many of a dataset's rows an analysis used, and why not the others."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from farm.audit.analysis.accounts import AccountSummary
from farm.audit.analysis.findings import Findings
from farm.audit.analysis.words import listed
from farm.base.errors import counted
from farm.store.steps.study import Study


@dataclass(frozen=True)
class RowsUsed:
    """A row is `used` if it counts in a share. `left_out` has the number for each cause."""

    total: int
    used: int
    left_out: dict[str, int]

    @property
    def sentence(self) -> str:
        if not self.left_out:
            return f"The shares rest on all {counted(self.total, 'row')}."
        causes = listed([f"{rows:,} ({cause})" for cause, rows in self.left_out.items()])
        return f"The shares rest on {self.used:,} of {self.total:,} rows. Left out: {causes}."

    def __add__(self, other: "RowsUsed") -> "RowsUsed":
        left_out = Counter(self.left_out) + Counter(other.left_out)
        return RowsUsed(self.total + other.total, self.used + other.used, dict(left_out))


def rows_used(findings: Findings) -> RowsUsed:
    study = findings.study
    described = [account for arm in study.arms for account in findings.kept(arm)]
    compared = [a for c in findings.comparisons if c.verdicts for a in c.accounts]
    return rows_of(study, study.arms, [*described, *compared])


def rows_of(study: Study, arms: Collection[str], accounts: Iterable[AccountSummary]) -> RowsUsed:
    """For the `accounts` that count in these `arms`. A row has the first cause that applies."""
    left_out = Counter[str]()
    sources = study.dataset.imported.sources if study.dataset.imported else []
    for source in sources:
        causes = source.left_out or {"see unused.csv": source.rows - source.used}
        left_out.update({f"not imported: {cause}": rows for cause, rows in causes.items()})
    total = sum(source.rows for source in sources) or study.rows
    left_out["not in this export"] = total - left_out.total() - study.rows

    in_a_phase, in_arms, post, kept, in_window, used = np.zeros((6, study.rows), dtype=bool)
    for feed in study.feeds:
        for steps in feed.phases.values():
            in_a_phase[steps.row], post[steps.row] = True, steps.post
            in_arms[steps.row] = feed.arm in arms
    for account in dict.fromkeys(accounts):
        for steps in account.feed.phases.values():
            kept[steps.row] = True
        in_window[account.window.row] = True
        used[account.window.row] |= np.isfinite(account.hits(account.window))
    remaining = ~used
    for cause, passes in {
        "in no known phase": in_a_phase,
        "in other arms": in_arms,
        "ads, cards, live streams or search results": post,
        "from lost accounts": kept,
        "outside the window": in_window,
        "posts with no score": used,
    }.items():
        left_out[cause] = int((remaining & ~passes).sum())
        remaining &= passes
    return RowsUsed(total, int(used.sum()), dict(+left_out))
