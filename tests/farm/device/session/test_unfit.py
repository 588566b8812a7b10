"""Phones that are asleep, locked, muted, slow or open to the network."""

import socket
import wave
from contextlib import closing

import pytest

from farm.base.errors import InputError
from farm.config.items import MUTED, SILENT
from farm.config.profile import load_profile
from farm.device.phones.adb import Client, Device, UnfitError
from farm.device.phones.borrow import check_lab
from farm.device.phones.capture import VirtualRecorder
from farm.device.phones.driver import Phone
from farm.device.phones.exposure import PORT, addresses_in
from farm.virtual.phone import VirtualPhone
from tests.bench import Bench, PhonesClock, assert_sound

TIKTOK = load_profile("tiktok")


@pytest.fixture
def phone(lab):
    with closing(Phone(lab.adb_address, "P1", TIKTOK)) as phone:
        yield phone


def test_a_parked_phone_falls_asleep_and_waking_passes_its_swipe_screen(lab, phone):
    clock = PhonesClock(lab.adb_address, "P1")
    assert phone.lock_screen() is None
    clock.sleep_until(clock.now() + 3600)
    assert phone.lock_screen() == "swipe"
    phone.open_app()
    assert phone.look().item is None
    phone.wake()
    assert phone.lock_screen() is None and phone.look().item


def test_a_phone_with_a_pin_waits_for_a_person_and_nothing_is_typed(tmp_path):
    bench, touched = Bench(tmp_path, steps=3), set()

    def unlock(hold):
        touched.update(bench.lab.calls(bench.serial))
        bench.condition.locked = False

    bench.on_hold = unlock
    with bench.running():
        bench.condition.locked = bench.condition.asleep = True
        bench.pace()
    assert [(hold.kind, "PIN" in hold.reason) for hold in bench.holds] == [("locked", True)]
    assert not touched & {"click", "swipe", "setText", "input text", "am start"}
    bench.finish()
    assert_sound(bench)


def test_a_slow_phone_takes_longer_over_dumps_and_swipes(lab, phone):
    clock, lab.condition("P1").slow_s = PhonesClock(lab.adb_address, "P1"), 4
    began = clock.now()
    phone.look()
    phone.swipe((500, 1500), (500, 500))
    assert clock.now() - began == 8


@pytest.mark.parametrize(
    ("muted", "levels", "volume"),
    [
        ("false", "2 (speaker): 3, 8000 (remote_submix): 10, 40000000 (default): 5", 0.5),
        ("false", "2 (speaker): 3, 8000 (remote_submix): 0, 40000000 (default): 5", 0),
        ("false", "2 (speaker): 3, 40000000 (default): 5", 0.25),
        ("true", "2 (speaker): 0, 8000 (remote_submix): 10", 0),
        ("false", "", None),
    ],
)
def test_the_volume_is_that_of_the_output_which_is_recorded(
    phone, monkeypatch, muted, levels, volume
):
    report = (
        "- STREAM_RING:\n   Muted: true\n   Max: 7\n   Current: 2 (speaker): 0\n"
        f"- STREAM_MUSIC:\n   Muted: {muted}\n   Muted Internally: false\n   Min: 0\n   Max: 20\n"
        f"   streamVolume:3\n   Current: {levels}\n   Devices: speaker(2)\n"
    )
    monkeypatch.setattr(VirtualPhone, "shell", lambda self, line: report.encode())
    assert phone.volume() == volume


def test_a_phone_muted_in_mid_run_loses_one_recording_and_waits_for_a_person(tmp_path):
    bench, recorded = Bench(tmp_path, steps=8, arms=["control"], media="capture", look_s=7), []

    class Muting(VirtualRecorder):
        def record(self, seconds, to):
            super().record(seconds, to)
            recorded.append(to)
            bench.condition.muted |= len(recorded) == 3

    bench.on_hold = lambda hold: setattr(bench.condition, "muted", False)
    posts = [row for row in bench.finish(recorder=Muting) if row["kind"] in ("video", "photo")]
    unheard = [(n, row["media_error"]) for n, row in enumerate(posts) if row["transcript"] is None]
    assert unheard == [(2, MUTED)]
    assert [hold.kind for hold in bench.holds] == ["muted"]
    assert_sound(bench)


