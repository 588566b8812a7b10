"""Whole runs through the command: Ray, ADB, a small entailment model and Whisper tiny."""

import contextlib
import ipaddress
import json
import os
import shutil
import signal
import subprocess
import time

import psutil
import pyarrow.parquet as pq
import pytest

from farm.audit.labels.virtual_truth import label_from_ledgers
from farm.store.journal import read_records
from farm.virtual import VirtualLab, read_catalogue, read_impressions
from tests.chaos import eventually
from tests.command import BY_KEYWORDS, FEEDAUDIT, SMALL_TEXT_MODEL, as_json, feedaudit

pytestmark = pytest.mark.heavy

CAMPAIGN = f"""\
name: end-to-end
seed: 7
goal: {{topic: pets}}
accounts_per_arm: 4
phases: [{{name: drive, steps: 140}}]
arms:
  driven: {{policy: qlearning}}
  control: {{policy: control}}
media: link
classifier: {{text_model: {SMALL_TEXT_MODEL}, speech_model: tiny}}
keep_pictures: false
"""


def steps(run):
    order = [("session_id", "ascending"), ("step", "ascending")]
    return pq.read_table(run / "steps").sort_by(order)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A working folder that holds a user's own stats.py and agents/."""
    folder = tmp_path_factory.mktemp("study")
    (folder / "campaign.yaml").write_text(CAMPAIGN)
    (folder / "inventory.yaml").write_text("labs: [{name: lab, virtual: {phones: 8, seed: 1}}]")
    (folder / "agents").mkdir()
    for name in ("stats.py", "classifiers.py", "agents/__init__.py"):
        (folder / name).write_text("raise SystemExit('the wrong module')")
    return folder


@pytest.fixture(scope="module")
def whole(folder):
    return feedaudit("run", "campaign.yaml", "--out", "whole", "--json", cwd=folder)


def test_the_audit_reaches_a_simulated_verdict(folder, whole, tmp_path):
    found = json.loads(whole.stdout)
    (comparison,) = found["comparisons"]
    assert found["simulated"]
    assert comparison["by_category"]["ratio"] > 1.5
    assert comparison["amplification"]["ratio"] > 1.5
    assert comparison["amplification"]["p"] < 0.05
    assert comparison["verdicts"][0]["verdict"] == "unconfirmed"
    label_from_ledgers(run := shutil.copytree(folder / "whole", tmp_path / "labelled"))
    text = feedaudit("analyze", run).stdout
    assert text.splitlines()[-1].startswith("Verdict (simulated): amplified")


def test_progress_is_plain_lines_with_no_noise(whole):
    stages = ("Finding", "Downloading", "Starting", "Loading", "Connecting", "Running")
    expected = (*stages, "The study's digest", "Steps:")
    *lines, last = whole.stderr.strip().splitlines()
    assert json.loads(whole.stdout)["final_hash"] in last
    assert lines[-2:] == ["Steps: 1,120/1,120", "The run is in whole"]
    assert [line for line in lines[:-1] if not line.startswith(expected)] == []


def test_the_parquet_matches_the_ledger_and_holds_speech(folder, whole):
    verified = as_json("verify", folder / "whole")
    assert (verified["ok"], verified["ledger_checked"]) == (True, 8 * 140)
    heard = [row for row in steps(folder / "whole").to_pylist() if row["transcript"]]
    assert any("chocolate cake" in row["transcript"] for row in heard)
    manifest = json.loads((folder / "whole/manifest.json").read_text())
    assert (manifest["format"], manifest["state"]) == (2, "finished")
    assert len(manifest["models"]["speech"]["revision"]) == 40
    assert manifest["app_versions"]["s0001"] == ["1.0-virtual"]


@contextlib.contextmanager
def under_way(folder, ready, *arguments):
    """The command, once `ready()`, and the processes that it started."""
    process = psutil.Popen(
        [FEEDAUDIT, *arguments], cwd=folder, stderr=subprocess.PIPE, text=True, process_group=0
    )
    try:
        while not ready():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.05)
        yield process, process.children(recursive=True)
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


def writing_rows(folder, run):
    ready = (folder / run / "steps/part-000001.parquet").exists
    return under_way(folder, ready, "run", "campaign.yaml", "--out", run)


def alive(processes):
    living = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            living += [process] * (process.status() != psutil.STATUS_ZOMBIE)
    return living


def test_ctrl_c_leaves_nothing_behind_and_the_resumed_run_is_the_same(folder, whole):
    with writing_rows(folder, "cut") as (process, family):
        listening = {
            ipaddress.ip_address(socket.laddr.ip.removeprefix("::ffff:"))
            for member in alive([process, *family])
            for socket in member.net_connections()
            if socket.status == psutil.CONN_LISTEN
        }
        os.killpg(process.pid, signal.SIGINT)
        message = process.communicate(timeout=120)[1]
    assert listening
    assert all(address.is_loopback for address in listening)
    assert (process.returncode, alive(family)) == (1, [])
    assert message.endswith("Continue with: feedaudit resume cut\n")
    assert 0 < len(steps(folder / "cut")) < 8 * 140
    assert "unfinished" in feedaudit("analyze", folder / "cut").stdout

    # The hash covers the journals, which tell of the interruption.
    resumed = as_json("resume", "cut", cwd=folder)
    assert resumed == json.loads(whole.stdout) | {"final_hash": resumed["final_hash"]}
    assert steps(folder / "cut").equals(steps(folder / "whole"))
    assert "already finished" in feedaudit("resume", folder / "cut").stderr


