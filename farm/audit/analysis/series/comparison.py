"""One arm's effect on one outcome over a series: how it changed, the verdict, and its wording."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

import stats
from farm.audit.analysis.contrast import Contrast
from farm.audit.analysis.estimate import Estimate, adjust, adjusted_alike, figure, sign
from farm.audit.analysis.series.causes import of_change
from farm.audit.analysis.series.dates import Dates
from farm.audit.analysis.series.effects import Subject, audit_effect
from farm.base.errors import counted
from farm.store.steps.feeds import Floats
from stats.series import Scale

Kind = Literal["b_against_a", "trend", "before_after"]
Changed = Estimate["Fit"]
"""How many times the ratio changed, or by how much a lone arm's share did."""

_BY = {
    "labels": "In confirmed posts",
    "classified": "By the classifier's flags",
    "given": "By the given categories",
}
_ENDINGS = {
    "interim": "A study is not complete, and a look before its end decides nothing.",
    "none": "A design has too few independent accounts for a test.",
    "unconfirmed": (
        "That is only a lead, until `feedaudit label` has confirmed every audit. For a verdict "
        "about the flags themselves, give --primary amplification."
    ),
    "inconclusive": "No {} was shown. That is not evidence that there is none.",
}
_SOUGHT = {"b_against_a": "difference", "trend": "trend", "before_after": "change at that date"}


@dataclass(frozen=True)
class Fit:
    """A change as a `ratio` and in `points`, along `x`, which has a value for every audit.

    The ratio is what is `tested`. A lone arm has none, so its points are. The test is over the
    `audits` with these places in the series.
    """

    x: Floats
    audits: list[int]
    ratio: stats.Change | None
    points: stats.Change
    tested: stats.Change | None


