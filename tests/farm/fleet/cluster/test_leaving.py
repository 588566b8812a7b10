"""Leaving Ray while other threads are still calling it, as after a second Ctrl-C."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.heavy

PROGRAM = """\
import os, sys, threading, time
import psutil
from farm.base.errors import FeedauditError
from farm.base.signals import is_running
from farm.fleet.cluster.start import embedded_ray, own_ray_processes

class Idle:
    def answer(self):
        pass

def keep_calling():
    try:
        while True:
            actor.call(Idle.answer)
            time.sleep(0.002)
    except FeedauditError as error:
        print(error)

with embedded_ray():
    from farm.fleet.actors.calls import RESTARTING, start_actor

    actor = start_actor("idle", RESTARTING, Idle)
    actor.call(Idle.answer).result()
    family, home = psutil.Process().children(recursive=True), os.environ["HOME"]
    caller = threading.Thread(target=keep_calling, daemon=True)
    caller.start()
    if sys.argv[1] == "dead":
        for process in own_ray_processes():
            process.kill()
            process.wait()
caller.join(30)
print(sum(map(is_running, family)), os.path.exists(home))
"""


@pytest.mark.parametrize("ray", ["alive", "dead"])
def test_the_process_goes_on_and_leaves_nothing_behind(ray):
    ended = subprocess.run(
        [sys.executable, "-c", PROGRAM, ray], capture_output=True, text=True, timeout=300
    )
    assert (ended.returncode, ended.stdout) == (0, "Ray has been stopped.\n0 False\n"), ended.stderr
