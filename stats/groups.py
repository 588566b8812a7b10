"""Whether a treatment does more to one group of accounts, such as teenagers, than to another."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from stats.amplification import LabelledSample, corrected_rates, counts, log_corrected
from stats.design import Design, Direction, Floats, split_blocks
from stats.difference import finite
from stats.means import Codes, Mean, Welch, design_effect, unit_errors, weighted_mean

# Cells are the others' control and treated accounts, then the group's.
SIGNS = (1, -1, -1, 1)
_UNSURE_ORDER_ERRORS = 3.2


@dataclass(frozen=True, kw_only=True)
class GroupRatio:
    """One group's amplification divided by the other's, with a 95% interval.

    It is `confounded`, and void, if no lab holds both arms of both groups. `accounts` counts
    those in the labs that do. There is no `ratio` if a control has no on-goal item, and no `p`
    then, or with fewer than two units in an arm of a group. `explained_by` is a classifier's
    false-positive rate that could make equal amplifications look like these, if there is one.
    """

    accounts: int
    confounded: bool = False
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None
    explained_by: float | None = None


@dataclass(frozen=True, kw_only=True)
class GroupDifference:
    """Treated minus control in one group, less the same in the other. See `GroupRatio`."""

    accounts: int
    confounded: bool = False
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None


class Cells:
    """Both arms of both groups. A lab has the same weight in all four, 1 / sum(1 / n)."""

    def __init__(self, design: Design, in_group: ArrayLike, labs: ArrayLike | None) -> None:
        group = design.per_account(in_group, "in_group")
        if set(group) != {0, 1}:
            raise ValueError("in_group must be true for some accounts, and false for the others")
        cells = (2 * group + design.treated).astype(int)
        weights = np.zeros(len(cells))
        for lab in split_blocks(labs, len(cells)):
            sizes = np.bincount(cells[lab], minlength=4)
            if sizes.all():
                weights[lab] = 1 / (1 / sizes).sum() / sizes[cells[lab]]
        self.accounts = int((weights > 0).sum())
        members = [np.flatnonzero((cells == cell) & (weights > 0)) for cell in range(4)]
        self.each = [(cell, weights[cell], design.units_of(cell)) for cell in members]
        counts = (len(set(cell if units is None else units)) for cell, _, units in self.each)
        self.testable, self._size = design.independent and min(counts) > 1, len(cells)

    def means(self, values: Floats) -> list[float]:
        return [float(np.average(values[cell], weights=weights)) for cell, weights, _ in self.each]

    def errors(self, values: Floats, logs: Sequence[Mean] = ()) -> list[Floats]:
        """Each cell's `unit_errors`, if accounts share units. With `logs`, they are of those."""
        scales = [math.exp(log) for log, _, _ in logs] or [1.0] * 4
        return [
            unit_errors(values[cell] / scale, weights, units, self._size)
            for (cell, weights, units), scale in zip(self.each, scales, strict=True)
            if units is not None
        ]


def group_ratio(
    hits: ArrayLike,
    items: ArrayLike,
    treated: ArrayLike,
    in_group: ArrayLike,
    *,
    labs: ArrayLike | None = None,
    units: ArrayLike | None = None,
    independent: bool = True,
    capped: bool = False,
    direction: Direction = "both",
) -> GroupRatio:
    """Compare the amplification among the accounts `in_group` with that among the others.

    For each arm of each group, with n accounts, y = (hits + 0.5 / n) / items and A = mean(y).
    The variance of ln A is the larger of var(y) / (n A^2) and (1 - A) / (A n mean(items)). The
    log of the ratio has the sum of the four, and is judged by Welch's t. Accounts are not
    permuted, since groups may differ in their base rates when their amplifications do not. Labs
    are weighted so that a difference between them cannot pass for one between groups. Where
    accounts share `units`, the variances are those of `weighted_mean`. For `capped`, see `Welch`.
    """
    design = Design(treated, units=units, independent=independent, direction=direction)
    k, m = counts(hits, items, design)
    cells = Cells(design, in_group, labs)
    if not cells.accounts:
        return GroupRatio(accounts=0, confounded=True)
    rates = cells.means(k / m)
    logs = [log_rate(k[cell], m[cell], weights, own) for cell, weights, own in cells.each]
    return _ratio(cells, k / m, rates, logs, direction, capped)


