"""Crossed factors. Each combination of their levels is a cell, which runs as an ordinary arm."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from pathlib import Path
from typing import Any

from pydantic import Field, TypeAdapter, ValidationError

from farm.base.errors import shorten, suggest
from farm.base.inputs import limits
from farm.base.inputs.form import Form, FormError, Name
from farm.base.inputs.yaml_file import Place, YamlFile, read_yaml
from farm.config.arms import Arm

JOIN = "+"
"""Stands between the levels in a cell's name."""

_JOINED = re.compile(r"(?<!\\)\+")
_BASELINES = ("control", "baseline", "neutral", "none", "passive")
_LONGEST_NAME = 30
_EXAMPLE = "such as `act: {passive: {policy: control}, engage: {policy: threshold}}`"

_Written = dict[str, dict[str, dict[str, Any]]]
"""The keys of an arm that each level of each factor sets."""


class Factor(Form):
    """A factor as a run stores it. Its other levels are compared with the first."""

    name: Name
    levels: list[Name] = Field(min_length=2)

    def named(self, level: str) -> str:
        return f"{self.name}={level}"


@dataclass(frozen=True)
class Step:
    """From a factor's first level to another."""

    factor: Factor
    level: str

    @property
    def to(self) -> str:
        return self.factor.named(self.level)

    @property
    def start(self) -> str:
        return self.factor.named(self.factor.levels[0])


def main_effects(factors: Sequence[Factor]) -> list[Step]:
    return [Step(factor, level) for factor in factors for level in factor.levels[1:]]


def interactions(factors: Sequence[Factor]) -> list[tuple[Step, Step]]:
    """Each asks whether the second step does more after the first than without it."""
    return [(a, b) for a, b in combinations(main_effects(factors), 2) if a.factor != b.factor]


def cells(factors: Sequence[Factor]) -> dict[str, tuple[str, ...]]:
    """Each cell's name, and its levels as `Factor.named` gives them."""
    return {
        JOIN.join(levels): tuple(map(Factor.named, factors, levels))
        for levels in (product(*(factor.levels for factor in factors)) if factors else ())
    }


def factors_in(arms: Sequence[str], columns: str) -> list[Factor]:
    """Those of arms that are named like cells, and named after the `columns` that they came from.

    Levels are in the order of the alphabet, but one that is named as a baseline comes first.
    """
    parts = [_JOINED.split(arm) for arm in arms]
    if len(counts := set(map(len, parts))) != 1 or (count := counts.pop()) < 2:
        return []
    if len({*(names := columns.split(JOIN))}) != count or len(names) != count:
        names = [f"factor {number + 1}" for number in range(count)]
    factors = []
    for name, column in zip(names, zip(*parts, strict=True), strict=True):
        levels = sorted(set(column), key=lambda level: (level.casefold() not in _BASELINES, level))
        factors.append(Factor.model_construct(name=name, levels=levels))
    crossed = math.prod(len(factor.levels) for factor in factors) == len(arms) <= limits.ARMS
    return factors if crossed and all(len(factor.levels) > 1 for factor in factors) else []


def with_cells(campaign: dict[str, Any]) -> dict[str, Any]:
    """A campaign as it is typed, with its factors' levels made into arms. Raises FormError."""
    if not isinstance(campaign.get("factors"), dict):
        return campaign
    if campaign.get("arms"):
        raise FormError(
            "the arms are made from `factors`, so give only one of the two. For a further way to "
            "act, add a level to a factor.",
            "arms",
        )
    written = _checked(campaign["factors"])
    arms: dict[str, dict[str, Any]] = {}
    for cell, factor, level in _parts(written):
        keys = dict(written[factor][level])
        if (other := keys.get("rate_of")) is not None:
            keys["rate_of"] = _beside(cell, written, factor, str(other).strip(), level)
        arms.setdefault(cell, {}).update(keys)
    factors = [{"name": name, "levels": list(levels)} for name, levels in written.items()]
    return campaign | {"factors": factors, "arms": arms}


