"""However a run's process ended, the steps in its journals reach whoever stopped it."""

import shutil
from unittest.mock import patch

import pytest

import feedaudit
from farm.base.errors import FeedauditError
from farm.fleet.run.verify import verify_run
from farm.store.collector import Collector
from farm.store.folder import RunFolder
from tests import command
from tests.bench import Bench


@pytest.fixture(scope="module")
def never_flushed(tmp_path_factory):
    """As a process leaves it that ran out of time in its first block."""
    bench = Bench(tmp_path_factory.mktemp("stopped") / "run", steps=6, arms=("random", "control"))
    with patch.object(Collector, "flush"), bench.running():
        bench.pace()
    with pytest.raises(feedaudit.InputError, match=r"no steps yet.*`feedaudit stop`"):
        feedaudit.analyze(bench.folder.path)
    return bench.folder.path


@pytest.fixture
def run(never_flushed, tmp_path):
    return shutil.copytree(never_flushed, tmp_path / "run")


def cut(journal, before):
    lines = journal.read_bytes().splitlines(keepends=True)
    journal.write_bytes(b"".join(lines[: max(n for n, one in enumerate(lines) if before in one)]))


def test_stop_gathers_the_steps_also_those_that_were_never_sent(run):
    cut(RunFolder(run).journal("s0001"), before=b'"type":"seen"')
    for _ in range(2):
        assert "It has 12 steps." in command.feedaudit("stop", run).stdout
        assert feedaudit.steps(run, ["step"])["step"].to_pylist() == [*range(6)] * 2
    assert verify_run(run).problems == []


def test_stop_counts_the_steps_that_have_no_scores_yet(run):
    for copy in (RunFolder(run).journal("s0001"), RunFolder(run).spool("s0001")):
        cut(copy, before=b'"type":"scored"')
    assert "It has 11 steps. Another 1 wait for their scores" in str(feedaudit.stop(run))


def test_a_run_that_gives_up_waiting_gathers_them_itself(run, monkeypatch):
    def out_of_time(*arguments, **options):
        raise FeedauditError("Stopped.")

    monkeypatch.setattr("farm.fleet.run.start.resume_run", out_of_time)
    command.feedaudit("resume", run, status=1)
    assert len(feedaudit.steps(run)) == 12
