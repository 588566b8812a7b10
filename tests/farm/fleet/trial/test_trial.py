"""The trial, on virtual phones with faults planted."""

import signal
import threading

import pytest
import yaml

from classifiers.senses import SENSES
from farm.config.inventory import Inventory
from farm.config.profile import load_profile
from farm.device.phones.driver import Phone
from farm.device.phones.screen import read_screen
from farm.virtual import read_impressions
from tests.bench import Bench
from tests.command import feedaudit
from tests.farm.fleet.trial.rack import FIRST, SECOND, Rack, named

pytestmark = pytest.mark.slow


def taps_on_posts(rack, serial=FIRST):
    rack.lab.by_hand(serial, "home")
    return {a for seen in read_impressions(rack.folder / "lab", serial) for a in seen.taps}


@pytest.mark.parametrize("app", ["tiktok", "instagram", "youtube"])
def test_sound_phones_are_ready_and_no_post_is_tapped(tmp_path, monkeypatch, app):
    with Rack(tmp_path, monkeypatch, app) as rack:
        (tmp_path / "campaign.yaml").unlink()
        result = rack.trial(serials=[FIRST, SECOND])
        assert result["ready"] and not taps_on_posts(rack) | taps_on_posts(rack, SECOND)
    assert {"account", "speed", "swipes", "posts", "volume"} <= named(result, "ok").keys()
    timed = {(row["phone"], row["call"]) for row in result["timings"]}
    assert {(SECOND, "swiping"), (FIRST, "reading the screen")} <= timed
    (lab,) = Inventory.model_validate(yaml.safe_load(result["inventory"])).labs
    assert (lab.adb, lab.serials()) == (rack.lab.adb_address, [FIRST, SECOND])


def test_each_action_and_the_search_are_tried_when_asked(rack):
    arms = {"a": {"policy": "qlearning", "queries": ["müde"]}, "control": {"policy": "control"}}
    phases = [{"name": "search", "steps": 2}, {"name": "drive", "steps": 9}]
    rack.campaign(arms=arms, phases=phases, fresh_start=True)
    passed = named(rack.trial("--actions"), "ok")
    assert {"watch", "like", "bookmark", "not_interested", "search", "fresh_start"} <= passed.keys()
    assert taps_on_posts(rack) == {"like", "bookmark", "open_sheet", "not_interested"}


def test_no_action_is_tried_until_the_markers_are_confirmed(rack):
    rack.lab.condition(FIRST).app_version = "2.0"
    result = rack.trial("--actions", status=1)
    assert "feedaudit confirm" in named(result, "failed")["markers"]["mend"]
    assert not taps_on_posts(rack) and "like" in named(result, "warning")


@pytest.mark.parametrize(
    ("fault", "name", "found", "remedy"),
    [
        ({"locked": True}, "lock screen", "locked with a PIN", "Unlock it"),
        ({"exposed": True}, "network", "port 9008", "isolation"),
        ({"renamed": {"Like video": "Applaud it"}}, "label `like`", "on 0 of", "'Applaud it"),
        ({"renamed": {"For You": "Picks"}}, "screen that stopped it", "not the feed", "`feed_tab`"),
        (
            {"renamed": {"Profile": "Me"}},
            "label `profile_tab`",
            "not found on screen 1",
            "`profile_tab`",
        ),
        (
            {"renamed": {"id/title": "id/x", "id/desc": "id/y", " profile": "", "Sound: ": ""}},
            *("label `avatar`", "on 0 of", "Mend `avatar`"),
        ),
        ({"battery_percent": 5}, "battery", "5%", "charge"),
    ],
)
def test_a_planted_fault_is_named_with_its_remedy(rack, fault, name, found, remedy):
    vars(rack.lab.condition(FIRST)).update(fault)
    result = rack.trial("--no-models", serials=[FIRST, SECOND], status=1)
    check = named(result, "failed")[name]
    assert found in check["found"] and remedy in check["mend"] and not result["ready"]
    assert {c["subject"] for c in result["checks"] if c["result"] == "failed"} == {FIRST}
    assert not {"feed screen", "held (unknown)"} & named(result, "failed").keys()


def test_a_slow_phone_is_given_a_look_that_fits(rack):
    rack.lab.condition(FIRST).slow_s = 4
    result = rack.trial("--no-models", status=1)
    check = named(result, "failed")["speed"]
    assert "too slow" in check["found"] and f"`look_s: {result['look_s']:g}`" in check["mend"]
    assert 4 < result["look_s"] < 6
    rack.campaign(look_s=result["look_s"])
    assert "speed" in named(rack.trial("--no-models", status=None), "ok")


