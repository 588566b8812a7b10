"""One actor for each phone, which comes back by itself if it dies."""

import threading
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray

from farm.actors.calls import future
from farm.actors.collector import RemoteCourier
from farm.actors.hosts import placed_on
from farm.cluster.orphaned_phones import mind, unmind
from farm.data.folder import RunFolder
from farm.errors import FeedauditError
from farm.files import take_lock
from farm.phones.adb import PhoneError
from farm.phones.capture import Recorder, Scrcpy
from farm.phones.driver import Phone
from farm.phones.host import state_folder
from farm.phones.links import LinkReader
from farm.phones.lock import lock_phone
from farm.phones.virtual_link import VirtualClock, VirtualRecorder
from farm.session.clock import Clock, WallClock
from farm.session.scoring import Models
from farm.session.session import Session
from farm.session.spec import SessionSpec

_LOCK_S = 120
_MOST_DEATHS = 10


class _PhoneActor:
    """Holds nothing that the journal does not. After any failure it starts again from there.

    Ray cannot fence a phone, so file locks do: an actor that was only cut off keeps them for as
    long as it lives, and its replacement waits.
    """

    def __init__(self, posting: SessionSpec, models: Models, courier: RemoteCourier) -> None:
        if posting.far:
            spool = state_folder() / "runs" / posting.site.run_id
            site = replace(posting.site, folder=RunFolder(spool), state=state_folder())
            posting, courier = replace(posting, site=site), replace(courier, spool=spool)
        self._posting, self._models, self._courier = posting, models, courier
        self._spool = posting.site.folder.spool(posting.assignment.session_id)
        self._session: Session | None = None
        self._held = ExitStack()
        self._one_call = threading.Lock()
        self._halted = -1
        self._deaths = _count_start(self._spool.with_suffix(".starts"))

    def call(self, method: str, *arguments: Any) -> Any:
        with self._one_call:
            try:
                answer = getattr(self._session or self._open(method), method)(*arguments)
            except BaseException:
                self._close()
                raise
            finally:
                if self._deaths is not None:
                    self._deaths = None
                    self._spool.with_suffix(".starts").unlink(missing_ok=True)
            return answer

    def halt(self, turn: int) -> None:
        self._halted = max(self._halted, turn)
        if session := self._session:
            session.halt(turn)

    def close(self) -> None:
        with self._one_call:
            self._close()

    def _close(self) -> None:
        self._session = None
        with suppress(OSError):
            self._held.close()

    def _open(self, first_call: str) -> Session:
        posting = self._posting
        address, virtual = posting.adb_address, posting.site.simulated
        serial = posting.assignment.device if virtual else posting.assignment.serial
        self._spool.parent.mkdir(parents=True, exist_ok=True)
        busy = f"{self._spool}: another process is still writing to it."
        self._held.callback(
            take_lock(self._spool.with_suffix(".lock"), busy, wait_s=_LOCK_S).release
        )
        if not virtual:
            self._held.callback(lock_phone(address, serial, wait_s=_LOCK_S).release)
            mind(address, serial, posting.profile)
            self._held.callback(unmind, address, serial)
        phone = Phone(address, serial, posting.profile)
        if posting.real_time:
            # At once, since reading the journal may have to wait for the collector.
            with suppress(PhoneError):
                phone.park()
        if self._deaths and self._deaths >= _MOST_DEATHS:
            raise FeedauditError(f"its actor has died {self._deaths} times running.")
        clock: Clock = WallClock() if posting.real_time else VirtualClock(address, serial)
        recorder: Recorder = (VirtualRecorder if virtual else Scrcpy)(address, serial)
        session = self._session = Session(
            posting.campaign,
            posting.assignment,
            posting.site,
            phone=phone,
            clock=clock,
            models=self._models,
            links=LinkReader(posting.profile.link_hosts, origin=posting.web_origin),
            recorder=recorder,
            courier=self._courier,
        )
        self._held.callback(session.close)
        session.halt(self._halted)
        if first_call != "start":
            session.start()
        return session


def _count_start(file: Path) -> int | None:
    """How many actors before this one died without answering a call: a byte each."""
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("ab") as starts:
            before = starts.tell()
            starts.write(b".")
        return before
    return None


# Phone actors mostly wait, so they reserve no CPU. The spare threads are for `halt`.
_RemoteActor: Any = ray.remote(num_cpus=0, max_concurrency=8, max_restarts=-1, max_task_retries=-1)(
    _PhoneActor
)


class RemoteSession:
    """Callable as `farm.session.pacing.Remote`. Ray repeats a call whose actor died, which is
    safe because the journal says what is left of it."""

    def __init__(self, posting: SessionSpec, models: Models, courier: RemoteCourier) -> None:
        self._name = f"the actor for phone {posting.assignment.serial}"
        host = placed_on(posting.assignment.lab if posting.far else None)
        self._actor = _RemoteActor.options(**host).remote(posting, models, courier)

    def __call__(self, method: str, *arguments: Any) -> Future[Any]:
        if method in ("halt", "close"):
            return future(getattr(self._actor, method).remote(*arguments), self._name)
        return future(self._actor.call.remote(method, *arguments), self._name)

    def end(self) -> None:
        ray.kill(self._actor)
