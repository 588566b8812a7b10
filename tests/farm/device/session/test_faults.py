"""The faults that real phones and their client libraries are known for, one by one."""

import time
from contextlib import closing
from functools import partial

import psutil
import pytest

from farm.base.errors import InputError
from farm.config.profile import load_profile
from farm.device.phones.adb import Client, PhoneError
from farm.device.phones.borrow import check_lab
from farm.device.phones.driver import Phone
from farm.device.phones.lock import lock_phone
from farm.virtual import Fault, VirtualLab
from tests.bench import QUICK, Bench, NoAnimations, assert_sound

DUMP = "dumpWindowHierarchy"
HASTY = partial(Phone, timeout=1)


@pytest.fixture
def phone(lab):
    with closing(HASTY(lab.adb_address, "P1", load_profile("tiktok"))) as opened:
        yield opened


def liking(path, steps=6):
    """Every post is on goal, and is liked."""
    path.mkdir(exist_ok=True)
    rows = "".join(f"{number},dog {number},pets\n" for number in range(60))
    (path / "posts.csv").write_text("item_id,caption,category\n" + rows)
    return Bench(path / "run", steps=steps, arms=["threshold"], posts=path / "posts.csv")


def through(bench, *faults):
    with bench.running(phone=HASTY, wall_clock=NoAnimations):
        for fault in faults:
            bench.lab.inject(bench.serial, fault)
        bench.pace()
    assert (bench.problems, bench.holds) == ({}, [])
    return bench.rows()


APPLIED = ["error", "dead_object", "drop", "cut", "reset", "trickle", "offline"]
NOT_APPLIED = ["stall", "ignore", "not_connected", "server_dies"]


@pytest.mark.parametrize("kind", APPLIED + NOT_APPLIED)
def test_a_gesture_that_goes_wrong_is_never_doubled(tmp_path, kind):
    bench = liking(tmp_path)
    rows = through(bench, Fault("click", kind, amount=3), Fault("swipe", kind, after=2, amount=3))
    assert_sound(bench)
    posts = [row for row in rows if row["kind"] == "video"]
    assert [row["outcome"] for row in posts] == [
        "confirmed" if kind in APPLIED else "failed",
        *["confirmed"] * (len(posts) - 1),
    ]
    assert len(bench.ledger()) == 7
    assert {tap for shown in bench.ledger() for tap in shown.taps} == {"like"}


@pytest.mark.parametrize("kind", ["drop", "cut", "reset", "stall", "empty", "not_connected"])
def test_a_failed_look_is_tried_again(tmp_path, kind):
    bench = liking(tmp_path, steps=3)
    through(bench, Fault(DUMP, kind, after=2))
    assert_sound(bench)


@pytest.mark.parametrize("kind", ["stall", "trickle"])
def test_no_reply_outlasts_the_deadline_and_the_error_is_ours(lab, phone, kind):
    lab.inject("P1", Fault(DUMP, kind))
    with pytest.raises(PhoneError, match=r"phone P1: reading the screen failed .*timed out"):
        phone.look()


def test_an_empty_dump_is_not_an_item_and_enough_of_them_restart_the_server(tmp_path):
    bench = liking(tmp_path, steps=3)
    through(bench, Fault(DUMP, "empty", times=4))
    assert bench.lab.calls(bench.serial)["servers"] == 2
    assert [row["kind"] for row in bench.rows()] == [shown.kind for shown in bench.ledger()[:3]]


def test_a_slow_dump_is_recorded_and_counts_as_viewing(tmp_path):
    bench = Bench(
        tmp_path,
        steps=2,
        arms=["control"],
        look_s=0.01,
        virtual={"real_time": True},
        harshness=QUICK,
    )
    rows = through(bench, Fault(DUMP, "slow", after=1, amount=0.3))
    assert rows[1]["dwell_s"] >= rows[1]["dump_s"] >= 0.3
    assert_sound(bench)


def test_a_run_uses_none_of_the_calls_that_hang_mislead_or_change_settings(tmp_path):
    bench = Bench(tmp_path, steps=6, arms=["random"], media="link")
    assert any(row["item_id"] for row in bench.finish())
    assert set(bench.lab.calls(bench.serial)) == {
        *("operations", "servers", "toybox md5sum", "cmd package", "am start", "input keyevent"),
        *("ip -o", "dumpsys window", "dumpsys battery", "dumpsys package", "dumpsys activity"),
        *(DUMP, "click", "swipe", "getClipboard"),
    }
    assert not bench.condition.auto_rotate


def test_a_confirmed_like_and_its_swipe_take_four_operations(tmp_path):
    operations = []
    for steps in (4, 12):
        bench = liking(tmp_path / str(steps), steps)
        likes = sum(row["applied"] == "like" for row in bench.finish())
        operations.append(bench.lab.calls(bench.serial)["operations"] - 2 * likes - 2 * steps)
    # What is left is the start-up, in which the server may be pinged more than once.
    assert abs(operations[1] - operations[0]) < 4


def test_a_feed_nested_beyond_the_librarys_depth_is_read(lab, phone):
    lab.condition("P1").nesting = 60
    phone.open_app()
    assert phone.look().item is not None


def test_a_screenshot_falls_back_to_screencap(lab, phone):
    lab.inject("P1", Fault("takeScreenshot", "empty"))
    assert phone.screenshot().startswith(b"\xff\xd8")
    assert lab.calls("P1")["screencap -p"] == 1


