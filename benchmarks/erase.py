"""The time of `feedaudit erase` at 5,000 and 50,000 steps, beside an earlier release.

    python benchmarks/erase.py [--baseline CHECKOUT] [--steps N N]

The run has both copies of its journals, a dump and a picture for each step, and a new creator in
every second step. The erased creator made a tenth of the posts, and a twentieth mention them.
CHECKOUT has its own `.venv`, and erases a run that it wrote itself. Start-up is not timed.
"""

import argparse
import hashlib
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import zlib
from importlib import import_module
from pathlib import Path
from xml.sax.saxutils import quoteattr

NAME, ACCOUNTS = "jane_77", 10


def posts(count, rng):
    words = ["".join(rng.choices("aeiklmnorstu", k=rng.randint(3, 8))) for _ in range(5_000)]
    for _ in range(count):
        author = NAME if rng.random() < 0.1 else f"maker{rng.randrange(count * 2 // 3)}"
        mention = [f"@{NAME}"] if rng.random() < 0.05 else []
        yield author, " ".join(rng.choices(words, k=12) + mention)


def dump(shown):
    nodes = (
        f'<node text={quoteattr(text)} resource-id="app:id/{id}" content-desc="" />'
        for author, caption in shown
        for id, text in (("title", author), ("desc", caption), ("tab", "Home"), ("like", "Like"))
    )
    return f"<hierarchy>{''.join(nodes)}</hierarchy>".encode()


def stamped(record):
    """A journal's line. The two releases keep their own function in different modules."""
    start = json.dumps({key: record[key] for key in record if key != "crc"})[:-1]
    return f'{start},"crc":"{zlib.crc32(start.encode()):08x}"}}'


def write_run(run, steps):
    """One real step of a virtual phone gives the records, which are repeated with new posts."""
    from tests.bench import Bench

    bench = Bench(run, steps=4, arms=["control"], accounts_per_arm=ACCOUNTS, evidence=True)
    bench.finish()
    rng, each = random.Random(0), steps // ACCOUNTS
    for session in (assignment.session_id for assignment in bench.plan):
        real, feed = bench.records(session), list(posts(each + 1, rng))
        records, pattern = real[:1], [record for record in real if record.get("step") == 1]
        for step in range(each):
            author, caption = feed[step]
            files = {".xml": dump(feed[step : step + 2]), ".jpg": rng.randbytes(200)}
            files = {f"evidence/{session}/{step:06}{end}": data for end, data in files.items()}
            for name, data in files.items():
                (run / name).write_bytes(data)
            new = {
                "step": step,
                "author": author,
                "caption": caption,
                "sound": f"original sound - {author}",
                "fingerprint": rng.randbytes(8).hex(),
                "files": {name: hashlib.sha256(data).hexdigest() for name, data in files.items()},
            }
            records += [{key: new.get(key, old) for key, old in r.items()} for r in pattern]
        records.append(real[-1])
        lines = "".join(stamped(record | {"n": n}) + "\n" for n, record in enumerate(records))
        for path in (bench.folder.journal(session), bench.folder.spool(session)):
            path.write_text(lines)
    (run / "seal.json").unlink()
    verify = [Path(sys.executable).with_name("feedaudit"), "verify", run, "--rebuild"]
    # It fails, since the virtual phones' own ledgers lack these steps.
    subprocess.run(verify, capture_output=True, check=False)


def measure(steps):
    (module,) = Path("farm").glob("**/erasing/erase.py")
    erase_creator = import_module(".".join(module.with_suffix("").parts)).erase_creator
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"FEEDAUDIT_CACHE": f"{scratch}/cache", "FEEDAUDIT_STATE": f"{scratch}/state"}
        for size in (100, steps):
            write_run(run := Path(scratch) / str(size), size)
            wall, cpu = time.perf_counter(), time.process_time()
            erased = vars(erase_creator(run, NAME, agreed=True))
        took = {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}
        print(json.dumps(erased | took))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--baseline", type=Path)
    parser.add_argument("--steps", type=int, nargs=2, default=[5_000, 50_000])
    parser.add_argument("--measure", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        sys.path[0] = str(Path.cwd())
        measure(options.measure)
        return
    checkouts = {"this checkout": (Path(__file__).resolve().parents[1], sys.executable)}
    if options.baseline:
        checkouts["baseline"] = options.baseline, options.baseline.absolute() / ".venv/bin/python"
    for name, (root, python) in checkouts.items():
        results = []
        for steps in options.steps:
            command = [python, Path(__file__).resolve(), "--measure", str(steps)]
            done = subprocess.run(command, cwd=root, stdout=subprocess.PIPE, check=True)
            results.append(one := json.loads(done.stdout))
            print(
                f"{name}, {steps:,} steps: {one['wall']:.1f} s, {one['cpu']:.1f} s of CPU. "
                f"It erased {one['steps']:,} steps, {one['mentions']:,} mentions and "
                f"{one['files_removed']:,} files.",
                flush=True,
            )
        wall, cpu = (results[1][clock] / results[0][clock] for clock in ("wall", "cpu"))
        print(f"{name}: the larger takes {wall:.1f} times as long, and {cpu:.1f} times the CPU.")


if __name__ == "__main__":
    main()