def read_with_cells(path: Path, values: int = limits.YAML_VALUES) -> YamlFile:
    """A campaign's file, in which a cell's keys have the lines of the levels that set them."""
    file = read_yaml(path, values=values)
    if not (isinstance(file.data, dict) and isinstance(file.data.get("factors"), dict)):
        return file
    try:
        data = with_cells(file.data)
    except FormError as error:
        raise file.error(error.place, str(error)) from error
    lines: dict[Place, int] = {("arms",): file.lines.get(("factors",), 1)}
    inside = [(p, line) for p, line in file.lines.items() if p[:1] == ("factors",) and len(p) > 2]
    for cell, factor, level in _parts(_checked(file.data["factors"])):
        for place, line in inside:
            if (str(place[1]).strip(), str(place[2]).strip()) == (factor, level):
                lines["arms", cell, *place[3:]] = line
        # What is wrong with a whole arm is wrong with its policy.
        if policy := lines.get(("arms", cell, "policy")):
            lines["arms", cell] = policy
    return replace(file, data=data, lines=file.lines | lines)


def _parts(written: _Written) -> Iterator[tuple[str, str, str]]:
    """Each cell's name, with each factor and its level there."""
    for levels in product(*written.values()):
        for factor, level in zip(written, levels, strict=True):
            yield JOIN.join(levels), factor, level


def _beside(cell: str, written: _Written, factor: str, other: str, level: str) -> str:
    """The cell that has this factor's `other` level, and is otherwise the same."""
    if other not in written[factor]:
        hint = suggest(other, [name for name in written[factor] if name != level])
        problem = f"rate_of names a level of {factor}, and it has no '{shorten(other)}'. {hint}"
        raise FormError(problem, "factors", factor, level, "rate_of")
    pairs = zip(written, cell.split(JOIN), strict=True)
    return JOIN.join(other if name == factor else own for name, own in pairs)


def _checked(given: Mapping[str, Any]) -> _Written:
    written: _Written = {}
    setters: dict[str, str] = {}
    for typed, levels in given.items():
        factor = _name(typed, written, "factors", typed)
        if not isinstance(levels, dict) or len(levels) < 2:
            problem = f"the factor {factor} needs two levels or more, each with keys of an arm"
            raise FormError(f"{problem}, {_EXAMPLE}.", "factors", typed)
        own = written[factor] = {}
        for level, keys in levels.items():
            place = ("factors", typed, level)
            if not isinstance(keys, dict | None):
                raise FormError(f"a level holds keys of an arm, {_EXAMPLE}.", *place)
            keys = {key: value for key, value in (keys or {}).items() if value is not None}
            own[_name(level, own, *place)] = keys
            for key in keys:
                if key not in Arm.model_fields:
                    problem = f"unknown key '{shorten(key)}'. {suggest(key, Arm.model_fields)}"
                    raise FormError(problem, *place, key)
                if setters.setdefault(key, factor) != factor:
                    problem = f"the factors {setters[key]} and {factor} both set `{key}`"
                    raise FormError(f"{problem}. Keep it in one of them.", *place, key)
        if factor not in setters.values():
            raise FormError(f"no level of {factor} sets anything.", "factors", typed)
    if len(written) < 2:
        raise FormError("it takes two factors to cross. With only one, write `arms`.", "factors")
    if (count := math.prod(map(len, written.values()))) > limits.ARMS:
        problem = f"these factors make {count:,} arms, which is over the limit of {limits.ARMS}."
        raise FormError(problem, "factors")
    if "policy" not in setters:
        raise FormError(
            f"one factor must give each of its levels a `policy`, {_EXAMPLE}.", "factors"
        )
    for level, keys in written[factor := setters["policy"]].items():
        if "policy" not in keys:
            raise FormError(f"the level {level} needs a `policy`.", "factors", factor, level)
    return written


def _name(typed: str, earlier: Mapping[str, object], *place: str) -> str:
    try:
        name: str = TypeAdapter(Name).validate_python(typed)
    except ValidationError:
        name = ""
    if not 0 < len(name) <= _LONGEST_NAME or set(name) & {JOIN, "="}:
        raise FormError(
            f"'{shorten(typed)}' cannot name a factor or a level. Use up to {_LONGEST_NAME} "
            f"printable characters, with no {JOIN} and no =.",
            *place,
        )
    if name.casefold() in map(str.casefold, earlier):
        raise FormError(f"'{name}' is given twice. Keep one.", *place)
    return name
