"""Open files, threads and memory of one session over 20,000 steps.

    python -m benchmarks.phone_soak

The session, its harsh virtual phone and the collector share this process, so a leak in any of them
shows. Every 100 steps a reply is dropped and the on-phone server is restarted. The baseline is
the same process after 2,000 steps.
"""

import gc
import tempfile
from pathlib import Path

import psutil

from farm.virtual import Harshness
from tests.bench import Bench, PhonesClock

STEPS, EVERY = 20_000, 2_000


class Soak(Bench):
    steps = 0

    def block_done(self):
        super().block_done()
        self.steps += 20
        if self.steps % EVERY == 0:
            gc.collect()
            me = psutil.Process()
            self.readings.append((me.num_fds(), me.num_threads(), me.memory_info().rss / 1e6))
            print(
                "{:6} steps: {} files, {} threads, {:.1f} MB".format(self.steps, *self.readings[-1])
            )
        if self.steps % 100 == 20:
            self.inject("swipe", "drop")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        soak = Soak(Path(scratch), steps=STEPS, arms=["autolike"], harshness=Harshness())
        soak.readings = []
        assert len(soak.finish(clock=PhonesClock)) == STEPS
    first, last = soak.readings[0], soak.readings[-1]
    for name, before, after in zip(("files", "threads", "memory"), first, last, strict=True):
        print(f"{name:8} {after / before:.3f} times the baseline")
