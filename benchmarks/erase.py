"""The time of `feedaudit erase` at 5,000 and 50,000 steps.

    python -m benchmarks.erase [--steps N N]

The run has both copies of its journals, a dump and a picture for each step, and a new creator in
every second step. The erased creator made a tenth of the posts, and a twentieth mention them.
Start-up is not timed.
"""

import argparse
import hashlib
import os
import random
import tempfile
import time
from pathlib import Path
from xml.sax.saxutils import quoteattr

from farm.exchange.erasing.erase import erase_creator
from farm.store.journal import stamped
from farm.store.rebuild import rebuild_run
from tests.bench import Bench

NAME = "maker_77"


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


def write_run(run, steps, accounts):
    """One real step of a virtual phone gives the records, which are repeated with new posts."""
    bench = Bench(run, steps=4, arms=["control"], accounts_per_arm=accounts, evidence=True)
    bench.finish()
    rng, each = random.Random(0), steps // accounts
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
    rebuild_run(run)


def measure(run, steps, accounts):
    write_run(run, steps, accounts)
    wall, cpu = time.perf_counter(), time.process_time()
    erased = erase_creator(run, NAME, agreed=True)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(
        f"{steps:,} steps: {wall:.1f} s, {cpu:.1f} s of CPU. It erased {erased.steps:,} steps, "
        f"{erased.mentions:,} mentions and {erased.files_removed:,} files.",
        flush=True,
    )
    return cpu


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, nargs=2, default=[5_000, 50_000])
    parser.add_argument("--accounts", type=int, default=10)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"FEEDAUDIT_CACHE": f"{scratch}/cache", "FEEDAUDIT_STATE": f"{scratch}/state"}
        write_run(warm_up := Path(scratch, "warm-up"), 100, 1)
        erase_creator(warm_up, NAME, agreed=True)
        few, many = (measure(Path(scratch, str(n)), n, options.accounts) for n in options.steps)
    print(f"The larger takes {many / few:.1f} times the CPU.")
