"""Finding a campaign's models and its recipe, and scoring with them outside a run."""

import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from classifiers import ClassifierError, ModelError
from classifiers.cache import default_folder
from classifiers.checkpoints import Checkpoint, fetch
from classifiers.local import LocalPool, in_order
from classifiers.recipe import SCORER, Recipe, Scores
from classifiers.senses import CAPTION, PICTURE, SENSES, Post
from farm.audit.scoring.scorers import ScorerSpec, scorer_checkpoint
from farm.base.errors import InputError, shorten
from farm.base.inputs.form import FormError
from farm.base.progress import Display, progress
from farm.base.terminal import say
from farm.config.campaign import Campaign, read_campaign
from farm.config.classifier import Classifier
from farm.config.goals import Goal
from farm.config.scorer import UNNAMED_TOPIC, ScorerChoice, scorer_options
from farm.store.manifest import Manifest, Model
from farm.virtual import sample_captures

_TEXTS_AHEAD = 2048
_SAMPLE = "Day {} of trying to get this right, and nobody warned me about it #learning #weekend"

_SCORER_FLAGS: dict[object, str] = {
    "keywords": "--keywords",
    "label": "--scorer-label",
    "settings": "--scorer-setting",
}

Answer = TypeVar("Answer")


def choose_classifier(
    topic: str | None, options: Mapping[str, Any], declared: Campaign | None = None
) -> tuple[str | None, Classifier, Campaign | None]:
    """The topic and the classifier that the options ask for, and the campaign that they start from.

    That campaign is the option `campaign`, or else `declared`. The other options are laid over it.
    """
    given = {name: value for name, value in options.items() if value is not None}
    given = scorer_options(given)
    if "detector" in given:
        given["detector"] = str(given["detector"])
    declared = read_campaign(given.pop("campaign")) if "campaign" in given else declared
    try:
        topic = None if topic is None else Goal(topic=topic).topic
        settings: dict[str, Any] = {}
        if declared:
            topic, base = topic or declared.goal.topic, declared.classifier
            own = declared.is_own_topic(topic)
            replaced = "scorer" in given or (base.scorer and "detector" in given)
            if base.scorer and not (own or replaced):
                say(base.scorer.not_for(declared.goal.topic, topic), to=sys.stderr)
            if base.judge_above and options.get("campaign"):
                say("A judge only steers, so these are the models' own scores.", to=sys.stderr)
            base = base if own and not replaced else base.for_another_topic()
            # As it is: read again, a scorer from someone's manifest would pass for the user's own.
            settings = base.model_dump(exclude_unset=True) | {"scorer": base.scorer}
            # A run's campaign spells out this default, which gives way to these options.
            if base.mode == "light" and given.keys() & {"text_model", "recipe", "language"}:
                settings.pop("mode", None)
        for entry in given.pop("dimension", ()):
            name, equals, hypothesis = entry.partition("=")
            if not equals:
                raise InputError(
                    f"--dimension '{shorten(entry)}': write NAME=HYPOTHESIS, as in "
                    "'political=This text is about politics.'"
                )
            settings.setdefault("dimensions", {})[name.strip()] = hypothesis
        classifier = Classifier.model_validate(settings | given, context={"folder": Path.cwd()})
        topic = topic or (classifier.detector.topic if classifier.detector else None)
        topic = topic or (UNNAMED_TOPIC if classifier.scorer else None)
        if declared and any(goal.sentiment for goal in declared.goals):
            classifier = classifier.with_sentiment()
        classifier.check_goal(topic, sentiment=False)
        return topic, classifier, declared
    except FormError as error:
        raise InputError(f"--{error.place[-1]}: {error}") from error
    except ValidationError as error:
        first = error.errors()[0]
        reason = first.get("ctx", {}).get("error") or f"{first['msg']}."
        place = [*first["loc"], *getattr(reason, "place", ()), "recipe"]
        key = str(place[0])
        if key == "scorer":
            raise InputError(f"{_SCORER_FLAGS.get(place[1], '--scorer')}: {reason}") from error
        raise InputError(f"--{key.replace('_', '-').removesuffix('s')}: {reason}") from error


