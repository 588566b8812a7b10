"""Treated minus control, and intervals that hold the effects which the test lets stand."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from stats.design import Design, Floats, PermutationTest
from stats.means import Welch

_HALVINGS = 22
_FAR = 1e6


@dataclass(frozen=True, kw_only=True)
class Difference:
    """An estimate with a 95% interval. A design that is not testable has the estimate alone.

    A limit is None if the test does not look that way, or has too few accounts to set it.
    """

    estimate: float
    low: float | None = None
    high: float | None = None
    test: PermutationTest | None = None


def difference(values: ArrayLike, design: Design, *, rng: np.random.Generator) -> Difference:
    """Regress the accounts' values on arm and block.

    The interval uses t with accounts - blocks - 1 degrees of freedom. It is Welch's if accounts
    share units, or the arms are not alike. The p-value permutes units. A limit that would
    contradict it is replaced by the test's own.
    """
    y = design.per_account(values, "values")
    if design.confounded:
        return Difference(estimate=float(y[design.treated].mean() - y[~design.treated].mean()))
    arm, outcome = design.centred(design.treated.astype(float)), design.centred(y)
    estimate = float(arm @ outcome / (arm @ arm))
    if not design.testable:
        return Difference(estimate=estimate)
    inverted = Inversion(y, design.treated.astype(float), design, rng=rng)
    if design.units is not None or not design.alike:
        t = design.welch(y)
    elif (freedom := len(y) - len(design.blocks) - 1) < 1:
        return Difference(estimate=estimate, test=inverted.test)
    else:
        residual = outcome - estimate * arm
        t = Welch(estimate, math.sqrt(residual @ residual / freedom / (arm @ arm)), freedom)
    low, high = inverted.agreeing(*t.limits(design.direction))
    return Difference(estimate=estimate, low=finite(low), high=finite(high), test=inverted.test)


def trend(steps: ArrayLike, scores: ArrayLike, *, horizon: int) -> float:
    """One account's fitted change over a phase: its least-squares slope times (horizon - 1).

    Sentiment drift is the `difference` of these between the arms.
    """
    x, y = np.asarray(steps, dtype=float), np.asarray(scores, dtype=float)
    if x.ndim != 1 or x.shape != y.shape or not np.isfinite(x + y).all():
        raise ValueError("steps and scores must be finite and of one length")
    if not len(x) or x.min() == x.max():
        raise ValueError("a trend needs scores at two or more steps")
    x = x - x.mean()
    return float(x @ (y - y.mean()) / (x @ x)) * (horizon - 1)


class Inversion:
    """Tests, for any effect e, that the arms do not differ in `values` - e * `unit`.

    For a shift, `unit` is 1 for a treated account and 0 for a control. It must be larger in the
    treated arm. `test` is that of the `null` effect, and no effect is below `least`. One set of
    assignments serves every e, so the limits and the test cannot disagree. See Garthwaite,
    "Confidence Intervals from Randomization Tests".
    """

    def __init__(
        self,
        values: Floats,
        unit: Floats,
        design: Design,
        *,
        rng: np.random.Generator,
        level: float = 0.95,
        null: float = 0.0,
        least: float = -math.inf,
    ) -> None:
        if not 0 < level < 1:
            raise ValueError("the level must lie between 0 and 1")
        self._design, self._alpha, self._null, self._least = design, 1 - level, null, least
        self._accounts = values, unit
        self._values, self._unit = design.sums(np.column_stack([values, unit]), rng=rng)
        self._estimate = float(self._values[0] / self._unit[0])
        self._scale = float(np.ptp(self._values) / np.ptp(self._unit)) or 1.0
        self.test = self._test_of(null)

    @classmethod
    def of_ratio(
        cls, rates: Floats, design: Design, *, rng: np.random.Generator, level: float
    ) -> "Inversion":
        """The effect multiplies each treated account's rate. Control's mean must be above 0."""
        treated, control = rates * design.treated, rates * ~design.treated
        return cls(treated, -control, design, rng=rng, level=level, null=1.0, least=0.0)

    def limits(self) -> tuple[float, float]:
        """A limit is infinite, or `least`, where the design cannot set one."""
        return self._limit(self._least), self._limit(math.inf)

    def agreeing(self, low: float, high: float) -> tuple[float, float]:
        """Another method's limits, each replaced by this one's if it contradicts the test."""
        null, direction = self._null, self._design.direction
        shown = self.test.p <= self._alpha
        if direction == "down" or (low > null) != (shown and self._estimate > null):
            low = self._limit(self._least)
        if direction == "up" or (high < null) != (shown and self._estimate < null):
            high = self._limit(math.inf)
        return low, high

    def _limit(self, end: float) -> float:
        """Bisect between an effect that stands and one that is rejected."""
        far = abs(self._estimate) + _FAR * self._scale
        inner, outer = self._estimate, min(max(end, -far), far)
        if self._design.direction == ("up" if end > inner else "down"):
            return end
        if min(inner, outer) < self._null < max(inner, outer):
            if self._stands(self._null):
                inner = self._null
            else:
                outer = self._null
        if self._stands(outer):
            return end
        for _ in range(_HALVINGS):
            # Halving the angle reaches a far limit as quickly as a near one.
            angle = (math.atan(inner / self._scale) + math.atan(outer / self._scale)) / 2
            middle = self._scale * math.tan(angle)
            inner, outer = (middle, outer) if self._stands(middle) else (inner, middle)
        return inner

    def _stands(self, effect: float) -> bool:
        return self._test_of(effect).p > self._alpha

    def _test_of(self, effect: float) -> PermutationTest:
        values, unit = self._accounts
        return self._design.judge(self._values - effect * self._unit, values - effect * unit)


def finite(limit: float) -> float | None:
    return limit if math.isfinite(limit) else None
