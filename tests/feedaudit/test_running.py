"""`run` and `resume`, called from a program that is already busy, as a notebook is."""

import json
import subprocess
import sys

import pytest

from tests.command import BY_KEYWORDS, as_json

CAMPAIGN = f"""\
name: notebook
seed: 7
goal: {{topic: pets}}
accounts_per_arm: 1
phases: [{{name: drive, steps: 60}}]
arms: {{driven: {{policy: qlearning}}, control: {{policy: control}}}}
classifier: {json.dumps(BY_KEYWORDS)}
"""
NOTEBOOK = """\
import asyncio, json, os, signal, sys
import feedaudit, ray, stats

class Cell:
    "Presses the interrupt button as soon as the phones are running."
    def write(self, text):
        if text.startswith("Running"):
            os.kill(os.getpid(), signal.SIGINT)
    def flush(self):
        pass

def state():
    return dict(os.environ), os.getcwd(), [signal.getsignal(n) for n in (1, 2, 15)]

# As a notebook does for each cell, since whoever started us may ignore the signal.
signal.signal(signal.SIGINT, signal.default_int_handler)
before, sys.stderr = state(), Cell()
try:
    feedaudit.run("campaign.yaml", "run")
except KeyboardInterrupt as interrupt:
    print(json.dumps(str(interrupt)))
sys.stderr = sys.__stderr__
result = asyncio.run(asyncio.to_thread(feedaudit.resume, "run"))
assert state() == before and stats.MINE and not ray.is_initialized()
print(json.dumps(result.to_dict()))
"""


@pytest.mark.heavy
def test_an_interrupt_parks_the_phones_and_a_thread_resumes(tmp_path):
    (tmp_path / "campaign.yaml").write_text(CAMPAIGN)
    (tmp_path / "inventory.yaml").write_text("labs: [{name: lab, virtual: {phones: 2}}]")
    (tmp_path / "stats.py").write_text("MINE = True")
    output = subprocess.check_output([sys.executable, "-c", NOTEBOOK], cwd=tmp_path, text=True)
    interrupt, result = map(json.loads, output.splitlines())
    assert interrupt.startswith("Stopped, with every phone parked.")
    assert result["finished"]
    assert result == as_json("analyze", tmp_path / "run")
