"""`classify`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from farm.api.parameters import AnyPath, Help, Paths, Words, optional_path, path_list, word_list
from farm.api.result import Result


def classify(
    paths: Annotated[
        Paths, Help("Tables, media files, or folders of media files.", metavar="FILE...")
    ],
    out: Annotated[AnyPath, Help("The result: a .csv, .tsv or .parquet file.")],
    *,
    topic: Annotated[str | None, Help("Without one, only sentiment.")] = None,
    column: Annotated[
        Words | None, Help("The column of text, if not caption. Several are joined.")
    ] = None,
    campaign: Annotated[
        AnyPath | None, Help("Take the topic and the classifier from this campaign.")
    ] = None,
    text_model: Annotated[
        str | None, Help("An NLI model, a folder, or multilingual.", aliases=("--model",))
    ] = None,
    speech_model: Annotated[str | None, Help("A Whisper size or folder.")] = None,
    similarity_model: Annotated[
        str | None, Help("A sentence-transformers model, a folder, or none.")
    ] = None,
    small_model: Annotated[
        str | None, Help("The NLI model for second opinions and fast mode.")
    ] = None,
    recipe: Annotated[str | None, Help("standard, or paper for AutoLike's.")] = None,
    mode: Annotated[str | None, Help("exact, or fast for a small model first.")] = None,
    language: Annotated[str | None, Help("The texts' main language, such as de.")] = None,
    dimension: Annotated[Words | None, Help("A further score.", metavar="NAME=HYPOTHESIS")] = None,
) -> Result:
    """Score a table of texts, or media files, for topic and sentiment."""
    from farm.progress import progress
    from farm.scoring.classify import classify_files
    from farm.study.classifier_flags import choose_classifier

    flags = {
        "text_model": text_model,
        "speech_model": speech_model,
        "similarity_model": similarity_model,
        "small_model": small_model,
        "recipe": recipe,
        "mode": mode,
        "language": language,
    }
    topic, classifier = choose_classifier(
        topic, optional_path(campaign), flags, word_list(dimension)
    )
    with progress() as display:
        found = classify_files(
            path_list(paths),
            Path(out),
            columns=word_list(column) or ["caption"],
            topic=topic,
            classifier=classifier,
            display=display,
        )
    labels = {"topic": f"about {topic}", "sentiment": "negative"}
    passing = ", ".join(f"{n:,} {labels.get(name, name)}" for name, n in found.passing.items())
    lines = [f"Scored {found.scored:,} of {found.rows:,} rows: {passing}."]
    if found.empty:
        lines.append(f"{found.empty:,} had no words to score.")
    if found.failed:
        lines.append(f"{found.failed:,} could not be read: see the column `error`.")
    if found.warning:
        lines.append(found.warning)
    lines.append(f"The scores are in {found.out}")
    return Result(f"Scores for {found.rows:,} rows, in {found.out}", asdict(found), lines)
