"""The collector as an actor, which comes back by itself if it dies."""

import threading
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ray

from farm.actors.calls import future
from farm.actors.hosts import placed_on
from farm.data.folder import RunFolder
from farm.data.journal import Mark, Record, as_lines
from farm.files import take_lock

if TYPE_CHECKING:
    from farm.data.collector import Collector

_NAME = "the collector"
_LOCK_S = 120
_THREADS = 4


class _CollectorActor:
    def __init__(self, folder: RunFolder, session_ids: list[str]) -> None:
        self._folder, self._session_ids = folder, session_ids
        self._collector: Collector | None = None
        self._lock: object = None
        self._one_call = threading.Lock()

    def call(self, method: str, *arguments: Any) -> Any:
        with self._one_call:
            collector = self._collector or self._open()
            # After a failure, the next call begins again from what is on disk.
            self._collector = None
            answer = getattr(collector, method)(*arguments)
            self._collector = collector
        if method == "store":
            # Records are acknowledged only once on disk, but other sessions need not wait for it.
            collector.sync(arguments[0])
        return answer

    def _open(self) -> "Collector":
        # Imported here so that phone actors, which hold a handle, do not load pyarrow.
        from farm.data.collector import Collector

        # The collector of a run that was killed may take a moment to follow it.
        busy = f"{self._folder.path}: another collector is still writing to it."
        lock_file = self._folder.path / ".collector.lock"
        self._lock = self._lock or take_lock(lock_file, busy, wait_s=_LOCK_S)
        return Collector(self._folder, self._session_ids)


class RemoteCollector:
    """Every call may be made twice without harm, so Ray is left to repeat those cut off.

    Calls may overtake each other: wait for one before making another that depends on it.
    """

    def __init__(self, folder: RunFolder, session_ids: list[str]) -> None:
        actor: Any = ray.remote(
            num_cpus=0, max_concurrency=_THREADS, max_restarts=-1, max_task_retries=-1
        )(_CollectorActor)
        self._actor = actor.options(**placed_on(None)).remote(folder, session_ids)

    def call(self, method: str, *arguments: Any) -> Future[Any]:
        """Call one of Collector's methods."""
        return future(self._actor.call.remote(method, *arguments), _NAME)


@dataclass(frozen=True)
class RemoteCourier:
    """On another host than the collector's, it also carries the evidence that is under `spool`."""

    collector: RemoteCollector
    session_id: str
    spool: Path | None = None

    def store(self, records: list[Record]) -> Future[int]:
        names = [name for record in records for name in record.get("files", ())]
        there = [self.spool / name for name in names] if self.spool else []
        evidence = {path.name: path.read_bytes() for path in there if path.is_file()}
        return self.collector.call("store", self.session_id, as_lines(records), evidence)

    def stored(self, since: Mark) -> tuple[list[Record], Mark]:
        later, end = self.collector.call("stored", self.session_id, since).result()
        return later, end
