"""Cleaning, cache and batching in front of the models' workers, wherever those run."""

import asyncio
import hashlib
import stat
import time
from collections.abc import Awaitable, Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import numpy as np

from classifiers import three_way
from classifiers.batching import Batcher, Worker
from classifiers.cache import Cache, key
from classifiers.checkpoints import Checkpoint
from classifiers.cleaning import UNTITLED, as_words, clean, prose
from classifiers.detector import ROLES, Role, Senses
from classifiers.embeddings import Vector, unit, unpack
from classifiers.errors import MediaError, ModelError
from classifiers.language import detect, readable_part
from classifiers.recipe import (
    SCORER,
    SENTIMENT,
    TOPIC,
    Recipe,
    Scores,
    Wording,
    log_odds,
    probability,
)
from classifiers.scorer import Content
from classifiers.senses import SENSES, Media, Post

T = TypeVar("T")
Answer = list[float] | list[str]
"""A model's numbers, or the pieces to ask about in place of a text that is too long."""

TEXT = "text"
"""The kind of worker that scores. Each other kind but SCORER reads for the sense of its name."""

MAX_MEDIA_BYTES = 4 * 2**30
BATCH_TOKENS = {"cpu": (160, 4096), "gpu": (4096, 32768)}
"""The least and the most that a batch of text is allowed."""

# What a token costs, beside one in the main model.
_COSTS = {
    "text": 1.0,
    "small": 0.08,
    "similarity": 0.04,
    "retrieval": 0.06,
    "sentiment": 0.2,
    "picture": 2.0,
}
_BY_SIMILARITY = ("similarity", "retrieval")
# The least and the most posts in a batch for a scorer, whose speed is not known beforehand.
_SCORER_BATCH = (8, 512)
# A post's scores mostly read the same words.
_as_words = lru_cache(maxsize=64)(as_words)


class ModelQuestion(NamedTuple):
    """What one text model is asked about one text.

    With no hypothesis, it asks for the text's embedding; with no text, for the topic's. The role
    "sentiment" takes the name of its weights in place of a hypothesis.
    """

    role: str
    text: str
    hypothesis: str


class Embedded(NamedTuple):
    """A post's cleaned words, and an embedding for each sense that it has."""

    text: str | None
    embeddings: dict[Role, Vector]


@dataclass(frozen=True)
class _Asking:
    """A post that is being scored.

    `text` is cleaned, and empty if the post has no words. `sources` are its parts as they came.
    `words` are those of them that are text. `language` is None unless told.
    """

    text: str
    picture: Vector | None
    language: str | None
    recipe: Recipe
    wording: Wording
    urgent: bool
    since: float
    sources: list[str]
    words: list[str]
    post: Post


_Decided = tuple[float, list[str]]
"""Log-odds, and the roles of the models that gave them."""


def _asking(post: Post, recipe: Recipe, urgent: bool = False) -> _Asking:
    words = post.words
    sources = [source for source in (post.caption, *post.readings.values()) if source]
    told = detect(post.text)
    language = told or recipe.language
    wording = recipe.languages.get(language, recipe)
    if recipe.sound_title and post.sound and not UNTITLED.match(post.sound):
        words.append(post.sound)
        sources.append(post.sound)
    text: str | None = " ".join(words)
    if recipe.name == "paper":
        text = clean(text, topic=wording.subjects.get(TOPIC), stock=wording.stock_hashtags)
    else:
        text = _as_words(text, stock=wording.stock_hashtags, english=language == "en")
    seen = unpack(post.picture) if post.picture and recipe.picture else None
    since = time.monotonic()
    return _Asking(text or "", seen, told, recipe, wording, urgent, since, sources, words, post)


def _readable(asking: _Asking, dimension: str) -> _Asking:
    """The post, with only the text that this dimension's models can read."""
    if (languages := (asking.recipe.reads or {}).get(dimension)) is None:
        return asking
    parts = [readable_part(part, languages) for part in asking.words]
    if dimension == SENTIMENT and not any(map(str.isalpha, prose(" ".join(parts)))):
        return replace(asking, text="")
    language = asking.language or asking.recipe.language
    english = language == "en" or bool(languages and language not in languages)
    text = _as_words(" ".join(parts), stock=asking.wording.stock_hashtags, english=english)
    # A screen loses most emoji, and the similarity model knows none.
    return replace(asking, text=text if text and any(map(str.isalpha, text)) else "")


