"""Bringing in other tools' logs: `import_`."""

from functools import partial
from typing import Annotated, Unpack

from farm.base.errors import InputError, shorten, suggest
from farm.ui.api.parameters import AnyPath, Help, Paths, Words
from farm.ui.api.result import Result
from farm.ui.api.scoring import ClassifierOptions

_Reads, _Scores = partial(Help, panel="Reading"), partial(Help, panel="Scoring")
_SENTIMENTS = ("negative", "positive")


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
    return Result(title, outcome.as_json(), outcome.sentences())
