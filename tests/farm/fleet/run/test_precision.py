"""One precision for all arms, whatever hosts a study meets."""

import json
from contextlib import contextmanager

import pytest

from classifiers import local
from farm.store.manifest import read_manifest
from tests.every_command import Call, Workspace, _interrupted

FLAGS = {"new": "flags : avx2 avx512f avx512_bf16 sha_ni\n", "old": "flags : avx2 avx512f\n"}


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    return Workspace.make(tmp_path_factory.mktemp("precision") / "study")


@pytest.fixture
def study(prepared, tmp_path):
    return prepared.copy(tmp_path / "study")


def on(host, study, line, *, stopped=False):
    """Give a command on a "new" or an "old" processor. Returns the precisions that were loaded."""
    loaded = set()

    @contextmanager
    def around(workspace, patch):
        (info := workspace.path / "cpuinfo").write_text(FLAGS[host])
        patch.setattr("classifiers.precision.CPU_INFO", info)
        stand_in = local.load_model

        def load_model(kind, checkpoints, *rest):
            loaded.update(own.precision for role, own in checkpoints.items() if role != "speech")
            return stand_in(kind, checkpoints, *rest)

        patch.setattr("classifiers.local.load_model", load_model)
        if stopped:
            with _interrupted(workspace, patch):
                yield
        else:
            yield

    study.call(Call(line, around=around, status=int(stopped)))
    return loaded


def recorded(study, folder):
    return read_manifest(study.path / folder).recipe["precision"]


@pytest.mark.parametrize(
    ("first", "later", "precision"), [("new", "old", "bfloat16"), ("old", "new", "float32")]
)
def test_a_run_keeps_its_precision_on_another_host(study, first, later, precision):
    assert on(first, study, "run campaign.yaml --out own", stopped=True) == {precision}
    for line in ("resume own", "analyze own --topic food"):
        assert on(later, study, line) == {precision}
    assert recorded(study, "own") == precision
    study.do("report own --out report.html")
    assert f"precision for every arm: {precision}" in (study.path / "report.html").read_text()


def test_labs_that_run_alone_on_unlike_hosts_can_be_merged(study):
    for host, lab in (("new", "north"), ("old", "south")):
        assert on(host, study, f"run campaign.yaml --lab {lab} --out {host}") == {"float32"}
    study.do("merge new old --out whole")
    assert recorded(study, "whole") == "float32"


def test_a_pinned_precision_holds_on_any_host_and_in_a_part(study):
    with (study.path / "campaign.yaml").open("a") as file:
        file.write("classifier: {precision: bfloat16}\n")
    assert on("old", study, "run campaign.yaml --lab north --out own") == {"bfloat16"}
    refused = study.call(Call("merge own south --out whole", status=2))
    assert "recipe.precision is" in refused.stderr


def test_tables_record_their_precision(study):
    assert on("new", study, "import table.csv --topic pets --out logs") == {"bfloat16"}
    assert recorded(study, "logs") == "bfloat16"
    line = "classify posts.csv --topic pets --precision float16 --out scores.csv --json"
    assert json.loads(study.do(line).stdout)["recipe"]["precision"] == "float16"
