import json
import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import feedaudit
from farm.store.collector import Collector
from farm.store.folder import RunFolder
from farm.store.journal import as_lines
from farm.store.parts import RewrittenError, list_parts
from farm.store.seal import present_files
from farm.store.staged import PREFIX, complete_changes, staged_change
from farm.store.steps.dataset import check_integrity, open_dataset
from tests.bench import Bench
from tests.labelled_run import command
from tests.releases import copy_of


@pytest.fixture
def run(tmp_path):
    copy_of("14b76e8/runs/north", tmp_path / "run")
    return tmp_path / "run"


def test_the_second_command_says_who_has_the_run(run):
    with RunFolder(run).lock():
        assert f"process {os.getpid()} on" in command("verify", run, "--rebuild", status=2)
    command("verify", run, "--rebuild")


def test_a_change_that_is_being_written_is_left_alone(run):
    with staged_change(run) as change:
        change.write(run / "note.txt", b"new")
        assert feedaudit.verify(run).ok and not (run / "note.txt").exists()
    assert (run / "note.txt").read_bytes() == b"new"


def test_steps_are_never_read_partly_old_and_partly_new(run):
    dataset = open_dataset(run)
    dataset.read(["step"])
    feedaudit.verify(run, rebuild=True)
    with pytest.raises(RewrittenError, match="Give this command again"):
        dataset.read(["topic"])


@pytest.mark.slow
def test_a_live_run_passes_its_check_while_parts_are_added(tmp_path):
    bench = Bench(tmp_path / "bench", arms=["control"], steps=40)
    bench.finish()
    lines, collector = as_lines(bench.records()), Collector(RunFolder(tmp_path), ["s0001"])

    def collect():
        for end in range(5, len(lines), 5):
            collector.store("s0001", lines[:end])
            collector.flush()

    with ThreadPoolExecutor() as threads:
        collecting = threads.submit(collect)
        while not collecting.done():
            assert check_integrity(tmp_path, bench.manifest).problems == []
        collecting.result()
    assert len(list_parts(RunFolder(tmp_path))) > 20


def test_steps_may_be_a_link_to_another_disk(run):
    with tempfile.TemporaryDirectory(dir="/dev/shm" if Path("/dev/shm").is_dir() else None) as disk:
        (run / "steps").symlink_to(shutil.move(run / "steps", disk))
        assert feedaudit.verify(run, rebuild=True).ok
        assert (run / "steps").is_symlink()


def test_the_files_that_a_mac_leaves_are_not_steps(run):
    before = feedaudit.steps(run)
    for name in ("steps/._part-000000.parquet", "journals/._s0001.jsonl", "._manifest.json"):
        (run / name).write_bytes(b"\0\5\26\7")
    assert feedaudit.verify(run).ok
    assert feedaudit.steps(run) == before
    assert len(feedaudit.steps(run / "steps")) == len(before)


def test_a_change_from_elsewhere_is_never_made_in_a_users_folder(tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    (place := tmp_path / f"{PREFIX}x" / "new").mkdir(parents=True)
    place.with_name("remove.json").write_text(json.dumps({"format": 2, "remove": ["thesis.txt"]}))
    complete_changes(tmp_path)
    assert (tmp_path / "thesis.txt").exists()


@pytest.mark.parametrize("decided", [True, False])
def test_a_change_that_format_1_left_is_completed_or_discarded(run, decided):
    before, draft = feedaudit.steps(run), run / ".staged/new"
    shutil.copytree(run / "steps", draft / "steps")
    (draft / "note.txt").write_text("new")
    if decided:
        shutil.copy(run / "steps/part-000000.parquet", run / "steps/part-000001.parquet")
        draft.with_name("remove.json").write_text('{"format": 1, "remove": []}')
    assert feedaudit.verify(run).ok and feedaudit.steps(run) == before
    assert (run / "note.txt").exists() == decided
    assert not list(run.glob(".*staged*"))


@pytest.mark.parametrize("made", [True, False])
def test_a_seal_that_format_1_left_between_two_states_holds_for_either(tmp_path, made):
    copy_of("14b76e8/runs/pilot-unfinished", run := tmp_path / "run")
    seal, last = json.loads((run / "seal.json").read_text()), list_parts(RunFolder(run))[-1]
    pq.write_table(pq.read_table(last).slice(0, 0), added := last.with_name("part-000099.parquet"))
    (run / "seal.json").write_text(json.dumps(seal | {"next": present_files(RunFolder(run))}))
    if not made:
        added.unlink()
    assert open_dataset(run).integrity.status == "verified"
    last.unlink()
    assert open_dataset(run).integrity.status == "failed"


def test_a_rebuild_that_format_1_left_between_seal_and_manifest_can_be_repeated(tmp_path):
    copy_of("698c638/runs/north", run := tmp_path / "run")
    before = (run / "manifest.json").read_bytes()
    feedaudit.verify(run, rebuild=True)
    (run / "manifest.json").write_bytes(before)
    assert open_dataset(run).integrity.status == "verified"
    assert feedaudit.verify(run, rebuild=True).to_dict()["final_hash"]