class Comparison:
    """`changes` has each kind of change that the dates allow. One of them `decides` the verdict.

    `p_alike` is the p that all audits had the same effect, apart from their accounts' noise. Only
    arms that feedaudit `randomised` are said to have an effect.
    """

    def __init__(self, subjects: Sequence[Subject], dates: Dates) -> None:
        self.dates, last = dates, subjects[-1]
        self.arm, self.outcome = last.arm, last.outcome.name
        self.control = last.control if isinstance(last, Contrast) else None
        self.randomised = all(subject.outcome.study.campaign for subject in subjects)
        self._alpha = last.outcome.question.alpha
        # Confirmed posts in one audit cannot be set against flagged ones in another.
        labelled = {subject.outcome.by_labels for subject in subjects}
        self.audits = [audit_effect(one, by_labels=all(labelled)) for one in subjects]
        self.waits = len(labelled) > 1 or any(audit.waits for audit in self.audits)
        self.basis = self.audits[0].counted.outcome.basis
        self._effects = [audit.effect for audit in self.audits]
        self._scale: Scale = "ratio" if self.control else "difference"
        # Nothing against nothing is no ratio at all, and least of all a ratio of 1.
        self._telling = [i for i, e in enumerate(self._effects) if any(e.rates) or not self.control]
        telling = [self._effects[i] for i in self._telling]
        self.p_alike = stats.heterogeneity(telling) if len(telling) > 1 else None
        self.decides: Kind = "trend" if len(subjects) > 2 else "b_against_a"
        places = dates.times if len(subjects) > 2 else [0, 1]
        self.changes: dict[Kind, Changed] = {self.decides: self._change(places)}
        if dates.since:
            self.changes["before_after"] = self._change(dates.sides)
            self.decides = "before_after" if len(subjects) > 2 else self.decides

    @property
    def verdict(self) -> Changed:
        return self.changes[self.decides]

    def _change(self, places: ArrayLike | Sequence[int | None]) -> Changed:
        x = np.array(places, dtype=float)
        used = np.flatnonzero(np.isfinite(x)).tolist()
        points = stats.change(
            [self._effects[i] for i in used], x[used], self.dates.times[used], "difference"
        )
        used, ratio = [i for i in used if i in self._telling], None
        if self.control and not (len(used) == 2 and self._lacking(used)):
            ratio = self._fitted(x, {i: self._effects[i] for i in used})
        fit = Fit(x, used, ratio, points, ratio if self.control else points)
        change = Estimate(details=fit, is_ratio=bool(self.control), basis=self.basis, primary=True)
        change.arm, change.control, change.outcome = self.arm, self.control, self.outcome
        if tested := fit.tested:
            change.value, change.low, change.high = tested.estimate, tested.low, tested.high
            change.p, change.direction = tested.p, sign(tested.estimate - change.is_ratio)
        return change

    def _fitted(self, x: Floats, effects: dict[int, stats.Effect]) -> stats.Change | None:
        """For the audits with these places, unless all stand at one point."""
        if len(set(x[used := list(effects)])) < 2:
            return None
        return stats.change(list(effects.values()), x[used], self.dates.times[used], self._scale)

    def _stands(self, effects: Sequence[stats.Effect | None]) -> bool:
        verdict, fit = self.verdict, self.verdict.details
        other = self._fitted(fit.x, {i: e for i, e in zip(fit.audits, effects, strict=True) if e})
        if other is None or other.p is None:
            return False
        same_way = sign(other.estimate - verdict.is_ratio) == verdict.direction
        return same_way and adjusted_alike(other.p, verdict) <= self._alpha

    def _lacking(self, audits: list[int]) -> int:
        """In how many of these audits an arm had no hit."""
        return sum(min(self._effects[i].rates) <= 0 for i in audits)

    def conclude(self) -> None:
        """Judge and word it, once its family has been adjusted."""
        verdict = self.verdict
        verdict.word, verdict.causes = self._word(verdict)
        verdict.rejected = verdict.word in ("effects differ", "rose", "fell")
        for kind, change in self.changes.items():
            change.text = " ".join(self._figures(kind, change))
        ending = _ENDINGS.get(verdict.word, "").format(_SOUGHT[self.decides])
        if verdict.value is not None:
            verdict.text = " ".join([verdict.text, *self._shape(), *verdict.causes, ending]).strip()

    def _word(self, verdict: Changed) -> tuple[str, tuple[str, ...]]:
        audits = [self.audits[i] for i in verdict.details.audits]
        if any(audit.counted.outcome.study.interim for audit in audits):
            return "interim", ()
        if verdict.p_holm is None or (tested := verdict.details.tested) is None:
            return "none", ()
        if self.waits:
            return "unconfirmed", ()
        if verdict.p_holm > self._alpha:
            return "inconclusive", ()
        labelled = [audit.labelled for audit in audits if audit.labelled]
        if (
            (ratio := verdict.details.ratio)
            and self.basis != "labels"
            and len(labelled) == len(audits)
        ):
            times = float(np.exp(ratio.weights @ np.log(labelled)))
            if sign(times - 1) != verdict.direction:
                cause = f"The labels do not point the same way: they make it {times:.2f} times."
                return "contradicted", (cause,)
        if causes := tuple(of_change(audits, tested, self._stands)):
            return "fragile", causes
        if self.decides == "b_against_a":
            return "effects differ", ()
        return "rose" if verdict.direction > 0 else "fell", ()

    def _figures(self, kind: Kind, change: Changed) -> Iterator[str]:
        fit, dates, outcome = change.details, self.dates, self.audits[-1].counted.outcome
        each = f" {dates.each}" if kind == "trend" else ""
        gap = _in_points(fit.points, None if self.control else change)
        moved = f"changed by {figure(gap, '+z.1f', f' points{each}')}"
        before, after = (counted(int(sum(fit.x[fit.audits] == side)), "audit") for side in (0, 1))
        sides = f"{{}} in the {before} before {dates.since}, and {{}} in the {after} from then on"
        if self.control is None:
            ends = f"{fit.points.first:z.1%}", f"{fit.points.last:z.1%}"
            start = f"The share of {outcome.counted_words}"
            yield {
                "b_against_a": f"{start} was {ends[0]} in A, and {ends[1]} in B. It {moved}.",
                "trend": f"{start} {moved}, on average.",
                "before_after": f"{start} was {sides.format(*ends)}. It {moved}.",
            }[kind]
        elif fit.ratio is None:
            yield f"The effects of “{self.arm}” have no ratio, since an arm has no on-goal item."
        else:
            ends = f"{fit.ratio.first:.2f}", f"{fit.ratio.last:.2f}"
            on = f" on {outcome.name}" if outcome.question.name else ""
            what, a_ratio = f"the effect of “{self.arm}”", "a ratio of "
            if not self.randomised:
                what, a_ratio = f"the ratio of “{self.arm}” to “{self.control}”", ""
            start = f"{_BY[self.basis]}, {what}{on}"
            yield {
                "b_against_a": f"{start} in B was {figure(change, '.2f', ' times that in A')}.",
                "trend": f"{start} was multiplied by {figure(change, '.2f', each)}, on average. "
                f"The fitted ratio to the control goes from {ends[0]} to {ends[1]}.",
                "before_after": f"{start} was {a_ratio}{sides.format(*ends)}. That is "
                f"{figure(change, '.2f', ' times as much')}.",
            }[kind]
            if lacking := self._lacking(fit.audits):
                yield (
                    f"In {counted(lacking, 'audit')} an arm had no such post, so these ratios "
                    "count half a post more in every arm."
                )
            if empty := int(np.isfinite(fit.x).sum()) - len(fit.audits):
                yield f"The ratios leave out {counted(empty, 'audit')} with no such post at all."
        if self.control:
            yield f"The difference between the arms {moved}."
        if kind != "b_against_a" and not fit.points.allows_for_time:
            yield "Two dates cannot show how much the feed usually varies over time."

    def _shape(self) -> Iterator[str]:
        """A step gives a trend, and a trend gives a step, so either finding says which fits."""
        times, verdict = self.dates.times[self._telling], self.verdict
        if len(moments := np.unique(times)) < 3 or verdict.p_holm is None:
            return
        if verdict.p_holm > self._alpha:
            if self.p_alike is not None and self.p_alike <= self._alpha:
                yield "The audits do differ from each other, by more than their accounts explain."
            return
        effects = [self._effects[i] for i in self._telling]
        line = stats.change(effects, times, times, self._scale).misfit
        steps = {
            (before, after): stats.change(effects, times >= after, times, self._scale).misfit
            for before, after in pairwise(moments)
        }
        best = min(steps, key=steps.__getitem__)
        ends = [self._telling[int(np.argmax(times == moment))] for moment in best]
        step = "One step between {} and {}".format(*map(self.dates.name, ends))
        if line <= steps[best]:
            yield (
                "A gradual change fits these audits better than any one step, so it may have "
                "nothing to do with that date."
                if self.dates.since
                else "A line fits these audits better than one step, but the pace may have varied."
            )
        elif not self.dates.since:
            yield f"{step} fits these audits better than a line, so this shows no steady change."
        elif {self.dates.sides[i] for i in ends} in ({0}, {1}):
            yield f"{step} fits these audits better than a step at that date."
        else:
            yield "A step at that date fits these audits better than a gradual change."


def _in_points(change: stats.Change, tested: Changed | None) -> Estimate[None]:
    """With the p of the change that was `tested`, if that is this one."""
    low, high = (None if limit is None else 100 * limit for limit in (change.low, change.high))
    points = Estimate(details=None, value=100 * change.estimate, low=low, high=high, primary=True)
    return replace(points, p=tested.p, p_holm=tested.p_holm) if tested else points


def conclude(comparisons: Sequence[Comparison]) -> None:
    """Holm's method adjusts each kind of change over all arms and outcomes."""
    for kind in comparisons[0].changes:
        adjust(comparison.changes[kind] for comparison in comparisons)
    alike = {own: own.p_alike for own in comparisons if own.p_alike is not None}
    for comparison, p in zip(alike, stats.holm(list(alike.values())), strict=True):
        comparison.p_alike = p
    for comparison in comparisons:
        comparison.conclude()
