"""Journals of any length, made by repeating one real block. Shared by several benchmarks."""

import tempfile
from pathlib import Path

from farm.store.journal import from_lines, stamped
from tests.bench import Bench

BLOCK = 20


def with_checksums(records):
    return from_lines([stamped(record) for record in records])


class Template:
    def __init__(self, policy):
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(Path(scratch), steps=2 * BLOCK, arms=[policy])
            bench.state_changed = lambda name, state, busy: setattr(self, "state", state)
            bench.finish()
            records = bench.records()
        self.first = records[0]
        starts = [i for i, record in enumerate(records) if record["type"] == "health"]
        self.block = records[starts[0] : starts[1]]
        self.seconds = self.block[-1]["time"] - self.block[0]["time"]

    def records(self, number, **identity):
        """Those of the block with this number. The first has the session's own before it."""
        records = [self.first | identity] if number == 0 else []
        for index, record in enumerate(self.block, 1 + number * len(self.block)):
            moved = {"n": index}
            for keys, by in (
                (("step", "until"), BLOCK),
                (("time", "shown", "start"), self.seconds),
                (("round",), 1),
            ):
                moved |= {key: record[key] + number * by for key in keys if key in record}
            records.append(record | moved)
        return with_checksums(records)
