"""Sound by link and by capture. scrcpy is a stand-in that records how it was called."""

import json
import os
import re
import sys
from contextlib import nullcontext
from dataclasses import replace

import pytest

from classifiers.senses import SENSES, SPEECH
from farm.base.errors import InputError
from farm.base.progress import progress
from farm.config.inventory import Inventory
from farm.config.items import HIDDEN, MUTED, SILENT
from farm.device.phones.capture import Scrcpy, check_scrcpy
from farm.device.phones.links import LinkReader, UnavailableError
from farm.fleet.preflight.doctor import Doctor
from farm.virtual import adb_server, website
from tests.bench import Bench, assert_sound
from tests.labelled_run import as_json

SCRCPY = f"""#!{sys.executable}
import json, os, socket, sys, time, wave
if "--version" in sys.argv:
    sys.exit(print("scrcpy", os.environ["VERSION"]))
if "--serial=STUCK" in sys.argv:
    time.sleep(60)
if "--serial=MUTE" in sys.argv:
    sys.exit("ERROR: Audio capture failed")
options = dict(word.partition("=")[::2] for word in sys.argv)
if "THROUGH_ADB" not in os.environ:
    said = json.dumps([os.environ["ADB_SERVER_SOCKET"], *sys.argv[1:]])
    open(options["--record"], "w").write(said)
    sys.exit()
with socket.create_connection(os.environ["ADB_SERVER_SOCKET"].split(":")[1:]) as adb:
    forward = f"tcp:{{options['--port']}};localabstract:scrcpy_{{os.getpid()}}"
    request = f"host-serial:{{options['--serial']}}:forward:{{forward}}"
    adb.sendall(b"%04x" % len(request) + request.encode())
    adb.recv(4)
for _ in range(100):
    with socket.create_connection((options["--tunnel-host"], options["--tunnel-port"])) as phone:
        if phone.recv(1):
            with wave.open(options["--record"], "wb") as file:
                file.setparams((2, 2, 48000, 0, "NONE", ""))
                file.writeframes(phone.makefile("rb").read())
            break
"""


@pytest.fixture
def programs(tmp_path, monkeypatch):
    for name, text in (("scrcpy", SCRCPY), ("adb", '#!/bin/sh\necho "Bridge version 1.0.$ADB_IS"')):
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.delenv("ADB", raising=False)


@pytest.fixture
def playing(programs, monkeypatch):
    """What the phone plays. As through an SSH tunnel, no forwarded port can be reached."""
    sound, forwards, asked = bytearray(b"\x10\x27" * 50_000), [], []
    request, fail = adb_server._Connection._request, adb_server._Connection._fail

    def remember(connection):
        connection.asked = request(connection)
        return connection.asked

    def answer(connection, refusal):
        if forward := re.fullmatch("host-serial:(.*):forward:(.*);(.*)", connection.asked):
            forwards[:] = ["OTHER tcp:1 localabstract:other", " ".join(forward.groups())]
            connection._okay("")
        elif connection.asked.endswith(":list-forward"):
            connection._okay("\n".join(forwards))
        elif forwards and forwards[1].endswith(connection.asked) and connection.asked in asked:
            connection.wfile.write(b"OKAY\0" + sound)
        else:
            # scrcpy's server on the phone is not yet up at the first try.
            asked.append(connection.asked)
            fail(connection, refusal)

    monkeypatch.setattr(adb_server._Connection, "_request", remember)
    monkeypatch.setattr(adb_server._Connection, "_fail", answer)
    monkeypatch.setattr("farm.device.phones.capture._START_UP_S", 60)
    for name, value in (("THROUGH_ADB", "1"), ("VERSION", "3.1"), ("ADB_IS", "41")):
        monkeypatch.setenv(name, value)
    return sound


def test_scrcpy_needs_no_port_but_the_adb_servers(tmp_path, lab, playing):
    Scrcpy(lab.adb_address, "P1").record(1, tmp_path / "a.wav")
    assert (tmp_path / "a.wav").read_bytes()[44:] == playing


