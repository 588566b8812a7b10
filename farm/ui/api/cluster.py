"""This host's part in a cluster: `cluster_start`, `_join`, `_status` and `_stop`."""

import ipaddress
import shlex
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

from farm.base.errors import InputError
from farm.base.terminal import columns, say
from farm.ui.api.parameters import AnyPath, Help
from farm.ui.api.result import Result, announce

if TYPE_CHECKING:
    from farm.fleet.cluster.records import Host, NodeRecord

_Address = Annotated[str, Help("This host's IPv4 address on the network that the hosts share.")]
_Lab = Annotated[str | None, Help("The lab whose phones this host has, as the inventory names it.")]
_Port = Annotated[int, Help("The first of the 1,000 ports that it uses.", within=(1024, 64536))]
_TokenFile = Annotated[
    AnyPath | None, Help("The token's file, if not cluster/token in the state folder.")
]
_Detach = Annotated[bool, Help("Return once the node is ready, and leave it running.")]


def cluster_start(
    *,
    address: _Address,
    lab: _Lab = None,
    port: _Port = 21000,
    token_file: _TokenFile = None,
    detach: _Detach = False,
) -> Result:
    """Be the cluster's head: keep Ray alive, and resume this host's runs."""
    from farm.fleet.cluster.control import prepare

    node = prepare(head=None, address=address, port=port, lab=lab, gpu=True, token_file=token_file)
    next_steps = (
        f"Copy {node.token_file} to each other host, and run there:",
        f"  feedaudit cluster join {node.address}:{port} --address ITS_ADDRESS --lab NAME "
        "--token-file FILE --detach",
    )
    return _keep_alive(node, ["start"], detach, *next_steps)


def cluster_join(
    head: Annotated[str, Help("The head's address, with :PORT if not 21000.")],
    *,
    address: _Address,
    lab: _Lab = None,
    gpu: Annotated[bool, Help("Offer this host's GPUs to models.")] = False,
    port: _Port = 21000,
    token_file: _TokenFile = None,
    detach: _Detach = False,
) -> Result:
    """Join a head as a lab's host or a GPU host, and stay joined through every restart."""
    from farm.fleet.cluster.control import prepare

    if lab is None and not gpu:
        raise InputError("Say what this host is for: --lab NAME, --gpu, or both.")
    node = prepare(head=head, address=address, port=port, lab=lab, gpu=gpu, token_file=token_file)
    return _keep_alive(node, ["join", str(node.head), *(["--gpu"] if gpu else [])], detach)


def cluster_status() -> Result:
    """Show this host's node and, on the head, the other hosts and the runs that it keeps."""
    from farm.fleet.cluster.kept_runs import kept_runs
    from farm.fleet.cluster.records import read_node

    node = read_node()
    node = node if node and node.live else None
    hosts = list(_hosts(node)) if node else []
    runs = [{"run": str(run), "live": bool(driver)} for run, driver in kept_runs().items()]
    lines = [node.doing if node else "This host runs no node."]
    if rows := [(h["address"], h["role"], h["lab"] or "", h["state"]) for h in hosts]:
        lines += columns(("host", "role", "lab", "state"), rows)
    lines += [f"{host['address']}: {host['refusal']}" for host in hosts if host["refusal"]]
    lines += [f"{run['run']}: {'running' if run['live'] else 'to be resumed'}" for run in runs]
    ready, doing = (node.ready, node.doing) if node else (False, None)
    data = {"running": bool(node), "ready": ready, "doing": doing, "hosts": hosts, "runs": runs}
    return Result(lines[0], data, lines)


def cluster_stop() -> Result:
    """End this host's node. A head first parks its runs, which go on when it next starts."""
    from farm.fleet.cluster import control
    from farm.fleet.cluster.kept_runs import kept_runs

    stopped, runs = control.stop(announce), list(map(str, kept_runs()))
    lines = ["This host's node has stopped." if stopped else "This host runs no node."]
    unless = "goes on when the head next starts, unless you run: feedaudit stop"
    lines += [f"{run} {unless} {shlex.quote(run)}" for run in runs]
    return Result(lines[0], {"stopped": stopped, "runs": runs}, lines)


def _keep_alive(node: "NodeRecord", arguments: list[str], detach: bool, *next_steps: str) -> Result:
    """Supervise the node here until a signal, or have `feedaudit cluster ARGUMENTS` do so."""
    from farm.fleet.cluster import control

    if ipaddress.IPv4Address(node.address).is_global:
        say(
            f"Warning: {node.address} is a public address, and Ray does not encrypt the token or "
            "the data. Use a private network such as WireGuard.",
            to=sys.stderr,
        )
    data = {"address": node.address, "port": node.port, "token_file": str(node.token_file)}
    if not detach:
        _log(f"The token is in {node.token_file}.")
        control.supervise(node, _log)
        return Result("This host's node has stopped.", data | {"running": False}, [])
    options = {"address": node.address, "port": node.port, "token-file": node.token_file}
    arguments += [f"--{name}={value}" for name, value in options.items()]
    arguments += [f"--lab={node.lab}"] if node.lab else []
    ready = control.detach(node, ["cluster", *arguments])
    lines = [f"{ready.doing} Its log is {control.log_file()}.", *next_steps]
    return Result(ready.doing, data | {"running": True, "log": str(control.log_file())}, lines)


def _log(text: str) -> None:
    # A full disk or a closed terminal must not end the supervisor.
    with suppress(OSError):
        say(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {text}", to=sys.stderr)


def _hosts(node: "NodeRecord") -> Iterator[dict[str, Any]]:
    def row(host: "Host", state: str, refusal: str | None = None) -> dict[str, Any]:
        role = "head" if host is node and not node.head else "gpu" if host.gpu else "lab"
        place = {"address": host.address, "role": role, "lab": host.lab}
        return place | {"state": "turned away" if refusal else state, "refusal": refusal}

    yield row(node, "ready" if node.ready else "not ready")
    for guest in node.guests:
        state = "silent" if not guest.present else "ready" if guest.ready else "not ready"
        yield row(guest, state, guest.refusal)
