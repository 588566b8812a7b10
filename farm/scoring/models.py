"""Finding a campaign's models and its recipe, and scoring with them outside a run."""

import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from classifiers import ClassifierError, ModelError
from classifiers.cache import default_folder
from classifiers.checkpoints import Checkpoint, fetch, speech_model_name
from classifiers.local import LocalPool, in_order
from classifiers.recipe import Recipe, Scores
from farm.data.manifest import Manifest, Model
from farm.display import Display
from farm.errors import InputError
from farm.study.campaign import Campaign
from farm.study.classifier import Classifier

_TEXTS_AHEAD = 2048
_SAMPLE = "Day {} of trying to get this right, and nobody warned me about it #learning #weekend"


def fetch_models(
    campaign: Campaign, display: Display, pinned: Mapping[str, Model] | None = None
) -> dict[str, Checkpoint]:
    """The models by role. A resumed run is `pinned` to the revisions that it began with."""
    speech = campaign.media != "none"
    return _fetch(campaign.classifier, campaign.goal.topic, speech, display, pinned)


def _fetch(
    classifier: Classifier,
    topic: str | None,
    speech: bool,
    display: Display,
    pinned: Mapping[str, Model] | None,
) -> dict[str, Checkpoint]:
    names = classifier.text_models(topic)
    if speech:
        names["speech"] = speech_model_name(classifier.speech_model)
    pinned = pinned or {}
    names |= {role: model.name for role, model in pinned.items() if speech or role != "speech"}
    display.stage("Finding the models")
    return {
        role: fetch(
            name,
            revision=pinned[role].revision if role in pinned else None,
            progress=partial(display.download, name),
        )
        for role, name in names.items()
    }


def recipe_record(campaign: Campaign) -> dict[str, Any]:
    """The manifest's `hypotheses` and `recipe`: all besides the models that changes a score."""
    recipe = campaign.classifier.recipe_for(campaign.goal.topic).model_dump(mode="json")
    return {"hypotheses": recipe.pop("hypotheses"), "recipe": recipe}


def recipe_of(manifest: Manifest) -> Recipe:
    """The recipe that a run began with, whatever the defaults are today."""
    try:
        return Recipe.model_validate(manifest.recipe | {"hypotheses": manifest.hypotheses})
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        raise InputError(
            f"the run's manifest: its recipe is damaged at {place}, or is from a newer feedaudit."
        ) from error


@contextmanager
def local_pool(
    classifier: Classifier,
    topic: str | None,
    display: Display,
    *,
    speech: bool = False,
    pinned: Mapping[str, Model] | None = None,
    recipe: Recipe | None = None,
    cache_folder: Path | None = None,
) -> Iterator[LocalPool]:
    """The models in this process, scoring as a run with this classifier would."""
    try:
        checkpoints = _fetch(classifier, topic, speech, display, pinned)
        display.stage("Loading the models")
        recipe = recipe or classifier.recipe_for(topic)
        with LocalPool(checkpoints, recipe, cache_folder or default_folder()) as pool:
            yield pool
    except KeyboardInterrupt:
        display.notice("Stopping. The same command will go on from here.")
        raise
    except ClassifierError as error:
        raise InputError(str(error)) from error


def score_texts(
    texts: Sequence[str | None],
    *,
    topic: str | None,
    classifier: Classifier,
    display: Display,
    sounds: Sequence[str | None] | None = None,
    pinned: Mapping[str, Model] | None = None,
    recipe: Recipe | None = None,
) -> list[Scores]:
    """Score texts as a run with this classifier would. Starts and ends a pool of its own."""
    with local_pool(classifier, topic, display, pinned=pinned, recipe=recipe) as pool:
        return score_all(pool, texts, sounds, display)


def score_all(
    pool: LocalPool,
    texts: Sequence[str | None],
    sounds: Sequence[str | None] | None,
    display: Display,
) -> list[Scores]:
    items = list(zip(texts, sounds or [None] * len(texts), strict=True))
    distinct = list(dict.fromkeys(items))
    display.stage(f"Scoring on the {pool.device.upper()}")
    calls = in_order(lambda item: pool.score(item[0], sound=item[1]), distinct, ahead=_TEXTS_AHEAD)
    scores = {}
    for item, call in zip(distinct, calls, strict=True):
        scores[item] = call.result()
        display.items("Texts", len(scores), len(distinct))
    return [scores[item] for item in items]


def time_captions(campaign: Campaign, display: Display) -> tuple[float, str]:
    """The seconds that this machine takes over each of several new captions, and its device."""
    with (
        tempfile.TemporaryDirectory() as cold,
        local_pool(
            campaign.classifier, campaign.goal.topic, display, cache_folder=Path(cold)
        ) as pool,
    ):
        pool.score(_SAMPLE.format("one")).result()
        began, count = time.monotonic(), 8 if pool.device == "cpu" else 256
        for call in [pool.score(_SAMPLE.format(day), urgent=True) for day in range(count)]:
            call.result()
        return (time.monotonic() - began) / count, pool.device


@contextmanager
def blaming(file: Path) -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise InputError(f"{file}: classifier: {error}") from error
    except ClassifierError as error:
        raise InputError(str(error)) from error
