"""What format 1 stored must open, whole, in every later release. Never change tests/format-1/."""

import json
import shutil

import pyarrow.parquet as pq
import pytest

from tests.command import ROOT, as_json, feedaudit

STORED = ROOT / "tests/format-1"
FIGURES = ("ratio", "p")


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(STORED, tmp_path / "stored")


def steps(run):
    return sorted(pq.read_table(run / "steps").to_pylist(), key=lambda r: (r["account"], r["step"]))


@pytest.mark.parametrize("name", ["run", "export"])
def test_it_gives_the_figures_that_it_gave(stored, name):
    (then,) = json.loads((STORED / "analysis.json").read_text())["comparisons"]
    found = as_json("analyze", stored / name)
    (now,) = found["comparisons"]
    assert not found["exploratory"]
    assert [now["amplification"][key] for key in FIGURES] == pytest.approx(
        [then["amplification"][key] for key in FIGURES]
    )


def test_its_journals_give_its_rows_again(stored):
    assert as_json("verify", stored / "run", "--rebuild")["ledger_checked"] == 48
    for then, now in zip(steps(STORED / "run"), steps(stored / "run"), strict=True):
        assert then.items() <= now.items()


def test_it_can_be_looked_at_reported_and_exported(stored):
    assert as_json("status", stored / "run")["state"] == "finished"
    assert "already finished" in feedaudit("resume", stored / "run").stderr
    feedaudit("report", stored / "run", "--out", stored / "report.html")
    feedaudit("export", stored / "run", "--out", stored / "again")
    assert pq.read_table(stored / "again/steps.parquet").num_rows == 48
