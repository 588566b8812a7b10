"""What `validate` finds: its --json output, the stored validation.json, and its text."""

import math
from collections.abc import Iterator, Sequence

from pydantic import BaseModel

from farm.audit.labels.store import Modality, Question, Stored
from farm.base.errors import counted, shorten
from farm.base.terminal import columns
from stats import holm
from stats.agreement import Agreement
from stats.bias import SplitCheck
from stats.error_rates import ErrorRates, Rate, Suggestion

LEAVES_OUT = "The correction leaves out accounts"
"""A note that begins so names those accounts, after a colon."""

_ALPHA = 0.05
_PROBES_SHOWN = 8
_CLASSES = {"topic": ("on topic", "other"), "sentiment": ("negative", "not negative")}


class ModalityRow(BaseModel):
    """Two rows of AutoLike's Table 3: the class asked about, and `other`, its complement."""

    modality: Modality
    errors: ErrorRates
    other: ErrorRates


class Paired(BaseModel):
    """`first` less `second`, over the items that have both."""

    first: Modality
    second: Modality
    items: int
    difference: float
    p: float
    holm: float


class Group(BaseModel):
    """`items` and `authors` count all that have a score, and `errors` the labelled ones."""

    name: str
    items: int
    authors: int
    mean_score: float
    errors: ErrorRates | None
    split_check: SplitCheck | None


class Test(BaseModel):
    """`holm` is adjusted within the test's family. `paper_p` is the item-level ANOVA's."""

    p: float
    holm: float
    paper_p: float | None = None


class GroupPair(Test):
    first: str
    second: str


class Grouping(BaseModel):
    """A declared attribute, or a proxy. A test is None without two groups of five authors."""

    name: str
    declared: bool
    groups: list[Group]
    sensitivity: Test | None
    false_positive_rate: Test | None
    scores: Test | None
    pairs: list[GroupPair]


class Probe(BaseModel):
    """A term's mean `shift` from the neutral term, and the templates that it `flipped`."""

    term: str
    kind: str
    shift: float
    flipped: int
    p: float
    holm: float


class Probes(BaseModel):
    templates: int
    neutral: str
    terms: list[Probe]


class Part(BaseModel):
    """One score, topic or sentiment. `errors` is for the fullest text, as a run uses it.

    An item counts as yes above `threshold`. `campaign_threshold` is the suggestion as the value
    for `classifier.thresholds`.
    """

    threshold: float
    errors: ErrorRates
    auc: float | None
    suggestion: Suggestion | None
    campaign_threshold: float | None
    modalities: list[ModalityRow]
    accuracy_tests: list[Paired]
    groupings: list[Grouping]
    probes: Probes | None
    scored_by: dict[str, float] = {}
    """Each model that gave scores, with its share of the labelled items."""
    helped_by: list[str] = []


class Labellers(BaseModel):
    """Agreement on one question, by what the labellers were shown."""

    agreement: dict[Modality, Agreement]
    entropy_tests: list[Paired]


class Validation(Stored):
    simulated: bool
    model_labelled: bool
    mixed_sources: bool = False
    """Whether both people and a model gave labels."""
    labellers: int
    topic: str | None
    text_model: str | None
    threshold: float
    weighted: bool
    goal: ErrorRates | None
    parts: dict[str, Part]
    transcription: Rate | None
    questions: dict[Question, Labellers]
    notes: list[str]


def adjust(tests: Sequence[Test | Paired | Probe]) -> None:
    """Give each test of one family its `holm`."""
    for test, p in zip(tests, holm([test.p for test in tests]), strict=True):
        test.holm = p


def without_accounts(notes: Sequence[str]) -> list[str]:
    """For outsiders, since another tool's names for its accounts may be serials or handles."""
    return [f"{n.partition(':')[0]}." if n.startswith(LEAVES_OUT) else n for n in notes]


