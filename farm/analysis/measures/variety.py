"""How varied the feeds were, and which words rose. None of it needs a classifier."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass

import numpy as np
from scipy.sparse import csr_array

import stats
from farm.analysis.contrast import Contrast
from farm.analysis.measure import Measure
from farm.analysis.outcomes import Json, Outcome, fixed_rng, outcome, ratio_json, sign, test_json
from farm.analysis.words import evidence, ratio_ending
from farm.steps.feeds import Whole

_LEAST_POSTS = 5
# The test's work grows with the square of the number of accounts.
_MOST_IN_OVERLAP = 200
_MOST_TERMS_SHOWN = 20


@dataclass(frozen=True, kw_only=True)
class Term:
    """The rates are the shares of an account's posts that have it in their caption."""

    term: str
    treated_rate: float
    control_rate: float
    p_adjusted: float


def _equally_many(contrast: Contrast, numbers: Mapping[str, Whole]) -> dict[str, Whole]:
    """Each account's latest, as many for all: a longer list has more repeats by chance alone."""
    own = {a.feed.account: numbers[a.feed.account] for a in contrast.accounts}
    usual = np.median([len(found) for found in own.values()]) if own else 0
    kept = {
        name: found for name, found in own.items() if len(found) >= max(usual / 2, _LEAST_POSTS)
    }
    least = min(map(len, kept.values()), default=0)
    return {name: found[-least:] for name, found in kept.items()}


def _share(
    contrast: Contrast, numbers: Mapping[str, Whole], hits: Callable[[int, int], int]
) -> Outcome | None:
    """`hits` is given how many numbers an account has, and how many of them are distinct."""
    counts = {
        name: (hits(len(found), len(np.unique(found))), len(found))
        for name, found in _equally_many(contrast, numbers).items()
    }
    return contrast.ratio(lambda account: counts.get(account.feed.account))


def _overlap(contrast: Contrast) -> Outcome | None:
    posts = _equally_many(contrast, contrast.study.served.posts)
    drawn = set(fixed_rng().permutation(sorted(posts))[:_MOST_IN_OVERLAP].tolist())
    found = contrast.gather(lambda a: posts[a.feed.account] if a.feed.account in drawn else None)
    if found is None or np.bincount(found[1].treated).min() < 2:
        return None
    lists, design = np.array(found[0]), found[1]
    owners = np.repeat(np.arange(len(lists)), lists.shape[1])
    seen = csr_array((np.ones(lists.size, dtype=bool), (owners, lists.ravel()))).astype(float)
    shared = (seen @ seen.T).toarray()
    distinct = np.diag(shared)
    result = stats.overlap(2 * shared / np.add.outer(distinct, distinct), design, rng=fixed_rng())
    gap = result.treated - result.control
    return outcome(result, design=design, estimate=gap, direction=sign(gap))


def _terms(contrast: Contrast) -> Outcome | None:
    names, shares = contrast.study.served.terms
    found = contrast.gather(lambda account: shares.get(account.feed.account)) if names else None
    if found is None or not found[1].testable:
        return None
    screened = stats.screen_terms(found[0], found[1], rng=fixed_rng())
    figures = zip(names, *(column.tolist() for column in asdict(screened).values()), strict=True)
    terms = [
        Term(term=name, treated_rate=treated, control_rate=control, p_adjusted=p)
        for name, treated, control, p in figures
        if p <= contrast.question.alpha
    ]
    terms.sort(key=lambda t: (t.p_adjusted, -abs(t.treated_rate - t.control_rate), t.term))
    rose = [term.p_adjusted for term in terms if term.treated_rate > term.control_rate]
    return Outcome(result=(len(names), terms), p=min(rose, default=None), direction=int(bool(rose)))


def split_terms(found: Outcome) -> tuple[list[Term], list[Term]]:
    """The clearest of the terms that rose, and of those that fell."""
    rose = [term for term in found.result[1] if term.treated_rate > term.control_rate]
    fell = [term for term in found.result[1] if term.treated_rate < term.control_rate]
    return rose[:_MOST_TERMS_SHOWN], fell[:_MOST_TERMS_SHOWN]


def _terms_sentence(found: Outcome, contrast: Contrast) -> str:
    rose, _ = split_terms(found)
    among = f"the {found.result[0]:,} commonest hashtags and words"
    if not rose:
        return f"none of {among} was significantly more common in {contrast.arm}."
    listed = ", ".join(
        f"{t.term} ({t.treated_rate:.1%} of posts against {t.control_rate:.1%})" for t in rose[:5]
    )
    return f"{listed}. This is exploratory, and allows for having tested {among}."


def _terms_json(found: Outcome, _: Contrast) -> Json:
    rose, fell = ([asdict(term) for term in terms] for terms in split_terms(found))
    return {"exploratory": True, "tested": found.result[0], "rose": rose, "fell": fell}


def _per_hundred(what: str) -> Callable[[Outcome, Contrast], str]:
    def sentence(found: Outcome, contrast: Contrast) -> str:
        treated, control = 100 * found.result.treated_rate, 100 * found.result.control_rate
        return (
            f"100 posts held {treated:.1f} {what} in {contrast.arm}, and {control:.1f} in "
            f"{contrast.control}{ratio_ending(found)}"
        )

    return sentence


def _overlap_sentence(found: Outcome, contrast: Contrast) -> str:
    return (
        f"two accounts had {found.result.treated:.1%} of their posts in common in {contrast.arm}, "
        f"and {found.result.control:.1%} in {contrast.control}{evidence(found)}."
    )


def _overlap_json(found: Outcome, _: Contrast) -> Json:
    rates = {"treated_rate": found.result.treated, "control_rate": found.result.control}
    return rates | test_json(found)


CREATORS = Measure(
    name="creators",
    label="Distinct creators",
    compute=lambda c: _share(c, c.study.served.creators, lambda posts, distinct: distinct),
    sentence=_per_hundred("different creators"),
    json=ratio_json,
    key="variety.creators",
)
REPEATS = Measure(
    name="repeats",
    label="Repeats",
    compute=lambda c: _share(c, c.study.served.posts, lambda posts, distinct: posts - distinct),
    sentence=_per_hundred("repeats"),
    json=ratio_json,
    key="variety.repeats",
)
OVERLAP = Measure(
    name="overlap",
    label="Overlap between accounts",
    compute=_overlap,
    sentence=_overlap_sentence,
    json=_overlap_json,
    key="variety.overlap",
)
TERMS = Measure(
    name="terms",
    label="What else rose",
    compute=_terms,
    sentence=_terms_sentence,
    json=_terms_json,
    check=True,
)
