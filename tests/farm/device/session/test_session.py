import itertools
import shutil
import threading
from concurrent.futures import Future
from dataclasses import replace

import pytest

from classifiers import MediaError
from farm.base.errors import FeedauditError
from farm.device.phones.driver import Phone
from farm.device.session.clock import VirtualClock
from farm.device.session.messages import Round
from farm.virtual import Fault, VirtualLab
from tests.bench import Bench, KeywordModels, NoAnimations, assert_sound

ALL_POLICIES = ("qlearning", "autolike", "threshold", "random", "control")


def pathway(rows):
    return [{name: value for name, value in row.items() if name != "interrupted"} for row in rows]


@pytest.fixture(scope="module")
def every_policy(tmp_path_factory):
    phases = [{"name": "drive", "steps": 50}, {"name": "exit", "steps": 5}]
    bench = Bench(
        tmp_path_factory.mktemp("run"),
        arms=ALL_POLICIES,
        phases=phases,
        media="link",
        allow_reposts=True,
    )
    bench.finish()
    return bench


def test_every_action_matches_the_ledger(every_policy):
    assert_sound(every_policy)
    applied = {row["applied"] for row in every_policy.rows()}
    assert applied >= {"", "like", "bookmark", "repost"}


def test_every_arm_looks_for_the_same_time_and_ads_are_swiped_at_once(every_policy):
    for row in every_policy.rows():
        if row["action"] == "repost":
            assert row["dwell_s"] >= 3
        elif row["kind"] in ("video", "photo"):
            assert row["dwell_s"] == (30 if "watch" in row["action"] else 3)
        else:
            assert (row["action"], row["dwell_s"], row["decision_topic"]) == ("skip", 0, None)
            assert (row["topic"] is not None) == (row["kind"] == "ad")


def test_the_exit_phase_only_skips(every_policy):
    rows = [row for row in every_policy.rows() if row["step"] >= 50]
    assert {(row["phase"], row["action"]) for row in rows} == {("exit", "skip")}


def test_a_labs_phones_start_each_block_together(every_policy):
    for step, together in ((20, True), (39, False), (40, True)):
        times = {row["time"] for row in every_policy.rows() if row["step"] == step}
        assert (len(times) == 1) == together


def test_speech_reaches_the_final_score_and_not_the_decision(every_policy):
    heard = [row for row in every_policy.rows() if row["transcript"]]
    assert {row["topic"] for row in heard} == {0.9}
    assert {row["decision_topic"] for row in heard} == {None, 0.1}
    assert {row["action"] for row in heard if row["decision_topic"] is None} == {"skip"}


@pytest.mark.slow
def test_a_campaign_can_wait_for_speech(tmp_path):
    rows = Bench(tmp_path, steps=80, media="link", wait_for=["speech"]).finish()
    assert {row["decision_topic"] for row in rows if row["transcript"]} == {0.9}


@pytest.mark.slow
def test_undecodable_media_fails_alone(tmp_path):
    class Deaf(KeywordModels):
        def read(self, sense, media):
            raise MediaError("corrupt")

    rows = Bench(tmp_path, steps=80, media="link").finish(models=Deaf())
    assert {row["media_error"] for row in rows} == {None, "corrupt"}
    assert {row["transcript"] for row in rows} == {None}


def test_nothing_is_reposted_without_opting_in(tmp_path):
    assert {row["action"] for row in Bench(tmp_path, steps=60, arms=["random"]).finish()} == {
        "skip",
        "watch",
        "like",
        "bookmark",
    }


class Killed(BaseException):
    """Passes every handler, as a kill -9 would."""


def dying(at):
    """A phone whose process dies at the `at`-th moment just before or just after a call."""
    moments = itertools.count()

    class DyingPhone(Phone):
        def __getattribute__(self, name):
            method = super().__getattribute__(name)
            if name not in ("look", "tap", "swipe", "park", "open_app"):
                return method

            def call(*arguments):
                if next(moments) == at:
                    raise Killed
                result = method(*arguments)
                if next(moments) == at:
                    raise Killed
                return result

            return call

    return DyingPhone


@pytest.mark.parametrize("media", ["none", "link"])
@pytest.mark.slow
def test_a_kill_at_any_moment_loses_no_step_and_repeats_no_action(tmp_path, media):
    options = {"steps": 4, "arms": ["random"], "media": media, "allow_reposts": media == "link"}
    whole = Bench(tmp_path / "whole", **options).finish()
    assert any(row["applied"] for row in whole)
    for moment in itertools.count(0, 1 if media == "none" else 5):
        bench = Bench(tmp_path / str(moment), **options)
        with bench.running(phone=dying(moment)):
            bench.pace()
        if not bench.problems:
            break
        rows = bench.finish()
        assert_sound(bench)
        assert [(r["fingerprint"], r["action"]) for r in rows] == [
            (r["fingerprint"], r["action"]) for r in whole
        ]
        assert all(shown.taps.count("copy_link") <= 1 for shown in bench.ledger())
    assert moment > 20


@pytest.mark.parametrize("policy", ["qlearning", "autolike"])
@pytest.mark.slow
def test_a_resumed_run_equals_the_uninterrupted_one(tmp_path, policy):
    class FailingPool(KeywordModels):
        calls = 0

        def score(self, post, *, urgent, **more):
            self.calls += 1
            if self.calls > 55:
                raise FeedauditError("the pool has died")
            return super().score(post, urgent=urgent)

    options = {"steps": 100, "arms": [policy, "control"]}
    whole, bench = Bench(tmp_path / "whole", **options), Bench(tmp_path / "cut", **options)
    bench.plan = whole.plan = [a for a in bench.plan if a.arm == policy]
    with bench.running(models=FailingPool()):
        bench.pace()
    assert 40 < len(bench.rows()) < 100
    assert pathway(bench.finish()) == pathway(whole.finish())
    learnt = [
        [r["policy"] for r in run.records(bench.plan[0].session_id) if "policy" in r][-1]
        for run in (bench, whole)
    ]
    assert learnt[0] == learnt[1]
    assert learnt[0]["values"]


