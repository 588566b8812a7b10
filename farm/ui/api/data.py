"""Working on stored steps: `steps`, `verify`, `merge`, `export` and `import_`."""

import warnings
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal, Unpack

from farm.base.errors import InputError, shorten, suggest
from farm.base.terminal import next_line
from farm.ui.api.parameters import AnyPath, Help, Paths, Run, Words
from farm.ui.api.result import Result
from farm.ui.api.scoring import ClassifierOptions

if TYPE_CHECKING:
    import pyarrow as pa

_Format = Literal["parquet", "csv", "jsonl"]
_Reads, _Scores = partial(Help, panel="Reading"), partial(Help, panel="Scoring")
_SENTIMENTS = ("negative", "positive")


def steps(
    path: Annotated[AnyPath, Help("A run, an import, an export or one table.", tables=True)],
    columns: Annotated[Words, Help("Only these columns.")] = (),
) -> "pa.Table":
    """The steps of a run, an import, an export or one table, with one row for each item.

    A run may still be going on. Ask only for the `columns` that you need, to save memory.
    Steps that are not those which their run recorded come with a warning.
    """
    from farm.store.steps.dataset import open_dataset

    dataset = open_dataset(path)
    table = dataset.steps(columns)
    if warning := dataset.warning:
        warnings.warn(f"{path}: {warning}", stacklevel=3)
    return table


def verify(
    run: Run,
    *,
    rebuild: Annotated[bool, Help("First make the Parquet again from the journals.")] = False,
) -> Result:
    """Check a run's journals, Parquet, manifest, seal and evidence against each other."""
    from farm.fleet.run.verify import verify_run
    from farm.store.rebuild import rebuild_run

    if rebuild:
        rebuild_run(run)
    check = verify_run(run)
    ledger = f" {check.ledger_checked:,} were also compared with a virtual lab's ledger."
    lines = [
        f"{'OK' if check.ok else 'NOT OK'}: {check.steps:,} steps, {check.missing:,} missing, "
        f"{check.duplicated:,} duplicated, {check.mismatched:,} mismatched, {check.unknown:,} in "
        f"doubt.{ledger if check.ledger_checked else ''}"
    ]
    if check.final_hash:
        lines.append(f"Final hash: {check.final_hash}")
    if check.pending:
        lines.append(f"{check.pending:,} more are on their way to the Parquet.")
    lines += [f"  {problem}" for problem in check.problems]
    return Result(lines[0], asdict(check), lines, ok=check.ok)


def merge(
    runs: Annotated[Paths, Help("The parts, from `run --lab`.")],
    out: Annotated[AnyPath, Help("A new folder, or an earlier merge to add to.")],
) -> Result:
    """Join the parts of one plan that labs ran on their own. Safe to repeat."""
    from farm.audit.labels.store import ANSWERS, FOLDER
    from farm.exchange.merge import merge_runs

    manifest = merge_runs(runs, out)
    held = sorted({assignment.lab for assignment in manifest.sessions})
    missing = sorted({assignment.lab for assignment in manifest.plan} - set(held))
    lines = [f"{out} holds {manifest.steps:,} steps, from {', '.join(held)}."]
    if missing:
        lines.append(f"Not merged yet: {', '.join(missing)}.")
    if manifest.state != "finished":
        lines.append("A part is unfinished. Resume it in its lab, and merge it again.")
    if any(erasure.partial for erasure in manifest.erasures):
        lines.append("An earlier erasure kept no list, so some steps lack it. Run `erase` again.")
    if labelled := [
        str(r) for r in runs if not r.samefile(out) and (r / FOLDER / ANSWERS).exists()
    ]:
        lines.append(f"The labels of {', '.join(labelled)} stay there. A merge has its own sample.")
    if manifest.state == "finished" and not missing:
        lines.append(next_line("analyze", out))
    data = {"steps": manifest.steps, "state": manifest.state, "labs": held, "missing": missing}
    return Result(lines[0], data, lines)


