"""How long `feedaudit label` takes to draw from 1,000 accounts of 600 steps, beside `analyze`.

    python benchmarks/drawing.py

Each command runs three times in turn, in a process of its own, and the least time counts.
"""

import multiprocessing
import shutil
import sys
import tempfile
from pathlib import Path

from analysis_scale import ACCOUNTS, measure, write

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        writer = multiprocessing.Process(
            target=write, args=(Path(scratch), 600 * ACCOUNTS, ["run"])
        )
        writer.start()
        writer.join()
        run, feedaudit = Path(scratch) / "run", [Path(sys.executable).with_name("feedaudit")]
        times = {"analyze": [], "label": []}
        for turn in range(3):
            shutil.rmtree(run / "labels", ignore_errors=True)
            times["analyze"].append(measure(*feedaudit, "analyze", run)[1:])
            sheet = Path(scratch) / f"sheet{turn}.xlsx"
            times["label"].append(measure(*feedaudit, "label", run, "--out", sheet)[1:])
    least = {
        name: [min(column) for column in zip(*own, strict=True)] for name, own in times.items()
    }
    for name, (wall, cpu, peak) in least.items():
        ratios = f"{wall / least['analyze'][0]:.2f}x, and {cpu / least['analyze'][1]:.2f}x in CPU"
        print(f"{name:8}{wall:6.1f} s  CPU {cpu:5.1f} s  {peak:5.2f} GB  {ratios}")