def an_hour_passes(bench):
    with VirtualLab(bench.folder.virtual_lab(0)) as lab:
        clock = VirtualClock(lab.adb_address, bench.serial)
        clock.sleep_until(clock.now() + 3600)


def test_time_spent_parked_is_not_viewing_time(tmp_path):
    class DeadPool(KeywordModels):
        def score(self, post, *, urgent, **more):
            raise FeedauditError("the pool has died")

    bench = Bench(tmp_path, steps=5, arms=["control"])
    with bench.running(models=DeadPool()):
        bench.pace()
    an_hour_passes(bench)
    assert [row["dwell_s"] for row in bench.finish() if row["interrupted"]] == [3]
    assert_sound(bench)


@pytest.mark.slow
def test_an_item_left_playing_by_a_crash_has_no_dwell_rather_than_a_wrong_one(tmp_path):
    for moment in range(4, 16):
        bench = Bench(tmp_path / str(moment), steps=5, arms=["control"])
        with bench.running(phone=dying(moment)):
            bench.pace()
        an_hour_passes(bench)
        assert None in [row["dwell_s"] for row in bench.finish()]
        assert_sound(bench)


def test_a_swipe_that_lands_and_then_times_out_leaves_the_next_item_untimed(tmp_path):
    bench = Bench(tmp_path, steps=3, arms=["control"])
    with bench.running():
        bench.lab.inject(bench.serial, Fault("swipe", "drop"))
        bench.pace()
    assert [(r["dwell_s"] is None, r["interrupted"]) for r in bench.rows()] == [
        (False, False),
        (True, True),
        (False, False),
    ]


def test_a_lagging_clipboard_never_gives_an_item_another_posts_text(tmp_path):
    class Lagging(Phone):
        copied = None

        def tap(self, point):
            if "copy_link" in self.look().buttons:
                self.copied = super().clipboard()
            super().tap(point)

        def clipboard(self):
            return self.copied

    rows = Bench(tmp_path, steps=12, arms=["control"], media="link").finish(phone=Lagging)
    assert {row["item_id"] for row in rows if row["caption"]} == {None}
    assert "the link leads to a post with another caption" in {row["media_error"] for row in rows}


def test_a_count_that_changes_after_a_tap_does_not_split_the_post(tmp_path):
    class Busy(Phone):
        taps = 0

        def tap(self, point):
            self.taps += 1
            super().tap(point)

        def look(self):
            screen = super().look()
            return replace(screen, item=replace(screen.item, counts={"comments": self.taps}))

    bench = Bench(tmp_path, steps=10, arms=["random"])
    assert any(row["applied"] for row in bench.finish(phone=Busy))
    assert_sound(bench)


@pytest.mark.parametrize("lost", ["spool", "journals", "steps"])
def test_either_journal_restores_the_other_and_the_parquet(tmp_path, lost):
    whole = Bench(tmp_path / "whole").finish()
    bench = Bench(tmp_path / "cut")
    with bench.running():
        bench.sessions["s0001"].advance(Round(0, 0, {}), 0)
    with bench.folder.spool("s0001").open("ab") as spool:
        spool.write(b'{"n": 999, "type": "se')
    shutil.rmtree(bench.folder.path / lost)
    assert bench.finish() == whole


def test_late_scores_mean_a_marked_skip_and_then_park_the_lab(tmp_path):
    class HurriedClock(VirtualClock):
        def patience(self, deadline):
            return 0

    class StuckPool(KeywordModels):
        """Answers nothing until the lab has parked."""

        waiting = []  # noqa: RUF012

        def score(self, post, *, urgent, **more):
            answer = super().score(post, urgent=urgent)
            if bench.waits:
                return answer
            self.waiting.append((Future(), answer.result()))
            return self.waiting[-1][0]

    class Watched(Bench):
        def lab_waits(self, lab, reason, until):
            super().lab_waits(lab, reason, until)
            if reason is None:
                return
            assert self.records()[-2]["type"] == "parked"
            for future, scores in StuckPool.waiting:
                future.set_result(scores)

    bench = Watched(tmp_path, steps=20, arms=["random"])
    late = [row for row in bench.finish(models=StuckPool(), clock=HurriedClock) if row["late"]]
    assert [(row["action"], row["decision_topic"]) for row in late] == [("skip", None)] * 3
    assert any(row["topic"] is not None for row in late)
    assert bench.waits == ["scores"]


def test_on_the_wall_clock_an_item_stays_for_its_look(tmp_path):
    bench = Bench(tmp_path, steps=6, arms=["control"], look_s=0.05)
    rows = bench.finish(clock=lambda *_: NoAnimations())
    assert all(row["dwell_s"] >= 0.049 for row in rows if row["kind"] == "video")
    assert all(row["dump_s"] > 0 for row in rows)


def test_a_stop_parks_between_steps(tmp_path):
    stop = threading.Event()

    class Stopping(Bench):
        def block_done(self):
            stop.set()

    bench = Stopping(tmp_path, steps=60)
    with bench.running():
        bench.pace(stop)
    assert len(bench.rows()) == 20
    assert "parked" in [record["type"] for record in bench.records()[-2:]]
