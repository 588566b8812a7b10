"""Damage to a journal is told apart from a fault in the code that writes or reads it."""

import json
import shutil

import pytest
from pydantic import ValidationError

from farm.base.errors import FeedauditError
from farm.device.session.clock import WallClock
from farm.device.session.journal import SessionJournal
from farm.exchange.merge import merge_runs
from farm.fleet.run.verify import verify_run
from farm.store.journal import stamped
from farm.store.pathway import Pathway, Step
from farm.store.rebuild import rebuild_run
from farm.store.records import DECLARATIONS, read_session
from tests.bench import Bench, LocalClient
from tests.command import ROOT


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("records"), steps=6, arms=["random"])
    bench.finish()
    return bench


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished.folder.path, tmp_path / "run")


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        (
            '"counts"',
            '"coumts"',
            r"s0001.jsonl, line \d+: .* damaged \(seen.counts: Field required",
        ),
        ('"swiped":true', '"swiped":"no"', r"line \d+: the record is damaged \(left.swiped"),
        ('"type":"intent"', '"type":"imtent"', r"line \d+: the record is damaged \(type"),
        ('"step":0,"late"', '"step":4,"late"', r"s0001, journal line \d+: .* does not follow"),
    ],
)
def test_a_damaged_record_is_named_by_its_line(run, old, new, says):
    path = run / "journals/s0001.jsonl"
    edited = map(json.loads, path.read_text().replace(old, new, 1).splitlines())
    path.write_text("".join(f"{stamped(record)}\n" for record in edited))
    with pytest.raises(FeedauditError, match=says) as raised:
        rebuild_run(run)
    assert str(raised.value) in verify_run(run).problems


@pytest.mark.parametrize(
    "command", [verify_run, rebuild_run, lambda run: merge_runs([run], run.with_name("merged"))]
)
def test_a_fault_in_the_fold_is_not_called_damage(run, monkeypatch, command):
    monkeypatch.setattr(Step, "keep", lambda step, record: record["misspelt"])
    with pytest.raises(KeyError, match="misspelt"):
        command(run)


def test_a_record_that_could_not_be_read_back_is_never_written(tmp_path):
    bench = Bench(tmp_path, steps=2)
    with bench.running():
        collector = LocalClient(bench.collector, bench.lock, "s0001")
        journal = SessionJournal(bench.folder.spool("s0001"), WallClock(), collector, {})
        before = bench.folder.spool("s0001").read_bytes()
        with pytest.raises(ValidationError):
            journal.write({"type": "error", "massage": "misspelt"})
        with pytest.raises(AssertionError):
            journal.write({"type": "left", "step": 0, "swiped": True})
        journal.close()
    assert bench.folder.spool("s0001").read_bytes() == before


def test_a_snapshot_at_any_record_restores_the_whole_pathway(finished):
    pathway = Pathway()
    for record in read_session(finished.folder.journal("s0001")):
        pathway.apply(record)
        restored = Pathway()
        restored.load(pathway.snapshot())
        assert vars(restored) == vars(pathway)


def test_the_manual_lists_every_type_of_record():
    manual = (ROOT / "docs/data.md").read_text().partition("## Journals")[2]
    assert [kind for kind in DECLARATIONS if f"`{kind}`" not in manual] == []
