"""Keeping a host's Ray node alive from outside.

The head keeps its state in memory, and a node that loses the head ends with its actors. So Ray
is treated as disposable: whatever breaks, the node is started afresh and the runs are resumed
from their journals.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

import psutil

from farm.base import error_log
from farm.base.signals import on_stop_signals
from farm.fleet.cluster.auto_resume import BackOff
from farm.fleet.cluster.node import NodeProcess
from farm.fleet.cluster.orphaned_phones import park_if_abandoned, registered
from farm.fleet.cluster.records import Host, NodeRecord, identity, write_node

Say = Callable[[str], None]

_TICK_S = 0.25
_WRITE_S = 5
_ORPHANS_S = 1


class Supervisor:
    """What the head and the other hosts have in common."""

    def __init__(self, record: NodeRecord, token: str, say: Say) -> None:
        self.record, self.token, self.say = record, token, say
        self.host = Host.model_validate(record.model_dump())
        self.node: NodeProcess | None = None
        self.back_off = BackOff(1, 30)
        self._stop = threading.Event()
        self._written: tuple[object, float] = (None, 0)
        self._checked_at = 0.0
        self._parking: dict[Path, Future[None]] = {}

    def tick(self) -> None:
        raise NotImplementedError

    def serving(self) -> AbstractContextManager[None]:
        return nullcontext()

    def run(self) -> None:
        """Until SIGTERM or Ctrl-C."""
        self.record.owner = identity(psutil.Process())
        with on_stop_signals(lambda *_: self._stop.set()), ThreadPoolExecutor(16) as threads:
            try:
                write_node(self.record)
                with self.serving():
                    while not self._stop.is_set():
                        try:
                            self.tick()
                            self._park_orphans(threads)
                            self._write()
                        except OSError as error:  # Such as a full disk, which may pass.
                            self.doing(f"Trying again after an error: {error}.")
                        time.sleep(_TICK_S)
            finally:
                self.end_node()
                for note in registered():
                    threads.submit(park_if_abandoned, note, self.say)
                self.doing("Stopped.")
                with suppress(OSError):
                    write_node(self.record)

    def doing(self, text: str) -> None:
        if text != self.record.doing:
            self.record.doing = text
            self.say(text)

    def start_node(self, gcs: str | None) -> None:
        self.node = NodeProcess(self.record, self.token, gcs)
        self.record.home = self.node.home
        self.doing("Starting Ray.")

    def end_node(self) -> None:
        self.record.ready = False
        if self.node:
            self.node.end()
        self.node = self.record.home = None

    def end_broken_node(self) -> bool:
        if self.node is None or (fault := self.node.fault()) is None:
            return False
        self.record.failures += 1
        self.back_off.failed(time.monotonic() - self.node.began)
        self.doing(f"The node is down, and will be restarted: {fault}.")
        self.end_node()
        return True

    def _park_orphans(self, threads: ThreadPoolExecutor) -> None:
        if time.monotonic() - self._checked_at >= _ORPHANS_S:
            self._checked_at = time.monotonic()
            for note in registered():
                if note not in self._parking or self._parking[note].done():
                    self._parking[note] = threads.submit(park_if_abandoned, note, self.say)
                    self._parking[note].add_done_callback(error_log.record_failure)

    def _write(self) -> None:
        news = self.record.model_dump(exclude={"guests": {"__all__": {"heard"}}})
        before, written_at = self._written
        if news != before or (self.record.guests and time.monotonic() - written_at > _WRITE_S):
            write_node(self.record)
            self._written = news, time.monotonic()
