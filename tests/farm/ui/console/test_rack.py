"""The rack, its buttons and its metrics."""

import shutil
import subprocess
import time

import pytest
from prometheus_client.parser import text_string_to_metric_families

from farm.device.phones.screen import STOPS
from farm.fleet.run.control import overview
from farm.store.events import read_events
from farm.store.orders import Orders, read_order_log, read_orders
from farm.store.status import LabStatus, read_status, write_status
from farm.ui.console.advice import PHONES
from tests.bench import Bench, assert_sound
from tests.chaos import eventually
from tests.farm.ui.console.harness import ARMS, HOSTILE, LiveBench, console, report_status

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


def tiles(client):
    found = client.page("/").find_class("tile")
    return {tile.get("id")[-5:]: " ".join(tile.text_content().split()) for tile in found}


def test_a_held_phone_comes_first_with_its_screen_and_what_to_do(run):
    (run / "evidence/s0003").mkdir(parents=True)
    for name in ("stop-9.jpg", "000001.jpg"):
        (run / "evidence/s0003" / name).write_text(name)
    battery = {"battery_percent": 81, "battery_celsius": 30.5}
    report_status(run, s0003=HELD | battery | {"files": ["evidence/s0003/stop-9.jpg"]})
    with console(run) as client:
        (name, text), *_ = tiles(client).items()
        assert name == "s0003"
        for part in ("Needs a person", "Solve the puzzle", "Battery 81%, 30 °C", "Try again"):
            assert part in text
        (screen,) = client.page("/").xpath("//img/@src")
        assert client.get(screen).text == "stop-9.jpg"
        assert client.get(screen.replace("stop-9", "000001")).status_code == 404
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


def test_nothing_tells_the_arms_of_an_unfinished_run(run):
    """The first account skips, and so has ended its block long before the second."""
    now = time.time()
    report_status(
        run,
        s0001={"state": "parked", "steps": 40, "last_step_at": now - 100, "seconds_left": 50},
        s0002={"state": "running", "steps": 23, "last_step_at": now, "seconds_left": 900},
        s0003={"state": "stopped", "reason": "policy zebra:Zebra failed"},
    )
    with console(run) as client:
        client.submit("/runs/run/phones/s0004/orders/give-up", confirmed="yes")
        shown = tiles(client)
        assert shown["s0001"].translate({ord("1"): "2"}) == shown["s0002"].translate({49: "2"})
        paths = ["/", "/metrics", "/runs/run/pathways", "/runs/run/labels"]
        paths += [f"/runs/run/phones/s000{number}" for number in (1, 2, 3, 4)]
        paths += ["/runs/run/phones/s0001/orders/give-up"]
        hidden = [client.get(f"/runs/run/{path}") for path in ("pathways/s0001", "report")]
        assert [response.status_code for response in hidden] == [409, 409]
        text = " ".join(response.text for response in [*map(client.get, paths), *hidden])
        assert [arm for arm in ARMS if arm in text] == []
    with console(run, blind=False) as client:
        assert all(f"arm {arm}" in client.get("/").text for arm in ARMS)
        assert "23 of 200 steps" in tiles(client)["s0002"]


def test_each_button_gives_its_order_and_is_recorded(run):
    report_status(run, s0002=HELD)
    steps = [
        ("orders/pause", Orders(all_paused=True)),
        ("orders/resume", Orders()),
        ("phones/s0001/orders/pause", Orders(paused={"s0001"})),
        ("phones/s0001/orders/resume", Orders(retries={"s0001": 1})),
        ("orders/try-again", Orders(retries={"s0001": 1, "s0002": 1})),
        ("phones/s0002/orders/try-again", Orders(retries={"s0001": 1, "s0002": 2})),
    ]
    with console(run) as client:
        for path, orders in steps:
            assert client.get(f"/runs/run/{path}").status_code == 405
            client.submit(f"/runs/run/{path}")
            assert read_orders(run) == orders
        give_up = "/runs/run/phones/s0002/orders/give-up"
        assert "Give up account" in client.get(give_up).text
        assert (client.post(give_up).status_code, read_orders(run).withdrawn) == (409, set())
        client.submit(give_up, confirmed="yes")
        assert "Given up" in tiles(client)["s0002"]
        client.submit("/runs/run/phones/s0002/orders/take-back")
        assert read_orders(run).withdrawn == set()
    kinds = ["pause", "resume"] * 2 + ["try_again"] * 2 + ["give_up", "resume"]
    assert [(one.kind, one.source) for one in read_order_log(run)] == [
        (kind, "console") for kind in kinds
    ]


def test_a_confirmed_stop_ends_the_process_and_the_page_says_so(run):
    with subprocess.Popen(["sleep", "60"]) as owner, console(run) as client:
        lock = report_status(run, owner=owner.pid)
        assert client.post("/runs/run/orders/stop").status_code == 409
        assert owner.poll() is None
        client.submit("/runs/run/orders/stop", confirmed="yes")
        assert owner.wait(10) == -15
        lock.close()
        eventually(lambda: "no process is running it" in client.get("/").text)
    assert [order.kind for order in read_order_log(run)] == ["stop"]


def test_a_resume_that_fails_says_why(run, monkeypatch):
    refusal = ["sh", "-c", "echo 'feedaudit: no adb server answers' >&2; exit 2"]
    monkeypatch.setattr("farm.ui.console.controls.FEEDAUDIT", refusal)
    (run / "status.json").unlink()
    with console(run) as client:
        client.submit("/runs/run/orders/resume")
        eventually(lambda: "could not be resumed: no adb server answers" in client.get("/").text)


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
        assert "Battery 80%, 29 °C" in tiles(client)["s0001"]
    assert calls(watched) == calls(alone)


def test_orders_become_events_of_a_sound_run(tmp_path):
    bench = LiveBench(tmp_path / "run", steps=4, arms=ARMS)
    challenge = lambda: bench.lab.cover(bench.serial, "challenge")  # noqa: E731
    with console(tmp_path / "run") as client, bench.live(challenge) as running:
        eventually(lambda: "Try again" in tiles(client)["s0001"])
        bench.lab.cover(bench.serial, None)
        client.submit("/runs/run/phones/s0001/orders/try-again")
        running.join()
    details = {event.kind: event.detail for event in read_events(tmp_path / "run")}
    assert details["try_again"] == "for this account, from the console"
    assert_sound(bench)
