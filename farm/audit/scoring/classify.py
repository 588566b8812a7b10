"""Scoring tables and media files that no run collected."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from classifiers import MediaError
from classifiers.local import LocalPool, in_order
from classifiers.senses import PICTURE, SENSES, SPEECH
from farm.audit.scoring.models import ask_all, local_pool
from farm.audit.scoring.sources import (
    Entry,
    Selection,
    check_destination,
    read_inputs,
    write_result,
)
from farm.base.progress import Display
from farm.config.classifier import Classifier

_FILES_AHEAD = 128


@dataclass(frozen=True, kw_only=True)
class Summary:
    """What `classify` did. `passing` counts the rows over 0.5 in each score."""

    out: str
    rows: int
    scored: int
    empty: int
    failed: int
    pictures: int
    passing: dict[str, int]
    languages: dict[str, int]
    warning: str | None
    device: str
    models: dict[str, dict[str, str]]
    recipe: dict[str, Any]


def classify_files(
    paths: Sequence[Path],
    out: Path,
    *,
    selection: Selection,
    topic: str | None,
    classifier: Classifier,
    display: Display,
) -> Summary:
    """Each batch goes to the cache, so a second call takes up where an interrupted one stopped."""
    inputs = read_inputs(paths, selection)
    check_destination(out, paths)
    entries = inputs.entries
    senses = [
        name
        for name, sense in SENSES.items()
        if name in (SPEECH.name, *selection.senses)
        and any(sense.captures in entry.files or name in entry.readings for entry in entries)
    ]
    with local_pool(classifier, topic, display, senses=senses) as pool:
        read_media(pool, entries, senses, display)
        scores = ask_all(pool.score, [entry.post for entry in entries], display)
    numbers = {"topic": [s.topic for s in scores], "sentiment": [s.sentiment for s in scores]}
    for name in classifier.dimensions:
        numbers[name] = [s.dimensions[name] if s.dimensions else None for s in scores]
    worded = [SENSES[name] for name in senses if name != PICTURE.name]
    texts = {sense.column: [e.readings.get(sense.name) for e in entries] for sense in worded}
    notes = {
        "language": [s.language for s in scores],
        "scored_by": [s.scored_by for s in scores],
        "error": [entry.error for entry in entries],
    }
    added = {name: pa.array(column, pa.string()) for name, column in texts.items()}
    added |= {name: pa.array(column, pa.float64()) for name, column in numbers.items()}
    added |= {name: pa.array(column, pa.string()) for name, column in notes.items()}
    write_result(out, inputs.columns, added)

    scored, failed = (sum(map(bool, notes[name])) for name in ("scored_by", "error"))
    return Summary(
        out=str(out),
        rows=len(entries),
        scored=scored,
        empty=len(entries) - scored - failed,
        failed=failed,
        pictures=sum(bool(entry.post.picture) for entry in entries),
        passing={
            name: sum(score is not None and score > 0.5 for score in numbers[name])
            for name in pool.recipe.dimensions
        },
        languages=dict(Counter(filter(None, notes["language"])).most_common()),
        warning=classifier.language_warning(notes["language"]),
        device=pool.device,
        models={r: {"name": c.name, "revision": c.revision} for r, c in pool.checkpoints.items()},
        recipe=pool.recipe.model_dump(mode="json"),
    )


def read_media(
    pool: LocalPool, entries: Sequence[Entry], senses: Sequence[str], display: Display
) -> None:
    """Give each entry what these senses make of its files, or its error."""
    for sense in senses:
        files = [(entry, entry.files.get(SENSES[sense].captures)) for entry in entries]
        waiting = [(entry, file) for entry, file in files if file and not entry.error]
        display.stage(f"Reading {sense.replace('_', ' ')} from {len(waiting):,} files")
        calls = in_order(partial(pool.read, sense), [f for _, f in waiting], ahead=_FILES_AHEAD)
        for done, ((entry, _), call) in enumerate(zip(waiting, calls, strict=True), 1):
            try:
                entry.readings[sense] = call.result()
            except MediaError as error:
                entry.error = str(error)
            display.items("Files", done, len(waiting))
