"""Taking one or two phones through all that a campaign would do, on spare accounts."""

import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import TypeVar, cast

from classifiers import ClassifierError
from classifiers.recipe import Scores
from classifiers.senses import SENSES, Post
from farm.audit.scoring.models import local_pool
from farm.base.errors import FeedauditError, InputError
from farm.base.host import Memo, state_folder
from farm.base.progress import Display
from farm.config.campaign import Campaign
from farm.config.inventory import Inventory, Lab
from farm.config.plan import Assignment
from farm.config.profile import Profile
from farm.device.phones.adb import PhoneError
from farm.device.phones.capture import Scrcpy, check_scrcpy
from farm.device.phones.driver import Phone
from farm.device.phones.links import LinkReader
from farm.device.phones.lock import lock_phone
from farm.device.phones.screen import Screen, read_screen
from farm.device.session.clock import WallClock
from farm.device.session.health import SPARE_ACCOUNT
from farm.device.session.messages import Round, SessionState, Site
from farm.device.session.scoring import Models
from farm.device.session.session import Session
from farm.fleet.preflight.doctor import Doctor
from farm.fleet.preflight.phone_checks import Check, failed
from farm.fleet.trial import findings
from farm.fleet.trial.bundle import PhoneLog
from farm.fleet.trial.parts import ARM, Part, actions_part, feed_part, senses_part
from farm.fleet.trial.screens import Shown, check_screens
from farm.store.folder import RunFolder
from farm.store.journal import START, Mark
from farm.store.records import Record, read_session
from farm.virtual import sample_captures

T = TypeVar("T")

# The trial does for real what these checks of `doctor` can only estimate.
_SUPERSEDED = ("step time", "dump time", "link", "clipboard", "audio")
# What a misread screen leads to. The check of that screen says more.
_SYMPTOMS = ("feed screen", "language", "held (unknown)", "held (unreadable)", "held (switch)")
_LEAST_PATIENCE_S = 240


def _answered(value: T) -> Future[T]:
    future: Future[T] = Future()
    future.set_result(value)
    return future


class _NoModels:
    """Takes every post to be on the topic, so that each action is tried on the first that comes."""

    def score(self, post: Post, *, urgent: bool) -> Future[Scores]:
        return _answered(Scores(1.0))

    def read(self, sense: str, media: bytes) -> Future[str]:
        return _answered("unread")


@dataclass
class _NoCollector:
    """A trial keeps no steps, so its session's own journal is enough."""

    held: int = 0

    def store(self, records: list[Record]) -> Future[int]:
        self.held += len(records)
        return _answered(self.held)

    def stored(self, since: Mark) -> tuple[list[Record], Mark]:
        return [], START


class _LoggedPhone(Phone):
    """A phone whose every call is timed, and whose every screen is kept."""

    def __init__(self, address: str, profile: Profile, log: PhoneLog) -> None:
        super().__init__(address, log.serial, profile)
        self._log = log

    def look(self) -> Screen:
        screen = super().look()
        self._log.shown.append(Shown(screen.dump))
        return screen

    @contextmanager
    def _calling(self, doing: str) -> Iterator[None]:
        began = time.monotonic()
        with super()._calling(doing):
            yield
        self._log.seconds[doing].append(time.monotonic() - began)


