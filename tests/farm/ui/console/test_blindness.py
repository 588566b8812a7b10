"""All that is told about a live run, compared between a phone that watches and one that skips."""

import json
import re
import threading
import time

import lxml.html
import pytest

from classifiers.recipe import Scores
from farm.fleet.run import control
from farm.fleet.run.overview import overview
from farm.store.status import read_status
from farm.virtual import Fault
from tests.bench import QUICK, KeywordModels, NoAnimations, answered
from tests.chaos import eventually
from tests.command import as_json, feedaudit
from tests.farm.ui.console.harness import LiveBench, console

ARMS = {"zebra": {"policy": "threshold", "bundle": ["watch"]}, "yak": {"policy": "control"}}
SECRETS = re.compile("zebra|yak|threshold")
REFUSAL = "c.yaml has changed since the run began: arms.zebra.policy is random, not threshold."


class AllOnTopic(KeywordModels):
    def score(self, post, *, urgent):
        return answered(Scores(0.9, 0.5))


class Observer:
    """Reads every source about both phones, and fails on the first difference."""

    def __init__(self, client, bench):
        self.client, self.run, self.plan = client, bench.folder.path, bench.plan

    def read(self, url):
        text = self.client.get(url).text
        assert not SECRETS.search(text), url
        return text

    def about(self, phone):
        url = f"/runs/run/phones/{phone.session_id}"
        tile = lxml.html.fromstring(self.read("/")).get_element_by_id(f"run-run-{phone.session_id}")
        (entry,) = (p for p in as_json("status", self.run)["phones"] if p["serial"] == phone.serial)
        lines = (self.read("/metrics") + feedaudit("status", self.run).stdout).splitlines()
        told = {
            "tile": lxml.html.tostring(tile, encoding="unicode", with_tail=False),
            "page": self.read(url),
            "confirmation": self.read(f"{url}/orders/give-up").partition("<main")[2],
            "json": json.dumps(entry | {"since": bool(entry["since"])}),
            "lines": "\n".join(line for line in lines if phone.serial in line),
        }
        # Its names, and when it met a challenge.
        own = rf"{phone.serial}|lab-\d+|{phone.session_id}|stop-\d+|\d\d:\d\d|for \d+ s"
        assert not SECRETS.search(json.dumps(told) + "".join(lines))
        return {source: re.sub(own, "", text) for source, text in told.items()}

    def compare(self):
        """Returns the tile, or nothing if it changed while it was being read."""
        first, second, again = map(self.about, (*self.plan, self.plan[0]))
        for source in first:
            assert first[source] == second[source] or first[source] != again[source], source
        return first["tile"] if first == again else ""

    def until(self, words):
        eventually(lambda: words in self.compare(), f"both tiles say {words}", within_s=60)

    def press(self, action, phones=(None,)):
        for phone in phones:
            place = f"/phones/{phone.session_id}" if phone else ""
            self.client.submit(f"/runs/run{place}/orders/{action}")


@pytest.mark.slow
def test_nothing_that_is_served_tells_a_watching_arm_from_a_skipping_one(tmp_path, monkeypatch):
    may_watch_until, in_a_watch = [0], threading.Event()

    class LongWatches(NoAnimations):
        def sleep_until(self, until, stop=None):
            """A watch lasts until the test lets it end."""
            if until - time.time() < 5:
                return super().sleep_until(until, stop)
            in_a_watch.set()
            return eventually(lambda: bench.lab.calls(watching)["swipe"] < may_watch_until[0])

    def let_watch(posts):
        may_watch_until[0] = posts

    def steps():
        return {phone.arm: phone.steps for phone in read_status(tmp_path / "run").phones}

    failing = ["sh", "-c", f"echo 'feedaudit: {REFUSAL}' >&2; exit 2"]
    monkeypatch.setattr("farm.ui.console.controls.FEEDAUDIT", failing)
    real_time = {"virtual": {"real_time": True}, "harshness": QUICK}
    bench = LiveBench(tmp_path / "run", steps=40, arms=ARMS, look_s=0.02, watch_s=30, **real_time)
    (watching,) = (phone.serial for phone in bench.plan if phone.arm == "zebra")
    options = {"models": AllOnTopic(), "wall_clock": LongWatches}
    with console(tmp_path / "run") as client:
        told = Observer(client, bench)
        with bench.live(at_the_end=lambda: let_watch(99), **options):
            eventually(lambda: steps()["yak"] == 20)
            for phones in ([None], bench.plan):
                eventually(in_a_watch.is_set)
                told.until("Working")
                told.press("pause", phones)
                told.until("Pausing")
                let_watch(bench.lab.calls(watching)["swipe"] + 6)
                told.until("Paused")
                assert steps()["zebra"] < 20
                let_watch(0)
                in_a_watch.clear()
                for phone in filter(None, phones):
                    bench.lab.cover(phone.serial, "challenge")
                told.press("resume", phones)

            eventually(lambda: client.get("/").text.count("Do not like or swipe") == 2)
            told.until("Needs a person")
            for phone in bench.plan:
                bench.lab.cover(phone.serial, None)
            told.press("try-again")
            eventually(lambda: client.get("/").text.count("tile working") == 2)
            let_watch(25)
            eventually(lambda: told.compare() and steps()["yak"] == 40)
            told.until("Working")
            assert steps()["zebra"] < 40
        told.until("Not running")
        told.press("resume")
        eventually(lambda: "could not be resumed: c.yaml has changed" in told.read("/"))
        told.until("Not running")
    assert not SECRETS.search(" ".join(bench.notices))