@pytest.mark.parametrize(
    ("fault", "check", "found"),
    [
        (None, "audio", "recorded 5 s"),
        ("muted", "audio", MUTED),
        ("silent", "audio", SILENT),
        ("locked", "lock screen", "it is locked with a PIN"),
        ("exposed", "network", "anyone on the network could control it"),
    ],
)
def test_doctor_records_and_names_what_is_wrong(
    tmp_path, lab, playing, monkeypatch, fault, check, found
):
    monkeypatch.setenv("FEEDAUDIT_STATE", str(tmp_path / "state"))
    monkeypatch.setattr("farm.fleet.preflight.phone_checks.FLOATS_AFTER_S", 0)
    if fault == "silent":
        playing[:] = bytes(len(playing))
    elif fault:
        setattr(lab.condition("P1"), fault, True)
    keys = {"media": "capture", "capture_s": 5, "look_s": 9}
    campaign = Bench(tmp_path / "unused", **keys).campaign
    north = {"name": "n", "adb": lab.adb_address, "phones": [{"serial": "P1", "account": "a"}]}
    with progress() as display:
        doctor = Doctor(campaign, display, None, False, False)
        checks = doctor.examine(Inventory.model_validate({"labs": [north]}), models=False)
        (result,) = [one for one in checks if one.name == check]
    assert result.found.startswith(found)
    assert (result.result, bool(result.mend)) == (("failed", True) if fault else ("ok", False))


@pytest.mark.parametrize(
    ("item", "error"),
    [
        ({"isContentClassified": True}, HIDDEN),
        ({"isContentClassified": True, "id": "7", "desc": ""}, HIDDEN),
        ({"isContentClassified": True, "id": "7", "video": {"playAddr": ""}}, HIDDEN),
        ({"isContentClassified": True, "id": "7", "imagePost": {"images": []}}, None),
        ({"id": "7", "desc": ""}, "the page holds no video or photo"),
    ],
)
def test_only_a_page_with_pictures_is_taken_for_a_photo(lab, monkeypatch, item, error):
    detail = {"statusCode": 0, "itemInfo": {"itemStruct": item}}
    monkeypatch.setitem(website._DETAILS, "sensitive", detail)
    lab.inject_page("sensitive")
    links = LinkReader([], origin=lab.web_origin)
    with pytest.raises(UnavailableError, match=error) if error else nullcontext():
        assert links.media(links.post(f"{lab.web_origin}/t/0/0")) is None


def test_hidden_posts_are_counted_by_arm_and_never_stop_the_copying(tmp_path):
    bench = Bench(tmp_path, steps=22, arms=["threshold", "control"], media="link")
    with bench.running():
        for _ in range(100):
            bench.lab.inject_page("sensitive")
        bench.pace()
    posts = [row for row in bench.finish() if row["kind"] in ("video", "photo")]
    assert ({row["media_error"] for row in posts}, bench.events()) == ({HIDDEN}, [])
    found = as_json("analyze", tmp_path)
    for name, arm in found["arms"].items():
        counts = [
            arm["quality"][k] for k in ("posts_hidden", "links_refused", "other_media_errors")
        ]
        assert counts == [sum(row["arm"] == name for row in posts), 0, 0]
    assert any("hides as sensitive" in note for note in found["notes"])


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("interstitial", "the page holds no post"),
        ("reshaped", "unknown shape"),
        ("private", "platform status 10216"),
        ("elsewhere", "a host that is not allowed"),
        ("loop", "too many redirects"),
        ("huge", "larger than 5 MB"),
        ("trickle", "took too long"),
    ],
)
def test_a_page_that_cannot_be_had_is_unavailable(lab, fault, reason, monkeypatch):
    monkeypatch.setattr("farm.device.phones.links._DEADLINE_S", 0.5 if fault == "trickle" else 60)
    links = LinkReader([], origin=lab.web_origin)
    lab.inject_page(fault)
    with pytest.raises(UnavailableError, match=reason):
        links.post(f"{lab.web_origin}/t/0/0")


def test_a_refusal_is_recorded_for_its_item_alone_and_a_photo_needs_no_media(tmp_path):
    rows = "".join(f"{number},a dog {number},pets,photo\n" for number in range(9))
    (tmp_path / "posts.csv").write_text("item_id,caption,category,kind\n" + rows)
    bench = Bench(tmp_path / "run", steps=5, posts=tmp_path / "posts.csv", media="link")
    with bench.running():
        bench.lab.inject_page("private")
        bench.pace()
    photos = [row for row in bench.rows() if row["kind"] == "photo"]
    assert [row["media_error"] for row in photos if not row["item_id"]] == ["platform status 10216"]
    assert {(row["topic"], row["transcript"]) for row in photos} == {(0.9, None)}


def test_capture_hears_every_post_in_every_arm_and_copies_no_link(tmp_path):
    bench = Bench(
        tmp_path, steps=6, arms=["random", "control"], media="capture", capture_s=2, look_s=4
    )
    posts = [row for row in bench.finish() if row["kind"] == "video"]
    assert {row["transcript"] for row in posts} == {f"a dog says {44 + 2 * 2 * 16000}"}
    assert {row["dwell_s"] for row in posts if row["action"] == "skip"} == {4}
    assert "getClipboard" not in bench.lab.calls(bench.serial)
    assert list(tmp_path.rglob("*.wav")) == []
    assert_sound(bench)


