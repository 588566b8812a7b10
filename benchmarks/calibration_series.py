"""Rows of `calibration.py` for a series of monthly audits: its trend, and before against after.

Each function draws one series, and yields (the kind of table, the row's name, whether it happened).
"""

from datetime import date

import numpy as np

import stats
from benchmarks.simulated_study import arms_of, by_arm, simulate
from farm.audit.analysis.series.comparison import Comparison, conclude
from farm.audit.analysis.series.dates import Dates

ALPHA = 0.05


def audits(rng, times, *, base=0.08, varies=0.0, each=8, lasts=0.0, renewed=False, lone=False):
    """Monthly audits whose true ratios are `times`, of 100 posts an account.

    The ratio `varies` from month to month with this standard deviation of its logarithm, and the
    base rate with it. Accounts' tastes have a spread of 0.45, as real ones do. If they `last`, the
    same accounts come again in the same arms, with that correlation from month to month, unless
    all are `renewed` halfway. A `lone` arm has no control.
    """
    effects, tastes = [], rng.normal(size=2 * np.max(each))
    for month, size in enumerate(np.broadcast_to(each, len(times))):
        kept = 0 if renewed and month == len(times) // 2 else lasts
        tastes = kept * tastes + np.sqrt(1 - kept**2) * rng.normal(size=len(tastes))
        treated = arms_of(size) == "driven"
        both, one = np.exp(varies * rng.normal(size=2))
        rates = base * both * np.where(treated, times[month] * one, 1)
        hits = rng.binomial(100, (rates * np.exp(0.43 * tastes[: 2 * size] - 0.09)).clip(0, 1))
        cohort = month if not lasts else renewed and month >= len(times) // 2
        names = np.array([f"{cohort} {account}" for account in range(2 * size)])
        if lone:
            effects.append(stats.Effect(hits[treated], [100] * size, names=[names[treated]]))
        else:
            design = stats.Design(treated)
            effects.append(stats.Effect(hits, [100] * 2 * size, design, names=[names]))
    return effects


def changes(effects, scale="ratio"):
    months = np.arange(len(effects))
    for name, x in (("trend", months), ("before and after", months >= len(effects) // 2)):
        yield name, stats.change(effects, x, months, scale)


def series_with_no_change(rng):
    designs = {
        **{f"{n} audits": (n, {}) for n in (2, 3, 6, 12)},
        **{f"{n} audits, months vary": (n, {"varies": 0.3}) for n in (3, 6, 12)},
        "6 audits at 0.5%": (6, {"base": 0.005}),
        "6 audits at 0.5%, months vary": (6, {"base": 0.005, "varies": 0.3}),
        "6 audits of 3 to 30 accounts an arm": (6, {"each": [3, 30, 30, 30, 8, 3]}),
        "12 audits, the same accounts": (12, {"lasts": 0.8}),
        "12 audits, the same accounts, months vary": (12, {"lasts": 0.8, "varies": 0.3}),
        "12 audits, new accounts halfway": (12, {"lasts": 0.95, "renewed": True}),
        "6 audits of one arm, months vary": (6, {"lone": True, "varies": 0.2}),
        "6 audits of one arm at 0.5%": (6, {"lone": True, "base": 0.0025}),
    }
    for design, (number, keys) in designs.items():
        effects = audits(rng, [2] * number, **keys)
        for scale in ("ratio", "difference"):
            for name, change in changes(effects, scale):
                yield "wrong", f"series, {design}: {name}, {scale}", change.p <= ALPHA
        if "varies" not in keys:
            yield "wrong", f"series, {design}: any differ", stats.heterogeneity(effects) <= ALPHA


def series_with_a_change(rng):
    """The ratio goes from 1.5 to 3, along a line or in one step."""
    for number, base, varies in (
        *((number, 0.08, varies) for varies in (0, 0.3) for number in (3, 6, 12)),
        (6, 0.005, 0),
    ):
        months = np.arange(number)
        design = f"{number} audits at {base:.1%}{', months vary' * bool(varies)}"
        for shape, x in (("trend", months), ("step", 1 * (months >= number // 2))):
            times = 1.5 * 2 ** (x / x.max())
            effects = audits(rng, times, base=base, varies=varies)
            means = base * np.exp(varies**2 / 2) * (times * np.exp(varies**2 / 2) - 1)
            for scale, truth in (
                ("ratio", 2 ** (1 / x.max())),
                ("difference", np.polyfit(x, means, 1)[0]),
            ):
                change = stats.change(effects, x, months, scale)
                name = f"series, a true {shape}, {design}: {scale}"
                yield "covers", name, change.low <= truth <= change.high
                yield "power", name, change.p <= ALPHA


def series_that_wanders(rng):
    """Each month keeps 0.7 of the last month's departure, so chance makes long swings."""
    swings = [rng.normal()]
    for _ in range(11):
        swings.append(0.7 * swings[-1] + np.sqrt(1 - 0.7**2) * rng.normal())
    for name, change in changes(audits(rng, 2 * np.exp(0.3 * np.array(swings)))):
        yield "limit", f"series, 12 audits, swings that last for months: {name}", change.p <= ALPHA


def series_of_sampled_labels(rng):
    """Through all of `compare`. Only 100 labels an audit confirm a classifier's many flags."""
    days = [np.datetime64(f"2026-0{month}-01") for month in range(1, 5)]
    contrasts = [
        simulate(rng, by_arm(0.1, 0.05)).classify(0.8, 0.1).verdict(labelled=100).contrast
        for _ in days
    ]
    for design, number in (("2 audits", 2), ("4 audits", 4)):
        dates = Dates([(day, day) for day in days[:number]], date(2026, 1 + number // 2, 1))
        conclude([comparison := Comparison(contrasts[:number], dates)])
        for kind, change in comparison.changes.items():
            yield "wrong", f"series, {design}, sampled labels: {kind}", (change.p or 1) <= ALPHA


SCENARIOS = (
    series_with_no_change,
    series_with_a_change,
    series_that_wanders,
    series_of_sampled_labels,
)
