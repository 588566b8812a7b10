"""A series in one figure, alone or in a page with the sentences that `compare` prints."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from farm.audit.analysis.estimate import Estimate
from farm.audit.analysis.series.audits import Series
from farm.audit.analysis.series.comparison import Comparison
from farm.audit.analysis.series.differences import APP_VERSION
from farm.audit.report import series as wording
from farm.audit.report.page.drawing import COLOURS, GREY, Drawing, canvas, label, ratio_axis
from farm.audit.report.page.writing import TEMPLATES
from farm.audit.report.summary import SIMULATED
from farm.store.outputs import OutputFile
from farm.store.steps.feeds import Floats

_MOST_ROWS = 12
_MOST_DATES = 6
_BY = {"labels": "confirmed posts", "classified": "flags", "given": "given categories"}
_CAPTION = (
    "Each dot is one audit, and its line is the 95% interval. A line to the edge has no limit "
    "there. Time was not randomised, so a change does not show its cause."
)


def write_series(series: Series, output: OutputFile) -> None:
    drawing = _draw(series)
    if output.path.suffix.lower() == ".svg":
        output.write_text(drawing.svg)
        return
    page = TEMPLATES.get_template("series.html")
    output.write_text(page.render(series=series, drawing=drawing, say=wording, simulated=SIMULATED))


def _draw(series: Series) -> Drawing:
    shown = series.comparisons[:_MOST_ROWS]
    what = "share" if not shown[0].control else "effect" if shown[0].randomised else "arms"
    title = f"The {what} in {len(series.studies)} audits"
    if len(shown) < len(series.comparisons):
        title += f" (the first {len(shown)} of {len(series.comparisons)} comparisons)"
    drawing = Drawing(title=f"{title}. Time was not randomised.", caption=_CAPTION, wide=True)
    with canvas(drawing, 1.2 + 3.2 * len(shown), simulated=series.simulated) as figure:
        rows = figure.subfigures(len(shown), 1, squeeze=False)[:, 0]
        for row, comparison in zip(rows, shown, strict=True):
            against = comparison.control and f"{comparison.arm} against {comparison.control}, "
            words = f"{against or ''}{comparison.outcome}, by {_BY[comparison.basis]}"
            row.suptitle(
                f"{label(words, 90)}: {comparison.verdict.word}", x=0.01, ha="left", size=10
            )
            panels = row.subplots(1, 2 if comparison.control else 1, squeeze=False)[0]
            for axes, in_points in zip(panels, (False, True), strict=False):
                _panel(axes, series, comparison, in_points=in_points)
        keys = dict(zip(*figure.axes[0].get_legend_handles_labels()[::-1], strict=True))
        figure.legend(keys.values(), keys, loc="outside lower left", ncols=3)
    return drawing


def _panel(axes: Axes, series: Series, comparison: Comparison, *, in_points: bool) -> None:
    days, audits = series.dates.days, comparison.audits
    x = np.array([day.toordinal() for day in days], float) if days else series.dates.times + 1
    # Audits of one day stand side by side.
    apart = x + np.ptp(x) / 60 * np.array([(x[:i] == x[i]).sum() for i in range(len(x))])
    estimates = [audit.in_points if in_points else audit.size for audit in audits]
    ratios = bool(comparison.control) and not in_points
    fitted = _fit(axes, series, comparison, x, in_points=in_points)
    _dots(axes, apart, estimates, [*fitted, float(ratios)], ratios=ratios)
    if comparison.control:
        axes.axhline(float(ratios), color=GREY, lw=1)
    if ratios:
        axes.set(yscale="log", ylabel="Times as much as the control")
        ratio_axis(axes.yaxis, *axes.get_ylim())
    else:
        axes.yaxis.set_major_formatter(PercentFormatter(1, symbol="" if in_points else "%"))
        axes.set(ylabel="Points more than the control" if in_points else "Share of the feed")
    _marks(axes, series, x)
    named = np.unique(x, return_index=True)[1]
    named = named[:: -(-len(named) // _MOST_DATES)]
    words = [f"{days[i]:%-d %b}\n{days[i].year}" if days else str(i + 1) for i in named]
    axes.set_xticks(x[named], words, size=9)
    axes.set(xlabel="" if days else "Audits, in the order given")
    axes.grid(axis="y")


def _dots(
    axes: Axes,
    x: Floats,
    estimates: Sequence[Estimate[Any] | None],
    also: list[float],
    *,
    ratios: bool,
) -> None:
    """The axis also takes in the values of `also`. A ratio of 0, or none, is drawn at its edge."""
    rows = [(e.value, e.low, e.high) if e else (None,) * 3 for e in estimates]
    figures = np.array(rows, dtype=float)
    known = np.array([*figures.ravel(), *also])
    known = known[known > 0] if ratios else known[np.isfinite(known)]
    room = np.ptp(known) / 12 or 0.01
    edges = known.min() - room, known.max() + room
    if ratios:
        edges = known.min() / 1.2, known.max() * 1.2
    value, low, high = np.clip(figures, *edges).T
    limited = np.isfinite(low) | np.isfinite(high)
    low, high = np.nan_to_num(low, nan=edges[0]), np.nan_to_num(high, nan=edges[1])
    axes.vlines(x[limited], low[limited], high[limited], COLOURS[0], lw=2)
    axes.plot(x, value, "o", color=COLOURS[0], label="An audit, with its 95% interval", zorder=4)
    axes.set(ylim=edges)


def _fit(
    axes: Axes, series: Series, comparison: Comparison, x: Floats, *, in_points: bool
) -> list[float]:
    """Draw the levels before and after, or else the trend. Return the heights that were drawn."""
    step, trend = comparison.changes.get("before_after"), comparison.changes.get("trend")
    change = step or trend
    if not (fit := change and (change.details.points if in_points else change.details.tested)):
        return []
    if (since := series.dates.since) is None:
        x = x if in_points or not trend else x[trend.details.audits]
        # On the axis of ratios, which is logarithmic, this line is the fitted one too.
        axes.plot([x.min(), x.max()], [fit.first, fit.last], COLOURS[1], lw=1.6, label="Trend")
    else:
        turn = since.toordinal()
        ends = ([x.min(), turn], [turn, max(x.max(), turn)])
        words = "Mean before, and mean after"
        axes.hlines([fit.first, fit.last], *ends, COLOURS[1], lw=1.6, label=words)
    return [fit.first, fit.last]


def _marks(axes: Axes, series: Series, x: Floats) -> None:
    """The named date, and what changed. A change between two audits stands halfway between them."""
    if since := series.dates.since:
        axes.axvline(since.toordinal(), color="black", lw=1, ls="dashed", label=str(since))
    versions: dict[float, list[str]] = {}
    # Heights are then from 0 at the bottom of the panel to 1 at its top.
    edge: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "clip_on": False}
    for turn in series.turns:
        place = x[turn.audit] if turn.day else (x[turn.audit - 1] + x[turn.audit]) / 2
        if turn.day and series.dates.days:
            place = turn.day.toordinal()
        if turn.what == APP_VERSION:
            versions.setdefault(place, []).append(turn.words.rpartition(" to ")[2])
        else:
            words = "The campaign or the place changed"
            axes.plot(place, 0, "^", color=GREY, label=words, **edge)
    for place, names in versions.items():
        axes.axvline(place, color=COLOURS[2], lw=1.2, ls="dotted", label="A new version of the app")
        words = label(", ".join(names), 20)
        axes.text(
            place, 1, words, color=COLOURS[2], size=8, va="top", ha="right", rotation=90, **edge
        )
