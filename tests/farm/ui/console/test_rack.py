"""The rack, its buttons and its metrics."""

import getpass
import re
import shutil
import subprocess
import threading
from dataclasses import replace
from types import SimpleNamespace

import pytest
from prometheus_client.parser import text_string_to_metric_families

from farm.audit.analysis.findings import analyse
from farm.device.phones.driver import Phone
from farm.device.phones.screen import STOPS
from farm.fleet.run import control
from farm.fleet.run.monitor import Monitor
from farm.fleet.run.overview import giving_up, overview
from farm.store.events import read_events
from farm.store.manifest import read_manifest
from farm.store.orders import Orders, order_events, read_order_log, read_orders
from farm.store.status import LabStatus, read_status, starting, write_status
from farm.ui.console.advice import PHONES
from tests.bench import Bench, assert_sound
from tests.chaos import eventually
from tests.command import as_json, feedaudit
from tests.farm.ui.console.harness import (
    ARMS,
    HOSTILE,
    LiveBench,
    console,
    finished_run,
    report_status,
)

HELD = {"state": "needs_person", "cause": "challenge", "reason": "it shows a challenge"}


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    run = tmp_path_factory.mktemp("planned")
    Bench(
        run,
        steps=200,
        arms=ARMS,
        accounts_per_arm=2,
        lab={"hours": "08:00-22:00", "timezone": "UTC"},
    )
    return run


@pytest.fixture
def run(planned, tmp_path):
    run = shutil.copytree(planned, tmp_path / "run")
    report_status(run)
    return run


