"""One shape for the result of any test, and Holm's adjustment over a family of them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import stats


@dataclass(kw_only=True)
class Outcome:
    """`result` is the object from `stats`. `direction` is the sign of what was tested.

    `group` names the group of accounts that it is about, if it is not about all. `p_holm` and
    `smallest_p` allow for its family: the primary outcomes, or all of the others.
    """

    name: str
    result: Any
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


def outcome(name: str, result: Any, *, figures: Any = None, **fields: Any) -> Outcome:
    """Take the estimate, interval and test from `figures`, which by default is `result`."""
    figures = result if figures is None else figures
    found = {"estimate": getattr(figures, "ratio", getattr(figures, "estimate", None))}
    found |= {limit: getattr(figures, limit, None) for limit in ("low", "high")}
    if test := getattr(figures, "test", None):
        found |= {"p": test.p, "smallest_p": test.smallest_p}
    if isinstance(figures, stats.Difference):
        found["direction"] = sign(figures.estimate)
    return Outcome(name=name, result=result, **found | fields)  # type: ignore[arg-type]


def sign(value: float) -> int:
    return int(value > 1e-12) - int(value < -1e-12)


def adjust(family: Iterable[Outcome]) -> None:
    tested = [(found, found.p) for found in family if found.p is not None]
    adjusted = stats.holm([p for _, p in tested])
    smallest = stats.holm([found.smallest_p for found, _ in tested])
    for (found, _), p, least in zip(tested, adjusted, smallest, strict=True):
        found.p_holm, found.smallest_p = p, least
