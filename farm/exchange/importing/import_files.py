"""Other tools' logs as a folder that can be analysed, labelled and exported."""

import platform
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import ValidationError

from classifiers.cleaning import fullest_text
from classifiers.recipe import Scores
from classifiers.senses import Post
from farm.audit.scoring.models import ask_all, local_pool, recipe_record, stored_posts
from farm.base.errors import InputError, shorten
from farm.base.inputs.table import Table
from farm.base.progress import progress
from farm.base.terminal import next_line
from farm.config.campaign import Campaign
from farm.config.classifier import Classifier
from farm.config.digest import study_digest
from farm.config.goals import Goal
from farm.config.items import POSTS
from farm.config.phases import PHASE_KINDS, PHASES
from farm.exchange.importing.accounts import AccountRows, arrange, plan_of, schedule_of, steps_of
from farm.exchange.importing.mapping import ReadOptions
from farm.exchange.importing.rows import FileRows
from farm.exchange.importing.source_file import FILE_NAME, causes, rows_by_cause, write_unused
from farm.store.columns import SCORED_TEXTS, with_column
from farm.store.manifest import Imported, Manifest, Model, Source
from farm.store.outputs import new_folder
from farm.store.parts import replace_steps
from farm.store.seal import checksum, close_seal
from farm.store.steps import values
from farm.store.steps.categories import read_categories
from farm.store.steps.schedules import default_window

_FILES_SHOWN = 10


class ImportResult:
    """What was imported. `scored` counts the steps with a score, from a model or from a file."""

    def __init__(
        self, out: Path, manifest: Manifest, files: list[FileRows], steps: pa.Table
    ) -> None:
        assert manifest.imported is not None
        self.out, self.manifest, self.origin, self.files = out, manifest, manifest.imported, files
        self.unused = [entry for file in files for entry in file.unused]
        self.kinds = dict(Counter(steps["kind"].to_pylist()).most_common())
        self.scored = len(steps) - min(steps[name].null_count for name in values.SCORES)
        codes, names = read_categories(Table(out, steps))
        counts = [] if codes is None else np.bincount(codes[codes >= 0]).tolist()
        self.categories = dict(zip(names, counts, strict=True))
        self._steps = steps

    def as_json(self) -> dict[str, Any]:
        details = ("filtered", "repaired", "remarks")
        return {
            "out": str(self.out),
            "steps": self.manifest.steps,
            "scored": self.scored,
            "kinds": self.kinds,
            "categories": self.categories,
            "accounts": {assignment.account: assignment.arm for assignment in self.manifest.plan},
            "files": [
                source.model_dump() | {name: getattr(file, name) for name in details}
                for source, file in zip(self.origin.sources, self.files, strict=True)
            ],
            "unused": [vars(entry) | {"file": str(entry.file)} for entry in self.unused],
            "notes": self.origin.notes,
        }

    def sentences(self) -> Iterator[str]:
        out, manifest = self.out, self.manifest
        for file in self.files[:_FILES_SHOWN]:
            yield f"{file.path}: a {file.shape} of {file.total:,} rows."
            taken = [o if o == t else f"{o}={t}" for o, t in file.columns.items()]
            yield f"  Columns: {', '.join(taken)}. Correct any with --map."
            if file.others:
                yield f"  Kept, but not analysed: {shorten(', '.join(file.others), 300)}."
            if file.repaired:
                yield f"  Rows whose mis-decoded text is repaired: {file.repaired:,}."
            yield from (f"  {remark}" for remark in file.remarks)
        if len(self.files) > _FILES_SHOWN:
            yield f"And {len(self.files) - _FILES_SHOWN:,} more files; --json describes them all."
        if self.unused:
            yield f"Left out, and all listed in {out / FILE_NAME}:"
            yield from (f"  {line}" for line in causes(self.unused))
        arms = Counter(assignment.arm for assignment in manifest.plan)
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in self.kinds.items())
        have = f"{self.scored:,} have a score"
        if self.categories:
            have = f"{sum(self.categories.values()):,} have a category" + f", and {have}" * bool(
                self.scored
            )
        yield f"Wrote {manifest.steps:,} steps ({kinds}) to {out}; {have}."
        sizes = ", ".join(f"{arm} {count:,}" for arm, count in arms.items())
        yield f"Accounts in each arm: {shorten(sizes, 300)}."
        if units := {assignment.unit for assignment in manifest.plan} - {None}:
            yield f"Independent units: {len(units):,}."
        yield from (f"Note: {note}" for note in self.origin.notes)
        if len(arms) > 1:
            yield (
                "Note: feedaudit did not assign these accounts to arms, and an analysis will say "
                "so."
            )
        if self.categories:
            named = ", ".join(f"{name} {count:,}" for name, count in self.categories.items())
            yield f"Steps in each category: {shorten(named, 300)}."
        if self.scored or self.categories:
            yield next_line("analyze", out)
        elif any(_texts(self._steps)):
            yield "Nothing is scored. To score the text, import with --topic."
        else:
            yield (
                "There is no text to score, so these steps can be exported but not analysed. If a "
                "column says what each post is about, import with --map category=NAME."
            )


