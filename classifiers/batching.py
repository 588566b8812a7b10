"""A queue that turns single requests from many callers into batches for a few workers."""

import asyncio
import heapq
import itertools
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from classifiers.cache import Cache

Request = TypeVar("Request")
Worker = Callable[[list[Request]], Awaitable[list[Any]]]
"""Gives each request its answer, which JSON can hold, or the exception that is its alone."""

# Long enough for the other requests about the same text to arrive.
_LINGER_S = 0.002
# A call to a worker costs as much as several requests, so a busy pool makes no more than it must.
_BETWEEN_BATCHES_S = 0.015


@dataclass
class _Job(Generic[Request]):
    request: Request
    cost: float
    sources: Sequence[str]
    callers: list[asyncio.Future[Any]] = field(default_factory=list)
    urgent: bool = False
    taken: bool = False


def settle(outcome: Any, *callers: asyncio.Future[Any]) -> None:
    """Give the answer, or raise the exception, to those that still wait."""
    for caller in callers:
        if not caller.done():
            (caller.set_exception if isinstance(outcome, Exception) else caller.set_result)(outcome)


class Batcher(Generic[Request]):
    """A queue of requests, from which each idle worker takes the oldest, up to its budget.

    So batches grow with the load. Nothing is computed twice: a request is answered from the cache,
    or joins the same request in flight. Urgent requests never share a batch with the others, and go
    first. The budget bounds how long they wait for a batch that has already begun: it is the cost
    that a worker has lately done in `seconds`, from `least` to `most`.

    The cache is written in another thread, since a write can wait long for the disk or for another
    process. Only an urgent request is answered before that write has ended.
    """

    def __init__(
        self,
        workers: Sequence[Worker[Request]],
        cache: Cache,
        least: int,
        most: int,
        seconds: float,
    ) -> None:
        self._workers, self._busy = workers, set[int]()
        self._cache = cache
        self._least, self._most, self._seconds = least, most, seconds
        self._allowed: float = least
        self._unanswered: dict[str, _Job[Request]] = {}
        self._being_cached: dict[str, Any] = {}
        self._queue: list[tuple[bool, float, int, str, _Job[Request]]] = []
        self._order = itertools.count()
        self._tasks: set[asyncio.Task[None]] = set()

    def submit(
        self,
        key: str,
        request: Request,
        *,
        cost: float,
        since: float,
        urgent: bool = False,
        sources: Sequence[str] = (),
    ) -> asyncio.Future[Any]:
        """`since` is when the caller began to wait, so a follow-up keeps its place in the queue.

        `sources` are the texts of the post that the request was made from.
        """
        answer = asyncio.get_running_loop().create_future()
        job = known = self._unanswered.get(key)
        if job is None:
            cached = self._being_cached[key] if key in self._being_cached else self._cache.get(key)
            if cached is not None:
                answer.set_result(cached)
                return answer
            job = self._unanswered[key] = _Job(request, cost, sources)
        job.callers.append(answer)
        if known is None or (urgent and not job.urgent):
            job.urgent = urgent
            heapq.heappush(self._queue, (not urgent, since, next(self._order), key, job))
            self._wake()
        return answer

    def set_workers(self, workers: Sequence[Worker[Request]]) -> None:
        """Batches that have begun are finished by the earlier workers."""
        self._workers = workers
        self._wake()

    def _wake(self) -> None:
        idle = next((n for n in range(len(self._workers)) if n not in self._busy), None)
        if self._queue and idle is not None:
            self._busy.add(idle)
            task = asyncio.create_task(self._serve(idle))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _serve(self, number: int) -> None:
        began = -math.inf
        while True:
            await asyncio.sleep(max(_LINGER_S, began + _BETWEEN_BATCHES_S - time.monotonic()))
            if number >= len(self._workers) or not (batch := self._take()):
                break
            began = time.monotonic()
            try:
                answers = await self._workers[number]([job.request for job in batch.values()])
                results = dict(zip(batch, answers, strict=True))
                self._adapt(sum(job.cost for job in batch.values()), time.monotonic() - began)
            except Exception as error:  # Whatever it is, the callers must hear of it.
                results = dict.fromkeys(batch, error)
            self._finish(batch, results)
        self._busy.remove(number)
        self._wake()

    def _finish(self, batch: dict[str, _Job[Request]], results: dict[str, Any]) -> None:
        sound = {key: own for key, own in results.items() if not isinstance(own, Exception)}
        sources = {key: batch[key].sources for key in sound}

        def written(writing: asyncio.Future[None]) -> None:
            for key, job in batch.items():
                self._being_cached.pop(key, None)
                settle(writing.exception() or results[key], *job.callers)

        writing = asyncio.get_running_loop().run_in_executor(None, self._cache.put, sound, sources)
        writing.add_done_callback(written)
        self._being_cached |= sound
        for key, result in results.items():
            if (job := self._unanswered.pop(key)).urgent:
                settle(result, *job.callers)

    def _take(self) -> dict[str, _Job[Request]]:
        batch: dict[str, _Job[Request]] = {}
        cost, urgent = 0.0, False
        while self._queue:
            *_, key, job = self._queue[0]
            if not job.taken:
                if batch and (job.urgent != urgent or cost + job.cost > self._allowed):
                    break
                batch[key], job.taken = job, True
                cost, urgent = cost + job.cost, job.urgent
            heapq.heappop(self._queue)
        return batch

    def _adapt(self, cost: float, seconds: float) -> None:
        # A small batch is slow for its size, and says little about a full one.
        if cost >= self._allowed / 2 or seconds > self._seconds:
            fits = cost * self._seconds / max(seconds, 1e-6)
            self._allowed = min(max(fits, self._least), self._most)