def test_a_capture_that_fails_is_recorded_and_the_caption_still_scored(tmp_path, programs):
    bench = Bench(tmp_path / "run", steps=3, media="capture", look_s=7)
    rows = bench.finish(recorder=lambda address, _: Scrcpy(address, "MUTE"))
    posts = [row for row in rows if row["kind"] == "video"]
    assert {row["media_error"] for row in posts} == {
        "scrcpy recorded nothing: ERROR: Audio capture failed"
    }
    assert None not in [row["topic"] for row in posts]


def test_scrcpy_is_given_the_labs_server_a_fixed_window_and_a_deadline(
    tmp_path, lab, programs, monkeypatch
):
    monkeypatch.setattr("farm.device.phones.capture._START_UP_S", 60)
    Scrcpy(lab.adb_address, "P1; reboot").record(3, tmp_path / "a.wav")
    server, *words = json.loads((tmp_path / "a.wav").read_text())
    assert server == f"tcp:{lab.adb_address}"
    assert {"--serial=P1; reboot", "--time-limit=3", "--no-control", "--require-audio"} < {*words}
    monkeypatch.setattr("farm.device.phones.capture._START_UP_S", 0.2)
    with pytest.raises(UnavailableError, match="did not finish in time"):
        Scrcpy(lab.adb_address, "STUCK").record(0, tmp_path / "b.wav")


def test_an_old_scrcpy_or_an_adb_that_would_restart_the_server_is_refused(
    lab, programs, monkeypatch
):
    for scrcpy, adb, message in (
        ("1.25", "41", "this one is 1.25"),
        ("3.1", "39", "would restart"),
    ):
        monkeypatch.setenv("VERSION", scrcpy)
        monkeypatch.setenv("ADB_IS", adb)
        with pytest.raises(InputError, match=message):
            check_scrcpy(lab.adb_address)
    monkeypatch.setenv("ADB_IS", "41")
    check_scrcpy(lab.adb_address)


def test_each_phones_scrcpy_keeps_a_port_of_its_own(tmp_path, lab, programs, monkeypatch):
    monkeypatch.setattr("farm.device.phones.capture._START_UP_S", 60)

    def port(recorder):
        recorder.record(1, tmp_path / "a.wav")
        words = json.loads((tmp_path / "a.wav").read_text())
        return next(word for word in words if word.startswith("--port="))

    first, second = (Scrcpy(lab.adb_address, serial) for serial in ("P1", "P2"))
    assert port(first) == port(first) != port(second)


def test_after_a_run_of_refusals_every_arm_stops_copying_at_the_same_step(tmp_path):
    bench = Bench(tmp_path, steps=26, arms=["threshold", "control"], media="link")
    with bench.running():
        for _ in range(100):
            bench.lab.inject_page("interstitial")
        bench.pace()
        assert all(session.state().links_stopped for session in bench.sessions.values())
    bench.finish()
    assert_sound(bench)
    assert bench.events() == ["links_stopped"] * 2
    posts = [row for row in bench.rows() if row["kind"] in ("video", "photo")]
    assert {(row["step"] < 20, row["media_error"]) for row in posts} == {
        (True, "the page holds no post"),
        (False, "the link was left alone: the lab has stopped copying links"),
    }
    assert not any("copy_link" in shown.taps for shown in bench.ledger()[20:])
    found, copies = as_json("analyze", tmp_path), sum(row["step"] < 20 for row in posts)
    assert sum(arm["quality"]["links_refused"] for arm in found["arms"].values()) == copies
    assert found["footprint"]["link_copies"] == copies
    assert any("stopped copying links, in all arms, from step 20" in n for n in found["notes"])


def test_two_senses_that_listen_share_one_request_to_the_platform(tmp_path, monkeypatch):
    bench, asked = Bench(tmp_path, steps=40, arms=["control"], media="link"), []
    music = replace(SPEECH, name="music", column="music", error_column="music_error")
    monkeypatch.setitem(SENSES, "music", music)
    bench.campaign = bench.campaign.model_copy(update={"senses": ["caption", "speech", "music"]})
    fetch = LinkReader.post
    monkeypatch.setattr(LinkReader, "post", lambda self, url: asked.append(url) or fetch(self, url))
    heard = [row["transcript"] for row in bench.finish() if row["transcript"]]
    stored = [record.get("readings", {}).get("music") for record in bench.records()]
    assert heard and sorted(filter(None, stored)) == sorted(heard)
    assert len(asked) == len(set(asked))
