"""Other tools' logs as a folder that can be analysed, labelled and exported."""

import platform
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pyarrow as pa
from pydantic import ValidationError

from classifiers.cleaning import fullest_text
from classifiers.recipe import Scores
from farm.base.errors import InputError, shorten
from farm.config.campaign import Campaign
from farm.config.classifier import Classifier
from farm.config.digest import study_digest
from farm.config.goals import Goal
from farm.config.items import POSTS
from farm.config.phases import PHASE_KINDS, PHASES
from farm.exchange.importing import values
from farm.exchange.importing.accounts import Sequenced, arrange, plan_of, schedule_of, steps_of
from farm.exchange.importing.rejected import Rejected, causes, write_unused
from farm.exchange.importing.rows import FileRows, Reading
from farm.store.columns import SCORED_TEXTS, STEPS
from farm.store.folder import RunFolder, check_unused, new_folder
from farm.store.manifest import Imported, Manifest, Model, Source
from farm.store.parts import replace_steps
from farm.store.seal import checksum, close_seal


@dataclass(frozen=True, kw_only=True)
class Scored:
    """An import's scores, their models, and a `record` of the manifest's hypotheses and recipe."""

    scores: Sequence[Scores]
    models: dict[str, Model]
    record: dict[str, Any]


Scorer = Callable[[Campaign, Sequence[str], Sequence[str | None]], Scored]
"""Scores texts for a campaign, given each one's sound."""


@dataclass(frozen=True, kw_only=True)
class ImportRequest:
    """How to import. `accounts` and `arms` are those of whole files: one each, or one for all."""

    reading: Reading = field(default_factory=Reading)
    accounts: Sequence[str] = ()
    arms: Sequence[str] = ()
    goal: Goal | None = None
    classifier: Classifier = field(default_factory=Classifier)


@dataclass(frozen=True, kw_only=True)
class ImportResult:
    """What was imported. `scored` counts the steps with a score, from a model or from a file."""

    manifest: Manifest
    intakes: list[FileRows]
    unused: list[Rejected]
    kinds: dict[str, int]
    scored: int
    has_text: bool
    notes: list[str]


def import_files(
    paths: Sequence[Path], out: Path, request: ImportRequest, score: Scorer | None = None
) -> ImportResult:
    """Write `out` whole or not at all. Without `score`, any scores are the files' own."""
    check_unused(out)
    intakes = _read(paths, request)
    pathways = arrange(intakes)
    used = Counter(row.intake for pathway in pathways.values() for row in pathway.rows)
    unused = [entry for intake in intakes for entry in intake.unused]
    if not pathways:
        why = next(causes(unused), "none passes --where")
        raise InputError(f"{paths[0]}: no row can be used: {why}.")
    plan, campaign = plan_of(pathways), _campaign(paths[0], out, pathways, request)
    steps = pa.concat_tables(map(steps_of, pathways.values(), plan))
    texts = _texts(steps)
    scored = Scored(scores=[], models={}, record={"hypotheses": {}, "recipe": {}})
    if score and not any(texts) and any(steps[n].null_count < len(steps) for n in values.SCORES):
        raise InputError(
            f"{paths[0]}: there is no text to score, and the table has scores of its own. Name "
            "the text's column with --map caption=NAME, or give --keep-scores if those scores "
            "measure your goal."
        )
    if score and any(texts):
        sounds = [
            s if text else None for text, s in zip(texts, steps["sound"].to_pylist(), strict=True)
        ]
        scored = score(campaign, texts, sounds)
        steps = _with_scores(steps, scored.scores)
    notes = list(dict.fromkeys(_notes(intakes, used, request)))
    if repeats := sum(pathway.repeats for pathway in pathways.values()):
        notes.append(
            f"Rows that repeat an earlier one, kept since they may be real views: {repeats:,}."
        )
    libraries = [
        "feedaudit",
        "pyarrow",
        "ftfy",
        *(("torch", "transformers") if scored.models else ()),
    ]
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
        models=scored.models,
        **scored.record,
        versions={"python": platform.python_version()} | {n: version(n) for n in libraries},
        steps=len(steps),
        imported=Imported(
            sources=[_source(i, used[i]) for i in intakes],
            goal_stated=request.goal is not None,
            notes=notes,
        ),
    )
    with new_folder(out) as draft:
        replace_steps(RunFolder(draft), [steps])
        write_unused(draft, unused)
        manifest = close_seal(RunFolder(draft), manifest, "imported")
    return ImportResult(
        manifest=manifest,
        intakes=intakes,
        unused=unused,
        kinds=dict(Counter(steps["kind"].to_pylist()).most_common()),
        scored=len(steps) - min(steps[name].null_count for name in values.SCORES),
        has_text=any(texts),
        notes=notes,
    )


