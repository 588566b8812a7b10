"""Bad input to `run`: one message, exit status 2, and nothing written."""

import socket
import subprocess
import sys

import pytest

from farm.device.phones.lock import lock_phone
from farm.virtual import VirtualLab, read_catalogue
from tests.command import feedaudit
from tests.releases import stored

CAMPAIGN = stored("698c638/examples/pets.yaml").read_text().replace("per_arm: 8", "per_arm: 1")
VIRTUAL = "labs: [{name: lab, virtual: {phones: 2}}]"
REAL = """\
labs:
  - name: north
    adb: {}
    phones: [{{serial: P1, account: a}}, {{serial: P2, account: b}}]
"""


def refusal(folder, campaign=CAMPAIGN, inventory=VIRTUAL):
    (folder / "campaign.yaml").write_text(campaign)
    (folder / "inventory.yaml").write_text(inventory)
    before = sorted(folder.rglob("*"))
    done = feedaudit("run", "campaign.yaml", "--out", "run", cwd=folder, status=2)
    assert (done.stdout, sorted(folder.rglob("*"))) == ("", before)
    return done.stderr.splitlines()[-1]


def test_help_loads_neither_ray_nor_torch():
    program = "import sys, farm.ui.cli; print({'ray', 'torch', 'pyarrow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
    assert "resume" in feedaudit("--help").stdout


def test_a_misspelt_policy(tmp_path):
    message = refusal(tmp_path, CAMPAIGN.replace("qlearning", "q-learning"))
    assert message.startswith("feedaudit: campaign.yaml, line 10: unknown policy 'q-learning'. Did")


def test_too_few_phones(tmp_path):
    assert "too few phones" in refusal(tmp_path, inventory=VIRTUAL.replace("2", "1"))


def test_an_unreachable_adb_server(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        assert f"no adb server answers at {address}" in refusal(
            tmp_path, inventory=REAL.format(address)
        )


def test_an_out_that_holds_another_run(tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run/manifest.json").write_text("mine")
    assert "already holds a run" in refusal(tmp_path)
    assert (tmp_path / "run/manifest.json").read_text() == "mine"


@pytest.fixture
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    VirtualLab.create(
        folder, serials=["P1", "P2"], world="default", seed=1, catalogue=read_catalogue()
    )
    with VirtualLab(folder) as running:
        yield running
    assert (folder / "P1.jsonl").read_text() == "", "a phone was touched"


def test_a_phone_that_another_run_holds(tmp_path, lab):
    with lock_phone(lab.adb_address, "P2"):
        assert "P2 at" in refusal(tmp_path, inventory=REAL.format(lab.adb_address))


@pytest.mark.parametrize(
    "files", [[], ["config.json", "model.safetensors"]], ids=["absent", "corrupt"]
)
@pytest.mark.heavy
def test_a_model_that_cannot_be_loaded(tmp_path, lab, files):
    (tmp_path / "model").mkdir()
    for name in files:
        (tmp_path / "model" / name).write_text("{}")
    campaign = CAMPAIGN + "classifier: {text_model: ./model}"
    message = refusal(tmp_path, campaign, REAL.format(lab.adb_address))
    assert message.startswith("feedaudit: campaign.yaml: classifier: model")
    assert "cannot be loaded" in message
