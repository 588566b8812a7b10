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
from farm.display import Display
from farm.scoring.models import Post, ask_all, local_pool
from farm.scoring.sources import Entry, check_destination, read_collection, write_result
from farm.study.classifier import Classifier

_CLIPS_AHEAD = 128


@dataclass(frozen=True, kw_only=True)
class Summary:
    """`passing` counts the rows over 0.5 in each score."""

    out: str
    rows: int
    scored: int
    empty: int
    failed: int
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
    columns: Sequence[str],
    topic: str | None,
    classifier: Classifier,
    display: Display,
) -> Summary:
    """Each batch goes to the cache, so a second call takes up where an interrupted one stopped."""
    collection = read_collection(paths, columns)
    check_destination(out, paths)
    entries = collection.entries
    clips = [entry for entry in entries if entry.media]
    with local_pool(classifier, topic, display, senses=["speech"] if clips else []) as pool:
        if clips:
            _transcribe(pool, clips, display)
        scores = ask_all(pool.score, [Post(e.text, e.sound) for e in entries], display)
    numbers = {"topic": [s.topic for s in scores], "sentiment": [s.sentiment for s in scores]}
    for name in classifier.dimensions:
        numbers[name] = [s.dimensions[name] if s.dimensions else None for s in scores]
    transcripts = {"transcript": [e.text if e.media else None for e in entries]} if clips else {}
    notes = {
        "language": [s.language for s in scores],
        "scored_by": [s.scored_by for s in scores],
        "error": [entry.error for entry in entries],
    }
    added = {name: pa.array(column, pa.string()) for name, column in transcripts.items()}
    added |= {name: pa.array(column, pa.float64()) for name, column in numbers.items()}
    added |= {name: pa.array(column, pa.string()) for name, column in notes.items()}
    write_result(out, collection.columns, added)

    scored, failed = (sum(map(bool, notes[name])) for name in ("scored_by", "error"))
    return Summary(
        out=str(out),
        rows=len(entries),
        scored=scored,
        empty=len(entries) - scored - failed,
        failed=failed,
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


def _transcribe(pool: LocalPool, clips: list[Entry], display: Display) -> None:
    display.stage(f"Transcribing on the {pool.device.upper()}")
    calls = in_order(
        partial(pool.read, "speech"), [c.media for c in clips if c.media], ahead=_CLIPS_AHEAD
    )
    for done, (clip, call) in enumerate(zip(clips, calls, strict=True), 1):
        try:
            clip.text = call.result()
        except MediaError as error:
            clip.error = str(error)
        display.items("Files", done, len(clips))
