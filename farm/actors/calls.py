"""Actor calls as ordinary futures, with the errors that the actor raised."""

from concurrent.futures import Future
from typing import Any

from ray.exceptions import RayActorError, RayError, RayTaskError

from farm.errors import FeedauditError


def plain(error: BaseException, actor: str) -> BaseException:
    """The error without Ray's wrapping, whose text is a traceback."""
    while isinstance(error, RayTaskError):
        error = error.cause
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