@dataclass
class Trial:
    """The trial of a lab's phones, each of which has a spare account's handle.

    After `run`, `logs` has what each phone showed, and `checks` what was found of all else.
    """

    study: Campaign
    lab: Lab
    display: Display
    minutes: float
    actions: bool
    models: bool
    checks: list[Check] = field(default_factory=list)
    look_s: float | None = None
    """The least that was enough for the slowest phone."""

    def __post_init__(self) -> None:
        self.profile, self._address = self.study.profile(self.lab.profile), str(self.lab.adb)
        self.logs = [PhoneLog(phone.serial, [str(phone.handle)]) for phone in self.lab.phones]
        self._sessions: list[Session] = []
        self._interrupted = False

    def run(self) -> None:
        try:
            self._try_each_part()
        except KeyboardInterrupt:
            self._interrupted = True
        if self._interrupted:
            self.checks.append(Check("host", "trial", "failed", "interrupted", "Run it again."))
        if self.study.media == "link" and not self.actions:
            mend = "Copying a link takes taps, and may count as a share. Give --actions to try it."
            self.checks.append(Check("host", "link", "warning", "not tried", mend))
        if not self.models:
            mend = "Scoring takes a part of each look, so try again without --no-models."
            self.checks.append(Check("host", "models", "warning", "not tried", mend))
        for log in self.logs:
            log.keep_a_sample(self.profile)
            screens = list(check_screens(log.serial, log.shown, self.profile))
            if any(check.result == "failed" for check in screens):
                log.checks = [check for check in log.checks if check.name not in _SYMPTOMS]
            log.checks += screens

    def _try_each_part(self) -> None:
        going = self._check_up()
        with tempfile.TemporaryDirectory() as scratch, ExitStack() as locks:
            for log in going:
                locks.enter_context(lock_phone(self._address, log.serial))
            parts = self._parts()
            while going and (part := next(parts, None)):
                going = self._try_all(part, going, Path(scratch))

    def _parts(self) -> Iterator[Part]:
        yield feed_part(self.study, self.minutes, taps=self.actions)
        if senses := self._spare_senses():
            yield senses_part(self.study, senses)
        if self.actions:
            # Some versions of an app have no button to bookmark.
            bookmarks = all(
                any("bookmark" in read_screen(one.dump, self.profile).buttons for one in log.shown)
                for log in self.logs
                if log.shown
            )
            dismisses = self.profile.has("not_interested")
            yield actions_part(self.study, bookmarks=bookmarks, dismisses=dismisses)

    def _check_up(self) -> list[PhoneLog]:
        """Return the phones on which the app could be opened."""
        doctor = Doctor(self.study, self.display, link=None, test_alerts=False, swipe=False)
        by_serial = {log.serial: log.checks for log in self.logs}
        for check in doctor.examine(Inventory(labs=[self.lab]), models=False):
            if check.name not in _SUPERSEDED:
                by_serial.get(check.subject, self.checks).append(check)
        return [log for log in self.logs if any(c.name == "feed screen" for c in log.checks)]

    def _spare_senses(self) -> list[str]:
        """Those that the study does not use, and that this host has the means for."""
        senses = []
        for sense in (sense for sense in SENSES.values() if sense.name not in self.study.senses):
            try:
                sense.check_installed()
                if sense.captures == "sound":
                    check_scrcpy(self._address)
                senses.append(sense.name)
            except (ClassifierError, InputError) as error:
                mend = f"This matters only if a campaign uses that sense: {error}"
                self.checks.append(Check("host", sense.name, "warning", "not tried", mend))
        return senses

    def _try_all(self, part: Part, logs: Sequence[PhoneLog], scratch: Path) -> list[PhoneLog]:
        """All at once, as in a run. Return the phones that nothing has stopped."""
        with ExitStack() as stack:
            models, real = cast(Models, _NoModels()), self.models and part.checks != "actions"
            try:
                models = stack.enter_context(self._pool(part.campaign)) if real else models
            except (FeedauditError, ClassifierError) as error:
                problem, real = failed("host", "models", error, "Try `feedaudit doctor`."), False
                spare = part.checks == "senses"
                self.checks.append(replace(problem, result="warning") if spare else problem)
            self.display.stage(part.title)
            threads = stack.enter_context(ThreadPoolExecutor(len(logs)))
            calls = [threads.submit(self._try, part, log, models, real, scratch) for log in logs]
            try:
                return [log for log, call in zip(logs, calls, strict=True) if call.result()]
            except KeyboardInterrupt:
                self._interrupted = True
                return []
            finally:
                # Whatever ends the wait, no phone may be left playing.
                self._interrupted |= not all(call.done() for call in calls)
                for session in self._sessions:
                    session.halt(0, at_once=True)

    @contextmanager
    def _pool(self, campaign: Campaign) -> Iterator[Models]:
        """With an empty cache, and each model loaded before any post is timed."""
        names = [sense.name for sense in campaign.read_senses]
        models = partial(local_pool, campaign.classifier, campaign.goal.topic, self.display)
        with (
            tempfile.TemporaryDirectory() as cold,
            models(senses=names, cache_folder=Path(cold)) as pool,
        ):
            pool.score(Post("A first caption, so that the models are loaded")).result()
            for sense in campaign.read_senses:
                pool.read(sense.name, sample_captures(sense.captures, 1)[0]).result()
            yield cast(Models, pool)

    def _try(self, part: Part, log: PhoneLog, models: Models, real: bool, scratch: Path) -> bool:
        folder, first = RunFolder(Path(tempfile.mkdtemp(dir=scratch))), len(log.shown)
        phone = _LoggedPhone(self._address, self.profile, log)
        if part.checks == "feed":
            with suppress(PhoneError):
                log.versions["model"] = phone.setting("ro.product.model")
                log.versions["android"] = phone.setting("ro.build.version.release")
                log.checks.append(findings.check_volume(log.serial, phone.volume(), self.study))
        identity = {"session_id": ARM, "account": SPARE_ACCOUNT, "arm": ARM, "lab": self.lab.name}
        session = Session(
            part.campaign,
            Assignment(**identity, group=None, serial=log.serial, handle=log.names[0], seed=0),
            Site(folder=folder, run_id=folder.path.name, state=state_folder()),
            phone=phone,
            clock=WallClock(),
            models=models,
            links=LinkReader(self.profile.link_hosts),
            recorder=Scrcpy(self._address, log.serial),
            collector=_NoCollector(),
        )
        with closing(session):
            state = self._drive(session)
        Memo(state_folder() / "items", folder.path.name, ARM).path.unlink(missing_ok=True)
        records = list(read_session(folder.spool(ARM)))
        for button in findings.untapped(records):
            read = ((one, read_screen(one.dump, self.profile)) for one in log.shown[first:])
            sheets = [one for one, screen in read if screen.detail in ("sheet", "covered")]
            log.shown += [Shown(one.dump, needs=button) for one in sheets[-1:]]
        log.take_in(records, folder.path)
        log.checks += self._findings(part, log, state, records, real)
        return not (state.hold or state.waits_for)

    def _drive(self, session: Session) -> SessionState:
        """On a phone that is far too slow, a part is ended before its last step."""
        most_s = max(60 * self.minutes, _LEAST_PATIENCE_S)
        self._sessions.append(session)
        (timer := threading.Timer(most_s, session.halt, [0])).start()
        try:
            session.start()
            state = session.identify()
            for number in count():
                if state.finished or state.hold or state.waits_for:
                    break
                if self._interrupted or timer.finished.is_set():
                    break
                state = session.advance(Round(number, state.ready_at, {}), turn=0)
            return state
        finally:
            timer.cancel()

    def _findings(
        self, part: Part, log: PhoneLog, state: SessionState, records: list[Record], real: bool
    ) -> Iterator[Check]:
        serial = log.serial
        if part.checks == "feed" and any(record["type"] == "block" for record in records):
            yield Check(serial, "account", "ok", f"signed in as @{log.names[0]}")
        if state.hold:
            yield findings.check_hold(serial, state.hold)
        elif state.waits_for:
            mend = "Try again tomorrow, or with another spare account."
            yield Check(serial, "caps", "failed", "the account has reached its daily caps", mend)
        elif not (state.steps or self._interrupted):
            mend = "Plug it in again, or reboot it."
            yield Check(serial, "speed", "failed", "too slow: no step ended in time", mend)
        if not state.steps or self._interrupted:
            return
        if part.checks == "feed":
            yield from findings.check_feed(serial, self.study, records)
            if times := findings.look_times(records):
                self.look_s = max(self.look_s or 0, times.look_s)
        for sense in part.campaign.read_senses:
            needed = part.checks == "feed"
            yield findings.check_sense(serial, sense, records, needed=needed, models=real)
        if part.checks == "actions":
            yield from findings.check_actions(serial, part.campaign, records)
