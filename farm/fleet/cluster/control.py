"""Starting and stopping this host's supervisor."""

import errno
import ipaddress
import secrets
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from farm.base import files
from farm.base.errors import FeedauditError, InputError, shorten
from farm.config.inventory import host_and_port
from farm.fleet.cluster.handshake import UnansweredError, introduce, read_token
from farm.fleet.cluster.kept_runs import start_detached
from farm.fleet.cluster.orphaned_phones import park_if_abandoned, registered
from farm.fleet.cluster.records import (
    FIRST_PORT,
    NodeRecord,
    cluster_folder,
    living,
    own_versions,
    read_node,
    write_node,
)
from farm.fleet.cluster.start import clear_home
from farm.fleet.cluster.supervisor import HeadSupervisor, MemberSupervisor, Say

_READY_S = 360
_STOP_S = 100
_BUSY = "This host runs a node already. See `feedaudit cluster status`, or stop it first."


def prepare(
    *,
    head: str | None,
    address: str,
    port: int,
    lab: str | None,
    gpu: bool,
    token_file: Path | None,
) -> NodeRecord:
    """Check all that can be checked on this host. A head that has no token gets one."""
    if (running := read_node()) and running.live:
        raise InputError(_BUSY)
    if lab is not None and not lab.strip():
        raise InputError("--lab: give the lab's name, as the inventory has it.")
    if head is not None:
        try:
            head = host_and_port(head if ":" in head else f"{head}:{FIRST_PORT}")
        except ValueError:
            raise InputError(
                f"The head should be an address such as 10.8.0.1, not '{shorten(head)}'."
            ) from None
    record = NodeRecord(
        head=head,
        address=address.strip(),
        port=port,
        lab=lab and lab.strip(),
        gpu=gpu,
        versions=own_versions(),
        token_file=(token_file or cluster_folder() / "token").expanduser().absolute(),
    )
    _check_address(record, free=not (running and running.home))
    files.make_folder(cluster_folder())
    if head is None and not record.token_file.exists():
        files.write_secret(record.token_file, f"{secrets.token_hex(32)}\n")
    read_token(record.token_file)
    return record


def supervise(record: NodeRecord, say: Say) -> None:
    """Keep this host's node alive until a signal. A host waits for a head that is not up yet."""
    token = read_token(record.token_file)
    with files.take_lock(cluster_folder() / "lock", _BUSY):
        if before := read_node():
            _clear_after(before)
            record.guests = [] if record.head else before.guests
        _check_address(record, free=True)
        if record.head:
            with suppress(UnansweredError):
                introduce(record.head, record, None, token)
        (MemberSupervisor if record.head else HeadSupervisor)(record, token, say).run()


def detach(record: NodeRecord, arguments: Sequence[str]) -> NodeRecord:
    """Run `feedaudit ARGUMENTS` apart from this terminal, and return once its node is ready."""
    if record.head:
        introduce(record.head, record, None, read_token(record.token_file))
    with files.open_private(log_file(), "ab") as log:
        child = start_detached(arguments, log)
    deadline, doing = time.monotonic() + _READY_S, "It ended at once."
    try:
        while child.poll() is None and time.monotonic() < deadline:
            if (node := read_node()) and node.owner and node.owner[0] == child.pid:
                if node.ready:
                    return node
                doing = node.doing.replace(", and will be restarted", "")
                if node.failures:
                    break
            time.sleep(0.1)
        raise FeedauditError(f"The node did not come up. {doing} See {log_file()}.")
    except BaseException:
        child.terminate()
        child.wait()
        raise


def stop(say: Say) -> bool:
    """End this host's supervisor and node, and no other process. False if there was none."""
    node = read_node()
    if node is None or not (node.live or node.home):
        return False
    if supervisor := living(node.owner):
        with suppress(psutil.NoSuchProcess):
            supervisor.terminate()
            deadline = time.monotonic() + _STOP_S
            while node.live:
                if time.monotonic() > deadline:
                    supervisor.kill()
                time.sleep(0.1)
    # A supervisor that was killed has tidied nothing. One that has started since does its own.
    with suppress(InputError), files.take_lock(cluster_folder() / "lock", ""):
        _clear_after(read_node() or node)
        for note in registered():
            park_if_abandoned(note, say)
    return True


def log_file() -> Path:
    return cluster_folder() / "supervisor.log"


def _clear_after(node: NodeRecord) -> None:
    if node.home:
        if node.home.name.startswith("fa-"):
            clear_home(node.home)
        write_node(node.model_copy(update={"home": None, "ready": False, "doing": "Stopped."}))


def _check_address(record: NodeRecord, *, free: bool) -> None:
    try:
        parsed = ipaddress.IPv4Address(record.address)
    except ValueError:
        parsed = None
    if parsed is None or parsed.is_unspecified or parsed.is_multicast:
        raise InputError(
            f"--address: '{shorten(record.address)}' is not one IPv4 address. Give the one at "
            f"which the other hosts reach this one. It has: {_own_addresses()}."
        )
    first, ports = record.port, record.ray_ports
    for port in range(first, ports["min_worker_port"]) if free else [0]:
        try:
            socket.create_server((record.address, port)).close()
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise InputError(
                    f"Port {port} is in use. A node needs ports {first} to "
                    f"{ports['max_worker_port']}; --port moves them."
                ) from error
            raise InputError(
                f"--address: {record.address} is not an address of this host, which has: "
                f"{_own_addresses()}."
            ) from error


def _own_addresses() -> str:
    return ", ".join(
        f"{entry.address} ({name})"
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if entry.family == socket.AF_INET
    )
