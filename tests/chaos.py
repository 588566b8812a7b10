"""A run of the real command, under seeded faults, against a virtual lab that outlives them."""

import contextlib
import json
import os
import random
import resource
import shutil
import signal
import struct
import subprocess
import time
from collections import Counter
from pathlib import Path

import psutil

from farm.config.profile import MARKERS, load_profile
from farm.device.phones.markers import ConfirmedMarkers
from farm.fleet.run.verify import against_ledger
from farm.store.folder import RunFolder
from farm.store.manifest import read_manifest
from farm.store.parts import read_steps
from farm.virtual import Fault, Harshness, VirtualLab, VirtualPost, read_catalogue, read_impressions
from farm.virtual.catalogue import DRAWN
from tests.command import FEEDAUDIT, SMALL_TEXT_MODEL, as_json, feedaudit

SERIALS = ["P1", "P2", "P3", "P4"]
# A fault that ends the run costs a whole start, so it is the rarest.
WEIGHTS = {
    **{"adb": 150, "clock": 110, "flip": 110, "suspend": 40, "actor": 30, "signal": 20},
    **{"collector": 15, "disk": 10, "dispatcher": 5, "worker": 2},
    **{"driver": 2, "everything": 1, "torn": 2, "terminate": 2, "ray": 1},
}
# Every Python process of the run imports this, and adds the shared offset to the host's time.
STEPPED_CLOCK = """\
import mmap, os, struct, time
with open(os.path.join(os.path.dirname(__file__), "offset"), "rb") as file:
    offset, wall = mmap.mmap(file.fileno(), 8, access=mmap.ACCESS_READ), time.time
time.time = lambda: wall() + struct.unpack("d", offset)[0]
"""
CAPTIONS = ("My pet dog learnt a new trick", "Soup for a cold day", "The last lap of the race")
PATIENCE_S = 600


def _post(number):
    caption = CAPTIONS[number % 3] + (f" {number}" if number % 10 == 0 else "")
    # The rest are black, as some frames are.
    picture = DRAWN if number % 2 else None
    return VirtualPost(str(number), caption, str(number % 3), "", "video", 30, None, picture)


def real_time_lab(folder, serials, state):
    """A virtual lab that an inventory in `folder` knows only by its adb address."""
    # Most captions repeat, so that scores come in time even on a busy machine.
    catalogue = [post for post in read_catalogue() if post.kind == "ad"] + [
        _post(number) for number in range(3000)
    ]
    options = {"world": "default", "seed": 1, "catalogue": catalogue, "real_time": True}
    options["harshness"] = Harshness(dump_s=0.1)
    VirtualLab.create(folder / "lab", serials=serials, **options)
    ConfirmedMarkers(state, load_profile("tiktok")).confirm("1.0-virtual", "en", MARKERS)
    lab = VirtualLab(folder / "lab")
    phones = [{"serial": serial, "account": serial} for serial in serials]
    labs = [{"name": "north", "adb": lab.adb_address, "phones": phones}]
    (folder / "inventory.yaml").write_text(json.dumps({"labs": labs}))
    return lab


def quick_campaign(folder, per_arm, steps, arms=("random", "qlearning"), **keys):
    campaign = {
        "name": "quick",
        "seed": 1,
        "goal": {"topic": "pets"},
        "accounts_per_arm": per_arm,
        "arms": {name: {"policy": name} for name in arms},
        "phases": [{"name": "drive", "steps": steps}],
        "look_s": 0.4,
        "watch_s": 0.8,
        "caps": {"items": 10**6, "engagements": 10**6, "minutes": 1440},
        "classifier": {"text_model": SMALL_TEXT_MODEL},
    }
    (folder / "campaign.yaml").write_text(json.dumps(campaign | keys))


def eventually(condition, what="it happens", within_s=PATIENCE_S):
    deadline = time.monotonic() + within_s
    while not (answer := condition()):
        assert time.monotonic() < deadline, f"timed out waiting until {what}"
        time.sleep(0.05)
    return answer


