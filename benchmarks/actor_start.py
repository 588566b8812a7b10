"""The processor time and memory that one phone's actor needs, until it has read its screen.

    python -m benchmarks.actor_start

The baseline is the same actor, started by Ray's own worker script. Compile the sources first
(`python -m compileall .`), as an install does.
"""

import argparse
import statistics
import tempfile
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import psutil

from benchmarks.thousand import instant_pool
from farm.fleet.cluster import worker_launcher
from farm.fleet.cluster.start import embedded_ray
from farm.fleet.run.labs import session_specs
from tests.bench import Bench


def used(session):
    session._phone.look()
    process = psutil.Process()
    return sum(process.cpu_times()), process.memory_full_info().pss / 1e6


def measure(folder, phones):
    bench = Bench(folder, arms=["qlearning"], accounts_per_arm=phones)
    with embedded_ray(), ExitStack() as labs:
        from farm.fleet.actors.collector import RemoteClient, RemoteCollector
        from farm.fleet.actors.phones import RemoteSession

        profiles = {"lab": bench.campaign.profile()}
        collector = RemoteCollector(bench.folder, [a.session_id for a in bench.plan])
        pool = instant_pool(folder, bench.manifest)
        sessions = [
            RemoteSession(spec, pool, RemoteClient(collector, spec.assignment.session_id))
            for spec in session_specs(bench.folder, bench.manifest, profiles, labs)
        ]
        found = [call.result() for call in [session.call(used) for session in sessions]]
    return [statistics.median(values) for values in zip(*found, strict=True)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--phones", type=int, default=3, help="the median of this many counts")
    phones = parser.parse_args().phones
    with tempfile.TemporaryDirectory() as scratch:
        with patch.object(worker_launcher, "install"):
            before = measure(Path(scratch) / "baseline", phones)
        after = measure(Path(scratch) / "ours", phones)
    print(f"Ray's script: {before[0]:.2f} core-seconds, {before[1]:.0f} MB")
    print(f"ours:         {after[0]:.2f} core-seconds, {after[1]:.0f} MB")
    print(f"ratio:        {after[0] / before[0]:.2f}")
