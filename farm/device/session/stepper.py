"""One step: look, score, decide, act, confirm, swipe."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from classifiers.recipe import Scores
from farm.base import files
from farm.config.campaign import Campaign
from farm.config.items import POSTS
from farm.device.phones.capture import NoFrameError, Recorder, frame_of, listen
from farm.device.phones.markers import may_engage, permitted
from farm.device.session.agent import Agent
from farm.device.session.app_ui import AppUI, BlockedError, whole_screen
from farm.device.session.gestures import Gestures, ItemGoneError, StuckError, shows
from farm.device.session.health import Health
from farm.device.session.link_refusals import LinkRefusals
from farm.device.session.scoring import MOST_FRAMES, StepScorer
from farm.device.session.search import Searcher
from farm.store.folder import PICTURE
from farm.store.pathway import Step, scoring_time
from farm.store.records import Evidence, Left

# Of what is left of a look. The rest is for storing the picture.
_SCREENSHOT_SHARE = 0.9
# The link or the sound is taken after the picture, and within the same look.
_SCREENSHOT_BEFORE_SOUND_S = 2.0
# For deciding and for the journal, once a judge has been waited for in vain.
_DECIDING_S = 0.05


@dataclass
class Stepper:
    """The taking of one step after another.

    Every part of a step is left out if the journal already has it, so a new process carries on from
    wherever the last one stopped. `late` counts the late scores in a row.
    """

    campaign: Campaign
    ui: AppUI
    agent: Agent
    health: Health
    recorder: Recorder
    refusals: LinkRefusals
    scoring: StepScorer
    searcher: Searcher
    late: int = 0

    def __post_init__(self) -> None:
        self.clock, self.journal, self.gestures = self.ui.clock, self.ui.journal, Gestures(self.ui)

    def take(self) -> None:
        step = self.journal.pathway.on_screen or self._see()
        if shows(self.ui.screen, step):
            with suppress(ItemGoneError):
                self._handle(step)
                self._leave_as_timed(step)
                return
        self.leave(step)

    def leave(self, step: Step, *, seen_to_go: bool = True) -> None:
        self.journal.write(self._left(step, seen_to_go=seen_to_go))

    def _leave_as_timed(self, step: Step) -> None:
        """After our own swipe, whose end both ends this viewing and begins the next."""
        ui, left = self.ui, self._left(step, seen_to_go=True)
        if step.timed:
            left["dwell_s"] = step.on_screen_s(ui.shown_at)
        if ui.timed and ui.screen.item:
            left["next"] = {"fingerprint": ui.screen.item.fingerprint, "shown": ui.shown_at}
        self.journal.write(left)

    def _left(self, step: Step, *, seen_to_go: bool) -> Left:
        swiped = seen_to_go and step.swipe is not None and not step.lost_sight
        if step.taps.get("not_interested", "untried") is None:
            self.gestures.settle(step, "not_interested", swiped or None)
        return {"type": "left", "step": step.number, "swiped": swiped}

    def _see(self) -> Step:
        ui, number = self.ui, self.journal.pathway.steps_done
        self.health.expect_sound()
        self.searcher.prepare()
        item = ui.item
        if not self.health.expect_readable(item):
            reason = "no caption has been read for many items, so its profile may be out of date"
            raise BlockedError("unreadable", reason, ui.screen)
        # In every arm, so that a hold does not tell them apart.
        if any(arm.needs_bookmarks for arm in self.campaign.arms.values()):
            self.health.check_bookmark_button(ui.screen)
        self.journal.write(
            {
                "type": "seen",
                "step": number,
                "phase": self.agent.phase,
                "shown": ui.shown_at,
                "timed": ui.timed,
                "dump_s": ui.look_s,
                "kind": item.kind,
                "author": item.author,
                "caption": item.caption,
                "truncated": item.truncated,
                "sound": item.sound,
                "counts": item.counts,
                "duration_s": item.duration_s,
                "fingerprint": item.fingerprint,
                "played_s": ui.played_s,
                "query": self.searcher.shown,
                "disclosure": item.disclosure,
            }
        )
        return self.journal.pathway.unfinished[number]

    def _handle(self, step: Step) -> None:
        post = step.seen["kind"] in POSTS
        if post:
            self.scoring.ask_caption(step)
        # Before any tap, so that no picture gives away an account's arm.
        if not step.taps:
            self._photograph(step, post=post)
        if query := step.seen.get("query"):
            self._handle_result(step, query)
            return
        if post:
            self._handle_post(step)
        elif step.intent is None:
            self.journal.write(self.agent.decide(step.number, Scores(), None))
        to_dismiss = "not_interested" in step.actions and not step.taps.get("not_interested")
        if not (to_dismiss and self.gestures.dismiss(step)):
            self.gestures.swipe_away(step)

    def _handle_result(self, step: Step, query: str) -> None:
        """A result is watched whatever its scores, and nothing on it is ever tapped."""
        post = step.seen["kind"] in POSTS
        if post and self.campaign.media == "capture" and step.capture is None:
            self._listen(step)
        if step.intent is None:
            intent = self.agent.decide(step.number, Scores(), None)
            markers = self.health.markers(self.journal, self.ui.language)
            if "watch" in permitted(self.ui.screen.actions(), markers):
                intent["actions"] = ["watch"]
            self.journal.write(intent)
        if post:
            self._keep_on_screen(step, self.campaign.look_s)
        self._watch(step)
        if self.searcher.due == query:
            try:
                self.gestures.swipe_away(step)
                return
            except StuckError:
                self.searcher.note(query, "ended")
        self.gestures.back_out(step)

    def _handle_post(self, step: Step) -> None:
        campaign, gestures = self.campaign, self.gestures
        markers = self.health.markers(self.journal, self.ui.language)
        if campaign.media == "link" and step.link is None:
            if why_not := self._reason_not_to_copy(step, markers):
                self.journal.write(
                    {"type": "link", "step": step.number, "url": None, "why_not": why_not}
                )
            else:
                gestures.copy_link(step)
        if campaign.media == "capture" and step.capture is None:
            self._listen(step)
        self.scoring.readings.of(step, campaign.read_senses)
        if step.intent is None:
            self._decide(step, markers)
        self._keep_on_screen(step, campaign.look_s)
        for action in step.actions:
            if step.taps.get(action) is not None:
                continue
            if action == "repost":
                gestures.repost(step)
            elif action in ("like", "bookmark"):
                gestures.toggle(step, action)
        self._watch(step)

    def _watch(self, step: Step) -> None:
        if "watch" in step.actions:
            # The look before the swipe is part of the watch.
            self._keep_on_screen(step, self.campaign.watch_s - self.ui.look_s)
            self.gestures.return_to(step)
            self._keep_on_screen(step, self.campaign.watch_s)

    def _photograph(self, step: Step, *, post: bool) -> None:
        """One screenshot gives the evidence, the kept picture and the frame that models read."""
        campaign, screenshot = self.campaign, cache(partial(self._screenshot, step))
        picture = post and campaign.keep_pictures
        if (picture or campaign.evidence) and step.evidence is None:
            record: Evidence = {"type": "evidence", "step": step.number, "files": {}}
            contents = whole_screen(self.ui.screen, screenshot()) if campaign.evidence else {}
            if picture:
                try:
                    contents[PICTURE] = self._frame(screenshot(), small=True)
                except NoFrameError as reason:
                    record["no_picture"] = str(reason)
            record["files"] = self.ui.store(self._evidence(step, ""), contents)
            self.journal.write(record)
        if post and campaign.frame_senses and step.frame is None:
            self._take_frame(step, screenshot)

    def _take_frame(self, step: Step, screenshot: Callable[[], bytes | None]) -> None:
        error = None
        try:
            if self.scoring.frames_waiting >= MOST_FRAMES:
                raise NoFrameError("too many frames were waiting for the models")
            frame = self._frame(screenshot(), small=False)
            files.write_bytes(self.scoring.readings.file(step.number, "frame"), frame)
        except NoFrameError as reason:
            error = str(reason)
        self.journal.write({"type": "frame", "step": step.number, "error": error})
        self.scoring.readings.of(step, self.campaign.frame_senses)

    def _frame(self, screenshot: bytes | None, *, small: bool) -> bytes:
        if screenshot is None:
            raise NoFrameError("the screenshot failed")
        return frame_of(screenshot, self.ui.screen.dump, self.ui.phone.profile.picture, small=small)

    def _evidence(self, step: Step, suffix: str) -> Path:
        return self.ui.folder.evidence(self.journal.session_id, step.number, suffix)

    def _screenshot(self, step: Step) -> bytes | None:
        """One that is only for the kept picture is given up before the look ends."""
        campaign = self.campaign
        # An earlier process kept this one, and what is scored must be what is kept.
        if step.evidence and (kept := self._evidence(step, ".jpg")).is_file():
            return kept.read_bytes()
        left_s = self.clock.patience(self._end_of_look(step, self.clock.now()))
        if left_s is None or campaign.evidence or campaign.frame_senses:
            return self.ui.screenshot()
        if left_s == 0:
            raise NoFrameError("reading the screen took the whole look")
        most_s = math.inf if campaign.media == "none" else _SCREENSHOT_BEFORE_SOUND_S
        return self.ui.screenshot(min(_SCREENSHOT_SHARE * left_s, most_s))

    def _end_of_look(self, step: Step, now: float) -> float:
        look_s, read_s = self.campaign.look_s, now - self.ui.readable_at
        # An interruption has used up the look, so a step that is taken up again gets a new one.
        return now + (look_s if step.interrupted else scoring_time(look_s, read_s))

    def _reason_not_to_copy(self, step: Step, markers: list[str]) -> str | None:
        """A copy takes taps, and may count as a share."""
        if not may_engage(markers):
            return "the markers are unconfirmed"
        if step.seen.get("disclosure"):
            return "the post is paid for"
        return "the lab has stopped copying links" if self.refusals.stopped else None

    def _listen(self, step: Step) -> None:
        file = self.scoring.readings.file(step.number, "sound")
        files.make_folder(file.parent)
        if error := listen(self.ui.phone, self.recorder, self.campaign.capture_s, file):
            file.unlink(missing_ok=True)
        else:
            file.chmod(files.folder_mode(file.parent) & 0o666)
        self.health.heard(error)
        self.journal.write({"type": "capture", "step": step.number, "error": error})

    def _decide(self, step: Step, markers: list[str]) -> None:
        now = self.clock.now()
        read_s = now - self.ui.readable_at
        decision = self.scoring.for_decision(step, deadline := self._end_of_look(step, now))
        if decision is None:
            self.late += 1
            intent = self.agent.decide(step.number, Scores(), None, late=True)
        else:
            self.late = 0
            scores, senses = decision
            agent, available, judged = self.agent, permitted(self._offered(), markers), None
            if agent.topic and agent.is_candidate(agent.topic_score(scores), scores.sentiment):
                # Never past the look, or a candidate would be watched for longer than other posts.
                until = self.campaign.look_s - step.on_screen_s(0)
                until = deadline if step.interrupted else min(deadline, until)
                judged = self.scoring.ask_judge(step, agent.topic, senses, until - _DECIDING_S)
            intent = agent.decide(step.number, scores, available, judged=judged)
            if self.campaign.awaited_frames:
                intent["senses"] = senses
        intent["read_s"], intent["score_s"] = read_s, self.clock.now() - now
        self.journal.write(intent)

    def _offered(self) -> list[str]:
        offered = self.ui.screen.actions()
        if self.campaign.allow_reposts and "share" in self.ui.screen.buttons:
            offered.append("repost")
        return offered

    def _keep_on_screen(self, step: Step, seconds: float) -> None:
        """Leave the item on screen until it has been there for `seconds`."""
        self.journal.sync()
        # The moment at which `on_screen_s`, which rises with the clock, comes to `seconds`.
        self.ui.wait_until(seconds - step.on_screen_s(0))
