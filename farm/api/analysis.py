"""`analyze` and `report`."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypedDict, Unpack

from farm.api.parameters import AnyPath, Help, StepRange, Words
from farm.api.result import Result
from farm.errors import InputError

if TYPE_CHECKING:
    from farm.analysis.findings import Findings

Source = Annotated[AnyPath, Help("A run, an export, or one table of steps.")]

USUAL_EXAMPLES = 8
_Asks = partial(Help, panel="Another question (exploratory)")


class AnalysisOptions(TypedDict, total=False):
    """The options that `analyze` and `report` share. Most go to `Overrides`."""

    control: Annotated[str | None, _Asks("The arm to compare the others with.")]
    goal: Annotated[
        str | None, _Asks("topic, negative, positive, topic+negative or topic+positive.")
    ]
    topic: Annotated[
        Words | None, _Asks("Score the items again for this topic. It can be repeated.")
    ]
    topic_mode: Annotated[
        str | None,
        _Asks("How --topic reads text: exact, fast or similarity, which a run with pictures uses."),
    ]
    detector: Annotated[AnyPath | None, _Asks("Score the items again with a file from `teach`.")]
    primary: Annotated[str | None, _Asks("The outcome to give the verdict on, such as drift.")]
    family: Annotated[str | None, _Asks("For robustness: gaussian, bernoulli or categorical.")]
    alpha: Annotated[float | None, _Asks("The level of the tests.")]
    threshold: Annotated[float | None, _Asks("The score that an on-goal item must pass.")]
    margin: Annotated[float | None, _Asks("The difference in mean score that counts as none.")]
    margin_ratio: Annotated[
        float | None, _Asks("The ratio of rates, up or down, that counts as none, such as 1.25.")
    ]
    window: Annotated[
        StepRange | None, _Asks("The drive's first and last step that count, like 100-599.")
    ]
    direction: Annotated[str | None, _Asks("Test only for a rise (up) or a fall (down), or both.")]
    steps: Annotated[
        int | None, Help("For a table: the drive phase's planned length.", within=(1, 10**7))
    ]


def analyze(
    path: Source,
    *,
    examples: Annotated[
        int, Help("Also show this many on-goal items of each arm.", within=(0, 100))
    ] = 0,
    details: Annotated[bool, Help("List every measure, with its interval and p.")] = False,
    **options: Unpack[AnalysisOptions],
) -> Result:
    """Give the verdict and the other answers, with the account as the unit."""
    return as_result(find(path, **options), examples=examples, details=details)


def as_result(findings: "Findings", *, examples: int = 0, details: bool = False) -> Result:
    from farm.analysis.examples import examples as draw
    from farm.report.as_json import as_json
    from farm.report.terminal import sentences

    drawn, lines = [], sentences(findings, details=details)
    if examples:
        drawn = [example for example in draw(findings, examples) if example.on_goal]
        items = [
            f"  {e.arm}, {e.account}, step {e.step}: {e.caption or e.transcript}" for e in drawn
        ]
        lines = [
            "On-goal items, drawn at random:",
            *(items or ["  none with any text"]),
            "",
            *lines,
        ]
    listed = [asdict(example) | {"screenshot": bool(example.screenshot)} for example in drawn]
    return Result(
        _title(findings), as_json(findings) | {"examples": listed}, lines, ok=findings.study.intact
    )


def report(
    path: Source,
    out: Annotated[AnyPath, Help("The HTML file to write.")],
    *,
    figures: Annotated[AnyPath | None, Help("A folder to write each figure to, as SVG.")] = None,
    examples: Annotated[
        int, Help("How many on-goal items to show for each arm.", within=(0, 100))
    ] = USUAL_EXAMPLES,
    screenshots: Annotated[bool, Help("Show the examples' screens, which name creators.")] = False,
    **options: Unpack[AnalysisOptions],
) -> Result:
    """Write the findings, figures and methods as one self-contained HTML file."""
    _check_places(out, figures)
    findings = find(path, **options)

    from farm.report.as_json import as_json
    from farm.report.page.writing import write_report

    drawn = write_report(findings, out, each=examples, screenshots=screenshots, figures_to=figures)
    lines = [f"The report is in {out}"]
    if drawn:
        lines.append(f"Its {len(drawn)} figures are in {figures}")
    written = {"report": str(out), "figures": list(map(str, drawn))}
    return Result(_title(findings), as_json(findings) | written, lines, ok=findings.study.intact)


def find(path: Path, **options: Unpack[AnalysisOptions]) -> "Findings":
    from farm.analysis.declaration import check_primary
    from farm.analysis.findings import analyse
    from farm.analysis.question import Overrides, pose
    from farm.analysis.rescoring import check_mode, rescored
    from farm.steps.study import read_study
    from farm.study.classifier import read_detector
    from farm.study.goals import dimension_of

    steps = options.pop("steps", None)
    mode = options.pop("topic_mode", None)
    file = options.pop("detector", None)
    if detector := read_detector(file) if file else None:
        options["topic"] = [detector.topic, *(options.get("topic") or ())]
    overrides = Overrides(**options)  # type: ignore[misc]
    if overrides.primary is not None:
        check_primary(overrides.primary)
    study = read_study(path, drive_steps=steps)
    question = pose(study, overrides)
    if mode is not None:
        check_mode(mode, overrides.topics, study)
    if question.rescored:
        study = rescored(study, question.topic, mode=mode, detector=detector)
    for topic in overrides.topics[1:]:
        study = rescored(study, topic, mode=mode, into=dimension_of(topic))
    return analyse(study, question)


def _title(findings: "Findings") -> str:
    from farm.report.verdicts import verdict_label, verdicts

    words = [verdict.word for c in findings.comparisons for verdict in verdicts(c)]
    outcome = f"{verdict_label(findings)}: {'; '.join(words)}" if words else "No verdict"
    return f"{outcome}, for {findings.study.path}"


def _check_places(out: Path, figures: Path | None) -> None:
    # The ending also keeps a slip from writing over the steps or the manifest.
    if out.suffix.casefold() not in (".html", ".htm") or out.is_dir():
        raise InputError(f"--out: {out} must be a file whose name ends in .html.")
    for flag, folder in (("--out", out.parent), ("--figures", figures or out.parent)):
        nearest = next(p for p in (folder.absolute(), *folder.absolute().parents) if p.exists())
        if not nearest.is_dir():
            raise InputError(f"{flag}: {nearest} is a file, where a folder is needed.")
