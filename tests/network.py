"""Hosts in network namespaces, on one bridge with no route out, and with disks of their own."""

import os
import secrets
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager, suppress

import pytest

from farm.fleet.cluster.records import NodeRecord
from farm.fleet.cluster.start import clear_home
from tests.chaos import eventually
from tests.command import FEEDAUDIT, ROOT

WAIT_S = 400
_HIDE = 'while [ "$1" != -- ]; do mount -t tmpfs none "$1" || exit; shift; done; shift; exec "$@"'


def until(condition, what):
    return eventually(condition, what, WAIT_S)


def ip(*arguments):
    return subprocess.run(["ip", *arguments], check=True, capture_output=True, text=True).stdout


class Host:
    def __init__(self, name, namespace, address, folder, others):
        self.name, self.namespace, self.address, self.folder = name, namespace, address, folder
        self.state = folder / "state"
        self._others, self._children = others, []
        folder.mkdir()

    def spawn(self, *command):
        """On this host, the other hosts' folders are empty."""
        own = {
            "FEEDAUDIT_STATE": str(self.state),
            "FEEDAUDIT_CACHE": str(self.folder / "cache"),
            "HF_HUB_OFFLINE": "1",
        }
        hidden = ["sh", "-c", _HIDE, "-", *self._others, "--"]
        child = subprocess.Popen(
            ["ip", "netns", "exec", self.namespace, *map(str, (*hidden, *command))],
            env=os.environ | own,
            cwd=ROOT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self._children.append(child)
        return child

    def feedaudit(self, *arguments, status=0):
        return finish(self.spawn(FEEDAUDIT, *arguments), status)

    def processes(self):
        return [int(pid) for pid in ip("netns", "pids", self.namespace).split()]

    def power_off(self):
        """Kill all that runs in the namespace, which only this test has used."""
        while pids := self.processes():
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            time.sleep(0.05)
        while self._children:
            self._children.pop().communicate()


def finish(child, status=0):
    """All that the child printed."""
    out, errors = child.communicate(timeout=WAIT_S)
    assert child.returncode == status, errors
    assert "Traceback" not in errors, errors
    return out + errors


class Network:
    def __init__(self, switch):
        self.switch, self.hosts = switch, {}

    def cut(self, host):
        """Packets vanish, and neither end is told."""
        ip("-n", self.switch, "link", "set", host.name, "nomaster")

    def connect(self, host):
        ip("-n", self.switch, "link", "set", host.name, "master", "bridge0", "up")


@contextmanager
def network(folder, *names):
    if not shutil.which("ip"):
        pytest.skip("network namespaces need the `ip` command, from iproute2")
    net = Network(f"feedaudit-{secrets.token_hex(4)}")
    try:
        try:
            _build(net, folder, names)
        except subprocess.CalledProcessError as error:
            pytest.skip(f"network namespaces are not allowed here: {error.stderr.strip()}")
        yield net
    finally:
        for host in net.hosts.values():
            homes = _homes(host)
            host.power_off()
            for home in homes:
                clear_home(home)
            ip("netns", "delete", host.namespace)
        with suppress(subprocess.CalledProcessError):
            ip("netns", "delete", net.switch)


def _build(net, folder, names):
    ip("netns", "add", net.switch)
    ip("-n", net.switch, "link", "add", "bridge0", "up", "type", "bridge")
    for number, name in enumerate(names, 1):
        space, others = f"{net.switch}-{name}", [folder / n for n in names if n != name]
        ip("netns", "add", space)
        host = net.hosts[name] = Host(name, space, f"10.77.0.{number}", folder / name, others)
        ip("-n", net.switch, "link", "add", name, "type", "veth", "peer", "eth0", "netns", space)
        ip("-n", space, "address", "add", f"{host.address}/24", "dev", "eth0")
        ip("-n", space, "link", "set", "eth0", "up")
        ip("-n", space, "link", "set", "lo", "up")
        net.connect(host)
    ip("netns", "exec", space, "mount", "-t", "tmpfs", "none", str(host.folder))


def _homes(host):
    with suppress(OSError):
        node = NodeRecord.model_validate_json((host.state / "cluster/node.json").read_bytes())
        return [node.home] if node.home else []
    return []
