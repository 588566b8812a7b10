"""feedaudit validate"""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from farm.cli.options import JsonFlag
from farm.errors import InputError
from farm.terminal import say, say_json


def _for_tables(help: str) -> Any:
    return typer.Option(help=help, rich_help_panel="For tables")


def validate(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH...",
            help="A run or an export, then its filled-in sheets; or labelled tables.",
        ),
    ],
    threshold: Annotated[
        float | None, typer.Option(help="The score that an on-goal item must pass.")
    ] = None,
    group: Annotated[
        list[str] | None, typer.Option(help="A column of declared groups. May be repeated.")
    ] = None,
    creators: Annotated[
        Path | None, typer.Option(help="For a run: a table of `author` and the --group columns.")
    ] = None,
    probes: Annotated[
        Path | None, typer.Option(help="A YAML file of your own probe templates and terms.")
    ] = None,
    no_probes: Annotated[bool, typer.Option("--no-probes", help="Skip the probes.")] = False,
    stored_scores: Annotated[
        bool,
        typer.Option(
            "--stored-scores",
            help="Load no model, and use only the columns `topic` and `sentiment`.",
        ),
    ] = False,
    model_labelled: Annotated[
        bool, typer.Option("--model-labelled", help="Record that a model made the labels.")
    ] = False,
    out: Annotated[Path | None, typer.Option(help="Also write the result to a .json file.")] = None,
    topic: Annotated[str | None, _for_tables("What the topic labels are about.")] = None,
    topic_label: Annotated[
        list[str] | None, _for_tables("COLUMN or COLUMN=VALUE, if not `on_topic`.")
    ] = None,
    sentiment_label: Annotated[
        list[str] | None, _for_tables("COLUMN or COLUMN=VALUE, if not `negative`.")
    ] = None,
    column: Annotated[str | None, _for_tables("The text, if not `caption`.")] = None,
    campaign: Annotated[
        Path | None, _for_tables("Take goal and classifier from a campaign.")
    ] = None,
    text_model: Annotated[str | None, _for_tables("An entailment model or its folder.")] = None,
    recipe: Annotated[str | None, _for_tables("standard, or paper for AutoLike's.")] = None,
    mode: Annotated[str | None, _for_tables("exact, fast or similarity.")] = None,
    detector: Annotated[str | None, _for_tables("A file from `teach`.")] = None,
    sentiment: Annotated[str | None, _for_tables("entailment, three_way or none.")] = None,
    language: Annotated[str | None, _for_tables("The texts' main language, such as de.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure the classifier against labels: its errors, its biases, and a threshold."""
    from farm.data.manifest import read_manifest
    from farm.labels import store, validation
    from farm.labels.from_run import keep_labels, run_items
    from farm.labels.from_tables import Layout, table_items
    from farm.labels.probes import STOCK, read_probes
    from farm.labels.results import Validation
    from farm.labels.sentences import sentences
    from farm.progress import progress
    from farm.scoring.models import recipe_of, score_texts
    from farm.study.campaign import read_campaign
    from farm.study.classifier_flags import choose_classifier

    if threshold is not None and not 0 < threshold < 1:
        raise InputError(f"--threshold must lie between 0 and 1, not {threshold:g}.")
    if out and (out.suffix.lower() != ".json" or not out.absolute().parent.is_dir()):
        raise InputError(f"--out: {out} must be a .json file in a folder that exists.")
    if out:
        # Only an earlier result may be written over.
        store.read_stored(Validation, out)
    flags = {"text_model": text_model, "recipe": recipe, "mode": mode, "language": language}
    flags |= {"detector": detector, "sentiment": sentiment}
    if no_probes:
        _refuse("cannot go with --no-probes", probes=probes)
    if stored_scores:
        _refuse("needs a model, and --stored-scores loads none", probes=probes, **flags)
    probe_set = None if no_probes or stored_scores else read_probes(probes or STOCK)
    first, *sheets = paths
    is_run = (first.is_dir() and not any(first.glob("*.parquet"))) or (
        first / "manifest.json"
    ).exists()
    if misplaced := [path for path in sheets if (path / "manifest.json").exists()]:
        raise InputError(f"{misplaced[0]}: name one run first, and its sheets after it.")

    if is_run:
        _refuse(
            "is for tables. A run is validated with its own goal and classifier",
            topic=topic,
            topic_label=topic_label,
            sentiment_label=sentiment_label,
            column=column,
            campaign=campaign,
            **flags,
        )
        if not creators:
            _refuse("needs --creators with a run: a table of each author's groups", group=group)
        if not sheets:
            _refuse("describes sheets, so name them too", model_labelled=model_labelled)
        manifest = read_manifest(first)
        items = run_items(
            first,
            manifest,
            sheets,
            creators=creators,
            groups=group or (),
            threshold=threshold,
            model_labelled=model_labelled,
        )
        validation.check(items)
        # Before any model is loaded, so that the labels are safe whatever happens to it.
        if sheets and (dropped := keep_labels(first, items)):
            say(
                f"These sheets replace the stored labels, and lack {dropped:,} items that those "
                "had. Name all the sheets together to use them all.",
                to=sys.stderr,
            )
        classifier = manifest.campaign.classifier
        score = partial(score_texts, pinned=manifest.models, recipe=recipe_of(manifest))
    else:
        _refuse("is for a run. A table holds its groups itself", creators=creators)
        declared = read_campaign(campaign) if campaign else None
        topic, classifier = choose_classifier(topic, campaign, flags, [])
        layout = Layout(
            text=column or "caption",
            topic_labels=topic_label or (),
            sentiment_labels=sentiment_label or (),
            groups=group or (),
            stored_scores=stored_scores,
        )
        items = table_items(
            paths,
            layout,
            topic=topic,
            declared_goal=declared.agent_goal() if declared else None,
            threshold=threshold or (declared.analysis.threshold if declared else 0.5),
            classifier=None if stored_scores else classifier,
            model_labelled=model_labelled,
        )
        score = partial(score_texts)

    with progress() as display:
        scorer = partial(score, topic=items.topic, classifier=classifier, display=display)
        result = validation.validate(items, None if stored_scores else scorer, probe_set)
    # Checking someone's export leaves it as it came.
    kept = is_run and (bool(sheets) or manifest.kind != "export")
    if kept:
        store.write_stored(first / store.FOLDER / store.VALIDATION, result)
    if out:
        store.write_stored(out, result)
    if as_json:
        say_json(result.model_dump(mode="json"))
        return
    say(*sentences(result))
    if kept:
        say(
            f"The labels are stored in {first / store.FOLDER}, so `analyze` and `report` add the "
            "corrected amplification."
        )


def _refuse(reason: str, **options: object) -> None:
    for name, value in options.items():
        if value:
            raise InputError(f"--{name.replace('_', '-')} {reason}.")
