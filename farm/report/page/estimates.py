"""Figures of estimates and their intervals, and of the terms that rose."""

from collections.abc import Sequence

import numpy as np
from matplotlib.ticker import NullFormatter, PercentFormatter

from farm.analysis.findings import Comparison
from farm.analysis.measures.variety import split_terms
from farm.report.page.drawing import GREY, PALE, Plotter, label

_MOST_ROWS = 12
_TICKS = (0.01, 0.1, 0.25, 0.5, 0.8, 1, 1.25, 2, 4, 10, 30, 100)


def ratios(
    plotter: Plotter, title: str, names: dict[str, str], comparisons: Sequence[Comparison]
) -> None:
    """`names` gives the measures to draw, each with its row's words, which take `{group}`."""
    rows = [
        (comparison.contrast.arm, names[found.name].format(group=found.group), found)
        for comparison in comparisons
        for found in comparison.outcomes
        if found.name in names and found.estimate and comparison.decisions
    ][:_MOST_ROWS]
    if not rows:
        return
    caption = (
        "Each dot is how many times as much an arm was served as the control, and its line is "
        "the 95% interval. At 1 there is no effect. A line to the edge has no limit there."
    )
    known = [v for _, _, found in rows for v in (found.low, found.estimate, found.high) if v]
    low, high = min(*known, 1) / 1.3, max(*known, 1) * 1.3
    several = len({arm for arm, _, _ in rows}) > 1
    with plotter.panel(title, caption, height=max(2, 1.1 + 0.42 * len(rows))) as axes:
        for place, (arm, _, found) in enumerate(rows):
            if found.p is not None:
                axes.hlines(place, found.low or low, found.high or high, plotter.colour(arm), lw=2)
            axes.plot(found.estimate or 1, place, "o", color=plotter.colour(arm))
        words = [
            label(own, 20) + (f"\n({label(arm, 18)})" if several else "") for arm, own, _ in rows
        ]
        axes.set_yticks(range(len(rows)), words, color="black")
        axes.axvline(1, color=GREY, lw=1)
        axes.set(xscale="log", xlabel="Times the control's share")
        ticks = [t for t in _TICKS if low <= t <= high and (high < 5 * low or t not in (0.8, 1.25))]
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.set(xlim=(low, high), ylim=(len(rows) - 0.5, -0.5))


def terms(plotter: Plotter, comparison: Comparison) -> None:
    contrast, found = comparison.contrast, comparison.find("terms")
    if found is None or not (rose := split_terms(found)[0][:_MOST_ROWS]):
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
