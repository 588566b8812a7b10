"""How varied the feeds were, and which words rose. None of it needs a classifier."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from functools import partial
from itertools import starmap

import numpy as np
from scipy.sparse import csr_array

import stats
from farm.audit.analysis.contrast import Contrast
from farm.audit.analysis.estimate import (
    Estimate,
    Rates,
    evidence,
    fixed_rng,
    ratio_words,
    sign,
    with_test,
)
from farm.audit.analysis.measure import Measure, Section
from farm.store.steps.feeds import Whole

VARIETY = Section(
    "Does the feed become narrower?",
    incidental=True,
    remark="These measures need no classifier, so its errors cannot affect them.",
)

_LEAST_POSTS = 5
# The test's work grows with the square of the number of accounts.
_MOST_IN_OVERLAP = 200
_MOST_TERMS_SHOWN = 20


@dataclass(frozen=True)
class Term:
    """A hashtag or word. The rates are the shares of an account's posts that have it."""

    term: str
    treated_rate: float
    control_rate: float
    p_adjusted: float


@dataclass(frozen=True, kw_only=True)
class Terms:
    """The clearest of the terms that rose and that fell, out of so many `tested`."""

    tested: int
    rose: list[Term]
    fell: list[Term]
    exploratory: bool = True


def _equally_many(contrast: Contrast, numbers: Mapping[str, Whole]) -> dict[str, Whole]:
    """Each account's latest, as many for all: a longer list has more repeats by chance alone."""
    own = {a.feed.account: numbers[a.feed.account] for a in contrast.accounts}
    usual = np.median([len(seen) for seen in own.values()]) if own else 0
    kept = {name: seen for name, seen in own.items() if len(seen) >= max(usual / 2, _LEAST_POSTS)}
    least = min(map(len, kept.values()), default=0)
    return {name: seen[-least:] for name, seen in kept.items()}


def _share(
    contrast: Contrast, numbers: Mapping[str, Whole], hits: Callable[[int, int], int]
) -> Estimate[Rates] | None:
    """`hits` is given how many numbers an account has, and how many of them are distinct."""
    counts = {
        name: (hits(len(seen), len(np.unique(seen))), len(seen))
        for name, seen in _equally_many(contrast, numbers).items()
    }
    return contrast.ratio(lambda account: counts.get(account.feed.account))


def _overlap(contrast: Contrast) -> Estimate[Rates] | None:
    posts = _equally_many(contrast, contrast.study.served.posts)
    drawn = set(fixed_rng().permutation(sorted(posts))[:_MOST_IN_OVERLAP].tolist())
    seen = contrast.gather(lambda a: posts[a.feed.account] if a.feed.account in drawn else None)
    if seen is None or min(seen[1].unit_counts) < 2:
        return None
    lists, design = np.array(seen[0]), seen[1]
    owners = np.repeat(np.arange(len(lists)), lists.shape[1])
    has = csr_array((np.ones(lists.size, dtype=bool), (owners, lists.ravel()))).astype(float)
    shared = (has @ has.T).toarray()
    distinct = np.diag(shared)
    result = stats.overlap(2 * shared / np.add.outer(distinct, distinct), design, rng=fixed_rng())
    gap = result.treated - result.control
    rates = Rates(treated_rate=result.treated, control_rate=result.control)
    return with_test(Estimate(details=rates, value=gap, direction=sign(gap)), result.test)


def _terms(contrast: Contrast) -> Estimate[Terms] | None:
    names, rates = contrast.study.served.terms
    gathered = contrast.gather(lambda account: rates.get(account.feed.account)) if names else None
    if gathered is None or not gathered[1].testable:
        return None
    screened = stats.screen_terms(gathered[0], gathered[1], rng=fixed_rng())
    figures = zip(names, *(column.tolist() for column in asdict(screened).values()), strict=True)
    terms = [term for term in starmap(Term, figures) if term.p_adjusted <= contrast.question.alpha]
    terms.sort(key=lambda t: (t.p_adjusted, -abs(t.treated_rate - t.control_rate), t.term))
    rose = [term for term in terms if term.treated_rate > term.control_rate][:_MOST_TERMS_SHOWN]
    fell = [term for term in terms if term.treated_rate < term.control_rate][:_MOST_TERMS_SHOWN]
    details = Terms(tested=len(names), rose=rose, fell=fell)
    return Estimate(details=details, p=rose[0].p_adjusted if rose else None)


def _terms_figures(terms: Estimate[Terms], contrast: Contrast) -> str:
    among = f"Of the {terms.details.tested:,} commonest hashtags and words"
    more = f"more common in “{contrast.arm}” than in “{contrast.control}”"
    clearest = ", ".join(
        f"“{t.term}” ({t.treated_rate:.1%} of posts against {t.control_rate:.1%})"
        for t in terms.details.rose[:5]
    )
    if not clearest:
        return f"{among}, none was shown to be {more}."
    return f"{among}, these were {more}: {clearest}."


_counted = partial(Measure[Rates], basis="counted", section=VARIETY)
CREATORS = _counted(
    name="variety.creators",
    title="distinct creators",
    compute=lambda c: _share(c, c.study.served.creators, lambda posts, distinct: distinct),
    says="{accounts} were served posts by {more} different creators than {controls}",
    feared=1,
    figures=lambda ratio, _: (
        f"100 posts had {100 * ratio.details.treated_rate:.0f} creators against "
        f"{100 * ratio.details.control_rate:.0f}, {ratio_words(ratio, 'many')}."
    ),
)
REPEATS = _counted(
    name="variety.repeats",
    title="repeats",
    compute=lambda c: _share(c, c.study.served.posts, lambda posts, distinct: posts - distinct),
    says="{accounts} were served {more} repeats than {controls}",
)
OVERLAP = _counted(
    name="variety.overlap",
    title="overlap between accounts",
    compute=_overlap,
    says="{accounts} had {more} posts in common than {controls}",
    figures=lambda overlap, _: (
        f"Two accounts shared {overlap.details.treated_rate:.1%} of their posts, against "
        f"{overlap.details.control_rate:.1%}{evidence(overlap, '+.1%')}."
    ),
)
TERMS = Measure(
    name="terms",
    title="what else rose",
    compute=_terms,
    figures=_terms_figures,
    basis="counted",
    check=True,
    quotes=True,
    section=Section(
        "What else rose?",
        chart="terms",
        incidental=True,
        remark="This is exploratory: it suggests what a further study should test.",
    ),
)
