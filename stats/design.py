"""Which accounts were treated, the tests that permute them, and the adjustment for several."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stats.means import Codes, Welch, unit_codes, unit_errors, weighted_mean
from stats.means import Direction as Direction

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

_ENUMERATE_UP_TO = 20_000
_DRAWS = 9_999
_TIE = 1e-9
# A variance that is understated by this factor turns a level of 5% into 6%.
_UNEVEN = 1.1
# Assignments are made and judged this many flags at a time, whatever the number of accounts.
_FLAGS = 2**21
# Likewise columns, so that a long pathway or many terms cost no more memory.
_COLUMNS = 256


@dataclass(frozen=True, kw_only=True)
class PermutationTest:
    """`smallest_p` is the least p that this design could give, whatever the data."""

    p: float
    smallest_p: float
    exact: bool


class Design:
    """Two arms of accounts, randomised within blocks such as labs.

    `blocks` holds a label for each account, or a row of labels, such as its lab and its wave.
    Accounts that share a live learner are not `independent`, and can only be described. With a
    `direction`, tests and intervals of means look only for a higher or a lower treated arm.

    `units` labels the accounts that are not independent of each other, such as those of one
    phone. Means stay means over accounts, but tests permute whole units, within the columns of
    `blocks` that never split a unit. A unit that holds both arms has its two arms swapped.

    Permuting assumes that with no effect the arms are `alike` in every way. If they may then still
    differ in spread, as when each has its own outcome, a test of means must also pass `welch`.
    So it must if the arm with fewer units has the larger ones.
    """

    def __init__(
        self,
        treated: ArrayLike,
        *,
        blocks: ArrayLike | None = None,
        units: ArrayLike | None = None,
        independent: bool = True,
        alike: bool = True,
        direction: Direction = "both",
    ) -> None:
        if direction not in ("both", "up", "down"):
            raise ValueError(f"direction must be both, up or down, not {direction!r}")
        flags = np.asarray(treated)
        if flags.ndim != 1 or not np.isin(flags, (0, 1)).all():
            raise ValueError("treated must hold one true or false value an account")
        self.treated: Flags = flags.astype(bool)
        if self.treated.all() or not self.treated.any():
            raise ValueError("each arm needs at least one account")
        self.independent, self.alike, self.direction = independent, alike, direction
        self.blocks = split_blocks(blocks, len(flags))
        self.units = unit_codes(units, len(flags))
        """Each account's unit as a number; None if each account is a unit by itself."""
        self.strata = self.blocks
        """The positions of the accounts in the finest blocks that split no unit."""
        # A cell is one arm of one unit. Cells are permuted within `_pools`.
        self._cells, self._arms, self._pools = np.arange(len(flags)), self.treated, self.blocks
        if self.units is not None:
            self._form_cells(self.units, blocks)
        self._sizes = [(len(pool), int(self._arms[pool].sum())) for pool in self._pools]
        self._total = math.prod(math.comb(size, treated) for size, treated in self._sizes)
        self._exact = self._total <= _ENUMERATE_UP_TO
        self._symmetric = all(treated in (0, size, size / 2) for size, treated in self._sizes)
        if self.units is not None and len(self._arms) > self.units.max() + 1:
            # A pool of one arm may then be only a part of its block, and so not sum to zero.
            self._symmetric = all(2 * treated == size for size, treated in self._sizes)

    def _form_cells(self, units: Codes, blocks: ArrayLike | None) -> None:
        labels = np.zeros(len(units)) if blocks is None else np.asarray(blocks)
        labels = labels.reshape(len(units), -1)
        whole = (labels == labels[np.unique(units, return_index=True)[1][units]]).all(axis=0)
        self.strata = split_blocks(labels[:, whole] if whole.any() else None, len(units))
        pools = _numbered(self.strata)
        both_arms = np.isin(units, units[self.treated]) & np.isin(units, units[~self.treated])
        pools[both_arms] = len(self.strata) + units[both_arms]
        cells = 2 * units + self.treated
        _, firsts, self._cells = np.unique(cells, return_index=True, return_inverse=True)
        self._arms, self._pools = self.treated[firsts], split_blocks(pools[firsts], len(firsts))

    def units_of(self, accounts: Flags | Codes) -> Codes | None:
        """The `units` of some of the accounts, as `weighted_mean` takes them."""
        return None if self.units is None else self.units[accounts]

    @property
    def unit_counts(self) -> tuple[int, int]:
        """How many units hold treated accounts, and how many hold controls."""
        return int(self._arms.sum()), int((~self._arms).sum())

    @cached_property
    def confounded(self) -> bool:
        """True if no block holds both arms: then no test can tell arms from blocks."""
        return all(self.treated[b].all() or not self.treated[b].any() for b in self.blocks)

    @property
    def testable(self) -> bool:
        """True with two or more independent units an arm, and no confounding with blocks."""
        return min(self.unit_counts) > 1 and self.independent and not self.confounded

    @cached_property
    def weights(self) -> Floats:
        """Each account's weight in its arm's mean. A block has n1 * n0 / (n1 + n0) in both arms.

        So the arms' means differ as the test sees it. They are plain means if the blocks hold the
        arms in equal shares, or if none holds both.
        """
        if self.confounded:
            return np.ones(len(self.treated))
        return np.abs(self.centred(self.treated.astype(float)))

    def means(self, values: Floats) -> tuple[float, float]:
        """The treated and the control arm's means, by `weights`."""
        weights = self.weights
        first, second = (
            float(np.average(values[arm], weights=weights[arm] / weights[arm].max()))
            for arm in (self.treated, ~self.treated)
        )
        return first, second

    def welch(self, values: Floats, floors: Sequence[float] = (0.0, 0.0)) -> Welch:
        """The difference of the `means`, with each arm's own variance, or its floor if greater.

        What `strata` explain of an arm's variance is left out, if each has two of its units.
        A small arm can look steady by chance, so the degrees of freedom are at most twice its own.
        Unless the arms are `alike` they are just its own, which holds the level for any variances.
        """
        means, errors = [], []
        for (arm, strata, units), floor in zip(self._by_arm, floors, strict=True):
            own, weights = values[arm], self.weights[arm]
            mean = float(own @ weights / weights.sum())
            own = own - (np.bincount(strata, weights * own) / np.bincount(strata, weights))[strata]
            own *= math.sqrt(max(units - 1, 1) / max(units - 1 - strata.max(), 1))
            _, variance, n = weighted_mean(own, weights, self.units_of(arm))
            means.append((mean, max(variance, floor), max(n - strata.max(), 2)))
            if self.units is not None:
                errors.append(unit_errors(own, weights, self.units[arm], len(self.units)))
        result = Welch.of(means, (1, -1), errors, least=sum(floors))
        most = (min(n for _, _, n in means) - 1) * (2 if self.alike else 1)
        return replace(result, freedom=min(result.freedom, most))

    @cached_property
    def needs_welch(self) -> bool:
        """Permuting units gives the variance of arms that split the accounts as they do the units.

        That is too little if the accounts are split more evenly.
        """
        of_accounts, of_units = self.treated.mean(), self._arms.mean()
        understated = of_accounts * (1 - of_accounts) > _UNEVEN * of_units * (1 - of_units)
        return self.testable and bool(understated or not self.alike)

    @cached_property
    def _by_arm(self) -> list[tuple[Codes, Codes, int]]:
        """Each arm's accounts that have weight, the strata to allow for, and how many units."""
        stratum, arms = _numbered(self.strata), []
        for flags in (self.treated, ~self.treated):
            arm = np.flatnonzero(flags & (self.weights > 0))
            strata = np.unique(stratum[arm], return_inverse=True)[1]
            units = np.bincount(strata[np.unique(self._cells[arm], return_index=True)[1]])
            arms.append((arm, strata * (units.min() > 1), int(units.sum())))
        return arms

    def tail(self, level: float) -> float:
        """The chance that an interval leaves beyond each limit that it has."""
        return (1 - level) / 2 if self.direction == "both" else 1 - level

    def per_account(self, values: ArrayLike, name: str) -> Floats:
        """Check that `values` holds one finite number for each account."""
        array = np.asarray(values, dtype=float)
        if array.shape != self.treated.shape or not np.isfinite(array).all():
            raise ValueError(f"{name} must hold one finite number for each account")
        return array

    def centred(self, values: Floats) -> Floats:
        """Values, one or one row an account, less the mean of their block."""
        result = values.copy()
        for block in self.blocks:
            result[block] -= values[block].mean(axis=0)
        return result

    def test(
        self, statistic: Callable[[Flags], Floats], *, rng: np.random.Generator
    ) -> PermutationTest:
        """Test a statistic that is large under an effect, and blind to which arm is which.

        `statistic` maps assignments (one a row) to values. Up to 20,000 assignments are
        enumerated, the observed one included; beyond that 9,999 are drawn and
        p = (1 + count) / 10,000.
        """
        return self.tests(statistic, statistic(self.treated[None, :]), rng=rng)[0]

    def test_columns(self, columns: Floats, *, rng: np.random.Generator) -> list[PermutationTest]:
        """Judge each column's |treated sum| against the permutations' largest in any column."""

        def largest(assignments: Flags) -> Floats:
            rows, starts = assignments.astype(float), range(0, columns.shape[1], _COLUMNS)
            parts = [np.abs(rows @ columns[:, i : i + _COLUMNS]).max(axis=1) for i in starts]
            return np.asarray(np.max(parts, axis=0))

        return self.tests(largest, np.abs(self.treated @ columns), rng=rng)

    def tests(
        self, statistic: Callable[[Flags], Floats], values: ArrayLike, *, rng: np.random.Generator
    ) -> list[PermutationTest]:
        """Judge each of `values` against the one permutation distribution of `statistic`."""
        each = (rows.take(self._cells, axis=1) for rows in self._assignments(rng))
        null = np.concatenate(list(map(statistic, each)))
        mirrored = self._exact and self._mirrored(statistic)
        return [self._result(null, value, mirrored) for value in np.asarray(values, dtype=float)]

    def test_means(self, values: Floats, *, rng: np.random.Generator) -> PermutationTest:
        """Test the difference of the arms' `means`."""
        return self.judge(self.sums(values[:, None], rng=rng)[0], values)

    def sums(self, columns: Floats, *, rng: np.random.Generator) -> Floats:
        """For each column, the treated accounts' sum of centred values under each assignment.

        That is the blocks' weighted sum of differences. The observed assignment comes first.
        """
        totals = self._by_cell(self.centred(columns))
        assignments = itertools.chain([self._arms[None, :]], self._assignments(rng))
        return np.ascontiguousarray(np.vstack([rows @ totals for rows in assignments]).T)

    def _by_cell(self, columns: Floats) -> Floats:
        totals = np.zeros((len(self._arms), columns.shape[1]))
        np.add.at(totals, self._cells, columns)
        return totals

    def judge(self, sums: Floats, values: Floats) -> PermutationTest:
        """The test of the accounts' `values`, given their row of `sums`."""
        both = self.direction == "both"
        extremes = np.abs(sums) if both else sums if self.direction == "up" else -sums
        test = self._result(extremes[1:], float(extremes[0]), both and self._symmetric)
        if not self.needs_welch:
            return test
        return replace(test, p=max(test.p, self.welch(values).p(self.direction)))

    def _result(self, null: Floats, value: float, mirrored: bool) -> PermutationTest:
        bar = value - _TIE * max(1.0, abs(value)) if math.isfinite(value) else value
        count = int(np.count_nonzero(null >= bar))
        if not self._exact:
            p, smallest = (1 + count) / (_DRAWS + 1), 1 / (_DRAWS + 1)
        else:
            p, smallest = count / self._total, min(1.0, (1 + mirrored) / self._total)
        return PermutationTest(p=p, smallest_p=smallest, exact=self._exact)

    def _mirrored(self, statistic: Callable[[Flags], Floats]) -> bool:
        """Whether swapping equal arms gives the same statistic, so that the extreme comes twice."""
        if not self._symmetric:
            return False
        swapped = self._arms.copy()
        for pool, (size, treated) in zip(self._pools, self._sizes, strict=True):
            swapped[pool] ^= 2 * treated == size
        # A block of one arm stays as it is, which matters to a statistic that pools the blocks.
        both = np.array([self.treated, swapped[self._cells]])
        return math.isclose(*statistic(both), abs_tol=_TIE)

    def _assignments(self, rng: np.random.Generator) -> Iterator[Flags]:
        """Rows that say which cells are treated."""
        rows = max(1, _FLAGS // len(self.treated))
        places = np.argsort(np.concatenate(self._pools))
        if self._exact:
            every = _enumerate(tuple(self._sizes))
            for start in range(0, len(every), rows):
                yield every[start : start + rows, places]
            return
        for start in range(0, _DRAWS, rows):
            drawn = [_draw(min(rows, _DRAWS - start), *sizes, rng) for sizes in self._sizes]
            yield np.hstack(drawn).take(places, axis=1)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjusted p-values, in the order given."""
    if not all(0 <= p <= 1 for p in p_values):
        raise ValueError("p-values must lie in [0, 1]")
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return list(map(float, np.minimum(adjusted, 1)[np.argsort(order)]))


def split_blocks(blocks: ArrayLike | None, accounts: int) -> list[NDArray[np.intp]]:
    """The positions of each block's accounts."""
    labels = np.zeros(accounts) if blocks is None else np.asarray(blocks)
    if labels.ndim not in (1, 2) or len(labels) != accounts:
        raise ValueError("blocks must hold one label, or one row of labels, an account")
    columns = [np.unique(c, return_inverse=True)[1] for c in labels.reshape(accounts, -1).T]
    codes = np.unique(np.column_stack(columns), axis=0, return_inverse=True)[1].ravel()
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def _numbered(blocks: Sequence[Codes]) -> Codes:
    """Each account's block, as its place among the `blocks`."""
    numbers = np.repeat(np.arange(len(blocks)), list(map(len, blocks)))
    return numbers[np.argsort(np.concatenate(blocks))]


def _draw(rows: int, size: int, treated: int, rng: np.random.Generator) -> Flags:
    """Treat the accounts that draw the lowest numbers, which is quicker than shuffling."""
    if treated in (0, size):
        return np.full((rows, size), treated > 0)
    numbers = rng.random((rows, size))
    return np.asarray(numbers < np.partition(numbers, treated, axis=1)[:, [treated]])


@lru_cache(maxsize=8)
def _enumerate(sizes: tuple[tuple[int, int], ...]) -> Flags:
    """Every assignment, with the accounts in the order of their blocks."""
    every = np.zeros((1, 0), dtype=bool)
    for size, treated in sizes:
        members = np.array(list(itertools.combinations(range(size), treated)), dtype=np.intp)
        block = np.zeros((len(members), size), dtype=bool)
        np.put_along_axis(block, members, True, axis=1)
        every = np.hstack([every.repeat(len(block), axis=0), np.tile(block, (len(every), 1))])
    return every
