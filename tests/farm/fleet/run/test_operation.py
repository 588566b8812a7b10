"""Operating live runs through the command: faults, orders, waves, and labs that run alone."""

import json
import shutil

import psutil
import pytest

from farm.config.digest import study_digest
from farm.store.folder import RunFolder
from farm.store.journal import stamped
from farm.store.manifest import read_manifest, write_manifest
from farm.store.parts import list_parts, read_steps
from tests.chaos import Chaos, eventually, quick_campaign, real_time_lab
from tests.command import BY_KEYWORDS, as_json, feedaudit

pytestmark = pytest.mark.heavy


def test_a_short_chaos_run_loses_no_step_and_repeats_no_action(tmp_path):
    chaos = Chaos(tmp_path, seed=1)
    faults = ["actor", "adb", "collector", "disk", "worker", "dispatcher", "torn", "actor"]
    found = chaos.go(faults)
    assert found["steps"] > 2 * len(faults)
    assert (found["lost"], found["repeated"], chaos.faults) == (0, 0, [])


def test_a_detached_run_is_paused_resumed_and_stopped_from_outside(tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDAUDIT_STATE", str(tmp_path / "state"))
    run = tmp_path / "run"
    quick_campaign(tmp_path, per_arm=1, steps=9000, classifier=BY_KEYWORDS)

    def phones_are(*states):
        found = as_json("status", run)
        return tuple(phone["state"] for phone in found["phones"]) == states and found

    with real_time_lab(tmp_path, ["P1", "P2"], tmp_path / "state") as lab:
        arguments = ("run", "campaign.yaml", "--out", run, "--detach")
        assert (
            "line 1"
            in feedaudit("run", "lab/lab.json", *arguments[2:], cwd=tmp_path, status=2).stderr
        )
        driver = psutil.Process(as_json(*arguments, cwd=tmp_path)["pid"])
        try:
            eventually(lambda: min(lab.calls(serial)["swipe"] for serial in ("P1", "P2")) > 2)
            assert "already running: `" in feedaudit("resume", run, status=2).stderr
            feedaudit("pause", run)
            found = eventually(lambda: phones_are("paused", "paused"))
            assert (found["state"], found["healthy"]) == ("paused", True)
            assert all(p["last_step_at"] and p["seconds_left"] for p in found["phones"])
            assert all("launcher" in lab.dump(serial) for serial in ("P1", "P2"))
            feedaudit("resume", run)
            feedaudit("pause", run, "--phone", "P2")
            eventually(lambda: phones_are("running", "paused"))
            assert "Stopped" in feedaudit("stop", run).stdout
        finally:
            if driver.is_running():
                driver.terminate()
        assert "launcher" in lab.dump("P1")
    assert as_json("status", run)["state"] == "interrupted"
    assert "every phone parked" in (run / "run.log").read_text()
    assert [path.name for path in tmp_path.glob(".*")] == []

    quick_campaign(tmp_path, per_arm=1, steps=9000, classifier=BY_KEYWORDS, look_s=0.5)
    assert "look_s is 0.5, not 0.4" in feedaudit("resume", run, status=2).stderr
    moving = ("resume", run, "--as-planned", "--move")
    assert "would share phone P2" in feedaudit(*moving, "P1=P2", status=2).stderr


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    """Two labs that each ran their part alone. One has more accounts than phones."""
    folder = tmp_path_factory.mktemp("labs")
    quick_campaign(folder, per_arm=3, steps=10, arms=("random", "control"), classifier=BY_KEYWORDS)
    labs = [
        {"name": "north", "virtual": {"phones": 2, "accounts": 4}},
        {"name": "south", "virtual": {"phones": 2}},
    ]
    (folder / "inventory.yaml").write_text(json.dumps({"labs": labs}))
    for lab in ("north", "south"):
        feedaudit("run", "campaign.yaml", "--lab", lab, "--out", lab, cwd=folder)
    return folder


def test_waves_follow_each_other_and_a_finished_run_is_compacted(parts):
    rows = read_steps(RunFolder(parts / "north")).to_pylist()
    first, second = ([row["time"] for row in rows if row["wave"] == wave] for wave in (1, 2))
    assert (len(first), len(second), max(first) <= min(second)) == (20, 20, True)
    assert len(list_parts(RunFolder(parts / "north"))) == 1


def test_merging_is_safe_to_repeat_and_to_do_bit_by_bit(parts, tmp_path):
    assert as_json("merge", parts / "south", "--out", tmp_path / "all")["missing"] == ["north"]
    tables = []
    for _ in range(2):
        merged = as_json("merge", parts / "north", parts / "south", "--out", tmp_path / "all")
        assert (merged["steps"], merged["state"], merged["missing"]) == (60, "finished", [])
        tables.append(read_steps(RunFolder(tmp_path / "all")))
    assert tables[0].equals(tables[1])
    assert as_json("verify", tmp_path / "all")["ledger_checked"] == 60
    (comparison,) = as_json("analyze", tmp_path / "all")["comparisons"]
    assert comparison["accounts"] == {"arm": 3, "control": 3}


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("manifest.json", '"seed": 1,', '"seed": 2,', "campaign.seed is 2, not 1"),
        ("journals/s0005.jsonl", '"late":false', '"late":true', "two different runs of account"),
    ],
)
def test_another_plan_or_another_run_of_a_lab_is_not_merged(
    parts, tmp_path, file, old, new, message
):
    other = shutil.copytree(parts / "south", tmp_path / "other")
    edited = (other / file).read_text().replace(old, new, 1)
    if file.endswith(".jsonl"):
        # Another run has checksums, a second copy and a seal of its own.
        shutil.rmtree(other / "spool")
        (other / "seal.json").unlink()
        edited = "".join(f"{stamped(json.loads(line))}\n" for line in edited.splitlines())
    (other / file).write_text(edited)
    # Another study has a digest of its own.
    manifest = read_manifest(other)
    digest = study_digest(manifest.campaign, manifest.plan)
    write_manifest(other, manifest.model_copy(update={"digest": digest}))
    done = feedaudit("merge", parts / "south", other, "--out", tmp_path / "all", status=2)
    assert message in done.stderr
    assert not (tmp_path / "all").exists()
