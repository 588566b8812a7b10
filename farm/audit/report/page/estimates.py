"""Figures of estimates and their intervals, and of the terms that rose."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import NullFormatter, PercentFormatter

from farm.audit.analysis.estimate import Estimate
from farm.audit.analysis.findings import Comparison
from farm.audit.report.page.drawing import GREY, PALE, Plotter, label

_MOST_ROWS = 12
_TICKS = (0.01, 0.1, 0.25, 0.5, 0.8, 1, 1.25, 2, 4, 10, 30, 100)


def ratios(plotter: Plotter, estimates: Sequence[Estimate[Any]]) -> None:
    if not (rows := [(e, e.value) for e in estimates if e.value][:_MOST_ROWS]):
        return
    caption = (
        "Each dot is a ratio, and its line is the 95% interval. At 1 there is no difference. A "
        "line to the edge has no limit there."
    )
    known = [v for estimate, value in rows for v in (estimate.low, value, estimate.high) if v]
    low, high = min(*known, 1) / 1.3, max(*known, 1) * 1.3
    with plotter.panel("Ratios", caption, height=max(2, 1.1 + 0.46 * len(rows))) as axes:
        for place, (estimate, value) in enumerate(rows):
            colour = plotter.colour(estimate.arm)
            if estimate.p is not None:
                axes.hlines(place, estimate.low or low, estimate.high or high, colour, lw=2)
            axes.plot(value, place, "o", color=colour)
        words = [
            label(e.label.partition(", for ")[0], 30)
            + f"\n({label(', '.join(filter(None, [e.arm, e.group])), 28)})"
            for e, _ in rows
        ]
        axes.set_yticks(range(len(rows)), words, color="black", size=8)
        axes.axvline(1, color=GREY, lw=1)
        axes.set(xscale="log", xlabel="Times as much")
        ticks = [t for t in _TICKS if low <= t <= high and (high < 5 * low or t not in (0.8, 1.25))]
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.set(xlim=(low, high), ylim=(len(rows) - 0.5, -0.5))


def terms(plotter: Plotter, comparison: Comparison) -> None:
    contrast, screened = comparison.contrast, comparison.find("terms")
    if screened is None or not (rose := screened.details.rose[:_MOST_ROWS]):
        return
    caption = "The share of an account's posts that had each hashtag or word in their caption."
    arms, places = (contrast.arm, contrast.control), np.arange(len(rose))
    rates = [term.treated_rate for term in rose], [term.control_rate for term in rose]
    with plotter.panel(
        f"What else rose: {contrast.arm}", caption, height=1.5 + 0.24 * len(rose)
    ) as axes:
        axes.hlines(places, *rates, color=PALE, lw=3)
        for arm, own, marker in zip(arms, rates, "os", strict=True):
            axes.plot(
                own, places, marker, color=plotter.colour(arm), label=label(arm, 15), clip_on=False
            )
        axes.set_yticks(places, [label(term.term, 18) for term in rose], color="black")
        axes.set(xlim=(0, None), ylim=(len(rose) - 0.5, -0.5), xlabel="Share of posts")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.figure.legend(
            axes.lines, [label(arm, 15) for arm in arms], loc="outside lower left", ncols=2
        )
