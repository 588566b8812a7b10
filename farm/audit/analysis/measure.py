"""What a measure declares. `farm.audit.analysis.measures` lists the measures."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, Literal

from farm.audit.analysis.contrast import Contrast, Scope
from farm.audit.analysis.estimate import Basis, Details, Estimate, shares
from farm.config.declaration import Schedule

Chart = Literal["estimates", "shares", "cumulative", "exit", "sentiment", "terms"]


def by_labels(contrast: Contrast) -> bool:
    """For a measure that counts each account's `hits`."""
    return contrast.outcome.by_labels


def ignores_answers(estimate: Estimate[Any]) -> bool:
    """Whether its figures would be the same for any choice of a codebook."""
    return estimate.measured and estimate.basis in ("classified", "counted")


@dataclass(frozen=True)
class Section:
    """A question that a reader asks, under which the measures that answer it are shown.

    `asks` may take `{groups}` and `{goal}`, and is then asked for each goal. `chart` is the
    report's figure for it. The terminal shows an `incidental` section only for its findings.
    """

    asks: str
    chart: Chart = "estimates"
    observed: str | None = None
    """What it asks instead, where feedaudit did not assign the arms."""
    incidental: bool = False
    remark: str | None = None


@dataclass(frozen=True, kw_only=True)
class Measure(Generic[Details]):
    """One way to compare two arms, and the one wording of its result."""

    name: str
    """Its key in the JSON, where a dot means a key inside another."""
    title: str
    """Its name in a sentence."""
    compute: Callable[[Contrast], Estimate[Details] | Iterable[Estimate[Details]] | str | None]
    """Gives nothing if the arms lack the data, or a sentence if a reader must be told why."""
    figures: Callable[[Estimate[Details], Contrast], str] = lambda ratio, _: shares(ratio)
    """Sentences with the figures. The default is for what `Contrast.ratio` gives."""
    says: str = ""
    """The finding, as a clause. It takes `{more}` from `sides`, and `Contrast.names`."""
    sides: tuple[str, str] | None = ("more", "fewer")
    """For a value above and below no effect. With none, the test cannot be one-sided."""
    feared: Literal[0, 1] = 0
    """The side that a reader asks about, of which a result with no finding speaks."""
    basis: Basis = "classified"
    needs: Callable[[Schedule, bool], str | None] = lambda schedule, grouped: None
    """Names what a study lacks for it, given the schedule and whether accounts have groups."""
    reads_scores: bool = False
    """Whether it needs the classifier's scores, and so means nothing for given categories."""
    scopes: tuple[Scope, ...] = ("own",)
    """The contrasts for which it is given."""
    each: Literal["outcome", "group"] | None = None
    """What tells its estimates apart, if it gives several."""
    check: bool = False
    """Whether its estimates are checks, unless it is the primary outcome."""
    gives_way: Callable[[Contrast], bool] = lambda _: False
    """Whether another measure answers the same question here, so that this one is a check."""
    labelled: Callable[[Contrast], bool | None] = lambda _: None
    """Whether it rests on labels here. If not, it waits for them. None if no label could tell."""

    section: Section | None = None
    prominence: Literal["first screen", "section", "appendix"] = "section"
    """How early a reader meets it, unless it is the primary outcome."""
    quotes: bool = False
    """Whether its figures hold words from posts. A report then gives it only with examples."""

    verdicts: tuple[str, str] | None = None
    """The words for a firm finding on each side. Only a measure that has them may be primary."""
    windowed: bool = True
    counts_flags: bool = False
    """Whether it rests on the same flags as amplification, and so shares its contradiction."""
    test: str = "permuting accounts"
    contradiction: Callable[[Estimate[Details], Contrast], str | None] = lambda *_: None
    doubts: Callable[[Estimate[Details], Contrast], Iterable[str]] = lambda *_: ()
    """What besides the treatment could explain a finding, which is then "fragile"."""
    remarks: Callable[[Estimate[Details], Contrast], Iterable[str]] = lambda *_: ()
    """Further sentences for a verdict."""

    def of(self, contrast: Contrast) -> list[Estimate[Details]]:
        """Its estimates that have figures. One measure may use another's."""
        return [estimate for estimate in self.with_refusals(contrast) if estimate.measured]

    def with_refusals(self, contrast: Contrast) -> list[Estimate[Details]]:
        """They are computed once for each contrast. A primary outcome always has one."""
        if self.name not in contrast.computed:
            primary = contrast.decides and self.name == contrast.outcome.primary
            estimates = self._computed(contrast, primary)
            for estimate in estimates:
                estimate.measure, estimate.primary = self.name, primary
                estimate.check = (self.check or self.gives_way(contrast)) and not primary
                estimate.arm, estimate.control = contrast.arm, contrast.control
                estimate.group, estimate.factor = estimate.group or contrast.group, contrast.factor
                if self.basis != "classified" and estimate.measured:
                    estimate.basis = self.basis
                elif self.basis == "classified" and contrast.question.categories:
                    estimate.basis = "given"
                elif self.basis == "classified" and self.labelled(contrast):
                    estimate.basis = "labels"
                name = contrast.outcome.name
                if contrast.question.answer and ignores_answers(estimate):
                    name = contrast.question.whole_goal.goal_name
                estimate.outcome = estimate.outcome or name
            contrast.computed[self.name] = estimates
        return contrast.computed[self.name]

    def _computed(self, contrast: Contrast, primary: bool) -> list[Estimate[Any]]:
        study, result = contrast.study, None
        unscored = self.reads_scores and contrast.question.categories
        if not (study.failure or unscored or self.needs(study.schedule, len(study.groups) > 1)):
            direction = contrast.question.direction if primary else "both"
            result = self.compute(contrast.with_direction(direction))
        if isinstance(result, str):
            return [Estimate(details=None, measured=False, refusal=result)]
        estimates = [result] if isinstance(result, Estimate) else list(result or ())
        return [Estimate(details=None, measured=False)] if primary and not estimates else estimates
