"""Each measure of a comparison in a plain sentence."""

from dataclasses import dataclass
from itertools import chain

from farm.analysis.contrast import Contrast
from farm.analysis.findings import Comparison, Findings
from farm.analysis.measures import MEASURES
from farm.analysis.outcomes import Outcome
from farm.analysis.words import goal_words, ratio_words


@dataclass(frozen=True)
class Result:
    label: str
    text: str
    primary: bool = False


def results(comparison: Comparison) -> list[Result]:
    """The primary outcome first, then the others, each with the checks that go beside it."""
    contrast = comparison.contrast
    primary = [contrast.question.primary] if comparison.decisions else []
    order = [*primary, *MEASURES]

    def place(found: Outcome) -> tuple[int, bool]:
        beside = None if found.primary else MEASURES[found.name].beside
        return order.index(beside or found.name), beside is not None

    return [result(found, contrast) for found in sorted(comparison.outcomes, key=place)]


def result(found: Outcome, contrast: Contrast) -> Result:
    measure = MEASURES[found.name]
    text, label = measure.sentence(found, contrast), measure.label
    if found.accounts not in (None, contrast.sizes) and not (found.group or measure.check):
        text += " It rests on the {} + {} accounts that have it.".format(*found.accounts or ())
    if found.primary and found.smallest_p:
        text += f" The smallest possible p is {found.smallest_p:.2g}."
    label = label(contrast) if callable(label) else label.format(**contrast.names(found))
    return Result(label, text, found.primary)


def appendix(comparison: Comparison) -> list[str]:
    """Paragraphs on results that decide nothing."""
    writers = [(MEASURES[found.name].appendix, found) for found in comparison.outcomes]
    return [write(found, comparison.contrast) for write, found in writers if write]


def exposures(findings: Findings) -> list[Result]:
    study, arm = findings.study, findings.question.control or findings.study.arms[0]
    return [
        Result(f"Exposure in {arm}, {found.group} against {study.groups[0]}", ratio_words(found))
        for found in findings.exposure
    ]


def titled(findings: Findings) -> list[tuple[str, Comparison]]:
    """Every comparison once, under its heading. Those on tracked topics come last."""
    found: dict[int, tuple[str, Comparison]] = {}
    for comparison in chain(findings.comparisons, *findings.tracked.values()):
        contrast = comparison.contrast
        goal = goal_words(contrast.question)
        on = "" if goal == goal_words(findings.question) else f", on {goal}"
        sizes = " + ".join(map(str, contrast.sizes))
        title = f"{contrast.arm} against {contrast.control}{on} ({sizes} accounts)"
        found.setdefault(id(contrast), (title, comparison))
    return list(found.values())
