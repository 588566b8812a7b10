"""The models in this process: loading one, and a pool for work that involves no phones."""

import asyncio
import os
import pkgutil
import threading
from collections import deque
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any, Self, TypeVar

from classifiers.cache import Cache
from classifiers.checkpoints import Checkpoint
from classifiers.detector import Role
from classifiers.embeddings import Vector
from classifiers.precision import settled
from classifiers.recipe import SCORER, Recipe, Scores
from classifiers.senses import SENSES, Media, Post
from classifiers.service import TEXT, Embedded, ModelService, as_run

Item = TypeVar("Item")
Result = TypeVar("Result")
Loaded = tuple[str, Callable[[list[Any]], list[Any]]]
"""A worker's device, and the function that answers a batch there."""

_BATCH_S = 5


def load_model(
    kind: str, checkpoints: Mapping[str, Checkpoint], threads: int | None, device: str | None = None
) -> Loaded:
    """The text models, or a sense's reader. With no `device`, it takes the first."""
    if kind == TEXT:
        from classifiers.engine import device_for

        device = device_for(device, threads)
        if not checkpoints:
            # A scorer does all the work, and transformers takes seconds to import.
            return device, list
        from classifiers.nli import TextModels

        return device, TextModels(checkpoints, device).answer
    SENSES[kind].check_installed()
    make = pkgutil.resolve_name(SENSES[kind].reader)
    reader = make(checkpoints.get(kind), device=device, threads=threads)
    return reader.device, reader.read


class LocalPool:
    """A thread for each GPU, or one for the CPU, behind the same service as a run's pool.

    Use it as a context manager, which lets the batches that have begun reach the cache. A recipe
    with a scorer needs `load_scorer`, which takes its checkpoint, threads and device.
    """

    def __init__(
        self,
        checkpoints: Mapping[str, Checkpoint],
        recipe: Recipe,
        cache_folder: Path,
        load_scorer: Callable[[Checkpoint, int | None, str], Loaded] | None = None,
    ) -> None:
        self._cache = Cache(cache_folder)
        self._threads = {device: ThreadPoolExecutor(1) for device in _devices(checkpoints)}
        self.device = "cpu" if "cpu" in self._threads else "gpu"
        recipe = recipe.model_copy(update={"precision": settled(recipe.precision, self.device)})
        checkpoints = as_run(checkpoints, recipe)
        self.checkpoints, self.recipe = checkpoints, recipe
        threads = None if "OMP_NUM_THREADS" in os.environ else _cores()

        # A scorer, like a sense's model, is loaded when the cache first lacks an answer.
        @cache
        def load(kind: str, device: str) -> Callable[[list[Any]], list[Any]]:
            if kind == SCORER and load_scorer:
                return load_scorer(checkpoints[SCORER], threads, device)[1]
            return load_model(kind, checkpoints, threads, device)[1]

        for device in self._threads if checkpoints.keys() - {SCORER} else ():
            load(TEXT, device)

        def work(kind: str, device: str, batch: list[Any]) -> asyncio.Future[list[Any]]:
            thread = self._threads[device]
            return self._loop.run_in_executor(thread, lambda: load(kind, device)(batch))

        workers = {
            kind: [partial(work, kind, device) for device in self._threads]
            for kind in (TEXT, SCORER, *SENSES)
        }
        self.service = ModelService(
            workers, recipe, checkpoints, cache=self._cache, device=self.device, batch_s=_BATCH_S
        )
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._loop = self._runner.get_loop()
        # Once one failure has been reported, nobody asks about the others.
        self._loop.set_exception_handler(lambda _loop, _context: None)
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def _serve(self) -> None:
        with self._runner:
            self._loop.run_forever()

    def score(self, post: Post, *, urgent: bool = False) -> Future[Scores]:
        return self._submit(self.service.score(post, urgent=urgent))

    def embed(self, post: Post) -> Future[Embedded]:
        return self._submit(self.service.embed(post))

    def topic_direction(self, role: Role, topic: str) -> Future[Vector]:
        return self._submit(self.service.topic_direction(role, topic))

    def read(self, sense: str, media: Media) -> Future[str]:
        SENSES[sense].check_installed()
        return self._submit(self.service.read(sense, media))

    def _submit(self, call: Coroutine[Any, Any, Result]) -> Future[Result]:
        return asyncio.run_coroutine_threadsafe(call, self._loop)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        for thread in self._threads.values():
            thread.shutdown(cancel_futures=True)
        self._loop.call_soon_threadsafe(self._loop.call_later, 0.01, self._loop.stop)
        self._thread.join()
        self._cache.close()


def _devices(checkpoints: Mapping[str, Checkpoint]) -> list[str]:
    """With no weights to load, torch is not imported."""
    if not any(checkpoint.has_weights for checkpoint in checkpoints.values()):
        return ["cpu"]
    from classifiers.engine import devices

    return devices()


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
