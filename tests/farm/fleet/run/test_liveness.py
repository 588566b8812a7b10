"""Copies of a run, clocks that are set, and too few files."""

import json
import os
import resource
import shutil
import subprocess
import sys
import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from farm.base.errors import FeedauditError
from farm.fleet.run import control
from farm.fleet.run.monitor import Monitor
from farm.fleet.run.overview import overview
from farm.store.events import read_events
from farm.store.status import read_status
from tests.bench import Bench
from tests.farm.device.session.test_durability import until

QUIET = SimpleNamespace(notice=lambda text: None)


@pytest.fixture
def monitor(tmp_path):
    bench = Bench(tmp_path / "run")
    with closing(Monitor(bench.folder.path, bench.manifest, QUIET)) as opened:
        opened.write({}, 0)
        yield opened


@pytest.mark.parametrize("copy", [shutil.copy2, os.link])
def test_a_copy_of_a_live_run_is_not_live_and_stopping_it_stops_nothing(tmp_path, monitor, copy):
    backup = shutil.copytree(tmp_path / "run", tmp_path / "backup", copy_function=copy)
    assert (overview(tmp_path / "run")["state"], overview(backup)["state"]) == (
        "running",
        "interrupted",
    )
    assert control.ask_to_stop(backup) is None


def test_a_run_stays_live_and_reporting_when_the_clock_is_set(tmp_path, monitor, monkeypatch):
    path, wall, steady = tmp_path / "run/status.json", time.time, time.monotonic
    stored = json.loads(path.read_text())
    # A process's start time is counted back from the clock, and so moves with it.
    path.write_text(json.dumps(stored | {"owner": [os.getpid(), stored["owner"][1] + 3600]}))
    assert control.is_live(tmp_path / "run")
    monkeypatch.setattr(time, "time", lambda: wall() - 3600)
    monkeypatch.setattr(time, "monotonic", lambda: steady() + 2)
    monitor.write({}, 7)
    assert read_status(tmp_path / "run").pool_waiting == 7


def test_a_process_of_another_host_is_not_signalled_here(tmp_path, monitor):
    path = tmp_path / "run/status.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"process_space": "elsewhere"}))
    with pytest.raises(FeedauditError, match="another host"):
        control.ask_to_stop(tmp_path / "run")


@pytest.mark.parametrize("newer", ["exists", "is lost"])
def test_an_older_copy_is_refused_or_says_what_it_lacks(tmp_path, monkeypatch, newer):
    bench, run = Bench(tmp_path / "run", steps=60, arms=["control"]), tmp_path / "run"
    running = bench.running
    monkeypatch.setattr(bench, "running", lambda: running(state=tmp_path / "state"))
    until(bench, 1)
    for name in ("spool", "journals", "steps"):
        shutil.copytree(run / name, tmp_path / "backup" / name)
    until(bench, 1)
    if newer == "exists":
        shutil.copytree(run, tmp_path / "newer")
        (memo,) = (tmp_path / "state/items").iterdir()
        memo.write_text(memo.read_text().replace(str(run), str(tmp_path / "newer")))
    for name in ("spool", "journals", "steps"):
        shutil.rmtree(run / name)
        shutil.copytree(tmp_path / "backup" / name, run / name)
    until(bench, 1)
    lacking = [(e.step, e.detail) for e in read_events(run) if e.kind == "unrecorded"]
    if newer == "exists":
        assert f"only {tmp_path / 'newer'} holds" in str(bench.problems["s0001"])
        assert (len(bench.rows()), lacking) == (20, [])
    else:
        assert (len(bench.rows()), lacking) == (40, [(20, "at least 20 items")])


def test_too_few_open_files_are_named_before_ray_is_started():
    program = "from farm.fleet.cluster.start import embedded_ray; embedded_ray().__enter__()"
    ended = subprocess.run(
        [sys.executable, "-c", program],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48)),
        capture_output=True,
        text=True,
    )
    assert "may open only 48 files here" in ended.stderr
