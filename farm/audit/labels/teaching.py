"""`teach`: a detector fitted to the labelled posts of a table or a run, and its errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from classifiers import teaching
from classifiers.detector import ROLES, Detector, TaughtWith
from classifiers.senses import CAPTION, NAMES, PICTURE, Post
from classifiers.teaching import FEWEST_OF_A_CLASS, Feed, Taught
from farm.audit.labels.active_learning import DistinctPosts
from farm.audit.labels.answers import LabelReader, named_columns, usual_columns
from farm.audit.labels.votes import truths
from farm.audit.scoring.classify import Selection, read_inputs, read_media
from farm.audit.scoring.models import ask_all, local_pool, pool_for, score_texts
from farm.base.errors import InputError, shorten
from farm.base.inputs.header import fold
from farm.base.inputs.table import read_table
from farm.base.progress import progress
from farm.config import seeds
from farm.config.classifier import Classifier
from farm.config.codebook import WHO
from farm.config.digest import portable_model
from farm.store.manifest import read_manifest
from farm.store.outputs import OutputFile
from stats.design import Flags, Floats

_CREATORS, _IDS = ("creator", "author"), ("item", "item_id", "id")
# More would change little, and a picture takes a hundred times as long as a caption.
_MOST_UNLABELLED, _MOST_UNLABELLED_PICTURES = 5000, 300

# A table's labels are often picked by hand, so their share says nothing of a feed. A threshold that
# is too strict costs a common topic little, and one that is too loose ruins a rare one.
_RARE = 0.01
# A detector is kept if it ranks better in this share of resamples.
_CLEARLY = 0.9

# The stock recipe takes a third of a second over each.
_MOST_COMPARED = 500
_FEW = 20


@dataclass
class TrainingSet:
    """Posts, each with its label (1 for on topic, 0 for other, NaN for none) and any creator.

    A run's posts stand for its `feed`, and have the `scores` that a detector would replace.
    """

    source: Path
    posts: list[Post]
    labels: Floats
    creators: list[str]
    notes: list[str]
    model_labelled: bool = False
    feed: Feed | None = None
    scores: Floats | None = None


def table_training_set(
    path: Path,
    label_columns: Sequence[str],
    selection: Selection,
    topic: str,
    classifier: Classifier,
) -> TrainingSet:
    """Several label columns vote. A row with no answer, an unsure one or a tie is unlabelled."""
    named = named_columns("on_topic", label_columns)
    columns = named or usual_columns(["on_topic"])
    required, names = [column.name for column in named], [column.name for column in columns]
    optional = [*names, *_CREATORS, *WHO, *_IDS]
    table = read_table(path, required=required, optional=optional, everything=True, lenient=True)
    if not any(name in table for name in names):
        raise InputError(
            f"{path}: no column on_topic. Name the labels with --topic-label, as COLUMN or "
            "COLUMN=VALUE."
        )
    if clash := set(names) & set(map(fold, selection.columns)):
        raise InputError(f"--topic-label: {clash.pop()} cannot hold both the text and its labels.")
    # Several labellers' rows about one item are one post.
    joined = [name for name in _IDS if name in table and any(who in table for who in WHO)]
    given = table.texts(joined[0]) if joined else [""] * len(table)
    ids, reader = [item or table.place(row) for row, item in enumerate(given)], LabelReader()
    reader.add(table, columns, {row: (item, "both") for row, item in enumerate(ids)})
    labels = truths(reader.labels, "on_topic", ids)
    first = np.sort(np.unique(ids, return_index=True)[1])
    most = _MOST_UNLABELLED_PICTURES if selection.picture_column else None
    rows = first[_rows(path, votes := labels[first], most)].tolist()
    labels[first] = votes
    _, every = read_inputs([path], selection)
    entries = [every[row] for row in rows]
    if any(entry.files for entry in entries):
        embedder = _embedder(classifier)
        senses = selection.senses
        with progress() as display, local_pool(embedder, topic, display, senses=senses) as pool:
            read_media(pool, entries, senses, display)
    failed = [(row, entry.error) for row, entry in zip(rows, entries, strict=True) if entry.error]
    notes = [
        f"Rows that could not be read: {len(failed):,}. The first is {table.place(row)}: {error}."
        for row, error in failed[:1]
    ]
    creators = table.texts(next((name for name in _CREATORS if name in table), _CREATORS[0]))
    posts = [entry.post for entry in entries]
    return TrainingSet(path, posts, labels[rows], [creators[row] for row in rows], notes)


def run_training_set(path: Path, sheets: Sequence[Path], topic: str) -> TrainingSet:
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
    rows, authors = _rows(path, labels, None), run.window.texts("author")
    posts, creators = [run.posts[row] for row in rows], [authors[row] for row in run.rows[rows]]
    notes = ["SIMULATED: these posts are from a virtual lab."] if manifest.simulated else []
    labelled = np.isfinite(labels)
    # Only some of the unlabelled posts are read.
    size = np.where(labelled, 1, (~labelled).sum() / max((~labelled[rows]).sum(), 1))
    feed = Feed(size, run.weights(labelled) * (labels == 1)).part(rows)
    notes += run.notes
    return TrainingSet(
        path, posts, labels[rows], creators, notes, run.model_labelled, feed, run.scores[rows]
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


@dataclass(frozen=True, kw_only=True)
class Performance:
    """In the study's feed: the share of posts that pass, and how many of those are right."""

    passes: float
    recall: float
    precision: float
    average_precision: float

    @classmethod
    def of(cls, scores: Floats, feed: Feed) -> "Performance":
        """Scores pass above 0."""
        passing, found = float(feed.size @ (scores > 0)), float(feed.on_topic @ (scores > 0))
        return cls(
            passes=passing / float(feed.size.sum()),
            recall=found / float(feed.on_topic.sum()),
            precision=min(found / passing, 1) if passing else 0,
            average_precision=feed.average_precision(scores),
        )

    def line(self, name: str) -> str:
        return (
            f"  {name:13} passes {self.passes:.1%} of posts: recall {self.recall:.2f}, precision "
            f"{self.precision:.2f}; average precision {self.average_precision:.2f}"
        )


