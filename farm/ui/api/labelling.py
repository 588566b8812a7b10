"""Checking the classifier against people: `label` and `validate`."""

import shlex
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Unpack

from farm.base import error_log
from farm.base.errors import FeedauditError, InputError, counted
from farm.base.terminal import next_line, printable, say
from farm.ui.api.parameters import AnyPath, Force, Help, Paths, Words, flag
from farm.ui.api.result import Result
from farm.ui.api.scoring import ScoreOptions

if TYPE_CHECKING:
    from farm.audit.labels.changing import StoredLabels
    from farm.audit.labels.sheet import Sheet
    from farm.audit.labels.store import Sample
    from farm.config.codebook import Codebook
    from farm.store.outputs import OutputFile

_ForTables = partial(Help, panel="For tables")


def label(
    run: Annotated[AnyPath, Help("A run, an import or an export.")],
    out: Annotated[AnyPath, Help("An .xlsx or .csv file.")] = Path("sheet.xlsx"),
    *,
    total: Annotated[
        int | None,
        Help(
            "Posts to label, if not `analysis.labels`, or a quarter of that after a judge. More "
            "adds a round.",
            within=(10, 10**9),
        ),
    ] = None,
    per_account: Annotated[
        int | None,
        Help("In place of those, so many random posts from each account.", within=(5, 10**9)),
    ] = None,
    oversample: Annotated[
        bool | None,
        Help("From each account, draw more high scores. By default, if those are rare."),
    ] = None,
    sentiment: Annotated[bool, Help("Ask about sentiment, even if the goal has none.")] = False,
    codebook: Annotated[
        AnyPath | None, Help("A YAML codebook, or a text file of definitions.")
    ] = None,
    show: Annotated[
        Literal["both", "caption", "audio"],
        Help("Show only the caption, or only the transcript, to compare modalities."),
    ] = "both",
    no_screenshots: Annotated[bool, Help("Leave out the screenshots that the run kept.")] = False,
    unlabelled: Annotated[bool, Help("Leave out items that have stored labels.")] = False,
    labellers: Annotated[
        int, Help("Divide the posts among so many sheets, one for each person.", within=(1, 100))
    ] = 1,
    overlap: Annotated[
        int, Help("The percentage of those posts that two people label.", within=(0, 100))
    ] = 10,
    again: Annotated[bool, Help("Put the sample and its labels aside, and draw anew.")] = False,
    useful: Annotated[
        int | None, Help("In place of the sample, so many posts to teach from.", within=(1, 10**9))
    ] = None,
    detector: Annotated[AnyPath | None, Help("With --useful: choose by its scores.")] = None,
    force: Force = False,
) -> Result:
    """Write the posts to confirm as a blind sheet for people to fill in."""
    from farm.audit.labels.active_learning import useful_sheet
    from farm.audit.labels.changing import StoredLabels, changing_labels
    from farm.audit.labels.draw_sample import SampleRequest, draw_sheet
    from farm.audit.labels.sheet import divided, sheet_output, sheet_paths, write_sheet
    from farm.audit.scoring.models import choose_classifier

    before, classifier = StoredLabels(run), None
    manifest, book = before.manifest, before.choose_codebook(codebook, sentiment=sentiment)
    request = SampleRequest(
        total=total,
        per_account=per_account,
        oversample=oversample,
        again=again,
        show=show,
        screenshots=not no_screenshots,
        unlabelled=unlabelled,
        codebook=book,
    )
    of_a_sample = total or per_account or oversample is not None or again or sentiment
    if useful and (of_a_sample or show != "both"):
        raise InputError("--useful draws no sample, so it takes no option of the sample's.")
    if detector and not useful:
        raise InputError("--detector needs --useful. The random sample uses the run's own scores.")
    outputs = [sheet_output(path, force=force) for path in sheet_paths(out, labellers)]

    def write(sheet: "Sheet", stored: "StoredLabels") -> int:
        """Returns the number of posts with a picture."""
        stored.set_codebook(book)
        shares = zip(divided(sheet, labellers, overlap), outputs, strict=True)
        return len(set().union(*(write_sheet(*share, stored.save) for share in shares)))

    if detector:
        _, classifier, _ = choose_classifier(None, {"detector": detector}, manifest.campaign)
    if useful:
        sheet = useful_sheet(run, manifest, request, useful, classifier)
        with changing_labels(run) as stored:
            write(sheet, stored)
        advice = (
            "They are no random sample, so their labels can teach but cannot validate. Once they "
            f"are filled in: feedaudit teach {shlex.quote(str(run))} SHEET... --out detector.json"
        )
        return _sheet_result(outputs, len(sheet.rows), manifest.simulated, [advice])
    with changing_labels(run) as stored:
        sample, sheet = draw_sheet(run, stored.manifest, request)
        changes = list(_changes(stored, sample, book))
        stored.set_sample(sample)
        shots = write(sheet, stored)
    posts = sum(len(account.drawn) for account in sample.accounts.values())
    weights = " High scores are oversampled; the weights stay with the run." if sample.cuts else ""
    held = f"The sample holds {posts:,} posts from {len(sample.accounts):,} accounts"
    if sample.total:
        held = (
            f"The sample holds {len(sample.due):,} posts from all arms together: most for their "
            "high scores, and the rest at random"
        )
    lines = [f"{held}. A post that was served twice has one row.{weights}"]
    if sample.check:
        lines[:] = _about_check(stored, sample, book)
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
            "The run is unfinished. If it takes more steps, you must run this command again."
        )
    each = "Have the sheet filled in. Give labellers nothing else from the run."
    if labellers > 1:
        each = (
            f"Give each labeller one of the sheets, and nothing else from the run. {overlap}% of "
            "the posts are on two sheets, to show how well labellers agree."
        )
    lines += [*changes, each, next_line("validate", run, *(output.path for output in outputs))]
    facts = {
        "questions": sheet.questions,
        "codebook": book.version,
        "screenshots": shots,
        "accounts": len(sample.accounts),
        "posts": posts,
        "total": sample.total,
        "checks": sample.check.rounds[-1] if sample.check else None,
        "oversampled": bool(sample.cuts),
        "draw": sample.draw,
    }
    return _sheet_result(outputs, len(sheet.rows), manifest.simulated, lines, **facts)


