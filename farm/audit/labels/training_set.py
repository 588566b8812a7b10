"""The posts and labels that a detector is taught from: a table's, or a run's."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from classifiers.senses import Post
from classifiers.teaching import FEWEST_OF_A_CLASS
from farm.audit.labels.active_learning import DistinctPosts
from farm.audit.labels.answers import WHO, LabelReader, named_columns, usual_columns
from farm.audit.labels.votes import truths
from farm.audit.scoring.classify import read_media
from farm.audit.scoring.models import local_pool
from farm.audit.scoring.sources import Selection, read_inputs
from farm.base.errors import InputError, shorten
from farm.base.inputs.header import fold
from farm.base.inputs.table import read_table
from farm.base.progress import Display
from farm.config import seeds
from farm.config.classifier import Classifier
from farm.store.manifest import read_manifest
from stats.design import Floats

_CREATORS = ("creator", "author")
# More would change little, and a picture takes a hundred times as long as a caption.
_MOST_UNLABELLED, _MOST_UNLABELLED_PICTURES = 5000, 300


@dataclass(frozen=True, kw_only=True)
class TrainingSet:
    """Posts, each with its label (1 for on topic, 0 for other, NaN for none) and any creator."""

    source: Path
    posts: list[Post]
    labels: Floats
    creators: list[str]
    model_labelled: bool
    notes: list[str]


def table_training_set(
    path: Path,
    label_columns: Sequence[str],
    selection: Selection,
    *,
    topic: str,
    classifier: Classifier,
    model_labelled: bool,
    display: Display,
) -> TrainingSet:
    """Several label columns vote. A row with no answer, an unsure one or a tie is unlabelled."""
    named = named_columns("on_topic", label_columns)
    columns = named or usual_columns(["on_topic"])
    required, names = [column.name for column in named], [column.name for column in columns]
    optional = [*names, *_CREATORS, *WHO]
    table = read_table(path, required=required, optional=optional, everything=True, lenient=True)
    if not any(name in table for name in names):
        raise InputError(
            f"{path}: no column on_topic. Name the labels with --topic-label, as COLUMN or "
            "COLUMN=VALUE."
        )
    if clash := set(names) & set(map(fold, selection.columns)):
        raise InputError(f"--topic-label: {clash.pop()} cannot hold both the text and its labels.")
    ids, reader = list(map(str, range(len(table)))), LabelReader()
    reader.add(table, columns, {row: (item, "both") for row, item in enumerate(ids)})
    labels = truths(reader.labels, "on_topic", ids)
    rows = _rows(path, labels, _MOST_UNLABELLED_PICTURES if selection.picture_column else None)
    every = read_inputs([path], selection).entries
    entries = [every[row] for row in rows]
    if any(entry.files for entry in entries):
        embedder = classifier.without_other_scores().model_copy(update={"mode": "similarity"})
        with local_pool(embedder, topic, display, senses=selection.senses) as pool:
            read_media(pool, entries, selection.senses, display)
    failed = [(row, entry.error) for row, entry in zip(rows, entries, strict=True) if entry.error]
    notes = [
        f"Rows that could not be read: {len(failed):,}. The first is {table.place(row)}: {error}."
        for row, error in failed[:1]
    ]
    creators = table.texts(next((name for name in _CREATORS if name in table), _CREATORS[0]))
    return TrainingSet(
        source=path,
        posts=[entry.post for entry in entries],
        labels=labels[rows],
        creators=[creators[row] for row in rows],
        model_labelled=model_labelled,
        notes=notes,
    )


def run_training_set(
    path: Path, sheets: Sequence[Path], *, topic: str, model_labelled: bool
) -> TrainingSet:
    """From the labels stored with the run, and from `sheets` of its sample or of useful posts."""
    manifest = read_manifest(path)
    if topic.casefold() != (asked := manifest.campaign.goal.topic or "").casefold():
        raise InputError(
            f"{path}: its labels answer for '{shorten(asked)}', not '{shorten(topic)}'. To teach "
            "another topic, export its steps as CSV and add a column of labels."
        )
    run = DistinctPosts(path, manifest, sheets)
    if np.isnan(labels := run.labels).all():
        raise InputError(
            f"{path}: no post has a label. Draw some with `feedaudit label`, and name the "
            "filled-in sheets after the run."
        )
    rows, creators = _rows(path, labels, None), run.window.texts("author")
    return TrainingSet(
        source=path,
        posts=[run.posts[row] for row in rows],
        labels=labels[rows],
        creators=[creators[row] for row in run.rows[rows]],
        model_labelled=model_labelled or run.model_labelled,
        notes=["SIMULATED: these posts are from a virtual lab."] if manifest.simulated else [],
    )


def _rows(path: Path, labels: Floats, most_unlabelled: int | None) -> list[int]:
    """All labelled rows, and a random sample of the others. Ties lose their label."""
    labels[labels == 0.5] = np.nan
    yes, no = ((labels == answer).sum() for answer in (1, 0))
    if min(yes, no) < FEWEST_OF_A_CLASS:
        raise InputError(
            f"{path}: {yes:,} posts are labelled on topic and {no:,} not. A detector needs labels "
            f"of both classes, at least {FEWEST_OF_A_CLASS} of each, and does well from about 150."
        )
    others = seeds.stream(0, "unlabelled").permutation(np.flatnonzero(np.isnan(labels)))
    rows = [*np.flatnonzero(np.isfinite(labels)), *others[: most_unlabelled or _MOST_UNLABELLED]]
    return sorted(map(int, rows))
