"""How the time of `import` and `analyze --outcome` grows with a table of given categories.

    python -m benchmarks.import_scale [--accounts N] [--steps N]

The baseline is a CSV of 200 accounts with 200 steps each, on 20 phones. Two others have ten times
its rows: one by longer feeds, and one by more phones and accounts. Start-up is not timed, since it
would hide the growth. Each time is the least CPU of three turns.
"""

import argparse
import csv
import random
import tempfile
import time
from pathlib import Path

import feedaudit

WEEKS = 10
CATEGORIES = ("Neutral", "For", "Against", "Other")
MAPPED = ["account=phone+week", "unit=phone", "arm=side", "category=verdict"]


def write(path, accounts, steps):
    """Only about a third of each feed's positions have a category, as in published tables."""
    rng = random.Random(0)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["phone", "week", "side", "state", "position", "video_id", "verdict"])
        for account in range(accounts):
            phone, week = divmod(account, WEEKS)
            side, weights = ("control", "treated")[phone % 2], (6, 1 + phone % 2, 2, 1)
            for position in sorted(rng.sample(range(3 * steps), steps)):
                post, (verdict,) = rng.getrandbits(62) + 2**62, rng.choices(CATEGORIES, weights)
                writer.writerow([f"PHONE{phone}", week, side, "north", position, post, verdict])
    return path


def timed(table, out):
    began = time.process_time()
    feedaudit.import_(table, out, map=MAPPED)
    imported = time.process_time()
    feedaudit.analyze(out, outcome="partisan=For,Against", window="all").to_dict()
    return imported - began, time.process_time() - imported


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--accounts", type=int, default=200)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--turns", type=int, default=3)
    options = parser.parse_args()
    accounts, steps = options.accounts, options.steps
    sizes = [(accounts, steps), (accounts, 10 * steps), (10 * accounts, steps)]
    with tempfile.TemporaryDirectory() as scratch:
        tables = [write(Path(scratch, f"{n}.csv"), *size) for n, size in enumerate(sizes)]
        timed(tables[0], Path(scratch, "warm-up"))
        turns = [
            [timed(t, t.with_suffix(f".{turn}")) for t in tables] for turn in range(options.turns)
        ]
    least = [[min(part) for part in zip(*own, strict=True)] for own in zip(*turns, strict=True)]
    print("accounts   steps     import (times)    analyze (times)       both (times)")
    for size, own in zip(sizes, least, strict=True):
        pairs = zip([*own, sum(own)], [*least[0], sum(least[0])], strict=True)
        cells = (f"{seconds:9.2f} s ({seconds / base:4.1f})" for seconds, base in pairs)
        print(f"{size[0]:8,} {size[1]:7,}", *cells)


if __name__ == "__main__":
    main()
