"""What a host writes down about its node, under cluster/ in its state folder, and tells others."""

import functools
import hashlib
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import psutil
from pydantic import BaseModel, ValidationError

from farm.base import files
from farm.base.host import OUR_PACKAGES, state_folder
from farm.base.signals import is_running

FIRST_PORT = 21000
PORTS = 1000
HEAD_RESOURCE = "feedaudit-head"

Owner = tuple[int, float, str]
"""A process's id, its start in seconds from boot, and that boot. Setting the clock changes none."""

_BOOT = Path("/proc/sys/kernel/random/boot_id")
_SERVICES = (
    *("node_manager", "object_manager", "runtime_env_agent"),
    *("metrics_agent", "metrics_export", "dashboard_agent_listen"),
)
# A host contacts the head every few seconds.
_HEARD_LATELY_S = 20


class Host(BaseModel):
    """A host as it introduces itself to the head.

    Its node listens only on the `PORTS` ports from `port`, on which a head answers handshakes.
    """

    address: str
    port: int = FIRST_PORT
    lab: str | None = None
    gpu: bool = False
    versions: dict[str, str]

    @property
    def gcs_port(self) -> int:
        return self.port + 1

    @property
    def ray_ports(self) -> dict[str, int]:
        ports = {f"{name}_port": port for port, name in enumerate(_SERVICES, self.gcs_port + 1)}
        return ports | {"min_worker_port": self.port + 10, "max_worker_port": self.port + PORTS - 1}


class Guest(Host):
    """A host as the head last heard from it. `refusal` says why it was turned away."""

    heard: float
    ready: bool = False
    refusal: str | None = None

    @property
    def present(self) -> bool:
        return time.time() - self.heard < _HEARD_LATELY_S


class NodeRecord(Host):
    """A host's own note of its node.

    `head` is the address joined, or None on the head, which alone has `guests`. `owner` is the
    supervisor, and `home` its Ray's private folder.
    """

    format: int = 1
    head: str | None = None
    token_file: Path
    owner: Owner | None = None
    home: Path | None = None
    ready: bool = False
    failures: int = 0
    doing: str = "Starting."
    guests: list[Guest] = []

    @property
    def live(self) -> bool:
        return living(self.owner) is not None


def identity(process: psutil.Process) -> Owner:
    booted, boot = psutil.boot_time(), _BOOT.read_text().strip() if _BOOT.exists() else ""
    return process.pid, round(process.create_time() - booted, 2), boot


def living(owner: Owner | None) -> psutil.Process | None:
    with suppress(psutil.Error):
        if owner:
            process = psutil.Process(owner[0])
            _, began, boot = identity(process)
            same = abs(began - owner[1]) < 2 and boot == owner[2]
            return process if same and is_running(process) else None
    return None


def lab_resource(lab: str) -> str:
    """The Ray resource that a lab's host offers. Unlike a node's id, it outlasts a restart."""
    return f"feedaudit-lab-{hashlib.sha256(lab.casefold().encode()).hexdigest()[:16]}"


def cluster_folder() -> Path:
    return state_folder() / "cluster"


def read_node() -> NodeRecord | None:
    try:
        return NodeRecord.model_validate_json((cluster_folder() / "node.json").read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def write_node(node: NodeRecord) -> None:
    files.write_text(cluster_folder() / "node.json", node.model_dump_json(indent=1))


@functools.cache
def own_versions() -> dict[str, str]:
    """What must be the same on every host, since they exchange pickled objects and scores."""
    # Two checkouts can differ and still have one version number.
    root, code = Path(__file__).parents[3], hashlib.sha256()
    for package in OUR_PACKAGES:
        for path in sorted((root / package).rglob("*.py")):
            code.update(path.read_bytes())
    return {
        "feedaudit": f"{version('feedaudit')} (code {code.hexdigest()[:8]})",
        "Ray": version("ray"),
        "silero-vad": version("silero-vad"),
        "Python": f"{sys.version_info.major}.{sys.version_info.minor}",
    }


def differences(these: Mapping[str, str], those: Mapping[str, str], other: str) -> str | None:
    """Such as "Ray 2.60.0 where the head has 2.61.0"."""
    mismatches = [
        f"{name} {these.get(name, 'unknown')} where {other} has {theirs}"
        for name, theirs in those.items()
        if these.get(name) != theirs
    ]
    return ", and ".join(mismatches) or None
