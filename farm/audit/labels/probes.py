"""Identity-term probes: does naming a group move the score of an otherwise equal sentence?"""

from pathlib import Path
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from farm.audit.labels.results import Probe, Probes, adjust
from farm.base.inputs.form import Form, FormError, Name, fill
from farm.base.inputs.yaml_file import read_yaml
from stats.bias import sign_flip
from stats.design import Floats

_STOCK = Path(__file__).with_name("probes.yaml")
_FEWEST_TEMPLATES = 20
_MAX_TEXTS = 100_000


class ProbeSet(Form):
    """`terms` are listed by kind."""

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
