"""The pool's actors: workers that hold the models, and the one that batches for them."""

import asyncio
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from classifiers.cache import Cache
from classifiers.checkpoints import Checkpoint
from classifiers.media_service import MediaService
from classifiers.recipe import Recipe, Scores
from classifiers.service import Question, TextService, load_word_lists
from farm import error_log
from farm.actors.workers import ModelJob, Workers, WorkerSpec
from farm.errors import FeedauditError
from farm.phones.host import Memo

_BATCH_LIMIT_S = {"text": 600, "speech": 3600}


def load_text(checkpoints: dict[str, Checkpoint], threads: int) -> tuple[str, Any]:
    from classifiers.nli import TextModels

    models = TextModels(checkpoints, threads=threads)
    return models.device, models.answer


def load_speech(checkpoints: dict[str, Checkpoint], threads: int) -> tuple[str, Any]:
    from classifiers.speech import SpeechModel

    model = SpeechModel(checkpoints["speech"], threads=threads)
    return model.device, model.read


@dataclass(frozen=True, kw_only=True)
class PoolSpec:
    """All that a dispatcher needs, so that one which Ray restarts can set itself up again."""

    workers: dict[str, WorkerSpec]
    recipe: Recipe
    cache_folder: Path
    batch_s: float
    most_requests: int
    most_media_bytes: int
    run: Path | None


class Dispatcher:
    """It owns the workers, so they end with it and its successor starts its own."""

    def __init__(self, spec: PoolSpec) -> None:
        error_log.start(spec.run)
        self._spec = spec
        self._opening: asyncio.Task[None] | None = None
        self._requests = self._media_bytes = 0

    async def device(self) -> str:
        """Once every worker has loaded. A CPU build of torch cannot use a GPU that Ray sees."""
        await self._open()
        devices = await asyncio.gather(*(f for w in self._workers.values() for f in w.loaded))
        if len(set(devices)) > 1:
            raise FeedauditError(
                "Some model workers can use their GPU and some cannot, so their scores would "
                "differ. Install a CUDA build of torch on every GPU host."
            )
        return devices[0]

    async def waiting(self) -> int:
        return self._requests

    async def score(
        self, text: str | None, urgent: bool, sound: str | None, readings: dict[str, str]
    ) -> Scores:
        if self._requests >= self._spec.most_requests:
            raise FeedauditError(
                f"the model pool is full, with {self._requests:,} requests waiting. It needs "
                "more workers or a smaller model."
            )
        with self._counted(0):
            await self._open()
            return await self._text.score(text, urgent=urgent, sound=sound, **readings)

    async def read(self, sense: str, media: bytes) -> str | None:
        """None if there is no room for it yet."""
        spec = self._spec
        crowded = self._media_bytes and self._media_bytes + len(media) > spec.most_media_bytes
        if crowded or self._requests >= spec.most_requests:
            return None
        with self._counted(len(media)):
            await self._open()
            return await self._speech.read(media)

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
        spec = self._spec
        cache = Cache(spec.cache_folder)
        workers = self._workers = {kind: Workers(self._job(kind)) for kind in spec.workers}
        await asyncio.to_thread(load_word_lists)
        device = await workers["text"].first_device()
        self._text = TextService(
            [workers["text"].run] * workers["text"].size,
            spec.recipe,
            spec.workers["text"].checkpoints,
            cache=cache,
            device=device,
            batch_s=spec.batch_s,
        )
        if speech := workers.get("speech"):
            checkpoint = spec.workers["speech"].checkpoints["speech"]
            self._speech = MediaService(
                "speech", [speech.run] * speech.size, checkpoint, cache=cache, device=device
            )

    def _job(self, kind: str) -> ModelJob:
        worker, folder = self._spec.workers[kind], self._spec.cache_folder / "set-aside"

        def note(item: Question | bytes) -> tuple[str, Memo]:
            if isinstance(item, bytes):
                model, content = worker.checkpoints["speech"], item
            else:
                # A text that crashes a model with one hypothesis is not tried with the others.
                model, content = worker.checkpoints[item.role], ascii(item.text).encode()
            digest = hashlib.sha256(content).hexdigest()
            return model.name, Memo(folder, model.name, model.revision, digest)

        return ModelJob(
            name=kind,
            spec=worker,
            run=self._spec.run,
            harmless=[_spoken_clip()] if kind == "speech" else self._plain_questions(),
            note=note,
            batch_limit_s=_BATCH_LIMIT_S[kind],
        )

    def _plain_questions(self) -> list[Question]:
        recipe = self._spec.recipe
        wordings = (recipe, *recipe.languages.values())
        longest = max((text for w in wordings for text in w.hypotheses.values()), key=len)
        roles = self._spec.workers["text"].checkpoints
        return [Question(role, "a walk in the park", longest) for role in roles]


def _spoken_clip() -> bytes:
    """It must have a voice, or it would never reach Whisper."""
    from farm.virtual import read_catalogue

    return next(filter(None, (post.media_file() for post in read_catalogue()))).read_bytes()
