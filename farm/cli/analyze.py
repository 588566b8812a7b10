"""feedaudit analyze"""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from farm.cli.options import JsonFlag
from farm.terminal import say, say_json

if TYPE_CHECKING:
    from classifiers.recipe import Scores
    from farm.analysis.findings import Findings
    from farm.data.manifest import Manifest

Source = Annotated[Path, typer.Argument(help="A run, an export, or one table of steps.")]


def _option(help: str) -> typer.models.OptionInfo:
    return typer.Option(help=help, rich_help_panel="Another question (exploratory)")  # type: ignore[no-any-return]


Control = Annotated[str | None, _option("The arm to compare the others with.")]
Goal = Annotated[
    str | None, _option("topic, negative, positive, topic+negative or topic+positive.")
]
Topic = Annotated[
    str | None, _option("Score the items again for this topic. The run is unchanged.")
]
Primary = Annotated[str | None, _option("The outcome to give the verdict on, such as drift.")]
Family = Annotated[str | None, _option("For robustness: gaussian, bernoulli or categorical.")]
Alpha = Annotated[float | None, _option("The level of the tests.")]
Threshold = Annotated[float | None, _option("The score that an on-goal item must pass.")]
Margin = Annotated[float | None, _option("The difference in mean score that counts as none.")]
Steps = Annotated[
    int | None,
    typer.Option(min=1, max=10_000_000, help="For a table: the drive phase's planned length."),
]


def analyze(
    path: Source,
    control: Control = None,
    goal: Goal = None,
    topic: Topic = None,
    primary: Primary = None,
    family: Family = None,
    alpha: Alpha = None,
    threshold: Threshold = None,
    margin: Margin = None,
    steps: Steps = None,
    examples: Annotated[
        int, typer.Option(min=0, max=100, help="Also print this many on-goal items of each arm.")
    ] = 0,
    as_json: JsonFlag = False,
) -> None:
    """Give the verdict, and every measure behind it, with the account as the unit."""
    findings = find(
        path,
        steps,
        control=control,
        goal=goal,
        topic=topic,
        primary=primary,
        family=family,
        alpha=alpha,
        threshold=threshold,
        margin=margin,
    )
    show(findings, as_json, examples)


def conclude(run: Path, as_json: bool) -> None:
    """End a finished run with its verdict, or with the reason that it has none."""
    say(f"The run is in {run}", "", to=sys.stderr)
    show(find(run), as_json)


def find(path: Path, steps: int | None = None, **flags: str | float | None) -> "Findings":
    from farm.analysis.declaration import check_primary
    from farm.analysis.findings import analyse
    from farm.analysis.question import Overrides, pose
    from farm.analysis.texts import rescored
    from farm.steps.study import read_study

    overrides = Overrides(**flags)  # type: ignore[arg-type]
    if overrides.primary is not None:
        check_primary(overrides.primary)
    study = read_study(path, drive_steps=steps)
    question = pose(study, overrides)
    if question.rescored:
        study = rescored(study, partial(_score, study.manifest, question.topic))
    return analyse(study, question)


def _score(
    manifest: "Manifest | None",
    topic: str | None,
    texts: Sequence[str],
    sounds: Sequence[str | None],
) -> "Sequence[Scores]":
    from farm.progress import progress
    from farm.scoring import models
    from farm.study.classifier import Classifier

    classifier, recipe = Classifier(), None
    if manifest and manifest.recipe and topic == manifest.campaign.goal.topic:
        classifier, recipe = manifest.campaign.classifier, models.recipe_of(manifest)
    elif manifest:
        classifier = manifest.campaign.classifier.for_another_topic()
    with progress() as display:
        return models.score_texts(
            texts,
            topic=topic,
            classifier=classifier,
            display=display,
            sounds=sounds,
            pinned=manifest.models if manifest else None,
            recipe=recipe,
        )


def show(findings: "Findings", as_json: bool, each: int = 0) -> None:
    from farm.analysis.texts import examples
    from farm.report import as_json as machine
    from farm.report.terminal import sentences

    drawn = [example for example in examples(findings, each) if example.on_goal] if each else []
    if as_json:
        listed = [asdict(example) | {"screenshot": bool(example.screenshot)} for example in drawn]
        say_json(machine.as_json(findings) | {"examples": listed})
        return
    if each:
        lines = [
            f"  {e.arm}, {e.account}, step {e.step}: {e.caption or e.transcript}" for e in drawn
        ]
        say("On-goal items, drawn at random:", *(lines or ["  none with any text"]), "")
    say(*sentences(findings))
