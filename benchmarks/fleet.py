"""The step rate and memory of 64 virtual phones in real time, with every score in the cache.

    python -m benchmarks.fleet

The baseline is the ideal rate: the same items, each on screen for exactly look_s or watch_s,
with phones that wait only for the slowest of their lab in each block.
"""

import contextlib
import json
import os
import statistics
import tempfile
from collections import Counter
from pathlib import Path

import psutil

from farm.store.folder import RunFolder
from farm.store.journal import read_records
from farm.store.parts import read_steps
from tests.chaos import quick_campaign
from tests.command import FEEDAUDIT, SMALL_TEXT_MODEL, feedaudit

PHONES, STEPS, LOOK_S = 64, 200, 3
WORDS = ("My dog learnt a new trick", "Soup for a cold day", "The last lap", "Our new kitchen")


def prepare(folder):
    rows = [f"{n},{WORDS[n % 4]} part {n},{WORDS[n % 4][-3:]}" for n in range(200)]
    (folder / "posts.csv").write_text("\n".join(["item_id,caption,category", *rows]))
    arms = ("threshold", "control")
    quick_campaign(folder, PHONES // 2, STEPS, arms, look_s=LOOK_S, watch_s=30)
    lab = {
        "name": "lab",
        "virtual": {"phones": PHONES, "real_time": True, "catalogue": "posts.csv"},
    }
    (folder / "inventory.yaml").write_text(json.dumps({"labs": [lab]}))
    scoring = ("--topic", "pets", "--text-model", SMALL_TEXT_MODEL, "--out", "scored.csv")
    feedaudit("classify", "posts.csv", *scoring, cwd=folder)


def run(folder):
    """The phone actors' memory, read once, when they have taken a block and are all there."""
    process = psutil.Popen([FEEDAUDIT, "run", "campaign.yaml", "--out", "run"], cwd=folder)
    memory = []
    while process.poll() is None:
        with contextlib.suppress(psutil.TimeoutExpired):
            process.wait(1)
        if not memory and (folder / "run/steps/part-000002.parquet").exists():
            family = process.children(recursive=True)
            memory = [p.memory_full_info() for p in family if "PhoneActor" in "".join(p.cmdline())]
    assert len(memory) == PHONES
    return memory


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["FEEDAUDIT_CACHE"] = str(folder / "cache")
        prepare(folder)
        memory = run(folder)
        rows = read_steps(RunFolder(folder / "run")).to_pylist()
        records = [r for path in folder.glob("run/journals/*.jsonl") for r in read_records(path)]
    began = min(record["start"] for record in records if record["type"] == "block")
    seconds = max(record["time"] for record in records if record["type"] == "left") - began
    posts = Counter((row["step"] // 20, row["account"]) for row in rows if row["kind"] == "video")
    ideal = LOOK_S * sum(
        max(n for (b, _), n in posts.items() if b == block) for block in range(STEPS // 20)
    )
    print(f"\n{len(rows) / seconds:.2f} steps/s, against an ideal {len(rows) / ideal:.2f}")
    print(f"{ideal / seconds:.3f} of the ideal; {sum(r['late'] for r in rows)} late")
    for name in ("pss", "uss", "rss"):
        megabytes = statistics.mean(getattr(info, name) for info in memory) / 1e6
        print(f"{name}: {megabytes:.0f} MB a phone")
