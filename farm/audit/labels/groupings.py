"""One score's errors and level, group by group."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from farm.audit.labels.results import Group, Grouping, GroupPair, Test, adjust
from farm.audit.labels.votes import LabelledScores, Texts
from farm.base.errors import InputError
from stats.bias import FEWEST_AUTHORS, Codes, anova, error_gap, split_check
from stats.design import Flags, Floats

MAX_GROUPS = 100

# Common swearing in English, German, French and Spanish, with the usual ways of masking it.
# Slurs are left out: many are also names that communities use for themselves.
_PROFANITY = re.compile(
    r"\b(?:\w*f[u*]+c?k+(?:s|e[dr]s?|in[g']?)?|f[u*]+ck\w*|fck\w*|f\*+\w*|wtf|stfu|af|lmfao"
    r"|\w*sh[i1!*]+t+(?:s|y|ing|head|hole)?|b[i1!*]+tch\w*|(?:dumb|bad|jack)?ass(?:es|holes?)?"
    r"|arse(?:holes?)?|(?:god)?damn\w*|dick(?:s|heads?)?|cunts?|bastards?|piss\w*|crap(?:py)?"
    r"|wank\w*|bollocks|schei(?:ss|ß)\w*|arsch\w*|(?:ver|ge)?fick(?:en|t\w*)?|verdammt\w*|kacke"
    r"|wichser|merde\w*|putain|connard\w*|connasse|salope\w*|encul[ée]\w*|bordel|mierda\w*"
    r"|put[ao]s?|joder|jodid[ao]s?|coño|cabr[oó]n\w*|pendej[ao]s?|gilipollas|ching[aá]\w+)(?!\w)",
    re.IGNORECASE,
)
_LENGTHS = ((40, "short (under 40)"), (120, "medium (40 to 119)"))


@dataclass(frozen=True)
class Attribute:
    """Each row's group, under an attribute that was `declared`, or else under a proxy.

    Scores are not compared between `audience` groups: that difference is the audit's subject.
    """

    name: str
    values: Sequence[str]
    declared: bool = True
    audience: bool = False

    def __post_init__(self) -> None:
        if self.declared and not self.audience and (count := len(set(self.values))) > MAX_GROUPS:
            raise InputError(
                f"--group: {self.name} has {count:,} values, over the limit of {MAX_GROUPS}. Name "
                "a column that puts the items in a few groups."
            )


def groupings(
    scored: LabelledScores, authors: Codes, by: Sequence[Attribute], rng: np.random.Generator
) -> list[Grouping]:
    """Holm's adjustment covers all error-rate tests together, and all ANOVAs together."""
    made = [
        grouping for attribute in by if (grouping := _grouping(scored, authors, attribute, rng))
    ]
    adjust([test for g in made for test in (g.sensitivity, g.false_positive_rate) if test])
    adjust([g.scores for g in made if g.scores])
    return made


def _grouping(
    scored: LabelledScores, authors: Codes, attribute: Attribute, rng: np.random.Generator
) -> Grouping | None:
    values = spelt_alike(attribute.values)
    # Shuffled, since an author with items in several groups counts in the first.
    rows = rng.permutation(np.flatnonzero((values != "") & np.isfinite(scored.scores)))
    names, group = np.unique(values[rows], return_inverse=True)
    if len(names) < 2:
        return None
    authors, truth = authors[rows], scored.truth[rows]
    scores, said, weights = scored.scores[rows], scored.said[rows], scored.weights[rows]

    def describe(number: int) -> Group:
        inside = group == number
        writers = len(np.unique(authors[inside]))
        # With one item an author the two ANOVAs are one, and a split could show nothing.
        check = not attribute.audience and writers < inside.sum()
        return Group(
            name=str(names[number]),
            items=int(inside.sum()),
            authors=writers,
            mean_score=float(scores[inside].mean()),
            errors=scored.errors(rows[inside]),
            split_check=split_check(scores[inside], authors[inside], rng=rng) if check else None,
        )

    def gap(share: Floats) -> Test | None:
        among = (weights > 0) & (share > 0)
        if not among.any():
            return None
        mass = weights[among] * share[among]
        p = error_gap(said[among], group[among], authors[among], weights=mass, rng=rng)
        return None if p is None else Test(p=p, holm=p)

    def level(among: Flags) -> Test | None:
        test = anova(scores[among], group[among], authors[among])
        return None if test.p is None else Test(p=test.p, holm=test.p, paper_p=test.paper_p)

    groups = [describe(number) for number in range(len(names))]
    large = [
        n for n, g in enumerate(groups) if g.authors >= FEWEST_AUTHORS and not attribute.audience
    ]
    pairs = [
        GroupPair(first=groups[a].name, second=groups[b].name, **test.model_dump())
        for a, b in combinations(large, 2)
        if (test := level((group == a) | (group == b)))
    ]
    adjust(pairs)
    return Grouping(
        name=attribute.name,
        declared=attribute.declared,
        groups=groups,
        sensitivity=gap(truth),
        false_positive_rate=gap(1 - truth),
        scores=level(np.isin(group, large)) if len(large) > 1 else None,
        pairs=pairs,
    )


def spelt_alike(values: Sequence[str]) -> Texts:
    """`Teen` and `teen.` are one group, under its commonest spelling."""
    usual: dict[str, str] = {}
    names = {}
    for value, _ in Counter(values).most_common():
        folded = unicodedata.normalize("NFKC", value).casefold().rstrip(". ")
        names[value] = usual.setdefault(folded, unicodedata.normalize("NFC", value)[:200])
    return np.array([names[value] for value in values])


def proxies(texts: Sequence[str], languages: Sequence[str]) -> list[Attribute]:
    """Length is in characters, which every script has."""
    swearing = [text and ("with" if _PROFANITY.search(text) else "without") for text in texts]
    lengths = [text and _length(len(text)) for text in texts]
    values = {"profanity": swearing, "language": languages, "length": lengths}
    return [Attribute(name, own, declared=False) for name, own in values.items()]


def _length(characters: int) -> str:
    return next((name for limit, name in _LENGTHS if characters < limit), "long (120 or more)")
