"""One model's workers: replacing those that die, and finding the item that kills them.

A worker takes batches only after it has answered a known, harmless one. So a failure on an
item is always that of a model that had just been seen to work.
"""

import asyncio
import hashlib
import os
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ray.exceptions import RayError, RayTaskError

from classifiers import ClassifierError, ModelError
from classifiers.batching import settle
from classifiers.cache import SET_ASIDE
from classifiers.checkpoints import Checkpoint, fetch
from classifiers.errors import out_of_memory
from classifiers.judge.steering import JudgeSpec
from classifiers.local import Loaded, load_model
from classifiers.recipe import SCORER, Recipe
from classifiers.scorer import Content
from classifiers.senses import SENSES, Capture, Sense
from classifiers.service import TEXT, ModelQuestion, ModelService, as_run, harmless_questions
from farm.audit.scoring.scorers import ScorerSpec
from farm.base import error_log
from farm.base.errors import FeedauditError, InputError, SetAsideError
from farm.base.host import Memo
from farm.fleet.actors.calls import Actor, placed_on, plain, start_actor
from farm.fleet.actors.gpu_hosts import GpuHost, use_card

# How often in a row an item must fail alone. A death may be someone's kill -9, and memory may be
# short because of another worker, so those two get more tries.
_RAISES, _DEATHS = 2, 5
_FAILED_LOADS, _DEATHS_LOADING = 3, 8
_SET_ASIDE_IN_A_ROW = 5
_FRAME_NICENESS = 10
_PING_S = 2
_HOST_ASKED_AFTER_S = 0.5
_BATCH_LIMIT_S: dict[Capture | None, float] = {None: 600, "frame": 600, "sound": 3600}


@dataclass(frozen=True)
class PoolSpec:
    """A run's models, and all else that a dispatcher needs when Ray starts or restarts it."""

    checkpoints: Mapping[str, Checkpoint]
    recipe: Recipe
    cache_folder: Path
    senses: Sequence[Sense] = ()
    judge: JudgeSpec | None = None
    judge_key: str = field(default="", repr=False)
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
    """One kind of worker. With `fetches`, it may be on a host without the driver's files.

    With `shares`, which counts the workers of all kinds on a card, it runs on every card.
    Otherwise the head has `copies` of it.
    """

    kind: str
    checkpoints: dict[str, Checkpoint]
    threads: int
    shares: int
    fetches: bool
    copies: int = 1


@dataclass(frozen=True)
class _WorkerSeat:
    """Where one worker, and each that replaces it, runs. With no `host`, on the head's CPU."""

    host: GpuHost | None
    card: int
    copy: int

    async def is_lost(self) -> bool:
        return self.host is not None and await self.host.is_lost()


class _WrongDeviceError(FeedauditError):
    """A worker's scores would differ from those that the run has so far."""


