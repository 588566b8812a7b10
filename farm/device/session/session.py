"""One account's part in a run, block by block, through whatever its phone puts in the way."""

import threading
from contextlib import suppress
from functools import partial
from pathlib import Path

from farm.base.errors import FeedauditError
from farm.base.host import Memo
from farm.base.inputs.versioned import FORMAT
from farm.config.campaign import BLOCK_STEPS, Campaign
from farm.config.items import LINKS_STOPPED
from farm.config.plan import Assignment
from farm.device.phones.adb import PhoneError
from farm.device.phones.capture import Recorder
from farm.device.phones.driver import Phone
from farm.device.phones.links import LinkReader
from farm.device.session.agent import Agent
from farm.device.session.app_ui import AppUI, FollowsNobodyError, Position, StoppedError
from farm.device.session.caps import Allowance
from farm.device.session.clock import Clock
from farm.device.session.health import Health
from farm.device.session.holds import Holds
from farm.device.session.journal import CollectorClient, Observer, SessionJournal
from farm.device.session.link_refusals import LinkRefusals
from farm.device.session.messages import Round, SessionState, Site
from farm.device.session.navigation import check_handle, open_on_the_feed, set_up
from farm.device.session.scoring import Models, Readings, StepScorer
from farm.device.session.search import Searcher, SearchHistory
from farm.device.session.stepper import Stepper
from farm.store.folder import RunFolder
from farm.store.pathway import Step
from farm.store.records import Identity, checked

_LATE_IN_A_ROW = 3
_STALE_S = 120
_LAST_FRAMES_S = 0.5