def _about_check(stored: "StoredLabels", sample: "Sample", book: "Codebook") -> Iterator[str]:
    from farm.audit.labels.checking import without_answer

    posts, (_, judge) = sample.for_people, sample.parted(stored.answers.labels)
    yield (
        f"People check the judge on {len(posts):,} of its {len(sample.due):,} posts. The sheet "
        "does not show its answers."
    )
    if unanswered := len(without_answer(judge, book, posts)):
        yield (
            f"They include {unanswered:,} with no definite answer from the judge. If it was not "
            "asked about them all, run `feedaudit judge` again before you hand out a sheet."
        )


def _changes(stored: "StoredLabels", sample: "Sample", book: "Codebook") -> Iterator[str]:
    """What a new sample or codebook means for the work that was done so far."""
    answers = counted(len(stored.answers.labels), "stored answer")
    if stored.sample and stored.sample.draw != sample.draw:
        yield (
            f"The earlier sample was put aside, with its {answers}. Its sheets can no longer be "
            "given to `validate`."
        )
        if stored.roster.labellers:
            yield "The labellers' links in the console now show the new posts, from the start."
    elif stored.sample and book.version != stored.codebook.version:
        yield (
            f"The codebook has changed, also in the console. We keep the {answers}, and still "
            "take sheets that were written before."
        )