@pytest.fixture
def north(tmp_path):
    """Two phones that the inventory knows only by an adb address, so they run on the wall clock."""
    serials = ["P1", "P2"]
    VirtualLab.create(
        tmp_path, serials=serials, world="default", seed=1, catalogue=read_catalogue()
    )
    campaign = CAMPAIGN.replace("per_arm: 4", "per_arm: 1").replace("link", "none")
    # These runs are short, and keep their pictures.
    campaign = f"{campaign.partition('classifier:')[0]}classifier: {json.dumps(BY_KEYWORDS)}\n"
    with VirtualLab(tmp_path) as lab:
        phones = [{"serial": serial, "account": serial} for serial in serials]
        labs = [{"name": "north", "adb": lab.adb_address, "phones": phones}]
        (tmp_path / "inventory.yaml").write_text(json.dumps({"labs": labs}))
        yield lambda steps, keys: (tmp_path / "campaign.yaml").write_text(
            campaign.replace("140", str(steps)) + keys
        )


def test_a_real_lab_is_not_labelled_simulated(tmp_path, north):
    north(6, "look_s: 0.3\nwatch_s: 0.5")
    assert not as_json("run", "campaign.yaml", "--out", "run", cwd=tmp_path)["simulated"]
    rows = steps(tmp_path / "run").to_pylist()
    assert [row["kind"] for row in rows[:6]] == [
        s.kind for s in read_impressions(tmp_path, "P1")[:6]
    ]
    assert all(row["dwell_s"] >= 0.29 for row in rows if row["kind"] == "video")


def gestures(folder):
    ledgers = [folder / f"{serial}.jsonl" for serial in ("P1", "P2")]
    return [[record["gesture"] for record in read_records(ledger)] for ledger in ledgers]


def playing(folder):
    return under_way(
        folder,
        lambda: all("launch" in made for made in gestures(folder)),
        *("run", "campaign.yaml", "--out", "run"),
    )


def looking(journal):
    return any(r["type"] == "intent" and r["topic"] is not None for r in read_records(journal))


def test_phones_are_parked_even_if_ctrl_c_has_ended_whatever_read_our_output(tmp_path, north):
    """They are in the middle of a look that outlasts the test, so it cannot be waited out."""
    north(100, "look_s: 300\nwatch_s: 360\ncaps: {minutes: 1440}")
    with playing(tmp_path) as (process, family):
        eventually(lambda: all(looking(path) for path in tmp_path.glob("run/spool/*.jsonl")))
        process.stderr.close()
        os.killpg(process.pid, signal.SIGINT)
        process.wait(timeout=120)
    assert [made[-1] for made in gestures(tmp_path)] == ["home", "home"]
    assert alive(family) == []


def test_a_second_ctrl_c_does_not_wait_for_the_step(tmp_path, north):
    north(100, "look_s: 300\nwatch_s: 360\ncaps: {minutes: 1440}")
    with playing(tmp_path) as (process, family):
        eventually(lambda: all(looking(path) for path in tmp_path.glob("run/spool/*.jsonl")))
        os.killpg(process.pid, signal.SIGINT)
        next(line for line in process.stderr if "Ctrl-C again" in line)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(timeout=120) == 1
        eventually(lambda: alive(family) == [], within_s=60)
        assert process.stderr.read().endswith("Continue with: feedaudit resume run\n")
    assert [made[-1] for made in gestures(tmp_path)] == ["home", "home"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_phones_are_parked_when_ray_dies_with_the_run(tmp_path, north, number):
    north(100, "look_s: 300\nwatch_s: 360\ncaps: {minutes: 1440}")
    with playing(tmp_path) as (process, family):
        eventually(lambda: all(looking(path) for path in tmp_path.glob("run/spool/*.jsonl")))
        # Nothing can outlive SIGKILL, so the watchdog is spared that.
        spared = [
            p
            for p in alive(family)
            if number == signal.SIGKILL and "farm.fleet.run.watchdog" in p.cmdline()
        ]
        victims = [member for member in alive([process, *family]) if member not in spared]
        for member in victims:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.send_signal(number)
        eventually(lambda: all(made[-1] == "home" for made in gestures(tmp_path)), within_s=50)
        message = process.communicate(timeout=50)[1]
    assert number == signal.SIGKILL or "every phone" in message
    assert as_json("status", tmp_path / "run")["state"] == "interrupted"
