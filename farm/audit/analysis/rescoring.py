"""A finished study's items scored again, in memory: for another topic, or like another study."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from classifiers.detector import Detector
from classifiers.recipe import Scores
from classifiers.senses import PICTURE, Post
from farm.audit.scoring import models
from farm.base.errors import InputError, shorten, suggest
from farm.base.inputs.table import Table
from farm.base.progress import progress
from farm.config.classifier import Classifier
from farm.config.goals import dimension_of
from farm.store.columns import SCORED_TEXTS
from farm.store.manifest import Manifest
from farm.store.steps.feeds import Flags, PhaseSteps
from farm.store.steps.study import Study

MODES = ("exact", "fast", "similarity")

Scorer = Callable[[Sequence[Post], bool], Sequence[Scores]]
"""Scores posts, and is told whether their sentiment is wanted too."""


def rescored_for(
    study: Study, topics: Sequence[str], mode: str | None, detector: Detector | None
) -> Study:
    """With the first topic's scores as its own, and each other topic's as a dimension."""
    manifest = study.dataset.manifest
    if mode is not None and mode not in MODES:
        raise InputError(f"--topic-mode: '{shorten(mode)}' is unknown. {suggest(mode, MODES)}")
    if mode and not topics:
        raise InputError("--topic-mode has no effect without --topic.")
    if mode == "similarity" and manifest and not _has_similarity(manifest):
        path = study.path
        raise InputError(f"--topic-mode: the recipe of {path} has no similarity model.")
    if topics and not study.failure:
        study = _rescored(study, topics[0], mode=mode, detector=detector)
        for topic in topics[1:]:
            study = _rescored(study, topic, mode=mode, into=dimension_of(topic))
    return study


def _has_similarity(manifest: Manifest) -> bool:
    classifier = manifest.campaign.classifier.model_copy(update={"mode": "similarity"})
    return "similarity" in classifier.text_models("any topic")


def _rescored(
    study: Study,
    topic: str | None,
    *,
    mode: str | None = None,
    into: str | None = None,
    detector: Detector | None = None,
) -> Study:
    """Stored embeddings are scored in an instant, so by default the text is read as quickly."""

    manifest, masked, notes = study.dataset.manifest, not study.dataset.selection.identities, []
    if masked:
        notes.append(
            "The scored text has pseudonyms for mentions, links and sounds, so a few scores may "
            "differ from those that the run's own text would get."
        )
    if manifest and (senses := manifest.campaign.frame_senses):
        if masked:
            notes.append(
                "This export leaves out what was read from pictures, so the new scores come from "
                "captions and speech alone. An export made with --keep-identities has the rest."
            )
        elif (
            mode is None
            and detector is None
            and topic != manifest.campaign.goal.topic
            and PICTURE in senses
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
    score = partial(_score, manifest, topic, mode, detector)
    study = _with_scores(study, score, study.dataset.scorable, into=into)
    return replace(study, notes=[*study.notes, *notes])


def scored_like(
    study: Study, reference: Manifest | None, topic: str | None, columns: list[str]
) -> Study:
    """With new topic and sentiment scores, for these columns, by the `reference`'s models."""
    score = partial(_score, reference, topic, None, None)
    return _with_scores(study, score, columns, sentiment=True)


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
            posts,
            topic=topic,
            classifier=classifier,
            display=display,
            pinned=manifest.models if manifest else None,
            recipe=recipe,
        )


def _with_scores(
    study: Study,
    score: Scorer,
    columns: list[str],
    *,
    into: str | None = None,
    sentiment: bool = False,
) -> Study:
    """The study with new topic scores, held in memory: its own, or `into` a further dimension.

    Its sentiment scores stay, unless it has none or new ones are asked for with `sentiment`.
    """
    if not study.finished:
        raise InputError(f"{study.path}: --topic needs a finished run. Resume it first.")
    table = study.dataset.read(["step"], [*columns, "sound"])
    if not any(column in table for column in SCORED_TEXTS):
        raise InputError(f"{study.path}: --topic needs a column caption or transcript to score.")
    stretches = [stretch for feed in study.feeds for stretch in feed.phases.values()]
    rows = np.concatenate([stretch.row[_scorable(stretch)] for stretch in stretches])
    posts = models.stored_posts(Table(table.path, table.columns.take(rows)).texts)
    distinct: dict[Post, int] = {}
    index = [distinct.setdefault(post, len(distinct)) for post in posts]
    if not any(post.text or post.picture for post in distinct):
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
    stored, languages = study.stored_feeds or study.feeds, study.languages or dict(told)
    return replace(study, feeds=feeds, stored_feeds=stored, languages=languages)


def _scorable(steps: PhaseSteps) -> Flags:
    return steps.post if steps.ad is None else steps.post | steps.ad
