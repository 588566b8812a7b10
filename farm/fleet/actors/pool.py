"""The model pool, as a run's driver starts it."""

import time
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import ray

from classifiers.checkpoints import Checkpoint
from classifiers.recipe import Recipe
from classifiers.senses import PICTURE, SENSES, Sense
from farm.base.errors import FeedauditError
from farm.fleet.actors.calls import RESTARTING, start_actor
from farm.fleet.actors.dispatcher import TEXT, Dispatcher, PoolHandle, PoolSpec
from farm.fleet.actors.hosts import placed_on
from farm.fleet.actors.workers import Loader, WorkerSpec
from farm.fleet.cluster.records import HEAD_RESOURCE
from farm.fleet.cluster.start import in_cluster

_GPUS_FREED_S = 60
_FRAME_NICENESS = 10
_MOST_CPU_WORKERS = 16


def _load_text(checkpoints: dict[str, Checkpoint], threads: int) -> tuple[str, Any]:
    from classifiers.nli import TextModels

    models = TextModels(checkpoints, threads=threads)
    return models.device, models.answer


def _load_reader(sense: str, checkpoints: dict[str, Checkpoint], threads: int) -> tuple[str, Any]:
    reader = SENSES[sense].load(checkpoints.get(sense), threads=threads)
    return reader.device, reader.read


class Pool(PoolHandle):
    """A run's models: a dispatcher and its workers.

    Text and each sense have `workers_per_gpu` workers on each GPU, or one on the head's CPU. So a
    clip or a frame never holds up a caption that a phone waits on. A sense that cannot use a GPU
    gets a worker for every second core of the head.
    """

    loaders: ClassVar[dict[str, Loader]] = {
        TEXT: _load_text,
        **{sense: partial(_load_reader, sense) for sense in SENSES},
    }
    # A session has the requests of at most two blocks of steps in the pool.
    most_requests = 50_000
    most_media_bytes = 2**30

    def __init__(
        self,
        checkpoints: dict[str, Checkpoint],
        recipe: Recipe,
        cache_folder: Path,
        *,
        senses: Sequence[Sense] = (),
        workers_per_gpu: int = 1,
        batch_s: float = 1,
        real_time: bool = False,
        run: Path | None = None,
    ) -> None:
        spec = PoolSpec(
            workers=self._workers(checkpoints, senses, workers_per_gpu, real_time),
            recipe=recipe,
            cache_folder=cache_folder,
            batch_s=batch_s,
            most_requests=self.most_requests,
            most_media_bytes=self.most_media_bytes,
            run=run,
        )
        # Scoring twice does no harm, so Ray may send a dead dispatcher's calls to the next.
        options = RESTARTING | placed_on(None) | {"max_concurrency": 2 * self.most_requests}
        super().__init__(start_actor("the model pool", options, Dispatcher, spec))
        self.device = self.dispatcher.call(Dispatcher.device).result()

    def handle(self) -> PoolHandle:
        """What to give a phone actor."""
        return PoolHandle(self.dispatcher)

    def waiting(self) -> Future[int]:
        """How many requests the pool has taken and not yet answered."""
        return self.dispatcher.call(Dispatcher.waiting)

    def _workers(
        self,
        checkpoints: dict[str, Checkpoint],
        senses: Sequence[Sense],
        per_gpu: int,
        real_time: bool,
    ) -> dict[str, WorkerSpec]:
        # A host that has restarted its node is listed twice for a while.
        hosts = {n["NodeManagerAddress"]: n["Resources"] for n in ray.nodes() if n["Alive"]}
        head = next(h for h in hosts.values() if HEAD_RESOURCE in h or not in_cluster())
        own_cores = int(head.get("CPU", 1))
        if with_gpus := [host for host in hosts.values() if host.get("GPU")]:
            _wait_for_gpus()
            copies = sum(int(host["GPU"]) for host in with_gpus) * per_gpu
            cores = min(int(host.get("CPU", 1) // (host["GPU"] * per_gpu)) for host in with_gpus)
            # Equal shares can be placed in any order; unequal ones could leave a worker waiting.
            shares = (1 + sum(sense.uses_gpu for sense in senses)) * per_gpu
            options: dict[str, Any] = {"num_gpus": 10_000 // shares / 10_000}
        else:
            copies, cores, options = 1, own_cores, placed_on(None)
        # The picture model has a half that reads topics, which the text workers hold.
        only_read = {sense.name for sense in senses if sense != PICTURE}
        text = WorkerSpec(
            loader=self.loaders[TEXT],
            checkpoints={role: c for role, c in checkpoints.items() if role not in only_read},
            copies=copies,
            threads=max(1, cores),
            options=options,
            shares_cores=any(sense.captures == "frame" for sense in senses),
            fetches=bool(with_gpus) and in_cluster(),
        )
        workers = {TEXT: text}
        for sense in senses:
            worker = replace(
                text,
                loader=self.loaders[sense.name],
                checkpoints={role: c for role, c in checkpoints.items() if role == sense.name},
                threads=max(1, cores // 2),
                # A caption has a deadline, so frames get the processor time that is left over.
                niceness=_FRAME_NICENESS if real_time and sense.captures == "frame" else 0,
            )
            if not sense.uses_gpu:
                many = min(max(1, own_cores // 2), _MOST_CPU_WORKERS)
                worker = replace(worker, copies=many, threads=1, options=placed_on(None))
            workers[sense.name] = worker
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
