"""Every command is killed at each of its file operations, and meets a full disk at each.

`pytest tests/test_interruptions.py -s` prints the number of points for each call.
"""

import os
import re
import sys
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Annotated

import pytest

from farm.base import files
from farm.store import staged
from farm.ui.api.parameters import AnyPath, Help, Run
from tests.every_command import CALLS, Workspace, suggested_call
from tests.file_operations import in_a_fork
from tests.interruptions import COLLECTING, outline, trial

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="files are watched through /proc"),
]


@contextmanager
def already_run(workspace, patch):
    patch.setattr("farm.fleet.run.start.start_run", lambda *arguments, **options: None)
    yield


@contextmanager
def already_tried(workspace, patch):
    patch.setattr("farm.fleet.trial.trial.Trial.run", lambda trial: None)
    patch.setattr("farm.device.phones.borrow.choose_serial", lambda address, serial: "P1")
    patch.setattr("farm.fleet.preflight.starter_inventory.attached", lambda address: {})
    patch.setenv("FEEDAUDIT_ADB", "127.0.0.1:1")
    yield


BY_NAME = {call.name: call for call in CALLS}
# The demo collects its steps by the very call that `run` makes, so only the rest is tried here.
BY_NAME["demo"] = replace(
    BY_NAME["demo"], before=["run campaign.yaml --out new"], around=already_run
)
# A trial's sessions are a run's too, and keep nothing but what the host remembers of any run.
BY_NAME["trial"] = replace(BY_NAME["trial"], around=already_tried, status=0)

REALLY_KILLED = ["verify and rebuild", "init"]
"""A fork for each point is slow. Set KILL_EVERY_CALL to have all calls killed in earnest."""
if os.environ.get("KILL_EVERY_CALL"):
    REALLY_KILLED = [call.name for call in CALLS if call.command not in COLLECTING]


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return Workspace.make(tmp_path_factory.mktemp("workspace"), steps=3)


@pytest.mark.parametrize("name", BY_NAME)
def test_the_next_command_finds_the_data_whole(workspace, record_property, name):
    with trial(workspace, BY_NAME[name]) as tried:
        kills, full_disks, faults = tried.sweep()
    record_property("points", kills + full_disks)
    print(f"\n{name}: {kills} kills, {full_disks} full disks")
    assert not faults, "\n".join(faults[:20])
    assert (kills and full_disks) or tried.new_tree == tried.old_tree, "a change went unseen"


@pytest.mark.parametrize("name", REALLY_KILLED)
def test_a_real_kill_leaves_the_files_that_were_noted_for_its_point(workspace, name):
    with trial(workspace, BY_NAME[name]) as tried:
        noted = in_a_fork(tried.every_kill)
        for at, (operation, left) in enumerate(noted, 1):
            assert outline(tried.kill(at)) == outline(left), operation
    assert noted or os.environ.get("KILL_EVERY_CALL")


def in_place(path, text):
    path.write_text(text)


def in_silence(path, text, write=files.write_text):
    with suppress(OSError):
        write(path, text)


def with_an_odd_error(path, text, write=files.write_text):
    try:
        write(path, text)
    except OSError as error:
        raise LookupError from error


def without_a_decision(folder, place, decided):
    (place / staged.DECIDED).unlink()
    staged._move_into(place / staged.DRAFT, folder)


@pytest.mark.parametrize(
    ("name", "safe", "unsafe", "fault"),
    [
        ("confirm", "base.files.write_text", in_place, "killed.*is not whole"),
        ("init", "base.files.PRIVATE", 0o755, "other users can read"),
        ("pause", "base.files.write_text", with_an_odd_error, "full.*not a plain one"),
        ("pause", "store.staged._carry_out", without_a_decision, "killed.*is not whole"),
        ("confirm", "base.files.write_text", in_silence, "full.*is not whole"),
    ],
)
def test_an_unsafe_way_is_caught(workspace, monkeypatch, name, safe, unsafe, fault):
    monkeypatch.setattr(f"farm.{safe}", unsafe)
    with trial(workspace, BY_NAME[name]) as tried:
        assert re.search(fault, "\n".join(tried.sweep()[2]))


def test_a_new_command_is_called_with_what_its_signature_suggests():
    def grade(
        run: Run, out: Annotated[AnyPath, Help("A .json file.")], *, strict: bool = False
    ): ...

    assert suggested_call(grade).line == "grade run --out new.json"
