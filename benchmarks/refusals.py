"""How soon, and in how much memory, the real command refuses an oversized input.

    python -m benchmarks.refusals [CHECKOUT]

Each command runs with its address space capped at 8 GB, and at 1 GB. CHECKOUT is another version
to set beside this one. A command is ended after 20 s.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
PATIENCE_S = 20
CAP_KB = 2**20
CAUSES = re.compile(r"limit of \d|expands to more|repeats a part|pipe or a device")
PROGRAM = """
import importlib, tomllib, sys
sys.path.insert(0, root := sys.argv.pop(1))
script = tomllib.load(open(f"{root}/pyproject.toml", "rb"))["project"]["scripts"]["feedaudit"]
module, name = script.split(":")
getattr(importlib.import_module(module), name)()
"""
CASES = {
    "a nested pattern": "screen dump.xml --profile nested.yaml",
    "a flat YAML list of 2 MB": "plan flat.yaml",
    "JSON Lines with 1,990 keys": "import wide.jsonl --out out",
    "the same, to classify": "classify wide.jsonl --out out.csv",
    "a detector of 150 MB": "classify posts.csv --topic pets --detector large.json --out out.csv",
    "YAML aliases": "plan aliases.yaml",
    "CSV with short rows": "import short.csv --out out",
    "Parquet of one repeated text": "import repeated.parquet --out out",
    "a zip of 500 MB of spaces": "import spaces.zip --out out",
    "a device": "import /dev/zero --out out",
}


def write_inputs():
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    from tests.farm.device.phones.dumps import tiktok, tiktok_post, view, written

    words = view(desc="Watch more videos like this one by the same creator today!")
    wide = json.dumps({"caption": "a"} | {f"k{number}": 1 for number in range(1_989)})
    levels = (f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]" for n in range(12))
    texts = {
        "dump.xml": written("tiktok", *tiktok(tiktok_post(words))),
        "nested.yaml": r"languages: {en: {avatar: '((\w+ ?)+) profile'}}",
        "flat.yaml": "- a\n" * 520_000,
        "aliases.yaml": "\n".join(["a0: &a0 [x]", *levels]),
        "wide.jsonl": f"{wide}\n" + '{"caption": "a"}\n' * 200_000,
        "short.csv": "caption" + ",c" * 5_000 + "\n" + "a\n" * 200_000,
        "posts.csv": "caption\nmy dog\n",
        "large.json": '{"format": 1, "heads": [' + "[]," * 50_000_000 + "0]}",
    }
    for name, text in texts.items():
        Path(name).write_text(text)
    repeated = pa.DictionaryArray.from_arrays(np.zeros(5_000, np.int32), ["a" * 2**20])
    pq.write_table(pa.table({"caption": repeated}), "repeated.parquet", store_schema=False)
    with zipfile.ZipFile("spaces.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("user_data.json", b" " * 500 * 2**20)


def measure(checkout, words, cap):
    """The seconds, those of the processor, the resident MB, and whether it was a clear refusal."""
    capped = ["sh", "-c", f'ulimit -v {cap}; exec "$@"', "sh"]
    command = [*capped, sys.executable, "-P", "-c", PROGRAM, checkout, *words.split()]
    with tempfile.TemporaryDirectory() as scratch, Path(scratch, "said").open("w+") as said:
        own = {"FEEDAUDIT_STATE": scratch, "FEEDAUDIT_CACHE": scratch, "HF_HUB_OFFLINE": "1"}
        began = time.perf_counter()
        process = subprocess.Popen(command, stdout=said, stderr=said, env=os.environ | own)
        (timer := threading.Timer(PATIENCE_S, process.kill)).start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        timer.cancel()
        said.seek(0)
        refused = process.returncode == 2 and CAUSES.search(" ".join(said.read().split()))
    outcome = "refused" if refused else "ended by us" if seconds >= PATIENCE_S else "not refused"
    return seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024, outcome


if __name__ == "__main__":
    checkouts = [ROOT, *(Path(other).resolve() for other in sys.argv[1:])]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        # In a process of its own, since a child's resident size starts at its parent's.
        writer = "from benchmarks.refusals import write_inputs; write_inputs()"
        subprocess.run(
            [sys.executable, "-c", writer], env=os.environ | {"PYTHONPATH": str(ROOT)}, check=True
        )
        for name, words in CASES.items():
            print(name)
            for checkout in checkouts:
                # Without any cap, an older version would take all of the host's memory.
                for label, cap in (("8 GB", 8 * CAP_KB), ("1 GB", CAP_KB)):
                    seconds, cpu, megabytes, outcome = measure(checkout, words, cap)
                    print(
                        f"  {checkout.name:10} cap {label} {seconds:5.1f} s  CPU {cpu:5.1f} s "
                        f"{megabytes:6,} MB  {outcome}",
                        flush=True,
                    )
