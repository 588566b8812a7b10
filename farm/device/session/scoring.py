"""Getting a step's scores, to decide on and to keep, and the readings that they are made from."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Protocol

from classifiers import MediaError
from classifiers.judge.prompt import ShownPost
from classifiers.recipe import Scores
from classifiers.senses import CAPTION, SCREEN_TEXT, SENSES, SPEECH, Capture, Post, Sense
from farm.base.errors import SetAsideError
from farm.config.campaign import BLOCK_STEPS, Campaign
from farm.config.items import HIDDEN, NOT_COPIED, POSTS
from farm.device.phones.links import LinkReader, UnavailableError
from farm.device.session.app_ui import AppUI
from farm.store.folder import RunFolder
from farm.store.masking import Masking
from farm.store.pathway import Step
from farm.store.records import Scored

MOST_FRAMES = 200
"""How many of a session's frames may wait on disk for their scores. No more are taken."""

DecisionScores = tuple[Scores, list[str]]
"""The scores to act on, and the senses that they come from."""

_SUFFIXES: dict[Capture, str] = {"sound": ".wav", "frame": ".jpg"}
_LOST: dict[Capture, str] = {"sound": "the recording was lost", "frame": "the frame was lost"}
# How many of one session's files each sense has in the pool, and in memory, at a time.
_AT_ONCE: dict[Capture, int] = {"sound": 2, "frame": 4}


class Models(Protocol):
    """What a session asks of the model pool."""

    def score(self, post: Post, *, urgent: bool) -> Future[Scores]: ...

    def read(self, sense: str, media: bytes) -> Future[str]: ...

    def judge(self, topic: str, content: ShownPost, sources: list[str]) -> Future[str]: ...


@dataclass(frozen=True)
class Reading:
    """What a sense made of one post, or why it could not. A link also tells the last two."""

    value: str | None = None
    error: str | None = None
    item_id: str | None = None
    full_caption: str | None = None


_Captured = tuple[Reading, bytes | None]
"""What is known of a post before any model reads it, and its media if it has any."""


class Readings:
    """A session's readings that are under way, and the files that they are made from.

    Each sense has threads of its own, so a slow one holds up neither the phone nor another.
    """

    def __init__(
        self, models: Models, links: LinkReader, folder: RunFolder, session_id: str
    ) -> None:
        self._models, self._links = models, links
        self._folder, self._session_id = folder, session_id
        self._threads = {s: ThreadPoolExecutor(_AT_ONCE[s.captures]) for s in SENSES.values()}
        self._begun: dict[tuple[int, Sense], Future[Reading]] = {}

    def file(self, step: int, capture: Capture) -> Path:
        return self._folder.captured(self._session_id, step, _SUFFIXES[capture])

    def of(self, step: Step, senses: Sequence[Sense]) -> dict[Sense, Future[Reading]]:
        """Begin those not yet begun. Ask only once what they read has been taken or given up."""
        download = _once(partial(self._download, step))
        for sense in senses:
            if (step.number, sense) not in self._begun:
                self._begun[step.number, sense] = self._begin(step, sense, download)
        return {sense: self._begun[step.number, sense] for sense in senses}

    def give_up(self, step: Step, senses: Sequence[Sense]) -> None:
        for sense, reading in self.of(step, senses).items():
            if not reading.done():
                reading.cancel()
                self._begun[step.number, sense] = _failed("the account was withdrawn")

    def forget(self, step: Step) -> None:
        """Once the step's final scores are on disk."""
        for sense in SENSES.values():
            self._begun.pop((step.number, sense), None)
        if step.capture or step.frame:
            for capture in _SUFFIXES:
                self.file(step.number, capture).unlink(missing_ok=True)

    def remove_leftovers(self, unfinished: Iterable[int]) -> None:
        """Delete the files of finished steps, which a crash can leave behind."""
        needed = {self.file(step, capture) for step in unfinished for capture in _SUFFIXES}
        for file in set(self._folder.all_captured(self._session_id)) - needed:
            file.unlink()

    def close(self) -> None:
        for threads in self._threads.values():
            threads.shutdown(wait=False, cancel_futures=True)
        self._links.close()

    def _begin(
        self, step: Step, sense: Sense, download: Callable[[], _Captured]
    ) -> Future[Reading]:
        if sense.captures == "sound" and step.capture is None:
            return self._threads[sense].submit(self._read, sense, download)
        taken = step.frame if sense.captures == "frame" else step.capture
        # Answered here, so that a post with nothing to read does not queue behind the others.
        if error := taken["error"] if taken else "the post left before its screenshot":
            return _failed(error)
        stored = partial(self._stored, step, sense.captures)
        return self._threads[sense].submit(self._read, sense, stored)

    def _read(self, sense: Sense, capture: Callable[[], _Captured]) -> Reading:
        reading, media = capture()
        try:
            value = None if media is None else self._models.read(sense.name, media).result()
        except (MediaError, SetAsideError) as error:
            return replace(reading, error=str(error))
        if value == "" and sense.empty_means:
            return replace(reading, error=sense.empty_means)
        return replace(reading, value=value)

    def _stored(self, step: Step, capture: Capture) -> _Captured:
        try:
            return Reading(), self.file(step.number, capture).read_bytes()
        except FileNotFoundError:
            return Reading(error=_LOST[capture]), None

    def _download(self, step: Step) -> _Captured:
        reading = Reading()
        if step.link is None:
            return reading, None
        try:
            if why_not := step.link.get("why_not"):
                raise UnavailableError(f"{NOT_COPIED}: {why_not}")
            if not step.link["url"]:
                raise UnavailableError("no link was copied")
            post = self._links.post(step.link["url"])
            if post.hidden and not (post.item_id and post.caption):
                raise UnavailableError(HIDDEN)
            # The clipboard may still have held the link of an earlier post.
            if not post.begins_like(step.seen["caption"]):
                raise UnavailableError("the link leads to a post with another caption")
            reading = Reading(item_id=post.item_id, full_caption=post.caption)
            return reading, self._links.media(post)
        except UnavailableError as error:
            return replace(reading, error=str(error)), None


