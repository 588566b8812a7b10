"""The one shape of every result, its figures in words, and Holm's adjustment over a family."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Generic, Literal, TypeVar

import numpy as np

import stats
from farm.config import seeds

Basis = Literal["classified", "labels", "model-labelled", "given", "counted"]
"""What a figure rests on: the classifier's flags, labels, a judge that nobody corrected,
categories that came with the data, or counts that need none of those."""

Details = TypeVar("Details")
Value = TypeVar("Value")
_Tested = stats.Amplification | stats.Difference | stats.Retained


@dataclass(frozen=True)
class ByArm(Generic[Value]):
    """One value for the treated arm, and one for the control."""

    arm: Value
    control: Value


@dataclass(frozen=True)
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
    is_ratio: bool = False
    low: float | None = None
    high: float | None = None
    points: stats.Difference | None = None
    """For a ratio of shares, their difference."""
    p: float | None = None
    smallest_p: float = 0.0
    direction: int = 0
    """The sign of what was tested."""
    accounts: tuple[int, int] | None = None
    """How many treated and control accounts it rests on."""
    basis: Basis = "classified"
    allows_for_sampling: bool = False
    """Whether its test and interval include the noise from labelling only a sample of posts."""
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
    factor: str | None = None
    """For a main effect, the factor whose levels are compared. For an interaction, both."""
    outcome: str = ""
    """What was counted: a goal, a tracked topic or a declared dimension."""
    primary: bool = False

    # `adjust` allows for its family: the primary outcomes, or all the others.
    p_holm: float | None = None
    smallest_p_holm: float | None = None

    # `farm.audit.analysis.findings` judges it, and puts it into words.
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


def with_test(estimate: Estimate[Details], test: stats.PermutationTest | None) -> Estimate[Details]:
    if test:
        estimate.p, estimate.smallest_p = test.p, test.smallest_p
    return estimate


def estimated(
    details: Details, value: float | None, result: _Tested, design: stats.Design
) -> Estimate[Details]:
    """An estimate with the interval and the test of a result from `stats`."""
    estimate = Estimate(details=details, value=value, low=result.low, high=result.high)
    estimate.direction = sign(value or 0)
    estimate.accounts = int(design.treated.sum()), int((~design.treated).sum())
    return with_test(estimate, result.test)


def ratio_estimate(
    result: stats.Amplification, design: stats.Design, gap: float
) -> Estimate[Rates]:
    """`gap` has the sign of what was tested."""
    rates = Rates(result.treated_rate, result.control_rate, result.above_controls)
    estimate = estimated(rates, result.ratio, result, design)
    return replace(estimate, is_ratio=True, direction=sign(gap), points=result.difference)


def compared(
    details: Details, result: stats.GroupRatio | stats.GroupDifference
) -> Estimate[Details]:
    """An estimate of how two effects differ, from `stats`."""
    estimate = Estimate(details=details, low=result.low, high=result.high, p=result.p)
    if isinstance(result, stats.GroupDifference):
        return replace(estimate, value=result.estimate, direction=sign(result.estimate or 0))
    direction = 0 if result.ratio is None else sign(result.ratio - 1)
    return replace(estimate, value=result.ratio, is_ratio=True, direction=direction)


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


def adjusted_alike(p: float, estimate: Estimate[Any]) -> float:
    """Another p for the same question, raised by as much as Holm's method raised its own."""
    return p * (estimate.p_holm / estimate.p if estimate.p and estimate.p_holm else 1)


def evidence(estimate: Estimate[Any], form: str | None = None) -> str:
    """The interval, if there is a `form` for it, and the adjusted p. A check has no such p."""
    parts = [] if form is None else [_interval_words(estimate.low, estimate.high, form)]
    if (p := estimate.p_holm) is not None:
        alone = estimate.primary and p == estimate.p
        parts.append(f"{'' if alone else 'adjusted '}p = {_p_figure(p)}")
    return f" ({', '.join(parts)})" if parts else ""


def _p_figure(value: float) -> str:
    # Enough figures that 0.0504 does not read as 0.05, nor 0.00005 as zero.
    if value < 0.00001:
        return f"{value:.1e}"
    if value < 0.001:
        return f"{value:.5f}"
    return f"{value:.4f}" if value < 0.1 else f"{value:.2f}"


def _interval_words(low: float | None, high: float | None, form: str) -> str:
    if low is None and high is not None:
        return f"upper 95% limit {high:{form}}"
    if low and high is None:
        return f"lower 95% limit {low:{form}}"
    # Accounts that happen not to vary do not make a figure certain.
    if low is None or high is None or high - low < 1e-9:
        return "no interval can be given"
    return f"95% CI {low:{form}} to {high:{form}}"


def figure(estimate: Estimate[Any], form: str, unit: str = "") -> str:
    """The value, which never stands without its interval."""
    return f"{estimate.value:{form}}{unit}{evidence(estimate, form)}"


def shares(estimate: Estimate[Any], what: str = "The share", *, points: bool = False) -> str:
    """A sentence with both `Rates` and their ratio, and with their difference in `points`."""
    rates = estimate.details.treated_rate, estimate.details.control_rate
    form = ".2%" if any(0 < rate < 0.01 for rate in rates) else ".1%"
    both = f"{what} was {rates[0]:{form}} against {rates[1]:{form}}"
    beside = f", and {points_words(estimate)}" if points else ""
    return f"{both}, {ratio_words(estimate)}{beside}."


def points_words(estimate: Estimate[Any]) -> str:
    """With enough decimals that no limit reads as zero when it is not."""
    assert estimate.points is not None
    gap, low, high = estimate.points.estimate, estimate.points.low, estimate.points.high
    low, high = (None if limit is None else 100 * limit for limit in (low, high))
    least = min((abs(figure) for figure in (100 * gap, low, high) if figure), default=1)
    form = "z.1f" if least >= 0.1 else "z.2f" if least >= 0.01 else "z.3f"
    interval = _interval_words(low, high, form)
    return f"a difference of {100 * gap:{form}} percentage points ({interval})"


def ratio_words(estimate: Estimate[Any], much: str = "much") -> str:
    if estimate.value is None:
        return f"so there is no ratio{evidence(estimate, '.2f' if estimate.low else None)}"
    return f"which is {figure(estimate, '.2f', f' times as {much}')}"
