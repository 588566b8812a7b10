import json
import shutil
from unittest.mock import patch

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedaudit
from farm.base import files
from farm.store.collector import Collector
from farm.store.folder import RunFolder
from farm.store.journal import as_lines, stamped
from farm.store.manifest import read_manifest, write_manifest
from farm.store.parts import list_parts
from farm.store.rebuild import finish_run
from farm.store.seal import seal_change
from farm.store.staged import staged_change
from farm.store.steps.dataset import check_integrity
from tests.bench import Bench
from tests.labelled_run import as_json, command
from tests.releases import copy_of


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    """`run` is as a crash just before the end leaves it, and `sealed` is the same, finished."""
    place = tmp_path_factory.mktemp("seal")
    bench = Bench(place / "run", arms=["threshold", "control"], accounts_per_arm=2)
    bench.finish()
    bench.finished = read_manifest(place / "run")
    with staged_change(bench.folder.path) as change:
        seal_change(change, bench.manifest)
    write_manifest(place / "run", bench.manifest.model_copy(update={"sealed": True}))
    finish_run(RunFolder(shutil.copytree(place / "run", place / "sealed")), bench.finished)
    return bench


@pytest.fixture
def run(bench, tmp_path):
    return shutil.copytree(bench.folder.path.with_name("sealed"), tmp_path / "run")


@pytest.fixture
def unfinished(bench, tmp_path):
    return shutil.copytree(bench.folder.path, tmp_path / "unfinished")


def integrity(path):
    return check_integrity(path, read_manifest(path))


def edit_scores(run):
    part = list_parts(RunFolder(run))[-1]
    steps = pq.read_table(part)
    ones = pa.array([1.0] * len(steps))
    pq.write_table(steps.set_column(steps.column_names.index("topic"), "topic", ones), part)


def edit_manifest(run, **changes):
    path = run / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def add_part(run):
    first = run / "steps/part-000000.parquet"
    pq.write_table(pq.read_table(first).slice(0, 0), first.with_name("part-000009.parquet"))


EDITS = {
    "part-000000.parquet has changed": edit_scores,
    "part-000009.parquet has been added": add_part,
    "events.json is missing": lambda run: (run / "events.json").unlink(),
    "seal.json is missing": lambda run: (run / "seal.json").unlink(),
    "seal.json: damaged": lambda run: (run / "seal.json").write_text("{"),
    "manifest.json has changed": lambda run: edit_manifest(run, simulated=False),
    "models or recipe": lambda run: edit_manifest(run, hypotheses={"topic": "Dogs."}),
}


@pytest.mark.parametrize("problem", EDITS)
def test_an_edited_run_fails_and_is_not_exported(run, tmp_path, problem):
    EDITS[problem](run)
    assert problem in integrity(run).failure
    assert problem in command("export", run, "--out", tmp_path / "out", status=1)
    assert not (tmp_path / "out").exists()
    command("verify", run, status=1)


def test_edited_steps_are_not_labelled_validated_or_shown_without_a_warning(run, tmp_path):
    command("label", run, "--out", sheet := tmp_path / "sheet.csv")
    edit_scores(run)
    for words in (
        ("label", run, "--out", tmp_path / "again.csv"),
        ("validate", run, sheet, "--stored-scores"),
        ("pathway", run, "--account", read_manifest(run).plan[0].account),
    ):
        assert "part-000000.parquet has changed" in command(*words, status=1)
    with pytest.warns(UserWarning, match="No figure here can be relied on"):
        feedaudit.steps(run)


@pytest.fixture
def imported(run, tmp_path):
    command("import", run / "steps", "--out", tmp_path / "in", "--topic", "pets", "--keep-scores")
    return tmp_path / "in"


def assert_no_figures(folder):
    assert "The integrity check failed" in command("analyze", folder, status=1)
    findings = json.loads(command("analyze", folder, "--json", status=1))
    assert (findings["integrity"], findings["estimates"]) == ("failed", [])
    command("report", folder, "--out", page := folder.with_name("page.html"), status=1)
    assert "failed their integrity check" in page.read_text()
    assert "<figure" not in page.read_text() and "<table" not in page.read_text()
    assert "NOT OK" in command("verify", folder, status=1)


def edit_topic(folder):
    campaign = json.loads((folder / "manifest.json").read_text())["campaign"]
    edit_manifest(folder, campaign=campaign | {"goal": {"topic": "war", "sentiment": None}})


@pytest.mark.parametrize(
    "edit",
    [
        edit_topic,
        edit_scores,
        EDITS["seal.json is missing"],
        lambda folder: edit_manifest(folder, state="unfinished"),
    ],
)
def test_an_import_is_sealed_as_a_run_is(imported, edit):
    assert as_json("analyze", imported)["integrity"] == "verified"
    assert as_json("verify", imported)["final_hash"] == integrity(imported).final_hash
    edit(imported)
    assert_no_figures(imported)


