"""Putting actors and calls on a lab's host. In embedded Ray, this host is every lab's."""

import pickle
import shlex
from collections.abc import Callable
from concurrent.futures import wait
from typing import Any, TypeVar

import ray

from farm.base.errors import InputError
from farm.fleet.actors.calls import future
from farm.fleet.cluster.records import (
    HEAD_RESOURCE,
    differences,
    lab_resource,
    own_versions,
    read_node,
)
from farm.fleet.cluster.start import in_cluster

Result = TypeVar("Result")


class NoHostError(InputError):
    """A lab's host has not joined, or is cut off. It may yet come."""


def placed_on(lab: str | None) -> dict[str, Any]:
    """Actor options for the lab's host, or for None the driver's. The actor waits for its host."""
    if not in_cluster():
        return {}
    return {"resources": {HEAD_RESOURCE if lab is None else lab_resource(lab): 0.001}}


def on_host(lab: str | None, function: Callable[..., Result], *arguments: Any) -> Result:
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
    result: Result = call.result()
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
