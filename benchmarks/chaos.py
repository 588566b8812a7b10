"""Seeded faults in one run of the real command, checked against the phones' own ledgers.

    python -m benchmarks.chaos [FAULTS] [SEED] [MOST_SECONDS]

The phones are harsh, and pictures are scored. As root, the run is on a small disk that really
fills.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from tests.chaos import Chaos

if __name__ == "__main__":
    faults, seed, within_s = (*map(int, sys.argv[1:]), *(500, 1, None)[len(sys.argv) - 1 :])
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        chaos = Chaos(Path(scratch), seed, small_disk=os.geteuid() == 0, pictures=True)
        found = chaos.go(chaos.draw(faults), within_s)
    print(f"{chaos.made.total()} faults in {time.monotonic() - began:.0f} s: {dict(chaos.made)}")
    print(f"verify is clean on {found['steps']:,} steps")
    print(f"against the ledgers: {found['lost']} lost, {found['repeated']} repeated")
    print(f"{found['wrong']} rows differ from the ledgers", *chaos.faults)
    print(f"{found['unknown']} are marked unknown, and {found['untimed']} have no dwell")
    print("seconds until every phone was parked:", *(f"{s:.1f}" for s in chaos.parked_after_s))
    sys.exit(bool(found["lost"] or found["repeated"] or found["wrong"]))
