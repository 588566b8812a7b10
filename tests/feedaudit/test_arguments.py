"""Arguments as a notebook has them give the command's result, or else an InputError."""

from typing import get_args

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import feedaudit
from farm.ui import api
from farm.ui.api.parameters import bind, parameters
from tests import command
from tests.studies import steps, write_csv

FUNCTIONS = [*(one for group in api.COMMANDS.values() for one in group), *api.CLUSTER_COMMANDS]
FRAME = pd.DataFrame(steps({1: [14, 18, 11, 17], 0: [5, 3, 7, 5]})).assign(
    account=lambda frame: frame.account.astype(int)
)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return write_csv(tmp_path_factory.mktemp("table") / "t.csv", FRAME.to_dict("records"))


def test_numbers_of_numpy_and_arms_that_are_numbers(table):
    flags = ("--control", 0, "--alpha", 0.125, "--window", "60-99")
    expected = command.as_json("analyze", table, *flags)["estimates"]
    options = {"control": 0, "alpha": np.float32(0.125), "window": np.array([60, 99])}
    assert feedaudit.analyze(FRAME, details=np.True_, **options).to_dict()["estimates"] == expected
    assert feedaudit.pathway(FRAME, account=np.int64(11)).to_dict()["account"] == "11"


def test_tables_in_memory_are_compared_as_their_files_are(table):
    expected = feedaudit.compare(table, table, control="0")
    result = feedaudit.compare(FRAME, pa.table(FRAME), control=0)
    assert str(result) == str(expected).replace(str(table), "<table>")
    assert feedaudit.steps(FRAME, np.array(["step"])).num_rows == len(FRAME)


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_a_value_of_the_wrong_type_is_refused_by_name(function):
    needed = {p.name: "x" for p in parameters(function) if p.default is p.empty}
    for parameter in parameters(function):
        wrong = [object(), {"a": 1}, [[1]], [None], *[None] * (parameter.name in needed)]
        wrong += [] if get_args(parameter.annotation)[1].tables else [FRAME]
        for value in wrong:
            with pytest.raises(feedaudit.InputError, match=parameter.name.replace("_", ".")):
                bind(function, **needed | {parameter.name: value})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: feedaudit.classify([]), "at least one path"),
        (lambda: feedaudit.classify([], "o.csv"), "at least one path"),
        (lambda: feedaudit.classify(FRAME, "o.csv"), "Save the table as Parquet or CSV"),
        (lambda: feedaudit.analyze(""), "path must be a path, not ''"),
        (lambda: feedaudit.analyze("a\0b"), "must be a path"),
        (lambda: feedaudit.analyze(FRAME.assign(item_id=2**70)), "the column item_id"),
        (lambda: feedaudit.analyze(FRAME[:0]), "no rows"),
        (lambda: feedaudit.analyze(FRAME[["step"]]), "no column"),
        (lambda: feedaudit.analyze(FRAME, alpha=float("nan")), "alpha"),
        (lambda: feedaudit.analyze(FRAME, alpha=True), "--alpha must be a number"),
        (lambda: feedaudit.analyze(FRAME, window=5), "window"),
        (lambda: feedaudit.analyze(FRAME, window=(1.5, 9)), "must be a whole number"),
        (lambda: feedaudit.report(FRAME, "r.html", force="no"), "--force must be True or False"),
    ],
)
def test_what_cannot_be_meant_is_refused(call, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(feedaudit.InputError, match=message):
        call()
    assert not list(tmp_path.iterdir())