def export(
    run: Annotated[AnyPath, Help("A run, finished or not, or an import.")],
    out: Annotated[AnyPath, Help("A new or empty folder for the export.")],
    *,
    format: Annotated[_Format, Help("The format of the tables.")] = "parquet",
    arm: Annotated[Words, Help("Only these arms.")] = (),
    lab: Annotated[Words, Help("Only these labs.")] = (),
    phase: Annotated[Words, Help("Only these phases.")] = (),
    text: Annotated[bool, Help("Include captions and transcripts, with names masked.")] = False,
    no_text: Annotated[bool, Help("Leave them out, which is the default.")] = False,
    keep_identities: Annotated[
        bool, Help("Keep creators' names, mentions, links and ids.")
    ] = False,
    keep_advertisers: Annotated[bool, Help("Keep advertisers' names, but no creator's.")] = False,
    keep_names: Annotated[bool, Help("Keep accounts and units named by handle or serial.")] = False,
    license: Annotated[
        str | None, Help("The dataset's licence, or its URL.", aliases=("--licence",))
    ] = None,
    creator: Annotated[Words, Help("Who made the dataset.")] = (),
    url: Annotated[str | None, Help("The page where it will be published.")] = None,
    force: Annotated[bool, Help("Replace an earlier export, with any labels in it.")] = False,
) -> Result:
    """Write a run as a documented dataset, without posts' text or creators' names."""
    from farm.exchange.export.dataset import export_run
    from farm.store.manifest import Exported

    if text and no_text:
        raise InputError("Give either --text or --no-text.")
    asked = Exported(
        format=format,
        arms=list(arm),
        labs=list(lab),
        phases=list(phase),
        text=text,
        identities=keep_identities,
        advertisers=keep_advertisers,
    )
    contents = export_run(
        run, out, asked, names=keep_names, license=license, creators=creator, url=url, force=force
    )
    manifest, rows = contents.manifest, contents.rows
    notes = [*contents.limits(), *contents.privacy()]
    facts = {"simulated": manifest.simulated, "finished": manifest.state == "finished"}
    wrote = (
        f"Wrote {rows['steps']:,} {'simulated steps' if manifest.simulated else 'steps'}, "
        f"{rows['sessions']:,} sessions and {rows['events']:,} events to {out}. Its README.md "
        "describes them."
    )
    options = contents.exported.model_dump()
    integrity = options.pop("run_integrity")
    facts |= {"integrity": integrity["status"], "final_hash": integrity["final_hash"]}
    data = {"out": str(out), **rows, **facts, **options, "notes": notes}
    return Result(f"Export of {run}, in {out}", data, [wrote, *notes])


def import_(
    paths: Annotated[
        Paths, Help("Tables, Zeeschuimer files, or TikTok or YouTube exports.", metavar="FILE...")
    ],
    out: Annotated[AnyPath, Help("A new or empty folder for the steps.")],
    *,
    map: Annotated[Words, _Reads("Name a column. OURS= means none.", metavar="OURS=THEIRS")] = (),
    where: Annotated[Words, _Reads("Take only such rows.", metavar="COLUMN=VALUE,...")] = (),
    account: Annotated[Words, _Reads("A file's account: once, or once for each file.")] = (),
    arm: Annotated[Words, _Reads("A file's arm: once, or once for each file.")] = (),
    time_format: Annotated[str | None, _Reads("Such as '%d/%m/%Y %H:%M'.")] = None,
    timezone: Annotated[str | None, _Reads("For times that name none. Otherwise UTC.")] = None,
    topic: Annotated[str | None, _Scores("Score the text for this topic.")] = None,
    sentiment: Annotated[str | None, _Scores("negative or positive, as part of the goal.")] = None,
    keep_scores: Annotated[
        bool, _Scores("Keep the table's own scores; --topic only names them.")
    ] = False,
    **options: Unpack[ClassifierOptions],
) -> Result:
    """Bring in another tool's logs, to analyse, label and export them."""
    from farm.audit.scoring.models import choose_classifier
    from farm.config.goals import Goal
    from farm.exchange.importing.import_files import import_files, read_sources
    from farm.exchange.importing.mapping import ReadOptions
    from farm.store.outputs import check_unused

    topic, classifier, declared = choose_classifier(topic, options)
    if keep_scores and (options.get("scorer") or options.get("keywords")):
        raise InputError("--keep-scores scores nothing, so it takes no --scorer or --keywords.")
    if sentiment is not None and sentiment.casefold() not in _SENTIMENTS:
        hint = suggest(sentiment, _SENTIMENTS)
        raise InputError(f"--sentiment: '{shorten(sentiment)}' is unknown. {hint}")
    sentiment = sentiment or (declared.goal.sentiment if declared else None)
    goal = Goal(topic=topic, sentiment=sentiment) if topic or sentiment else None
    reading = ReadOptions(map, where, time_format, timezone)
    check_unused(out)
    files = read_sources(paths, reading, account, arm)
    outcome = import_files(files, out, goal, classifier, score=bool(goal) and not keep_scores)
    title = f"{outcome.manifest.steps:,} imported steps, in {out}"
    return Result(title, outcome.as_json(), outcome.sentences())
