"""The cells of a crossed design, in one figure for each outcome."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.ticker import PercentFormatter

from farm.audit.analysis.shares import FeedShare
from farm.audit.report.page.drawing import COLOURS, PALE, Plotter, label
from farm.config.factors import cells

_MOST_LINES = 12


def cell_shares(plotter: Plotter, shares: Sequence[FeedShare]) -> None:
    """The factor with the most levels runs across, with a line for each mix of the others."""
    factors = plotter.findings.question.factors
    across = max(factors, key=lambda factor: len(factor.levels))
    places = {across.named(level): place for place, level in enumerate(across.levels)}
    by_arm, lines = {share.arm: share for share in shares}, dict[str, dict[int, FeedShare]]()
    for cell, levels in cells(factors).items():
        if cell in by_arm:
            name = ", ".join(level for level in levels if level not in places)
            lines.setdefault(name, {})[places[levels[factors.index(across)]]] = by_arm[cell]
    outcome, drawn = shares[0].outcome, list(lines)[:_MOST_LINES]
    caption = (
        f"Each dot is the mean share of {outcome.counted_words} for one combination of "
        "levels, with its 95% interval. With no interaction the lines keep the same ratio to each "
        "other, so they need not be parallel."
    ) + f" Only {_MOST_LINES} lines are drawn." * (len(lines) > len(drawn))
    title = outcome.name if outcome.basis != "classified" else "flagged posts"
    with plotter.panel(f"Each combination: {title}", caption, height=3 + 0.1 * len(drawn)) as axes:
        keys, styles = [], zip(cycle(COLOURS), cycle("os^Dv"))
        for number, (name, (colour, marker)) in enumerate(zip(drawn, styles, strict=False)):
            x = np.array(list(lines[name])) + 0.3 * ((number + 0.5) / len(drawn) - 0.5)
            estimates = [share.estimate for share in lines[name].values()]
            value, low, high = np.array([(e.value, e.low, e.high) for e in estimates], float).T
            axes.vlines(x, low, high, colour, lw=1.6, alpha=0.6)
            keys += axes.plot(x, value, color=colour, marker=marker, clip_on=False)
        axes.set_xticks(
            range(len(places)), [label(own, 48 // len(places)) for own in across.levels]
        )
        axes.set(xlim=(-0.4, len(places) - 0.6), ylim=(0, None))
        axes.set(xlabel=label(across.name), ylabel="Share of posts")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(axis="y", color=PALE)
        axes.set_axisbelow(True)
        names = [label(name, 30) for name in drawn]
        axes.figure.legend(keys, names, loc="outside lower left", ncols=2)