def import_files(
    files: list[FileRows], out: Path, goal: Goal | None, classifier: Classifier, *, score: bool
) -> ImportResult:
    """Write `out` whole or not at all. Without `score`, any scores are the files' own."""
    first, pathways = files[0].path, arrange(files)
    used = Counter(row.file for pathway in pathways.values() for row in pathway.rows)
    unused = [entry for file in files for entry in file.unused]
    if not pathways:
        why = next(causes(unused), "none passes --where")
        raise InputError(f"{first}: no row can be used: {why}.")
    plan, campaign = plan_of(pathways), _campaign(first, out, pathways, goal, classifier)
    steps = steps_of(pathways.values(), plan)
    texts = _texts(steps)
    if score and not any(texts) and any(steps[n].null_count < len(steps) for n in values.SCORES):
        raise InputError(
            f"{first}: there is no text to score, and the table has scores of its own. Name "
            "the text's column with --map caption=NAME, or give --keep-scores if those scores "
            "measure your goal."
        )
    scoring: dict[str, Any] = {"models": {}, "hypotheses": {}, "recipe": {}}
    libraries = ["feedaudit", "pyarrow", "ftfy"]
    if score and any(texts):
        posts = zip(stored_posts(Table(first, steps).texts), texts, strict=True)
        scores, scoring = _score(campaign, [post if text else Post(None) for post, text in posts])
        steps = _with_scores(steps, scores)
        libraries += ["torch", "transformers"]
    origin = Imported(
        sources=[_source(file, used[file]) for file in files],
        goal_stated=goal is not None,
        notes=list(dict.fromkeys(_notes(files, used.total(), pathways))),
    )
    manifest = Manifest(
        kind="import",
        state="finished",
        simulated=any(steps["simulated"].to_pylist()),
        created=datetime.now(UTC),
        campaign=campaign,
        inventory=None,
        plan=plan,
        digest=study_digest(campaign, plan),
        seeds={},
        **scoring,
        versions={"python": platform.python_version()} | {n: version(n) for n in libraries},
        steps=len(steps),
        imported=origin,
    )
    with new_folder(out) as change:
        replace_steps(change, [steps])
        write_unused(change.draft, unused)
        manifest = close_seal(change, manifest, "imported")
    return ImportResult(out, manifest, files, steps)


def read_sources(
    paths: Sequence[Path], options: ReadOptions, accounts: Sequence[str], arms: Sequence[str]
) -> list[FileRows]:
    """`accounts` and `arms` are those of whole files: one each, one for all, or none."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("one file is named twice. Name each once.")
    given = {"account": accounts, "arm": arms}
    stated = {column: _for_each(column, names, paths) for column, names in given.items()}
    files = [_file_rows(path, options) for path in paths]
    for number, file in enumerate(files):
        for column, names in stated.items():
            if names and column in file.cells:
                raise InputError(
                    f"--{column}: {file.path} has a column for that, {file.columns[column]}. "
                    f"To ignore it, add --map {column}="
                )
            if names:
                file.cells[column] = [names[number]] * len(file.table)
        if "account" not in file.cells:
            # Not the file's name, which may be a person's.
            account = f"account-{number + 1:0{len(str(len(paths)))}}"
            file.cells["account"] = [account] * len(file.table)
            file.remarks.append(f"It names no account, so its rows are those of {account}.")
    return files


def _file_rows(path: Path, options: ReadOptions) -> FileRows:
    # The refusal is raised outside the handler, whose traceback holds all that was read.
    with suppress(MemoryError):
        return FileRows(path, options)
    raise InputError(
        f"{path}: what it holds is over the limit of the memory here. Split it into smaller "
        "files, or import it on a machine with more memory."
    )


def _for_each(flag: str, names: Sequence[str], paths: Sequence[Path]) -> list[str]:
    if len(names) not in (0, 1, len(paths)):
        raise InputError(
            f"--{flag} is given {len(names)} times for {len(paths)} files. Give it once, or once "
            "for each file in their order."
        )
    try:
        checked = [values.name(name.strip()) for name in names]
    except ValueError as error:
        raise InputError(f"--{flag} {error}.") from error
    if not all(checked):
        raise InputError(f"--{flag} is empty.")
    return checked * len(paths) if len(checked) == 1 else checked


def _campaign(
    first: Path,
    out: Path,
    pathways: dict[str, AccountRows],
    goal: Goal | None,
    classifier: Classifier,
) -> Campaign:
    """It holds the goal and the phases' lengths. Its policies and timings stand for nothing."""
    schedule = schedule_of(pathways)
    if schedule is None:
        raise InputError(
            f"{first}: no row has the phase 'drive'. Use the names {', '.join(PHASES)}, or give "
            "--map phase= to take every row for the drive."
        )
    until = {"drive": {"at_least": schedule.horizon}} if schedule.stops_early else {}
    arms = Counter(pathway.labels["arm"] for pathway in pathways.values())
    scores = {name for p in pathways.values() for name in p.rows[0].file.cells} & {*values.SCORES}
    window = default_window(len(arms), [pathway.steps for pathway in pathways.values()])
    unasked = Goal(sentiment="negative") if scores == {"sentiment"} else Goal(topic="the topic")
    try:
        return Campaign.model_validate(
            {
                "name": shorten(" ".join(out.resolve().name.split()), 200),
                "seed": 0,
                "goal": goal or unasked,
                "accounts_per_arm": max(arms.values()),
                "phases": [
                    {"name": name, "steps": steps, "until": until.get(name)}
                    for name, steps in schedule.lengths.items()
                    # A campaign's search needs its queries, and nobody declared any here.
                    if not PHASE_KINDS[name].searches
                ],
                "arms": {arm: {"policy": "control"} for arm in sorted(arms)},
                "classifier": classifier,
                "analysis": {"window": window},
            }
        )
    except ValidationError as error:
        fault = error.errors()[0]
        cause = fault.get("ctx", {}).get("error") or f"{fault['loc'][-1]}: {fault['msg']}."
        raise InputError(
            f"{first}: these steps do not make a study: {cause} A step must count the items shown, "
            "one by one; --map step= numbers the rows afresh, and --map phase= ignores phases."
        ) from error


