"""Whether `plan` and `doctor` see that a look cannot hold both reading and scoring."""

import json

import pytest

from farm.fleet.preflight.forecast import PhoneSpeed
from farm.virtual import Harshness, VirtualLab, read_catalogue, read_impressions
from tests.command import as_json

CAMPAIGN = {
    "name": "budget",
    "seed": 1,
    "goal": {"topic": "pets"},
    "accounts_per_arm": 1,
    "arms": {"driven": {"policy": "qlearning"}, "control": {"policy": "control"}},
    "classifier": {"mode": "fast"},
}


def write(folder, lab, **keys):
    (folder / "campaign.yaml").write_text(json.dumps(CAMPAIGN | keys))
    (folder / "inventory.yaml").write_text(json.dumps({"labs": [{"name": "north"} | lab]}))


def about_the_look(plan):
    return [warning for warning in plan["warnings"] if "look_s" in warning]


@pytest.mark.parametrize(("dump_s", "warns"), [(1.3, False), (3, True)])
def test_plan_budgets_for_reading_as_well_as_scoring(tmp_path, dump_s, warns):
    write(tmp_path, {"virtual": {"phones": 2, "real_time": True, "dump_s": dump_s}})
    plan = as_json("plan", "campaign.yaml", cwd=tmp_path)
    assert plan["looks"]["north"]["read_s"] == dump_s + 0.5
    assert ["the phone is too slow" in warning for warning in about_the_look(plan)] == [
        True
    ] * warns


def test_plan_counts_the_time_that_a_swipe_takes(tmp_path):
    phases = [{"name": "drive", "steps": 100}]
    write(tmp_path, {"virtual": {"phones": 2, "real_time": True}}, phases=phases)
    plan = as_json("plan", "campaign.yaml", cwd=tmp_path)
    assert plan["looks"]["north"]["swipe_s"] == 0.375
    assert plan["minutes"]["least"] == pytest.approx(200 * 3.375 / 60)
    assert plan["hours"]["north"]["least"] == pytest.approx(100 * 3.375 / 3600)


def test_plan_goes_by_the_slowest_phone_that_doctor_has_timed(tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDAUDIT_STATE", str(tmp_path / "state"))
    phones = [{"serial": serial, "account": serial} for serial in ("P1", "P2")]
    write(tmp_path, {"adb": "127.0.0.1:9", "phones": phones})
    assert not as_json("plan", "campaign.yaml", cwd=tmp_path)["looks"]["north"]["measured"]
    for serial, read_s in (("P1", 1.0), ("P2", 4.0)):
        PhoneSpeed(read_s=read_s, measured=True).remember("tiktok", serial)
    plan = as_json("plan", "campaign.yaml", cwd=tmp_path)
    assert (plan["looks"]["north"]["read_s"], len(about_the_look(plan))) == (4.5, 1)


@pytest.mark.slow
def test_doctor_times_whole_steps_and_finds_picture_in_picture(tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDAUDIT_STATE", str(tmp_path / "state"))
    # The dump is quick, and only a swipe shows that the page slides for too long.
    harshness = Harshness(dump_s=0.25, slide_s=1.1, lost_swipes=0, prompts=0)
    options = {"world": "default", "seed": 1, "real_time": True, "harshness": harshness}
    videos = [post for post in read_catalogue() if post.kind != "photo"]
    VirtualLab.create(tmp_path / "lab", serials=["P1"], catalogue=videos, app="youtube", **options)
    with VirtualLab(tmp_path / "lab") as lab:
        north = {"adb": lab.adb_address, "phones": [{"serial": "P1", "account": "a"}]}
        write(tmp_path, north, app="youtube", look_s=0.1)
        found = as_json("doctor", "--no-models", "--swipe", cwd=tmp_path, status=1)
        assert "youtube" not in lab.dump("P1")
    checks = {check["name"]: check for check in found["checks"]}
    assert checks["step time"]["result"] == checks["picture-in-picture"]["result"] == "failed"
    assert float(checks["swipe time"]["found"].removesuffix(" s")) >= 0.3
    assert "the phone is too slow" in checks["step time"]["mend"]
    assert "PICTURE_IN_PICTURE ignore" in checks["picture-in-picture"]["mend"]
    assert [shown.taps for shown in read_impressions(tmp_path / "lab", "P1")] == [[]] * 4
