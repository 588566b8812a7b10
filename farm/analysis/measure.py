"""What the entry of a measure holds. `farm.analysis.measures` lists the entries."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from farm.analysis.contrast import Contrast
from farm.analysis.outcomes import Basis, Outcome
from farm.study.declaration import Direction, Schedule


@dataclass(frozen=True, kw_only=True)
class Claim:
    """The words of a verdict, for a measure that may be the primary outcome.

    Each pair is for an estimate above and below no effect. `sentence` takes `{more}` from
    `directions`, and it and `subject` take the names of `Contrast.names`. `size` takes the
    estimate, formatted by `form`. With no `directions`, the test cannot be one-sided.

    The rest give sentences. A significant result is "contradicted" if it has a `contradiction`,
    and "fragile" if it has `doubts`: things besides the treatment that could explain it. `remarks`
    end any verdict, and `absent` says why there is no outcome.
    """

    title: str
    words: tuple[str, str]
    sentence: str
    directions: tuple[str, str] | None = ("more", "fewer")
    subject: str | None = None
    size: str = "{}"
    form: str = ".2f"
    windowed: bool = True
    test: str = "permuting accounts"
    basis: Basis = "classified"
    contradiction: Callable[[Outcome, Contrast], str | None] = lambda found, contrast: None
    doubts: Callable[[Outcome, Contrast], Iterable[str]] = lambda found, contrast: ()
    absent: Callable[[Contrast], str | None] = lambda contrast: None
    remarks: Callable[[Contrast], Iterable[str]] = lambda contrast: ()


@dataclass(frozen=True, kw_only=True)
class Measure:
    """One way to compare two arms.

    `compute` gives nothing if the arms lack the data. `needs` is given the schedule and whether
    accounts have groups, and names what such a study lacks. `json` fills the comparison's `key`, by
    default `name`, where a dot means a key inside another: from each group's outcome if `by_group`,
    else from the one outcome. With no outcome the key holds `empty`.

    A `check` is no hypothesis of its own, so it stays out of Holm's adjustment. It is shown
    after the measure that it is `beside`. `appendix` is for what few readers need. Few measures
    are also given `against_following`, or `for_tracked` topics.
    """

    name: str
    label: str | Callable[[Contrast], str]
    compute: Callable[[Contrast], Outcome | Iterable[Outcome] | None]
    sentence: Callable[[Outcome, Contrast], str]
    json: Callable[[Any, Contrast], Any]
    appendix: Callable[[Outcome, Contrast], str] | None = None
    key: str | None = None
    empty: Callable[[Contrast], Any] = lambda contrast: None
    needs: Callable[[Schedule, bool], str | None] = lambda schedule, grouped: None
    claim: Claim | None = None
    by_group: bool = False
    against_following: bool = False
    for_tracked: bool = False
    check: bool = False
    beside: str | None = None

    def of(self, contrast: Contrast, direction: Direction = "both") -> list[Outcome]:
        """Its outcomes, computed once for each contrast, so one measure may use another."""
        if self.name not in contrast.measured:
            lacking = self.needs(contrast.study.schedule, len(contrast.study.groups) > 1)
            found = None if lacking else self.compute(contrast.facing(direction))
            outcomes = [found] if isinstance(found, Outcome) else list(found or ())
            for outcome in outcomes:
                outcome.name = self.name
            contrast.measured[self.name] = outcomes
        return contrast.measured[self.name]
