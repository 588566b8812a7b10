"""The way to the model pool. Every phone actor holds one, so it imports nothing heavy."""

import threading
from concurrent.futures import Future
from typing import TYPE_CHECKING, Protocol

from farm.actors.calls import Actor

if TYPE_CHECKING:
    from classifiers.recipe import Scores
    from classifiers.senses import Post

_ASK_AGAIN_S = 2


class Dispatching(Protocol):
    """The methods of `farm.actors.dispatcher.Dispatcher` that sessions call."""

    async def score(self, post: "Post", urgent: bool) -> "Scores": ...

    async def read(self, sense: str, media: bytes) -> str | None: ...


class PoolHandle:
    """An item that keeps crashing a model raises SetAsideError. Calls outlast restarts."""

    def __init__(self, dispatcher: Actor[Dispatching]) -> None:
        self.dispatcher = dispatcher

    def score(self, post: "Post", *, urgent: bool) -> "Future[Scores]":
        return self.dispatcher.call(Dispatching.score, post, urgent)

    def read(self, sense: str, media: bytes) -> Future[str]:
        """While the pool has no room for more media, the file waits here."""
        result: Future[str] = Future()

        def ask() -> None:
            self.dispatcher.call(Dispatching.read, sense, media).add_done_callback(settle)

        def settle(call: Future[str | None]) -> None:
            if error := call.exception():
                result.set_exception(error)
            elif (reading := call.result()) is not None:
                result.set_result(reading)
            else:
                later = threading.Timer(_ASK_AGAIN_S, ask)
                later.daemon = True
                later.start()

        ask()
        return result
