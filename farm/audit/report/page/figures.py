"""The report's figures, in order."""

import json
import mmap
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, product
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.ticker import PercentFormatter

from farm.audit.analysis.accounts import AccountSummary, binned
from farm.audit.analysis.contrast import Contrast, Outcome
from farm.audit.analysis.estimate import Estimate
from farm.audit.analysis.findings import Findings
from farm.audit.analysis.measure import Chart
from farm.audit.report.page import curves, share_figures
from farm.audit.report.page.drawing import GREY, PALE, Drawing, Plotter, faint, label, ratio_axis
from farm.audit.report.page.share_figures import cell_shares
from farm.audit.report.summary import Answers, Summary
from farm.base.errors import FeedauditError
from farm.store.folder import RunFolder
from farm.store.steps.dataset import Dataset
from farm.store.steps.feeds import Floats, Whole

_MOST_ROWS = 12
_MOST_FIRST = 2
_LEGS = 5
_SHARES = (0, 0.5, 1, 2, 5, 10, 20, 100)
_SHADES = ("#ffffff", "#f0f3f6", "#e0e6ec", "#ccd6e0", "#b2c1d0", "#94a8bc", "#728ba5")
_ACTIONS = {"skip": "S", "watch": "W", "like": "L", "bookmark": "B", "repost": "R"}


_Row = tuple[str, str, Sequence[float]]
"""A row of dots: its name, its colour and its values."""

_CELL = re.compile(r"(\d+|-),(\d+|-)")


class Learning:
    """What one arm's agents had learned by their last checkpoint. Only a run holds journals.

    `signals` and `held` have an entry for each agent of the policy `qlearning`. `values` is the
    mean over `autolike` agents of each action's value, by topic and sentiment in tenths.
    """

    def __init__(self, dataset: Dataset, arm: str) -> None:
        sessions = dataset.manifest.sessions if dataset.manifest else []
        journals = (RunFolder(dataset.path).journal(s.session_id) for s in sessions if s.arm == arm)
        states = list(filter(None, map(_last_checkpoint, journals)))
        self.held = [str(state["held"]) for state in states if "held" in state]
        self.signals: dict[str, list[float]] = {}
        values: dict[tuple[int, int], dict[str, list[float]]] = {}
        for state in states:
            for signal, chance in _mapping(state, "signals").items():
                if isinstance(chance, float | int):
                    self.signals.setdefault(signal, []).append(chance)
            for name, actions in _mapping(state, "values").items():
                if (cell := _CELL.fullmatch(name)) and isinstance(actions, dict):
                    tenths = int(cell[1].replace("-", "0")), int(cell[2].replace("-", "0"))
                    for action, value in actions.items():
                        values.setdefault(tenths, {}).setdefault(action, []).append(value)
        self.values = {cell: {a: fmean(v) for a, v in own.items()} for cell, own in values.items()}


def _mapping(state: dict[str, Any], key: str) -> dict[str, Any]:
    """A user's own policy may keep anything under these keys."""
    value = state.get(key)
    return value if isinstance(value, dict) else {}


def _last_checkpoint(journal: Path) -> dict[str, Any] | None:
    """Sought from the end, since a long journal takes seconds to parse."""
    if not journal.is_file() or not journal.stat().st_size:
        return None
    with journal.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        at = data.rfind(b'"type":"checkpoint"', 0, data.rfind(b"\n") + 1)
        if at < 0:
            return None
        line = data[data.rfind(b"\n", 0, at) + 1 : data.find(b"\n", at)]
    try:
        return dict(json.loads(line)["policy"])
    except (ValueError, LookupError, TypeError) as error:
        raise FeedauditError(
            f"{journal}: its last checkpoint is damaged. `feedaudit verify` names the line."
        ) from error


