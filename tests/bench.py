"""Sessions, a virtual lab and a collector in one process: all real but Ray and the models."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from classifiers import clean
from classifiers.recipe import Scores
from farm.audit.labels.virtual_truth import read_ledgers
from farm.config.campaign import Campaign
from farm.config.inventory import Inventory
from farm.config.plan import make_plan
from farm.device.phones.capture import VirtualRecorder
from farm.device.phones.driver import Phone
from farm.device.phones.links import LinkReader
from farm.device.session.clock import VirtualClock, WallClock
from farm.device.session.messages import Site
from farm.device.session.pacing import Pacer
from farm.device.session.session import Session
from farm.fleet.preflight.preparation import new_manifest
from farm.fleet.run.verify import verify_run
from farm.store.collector import Collector
from farm.store.events import read_events
from farm.store.folder import RunFolder
from farm.store.journal import as_lines, read_records
from farm.store.manifest import write_manifest
from farm.store.orders import Orders
from farm.store.parts import read_steps
from farm.virtual import Fault, Harshness, VirtualLab, read_catalogue

PET_WORDS = ("dog", "cat", "pupp", "kitten", "rabbit", "hamster", "parrot", "guinea", "labrador")


def answered(value):
    future = Future()
    future.set_result(value)
    return future


def assert_sound(bench):
    result = verify_run(bench.folder.path)
    assert result.problems == [], result.problems
    assert result.ledger_checked == len(bench.plan) * bench.campaign.steps


# For real-time tests that are about something else, and should not wait for a harsh phone.
QUICK = Harshness(dump_s=0, swipe_s=0, slide_s=0, lost_swipes=0, prompts=0)


class PhonesClock(VirtualClock):
    """Follows a harsh phone's virtual time, which its dumps and swipes move on too."""

    def now(self):
        return self._pass_until(0.0)

    def sleep_until(self, time, stop=None):
        self._pass_until(time)

    def wait_for_animation(self, seconds):
        self.sleep_until(self.now() + seconds)


class NoAnimations(WallClock):
    def wait_for_animation(self, seconds):
        pass


class KeywordModels:
    def score(self, post, *, urgent):
        if (text := clean(post.text)) is None:
            return answered(Scores())
        topic = 0.9 if any(word in text.lower() for word in PET_WORDS) else 0.1
        return answered(Scores(topic, len(text) % 10 / 10))

    def read(self, sense, media):
        return answered(f"a dog says {len(media)}")


class LocalClient:
    def __init__(self, collector, lock, session_id):
        self.collector, self.lock, self.session_id = collector, lock, session_id

    def store(self, records):
        with self.lock:
            return answered(self.collector.store(self.session_id, as_lines(records)))

    def stored(self, since):
        with self.lock:
            return self.collector.stored(self.session_id, since)


class Threaded:
    def __init__(self, session, threads):
        self.call = lambda work: threads.submit(work, session)
        self.halt = session.halt


