"""Rows a second, and memory, of the collector's actor with 1,000 sessions.

    python -m benchmarks.collector

Each session ships a block of 20 steps at a time, as sessions do when the collector is what they
wait for. The sender shares this machine, and after the first block encodes once what each session
would encode on its own host. The baseline does only what durability needs: it appends the same
records to 1,000 files and syncs each, with no Ray, no rows and no Parquet.
"""

import tempfile
import time
from concurrent.futures import wait
from pathlib import Path

import psutil

from benchmarks.journals import BLOCK, Template
from farm.fleet.cluster.start import embedded_ray
from farm.store.folder import RunFolder
from farm.store.journal import Journal, as_lines
from farm.store.parts import count_rows

SESSIONS = [f"s{number:04}" for number in range(1000)]
ROUNDS = 20


def baseline(folder, template):
    journals = [Journal(folder / f"{name}.jsonl") for name in SESSIONS[:1]]
    for name in SESSIONS[1:]:
        journals[-1].close()
        journals.append(Journal(folder / f"{name}.jsonl"))
    records, began = template.records(0), time.perf_counter()
    for journal in journals:
        journal.extend(records)
        journal.close()
    return len(SESSIONS) * BLOCK / (time.perf_counter() - began)


def collect(folder, template):
    from farm.fleet.actors.collector import RemoteCollector
    from farm.store.collector import Collector

    collector = RemoteCollector(folder, SESSIONS)
    collector.call(Collector.progress).result()
    family = psutil.Process().children(recursive=True)
    (actor,) = [member for member in family if "CollectorActor" in "".join(member.cmdline())]
    began, memory = time.perf_counter(), []
    for number in range(ROUNDS):
        later = number and as_lines(template.records(number))
        calls = [
            collector.store(name, later or as_lines(template.records(0, session_id=name)), {})
            for name in SESSIONS
        ]
        wait(calls)
        collector.call(Collector.flush).result()
        memory.append(actor.memory_info().rss / 1e6)
    seconds = time.perf_counter() - began
    assert count_rows(folder) == len(SESSIONS) * BLOCK * ROUNDS
    return count_rows(folder) / seconds, memory


if __name__ == "__main__":
    template = Template("random")
    with tempfile.TemporaryDirectory() as scratch:
        floor = baseline(Path(scratch) / "plain", template)
        with embedded_ray():
            rate, memory = collect(RunFolder(Path(scratch)), template)
    print(f"collector {rate:7,.0f} rows/s")
    print(f"baseline  {floor:7,.0f} rows/s; the collector reaches {rate / floor:.2f} of it")
    for number in (4, 9, 14, 19):
        rows = (number + 1) * BLOCK * len(SESSIONS)
        print(f"after {rows:,} rows: {memory[number]:.0f} MB, {memory[number] / memory[4]:.2f}")