def _texts(steps: pa.Table) -> list[str]:
    """What there is to score in each step. Ads and cards are never scored."""
    if all(steps[name].null_count == len(steps) for name in SCORED_TEXTS):
        return [""] * len(steps)
    texts = map(fullest_text, *(steps[name].to_pylist() for name in SCORED_TEXTS))
    kinds = steps["kind"].to_pylist()
    return [text if kind in POSTS else "" for text, kind in zip(texts, kinds, strict=True)]


def _score(campaign: Campaign, posts: list[Post]) -> tuple[list[Scores], dict[str, Any]]:
    """The scores, and the manifest's record of the models, hypotheses and recipe."""
    with (
        progress() as display,
        local_pool(campaign.classifier, campaign.goal.topic, display) as pool,
    ):
        scores = ask_all(pool.score, posts, display)
    models = {role: Model(name=c.name, revision=c.revision) for role, c in pool.checkpoints.items()}
    record = recipe_record(campaign)
    record["recipe"]["precision"] = pool.recipe.precision
    return scores, record | {"models": models}


def _with_scores(steps: pa.Table, scores: Sequence[Scores]) -> pa.Table:
    for name in ("topic", "sentiment", "language", "scored_by"):
        steps = with_column(steps, name, [getattr(score, name) for score in scores])
    dimensions = [sorted((score.dimensions or {}).items()) or None for score in scores]
    return with_column(steps, "dimensions", dimensions)


def _notes(files: Sequence[FileRows], used: int, pathways: dict[str, AccountRows]) -> Iterator[str]:
    """They travel with exports, so they quote no file's name and no cell."""
    has_units = any(pathway.labels["unit"] for pathway in pathways.values())
    for file in files:
        yield from file.notes
        if file.joins("account") and not has_units:
            yield (
                f"Each account is made from {file.columns['account']}, and counts as independent. "
                "Accounts that share a value of one of those columns, such as a phone, may not be. "
                "If so, import with --map unit=COLUMN."
            )
        if not file.cells.keys() & {"step", "time"}:
            yield "The rows had no step or time, so the file's order is taken for the feed's."
        if not file.cells.keys() & {"kind", "is_ad"}:
            yield "The rows did not mark ads, so any ads count as posts."
    total, filtered = sum(file.total for file in files), sum(file.filtered for file in files)
    if filtered:
        columns = " and ".join(files[0].options.where)
        yield f"A filter on {columns} left out {filtered:,} of {total:,} rows at import."
    if lost := total - filtered - used:
        yield f"{lost:,} of {total:,} rows could not be imported."
    if repeats := sum(pathway.repeats for pathway in pathways.values()):
        yield f"Rows that repeat an earlier one, kept since they may be real views: {repeats:,}."


def _source(file: FileRows, used: int) -> Source:
    return Source(
        name=file.path.name.encode(errors="replace").decode(),
        sha256=checksum(file.path) if file.path.is_file() else None,
        shape=file.shape,
        rows=file.total,
        used=used,
        left_out=rows_by_cause(file.unused, file.filtered),
        columns=file.columns,
        other_columns=list(file.others),
        has_ads=file.has_ads,
    )