@dataclass(frozen=True, kw_only=True)
class TeachingResult:
    """What `teach` did. `out` is None if the detector was not kept.

    It is cross-validated on the same posts as `stock`, the scores that it `replaces`, in a feed
    with `base_rate` on topic. `better_in` is the share of resamples in which it ranks them better.
    """

    out: str | None
    topic: str
    on_topic_labels: int
    other_labels: int
    unlabelled: int
    senses: list[str]
    by_creator: bool
    base_rate: float
    detector: Performance
    replaces: str
    stock: Performance
    better_in: float
    notes: list[str]

    def sentences(self) -> list[str]:
        verdict = f"The detector ranks posts better in {self.better_in:.0%} of resamples"
        if self.better_in < _CLEARLY:
            verdict += f". It takes {_CLEARLY:.0%} to show that it is the better one"
        ending = (
            f"The detector is in {self.out}. Give it to `classify --detector`, or to a campaign "
            "as `classifier: {detector: FILE}`."
            if self.out
            else f"Nothing was written. Go on with the {self.replaces}, or label more posts."
        )
        return [
            f"Taught '{self.topic}' from {self.on_topic_labels:,} on-topic, "
            f"{self.other_labels:,} other and {self.unlabelled:,} unlabelled posts, by "
            f"{' and '.join(self.senses)}.",
            f"In a feed with {self.base_rate:.1%} on topic, where no post is scored by a fit that "
            "saw its label:",
            self.detector.line("detector"),
            self.stock.line(self.replaces),
            f"{verdict}.",
            "Its threshold was chosen on these posts, so its recall and precision may be a little "
            "too high.",
            *self.notes,
            ending,
        ]


def _embedder(classifier: Classifier) -> Classifier:
    update = {"mode": "similarity", "detector": None, "scorer": None}
    return classifier.without_other_scores().model_copy(update=update)


