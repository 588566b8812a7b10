"""Bringing in other tools' logs: `import_`."""

import shlex
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Unpack

from farm.base.errors import InputError, shorten, suggest
from farm.ui.api.parameters import AnyPath, Help, Paths, Words
from farm.ui.api.result import Result
from farm.ui.api.scoring import ClassifierOptions, choose_classifier

if TYPE_CHECKING:
    from farm.exchange.importing.import_files import ImportResult

_Reads, _Scores = partial(Help, panel="Reading"), partial(Help, panel="Scoring")
_SENTIMENTS = ("negative", "positive")
_FILES_SHOWN = 10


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
    from farm.config.goals import Goal
    from farm.exchange.importing.import_files import import_files, read_sources
    from farm.exchange.importing.mapping import ReadOptions
    from farm.store.folder import check_unused

    topic, classifier, declared = choose_classifier(topic, options)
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
    return Result(title, _as_json(out, outcome), _sentences(out, outcome))


def _as_json(out: Path, outcome: "ImportResult") -> dict[str, Any]:
    manifest = outcome.manifest
    details = ("filtered", "repaired", "ignored", "remarks")
    return {
        "out": str(out),
        "steps": manifest.steps,
        "scored": outcome.scored,
        "kinds": outcome.kinds,
        "accounts": {assignment.account: assignment.arm for assignment in manifest.plan},
        "files": [
            source.model_dump() | {name: getattr(file, name) for name in details}
            for source, file in zip(outcome.origin.sources, outcome.files, strict=True)
        ],
        "unused": [vars(entry) | {"file": str(entry.file)} for entry in outcome.unused],
        "notes": outcome.origin.notes,
    }


def _sentences(out: Path, outcome: "ImportResult") -> Iterator[str]:
    from farm.exchange.importing.source_file import FILE_NAME, causes

    manifest = outcome.manifest
    for file in outcome.files[:_FILES_SHOWN]:
        yield f"{file.path}: a {file.shape} of {file.total:,} rows."
        taken = [o if o == t else f"{o}={t}" for o, t in file.columns.items()]
        yield f"  Columns: {', '.join(taken)}. Correct any with --map."
        if file.ignored:
            yield f"  Not taken: {shorten(', '.join(file.ignored), 300)}."
        if file.repaired:
            yield f"  Rows whose mis-decoded text is repaired: {file.repaired:,}."
        yield from (f"  {remark}" for remark in file.remarks)
    if len(outcome.files) > _FILES_SHOWN:
        yield f"And {len(outcome.files) - _FILES_SHOWN:,} more files; --json describes them all."
    if outcome.unused:
        yield f"Left out, and all listed in {out / FILE_NAME}:"
        yield from (f"  {line}" for line in causes(outcome.unused))
    arms = Counter(assignment.arm for assignment in manifest.plan)
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in outcome.kinds.items())
    yield f"Wrote {manifest.steps:,} steps ({kinds}) to {out}; {outcome.scored:,} have a score."
    yield f"Accounts in each arm: {shorten(', '.join(f'{a} {n:,}' for a, n in arms.items()), 300)}."
    yield from (f"Note: {note}" for note in outcome.origin.notes)
    if len(arms) > 1:
        yield "Note: feedaudit did not assign these accounts to arms, and an analysis will say so."
    if outcome.scored:
        yield f"Next: feedaudit analyze {shlex.quote(str(out))}"
    elif outcome.has_text:
        yield "Nothing is scored. To score the text, import with --topic."
    else:
        yield "There is no text to score, so these steps can be exported but not analysed."