def text_for(post: Post, recipe: Recipe, dimension: str) -> str:
    """What the models are given of a post for one score. Empty if they can read none of it."""
    return _readable(_asking(post, recipe), dimension).text


def as_run(checkpoints: Mapping[str, Checkpoint], recipe: Recipe) -> dict[str, Checkpoint]:
    """The text models get the recipe's precision.

    The senses' models keep their usual one, since a detector knows a picture by its embedding.
    """
    text = {r: c for r, c in checkpoints.items() if c.has_weights and r not in SENSES}
    return {**checkpoints, **{r: replace(c, precision=recipe.precision) for r, c in text.items()}}


def load_word_lists() -> None:
    """They take a second to load, which the first phone should not wait for."""
    detect(as_words("loading the #wordlists") or "")


def harmless_questions(recipe: Recipe, roles: Iterable[str]) -> list[ModelQuestion]:
    """A question for each model, of the kind that the recipe asks it, which it must answer."""
    longest = max((text for w in recipe.wordings for text in w.hypotheses.values()), key=len)
    asked = {"sentiment": recipe.three_way or ""}
    return [ModelQuestion(role, "a walk in the park", asked.get(role, longest)) for role in roles]


async def _all(*calls: Awaitable[T]) -> list[T]:
    """`asyncio.gather`, without the cost of a task where there is only one call, as is usual."""
    return [await calls[0]] if len(calls) == 1 else await asyncio.gather(*calls)


def _digest(media: Media) -> tuple[str, int]:
    if isinstance(media, bytes):
        return hashlib.sha256(media).hexdigest(), len(media)
    try:
        if not stat.S_ISREG((facts := media.stat()).st_mode):
            raise MediaError("the media cannot be read: it is not a file")
        if facts.st_size > MAX_MEDIA_BYTES:
            raise MediaError(f"the media is larger than the limit of {MAX_MEDIA_BYTES >> 30} GB")
        with media.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest(), facts.st_size
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise MediaError(f"the media cannot be read: {reason}") from error


