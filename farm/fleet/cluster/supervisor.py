"""Keeping a host's Ray node alive from outside.

The head keeps its state in memory, and a node that loses the head ends with its actors. So Ray
is treated as disposable: whatever breaks, the node is started afresh and the runs are resumed
from their journals.
"""

import secrets
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path

import psutil

from farm.base import error_log
from farm.base.errors import InputError
from farm.base.signals import on_stop_signals
from farm.fleet.cluster.handshake import Handshake, Reply, UnansweredError, answering, introduce
from farm.fleet.cluster.kept_runs import BackOff, Resumer
from farm.fleet.cluster.node import NodeProcess
from farm.fleet.cluster.orphaned_phones import park_if_abandoned, registered
from farm.fleet.cluster.records import Guest, Host, NodeRecord, differences, identity, write_node

Say = Callable[[str], None]

_TICK_S = 0.25
_WRITE_S = 5
_ORPHANS_S = 1

_FORGET_S = 86_400
_HEARD_WITHIN_S = 3
_GATHER_S = 120

_HANDSHAKE_EVERY_S = 1
_CLOCKS_APART_S = 2
# By then Ray has given the node up, but takes as long again to tell it so.
_GIVEN_UP_S = 45


class Supervisor:
    """What the head and the other hosts have in common."""

    def __init__(self, record: NodeRecord, token: str, say: Say) -> None:
        self.record, self.token, self.say = record, token, say
        self.node: NodeProcess | None = None
        self.back_off = BackOff(1, 30)
        self._epoch: str | None = None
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


class HeadSupervisor(Supervisor):
    """The head's supervisor. It admits hosts, keeps Ray alive, and resumes runs."""

    def __init__(self, record: NodeRecord, token: str, say: Say) -> None:
        super().__init__(record, token, say)
        self._resumer = Resumer(say)
        self._ready_at = 0.0
        self._gathered = False
        self._strangers: set[str] = set()
        self._absent: set[str] = set()
        self._guests_lock = threading.Lock()

    @contextmanager
    def serving(self) -> Iterator[None]:
        # Any driver that is still alive belongs to an earlier Ray.
        self._resumer.end_drivers(gently=False)
        with answering(self.record, self.token, self._admit, self._stranger):
            yield
            self.doing("Stopping.")
            self._resumer.end_drivers(gently=self.record.ready)

    def tick(self) -> None:
        if self.end_broken_node():
            self._epoch = None
            self._resumer.end_drivers(gently=False)
        if self.node is None:
            if self.back_off.over:
                self.start_node(None)
        elif self.node.ready:
            if not self.record.ready:
                self._epoch, self._ready_at = secrets.token_hex(8), time.time()
                self.record.ready, self._gathered = True, False
            self.doing(f"The head is ready at {self.record.address}:{self.record.port}.")
            self._gathered = self._gathered or not self._hosts_on_their_way()
            if self._gathered:
                self._resumer.resume_due()
                self._note_absences()

    def _hosts_on_their_way(self) -> bool:
        """A run that finds no GPU stays on the CPU, so none is resumed before they are back."""
        waited_s = time.time() - self._ready_at
        for guest in self.record.guests:
            heard = guest.heard > self._ready_at
            expected = not guest.ready if heard else guest.gpu or waited_s < _HEARD_WITHIN_S
            if expected and not guest.refusal and waited_s < _GATHER_S:
                return True
        return False

    def _note_absences(self) -> None:
        absent = {g.address: g for g in self.record.guests if not g.present and not g.refusal}
        for address in absent.keys() - self._absent:
            self.say(f"{_named(absent[address])} has fallen silent.")
        self._absent = set(absent)

    def _admit(self, handshake: Handshake, source: str) -> tuple[str | None, str | None]:
        host, epoch, now = handshake.host, self._epoch, time.time()
        with self._guests_lock:
            known = {g.address: g for g in self.record.guests if now - g.heard < _FORGET_S}
            before = known.pop(host.address, None)
            refusal = self._refusal(host, source, list(known.values()))
            ready = not refusal and epoch is not None and handshake.epoch == epoch
            guest = Guest(**host.model_dump(), heard=now, ready=ready, refusal=refusal)
            self.record.guests = sorted([*known.values(), guest], key=lambda g: g.address)
        if refusal and not (before and before.refusal == refusal):
            self.say(f"{_named(host)} was turned away. {refusal}")
        elif ready and not (before and before.ready and before.present):
            self.say(f"{_named(host)} has joined.")
        return epoch, refusal

    def _refusal(self, host: Host, source: str, others: list[Guest]) -> str | None:
        if mismatch := differences(host.versions, self.record.versions, "the head"):
            return f"It has {mismatch}. Install the same on every host, and join again."
        if host.address == self.record.address:
            return "It has the head's own address. Give the head a lab with `cluster start --lab`."
        if source != host.address:
            return (
                f"It calls itself {host.address}, but reaches the head from {source}. Ray cannot "
                "work through NAT: put the hosts on one private network, such as WireGuard."
            )
        for other in (self.record, *(g for g in others if g.present and not g.refusal)):
            if host.lab and host.lab.casefold() == (other.lab or "").casefold():
                return (
                    f"Lab '{host.lab}' has a host already, at {other.address}. "
                    "Run `feedaudit cluster stop` there first."
                )
        return None

    def _stranger(self, address: str) -> None:
        if address not in self._strangers and len(self._strangers) < 1000:
            self._strangers.add(address)
            self.say(f"{address} was turned away: it does not have this cluster's token.")


def _named(host: Host) -> str:
    return f"The host {host.address}" + (f" of lab '{host.lab}'" if host.lab else "")


class MemberSupervisor(Supervisor):
    """A joined host's supervisor. It never gives up: a head that refuses it may be mended."""

    _sent_at = _answered_at = 0.0
    _warned_of_clock = False

    def tick(self) -> None:
        self.end_broken_node()
        if time.monotonic() - self._sent_at < _HANDSHAKE_EVERY_S:
            return
        assert self.record.head is not None
        epoch = self._epoch if self.node and self.node.ready else None
        self._sent_at, sent = time.monotonic(), time.time()
        try:
            reply = introduce(self.record.head, self.record, epoch, self.token)
        except UnansweredError as error:
            # The node is left alone: it outlasts a short cut, and its actors park their phones.
            self.record.ready = False
            self.doing(str(error))
            return
        except InputError as error:
            self.end_node()
            self.record.failures += 1 if str(error) != self.record.doing else 0
            self.doing(str(error))
            return
        self._compare_clocks(max(sent - reply.time, reply.time - time.time()))
        self._follow(reply, ready=epoch is not None)

    def _follow(self, reply: Reply, *, ready: bool) -> None:
        silent_s, self._answered_at = time.monotonic() - self._answered_at, time.monotonic()
        if reply.epoch != self._epoch or silent_s > _GIVEN_UP_S:
            self.end_node()
            self._epoch, self.back_off.due = reply.epoch, 0
        if reply.epoch is None:
            self.doing("Waiting for the head to start Ray.")
        elif self.node is None:
            if self.back_off.over:
                self.start_node(f"{reply.head.address}:{reply.head.gcs_port}")
        elif ready:
            self.record.ready = True
            self.doing(f"Joined the head at {self.record.head}.")

    def _compare_clocks(self, apart_s: float) -> None:
        if apart_s > _CLOCKS_APART_S and not self._warned_of_clock:
            self._warned_of_clock = True
            self.say(
                f"This host's clock is {apart_s:.0f} s from the head's. Steps are timed by their "
                "own host, so turn on time synchronisation (NTP) on both."
            )
