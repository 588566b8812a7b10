"""A console with a client, and runs for it to show."""

import threading
import time
from contextlib import contextmanager
from types import SimpleNamespace
from urllib.parse import urljoin

import lxml.html
import psutil
import requests

from farm.fleet.run.monitor import Monitor
from farm.store.manifest import read_manifest, write_manifest
from farm.store.orders import read_orders
from farm.store.status import Status, hold_live, write_status
from farm.ui.console.server import serving
from tests.bench import Bench
from tests.labelled_run import make_run

ARMS = {"zebra": {"policy": "threshold"}, "yak": {"policy": "control"}}
HOSTILE = '<script>window.hacked=1</script><img src=x onerror="window.hacked=1">{{7*7}}'
_HELD = []


class Client(requests.Session):
    """Holds the cookie that it got for the token in `link`. A labeller answers at `item`."""

    def __init__(self, link, **options):
        super().__init__()
        self.trust_env, self.link, self.token = False, link, link.partition("token=")[2]
        self.item = f"{link.partition('?')[0]}/item"
        self.first = self.get(link, **options)

    def request(self, method, url, *arguments, **options):
        return super().request(method, urljoin(self.link, url), *arguments, **options)

    def page(self, url):
        response = self.get(url)
        assert response.status_code == 200, response.text
        return lxml.html.fromstring(response.text)

    def submit(self, url, **fields):
        response = self.post(url, fields)
        assert response.status_code == 200, response.text
        return lxml.html.fromstring(response.text)

    def new_watcher(self, name):
        """A client with a watcher's link."""
        return Client(self.submit("/watchers", name=name).xpath("//input[@readonly]/@value")[-1])

    def new_labeller(self, run="run", **options):
        """A labeller's link. The sample is drawn if there is none."""
        if not self.page(f"/runs/{run}/labels").xpath("//button[.='Add a labeller']"):
            self.submit(f"/runs/{run}/labels/sample", per_account=5)
        page = self.submit(f"/runs/{run}/labels/labellers", **options)
        return page.xpath("//input[@readonly]/@value")[-1]


@contextmanager
def console(*runs, **settings):
    with serving(runs, **{"port": 0} | settings) as address, Client(address) as client:
        yield client


def finished_run(path, **keys):
    """Every third caption is hostile."""

    def change(row):
        row["caption"] += f" {HOSTILE}" if row["step"] % 3 == 0 else ""

    make_run(path, change, **keys)
    return path


def rare_pets(row):
    """For `make_run`: a driven account sees four pets, a control one, and each a hotdog."""
    pets = (100, 110, 120, 130) if row["arm"] == "driven" else (100,)
    subject = "my dog" if row["step"] in pets else "a hotdog" if row["step"] == 140 else "my lunch"
    row["caption"] = f"{subject} {row['caption'].split()[-1]}"


def report_status(run, *, owner=None, age_s=0, **phones):
    """Write a live run's status. Each keyword is a session, with what is special about it.

    The run is live until the lock that is returned is closed.
    """
    status, owner = Status.before_anything(read_manifest(run)), psutil.Process(owner)
    status.owner, status.written_at = (owner.pid, owner.create_time()), time.time() - age_s
    usual = {"state": "running", "state_since": time.time(), "steps": 30}
    status.phones = [
        phone.model_copy(update=usual | phones.get(phone.session_id, {})) for phone in status.phones
    ]
    write_status(run, status)
    _HELD.append(hold_live(run, owner.pid))
    return _HELD[-1]


class LiveBench(Bench):
    """Real sessions that report their status and obey orders, as those of `run` do."""

    @property
    def orders(self):
        return read_orders(self.folder.path)

    @orders.setter
    def orders(self, _):
        pass

    def state_changed(self, session_id, state, *, busy):
        self.monitor.state_changed(session_id, state, busy=busy)

    def lab_waits(self, lab, reason, until):
        self.monitor.lab_waits(lab, reason, until)

    def stopped(self, session_id, error):
        self.monitor.stopped(session_id, str(error))
        super().stopped(session_id, error)

    @contextmanager
    def live(self, prepare=lambda: None, at_the_end=lambda: None, **options):
        """The run goes on in a thread, which is yielded. It is stopped as the block ends."""
        path, stop, self.notices = self.folder.path, threading.Event(), []
        self.monitor = Monitor(path, self.manifest, SimpleNamespace(notice=self.notices.append))

        def report():
            with self.lock:
                self.monitor.write(self.collector.progress(), 0)

        def conduct():
            pacing = threading.Thread(target=self.pace, args=(stop,))
            pacing.start()
            while pacing.is_alive():
                report()
                pacing.join(0.1)
            self.block_done()
            write_manifest(path, self.manifest.updated(self.collector.progress()))
            self.monitor.close()

        with self.running(**options):
            prepare()
            report()
            thread = threading.Thread(target=conduct)
            thread.start()
            try:
                yield thread
            finally:
                stop.set()
                at_the_end()
                thread.join()
        assert not self.problems