class Bench:
    """A run folder. Each `running()` is like a new process that takes the run up."""

    def __init__(
        self,
        path,
        *,
        steps=40,
        arms=("qlearning",),
        world="default",
        posts=None,
        lab=None,
        virtual=None,
        harshness=None,
        **keys,
    ):
        self.campaign = Campaign.model_validate(
            {
                "name": "bench",
                "seed": 3,
                "goal": {"topic": "pets"},
                "accounts_per_arm": 1,
                # Drawing a screen takes longer than the rest of a step.
                "keep_pictures": False,
                "phases": [{"name": "drive", "steps": steps}],
                "arms": arms
                if isinstance(arms, dict)
                else {name: {"policy": name} for name in arms},
            }
            | keys
        )
        phones = len(self.campaign.arms) * self.campaign.accounts_per_arm
        virtual = {"phones": phones, "world": world} | (virtual or {})
        labs = [{"name": "lab", "virtual": virtual} | (lab or {})]
        inventory = Inventory.model_validate({"labs": labs})
        self.plan = make_plan(self.campaign, inventory, source="bench")
        self.serial = self.plan[0].serial
        self.manifest = new_manifest(self.campaign, inventory, self.plan, {})
        self.folder = RunFolder(path)
        (self.settings,) = inventory.labs
        VirtualLab.create(
            self.folder.virtual_lab(0),
            serials=[assignment.serial for assignment in self.plan],
            world=self.settings.virtual.world,
            app=self.campaign.app_profile or self.campaign.app,
            language=self.settings.virtual.language,
            timezone=self.settings.active_hours().zone,
            start=self.settings.virtual.start,
            real_time=self.settings.real_time,
            harshness=harshness,
            attributes={assignment.serial: assignment.attributes for assignment in self.plan},
            seed=self.manifest.seeds["lab:lab"],
            catalogue=read_catalogue(posts),
        )
        write_manifest(path, self.manifest)
        self.orders = Orders()
        self.waits, self.holds, self.problems = [], [], {}

    @contextmanager
    def running(
        self,
        *,
        models=None,
        phone=Phone,
        clock=VirtualClock,
        wall_clock=WallClock,
        state=None,
        profile=None,
        recorder=VirtualRecorder,
    ):
        """With a `state` folder, the phones are treated as real ones."""
        hours = self.settings.active_hours()
        site = Site(folder=self.folder, run_id=str(self.folder.path), state=state, hours=hours)
        profile = self.campaign.profile(profile)
        with ExitStack() as stack:
            self.lab = stack.enter_context(VirtualLab(self.folder.virtual_lab(0)))
            self.collector = Collector(self.folder, [a.session_id for a in self.plan])
            stack.callback(self.collector.flush)
            self.lock = threading.Lock()
            self.sessions = {}
            for assignment in self.plan:
                address, serial = self.lab.adb_address, assignment.serial
                session = self.sessions[assignment.session_id] = Session(
                    self.campaign,
                    assignment,
                    site,
                    recorder=recorder(address, serial),
                    phone=phone(address, serial, profile),
                    clock=wall_clock() if self.settings.real_time else clock(address, serial),
                    models=models or KeywordModels(),
                    links=LinkReader([], origin=self.lab.web_origin),
                    collector=LocalClient(self.collector, self.lock, assignment.session_id),
                )
                stack.callback(session.close)
            yield self

    def pace(self, stop=None):
        self.problems = {}
        with ThreadPoolExecutor(2 * len(self.sessions)) as threads:
            remotes = {name: Threaded(session, threads) for name, session in self.sessions.items()}
            self.stop = stop or threading.Event()
            Pacer(
                "lab",
                remotes,
                self.stop,
                self,
                self.settings.real_time,
                poll_s=0.01,
                orders=lambda: self.orders,
            ).run()

    def finish(self, **options):
        with self.running(**options):
            self.pace()
        assert not self.problems
        write_manifest(self.folder.path, self.manifest.updated(self.collector.progress()))
        return self.rows()

    def lab_waits(self, lab, reason, until):
        self.waits += [reason] * bool(reason)

    def state_changed(self, session_id, state, *, busy):
        hold = state.hold
        if hold and hold.since not in [h.since for h in self.holds if h.kind == hold.kind]:
            self.holds.append(hold)
            self.on_hold(hold)

    def on_hold(self, hold):
        """Tests that play the person replace this."""
        if not hold.may_pass:
            self.stop.set()

    def inject(self, method, kind, **options):
        self.lab.inject(self.serial, Fault(method, kind, **options))

    @property
    def condition(self):
        return self.lab.condition(self.serial)

    def events(self):
        return [event.kind for event in read_events(self.folder.path)]

    def stopped(self, session_id, error):
        self.problems[session_id] = error

    def block_done(self):
        with self.lock:
            self.collector.flush()

    def rows(self):
        return read_steps(self.folder).to_pylist()

    def records(self, session_id="s0001"):
        return list(read_records(self.folder.journal(session_id)))

    def ledger(self):
        return read_ledgers(self.folder.path, self.manifest)[self.plan[0].account]
