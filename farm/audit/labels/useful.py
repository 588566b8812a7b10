"""`label --useful`: the posts from whose labels a detector would learn most.

They are no random sample, so their labels only ever teach. They are never stored with the run,
where they could enter its error rates or its corrected ratio.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from classifiers.cleaning import fullest_text
from classifiers.detector import post_key
from classifiers.senses import SENSES, Post
from farm.audit.labels import sampling, store
from farm.audit.labels.codebook import codebook
from farm.audit.labels.drawing import SampleRequest, screenshots
from farm.audit.labels.posts import intact_study, window_posts
from farm.audit.labels.sheet import Row, Sheet, check_free, write_sheet
from farm.audit.labels.store import Label
from farm.audit.labels.votes import truths
from farm.audit.scoring.models import (
    ask_all,
    local_pool,
    senses_to_score,
    stored_columns,
    stored_posts,
)
from farm.base import files
from farm.base.errors import InputError
from farm.base.progress import Display
from farm.config import seeds
from farm.config.classifier import Classifier
from farm.store.columns import SCORED_TEXTS
from farm.store.manifest import Manifest, read_manifest
from stats.design import Flags, Floats

_COLUMNS = ("session_id", "item_id", "author", *stored_columns(SENSES.values()))
_PASSING, _DOUBTFUL = 0.4, 0.35


class RunPosts:
    """The distinct posts of a run's analysed window, each with a code for sheets."""

    def __init__(self, path: Path, manifest: Manifest) -> None:
        self.window = window_posts(intact_study(path), manifest, _COLUMNS)
        texts, run = self.window.table.texts, sampling.run_key(manifest)
        posts = stored_posts(texts)
        if manifest.kind == "export":
            posts = [replace(post, sound=None) for post in posts]
        words = map(fullest_text, *map(texts, SCORED_TEXTS))
        # Two frames of one post differ, so the picture tells posts apart only if nothing else can.
        known_by = zip(texts("item_id"), texts("author"), words, posts, strict=True)
        looks = [
            item or (f"{author} {text}" if text else post.picture or "")
            for item, author, text, post in known_by
        ]
        codes = [sampling.item_code(run, "useful", look) for look in looks]
        first: dict[str, int] = {}
        self.rows = sorted({first.setdefault(code, row) for row, code in enumerate(codes)})
        self.codes = [codes[row] for row in self.rows]
        self.posts = [posts[row] for row in self.rows]
        authors = texts("author")
        self.creators = [authors[row] for row in self.rows]
        sample = sampling.read_sample(path, manifest)
        sampled = sampling.sampled_codes(sample, self.window) if sample else [""] * len(codes)
        self._ours = dict(zip(sampled, codes, strict=True)) | dict(zip(codes, codes, strict=True))
        self._ours.pop("", None)
        self._every = [*zip(sampled, self.window.captions(), strict=True)]
        self._every += zip(codes, self.window.captions(), strict=True)
        answers = store.read_answers(path)
        self._stored = answers.labels if answers else []
        self.model_labelled = bool(answers and answers.model_labelled)

    def captions_by_code(self) -> dict[str, str]:
        """For every code that a sheet of this run can hold: the sample's too."""
        return {code: caption for code, caption in self._every if code}

    def truth(self, given: Sequence[Label] = ()) -> Floats:
        """Each post's topic label, by the stored labels and those `given`."""
        labels = [
            label.model_copy(update={"item": self._ours[label.item]})
            for label in (*self._stored, *given)
            if label.item in self._ours
        ]
        return truths(labels, "on_topic", self.codes)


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


def write_useful_sheet(
    path: Path,
    out: Path,
    request: SampleRequest,
    *,
    count: int,
    classifier: Classifier | None,
    display: Display,
) -> int:
    """By the run's own scores, or by `classifier`'s detector. Returns the number of rows."""
    check_free(out)
    manifest = read_manifest(path)
    topic = manifest.campaign.goal.topic
    if not topic or (manifest.imported and not manifest.imported.goal_stated):
        raise InputError(f"{path}: its goal has no topic, so there is no detector to teach.")
    run = RunPosts(path, manifest)
    scores, free = run.window.scores["topic"][run.rows], np.isnan(run.truth())
    if classifier:
        scores, taught = _by_detector(run.posts, topic, classifier, display)
        free &= ~taught
    rng = seeds.stream(manifest.campaign.seed, "useful", str(free.sum()))
    if not (chosen := most_useful(scores, free & np.isfinite(scores), count, rng)):
        raise InputError(f"{path}: every scored post in its window has a label already.")
    shown = {"caption": run.window.captions(), "transcript": run.window.table.texts("transcript")}
    pictures = screenshots(path, run.window)
    rows = [
        Row(
            item=code,
            texts={name: column[row] for name, column in shown.items()},
            screenshot=pictures[row] if request.screenshots else None,
        )
        for code, row in sorted((run.codes[at], run.rows[at]) for at in chosen)
    ]
    book = codebook(
        ["on_topic"],
        topic=topic,
        own=request.definitions,
        simulated=manifest.simulated,
        in_console=False,
    )
    with files.replacing(out) as draft:
        write_sheet(Sheet(rows=rows, questions=["on_topic"], codebook=book), out, draft)
    return len(rows)


def _by_detector(
    posts: list[Post], topic: str, classifier: Classifier, display: Display
) -> tuple[Floats, Flags]:
    """Each post's score, and whether it taught the detector."""
    assert classifier.detector
    keys = {key for head in classifier.detector.heads.values() for key in head.held_out}
    senses = senses_to_score(posts)
    with local_pool(classifier.without_other_scores(), topic, display, senses=senses) as pool:
        embedded = ask_all(pool.embed, posts, display)
        scores = ask_all(pool.score, posts, display)
    taught = [post_key(post.text, post.embeddings.get("picture")) in keys for post in embedded]
    return np.array([found.topic for found in scores], dtype=float), np.array(taught)