class ModelService:
    """Reads files for the senses, and scores posts by a recipe, with `workers` of each kind.

    A batch of text is sized to take about `batch_s`.
    """

    def __init__(
        self,
        workers: Mapping[str, Sequence[Worker[Any]]],
        recipe: Recipe,
        checkpoints: Mapping[str, Checkpoint],
        *,
        cache: Cache,
        device: str = "cpu",
        batch_s: float = 1,
    ) -> None:
        sizes = {TEXT: BATCH_TOKENS[device], SCORER: _SCORER_BATCH}
        self._batchers = {
            kind: Batcher(workers[kind], cache, *sizes[kind], batch_s)
            for kind in sizes.keys() & workers
        }
        for sense in map(SENSES.__getitem__, workers.keys() - sizes):
            size = (device == "gpu" and sense.gpu_batch) or sense.cpu_batch
            self._batchers[sense.name] = Batcher(workers[sense.name], cache, size, size, seconds=1)
        self.recipe = recipe
        self._names = {role: checkpoint.name for role, checkpoint in checkpoints.items()}
        self._models = {role: c.identity(device) for role, c in as_run(checkpoints, recipe).items()}
        self._among_pictures: dict[str, Vector] = {}

    def set_workers(self, kind: str, workers: Sequence[Worker[Any]]) -> None:
        """For workers that come and go."""
        self._batchers[kind].set_workers(workers)

    async def read(self, sense: str, media: Media) -> str:
        """Words, or a packed embedding. Empty if the file has nothing for this sense.

        A file that cannot be read raises MediaError, and fails alone.
        """
        since, model = time.monotonic(), (sense, self._models.get(sense), SENSES[sense].identity)
        digest, size = await asyncio.to_thread(_digest, media)
        # Large files go in smaller batches: they are long, and a batch is held in memory.
        cost, batcher = max(1, size / 2**22), self._batchers[sense]
        return str(await batcher.submit(key(model, digest), media, cost=cost, since=since))

    async def score(self, post: Post, *, urgent: bool = False) -> Scores:
        """`urgent` means that a phone waits.

        With nothing to read a post has only a topic score, and with no picture either it has none.
        """
        further = self.recipe.further or {}
        recipes = [self.recipe, *further.values()]
        own, *others = await _all(*(self._scores(_asking(post, r, urgent)) for r in recipes))
        topics = {n: s.topic for n, s in zip(further, others, strict=True) if s.topic is not None}
        return replace(own, dimensions=(own.dimensions or {}) | topics) if topics else own

    async def _scores(self, asking: _Asking) -> Scores:
        read = {name: _readable(asking, name) for name in asking.wording.dimensions}
        has_topic = bool(TOPIC in read and read[TOPIC].text) or asking.picture is not None
        if asking.recipe.scorer:
            has_topic = bool(asking.post.text.strip())
        names = [name for name in read if (has_topic if name == TOPIC else read[name].text)]
        answers = (
            await _all(*(self._dimension(read[name], name) for name in names)) if names else []
        )
        decided = {name: own for name, own in zip(names, answers, strict=True) if own}
        if not decided:
            return Scores(language=asking.language if asking.text else None)
        scores = {name: score for name, (score, _) in decided.items()}
        models = [" + ".join(self._names.get(r, r) for r in own) for _, own in decided.values()]
        each = (f"{name}: {model}" for name, model in zip(decided, models, strict=True))
        return Scores(
            topic=scores.pop(TOPIC, None),
            sentiment=scores.pop(SENTIMENT, None),
            language=asking.language,
            scored_by=models[0] if len(set(models)) == 1 else "; ".join(each),
            dimensions=scores or None,
        )

    async def embed(self, post: Post) -> Embedded:
        """A post as a detector sees it."""
        return await self._embedded(_asking(post, self.recipe))

    async def topic_direction(self, role: Role, topic: str) -> Vector:
        """What sets a topic apart among this model's embeddings."""
        return await self._direction(role, topic, _asking(Post(None), self.recipe))

    async def embed_topics(self) -> None:
        """Place every topic among pictures now, so that no caption has to wait behind that."""
        recipes = [self.recipe, *(self.recipe.further or {}).values()]
        for recipe in recipes if self.recipe.picture else ():
            for topic in (t for wording in recipe.wordings for t in wording.subjects.values()):
                await self.topic_direction("picture", topic)

    async def _dimension(self, asking: _Asking, dimension: str) -> tuple[float, list[str]] | None:
        """A score, and the roles of the models that gave it. None if a scorer cannot read it."""
        shift = asking.wording.shifts.get(dimension, 0)
        if dimension == TOPIC and asking.recipe.scorer:
            if (score := await self._ask_scorer(asking)) is None:
                return None
            moved = shift and 0 < score < 1
            return probability(log_odds(score) + shift) if moved else score, [SCORER]
        if dimension == TOPIC:
            odds, roles = await self._topic(asking)
        elif dimension == SENTIMENT and (weights := asking.recipe.three_way):
            pieces = await self._ask(ModelQuestion("sentiment", asking.text, weights), asking)
            odds, roles = three_way.negative_log_odds(np.mean(pieces, axis=0)), ["sentiment"]
        else:
            odds, roles = await self._entailed(asking, dimension)
        return probability(odds + shift), roles

    def _ask_scorer(self, asking: _Asking) -> asyncio.Future[float | None]:
        content = Content.of(asking.post)
        return self._batchers[SCORER].submit(
            key(self._models[SCORER], asking.recipe.scorer, astuple(content)),
            content,
            cost=1,
            since=asking.since,
            urgent=asking.urgent,
            sources=[*asking.sources, *filter(None, [asking.post.sound])],
        )

    async def _topic(self, asking: _Asking) -> _Decided:
        """A detector answers for the senses that taught it, and the stock recipe for the rest."""
        heads = asking.recipe.detector.heads if asking.recipe.detector else {}
        seen, scale = asking.picture, asking.recipe.picture
        senses: Senses = "text" if seen is None else "both" if asking.text else "picture"
        if head := heads.get(senses):
            text, embeddings = await self._embedded(asking)
            return head.log_odds(embeddings, text), ["detector", *ROLES[senses]]
        if seen is None or scale is None:
            return await self._entailed(asking, TOPIC)
        of_words, roles = None, list[str]()
        if asking.text:
            of_words, roles = await self._topic(replace(asking, picture=None))
        subjects = asking.wording.subjects.values()
        directions = [await self._direction("picture", topic, asking) for topic in subjects]
        if len(seen) != len(directions[0]):
            raise ModelError(f"a picture's embedding is not from '{self._names['picture']}'")
        evidence = max(float(seen @ direction) for direction in directions)
        return scale.log_odds(evidence, of_words), [*roles, "picture"]

    async def _entailed(self, asking: _Asking, dimension: str) -> _Decided:
        recipe, wording = asking.recipe, asking.wording
        language = asking.language or recipe.language
        fast = "small" in recipe.scales and language not in recipe.never_fast
        for role in ("small", "text") if fast else ("text",):
            odds = await _all(
                *(self._log_odds(asking, role, dimension, p) for p in wording.phrasings(dimension))
            )
            scale = recipe.scale(role, dimension)
            if abs(max(odds) + wording.shifts.get(dimension, 0)) >= scale.unsure:
                break
        return max(odds), [role if scale.slope else "small" if scale.small else "similarity"]

    async def _embedded(self, asking: _Asking) -> Embedded:
        vectors: dict[Role, Vector] = {} if asking.picture is None else {"picture": asking.picture}
        if asking.text:
            vectors["similarity"] = await self._embedding("similarity", asking.text, asking)
        return Embedded(asking.text or None, vectors)

    async def _embedding(self, role: str, text: str, asking: _Asking) -> Vector:
        return unit(np.mean(await self._ask(ModelQuestion(role, text, ""), asking), axis=0))

    async def _direction(self, role: Role, topic: str, asking: _Asking) -> Vector:
        if role == "similarity":
            return np.array((await self._ask(ModelQuestion(role, "", topic), asking))[0])
        if topic not in self._among_pictures:
            scale = asking.recipe.picture
            assert scale
            phrases = [scale.phrase.format(words) for words in (topic, *scale.background)]
            own, *usual = await _all(*(self._embedding(role, p, asking) for p in phrases))
            self._among_pictures[topic] = own - np.mean(usual, axis=0)
        return self._among_pictures[topic]

    async def _log_odds(self, asking: _Asking, role: str, dimension: str, phrasing: str) -> float:
        scale, wording = asking.recipe.scale(role, dimension), asking.wording
        weights = {
            role: scale.slope,
            "similarity": scale.similarity,
            "retrieval": scale.retrieval or 0,
        }
        weights["small"] = weights.get("small", 0) + scale.small

        def question(model: str) -> ModelQuestion:
            asked = wording.subjects if model in _BY_SIMILARITY else wording.hypotheses
            return ModelQuestion(model, asking.text, asked[phrasing])

        def term(model: str, pieces: list[list[float]]) -> float:
            against_rest = scale.against == "rest" and model not in _BY_SIMILARITY
            values = [numbers[against_rest] for numbers in pieces]
            # A mood belongs to the whole of a long text, but a topic can come up in any piece.
            whole = sum(values) / len(values) if dimension == SENTIMENT else max(values)
            return weights[model] * whole

        models = [model for model in weights if weights[model]]
        answers = await self._ask_all(list(map(question, models)), asking)
        return scale.shift + sum(map(term, models, answers))

    async def _ask(self, question: ModelQuestion, asking: _Asking) -> list[list[float]]:
        return (await self._ask_all([question], asking))[0]

    async def _ask_all(
        self, questions: list[ModelQuestion], asking: _Asking
    ) -> list[list[list[float]]]:
        """For each, the numbers for each piece of its text. Captions can go between the pieces."""
        answers = await _all(*(self._submit(question, asking) for question in questions))
        numbers = []
        for question, answer in zip(questions, answers, strict=True):
            if isinstance(answer[0], str):
                pieces = [question._replace(text=piece) for piece in answer]
                numbers.append([row for own in await self._ask_all(pieces, asking) for row in own])
            else:
                numbers.append([answer])
        return numbers

    def _submit(self, question: ModelQuestion, asking: _Asking) -> asyncio.Future[Any]:
        role, text, hypothesis = question
        tokens = (len(text.encode()) + len(hypothesis)) / 4 + 4
        return self._batchers[TEXT].submit(
            key(role in _BY_SIMILARITY, self._models[role], hypothesis, text),
            question,
            cost=tokens * _COSTS[role],
            since=asking.since,
            urgent=asking.urgent,
            sources=asking.sources if text else (),
        )
