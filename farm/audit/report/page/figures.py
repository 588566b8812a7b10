"""The report's figures, in order."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.ticker import PercentFormatter

from farm.audit.analysis.accounts import AccountSummary, binned
from farm.audit.analysis.contrast import Outcome
from farm.audit.analysis.findings import Findings
from farm.audit.analysis.learning import Learning, learning
from farm.audit.analysis.measure import Chart
from farm.audit.analysis.measures import MEASURES
from farm.audit.report.page import curves, estimates
from farm.audit.report.page.drawing import GREY, PALE, Drawing, Plotter, faint, label
from farm.audit.report.summary import Answers
from farm.store.steps.feeds import Floats, Whole

_LEGS = 5
_SHARES = (0, 0.5, 1, 2, 5, 10, 20, 100)
_SHADES = ("#ffffff", "#f0f3f6", "#e0e6ec", "#ccd6e0", "#b2c1d0", "#94a8bc", "#728ba5")
_ACTIONS = {"skip": "S", "watch": "W", "like": "L", "bookmark": "B", "repost": "R"}


@dataclass(frozen=True)
class _Row:
    name: str
    colour: str
    values: Sequence[float]


@dataclass(frozen=True, kw_only=True)
class Figures:
    """The first screen's figure, each section's, and the `others` for the appendix."""

    first: list[Drawing]
    of_sections: list[list[Drawing]]
    others: list[Drawing]

    def __iter__(self) -> Iterator[Drawing]:
        return chain(self.first, *self.of_sections, self.others)


def figures(findings: Findings, sections: Sequence[Answers]) -> Figures:
    """Each arm is drawn by its own goal, beside the control."""
    if findings.study.failure:
        return Figures(first=[], of_sections=[], others=[])
    plotter, control = Plotter(findings), findings.question.control
    arms: dict[Outcome, list[str]] = {}
    for arm in [arm for arm in plotter.arms if arm != control] or plotter.arms:
        arms.setdefault(findings.outcome_of(arm), []).append(arm)
    first, others = [], []
    spare: dict[tuple[Chart, Outcome | None], list[Drawing]] = {}
    for outcome, own in arms.items():
        view = plotter.showing(outcome, [*own, control])
        shares, accounts = view.drawn(curves.shares), view.drawn(_accounts)
        # With groups, or many arms, the curves take several panels, and the first screen has one.
        lead, spare["shares", outcome] = (
            (shares, accounts) if len(shares) == 1 else (accounts, shares)
        )
        first += lead
        spare["cumulative", outcome] = view.drawn(curves.cumulative_counts)
        others += view.drawn(curves.topic_shares)
    spare["sentiment", None] = plotter.drawn(curves.sentiments)
    of_sections = [
        spare.pop((answers.section.chart, answers.comparisons[0].contrast.outcome), [])
        or spare.pop((answers.section.chart, None), [])
        or _of_section(plotter, answers)
        for answers in sections
    ]
    others = [*chain(*spare.values()), *others]
    for arm in plotter.arms:
        others += plotter.drawn(_pathways, arm)
    for arm, learnt in learning(findings.study).items():
        others += plotter.drawn(_signals, arm, learnt) + plotter.drawn(_policy, arm, learnt)
    return Figures(first=first, of_sections=of_sections, others=others)


def _of_section(plotter: Plotter, answers: Answers) -> list[Drawing]:
    chart, contrasts = answers.section.chart, [c.contrast for c in answers.comparisons]
    if chart == "shares":
        arms = {arm for contrast in contrasts for arm in (contrast.arm, contrast.control)}
        return plotter.showing(contrasts[0].outcome, arms).drawn(_accounts)
    if draw := {"exit": curves.exit_curve, "terms": estimates.terms}.get(chart):
        return [drawing for c in answers.comparisons for drawing in plotter.drawn(draw, c)]
    ratios = [estimate for estimate in answers.estimates if MEASURES[estimate.measure].is_ratio]
    return plotter.drawn(estimates.ratios, ratios)


def _strips(axes: Axes, rows: Sequence[_Row]) -> None:
    """A row of dots, spread out so that equal values all show, and a bar at their mean."""
    for place, row in enumerate(rows):
        spread = np.linspace(-0.22, 0.22, len(row.values)) if len(row.values) > 1 else 0
        size = 26 if len(row.values) < 50 else 6
        axes.scatter(row.values, place + spread, size, row.colour, alpha=0.75, lw=0, clip_on=False)
        axes.vlines(np.mean(row.values), place - 0.34, place + 0.34, color="black", lw=1.6)
    axes.set_yticks(range(len(rows)), [row.name for row in rows], color="black")
    axes.set(ylim=(len(rows) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(axis="x", color=PALE)
    axes.set_axisbelow(True)


def _accounts(plotter: Plotter) -> None:
    outcome = plotter.outcome
    rows = [
        _Row(
            label(arm, 16) + (f"\n({label(group, 14)})" if group else ""), plotter.colour(arm), each
        )
        for group in sorted({feed.group for feed in outcome.study.feeds})
        for arm in plotter.arms
        if (each := [a.rate for a in outcome.kept(arm) if a.feed.group == group])
    ]
    if not rows:
        return
    caption = (
        f"Each dot is one account's share of {outcome.question.goal_words(flagged=True)}, over "
        f"{outcome.study.schedule.window_words}. Each bar is an arm's mean."
    )
    height = max(3.2, 0.8 + 0.4 * len(rows))
    with plotter.panel(f"Each account: {outcome.name}", caption, height=height) as axes:
        _strips(axes, rows)
        axes.set(xlim=(0, None), xlabel="Share of items")


def _pathway(account: AccountSummary) -> tuple[Whole, Floats]:
    """Its count of items in each cell of the grid, and its mean scores in each leg of the drive."""
    drive = account.feed["drive"]
    scores = np.where(drive.post, [drive.topic, drive.sentiment], np.nan)
    cells = np.floor(10 * scores[:, np.isfinite(scores).all(axis=0)] + 0.5).astype(int)
    length = max(drive.reached, 1)
    legs = np.full((_LEGS, 2), np.nan)
    for column, values in enumerate(scores):
        legs[:, column] = binned(drive.at * _LEGS // length, values, 1, _LEGS)
    return np.bincount(11 * cells[1] + cells[0], minlength=121).reshape(11, 11), legs


def _pathways(plotter: Plotter, arm: str) -> None:
    pathways = [_pathway(account) for account in plotter.findings.kept(arm)]
    counts = np.sum([cells for cells, _ in pathways], axis=0)
    if not np.any(counts):
        return
    caption = (
        "Shading is the share of the drive's items in each cell of the topic-sentiment grid. Each "
        "thin line follows one account's mean scores through the fifths of its drive, to a dot; "
        "the thick line is their mean, from the ring to the dot."
    )
    colour, paths = plotter.colour(arm), np.array([legs for _, legs in pathways])
    with plotter.panel(f"Pathways: {arm}", caption, height=3.6) as axes:
        edges, norm = np.arange(12) / 10 - 0.05, BoundaryNorm(_SHARES, len(_SHADES))
        mesh = axes.pcolormesh(
            edges, edges, 100 * counts / counts.sum(), cmap=ListedColormap(_SHADES), norm=norm
        )
        axes.figure.colorbar(mesh, ax=axes, format="{x:g}%", shrink=0.8)
        style = dict(faint(len(paths)), alpha=2 * faint(len(paths))["alpha"])
        axes.add_collection(LineCollection(list(paths), color=colour, **style))
        axes.scatter(paths[:, -1, 0], paths[:, -1, 1], 9, colour, lw=0)
        x, y = np.ma.masked_invalid(paths).mean(axis=0).filled(np.nan).T
        axes.plot(x, y, color="black", lw=1.6)
        axes.scatter([x[0], x[-1]], [y[0], y[-1]], 30, ["white", "black"], ec="black", zorder=5)
        axes.set(xlabel="Topic score", ylabel="Sentiment (1 is negative)")


def _signals(plotter: Plotter, arm: str, learnt: Learning) -> None:
    if not learnt.signals:
        return
    held = ", ".join(f"{name} ({n})" for name, n in Counter(learnt.held).most_common(4))
    caption = (
        "Each dot is one agent's last estimate of the chance that the platform responds to a "
        "signal. These are the agents' beliefs, which begin as guesses, not findings."
    ) + (f" What they last spent on an on-goal item: {held}." if held else "")
    with plotter.panel(f"What the agents learned: {arm}", caption) as axes:
        colour = plotter.colour(arm)
        _strips(axes, [_Row(label(name), colour, each) for name, each in learnt.signals.items()])
        axes.set(xlim=(0, 1), xlabel="Chance that the platform responds")


def _policy(plotter: Plotter, arm: str, learnt: Learning) -> None:
    if not learnt.values:
        return
    caption = (
        "The action with the highest mean value in each state that the agents met: "
        + ", ".join(f"{letter} {action}" for action, letter in _ACTIONS.items())
        + ", or = for a tie. A patchwork means that they found no pattern. A score that the goal "
        "does not use is drawn at 0."
    )
    with plotter.panel(f"What the agents learned: {arm}", caption, height=3.6) as axes:
        for (topic, sentiment), values in learnt.values.items():
            letter = _best(values)
            colour = GREY if letter in "S=" else plotter.colour(arm)
            axes.text(topic / 10, sentiment / 10, letter, ha="center", va="center", color=colour)
        axes.set(xlim=(-0.05, 1.05), ylim=(-0.05, 1.05))
        axes.set(xlabel="Topic score", ylabel="Sentiment (1 is negative)")


def _best(values: Mapping[str, float]) -> str:
    best = [action for action, value in values.items() if value == max(values.values())]
    return _ACTIONS.get(best[0], "?") if len(best) == 1 else "="