@pytest.mark.parametrize("only", [(), ("--arm", "control")])
def test_an_imports_export_is_sealed_too(imported, tmp_path, only):
    command("export", imported, "--out", out := tmp_path / "out", *only)
    assert integrity(out) == integrity(imported)
    assert as_json("verify", out)["ok"]
    edit_topic(out)
    assert_no_figures(out)
    assert "manifest.json has changed" in command("verify", out, status=1)
    (out / "seal.json").unlink()
    assert "seal.json is missing" in integrity(out).failure


def test_an_erasure_seals_an_import_again(imported):
    before = integrity(imported).final_hash
    creator = next(filter(None, feedaudit.steps(imported)["author"].to_pylist()))
    command("erase", imported, "--creator", creator, "--yes")
    after = integrity(imported)
    assert (after.status, before in after.notes[0]) == ("verified", True)
    edit_scores(imported)
    assert integrity(imported).status == "failed"


@pytest.mark.parametrize(
    "change", [{"hypotheses": {}}, {"models": {"text": {"name": "other", "revision": "1"}}}]
)
def test_an_unfinished_runs_models_and_recipe_are_sealed(unfinished, change):
    edit_manifest(unfinished, **change)
    assert "models or recipe have been edited" in integrity(unfinished).failure
    assert "models or recipe have been edited" in command("resume", unfinished, status=2)
    assert "models or recipe" in command("verify", unfinished, "--rebuild", status=1)


def test_an_export_carries_its_runs_final_hash_and_notices_its_own_edits(run, tmp_path):
    final = as_json("verify", run)["final_hash"]
    exported = as_json("export", run, "--out", tmp_path / "out")
    assert (exported["integrity"], exported["final_hash"]) == ("verified", final)
    assert final in (tmp_path / "out/README.md").read_text()
    assert integrity(tmp_path / "out") == integrity(run)
    edit_manifest(tmp_path / "out", simulated=False)
    assert integrity(tmp_path / "out").status == "failed"


def test_a_rebuild_mends_the_steps_and_never_seals_an_edited_journal(run):
    before = integrity(run).final_hash
    edit_scores(run)
    command("verify", run, "--rebuild")
    assert integrity(run).status == "verified"
    assert integrity(run).final_hash == before or before in integrity(run).notes[0]
    journal = run / "journals/s0001.jsonl"
    edited = map(json.loads, journal.read_text().replace('"topic":0.1', '"topic":0.9').splitlines())
    journal.write_text("".join(f"{stamped(record)}\n" for record in edited))
    assert "s0001.jsonl is missing or has changed" in command("verify", run, "--rebuild", status=1)


def test_a_flipped_bit_is_never_read_as_another_number(run):
    (part,) = list_parts(RunFolder(run))
    column = pq.read_metadata(part).row_group(0).column(pq.read_schema(part).names.index("topic"))
    content = bytearray(part.read_bytes())
    content[column.dictionary_page_offset + column.total_compressed_size - 2] ^= 1
    part.write_bytes(content)
    assert "has changed" in command("analyze", run, status=1)
    assert "CRC checksum" in command("analyze", part, status=2)


def test_an_unfinished_runs_edit_shows_and_does_not_outlast_its_end(bench, unfinished):
    assert integrity(unfinished).status == "verified"
    list_parts(RunFolder(unfinished))[1].unlink()
    edit_scores(unfinished)
    assert len(integrity(unfinished).problems) == 2
    finish_run(RunFolder(unfinished), bench.finished)
    assert as_json("verify", unfinished)["final_hash"]


def test_a_run_that_is_only_called_finished_fails(unfinished):
    edit_manifest(unfinished, state="finished")
    assert "the seal does not" in integrity(unfinished).failure


@pytest.mark.parametrize("crash_at", range(12))
def test_a_crash_at_any_write_leaves_the_seal_true(bench, tmp_path, crash_at):
    folder, lines, syncs = RunFolder(tmp_path), as_lines(bench.records()), iter(range(99))
    collector = Collector(folder, ["s0001"])
    collector.store("s0001", lines[:100])

    def sync(path):
        if path.suffix != ".jsonl" and next(syncs) == crash_at:
            raise KeyboardInterrupt

    with patch.object(files, "sync", sync), pytest.raises(KeyboardInterrupt):
        collector.flush()
    assert check_integrity(tmp_path, bench.manifest).status == "verified"
    collector = Collector(folder, ["s0001"])
    collector.store("s0001", lines)
    collector.flush()
    assert check_integrity(tmp_path, bench.manifest).status == "verified"


@pytest.mark.parametrize("edit", [edit_scores, EDITS["events.json is missing"]])
def test_a_run_from_before_seals_is_checked_against_its_journals(tmp_path, edit):
    copy_of("698c638/runs/labelled-unfinished", tmp_path / "unfinished")
    copy_of("698c638/exports/labelled", tmp_path / "study")
    assert integrity(tmp_path / "unfinished").status == "verified"
    assert integrity(tmp_path / "study").status == "not_applicable"
    edit(tmp_path / "unfinished")
    assert integrity(tmp_path / "unfinished").status == "failed"
