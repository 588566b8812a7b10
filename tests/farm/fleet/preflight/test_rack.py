"""From attached phones to a run, through the commands."""

import json
import shutil
import subprocess
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from PIL import Image

from farm.config.campaign import read_campaign
from farm.config.inventory import read_inventory
from farm.config.profile import load_profile
from farm.device.phones.driver import Phone
from farm.device.phones.screen import read_screen
from farm.fleet.run.monitor import Monitor
from farm.virtual import VirtualLab, read_catalogue
from feedaudit import confirm
from tests.bench import Bench
from tests.command import FEEDAUDIT, as_json, feedaudit
from tests.releases import stored

SERIALS = ["0123456", "1E5", "P3"]
TIKTOK = load_profile("tiktok")


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDAUDIT_STATE", str(tmp_path / "state"))
    folder, catalogue = tmp_path / "lab", read_catalogue()
    VirtualLab.create(folder, serials=SERIALS, world="default", seed=1, catalogue=catalogue)
    with VirtualLab(folder) as running:
        monkeypatch.setenv("FEEDAUDIT_ADB", running.adb_address)
        yield running


def results(folder, status):
    checks = as_json("doctor", "--no-models", cwd=folder, status=status)["checks"]
    return {(check["subject"], check["name"]): check for check in checks}


class Person:
    """Does what `confirm` asks. Only one program can read the phone, so this one is told."""

    def __init__(self, lab, serial):
        self.lab, self.serial = lab, serial

    def screen(self):
        return read_screen(self.lab.dump(self.serial), TIKTOK)

    def scroll_to(self, kind):
        self.lab.by_hand(self.serial, "launch")
        while self.screen().item.kind != kind or "Promoted" in self.screen().item.sound:
            self.lab.by_hand(self.serial, "swipe", 500, 1500, 500, 500)

    def do(self, request):
        if "scroll" in request.lower():
            self.scroll_to("ad" if " ad " in request else "video")
        else:
            button = "like" if "like" in request.lower() else "bookmark"
            self.lab.by_hand(self.serial, "tap", *self.screen().buttons[button])

    def confirm(self, *options, cwd):
        command = [FEEDAUDIT, "confirm", "--serial", self.serial, *options]
        pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        with subprocess.Popen(
            command, **pipes, stderr=subprocess.STDOUT, text=True, cwd=cwd
        ) as asking:
            for line in asking.stdout:
                if "press Enter" in line:
                    self.do(line)
                    print(file=asking.stdin, flush=True)
        return asking.returncode, line


@pytest.mark.slow
def test_init_doctor_and_confirm_lead_to_a_ready_lab(tmp_path, lab):
    lab.condition("P3").link = "unauthorized"
    assert "Left out: phone P3 is unauthorized" in feedaudit("init", tmp_path / "study").stdout
    study = tmp_path / "study"
    assert "exists already" in feedaudit("init", study, status=2).stderr
    assert [p.serial for p in read_inventory(study / "inventory.yaml").labs[0].phones] == SERIALS[
        :2
    ]
    assert read_campaign(study / "campaign.yaml").accounts_per_arm == 1
    assert load_profile("tiktok", study / "profile.yaml") == TIKTOK

    lab.cover("1E5", "login")
    lab.condition("1E5").battery_percent, lab.condition("1E5").auto_rotate = 9, True
    found = results(study, status=1)
    assert {key for key, check in found.items() if check["result"] != "ok"} == {
        ("0123456", "markers"),
        *(("1E5", name) for name in ("battery", "settings", "feed screen")),
    }
    assert all(check["mend"] for check in found.values() if check["result"] != "ok")
    assert {"language", "dump time", "clipboard", "app", "disk", "adb"} < {
        name for _, name in found
    }
    assert "click" not in lab.calls("0123456")

    lab.cover("1E5", None)
    status, last = Person(lab, "1E5").confirm(cwd=study)
    assert (status, last.split(": ")[-1]) == (0, "liked, bookmarked, ad.\n")
    assert "click" not in lab.calls("1E5")
    assert results(study, status=0)["0123456", "markers"]["found"] == "ad, bookmarked, liked"


def test_confirm_asks_through_the_input_of_a_notebook(lab, monkeypatch, capsys):
    person = Person(lab, "P3")
    monkeypatch.setattr(
        "builtins.input", lambda: person.do(capsys.readouterr().err.split("\n")[-2])
    )
    assert confirm(serial="P3").to_dict()["markers"] == ["liked", "bookmarked", "ad"]


