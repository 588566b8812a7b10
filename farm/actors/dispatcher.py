"""The pool's actors: workers that hold the models, and the one that batches for them."""

import asyncio
import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray

from classifiers.cache import Cache
from classifiers.checkpoints import Checkpoint, fetch
from classifiers.recipe import Recipe, Scores
from classifiers.service import Question, SpeechService, TextService, load_word_lists
from farm.actors.workers import ModelJob, Workers
from farm.errors import FeedauditError
from farm.phones.host import Memo

Loader = Callable[[dict[str, Checkpoint], int], tuple[str, Callable[[Any], list[Any]]]]
"""Given checkpoints and a number of threads, returns the device and what answers a batch."""

_BATCH_LIMIT_S = {"text": 600, "speech": 3600}


def load_text(checkpoints: dict[str, Checkpoint], threads: int) -> tuple[str, Any]:
    from classifiers.nli import TextModels

    models = TextModels(checkpoints, threads=threads)
    return models.device, models.answer


def load_speech(checkpoints: dict[str, Checkpoint], threads: int) -> tuple[str, Any]:
    from classifiers.speech import SpeechModel

    model = SpeechModel(checkpoints["speech"], threads=threads)
    return model.device, model.transcribe


@dataclass(frozen=True, kw_only=True)
class WorkerSpec:
    """One kind of worker. With `fetches`, it may be on a host without the driver's files."""

    loader: Loader
    checkpoints: dict[str, Checkpoint]
    copies: int
    threads: int
    options: dict[str, Any]
    fetches: bool


@dataclass(frozen=True, kw_only=True)
class PoolSpec:
    """All that a dispatcher needs, so that one which Ray restarts can set itself up again."""

    staff: dict[str, WorkerSpec]
    recipe: Recipe
    cache_folder: Path
    batch_s: float
    most_requests: int
    most_media_bytes: int


class _Worker:
    def __init__(self, staffing: WorkerSpec) -> None:
        self._staffing = staffing

    def load(self) -> str:
        staffing, checkpoints = self._staffing, self._staffing.checkpoints
        if staffing.fetches:
            checkpoints = {r: fetch(c.name, revision=c.revision) for r, c in checkpoints.items()}
        device, self._answer = staffing.loader(checkpoints, staffing.threads)
        return "cpu" if device == "cpu" else "gpu"

    def run(self, batch: list[Any]) -> list[Any]:
        return list(self._answer(batch)) if batch else []


_RemoteWorker: Any = ray.remote(num_cpus=0)(_Worker)


class Dispatcher:
    """It owns the workers, so they end with it and its successor starts its own."""

    def __init__(self, orders: PoolSpec) -> None:
        self._orders = orders
        self._opening: asyncio.Task[None] | None = None
        self._requests = self._media_bytes = 0

    async def device(self) -> str:
        """Once every worker has loaded. A CPU build of torch cannot use a GPU that Ray sees."""
        await self._open()
        devices = await asyncio.gather(*(f for crew in self._crews.values() for f in crew.loaded))
        if len(set(devices)) > 1:
            raise FeedauditError(
                "Some model workers can use their GPU and some cannot, so their scores would "
                "differ. Install a CUDA build of torch on every GPU host."
            )
        return devices[0]

    async def waiting(self) -> int:
        return self._requests

    async def score(self, text: str | None, urgent: bool, sound: str | None) -> Scores:
        if self._requests >= self._orders.most_requests:
            raise FeedauditError(
                f"the model pool is full, with {self._requests:,} requests waiting. It needs "
                "more workers or a smaller model."
            )
        with self._counted(0):
            await self._open()
            return await self._text.score(text, urgent=urgent, sound=sound)

    async def transcribe(self, media: bytes) -> str | None:
        """None if there is no room for it yet."""
        orders = self._orders
        crowded = self._media_bytes and self._media_bytes + len(media) > orders.most_media_bytes
        if crowded or self._requests >= orders.most_requests:
            return None
        with self._counted(len(media)):
            await self._open()
            return await self._speech.transcribe(media)

    @contextmanager
    def _counted(self, size: int) -> Iterator[None]:
        self._requests += 1
        self._media_bytes += size
        try:
            yield
        finally:
            self._requests -= 1
            self._media_bytes -= size

    async def _open(self) -> None:
        self._opening = self._opening or asyncio.create_task(self._set_up())
        await self._opening

    async def _set_up(self) -> None:
        orders = self._orders
        cache = Cache(orders.cache_folder)
        crews = self._crews = {
            kind: Workers(self._duty(kind), staffing.copies)
            for kind, staffing in orders.staff.items()
        }
        await asyncio.to_thread(load_word_lists)
        device = await crews["text"].first_device()
        self._text = TextService(
            [crews["text"].run] * crews["text"].size,
            orders.recipe,
            orders.staff["text"].checkpoints,
            cache=cache,
            device=device,
            batch_s=orders.batch_s,
        )
        if speech := crews.get("speech"):
            checkpoint = orders.staff["speech"].checkpoints["speech"]
            self._speech = SpeechService(
                [speech.run] * speech.size, checkpoint, cache=cache, device=device
            )

    def _duty(self, kind: str) -> ModelJob:
        staffing, folder = self._orders.staff[kind], self._orders.cache_folder / "set-aside"

        def note(item: Question | bytes) -> tuple[str, Memo]:
            if isinstance(item, bytes):
                model, content = staffing.checkpoints["speech"], item
            else:
                # A text that crashes a model with one hypothesis is not tried with the others.
                model, content = staffing.checkpoints[item.role], ascii(item.text).encode()
            digest = hashlib.sha256(content).hexdigest()
            return model.name, Memo(folder, model.name, model.revision, digest)

        return ModelJob(
            name=kind,
            hire=lambda: _RemoteWorker.options(**staffing.options).remote(staffing),
            harmless=[_spoken_clip()] if kind == "speech" else self._plain_questions(),
            note=note,
            batch_limit_s=_BATCH_LIMIT_S[kind],
        )

    def _plain_questions(self) -> list[Question]:
        recipe = self._orders.recipe
        wordings = (recipe, *recipe.languages.values())
        longest = max((text for w in wordings for text in w.hypotheses.values()), key=len)
        roles = self._orders.staff["text"].checkpoints
        return [Question(role, "a walk in the park", longest) for role in roles]


def _spoken_clip() -> bytes:
    """It must have a voice, or it would never reach Whisper."""
    from farm.virtual import read_catalogue

    return next(filter(None, (post.media_file() for post in read_catalogue()))).read_bytes()
