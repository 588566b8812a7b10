"""Timing for the benchmarks: several ways of doing a job in turns, or a whole process."""

import json
import subprocess
import sys
import time
from collections import defaultdict

# A child's peak memory starts from its parent's size, so a small process stands between.
_PARENT = """
import os, sys
_, status, used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n[{used.ru_utime + used.ru_stime}, {used.ru_maxrss}]")
sys.exit(bool(status))
"""


def measure(*command):
    """A command's output, wall seconds, CPU seconds and peak GB."""
    began, words = time.perf_counter(), [sys.executable, "-S", "-c", _PARENT, *map(str, command)]
    said = subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout
    output, _, usage = said.rstrip().rpartition("\n")
    cpu, kilobytes = json.loads(usage)
    return output, time.perf_counter() - began, cpu, kilobytes * 1024 / 1e9


class Stopwatch:
    """Ways take turns, so that a busy machine slows them alike."""

    def __init__(self):
        self.wall, self.cpu = defaultdict(float), defaultdict(float)

    def time(self, name, work, *arguments, share=1):
        """Only a `share` of the time counts, for a way that is given more work than the others."""
        wall, cpu = time.perf_counter(), time.process_time()
        result = work(*arguments)
        self.wall[name] += share * (time.perf_counter() - wall)
        self.cpu[name] += share * (time.process_time() - cpu)
        return result

    def line(self, name, baseline):
        return (
            f"{name:20} {self.wall[name]:7.2f} s  {self.wall[baseline] / self.wall[name]:5.2f}x   "
            f"CPU {self.cpu[name]:7.1f} s  {self.cpu[baseline] / self.cpu[name]:5.2f}x"
        )
