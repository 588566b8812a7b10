import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from farm.store.collector import Collector
from farm.store.folder import RunFolder
from farm.store.journal import DamagedError, as_lines, read_records, stamped
from farm.store.manifest import read_manifest, write_manifest
from farm.store.mending import mend
from farm.store.parts import read_steps
from tests.bench import Bench, assert_sound
from tests.labelled_run import as_json, command
from tests.releases import copy_of

LINES = "".join(stamped({"n": n, "text": f'a "b" {n}'}) + "\n" for n in range(6)).encode()


@given(st.integers(0, 8 * len(LINES) - 1))
def test_any_flipped_bit_is_noticed_and_mended(tmp_path_factory, bit):
    path, flipped = tmp_path_factory.mktemp("flip") / "j.jsonl", bytearray(LINES)
    flipped[bit // 8] ^= 1 << bit % 8
    path.write_bytes(flipped)
    with pytest.raises(DamagedError):
        list(read_records(path))
    # Its checksum alone mends it, unless the flip has made a line end.
    assert mend(path, LINES if flipped[bit // 8] == 10 else b"")
    assert path.read_bytes() == LINES


def zero(path, start):
    content = bytearray(path.read_bytes())
    content[start : start + 512] = bytes(512)
    path.write_bytes(content)


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("mend") / "run", steps=22, arms=["threshold"])
    with bench.running():
        bench.block_done = lambda: bench.stop.set()
        bench.pace()
    del bench.block_done
    bench.original = bench.folder.path
    return bench


@pytest.fixture
def bench(stopped, tmp_path):
    stopped.folder = RunFolder(shutil.copytree(stopped.original, tmp_path / "run"))
    return stopped


@pytest.mark.parametrize("copy", ["journal", "spool"])
def test_a_run_resumes_with_either_copy_damaged(bench, copy):
    zero(getattr(bench.folder, copy)("s0001"), -700)
    bench.finish()
    assert_sound(bench)
    assert bench.folder.journal("s0001").read_bytes() == bench.folder.spool("s0001").read_bytes()


def test_a_rebuild_and_a_merge_mend_from_the_spool_and_damage_to_both_is_an_error(bench, tmp_path):
    run, journal, rows = bench.folder.path, bench.folder.journal("s0001"), len(bench.rows())
    whole = journal.read_bytes()
    zero(journal, 3000)
    assert "verify --rebuild` mends" in command("verify", run, status=1)
    assert as_json("merge", run, "--out", tmp_path / "merged")["steps"] == rows
    zero(bench.folder.spool("s0001"), 6000)
    assert as_json("verify", run, "--rebuild")["ok"] and journal.read_bytes() == whole
    zero(journal, 3000)
    zero(bench.folder.spool("s0001"), 3000)
    before = journal.read_bytes()
    assert "no other copy here has it" in command("verify", run, "--rebuild", status=1)
    assert journal.read_bytes() == before


@pytest.mark.parametrize("copy", ["journal", "spool"])
def test_an_empty_last_line_is_no_lost_record(bench, copy):
    path = getattr(bench.folder, copy)("s0001")
    path.write_bytes((whole := path.read_bytes()) + b"\n")
    assert as_json("verify", bench.folder.path, "--rebuild")["ok"] and path.read_bytes() == whole


def test_old_copies_that_disagree_are_neither_rebuilt_from_nor_merged(tmp_path):
    folder = RunFolder(copy_of("698c638/runs/first", tmp_path / "run"))
    journal, before = folder.journal("s0001"), read_steps(folder)
    journal.write_bytes(journal.read_bytes().replace(b'"caption":"', b'"caption":"x', 1))
    assert "differs from" in command("verify", folder.path, "--rebuild", status=1)
    assert "differs from" in command("merge", folder.path, "--out", tmp_path / "all", status=1)
    assert read_steps(folder) == before
    journal.unlink()
    assert as_json("verify", folder.path, "--rebuild")["ok"]
    assert read_steps(folder)["caption"] == before["caption"]


def test_a_clusters_collector_asks_for_what_follows_the_damage(bench):
    records, rows = bench.records(), bench.rows()
    manifest = read_manifest(bench.folder.path).model_copy(update={"cluster": True})
    write_manifest(bench.folder.path, manifest)
    bench.folder.spool("s0001").unlink()
    zero(bench.folder.journal("s0001"), -700)
    collector = Collector(bench.folder, ["s0001"])
    assert collector.store("s0001", []) < len(records)
    collector.store("s0001", as_lines(records))
    collector.flush()
    assert (bench.records(), bench.rows()) == (records, rows)


def test_a_value_that_parquet_cannot_hold_costs_one_cell(bench, tmp_path):
    records = bench.records()
    seen = next(record for record in records if record["type"] == "seen")
    seen |= {"counts": {"likes": 10**19 - 1, "shares": 3}, "caption": "cut \ud83d", "shown": 1e30}
    (folder := RunFolder(tmp_path / "other")).path.mkdir()
    collector = Collector(folder, ["s0001"])
    collector.store("s0001", list(map(stamped, records)))
    collector.flush()
    first, *rest = read_steps(folder).to_pylist()
    assert [first[name] for name in ("likes", "shares", "caption", "time")] == [
        None,
        3,
        "cut ?",
        None,
    ]
    assert rest == bench.rows()[1:]
