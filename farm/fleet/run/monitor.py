"""Following a run's sessions: the status file, notices, and calls for a person.

Phones that skip end their block sooner. So what one reports then is kept back until its whole lab
has ended the block.
"""

import math
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal

import psutil

from farm.base.errors import InputError
from farm.base.progress import Display
from farm.config.items import LINKS_STOPPED
from farm.device.session.messages import Hold, SessionState
from farm.device.session.scoring import MOST_FRAMES
from farm.fleet.alerts import Alerts
from farm.fleet.run.overview import note_finished, without_arms
from farm.store.manifest import Manifest
from farm.store.orders import read_orders
from farm.store.pathway import LookTimes, Progress
from farm.store.status import (
    HEARTBEAT_S,
    LAB_NEEDS_A_PERSON,
    LabStatus,
    PhoneState,
    PhoneStatus,
    Status,
    hold_live,
    process_space,
    wait_words,
    write_status,
)

_JUDGE_MISSES = 10
_SOONEST_S = 1
_MAY_PLAY = ("starting", "running", "retrying", "stopped")


def _problems(session: SessionState) -> dict[str, str]:
    """What goes wrong only in some arms, and so is told without naming the phone."""
    problems = {}
    if session.taps_fail and not session.finished:
        problems["taps_fail"] = (
            "has a phone whose taps keep failing, so its account is not being treated as planned. "
            "Run `feedaudit trial` on a spare phone, to see whether the app has changed."
        )
    if session.feed_ended:
        problems["follows_nobody"] = (
            "has an account whose Following feed is empty, so it can take no more steps."
        )
    if session.hold and (mend := re.search(r"Mend `\S+` in the profile", session.hold.reason)):
        problems["profile"] = (
            f"has a phone that does not show what the profile describes. {mend[0]}, stop the "
            "run, and resume it with --profile FILE."
        )
    return problems


