"""The plain shares with their intervals: ranked, by the cells of a design, and over time."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from farm.audit.analysis.shares import FeedShare, Point, Shares
from farm.audit.analysis.timeline import Scale
from farm.audit.report.page.drawing import COLOURS, Plotter, label
from farm.audit.report.share_tables import MOST_RANKED, Course, outcome_name
from farm.config.factors import cells

_MOST_DOTS = 100
_ARMS_IN_A_PANEL = 3
_OUTCOMES_IN_A_PANEL = 5
_MOST_PANELS = 12
_MARKERS = "os^Dv"
_BLUE = COLOURS[1]

_Panels = Mapping[str, Mapping[str, Sequence[Point]]]
"""Under each panel's title, each line's name and points."""

_MOST_LINES = 12


def ranked(plotter: Plotter, shares: Shares) -> None:
    """For one arm."""
    if not (rows := list(shares)[:MOST_RANKED]):
        return
    caption = f"Each large dot is a share of {shares.whole}"
    if rows[0].estimate.high is not None:
        caption += ", and its line is the 95% interval"
    # Where labels were only sampled, one account's share can even be below 0.
    dotted = all(1 < len(s.rates) <= _MOST_DOTS and not s.sampled for s in rows)
    caption += ". Small dots are single accounts." if dotted else "."
    if len(shares.by_outcome) > len(rows):
        caption += f" Only the first {len(rows)} outcomes are drawn."
    title = f"Share of {shares.whole}"
    with plotter.panel(title, caption, height=max(1.9, 1 + 0.3 * len(rows))) as axes:
        for place, share in enumerate(rows):
            if dotted:
                below = place + np.linspace(0.2, 0.36, len(share.rates))
                axes.scatter(share.rates, below, 6, _BLUE, alpha=0.4, lw=0, clip_on=False)
            if (low := share.estimate.low) is not None and (high := share.estimate.high):
                axes.hlines(place, low, high, _BLUE, lw=2)
            axes.plot(share.value, place, "o", color=_BLUE, clip_on=False)
        axes.set_yticks(range(len(rows)), [_name(share) for share in rows], color="black")
        axes.set(xlim=(0, None), ylim=(len(rows) - 0.4, -0.5), xlabel="Share of posts")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(axis="x")


def _name(share: FeedShare) -> str:
    name = share.estimate.outcome
    return label(name, 22) + outcome_name(share).removeprefix(name)


def course(plotter: Plotter, own: Course) -> None:
    """A panel for each outcome, with a line for each arm. With many arms, the other way round."""
    arms = list(dict.fromkeys(share.arm for share in own.points))
    by_outcome: dict[str, dict[str, Sequence[Point]]] = {}
    titles: dict[str, str] = {}
    for share, points in own.points.items():
        by_outcome.setdefault(share.estimate.outcome, {})[share.arm] = points
        titles[share.estimate.outcome] = _name(share)
    if len(arms) <= _ARMS_IN_A_PANEL:
        alone = len(plotter.findings.study.arms) == 1
        colours = {arm: _BLUE if alone else plotter.colour(arm) for arm in arms}
        note = " Each panel has its own scale." * (len(by_outcome) > 1)
        _grid(plotter, own.scale, by_outcome, colours, titles, note, legend=not alone)
        return
    names, figures = list(by_outcome), -(-len(by_outcome) // _OUTCOMES_IN_A_PANEL)
    note = f" Only {_MOST_PANELS} of the arms are drawn." * (len(arms) > _MOST_PANELS)
    for some in np.array_split(np.arange(len(names)), figures):
        colours = dict(zip((names[n] for n in some), COLOURS, strict=False))
        by_arm = {
            arm: {name: by_outcome[name].get(arm, []) for name in colours}
            for arm in arms[:_MOST_PANELS]
        }
        titles = titles | {arm: label(arm, 32) for arm in arms if arm not in titles}
        _grid(plotter, own.scale, by_arm, colours, titles, note, legend=True, one_scale=True)


def _grid(
    plotter: Plotter,
    scale: Scale,
    panels: _Panels,
    colours: Mapping[str, str],
    titles: Mapping[str, str],
    note: str,
    *,
    legend: bool,
    one_scale: bool = False,
) -> None:
    across = 2 if len(panels) == 4 else min(len(panels), 3)
    down = -(-len(panels) // across)
    every = [point for lines in panels.values() for points in lines.values() for point in points]
    caption = f"Each dot is the accounts' mean share in {_stretch(scale)}"
    if any(point.high is not None for point in every):
        caption += ", with its 95% interval, which may run off the top"
    if any(any(_few(points)) for lines in panels.values() for points in lines.values()):
        caption += ". A hollow dot has half of the accounts or fewer"
    height = (3.2 if across == 1 else 1 + 2.1 * down) + 0.3 * legend
    title = f"Share by {scale.title}"
    with plotter.panel(title, f"{caption}.{note}", height=height, wide=across > 1) as whole:
        figure = whole.figure
        whole.remove()
        grid = figure.subplots(down, across, squeeze=False).ravel()
        for axes, (name, lines) in zip(grid, panels.items(), strict=False):
            _lines(axes, scale, lines, colours)
            shown = every if one_scale else [p for points in lines.values() for p in points]
            axes.set_ylim(0, _top(shown))
            axes.set_title(titles[name], loc="left", size=10)
        for axes in grid[len(panels) :]:
            axes.remove()
        for axes in grid[: len(panels)][-across:]:
            axes.set_xlabel(scale.title.capitalize())
        if legend:
            keys = [
                Line2D([], [], color=colour, marker=marker, ms=4)
                for colour, marker in zip(colours.values(), cycle(_MARKERS))
            ]
            names = [titles[name] if one_scale else label(name) for name in colours]
            figure.legend(keys, names, loc="outside lower left", ncols=min(len(keys), 2 + across))


def _few(points: Sequence[Point]) -> list[bool]:
    most = max((point.accounts for point in points), default=0)
    return [2 * point.accounts <= most for point in points]


def _stretch(scale: Scale) -> str:
    return f"one {scale.by}" if scale.width == 1 else f"{scale.width:,} {scale.by}s"


def _top(points: Sequence[Point]) -> float:
    """A bin with few posts has a long interval, which must not flatten all the others."""
    highest = max((point.value for point in points), default=0)
    limits = [point.high or 0 for point in points] or [0]
    room = min(max(limits), max(1.3 * highest, 2 * float(np.median(limits))))
    return min(1.05 * max(highest, room, 0.005), 1.02)


def _lines(
    axes: Axes, scale: Scale, lines: Mapping[str, Sequence[Point]], colours: Mapping[str, str]
) -> None:
    # Day 1 is drawn at 1, and the first five minutes at 2.5.
    early = 0.5 if scale.by == "day" else 0
    for number, (name, colour) in enumerate(colours.items()):
        points, marker = lines.get(name, []), _MARKERS[number % len(_MARKERS)]
        aside = scale.width * 0.12 * (number - (len(colours) - 1) / 2)
        x = scale.origin + scale.width * (np.arange(scale.size) + 0.5) - early + aside
        value, low, high, few = values = np.full((4, scale.size), np.nan)
        for point, hollow in zip(points, _few(points), strict=True):
            place = (point.start - scale.origin) // scale.width
            values[:, place] = point.value, point.low, point.high, hollow
        axes.vlines(x, low, high, colour, lw=1.1, alpha=0.5)
        axes.plot(x, value, color=colour, lw=1.5, marker=marker, ms=4, clip_on=False)
        thin = few == 1
        axes.scatter(x[thin], value[thin], 5, "white", marker=marker, lw=0, zorder=3, clip_on=False)
    axes.set_xlim(scale.origin - early, scale.span(scale.size)[0] - early)
    axes.xaxis.set_major_locator(MaxNLocator(8 if early else 6, steps=[1, 2, 5, 10], integer=True))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    axes.grid(axis="y")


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
        axes.grid(axis="y")
        names = [label(name, 30) for name in drawn]
        axes.figure.legend(keys, names, loc="outside lower left", ncols=2)