def test_a_clipboard_that_cannot_be_read_costs_only_the_links(tmp_path):
    bench = Bench(tmp_path, steps=4, arms=["control"], media="link")
    rows = through(bench, Fault("getClipboard", "denied", times=999))
    assert {row["media_error"] for row in rows if row["kind"] == "video"} == {"no link was copied"}
    assert all(row["topic"] is not None for row in rows if row["kind"] == "video")


@pytest.mark.parametrize("other", ["answers", "silent"])
def test_another_programs_server_is_neither_shared_nor_stopped(lab, phone, other):
    lab.condition("P1").other_automation = other
    with pytest.raises(PhoneError, match="another program is automating it"):
        phone.look()
    assert set(lab.calls("P1")) == {"operations", "ip -o", "toybox md5sum"}


def test_an_unreachable_server_does_not_make_us_start_one(tmp_path, monkeypatch, lab):
    stub = tmp_path / "adb"
    stub.write_text(f"#!/bin/sh\ntouch {tmp_path}/started\n")
    stub.chmod(0o755)
    monkeypatch.setenv("ADBUTILS_ADB_PATH", str(stub))
    with VirtualLab(tmp_path) as gone:
        address = gone.adb_address
    with pytest.raises(PhoneError, match="refused"):
        Phone(address, "P1", load_profile("tiktok")).park()
    assert not (tmp_path / "started").exists()


@pytest.mark.parametrize(
    ("link", "message"),
    [
        ("missing", "P1 is not attached .* switch its hub off and on"),
        ("unauthorized", "P1 is unauthorized .* accept the USB debugging prompt"),
        ("offline", "P1 is offline .* powered hub"),
        ("dead", "P1 is listed .* but does not answer"),
    ],
)
def test_a_phone_that_is_not_ready_is_named_with_its_cure(lab, link, message, monkeypatch):
    check_lab("north", lab.adb_address, ["P1"], load_profile("tiktok"), "none")
    lab.condition("P1").link = link
    monkeypatch.setattr(
        "farm.device.phones.adb.Client", lambda address, **_: Client(address, timeout=1)
    )
    with pytest.raises(InputError, match=f"lab 'north': phone {message}"):
        check_lab("north", lab.adb_address, ["P1"], load_profile("tiktok"), "none")


def test_a_phone_has_one_owner(lab):
    with lock_phone(lab.adb_address, "P1"), pytest.raises(InputError, match="in use by another"):
        lock_phone(lab.adb_address.replace("127.0.0.1", "localhost"), "P1")


def test_a_flapping_phone_backs_off_and_keeps_its_place_in_the_round(tmp_path):
    bench = liking(tmp_path)
    rows = through(bench, Fault("swipe", "offline", after=1, amount=4))
    assert_sound(bench)
    assert (rows[2]["time"] - rows[1]["time"]).total_seconds() >= 2
    assert rows[2]["dwell_s"] is None
    assert len([record for record in bench.records() if record["type"] == "block"]) == 1


def test_a_phone_that_keeps_failing_is_quarantined_alone_and_comes_back(tmp_path):
    bench = Bench(tmp_path, steps=25, arms=["random", "control"])
    seen = []

    def plug_in_again(hold):
        seen.append(hold.reason)
        bench.condition.link = "device"

    bench.on_hold = plug_in_again
    with bench.running():
        bench.condition.link = "offline"
        bench.pace()
    assert "device offline" in seen[0]
    assert bench.events() == ["quarantine"]
    starts = {row["session_id"]: row["time"] for row in bench.rows() if row["step"] == 0}
    assert (starts["s0001"] - starts["s0002"]).total_seconds() >= 600
    assert_sound(bench)


def test_a_server_that_keeps_dying_is_restarted_only_so_often(tmp_path):
    bench = liking(tmp_path)
    with bench.running():
        bench.inject(DUMP, "server_dies", times=999)
        bench.pace()
    assert [hold.kind for hold in bench.holds] == ["quarantine"]
    assert bench.lab.calls(bench.serial)["servers"] == 4 * 3
    assert [r["type"] for r in bench.records() if r["type"] in ("opened", "parked")][-1] == "parked"


@pytest.mark.parametrize(
    ("name", "bad", "better", "good"),
    [("battery_celsius", 43, 40, 37), ("battery_percent", 12, 25, 40)],
)
def test_a_hot_or_flat_phone_rests_until_it_has_recovered(tmp_path, name, bad, better, good):
    values = iter([bad, better])

    class Recovering(Phone):
        def battery(self):
            setattr(bench.condition, name, next(values, good))
            return super().battery()

    bench = Bench(tmp_path, steps=3)
    bench.finish(phone=Recovering)
    assert [(hold.kind, hold.needs_a_person) for hold in bench.holds] == [("rest", False)]
    records = [r for r in bench.records() if r["type"] in ("health", "opened")]
    assert [r.get(name.removeprefix("battery_")) for r in records] == [bad, better, good, None]


def test_restarts_and_failed_calls_leave_no_descriptor_open(lab, phone):
    def cycle():
        lab.inject("P1", Fault(DUMP, "reset"))
        with pytest.raises(PhoneError):
            phone.look()
        phone.restart_server()
        phone.look()

    cycle()
    before, deadline = psutil.Process().num_fds(), time.monotonic() + 30
    for _ in range(15):
        cycle()
    # The lab's side of a connection closes a moment after ours.
    while psutil.Process().num_fds() > before and time.monotonic() < deadline:
        time.sleep(0.01)
    assert psutil.Process().num_fds() <= before
