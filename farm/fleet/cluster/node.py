"""One start of this host's Ray node, in a process that ends when Ray or its supervisor does."""

import json
import os
import select
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from farm.base import error_log, files
from farm.fleet.cluster import worker_launcher
from farm.fleet.cluster.records import HEAD_RESOURCE, NodeRecord, cluster_folder, lab_resource
from farm.fleet.cluster.start import OBJECT_STORE_BYTES, private_home, ray_environment

_START_LIMIT_S = 300
# An actor takes a thousandth of its host's resource.
_PLACES = 1000


class NodeProcess:
    """The node's process, as the supervisor sees it. `gcs` is the head's Ray, or None to be it."""

    def __init__(self, record: NodeRecord, token: str, gcs: str | None) -> None:
        self.log, self.began = cluster_folder() / "ray.log", time.monotonic()
        with ExitStack() as stack:
            self.home = stack.enter_context(private_home())
            # A copy, since Ray would not read a file with a byte-order mark as we do.
            files.write_secret(self.home / "token", f"{token}\n")
            settings = os.environ | ray_environment(self.home, self.home / "token")
            with files.open_private(self.log, "wb") as log:
                self._process = subprocess.Popen(
                    [sys.executable, "-m", __name__, json.dumps(_parameters(record, gcs))],
                    cwd=self.home,
                    env={name: value for name, value in settings.items() if value is not None},
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    # Out of reach of Ctrl-C, so that runs can park their phones first.
                    start_new_session=True,
                )
            self._stack = stack.pop_all()

    @property
    def ready(self) -> bool:
        return (self.home / "ready").exists()

    def fault(self) -> str | None:
        """Why the node is of no more use, if it is not."""
        if self._process.poll() is None:
            late = not self.ready and time.monotonic() - self.began > _START_LIMIT_S
            return f"it did not start in {_START_LIMIT_S} s" if late else None
        with suppress(OSError):
            return (self.home / "fault").read_text(encoding="utf-8")
        return "its process was killed"

    def end(self) -> None:
        self._process.kill()
        self._process.communicate()
        self._stack.close()


def _parameters(record: NodeRecord, gcs: str | None) -> dict[str, Any]:
    resources = {lab_resource(record.lab): _PLACES} if record.lab else {}
    if gcs is None:
        own = {"gcs_server_port": record.gcs_port, "include_dashboard": False}
        resources[HEAD_RESOURCE] = _PLACES
    return {
        **(own if gcs is None else {"gcs_address": gcs}),
        **record.ray_ports,
        "node_ip_address": record.address,
        "node_name": record.address,
        "resources": resources,
        # Ray counts them where they are offered. A lab's host may have a GPU for its screen.
        "num_gpus": None if record.gpu else 0,
        "object_store_memory": OBJECT_STORE_BYTES,
    }


def _serve(parameters: dict[str, Any], home: Path) -> str:
    # `ray start` would look for a route to a public address when given a loopback one, and
    # would not notice a part of the node that ends on SIGTERM.
    from ray._private.node import Node as RayNode
    from ray._private.parameter import RayParams

    worker_launcher.install()
    head = "gcs_address" not in parameters
    # Unless a head says that `ray.init` started it, it tells Ray's makers that statistics are off.
    node = RayNode(RayParams(**parameters, temp_dir=str(home)), head=head, ray_init_cluster=head)
    (home / "ready").touch()
    # The supervisor holds the other end of standard input, and never writes to it.
    while not select.select([sys.stdin], [], [], 0.5)[0]:
        for name, process in node.dead_processes():
            if name in ("gcs_server", "raylet"):
                return f"Ray's {name} ended with status {process.returncode}"
    return "its supervisor is gone"


def _main() -> None:
    home = Path.cwd()
    if not (home / "ray_bootstrap_config.yaml").exists() or Path.home() != home:
        sys.exit("A node is started by `feedaudit cluster start` or `feedaudit cluster join`.")
    try:
        fault = _serve(json.loads(sys.argv[1]), home)
    except Exception as error:  # Ray raises plain Exception for a failed start.
        fault = " ".join(f"Ray did not start: {error_log.explain(error)}".split()).rstrip(".")
    (home / "fault").write_text(fault, encoding="utf-8")
    # The kernel ends Ray's processes with this one. Ray's own exit would wait for each.
    os._exit(1)


if __name__ == "__main__":
    _main()
