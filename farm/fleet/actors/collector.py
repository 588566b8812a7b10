"""The collector as an actor, which comes back by itself if it dies."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from farm.base import error_log
from farm.fleet.actors.calls import RESTARTING, placed_on, start_actor
from farm.store.folder import PICTURE, RunFolder
from farm.store.journal import Mark, as_lines
from farm.store.records import Record, files_of

if TYPE_CHECKING:
    from farm.store.collector import Collector

R = TypeVar("R")

# A score has a deadline. A record is safe in its lab's spool, and can wait. The more sessions
# there are, the more of the processor their records would take from the scores.
_NICENESS, _SESSIONS_A_NICENESS = 5, 70


class _CollectorActor:
    def __init__(self, folder: RunFolder, session_ids: list[str]) -> None:
        error_log.start(folder.path)
        os.nice(_NICENESS + len(session_ids) // _SESSIONS_A_NICENESS)
        self._folder, self._session_ids = folder, session_ids
        self._collector: Collector | None = None
        self._lock: object = None
        self._one_call = threading.Lock()

    def call(self, work: Callable[["Collector"], R]) -> R:
        with self._one_call:
            collector = self._collector or self._open()
            # After a failure, the next call begins again from what is on disk.
            self._collector = None
            answer = work(collector)
            self._collector = collector
        return answer

    def store(self, session_id: str, lines: list[str], files: dict[str, bytes]) -> int:
        if files:
            # Each post brings a picture, and other sessions need not wait while it is written.
            self.call(lambda c: c).store_evidence(session_id, files)
        collector, held = self.call(lambda c: (c, c.store(session_id, lines)))
        # Records are acknowledged only once on disk, but other sessions need not wait for it.
        collector.sync(session_id)
        return held

    def _open(self) -> "Collector":
        # Imported here so that phone actors, which hold a handle, do not load pyarrow.
        from farm.store.collector import Collector

        self._lock = self._lock or self._folder.collector_lock()
        return Collector(self._folder, self._session_ids)


class RemoteCollector:
    """A handle to the collector's actor.

    Every call may be made twice without harm, so Ray is left to repeat those cut off. Calls may
    overtake each other: wait for one before making another that depends on it.
    """

    def __init__(self, folder: RunFolder, session_ids: list[str]) -> None:
        options = RESTARTING | placed_on(None) | {"max_concurrency": 4}
        self._actor = start_actor("the collector", options, _CollectorActor, folder, session_ids)

    def call(self, work: Callable[["Collector"], R]) -> Future[R]:
        return self._actor.call(_CollectorActor.call, work)

    def store(self, session_id: str, lines: list[str], files: dict[str, bytes]) -> Future[int]:
        return self._actor.call(_CollectorActor.store, session_id, lines, files)


def _remove_once_stored(pictures: list[Path], shipment: Future[int]) -> None:
    for picture in pictures if shipment.exception() is None else ():
        picture.unlink(missing_ok=True)


@dataclass(frozen=True)
class RemoteClient:
    """One session's way to the collector. From another host, it also sends the evidence that is
    under `spool`. Posts' pictures are moved, since `erase` does not reach that host."""

    collector: RemoteCollector
    session_id: str
    spool: Path | None = None

    def store(self, records: list[Record]) -> Future[int]:
        names = [name for record in records for name in files_of(record)]
        there = [self.spool / name for name in names] if self.spool else []
        evidence = {}
        for path in there:
            with suppress(FileNotFoundError):
                evidence[path.name] = path.read_bytes()
        shipment = self.collector.store(self.session_id, as_lines(records), evidence)
        if pictures := [path for path in there if path.name.endswith(PICTURE)]:
            shipment.add_done_callback(partial(_remove_once_stored, pictures))
        return shipment

    def stored(self, since: Mark) -> tuple[list[Record], Mark]:
        session_id = self.session_id
        return self.collector.call(lambda collector: collector.stored(session_id, since)).result()