class Figures:
    """The `first` screen's figure, those `of_sections` and `of_courses`, and the `others`.

    Each arm is drawn by its own goal, beside the control.
    """

    def __init__(self, findings: Findings, summary: Summary) -> None:
        self.first: list[Drawing] = []
        self.of_sections: list[list[Drawing]] = []
        self.of_courses: list[list[Drawing]] = []
        self.others: list[Drawing] = []
        if findings.study.failure:
            return
        plotter, control = Plotter(findings), findings.question.control
        arms: dict[Outcome, list[str]] = {}
        if summary.described:
            self.first = plotter.drawn(share_figures.ranked, summary.shares)
        elif findings.question.pairs:
            for own in [own for own in findings.comparisons if own.verdicts][:_MOST_FIRST]:
                pair = plotter.showing(own.outcome, (own.arm, own.control))
                self.first += pair.drawn(_accounts)
        else:
            for arm in [arm for arm in plotter.arms if arm != control] or plotter.arms:
                arms.setdefault(findings.outcome_of(arm), []).append(arm)
        spare: dict[tuple[Chart, Outcome | None], list[Drawing]] = {}
        for outcome, treated in arms.items():
            view = plotter.showing(outcome, [*treated, control])
            if findings.study.schedule.gaps:
                self.first += view.drawn(_accounts)
                continue
            shares, accounts = view.drawn(curves.shares), view.drawn(_accounts)
            # With groups or many arms the curves take several panels, and the first screen has one.
            self.first += shares if len(shares) == 1 else accounts
            spare["shares", outcome] = accounts if len(shares) == 1 else shares
            spare["cumulative", outcome] = view.drawn(curves.cumulative_counts)
            self.others += view.drawn(curves.topic_shares)
        if findings.question.factors:
            drawn = _cells(plotter, summary)
            self.others[:0] = [*drawn[_MOST_FIRST:], *self.first]
            self.first = drawn[:_MOST_FIRST]
        spare["sentiment", None] = plotter.drawn(curves.sentiments)
        for answers in summary.sections:
            chart, outcome = answers.section.chart, answers.comparisons[0].outcome
            ready = spare.pop((chart, outcome), []) or spare.pop((chart, None), [])
            drawn = ready or _of_section(plotter, answers)
            self.of_sections.append([d for d in drawn if all(d.svg != f.svg for f in self.first)])
        self.others[:0] = chain(*spare.values())
        self.of_courses = [plotter.drawn(share_figures.course, own) for own in summary.courses]
        for arm in [] if findings.question.categories else plotter.arms:
            self.others += plotter.drawn(_pathways, arm)
        for arm in findings.study.arms:
            learnt = Learning(findings.study.dataset, arm)
            for draw in (_signals, _policy):
                self.others += plotter.drawn(draw, arm, learnt)
        for number, drawing in enumerate(self, 1):
            drawing.number = number

    def __iter__(self) -> Iterator[Drawing]:
        return chain(self.first, *self.of_sections, *self.of_courses, self.others)


def _cells(plotter: Plotter, summary: Summary) -> list[Drawing]:
    """Until labels decide, all of a codebook's outcomes have the same figure: that of the flags."""
    outcomes, shares = plotter.findings.outcomes, summary.shares.by_outcome
    names = [own.name for own in outcomes if own.name in shares]
    drawn = (plotter.drawn(cell_shares, shares[name]) for name in names)
    return list({drawing.svg: drawing for drawing in chain(*drawn)}.values())


def _of_section(plotter: Plotter, answers: Answers) -> list[Drawing]:
    chart, contrasts = answers.section.chart, answers.comparisons
    if chart == "shares" and not contrasts[0].factor:
        shown = contrasts[:1] if contrasts[0].outcome.rival else contrasts
        arms = [arm for contrast in shown for arm in (contrast.arm, contrast.control)]
        return plotter.showing(contrasts[0].outcome, arms).drawn(_accounts)
    if draw := {"exit": curves.exit_curve, "terms": _terms}.get(chart):
        return [drawing for contrast in contrasts for drawing in plotter.drawn(draw, contrast)]
    return plotter.drawn(_ratios, answers.estimates)


def _ratios(plotter: Plotter, estimates: Sequence[Estimate[Any]]) -> None:
    if not (rows := [(e, e.value) for e in estimates if e.is_ratio and e.value][:_MOST_ROWS]):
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
            + f"\n({label(', '.join(filter(None, [e.control and e.arm, e.group])), 28)})"
            for e, _ in rows
        ]
        axes.set_yticks(range(len(rows)), words, color="black", size=8)
        axes.axvline(1, color=GREY, lw=1)
        axes.set(xscale="log", xlabel="Times as much")
        ratio_axis(axes.xaxis, low, high)
        axes.set(xlim=(low, high), ylim=(len(rows) - 0.5, -0.5))


