"""The model pool, as a run's driver starts it."""

import time
from concurrent.futures import Future
from pathlib import Path
from typing import Any, ClassVar

import ray

from classifiers.checkpoints import Checkpoint
from classifiers.recipe import Recipe
from farm.actors.calls import RESTARTING, start_actor
from farm.actors.dispatcher import Dispatcher, PoolSpec, load_speech, load_text
from farm.actors.hosts import placed_on
from farm.actors.pool_handle import PoolHandle
from farm.actors.workers import Loader, WorkerSpec
from farm.cluster.records import HEAD_RESOURCE
from farm.cluster.start import in_cluster
from farm.errors import FeedauditError

_GPUS_FREED_S = 60


class Pool(PoolHandle):
    """Text has `workers_per_gpu` workers on each GPU, or one on the head's CPU, and so has speech.

    Speech has workers of its own, so a long clip never holds up a caption that a phone waits on.
    """

    loaders: ClassVar[dict[str, Loader]] = {"text": load_text, "speech": load_speech}
    # A session asks for at most two scores a step, and waits for them after 20 steps.
    most_requests = 50_000
    most_media_bytes = 2**30

    def __init__(
        self,
        checkpoints: dict[str, Checkpoint],
        recipe: Recipe,
        cache_folder: Path,
        *,
        workers_per_gpu: int = 1,
        batch_s: float = 1,
        run: Path | None = None,
    ) -> None:
        spec = PoolSpec(
            workers=self._workers(checkpoints, workers_per_gpu),
            recipe=recipe,
            cache_folder=cache_folder,
            batch_s=batch_s,
            most_requests=self.most_requests,
            most_media_bytes=self.most_media_bytes,
            run=run,
        )
        # Scoring twice does no harm, so Ray may send a dead dispatcher's calls to the next.
        options = RESTARTING | placed_on(None) | {"max_concurrency": 2 * self.most_requests}
        self._dispatcher = start_actor("the model pool", options, Dispatcher, spec)
        super().__init__(self._dispatcher)
        self.device = self._dispatcher.call(Dispatcher.device).result()

    def handle(self) -> PoolHandle:
        """What to give a phone actor."""
        return PoolHandle(self._dispatcher)

    def waiting(self) -> Future[int]:
        """How many requests the pool has taken and not yet answered."""
        return self._dispatcher.call(Dispatcher.waiting)

    def _workers(self, checkpoints: dict[str, Checkpoint], per_gpu: int) -> dict[str, WorkerSpec]:
        models = {"text": {role: c for role, c in checkpoints.items() if role != "speech"}}
        if "speech" in checkpoints:
            models["speech"] = {"speech": checkpoints["speech"]}
        # A host that has restarted its node is listed twice for a while.
        hosts = {n["NodeManagerAddress"]: n["Resources"] for n in ray.nodes() if n["Alive"]}
        if with_gpus := [host for host in hosts.values() if host.get("GPU")]:
            _wait_for_gpus()
            copies = sum(int(host["GPU"]) for host in with_gpus) * per_gpu
            cores = min(int(host.get("CPU", 1) // (host["GPU"] * per_gpu)) for host in with_gpus)
            # Equal shares can be placed in any order; unequal ones could leave a worker waiting.
            options: dict[str, Any] = {"num_gpus": 10_000 // (len(models) * per_gpu) / 10_000}
        else:
            own = next(h for h in hosts.values() if HEAD_RESOURCE in h or not in_cluster())
            copies, cores, options = 1, int(own.get("CPU", 1)), placed_on(None)
        return {
            kind: WorkerSpec(
                loader=self.loaders[kind],
                checkpoints=own_models,
                copies=copies,
                threads=max(1, cores if kind == "text" else cores // 2),
                options=options,
                fetches=bool(with_gpus) and in_cluster(),
            )
            for kind, own_models in models.items()
        }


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
