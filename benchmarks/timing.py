"""Timing several ways of doing a job in turns, so that a busy machine slows them alike."""

import time
from collections import defaultdict


class Stopwatch:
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