def told_of_the_lab(bench, words):
    """Wait for a problem, see that it names no phone, and return the status."""
    run = bench.folder.path
    eventually(lambda: any(words in p for p in overview(run)["labs"]["lab"]["problems"]), words)
    (notice,) = (notice for notice in bench.notices if words in notice)
    assert notice.startswith("Lab 'lab' ") and not re.search(r"VIRTUAL|lab-\d", notice)
    assert words in " ".join(feedaudit("status", run).stdout.split())
    with console(run) as client:
        assert notice in client.page("/").text_content()
    facts = as_json("status", run)
    assert not any("problems" in phone for phone in facts["phones"])
    return facts


def hold_the_control(bench, screen):
    (serial,) = (phone.serial for phone in bench.plan if phone.arm == "yak")
    bench.lab.cover(serial, screen)


def lose_every_tap(bench):
    for phone in bench.plan:
        bench.lab.inject(phone.serial, Fault("click", "ignore", times=9999))


@pytest.mark.slow
def test_a_search_that_fails_is_held_like_any_unknown_screen(tmp_path):
    arms = ARMS | {"zebra": {"policy": "control", "queries": ["dog"]}}
    phases = [{"name": "search", "steps": 4}, {"name": "drive", "steps": 4}]
    bench = LiveBench(tmp_path / "run", arms=arms, phases=phases)
    with bench.live(lambda: (lose_every_tap(bench), hold_the_control(bench, "terms"))):
        first, second = told_of_the_lab(bench, "Mend `search` in the profile")["phones"]
    assert (first["cause"], first["reason"]) == ("unknown", second["reason"])
    assert len({text.partition(") ")[2] for text in bench.notices if "a person" in text}) == 1


@pytest.mark.slow
def test_an_account_with_an_empty_feed_is_reported_and_never_finishes_alone(tmp_path):
    bench = LiveBench(tmp_path / "run", steps=4, arms=ARMS | {"zebra": {"policy": "following"}})
    with bench.live(lambda: hold_the_control(bench, "challenge")):
        facts = told_of_the_lab(bench, "Following feed is empty")
    # The held control is tried again from time to time.
    states = sorted(phone["state"].replace("retrying", "needs_person") for phone in facts["phones"])
    assert states == ["needs_person", "parked"]


@pytest.mark.slow
def test_taps_that_keep_failing_are_reported_and_the_run_is_not_healthy(tmp_path):
    class OneBlock(LiveBench):
        def block_done(self):
            super().block_done()
            control.pause(self.folder.path, [])

    bench = OneBlock(tmp_path / "run", steps=40, arms=ARMS | {"zebra": {"policy": "threshold"}})
    with bench.live(lambda: lose_every_tap(bench), models=AllOnTopic()):
        eventually(lambda: overview(bench.folder.path)["state"] == "paused", within_s=60)
        facts = told_of_the_lab(bench, "taps keep failing")
    assert (facts["healthy"], facts["needs_person"]) == (False, [])