def corrected_group_ratio(
    samples: Sequence[LabelledSample],
    treated: ArrayLike,
    in_group: ArrayLike,
    *,
    labs: ArrayLike | None = None,
    units: ArrayLike | None = None,
    independent: bool = True,
    capped: bool = False,
    direction: Direction = "both",
) -> GroupRatio:
    """`group_ratio` for true rates, each estimated as in `corrected_amplification`."""
    design = Design(treated, units=units, independent=independent, direction=direction)
    if len(samples) != len(design.treated):
        raise ValueError("samples must hold one sample for each account")
    cells = Cells(design, in_group, labs)
    if not cells.accounts:
        return GroupRatio(accounts=0, confounded=True)
    rates, logs = np.zeros(len(samples)), []
    for cell, weights, codes in cells.each:
        own = [samples[account] for account in cell.tolist()]
        rates[cell] = corrected_rates(own)
        logs.append(log_corrected(own, rates[cell], weights, codes))
    means = np.clip(cells.means(rates), 0, 1).tolist()
    # Labels leave no false positives to explain it.
    return replace(_ratio(cells, rates, means, logs, direction, capped), explained_by=None)


def group_difference(
    values: ArrayLike,
    treated: ArrayLike,
    in_group: ArrayLike,
    *,
    labs: ArrayLike | None = None,
    units: ArrayLike | None = None,
    independent: bool = True,
    capped: bool = False,
) -> GroupDifference:
    """Compare the groups' effects on one number an account, by Welch's t on the four means."""
    design = Design(treated, units=units, independent=independent)
    y, cells = design.per_account(values, "values"), Cells(design, in_group, labs)
    if not cells.accounts:
        return GroupDifference(accounts=0, confounded=True)
    estimate = float(np.dot(SIGNS, cells.means(y)))
    means = [weighted_mean(y[cell], weights, own) for cell, weights, own in cells.each]
    if not cells.testable or sum(variance for _, variance, _ in means) < 1e-18:
        return GroupDifference(accounts=cells.accounts, estimate=estimate)
    t = Welch.of(means, SIGNS, cells.errors(y))
    t = t.capped(means) if capped else t
    (low, high), p = t.limits("both"), t.p("both")
    return GroupDifference(accounts=cells.accounts, estimate=estimate, low=low, high=high, p=p)


def log_rate(hits: Floats, items: Floats, weights: Floats, units: Codes | None = None) -> Mean:
    repeats = design_effect(hits / items, units)
    half = 0.5 * repeats / len(hits)
    mean, between, n = weighted_mean((hits + half) / items, weights, units)
    mean = max(mean, half / float(items.max()))
    accounts = float(weights.sum() ** 2 / (weights @ weights)) / repeats
    floor = max(1 - mean, 0) / (mean * accounts * float(items.mean()))
    return math.log(mean), max(between / mean**2, floor), n


def _ratio(
    cells: Cells,
    values: Floats,
    rates: list[float],
    logs: list[Mean],
    direction: Direction,
    capped: bool,
) -> GroupRatio:
    """`values` are the accounts' own rates, and `rates` and `logs` those of the cells."""
    accounts = cells.accounts
    if min(rates[:3]) <= 0:
        return GroupRatio(accounts=accounts)
    ratio = max(rates[3], 0) / rates[2] / (rates[1] / rates[0])
    if not cells.testable:
        return GroupRatio(accounts=accounts, ratio=ratio)
    t = Welch.of(logs, SIGNS, cells.errors(values, logs))
    t = t.capped(logs) if capped else t
    low, high = t.limits(direction)
    return GroupRatio(
        accounts=accounts,
        ratio=ratio,
        low=math.exp(low) if ratio else 0.0,
        high=finite(math.exp(high)),
        p=t.p(direction),
        explained_by=explaining_false_positives(rates, logs),
    )


def explaining_false_positives(rates: list[float], logs: list[Mean]) -> float | None:
    """The false-positive rate f, up to the lowest rate, that best makes the two ratios equal.

    Taking f from every rate moves a ratio away from 1, and the more so the lower its control
    rate. So no f closes the gap if the ratio further from 1 already has the lower control rate,
    or if the two ratios are shown to lie on opposite sides of 1. Control rates that are in that
    order only by chance would let false findings through, so unless the order is shown too, the
    groups must differ by 3.2 standard errors, a margin found by simulation.
    """
    b0, b1, a0, a1 = rates
    further = max(a1, a0) * min(b1, b0) >= max(b1, b0) * min(a1, a0)
    if (a0 - b0 if further else b0 - a0) <= 1e-12:
        order = Welch.of(logs[::2], (-1, 1)).p("down" if further else "up")
        means, variances, _ = zip(*logs, strict=True)
        clear = abs(np.dot(SIGNS, means)) >= _UNSURE_ORDER_ERRORS * math.sqrt(sum(variances))
        if order <= 0.05 or clear:
            return None
    others, group = (Welch.of(pair, (-1, 1)).limits("both") for pair in (logs[:2], logs[2:]))
    if others[1] < 0 < group[0] or group[1] < 0 < others[0]:
        return None
    gap, lowest = (a1 - a0) - (b1 - b0), min(rates)
    return min(max((a1 * b0 - b1 * a0) / gap, 0.0), lowest) if gap else lowest
