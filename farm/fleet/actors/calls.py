"""Typed calls to actors, as ordinary futures that carry the errors which the actor raised."""

from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload

import ray
from ray.exceptions import RayActorError, RayError, RayTaskError

from farm.base.errors import FeedauditError

T = TypeVar("T", covariant=True)
P = ParamSpec("P")
R = TypeVar("R")

RESTARTING: dict[str, Any] = {"max_restarts": -1, "max_task_retries": -1}
"""Options for an actor that Ray replaces when it dies, repeating the calls that were cut off."""


@dataclass(frozen=True)
class Actor(Generic[T]):
    """A handle to an actor of class T. A call takes T's own method, so mypy checks it."""

    name: str
    handle: Any

    @overload
    def call(
        self, method: Callable[Concatenate[T, P], Coroutine[Any, Any, R]], *a: P.args, **k: P.kwargs
    ) -> Future[R]: ...

    @overload
    def call(
        self, method: Callable[Concatenate[T, P], R], *a: P.args, **k: P.kwargs
    ) -> Future[R]: ...

    def call(self, method: Callable[..., Any], *a: Any, **k: Any) -> Future[Any]:
        return future(self.send(method, *a, **k), self.name)

    def send(
        self, method: Callable[Concatenate[T, P], R], *a: P.args, **k: P.kwargs
    ) -> Awaitable[R]:
        """Like `call`, for an event loop, and with Ray's own errors."""
        reference: Awaitable[R] = getattr(self.handle, method.__name__).remote(*a, **k)
        return reference

    def kill(self) -> None:
        ray.kill(self.handle)


def start_actor(
    name: str, options: dict[str, Any], kind: Callable[P, T], *a: P.args, **k: P.kwargs
) -> Actor[T]:
    """Our actors mostly wait, or count their own threads, so they reserve no CPU."""
    return Actor(name, ray.remote(num_cpus=0, **options)(kind).remote(*a, **k))


def plain(error: BaseException, actor: str) -> BaseException:
    """The error without Ray's wrapping. The actor's traceback becomes a note, for the log."""
    if isinstance(error, RayTaskError):
        cause = plain(error.cause, actor)
        cause.add_note(f"In {actor}:\n{error}")
        return cause
    if isinstance(error, RayActorError) and error.actor_init_failed:
        failure = RuntimeError(f"{actor} could not be started")
        failure.add_note(str(error))
        return failure
    if isinstance(error, RayActorError):
        return FeedauditError(f"{actor} has died: it crashed, was killed or ran out of memory.")
    if isinstance(error, RayError):
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        return FeedauditError(f"{actor} cannot be reached: {reason}")
    return error


def future(reference: Any, actor: str) -> Future[Any]:
    result: Future[Any] = Future()

    def settle(call: Future[Any]) -> None:
        if error := call.exception():
            result.set_exception(plain(error, actor))
        else:
            result.set_result(call.result())

    reference.future().add_done_callback(settle)
    return result
