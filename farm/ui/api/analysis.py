"""Reading what an audit found: `analyze`, `report`, `compare` and `pathway`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict, Unpack

from farm.base.errors import InputError, counted, shorten
from farm.base.terminal import columns
from farm.ui.api.parameters import AnyPath, Force, Help, StepRange, Words
from farm.ui.api.result import Result

if TYPE_CHECKING:
    import pyarrow as pa

    from farm.audit.analysis.findings import Findings

Source = Annotated[
    AnyPath, Help("A run, an import, an export, or one table of steps.", tables=True)
]
"""From Python, also an Arrow table or a pandas frame."""

_USUAL_EXAMPLES = 8
_Examples = Annotated[
    int,
    Help(
        f"Quote this many on-goal posts of each arm, or with no number {_USUAL_EXAMPLES}.",
        within=(0, 100),
        alone=_USUAL_EXAMPLES,
    ),
]
_HEADER = ("step", "phase", "kind", "topic", "negative", "flagged", "did", "seconds", "words")
_Asks = partial(Help, panel="Another question (exploratory)")


class Analysis(Result):
    """The result of an analysis, which also has its figures as tables."""

    @property
    def estimates(self) -> "pa.Table":
        """One row for each figure, with its interval, p, verdict and text."""
        about = ("measure", "arm", "control", "group", "against", "factor", "outcome")
        figures = ("value", "low", "high", "p", "p_holm")
        return self._table(
            "estimates",
            dict.fromkeys(about, "string")
            | dict.fromkeys(figures, "double")
            | {"basis": "string", "primary": "bool", "word": "string", "text": "string"},
        )

    @property
    def accounts(self) -> "pa.Table":
        """One row for each account, with its share of on-goal posts in the window."""
        return self._table(
            "accounts",
            dict.fromkeys(("account", "arm", "lab", "group", "outcome"), "string")
            | dict.fromkeys(("steps", "items", "on_goal"), "int64")
            | {"rate": "double", "lost": "bool"},
        )

    @property
    def course(self) -> "pa.Table":
        """One row for each arm's share of each outcome, in each bin of steps, minutes and days."""
        return self._table(
            "course",
            dict.fromkeys(("arm", "outcome", "basis", "by", "bin"), "string")
            | dict.fromkeys(("start", "end"), "int64")
            | dict.fromkeys(("value", "low", "high"), "double")
            | {"accounts": "int64", "hits": "double", "posts": "int64"},
        )

    def _table(self, key: str, types: dict[str, str]) -> "pa.Table":
        import pyarrow as pa

        return pa.Table.from_pylist(self.to_dict()[key], pa.schema(types))


class QuestionOptions(TypedDict, total=False):
    """The options that `analyze`, `report` and `compare` share."""

    control: Annotated[str | None, _Asks("The arm to compare the others with.")]
    goal: Annotated[
        str | None, _Asks("topic, negative, positive, topic+negative or topic+positive.")
    ]
    threshold: Annotated[float | None, _Asks("The score that an on-goal item must pass.")]
    window: Annotated[
        StepRange | None, _Asks("The drive's first and last step that count, like 100-599, or all.")
    ]
    outcome: Annotated[
        Words | None,
        _Asks("Count these categories, or a codebook's choices: NAME=A,B. It can be repeated."),
    ]
    contrast: Annotated[
        Words | None,
        _Asks('Compare "ARM vs ARM", or "ARM:OUTCOME vs ARM:OUTCOME". It can be repeated.'),
    ]


