"""What the head of a large run costs: its step rate, the delay of a score, and its memory.

    python -m benchmarks.thousand [--sessions 1000] [--steps 60] [--labs 10] [--look-s 3]

The driver, the pacers, the status file, the dispatcher, its cache and the collector are the real
ones, on Ray. There are two stand-ins. A model worker answers at once, so a score's whole delay is
added by us. One actor a lab plays its phones: in every look, each asks for a new caption's scores
and ships a real step's records. Run it again with --sessions 100 for the baseline.
"""

import argparse
import random
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil

from benchmarks.journals import BLOCK, Template, with_checksums
from classifiers.checkpoints import Checkpoint
from classifiers.senses import Post
from farm.audit.scoring.models import recipe_of
from farm.base.progress import Display
from farm.config.campaign import Campaign
from farm.config.inventory import Inventory
from farm.config.plan import make_plan
from farm.device.session.messages import SessionSpec, Site
from farm.fleet.cluster.start import embedded_ray
from farm.fleet.preflight.preparation import new_manifest
from farm.fleet.run.monitor import Monitor
from farm.store.folder import RunFolder
from farm.store.journal import as_lines
from farm.store.manifest import write_manifest
from farm.store.parts import count_rows
from farm.virtual import read_catalogue

SAMPLES = 36
# By a part of each process's title. The stand-ins are not the head's work.
PARTS = {"Dispatcher": "dispatcher", "Collector": "collector", "_Worker": "model worker"}
STAND_INS = "stand-in phones"


