"""Device operations and host time for one like and one swipe, beside stock selector calls.

    python -m benchmarks.phone_step [--steps N] [--rounds N]

Ours is a whole session, with its journal, against a harsh phone that takes no time, and confirms
both gestures. Its time includes the virtual phone's drawing of the screen for the post's picture.
The baselines use uiautomator2 as it comes, and confirm nothing: `selectors` probes four labels,
clicks one and swipes; `selectors, reading` also reads the item's text.
These are not a phone's times: there, one dump may cost more than several selector calls.
"""

import argparse
import itertools
import statistics
import tempfile
import time
from pathlib import Path

import adbutils
import uiautomator2

from farm.virtual import VirtualLab
from tests.bench import QUICK, Bench, KeywordModels


def bench_in(folder, steps, **keys):
    """A feed without ads, on which every post is liked."""
    folder.mkdir()
    rows = "".join(f"{number},dog {number},pets,Day {number % 50}\n" for number in range(2000))
    (folder / "posts.csv").write_text("item_id,caption,category,screen_text\n" + rows)
    world = {"name": "default", "ad_share": 0}
    return Bench(
        folder / "run",
        steps=steps,
        arms=["threshold"],
        posts=folder / "posts.csv",
        world=world,
        harshness=QUICK,
        **keys,
    )


def mark(lab, serial):
    return time.perf_counter(), lab.calls(serial)["operations"], time.process_time()


def ours(folder, steps, *, pictures):
    """Measured from one caption's request to the next."""
    bench, marks = bench_in(folder, steps, keep_pictures=pictures), []

    class Timed(KeywordModels):
        def score(self, post, **options):
            marks.append(mark(bench.lab, bench.serial))
            return super().score(post, **options)

    rows = bench.finish(models=Timed())
    assert {(row["applied"], row["outcome"]) for row in rows if row["caption"]} == {
        ("like", "confirmed")
    }
    return marks


def stock(folder, steps, *, reading):
    bench, marks = bench_in(folder, steps), []
    with VirtualLab(bench.folder.virtual_lab(0)) as lab:
        client = adbutils.AdbClient("127.0.0.1", int(lab.adb_address.rpartition(":")[2]))
        phone = uiautomator2.connect(client.device(bench.serial))
        lab.by_hand(bench.serial, "launch")
        for _ in range(steps // 4):
            marks.append(mark(lab, bench.serial))
            for label in ("Ad", "Sponsored", "Tap to watch LIVE"):
                assert not phone(text=label).exists()
            assert phone(description="Like").exists()
            if reading:
                for id in ("title", "desc"):
                    assert phone(resourceId=id).info["text"]
                for label in ("Sound:", "Like video"):
                    assert phone(descriptionContains=label).info["contentDescription"]
            phone(description="Like").click()
            phone.swipe_ext("up")
        phone.stop_uiautomator()
    assert [shown.taps for shown in bench.ledger()[:-1]] == [["like"]] * (steps // 4)
    return marks


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=20, help="the baselines take a quarter")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    ways = {
        "feedaudit": lambda folder: ours(folder, options.steps, pictures=True),
        "without pictures": lambda folder: ours(folder, options.steps, pictures=False),
        "selectors": lambda folder: stock(folder, options.steps, reading=False),
        "selectors, reading": lambda folder: stock(folder, options.steps, reading=True),
    }
    seconds, operations, cpu = ({name: [] for name in ways} for _ in range(3))
    with tempfile.TemporaryDirectory() as scratch:
        for round in range(options.rounds):
            for name, way in ways.items():
                for before, after in itertools.pairwise(way(Path(scratch) / f"{name}{round}")):
                    seconds[name].append(after[0] - before[0])
                    operations[name].append(after[1] - before[1])
                    cpu[name].append(after[2] - before[2])
    mine = statistics.median(seconds["feedaudit"])
    print(f"{'':20}operations  median ms  CPU ms  feedaudit's share")
    for name in ways:
        median, usual = statistics.median(seconds[name]), statistics.median_low(operations[name])
        busy = statistics.median(cpu[name])
        print(f"{name:20}{usual:10}{median * 1000:11.1f}{busy * 1000:8.1f}  {mine / median:.3f}")
