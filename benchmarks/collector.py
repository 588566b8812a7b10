"""Rows a second, and memory, of the collector's actor with 1,000 sessions.

    python -m benchmarks.collector [--sessions 1000] [--rounds 20]

Each session ships a block of 20 steps at a time, as sessions do when the collector is what they
wait for. The sender shares this machine, and after the first block encodes once what each session
would encode on its own host. The baseline does only what durability needs: it appends the same
records to as many files and syncs each, with no Ray, no rows and no Parquet.
"""

import argparse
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


def baseline(folder, template, sessions):
    journals = [Journal(folder / f"{name}.jsonl") for name in sessions[:1]]
    for name in sessions[1:]:
        journals[-1].close()
        journals.append(Journal(folder / f"{name}.jsonl"))
    records, began = template.records(0), time.perf_counter()
    for journal in journals:
        journal.extend(records)
        journal.close()
    return len(sessions) * BLOCK / (time.perf_counter() - began)


def collect(folder, template, sessions, rounds):
    from farm.fleet.actors.collector import RemoteCollector
    from farm.store.collector import Collector

    collector = RemoteCollector(folder, sessions)
    collector.call(Collector.progress).result()
    family = psutil.Process().children(recursive=True)
    (actor,) = [member for member in family if "CollectorActor" in "".join(member.cmdline())]
    began, memory = time.perf_counter(), []
    for number in range(rounds):
        later = number and as_lines(template.records(number))
        calls = [
            collector.store(name, later or as_lines(template.records(0, session_id=name)), {})
            for name in sessions
        ]
        wait(calls)
        collector.call(Collector.flush).result()
        memory.append(actor.memory_info().rss / 1e6)
    seconds = time.perf_counter() - began
    assert count_rows(folder) == len(sessions) * BLOCK * rounds
    return count_rows(folder) / seconds, memory


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sessions", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=20)
    size, template = parser.parse_args(), Template("random")
    sessions = [f"s{number:04}" for number in range(size.sessions)]
    with tempfile.TemporaryDirectory() as scratch:
        floor = baseline(Path(scratch) / "plain", template, sessions)
        with embedded_ray():
            rate, memory = collect(RunFolder(Path(scratch)), template, sessions, size.rounds)
    print(f"collector {rate:7,.0f} rows/s")
    print(f"baseline  {floor:7,.0f} rows/s; the collector reaches {rate / floor:.2f} of it")
    quarter = max(size.rounds // 4, 1)
    for done in range(quarter, size.rounds + 1, quarter):
        rows, used = done * BLOCK * size.sessions, memory[done - 1]
        print(f"after {rows:,} rows: {used:.0f} MB, {used / memory[quarter - 1]:.2f}")
