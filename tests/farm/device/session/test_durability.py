"""Snapshots, a full disk, a model that fails on one item, and what people order."""

import errno
import os
import re
import shutil
import threading
from concurrent.futures import Future

import pytest

from farm.base.errors import FeedauditError, SetAsideError
from farm.device.phones.driver import Phone
from farm.device.session.messages import Round
from farm.store import journal
from farm.store.collector import Collector
from farm.store.folder import RunFolder
from farm.store.orders import Orders
from farm.store.parts import list_parts
from tests.bench import QUICK, Bench, KeywordModels, NoAnimations, assert_sound
from tests.command import as_json, feedaudit

OPTIONS = {"steps": 130, "arms": ["qlearning"], "caps": {"items": 50}}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("whole"), **OPTIONS).finish()


def until(bench, rounds):
    done = []
    bench.block_done = lambda: (
        Bench.block_done(bench),
        done.append(1),
        done[rounds - 1 :] and bench.stop.set(),
    )
    with bench.running():
        bench.pace()
    del bench.block_done


def test_resuming_reads_only_what_came_after_the_snapshots(tmp_path, whole):
    bench = Bench(tmp_path, **OPTIONS)
    until(bench, 6)
    originals = {path: path.read_bytes() for path in tmp_path.rglob("*.jsonl")}
    assert len(originals) == 3
    for path, content in originals.items():
        path.write_bytes(b"#" + content[1:])
    assert bench.finish() == whole


@pytest.mark.parametrize("damage", ["cut", "stale", "gone"])
@pytest.mark.slow
def test_a_snapshot_that_cannot_be_trusted_costs_only_time(tmp_path, whole, damage):
    bench = Bench(tmp_path, **OPTIONS)
    until(bench, 1)
    stale = {path: path.read_bytes() for path in tmp_path.rglob("*.snapshot")}
    until(bench, 5)
    for path in tmp_path.rglob("*.snapshot"):
        content = stale.get(path) if damage == "stale" else path.read_bytes()[:99]
        path.unlink() if damage == "gone" or content is None else path.write_bytes(content)
    assert bench.finish() == whole


@pytest.mark.slow
def test_a_snapshot_with_an_edited_figure_is_passed_over(tmp_path, whole):
    bench = Bench(tmp_path, **OPTIONS)
    until(bench, 2)
    for path in (
        bench.folder.spool("s0001").with_suffix(".snapshot"),
        bench.folder.collector_snapshot,
    ):
        text, edits = re.subn('"steps_left": 40', '"steps_left": 45', path.read_text())
        assert edits == 1
        path.write_text(text)
    assert bench.finish() == whole
    assert_sound(bench)


def test_a_collectors_journal_that_loses_its_tail_is_sent_again(tmp_path):
    bench = Bench(tmp_path, steps=30)
    until(bench, 1)
    os.truncate(bench.folder.journal("s0001"), bench.folder.journal("s0001").stat().st_size - 900)
    bench.finish()
    assert_sound(bench)


@pytest.mark.parametrize("more", [1, 500])
def test_copies_of_a_journal_that_have_parted_are_not_spliced(tmp_path, more):
    bench = Bench(tmp_path, steps=50)
    until(bench, 1)
    spool, ours = bench.folder.spool("s0001"), bench.folder.journal("s0001")
    elsewhere = journal.Journal(shutil.copy(spool, tmp_path / "elsewhere"))
    for _ in range(more):
        elsewhere.append({"type": "event", "time": 1.0, "kind": "dialog"})
    elsewhere.close()
    until(bench, 1)
    shutil.copy(tmp_path / "elsewhere", spool)
    before = spool.read_bytes(), ours.read_bytes()
    with pytest.raises(FeedauditError, match="has parted"):
        bench.finish()
    assert (spool.read_bytes(), ours.read_bytes()) == before
    spool.unlink()
    assert len(bench.finish()) == 50
    assert_sound(bench)


def test_a_round_that_is_asked_for_twice_is_taken_once(tmp_path):
    bench = Bench(tmp_path, steps=60)
    with bench.running():
        advance = bench.sessions["s0001"].advance
        assert [advance(Round(0, 0, {}), 1).steps for _ in range(2)] == [20, 20]


def test_a_disk_that_is_nearly_full_parks_the_lab_until_there_is_room(tmp_path, monkeypatch):
    bench, usage = Bench(tmp_path, steps=30, arms=["random", "control"]), shutil.disk_usage

    def nearly_full(path):
        full = bench.collector.progress()["s0001"].steps >= 20 and len(bench.waits) < 3
        return usage(path)._replace(free=1000) if full else usage(path)

    monkeypatch.setattr(shutil, "disk_usage", nearly_full)
    bench.finish()
    assert bench.waits == ["disk"] * 3
    assert_sound(bench)


@pytest.mark.parametrize("record", ["seen", "intent", "tap", "outcome", "swipe", "left"])
def test_a_disk_that_fills_in_a_step_parks_the_phone_and_loses_nothing(
    tmp_path, monkeypatch, record
):
    bench, write = Bench(tmp_path, steps=8, arms=["random"]), journal.Journal.write_lines
    full = []

    def failing(self, lines):
        if "spool" in str(self._path) and (full or f'"type":"{record}"' in "".join(lines)):
            full.append(True)
            raise OSError(errno.ENOSPC, "No space left on device")
        write(self, lines)

    bench.lab_waits = lambda lab, reason, until: reason and bench.stop.set()
    with monkeypatch.context() as patch, bench.running():
        patch.setattr(journal.Journal, "write_lines", failing)
        bench.pace()
        assert "launcher" in bench.lab.dump(bench.serial)
    assert (bool(full), bench.problems) == (True, {})
    bench.finish()
    assert_sound(bench)