def with_own_copy(manifest: Manifest, name: str | None) -> Classifier:
    """A run's classifier. Its scorer may run if --scorer names the same code on this machine."""
    campaign, stored = manifest.campaign, manifest.latest_scorer
    if name is None:
        return campaign.classifier
    named, code = (
        choose_classifier(None, {"scorer": name})[1].scorer,
        {"name", "sources", "installed"},
    )
    if not (stored and named and named.folder) or (
        named.model_dump(include=code) != stored.model_dump(include=code)
    ):
        raise InputError(
            "--scorer: this is not the code that scored the run. To try another "
            "scorer, validate a table of labelled posts."
        )
    return campaign.with_scorer(stored.allowed_from(named.folder)).classifier


def fetch_models(
    campaign: Campaign, display: Display, pinned: Mapping[str, Model] | None = None
) -> dict[str, Checkpoint]:
    """The models by role. A resumed run is `pinned` to the revisions that it began with."""
    names = campaign.classifier.models(campaign.goal.topic, senses := _senses(campaign))
    for topic in campaign.further_topics.values():
        names |= campaign.classifier.for_a_topic_alone().text_models(topic)
    names |= {role: model.name for role, model in (pinned or {}).items()}
    scorer = campaign.classifier.scorer
    return _fetch(names, senses, recipe_for(campaign), display, pinned or {}, scorer)


def _senses(campaign: Campaign) -> list[str]:
    return [sense.name for sense in campaign.read_senses]


def _fetch(
    names: Mapping[str, str],
    senses: Collection[str],
    recipe: Recipe,
    display: Display,
    pinned: Mapping[str, Model],
    scorer: ScorerChoice | None,
) -> dict[str, Checkpoint]:
    for sense in senses:
        SENSES[sense].check_installed()
    names = {sense: model for sense in senses if (model := SENSES[sense].model)} | dict(names)
    display.stage("Finding the models")
    checkpoints = {}
    if scorer and recipe.scorer:
        checkpoints[SCORER] = scorer_checkpoint(scorer, recipe.scorer, pinned.get(SCORER), display)
    names.pop(SCORER, None)
    for role, name in names.items():
        wanted, revision = (pin.name, pin.revision) if (pin := pinned.get(role)) else (name, None)
        shown = partial(display.download, name)
        checkpoints[role] = fetch(wanted, revision=revision, progress=shown)
    if recipe.detector:
        recipe.detector.check(checkpoints)
    return checkpoints


def recipe_for(campaign: Campaign) -> Recipe:
    pictures = PICTURE in campaign.read_senses
    alone = campaign.classifier.for_a_topic_alone()
    further = {
        name: alone.recipe_for(topic, pictures=pictures).model_copy(update={"precision": None})
        for name, topic in campaign.further_topics.items()
    }
    recipe = campaign.classifier.recipe_for(campaign.goal.topic, pictures=pictures)
    return recipe.model_copy(update={"further": further or None})


def recipe_record(campaign: Campaign) -> dict[str, Any]:
    """The manifest's `hypotheses` and `recipe`: all besides the models that changes a score."""
    recipe = recipe_for(campaign).model_dump(mode="json", exclude_none=True)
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
    senses: Collection[str] = (),
    pinned: Mapping[str, Model] | None = None,
    recipe: Recipe | None = None,
    cache_folder: Path | None = None,
) -> Iterator[LocalPool]:
    """The models in this process, scoring as a run with this classifier would."""
    try:
        scorer, names = ScorerSpec.of(classifier, topic), classifier.models(topic, senses)
        if recipe and pinned:
            names |= {role: m.name for role, m in pinned.items() if role not in SENSES}
        recipe = recipe or classifier.recipe_for(topic, pictures=PICTURE.name in senses)
        checkpoints = _fetch(names, senses, recipe, display, pinned or {}, classifier.scorer)
        display.stage("Loading the models")
        cache, processes = cache_folder or default_folder(), ExitStack()
        load = partial(scorer.load, ending=processes) if scorer else None
        # A scorer's process is ended first, so that the pool does not wait for one that hangs.
        with LocalPool(checkpoints, recipe, cache, load) as pool, processes:
            yield pool
    except KeyboardInterrupt:
        display.notice("Stopping. The same command will go on from here.")
        raise
    except ClassifierError as error:
        raise InputError(str(error)) from error


