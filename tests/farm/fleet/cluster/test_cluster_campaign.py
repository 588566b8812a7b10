"""A campaign on three hosts, while one lab is cut off and the head is restarted.

The cut lasts until that lab has parked and the other has finished under the new head.
FEEDAUDIT_TEST_CUT_S=120 makes it last at least that long, with the head restarted half-way.
"""

import json
import os
import shutil
import sys
import time
from collections import Counter

import psutil
import pytest
import yaml

from classifiers.checkpoints import fetch
from classifiers.cleaning import as_words, prose
from farm.config.items import POSTS
from farm.config.profile import MARKERS, load_profile
from farm.device.phones.markers import ConfirmedMarkers
from farm.store.folder import PICTURE, RunFolder
from farm.store.manifest import read_manifest
from farm.store.parts import read_steps
from farm.store.status import read_status
from farm.virtual import VirtualLab, read_catalogue, read_impressions
from tests.command import FEEDAUDIT, SMALL_TEXT_MODEL
from tests.network import finish, network, until

pytestmark = pytest.mark.heavy

CUT_S = float(os.environ.get("FEEDAUDIT_TEST_CUT_S", 0))
STEPS = 16 if CUT_S else 8
CAMPAIGN = {
    "name": "two-labs",
    "seed": 5,
    "goal": {"sentiment": "negative"},
    "accounts_per_arm": 2,
    "phases": [{"name": "drive", "steps": STEPS}],
    "arms": {"driven": {"policy": "random"}, "control": {"policy": "control"}},
    "look_s": 3 if CUT_S else 0.5,
    "watch_s": 4 if CUT_S else 0.6,
    "classifier": {"text_model": SMALL_TEXT_MODEL},
}
SERVE = """
import pathlib, signal, sys
from farm.virtual import VirtualLab
with VirtualLab(pathlib.Path(sys.argv[1])) as lab:
    print(lab.adb_address, lab.condition(sys.argv[2]).app_version, flush=True)
    signal.pause()
"""
# As a host would that did not greet the head first.
STRAIGHT_TO_RAY = """
import sys, time
from farm.fleet.cluster.node import NodeProcess
from farm.fleet.cluster.records import NodeRecord
host = NodeRecord(address=sys.argv[1], lab="west", versions={}, token_file="none")
node = NodeProcess(host, "0" * 64, sys.argv[2])
while not (node.ready or node.fault()):
    time.sleep(0.1)
print("joined" if node.ready else node.fault())
node.end()
"""


def serials(host):
    return [f"{host.name.upper()}{number}" for number in (1, 2)]


def rack(host):
    """Start the host's phones, and return its lab as the inventory has it."""
    VirtualLab.create(
        host.folder / "rack",
        serials=serials(host),
        world="default",
        seed=1,
        catalogue=read_catalogue(None),
        real_time=True,
    )
    server = host.spawn(sys.executable, "-c", SERVE, host.folder / "rack", serials(host)[0])
    address, version = server.stdout.readline().split()
    ConfirmedMarkers(host.state, load_profile("tiktok")).confirm(version, "en", MARKERS)
    phones = [{"serial": serial, "account": serial.lower()} for serial in serials(host)]
    return {"name": host.name, "adb": address, "phones": phones}


def gestures(host, serial):
    ledger = host.folder / "rack" / f"{serial}.jsonl"
    lines = ledger.read_text().split("\n")[:-1] if ledger.exists() else []
    return [json.loads(line)["gesture"] for line in lines]


def swipes(host):
    return [gestures(host, serial).count("swipe") for serial in serials(host)]


def parked(host):
    return all(gestures(host, serial)[-1] == "home" for serial in serials(host))


def finished(run, lab):
    phones = status.phones if (status := read_status(run)) else []
    return {phone.state for phone in phones if phone.lab == lab} == {"finished"}


def join(host, head, token):
    (host.state / "cluster").mkdir(parents=True, exist_ok=True)
    if token:
        shutil.copy(token, host.state / "cluster" / "token")
    options = ("--address", host.address, "--lab", host.name, "--detach")
    return host.spawn(FEEDAUDIT, "cluster", "join", head.address, *options)


