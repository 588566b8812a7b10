"""Seeded faults in one run of the real command, checked against the phones' own ledgers.

    python -m benchmarks.chaos [FAULTS] [SEED] [MOST_SECONDS] [--no-pictures]

The phones are harsh, and pictures are scored. As root, the run is on a small disk that really
fills.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

from tests.chaos import Chaos

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("faults", type=int, nargs="?", default=500)
    parser.add_argument("seed", type=int, nargs="?", default=1)
    parser.add_argument("most_seconds", type=int, nargs="?")
    parser.add_argument("--no-pictures", dest="pictures", action="store_false")
    parser.add_argument("--no-small-disk", dest="small_disk", action="store_false")
    size, began = parser.parse_args(), time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        small_disk = size.small_disk and os.geteuid() == 0
        chaos = Chaos(Path(scratch), size.seed, small_disk=small_disk, pictures=size.pictures)
        found = chaos.go(chaos.draw(size.faults), size.most_seconds)
    print(f"{chaos.made.total()} faults in {time.monotonic() - began:.0f} s: {dict(chaos.made)}")
    print(f"verify is clean on {found['steps']:,} steps")
    print(f"against the ledgers: {found['lost']} lost, {found['repeated']} repeated")
    print(f"{found['wrong']} rows differ from the ledgers", *chaos.faults)
    print(f"{found['unknown']} are marked unknown, and {found['untimed']} have no dwell")
    print("seconds until every phone was parked:", *(f"{s:.1f}" for s in chaos.parked_after_s))
    sys.exit(bool(found["lost"] or found["repeated"] or found["wrong"]))
