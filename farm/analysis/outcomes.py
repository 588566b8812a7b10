"""One shape for the result of any test, its JSON, and Holm's adjustment over a family."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

import stats
from farm.study import seeds

Json = dict[str, Any]
Basis = Literal["classified", "labels"]
"""Whether a result is about what the classifier flags, or is corrected by labels."""


@dataclass(kw_only=True)
class Outcome:
    """`result` is the object from `stats`. `direction` is the sign of what was tested.

    `group` names the group of accounts that it is about, if it is not about all, or else a
    dimension. `p_holm` and `smallest_p` allow for its family: the primary outcomes, or all of the
    others. It is `bounded` if the contrast's worst-case bounds are bounds on it. A `refusal` says
    why it allows no verdict, and `equivalent` says what was shown to be alike. A `doubt` says what
    else could explain it, for a measure that has no `Claim` to say so.
    """

    result: Any
    name: str = ""
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None
    smallest_p: float = 0.0
    direction: int = 0
    group: str | None = None
    accounts: tuple[int, int] | None = None
    p_holm: float | None = None
    primary: bool = False
    basis: Basis = "classified"
    bounded: bool = False
    refusal: str | None = None
    equivalent: str | None = None
    doubt: str | None = None


def fixed_rng() -> np.random.Generator:
    """The same steps give the same p as a run, an export or a table."""
    return seeds.stream(0, "analysis")


def outcome(
    result: Any, *, figures: Any = None, design: stats.Design | None = None, **given: Any
) -> Outcome:
    """Take the estimate, interval and test from `figures`, which by default is `result`."""
    figures = result if figures is None else figures
    found = {"estimate": getattr(figures, "ratio", getattr(figures, "estimate", None))}
    found |= {limit: getattr(figures, limit, None) for limit in ("low", "high")}
    if test := getattr(figures, "test", None):
        found |= {"p": test.p, "smallest_p": test.smallest_p}
    if isinstance(figures, stats.Difference):
        found["direction"] = sign(figures.estimate)
    if design:
        found["accounts"] = int(design.treated.sum()), int((~design.treated).sum())
    return Outcome(result=result, **found | given)  # type: ignore[arg-type]


def sign(value: float) -> int:
    return int(value > 1e-12) - int(value < -1e-12)


def adjust(family: Iterable[Outcome]) -> None:
    tested = [(found, found.p) for found in family if found.p is not None]
    adjusted = stats.holm([p for _, p in tested])
    smallest = stats.holm([found.smallest_p for found, _ in tested])
    for (found, _), p, least in zip(tested, adjusted, smallest, strict=True):
        found.p_holm, found.smallest_p = p, least


def fields(result: object, *names: str) -> Json:
    return {name: None if result is None else getattr(result, name) for name in names}


def pair(values: tuple[object, object]) -> Json:
    return dict(zip(("arm", "control"), values, strict=True))


def test_json(found: Outcome | None) -> Json:
    return fields(found if found and found.p is not None else None, "p", "p_holm", "smallest_p")


def ratio_json(found: Outcome | None, _: object = None) -> Json:
    names = ("ratio", "low", "high", "treated_rate", "control_rate")
    return fields(found and found.result, *names) | test_json(found)


def difference_json(found: Outcome | None, _: object = None) -> Json:
    return fields(found, "estimate", "low", "high") | test_json(found)