def test_a_campaign_outlasts_a_cut_off_lab_and_a_restarted_head(tmp_path):
    with network(tmp_path, "head", "north", "south", "west") as net:
        fetch(SMALL_TEXT_MODEL)
        head, north, south, west = net.hosts.values()
        run, token = head.folder / "run", head.state / "cluster" / "token"
        start = ("cluster", "start", "--address", head.address, "--detach")
        starting = head.spawn(FEEDAUDIT, *start)
        (head.folder / "c.yaml").write_text(yaml.safe_dump(CAMPAIGN))
        (head.folder / "i.yaml").write_text(yaml.safe_dump({"labs": [rack(north), rack(south)]}))
        finish(starting)
        for joining in [join(lab, head, token) for lab in (north, south)]:
            finish(joining)

        assert "no such token file" in finish(join(west, head, None), status=2)
        uninvited = west.spawn(
            sys.executable, "-c", STRAIGHT_TO_RAY, west.address, f"{head.address}:21001"
        )
        files = (head.folder / "c.yaml", "--inventory", head.folder / "i.yaml")
        head.feedaudit("run", *files, "--out", run, "--cluster", "--detach")
        until(lambda: min(swipes(south)) >= 1, "the south lab takes steps")
        assert "token" in finish(uninvited).lower()

        net.cut(south)
        cut_at, before = time.monotonic(), swipes(south)
        until(lambda: parked(south), "the cut-off lab parks")
        parked_s, when_parked = time.monotonic() - cut_at, swipes(south)
        assert max(when_parked) < STEPS
        secret = token.read_text().strip()
        commands = [psutil.Process(pid).as_dict(["cmdline"]) for pid in head.processes()]
        assert secret not in str(commands)
        time.sleep(max(0, cut_at + CUT_S / 2 - time.monotonic()))

        old_driver = read_status(run).owner
        head.power_off()
        head.feedaudit(*start)
        until(lambda: read_status(run).owner not in (None, old_driver), "the run is resumed")
        until(lambda: finished(run, "north"), "the north lab finishes without the south")
        time.sleep(max(0, cut_at + CUT_S - time.monotonic()))
        assert parked(south)
        unscored = [now - then for now, then in zip(swipes(south), before, strict=True)]
        assert max(unscored) <= 5

        net.connect(south)
        cut_s = time.monotonic() - cut_at
        until(lambda: read_manifest(run).state == "finished", "the run finishes")
        until(lambda: not read_status(run).live, "the driver ends")
        print(f"\ncut for {cut_s:.0f} s; parked after {parked_s:.1f} s and {unscored} steps")

        checked = json.loads(head.feedaudit("verify", run, "--json"))
        assert (checked["ok"], checked["steps"]) == (True, 4 * STEPS)
        rows = read_steps(RunFolder(run)).to_pylist()
        # On a busy machine, the short form's hurried look makes most scores late.
        assert any(row["applied"] for row in rows) or not CUT_S
        late = Counter(row["lab"] for row in rows if row["late"])
        print(f"late: {dict(late)}; in doubt: {sum(row['outcome'] == 'unknown' for row in rows)}")
        # Late or not, every post is scored in the end, unless it has only hashtags.
        posts = [row for row in rows if row["kind"] in POSTS]
        worded = [row for row in posts if as_words(prose(row["caption"] or ""))]
        assert worded
        assert [row for row in worded if row["sentiment"] is None] == []
        # `verify` has found each picture on the head, and `erase` reaches no other host.
        assert list(run.glob(f"evidence/*/*{PICTURE}"))
        for lab in (north, south):
            assert not list(lab.state.rglob(f"*{PICTURE}"))
            for serial in serials(lab):
                own = sorted((r for r in rows if r["account"] == serial.lower()), key=by_step)
                assert_as_in_ledger(own, read_impressions(lab.folder / "rack", serial))

        for stopping in [h.spawn(FEEDAUDIT, "cluster", "stop") for h in (head, north, south)]:
            assert "has stopped" in finish(stopping)
        assert head.processes() == []
        assert ".cc:" not in (run / "run.log").read_text()
        assert not list(head.state.glob("cluster/kept/*.json"))
        # Each lab's phones are still served.
        assert len(north.processes()) == len(south.processes()) == 1
        holders = {
            p for p in tmp_path.rglob("*") if p.is_file() and secret.encode() in p.read_bytes()
        }
        assert {(path.name, path.stat().st_mode & 0o777) for path in holders} == {("token", 0o600)}


def by_step(row):
    return row["step"]


def assert_as_in_ledger(rows, shown):
    """No step is lost, and no action is done twice."""
    # The last swipe brings up one more item.
    assert [row["step"] for row in rows] == list(range(len(shown) - 1))
    for row, impression in zip(rows, shown, strict=False):
        assert row["kind"] == impression.kind
        assert len(set(impression.taps)) == len(impression.taps)
        if row["outcome"] != "unknown":
            assert row["applied"] == "+".join(impression.taps)