class Session:
    """One account's run on one phone. Only `halt` may be called while another method runs."""

    def __init__(
        self,
        campaign: Campaign,
        assignment: Assignment,
        site: Site,
        *,
        phone: Phone,
        clock: Clock,
        models: Models,
        links: LinkReader,
        recorder: Recorder,
        collector: CollectorClient,
    ) -> None:
        self._campaign, self._site, self._phone, self._clock = campaign, site, phone, clock
        self._agent, arm = Agent(campaign, assignment, phone.profile), campaign.arms[assignment.arm]
        whose = assignment.handle or assignment.serial
        memo = Memo(site.state / "use", campaign.app, whose) if site.state else None
        self._allowance = Allowance(campaign, memo, site.run_id)
        self._health = Health(phone, site.state, assignment)
        self._position, self._refusals, searches = Position(), LinkRefusals(), SearchHistory()
        self._turn = self._halted = self._halted_at_once = -1
        self._stop, self._turn_lock = threading.Event(), threading.Lock()
        observers: dict[str, Observer] = {
            "agent": self._agent,
            "allowance": self._allowance,
            "health": self._health,
            "position": self._position,
            "link_refusals": self._refusals,
        }
        if arm.queries:
            observers["searches"] = searches
        journal = self._journal = SessionJournal(
            site.folder.spool(assignment.session_id), clock, collector, observers
        )
        self._pathway = journal.pathway
        clock.carry_on_from(self._position.last_time or 0)
        self._agent.restore()
        ui = self._ui = AppUI(phone, clock, journal, site.folder, arm.feed)
        self._holds = Holds(ui, self._position, self._allowance, assignment.handle)
        self._readings = Readings(models, links, site.folder, assignment.session_id)
        self._readings.remove_leftovers(self._pathway.unfinished)
        self._scoring = StepScorer(campaign, ui, models, self._readings)
        self._searcher = Searcher(self._agent, searches, ui)
        self._stepper = Stepper(
            campaign,
            ui,
            self._agent,
            self._health,
            recorder,
            self._refusals,
            self._scoring,
            self._searcher,
        )
        self._restarted_after = self._position.last_time
        self._session_id, self._unrecorded = assignment.session_id, 0
        # The host's own count of a real account's items, by which a stale copy of the run shows.
        self._count = site.state and Memo(site.state / "items", site.run_id, self._session_id)
        if not self._pathway.has_begun:
            head = {"type": "session", "format": FORMAT, "scores_ads": True}
            identity = assignment.model_dump(include=set(Identity.__annotations__))
            journal.write(checked(head | {"simulated": site.simulated} | identity))

    def start(self) -> SessionState:
        """Park the phone. One that does not answer is tried again later."""
        if not self._pathway.finished:
            # Before anything is written, since a full disk brings us here again and again.
            self._site.check_disk()
            self._note_unrecorded()
            self._journal.ship_all()
            with suppress(PhoneError):
                self._holds.park_unattended()
            if self._restarted_after and (seconds := self._clock.now() - self._restarted_after):
                self._journal.write({"type": "event", "kind": "restart", "seconds": seconds})
            self._restarted_after = None
        self._holds.try_again()
        self._journal.ship_all()
        return self.state()

    def state(self) -> SessionState:
        self._align_clock()
        now = max(self._clock.now(), self._holds.hold.retry_at if self._holds.hold else 0)
        ready_at, waits_for = self._earliest(now)
        block = self._position.block
        return SessionState(
            steps=self._pathway.steps_done,
            finished=self._pathway.finished,
            round=Round(block["round"], block["start"], block["news"]) if block else None,
            mid_block=block is not None and self._has_steps_before(block["until"]),
            ready_at=ready_at,
            waits_for=waits_for,
            hold=self._holds.hold,
            unrecorded=self._unrecorded,
            fell_behind=self._stepper.late >= _LATE_IN_A_ROW,
            frames_waiting=self._scoring.frames_waiting,
            lateness=None if self._awaits_scores() else self._pathway.lateness,
            identified=self._holds.identified,
            unparked=self._holds.unparked,
            skip_only=self._health.skip_only,
            taps_fail=self._health.taps_fail,
            feed_ended=self._pathway.feed_ended,
            app_versions=list(self._pathway.app_versions),
            battery=self._health.battery,
            links_refused=self._refusals.count,
            links_stopped=self._refusals.stopped,
            report=self._agent.report()
            | (self._refusals.report() if self._campaign.media == "link" else {}),
        )

    def identify(self) -> SessionState:
        """Before the first block, see that the right account is signed in."""

        def attempt() -> None:
            self._check_up()
            self._identify()

        self._holds.retry(attempt, threading.Event())
        self._journal.ship_all()
        return self.state()

    def try_again(self) -> SessionState:
        """See at once whether a hold is over, since the next block may be hours away."""

        def attempt() -> None:
            self._check_up()
            self._identify()
            with suppress(FollowsNobodyError):
                self._holds.look_again(self._open_feed)
            self._holds.release()

        if self.start().hold:
            self._holds.retry(attempt, threading.Event(), back_off_s=())
            self._journal.ship_all()
        return self.state()

    def advance(self, round: Round, turn: int) -> SessionState:
        """Take a block's steps, park, and deliver their scores and records.

        It stops early if scores keep arriving late and on `halt(turn)`. Asked
        for the same round again, it takes only the steps that are left of it.
        """
        stop = self._signal_for(turn)
        self._stepper.late = 0
        try:
            self._scoring.drain(stop)
            self._align_clock()
            block = self._position.block
            until = block["until"] if block and block["round"] == round.number else self._until()
            if self._has_steps_before(until):
                # Waiting for scores can outlast the hours in which the round was planned.
                # In real time the lab has already waited for the start, whatever a clock says now.
                now, real_time = self._clock.now(), self._clock.patience(0) is not None
                start = now if real_time or now - round.start > _STALE_S else round.start
                self._clock.sleep_until(self._earliest(start)[0], stop)
                with suppress(StoppedError):
                    self._holds.retry(partial(self._take_block, round, until, stop), stop)
            if self._stepper.late < _LATE_IN_A_ROW:
                self._scoring.drain(stop)
            else:
                # Just long enough to tell whether reading or scoring is the slower.
                times = filter(None, map(Step.lateness, self._pathway.unfinished.values()))
                self._scoring.drain(stop, within_s=max((t.read_s for t in times), default=0))
            more = self._has_steps_before(self._until())
            if not more and self._pathway.unfinished:
                # Only frames are left. A short wait in each round holds up no other account.
                stop.wait(_LAST_FRAMES_S)
                self._scoring.collect()
            over = not (more or self._pathway.unfinished)
            if over and not self._pathway.finished:
                self._journal.write({"type": "finished"})
            self._journal.save_snapshot()
            return self.state()
        finally:
            self._journal.ship_all()

    def attend(self) -> SessionState:
        self._holds.attend()
        self._scoring.collect()
        self._journal.ship_all()
        return self.state()

    def withdraw(self) -> SessionState:
        """Give the account up, keeping every step that it has taken."""
        if step := self._pathway.on_screen:
            self._stepper.leave(step, seen_to_go=False)
        self._scoring.give_up_frames()
        if not (self._pathway.finished or self._pathway.withdrawn):
            self._journal.note("withdrawn")
        self._holds.hold = None
        self._journal.ship_all()
        return self.state()

    def halt(self, turn: int, *, at_once: bool = False) -> None:
        """Park after the step on screen or, `at_once`, in the middle of it if it is a long one."""
        with self._turn_lock:
            if at_once:
                self._halted_at_once = max(self._halted_at_once, turn)
            self._halted = max(self._halted, turn)
            self._pass_on_halts()

    def close(self) -> None:
        self._readings.close()
        self._phone.close()
        self._journal.close()

    def _note_unrecorded(self) -> None:
        """Note any items that this copy of the run lacks. Refuse to go on if another has them."""
        pathway, counted = self._pathway, self._count.read() if self._count else {}
        missing = int(counted.get("items", 0)) - pathway.steps_done - bool(pathway.on_screen)
        if missing <= 0:
            return
        other = RunFolder(Path(counted["folder"]))
        theirs, ours = other.spool(self._session_id), self._site.folder.spool(self._session_id)
        if theirs.exists() and theirs.stat().st_size > ours.stat().st_size:
            raise FeedauditError(
                f"this is an older copy of the run. Its accounts have since been shown items that "
                f"only {other.path} holds, so resume that one."
            )
        self._unrecorded = missing
        self._journal.write({"type": "parked", "blind": True})
        self._journal.note("unrecorded", f"at least {missing} items")
        self._journal.sync()
        self._remember_count()

    def _remember_count(self) -> None:
        if self._count:
            folder = str(self._site.folder.path)
            self._count.write({"items": self._pathway.steps_done, "folder": folder})

    def _signal_for(self, turn: int) -> threading.Event:
        with self._turn_lock:
            self._turn, self._stop = turn, threading.Event()
            self._ui.stop_now.clear()
            self._pass_on_halts()
            return self._stop

    def _pass_on_halts(self) -> None:
        if self._turn <= self._halted:
            self._stop.set()
        if 0 <= self._turn <= self._halted_at_once:
            self._ui.stop_now.set()

    def _align_clock(self) -> None:
        # A late score is still being timed, and so is a post that may be playing.
        if not (self._awaits_scores() or self._holds.unparked):
            self._holds.move(self._journal.align_clock())

    def _awaits_scores(self) -> bool:
        return any(step.lateness() for step in self._pathway.unfinished.values())

    def _until(self) -> int:
        return (self._pathway.steps_done // BLOCK_STEPS + 1) * BLOCK_STEPS

    def _has_steps_before(self, until: int) -> bool:
        pathway = self._pathway
        more = pathway.on_screen is not None or self._agent.phase is not None
        return more and not pathway.feed_ended and pathway.steps_done < until

    def _steps_to_take(self) -> int:
        return min(self._until(), self._campaign.steps) - self._pathway.steps_done

    def _earliest(self, at: float) -> tuple[float, str | None]:
        if not self._has_steps_before(self._until()):
            return at, None
        steps = self._steps_to_take()
        with_room = max(at, self._allowance.room_at(steps))
        start = self._site.hours.earliest(with_room, lasting_s=steps * self._campaign.watch_s)
        return start, "caps" if with_room > at else "hours" if start > at else None

    def _check_up(self) -> None:
        self._site.check_disk()
        hold = self._holds.hold
        resting = hold is not None and hold.kind == "rest"
        self._health.check(
            self._journal, resting=resting, listens=self._campaign.media == "capture"
        )

    def _identify(self) -> None:
        if not self._holds.identified:
            with self._holds.then_park(blind=True):
                open_on_the_feed(self._ui)
                check_handle(self._ui, self._holds.handle)
            self._holds.identified = True
            self._holds.release()

    def _take_block(self, round: Round, until: int, stop: threading.Event) -> None:
        self._check_up()
        if self._position.block is None or self._position.block["round"] != round.number:
            self._journal.write(
                {
                    "type": "block",
                    "round": round.number,
                    "start": round.start,
                    "news": round.news,
                    "until": until,
                }
            )
        if self._refusals.must_stop:
            self._journal.note(LINKS_STOPPED)
        self._identify()
        self._allowance.remember(self._clock.now(), about_to_take=self._steps_to_take())
        with self._holds.then_park():
            try:
                self._open_feed()
                self._take_steps(until, stop)
            except FollowsNobodyError:
                if self._pathway.on_screen:
                    self._stepper.leave(self._pathway.on_screen)
                self._journal.note("follows_nobody")
        self._journal.write({"type": "checkpoint", "policy": self._agent.policy.state()})

    def _open_feed(self) -> None:
        ui = self._ui
        if self._campaign.media == "link":
            self._stepper.gestures.note_clipboard()
        # A set-up in doubt is made again: with no step taken yet, it can undo nothing.
        if undone := [name for name in self._campaign.set_up if name not in self._pathway.set_up]:
            open_on_the_feed(ui)
            for name in undone:
                ui.find_feed(feed="for_you")
                set_up(ui, name)
            ui.find_feed()
            ui.came_up(timed=False)
        elif self._searcher.under_way:
            self._searcher.reopen()
        else:
            ui.open_feed(self._position)

    def _take_steps(self, until: int, stop: threading.Event) -> None:
        while self._has_steps_before(until) and self._stepper.late < _LATE_IN_A_ROW:
            self._stepper.take()
            self._remember_count()
            self._holds.release()
            self._scoring.collect()
            self._journal.ship()
            if stop.is_set():
                break
