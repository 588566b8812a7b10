"""The model pool: an actor that queues requests and batches them, and the places of its workers.

Every phone's actor holds a handle to it, so this module imports nothing heavy.
"""

import asyncio
import gc
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import ray

from classifiers.cache import Cache
from classifiers.precision import settled
from classifiers.recipe import SCORER, Scores
from classifiers.senses import PICTURE, Post
from classifiers.service import TEXT, ModelService, load_word_lists
from farm.base import error_log
from farm.base.errors import FeedauditError
from farm.fleet.actors.calls import RESTARTING, placed_on, start_actor
from farm.fleet.actors.workers import PoolSpec, Workers, WorkerSpec
from farm.fleet.cluster.records import HEAD_RESOURCE
from farm.fleet.cluster.start import in_cluster

_ASK_AGAIN_S = 2

_GPUS_FREED_S = 60
_MOST_CPU_WORKERS = 16


class Dispatcher:
    """The pool's queue. It owns the workers, which end with it: its successor starts its own."""

    def __init__(self, spec: PoolSpec, workers: list[WorkerSpec]) -> None:
        error_log.start(spec.run)
        self._spec, self._worker_specs = spec, workers
        self._opening: asyncio.Task[None] | None = None
        self._requests = self._media_bytes = 0

    async def device(self) -> str:
        """Once every worker has loaded. A CPU build of torch cannot use a GPU that Ray sees."""
        await self._open()
        devices = []
        for kind, workers in self._workers.items():
            loaded_on = await asyncio.gather(*workers.loaded)
            devices += loaded_on if kind == TEXT or self._spec.uses_gpu(kind) else []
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
            return await self._service.score(post, urgent=urgent)

    async def read(self, sense: str, media: bytes) -> str | None:
        """None if there is no room for it yet."""
        spec = self._spec
        crowded = self._media_bytes and self._media_bytes + len(media) > spec.most_media_bytes
        if crowded or self._requests >= spec.most_requests:
            return None
        with self._counted(len(media)):
            await self._open()
            return await self._service.read(sense, media)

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
        workers = self._workers = {own.kind: Workers(spec, own) for own in self._worker_specs}
        await asyncio.to_thread(load_word_lists)
        # Every phone would wait while the garbage collector went through them.
        gc.freeze()
        self._service = ModelService(
            {kind: [own.run] * len(own.loaded) for kind, own in workers.items()},
            spec.recipe,
            spec.checkpoints,
            cache=cache,
            device=await workers[TEXT].first_device(),
            batch_s=spec.batch_s,
        )
        await self._service.embed_topics()


class Pool:
    """A run's models, as a handle to their dispatcher. Its calls outlast that actor's restarts.

    An item that keeps crashing a model raises SetAsideError.
    """

    def __init__(self, spec: PoolSpec) -> None:
        if spec.recipe.precision == "auto":
            # Once, so that every worker gets the same, whenever and wherever it starts. Without
            # a GPU they run on the head, as this process does.
            precision = settled("auto", "gpu" if ray.cluster_resources().get("GPU") else "cpu")
            spec = replace(spec, recipe=spec.recipe.model_copy(update={"precision": precision}))
        self.recipe = spec.recipe
        # Scoring twice does no harm, so Ray may send a dead dispatcher's calls to the next.
        options = RESTARTING | placed_on(None) | {"max_concurrency": 2 * spec.most_requests}
        self.dispatcher = start_actor("the model pool", options, Dispatcher, spec, _place(spec))
        self.device = self.dispatcher.call(Dispatcher.device).result()

    def waiting(self) -> Future[int]:
        """How many requests the pool has taken and not yet answered."""
        return self.dispatcher.call(Dispatcher.waiting)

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


def _place(pool: PoolSpec) -> list[WorkerSpec]:
    """Text and each sense have `workers_per_gpu` workers on each GPU, or one on the head's CPU.

    So a clip or a frame never holds up a caption that a phone waits on. A sense that cannot use a
    GPU gets a worker for every second core of the head.
    """
    # A host that has restarted its node is listed twice for a while.
    hosts = {n["NodeManagerAddress"]: n["Resources"] for n in ray.nodes() if n["Alive"]}
    head = next(h for h in hosts.values() if HEAD_RESOURCE in h or not in_cluster())
    own_cores, per_gpu = int(head.get("CPU", 1)), pool.workers_per_gpu
    if with_gpus := [host for host in hosts.values() if host.get("GPU")]:
        _wait_for_gpus()
        copies = sum(int(host["GPU"]) for host in with_gpus) * per_gpu
        cores = min(int(host.get("CPU", 1) // (host["GPU"] * per_gpu)) for host in with_gpus)
        # Equal shares can be placed in any order; unequal ones could leave a worker waiting.
        shares = (1 + sum(map(pool.uses_gpu, pool.further_kinds))) * per_gpu
        options: dict[str, Any] = {"num_gpus": 10_000 // shares / 10_000}
    else:
        copies, cores, options = 1, own_cores, placed_on(None)
    # The picture model has a half that reads topics, which the text workers hold.
    only_read = set(pool.further_kinds) - {PICTURE.name}
    text = WorkerSpec(
        kind=TEXT,
        checkpoints={role: c for role, c in pool.checkpoints.items() if role not in only_read},
        copies=copies,
        threads=max(1, cores),
        options=options,
        fetches=bool(with_gpus) and in_cluster(),
    )
    workers = [text]
    for kind in pool.further_kinds:
        own = {role: c for role, c in pool.checkpoints.items() if role == kind}
        threads = max(1, cores if kind == SCORER else cores // 2)
        worker = replace(text, kind=kind, checkpoints=own, threads=threads)
        if not pool.uses_gpu(kind):
            many = 1 if kind == SCORER else min(max(1, own_cores // 2), _MOST_CPU_WORKERS)
            worker = replace(worker, copies=many, threads=1, options=placed_on(None))
        workers.append(worker)
    return workers


def _wait_for_gpus() -> None:
    """A dead driver's workers soon let go. Behind a live one's, ours would wait in silence."""
    deadline = time.monotonic() + _GPUS_FREED_S
    while ray.available_resources().get("GPU", 0) < ray.cluster_resources().get("GPU", 0):
        if time.monotonic() > deadline:
            raise FeedauditError(
                "Another run is using the cluster's GPUs, and a run takes them all. Wait for it, "
                "or stop it. `feedaudit cluster status` names it."
            )
        time.sleep(0.5)
