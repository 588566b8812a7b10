"""feedaudit classify"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from farm.cli.options import JsonFlag
from farm.errors import InputError, shorten
from farm.terminal import say, say_json

if TYPE_CHECKING:
    from farm.study.classifier import Classifier


def classify(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Tables, media files, or folders of media files."),
    ],
    out: Annotated[Path, typer.Option(help="The result: a .csv, .tsv or .parquet file.")],
    topic: Annotated[str | None, typer.Option(help="Without one, only sentiment.")] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(help="The column of text. Several are joined.", show_default="caption"),
    ] = None,
    campaign: Annotated[
        Path | None, typer.Option(help="Take the topic and the classifier from this campaign.")
    ] = None,
    text_model: Annotated[
        str | None,
        typer.Option("--text-model", "--model", help="An NLI model, a folder, or multilingual."),
    ] = None,
    speech_model: Annotated[str | None, typer.Option(help="A Whisper size or folder.")] = None,
    similarity_model: Annotated[
        str | None, typer.Option(help="A sentence-transformers model, a folder, or none.")
    ] = None,
    small_model: Annotated[
        str | None, typer.Option(help="The NLI model for second opinions and fast mode.")
    ] = None,
    recipe: Annotated[str | None, typer.Option(help="standard, or paper for AutoLike's.")] = None,
    mode: Annotated[
        str | None, typer.Option(help="exact, or fast for a small model first.")
    ] = None,
    language: Annotated[
        str | None, typer.Option(help="The texts' main language, such as de.")
    ] = None,
    dimension: Annotated[
        list[str] | None, typer.Option(metavar="NAME=HYPOTHESIS", help="A further score.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Score a table of texts, or media files, for topic and sentiment."""
    from dataclasses import asdict

    from farm.progress import progress
    from farm.scoring.classify import classify_files

    flags = {
        "text_model": text_model,
        "speech_model": speech_model,
        "similarity_model": similarity_model,
        "small_model": small_model,
        "recipe": recipe,
        "mode": mode,
        "language": language,
    }
    topic, classifier = choose_classifier(topic, campaign, flags, dimension or [])
    with progress() as display:
        found = classify_files(
            paths,
            out,
            columns=column or ["caption"],
            topic=topic,
            classifier=classifier,
            display=display,
        )
    if as_json:
        say_json(asdict(found))
        return
    labels = {"topic": f"about {topic}", "sentiment": "negative"}
    passing = ", ".join(f"{n:,} {labels.get(name, name)}" for name, n in found.passing.items())
    say(f"Scored {found.scored:,} of {found.rows:,} rows: {passing}.")
    if found.empty:
        say(f"{found.empty:,} had no words to score.")
    if found.failed:
        say(f"{found.failed:,} could not be read: see the column `error`.")
    say(*filter(None, [found.warning]), f"The scores are in {out}")


def choose_classifier(
    topic: str | None, file: Path | None, flags: dict[str, str | None], dimensions: list[str]
) -> tuple[str | None, "Classifier"]:
    """The campaign's topic and classifier, if there is one, with the flags laid over them."""
    from pydantic import ValidationError

    from farm.study.campaign import Goal, read_campaign
    from farm.study.classifier import Classifier

    try:
        topic = None if topic is None else Goal(topic=topic).topic
        settings: dict[str, Any] = {}
        if file:
            campaign = read_campaign(file)
            topic, base = topic or campaign.goal.topic, campaign.classifier
            base = base if topic == campaign.goal.topic else base.for_another_topic()
            settings = base.model_dump(exclude_unset=True)
        for entry in dimensions:
            name, equals, hypothesis = entry.partition("=")
            if not equals:
                raise InputError(
                    f"--dimension '{shorten(entry)}': write NAME=HYPOTHESIS, as in "
                    "'political=This text is about politics.'"
                )
            settings.setdefault("dimensions", {})[name.strip()] = hypothesis
        settings |= {name: value for name, value in flags.items() if value is not None}
        return topic, Classifier.model_validate(settings, context={"folder": Path.cwd()})
    except ValidationError as error:
        first = error.errors()[0]
        key = str(first["loc"][0]) if first["loc"] else "recipe"
        reason = first.get("ctx", {}).get("error") or f"{first['msg']}."
        raise InputError(f"--{key.replace('_', '-').removesuffix('s')}: {reason}") from error
