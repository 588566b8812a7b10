"""A finished study's items scored again, in memory: for another topic, or like another study."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from classifiers.cleaning import fullest_text
from classifiers.detector import Detector
from classifiers.recipe import Scores
from farm.data.columns import SCORED_TEXTS
from farm.data.manifest import Manifest
from farm.errors import InputError, shorten, suggest
from farm.progress import progress
from farm.scoring import models
from farm.scoring.models import Post
from farm.steps.feeds import Flags, PhaseSteps
from farm.steps.read import rows_of, stored_steps
from farm.steps.study import Study
from farm.study.classifier import Classifier

MODES = ("exact", "fast", "similarity")

Scorer = Callable[[Sequence[Post], bool], Sequence[Scores]]
"""Scores posts, and is told whether their sentiment is wanted too."""


def check_mode(mode: str, topics: Sequence[str], study: Study) -> None:
    if mode not in MODES:
        raise InputError(f"--topic-mode: '{shorten(mode)}' is unknown. {suggest(mode, MODES)}")
    if not topics:
        raise InputError("--topic-mode has no effect without --topic.")
    if mode == "similarity" and study.manifest and not _has_similarity(study.manifest):
        raise InputError(f"--topic-mode: the recipe of {study.path} has no similarity model.")


def _has_similarity(manifest: Manifest) -> bool:
    classifier = manifest.campaign.classifier.model_copy(update={"mode": "similarity"})
    return "similarity" in classifier.text_models("any topic")


def rescored(
    study: Study,
    topic: str | None,
    *,
    mode: str | None = None,
    into: str | None = None,
    detector: Detector | None = None,
) -> Study:
    """Stored embeddings are scored in an instant, so by default the text is read as quickly."""

    manifest, exported, notes = study.manifest, study.exported, []
    if manifest and (senses := manifest.campaign.frame_senses):
        if exported and not exported.identities:
            notes.append(
                "This export leaves out what was read from pictures, so the new scores come from "
                "captions and speech alone. An export made with --keep-identities has the rest."
            )
        elif (
            mode is None
            and detector is None
            and topic != manifest.campaign.goal.topic
            and any(sense.reads_topics for sense in senses)
            and _has_similarity(manifest)
        ):
            mode = "similarity"
            notes.append(
                "The new scores come from the stored pictures' embeddings, and from each text's "
                "similarity to the topic. `--topic-mode exact` reads texts with the slower model."
            )
    if detector:
        labels = detector.on_topic_labels + detector.other_labels
        notes.append(f"The new scores come from a detector that {labels:,} labels taught.")
    study = _with_scores(study, partial(_score, manifest, topic, mode, detector), into=into)
    return replace(study, notes=[*study.notes, *notes])


def scored_like(
    study: Study, reference: Manifest | None, topic: str | None, *, captions_only: bool
) -> Study:
    """With new topic and sentiment scores, by the models and recipe of the `reference`."""
    score = partial(_score, reference, topic, None, None)
    return _with_scores(study, score, sentiment=True, captions_only=captions_only)


def _score(
    manifest: Manifest | None,
    topic: str | None,
    mode: str | None,
    detector: Detector | None,
    posts: Sequence[Post],
    sentiment: bool,
) -> Sequence[Scores]:

    classifier, recipe = manifest.campaign.classifier if manifest else Classifier(), None
    if (
        manifest
        and manifest.recipe
        and topic == manifest.campaign.goal.topic
        and not (mode or detector)
    ):
        recipe = models.recipe_of(manifest)
    else:
        classifier = classifier.for_another_topic() if sentiment else classifier.for_a_topic_alone()
        changes: dict[str, Any] = {"mode": mode or classifier.mode}
        if detector:
            changes |= {"detector": detector, "recipe": "standard"}
        classifier = classifier.model_copy(update=changes)
    with progress() as display:
        return models.score_texts(
            [post.text for post in posts],
            topic=topic,
            classifier=classifier,
            display=display,
            sounds=[post.sound for post in posts],
            pictures=[post.picture for post in posts],
            screen_texts=[post.screen_text for post in posts],
            pinned=manifest.models if manifest else None,
            recipe=recipe,
        )


def _with_scores(
    study: Study,
    score: Scorer,
    *,
    into: str | None = None,
    sentiment: bool = False,
    captions_only: bool = False,
) -> Study:
    """The study with new topic scores, held in memory: its own, or `into` a further dimension.

    Its sentiment scores stay, unless it has none or new ones are asked for with `sentiment`.
    """
    if not study.finished:
        raise InputError(f"{study.path}: --topic needs a finished run. Resume it first.")
    if study.exported and not study.exported.text:
        raise InputError(f"{study.path}: --topic needs text, and this was exported with --no-text.")
    senses = study.campaign.frame_senses if study.campaign and not captions_only else []
    columns = (
        ["caption"] if captions_only else [*SCORED_TEXTS, "sound", *(s.column for s in senses)]
    )
    table = stored_steps(study.path, study.manifest, ["step"], columns)
    if not any(column in table for column in SCORED_TEXTS):
        raise InputError(f"{study.path}: --topic needs a column caption or transcript to score.")
    stretches = [stretch for feed in study.feeds for stretch in feed.phases.values()]
    rows = np.concatenate([stretch.row[_scorable(stretch)] for stretch in stretches])
    posts = rows_of(table, rows)
    texts = map(fullest_text, *map(posts.texts, SCORED_TEXTS))
    read = {"sound": posts.texts("sound")} | {s.name: posts.texts(s.column) for s in senses}
    distinct: dict[Post, int] = {}
    index = []
    for row, text in enumerate(texts):
        post = Post(text, **{name: values[row] or None for name, values in read.items()})
        index.append(distinct.setdefault(post, len(distinct)))
    if not any(post.text or post.picture or post.screen_text for post in distinct):
        raise InputError(f"{study.path}: no post has a caption or a transcript for --topic.")
    felt = not sentiment and any(np.isfinite(stretch.sentiment).any() for stretch in stretches)
    found = score(list(distinct), not (felt or into))
    scores = np.full((2, len(table)), np.nan)
    scores[:, rows] = np.array([(s.topic, s.sentiment) for s in found], dtype=float)[index].T

    def again(stretch: PhaseSteps) -> PhaseSteps:
        topic, negative = scores[:, stretch.row]
        if into:
            return replace(stretch, further={**stretch.further, into: topic})
        return replace(stretch, topic=topic, sentiment=stretch.sentiment if felt else negative)

    feeds = [
        replace(feed, phases={name: again(stretch) for name, stretch in feed.phases.items()})
        for feed in study.feeds
    ]
    told = Counter(language for i in index if (language := found[i].language))
    return replace(study, feeds=feeds, languages=study.languages or dict(told))


def _scorable(steps: PhaseSteps) -> Flags:
    return steps.post if steps.ad is None else steps.post | steps.ad
