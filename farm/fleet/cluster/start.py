"""Starting Ray, or attaching to it, so that it reaches no further than it was told to.

Started bare, Ray asks three cloud metadata addresses where it is, even with usage statistics
off, and listens on the interface that leads to the internet. Whoever reaches its ports can
run code on it. So every node and driver gets its environment from `ray_environment`.
"""

import atexit
import contextlib
import fcntl
import functools
import logging
import os
import resource
import secrets
import shutil
import signal
import site
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import psutil

from classifiers.cache import default_folder
from farm.base.errors import FeedauditError, InputError
from farm.base.host import state_folder
from farm.base.signals import is_running, on_stop_signals
from farm.fleet.cluster import worker_launcher
from farm.fleet.cluster.gate import GATE
from farm.fleet.cluster.records import NodeRecord, differences, own_versions, read_node

OBJECT_STORE_BYTES = 512 * 2**20

_IN_CLUSTER = "FEEDAUDIT_IN_CLUSTER"
_HEAD_RESTART_S = 120
_SHUTDOWN_S = 5
_VITAL = ("raylet", "gcs_server")
_OPEN_FILES, _FILES_A_PHONE = 256, 3
# Ray's core prints what it takes for errors, such as a restartable actor being given handles.
_QUIET = {"RAY_BACKEND_LOG_LEVEL": "fatal"}


@contextlib.contextmanager
def embedded_ray(phones: int = 0) -> Iterator[None]:
    """Run Ray for the length of the block. Import modules that use Ray only inside it."""
    _allow_open_files(_OPEN_FILES + _FILES_A_PHONE * phones)
    # Workers get their models as folders, and have no reason to contact the hub.
    own = {"RAY_AUTH_TOKEN": _token(), "HF_HUB_OFFLINE": "1"}
    options = {"include_dashboard": False, "object_store_memory": OBJECT_STORE_BYTES}
    with _driver(None, own) as home:
        _init(home, "Ray did not start", address="local", _temp_dir=str(home), **options)
        yield


@contextlib.contextmanager
def attached_ray() -> Iterator[None]:
    """Like `embedded_ray`, in the cluster whose head this host runs. The cluster outlives it."""
    head = _running_head()
    assert head.home is not None
    gcs = f"{head.address}:{head.gcs_port}"
    with _driver(head.home / "token", {}) as home:
        _init(home, "The cluster's head did not answer", address=gcs, _node_ip_address=head.address)
        yield


@contextlib.contextmanager
def _driver(token_file: Path | None, own: Mapping[str, str]) -> Iterator[Path]:
    """A private home and Ray's environment for this process, which leaves Ray afterwards."""
    constants = sys.modules.get("ray._private.ray_constants")
    if constants is not None and constants.ENABLE_RAY_CLUSTER:
        raise FeedauditError("Ray was imported too early to be kept on loopback.")
    with private_home() as home:
        settings = {**ray_environment(home, token_file), **own, **_QUIET}
        before = {name: os.environ.get(name) for name in settings}
        _set_environment(settings)
        GATE.open()
        try:
            yield home
        finally:
            # An interrupted start cannot be shut down cleanly, and may not have imported Ray.
            with on_stop_signals(signal.SIG_IGN), contextlib.suppress(Exception):
                _leave_ray(sys.modules["ray"])
            _set_environment(before)


def _leave_ray(ray: Any) -> None:
    GATE.shut(_SHUTDOWN_S)
    if in_cluster() or len(own_ray_processes()) == len(_VITAL):
        ray.shutdown()
        return
    # Ray would wait a minute for its dead processes to answer, now and again at exit.
    atexit.unregister(ray._private.worker.shutdown)
    # It would warn that a thread cannot set signal handlers.
    ray._private.worker.logger.disabled = True
    leaving = threading.Thread(target=ray.shutdown, daemon=True)
    leaving.start()
    leaving.join(_SHUTDOWN_S)


def own_ray_processes() -> list[psutil.Process]:
    """The living processes that an embedded Ray cannot do without."""
    vital = []
    for child in psutil.Process().children():
        with contextlib.suppress(psutil.Error):
            if child.name() in _VITAL and is_running(child):
                vital.append(child)
    return vital


def _allow_open_files(needed: int) -> None:
    """With too few, Ray's processes fail unseen, and its start only times out."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard != resource.RLIM_INFINITY and hard < needed:
        raise FeedauditError(
            f"A process may open only {hard} files here, and this needs {needed}. Raise the limit, "
            "with `ulimit -n` in a new shell or with `LimitNOFILE` in a systemd unit."
        )
    if soft != resource.RLIM_INFINITY and soft < needed:
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (needed if hard == resource.RLIM_INFINITY else hard, hard)
        )


def _running_head() -> NodeRecord:
    """This host's head, waited for if it is restarting Ray. Does not import Ray."""
    deadline = time.monotonic() + _HEAD_RESTART_S
    while (node := read_node()) and node.live and not node.head and not node.ready:
        if time.monotonic() > deadline:
            raise FeedauditError(f"The cluster's head is not ready: {node.doing}")
        time.sleep(0.2)
    if node is None or not node.live:
        raise InputError(
            "This host runs no cluster. Start one, as this user and with this FEEDAUDIT_STATE: "
            "feedaudit cluster start --address ADDRESS --detach"
        )
    if node.head:
        raise InputError(f"A cluster's runs are started on its head, which is {node.head}.")
    if mismatch := differences(own_versions(), node.versions, "the running cluster"):
        raise InputError(
            f"This command has {mismatch}. Install the same on every host, and then stop and start "
            "the cluster."
        )
    return node