class Chaos:
    """With a `small_disk`, the run is on a tmpfs that really fills. Otherwise a limit on the
    size of files stands in."""

    def __init__(self, folder, seed, *, small_disk=False, pictures=False):
        self.folder, self.random, self.small_disk = folder, random.Random(seed), small_disk
        self.run, self.made, self.family = folder / "disk" / "run", Counter(), []
        self.faults, self.pictures, self.parked_after_s = [], pictures, []

    def go(self, faults, within_s=None):
        """Faults that do not fit `within_s` are left out. `made` counts the others."""
        senses = ["caption", "picture"] if self.pictures else ["caption"]
        quick_campaign(self.folder, per_arm=2, steps=100_000, senses=senses)
        self.offset, began = self.folder / "clock/offset", time.monotonic()
        self.offset.parent.mkdir()
        self.offset.write_bytes(struct.pack("d", 0))
        self.offset.with_name("sitecustomize.py").write_text(STEPPED_CLOCK)
        path = filter(None, [str(self.offset.parent), os.environ.get("PYTHONPATH")])
        with contextlib.ExitStack() as stack:
            state = self.folder / "state"
            self.lab = stack.enter_context(real_time_lab(self.folder, SERIALS, state))
            self.environment = os.environ | {
                "FEEDAUDIT_STATE": str(state),
                "PYTHONPATH": os.pathsep.join(path),
            }
            self.run.parent.mkdir()
            if self.small_disk:
                subprocess.run(
                    ["mount", "-t", "tmpfs", "-o", "size=300m", "tmpfs", self.run.parent],
                    check=True,
                )
                stack.callback(subprocess.run, ["umount", "--lazy", self.run.parent])
            stack.callback(self.kill_everything)
            self.start("run", "campaign.yaml", "--out", self.run)
            for fault in faults:
                if within_s and time.monotonic() - began > within_s:
                    break
                self.wait_for_steps()
                time.sleep(self.random.random() / 5)
                self.made[fault] += getattr(self, fault)() is None
            self.wait_for_steps(each=True)
            feedaudit("stop", self.run, *(word for s in SERIALS for word in ("--phone", s)))
            assert self.driver_process.wait(PATIENCE_S) == 0, self.log()
            return self.count()

    def draw(self, number):
        """Each kind once, if there is room for all, and the rest by weight."""
        faults = list(WEIGHTS) if number >= len(WEIGHTS) else []
        faults += self.random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=number - len(faults))
        self.random.shuffle(faults)
        return faults

    def log(self):
        return (self.folder / "log").read_text()[-3000:]

    def start(self, *arguments):
        with (self.folder / "log").open("a") as log:
            self.driver_process = psutil.Popen(
                [FEEDAUDIT, *arguments],
                cwd=self.folder,
                env=self.environment,
                stdout=log,
                stderr=log,
            )

    def wait_for_steps(self, *, each=False):
        def swipes():
            assert self.driver_process.poll() is None, self.log()
            return [self.lab.calls(serial)["swipe"] for serial in SERIALS]

        before, enough = swipes(), all if each else any
        eventually(
            lambda: enough(now > then + each for now, then in zip(swipes(), before, strict=True))
        )

    def members(self, *names):
        found = []
        for process in self.driver_process.children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                title = " ".join(process.cmdline())
                if title.startswith("ray::") and any(name in title for name in names):
                    found.append(process)
        return found

    def kill(self, name):
        with contextlib.suppress(psutil.NoSuchProcess):
            self.random.choice(eventually(lambda: self.members(name))).kill()

    def actor(self):
        self.kill("PhoneActor")

    def collector(self):
        self.kill("CollectorActor")

    def worker(self):
        self.kill("_Worker")

    def dispatcher(self):
        self.kill("Dispatcher")

    def adb(self):
        method = self.random.choice(["click", "swipe", "dumpWindowHierarchy"])
        kind = self.random.choice(["drop", "reset", "cut", "offline"])
        self.lab.inject(self.random.choice(SERIALS), Fault(method, kind))

    def disk(self):
        if self.small_disk:
            with contextlib.suppress(OSError), (self.run.parent / "filler").open("wb", 0) as filler:
                while True:
                    filler.write(bytes(2**20))
            time.sleep(3)
            (self.run.parent / "filler").unlink()
            return
        writers = self.members("PhoneActor", "CollectorActor")
        for limit, seconds in ((1, 2), (resource.RLIM_INFINITY, 0)):
            for process in writers:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.rlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
            time.sleep(seconds)

    def suspend(self):
        """The phones play on meanwhile, as when a host sleeps."""
        family = [self.driver_process, *self.driver_process.children(recursive=True)]
        for act, seconds in (("suspend", self.random.uniform(0.2, 3)), ("resume", 0)):
            for process in family:
                with contextlib.suppress(psutil.NoSuchProcess):
                    getattr(process, act)()
            time.sleep(seconds)

    def clock(self):
        with self.offset.open("r+b") as file:
            (offset,) = struct.unpack("d", file.read())
            file.seek(0)
            file.write(struct.pack("d", offset + self.random.choice([-3600, -20, 2, 20, 3600])))

    def flip(self):
        """One bit of a snapshot, or of a record. Each record keeps one of its two copies whole."""
        files = [*self.run.glob("spool/*.jsonl"), *self.run.glob("journals/*.jsonl")]
        path = self.random.choice(sorted([*files, *self.run.glob("spool/*.snapshot")]))
        with path.open("r+b") as file:
            lines = file.readlines()
            # The newest records may be in one copy only.
            numbers = (
                range(path.parent.name == "spool", len(lines) - 100, 2) if path in files else [0]
            )
            if numbers:
                number = self.random.choice(numbers)
                place = self.random.randrange(len(lines[number]))
                file.seek(sum(map(len, lines[:number])) + place)
                file.write(bytes([lines[number][place] ^ 1 << self.random.randrange(8)]))
        return None if numbers else "left out"

    def signal(self):
        number = self.random.choice([signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
        with contextlib.suppress(psutil.NoSuchProcess):
            actors = eventually(lambda: self.members("PhoneActor", "CollectorActor", "Dispatcher"))
            self.random.choice(actors).send_signal(number)

    def terminate(self):
        """As when a host shuts down."""
        self.end(
            [self.driver_process, *self.driver_process.children(recursive=True)], signal.SIGTERM
        )

    def ray(self):
        vital = [p for p in self.driver_process.children() if p.name() in ("raylet", "gcs_server")]
        self.end([self.random.choice(vital)], signal.SIGKILL)

    def end(self, processes, number):
        self.family += self.driver_process.children(recursive=True)
        began = time.monotonic()
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        eventually(lambda: all("launcher" in self.lab.dump(serial) for serial in SERIALS))
        self.parked_after_s.append(time.monotonic() - began)
        self.driver_process.wait(PATIENCE_S)
        self.resume()

    def driver(self):
        """Its Ray is left to notice by itself, while the next one starts."""
        self.family += self.driver_process.children(recursive=True)
        self.driver_process.kill()
        self.driver_process.wait()
        self.resume()

    def everything(self):
        self.kill_everything()
        self.resume()

    def torn(self):
        """As after a power cut: half a record in the spool, and the collector's last one cut."""
        self.kill_everything()
        for path in self.run.glob("spool/*.jsonl"):
            with path.open("ab") as spool:
                spool.write(b'{"n":99999,"type":"ta\0\0\0')
        for path in self.run.glob("journals/*.jsonl"):
            os.truncate(path, max(path.stat().st_size - self.random.randrange(1, 300), 0))
        self.resume()

    def resume(self):
        self.start("resume", self.run)

        def taken_up():
            owner = json.loads((self.run / "status.json").read_text())["owner"]
            return owner is not None and owner[0] == self.driver_process.pid

        eventually(lambda: self.driver_process.poll() is not None or taken_up())

    def kill_everything(self):
        homes = set()
        with contextlib.suppress(psutil.NoSuchProcess):
            self.family += [self.driver_process, *self.driver_process.children(recursive=True)]
        for process in self.family:
            with contextlib.suppress(psutil.NoSuchProcess):
                homes.add(process.cwd())
                process.kill()
        self.driver_process.wait()
        self.family = []
        for home in homes:
            if Path(home).name.startswith("fa-"):
                shutil.rmtree(home, ignore_errors=True)

    def count(self):
        verified = as_json("verify", self.run)
        rows = read_steps(RunFolder(self.run)).to_pylist()
        found = Counter(steps=len(rows), unknown=verified["unknown"], lost=0, repeated=0, wrong=0)
        for assignment in read_manifest(self.run).plan:
            ledger = read_impressions(self.folder / "lab", assignment.serial)
            own = [row for row in rows if row["account"] == assignment.account]
            found["lost"] += abs(sum(shown.dwell_s is not None for shown in ledger) - len(own))
            found["repeated"] += sum(
                tap.startswith("un") or shown.taps.count(tap) > 1
                for shown in ledger
                for tap in shown.taps
            )
            faults = [
                (row["step"], fault) for row in own for fault in against_ledger(row, ledger, 1.0)
            ]
            found["wrong"] += len(faults)
            self.faults += faults
            found["untimed"] += sum(row["dwell_s"] is None for row in own)
        return found