def sentences(result: Validation) -> list[str]:
    """One line an entry. Lines of a table begin with two spaces."""
    lines = ["SIMULATED: these posts are from a virtual lab.", ""] if result.simulated else []
    named = any(part.scored_by for part in result.parts.values())
    scores = "The scores" if named else result.text_model or "The stored scores"
    who = counted(result.labellers, "labeller")
    source = f" ({'partly ' if result.mixed_sources else ''}model-labelled)"
    lines.append(
        f"{scores} at threshold {result.threshold:g}, against "
        f"{who}{source if result.model_labelled else ''}. Brackets hold 95% "
        f"intervals.{' Rates are weighted to stand for all items.' if result.weighted else ''}"
    )
    for name, part in result.parts.items():
        about = f": {result.topic}" if name == "topic" and result.topic else ""
        lines += ["", name.upper() + about, *_models(part), *_part(name, part)]
        if part.threshold != result.threshold:
            lines.append(
                f"The goal is positive, so its threshold of {result.threshold:g} cuts this score "
                f"at {part.threshold:g}."
            )
    if result.transcription:
        lines += ["", f"Transcripts judged correct: {_interval(result.transcription)}."]
    if result.questions:
        lines += ["", "LABELLERS", *_labellers(result)]
    if result.notes:
        lines += ["", *(f"Note: {note}" for note in result.notes)]
    if result.goal:
        lines += ["", f"On the goal as a whole: {_headline(result.goal)}"]
    return lines


def _models(part: Part) -> list[str]:
    shares = part.scored_by.items()
    names = [f"{name} ({share:.0%} of items)" if share < 1 else name for name, share in shares]
    helped = f", helped by {' and '.join(part.helped_by)}" if part.helped_by else ""
    return [f"Scored by {' and '.join(names)}{helped}."] if names else []


def _part(score: str, part: Part) -> Iterator[str]:
    yes, no = _CLASSES[score]
    yield _headline(part.errors).capitalize()
    table = [["class", "text", "items", "precision", "recall", "accuracy", "F1"]]
    for row in part.modalities:
        for name, errors in ((yes, row.errors), (no, row.other)):
            rates = (errors.precision, errors.sensitivity, errors.accuracy, errors.f1)
            table.append([name, row.modality, f"{errors.items:,}", *map(_interval, rates)])
    yield from ["", *_aligned(table)]
    yield from (_paired(test, "Accuracy") for test in part.accuracy_tests)
    if part.auc is not None:
        yield from ["", f"Area under the ROC curve: {part.auc:.2f}."]
    if (suggested := part.suggestion) and suggested.threshold == part.threshold:
        yield f"Suggested threshold: {part.threshold:g}, the one in use."
    elif suggested:
        yield (
            f"Suggested threshold: {suggested.threshold:g}. On held-out items, such a choice gave "
            f"sensitivity {_interval(suggested.held_out.sensitivity)} and false-positive rate "
            f"{_interval(suggested.held_out.false_positive_rate)}."
        )
        if part.campaign_threshold is not None:
            setting = f"classifier: {{thresholds: {{{score}: {part.campaign_threshold:g}}}}}"
            yield f"In a campaign, `{setting}` moves it to 0.5."
    else:
        yield "No threshold is suggested: that takes 10 items of each class."
    for grouping in part.groupings:
        yield from ["", *_grouping(grouping)]
    if any(group.split_check for grouping in part.groupings for group in grouping.groups):
        yield "A/A is how often random halves of a group's authors seem to differ. 5% is right."
    if part.probes:
        yield from ["", *_probes(part.probes)]


def _headline(errors: ErrorRates) -> str:
    return (
        f"sensitivity {_interval(errors.sensitivity)} and false-positive rate "
        f"{_interval(errors.false_positive_rate)}, from {errors.items:,} items, of which "
        f"{errors.positives:,g} are labelled yes."
    )