def in_cluster() -> bool:
    """Whether this driver or worker belongs to a cluster, rather than to an embedded Ray."""
    return os.environ.get(_IN_CLUSTER) == "1"


@contextlib.contextmanager
def private_home() -> Iterator[Path]:
    """A home and working folder for Ray. What still works in it afterwards is ended."""
    _allow_open_files(_OPEN_FILES)
    # Ray's sockets go in this folder, and a socket's path may have only 107 bytes.
    short = tempfile.gettempdir() if len(tempfile.gettempdir()) <= 20 else "/tmp"
    home = Path(tempfile.mkdtemp(prefix="fa-", dir=short)).resolve()
    descriptor = os.open(home, os.O_RDONLY)
    try:
        # systemd clears old files out of /tmp, except from a folder that is locked.
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        # With this file in its home, Ray does not ask which cloud it is on.
        (home / "ray_bootstrap_config.yaml").write_text("{}\n")
        yield home
    finally:
        os.close(descriptor)
        with on_stop_signals(signal.SIG_IGN):
            clear_home(home)


def clear_home(home: Path) -> None:
    # Every process of this Ray, and no other, has the private folder as its working folder.
    folders = (str(home), f"{home} (deleted)")
    while leftovers := [p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] in folders]:
        for process in leftovers:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        time.sleep(0.05)
    shutil.rmtree(home, ignore_errors=True)


def ray_environment(home: Path, token_file: Path | None = None) -> dict[str, str | None]:
    """What to set, or unset, before Ray is imported. Only a cluster has a `token_file`."""
    android = Path.home() / ".android"
    if android.is_dir() and not (home / ".android").exists():
        # adb finds its keys by HOME alone.
        (home / ".android").symlink_to(android)
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute()
    hub = Path(os.environ.get("HF_HOME") or cache / "huggingface").expanduser().absolute()
    return {
        "HOME": str(home),
        # Workers inherit HOME, so all that is usually found by it is named outright.
        "FEEDAUDIT_STATE": str(state_folder()),
        "FEEDAUDIT_CACHE": str(default_folder()),
        "XDG_CACHE_HOME": str(cache),
        "HF_HOME": str(hub),
        "PYTHONUSERBASE": site.getuserbase(),
        _IN_CLUSTER: "1" if token_file else None,
        # Despite its name, this makes loopback the default on Linux too, where Ray would look
        # for a route to a public address. A cluster's nodes are each told their address.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        # At Ray's default of 15, anything else on the host would spoil the phones' timing.
        "RAY_worker_niceness": "0",
        # Ray would give a model worker the fullest card that fits. The pool chooses one itself.
        "RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES": "1",
        # Nothing reads these, and every process would keep and send them.
        "RAY_task_events_report_interval_ms": "0",
        "RAY_enable_metrics_collection": "0",
        "RAY_event_stats": "0",
        # Under `uv run`, Ray would copy the working folder and build an environment for it.
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        # A call made while Ray is not running would start it, with none of these precautions.
        "RAY_ENABLE_AUTO_CONNECT": "0",
        "RAY_ADDRESS": None,
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": None,
        "RAY_AUTH_TOKEN_PATH": str(token_file) if token_file else None,
        "RAY_DEFAULT_PYTHON_VERSION_MATCH_LEVEL": "minor",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "TOKENIZERS_PARALLELISM": "false",
    }


@functools.cache
def _token() -> str:
    """Ray reads its token once in a process, so a second start must use the same one."""
    return secrets.token_hex(32)


def _init(home: Path, failure: str, **options: Any) -> None:
    import ray

    worker_launcher.install()
    # The raylet's warnings about many actors go to standard output whatever `log_to_driver` says.
    ray._private.worker._worker_logs_enabled = False
    # Ray puts its working folder on the workers' import path, where a user's own stats.py or
    # agents/ would replace ours. It also installs a SIGTERM handler, which is undone here.
    with contextlib.chdir(home), on_stop_signals(None), warnings.catch_warnings(action="ignore"):
        try:
            with _no_standard_error():
                ray.init(log_to_driver=False, logging_level=logging.CRITICAL, **options)
        except Exception as error:  # Ray raises plain Exception for a failed start.
            raise FeedauditError(f"{failure}: {error}") from error


@contextlib.contextmanager
def _no_standard_error() -> Iterator[None]:
    """Ray's core announces there that it has been told to be quiet."""
    kept = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


def _set_environment(settings: Mapping[str, str | None]) -> None:
    for name, value in settings.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