def test_a_marker_that_is_misread_is_not_confirmed(tmp_path, lab):
    (tmp_path / "mine.yaml").write_text("languages: {en: {ad: Advert}}")
    status, last = Person(lab, "P3").confirm("--profile", "mine.yaml", cwd=tmp_path)
    assert (status, "the profile's `ad` does not fit" in last) == (1, True)
    (saved,) = tmp_path.glob("misread-*.xml")
    assert read_screen(saved.read_text(), TIKTOK).item.kind == "ad"
    assert not (tmp_path / "state").exists()


def test_screen_reads_saves_and_draws_a_live_phone(tmp_path, lab):
    assert "3 are attached" in feedaudit("screen", status=2).stderr
    with closing(Phone(lab.adb_address, "P3", TIKTOK)) as phone:
        phone.open_app()
    Person(lab, "P3").scroll_to("video")
    live = as_json("screen", "--serial", "P3", "--save", "a.xml", "--draw", "a.png", cwd=tmp_path)
    assert (live["kind"], live["unchecked"]) == ("video", ["ad", "liked", "bookmarked"])
    assert as_json("screen", tmp_path / "a.xml") == live
    x, _ = live["buttons"]["like"]
    assert Image.open(tmp_path / "a.png").getpixel((x, 1204)) == (0, 200, 83)


def test_a_fresh_start_of_real_accounts_must_be_agreed_to(tmp_path, lab):
    feedaudit("init", tmp_path)
    campaign = tmp_path / "campaign.yaml"
    campaign.write_text(campaign.read_text() + "fresh_start: true\n")
    refusal = feedaudit("run", campaign, "--out", "run", cwd=tmp_path, status=2).stderr
    assert "It cannot be undone. Give --yes" in refusal
    assert "am start" not in lab.calls("1E5")


def test_plan_gives_the_assignment_the_days_and_the_warnings(tmp_path):
    shutil.copy(stored("698c638/examples/inventory.yaml"), tmp_path)
    found = as_json("plan", stored("698c638/examples/pets.yaml"), cwd=tmp_path)
    assert sorted(a["arm"] for a in found["assignments"]) == ["control"] * 8 + ["driven"] * 8
    assert (found["items"], found["smallest_p"], found["warnings"]) == (3200, 2 / 12870, [])
    assert found["hours"]["sandbox"]["least"] == pytest.approx(200 * 3 / 3600)
    assert 24 < found["hours"]["sandbox"]["most"] < 48

    campaign = stored("698c638/examples/pets.yaml").read_text().replace("per_arm: 8", "per_arm: 3")
    (tmp_path / "small.yaml").write_text(campaign + "look_s: 0.001\n")
    lab = {
        "name": "a",
        "virtual": {"phones": 6, "real_time": True, "attributes": {"age": ["teen"]}},
    }
    (tmp_path / "inventory.yaml").write_text(json.dumps({"labs": [lab]}))
    text = feedaudit("plan", "small.yaml", cwd=tmp_path).stdout
    for warning in ("p cannot fall below 0.1", "pool cannot meet look_s", "after 60 minutes"):
        assert warning in text


def test_a_hold_shows_in_status_and_reaches_the_webhook(tmp_path, monkeypatch):
    received, arrived = [], threading.Event()

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(503 if len(received) == 1 else 204)
            self.end_headers()
            if len(received) == 2:
                arrived.set()

    class Notices(list):
        notice = list.append

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HOOK", f"http://127.0.0.1:{server.server_port}/secret")
        bench = Bench(tmp_path, steps=3, arms=["random", "control"], lab={"alerts": "$HOOK"})
        watch, noted = Monitor(tmp_path, bench.manifest, Notices()), bench.state_changed
        bench.state_changed = lambda *a, **k: (watch.state_changed(*a, **k), noted(*a, **k))
        with bench.running():
            bench.lab.cover(bench.serial, "challenge")
            bench.pace()
        assert arrived.wait(60)
        server.shutdown()
    watch.write({}, 0)
    found = as_json("status", tmp_path)
    assert (found["state"], found["needs_person"]) == ("running", [bench.serial])
    assert (received[-1]["cause"], received[-1]["serial"]) == ("challenge", bench.serial)
    watch.close()
    text = feedaudit("status", tmp_path).stdout
    for part in ("interrupted", "it shows a challenge", str(tmp_path / received[-1]["files"][1])):
        assert part in text
    assert "secret" not in (tmp_path / "manifest.json").read_text()
