import gc
import os
from contextlib import nullcontext
from functools import cache

# Idle threads of numpy and torch would otherwise spin, and take another test process's core.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
# A test that forgot `embedded_ray` would otherwise start a Ray that reaches beyond this machine.
os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"

import pytest
import typer.main
from hypothesis import settings

from farm.virtual import VirtualLab, read_catalogue
from tests import command

settings.register_profile("quick", max_examples=60, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

# These begin first, so that no core is left with a long one at the end. test_pool must lead:
# `embedded_ray` refuses a process that has imported Ray, as the stand-ins do.
EARLY = (
    *("actors/test_pool.py", "tests/test_interruptions.py", "run/test_end_to_end.py"),
    *("cluster/test_cluster_campaign.py", "tests/test_benchmarks.py", "run/test_operation.py"),
    *("tests/test_tutorial.py", "cluster/test_gpu_hosts.py", "tests/test_released.py"),
)
LAY_OUT_FIGURES = ("test_report", "test_series", "test_rehearsal")
CORES = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What the imports make lives to the end, so the garbage collector need never look at it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        # By default it runs after every 700 new objects, which one table's rows far exceed.
        gc.set_threshold(50_000, 20, 20)
        gc.enable()


def pytest_collection_modifyitems(items):
    """After the `EARLY` files come those with a heavy test. A file's tests stay together."""
    heavy = {item.path for item in items if item.get_closest_marker("heavy")}

    @cache
    def place(path):
        early = (number for number, name in enumerate(EARLY) if path.match(name))
        return next(early, len(EARLY)), path not in heavy

    items.sort(key=lambda item: place(item.path))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    command.with_ray = heavy = item.get_closest_marker("heavy") is not None
    # A session and its virtual phone take turns, which costs a quarter less on a single core.
    if CORES and (worker := os.environ.get("PYTEST_XDIST_WORKER")):
        own = CORES[int(worker.removeprefix("gw")) % len(CORES)]
        os.sched_setaffinity(0, CORES if heavy else [own])


@pytest.fixture(scope="session", autouse=True)
def _no_needless_waiting(tmp_path_factory):
    """These hold only in this process. The heavy tests' commands run without them."""
    jar = tmp_path_factory.mktemp("uiautomator") / "u2.jar"
    jar.write_bytes(bytes(10_000))
    with pytest.MonkeyPatch.context() as patch:
        # Only a power cut could show the difference.
        patch.setattr(os, "fsync", lambda descriptor: None)
        # A virtual phone never runs the 4 MB server that each new session would send it.
        patch.setattr("uiautomator2.core.with_package_resource", lambda name: nullcontext(jar))
        # Its picture-in-picture window opens at once.
        for module in ("farm.device.phones.driver", "farm.fleet.preflight.phone_checks"):
            patch.setattr(f"{module}.FLOATS_AFTER_S", 0)
        # typer would build every command again for each call.
        patch.setattr(typer.main, "get_command", cache(typer.main.get_command))
        yield


@pytest.fixture(scope="module", autouse=True)
def _no_needless_layout(request):
    """Fitting a figure's margins costs more than drawing it, so only some files have it done."""
    with pytest.MonkeyPatch.context() as patch:
        if request.path.stem not in LAY_OUT_FIGURES:
            patch.setattr("matplotlib.figure.Figure.get_layout_engine", lambda figure: None)
        yield


@pytest.fixture(scope="session", autouse=True)
def _own_cache_and_no_adb(tmp_path_factory):
    """Tests share a cache and a state of their own, and can never reach a real adb server."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FEEDAUDIT_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("FEEDAUDIT_STATE", str(tmp_path_factory.mktemp("state")))
        patch.setenv("FEEDAUDIT_ADB", "127.0.0.1:0")
        patch.setenv("ADBUTILS_ADB_PATH", "/bin/false")
        yield


@pytest.fixture
def lab(tmp_path):
    """One virtual phone, P1."""
    catalogue = read_catalogue()
    VirtualLab.create(tmp_path, serials=["P1"], world="default", seed=1, catalogue=catalogue)
    with VirtualLab(tmp_path) as running:
        yield running
