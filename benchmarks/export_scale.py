"""The memory and time of `feedaudit export` for a run of 10,000,000 steps.

    python -m benchmarks.export_scale [parquet] [csv] [jsonl] [--steps N] [--text]

The baseline streams the same parts into one Parquet file with Arrow, and changes nothing. Every
post differs from every other, which is the most work for pseudonyms. JSON Lines needs
10 GB of disk.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.analysis_scale import BLOCK, write
from benchmarks.timing import measure
from farm.store.folder import RunFolder
from farm.store.manifest import read_manifest
from farm.store.parts import read_steps, replace_steps
from farm.store.seal import close_seal
from farm.store.staged import staged_change
from tests.command import FEEDAUDIT

COPY = """
import sys, pathlib, pyarrow.parquet as pq
parts = sorted(pathlib.Path(sys.argv[1]).glob("steps/*.parquet"))
with pq.ParquetWriter(sys.argv[2], pq.read_schema(parts[0]), compression="zstd") as out:
    for part in parts:
        for batch in pq.ParquetFile(part).iter_batches(50_000):
            out.write_batch(batch)
"""


def write_run(folder, rows, accounts):
    """A block of steps for every account, over and over, with new posts each time."""
    write(folder, accounts * BLOCK, accounts)
    run, rng = RunFolder(folder), np.random.default_rng(0)
    block = read_steps(run)
    words = pa.array(list(map("".join, rng.choice(list("aeiklmnorstu"), (20_000, 6)))))

    def text(*parts):
        drawn = [part or words.take(rng.integers(len(words), size=len(block))) for part in parts]
        return pc.binary_join_element_wise(*drawn, "")

    def blocks():
        for number in range(rows // len(block)):
            ids = pa.array(rng.integers(7 * 10**18, 8 * 10**18, len(block))).cast(pa.string())
            mention = pc.if_else(rng.random(len(block)) < 0.2, text(" @", None), "")
            caption = pc.binary_join_element_wise(text(*[None, " #"] * 9, "fyp"), mention, "")
            columns = {
                "step": pc.add(block["step"], number * BLOCK),
                "item_id": ids,
                "fingerprint": pc.utf8_slice_codeunits(ids, 3),
                "author": text(None, " ", None),
                "sound": text("original sound - ", None, None),
                "caption": caption,
                "topic": pa.array(rng.random(len(block))),
            }
            arrays = [columns.get(name, block[name]) for name in block.column_names]
            yield pa.table(arrays, schema=block.schema)

    with staged_change(run.path) as change:
        replace_steps(change, blocks())
        close_seal(change, read_manifest(run.path).model_copy(update={"steps": rows}), "rebuilt")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("forms", nargs="*", default=["parquet", "csv", "jsonl"])
    parser.add_argument("--steps", type=int, default=10_000_000)
    parser.add_argument("--accounts", type=int, default=1_000, help="a multiple of 20")
    parser.add_argument("--text", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        run, out = Path(scratch) / "run", Path(scratch) / "export"
        write_run(run, options.steps, options.accounts)
        _, wall, base, peak = measure(sys.executable, "-c", COPY, run, run.parent / "copy")
        print(f"{options.steps:,} steps")
        print(f"baseline: {peak:.2f} GB, {base:.0f} s of CPU, {wall:.0f} s", flush=True)
        for form in options.forms:
            flags = ["--format", form, "--text" if options.text else "--no-text"]
            _, wall, cpu, peak = measure(FEEDAUDIT, "export", run, "--out", out, *flags)
            size = (out / f"steps.{form}").stat().st_size / 1e9
            print(
                f"{form}: {peak:.2f} GB, {cpu:.0f} s of CPU ({cpu / base:.1f} times the baseline), "
                f"{wall:.0f} s, a file of {size:.1f} GB",
                flush=True,
            )
            shutil.rmtree(out)


if __name__ == "__main__":
    main()
