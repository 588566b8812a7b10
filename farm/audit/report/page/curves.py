"""Figures over steps, with every account visible."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.lib.stride_tricks import sliding_window_view

from farm.audit.analysis.accounts import BIN_STEPS, AccountSummary, binned
from farm.audit.analysis.contrast import Contrast
from farm.audit.analysis.measures import MEASURES
from farm.audit.analysis.measures.leaving import EXIT_WINDOW
from farm.audit.report.page.drawing import GREY, PALE, Plotter, faint
from farm.config.declaration import Schedule
from farm.store.steps.feeds import Floats, PhaseSteps

Values = Callable[[AccountSummary, PhaseSteps], Floats]

_MOST_POINTS = 80
_ARMS_IN_A_PANEL = 4
_MOST_GROUPS = 4
_SHARE = "Share of items"


class _Timeline:
    """The phases end to end at their planned lengths, cut into bins that none of them shares."""

    def __init__(self, schedule: Schedule, least_width: int) -> None:
        self.schedule, self.lengths = schedule, schedule.lengths
        self.total = sum(self.lengths.values())
        self.width = least_width * -(-self.total // (least_width * _MOST_POINTS))
        self.starts = dict(zip(self.lengths, np.cumsum([0, *self.lengths.values()]), strict=False))
        edges = [
            self.starts[phase] + np.arange(0, length, self.width)
            for phase, length in self.lengths.items()
        ]
        self.ends = np.r_[np.concatenate(edges)[1:], self.total]
        self.centres = (np.concatenate(edges) + self.ends) / 2

    def means(self, account: AccountSummary, values: Values) -> Floats:
        phases = ((account.feed[phase], length) for phase, length in self.lengths.items())
        return np.concatenate([binned(s.at, values(account, s), self.width, n) for s, n in phases])

    def totals(self, account: AccountSummary, values: Values) -> Floats:
        """The running sum at each bin's end, as far as the account got in each phase."""
        sums, reached = [], []
        for phase, length in self.lengths.items():
            stretch = account.feed[phase].within(range(length))
            size = -(-length // self.width)
            sums.append(
                np.bincount(stretch.at // self.width, np.nan_to_num(values(account, stretch)), size)
            )
            reached.append(np.arange(size) * self.width < stretch.reached)
        return np.where(np.concatenate(reached), np.cumsum(np.concatenate(sums)), np.nan)

    def shared(self) -> Floats:
        """NaN where some accounts' drives have stopped, since those still going are unlike them."""
        drive = self.ends - self.starts["drive"]
        return np.where(
            (drive > self.schedule.horizon) & (drive <= self.lengths["drive"]), np.nan, 1
        )

    def mark(self, axes: Axes) -> None:
        phase, steps = self.schedule.window
        start = self.starts[phase]
        axes.axvspan(start + steps.start, start + steps.stop, color=PALE, lw=0, zorder=0)
        axes.set(xlim=(0, self.total), xlabel="Step")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        if len(self.lengths) > 1:
            _name_phases(axes, {n: (self.starts[n], size) for n, size in self.lengths.items()})


def _name_phases(axes: Axes, spans: dict[str, tuple[int, int]]) -> None:
    for name, (start, length) in spans.items():
        if start:
            axes.axvline(start, color=GREY, lw=0.5)
        where = axes.get_xaxis_transform()
        axes.text(start + length / 2, 1.02, name, transform=where, ha="center", color=GREY, size=9)


def _mean(rows: Sequence[Floats] | Floats) -> Floats:
    known = np.isfinite(rows).sum(axis=0)
    return np.asarray(np.nansum(rows, axis=0) / np.where(known, known, np.nan))


def _facets(plotter: Plotter) -> Iterator[tuple[str, list[str], list[AccountSummary]]]:
    """Each panel's words for the title, its arms and its accounts."""
    findings = plotter.findings
    control, groups = findings.question.control, findings.study.groups
    panels = {"": plotter.arms}
    if len(plotter.arms) > _ARMS_IN_A_PANEL:
        panels = {f", {a}": [a, control] if control else [a] for a in plotter.arms if a != control}
    for words, arms in panels.items():
        for group in groups if 1 < len(groups) <= _MOST_GROUPS else [None]:
            accounts = [a for a in plotter.outcome.accounts if a.feed.arm in arms and a.feed.phases]
            if accounts := [a for a in accounts if group in (None, a.feed.group)]:
                yield f"{words} ({group})" if group else words, arms, accounts


def _over_steps(plotter: Plotter, title: str, caption: str, values: Values, scale: str) -> None:
    cumulative = scale == "Items"
    line = _Timeline(plotter.findings.study.schedule, 1 if cumulative else BIN_STEPS)
    x, summary = (line.ends, line.totals) if cumulative else (line.centres, line.means)
    shown = (account for account in plotter.outcome.accounts if account.feed.arm in plotter.arms)
    curves = {account.feed.account: summary(account, values) for account in shown}
    if not any(np.isfinite(curve).any() for curve in curves.values()):
        return
    top = max(np.nanmax(curve, initial=0.01) for curve in curves.values())
    caption = caption.replace("{width}", str(line.width), 1)
    if line.schedule.stops_early:
        caption += " Means are left out once drives may have stopped; later phases are aligned."
    for words, arms, accounts in _facets(plotter):
        with plotter.panel(title + words, caption) as axes:
            for arm in arms[::-1]:
                members = [account for account in accounts if account.feed.arm == arm]
                colour, dot = plotter.colour(arm), "" if cumulative else "."
                paths = [np.column_stack([x, curves[a.feed.account]]) for a in members]
                axes.add_collection(LineCollection(paths, color=colour, **faint(len(accounts))))
                if kept := [curves[a.feed.account] for a in members if not a.lost]:
                    # A mean of running totals would jump wherever an account drops out.
                    mean = (np.mean(kept, axis=0) if cumulative else _mean(kept)) * line.shared()
                    axes.plot(x, mean, color=colour, ls=plotter.dashes(arm), lw=2.2, marker=dot)
            line.mark(axes)
            axes.set(ylim=(0, top * 1.04), ylabel=scale)
            if scale == _SHARE:
                axes.yaxis.set_major_formatter(PercentFormatter(1))
            plotter.legend(axes, arms)


def shares(plotter: Plotter) -> None:
    question, title = plotter.outcome.question, f"On-goal share: {plotter.outcome.name}"
    windowed = MEASURES[question.primary].windowed
    what = "The answer rests on" if windowed else "The arms' shares are compared over"
    caption = (
        f"In each {{width}} steps, the share of {plotter.outcome.counted_words}. Thin lines "
        f"are single accounts, and thick ones the arms' means. {what} the shaded steps."
    )
    _over_steps(plotter, title, caption, AccountSummary.likely, _SHARE)


def topic_shares(plotter: Plotter) -> None:
    question = plotter.outcome.question
    title, goal = f"On-topic share: {question.topic or 'topic'}", question.goal
    caption = (
        "The share of items flagged as on the topic, whatever their mood, in each {width} steps."
    )
    if goal.topic and goal.sentiment:
        topic = replace(goal, sentiment=None)
        _over_steps(plotter, title, caption, lambda _, steps: steps.on_goal(topic), _SHARE)


def sentiments(plotter: Plotter) -> None:
    caption = "Mean sentiment in each {width} steps, where 1 is negative."
    if len(plotter.findings.study.arms) > 1:
        caption += " Only a gap between the arms is an effect: a slope that both share is not."
    _over_steps(plotter, "Sentiment", caption, AccountSummary.feeling, "Mean sentiment")


def cumulative_counts(plotter: Plotter) -> None:
    title = f"Cumulative on-goal items: {plotter.outcome.name}"
    caption = (
        "Each account's running count, as AutoLike draws it. Running counts wander apart by "
        "chance, so compare the arms' spreads, not two lines."
    )
    _over_steps(plotter, title, caption, AccountSummary.likely, "Items")


def exit_curve(plotter: Plotter, contrast: Contrast) -> None:
    lengths = contrast.study.schedule.lengths
    if (left := contrast.find("exit_time")) is None:
        return
    caption = (
        f"How far the on-goal share in {contrast.arm} stayed above that in {contrast.control} "
        f"after the drive, in stretches of {EXIT_WINDOW} steps. Thin lines are accounts. Inside "
        "the grey band, the gap counts as closed; a dot marks where it was shown to close."
    )
    colour, spans, start = plotter.colour(contrast.arm), {}, 0
    with plotter.panel(f"Exit: {contrast.arm}", caption) as axes:
        axes.axhspan(-left.details.tolerance, left.details.tolerance, color=PALE, lw=0, zorder=0)
        axes.axhline(0, color=GREY, lw=1, ls=plotter.dashes(contrast.control))
        for phase in (p for p in ("exit", "relapse") if lengths.get(p, 0) >= EXIT_WINDOW):
            treated = _sliding_shares(contrast.kept(contrast.arm), phase)
            controls = _sliding_shares(contrast.kept(contrast.control), phase)
            if treated and controls:
                every = max(1, lengths[phase] // (2 * _MOST_POINTS))
                gaps = (np.array(treated) - _mean(controls))[:, ::every]
                x = start + EXIT_WINDOW / 2 + every * np.arange(gaps.shape[1])
                paths = [np.column_stack([x, gap]) for gap in gaps]
                axes.add_collection(LineCollection(paths, color=colour, **faint(2 * len(gaps))))
                dot = "." if len(x) == 1 else ""
                axes.plot(x, _mean(gaps), color=colour, lw=2.2, marker=dot)
            spans[phase] = (start, lengths[phase])
            start += lengths[phase]
        if left.value is not None:
            axes.plot(left.value, left.details.gap, "o", color="black", zorder=5)
        _name_phases(axes, spans)
        axes.set(xlim=(0, start), xlabel="Steps since the exit began", ylabel="Share above control")
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def _sliding_shares(accounts: Sequence[AccountSummary], phase: str) -> list[Floats]:
    """For each account that went through the phase."""
    whole = (flags for account in accounts if (flags := account.whole(phase)) is not None)
    return [_mean(sliding_window_view(flags, EXIT_WINDOW).T) for flags in whole]
