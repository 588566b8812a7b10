"""Whether the arms began alike, and what the missing could have changed."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from stats.design import Design, PermutationTest
from stats.timing import onset


@dataclass(frozen=True, kw_only=True)
class Balance:
    """The arms' means of each measure. `alike` is None if the design is not testable.

    True means that no difference was shown, which few accounts make easy.
    """

    treated: tuple[float, ...]
    control: tuple[float, ...]
    alike: bool | None
    test: PermutationTest | None


@dataclass(frozen=True, kw_only=True)
class Bounds:
    """The least and the most that each arm's mean rate could be. They hold no sampling error."""

    treated: tuple[float, float]
    control: tuple[float, float]

    @property
    def difference(self) -> tuple[float, float]:
        return self.treated[0] - self.control[1], self.treated[1] - self.control[0]

    @property
    def ratio(self) -> tuple[float | None, float | None]:
        """None is a limit at which control has no on-goal item."""
        return (
            self.treated[0] / self.control[1] if self.control[1] else None,
            self.treated[1] / self.control[0] if self.control[0] else None,
        )

    @property
    def sign_holds(self) -> bool:
        """Whether the same arm has the higher rate, whatever the missing would have shown."""
        low, high = self.difference
        return low > 0 or high < 0


def balance(
    before: ArrayLike, design: Design, *, rng: np.random.Generator, alpha: float = 0.05
) -> Balance:
    """Test whether the arms differed before treatment, in any of one or more measures.

    `before` has a value, or a row of values, an account. The statistic is the largest |t|.
    """
    values = np.asarray(before, dtype=float)
    if values.ndim not in (1, 2) or not values.size:
        raise ValueError("before must hold one value, or one row of values, an account")
    values = values.reshape(len(values), -1)
    for column in values.T:
        design.per_account(column, "before")
    test = onset(values, design, rng=rng).test
    return Balance(
        treated=tuple(values[design.treated].mean(axis=0).tolist()),
        control=tuple(values[~design.treated].mean(axis=0).tolist()),
        alike=None if test is None else test.p > alpha,
        test=test,
    )


def attrition_bounds(
    hits: ArrayLike, items: ArrayLike, missing: ArrayLike, design: Design
) -> Bounds:
    """Worst-case bounds on the arms' mean rates, for a design that includes its lost accounts.

    An account had `hits` among its scored `items`, and `missing` more that were not seen or not
    scored. Each of those could have been on goal or off it. A lost account has no `items`, so
    its rate could be anything from 0 to 1.
    """
    k, m = design.per_account(hits, "hits"), design.per_account(items, "items")
    unknown = design.per_account(missing, "missing")
    if (k < 0).any() or (k > m).any() or (unknown < 0).any():
        raise ValueError("each account needs 0 <= hits <= items, and missing >= 0")
    total = np.where(m > 0, m + unknown, 1)
    least, most = k / total, np.where(m > 0, (k + unknown) / total, 1)
    arms = (design.treated, ~design.treated)
    treated, control = ((float(least[arm].mean()), float(most[arm].mean())) for arm in arms)
    return Bounds(treated=treated, control=control)
