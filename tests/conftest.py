import os

import pytest
from hypothesis import settings

from farm.virtual import VirtualLab, read_catalogue
from tests import command

settings.register_profile("quick", max_examples=60, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

# Idle torch threads would otherwise spin, and take the other test process's core.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
# A test that forgot `embedded_ray` would otherwise start a Ray that reaches beyond this machine.
os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"

SLOWEST = ("test_end_to_end", "test_operation", "test_cluster_campaign", "test_session")


def pytest_collection_modifyitems(items):
    """The slowest files go first, so that no core is left with one of them at the end."""
    items.sort(key=lambda item: item.path.stem not in SLOWEST)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    command.own_process = item.get_closest_marker("heavy") is not None


@pytest.fixture(scope="session", autouse=True)
def _no_waiting_for_the_disk():
    """Only a power cut could show the difference."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda descriptor: None)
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
