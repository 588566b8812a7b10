"""One model's workers: replacing those that die, and finding the item that kills them.

A worker takes batches only after it has answered a known, harmless one. So a failure on an
item is always that of a model that had just been seen to work.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from classifiers import ClassifierError, ModelError
from farm.actors.calls import plain
from farm.errors import FeedauditError, SetAsideError
from farm.phones.host import Memo

# How often in a row an item must fail alone. A death may be someone's kill -9, or a lost host.
_RAISES, _DEATHS = 2, 5
_FAILED_LOADS, _DEATHS_LOADING = 3, 8
_SET_ASIDE_IN_A_ROW = 5
_PING_S = 2


@dataclass(frozen=True)
class ModelJob:
    """`hire` starts a worker. `note` gives an item's model, and where to note it as set aside."""

    name: str
    hire: Callable[[], Any]
    harmless: list[Any]
    note: Callable[[Any], tuple[str, Memo]]
    batch_limit_s: float


@dataclass(frozen=True)
class _Failure:
    error: BaseException | None = None
    """None if the worker died."""

    def __str__(self) -> str:
        if self.error is None:
            return "its worker crashed, hung, was killed or ran out of memory"
        lines = str(self.error).strip().splitlines() or [""]
        ours = isinstance(self.error, ClassifierError | FeedauditError)
        return (lines[0] if ours else f"{type(self.error).__name__}: {lines[0]}").rstrip(".: ")


class Workers:
    """Made inside an event loop. `run` is a `classifiers.batching.Worker`, for `size` callers."""

    def __init__(self, duty: ModelJob, size: int) -> None:
        self._duty, self.size, self._left = duty, size, size
        self._batches: asyncio.Queue[tuple[list[Any], asyncio.Future[Any]]] = asyncio.Queue()
        self._in_a_row: dict[str, list[Memo]] = defaultdict(list)
        self._broken: Exception | None = None
        loop = asyncio.get_running_loop()
        self.loaded: list[asyncio.Future[str]] = [loop.create_future() for _ in range(size)]
        """For each worker, its device or the reason why it never loaded."""
        self._posts = [asyncio.create_task(self._staff(loaded)) for loaded in self.loaded]

    async def first_device(self) -> str:
        """One worker is enough to go on with: another's host may be away."""
        for loaded in asyncio.as_completed(self.loaded):
            with suppress(Exception):
                return await loaded
        return await self.loaded[0]

    async def run(self, batch: list[Any]) -> list[Any]:
        known = [self._set_aside_before(item) for item in batch]
        fresh = [item for item, error in zip(batch, known, strict=True) if error is None]
        answers = iter(await self._answer(fresh) if fresh else ())
        return [error or next(answers) for error in known]

    async def _answer(self, batch: list[Any]) -> list[Any]:
        raises = deaths = 0
        while isinstance(outcome := await self._offer(batch), _Failure):
            if len(batch) > 1:
                half = len(batch) // 2
                return await self.run(batch[:half]) + await self.run(batch[half:])
            raises, deaths = raises + bool(outcome.error), deaths + (not outcome.error)
            if raises >= _RAISES or deaths >= _DEATHS:
                return [self._set_aside(batch[0], outcome)]
        if any(self._in_a_row.values()):
            self._in_a_row.update({self._duty.note(item)[0]: [] for item in batch})
        return outcome

    async def _offer(self, batch: list[Any]) -> list[Any] | _Failure:
        if self._broken:
            raise self._broken
        outcome: asyncio.Future[list[Any] | _Failure] = asyncio.Future()
        self._batches.put_nowait((batch, outcome))
        return await outcome

    def _set_aside_before(self, item: Any) -> SetAsideError | None:
        reason = self._duty.note(item)[1].read().get("reason")
        return SetAsideError(reason) if reason else None

    def _set_aside(self, item: Any, failure: _Failure) -> Exception:
        if known := self._set_aside_before(item):
            return known
        model, memo = self._duty.note(item)
        self._in_a_row[model].append(memo)
        if len(self._in_a_row[model]) >= _SET_ASIDE_IN_A_ROW:
            for wronged in self._in_a_row[model]:
                wronged.path.unlink(missing_ok=True)
            self._broken = FeedauditError(
                f"model '{model}' has failed on {_SET_ASIDE_IN_A_ROW} items in a row, so the "
                f"fault is not theirs: {failure}."
            )
            return self._broken
        reason = f"model '{model}' keeps failing on this item: {failure}"
        # A model's own error, such as a full GPU, says nothing of this item in another run.
        if not isinstance(failure.error, ModelError):
            with suppress(OSError):  # With a full disk, it is found out again next time.
                memo.write({"reason": reason})
        return SetAsideError(reason)

    async def _staff(self, loaded: asyncio.Future[str]) -> None:
        """Keep one worker at work, until no new one can load. The last one out says why."""
        try:
            while True:
                worker, device = await self._hire(patient=loaded.done())
                if not loaded.done():
                    loaded.set_result(device)
                try:
                    await self._work(worker)
                finally:
                    ray.kill(worker)
        except Exception as error:
            if not loaded.done():
                loaded.set_exception(error)
            self._left -= 1
            if not self._left:
                self._broken = error
                while True:
                    (await self._batches.get())[1].set_exception(error)

    async def _hire(self, *, patient: bool) -> tuple[Any, str]:
        """A model that has loaded before gets further tries: its GPU may not be free yet."""
        raises = deaths = 0
        while True:
            worker = self._duty.hire()
            device = outcome = await _outcome(worker.load.remote(), None)
            if not isinstance(device, _Failure):
                outcome = await self._try(worker, self._duty.harmless)
                if not isinstance(outcome, _Failure):
                    return worker, device
            ray.kill(worker)
            raises, deaths = raises + bool(outcome.error), deaths + (not outcome.error)
            if raises >= (_FAILED_LOADS if patient else 1) or deaths >= _DEATHS_LOADING:
                if outcome is device and isinstance(outcome.error, ModelError):
                    raise outcome.error
                fault = "cannot be loaded" if outcome is device else "fails on everything"
                raise FeedauditError(f"the {self._duty.name} model {fault}: {outcome}.")
            await asyncio.sleep(raises)

    async def _work(self, worker: Any) -> None:
        """Return when the worker must be replaced."""
        while True:
            try:
                async with asyncio.timeout(_PING_S):
                    batch, answer = await self._batches.get()
            except TimeoutError:
                if isinstance(await self._try(worker, []), _Failure):
                    return
                continue
            outcome = await self._try(worker, batch)
            raised = isinstance(outcome, _Failure) and outcome.error is not None
            # After a fault on a GPU, a process can fail on everything until it is replaced.
            spoilt = raised and isinstance(await self._try(worker, self._duty.harmless), _Failure)
            answer.set_result(_Failure() if spoilt else outcome)
            if spoilt or (isinstance(outcome, _Failure) and not raised):
                return

    async def _try(self, worker: Any, batch: list[Any]) -> Any:
        return await _outcome(worker.run.remote(batch), self._duty.batch_limit_s)


async def _outcome(call: Any, limit_s: float | None) -> Any:
    try:
        async with asyncio.timeout(limit_s):
            return await call
    except RayTaskError as error:
        return _Failure(plain(error, "a model worker"))
    except (RayError, TimeoutError):
        return _Failure()