def teach_detector(
    given: TrainingSet,
    out: OutputFile,
    *,
    topic: str,
    classifier: Classifier,
    base_rate: float | None = None,
    keep: bool = False,
) -> TeachingResult:
    """`base_rate` is that of a table's study. With `keep`, a detector that is no better is kept."""
    current = classifier.without_other_scores()
    if current.recipe == "paper":
        raise InputError("a detector reads text as the standard recipe does, not as the paper's.")
    embedder = _embedder(classifier)
    with progress() as display, pool_for(given.posts, embedder, topic, display) as pool:
        posts = ask_all(pool.embed, given.posts, display)
        roles = {role for post in posts for role in post.embeddings}
        directions = {role: pool.topic_direction(role, topic).result() for role in roles}
    usable = np.array([bool(post.embeddings) for post in posts])
    labels, assumed = np.where(usable, given.labels, np.nan), base_rate or _RARE
    taught = teaching.teach(posts, labels, given.creators, directions, given.feed or assumed)
    rows = _compared(taught.held_out, labels)
    if len(set(labels[rows])) < 2:
        raise InputError(
            f"{given.source}: fewer than {FEWEST_OF_A_CLASS} posts of a class have both a label "
            "and words or a picture to learn from. Label more posts."
        )
    notes = [*given.notes, *_notes(given, taught, usable)]
    if given.feed and given.scores is not None:
        rows, replaces = list(range(len(posts))), "run's scores"
        feed, scores = given.feed, given.scores
    else:
        old = "old detector" if current.detector else "stock recipe"
        replaces = "scorer" if current.scorer else old
        feed = Feed.at(assumed, labels[rows], taught.weights[rows])
        asked = [given.posts[row] for row in rows]
        scores = np.array([own.topic or 0 for own in score_texts(asked, topic, current)])
        if base_rate is None:
            notes.append("If the topic is more common in your study's feed, give --base-rate.")
    # A post that no head can score never passes.
    held_out = np.nan_to_num(taught.held_out[rows], nan=-np.inf)
    ours = Performance.of(held_out, feed)
    better_in = feed.beats(held_out, scores, [given.creators[row] for row in rows])
    roles = {role for own in taught.heads for role in ROLES[own]}
    detector = Detector(
        topic=topic,
        on_topic_labels=int((labels == 1).sum()),
        other_labels=int((labels == 0).sum()),
        model_labelled=given.model_labelled,
        models={
            role: TaughtWith.of(own := pool.checkpoints[role], portable_model(own.name))
            for role in sorted(roles)
        },
        heads=taught.heads,
        passes=round(ours.passes, 6),
    )
    if keep := keep or better_in >= _CLEARLY:
        out.write_text(detector.text())
    return TeachingResult(
        out=str(out.path) if keep else None,
        topic=topic,
        on_topic_labels=detector.on_topic_labels,
        other_labels=detector.other_labels,
        unlabelled=int((usable & np.isnan(labels)).sum()),
        senses=_senses(given.posts, taught),
        by_creator=taught.by_creator,
        base_rate=float(feed.on_topic.sum() / feed.size.sum()),
        detector=ours,
        replaces=replaces,
        stock=Performance.of(scores - 0.5, feed),
        better_in=better_in,
        notes=notes,
    )


def _compared(held_out: Floats, labels: Floats) -> list[int]:
    rows = seeds.stream(0, "teach").permutation(np.flatnonzero(np.isfinite(held_out)))
    each = (rows[labels[rows] == answer][: _MOST_COMPARED // 2] for answer in (0, 1))
    return sorted(int(row) for own in each for row in own)


def _senses(posts: Sequence[Post], taught: Taught) -> list[str]:
    used = {PICTURE.name} if "picture" in taught.heads else set()
    for post in posts if "text" in taught.heads else ():
        used |= post.readings.keys() - {PICTURE.name} | ({CAPTION} if post.caption else set())
    return [sense for sense in NAMES if sense in used]


def _notes(given: TrainingSet, taught: Taught, usable: Flags) -> list[str]:
    notes = []
    if empty := int((np.isfinite(given.labels) & ~usable).sum()):
        notes.append(f"Labelled posts with no words and no picture, which are left out: {empty:,}.")
    if min((given.labels == answer).sum() for answer in (0, 1)) < _FEW:
        notes.append(f"A class has under {_FEW} labels, so these figures are rough. Label more.")
    if not taught.by_creator:
        notes.append(
            "The folds do not keep creators apart, since the labelled posts name none or too few. "
            "The detector may do worse on other creators."
        )
    if given.model_labelled:
        notes.append("The posts are model-labelled, so their labels have errors of their own.")
    return notes
