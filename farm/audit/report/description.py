"""What a reader is told of a study with one arm. It describes feeds, and implies nothing more."""

from collections.abc import Iterator

import numpy as np

from farm.audit.analysis.accounts import unscored_share
from farm.audit.analysis.caveats import horizons, language_warnings, what_counts
from farm.audit.analysis.findings import Findings
from farm.audit.analysis.provenance import dates, population, scorer_changes
from farm.audit.analysis.shares import Shares
from farm.audit.analysis.words import names
from farm.audit.labels.confirming import Confirmed
from farm.audit.labels.results import rate_words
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


def caveats(findings: Findings) -> tuple[list[str], list[str]]:
    """Those that most decide how far the figures can be trusted, and the rest."""
    study, dataset = findings.study, findings.study.dataset
    chief = [*_counting(findings), *_missing(findings), *_origin(findings)]
    further = [*study.notes, *dataset.integrity.notes]
    if idle := sorted(study.accounts_with("skip_only")):
        further.append(f"For some or all of the run these accounts could only skip: {names(idle)}.")
    if study.accounts_with("app_changed"):
        further.append("The app was updated during the run.")
    if study.accounts_with("unattended"):
        further.append("Some items played unattended, which a platform takes for interest.")
    return list(dict.fromkeys(chief)), list(dict.fromkeys(further))


def _counting(findings: Findings) -> Iterator[str]:
    outcome, errors = findings.main, findings.main.errors
    if outcome.basis == "given":
        yield "The categories came with the data. feedaudit has not checked that they are right."
        return
    yield from language_warnings(findings)
    if outcome.basis == "labels" and outcome.confirmed:
        yield (
            "A post counts only if the classifier found it and a label confirmed it. So the true "
            "shares may be higher."
        )
        yield from _labelled(outcome.confirmed)
    else:
        yield (
            "These are shares of the classifier's flags, which no labels confirm. For a rare topic "
            "most flags are wrong, so do not quote them as shares of the topic."
        )
        yield from filter(None, [errors.unused])
    if errors.labels and errors.rates:
        rates = errors.rates
        yield f"The classifier, on {rates.items:,} labelled posts: {rate_words(rates)}."
        yield from errors.labels.notes


def _labelled(confirmed: Confirmed) -> Iterator[str]:
    found, others = (confirmed.posts(candidates=which)[0] for which in (True, False))
    unsure = f" There is no definite answer for {n:,}." if (n := np.isnan(found).sum()) else ""
    yield (
        f"Of {counted(len(found), 'labelled post')} that scored high, labels confirmed "
        f"{np.nansum(found):,g}.{unsure}"
    )
    if len(others):
        yield (
            f"Of {counted(len(others), 'other post')}, drawn at random, {np.nansum(others):,g} "
            "turned out to fit too. Such missed posts are not in the shares."
        )


def _missing(findings: Findings) -> Iterator[str]:
    study, (arm,) = findings.study, findings.study.arms
    yield from what_counts(findings)
    if study.schedule.all_steps:
        yield from horizons(findings)
    if lost := findings.lost[arm]:
        lacking = "any post that counts" if study.schedule.all_steps else "half of these steps"
        yield f"Accounts that are left out, for lacking {lacking}: {len(lost):,} ({names(lost)})."
    if given_up := sorted(study.withdrawn):
        yield f"A person withdrew these accounts during the run: {names(given_up)}."
    if nobody := sorted(study.follow_nobody):
        yield f"These accounts follow nobody, so they had no Following feed: {names(nobody)}."
    if share := unscored_share(findings.kept(arm)):
        fate = "cannot be found" if findings.main.by_labels else "are left out"
        yield f"The {share:.1%} of posts with no score, as when they have no text to read, {fate}."


def _origin(findings: Findings) -> Iterator[str]:
    study, dataset = findings.study, findings.study.dataset
    if dataset.imported:
        yield from dataset.imported.notes
    if dataset.run:
        yield from scorer_changes(dataset.run)
    if held := dataset.selection.selection:
        yield f"This export holds only {held}, so not all figures are its run's."
    if not study.finished:
        yield "The run is unfinished, so these are interim figures."
    if study.partial:
        labs = names(sorted({feed.lab for feed in study.feeds}))
        yield f"This is only the part of the study that ran in {labs}. Merge the other labs' runs."
    if findings.question.rescored:
        yield f"The items were scored again, in memory, for '{findings.question.topic}'."
    if "search" in study.schedule.lengths:
        yield "The accounts also searched, so this is not what the feed shows unprompted."
    if dataset.integrity.status == "verified":
        yield "The steps are as they were recorded."
