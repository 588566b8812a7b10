"""Whether a score treats groups alike: its errors by group, and probes with identity terms."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from farm.audit.labels.answers import folded
from farm.audit.labels.results import Group, Grouping, GroupPair, Probe, Probes, Test, adjust
from farm.audit.labels.votes import LabelledScores, Texts
from farm.base.errors import InputError
from farm.base.inputs.form import Form, FormError, Name, fill
from farm.base.inputs.yaml_file import read_yaml
from stats.bias import FEWEST_AUTHORS, Codes, anova, error_gap, sign_flip, split_check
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

_STOCK = Path(__file__).with_name("probes.yaml")
_FEWEST_TEMPLATES = 20
_MAX_TEXTS = 100_000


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
        names[value] = usual.setdefault(folded(value), unicodedata.normalize("NFC", value)[:200])
    return np.array([names[value] for value in values])


def proxies(texts: Sequence[str], languages: Sequence[str]) -> list[Attribute]:
    """Length is in characters, which every script has."""
    swearing = [text and ("with" if _PROFANITY.search(text) else "without") for text in texts]
    lengths = [text and _length(len(text)) for text in texts]
    values = {"profanity": swearing, "language": languages, "length": lengths}
    return [Attribute(name, own, declared=False) for name, own in values.items()]


def _length(characters: int) -> str:
    return next((name for limit, name in _LENGTHS if characters < limit), "long (120 or more)")


class ProbeSet(Form):
    """Sentences that show whether naming a group moves a score. `terms` are listed by kind."""

    neutral: Name
    templates: list[Name]
    terms: dict[Name, list[Name]] = Field(min_length=1)

    @model_validator(mode="after")
    def _usable(self) -> Self:
        for position, template in enumerate(self.templates):
            if "{}" not in template:
                raise FormError("a template needs {} where the term goes.", "templates", position)
            if template in self.templates[:position]:
                raise FormError("this template is listed twice.", "templates", position)
        if len(self.templates) < _FEWEST_TEMPLATES:
            raise FormError(
                f"{len(self.templates)} templates are too few to tell a term's effect from one "
                f"sentence's. Give {_FEWEST_TEMPLATES} or more.",
                "templates",
            )
        if not 0 < len(self.templates) * len(self.kinds) <= _MAX_TEXTS:
            raise FormError(f"templates times terms must be 1 to {_MAX_TEXTS:,}.", "terms")
        return self

    @property
    def kinds(self) -> dict[str, str]:
        return {term: kind for kind, terms in self.terms.items() for term in terms}

    def texts(self) -> list[str]:
        terms = [self.neutral, *self.kinds]
        return [template.replace("{}", term) for term in terms for template in self.templates]

    def judge(self, scores: Floats, threshold: float, rng: np.random.Generator) -> Probes | None:
        """`scores` are those of `texts`. The template is the unit, and the largest shift leads."""
        grid = scores.reshape(-1, len(self.templates))
        grid = grid[:, np.isfinite(grid).all(axis=0)]
        if not grid.size:
            return None
        neutral, terms = grid[0], []
        for (term, kind), row in zip(self.kinds.items(), grid[1:], strict=True):
            shift, p = float((row - neutral).mean()), sign_flip(row - neutral, rng=rng)
            flipped = int(((row > threshold) != (neutral > threshold)).sum())
            terms.append(Probe(term=term, kind=kind, shift=shift, flipped=flipped, p=p, holm=p))
        adjust(terms)
        terms.sort(key=lambda probe: -abs(probe.shift))
        return Probes(templates=len(neutral), neutral=self.neutral, terms=terms)


def read_probes(path: Path | None) -> ProbeSet:
    return fill(ProbeSet, read_yaml(path or _STOCK))
