"""One model's workers: replacing those that die, and finding the item that kills them.

A worker takes batches only after it has answered a known, harmless one. So a failure on an
item is always that of a model that had just been seen to work.
"""

import asyncio
import hashlib
import os
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ray.exceptions import RayError, RayTaskError

from classifiers import ClassifierError, ModelError
from classifiers.cache import SET_ASIDE
from classifiers.checkpoints import Checkpoint, fetch
from classifiers.local import Loaded, load_model
from classifiers.recipe import SCORER, Recipe
from classifiers.scorer import Content
from classifiers.senses import SENSES, Capture, Sense
from classifiers.service import TEXT, ModelQuestion, as_run, harmless_questions
from farm.audit.scoring.scorers import ScorerSpec
from farm.base import error_log
from farm.base.errors import FeedauditError, InputError, SetAsideError
from farm.base.host import Memo
from farm.fleet.actors.calls import Actor, plain, start_actor

# How often in a row an item must fail alone. A death may be someone's kill -9, or a lost host.
_RAISES, _DEATHS = 2, 5
_FAILED_LOADS, _DEATHS_LOADING = 3, 8
_SET_ASIDE_IN_A_ROW = 5
_FRAME_NICENESS = 10
_PING_S = 2
_BATCH_LIMIT_S: dict[Capture | None, float] = {None: 600, "frame": 600, "sound": 3600}


@dataclass(frozen=True)
class PoolSpec:
    """A run's models, and all else that a dispatcher needs when Ray starts or restarts it."""

    checkpoints: Mapping[str, Checkpoint]
    recipe: Recipe
    cache_folder: Path
    senses: Sequence[Sense] = ()
    workers_per_gpu: int = 1
    batch_s: float = 1
    real_time: bool = False
    run: Path | None = None
    scorer: ScorerSpec | None = None
    load: Callable[[str, Mapping[str, Checkpoint], int], Loaded] = load_model
    # A session has the requests of at most two blocks of steps in the pool.
    most_requests: int = 50_000
    most_media_bytes: int = 2**30

    @property
    def further_kinds(self) -> list[str]:
        """The kinds of worker besides TEXT."""
        return [*(sense.name for sense in self.senses), *([SCORER] if self.scorer else [])]

    def uses_gpu(self, kind: str) -> bool:
        return self.scorer.uses_gpu if self.scorer and kind == SCORER else SENSES[kind].uses_gpu


@dataclass(frozen=True, kw_only=True)
class WorkerSpec:
    """One kind of worker. With `fetches`, it may be on a host without the driver's files."""

    kind: str
    checkpoints: dict[str, Checkpoint]
    copies: int
    threads: int
    options: dict[str, Any]
    fetches: bool


class _Worker:
    def load(self, pool: PoolSpec, spec: WorkerSpec) -> str:
        error_log.start(pool.run)
        checkpoints = spec.checkpoints
        frame_senses = [sense.name for sense in pool.senses if sense.captures == "frame"]
        if frame_senses:
            # Otherwise torch's idle threads spin, on cores that the other workers need.
            os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
        if spec.fetches:
            checkpoints = {
                r: fetch(c.name, revision=c.revision) if c.has_weights else c
                for r, c in checkpoints.items()
            }
        checkpoints = as_run(checkpoints, pool.recipe)
        if pool.scorer and spec.kind == SCORER:
            # Its device is the one that a text model would get here.
            device = pool.load(TEXT, {}, spec.threads)[0] if "num_gpus" in spec.options else "cpu"
            self._answer = pool.scorer.load(checkpoints[SCORER], spec.threads, device)[1]
        else:
            device, self._answer = pool.load(spec.kind, checkpoints, spec.threads)
        # A caption has a deadline, so frames get the processor time that is left over.
        os.nice(_FRAME_NICENESS if pool.real_time and spec.kind in frame_senses else 0)
        return "cpu" if device == "cpu" else "gpu"

    def run(self, batch: list[Any]) -> list[Any]:
        return list(self._answer(batch)) if batch else []


@dataclass(frozen=True)
class _Failure:
    error: BaseException | None = None
    """None if the worker died."""
    log: Path | None = None

    def with_log(self) -> str:
        """Not for an item's own reason, which reaches exports and must hold no path."""
        return f"{self}. Its traceback is in {self.log}." if self.log else f"{self}."

    def __str__(self) -> str:
        if self.error is None:
            return "its worker crashed, hung, was killed or ran out of memory"
        lines = str(self.error).strip().splitlines() or [""]
        ours = isinstance(self.error, ClassifierError | FeedauditError)
        return (lines[0] if ours else f"{type(self.error).__name__}: {lines[0]}").rstrip(".: ")


