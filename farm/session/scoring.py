"""Getting a step's scores: the caption's to decide on, and the final ones to keep."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Protocol

from classifiers import MediaError
from classifiers.cleaning import fullest_text
from classifiers.recipe import Scores
from farm.data.folder import RunFolder
from farm.data.pathway import Step
from farm.data.records import Scored
from farm.errors import SetAsideError
from farm.phones.links import LinkReader, UnavailableError
from farm.phones.screen import POSTS
from farm.session.journal import SessionJournal


class Models(Protocol):
    """What a session asks of the model pool."""

    def score(self, text: str | None, *, urgent: bool, sound: str | None) -> Future[Scores]: ...

    def transcribe(self, media: bytes) -> Future[str]: ...


class StepScorer:
    """Links are followed on other threads; only the session's thread writes the journal."""

    def __init__(
        self,
        journal: SessionJournal,
        models: Models,
        links: LinkReader,
        folder: RunFolder,
        *,
        urgent: bool,
    ) -> None:
        self._folder = folder
        self._journal, self._models, self._links = journal, models, links
        self._urgent = urgent
        self._threads = ThreadPoolExecutor(max_workers=2)
        self._captions: dict[int, Future[Scores]] = {}
        self._finals: dict[int, Future[Scored]] = {}

    def caption(self, step: Step) -> Future[Scores]:
        if step.number not in self._captions:
            self._captions[step.number] = self._score(step, step.seen["caption"], urgent=True)
        return self._captions[step.number]

    def final(self, step: Step) -> Future[Scored]:
        """Ask only once the step's link or sound has been taken or given up."""
        if step.number not in self._finals:
            if step.seen["kind"] not in POSTS:
                self._finals[step.number] = Future()
                self._finals[step.number].set_result({"type": "scored", "step": step.number})
            else:
                self._finals[step.number] = self._threads.submit(
                    self._final_scores, step, self.caption(step)
                )
        return self._finals[step.number]

    def collect(self) -> list[Future[Scored]]:
        """Journal the final scores that have arrived, and return those still awaited.

        Steps that an earlier process left unscored are queued again here.
        """
        awaited = []
        for step in [step for step in self._journal.pathway.unfinished.values() if step.left]:
            final = self.final(step)
            if not final.done():
                awaited.append(final)
                continue
            del self._finals[step.number]
            self._captions.pop(step.number, None)
            self._journal.write(final.result())
            if step.capture:
                self._journal.sync()
                self.recording(step).unlink(missing_ok=True)
        return awaited

    def recording(self, step: Step) -> Path:
        return self._folder.recording(self._journal.pathway.identity["session_id"], step.number)

    def drain(self, stop: threading.Event) -> None:
        while (awaited := self.collect()) and not stop.is_set():
            wait(awaited, timeout=0.2)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._links.close()

    def _score(self, step: Step, text: str | None, *, urgent: bool) -> Future[Scores]:
        return self._models.score(text, urgent=urgent, sound=step.seen["sound"])

    def _final_scores(self, step: Step, caption: Future[Scores]) -> Scored:
        found: Scored = {"type": "scored", "step": step.number}
        try:
            if (media := self._media(step, found)) is not None:
                found["transcript"] = self._models.transcribe(media).result()
        except (UnavailableError, MediaError, SetAsideError) as error:
            found["media_error"] = str(error)
        on_screen = step.seen["caption"]
        text = fullest_text(on_screen, found.get("full_caption"), found.get("transcript"))
        scores = caption if text == on_screen else self._score(step, text, urgent=self._urgent)
        failure = scores.exception()
        final = Scores() if isinstance(failure, SetAsideError) else scores.result()
        found["topic"], found["sentiment"] = final.topic, final.sentiment
        found["language"], found["scored_by"] = final.language, final.scored_by
        found["dimensions"] = final.dimensions
        if failure is not None:
            found["score_error"] = str(failure)
        return found

    def _media(self, step: Step, found: Scored) -> bytes | None:
        """The item's sound, if any. What a link says of its post goes into `found`."""
        if step.capture:
            if step.capture["error"] or not self.recording(step).is_file():
                raise UnavailableError(step.capture["error"] or "the recording was lost")
            return self.recording(step).read_bytes()
        if step.link is None:
            return None
        if not step.link["url"]:
            raise UnavailableError("no link was copied")
        post = self._links.post(step.link["url"])
        if not post.begins_like(step.seen["caption"]):
            raise UnavailableError("the link leads to a post with another caption")
        found["item_id"], found["full_caption"] = post.item_id, post.caption
        return self._links.media(post)
