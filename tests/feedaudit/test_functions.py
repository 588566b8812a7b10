"""`import feedaudit` gives what the commands give, wherever the caller's script lies."""

import json
import os
import pickle
import subprocess
import sys

import pytest

import feedaudit
from tests import command
from tests.releases import stored
from tests.studies import steps, write_csv

RUN = stored("698c638/runs/first")
EXPORT = stored("698c638/exports/first")
HOSTILE = "<script>alert(1)</script> \x1b[2J"


@pytest.fixture(scope="module")
def printed():
    return command.as_json("analyze", RUN, "--alpha", 0.1, "--examples", 2)


def test_an_analysis_equals_the_commands(printed):
    result = feedaudit.analyze(str(RUN), alpha=0.1, examples=2)
    assert result.to_dict() == printed
    result.to_dict().clear()
    assert pickle.loads(pickle.dumps(result)).to_dict() == printed


@pytest.mark.parametrize(
    "program",
    [
        "import stats, agents, feedaudit; result = ANALYZE",
        "import feedaudit; result = ANALYZE; import stats, agents",
    ],
)
@pytest.mark.slow
def test_a_script_beside_its_own_stats_keeps_them(program, printed, tmp_path):
    (tmp_path / "agents").mkdir()
    for name in ("stats.py", "agents/__init__.py"):
        (tmp_path / name).write_text("MINE = True")
    (tmp_path / "script.py").write_text(
        program.replace("ANALYZE", f"feedaudit.analyze({str(RUN)!r}, alpha=0.1, examples=2)")
        + "\nassert stats.MINE and agents.MINE"
        + "\ntry: feedaudit.report('.', 'report.pdf')"
        + "\nexcept feedaudit.InputError: import json; print(json.dumps(result.to_dict()))"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    output = subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, env=environment)
    assert json.loads(output) == printed


def test_the_import_loads_nothing_large_or_generic():
    names = {"agents", "classifiers", "stats", "numpy", "pydantic", "typer"}
    program = f"import sys, feedaudit; print({names} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_a_notebook_shows_outside_text_as_text(tmp_path):
    table = write_csv(tmp_path / "t.csv", [row | {"caption": HOSTILE} for row in steps()])
    result = feedaudit.analyze(table, examples=1)
    assert "&lt;script&gt;alert(1)&lt;/script&gt; \\x1b[2J" in result._repr_html_()
    assert "<script" not in result._repr_html_()
    assert "\x1b" not in str(result)
    assert repr(result).startswith("<feedaudit.Result: Verdict")
    assert "\n" not in repr(result)


def test_steps_of_a_run_and_of_its_exports_agree(tmp_path):
    columns = ["topic", "account", "step"]
    whole = feedaudit.steps(RUN)
    assert whole.select(columns) == feedaudit.steps(RUN, columns)
    assert whole.select(columns).to_pylist() == feedaudit.steps(EXPORT, columns).to_pylist()
    with pytest.raises(feedaudit.InputError, match="Did you mean 'topic'"):
        feedaudit.steps(RUN, "topics")


def test_steps_of_a_table_are_numbers(tmp_path):
    (tmp_path / "t.csv").write_text("Account;Step;Topic;note\na;0;0,5;x\na;1;;y\n")
    assert feedaudit.steps(tmp_path / "t.csv").to_pylist() == [
        {"account": "a", "step": 0, "topic": 0.5, "note": "x"},
        {"account": "a", "step": 1, "topic": None, "note": "y"},
    ]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: feedaudit.analyze(RUN, alhpa=0.1), "Did you mean 'alpha'"),
        (lambda: feedaudit.analyze(RUN, examples=101), "from 0 to 100"),
        (lambda: feedaudit.report(RUN, "report.pdf"), "ends in .html"),
        (lambda: feedaudit.export(RUN, "out", format="xlsx"), "Choose from: parquet"),
        (lambda: feedaudit.rehearse("campaign.yaml", campaigns=0), "--campaigns"),
        (lambda: feedaudit.classify("t.csv", "o.csv", dimension="x"), "NAME=HYPOTHESIS"),
        (lambda: feedaudit.merge([], "out"), "at least one path"),
        (lambda: feedaudit.teach("t.csv", "d.json", model="x"), "Did you mean 'mode'"),
    ],
)
def test_bad_input_raises_and_writes_nothing(call, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(feedaudit.InputError, match=message):
        call()
    assert not list(tmp_path.iterdir())