class Monitor:
    """A live run's status, notices and alerts. Any thread may call it."""

    def __init__(self, run: Path, manifest: Manifest, display: Display) -> None:
        self._run, self._campaign, self._display = run, manifest.campaign, display
        self._labs = {lab.name: lab for lab in manifest.labs}
        self._status, me = Status.before_anything(manifest), psutil.Process()
        self._status.owner = (me.pid, me.create_time())
        self._status.process_space, self._status.began_at = process_space(), time.time()
        self._live = hold_live(run, me.pid)
        self._phones = {phone.session_id: phone for phone in self._status.phones}
        for phone in self._status.phones:
            phone.state_since = time.time()
        # When each phone's present run of steps began, and at which step.
        self._running_since: dict[str, tuple[float, int]] = {}
        self._counted: set[str] = set()
        self._told: set[tuple[str, ...]] = set()
        self._judge_missed: Counter[str] = Counter()
        self._written, self._written_at = "", -math.inf
        self._alerts = Alerts(manifest, display.notice)
        self._status.alerts_missing = self._alerts.missing
        self._in_a_block = {name: set[str]() for name in self._labs}
        self._kept_back = {name: dict[tuple[str, str], Callable[[], None]]() for name in self._labs}
        self._lock = threading.RLock()

    def state_changed(self, session_id: str, session: SessionState, *, busy: bool) -> None:
        hold = session.hold
        state: PhoneState = "finished" if session.finished else "running" if busy else "parked"
        if hold:
            state = "retrying" if busy else "needs_person" if hold.needs_a_person else "resting"
        with self._lock:
            phone = self._phones[session_id]
            self._count(phone, session.steps)
            self._set_state(phone, state)
            self._set_hold(phone, hold)
            phone.unparked = session.unparked
            if hold and hold.kind == "rest":
                phone.battery_percent, phone.battery_celsius, phone.charging = session.battery
            self._kept_back[phone.lab][session_id, "report"] = partial(self._note, phone, session)
            self._catch_up(phone.lab)

    def _set_state(self, phone: PhoneStatus, state: PhoneState) -> None:
        if state != phone.state:
            phone.state, phone.state_since = state, time.time()
        if state == "running":
            self._in_a_block[phone.lab].add(phone.session_id)
            self._running_since.setdefault(phone.session_id, (time.monotonic(), phone.steps))
            return
        self._in_a_block[phone.lab].discard(phone.session_id)
        if state != "parked":
            self._running_since.pop(phone.session_id, None)

    def _set_hold(self, phone: PhoneStatus, hold: Hold | None) -> None:
        before = phone.cause
        phone.cause, phone.reason = (hold.kind, hold.reason) if hold else (None, None)
        phone.since, phone.files = (hold.since, hold.files) if hold else (None, [])
        phone.tried = hold is not None and (phone.tried or phone.state == "retrying")
        if hold and hold.kind != before:
            reason = without_arms(hold.reason, self._campaign, hold.kind)
            if hold.needs_a_person:
                self._alert(phone, hold.kind, f"needs a person: {reason}.")
            else:
                self._notify(phone, f"rests: {reason}.")
        elif before and not hold:
            self._notify(phone, "carries on.")

    def _catch_up(self, lab: str) -> None:
        if not self._in_a_block[lab]:
            kept_back, self._kept_back[lab] = self._kept_back[lab], {}
            for key in sorted(kept_back):
                kept_back[key]()

    def _note(self, phone: PhoneStatus, session: SessionState) -> None:
        """All that a session reports besides its state and its steps."""
        phone.battery_percent, phone.battery_celsius, phone.charging = session.battery
        phone.links_refused, phone.links_stopped = session.links_refused, session.links_stopped
        phone.frames_waiting, problems = session.frames_waiting, _problems(session)
        for cause in sorted(problems.keys() - phone.problems.keys()):
            if not any(p.lab == phone.lab and cause in p.problems for p in self._status.phones):
                self._alert_lab(phone.lab, cause, problems[cause])
        phone.problems = problems
        if phone.frames_waiting >= MOST_FRAMES and self._is_news("frames", phone.session_id):
            self._notify(
                phone,
                f"has {MOST_FRAMES} frames waiting for the models, which cannot keep up. Until "
                "there is room again, its posts are scored without their pictures.",
            )
        if session.links_stopped and self._is_news("links", phone.lab, str(phone.wave)):
            news = "has stopped copying links, in all arms: the platform keeps refusing them."
            self._alert_lab(
                phone.lab, LINKS_STOPPED, f"{news} Its posts are now scored without speech."
            )
        if session.unrecorded and self._is_news("unrecorded", phone.session_id):
            self._alert(
                phone,
                "unrecorded",
                f"was shown at least {session.unrecorded:,} items that this copy of the run lacks.",
            )
        if session.skip_only and not phone.skip_only:
            self._alert(
                phone,
                "skip_only",
                "ONLY SKIPS, whatever its arm: nobody has confirmed how ads and likes look in its "
                "version of the app. Run `feedaudit confirm` on a spare phone.",
            )
        if phone.app_versions and session.app_versions != phone.app_versions:
            change = " to ".join(session.app_versions[-2:])
            self._alert(phone, "app_changed", f"has had its app changed in mid-run, from {change}.")
        phone.skip_only, phone.app_versions = session.skip_only, session.app_versions

    def lab_waits(self, lab: str, reason: str | None, until: float | None) -> None:
        now = LabStatus(waits_for=reason, until=until if reason else None)
        with self._lock:
            before, self._status.labs[lab] = self._status.labs[lab], now
            for phone in self._status.phones if reason else ():
                if phone.lab == lab:
                    self._running_since.pop(phone.session_id, None)
        if reason is None or now == before:
            return
        news = wait_words(reason, self._labs[lab].active_hours().local(until) if until else None)
        if reason in LAB_NEEDS_A_PERSON:
            self._alert_lab(lab, reason, news)
        elif reason not in ("accounts", "paused"):
            self._display.notice(f"Lab '{lab}' {news}")

    def stopped(self, session_id: str, reason: str) -> None:
        with self._lock:
            phone = self._phones[session_id]
            self._set_state(phone, "stopped")
            phone.cause, phone.reason, phone.state_since = None, reason, time.time()
            self._alert(phone, "stopped", f"has stopped: {without_arms(reason, self._campaign)}")
            self._catch_up(phone.lab)

    def ends(self, ending: Literal["stopped", "failed"]) -> None:
        self._status.ending = ending

    def write(self, progress: Mapping[str, Progress], pool_waiting: int) -> None:
        with self._lock:
            for session_id, own in progress.items():
                self._follow(self._phones[session_id], own)
            for lab in self._labs:
                self._catch_up(lab)
            if any(p.state == "finished" and not p.finish_known for p in self._status.phones):
                with suppress(InputError):
                    note_finished(self._status.phones, read_orders(self._run))
            self._status.pool_waiting = pool_waiting
            live, age = self._status.owner is not None, time.monotonic() - self._written_at
            if live and age < _SOONEST_S:
                return
            text = self._status.model_dump_json(exclude={"written_at"})
            if live and age < HEARTBEAT_S and text == self._written:
                return
            self._status.written_at, self._written = time.time(), text
            self._written_at = time.monotonic()
            # Not a deep copy, which for a thousand phones would hold the lock for too long.
            phones, labs = [p.model_copy() for p in self._status.phones], dict(self._status.labs)
            status = self._status.model_copy(update={"phones": phones, "labs": labs})
        # On a full disk the phones must still be looked after.
        with suppress(OSError):
            write_status(self._run, status)

    def set_parked(self, session_id: str, parked: bool) -> None:
        with self._lock:
            phone = self._phones[session_id]
            phone.unparked = not parked and (phone.unparked or phone.state in _MAY_PLAY)

    def unparked(self) -> list[str]:
        return [phone.serial for phone in self._status.phones if phone.unparked]

    def close(self) -> None:
        self._status.owner, self._status.ending = None, self._status.ending or "failed"
        for waited_for in self._in_a_block.values():
            waited_for.clear()
        self.write({}, 0)
        self._live.close()
        Path(self._live.name).unlink(missing_ok=True)
        self._alerts.close()

    def _follow(self, phone: PhoneStatus, own: Progress) -> None:
        """Take in what the collector knows, which is news in the middle of a block."""
        phone.late, stepped = own.late, own.steps > phone.steps
        self._note_judged(phone, own.judged)
        self._count(phone, own.steps)
        if own.finished:
            # It is still in its block until its session has reported.
            phone.state = "finished"
        elif stepped and phone.state == "retrying":
            self._set_state(phone, "running")
            self._set_hold(phone, None)
        if own.lateness:
            note = partial(self._note_late, phone, own.lateness)
            self._kept_back[phone.lab][phone.session_id, "late"] = note

    def _count(self, phone: PhoneStatus, steps: int) -> None:
        if steps > phone.steps and phone.session_id in self._counted:
            phone.last_step_at, now = time.time(), time.monotonic()
            began, first = self._running_since.get(phone.session_id, (now, steps))
            if steps > first:
                phone.seconds_left = (
                    (self._campaign.steps - steps) * (now - began) / (steps - first)
                )
        phone.steps = max(phone.steps, steps)
        phone.seconds_left = None if phone.state == "finished" else phone.seconds_left
        self._counted.add(phone.session_id)

    def _note_judged(self, phone: PhoneStatus, judged: dict[str, int]) -> None:
        """Call before `_count`. An alert goes out each time that the judge falls silent."""
        new, phone.judged = Counter(judged) - Counter(phone.judged), judged
        if not new or phone.session_id not in self._counted:
            return
        missed, before = new["late"] + new["failed"], self._judge_missed[phone.lab]
        self._judge_missed[phone.lab] = now = before + missed if missed == new.total() else 0
        if before < _JUDGE_MISSES <= now:
            news = f"has had no reply from the judge in time for {now} posts in a row. Until it "
            self._alert_lab(phone.lab, "judge", f"{news}does, the models' own scores steer.")

    def _note_late(self, phone: PhoneStatus, times: LookTimes) -> None:
        phone.late_cause, phone.late_reason = times.cause, times.explain()
        phone.look_s_needed = times.look_s
        if self._is_news("late", phone.lab, times.cause):
            self._notify(phone, f"skipped a late item: {times.explain()}.")

    def _is_news(self, *subject: str) -> bool:
        told = subject in self._told
        self._told.add(subject)
        return not told

    def _notify(self, phone: PhoneStatus, news: str) -> str:
        text = f"Phone {phone.serial} (account {phone.account}, lab '{phone.lab}') {news}"
        self._display.notice(text)
        return text

    def _alert(self, phone: PhoneStatus, cause: str, news: str) -> None:
        facts = phone.model_dump(include={"serial", "account", "files"})
        self._alerts.send(phone.lab, cause, self._notify(phone, news), **facts)

    def _alert_lab(self, lab: str, cause: str, news: str) -> None:
        self._display.notice(text := f"Lab '{lab}' {news}")
        self._alerts.send(lab, cause, text)
