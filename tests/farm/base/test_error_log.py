"""Unexpected errors keep their traceback, and are told in one line."""

import subprocess
import sys

import pytest

from tests.releases import copy_of

FAULTY_COMMAND = """
import threading
import farm.ui.cli

def faulty(prog_name):
    thread = threading.Thread(target=lambda: {}["in a thread"])
    thread.start()
    thread.join()
    raise ValueError("first line\\nsecond line")

farm.ui.cli.app = faulty
farm.ui.cli.main()
"""


@pytest.mark.parametrize("kind", ["run", "export"])
def test_a_commands_fault_is_logged_in_its_run_and_never_in_an_export(tmp_path, monkeypatch, kind):
    monkeypatch.setenv("FEEDAUDIT_STATE", str(tmp_path / "state"))
    folder = copy_of(f"698c638/{kind}s/first", tmp_path / kind)
    command = [sys.executable, "-c", FAULTY_COMMAND, "analyze", folder, "x" * 5000]
    done = subprocess.run(command, capture_output=True, text=True)
    (log,) = tmp_path.rglob("errors.log")
    assert log.parent == (folder if kind == "run" else tmp_path / "state")
    assert (done.returncode, done.stderr) == (
        1,
        f"feedaudit: unexpected ValueError: first line\\nsecond line. Its traceback is in {log}.\n",
    )
    assert "in faulty" in log.read_text()
    assert "KeyError: 'in a thread'" in log.read_text()
