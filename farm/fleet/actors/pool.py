"""The model pool: an actor that queues requests and batches them, and the places of its workers.

Every phone's actor holds a handle to it, so this module imports nothing heavy.
"""

import asyncio
import gc
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import ray

from classifiers.cache import Cache
from classifiers.judge.prompt import ShownPost
from classifiers.judge.steering import SteeringJudge
from classifiers.precision import Precision, settled
from classifiers.recipe import SCORER, Scores
from classifiers.senses import PICTURE, Post
from classifiers.service import TEXT, ModelService, load_word_lists
from farm.base import error_log
from farm.base.errors import FeedauditError
from farm.base.host import Memo
from farm.fleet.actors.calls import RESTARTING, placed_on, start_actor
from farm.fleet.actors.gpu_hosts import GpuHost, gpu_hosts, wait_for_free_gpus
from farm.fleet.actors.workers import PoolSpec, Workers, WorkerSpec
from farm.fleet.cluster.records import HEAD_RESOURCE
from farm.fleet.cluster.start import in_cluster

_ASK_AGAIN_S = 2
_NEW_HOSTS_S = 2
_MOST_CPU_WORKERS = 16


class Dispatcher:
    """The pool's queue. It owns the workers, which end with it: its successor starts its own."""

    def __init__(self, spec: PoolSpec, workers: list[WorkerSpec]) -> None:
        error_log.start(spec.run)
        self._spec, self._worker_specs = spec, workers
        self._opening: asyncio.Task[None] | None = None
        self._requests = self._media_bytes = 0

    async def device(self) -> tuple[str, list[str]]:
        """Once every worker has loaded. With it comes the reason for each card that lies idle."""
        await self._open()
        devices: set[str] = set()
        for kind, workers in self._workers.items():
            await workers.all_loaded()
            devices |= workers.devices if kind == TEXT or self._spec.uses_gpu(kind) else set()
        idle = sorted(self._workers[TEXT].idle_cards)
        if len(devices) > 1:
            differ = "Some model workers can use their GPU and some cannot, so scores would differ."
            raise FeedauditError("\n".join([differ, *idle]))
        self._agreed().write({"device": (device := devices.pop())})
        for workers in self._workers.values():
            workers.insist_on(device)
        return device, idle

    def _agreed(self) -> Memo:
        """For this dispatcher's successors, in the private home that ends with Ray."""
        return Memo(Path.home() / "pools", ray.get_runtime_context().get_actor_id())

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

    async def judge(self, topic: str, content: ShownPost, sources: list[str]) -> str:
        """Asked from here, so only the head needs the server and its key."""
        await self._open()
        return await self._judge.ask(topic, content, sources)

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
        if agreed := self._agreed().read().get("device"):
            for own in workers.values():
                own.insist_on(agreed)
        if any(own.shares for own in self._worker_specs):
            self._following = asyncio.create_task(self._follow_hosts())
        await asyncio.to_thread(load_word_lists)
        if spec.judge:
            self._judge = await asyncio.to_thread(SteeringJudge, spec.judge, cache, spec.judge_key)
        # Every phone would wait while the garbage collector went through them.
        gc.freeze()
        self._service = ModelService(
            {kind: [own.run] for kind, own in workers.items()},
            spec.recipe,
            spec.checkpoints,
            cache=cache,
            device=await workers[TEXT].first_device,
            batch_s=spec.batch_s,
        )
        for own in workers.values():
            own.serve(self._service)
        await self._service.embed_topics()

    async def _follow_hosts(self) -> None:
        known: dict[str, GpuHost] = {}
        while True:
            known = {h.node_id: known.get(h.node_id, h) for h in await asyncio.to_thread(gpu_hosts)}
            for workers in self._workers.values():
                workers.place_on(known.values())
            await asyncio.sleep(_NEW_HOSTS_S)


class Pool:
    """A run's models, as a handle to their dispatcher. Its calls outlast that actor's restarts.

    An item that keeps crashing a model raises SetAsideError.
    """

    def __init__(self, spec: PoolSpec) -> None:
        # `auto` is settled once, so that every worker gets the same, whenever and wherever it
        # starts. Without a GPU they run on the head, as this process does.
        asked, expected = spec.recipe.precision, "gpu" if gpu_hosts() else "cpu"
        self._start(spec, asked and settled(asked, expected))
        if asked == "auto" and (expected, self.device) == ("gpu", "cpu"):
            # torch cannot use the cards, and a CPU is very slow in their precision.
            self.dispatcher.kill()
            self._start(spec, "float32" if in_cluster() else settled(asked, "cpu"))

    def _start(self, spec: PoolSpec, precision: Precision | None) -> None:
        self.recipe = spec.recipe.model_copy(update={"precision": precision})
        spec = replace(spec, recipe=self.recipe)
        # Scoring twice does no harm, so Ray may send a dead dispatcher's calls to the next.
        options = RESTARTING | placed_on(None) | {"max_concurrency": 2 * spec.most_requests}
        self.dispatcher = start_actor("the model pool", options, Dispatcher, spec, _place(spec))
        self.device, self.idle_cards = self.dispatcher.call(Dispatcher.device).result()

    def waiting(self) -> Future[int]:
        """How many requests the pool has taken and not yet answered."""
        return self.dispatcher.call(Dispatcher.waiting)

    def score(self, post: Post, *, urgent: bool) -> Future[Scores]:
        return self.dispatcher.call(Dispatcher.score, post, urgent)

    def judge(self, topic: str, content: ShownPost, sources: list[str]) -> Future[str]:
        return self.dispatcher.call(Dispatcher.judge, topic, content, sources)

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
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    cores = int(next(n for n in nodes if HEAD_RESOURCE in n or not in_cluster()).get("CPU", 1))
    shares = 0
    if gpu_hosts():
        wait_for_free_gpus()
        shares = (1 + sum(map(pool.uses_gpu, pool.further_kinds))) * pool.workers_per_gpu
    # The picture model has a half that reads topics, which the text workers hold.
    only_read = set(pool.further_kinds) - {PICTURE.name}
    text = WorkerSpec(
        kind=TEXT,
        checkpoints={role: c for role, c in pool.checkpoints.items() if role not in only_read},
        threads=max(1, cores),
        shares=shares,
        fetches=bool(shares) and in_cluster(),
    )
    workers = [text]
    for kind in pool.further_kinds:
        own = {role: c for role, c in pool.checkpoints.items() if role == kind}
        threads = max(1, cores if kind == SCORER else cores // 2)
        worker = replace(text, kind=kind, checkpoints=own, threads=threads)
        if not pool.uses_gpu(kind):
            many = 1 if kind == SCORER else min(max(1, cores // 2), _MOST_CPU_WORKERS)
            worker = replace(worker, copies=many, threads=1, shares=0)
        workers.append(worker)
    return workers