def _read(paths: Sequence[Path], request: ImportRequest) -> list[FileRows]:
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("one file is named twice. Name each once.")
    stated = {
        "account": _for_each("account", request.accounts, paths),
        "arm": _for_each("arm", request.arms, paths),
    }
    intakes = [_file_rows(path, request.reading) for path in paths]
    for number, intake in enumerate(intakes):
        for column, names in stated.items():
            if names and column in intake.cells:
                raise InputError(
                    f"--{column}: {intake.path} has a column for that, {intake.columns[column]}. "
                    f"To ignore it, add --map {column}="
                )
            if names:
                intake.cells[column] = [names[number]] * len(intake.table)
        if "account" not in intake.cells:
            # Not the file's name, which may be a person's.
            account = f"account-{number + 1:0{len(str(len(paths)))}}"
            intake.cells["account"] = [account] * len(intake.table)
            intake.remarks.append(f"It names no account, so its rows are those of {account}.")
    return intakes


def _file_rows(path: Path, reading: Reading) -> FileRows:
    # The refusal is raised outside the handler, whose traceback holds all that was read.
    with suppress(MemoryError):
        return FileRows(path, reading)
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
    first: Path, out: Path, pathways: dict[str, Sequenced], request: ImportRequest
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
    scores = {name for p in pathways.values() for name in p.rows[0].intake.cells} & {*values.SCORES}
    unasked = Goal(sentiment="negative") if scores == {"sentiment"} else Goal(topic="the topic")
    try:
        return Campaign.model_validate(
            {
                "name": shorten(" ".join(out.resolve().name.split()), 200),
                "seed": 0,
                "goal": request.goal or unasked,
                "accounts_per_arm": max(arms.values()),
                "phases": [
                    {"name": name, "steps": steps, "until": until.get(name)}
                    for name, steps in schedule.lengths.items()
                    # A campaign's search needs its queries, and nobody declared any here.
                    if not PHASE_KINDS[name].searches
                ],
                "arms": {arm: {"policy": "control"} for arm in sorted(arms)},
                "classifier": request.classifier,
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
    texts = map(fullest_text, *(steps[name].to_pylist() for name in SCORED_TEXTS))
    kinds = steps["kind"].to_pylist()
    return [text if kind in POSTS else "" for text, kind in zip(texts, kinds, strict=True)]


def _with_scores(steps: pa.Table, scores: Sequence[Scores]) -> pa.Table:
    columns = {
        name: [getattr(score, name) for score in scores]
        for name in ("topic", "sentiment", "language", "scored_by")
    }
    columns["dimensions"] = [sorted((score.dimensions or {}).items()) or None for score in scores]
    for name, column in columns.items():
        kind = STEPS.field(name)
        steps = steps.set_column(STEPS.get_field_index(name), kind, pa.array(column, kind.type))
    return steps


def _notes(
    intakes: Sequence[FileRows], used: Counter[FileRows], request: ImportRequest
) -> Iterator[str]:
    """They travel with exports, so they quote no file's name and no cell."""
    for intake in intakes:
        yield from intake.notes
        if not intake.cells.keys() & {"step", "time"}:
            yield "The rows had no step or time, so the file's order is taken for the feed's."
        if not intake.cells.keys() & {"kind", "is_ad"}:
            yield "The rows did not mark ads, so any ads count as posts."
    total, filtered = (sum(getattr(i, name) for i in intakes) for name in ("total", "filtered"))
    if filtered:
        columns = " and ".join(request.reading.where)
        yield f"A filter on {columns} left out {filtered:,} of {total:,} rows at import."
    if lost := total - filtered - used.total():
        yield f"{lost:,} of {total:,} rows could not be imported."


def _source(intake: FileRows, used: int) -> Source:
    return Source(
        name=intake.path.name.encode(errors="replace").decode(),
        sha256=checksum(intake.path) if intake.path.is_file() else None,
        shape=intake.shape,
        rows=intake.total,
        used=used,
        columns=intake.columns,
    )
