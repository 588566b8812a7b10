"""A run's items for validation, with the labels from its sheets."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from farm.audit.labels import store
from farm.audit.labels.answers import read_sheets
from farm.audit.labels.correction import RunLabels
from farm.audit.labels.groupings import spelt_alike
from farm.audit.labels.items import Items
from farm.audit.labels.posts import intact_study, window_posts
from farm.audit.labels.sampling import code_rows, read_sample
from farm.audit.labels.store import Answers, Label
from farm.base.errors import InputError, shorten
from farm.base.inputs.header import fold
from farm.base.inputs.table import read_table
from farm.store.manifest import Manifest
from stats.bias import FEWEST_AUTHORS

_COLUMNS = ("arm", "group", "author", "caption", "full_caption", "transcript", "sound", "language")


def run_items(
    path: Path,
    manifest: Manifest,
    sheets: Sequence[Path],
    *,
    creators: Path | None = None,
    groups: Sequence[str] = (),
    threshold: float | None = None,
    model_labelled: bool = False,
) -> Items:
    """Without `sheets`, the labels are the stored ones. This stores nothing."""
    sample = read_sample(path, manifest)
    if sample is None:
        raise InputError(f"{path}: it has no sample yet. Draw one with `feedaudit label`.")
    posts = window_posts(intact_study(path), manifest, (*_COLUMNS, "scored_by"))
    captions, texts = posts.captions(), posts.table.texts
    if sheets:
        shown = {code: captions[row] for code, row in code_rows(sample, posts).items()}
        given = [*read_sheets(sheets, shown, path), *_from_console(_earlier(path))]
        answers = Answers(model_labelled=model_labelled, labels=given)
    elif stored := store.read_answers(path):
        answers = stored
    else:
        raise InputError(f"{path}: it has no stored labels. Name the filled-in sheets after it.")
    labels, campaign = RunLabels(manifest, posts, sample, answers), manifest.campaign
    goal = campaign.agent_goal()
    return Items(
        ids=np.array(labels.codes),
        captions=captions,
        transcripts=texts("transcript"),
        sounds=texts("sound") if manifest.kind != "export" else [""] * len(posts),
        authors=texts("author"),
        languages=texts("language"),
        declared=_declared(creators, groups, texts("author"), path) if creators else {},
        audiences={"arm": texts("arm"), "account group": texts("group")},
        scores=posts.scores,
        scored_by=texts("scored_by"),
        pictures=bool(campaign.frame_senses),
        labels=answers.labels,
        weigh=labels.weights,
        goal=replace(goal, threshold=threshold or goal.threshold),
        topic=campaign.goal.topic,
        classifier=None if manifest.imported and not manifest.models else campaign.classifier,
        model_labelled=answers.model_labelled,
        simulated=manifest.simulated,
        notes=labels.notes,
    )


def keep_labels(path: Path, items: Items) -> int:
    """Store sheets' labels in place of earlier sheets'. Returns how many items lost theirs."""
    with store.lock(path):
        earlier = _earlier(path)
        # Someone may have answered in the console since the items were read.
        labels = [label for label in items.labels if label.labeller < store.FIRST_IN_CONSOLE]
        labels += _from_console(earlier)
        answers = Answers(model_labelled=items.model_labelled, labels=labels)
        if answers != earlier:
            _replace(path / store.FOLDER / store.ANSWERS, answers)
    before = {label.item for label in earlier.labels} if earlier else set()
    return len(before - {label.item for label in labels})


def _earlier(path: Path) -> Answers | None:
    """None also if they are damaged, since naming the sheets again is the cure for that."""
    try:
        return store.read_answers(path)
    except InputError:
        return None


def _from_console(answers: Answers | None) -> list[Label]:
    labels = answers.labels if answers else []
    return [label for label in labels if label.labeller >= store.FIRST_IN_CONSOLE]


def _replace(file: Path, answers: Answers) -> None:
    if file.exists():
        number = 1
        while (copy := file.parent / "replaced" / f"answers-{number}.json").exists():
            number += 1
        copy.parent.mkdir(exist_ok=True)
        copy.write_bytes(file.read_bytes())
    file.with_name(store.VALIDATION).unlink(missing_ok=True)
    store.write_stored(file, answers)


def _declared(
    creators: Path, groups: Sequence[str], authors: Sequence[str], run: Path
) -> dict[str, Sequence[str]]:
    columns = [fold(group) for group in groups] or ["group"]
    table = read_table(creators, required=["author", *columns])
    names, served = [_handle(name) for name in table.texts("author")], set(map(_handle, authors))
    served.discard("")
    if not served & set(names):
        raise InputError(f"{creators}: none of its authors is in the analysed steps of {run}.")
    declared: dict[str, Sequence[str]] = {}
    for column in columns:
        group: dict[str, str] = {}
        values = spelt_alike(table.texts(column)).tolist()
        for row, (name, value) in enumerate(zip(names, values, strict=True)):
            if value and group.setdefault(name, value) != value:
                raise table.error(row, f"author '{shorten(name)}' has another {column} further up.")
        # The result travels with an export, where a group of one would name its member.
        sizes = Counter(group[name] for name in served & group.keys())
        shown = {
            name: value if sizes[value] >= FEWEST_AUTHORS else "(small groups)"
            for name, value in group.items()
            if name in served
        }
        declared[column] = [shown.get(_handle(author), "") for author in authors]
    return declared


def _handle(author: str) -> str:
    return author.removeprefix("@").casefold()