class AnalysisOptions(QuestionOptions, total=False):
    """The further options of `analyze` and `report`."""

    topic: Annotated[
        Words | None, _Asks("Score the items again for this topic. It can be repeated.")
    ]
    topic_mode: Annotated[
        str | None,
        _Asks("How --topic reads text: light, exact, fast, or (with pictures) similarity."),
    ]
    detector: Annotated[AnyPath | None, _Asks("Score the items again with a file from `teach`.")]
    primary: Annotated[str | None, _Asks("The outcome to give the verdict on, such as drift.")]
    family: Annotated[str | None, _Asks("For robustness: gaussian, bernoulli or categorical.")]
    alpha: Annotated[float | None, _Asks("The level of the tests.")]
    margin: Annotated[float | None, _Asks("The difference in mean score that counts as none.")]
    margin_ratio: Annotated[
        float | None, _Asks("The ratio of rates, up or down, that counts as none, such as 1.25.")
    ]
    direction: Annotated[str | None, _Asks("Test only for a rise (up) or a fall (down), or both.")]
    steps: Annotated[
        int | None, Help("For a table: the drive phase's planned length.", within=(1, 10**7))
    ]


def analyze(
    path: Source,
    *,
    examples: _Examples = 0,
    details: Annotated[bool, Help("List every measure, with its interval and p.")] = False,
    **options: Unpack[AnalysisOptions],
) -> Analysis:
    """Give the verdict, the shares and the other answers."""
    from farm.audit.analysis.findings import analyse

    return as_result(analyse(path, **options), examples=examples, details=details)


def as_result(findings: "Findings", *, examples: int = 0, details: bool = False) -> Analysis:
    from farm.audit.analysis.examples import examples as draw
    from farm.audit.report.as_json import as_json
    from farm.audit.report.summary import Summary
    from farm.audit.report.terminal import sentences

    summary, study = Summary(findings), findings.study
    drawn, lines = [], list(sentences(summary, study, details=details))
    if examples:
        drawn = [example for example in draw(findings, examples) if example.on_goal]
        items = [
            f"  {f'{e.arm}, ' * (not summary.described)}{e.account}, step {e.step}: "
            f"{e.caption or e.transcript}"
            for e in drawn
        ]
        lines[:0] = ["On-goal items, drawn at random:", *(items or ["  none with any text"]), ""]
    listed = [vars(example) | {"screenshot": bool(example.screenshot)} for example in drawn]
    words = "; ".join(verdict.word or "" for verdict in summary.verdicts)
    otherwise = "Shares of the feed" if summary.described else "No verdict"
    title = f"{f'{summary.label}: {words}' if words else otherwise}, for {study.path}"
    data = as_json(findings, summary) | {"examples": listed}
    return Analysis(title, data, lines, ok=not study.failure)


def report(
    path: Source,
    out: Annotated[AnyPath, Help("The HTML file to write.")],
    *,
    figures: Annotated[AnyPath | None, Help("A folder to write each figure to, as SVG.")] = None,
    examples: _Examples = 0,
    screenshots: Annotated[bool, Help("Show examples with screens, which name creators.")] = False,
    force: Force = False,
    **options: Unpack[AnalysisOptions],
) -> Analysis:
    """Write the findings, figures and methods as one self-contained HTML file."""
    from farm.audit.analysis.findings import analyse
    from farm.audit.report.page.writing import ReportFiles, write_report

    places = ReportFiles(out, figures, force=force)
    findings = analyse(path, **options)
    examples = examples or (_USUAL_EXAMPLES if screenshots else 0)
    drawn = write_report(findings, places, each=examples, screenshots=screenshots)
    lines = [f"The report is in {out}"]
    if drawn:
        lines.append(f"Its {len(drawn)} figures are in {figures}")
    if failure := findings.study.failure:
        lines.append(f"It has no findings. {failure}")
    analysis = as_result(findings)
    data = analysis.to_dict() | {"report": str(out), "figures": list(map(str, drawn))}
    return Analysis(analysis.title, data, lines, ok=analysis.ok)


