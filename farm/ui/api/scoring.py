"""Scoring posts, and checking that against people: `classify`, `teach`, `label`, `validate`."""

import shlex
import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict, Unpack

from farm.base.errors import InputError
from farm.base.terminal import say
from farm.ui.api.parameters import AnyPath, Help, Paths, Words, flag
from farm.ui.api.result import Result

_Sets = partial(Help, panel="The classifier")
_Column = Annotated[Words, Help("The column of text, if not caption. Several are joined.")]
_PictureColumn = Annotated[
    str | None, Help("The column of each row's picture or video, relative to the table.")
]
_ScreenText = Annotated[bool, Help("Also read the words in each picture. Needs feedaudit[ocr].")]
_PictureModel = Annotated[str | None, _Sets("A SigLIP model or folder.")]

_ForTables = partial(Help, panel="For tables")


class ClassifierOptions(TypedDict, total=False):
    """The options of each command that scores text: `campaign`, and keys of `Classifier`."""

    campaign: Annotated[AnyPath | None, _Sets("Take the goal and the classifier from this file.")]
    text_model: Annotated[str | None, _Sets("An NLI model, a folder, or multilingual.")]
    similarity_model: Annotated[
        str | None, _Sets("A sentence-transformers model, a folder, or none.")
    ]
    small_model: Annotated[str | None, _Sets("The NLI model for second opinions and fast mode.")]
    recipe: Annotated[str | None, _Sets("standard, or paper for AutoLike's.")]
    mode: Annotated[
        str | None, _Sets("exact; fast for a small model first; similarity for no NLI model.")
    ]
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
    **options: Unpack[ScoreOptions],
) -> Result:
    """Score a table of posts, or media files, for topic and sentiment."""
    from classifiers.senses import SENSES
    from farm.audit.scoring.classify import Selection, classify_files
    from farm.audit.scoring.models import choose_classifier

    own = {"dimension": dimension, "speech_model": speech_model, "picture_model": picture_model}
    topic, classifier, declared = choose_classifier(topic, {**options, **own})
    asked = {"picture": pictures or picture_column, "screen_text": screen_text}
    senses = [s for s in SENSES if asked.get(s) or (declared and s in declared.senses)]
    selection = Selection(columns=column, picture_column=picture_column, senses=senses)
    scores = classify_files(paths, out, selection=selection, topic=topic, classifier=classifier)
    labels = {"topic": f"about {topic}", "sentiment": "negative"}
    passing = ", ".join(f"{n:,} {labels.get(name, name)}" for name, n in scores.passing.items())
    lines = [f"Scored {scores.scored:,} of {scores.rows:,} rows: {passing}."]
    if scores.empty:
        lines.append(f"{scores.empty:,} had no words or picture to score.")
    if "picture" in senses:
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
    picture_model: _PictureModel = None,
    **options: Unpack[ClassifierOptions],
) -> Result:
    """Fit a detector of one topic to your labels, and compare it with the stock recipe."""
    from classifiers.senses import SENSES
    from farm.audit.labels.teaching import run_training_set, table_training_set, teach_detector
    from farm.audit.scoring.classify import Selection
    from farm.audit.scoring.models import choose_classifier
    from farm.config.classifier import read_detector
    from farm.store.manifest import read_manifest

    first, *sheets = paths
    check_json_out(out)
    if out.exists():
        try:
            read_detector(out)
        except InputError:
            raise InputError(f"--out: {out} exists and is no detector. Name another.") from None
    is_run = (first / "manifest.json").is_file()
    if is_run and (column or picture_column or screen_text):
        raise InputError("a run is taught from all its senses, so name no column or --screen-text.")
    if is_run and list(topic_label) not in ([], ["on_topic"]):
        raise InputError("--topic-label: a run's labels are in the column on_topic of its sheets.")
    if sheets and not is_run:
        raise InputError(f"{first}: name one table, or a run and then its sheets.")
    declared = read_manifest(first).campaign if is_run else None
    topic, classifier, _ = choose_classifier(
        topic, {**options, "picture_model": picture_model}, declared
    )
    if topic is None:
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
    taught = teach_detector(given, out, topic=topic, classifier=classifier)
    return Result(f"A detector of {topic}, in {out}", asdict(taught), taught.sentences())


def check_json_out(out: Path) -> None:
    if out.suffix.lower() != ".json" or not out.absolute().parent.is_dir():
        raise InputError(f"--out: {out} must be a .json file in a folder that exists.")


