"""Having a step's sound and frame read by the senses' models, and keeping them until then."""

import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Protocol

from classifiers import MediaError
from classifiers.recipe import Scores
from classifiers.senses import SENSES, Capture, Post, Sense
from farm.base.errors import SetAsideError
from farm.config.items import NOT_COPIED
from farm.device.phones.links import LinkReader, UnavailableError
from farm.store.folder import RunFolder
from farm.store.pathway import Step

_SUFFIXES: dict[Capture, str] = {"sound": ".wav", "frame": ".jpg"}
_LOST: dict[Capture, str] = {"sound": "the recording was lost", "frame": "the frame was lost"}
# How many of one session's files each sense has in the pool, and in memory, at a time.
_AT_ONCE: dict[Capture, int] = {"sound": 2, "frame": 4}


class Models(Protocol):
    """What a session asks of the model pool."""

    def score(self, post: Post, *, urgent: bool) -> Future[Scores]: ...

    def read(self, sense: str, media: bytes) -> Future[str]: ...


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
