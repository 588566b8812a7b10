"""The models in this process, for work that involves no phones."""

import asyncio
import os
import threading
from collections import deque
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any, Self, TypeVar

from classifiers.batching import Worker
from classifiers.cache import Cache
from classifiers.checkpoints import Checkpoint
from classifiers.detector import Role
from classifiers.embeddings import Vector
from classifiers.media_service import Media, MediaService
from classifiers.recipe import Recipe, Scores
from classifiers.senses import SENSES, Post
from classifiers.service import Embedded, TextService

Item = TypeVar("Item")
Result = TypeVar("Result")

_BATCH_S = 5


class LocalPool:
    """A thread for each GPU, or one for the CPU, behind the same services as a run's pool.

    Use it as a context manager, which lets the batches that have begun reach the cache.
    """

    def __init__(
        self, checkpoints: Mapping[str, Checkpoint], recipe: Recipe, cache_folder: Path
    ) -> None:
        self.checkpoints, self.recipe = checkpoints, recipe
        self._cache = Cache(cache_folder)
        from classifiers.engine import devices
        from classifiers.nli import TextModels

        places = self._places = devices()
        self.device = "cpu" if places == ["cpu"] else "gpu"
        threads = self._torch_threads = None if "OMP_NUM_THREADS" in os.environ else _cores()
        self._threads = [ThreadPoolExecutor(1) for _ in places]
        texts = [TextModels(checkpoints, device=place, threads=threads) for place in places]
        self._text = TextService(
            self._workers([models.answer for models in texts]),
            recipe,
            checkpoints,
            cache=self._cache,
            device=self.device,
            batch_s=_BATCH_S,
        )
        self._media: dict[str, MediaService] = {}
        self._loop = asyncio.new_event_loop()
        # Once one failure has been reported, nobody asks about the others.
        self._loop.set_exception_handler(lambda _loop, _context: None)
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def _workers(self, functions: list[Callable[[list[Any]], list[Any]]]) -> list[Worker[Any]]:
        def worker(thread: ThreadPoolExecutor, function: Any) -> Worker[Any]:
            return lambda batch: self._loop.run_in_executor(thread, function, batch)

        return [worker(*pair) for pair in zip(self._threads, functions, strict=True)]

    def use(self, recipe: Recipe) -> None:
        """Go on by another recipe for the same models, once all scores asked for have come."""
        self.recipe = self._text.recipe = recipe

    def score(self, post: Post, *, urgent: bool = False) -> Future[Scores]:
        return self._submit(self._text.score(post, urgent=urgent))

    def embed(self, post: Post) -> Future[Embedded]:
        return self._submit(self._text.embed(post))

    def topic_direction(self, role: Role, topic: str) -> Future[Vector]:
        return self._submit(self._text.topic_direction(role, topic))

    def read(self, sense: str, media: Media) -> Future[str]:
        """See `MediaService.read`. A sense's model is loaded when the cache first lacks a file."""
        if sense not in self._media:
            SENSES[sense].check_installed()
            checkpoint = self.checkpoints.get(sense)
            load = cache(partial(SENSES[sense].load, checkpoint, threads=self._torch_threads))

            def read(place: str, batch: list[Media]) -> list[Any]:
                return load(device=place).read(batch)

            workers = self._workers([partial(read, place) for place in self._places])
            self._media[sense] = MediaService(
                SENSES[sense], workers, checkpoint, cache=self._cache, device=self.device
            )
        return self._submit(self._media[sense].read(media))

    def _submit(self, call: Coroutine[Any, Any, Result]) -> Future[Result]:
        return asyncio.run_coroutine_threadsafe(call, self._loop)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        for thread in self._threads:
            thread.shutdown(cancel_futures=True)
        asyncio.run_coroutine_threadsafe(_cancel_the_rest(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._cache.close()


async def _cancel_the_rest() -> None:
    await asyncio.sleep(0.01)
    while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_order(
    ask: Callable[[Item], Future[Result]], items: Iterable[Item], *, ahead: int
) -> Iterator[Future[Result]]:
    """Each item's future, while up to `ahead` later ones are in flight to fill the batches."""
    asked: deque[Future[Result]] = deque()
    for item in items:
        asked.append(ask(item))
        if len(asked) > ahead:
            yield asked.popleft()
    yield from asked