def label(
    run: Annotated[AnyPath, Help("A run or an export.")],
    out: Annotated[AnyPath, Help("A new .xlsx or .csv file.")] = Path("sheet.xlsx"),
    *,
    per_account: Annotated[
        int | None,
        Help("Posts from each account: 25 at first. More enlarges the sample.", within=(5, 10**9)),
    ] = None,
    oversample: Annotated[
        bool | None, Help("Draw more of the high scores. Unless told, only for a rare goal.")
    ] = None,
    sentiment: Annotated[bool, Help("Ask about sentiment, even if the goal has none.")] = False,
    codebook: Annotated[AnyPath | None, Help("A text file of definitions and examples.")] = None,
    show: Annotated[
        Literal["both", "caption", "audio"],
        Help("Show only the caption, or only the transcript, to compare modalities."),
    ] = "both",
    no_screenshots: Annotated[bool, Help("Leave out the screenshots that the run kept.")] = False,
    unlabelled: Annotated[bool, Help("Leave out items that have stored labels.")] = False,
    again: Annotated[bool, Help("Put the sample and its labels aside, and draw anew.")] = False,
    useful: Annotated[
        int | None, Help("In place of the sample, so many posts to teach from.", within=(1, 10**9))
    ] = None,
    detector: Annotated[AnyPath | None, Help("With --useful: choose by its scores.")] = None,
) -> Result:
    """Write a blind random sample of each account's posts as a sheet for people to fill in."""
    from farm.audit.labels.draw_sample import SampleRequest, draw_sheet, keep_sample, useful_sheet
    from farm.audit.labels.sheet import check_free, write_sheet
    from farm.audit.scoring.models import choose_classifier
    from farm.base.inputs.text import read_text
    from farm.store.manifest import read_manifest

    request = SampleRequest(
        per_account=per_account,
        oversample=oversample,
        again=again,
        sentiment=sentiment,
        show=show,
        screenshots=not no_screenshots,
        unlabelled=unlabelled,
        definitions=read_text(codebook, limit=2**20) if codebook else "",
    )
    if useful and (per_account or oversample is not None or again or sentiment or show != "both"):
        raise InputError("--useful draws no sample, so it takes no option of the sample's.")
    if detector and not useful:
        raise InputError("--detector needs --useful. The random sample uses the run's own scores.")
    check_free(out)
    manifest, classifier = read_manifest(run), None
    if detector:
        _, classifier, _ = choose_classifier(None, {"detector": detector}, manifest.campaign)
    if useful:
        sheet = useful_sheet(run, manifest, request, useful, classifier)
        write_sheet(sheet, out)
        advice = (
            "They are no random sample, so their labels can teach but cannot validate. Once they "
            f"are filled in: feedaudit teach {shlex.quote(str(run))} SHEET... --out detector.json"
        )
        return _sheet_result(out, len(sheet.rows), manifest.simulated, [advice])
    sample, sheet = draw_sheet(run, manifest, request)
    shots = write_sheet(sheet, out, partial(keep_sample, run, manifest, sample))
    posts = sum(len(account.drawn) for account in sample.accounts.values())
    weights = " High scores are oversampled; the weights stay with the run." if sample.cuts else ""
    lines = [
        f"The sample holds {posts:,} posts from {len(sample.accounts):,} accounts, and a post that "
        f"was served twice has one row.{weights}"
    ]
    if shots:
        lines.append(f"The {shots:,} screenshots show creators, so share the sheet with care.")
    elif show == "both":
        lines.append(
            "It has no screenshots, so labels will tell what the text says, not what a video shows."
        )
    if unreadable := sum(row.screenshot is not None for row in sheet.rows) - shots:
        lines.append(f"Screenshots that could not be read: {unreadable:,}.")
    if manifest.state != "finished":
        lines.append(
            "The run is unfinished. If it takes more steps in this window, you must draw again."
        )
    lines.append(
        "Give each labeller a copy, and nothing else from the run. Then: "
        f"feedaudit validate {shlex.quote(str(run))} SHEET..."
    )
    facts = {
        "questions": sheet.questions,
        "screenshots": shots,
        "accounts": len(sample.accounts),
        "posts": posts,
        "oversampled": bool(sample.cuts),
        "draw": sample.draw,
    }
    return _sheet_result(out, len(sheet.rows), manifest.simulated, lines, **facts)


def _sheet_result(
    out: Path, rows: int, simulated: bool, lines: list[str], **facts: object
) -> Result:
    from farm.audit.labels.sheet import beside

    paths = [str(path) for path in (out, *beside(out)) if path.exists()]
    wrote = f"Wrote {rows:,} {'simulated items' if simulated else 'items'} to {', '.join(paths)}"
    data = {"simulated": simulated, "files": paths, "rows": rows, **facts}
    return Result(wrote, data, [wrote, *lines])