def test_a_muted_phone_fails_only_a_campaign_that_listens(rack):
    rack.lab.condition(FIRST).muted = True
    assert "muted" in named(rack.trial("--no-models"), "warning")["volume"]["found"]
    rack.campaign(media="capture", look_s=8)
    failures = named(rack.trial("--no-models", status=1), "failed")
    assert (
        failures.keys() == {"volume", "held (muted)"} and "volume up" in failures["volume"]["mend"]
    )


def test_the_senses_that_a_campaign_lacks_are_tried_too(rack, monkeypatch):
    monkeypatch.setattr("farm.fleet.trial.trial.SENSES", SENSES)
    checks = {check["name"]: check["found"] for check in rack.trial()["checks"]}
    assert all(checks[sense].startswith("read for") for sense in SENSES), checks
    assert "black" in checks["picture"] and not checks["speech"].startswith("read for 0")


def test_the_wrong_account_is_named_and_its_feed_is_left_alone(rack, monkeypatch):
    rack.lab.by_hand(FIRST, "sign_in", "somebody.else")
    done = feedaudit(*rack.words(), "--actions", cwd=rack.folder, status=1)
    assert "signed in as @somebody.else" in done.stdout and "--handle" in done.stdout
    assert done.stdout.splitlines()[-1] == "Not ready. Mend: account."
    assert "swipe" not in rack.lab.calls(FIRST)
    assert "somebody" not in "".join(rack.bundled().values())


@pytest.mark.parametrize(
    ("lab", "cause"),
    [
        ({"phones": [{"serial": SECOND, "account": "a1", "handle": "@Spare.One"}]}, "account 'a1'"),
        ({"phones": [{"serial": FIRST, "account": "a1"}]}, "take the phone out"),
        ({"phones": [{"serial": FIRST, "account": "a1", "handle": "other"}]}, "take the phone out"),
        (
            {"phones": [{"serial": FIRST}], "accounts": [{"account": "a1", "handle": "spare.one"}]},
            "account 'a1'",
        ),
    ],
)
def test_an_account_of_the_inventory_is_refused_untouched(rack, lab, cause):
    labs = [{"name": "north", "adb": rack.lab.adb_address} | lab]
    (rack.folder / "inventory.yaml").write_text(yaml.safe_dump({"labs": labs}))
    assert cause in feedaudit(*rack.words(), cwd=rack.folder, status=2).stderr
    assert rack.lab.calls(FIRST).keys() == {"operations", "echo ready"}


def test_an_account_that_a_run_has_used_is_refused_and_a_spare_may_be_tried_again(rack):
    bench = Bench(rack.folder / "run", steps=1)
    bench.plan = [bench.plan[0].model_copy(update={"handle": "spare.two"})]
    with bench.running(state=rack.folder / "state"):
        bench.lab.by_hand(bench.serial, "sign_in", "spare.two")
        bench.pace()
    refusal = feedaudit(*rack.words(SECOND), cwd=rack.folder, status=2).stderr
    assert "has used @spare.two" in refusal
    assert rack.trial("--no-models")["ready"] and rack.trial("--no-models")["ready"]


@pytest.mark.parametrize(
    "words",
    [
        "--handle a --handle b",
        "--handle a --serial 1 --serial 2",
        "--handle a --handle b --handle c --serial 1 --serial 2 --serial 3",
        "--handle a --minutes 0",
        "--handle https://example.org/@a",
        "--handle a --out trial.txt",
    ],
)
def test_bad_options_are_refused(tmp_path, words):
    assert "--" in feedaudit("trial", *words.split(), cwd=tmp_path, status=2).stderr


def test_an_interrupted_trial_parks_its_phone_and_keeps_its_bundle(rack, monkeypatch):
    def press_ctrl_c(phone, *points, swipe=Phone.swipe):
        if rack.lab.calls(FIRST)["swipe"] in (3, 4):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        swipe(phone, *points)

    monkeypatch.setattr(Phone, "swipe", press_ctrl_c)
    result = rack.trial("--no-models", "--minutes", "10", status=1)
    assert named(result, "failed").keys() == {"trial"} and rack.lab.calls(FIRST)["swipe"] < 100
    assert read_screen(rack.lab.dump(FIRST), load_profile("tiktok")).detail == "away"
    assert "phone-1/001.xml" in rack.bundled()


def test_a_trial_that_knew_no_ad_by_its_label_says_so(rack):
    assert "label `ad`" not in named(rack.trial("--no-models", "--minutes", "2"), "warning")
    rack.lab.condition(FIRST).renamed = {'"Ad"': '"Paid spot"', '"Sponsored"': '"Paid spot"'}
    assert "label `ad`" in named(rack.trial("--no-models", "--minutes", "2"), "warning")