def stored_posts(texts: Callable[[str], Sequence[str]]) -> list[Post]:
    """Each step's post, as its run scored it. `texts` gives a column, all empty if it is unread."""
    columns = ["caption", "full_caption", "sound", *(sense.column for sense in SENSES.values())]
    rows = zip(*map(texts, columns), strict=True)
    return [
        Post(whole or caption or None, sound or None, dict(zip(SENSES, readings, strict=True)))
        for caption, whole, sound, *readings in rows
    ]


def pool_for(
    posts: Iterable[Post], classifier: Classifier, topic: str | None, display: Display, **run: Any
) -> AbstractContextManager[LocalPool]:
    """A `local_pool` with the models that it takes to score posts that have been read already."""
    senses = [PICTURE.name] if any(post.picture for post in posts) else []
    return local_pool(classifier, topic, display, senses=senses, **run)


def score_texts(
    posts: Sequence[Post], topic: str | None, classifier: Classifier, **run: Any
) -> list[Scores]:
    """Score posts in a pool of their own. `run` may give a run's `pinned` models and `recipe`."""
    with progress() as display, pool_for(posts, classifier, topic, display, **run) as pool:
        return ask_all(pool.score, posts, display)


def ask_all(
    ask: Callable[[Post], Future[Answer]], posts: Sequence[Post], display: Display
) -> list[Answer]:
    """Each post's answer. A post that is repeated is asked about once."""
    display.stage("Scoring")
    distinct, answers = list(dict.fromkeys(posts)), {}
    calls = in_order(ask, distinct, ahead=_TEXTS_AHEAD)
    for post, call in zip(distinct, calls, strict=True):
        answers[post] = call.result()
        display.items("Texts", len(answers), len(distinct))
    return [answers[post] for post in posts]


def time_senses(campaign: Campaign, display: Display) -> tuple[dict[str, float], str]:
    """The seconds that this machine takes over a new post, by sense, and words for its device."""
    classifier, topic, senses = campaign.classifier, campaign.goal.topic, _senses(campaign)
    with (
        tempfile.TemporaryDirectory() as cold,
        local_pool(classifier, topic, display, senses=senses, cache_folder=Path(cold)) as pool,
    ):
        captions = [Post(_SAMPLE.format(day)) for day in range(9 if pool.device == "cpu" else 257)]
        seconds = {CAPTION: _seconds_each(partial(pool.score, urgent=True), captions)}
        for sense in campaign.read_senses:
            files = sample_captures(sense.captures, 5 if pool.device == "cpu" else 33)
            seconds[sense.name] = _seconds_each(partial(pool.read, sense.name), files)
        return seconds, f"{pool.device.upper()}, in {pool.recipe.precision}"


def _seconds_each(ask: Callable[[Any], Future[Any]], items: Sequence[Any]) -> float:
    """The first item is not timed, since it loads the model."""
    ask(items[0]).result()
    began = time.monotonic()
    for call in [ask(item) for item in items[1:]]:
        call.result()
    return (time.monotonic() - began) / (len(items) - 1)


@contextmanager
def blaming(file: Path) -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise InputError(f"{file}: classifier: {error}") from error
    except ClassifierError as error:
        raise InputError(str(error)) from error
