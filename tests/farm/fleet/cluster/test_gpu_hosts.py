"""A run on GPU hosts that come and go. Their cards are stand-ins, and so are the models."""

import json
import shutil
import sys
from collections import Counter

import pytest
import yaml

from classifiers.checkpoints import fetch
from farm.config.campaign import BLOCK_STEPS
from farm.store.folder import RunFolder
from farm.store.parts import read_steps
from farm.store.status import read_status
from farm.virtual import read_impressions
from tests.command import FEEDAUDIT, SMALL_TEXT_MODEL
from tests.farm.fleet.cluster.test_cluster_campaign import (
    by_step,
    gestures,
    rack,
    serials,
    swipes,
)
from tests.network import finish, network, until

pytestmark = pytest.mark.heavy

CAMPAIGN = {
    "name": "cards",
    "seed": 5,
    "goal": {"sentiment": "negative"},
    "accounts_per_arm": 1,
    "phases": [{"name": "drive", "steps": 400}],
    "arms": {"driven": {"policy": "random"}, "control": {"policy": "control"}},
    "look_s": 2,
    "watch_s": 2.1,
    "senses": ["caption", "picture"],
    # These are fetched, and never loaded.
    "classifier": {"text_model": SMALL_TEXT_MODEL, "picture_model": SMALL_TEXT_MODEL},
}
# Each worker notes its kind and its card, on its own host.
WITH_STAND_INS = """
import os, pathlib, sys
import classifiers.local

def load(kind, checkpoints, threads):
    host = pathlib.Path(os.environ["FEEDAUDIT_STATE"]).parent
    def note(name):
        with (host / name).open("a") as file:
            print(kind, os.environ["CUDA_VISIBLE_DEVICES"], file=file)
    def answer(batch):
        if kind == "text" and "walk in the park" not in batch[0].text:
            note("answered")
        return [[1.0, 1.0] if kind == "text" else "" for _ in batch]
    note("loaded")
    return "cuda:0", answer

classifiers.local.load_model = load
from importlib.metadata import entry_points
sys.exit(entry_points(group="console_scripts")["feedaudit"].load()())
"""


def join(host, head, cards):
    (host.state / "cluster").mkdir(parents=True, exist_ok=True)
    shutil.copy(head.state / "cluster" / "token", host.state / "cluster" / "token")
    claim = f"RAY_OVERRIDE_RESOURCES={json.dumps({'GPU': len(cards)})}"
    command = (FEEDAUDIT, "cluster", "join", head.address, "--address", host.address)
    visible = f"CUDA_VISIBLE_DEVICES={','.join(cards)}"
    return host.spawn("env", claim, visible, *command, "--gpu", "--detach")


def noted(host, name):
    file = host.folder / name
    return Counter(file.read_text().splitlines() if file.exists() else [])


def one_of_each(cards):
    return Counter(f"{kind} {card}" for kind in ("text", "picture") for card in cards)


def test_losing_one_of_two_gpu_hosts_parks_no_lab(tmp_path):
    with network(tmp_path, "head", "big", "small") as net:
        fetch(SMALL_TEXT_MODEL)
        head, big, small = net.hosts.values()
        run, cards = head.folder / "run", {big: ["2", "5"], small: ["0"]}
        start = ("cluster", "start", "--address", head.address, "--lab", head.name, "--detach")
        starting = head.spawn("env", "CUDA_VISIBLE_DEVICES=", FEEDAUDIT, *start)
        (head.folder / "c.yaml").write_text(yaml.safe_dump(CAMPAIGN))
        (head.folder / "i.yaml").write_text(yaml.safe_dump({"labs": [rack(head)]}))
        finish(starting)
        for joining in [join(host, head, own) for host, own in cards.items()]:
            finish(joining)
        files = (head.folder / "c.yaml", "--inventory", head.folder / "i.yaml", "--out", run)
        driver = head.spawn(sys.executable, "-c", WITH_STAND_INS, "run", *files, "--cluster")

        def parkings():
            """Beyond the one with which each block of steps ends."""
            homes = [gestures(head, serial).count("home") for serial in serials(head)]
            return [n - done // BLOCK_STEPS for n, done in zip(homes, swipes(head), strict=True)]

        def has_parked():
            return any(now > then for now, then in zip(parkings(), at_first, strict=True))

        def take_steps(count):
            goal = min(swipes(head)) + count
            until(lambda: min(swipes(head)) >= goal or has_parked() or driver.poll(), "more steps")
            assert driver.poll() is None, driver.stderr.read()
            assert not has_parked()

        until(lambda: min(swipes(head)) or driver.poll(), "the run begins")
        at_first = parkings()
        placed = {host: noted(host, "loaded") for host in cards}

        # Nobody is told of this, so Ray goes on for half a minute as if the host were there.
        net.cut(big)
        take_steps(5)
        assert placed == {host: one_of_each(own) for host, own in cards.items()}

        # It comes back as a new node, with another card, and then has to do all the work.
        big.power_off()
        net.connect(big)
        for name in ("loaded", "answered"):
            (big.folder / name).unlink(missing_ok=True)
        finish(join(big, head, ["7"]))
        until(lambda: noted(big, "answered"), "the host that came back answers")
        small.power_off()
        take_steps(5)
        assert noted(big, "loaded") == one_of_each(["7"])

        head.feedaudit("stop", run)
        until(lambda: not read_status(run).live, "the driver ends")
        rows = read_steps(RunFolder(run)).to_pylist()
        assert not any(row["score_error"] for row in rows)
        assert not (run / "errors.log").exists()
        print(f"{sum(row['late'] for row in rows)} of {len(rows)} steps were late")
        for serial in serials(head):
            own = sorted((row for row in rows if row["account"] == serial.lower()), key=by_step)
            shown = read_impressions(head.folder / "rack", serial)
            # The last swipe brings up one more item.
            assert [row["kind"] for row in own] == [item.kind for item in shown[: len(own)]]
            assert len(own) >= len(shown) - 1