class Workers:
    """One kind's workers, made inside an event loop. `run` takes a batch for each of them."""

    def __init__(self, pool: PoolSpec, spec: WorkerSpec) -> None:
        from farm.virtual import sample_captures

        self._pool, self._spec, self._notes = pool, spec, pool.cache_folder / SET_ASIDE
        capture = SENSES[spec.kind].captures if spec.kind in SENSES else None
        questions = harmless_questions(pool.recipe, spec.checkpoints.keys() - {SCORER})
        self._harmless: list[Any] = sample_captures(capture, 1) if capture else questions
        self._batch_limit_s = _BATCH_LIMIT_S[capture]
        self._left = size = spec.copies
        self._batches: asyncio.Queue[tuple[list[Any], asyncio.Future[Any]]] = asyncio.Queue()
        self._in_a_row: dict[str, list[Memo]] = defaultdict(list)
        self._broken: Exception | None = None
        loop = asyncio.get_running_loop()
        self.loaded: list[asyncio.Future[str]] = [loop.create_future() for _ in range(size)]
        """For each worker, its device or the reason why it never loaded."""
        self._tasks = [asyncio.create_task(self._keep_running(loaded)) for loaded in self.loaded]

    async def first_device(self) -> str:
        """One worker is enough to go on with: another's host may be away."""
        for loaded in asyncio.as_completed(self.loaded):
            with suppress(Exception):
                return await loaded
        return await self.loaded[0]

    async def run(self, batch: list[Any]) -> list[Any]:
        if not self._notes.exists():
            # As on most hosts. Every request passes here, so no item's note is looked for.
            return await self._answer(batch)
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
            self._in_a_row.update({self._note(item)[0]: [] for item in batch})
        return outcome

    async def _offer(self, batch: list[Any]) -> list[Any] | _Failure:
        if self._broken:
            raise self._broken
        outcome: asyncio.Future[list[Any] | _Failure] = asyncio.Future()
        self._batches.put_nowait((batch, outcome))
        return await outcome

    def _note(self, item: ModelQuestion | Content | bytes) -> tuple[str, Memo]:
        """The item's model, and the note that says whether the item is set aside."""
        kind = self._spec.kind
        # A text that crashes a model with one hypothesis is not tried with the others.
        role = item.role if isinstance(item, ModelQuestion) else kind
        content = item if isinstance(item, bytes) else ascii(item.text).encode()
        model = self._spec.checkpoints.get(role)
        name, version = (model.name, model.revision) if model else (kind, SENSES[kind].identity)
        return name, Memo(self._notes, name, version, hashlib.sha256(content).hexdigest())

    def _set_aside_before(self, item: Any) -> SetAsideError | None:
        reason = self._note(item)[1].read().get("reason")
        return SetAsideError(reason) if reason else None

    def _set_aside(self, item: Any, failure: _Failure) -> Exception:
        if known := self._set_aside_before(item):
            return known
        model, memo = self._note(item)
        self._in_a_row[model].append(memo)
        if len(self._in_a_row[model]) >= _SET_ASIDE_IN_A_ROW:
            for innocent in self._in_a_row[model]:
                innocent.path.unlink(missing_ok=True)
            self._broken = FeedauditError(
                f"model '{model}' has failed on {_SET_ASIDE_IN_A_ROW} items in a row, so the "
                f"fault is not theirs: {failure.with_log()}"
            )
            return self._broken
        reason = f"model '{model}' keeps failing on this item: {failure}"
        # A model's own error, such as a full GPU, says nothing of this item in another run.
        if not isinstance(failure.error, ModelError):
            with suppress(OSError):  # With a full disk, it is found out again next time.
                memo.write({"reason": reason})
        return SetAsideError(reason)

    async def _keep_running(self, loaded: asyncio.Future[str]) -> None:
        """Keep one worker running, until no new one can load. The last to fail gives its reason."""
        try:
            while True:
                worker, device = await self._start(patient=loaded.done())
                if not loaded.done():
                    loaded.set_result(device)
                try:
                    await self._work(worker)
                finally:
                    worker.kill()
        except Exception as error:
            if not loaded.done():
                loaded.set_exception(error)
            self._left -= 1
            if not self._left:
                self._broken = error
                while True:
                    (await self._batches.get())[1].set_exception(error)

    async def _start(self, *, patient: bool) -> tuple[Actor[_Worker], str]:
        """A model that has loaded before gets further tries: its GPU may not be free yet."""
        raises = deaths = 0
        while True:
            worker = start_actor("a model worker", self._spec.options, _Worker)
            loading = worker.send(_Worker.load, self._pool, self._spec)
            device = outcome = await _outcome(loading, None)
            if not isinstance(device, _Failure):
                outcome = await self._try(worker, self._harmless)
                if not isinstance(outcome, _Failure):
                    return worker, device
            worker.kill()
            raises, deaths = raises + bool(outcome.error), deaths + (not outcome.error)
            if raises >= (_FAILED_LOADS if patient else 1) or deaths >= _DEATHS_LOADING:
                if outcome is device and isinstance(outcome.error, ModelError | InputError):
                    raise outcome.error
                fault = "cannot be loaded" if outcome is device else "fails on everything"
                raise FeedauditError(f"the {self._spec.kind} model {fault}: {outcome.with_log()}")
            await asyncio.sleep(raises)

    async def _work(self, worker: Actor[_Worker]) -> None:
        """Return when the worker must be replaced."""
        while True:
            try:
                async with asyncio.timeout(_PING_S):
                    batch, answer = await self._batches.get()
            except TimeoutError:
                if isinstance(await self._try(worker, []), _Failure):
                    return
                continue
            try:
                outcome = await self._try(worker, batch)
                raised = isinstance(outcome, _Failure) and outcome.error is not None
                # After a fault on a GPU, a process can fail on everything until it is replaced.
                spoilt = raised and isinstance(await self._try(worker, self._harmless), _Failure)
            except Exception as error:  # A fault of ours must not leave the callers waiting.
                answer.set_exception(error)
                raise
            answer.set_result(_Failure() if spoilt else outcome)
            if spoilt or (isinstance(outcome, _Failure) and not raised):
                return

    async def _try(self, worker: Actor[_Worker], batch: list[Any]) -> Any:
        return await _outcome(worker.send(_Worker.run, batch), self._batch_limit_s)


async def _outcome(call: Awaitable[Any], limit_s: float | None) -> Any:
    try:
        async with asyncio.timeout(limit_s):
            return await call
    except RayTaskError as error:
        cause = plain(error, "a model worker")
        return _Failure(cause, error_log.record(cause))
    except (RayError, TimeoutError):
        return _Failure()