def compare(
    a: Annotated[AnyPath, Help("The first audit: a run, an export or one table.", tables=True)],
    b: Annotated[
        AnyPath, Help("The second. Of two, its effect is divided by the first's.", tables=True)
    ],
    *more: Annotated[
        AnyPath, Help("Further audits. All are put in order of date.", metavar="C...", tables=True)
    ],
    since: Annotated[
        str | None, Help("Compare before and after this day, like 2026-04-01.", metavar="DATE")
    ] = None,
    out: Annotated[AnyPath | None, Help("A file for the figure: .svg, or a .html page.")] = None,
    topic: Annotated[str | None, Help("Score all again for this topic.")] = None,
    primary: Annotated[
        Literal["confirmed", "amplification"] | None,
        Help("Compare confirmed posts, or with amplification the classifier's flags."),
    ] = None,
    force: Force = False,
    **options: Unpack[QuestionOptions],
) -> Result:
    """Compare two audits, or follow an effect through a series, such as one audit a month."""
    from farm.audit.analysis.question import Overrides
    from farm.audit.analysis.series.audits import Series
    from farm.audit.report.series import series_json, series_sentences
    from farm.base.inputs.times import calendar_day
    from farm.store.outputs import OutputFile

    try:
        day = None if since is None else calendar_day(since)
    except ValueError as error:
        raise InputError(f"--since {error}") from None
    output = OutputFile(out, "series", (".svg", ".html", ".htm"), force=force) if out else None
    series = Series([a, b, *more], Overrides(topic=topic, primary=primary, **options), day)
    lines = list(series_sentences(series))
    if output:
        from farm.audit.report.page.series import write_series

        write_series(series, output)
        lines += ["", f"The figure is in {out}"]
    words = "; ".join(comparison.verdict.word or "" for comparison in series.comparisons)
    title = f"{f'{2 + len(more)} audits' if more else 'B against A'}: {words}"
    return Result(title, series_json(series) | {"figure": out and str(out)}, lines)


def pathway(path: Source, *, account: Annotated[str, Help("The account's name.")]) -> Result:
    """Show what one account was served and what it did, item by item."""
    from farm.store.steps.dataset import open_dataset
    from farm.store.steps.pathway import account_items

    account, dataset = account.strip(), open_dataset(path)
    items = account_items(dataset, account)
    labels = {name: items[0].get(name) if items else None for name in ("arm", "lab", "group")}
    judged = [item["on_goal"] for item in items if item["on_goal"] is not None]
    simulated = any(str(item.get("simulated")).casefold() == "true" for item in items)
    where = ", ".join(f"{name} {value}" for name, value in labels.items() if value)
    title = f"{'SIMULATED: ' if simulated else ''}{account}{f' ({where})' if where else ''}"
    summary = (
        f"{counted(len(items), 'step')}; {sum(judged):,} of {counted(len(judged), 'scored post')} "
        "flagged. One account is an example, and no evidence of an effect."
    )
    data = {"account": account, **labels, "simulated": simulated, "items": items}
    given = ["category"] if any(item.get("category") not in (None, "") for item in items) else []
    header = [*_HEADER[:3], *given, *_HEADER[3:]]
    lines = [title, *columns(header, [_row(item, given) for item in items]), summary]
    if warning := dataset.warning:
        return Result(title, data | {"warning": warning}, [*lines, f"WARNING: {warning}"], ok=False)
    return Result(title, data, lines)


def _row(item: dict[str, Any], given: list[str]) -> list[str]:
    def number(name: str, form: str) -> str:
        value = item.get(name)
        if value in (None, ""):
            return "-"
        return format(value, form) if isinstance(value, int | float) else str(value)

    texts = (item.get(name) for name in ("full_caption", "caption", "transcript", "screen_text"))
    return [
        str(item["step"]),
        str(item.get("phase") or "drive"),
        "paid post" if item.get("disclosure") else item.get("kind") or "video",
        *(number(name, "") for name in given),
        number("goal_topic", ".2f"),
        number("sentiment", ".2f"),
        {True: "yes", False: "no", None: "-"}[item["on_goal"]],
        ", ".join(item["did"]) or "-",
        number("dwell_s", ".1f"),
        shorten(" ".join(str(next(filter(None, texts), "")).split()), 80),
    ]