def _once(download: Callable[[], _Captured]) -> Callable[[], _Captured]:
    """So that the platform is asked once for a post, however many senses listen to it."""
    lock, cached = threading.Lock(), cache(download)

    def shared() -> _Captured:
        with lock:
            return cached()

    return shared


def _failed(error: str) -> Future[Reading]:
    reading: Future[Reading] = Future()
    reading.set_result(Reading(error=error))
    return reading


@dataclass
class _Requests:
    """One step's requests for scores, by what was sent. A phone has waited for the `urgent`.

    `late_s` is how long an answer took in the end, after the phone had stopped waiting for it.
    """

    scores: dict[Post, Future[Scores]] = field(default_factory=dict)
    urgent: list[Future[Scores]] = field(default_factory=list)
    late_s: float | None = None


class StepScorer:
    """A session's requests for scores, from a step's look to its `scored` record.

    In real time a phone waits for captions and speech, and never for frames. Those are scored as
    the pool gets to them. In virtual time waiting costs nothing, so no frame is left behind.
    """

    def __init__(self, campaign: Campaign, ui: AppUI, models: Models, readings: Readings) -> None:
        self._campaign, self._journal, self._clock = campaign, ui.journal, ui.clock
        self._models, self.readings, self._stop_if_told = models, readings, ui.stop_if_told
        self._requests: dict[int, _Requests] = {}
        self._frames_may_lag = ui.clock.patience(0) is not None

    @property
    def frames_waiting(self) -> int:
        return sum(map(_has_frame, self._journal.pathway.unfinished.values()))

    def ask_caption(self, step: Step) -> None:
        self._ask(step, {}, urgent=True)

    def for_decision(self, step: Step, deadline: float) -> DecisionScores | None:
        """None if the scores are late. A frame that is late is only left out."""
        campaign = self._campaign
        senses = [SPEECH] if SPEECH.name in campaign.wait_for else []
        decision = self._by_deadline(step, senses, deadline, urgent=True)
        for sense in campaign.awaited_frames if decision else ():
            senses.append(sense)
            # Not urgent, or one phone's frame could make another phone's caption late.
            if (fuller := self._by_deadline(step, senses, deadline, urgent=False)) is None:
                break
            decision = decision if fuller[0] == Scores() else fuller
        return decision

    def ask_judge(self, step: Step, topic: str, senses: list[str], deadline: float) -> str:
        """What the judge says of the texts that these senses gave, or why it says nothing."""
        read = [sense for sense in (SPEECH, SCREEN_TEXT) if sense.name in senses]
        readings = {s: reading.result() for s, reading in self.readings.of(step, read).items()}
        texts = {"caption": _post(step, readings).caption}
        texts |= {sense.column: reading.value for sense, reading in readings.items()}
        # No picture and no sound's title goes with them: either may show the creator's name.
        mask = partial(Masking(None).text, author=step.seen["author"], sound=step.seen["sound"])
        blind = ShownPost({name: mask(text) for name, text in texts.items() if text})
        said = self._models.judge(topic, blind, [text for text in texts.values() if text])
        if not self._arrive(step, [said], None, deadline):
            return "late"
        return "failed" if said.exception() else said.result()

    def collect(self) -> list[Future[Any]]:
        """Journal the final scores that have arrived. Return what the next block must wait for.

        Steps that an earlier process left unscored are queued again here.
        """
        awaited: list[Future[Any]] = []
        room = BLOCK_STEPS
        for step in [step for step in self._journal.pathway.unfinished.values() if step.left]:
            post = step.seen["kind"] in POSTS
            # An ad is scored only now that it has left, so that none is watched for its score.
            ad = step.seen["kind"] == "ad" and self._journal.pathway.identity["scores_ads"]
            if not (post or ad):
                self._journal.write({"type": "scored", "step": step.number})
                continue
            may_lag = self._frames_may_lag and _has_frame(step)
            begun = self.readings.of(step, self._campaign.read_senses if post else ())
            waiting: list[Future[Any]] = _undone(begun.values())
            if not waiting and (room or not may_lag):
                readings = {sense: reading.result() for sense, reading in begun.items()}
                scores = self._ask(step, readings, urgent=False)
                if scores.done():
                    self._finish(step, readings, scores)
                    continue
                waiting, room = [scores], max(room - post, 0)
            if may_lag:
                heard = [reading for s, reading in begun.items() if s.captures == "sound"]
                waiting = _undone([*heard, *self._requests.get(step.number, _Requests()).urgent])
            awaited += waiting
        return awaited

    def drain(self, stop: threading.Event, within_s: float = math.inf) -> None:
        end = time.monotonic() + within_s
        while (awaited := self.collect()) and not stop.is_set() and time.monotonic() < end:
            wait(awaited, timeout=0.2)

    def give_up_frames(self) -> None:
        """Finish every step now, so that a lab does not wait for an account that has left it."""
        if self._frames_may_lag:
            self._frames_may_lag = False
            for step in self._journal.pathway.unfinished.values():
                self.readings.give_up(step, self._campaign.frame_senses)
        self.drain(threading.Event())

    def _by_deadline(
        self, step: Step, senses: Sequence[Sense], deadline: float, *, urgent: bool
    ) -> DecisionScores | None:
        begun = self.readings.of(step, senses)
        began = self._clock.now() if urgent else None
        if not self._arrive(step, [*begun.values()], began, deadline):
            return None
        readings = {sense: reading.result() for sense, reading in begun.items()}
        scores = self._ask(step, readings, urgent=urgent)
        if not self._arrive(step, [scores], began, deadline):
            return None
        return _result(scores), [CAPTION, *(s.name for s in readings if readings[s].value)]

    def _arrive(
        self, step: Step, futures: list[Future[Any]], began: float | None, deadline: float
    ) -> bool:
        """Whether they are done by the deadline. If not, they are timed from `began`, if given."""
        while (left_s := self._clock.patience(deadline)) != 0 and _undone(futures):
            self._stop_if_told(left_s or 0)
            wait(futures, timeout=left_s and min(left_s, 0.5))
        missing = _undone(futures)
        if missing and began is not None:
            requests = self._requests.setdefault(step.number, _Requests())

            def note(_: Future[Any]) -> None:
                requests.late_s = self._clock.now() - began

            for future in missing:
                future.add_done_callback(note)
        return not missing

    def _ask(self, step: Step, readings: dict[Sense, Reading], *, urgent: bool) -> Future[Scores]:
        """The same question is put once, so most steps' final scores are those decided on."""
        post = _post(step, readings)
        requests = self._requests.setdefault(step.number, _Requests())
        if post not in requests.scores:
            requests.scores[post] = self._models.score(post, urgent=urgent)
            if urgent:
                requests.urgent.append(requests.scores[post])
        return requests.scores[post]

    def _finish(self, step: Step, readings: dict[Sense, Reading], scores: Future[Scores]) -> None:
        record = _record(step, readings, scores)
        if (late_s := self._requests.pop(step.number).late_s) is not None:
            record["score_s"] = late_s
        self._journal.write(record)
        if step.capture or _has_frame(step):
            self._journal.sync()
        self.readings.forget(step)