def test_a_muted_phone_begins_no_block_that_captures(tmp_path):
    bench = Bench(tmp_path, steps=3, media="capture", look_s=7)
    with bench.running():
        bench.condition.muted = True
        bench.pace()
        assert "am start" not in bench.lab.calls(bench.serial)
    assert [hold.kind for hold in bench.holds] == ["muted"]


def test_silence_with_the_volume_up_is_missing_speech_and_soon_stops_the_phone(tmp_path):
    class MutedApp(VirtualRecorder):
        def record(self, seconds, to):
            with wave.open(str(to), "wb") as file:
                file.setparams((2, 2, 48_000, 0, "NONE", ""))
                file.writeframes(b"\x01\x00\xff\xff" * 48_000)

    bench = Bench(tmp_path, steps=20, arms=["control"], media="capture", look_s=7)
    with bench.running(recorder=MutedApp):
        bench.pace()
        bench.sessions["s0001"].attend()
    posts = [row for row in bench.rows() if row["kind"] in ("video", "photo")]
    assert [(row["transcript"], row["media_error"]) for row in posts] == [(None, SILENT)] * 5
    assert [hold.kind for hold in bench.holds] == ["silent"]


def listing(lab):
    return Device(Client(lab.adb_address), serial="P1").shell("ip -o addr")


def test_a_phone_that_the_network_can_reach_is_refused_and_its_server_stopped(lab, phone):
    lab.condition("P1").exposed = True
    with pytest.raises(InputError, match=r"(?s)answers at 127\..*client isolation"):
        check_lab("north", lab.adb_address, ["P1"], TIKTOK, "none")
    for _ in range(3):
        with pytest.raises(UnfitError, match="anyone on the network"):
            phone.look()
    assert (lab.calls("P1")["servers"], lab.calls("P1")["dumpWindowHierarchy"]) == (2, 0)
    (address,) = addresses_in([listing(lab)])
    with socket.create_connection((address, PORT), timeout=30) as connection:
        connection.sendall(b"GET /ping HTTP/1.1\r\n\r\n")
        assert connection.recv(100) == b""
    lab.condition("P1").exposed = False
    phone.wake()
    assert phone.look()


def test_a_phone_that_joins_an_open_network_in_mid_run_stops_before_its_next_block(tmp_path):
    bench = Bench(tmp_path, steps=25, arms=["control"])
    with bench.running():
        flush = bench.block_done
        bench.block_done = lambda: (flush(), setattr(bench.condition, "exposed", True))
        bench.pace()
    assert ([hold.kind for hold in bench.holds], len(bench.rows())) == (["exposed"], 20)


def test_addresses_are_read_from_either_listing():
    ip = (
        "1: lo    inet 127.0.0.1/8 scope host lo\\       valid_lft forever\n"
        "1: lo    inet6 ::1/128 scope host\n"
        "30: wlan0    inet 192.0.2.7/24 brd 192.0.2.255 scope global wlan0\n"
        "30: wlan0    inet6 2001:db8::7/64 scope global dynamic\n"
        "30: wlan0    inet6 fe80::7/64 scope link\n"
    )
    ifconfig = "wlan0  inet addr:192.0.2.7  Bcast:192.0.2.255\n  inet6 addr: 2001:db8::7/64"
    both = ["192.0.2.7", "2001:db8::7"]
    assert addresses_in([ip]) == addresses_in(["ip: not found", ifconfig]) == both
    assert addresses_in(["ip: not found", "Permission denied"]) is None


@pytest.mark.parametrize("fault", ["muted", "locked"])
def test_a_phone_that_is_mended_is_released_at_the_next_poll(tmp_path, fault):
    bench = Bench(tmp_path, steps=3, media="capture", look_s=7)
    with bench.running():
        setattr(bench.condition, fault, True)
        bench.pace()
        assert bench.sessions["s0001"].attend().hold.kind == fault
        setattr(bench.condition, fault, False)
        bench.condition.asleep = False
        assert bench.sessions["s0001"].attend().hold is None
        assert "am start" not in bench.lab.calls(bench.serial)
    bench.finish()
    assert_sound(bench)
