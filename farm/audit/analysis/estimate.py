"""The one shape of every result, and Holm's adjustment over a family of them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Generic, Literal, Protocol, TypeVar

import numpy as np

import stats
from farm.config import seeds

Basis = Literal["classified", "labels", "counted"]
"""What a figure rests on: the classifier's flags, labels, or counts that need neither."""

Details = TypeVar("Details")
Value = TypeVar("Value")


@dataclass(frozen=True)
class ByArm(Generic[Value]):
    """One value for the treated arm, and one for the control."""

    arm: Value
    control: Value


@dataclass(frozen=True, kw_only=True)
class Rates:
    """The two mean rates behind a ratio, and how many treated accounts passed every control."""

    treated_rate: float
    control_rate: float
    above_controls: int | None = None


@dataclass(kw_only=True)
class Estimate(Generic[Details]):
    """One figure, with its interval, its test, its verdict and its wording.

    The terminal, the JSON, the report and the console all show this object, and add nothing to it.
    """

    # The measure works these out.
    details: Details
    """The measure's further figures, as a dataclass."""
    value: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None
    smallest_p: float = 0.0
    direction: int = 0
    """The sign of what was tested."""
    accounts: tuple[int, int] | None = None
    """How many treated and control accounts it rests on."""
    basis: Basis = "classified"
    measured: bool = True
    """False if there are no figures at all, and only a `refusal`."""
    check: bool = False
    """It is no hypothesis of its own: it gets no verdict, and Holm's method leaves it out."""
    refusal: str | None = None
    """Why it allows no verdict."""
    equivalent: str | None = None
    """What was shown to be alike, as a clause."""

    # `Measure.of` says what it is about.
    measure: str = ""
    arm: str = ""
    control: str | None = None
    group: str | None = None
    against: str | None = None
    """The group that `group` is compared with, if it is."""
    outcome: str = ""
    """What was counted: a goal, a tracked topic or a declared dimension."""
    primary: bool = False

    # `adjust` allows for its family: the primary outcomes, or all the others.
    p_holm: float | None = None
    smallest_p_holm: float | None = None

    # `farm.audit.analysis.verdict` judges it, and puts it into words.
    word: str | None = None
    """The verdict. A check has none."""
    causes: tuple[str, ...] = ()
    """Why it is "fragile" or "contradicted"."""
    rejected: bool = False
    """Whether it is a firm finding."""
    label: str = ""
    finding: str = ""
    """The first sentence of `text`, which has no figures."""
    text: str = ""

    @property
    def within_group(self) -> bool:
        """Whether it is about one group by itself."""
        return bool(self.group and not self.against)

    @property
    def deciding_p(self) -> float | None:
        """The one p that a reader is given: the adjusted one, if it is in a family."""
        return self.p if self.p_holm is None else self.p_holm


class _Tested(Protocol):
    @property
    def low(self) -> float | None: ...
    @property
    def high(self) -> float | None: ...
    @property
    def test(self) -> stats.PermutationTest | None: ...


def with_test(estimate: Estimate[Details], test: stats.PermutationTest | None) -> Estimate[Details]:
    if test:
        estimate.p, estimate.smallest_p = test.p, test.smallest_p
    return estimate


def estimated(
    details: Details, value: float | None, result: _Tested, design: stats.Design
) -> Estimate[Details]:
    """An estimate with the interval and the test of a result from `stats`."""
    estimate = Estimate(
        details=details,
        value=value,
        low=result.low,
        high=result.high,
        direction=sign(value or 0),
        accounts=(int(design.treated.sum()), int((~design.treated).sum())),
    )
    return with_test(estimate, result.test)


def ratio_estimate(
    result: stats.Amplification, design: stats.Design, gap: float
) -> Estimate[Rates]:
    """`gap` has the sign of what was tested."""
    rates = Rates(
        treated_rate=result.treated_rate,
        control_rate=result.control_rate,
        above_controls=result.above_controls,
    )
    estimate = estimated(rates, result.ratio, result, design)
    estimate.direction = sign(gap)
    return estimate


def fixed_rng() -> np.random.Generator:
    """The same steps give the same p as a run, an export or a table."""
    return seeds.stream(0, "analysis")


def sign(value: float) -> int:
    return int(value > 1e-12) - int(value < -1e-12)


def adjust(family: Iterable[Estimate[Details]]) -> None:
    tested = [(estimate, estimate.p) for estimate in family if estimate.p is not None]
    adjusted = stats.holm([p for _, p in tested])
    smallest = stats.holm([estimate.smallest_p for estimate, _ in tested])
    for (estimate, _), p, least in zip(tested, adjusted, smallest, strict=True):
        estimate.p_holm, estimate.smallest_p_holm = p, least
