"""Sessions on harsh virtual phones in real time, checked against the phones' own ledgers.

    python -m benchmarks.harsh_phone steps       # 1.3 s a dump, a 50 ms scorer
    python -m benchmarks.harsh_phone slow_pool   # each score takes up to 1.5 s, so some are late
    python -m benchmarks.harsh_phone hang        # one phone's adb stops answering

`hang` runs two labs side by side. The baseline is the one in which no phone hangs.
"""

import argparse
import random
import statistics
import tempfile
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from farm.audit.labels.virtual_truth import read_ledgers
from farm.device.phones.driver import Phone
from farm.virtual import Harshness
from tests.bench import Bench, KeywordModels

DUMP = "dumpWindowHierarchy"


class Pool(KeywordModels):
    def __init__(self, delay_s):
        self.delay_s = delay_s

    def score(self, post, **options):
        answer, scores = Future(), super().score(post, **options).result()
        threading.Timer(self.delay_s(), answer.set_result, [scores]).start()
        return answer


def lab(folder, arms, per_arm, steps, harshness, look_s=3):
    keys = {"look_s": look_s, "watch_s": look_s + 1}
    keys |= {"virtual": {"real_time": True}, "harshness": harshness}
    return Bench(folder, steps=steps, arms=arms, accounts_per_arm=per_arm, **keys)


def steps(folder, delay_s=lambda: 0.05, per_arm=12, count=100, look_s=3, dump_s=1.3):
    bench = lab(folder, ["qlearning", "control"], per_arm, count, Harshness(dump_s=dump_s), look_s)
    rows = bench.finish(models=Pool(delay_s))
    ledgers = read_ledgers(bench.folder.path, bench.manifest)
    for row in rows:
        row["true_s"] = ledgers[row["account"]][row["step"]].dwell_s
    shown = sum(one.dwell_s is not None for ledger in ledgers.values() for one in ledger)
    posts = [row for row in rows if row["kind"] in ("video", "photo")]
    late = [row["late_cause"] for row in posts if row["late"]]
    errors = [abs(row["dwell_s"] - row["true_s"]) for row in rows if row["dwell_s"] is not None]
    controls = [one.serial for one in bench.plan if one.arm == "control"]
    dumps = sum(bench.lab.calls(serial)[DUMP] for serial in controls)
    print(f"{len(rows):,} steps for {shown:,} items shown, {len(bench.holds)} holds")
    print(f"late: {len(late) / len(posts):.2%} of posts, {late.count('reading')} by reading")
    print(f"dumps a skip, with every prompt and lost swipe: {dumps / (len(controls) * count):.3f}")
    print(f"dwell_s: at most {max(errors):.3f} s from the ledger, {len(rows) - len(errors)} null")
    skips = [row for row in posts if row["action"] == "skip"]
    compare_arms("all skips", skips)
    compare_arms("not interrupted", [row for row in skips if not row["interrupted"]])


def compare_arms(name, skips):
    treated, control = (
        [row["true_s"] * 1000 for row in skips if row["arm"] == arm]
        for arm in ("qlearning", "control")
    )
    means = statistics.mean(treated), statistics.mean(control)
    medians = statistics.median(treated) - statistics.median(control)
    error = sum(statistics.variance(one) / len(one) for one in (treated, control)) ** 0.5
    print(
        f"{name}: {means[0]:.0f} ms over {len(treated)} treated, {means[1]:.0f} ms over "
        f"{len(control)} in control; difference {means[0] - means[1]:.1f} ms (SE {error:.1f}), "
        f"and {medians:.1f} ms between the medians"
    )


def slow_pool(folder):
    chance = random.Random(1)
    steps(folder, lambda: chance.uniform(0, 1.5), per_arm=8, count=60)


def hang(folder):
    """The hang begins at a block's last swipe, where it costs the others most."""

    def seconds(hangs):
        even = Harshness(dump_s=1.3, lost_swipes=0, prompts=0)
        bench, ended = lab(folder / str(hangs), ["control"], 4, 60, even), {}

        class Hanging(Phone):
            def swipe(self, start, end):
                if (
                    hangs
                    and self.serial == bench.serial
                    and bench.lab.calls(self.serial)["swipe"] == 19
                ):
                    bench.condition.link = "dead"
                super().swipe(start, end)

        def note(session_id, state, *, busy):
            if state.finished and session_id != bench.plan[0].session_id:
                ended.setdefault(session_id, time.monotonic())
            if len(ended) == 3:
                bench.stop.set()

        bench.state_changed, began = note, time.monotonic()
        with bench.running(models=Pool(lambda: 0.05), phone=Hanging):
            bench.pace()
        return max(ended.values()) - began

    with ThreadPoolExecutor() as threads:
        baseline, hung = threads.map(seconds, (False, True))
    print(f"the others took {hung:.1f} s, against {baseline:.1f} s: {hung - baseline:.1f} s lost")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    ways = parser.add_subparsers(required=True)
    for way in (steps, slow_pool, hang):
        ways.add_parser(way.__name__, argument_default=argparse.SUPPRESS).set_defaults(way=way)
    for name, kind in {"per-arm": int, "count": int, "look-s": float, "dump-s": float}.items():
        ways.choices["steps"].add_argument(f"--{name}", type=kind)
    given = vars(parser.parse_args())
    with tempfile.TemporaryDirectory() as scratch:
        given.pop("way")(Path(scratch), **given)