def shipments(assignment, steps, template):
    """The lines of each step. They are made beforehand, since that is the work of a lab's host."""
    identity = assignment.model_dump(include=set(template.first) - {"type"})
    records = [r for block in range(steps // BLOCK) for r in template.records(block, **identity)]
    records += with_checksums([{"n": len(records), "type": "finished", "time": time.time()}])
    starts = [i for i, record in enumerate(records) if record["type"] == "seen"]
    return [as_lines(records[first:end]) for first, end in pairwise([0, *starts[1:], None])]


class StandInSession:
    def __init__(self, spec, models, client, template, captions):
        self._shipments = shipments(spec.assignment, spec.campaign.steps, template)
        self._captions, self._look_s = captions, spec.campaign.look_s
        self._models, self._store = models, partial(client.collector.store, client.session_id)
        self._state = replace(template.state, steps=0, finished=False, round=None)
        self.scored = []

    def state(self):
        return replace(self._state, ready_at=time.time())

    def advance(self, round, turn):
        steps = self._state.steps + BLOCK
        # Real phones drift apart within a block, through ads, watches and slow dumps.
        due, shipment = time.time() + random.uniform(0, self._look_s), None
        for lines in self._shipments[self._state.steps : steps]:
            time.sleep(max(due - time.time(), 0))
            began, caption = time.time(), " ".join(random.sample(self._captions, 2))[:64]
            caption += f" {random.getrandbits(40)}"
            self._models.score(Post(caption), urgent=True).result()
            self.scored.append((began, time.time() - began))
            if shipment:
                shipment.result()
            shipment, due = self._store(lines, {}), began + self._look_s
        shipment.result()
        finished = steps == len(self._shipments)
        self._state = replace(self._state, steps=steps, round=round, finished=finished)
        return self.state()


class StandInLab:
    def __init__(self, template, captions):
        self._shared, self._sessions = (template, captions), {}

    def add(self, spec, models, client):
        session = StandInSession(spec, models, client, *self._shared)
        self._sessions[spec.assignment.session_id] = session

    def call(self, name, work=None):
        # Only `advance` comes as a lambda. Every other call just asks for the state.
        session = self._sessions[name]
        return work(session) if work and work.__name__ == "<lambda>" else session.state()

    def scored(self):
        return [score for session in self._sessions.values() for score in session.scored]


class StandInActor:
    """What a `RemoteSession` holds in place of its phone's own actor."""

    def __init__(self, labs, _name, _options, _kind, spec, models, client):
        self._lab, self._name = labs[spec.assignment.lab], spec.assignment.session_id
        self._lab.call(StandInLab.add, spec, models, client).result()

    def call(self, method, *arguments):
        work = arguments[0] if method.__name__ == "call" else None
        return self._lab.call(StandInLab.call, self._name, work)

    def kill(self):
        """Its lab's actor ends with Ray."""


class Usage:
    """Samples of each part's processor time and memory, taken while the block lasts."""

    def __init__(self, every_s):
        self.samples, self._every_s, self._over = [], every_s, threading.Event()
        self._thread = threading.Thread(target=self._follow)

    def __enter__(self):
        self._sample()
        self._thread.start()

    def __exit__(self, *_):
        self._over.set()
        self._thread.join()
        self._sample()

    def _follow(self):
        while not self._over.wait(self._every_s):
            self._sample()

    def _sample(self):
        cpu, memory, me = defaultdict(float), defaultdict(float), psutil.Process()
        for process in (me, *me.children(recursive=True)):
            with suppress(psutil.Error):
                title = "".join(process.cmdline()[:1])
                part = next((part for word, part in PARTS.items() if word in title), "Ray's own")
                part = "driver" if process == me else STAND_INS if "StandIn" in title else part
                cpu[part] += sum(process.cpu_times()[:2])
                memory[part] += process.memory_info().rss / 1e6
        self.samples.append((time.time(), cpu, memory))


def prepare(folder, size):
    campaign = Campaign.model_validate(
        {
            "name": "thousand",
            "seed": 1,
            "goal": {"topic": "pets"},
            "accounts_per_arm": size.sessions // 2,
            "phases": [{"name": "drive", "steps": size.steps}],
            "arms": {"driven": {"policy": "qlearning"}, "control": {"policy": "control"}},
            "look_s": size.look_s,
        }
    )
    virtual = {"phones": size.sessions // size.labs, "real_time": True}
    labs = [{"name": f"lab{number}", "virtual": virtual} for number in range(size.labs)]
    inventory = Inventory.model_validate({"labs": labs})
    manifest = new_manifest(campaign, inventory, make_plan(campaign, inventory, source=""), {})
    write_manifest(folder, manifest)
    return manifest


def instant_pool(folder, manifest):
    from farm.fleet.actors.pool import Pool
    from farm.fleet.actors.workers import PoolSpec

    campaign = manifest.campaign
    models = campaign.classifier.text_models(campaign.goal.topic)
    checkpoints = {role: Checkpoint(name, "stand-in", folder) for role, name in models.items()}

    def instant(*_):
        return "cpu", lambda batch: [[0.1, 0.1, 0.1]] * len(batch)

    return Pool(PoolSpec(checkpoints, recipe_of(manifest), folder / "cache", load=instant))


def run(folder, manifest, usage):
    """Each score's time of asking, and its delay."""
    from farm.fleet.actors import calls, phones
    from farm.fleet.run.loop import RunLoop

    pool, display = instant_pool(folder, manifest), Display()
    shared = Template("qlearning"), [post.caption for post in read_catalogue()]
    options = {"max_concurrency": len(manifest.plan) // len(manifest.labs) + 2}
    labs = {
        lab.name: calls.start_actor("a lab", options, StandInLab, *shared) for lab in manifest.labs
    }
    site, campaign = Site(folder=RunFolder(folder), run_id="thousand"), manifest.campaign
    # Only stand-ins play these phones, and nothing can listen on port 0.
    nowhere = {"adb_address": "127.0.0.1:0", "web_origin": None}
    same = {"campaign": campaign, "site": site, "profile": campaign.profile(), "real_time": True}
    specs = [SessionSpec(assignment=a, **same, **nowhere) for a in manifest.sessions]
    with (
        patch.object(phones, "start_actor", partial(StandInActor, labs)),
        closing(Monitor(folder, manifest, display)) as monitor,
        usage,
    ):
        driver = RunLoop(RunFolder(folder), manifest, specs, pool, monitor, display)
        assert driver.run(), driver.reasons()
    return np.array([s for lab in labs.values() for s in lab.call(StandInLab.scored).result()])


def report(offered, scored, samples):
    """From the last sample before a tenth of the steps, to the first after nine tenths."""
    times = [sample[0] for sample in samples]
    first, last = np.searchsorted(times, np.quantile(scored[:, 0], [0.1, 0.9]))
    samples = samples[first - 1 : last + 1]
    (began, cpu, memory), (ended, cpu_then, memory_then) = samples[0], samples[-1]
    middle = samples[len(samples) // 2][2]
    delays = scored[(scored[:, 0] >= began) & (scored[:, 0] < ended), 1] * 1000
    print(f"{len(delays) / (ended - began):.0f} steps/s, of {offered:.0f} offered")
    median, p90, p99 = np.quantile(delays, [0.5, 0.9, 0.99])
    print(f"delay of a score: median {median:.0f} ms, p90 {p90:.0f} ms, p99 {p99:.0f} ms")
    for part in sorted(cpu, key=lambda part: cpu[part] - cpu_then[part]):
        seconds = cpu_then[part] - cpu[part]
        print(
            f"{part:16} {1000 * seconds / len(delays):5.2f} ms a step, "
            f"{seconds / (ended - began):4.2f} cores; "
            f"{memory[part]:.0f}, {middle[part]:.0f} and {memory_then[part]:.0f} MB"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sessions", type=int, default=1000, help="an even number in each lab")
    parser.add_argument("--steps", type=int, default=60, help=f"a multiple of {BLOCK}")
    parser.add_argument("--labs", type=int, default=10)
    parser.add_argument("--look-s", type=float, default=3.0)
    size = parser.parse_args()
    usage = Usage(size.steps * size.look_s / SAMPLES)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        manifest = prepare(folder, size)
        with embedded_ray():
            scored = run(folder, manifest, usage)
        assert count_rows(RunFolder(folder)) == size.sessions * size.steps
    report(size.sessions / size.look_s, scored, usage.samples)