@pytest.fixture(autouse=True)
def own_watchers(tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDAUDIT_STATE", str(tmp_path / "state"))


def tiles(client):
    found = client.page("/").find_class("tile")
    return {tile.get("id")[-5:]: " ".join(tile.text_content().split()) for tile in found}


def test_a_held_phone_comes_first_with_its_screen_and_what_to_do(run):
    (run / "evidence/s0003").mkdir(parents=True)
    for name in ("stop-9.jpg", "000001.jpg"):
        (run / "evidence/s0003" / name).write_text(name)
    battery = {"battery_percent": 81, "battery_celsius": 30.5, "charging": False}
    report_status(run, s0003=HELD | battery | {"files": ["evidence/s0003/stop-9.jpg"]})
    with console(run) as client:
        (name, text), *_ = tiles(client).items()
        assert name == "s0003"
        for part in ("Needs a person", "asks for proof", "81%, 30 °C, not charging", "Try again"):
            assert part in text
        (screen,) = client.page("/").xpath("//img/@src")
        assert client.get(screen).text == "stop-9.jpg"
        assert client.get("/runs/run/evidence/s0003/000001.jpg").status_code == 404
        assert "08:00" in client.page("/").find_class("hours")[0].text


def test_every_screen_that_stops_a_phone_has_advice_of_its_own():
    assert set(STOPS) <= set(PHONES)


@pytest.mark.parametrize(
    ("reason", "words", "alarm"),
    [
        ("scores", "late scores have caught up", False),
        ("slow", "scoring is too slow", True),
        ("reading", "a phone was read too slowly", False),
        ("slow_reading", "a phone keeps being read too slowly", True),
    ],
)
def test_a_lab_that_is_late_says_why_and_calls_a_person_if_it_lasts(run, reason, words, alarm):
    status = read_status(run)
    status.labs = {name: LabStatus(waits_for=reason) for name in status.labs}
    write_status(run, status)
    with console(run) as client:
        (banner,) = client.page("/").xpath("//p[contains(., $words)]", words=words)
    assert ("alarm" in banner.classes) == alarm == (not overview(run)["healthy"])


def test_arms_steps_and_telling_errors_are_shown_only_when_asked_for(run):
    error = "policy mine:Zebra failed at step 23"
    report_status(run, s0002={"steps": 23}, s0003={"state": "stopped", "reason": error})
    with console(run) as client:
        paths = ["/", "/runs/run/pathways", "/runs/run/labels", "/runs/run/phones/s0003"]
        hidden = [client.get(f"/runs/run/{path}") for path in ("pathways/s0001", "report")]
        assert [response.status_code for response in hidden] == [409, 409]
        texts = [response.text for response in [*map(client.get, paths), *hidden]]
    commands = [("status",), ("status", "--json"), ("stop", "--phone", "VIRTUAL0004")]
    texts += [feedaudit(name, run, *more).stdout for name, *more in commands]
    assert not re.search("zebra|yak|23 of|23/200|step 23", " ".join(texts), re.IGNORECASE)
    shown = feedaudit("status", run, "--show-arms").stdout
    assert all(part in shown for part in (*ARMS, error, "23/200"))
    with console(run, blind=False) as client:
        assert all(f"arm {arm}" in client.get("/").text for arm in ARMS)
        assert "23 of 200 steps" in tiles(client)["s0002"]
        assert not re.search("zebra|yak|23 of", client.new_watcher("Night").get("/").text)


def test_each_button_gives_its_order_and_the_log_says_who_pressed_it(run, monkeypatch):
    monkeypatch.setenv("SUDO_USER", "owner")
    report_status(run, s0002=HELD)
    steps = [
        ("phones/s0001/orders/pause", (False, {"s0001"}, {})),
        ("orders/pause", (True, {"s0001"}, {})),
        ("orders/resume", (False, {"s0001"}, {})),
        ("phones/s0001/orders/resume", (False, set(), {"s0001": 1})),
        ("orders/try-again", (False, set(), {"s0001": 1, "s0002": 1})),
    ]
    with console(run) as client:
        for path, expected in steps:
            assert client.get(f"/runs/run/{path}").status_code == 405
            # The second is the other half of a double click.
            client.submit(f"/runs/run/{path}")
            client.submit(f"/runs/run/{path}")
            orders = read_orders(run)
            assert (orders.all_paused, orders.paused, orders.retries) == expected
        assert "Trying again" in tiles(client)["s0002"]
        late = client.post("/runs/run/orders/resume")
        assert (late.status_code, 'data-address="/"' in late.text) == (409, True)
        give_up = "/runs/run/phones/s0002/orders/give-up"
        assert (client.post(give_up).status_code, read_orders(run).withdrawn) == (409, set())
        client.submit(give_up, confirmed="yes")
        assert "Given up" in tiles(client)["s0002"]
        client.submit("/runs/run/phones/s0002/orders/take-back")
        assert read_orders(run).withdrawn == set()
        client.new_watcher("Monday's watch").submit("/runs/run/orders/pause")
        feedaudit("resume", run)
        log = client.page("/").find_class("log")[0].text_content()
    for line in ("Monday's watch paused the run, in the console", "owner resumed the run, by a co"):
        assert line in log and line in " ".join(feedaudit("status", run).stdout.split())
    kinds = ["pause", "pause", "resume", "resume", "try_again", "give_up", "resume"]
    assert [(o.kind, o.by) for o in read_order_log(run)[:-2]] == [(k, "owner") for k in kinds]


def test_a_phone_that_was_paused_by_itself_stays_so_when_its_run_is_resumed(run):
    lock = report_status(run)
    feedaudit("pause", run, "--phone", "VIRTUAL0001")
    feedaudit("pause", run)
    assert "Still paused" in feedaudit("resume", run).stdout
    assert (read_orders(run).all_paused, read_orders(run).paused) == (False, {"s0001"})
    lock.close()
    control.carry_on(run, [])
    assert read_orders(run).paused == {"s0001"}


@pytest.mark.parametrize(
    ("own", "other", "words"),
    [
        (HELD | {"steps": 151}, {"steps": 160}, "has taken enough steps to count"),
        (HELD | {"steps": 150}, {"steps": 160}, "will count it as lost"),
        ({"steps": 174}, {"steps": 180}, "has taken enough steps to count"),
        ({"steps": 160}, {"steps": 143}, "if it has taken over half of"),
        (HELD | {"steps": 174}, {"state": "finished", "steps": 200}, "this finishes the run"),
    ],
)
def test_the_confirmation_says_what_giving_up_will_do(run, own, other, words):
    report_status(run, s0001=own, s0002=other, s0003=other, s0004=other)
    with console(run) as client:
        assert words in client.get("/runs/run/phones/s0001/orders/give-up").text
    assert words in " ".join(feedaudit("stop", run, "--phone", "VIRTUAL0001").stdout.split())


@pytest.mark.slow
@pytest.mark.parametrize(("steps", "lost"), [(20, True), (40, False)])
def test_the_report_does_as_the_confirmation_said_and_forgets_an_account_taken_back(
    tmp_path, steps, lost
):
    class Ordered(Bench):
        def block_done(self):
            super().block_done()
            if self.collector.progress()["s0001"].steps == steps and not said:
                report_status(tmp_path, s0001=HELD | {"steps": steps}).close()
                said.extend(giving_up(tmp_path, ["s0001"], self.manifest))
                self.orders = Orders(withdrawn={"s0001"})

    def found():
        return analyse(tmp_path).study.withdrawn, any(as_json("analyze", tmp_path)["lost"].values())

    bench, said = Ordered(tmp_path, steps=44, arms=ARMS), []
    bench.finish()
    assert ("as lost" in said[0], *found()) == (lost, {bench.plan[0].account}, lost)
    bench.orders = Orders()
    bench.finish()
    assert found() == (set(), False)


def test_a_dead_run_says_how_it_ended_and_a_held_phone_says_to_resume_first(run):
    report_status(run, s0002=HELD).close()
    with console(run) as client:
        page, held = client.page("/"), tiles(client)["s0002"]
        assert page.findtext(".//title") == "(1) Crashed: run · Rack · feedaudit"
        assert "This run has crashed" in page.text_content()
        assert ("Resume first" in held, "Resume the run" in held) == (True, True)
        assert not re.search("open the app on it|Try again", held)
        with starting(run):
            assert as_json("status", run)["state"] == "starting"
            eventually(lambda: "This run is starting" in client.get("/").text)
            assert not client.page("/").xpath("//button[contains(., 'Resume')]")


def test_the_runs_and_labs_that_need_someone_come_first(run, planned, tmp_path):
    report_status(run, s0002=HELD)
    with console(finished_run(tmp_path / "old", accounts=2), planned, run) as client:
        page = client.page("/")
    names = [section.get("id")[4:] for section in page.find_class("run")]
    assert names == ["run", planned.name, "old"]
    assert "Lab lab of run: VIRTUAL0002" in page.get_element_by_id("index").text_content()


def test_accounts_of_every_wave_are_counted(tmp_path):
    bench = Bench(tmp_path, arms=ARMS, accounts_per_arm=4, virtual={"phones": 4, "accounts": 8})
    report_status(tmp_path)
    control.withdraw(tmp_path, bench.plan[:6])
    with console(tmp_path) as client:
        assert "Given up: 6" in client.get("/").text


def test_a_confirmed_stop_ends_the_process_and_the_page_says_so(run):
    with subprocess.Popen(["sleep", "60"]) as owner, console(run) as client:
        lock = report_status(run, owner=owner.pid)
        assert client.post("/runs/run/orders/stop").status_code == 409
        assert owner.poll() is None
        client.submit("/runs/run/orders/stop", confirmed="yes")
        assert owner.wait(10) == -15
        assert "This run is stopping" in client.get("/").text
        write_status(run, read_status(run).model_copy(update={"owner": None, "ending": "stopped"}))
        lock.close()
        eventually(lambda: f"{getpass.getuser()} stopped this run" in client.get("/").text)
    assert [order.kind for order in read_order_log(run)] == ["stop"]


def test_a_resume_that_fails_says_why_until_someone_resumes_the_run(run, monkeypatch):
    refusal = ["sh", "-c", "echo 'feedaudit: no adb server answers' >&2; exit 2"]
    monkeypatch.setattr("farm.ui.console.controls.FEEDAUDIT", refusal)
    (run / "status.json").unlink()
    with console(run) as client:
        client.submit("/runs/run/orders/resume")
        eventually(lambda: "could not be resumed: no adb server answers" in client.get("/").text)
        report_status(run).close()
        eventually(lambda: "This run has crashed" in client.get("/").text)
        assert "no adb server" not in client.get("/").text


def test_it_says_when_it_has_lost_a_run_and_keeps_showing_the_others(run, planned):
    report_status(run, age_s=90)
    with console(run, planned) as client:
        assert "has not reported for over a minute" in client.get("/").text
        shutil.rmtree(run)
        assert "The console has lost this run" in client.get("/").text
        assert len(tiles(client)) == 4
        assert 'run="run",state="unreadable"} 1.0' in client.get("/metrics").text


def test_the_metrics(run):
    report_status(run, s0002=HELD | {"battery_celsius": 41.0, "late": 3, "reason": HOSTILE})
    with console(run) as client:
        families = text_string_to_metric_families(client.get("/metrics").text)
    found = {(s.name[10:], *s.labels.values()): s.value for f in families for s in f.samples}
    assert found["phone_needs_person", "challenge", "lab", "run", "VIRTUAL0002"] == 1
    assert found["phone_battery_celsius", "lab", "run", "VIRTUAL0002"] == 41
    assert found["lab_phones", "lab", "run", "working"] == 3
    assert [found[name, "run"] for name in ("late_steps", "run_healthy")] == [3, 0]
    assert found["lab_steps", "lab", "run"] == 120


def test_watching_makes_no_call_to_a_phone(tmp_path):
    def calls(bench):
        return [bench.lab.calls(one.serial) for one in bench.plan], bench.ledger()

    watched, alone = (LiveBench(tmp_path / name, steps=6, arms=ARMS) for name in ("run", "alone"))
    with alone.live() as running:
        running.join()
    with console(tmp_path / "run") as client, watched.live() as running:
        while running.is_alive():
            for path in ("/", "/metrics", "/runs/run/phones/s0001"):
                client.get(path).raise_for_status()
            running.join(0.1)
        assert "Battery 80%, 29 °C, charging" in tiles(client)["s0001"]
    assert calls(watched) == calls(alone)


@pytest.mark.slow
def test_try_again_is_answered_while_the_others_are_in_mid_block(tmp_path):
    go_on = threading.Event()

    class Slow(Phone):
        def swipe(self, *points):
            if self.serial != bench.serial:
                go_on.wait()
            super().swipe(*points)

    def says(words):
        eventually(lambda: words in tiles(client)["s0001"], words, within_s=60)

    bench = LiveBench(tmp_path / "run", steps=4, arms=ARMS)
    challenge = lambda: bench.lab.cover(bench.serial, "challenge")  # noqa: E731
    live = bench.live(challenge, go_on.set, phone=Slow)
    with console(tmp_path / "run") as client, live as running:
        says("asks for proof")
        client.submit("/runs/run/phones/s0001/orders/try-again")
        says("still cannot go on")
        bench.lab.cover(bench.serial, None)
        client.submit("/runs/run/phones/s0001/orders/try-again")
        says("Working")
        assert "launcher" in bench.lab.dump(bench.serial)
        go_on.set()
        running.join()
    details = {event.kind: event.detail for event in read_events(tmp_path / "run")}
    assert details["try_again"] == "for this account, from the console"
    assert_sound(bench)


def test_a_hold_is_said_to_persist_only_if_it_is_older_than_the_press(tmp_path):
    bench = Bench(tmp_path / "run", arms=ARMS)
    with bench.running():
        bench.lab.cover(bench.serial, "challenge")
        bench.pace()
        held = bench.sessions["s0001"].state()
    for answer, persists in [(held, True), (replace(held, hold=None), False)]:
        monitor = Monitor(tmp_path / "run", bench.manifest, SimpleNamespace(notice=print))
        monitor.state_changed("s0001", held, busy=False)
        control.try_again(tmp_path / "run", bench.plan[:1], control.Sender())
        for state, busy in [(held, True), (answer, False), (held, False)]:
            monitor.state_changed("s0001", state, busy=busy)
        monitor.write({}, 0)
        with console(tmp_path / "run") as client:
            assert ("still cannot go on" in tiles(client)["s0001"]) == persists
        monitor.close()


def test_a_ban_keeps_its_advice_in_a_pause_and_invites_no_press(run):
    report_status(run, s0001=HELD | {"cause": "banned"}, s0002=HELD)
    with console(run) as client:
        assert client.page("/").xpath("//li//button[@class='main']/@id") == [
            "run-run-s0002-try-again"
        ]
        client.submit("/runs/run/orders/pause")
        assert "Do not appeal" in tiles(client)["s0001"]
        assert "Resume first" in tiles(client)["s0002"]
        assert "Only the person in charge" in client.new_watcher("Night").get("/watchers").text


def test_the_log_of_orders_names_no_arm_and_its_events_do(run):
    feedaudit("pause", run)
    log = run / "order-log.jsonl"
    assert not re.search("zebra|yak", log.read_text())
    events = order_events(run)
    assert [event.arm for event in events] == [one.arm for one in read_manifest(run).sessions]
    log.write_text(log.read_text().replace('"step"', '"arm":"as once stored","step"'))
    assert order_events(run) == events
