"""feedaudit cluster start, join, status and stop"""

import ipaddress
import shlex
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from farm.cli.options import JsonFlag
from farm.errors import InputError
from farm.terminal import columns, say, say_json

if TYPE_CHECKING:
    from farm.cluster.records import Host, NodeRecord

commands = typer.Typer(no_args_is_help=True, help="Join several hosts into one cluster.")

_Address = Annotated[
    str, typer.Option(help="This host's IPv4 address on the network that the hosts share.")
]
_Lab = Annotated[
    str | None, typer.Option(help="The lab whose phones this host has, as the inventory names it.")
]
_Port = Annotated[
    int, typer.Option(min=1024, max=64536, help="The first of the 1,000 ports that this host uses.")
]
_TokenFile = Annotated[
    Path | None, typer.Option(help="The token's file, if not cluster/token in the state folder.")
]
_Detach = Annotated[
    bool, typer.Option("--detach", help="Return once the node is ready, and leave it running.")
]


@commands.command()
def start(
    address: _Address,
    lab: _Lab = None,
    port: _Port = 21000,
    token_file: _TokenFile = None,
    detach: _Detach = False,
) -> None:
    """Be the cluster's head: keep Ray alive, and resume this host's runs."""
    from farm.cluster.control import prepare

    node = prepare(head=None, address=address, port=port, lab=lab, gpu=True, token_file=token_file)
    _run(node, ["start"], detach)
    if detach:
        say(
            f"Copy {node.token_file} to each other host, and run there:",
            f"  feedaudit cluster join {node.address}:{port} --address ITS_ADDRESS --lab NAME "
            "--token-file FILE --detach",
            fold=False,
        )


@commands.command()
def join(
    head: Annotated[str, typer.Argument(help="The head's address, with :PORT if not 21000.")],
    address: _Address,
    lab: _Lab = None,
    gpu: Annotated[bool, typer.Option("--gpu", help="Offer this host's GPUs to models.")] = False,
    port: _Port = 21000,
    token_file: _TokenFile = None,
    detach: _Detach = False,
) -> None:
    """Join a head as a lab's host or a GPU host, and stay joined through every restart."""
    from farm.cluster.control import prepare

    if lab is None and not gpu:
        raise InputError("Say what this host is for: --lab NAME, --gpu, or both.")
    node = prepare(head=head, address=address, port=port, lab=lab, gpu=gpu, token_file=token_file)
    _run(node, ["join", str(node.head), *(["--gpu"] if gpu else [])], detach)


@commands.command()
def status(as_json: JsonFlag = False) -> None:
    """Show this host's node and, on the head, the other hosts and the runs that it keeps."""
    from farm.cluster.kept_runs import kept_runs
    from farm.cluster.records import read_node

    node = read_node()
    node = node if node and node.live else None
    hosts = _hosts(node) if node else []
    runs = [{"run": str(run), "live": bool(driver)} for run, driver in kept_runs().items()]
    if as_json:
        ready, doing = (node.ready, node.doing) if node else (False, None)
        say_json(
            {"running": bool(node), "ready": ready, "doing": doing, "hosts": hosts, "runs": runs}
        )
        return
    say(node.doing if node else "This host runs no node.")
    if hosts:
        rows = [(h["address"], h["role"], h["lab"] or "", h["state"]) for h in hosts]
        say(*columns(("host", "role", "lab", "state"), rows), fold=False)
    say(*(f"{host['address']}: {host['refusal']}" for host in hosts if host["refusal"]))
    say(*(f"{run['run']}: {'running' if run['live'] else 'to be resumed'}" for run in runs))


@commands.command()
def stop() -> None:
    """End this host's node. A head first parks its runs, which go on when it next starts."""
    from farm.cluster import control
    from farm.cluster.kept_runs import kept_runs

    say("This host's node has stopped." if control.stop(say) else "This host runs no node.")
    for run in kept_runs():
        say(
            f"{run} goes on when the head next starts, unless you run: "
            f"feedaudit stop {shlex.quote(str(run))}"
        )


def _run(node: "NodeRecord", arguments: list[str], detach: bool) -> None:
    from farm.cluster import control

    if ipaddress.IPv4Address(node.address).is_global:
        say(
            f"Warning: {node.address} is a public address, and Ray does not encrypt the token or "
            "the data. Use a private network such as WireGuard.",
            to=sys.stderr,
        )
    if not detach:
        _log(f"The token is in {node.token_file}.")
        control.supervise(node, _log)
        return
    options = {"address": node.address, "port": node.port, "token-file": node.token_file}
    arguments += [f"--{name}={value}" for name, value in options.items()]
    arguments += [f"--lab={node.lab}"] if node.lab else []
    ready = control.detach(node, ["cluster", *arguments])
    say(f"{ready.doing} Its log is {control.log_file()}.")


def _log(text: str) -> None:
    # A full disk or a closed terminal must not end the supervisor.
    with suppress(OSError):
        say(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {text}", to=sys.stderr)


def _hosts(node: "NodeRecord") -> list[dict[str, Any]]:
    rows: list[tuple[Host, str, str | None]] = [
        (node, "ready" if node.ready else "not ready", None)
    ]
    for guest in node.guests:
        state = "silent" if not guest.present else "ready" if guest.ready else "not ready"
        rows.append((guest, "turned away" if guest.refusal else state, guest.refusal))
    return [
        {
            "address": host.address,
            "role": "head" if host is node and not node.head else "gpu" if host.gpu else "lab",
            "lab": host.lab,
            "state": state,
            "refusal": refusal,
        }
        for host, state, refusal in rows
    ]