def _terms(plotter: Plotter, contrast: Contrast) -> None:
    if not ((screened := contrast.find("terms")) and (rose := screened.details.rose[:_MOST_ROWS])):
        return
    caption = "The share of an account's posts that had each hashtag or word in their caption."
    arms, places = (contrast.arm, contrast.control), np.arange(len(rose))
    rates = [term.treated_rate for term in rose], [term.control_rate for term in rose]
    height = 1.5 + 0.24 * len(rose)
    with plotter.panel(f"What else rose: {contrast.arm}", caption, height=height) as axes:
        axes.hlines(places, *rates, color=PALE, lw=3)
        for arm, own, marker in zip(arms, rates, "os", strict=True):
            axes.plot(own, places, marker, color=plotter.colour(arm), clip_on=False)
        axes.set_yticks(places, [label(term.term, 18) for term in rose], color="black")
        axes.set(xlim=(0, None), ylim=(len(rose) - 0.5, -0.5), xlabel="Share of posts")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        plotter.legend(axes, arms, axes.lines)


def _strips(axes: Axes, rows: Sequence[_Row]) -> None:
    """A row of dots, spread out so that equal values all show, and a bar at their mean."""
    for place, (_, colour, values) in enumerate(rows):
        spread = np.linspace(-0.22, 0.22, len(values)) if len(values) > 1 else 0
        size = 26 if len(values) < 50 else 6
        axes.scatter(values, place + spread, size, colour, alpha=0.75, lw=0, clip_on=False)
        axes.vlines(np.mean(values), place - 0.34, place + 0.34, color="black", lw=1.6)
    axes.set_yticks(range(len(rows)), [name for name, _, _ in rows], color="black")
    axes.set(ylim=(len(rows) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="x")


def _accounts(plotter: Plotter) -> None:
    outcome = plotter.outcome
    rows = []
    for group, arm in product(sorted({feed.group for feed in outcome.study.feeds}), plotter.arms):
        members = (a for a in outcome.kept(arm) if a.feed.group == group)
        if each := [float(np.nanmean(a.likely(a.window))) for a in members]:
            name = label(arm, 16) + (f"\n({label(group, 14)})" if group else "")
            rows.append((name, plotter.colour(arm), each))
    if not rows:
        return
    what, theirs = outcome.name, ""
    if outcome.rival:
        what = f"{plotter.arms[0]} against {plotter.arms[-1]}"
        theirs = f" (in “{plotter.arms[-1]}”, of {outcome.rival.counted_words})"
    caption = (
        f"Each dot is one account's share of {outcome.counted_words}{theirs}, over "
        f"{outcome.study.schedule.window_words}. Each bar is an arm's mean."
    )
    height = max(3.2, 0.8 + 0.4 * len(rows))
    with plotter.panel(f"Each account: {what}", caption, height=height) as axes:
        _strips(axes, rows)
        logged = "logged " * outcome.study.schedule.gaps
        axes.set(xlim=(0, None), xlabel=f"Share of {logged}items")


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
    with plotter.panel(plotter.titled("Pathways", arm), caption, height=3.6) as axes:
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
    with plotter.panel(plotter.titled("What the agents learned", arm), caption) as axes:
        colour = plotter.colour(arm)
        _strips(axes, [(label(name), colour, each) for name, each in learnt.signals.items()])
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
    with plotter.panel(plotter.titled("What the agents learned", arm), caption, height=3.6) as axes:
        for (topic, sentiment), values in learnt.values.items():
            letter = _best(values)
            colour = GREY if letter in "S=" else plotter.colour(arm)
            axes.text(topic / 10, sentiment / 10, letter, ha="center", va="center", color=colour)
        axes.set(xlim=(-0.05, 1.05), ylim=(-0.05, 1.05))
        axes.set(xlabel="Topic score", ylabel="Sentiment (1 is negative)")


def _best(values: Mapping[str, float]) -> str:
    best = [action for action, value in values.items() if value == max(values.values())]
    return _ACTIONS.get(best[0], "?") if len(best) == 1 else "="
