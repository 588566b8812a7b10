"""A finished study's items scored again, in memory: for another topic, or like another study."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from classifiers.detector import Detector
from classifiers.recipe import Scores
from classifiers.senses import PICTURE, Post
from farm.audit.scoring import models
from farm.base.errors import InputError, shorten, suggest
from farm.base.inputs.table import Table
from farm.config.classifier import Classifier
from farm.config.goals import dimension_of
from farm.store.columns import SCORED_TEXTS
from farm.store.manifest import Manifest
from farm.store.steps.feeds import Flags, PhaseSteps
from farm.store.steps.study import Study

MODES = ("light", "exact", "fast", "similarity")


def rescored_for(
    study: Study, topics: Sequence[str], mode: str | None, detector: Detector | None
) -> Study:
    """With the first topic's scores as its own, and each other topic's as a dimension."""
    manifest = study.dataset.manifest
    if mode is not None and mode not in MODES:
        raise InputError(f"--topic-mode: '{shorten(mode)}' is unknown. {suggest(mode, MODES)}")
    if mode and not topics:
        raise InputError("--topic-mode has no effect without --topic.")
    if mode in ("light", "similarity") and manifest and not _has_similarity(manifest):
        raise InputError(f"--topic-mode: the recipe of {study.path} has no similarity model.")
    if mode == "light" and manifest and not manifest.campaign.classifier.is_english:
        raise InputError(f"--topic-mode: `light` reads only English, and {study.path} has more.")
    for position, topic in enumerate([] if study.failure else topics):
        into, taught = (dimension_of(topic), None) if position else (None, detector)
        study = _rescored(study, topic, mode, taught, into)
    return study


def _has_similarity(manifest: Manifest) -> bool:
    stock = manifest.campaign.classifier.for_another_topic()
    classifier = stock.model_copy(update={"mode": "similarity"})
    return "similarity" in classifier.text_models("any topic")


def _rescored(
    study: Study, topic: str, mode: str | None, detector: Detector | None, into: str | None
) -> Study:
    """Stored embeddings are scored in an instant, so by default the text is read as quickly."""
    manifest, masked, notes = study.dataset.manifest, not study.dataset.selection.identities, []
    if masked:
        notes.append(
            "The scored text has pseudonyms for mentions, links and sounds, so a few scores may "
            "differ from those that the run's own text would get."
        )
    if manifest and (senses := manifest.campaign.frame_senses):
        may_choose = not (mode or detector or manifest.campaign.is_own_topic(topic))
        if masked:
            notes.append(
                "This export leaves out what was read from pictures, so the new scores come from "
                "captions and speech alone. An export made with --keep-identities has the rest."
            )
        elif may_choose and PICTURE in senses and _has_similarity(manifest):
            mode = "similarity"
            notes.append(
                "The new scores come from the stored pictures' embeddings, and from each text's "
                "similarity to the topic. `--topic-mode exact` reads texts with the slower model."
            )
    if manifest and (scorer := manifest.campaign.classifier.scorer) and not detector:
        if not manifest.campaign.is_own_topic(topic):
            notes.append(scorer.not_for(manifest.campaign.goal.topic, topic))
        elif mode:
            notes.append(f"The new scores come from the stock models, and not from {scorer.title}.")
    if detector:
        labels = detector.on_topic_labels + detector.other_labels
        notes.append(f"The new scores come from a detector that {labels:,} labels taught.")
    rescorer = Rescorer(manifest, topic, mode, detector)
    study = rescorer.rescored(study, study.dataset.scorable, into=into)
    return replace(study, notes=[*study.notes, *notes])


@dataclass(frozen=True)
class Rescorer:
    """A `manifest`'s classifier, set to a topic. With no manifest, it is the default one."""

    manifest: Manifest | None
    topic: str | None
    mode: str | None = None
    detector: Detector | None = None

    def rescored(
        self, study: Study, columns: list[str], *, into: str | None = None, sentiment: bool = False
    ) -> Study:
        """The study with new topic scores, held in memory: its own, or `into` a further dimension.

        Its sentiment scores stay, unless it has none or new ones are asked for with `sentiment`.
        """
        if not study.finished:
            raise InputError(f"{study.path}: --topic needs a finished run. Resume it first.")
        table = study.dataset.read(["step"], [*columns, "sound"])
        if not any(column in table for column in SCORED_TEXTS):
            raise InputError(
                f"{study.path}: --topic needs a column caption or transcript to score."
            )
        phases = [steps for feed in study.feeds for steps in feed.phases.values()]
        rows = np.concatenate([steps.row[_scorable(steps)] for steps in phases])
        posts = models.stored_posts(Table(table.path, table.columns.take(rows)).texts)
        distinct: dict[Post, int] = {}
        index = [distinct.setdefault(post, len(distinct)) for post in posts]
        if not any(post.text or post.picture for post in distinct):
            raise InputError(f"{study.path}: no post has a caption or a transcript for --topic.")
        felt = not sentiment and any(np.isfinite(steps.sentiment).any() for steps in phases)
        scored = self._score(list(distinct), sentiment=not (felt or into))
        scores = np.full((2, len(table)), np.nan)
        scores[:, rows] = np.array([(s.topic, s.sentiment) for s in scored], dtype=float)[index].T

        def again(steps: PhaseSteps) -> PhaseSteps:
            topic, negative = scores[:, steps.row]
            if into:
                return replace(steps, further={**steps.further, into: topic})
            return replace(steps, topic=topic, sentiment=steps.sentiment if felt else negative)

        feeds = [feed.changed(again) for feed in study.feeds]
        told = Counter(language for i in index if (language := scored[i].language))
        stored, languages = study.stored_feeds or study.feeds, study.languages or dict(told)
        return replace(study, feeds=feeds, stored_feeds=stored, languages=languages)

    def _score(self, posts: Sequence[Post], *, sentiment: bool) -> Sequence[Scores]:
        manifest, recipe = self.manifest, None
        classifier = manifest.campaign.classifier if manifest else Classifier()
        as_recorded = manifest and manifest.recipe and manifest.campaign.is_own_topic(self.topic)
        if manifest and as_recorded and not (self.mode or self.detector):
            recipe = models.recipe_of(manifest)
        else:
            other = classifier.for_another_topic() if sentiment else classifier.for_a_topic_alone()
            taught = {"detector": self.detector, "recipe": "standard"} if self.detector else {}
            classifier = other.model_copy(update={"mode": self.mode or other.mode, **taught})
            if manifest and manifest.recipe:
                as_run = {"precision": manifest.recipe.get("precision")}
                classifier = classifier.model_copy(update=as_run)
        run = {"pinned": manifest.models if manifest else None, "recipe": recipe}
        return models.score_texts(posts, topic=self.topic, classifier=classifier, **run)


def _scorable(steps: PhaseSteps) -> Flags:
    return steps.post if steps.ad is None else steps.post | steps.ad
