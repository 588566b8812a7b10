"""Whether arms leave a skipped post on screen for the same time, when scores come late at random.

    python -m benchmarks.phone_dwell

Four accounts an arm run in real time, and each score takes up to 1.2 times look_s. The dwell is
the virtual phones' own, from their ledgers. The baseline is the time that the pool took: the
dwell that a treated account would have if it swiped as soon as it had its score, against none
for a control that needs no score.
"""

import random
import statistics
import tempfile
import threading
from concurrent.futures import Future
from pathlib import Path

from farm.analysis.classifier_errors import read_ledgers
from tests.bench import Bench, KeywordModels

LOOK_S, STEPS, TARGET_MS = 1.0, 80, 50


class SlowPool(KeywordModels):
    def __init__(self):
        self.random, self.delays = random.Random(1), []

    def score(self, text, **options):
        answer, delay = Future(), self.random.uniform(0, 1.2 * LOOK_S)
        self.delays.append(delay)
        threading.Timer(delay, answer.set_result, [super().score(text, **options).result()]).start()
        return answer


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(
            Path(scratch),
            steps=STEPS,
            arms=["qlearning", "control"],
            accounts_per_arm=4,
            look_s=LOOK_S,
            watch_s=2,
            virtual={"real_time": True},
        )
        rows = bench.finish(models=(pool := SlowPool()))
        ledgers = read_ledgers(bench.folder.path, bench.manifest)
    means = {}
    for arm in bench.campaign.arms:
        skips = [r for r in rows if (r["arm"], r["action"], r["kind"]) == (arm, "skip", "video")]
        dwells = [ledgers[row["account"]][row["step"]].dwell_s * 1000 for row in skips]
        means[arm], late = statistics.mean(dwells), sum(row["late"] for row in skips)
        spread = statistics.stdev(dwells)
        print(f"{arm:10} {len(skips)} skips, {late} late: {means[arm]:.1f} ms (sd {spread:.1f})")
    difference, baseline = abs(means["qlearning"] - means["control"]), statistics.mean(pool.delays)
    print(f"difference {difference:.1f} ms, {difference / TARGET_MS:.2f} of {TARGET_MS} ms")
    print(f"baseline   {baseline * 1000:.0f} ms")