def _post(step: Step, readings: dict[Sense, Reading]) -> Post:
    whole = (reading.full_caption for reading in readings.values() if reading.full_caption)
    values = {sense.name: reading.value for sense, reading in readings.items()}
    return Post(next(whole, step.seen["caption"]), step.seen["sound"], values)


def _record(step: Step, readings: dict[Sense, Reading], scores: Future[Scores]) -> Scored:
    record: Scored = {"type": "scored", "step": step.number}
    columns: dict[str, str] = {}
    for sense, reading in readings.items():
        if reading.item_id is not None:
            record["item_id"], record["full_caption"] = reading.item_id, reading.full_caption
        if reading.value is not None:
            columns[sense.column] = reading.value
        if reading.error is not None:
            columns[sense.error_column] = reading.error
    if columns:
        record["readings"] = columns
    final = _result(scores)
    record["topic"], record["sentiment"] = final.topic, final.sentiment
    record["language"], record["scored_by"] = final.language, final.scored_by
    record["dimensions"] = final.dimensions
    if failure := scores.exception():
        record["score_error"] = str(failure)
    return record


def _result(scores: Future[Scores]) -> Scores:
    return Scores() if isinstance(scores.exception(), SetAsideError) else scores.result()


def _has_frame(step: Step) -> bool:
    return step.frame is not None and step.frame["error"] is None


def _undone(futures: Iterable[Future[Any]]) -> list[Future[Any]]:
    return [future for future in futures if not future.done()]