class _Worker:
    def load(self, pool: PoolSpec, spec: WorkerSpec, card: int) -> tuple[str, str | None]:
        """The kind of device, and why the card lies idle if it does."""
        error_log.start(pool.run)
        if spec.shares:
            use_card(card)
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
            device = pool.load(TEXT, {}, spec.threads)[0] if spec.shares else "cpu"
            self._answer = pool.scorer.load(checkpoints[SCORER], spec.threads, device)[1]
        elif spec.kind == TEXT and not (checkpoints or spec.shares):
            # A scorer does all the work, and with no card to try there is no need of torch.
            device, self._answer = "cpu", list
        else:
            device, self._answer = pool.load(spec.kind, checkpoints, spec.threads)
        # A caption has a deadline, so frames get the processor time that is left over.
        os.nice(_FRAME_NICENESS if pool.real_time and spec.kind in frame_senses else 0)
        if device != "cpu" or not spec.shares:
            return "cpu" if device == "cpu" else "gpu", None
        from classifiers.engine import gpu_problem

        return "cpu", gpu_problem() or "torch cannot use this host's card."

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
        self._batches: asyncio.Queue[tuple[list[Any], asyncio.Future[Any]]] = asyncio.Queue()
        self._in_a_row: dict[str, list[Memo]] = defaultdict(list)
        self._broken: Exception | None = None
        self._seats: dict[_WorkerSeat, asyncio.Task[None]] = {}
        self._failed: list[Exception] = []
        self._loading: set[_WorkerSeat] = set()
        self._working: set[_WorkerSeat] = set()
        self._service: ModelService | None = None
        self._device: str | None = None
        # One worker is enough to go on with: another's host may be away.
        self.first_device: asyncio.Future[str] = asyncio.Future()
        self.devices: set[str] = set()
        self.idle_cards: set[str] = set()
        if not spec.shares:
            self._fill({_WorkerSeat(None, 0, copy) for copy in range(spec.copies)})

    def place_on(self, hosts: Collection[GpuHost]) -> None:
        """Keep workers on every card of these hosts and no others, if this kind uses cards."""
        if self._spec.shares:
            copies = range(self._pool.workers_per_gpu)
            self._fill(
                {_WorkerSeat(h, card, n) for h in hosts for card in range(h.cards) for n in copies}
            )

    def _fill(self, seats: set[_WorkerSeat]) -> None:
        for gone in self._seats.keys() - seats:
            self._seats.pop(gone).cancel()
            self._loading.discard(gone)
        for new in seats - self._seats.keys():
            self._loading.add(new)
            self._seats[new] = asyncio.create_task(self._keep_running(new))

    def insist_on(self, device: str) -> None:
        """From now on, a worker on a card gets no batch if it loads on any other device."""
        self._device = device if self._spec.shares else None

    def serve(self, service: ModelService | None) -> None:
        """Have it make as many batches at once as there are workers, so that none must queue."""
        self._service = service
        if service:
            service.set_workers(self._spec.kind, [self.run] * max(1, len(self._working)))

    async def all_loaded(self) -> None:
        while self._loading:
            await asyncio.sleep(0.02)
        if self._failed:
            raise self._failed[0]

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
            crowded = out_of_memory(outcome.error)
            own_fault = bool(outcome.error) and not crowded
            raises, deaths = raises + own_fault, deaths + (not own_fault)
            if raises >= _RAISES or deaths >= _DEATHS:
                return [self._set_aside(batch[0], outcome)]
            await asyncio.sleep(deaths / 2 if crowded else 0)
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
        # No later run goes by it: a lack of memory can look like any error, or like a crash.
        run, digest = str(self._pool.run), hashlib.sha256(content).hexdigest()
        return name, Memo(self._notes, name, version, run, digest)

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
        # A model's own error, or a full GPU, says nothing of this item when it comes again.
        if not (isinstance(failure.error, ModelError) or out_of_memory(failure.error)):
            with suppress(OSError):  # With a full disk, it is found out again next time.
                memo.write({"reason": reason})
        return SetAsideError(reason)

    async def _keep_running(self, seat: _WorkerSeat) -> None:
        """Keep one worker running, until no new one can load. The last to fail gives its reason."""
        try:
            while True:
                worker = await self._start(seat)
                self._loading.discard(seat)
                self._working.add(seat)
                try:
                    self.serve(self._service)
                    await self._work(worker, seat)
                finally:
                    self._working.discard(seat)
                    self.serve(self._service)
                    worker.kill()
        except _WrongDeviceError as error:
            # The run goes on, or waits, as if this card had not come.
            self._loading.discard(seat)
            error_log.record(RuntimeError(str(error)))
        except Exception as error:
            self._failed.append(error)
            if self.first_device.done():
                error_log.record(RuntimeError(f"a model worker is given up: {error}"))
            self._loading.discard(seat)
            if sum(not task.done() for task in self._seats.values()) == 1:
                self._broken = error
                settle(error, self.first_device)
                while True:
                    settle(error, (await self._batches.get())[1])

    async def _start(self, seat: _WorkerSeat) -> Actor[_Worker]:
        """Once the pool has begun, a model gets further tries: its GPU may not be free yet."""
        spec, options, patient = self._spec, placed_on(None), self.first_device.done()
        if host := seat.host:
            cores = host.cores // (host.cards * self._pool.workers_per_gpu)
            spec = replace(spec, threads=max(1, cores // 2 if spec.kind in SENSES else cores))
            options = host.pinning(spec.shares)
        raises = deaths = 0
        while True:
            worker = start_actor("a model worker", options, _Worker)
            loading = worker.send(_Worker.load, replace(self._pool, judge_key=""), spec, seat.card)
            loaded = outcome = await _outcome(loading, None)
            if not isinstance(loaded, _Failure):
                outcome = await self._try(worker, self._harmless)
                if not isinstance(outcome, _Failure):
                    self._admit(worker, seat, *loaded)
                    return worker
            worker.kill()
            if await seat.is_lost():
                await asyncio.sleep(_PING_S)
                continue
            raises, deaths = raises + bool(outcome.error), deaths + (not outcome.error)
            if raises >= (_FAILED_LOADS if patient else 1) or deaths >= _DEATHS_LOADING:
                if outcome is loaded and isinstance(outcome.error, ModelError | InputError):
                    raise outcome.error
                fault = "cannot be loaded" if outcome is loaded else "fails on everything"
                raise FeedauditError(f"the {self._spec.kind} model {fault}: {outcome.with_log()}")
            # Ray must have time to notice a host that has been started again.
            await asyncio.sleep(raises + bool(seat.host))

    def _admit(
        self, worker: Actor[_Worker], seat: _WorkerSeat, device: str, idle: str | None
    ) -> None:
        address = seat.host.address if seat.host else "the head"
        if self._device not in (None, device):
            worker.kill()
            raise _WrongDeviceError(
                f"{address} gets no work, since the run's models are on the "
                f"{str(self._device).upper()}. {idle or ''}".strip()
            )
        self.devices.add(device)
        if idle:
            self.idle_cards.add(f"{address}: {idle}")
        settle(device, self.first_device)

    async def _work(self, worker: Actor[_Worker], seat: _WorkerSeat) -> None:
        """Return when the worker must be replaced."""
        while True:
            try:
                async with asyncio.timeout(_PING_S):
                    batch, answer = await self._batches.get()
            except TimeoutError:
                if isinstance(await self._try(worker, []), _Failure):
                    return
                continue
            if answer.done():
                continue
            if seat.host and seat.host.silent:
                # This waits for the host, and so keeps its workers from taking turns at the batch.
                self._batches.put_nowait((batch, answer))
                if isinstance(await self._try(worker, []), _Failure):
                    return
                seat.host.silent = False
                continue
            try:
                outcome = await self._try_on_host(worker, seat, batch, answer)
                raised = isinstance(outcome, _Failure) and outcome.error is not None
                # After a fault on a GPU, a process can fail on everything until it is replaced.
                spoilt = raised and isinstance(await self._try(worker, self._harmless), _Failure)
                died = spoilt or (isinstance(outcome, _Failure) and not raised)
                if died and await seat.is_lost():
                    return
                settle(_Failure() if spoilt else outcome, answer)
            except Exception as error:  # A fault of ours must not leave the callers waiting.
                settle(error, answer)
                raise
            finally:
                # A lost host is no fault of the batch.
                if not answer.done():
                    self._batches.put_nowait((batch, answer))
            if died:
                return

    async def _try_on_host(
        self,
        worker: Actor[_Worker],
        seat: _WorkerSeat,
        batch: list[Any],
        answer: asyncio.Future[Any],
    ) -> Any:
        """If the host falls silent meanwhile, the batch is also offered to the other workers."""
        trying = asyncio.create_task(self._try(worker, batch))
        while seat.host and (await asyncio.wait([trying], timeout=_HOST_ASKED_AFTER_S))[1]:
            if not await seat.host.answers():
                self._batches.put_nowait((batch, answer))
                break
        return await trying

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
