"""Having a step's sound and frame read by the senses' models, and keeping them until then."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from classifiers import MediaError
from farm.data.folder import RunFolder
from farm.data.pathway import Step
from farm.errors import SetAsideError
from farm.phones.links import LinkReader, UnavailableError
from farm.study.items import NOT_COPIED
from farm.study.senses import SENSES, Capture, Sense

_SUFFIXES: dict[Capture, str] = {"sound": ".wav", "frame": ".jpg"}
# How many of one session's files each sense has in the pool, and in memory, at a time.
_AT_ONCE: dict[Capture, int] = {"sound": 2, "frame": 4}


class ReadingModels(Protocol):
    def read(self, sense: str, media: bytes) -> Future[str]: ...


@dataclass(frozen=True)
class Reading:
    """What a sense made of one post, or why it could not. A link also tells the last two."""

    value: str | None = None
    error: str | None = None
    item_id: str | None = None
    full_caption: str | None = None


class Readings:
    """Each sense has threads of its own, so a slow one holds up neither the phone nor another."""

    def __init__(
        self, models: ReadingModels, links: LinkReader, folder: RunFolder, session_id: str
    ) -> None:
        self._models, self._links = models, links
        self._folder, self._session_id = folder, session_id
        self._threads = {sense: ThreadPoolExecutor(_AT_ONCE[sense.captures]) for sense in SENSES}
        self._begun: dict[tuple[int, Sense], Future[Reading]] = {}

    def file(self, step: int, capture: Capture) -> Path:
        return self._folder.captured(self._session_id, step, _SUFFIXES[capture])

    def of(self, step: Step, senses: Sequence[Sense]) -> dict[Sense, Future[Reading]]:
        """Begin those not yet begun. Ask only once what they read has been taken or given up."""
        for sense in senses:
            if (step.number, sense) not in self._begun:
                self._begun[step.number, sense] = self._begin(step, sense)
        return {sense: self._begun[step.number, sense] for sense in senses}

    def give_up(self, step: Step, senses: Sequence[Sense]) -> None:
        for sense, reading in self.of(step, senses).items():
            if not reading.done():
                reading.cancel()
                self._begun[step.number, sense] = _failed("the account was withdrawn")

    def forget(self, step: Step) -> None:
        """Once the step's final scores are on disk."""
        for sense in SENSES:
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

    def _begin(self, step: Step, sense: Sense) -> Future[Reading]:
        if sense.captures == "frame":
            # Answered here, so that a post with no frame does not queue behind those with one.
            error = step.frame["error"] if step.frame else "the post left before its screenshot"
            if error:
                return _failed(error)
        return self._threads[sense].submit(self._read, step, sense)

    def _read(self, step: Step, sense: Sense) -> Reading:
        found = Reading()
        try:
            if sense.captures == "frame":
                media = self._stored(step, "frame", "the frame was lost")
            elif step.capture:
                if step.capture["error"]:
                    raise UnavailableError(step.capture["error"])
                media = self._stored(step, "sound", "the recording was lost")
            elif step.link:
                if why_not := step.link.get("why_not"):
                    raise UnavailableError(f"{NOT_COPIED}: {why_not}")
                if not step.link["url"]:
                    raise UnavailableError("no link was copied")
                post = self._links.post(step.link["url"])
                if not post.begins_like(step.seen["caption"]):
                    raise UnavailableError("the link leads to a post with another caption")
                found = Reading(item_id=post.item_id, full_caption=post.caption)
                media = self._links.media(post)
            else:
                media = None
            value = None if media is None else self._models.read(sense.name, media).result()
        except (UnavailableError, MediaError, SetAsideError) as error:
            return replace(found, error=str(error))
        if value == "" and sense.empty_means:
            return replace(found, error=sense.empty_means)
        return replace(found, value=value)

    def _stored(self, step: Step, capture: Capture, lost: str) -> bytes | None:
        try:
            return self.file(step.number, capture).read_bytes()
        except FileNotFoundError:
            raise UnavailableError(lost) from None


def _failed(error: str) -> Future[Reading]:
    reading: Future[Reading] = Future()
    reading.set_result(Reading(error=error))
    return reading
