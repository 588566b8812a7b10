"""The actor that queues the pool's requests, and batches them for the workers.

Every phone's actor holds a handle to it, so this module imports nothing heavy.
"""

import asyncio
import gc
import hashlib
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from classifiers.cache import Cache
from classifiers.media_service import MediaService
from classifiers.recipe import Recipe, Scores
from classifiers.senses import SENSES, Capture, Post
from classifiers.service import ModelQuestion, TextService, harmless_questions, load_word_lists
from farm.base import error_log
from farm.base.errors import FeedauditError
from farm.base.host import Memo
from farm.fleet.actors.calls import Actor
from farm.fleet.actors.workers import ModelJob, Workers, WorkerSpec

TEXT = "text"
"""The kind of worker that scores. Each other kind reads for the sense whose name it has."""

_BATCH_LIMIT_S: dict[Capture | None, float] = {None: 600, "frame": 600, "sound": 3600}
_ASK_AGAIN_S = 2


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
    """The pool's queue. It owns the workers, which end with it: its successor starts its own."""

    def __init__(self, spec: PoolSpec) -> None:
        error_log.start(spec.run)
        self._spec = spec
        self._opening: asyncio.Task[None] | None = None
        self._requests = self._media_bytes = 0

    async def device(self) -> str:
        """Once every worker has loaded. A CPU build of torch cannot use a GPU that Ray sees."""
        await self._open()
        devices = []
        for kind, workers in self._workers.items():
            loaded_on = await asyncio.gather(*workers.loaded)
            devices += loaded_on if kind == TEXT or SENSES[kind].uses_gpu else []
        if len(set(devices)) > 1:
            raise FeedauditError(
                "Some model workers can use their GPU and some cannot, so their scores would "
                "differ. Install a CUDA build of torch on every GPU host."
            )
        return devices[0]

    async def waiting(self) -> int:
        return self._requests

    async def score(self, post: Post, urgent: bool) -> Scores:
        if self._requests >= self._spec.most_requests:
            raise FeedauditError(
                f"the model pool is full, with {self._requests:,} requests waiting. It needs "
                "more workers or a smaller model."
            )
        with self._counted(0):
            await self._open()
            return await self._text.score(post, urgent=urgent)

    async def read(self, sense: str, media: bytes) -> str | None:
        """None if there is no room for it yet."""
        spec = self._spec
        crowded = self._media_bytes and self._media_bytes + len(media) > spec.most_media_bytes
        if crowded or self._requests >= spec.most_requests:
            return None
        with self._counted(len(media)):
            await self._open()
            return await self._readers[sense].read(media)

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
        # Every phone would wait while the garbage collector went through them.
        gc.freeze()
        text = workers[TEXT]
        device = await text.first_device()
        self._text = TextService(
            [text.run] * text.size,
            spec.recipe,
            spec.workers[TEXT].checkpoints,
            cache=cache,
            device=device,
            batch_s=spec.batch_s,
        )
        self._readers = {
            kind: MediaService(
                SENSES[kind],
                [own.run] * own.size,
                spec.workers[kind].checkpoints.get(kind),
                cache=cache,
                device=device,
            )
            for kind, own in workers.items()
            if kind != TEXT
        }
        await self._text.embed_topics()

    def _job(self, kind: str) -> ModelJob:
        from farm.virtual import sample_captures

        worker, folder = self._spec.workers[kind], self._spec.cache_folder / "set-aside"
        capture = None if kind == TEXT else SENSES[kind].captures

        def note(item: ModelQuestion | bytes) -> tuple[str, Memo]:
            # A text that crashes a model with one hypothesis is not tried with the others.
            role, content = (
                (kind, item) if isinstance(item, bytes) else (item.role, ascii(item.text).encode())
            )
            model = worker.checkpoints.get(role)
            name, version = (model.name, model.revision) if model else (kind, SENSES[kind].identity)
            return name, Memo(folder, name, version, hashlib.sha256(content).hexdigest())

        questions = harmless_questions(self._spec.recipe, worker.checkpoints)
        return ModelJob(
            name=kind,
            spec=worker,
            run=self._spec.run,
            harmless=sample_captures(capture, 1) if capture else questions,
            note=note,
            notes=folder,
            batch_limit_s=_BATCH_LIMIT_S[capture],
        )


class PoolHandle:
    """A session's way to the dispatcher, whose restarts its calls outlast.

    An item that keeps crashing a model raises SetAsideError.
    """

    def __init__(self, dispatcher: Actor[Dispatcher]) -> None:
        self.dispatcher = dispatcher

    def score(self, post: Post, *, urgent: bool) -> Future[Scores]:
        return self.dispatcher.call(Dispatcher.score, post, urgent)

    def read(self, sense: str, media: bytes) -> Future[str]:
        """While the pool has no room for more media, the file waits here."""
        result: Future[str] = Future()

        def ask() -> None:
            self.dispatcher.call(Dispatcher.read, sense, media).add_done_callback(settle)

        def settle(call: Future[str | None]) -> None:
            if error := call.exception():
                result.set_exception(error)
            elif (reading := call.result()) is not None:
                result.set_result(reading)
            else:
                later = threading.Timer(_ASK_AGAIN_S, ask)
                later.daemon = True
                later.start()

        ask()
        return result
