"""One actor for each phone, which comes back by itself if it dies."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from farm.base import error_log, files
from farm.base.errors import FeedauditError
from farm.base.host import state_folder
from farm.device.phones.adb import PhoneError
from farm.device.phones.capture import Recorder, Scrcpy, VirtualRecorder
from farm.device.phones.driver import Phone
from farm.device.phones.links import LinkReader
from farm.device.phones.lock import lock_phone
from farm.device.session.clock import Clock, VirtualClock, WallClock
from farm.device.session.messages import SessionSpec, SessionState
from farm.device.session.scoring import Models
from farm.device.session.session import Session
from farm.fleet.actors.calls import RESTARTING, placed_on, start_actor
from farm.fleet.actors.collector import RemoteClient
from farm.fleet.cluster.orphaned_phones import register, unregister
from farm.store.folder import RunFolder

_LOCK_S = 120
_MOST_DEATHS = 10


class _PhoneActor:
    """The process that runs one session. It holds nothing that the journal does not.

    After any failure it starts again from there. Ray cannot fence a phone, so file locks do: an
    actor that was only cut off keeps them for as long as it lives, and its replacement waits.
    """

    def __init__(self, spec: SessionSpec, models: Models, collector: RemoteClient) -> None:
        if spec.far:
            spool = state_folder() / "runs" / spec.site.run_id
            site = replace(spec.site, folder=RunFolder(spool), state=state_folder())
            spec, collector = replace(spec, site=site), replace(collector, spool=spool)
        error_log.start(spec.site.folder.path)
        self._spec, self._models, self._collector = spec, models, collector
        self._spool = spec.site.folder.spool(spec.assignment.session_id)
        self._session: Session | None = None
        self._held = ExitStack()
        self._one_call = threading.Lock()
        self._halted = -1
        self._deaths = _count_start(self._spool.with_suffix(".starts"))

    def call(self, work: Callable[[Session], SessionState]) -> SessionState:
        with self._one_call:
            try:
                return work(self._session or self._open(start=work is not Session.start))
            except BaseException as error:
                if self._spec.far:
                    # The driver logs what reaches it, but this host may be cut off.
                    error_log.record(error)
                self._close()
                raise
            finally:
                if self._deaths is not None:
                    self._deaths = None
                    self._spool.with_suffix(".starts").unlink(missing_ok=True)

    def halt(self, turn: int, at_once: bool) -> None:
        self._halted = max(self._halted, turn)
        if session := self._session:
            session.halt(turn, at_once=at_once)

    def close(self) -> None:
        with self._one_call:
            self._close()

    def _close(self) -> None:
        self._session = None
        with suppress(OSError):
            self._held.close()

    def _open(self, *, start: bool) -> Session:
        spec = self._spec
        address, serial, virtual = spec.adb_address, spec.device, spec.site.simulated
        files.make_folder(self._spool.parent)
        busy = f"{self._spool}: another process is still writing to it."
        self._held.enter_context(
            files.take_lock(self._spool.with_suffix(".lock"), busy, wait_s=_LOCK_S)
        )
        if not virtual:
            self._held.enter_context(lock_phone(address, serial, wait_s=_LOCK_S))
            register(address, serial, spec.profile)
            self._held.callback(unregister, address, serial)
        phone = Phone(address, serial, spec.profile)
        if spec.real_time:
            # At once, since reading the journal may have to wait for the collector.
            with suppress(PhoneError):
                phone.park()
        if self._deaths and self._deaths >= _MOST_DEATHS:
            raise FeedauditError(f"its actor has died {self._deaths} times running.")
        clock: Clock = WallClock() if spec.real_time else VirtualClock(address, serial)
        recorder: Recorder = (VirtualRecorder if virtual else Scrcpy)(address, serial)
        session = self._session = Session(
            spec.campaign,
            spec.assignment,
            spec.site,
            phone=phone,
            clock=clock,
            models=self._models,
            links=LinkReader(spec.profile.link_hosts, origin=spec.web_origin),
            recorder=recorder,
            collector=self._collector,
        )
        self._held.callback(session.close)
        session.halt(self._halted)
        if start:
            session.start()
        return session


def _count_start(file: Path) -> int | None:
    """How many actors before this one died without answering a call: a byte each."""
    with suppress(OSError):
        files.make_folder(file.parent)
        with files.open_private(file, "ab") as starts:
            before = starts.tell()
            starts.write(b".")
        return before
    return None


class RemoteSession:
    """A lab's `Remote` session. Ray repeats a call whose actor died, which is safe because
    the journal says what is left of it."""

    def __init__(self, spec: SessionSpec, models: Models, collector: RemoteClient) -> None:
        name = f"the actor for phone {spec.assignment.serial}"
        host = placed_on(spec.assignment.lab if spec.far else None)
        # The spare threads are for `halt`.
        options = RESTARTING | host | {"max_concurrency": 8}
        self.actor = start_actor(name, options, _PhoneActor, spec, models, collector)

    def call(self, work: Callable[[Session], SessionState]) -> Future[SessionState]:
        return self.actor.call(_PhoneActor.call, work)

    def halt(self, turn: int, *, at_once: bool) -> None:
        self.actor.call(_PhoneActor.halt, turn, at_once).add_done_callback(error_log.record_failure)

    def close(self) -> Future[None]:
        return self.actor.call(_PhoneActor.close)
