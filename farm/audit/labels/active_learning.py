"""`label --useful`: the posts from whose labels a detector would learn most.

They are no random sample, so their labels only ever teach. They are never stored with the run,
where they could enter its error rates or its corrected ratio.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from classifiers.cleaning import fullest_text
from classifiers.detector import post_key
from classifiers.senses import SENSES, Post
from farm.audit.labels import store
from farm.audit.labels.adding import SheetOptions, add_sheets
from farm.audit.labels.answers import FilledSheet, read_sheets
from farm.audit.labels.changing import StoredLabels
from farm.audit.labels.draw_sample import SampleRequest, blind_sheet
from farm.audit.labels.sampling import read_posts
from farm.audit.labels.sheet import Sheet
from farm.audit.labels.votes import truths
from farm.audit.scoring.models import ask_all, pool_for, stored_posts
from farm.base.errors import InputError
from farm.base.progress import progress
from farm.config import seeds
from farm.config.classifier import Classifier
from farm.store.columns import SCORED_TEXTS
from farm.store.manifest import Manifest
from stats.design import Flags, Floats

_COLUMNS = ("session_id", "item_id", *(sense.column for sense in SENSES.values()))
_PASSING, _DOUBTFUL = 0.4, 0.35
_NEARLY_ALL = 0.9


class DistinctPosts:
    """Each different post of a run's window: its code for sheets, first row and topic label.

    The labels are those stored with the run, and those in `sheets` of either kind.
    """

    def __init__(self, path: Path, manifest: Manifest, sheets: Sequence[Path] = ()) -> None:
        self.window = window = read_posts(path, manifest, *_COLUMNS)
        window.dataset.check_text()
        texts, run = window.table.texts, store.run_key(manifest)
        posts, words = stored_posts(texts), map(fullest_text, *map(texts, SCORED_TEXTS))
        # Two frames of one post differ, so the picture tells posts apart only if nothing else can.
        known_by = zip(texts("item_id"), texts("author"), words, posts, strict=True)
        looks = (
            item or (f"{author} {text}" if text else post.picture or "")
            for item, author, text, post in known_by
        )
        by_look = [store.item_code(run, "useful", look) for look in looks]
        # A sheet names a post by its step, since an erasure may change its words.
        steps = zip(texts("session_id"), window.step.tolist(), strict=True)
        by_step = [store.item_code(run, "useful", *step) for step in steps]
        kept = np.flatnonzero(~window.erased)
        self.rows = np.sort(kept[np.unique(np.array(by_look)[kept], return_index=True)[1]])
        self.codes = [by_step[row] for row in self.rows]
        self.posts = [posts[row] for row in self.rows]
        shown: dict[str, str | None] = {}
        ours: dict[str, str] = {}
        # Sheets that were drawn by an earlier release name it by its look.
        for codes in (window.codes(window.sample), by_step, by_look):
            shown |= window.captions(codes)
            ours |= {codes[row]: by_look[row] for row in kept}
        reader, self.notes = read_sheets(sheets, shown, path, store.read_codebooks(path, manifest))
        given = _with_stored(path, reader.sheets, erased=shown.keys() - ours.keys())
        labels = [x.model_copy(update={"item": ours[x.item]}) for x in given if x.item in ours]
        checked = {x.place for x in labels if x.source != "model" and x.answer != "unsure"}
        labels = [x for x in labels if x.source != "model" or x.place not in checked]
        self.labels = truths(labels, "on_topic", [by_look[row] for row in self.rows])
        self.model_labelled = bool(store.by_models(labels))
        self.scores = np.nan_to_num(window.scores["topic"][self.rows])
        drawn = window.drawn(sample) if (sample := window.sample) and sample.total else {}
        self._threshold = manifest.campaign.analysis.threshold
        by_post = {by_look[row]: one for row, one in drawn.items() if one.weight}
        self._drawn = [by_post.get(by_look[row]) for row in self.rows]

    def weights(self, labelled: Flags) -> Floats:
        """How many posts each labelled one stands for.

        That is its weight in the sample of posts to confirm, if nearly all of those have a label.
        Any other sample also goes by the scores, so there it stands for the posts nearest in rank.
        """
        weights = np.array([one.weight if one else 0.0 for one in self._drawn])
        if weights @ labelled > _NEARLY_ALL * weights.sum():
            # The random posts came from the window, and here stand for those outside it too.
            pairs = zip(self._drawn, self.scores > self._threshold, strict=True)
            band = np.array([int(one.band if one else flagged) for one, flagged in pairs])
            weights *= (np.bincount(band) / np.maximum(np.bincount(band, weights), 1))[band]
            return np.asarray(np.maximum(weights, 1) * labelled)
        ties = seeds.stream(0, "ties").random(len(labelled))
        order = np.lexsort((ties, self.scores))
        ranks = np.flatnonzero(labelled[order])
        weights[:] = 0
        weights[order[ranks]] = np.diff([-0.5, *(ranks[1:] + ranks[:-1]) / 2, len(order) - 0.5])
        return weights


def _with_stored(path: Path, sheets: Sequence[FilledSheet], erased: set[str]) -> list[store.Label]:
    """A sheet that is stored already gets no second vote. Nothing is saved."""
    stored = StoredLabels(path)
    try:
        add_sheets(stored, sheets, erased, SheetOptions())
    except InputError as error:
        raise InputError(f"{error} Those are options of `validate`, so run that first.") from None
    return stored.answers.labels


def most_useful(scores: Floats, free: Flags, count: int, rng: np.random.Generator) -> list[int]:
    """Some that pass, since on-topic posts are scarce; some near the threshold; and some of any.

    The last show what the scores overlook, and what an ordinary post is like.
    """
    rest = rng.permutation(np.flatnonzero(free))
    passing = rest[scores[rest] > 0.5][: round(_PASSING * count)]
    rest = rest[~np.isin(rest, passing)]
    nearest = np.argsort(np.abs(scores[rest] - 0.5), kind="stable")
    doubtful = rest[nearest[: round((_PASSING + _DOUBTFUL) * count) - len(passing)]]
    return [int(row) for row in (*passing, *doubtful, *rest[~np.isin(rest, doubtful)])][:count]


def useful_sheet(
    path: Path,
    manifest: Manifest,
    request: SampleRequest,
    count: int,
    classifier: Classifier | None,
) -> Sheet:
    """Chosen by the run's own scores, or by those of `classifier`'s detector."""
    topic = manifest.campaign.goal.topic
    if not topic or (manifest.imported and not manifest.imported.goal_stated):
        raise InputError(f"{path}: its goal has no topic, so there is no detector to teach.")
    run = DistinctPosts(path, manifest)
    scores, free = run.window.scores["topic"][run.rows], np.isnan(run.labels)
    if classifier:
        scores, taught = _by_detector(run.posts, topic, classifier)
        free &= ~taught
    rng = seeds.stream(manifest.campaign.seed, "useful", str(free.sum()))
    if not (chosen := most_useful(scores, free & np.isfinite(scores), count, rng)):
        raise InputError(f"{path}: every scored post in its window has a label already.")
    rows = {run.codes[at]: int(run.rows[at]) for at in chosen}
    return blind_sheet(run.window, rows, ("caption", "transcript"), ["on_topic"], request)


def _by_detector(posts: list[Post], topic: str, classifier: Classifier) -> tuple[Floats, Flags]:
    """Each post's score, and whether it taught the detector."""
    assert classifier.detector
    keys = {key for head in classifier.detector.heads.values() for key in head.held_out}
    classifier = classifier.without_other_scores()
    with progress() as display, pool_for(posts, classifier, topic, display) as pool:
        embedded = ask_all(pool.embed, posts, display)
        scores = ask_all(pool.score, posts, display)
    taught = [post_key(post.text, post.embeddings.get("picture")) in keys for post in embedded]
    return np.array([own.topic for own in scores], dtype=float), np.array(taught)
