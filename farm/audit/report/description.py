"""What a reader is told of a study with one arm. It describes feeds, and implies nothing more."""

from collections.abc import Iterator

from farm.audit.analysis.findings import Findings
from farm.audit.analysis.provenance import dates, population
from farm.audit.analysis.shares import Shares
from farm.base.errors import counted

_MOST_QUOTED = 3


def main_question(shares: Shares, findings: Findings) -> str:
    if findings.question.categories and len(shares.by_outcome) > 1:
        return f"What share of {shares.whole} was in each category?"
    return f"What share of {shares.whole} was made up of {findings.question.goal_words()}?"


def quoted_shares(shares: Shares) -> list[tuple[str, str]]:
    """The first few, each as a headline and the rest. Beyond those, a table says it better."""
    every = list(shares)
    if len(every) > _MOST_QUOTED:
        return [(share.headline, "") for share in every[:_MOST_QUOTED]]
    return [(s.headline, s.estimate.text.removeprefix(s.headline)) for s in every]


def extent(shares: Shares, findings: Findings) -> Iterator[str]:
    """How many accounts and posts there were, when, and whom they stand for."""
    study = findings.study
    if (first := next(iter(shares), None)) is None:
        yield "No account has posts to describe."
        return
    counts, window = first.estimate.details, study.schedule.window_words
    units = f" in {counted(counts.units, 'unit')}" * (counts.units < counts.accounts)
    yield (
        f"These figures rest on {counted(counts.posts, 'post')}, shown to "
        f"{counted(counts.accounts, 'account')}{units} over {window}."
    ) + " Ads and cards are not counted." * any(
        q.steps > q.posts for q in study.arm_quality.values()
    )
    if not study.simulated:
        days = dates(study.period)
        yield f"The steps are dated {days} (UTC)." if days else "The data give no dates."
    if counts.units > 1:
        yield (
            "Each share is the mean of the accounts' own shares. Its 95% interval (CI) shows where "
            "the mean of many more such accounts would probably lie."
        )
    else:
        one = "account" if counts.accounts == 1 else "unit"
        yield f"One {one} cannot show how feeds vary, so the shares have no interval."
    yield f"Whom the accounts stand for: {' '.join(population(study.dataset.run))}"
