"""The way to the model pool. Every phone actor holds one, so it imports nothing heavy."""

import threading
from concurrent.futures import Future
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from farm.actors.calls import future

if TYPE_CHECKING:
    from classifiers.recipe import Scores

POOL = "the model pool"
_ASK_AGAIN_S = 2


@dataclass(frozen=True)
class PoolHandle:
    """An item that keeps crashing a model raises SetAsideError. Calls outlast restarts."""

    dispatcher: Any

    def score(
        self, text: str | None, *, urgent: bool, sound: str | None = None
    ) -> "Future[Scores]":
        return future(self.dispatcher.score.remote(text, urgent, sound), POOL)

    def transcribe(self, media: bytes) -> Future[str]:
        """While the pool has no room for more media, the clip waits here."""
        result: Future[str] = Future()

        def ask() -> None:
            future(self.dispatcher.transcribe.remote(media), POOL).add_done_callback(settle)

        def settle(call: Future[str | None]) -> None:
            if error := call.exception():
                result.set_exception(error)
            elif (transcript := call.result()) is not None:
                result.set_result(transcript)
            else:
                later = threading.Timer(_ASK_AGAIN_S, ask)
                later.daemon = True
                later.start()

        ask()
        return result

    def waiting(self) -> Future[int]:
        """How many requests the pool has taken and not yet answered."""
        return future(self.dispatcher.waiting.remote(), POOL)
