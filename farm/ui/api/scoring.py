"""Scoring with a classifier that the options choose: `classify` and `teach`."""

from dataclasses import asdict
from functools import partial
from typing import Annotated, TypedDict, Unpack

from farm.base.errors import InputError
from farm.ui.api.parameters import AnyPath, Force, Help, Paths, Words
from farm.ui.api.result import Result

_Sets = partial(Help, panel="The classifier")
_Column = Annotated[Words, Help("The column of text, if not caption. Several are joined.")]
_PictureColumn = Annotated[
    str | None, Help("The column of each row's picture or video, relative to the table.")
]
_ScreenText = Annotated[bool, Help("Also read the words in each picture. Needs feedaudit[ocr].")]
_PictureModel = Annotated[str | None, _Sets("A SigLIP model or folder.")]


class ClassifierOptions(TypedDict, total=False):
    """The options of each command that scores text: `campaign`, and keys of `Classifier`."""

    campaign: Annotated[AnyPath | None, _Sets("Take the goal and the classifier from this file.")]
    scorer: Annotated[
        str | None, _Sets("Gives the topic: your module:Class, or a text-classification model.")
    ]
    scorer_label: Annotated[Words, _Sets("That model's label for the topic.")]
    scorer_setting: Annotated[Words, _Sets("An argument of that class.", metavar="NAME=VALUE")]
    keywords: Annotated[Words, _Sets("Gives the topic: a file, or words with commas.")]
    text_model: Annotated[str | None, _Sets("An NLI model, a folder, or multilingual.")]
    similarity_model: Annotated[
        str | None, _Sets("A sentence-transformers model, a folder, or none.")
    ]
    small_model: Annotated[str | None, _Sets("The NLI model for light and fast mode.")]
    retrieval_model: Annotated[str | None, _Sets("A folder with light mode's E5 model.")]
    recipe: Annotated[str | None, _Sets("standard, or paper for AutoLike's.")]
    mode: Annotated[str | None, _Sets("light; exact for the text model; fast; or similarity.")]
    precision: Annotated[str | None, _Sets("auto, float32, bfloat16 or float16.")]
    language: Annotated[str | None, _Sets("The texts' main language, such as de.")]


class ScoreOptions(ClassifierOptions, total=False):
    """The classifier's options, with those that say how each of the two scores is made."""

    detector: Annotated[AnyPath | None, _Sets("A file from `teach`, to give the topic.")]
    sentiment: Annotated[
        str | None, _Sets("entailment; three_way, which knows neutral text; or none.")
    ]


def classify(
    paths: Annotated[
        Paths, Help("Tables, media files, or folders of media files.", metavar="FILE...")
    ],
    out: Annotated[AnyPath, Help("The result: a .csv, .tsv or .parquet file.")],
    *,
    topic: Annotated[str | None, Help("Without one, only sentiment.")] = None,
    column: _Column = (),
    picture_column: _PictureColumn = None,
    pictures: Annotated[bool, Help("Also look at picture files, and frames of videos.")] = False,
    screen_text: _ScreenText = False,
    dimension: Annotated[Words, _Sets("A further score.", metavar="NAME=HYPOTHESIS")] = (),
    speech_model: Annotated[str | None, _Sets("A Whisper size or folder.")] = None,
    picture_model: _PictureModel = None,
    force: Force = False,
    **options: Unpack[ScoreOptions],
) -> Result:
    """Score a table of posts, or media files, for topic and sentiment."""
    from classifiers.senses import SENSES
    from farm.audit.scoring.classify import Selection, classify_files
    from farm.audit.scoring.models import choose_classifier
    from farm.store.outputs import OutputFile

    output = OutputFile(out, "scores", (".csv", ".tsv", ".parquet"), force=force)
    own = {"dimension": dimension, "speech_model": speech_model, "picture_model": picture_model}
    topic, classifier, declared = choose_classifier(topic, {**options, **own})
    asked = {"picture": pictures or picture_column, "screen_text": screen_text}
    senses = [s for s in SENSES if asked.get(s) or (declared and s in declared.senses)]
    selection = Selection(columns=column, picture_column=picture_column, senses=senses)
    scores = classify_files(paths, output, selection=selection, topic=topic, classifier=classifier)
    labels = {"topic": f"about {topic}", "sentiment": "negative"}
    passing = ", ".join(f"{n:,} {labels.get(name, name)}" for name, n in scores.passing.items())
    lines = classifier.scorer.as_understood if classifier.scorer else []
    lines.append(f"Scored {scores.scored:,} of {scores.rows:,} rows: {passing}.")
    if scores.empty:
        lines.append(f"{scores.empty:,} had no picture, and no words that the models can read.")
    if "picture" in senses and classifier.scorer:
        lines.append("A scorer reads only words, so the pictures themselves did not count.")
    elif "picture" in senses:
        lines.append(f"{scores.pictures:,} had a picture that was not blank.")
    if scores.failed:
        lines.append(f"{scores.failed:,} could not be read: see the column `error`.")
    if scores.warning:
        lines.append(scores.warning)
    lines.append(f"The scores are in {scores.out}")
    return Result(f"Scores for {scores.rows:,} rows, in {scores.out}", vars(scores), lines)


