import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from farm.store.columns import STEPS, Privacy, names_of
from farm.store.parts import list_parts
from farm.store.seal import checksum
from tests import column_page
from tests.bench import Bench
from tests.labelled_run import as_json, command

NEWER = ["transcript", "item_id", "language"]


def test_the_manuals_page_follows_from_the_columns():
    assert column_page.PAGE.read_text() == column_page.page(), "run python -m tests.column_page"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("columns") / "run", arms=["threshold", "control"])
    bench.finish()
    return bench


def make_older(files, columns):
    for file in files:
        pq.write_table(pq.read_table(file).drop_columns(columns), file)


def test_no_text_leaves_out_every_column_of_text(finished, tmp_path):
    command("export", finished.folder.path, "--out", tmp_path / "out", "--no-text")
    steps = pq.read_table(tmp_path / "out/steps.parquet")
    assert "caption" in names_of(Privacy.TEXT)
    assert all(steps[name].null_count == len(steps) for name in names_of(Privacy.TEXT))


def test_a_run_and_an_export_that_are_older_than_a_column_still_serve(finished, tmp_path):
    run = shutil.copytree(finished.folder.path, tmp_path / "run")
    expected = as_json("analyze", run)["arms"]
    (run / "seal.json").unlink()
    make_older(run.glob("steps/*"), NEWER)
    assert as_json("verify", run)["ok"]
    assert as_json("analyze", run)["arms"] == expected
    command("export", run, "--out", tmp_path / "out")
    steps = tmp_path / "out/steps.parquet"
    assert pq.read_schema(steps).names == STEPS.names
    seal, before = tmp_path / "out/seal.json", checksum(steps)
    make_older([steps], NEWER)
    seal.write_text(seal.read_text().replace(before, checksum(steps)))
    assert as_json("analyze", tmp_path / "out")["arms"] == expected


def test_a_run_that_is_resumed_with_newer_columns_stays_one_dataset(finished, tmp_path):
    bench = Bench(tmp_path / "run", arms=["threshold", "control"])
    with bench.running():
        bench.block_done = lambda: bench.stop.set()
        bench.pace()
    del bench.block_done
    assert 0 < len(bench.rows()) < len(finished.rows())
    bench.folder.seal.unlink()
    make_older(list_parts(bench.folder), NEWER)
    unchanged = [name for name in STEPS.names if name not in (*NEWER, "time", "dump_s")]
    resumed, whole = (pa.Table.from_pylist(rows) for rows in (bench.finish(), finished.rows()))
    assert resumed.select(unchanged) == whole.select(unchanged)
    assert {tuple(pq.read_schema(part).names) for part in list_parts(bench.folder)} == {
        tuple(STEPS.names)
    }
