"""The supervisor of a lab's or GPU host: it keeps a node in whichever Ray the head runs now."""

import time

from farm.base.errors import InputError
from farm.fleet.cluster.handshake import Reply, UnansweredError, shake_hands
from farm.fleet.cluster.records import Host, NodeRecord
from farm.fleet.cluster.supervisor import Say, Supervisor

_HANDSHAKE_S = 1
_CLOCKS_APART_S = 2
# By then Ray has given the node up, but takes as long again to tell it so.
_GIVEN_UP_S = 45


def introduce(head: str, host: Host, epoch: str | None, token: str) -> Reply:
    """Raises InputError if the head turns this host away."""
    reply = shake_hands(head, host, epoch, token)
    if reply.refusal:
        raise InputError(f"The head at {head} turned this host away. {reply.refusal}")
    return reply


class MemberSupervisor(Supervisor):
    """A joined host's supervisor. It never gives up: a head that refuses it may be mended."""

    def __init__(self, record: NodeRecord, token: str, say: Say) -> None:
        super().__init__(record, token, say)
        self._epoch: str | None = None
        self._sent_at = self._answered_at = 0.0
        self._warned_of_clock = False

    def tick(self) -> None:
        self.end_broken_node()
        if time.monotonic() - self._sent_at < _HANDSHAKE_S:
            return
        assert self.record.head is not None
        epoch = self._epoch if self.node and self.node.ready else None
        self._sent_at, sent = time.monotonic(), time.time()
        try:
            reply = introduce(self.record.head, self.host, epoch, self.token)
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
                self.start_node(f"{reply.head.address}:{reply.head.ports.gcs}")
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
