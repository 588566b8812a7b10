"""Bans, identity checks and promotions, and a missing button, in sessions on virtual phones."""

import json

import pytest

from farm.config.profile import APPS
from farm.ui.console.advice import PHONES
from farm.virtual import VirtualLab, read_catalogue
from tests.bench import Bench, assert_sound
from tests.command import as_json
from tests.farm.device.session.test_interruptions import after_swipes

ARMS = {"control": {"policy": "control"}, "saver": {"policy": "threshold", "bundle": ["bookmark"]}}


def covering(bench, cover):
    return after_swipes(1, lambda: bench.lab.cover(bench.serial, cover))


@pytest.mark.parametrize(
    ("app", "language", "cover", "kind"),
    [
        ("tiktok", "en", "banned", "banned"),
        ("youtube", "de", "banned", "banned"),
        ("instagram", "fr", "selfie", "challenge"),
        ("instagram", "es", "sticky", "unknown"),
    ],
)
def test_the_phone_is_held_and_nothing_is_tapped(tmp_path, app, language, cover, kind):
    bench = Bench(tmp_path, steps=4, arms=["control"], app=app, virtual={"language": language})
    with bench.running(phone=covering(bench, cover)):
        bench.pace()
        calls = bench.lab.calls(bench.serial)
    (hold,) = bench.holds
    assert (hold.kind, hold.needs_a_person, len(hold.files)) == (kind, True, 2)
    # Instagram opens on Home, so its one tap is on the Reels tab.
    assert (calls["swipe"], calls["click"]) == (1, app == "instagram")
    assert bench.events() == ["dialog"] * (cover == "sticky") + [kind]
    assert ("close it" in " ".join(PHONES[kind].todo)) == (kind == "unknown")


@pytest.mark.parametrize("app", APPS)
def test_a_promotion_is_left_by_back_and_no_step_is_lost(tmp_path, app):
    bench = Bench(tmp_path, steps=4, arms=["control"], app=app)
    rows = bench.finish(phone=covering(bench, "promotion"))
    assert (len(rows), bench.holds, bench.events()) == (4, [], ["dialog"])
    assert not any(shown.taps for shown in bench.ledger())
    assert_sound(bench)


def test_every_arm_is_held_if_one_needs_a_bookmark_that_the_posts_lack(tmp_path):
    def note(session_id, state, *, busy):
        if state.hold:
            held[session_id] = state.hold.kind
        if len(held) == 2:
            bench.stop.set()

    held = {}
    (tmp_path / "mine.yaml").write_text("languages: {en: {bookmark: Keep}}")
    bench = Bench(tmp_path / "run", steps=12, arms=ARMS, app="instagram")
    bench.state_changed = note
    with bench.running(profile=tmp_path / "mine.yaml"):
        bench.pace()
    assert held == {"s0001": "no_bookmarks", "s0002": "no_bookmarks"}
    del bench.state_changed
    assert len(bench.finish()) == 24


@pytest.mark.slow
def test_doctor_fails_a_phone_that_lacks_the_bookmark_an_arm_needs(tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDAUDIT_STATE", str(tmp_path / "state"))
    settings = {"serials": ["P1", "P2"], "world": {"name": "default", "ad_share": 0}, "seed": 1}
    videos = [post for post in read_catalogue() if post.kind == "video" and not post.disclosure]
    VirtualLab.create(tmp_path / "lab", catalogue=videos, app="instagram", **settings)
    (tmp_path / "mine.yaml").write_text("languages: {en: {bookmark: Keep}}")
    campaign = {"name": "saves", "app": "instagram", "goal": {"topic": "pets"}, "arms": ARMS}
    (tmp_path / "campaign.yaml").write_text(json.dumps(campaign | {"accounts_per_arm": 1}))
    with VirtualLab(tmp_path / "lab") as lab:
        phones = [{"serial": serial, "account": serial} for serial in settings["serials"]]
        rack = {"name": "rack", "adb": lab.adb_address, "profile": "mine.yaml", "phones": phones}
        (tmp_path / "inventory.yaml").write_text(json.dumps({"labs": [rack]}))
        checks = as_json("doctor", "--no-models", cwd=tmp_path, status=1)["checks"]
    assert [c["result"] for c in checks if c["name"] == "bookmark button"] == ["failed"] * 2