def test_an_item_that_is_set_aside_is_skipped_and_says_so(tmp_path):
    class Choking(KeywordModels):
        first = None

        def score(self, post, **options):
            self.first = self.first or post
            if post != self.first:
                return super().score(post, **options)
            failed = Future()
            failed.set_exception(SetAsideError("it crashes the model"))
            return failed

    rows = Bench(tmp_path, steps=6, arms=["random"]).finish(models=Choking())
    (row,) = [row for row in rows if row["score_error"]]
    assert (row["action"], row["topic"], row["score_error"]) == (
        "skip",
        None,
        "it crashes the model",
    )


@pytest.mark.slow
def test_a_paused_phone_waits_and_a_withdrawn_account_keeps_its_steps(tmp_path):
    class Ordered(Bench):
        def block_done(self):
            super().block_done()
            if not self.waits:
                self.orders = Orders(paused={"s0001"}, withdrawn={"s0002"})

        def lab_waits(self, lab, reason, until):
            super().lab_waits(lab, reason, until)
            if reason == "paused":
                assert [p.steps for p in self.collector.progress().values()] == [20, 20, 45]
                self.orders = Orders(withdrawn={"s0002"})

    bench = Ordered(tmp_path, steps=45, arms=["random", "threshold", "control"])
    assert len(bench.finish()) == 45 + 20 + 45
    assert (bench.waits, bench.events()) == (["paused"], ["withdrawn"])
    assert as_json("verify", tmp_path)["ok"]
    assert as_json("status", tmp_path)["lost"] == {bench.plan[1].arm: 1}


def test_a_reader_never_meets_a_part_that_changes_or_a_row_twice(tmp_path):
    seen = {}

    class Read(Bench):
        def block_done(self):
            super().block_done()
            for part in list_parts(self.folder):
                assert seen.setdefault(part, part.read_bytes()) == part.read_bytes()

    bench = Read(tmp_path, steps=50)
    until(bench, 1)
    assert [row["step"] for row in bench.finish()] == list(range(50))
    assert len(seen) == 4


def test_verify_checks_the_manifest_and_both_journals_and_can_rebuild(tmp_path):
    bench = Bench(tmp_path, steps=25)
    rows = bench.finish()
    list_parts(bench.folder)[1].write_bytes(b"PAR1")
    bench.folder.journal("s0001").unlink()
    assert "verify --rebuild" in feedaudit("verify", tmp_path, status=1).stderr
    assert as_json("verify", tmp_path, "--rebuild")["ok"]
    assert (bench.rows(), len(list_parts(bench.folder))) == (rows, 1)

    for copy in ("journals", "spool"):
        (tmp_path / copy).rename(tmp_path / f"{copy}-aside")
    assert "left as it is" in feedaudit("verify", tmp_path, "--rebuild", status=1).stderr
    assert bench.rows() == rows
    for copy in ("journals", "spool"):
        shutil.copytree(tmp_path / f"{copy}-aside", tmp_path / copy, dirs_exist_ok=True)

    for path, old, new in (
        (tmp_path / "manifest.json", '"look_s": 3', '"look_s": 4'),
        (bench.folder.spool("s0001"), '"late":false', '"late":true'),
    ):
        path.write_text(path.read_text().replace(old, new, 1))
    edited, differing, sealed = as_json("verify", tmp_path, status=1)["problems"]
    assert sealed == "against the seal: manifest.json has changed"
    assert ("has been edited" in edited, "record is damaged" in differing) == (True, True)


def test_the_collector_takes_no_evidence_outside_its_sessions_folder(tmp_path):
    Collector(RunFolder(tmp_path), ["s0001"]).store_evidence("s0001", {"../../000001.jpg": b"x"})
    assert [path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.jpg")] == [
        "evidence/s0001/000001.jpg"
    ]


def test_a_pool_that_is_always_too_slow_does_not_use_up_the_account(tmp_path):
    class Slow(KeywordModels):
        def score(self, post, **options):
            answer = Future()
            threading.Timer(
                0.5, answer.set_result, [super().score(post, **options).result()]
            ).start()
            return answer

    bench = Bench(tmp_path, steps=60, look_s=0.01, virtual={"real_time": True}, harshness=QUICK)
    bench.lab_waits = lambda lab, reason, until: reason == "slow" and bench.stop.set()
    with bench.running(models=Slow(), wall_clock=NoAnimations):
        bench.pace()
    assert bench.collector.progress()["s0001"].steps < 30


def test_withdrawing_keeps_the_step_on_screen_even_of_a_session_that_had_stopped(tmp_path):
    class Failing(Phone):
        def swipe(self, start, end):
            raise FeedauditError("the end")

    bench = Bench(tmp_path, arms=["random"])
    bench.stopped = lambda name, error: setattr(bench, "orders", Orders(withdrawn={name}))
    assert [row["outcome"] for row in bench.finish(phone=Failing)] == ["unknown"]
    assert bench.events() == ["withdrawn"]
