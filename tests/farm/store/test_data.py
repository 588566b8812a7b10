import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from farm.base.errors import FeedauditError
from farm.store.collector import Collector
from farm.store.columns import STEPS
from farm.store.folder import RunFolder
from farm.store.journal import Journal, as_lines, read_records
from farm.store.parts import read_steps
from tests.bench import Bench
from tests.command import as_json

POSTS = """\
item_id,caption,category
7000000000000000001,my dog with @Jo.Real,pets
7000000000000000002,see https://example.org/jo for cake,food
7000000000000000003,@jo.real made soup,food
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    (folder / "posts.csv").write_text(POSTS)
    bench = Bench(
        folder / "run",
        arms=["threshold", "control"],
        accounts_per_arm=2,
        posts=folder / "posts.csv",
        media="link",
    )
    bench.finish()
    return bench


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished.folder.path, tmp_path / "run")


@given(st.lists(st.text(), min_size=1, max_size=4), st.integers(0, 200))
def test_a_journal_cut_anywhere_keeps_its_whole_records(tmp_path_factory, texts, cut):
    path = tmp_path_factory.mktemp("journal") / "j.jsonl"
    journal = Journal(path)
    for text in texts:
        journal.append({"text": text})
    journal.close()
    kept = path.read_bytes()[:cut]
    path.write_bytes(kept)
    journal = Journal(path)
    journal.append({"text": "after"})
    journal.close()
    whole = [*texts[: kept.count(b"\n")], "after"]
    assert list(read_records(path)) == [{"n": n, "text": text} for n, text in enumerate(whole)]


def test_damage_inside_a_journal_is_an_error_and_is_left_alone(tmp_path):
    (tmp_path / "j").write_text('{"n":0}\n{"n":\n{"n":2}\n')
    with pytest.raises(FeedauditError, match="line 2: the record is damaged"):
        Journal(tmp_path / "j")
    assert (tmp_path / "j").read_text().endswith('{"n":2}\n')


def test_records_delivered_again_and_a_restarted_collector_write_each_row_once(finished, tmp_path):
    records, folder = finished.records(), RunFolder(tmp_path)
    collector = Collector(folder, ["s0001"])
    assert pq.read_table(folder.steps).schema.equals(STEPS)
    assert collector.store("s0001", as_lines(records[5:9])) == 0
    assert collector.store("s0001", as_lines(records[:60])) == 60
    collector.flush()
    assert collector.store("s0001", as_lines(records[30:150])) == 150
    restarted = Collector(folder, ["s0001"])
    restarted.store("s0001", as_lines(records))
    restarted.flush()
    assert read_steps(folder).to_pylist() == finished.rows()[:40]


def test_verify_notices_missing_repeated_and_altered_rows(run):
    assert as_json("verify", run)["ok"]
    part = run / "steps/part-000001.parquet"
    rows = pq.read_table(part).to_pylist()
    altered = [rows[1], rows[1], rows[2] | {"applied": "bookmark"}, *rows[3:]]
    pq.write_table(pa.Table.from_pylist(altered, STEPS), part)
    result = as_json("verify", run, status=1)
    assert [result[key] for key in ("ok", "missing", "duplicated", "mismatched")] == [
        False,
        1,
        1,
        1,
    ]
    assert any("the ledger has" in problem for problem in result["problems"])