def validate(
    paths: Annotated[
        Paths, Help("A run or an export, then its sheets; or labelled tables.", metavar="PATH...")
    ],
    *,
    threshold: Annotated[float | None, Help("The score that an on-goal item must pass.")] = None,
    group: Annotated[Words, Help("A column of declared groups. May be repeated.")] = (),
    creators: Annotated[
        AnyPath | None, Help("For a run: a table of `author` and the --group columns.")
    ] = None,
    probes: Annotated[AnyPath | None, Help("A YAML file of probe templates and terms.")] = None,
    no_probes: Annotated[bool, Help("Skip the probes.")] = False,
    stored_scores: Annotated[
        bool, Help("Load no model, and use only the columns `topic` and `sentiment`.")
    ] = False,
    model_labelled: Annotated[bool, Help("Record that a model made the labels.")] = False,
    out: Annotated[AnyPath | None, Help("Also write the result to a .json file.")] = None,
    topic: Annotated[str | None, _ForTables("What the topic labels are about.")] = None,
    topic_label: Annotated[Words, _ForTables("COLUMN or COLUMN=VALUE, if not `on_topic`.")] = (),
    sentiment_label: Annotated[Words, _ForTables("The same, if not `negative`.")] = (),
    column: Annotated[str | None, _ForTables("The text, if not `caption`.")] = None,
    **options: Unpack[ScoreOptions],
) -> Result:
    """Measure the classifier against labels: its errors, its biases, and a threshold."""
    from farm.audit.labels import store, validation
    from farm.audit.labels.answers import named_columns
    from farm.audit.labels.bias import read_probes
    from farm.audit.labels.items import run_items, table_items
    from farm.audit.labels.results import Validation, sentences
    from farm.audit.scoring.models import choose_classifier, recipe_of, score_texts
    from farm.store.manifest import FILE_NAME, read_manifest

    if threshold is not None and not 0 < threshold < 1:
        raise InputError(f"--threshold must lie between 0 and 1, not {threshold:g}.")
    if out:
        check_json_out(out)
        # Only an earlier result may be written over.
        store.read_stored(Validation, out)
    if no_probes:
        _refuse("cannot go with --no-probes", probes=probes)
    if stored_scores:
        models = {**options, "campaign": None}
        _refuse("needs a model, and --stored-scores loads none", probes=probes, **models)
    probe_set = None if no_probes or stored_scores else read_probes(probes)
    first, *sheets = paths
    # A folder of Parquet files is a table, unless it is an export.
    is_run = first.is_dir() and ((first / FILE_NAME).exists() or not any(first.glob("*.parquet")))
    if misplaced := [path for path in sheets if (path / FILE_NAME).exists()]:
        raise InputError(f"{misplaced[0]}: name one run first, and its sheets after it.")

    if is_run:
        reason = "is for tables. A run is validated with its own goal and classifier"
        _refuse(reason, topic=topic, topic_label=topic_label, sentiment_label=sentiment_label)
        _refuse(reason, column=column, **options)
        if not creators:
            _refuse("needs --creators with a run: a table of each author's groups", group=group)
        if not sheets:
            _refuse("describes sheets, so name them too", model_labelled=model_labelled)
        manifest = read_manifest(first)
        items = run_items(
            first, manifest, sheets, creators=creators, groups=group, model_labelled=model_labelled
        )
        # Before any model is loaded, so that the labels are safe whatever happens to it.
        if sheets and (dropped := store.keep_sheets(first, items.answers)):
            say(
                f"These sheets replace the stored labels, and lack {dropped:,} items that those "
                "had. Name all the sheets together to use them all.",
                to=sys.stderr,
            )
        classifier = manifest.campaign.classifier
        as_run: dict[str, Any] = {"pinned": manifest.models, "recipe": recipe_of(manifest)}
    else:
        _refuse("is for a run. A table holds its groups itself", creators=creators)
        topic, classifier, declared = choose_classifier(topic, options)
        items = table_items(
            paths,
            named_columns("on_topic", topic_label) + named_columns("negative", sentiment_label),
            text=column or "caption",
            groups=group,
            topic=topic,
            campaign=declared,
            classifier=None if stored_scores else classifier,
            model_labelled=model_labelled,
        )
        as_run = {}

    scorer = partial(score_texts, topic=items.topic, classifier=classifier, **as_run)
    result = validation.validate(items, threshold, None if stored_scores else scorer, probe_set)
    # Checking someone's export leaves it as it came.
    kept = is_run and (bool(sheets) or manifest.kind != "export")
    if kept:
        store.write_stored(first / store.FOLDER / store.VALIDATION, result)
    if out:
        store.write_stored(out, result)
    lines = sentences(result)
    if kept:
        lines.append(
            f"The labels are stored in {first / store.FOLDER}, so `analyze` and `report` add the "
            "corrected amplification."
        )
    return Result(f"The classifier's errors on {first}", result.model_dump(mode="json"), lines)


def _refuse(reason: str, **options: object) -> None:
    for name, value in options.items():
        if value:
            raise InputError(f"{flag(name)} {reason}.")