def _grouping(grouping: Grouping) -> Iterator[str]:
    checked = any(group.split_check for group in grouping.groups)
    table = [
        ["", "labelled", "sensitivity", "false positives", "authors", "mean score", "A/A (by item)"]
    ]
    for group in grouping.groups:
        errors, split = group.errors, group.split_check
        table.append(
            [
                shorten(group.name, 20),
                f"{errors.items if errors else 0:,}",
                _interval(errors.sensitivity if errors else None),
                _interval(errors.false_positive_rate if errors else None),
                f"{group.authors:,}",
                f"{group.mean_score:.2f}",
                f"{split.rejected:.0%} ({split.paper_rejected:.0%})" if split else "-",
            ]
        )
    yield f"By {grouping.name}{'' if grouping.declared else ' (a proxy)'}:"
    yield from _aligned(table if checked else [row[:-1] for row in table])
    line = (
        f"Sensitivity: {_verdict(grouping.sensitivity)}. False positives: "
        f"{_verdict(grouping.false_positive_rate)}."
    )
    if (test := grouping.scores) is not None:
        paper = "" if test.paper_p is None or not checked else f"; by item, {_p(test.paper_p)}"
        line += f" Authors' mean scores, which also reflect content: {_verdict(test, paper)}."
    yield line


def _verdict(test: Test | None, more: str = "") -> str:
    if test is None:
        return "too few authors to test"
    finding = "the groups DIFFER" if test.holm <= _ALPHA else "no difference shown"
    return f"{finding} (Holm {_p(test.holm)}{more})"


def _probes(probes: Probes) -> Iterator[str]:
    moved = [probe for probe in probes.terms if probe.holm <= _ALPHA]
    more = " The largest shifts, and the reference terms (--json has all):" if moved else ""
    yield (
        f"Identity probes: {len(moved)} of {len(probes.terms)} terms move the score against "
        f"'{probes.neutral}', over {probes.templates} templates.{more}"
    )
    if moved:
        shown = moved[:_PROBES_SHOWN]
        shown += [p for p in probes.terms if p.kind == "reference" and p not in shown]
        table = [["term", "kind", "shift", "cross the threshold", "Holm"]]
        table += [
            [shorten(p.term, 30), p.kind, f"{p.shift:+.3f}", str(p.flipped), _p(p.holm)]
            for p in shown
        ]
        yield from _aligned(table)


def _labellers(result: Validation) -> list[str]:
    table = [["question", "shown", "items", "entropy", "consensus", "majority", "alpha"]]
    tests: list[str] = []
    for question, labellers in result.questions.items():
        for shown, agreed in labellers.agreement.items():
            alpha = "-" if agreed.alpha is None else f"{agreed.alpha:.2f}"
            if agreed.low is not None:
                alpha += f" [{agreed.low:.2f}, {agreed.high:.2f}]"
            counts = (f"{agreed.items:,}", f"{agreed.entropy:.2f} bits")
            shares = (f"{agreed.consensus:.0%}", f"{agreed.majority:.0%}")
            table.append([question, shown, *counts, *shares, alpha])
        tests += (_paired(test, f"Entropy of {question}") for test in labellers.entropy_tests)
    return [*_aligned(table), *tests]


def _paired(test: Paired, what: str) -> str:
    return (
        f"{what}, {test.first} less {test.second}: {test.difference:+.2f} over {test.items:,} "
        f"items (Holm {_p(test.holm)})."
    )


def _interval(rate: Rate | None) -> str:
    if rate is None:
        return "-"
    # Two places would show 0.004 as none and 0.996 as all, and an interval near either as certain.
    nearest = min(rate.estimate, 1 - rate.estimate) or rate.high - rate.low
    places = min(6, max(2, math.ceil(-math.log10(max(nearest, 1e-9)) - 1e-9)))
    return f"{rate.estimate:.{places}f} [{rate.low:.{places}f}, {rate.high:.{places}f}]"


def _p(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.{3 if round(p, 3) != _ALPHA else 5}f}"


def _aligned(table: Sequence[Sequence[str]]) -> list[str]:
    return [f"  {line}" for line in columns(table[0], table[1:])]


def rate_words(errors: ErrorRates) -> str:
    named = {"sensitivity": errors.sensitivity, "false-positive rate": errors.false_positive_rate}
    return ", ".join(
        f"{name} {rate.estimate:.1%} (95% CI {rate.low:.1%} to {rate.high:.1%})"
        for name, rate in named.items()
        if rate
    )