def teach(
    paths: Annotated[
        Paths, Help("A labelled table; or a run, then any filled-in sheets.", metavar="PATH...")
    ],
    out: Annotated[AnyPath, Help("The detector: a .json file.")],
    *,
    topic: Annotated[str | None, Help("What the labels are about. A run knows its own.")] = None,
    topic_label: Annotated[
        Words, Help("COLUMN or COLUMN=VALUE, if not `on_topic`. Several vote.")
    ] = (),
    column: _Column = (),
    picture_column: _PictureColumn = None,
    screen_text: _ScreenText = False,
    model_labelled: Annotated[bool, Help("Record that a model made the labels.")] = False,
    base_rate: Annotated[
        float | None, Help("For a table: the topic's share of your study's feed, if not 0.01.")
    ] = None,
    keep: Annotated[bool, Help("Write the detector even if it is no better.")] = False,
    picture_model: _PictureModel = None,
    force: Force = False,
    **options: Unpack[ClassifierOptions],
) -> Result:
    """Fit a detector of one topic to your labels, and keep it if it ranks posts better."""
    from classifiers.senses import SENSES
    from farm.audit.labels.teaching import run_training_set, table_training_set, teach_detector
    from farm.audit.scoring.classify import Selection
    from farm.audit.scoring.models import choose_classifier
    from farm.config.scorer import UNNAMED_TOPIC
    from farm.store.manifest import read_manifest
    from farm.store.outputs import OutputFile

    first, *sheets = paths
    output = OutputFile(out, "detector", (".json",), force=force)
    is_run = (first / "manifest.json").is_file()
    if is_run and (column or picture_column or screen_text):
        raise InputError("a run is taught from all its senses, so name no column or --screen-text.")
    if is_run and list(topic_label) not in ([], ["on_topic"]):
        raise InputError("--topic-label: a run's labels are in the column on_topic of its sheets.")
    if is_run and base_rate is not None:
        raise InputError("--base-rate is for a table. A run's labels show how rare its topic is.")
    if base_rate is not None and not 0.001 <= base_rate <= 0.9:
        raise InputError(f"--base-rate must be a share from 0.001 to 0.9, not {base_rate:g}.")
    if sheets and not is_run:
        raise InputError(f"{first}: name one table, or a run and then its sheets.")
    declared = read_manifest(first).campaign if is_run else None
    topic, classifier, _ = choose_classifier(
        topic, {**options, "picture_model": picture_model}, declared
    )
    if topic is None or (classifier.scorer and topic == UNNAMED_TOPIC):
        raise InputError("say what the labels are about, with --topic.")
    # With no column of files, any readings that a table of steps holds are used.
    senses = list(SENSES)
    if picture_column:
        senses = ["picture", "screen_text"] if screen_text else ["picture"]
    selection = Selection(columns=column, picture_column=picture_column, senses=senses)
    if is_run:
        given = run_training_set(first, sheets, topic)
    else:
        given = table_training_set(first, topic_label, selection, topic, classifier)
    given.model_labelled |= model_labelled
    taught = teach_detector(
        given, output, topic=topic, classifier=classifier, base_rate=base_rate, keep=keep
    )
    title = f"A detector of {topic}, in {out}" if taught.out else f"No better detector of {topic}"
    return Result(title, asdict(taught), taught.sentences())
