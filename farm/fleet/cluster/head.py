"""The head's supervisor: it admits hosts, keeps Ray alive, and resumes runs."""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from farm.fleet.cluster.auto_resume import Resumer
from farm.fleet.cluster.handshake import Handshake, answering
from farm.fleet.cluster.records import Guest, Host, NodeRecord, differences
from farm.fleet.cluster.supervisor import Say, Supervisor

_FORGET_S = 86_400
_HANDSHAKE_S = 3
_GATHER_S = 120


class HeadSupervisor(Supervisor):
    def __init__(self, record: NodeRecord, token: str, say: Say) -> None:
        super().__init__(record, token, say)
        self._resumer = Resumer(say)
        self._epoch: str | None = None
        self._ready_at = 0.0
        self._gathered = False
        self._strangers: set[str] = set()
        self._absent: set[str] = set()
        self._guests_lock = threading.Lock()

    @contextmanager
    def serving(self) -> Iterator[None]:
        # Any driver that is still alive belongs to an earlier Ray.
        self._resumer.end_drivers(gently=False)
        with answering(self.host, self.token, self._admit, self._stranger):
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
            self.doing(f"The head is ready at {self.host.address}:{self.host.port}.")
            self._gathered = self._gathered or not self._hosts_on_their_way()
            if self._gathered:
                self._resumer.resume_due()
                self._note_absences()

    def _hosts_on_their_way(self) -> bool:
        """A run places its model workers once, so it is not resumed before the GPUs are back."""
        waited_s = time.time() - self._ready_at
        for guest in self.record.guests:
            heard = guest.heard > self._ready_at
            expected = not guest.ready if heard else guest.gpu or waited_s < _HANDSHAKE_S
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
        if mismatch := differences(host.versions, self.host.versions, "the head"):
            return f"It has {mismatch}. Install the same on every host, and join again."
        if host.address == self.host.address:
            return "It has the head's own address. Give the head a lab with `cluster start --lab`."
        if source != host.address:
            return (
                f"It calls itself {host.address}, but reaches the head from {source}. Ray cannot "
                "work through NAT: put the hosts on one private network, such as WireGuard."
            )
        for other in (self.host, *(g for g in others if g.present and not g.refusal)):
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
