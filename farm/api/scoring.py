"""`classify` and `teach`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from farm.api.parameters import AnyPath, Help, Paths, Words, optional_path, path_list, word_list
from farm.api.result import Result
from farm.errors import InputError

_Column = Annotated[Words | None, Help("The column of text, if not caption. Several are joined.")]
_PictureColumn = Annotated[
    str | None, Help("The column of each row's picture or video, relative to the table.")
]
_ScreenText = Annotated[bool, Help("Also read the words in each picture. Needs feedaudit[ocr].")]
_Campaign = Annotated[AnyPath | None, Help("Take the topic and the classifier from this campaign.")]
_TextModel = Annotated[
    str | None, Help("An NLI model, a folder, or multilingual.", aliases=("--model",))
]
_SimilarityModel = Annotated[str | None, Help("A sentence-transformers model, a folder, or none.")]
_PictureModel = Annotated[str | None, Help("A SigLIP model or folder.")]
_Mode = Annotated[
    str | None, Help("exact; fast for a small model first; similarity for no NLI model.")
]


def classify(
    paths: Annotated[
        Paths, Help("Tables, media files, or folders of media files.", metavar="FILE...")
    ],
    out: Annotated[AnyPath, Help("The result: a .csv, .tsv or .parquet file.")],
    *,
    topic: Annotated[str | None, Help("Without one, only sentiment.")] = None,
    column: _Column = None,
    picture_column: _PictureColumn = None,
    pictures: Annotated[bool, Help("Also look at picture files, and frames of videos.")] = False,
    screen_text: _ScreenText = False,
    campaign: _Campaign = None,
    detector: Annotated[AnyPath | None, Help("A file from `teach`, to give the topic.")] = None,
    sentiment: Annotated[
        str | None, Help("entailment; three_way, which knows neutral text; or none.")
    ] = None,
    text_model: _TextModel = None,
    speech_model: Annotated[str | None, Help("A Whisper size or folder.")] = None,
    similarity_model: _SimilarityModel = None,
    picture_model: _PictureModel = None,
    small_model: Annotated[
        str | None, Help("The NLI model for second opinions and fast mode.")
    ] = None,
    recipe: Annotated[str | None, Help("standard, or paper for AutoLike's.")] = None,
    mode: _Mode = None,
    language: Annotated[str | None, Help("The texts' main language, such as de.")] = None,
    dimension: Annotated[Words | None, Help("A further score.", metavar="NAME=HYPOTHESIS")] = None,
) -> Result:
    """Score a table of posts, or media files, for topic and sentiment."""
    from farm.progress import progress
    from farm.scoring.classify import classify_files
    from farm.scoring.sources import Reading
    from farm.study.campaign import read_campaign
    from farm.study.classifier_flags import choose_classifier

    flags = {
        "text_model": text_model,
        "speech_model": speech_model,
        "similarity_model": similarity_model,
        "small_model": small_model,
        "recipe": recipe,
        "mode": mode,
        "language": language,
        "picture_model": picture_model,
        "sentiment": sentiment,
        "detector": None if detector is None else str(detector),
    }
    declared = None if campaign is None else read_campaign(Path(campaign))
    topic, classifier = choose_classifier(topic, declared, flags, word_list(dimension))
    asked = {"picture": pictures or picture_column, "screen_text": screen_text}
    senses = [s for s, on in asked.items() if on or (declared and s in declared.senses)]
    reading = Reading(columns=word_list(column), picture_column=picture_column, senses=senses)
    with progress() as display:
        found = classify_files(
            path_list(paths),
            Path(out),
            reading=reading,
            topic=topic,
            classifier=classifier,
            display=display,
        )
    labels = {"topic": f"about {topic}", "sentiment": "negative"}
    passing = ", ".join(f"{n:,} {labels.get(name, name)}" for name, n in found.passing.items())
    lines = [f"Scored {found.scored:,} of {found.rows:,} rows: {passing}."]
    if found.empty:
        lines.append(f"{found.empty:,} had no words or picture to score.")
    if "picture" in senses:
        lines.append(f"{found.pictures:,} had a picture that was not blank.")
    if found.failed:
        lines.append(f"{found.failed:,} could not be read: see the column `error`.")
    if found.warning:
        lines.append(found.warning)
    lines.append(f"The scores are in {found.out}")
    return Result(f"Scores for {found.rows:,} rows, in {found.out}", asdict(found), lines)


def teach(
    paths: Annotated[
        Paths, Help("A labelled table; or a run, then any filled-in sheets.", metavar="PATH...")
    ],
    out: Annotated[AnyPath, Help("The detector: a .json file.")],
    *,
    topic: Annotated[str | None, Help("What the labels are about. A run knows its own.")] = None,
    topic_label: Annotated[
        Words | None, Help("COLUMN or COLUMN=VALUE, if not `on_topic`. Several vote.")
    ] = None,
    column: _Column = None,
    picture_column: _PictureColumn = None,
    screen_text: _ScreenText = False,
    campaign: _Campaign = None,
    text_model: _TextModel = None,
    similarity_model: _SimilarityModel = None,
    picture_model: _PictureModel = None,
    mode: _Mode = None,
    model_labelled: Annotated[bool, Help("Record that a model made the labels.")] = False,
) -> Result:
    """Fit a detector of one topic to your labels, and compare it with the stock recipe."""
    from farm.data.manifest import read_manifest
    from farm.labels import lessons, teaching
    from farm.progress import progress
    from farm.scoring.sources import Reading
    from farm.study.classifier_flags import choose_classifier

    first, *sheets = path_list(paths)
    teaching.check_out(out := Path(out))
    is_run = (first / "manifest.json").is_file()
    if is_run and (column or picture_column or screen_text):
        raise InputError("a run is taught from all its senses, so name no column or --screen-text.")
    if is_run and word_list(topic_label) not in ([], ["on_topic"]):
        raise InputError("--topic-label: a run's labels are in the column on_topic of its sheets.")
    if sheets and not is_run:
        raise InputError(f"{first}: name one table, or a run and then its sheets.")
    flags = {
        "text_model": text_model,
        "similarity_model": similarity_model,
        "picture_model": picture_model,
        "mode": mode,
    }
    declared = read_manifest(first).campaign if is_run and not campaign else optional_path(campaign)
    topic, classifier = choose_classifier(topic, declared, flags, [])
    if topic is None:
        raise InputError("say what the labels are about, with --topic.")
    # With no column of files, any readings that a table of steps holds are used.
    senses = ["picture", "screen_text"] if screen_text or not picture_column else ["picture"]
    reading = Reading(columns=word_list(column), picture_column=picture_column, senses=senses)
    with progress() as display:
        if is_run:
            given = lessons.run_lessons(first, sheets, topic=topic, model_labelled=model_labelled)
        else:
            given = lessons.table_lessons(
                first,
                word_list(topic_label),
                reading,
                topic=topic,
                classifier=classifier,
                model_labelled=model_labelled,
                display=display,
            )
        found = teaching.teach(given, out, topic=topic, classifier=classifier, display=display)
    return Result(f"A detector of {topic}, in {out}", asdict(found), teaching.sentences(found))