def _sheet_result(
    outputs: list["OutputFile"], rows: int, simulated: bool, lines: list[str], **facts: object
) -> Result:
    from farm.audit.labels.sheet import beside

    paths = [
        str(path) for out in outputs for path in (out.path, *beside(out.path)) if path.exists()
    ]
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
    model_labelled: Annotated[bool, Help("A model made the labels, as a judge would.")] = False,
    labeller: Annotated[
        str | None, Help("Who filled in the sheets: a name, or a stored labeller's number.")
    ] = None,
    replace: Annotated[
        bool, Help("Let a sheet change its labeller's stored answers, which stay on record.")
    ] = False,
    set_aside: Annotated[
        Words, Help("A labeller's name or number. Their answers stay on record, but do not count.")
    ] = (),
    restore: Annotated[Words, Help("The same, to make their answers count again.")] = (),
    out: Annotated[AnyPath | None, Help("Also write the result to a .json file.")] = None,
    force: Force = False,
    topic: Annotated[str | None, _ForTables("What the topic labels are about.")] = None,
    topic_label: Annotated[Words, _ForTables("COLUMN or COLUMN=VALUE, if not `on_topic`.")] = (),
    sentiment_label: Annotated[Words, _ForTables("The same, if not `negative`.")] = (),
    column: Annotated[str | None, _ForTables("The text, if not `caption`.")] = None,
    **options: Unpack[ScoreOptions],
) -> Result:
    """Store the answers of filled-in sheets, and measure the classifier against labels."""
    from farm.audit.labels import validation
    from farm.audit.labels.adding import SheetOptions
    from farm.audit.labels.answers import named_columns
    from farm.audit.labels.bias import read_probes
    from farm.audit.labels.items import run_items, table_items
    from farm.audit.labels.labelled_run import LabelledRun
    from farm.audit.labels.results import sentences
    from farm.audit.scoring.models import choose_classifier, recipe_of, score_texts, with_own_copy
    from farm.store.manifest import FILE_NAME
    from farm.store.outputs import OutputFile

    if threshold is not None and not 0 < threshold < 1:
        raise InputError(f"--threshold must lie between 0 and 1, not {threshold:g}.")
    output = OutputFile(out, "validation", [".json"], force=force) if out else None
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
        _refuse(reason, column=column, **{**options, "scorer": None})
        if not creators:
            _refuse("needs --creators with a run: a table of each author's groups", group=group)
        if not sheets:
            reason = "describes sheets, so name them too"
            _refuse(reason, model_labelled=model_labelled, labeller=labeller, replace=replace)
        about = SheetOptions(
            source="model" if model_labelled else "person",
            labeller=printable(str(labeller or "").strip()),
            replace=replace,
        )
        run = LabelledRun(first, sheets, about, [*map(str, set_aside)], [*map(str, restore)])
        changing = bool(sheets or set_aside or restore)
        items, manifest = run_items(run, creators, group), run.stored.manifest
        stored_scores |= changing and not (probes or run.compares_modalities)
        classifier = with_own_copy(manifest, options.get("scorer"))
        if (chosen := classifier.scorer) and not chosen.may_run and not probes:
            stored_scores = True
            items.notes.append(
                f"The code of {chosen.name} was not run, so there are no probes. To run your own "
                f"copy of it, add --scorer {chosen.name}."
            )
        as_run: dict[str, Any] = {"pinned": manifest.models, "recipe": recipe_of(manifest)}
    else:
        _refuse("is for a run. A table holds its groups itself", creators=creators)
        _refuse("is for a run's sheets", labeller=labeller, replace=replace)
        _refuse("is for a run", set_aside=set_aside, restore=restore)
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
        as_run, changing = {}, False
        if any(label.question == "negative" for label in items.labels):
            classifier = classifier.with_sentiment()

    scorer = partial(score_texts, topic=items.topic, classifier=classifier, **as_run)
    scoring = (None, None) if stored_scores else (scorer, probe_set)
    data: dict[str, Any] = {"simulated": items.simulated}
    ok = True
    try:
        result = validation.validate(items, threshold, *scoring)
        data, lines = result.model_dump(mode="json"), sentences(result)
    except Exception as error:
        # The answers must be stored, whatever is wrong with a model.
        if not changing:
            raise
        ok = isinstance(error, FeedauditError) and not (output or probes)
        result, lines = None, [f"The classifier was not measured: {error_log.explain(error)}"]
        say(lines[0], to=sys.stderr)
    if is_run:
        # Checking someone's export leaves it as it came.
        lines += ["", *run.keep(result)] if changing or manifest.kind != "export" else []
        lines += ["", *run.labellers(), "", *run.next_step(loaded=not stored_scores)]
        data["left"] = len(run.labels.left)
    if output and result:
        output.write_text(result.content().decode())
    return Result(f"The classifier's errors on {first}", data, lines, ok=ok)


def _refuse(reason: str, **options: object) -> None:
    for name, value in options.items():
        if value:
            raise InputError(f"{flag(name)} {reason}.")
