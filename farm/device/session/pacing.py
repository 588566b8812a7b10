"""Keeps a lab's sessions in step, so that every arm sees the same hours."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, wait
from dataclasses import dataclass, field, replace
from typing import Protocol

from farm.base.errors import FeedauditError
from farm.base.files import is_full
from farm.device.session.agent import lab_news
from farm.device.session.clock import countdown
from farm.device.session.messages import PATIENCE_DAYS, Round, SessionState
from farm.device.session.session import Session
from farm.store.orders import Orders

_TICK_S = 0.1
_HALT_AGAIN_S = 2
_FEW_STEPS, _FRUITLESS_ROUNDS, _FIRST_REST_S = 10, 3, 15


class Remote(Protocol):
    """A session, wherever it runs."""

    def call(self, work: Callable[[Session], SessionState]) -> Future[SessionState]: ...

    def halt(self, turn: int, *, at_once: bool) -> None: ...


class Watcher(Protocol):
    def state_changed(self, session_id: str, state: SessionState, *, busy: bool) -> None:
        """`busy` means that the session has just been sent into a block, or to try again."""

    def lab_waits(self, lab: str, reason: str | None, until: float | None) -> None:
        """The reason is `caps`, `hours`, `accounts`, `disk`, `paused` or None. After late items
        it is `reading` or `scores`, and if they keep coming `slow_reading` or `slow`."""

    def stopped(self, session_id: str, error: BaseException) -> None:
        """This session takes no further part; the others go on."""

    def block_done(self) -> None: ...


@dataclass
class Pacer:
    """Runs a lab's sessions round by round, until all have finished or `stop` is set.

    A phone on hold is left out of the rounds, and looked at every `poll_s`. Unless the lab runs
    in `real_time`, its sessions wait on their own clocks, which takes no time. `orders` gives
    the latest.
    """

    lab: str
    sessions: Mapping[str, Remote]
    stop: threading.Event
    watcher: Watcher
    real_time: bool
    poll_s: float = 2.0
    not_before: float = 0.0
    orders: Callable[[], Orders] = Orders
    _states: dict[str, SessionState] = field(default_factory=dict)
    _calls: dict[str, Future[SessionState]] = field(default_factory=dict)
    _attended: set[str] = field(default_factory=set)
    _out_of_room: set[str] = field(default_factory=set)
    _withdrawn: set[str] = field(default_factory=set)
    _retries: dict[str, int] = field(default_factory=dict)
    _polled_at: float = 0.0
    _turn: int = 0
    _fruitless: int = 0

    def run(self) -> bool:
        """Return whether every session has finished or been withdrawn."""
        try:
            return self._run()
        finally:
            wait(self._calls.values())

    def _run(self) -> bool:
        self._retries = dict(self.orders().retries)
        self._ask(self.sessions, Session.start)
        resuming = True
        while not self.stop.is_set():
            self._obey()
            if self._out_of_room:
                self._wait_for_room()
                resuming = True
            elif not self._unfinished():
                return self._states.keys() | self._withdrawn == self.sessions.keys()
            elif strangers := self._strangers():
                self._identify(strangers)
            elif (planned := self._next_round(resuming)) is None:
                self.watcher.lab_waits(self.lab, "paused", None)
                self._idle_until(time.time() + self.poll_s)
            elif self._wait_for(*planned):
                self._play(*planned)
                resuming = False
        return False

    def _unfinished(self) -> dict[str, SessionState]:
        states = self._states.items()
        return {name: s for name, s in states if not s.finished and name not in self._withdrawn}

    def _working(self) -> dict[str, SessionState]:
        orders = self.orders()
        return {name: s for name, s in self._unfinished().items() if not orders.idles(name)}

    def _obey(self) -> None:
        orders = self.orders()
        self._try_again(self.sessions)
        self._settle()
        self._ask((orders.withdrawn & self.sessions.keys()) - self._withdrawn, Session.withdraw)
        self._withdrawn = (orders.withdrawn & self.sessions.keys()) - self._out_of_room

    def _try_again(self, names: Iterable[str]) -> None:
        retries = self.orders().retries
        for name in [name for name in names if retries.get(name) != self._retries.get(name)]:
            self._retries[name] = retries.get(name, 0)
            self._send([name], Session.try_again)
            if name in self._held():
                self._attended.add(name)
                self.watcher.state_changed(name, self._states[name], busy=True)

    def _strangers(self) -> dict[str, SessionState]:
        """Those that the first round waits for, or the first account signed in would run alone."""
        if any(state.round for state in self._states.values()):
            return {}
        return {name: s for name, s in self._working().items() if not s.identified}

    def _identify(self, strangers: dict[str, SessionState]) -> None:
        now = time.time() if self.real_time else math.inf
        due = [name for name, s in strangers.items() if s.hold is None or s.hold.retry_at <= now]
        self._ask(due, Session.identify)
        if self._strangers():
            self.watcher.lab_waits(self.lab, "accounts", None)
            self._idle_until(time.time() + self.poll_s)

    def _wait_for_room(self) -> None:
        """A session that could not write starts again from its journal, as after a crash."""
        self.watcher.lab_waits(self.lab, "disk", None)
        if not self.stop.wait(self.poll_s):
            waiting, self._out_of_room = self._out_of_room, set()
            self._ask(waiting, Session.start)

    def _next_round(self, resuming: bool) -> tuple[Round, list[str]] | None:
        if self.real_time:
            self._ask(self._working().keys() - self._calls.keys(), Session.state)
        working = self._working()
        if not working or self._out_of_room:
            return None
        free = {name: s for name, s in working.items() if s.hold is None}
        rounds = [s.round for s in self._states.values() if s.round]
        last = max(rounds, key=lambda round: round.number, default=None)
        # A round that was broken off is finished first, also by those that had not yet begun it.
        behind = [
            name
            for name, s in free.items()
            if last and (s.mid_block if _number(s) == last.number else resuming)
        ]
        if last and behind:
            start = max(free[name].ready_at for name in behind) if self.real_time else last.start
            return replace(last, start=start), behind
        held = {name: s.ready_at for name, s in working.items() if s.hold}
        start = max((s.ready_at for s in free.values()), default=min(held.values(), default=0))
        start = max(start, self.not_before)
        news = lab_news([state.report for state in self._states.values()])
        due = [name for name, ready_at in held.items() if ready_at <= start]
        return Round(last.number + 1 if last else 0, start, news), [*free, *due]

    def _wait_for(self, round: Round, members: list[str]) -> bool:
        """Return False if the round must be planned again."""
        states = [self._states[name] for name in members]
        holds = [state.hold for state in states if state.hold]
        if not self.real_time:
            # Virtual time would race through every retry while a person is still on their way.
            if len(holds) == len(members) and not any(hold.may_pass for hold in holds):
                return self._idle_until(time.time() + self.poll_s)
            return True
        if not any(s.waits_for or s.hold for s in states) or round.start <= time.time():
            return True
        latest = max(states, key=lambda state: state.ready_at)
        self.watcher.lab_waits(self.lab, latest.waits_for, round.start)
        return self._idle_until(round.start)

    def _idle_until(self, until: float) -> bool:
        """Return False as soon as there is a reason to plan again."""

        def situation() -> object:
            holds = {name: self._states[name].hold for name in self._held()}
            return holds, self.orders(), self.stop.is_set(), bool(self._out_of_room)

        before, waiting = situation(), countdown(until)
        while waiting() and situation() == before and not self.stop.wait(_TICK_S):
            self._poll()
        self._settle()
        return situation() == before and not self.stop.is_set()

    def _play(self, round: Round, members: list[str]) -> None:
        self._turn, before = self._turn + 1, dict(self._states)
        self.watcher.lab_waits(self.lab, None, None)
        turn = self._turn
        self._send(members, lambda session: session.advance(round, turn))
        playing = {name: self._calls[name] for name in members if name in self._calls}
        # Only now, since sending takes in the answers of the phones that were being looked at.
        for name in (name for name in playing if name in self._states):
            self.watcher.state_changed(name, self._states[name], busy=True)
        late, halted_at = list[SessionState](), dict[tuple[str, bool], float]()
        while playing:
            wait(playing.values(), timeout=_TICK_S)
            ended = [name for name, call in playing.items() if call.done()]
            self._poll()
            for name in ended:
                del playing[name]
                if name in self._states and self._states[name].fell_behind:
                    late.append(self._states[name])
            # A pool outage would otherwise turn treated accounts into controls without a word.
            at_once = self.stop.is_set()
            everyone, orders = late or at_once or self._out_of_room, self.orders()
            for name in (name for name in playing if everyone or orders.idles(name)):
                # Again and again, since an actor that is replaced meanwhile has not heard it.
                if time.monotonic() - halted_at.get((name, at_once), -math.inf) > _HALT_AGAIN_S:
                    halted_at[name, at_once] = time.monotonic()
                    self.sessions[name].halt(turn, at_once=at_once)
        self._settle()
        self.watcher.block_done()
        taken = max(
            (s.steps - before[n].steps for n, s in self._states.items() if n in before), default=0
        )
        self._fruitless = self._fruitless + 1 if late and taken < _FEW_STEPS else 0
        reading = all(state.lateness and state.lateness.cause == "reading" for state in late)
        if self._fruitless >= _FRUITLESS_ROUNDS:
            # A pool or a phone that is too slow would use up the accounts, three skips at a time.
            rest_s = min(_FIRST_REST_S * 4 ** min(self._fruitless - _FRUITLESS_ROUNDS, 9), 3600)
            self.watcher.lab_waits(
                self.lab, "slow_reading" if reading else "slow", time.time() + rest_s
            )
            self._idle_until(time.time() + rest_s)
        elif late:
            self.watcher.lab_waits(self.lab, "reading" if reading else "scores", None)

    def _held(self) -> set[str]:
        return {name for name, state in self._unfinished().items() if state.hold}

    def _poll(self) -> None:
        self._take_answers()
        self._try_again(self.sessions.keys() - self._calls.keys())
        if time.monotonic() - self._polled_at >= self.poll_s:
            self._polled_at = time.monotonic()
            scoring = {name for name, s in self._unfinished().items() if s.frames_waiting}
            idle = (self._held() | scoring) - self._calls.keys()
            self._send(idle, Session.attend)
            self._attended |= idle & self._held()

    def _ask(self, names: Iterable[str], work: Callable[[Session], SessionState]) -> None:
        self._send(names, work)
        self._settle()

    def _send(self, names: Iterable[str], work: Callable[[Session], SessionState]) -> None:
        for name in list(names):
            if name in self._attended:
                wait([self._calls[name]])
                self._take_answers()
            self._calls[name] = self.sessions[name].call(work)

    def _settle(self) -> None:
        """A phone on hold may hang, so in real time nobody waits while it is looked at."""
        skipped = self._attended if self.real_time else set()
        wait([call for name, call in self._calls.items() if name not in skipped])
        self._take_answers()

    def _take_answers(self) -> None:
        for name in [name for name, call in self._calls.items() if call.done()]:
            call = self._calls.pop(name)
            self._attended.discard(name)
            error = call.exception() or _given_up(call.result())
            if error and is_full(error):
                self._out_of_room.add(name)
            elif error:
                self._states.pop(name, None)
                self.watcher.stopped(name, error)
            else:
                self._states[name] = call.result()
                self.watcher.state_changed(name, call.result(), busy=False)


def _number(state: SessionState) -> int:
    return state.round.number if state.round else -1


def _given_up(state: SessionState) -> FeedauditError | None:
    hold = state.hold
    if hold and hold.retry_at > hold.give_up_at:
        # Not its reason, which could tell its arm. The account's events have that.
        return FeedauditError(f"it has been on hold for {PATIENCE_DAYS} days ({hold.kind}).")
    return None
