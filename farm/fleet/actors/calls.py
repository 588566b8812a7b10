"""Starting actors and calling them, with ordinary futures that carry the errors which they raised.

An actor or a call can be put on a lab's host. In embedded Ray, this host is every lab's.
"""

import pickle
import shlex
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload

import ray
from ray.exceptions import RayActorError, RayError, RayTaskError

from farm.base.errors import FeedauditError, InputError
from farm.fleet.cluster.gate import GATE
from farm.fleet.cluster.records import (
    HEAD_RESOURCE,
    differences,
    lab_resource,
    own_versions,
    read_node,
)
from farm.fleet.cluster.start import in_cluster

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
        with GATE.passing():
            return future(self.send(method, *a, **k), self.name)

    def send(
        self, method: Callable[Concatenate[T, P], R], *a: P.args, **k: P.kwargs
    ) -> Awaitable[R]:
        """Like `call`, for an event loop, and with Ray's own errors."""
        reference: Awaitable[R] = getattr(self.handle, method.__name__).remote(*a, **k)
        return reference

    def kill(self) -> None:
        with GATE.passing():
            ray.kill(self.handle)


def start_actor(
    name: str, options: dict[str, Any], kind: Callable[P, T], *a: P.args, **k: P.kwargs
) -> Actor[T]:
    """Our actors mostly wait, or count their own threads, so they reserve no CPU."""
    with GATE.passing():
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


class NoHostError(InputError):
    """A lab's host has not joined, or is cut off. It may yet come."""


def placed_on(lab: str | None) -> dict[str, Any]:
    """Actor options for the lab's host, or for None the driver's. The actor waits for its host."""
    if not in_cluster():
        return {}
    return {"resources": {HEAD_RESOURCE if lab is None else lab_resource(lab): 0.001}}


def on_host(lab: str | None, function: Callable[..., R], *arguments: Any) -> R:
    """Call `function` on the lab's host, and wait. Raises NoHostError if that is, or goes, away."""
    if lab is None or not in_cluster():
        return function(*arguments)
    _check_host(lab)
    task: Any = ray.remote(num_cpus=0, max_retries=0, **placed_on(lab))(_call)
    reference = task.remote(lab, own_versions(), ray.cloudpickle.dumps((function, arguments)))
    call = future(reference, f"the host of lab '{lab}'")
    try:
        while wait([call], timeout=2).not_done:
            _check_host(lab)
    except InputError:
        ray.cancel(reference)
        raise
    if call.exception():
        _check_host(lab)
    result: R = call.result()
    return result


def _call(lab: str, versions: dict[str, str], pickled: bytes) -> Any:
    # The head compared versions when the host joined, but it may have been upgraded since.
    if mismatch := differences(own_versions(), versions, "the head"):
        raise InputError(
            f"The host of lab '{lab}' has {mismatch}. Install the same on every host, and restart "
            "their nodes."
        )
    function, arguments = pickle.loads(pickled)
    return function(*arguments)


def _addresses(lab: str) -> set[str]:
    # A host that has restarted its node is listed twice for a while, at one address.
    nodes = [n for n in ray.nodes() if n["Alive"] and lab_resource(lab) in n["Resources"]]
    return {node["NodeManagerAddress"] for node in nodes}


def _check_host(lab: str) -> None:
    addresses = _addresses(lab)
    if len(addresses) > 1:
        raise InputError(
            f"Two hosts have joined for lab '{lab}': {' and '.join(sorted(addresses))}. "
            "Run `feedaudit cluster stop` on the wrong one."
        )
    if addresses:
        return
    head = read_node()
    assert head is not None
    own = [g for g in head.guests if g.lab and g.lab.casefold() == lab.casefold()]
    last = max(own, key=lambda guest: guest.heard, default=None)
    if last and last.refusal:
        raise NoHostError(f"The host of lab '{lab}' was turned away. {last.refusal}")
    if last:
        raise NoHostError(
            f"The host of lab '{lab}' ({last.address}) is cut off, stopped or still starting."
        )
    others = sorted({h.lab for h in (head, *head.guests) if h.lab and _addresses(h.lab)})
    raise NoHostError(
        f"No host has joined for lab '{lab}'"
        + (f" (only for {', '.join(others)})" if others else "")
        + f". On its host, run: feedaudit cluster join {head.address}:{head.port} "
        f"--address ITS_ADDRESS --lab {shlex.quote(lab)}"
    )
