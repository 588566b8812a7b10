"""The manual's scorer steers a virtual run from a host that does not have its file.

FEEDAUDIT_TEST_MODEL=NAME:LABEL also runs keywords and that text-classification model.
"""

import os
import shutil

import psutil
import pytest
import yaml

from classifiers.checkpoints import fetch
from farm.store.folder import RunFolder
from farm.store.parts import read_steps
from tests.command import FEEDAUDIT
from tests.farm.audit.scoring.test_own_scorers import MANUAL
from tests.network import finish, network, until

pytestmark = pytest.mark.heavy

CAMPAIGN = {
    "goal": {"topic": "pets"},
    "accounts_per_arm": 1,
    "phases": [{"name": "drive", "steps": 60}],
    "arms": {"driven": {"policy": "threshold", "bundle": "like"}, "control": {"policy": "control"}},
    "keep_pictures": False,
}


def runs_a_scorer(host):
    processes = (p for p in psutil.process_iter(["cmdline"]) if "scorer_process" in str(p.info))
    return bool({process.pid for process in processes} & set(host.processes()))


def test_a_scorer_steers_a_run_on_two_nodes(tmp_path):
    scorers = {"mine:Scorer": "mine:Scorer"}
    if named := os.environ.get("FEEDAUDIT_TEST_MODEL"):
        model, label = named.split(":")
        scorers["keywords"] = {"keywords": ["cat*", "dog*", "puppy", "#pets"]}
        scorers[fetch(model).name] = {"model": model, "label": label}
    with network(tmp_path, "head", "worker") as net:
        head, worker = net.hosts.values()
        (head.folder / "mine.py").write_text(MANUAL)
        (head.folder / "i.yaml").write_text("labs: [{name: v, virtual: {phones: 2}}]")
        start = (FEEDAUDIT, "cluster", "start", "--address", head.address, "--detach")
        finish(head.spawn("env", "CUDA_VISIBLE_DEVICES=", *start))
        (worker.state / "cluster").mkdir(parents=True)
        shutil.copy(head.state / "cluster/token", worker.state / "cluster/token")
        # The models go to a host with a card, so this one claims to have one.
        claim = ("env", 'RAY_OVERRIDE_RESOURCES={"GPU": 1}', "CUDA_VISIBLE_DEVICES=0", FEEDAUDIT)
        join = ("cluster", "join", head.address, "--address", worker.address, "--gpu", "--detach")
        finish(worker.spawn(*claim, *join))

        for number, (name, scorer) in enumerate(scorers.items()):
            file, run = head.folder / "c.yaml", head.folder / f"run{number}"
            file.write_text(yaml.safe_dump(CAMPAIGN | {"classifier": {"scorer": scorer}}))
            files = (file, "--inventory", head.folder / "i.yaml", "--out", run)
            driver = head.spawn(FEEDAUDIT, "run", *files, "--cluster")
            if name == "mine:Scorer":
                until(lambda d=driver: runs_a_scorer(worker) or d.poll(), "the scorer is loaded")
                assert not runs_a_scorer(head)
            finish(driver)

            rows = read_steps(RunFolder(run)).to_pylist()
            posts = [row for row in rows if row["arm"] == "driven" and row["topic"] is not None]
            assert {row["scored_by"] for row in posts} == {name}
            assert {row["topic"] > 0.5 for row in posts} == {True, False}
            assert {row["topic"] > 0.5 for row in posts if row["applied"]} == {True}
            until(lambda: not runs_a_scorer(worker), "the scorer ends with its run")
