"""Viewing times and looks on the harsh phone. Most run on its virtual time, and so take none."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from dataclasses import replace
from functools import partial

import pytest

from farm.device.phones.driver import Phone
from farm.device.session.clock import WallClock
from farm.store.events import read_events
from farm.store.folder import RunFolder
from farm.store.parts import read_steps
from farm.store.pathway import LookTimes, scoring_time
from farm.virtual import Harshness
from tests.bench import QUICK, Bench, KeywordModels, NoAnimations, PhonesClock, assert_sound
from tests.command import ROOT
from tests.farm.device.session.test_interruptions import after_swipes

DUMP = "dumpWindowHierarchy"
SLOW = Harshness(dump_s=1.3, lost_swipes=0, prompts=0)
NO_ADS = {"name": "default", "ad_share": 0}


def harsh(path, harshness=SLOW, arms=("control",), **keys):
    return Bench(path, harshness=harshness, arms=arms, **{"world": NO_ADS} | keys)


def untimed(rows):
    """The first item slides in as the app starts, so it is never timed."""
    return [row["step"] for row in rows[1:] if row["dwell_s"] is None]


def test_a_skip_takes_one_dump_and_every_viewing_time_is_the_ledgers(tmp_path):
    bench = harsh(tmp_path, steps=42)
    rows = bench.finish(clock=PhonesClock)
    assert_sound(bench)
    assert (untimed(rows), bench.holds) == ([], [])
    assert "other" in {row["kind"] for row in rows}
    # One more for each time that the app is opened, and one as the first item slides in.
    assert bench.lab.calls(bench.serial)[DUMP] == 42 + 3 + 1
    posts = [row for row in rows[1:20] if row["kind"] == "video"]
    assert all(row["read_s"] == pytest.approx(0.5 + row["dump_s"]) for row in posts)
    swipes = [row["dwell_s"] - 3 for row in posts]
    assert 0.3 <= min(swipes) < 0.35 and 0.4 < max(swipes) <= 0.45


def test_what_played_before_parking_counts_and_does_not_use_up_the_look(tmp_path):
    bench = harsh(tmp_path, steps=21, look_s=5)
    after_parking = bench.finish(clock=PhonesClock)[20]
    (seen,) = [r for r in bench.records() if r["type"] == "seen" and r["step"] == 20]
    assert seen["played_s"] > 1.5
    assert after_parking["read_s"] == pytest.approx(after_parking["dump_s"])
    assert after_parking["dwell_s"] == pytest.approx(bench.ledger()[20].dwell_s)
    assert 5.3 <= after_parking["dwell_s"] <= 5.45


def test_the_wait_grows_on_a_phone_whose_pages_slide_for_longer(tmp_path):
    bench = harsh(tmp_path, replace(SLOW, slide_s=0.8), steps=20)
    bench.finish(clock=PhonesClock)
    assert bench.lab.calls(bench.serial)[DUMP] <= 20 + 2 + 2
    assert_sound(bench)


def test_lost_swipes_and_prompts_record_no_post_twice_and_hold_no_phone(tmp_path):
    bench = harsh(tmp_path, replace(SLOW, lost_swipes=0.2, prompts=0.2), ["random"], steps=30)
    rows = bench.finish(clock=PhonesClock)
    assert bench.lab.calls(bench.serial)["swipe"] > 33
    assert set(bench.events()) == {"dialog"}
    assert (len(bench.ledger()), untimed(rows)) == (31, [])
    assert_sound(bench)


def test_real_swipe_times_leave_room_in_the_look_and_viewing_times_true(tmp_path):
    bench = harsh(tmp_path, Harshness(dump_s=1.3), ["random"], steps=40, watch_s=4)
    rows = bench.finish(clock=PhonesClock)
    assert max(row["read_s"] or 0 for row in rows) < bench.campaign.look_s - 0.5
    ledger = bench.ledger()
    pairs = [(row["dwell_s"], ledger[row["step"]].dwell_s) for row in rows]
    errors = [abs(stored - true) for stored, true in pairs if stored is not None]
    assert len(errors) >= 38 and max(errors) < 0.5


def test_a_swipe_that_takes_unusually_long_times_neither_of_its_items(tmp_path):
    class Stalling(Phone):
        def swipe(self, start, end):
            super().swipe(start, end)
            if bench.lab.calls(bench.serial)["swipe"] == 3:
                PhonesClock(bench.lab.adb_address, bench.serial).wait_for_animation(0.8)

    bench = harsh(tmp_path, steps=6)
    assert untimed(bench.finish(clock=PhonesClock, phone=Stalling)) == [2, 3]
    assert_sound(bench)


def test_a_post_that_plays_on_after_home_is_ended_and_has_no_viewing_time(tmp_path):
    posts = "".join(f"{number},dog {number},pets\n" for number in range(99))
    (tmp_path / "posts.csv").write_text("item_id,caption,category\n" + posts)
    bench = harsh(tmp_path / "run", steps=42, app="youtube", posts=tmp_path / "posts.csv")
    rows = bench.finish(clock=PhonesClock)
    assert (bench.events(), untimed(rows)) == (["picture_in_picture"], [20])
    assert not bench.condition.picture_in_picture
    assert_sound(bench)


@pytest.mark.parametrize("kind", ["host_slept", "clock_step"])
def test_a_jump_in_time_is_an_event_and_leaves_no_viewing_time(tmp_path, kind):
    pending = []

    class Jumping(PhonesClock):
        def jumps(self):
            return [pending.pop()] if pending else []

    bench = harsh(tmp_path, steps=6)
    rows = bench.finish(clock=Jumping, phone=after_swipes(3, lambda: pending.append((kind, 120))))
    assert [(e.kind, e.seconds) for e in read_events(tmp_path)] == [(kind, 120)]
    assert untimed(rows) == [2, 3]


@pytest.mark.parametrize("seconds", [-20, 3600])
def test_a_step_of_the_hosts_clock_changes_no_wait(monkeypatch, seconds):
    clock, wall = WallClock(), time.time
    before = clock.now()
    monkeypatch.setattr(time, "time", lambda: wall() + seconds)
    assert dict(clock.jumps())["clock_step"] == pytest.approx(seconds, abs=0.5)
    assert 0 <= clock.now() - before < 10
    clock.align()
    assert clock.now() == pytest.approx(time.time(), abs=0.5)
    assert "clock_step" not in dict(clock.jumps())


class SetBack(PhonesClock):
    """Its host's clock is an hour behind, which it shows once it is aligned."""

    behind = 0

    def now(self):
        return super().now() - self.behind

    def sleep_until(self, time, stop=None):
        super().sleep_until(time + self.behind)

    def align(self):
        before, self.behind = self.behind, 3600
        return before - self.behind


def test_a_clock_set_back_after_a_crash_keeps_no_post_on_screen_for_longer(tmp_path, monkeypatch):
    class Killed(BaseException):
        pass

    class Dying(KeywordModels):
        def score(self, post, **options):
            if bench.lab.calls(bench.serial)["swipe"] == 2:
                raise Killed
            return super().score(post, **options)

    keys = {"virtual": {"real_time": True}, "look_s": 0.01, "steps": 5}
    bench, wall = harsh(tmp_path, QUICK, **keys), time.time
    with bench.running(models=Dying(), wall_clock=NoAnimations):
        bench.pace()
    monkeypatch.setattr(time, "time", lambda: wall() - 3600)
    rows = bench.finish(wall_clock=NoAnimations)
    assert 2 in untimed(rows) and bench.ledger()[2].dwell_s < 600
    assert bench.records()[-1]["time"] == pytest.approx(time.time(), abs=600)
    backwards = [(e.kind, e.seconds) for e in read_events(tmp_path) if (e.seconds or 0) < 0]
    assert backwards == [("clock_step", pytest.approx(-3600, abs=600))]


def test_a_clock_set_forward_between_blocks_is_no_gap(tmp_path):
    class Forward(SetBack):
        def align(self):
            begun = bench.lab.calls(bench.serial)["swipe"]
            before, self.behind = self.behind, -3600 if begun else 0
            return before - self.behind

    bench = harsh(tmp_path, steps=21)
    bench.finish(clock=Forward)
    assert bench.events() == []


def test_a_hold_lasts_as_long_when_the_clock_is_set_back(tmp_path):
    class Later(SetBack):
        def align(self):
            return super().align() if bench.holds else 0

    bench = harsh(tmp_path, steps=5)
    challenged = after_swipes(1, lambda: bench.lab.cover(bench.serial, "challenge"))
    with bench.running(clock=Later, phone=challenged):
        bench.pace()
        assert bench.sessions["s0001"].state().hold.retry_at == bench.holds[0].retry_at - 3600


def test_a_host_that_sleeps_is_noticed_and_its_clock_is_not_blamed(monkeypatch):
    clock, wall, steady = WallClock(), time.time, time.clock_gettime
    with clock._lock:
        monkeypatch.setattr(time, "time", lambda: wall() + 120)
        monkeypatch.setattr(time, "clock_gettime", lambda which: steady(which) + 120)
    assert clock.jumps() == [("host_slept", pytest.approx(120, abs=5))]


@pytest.mark.parametrize(
    ("dump_s", "score_s", "cause", "wait"),
    [(3, 0.01, "reading", "reading"), (0, 9, "scoring", "scores")],
)
def test_a_late_step_names_its_cause_and_the_look_that_would_do(
    tmp_path, dump_s, score_s, cause, wait
):
    asked = []

    class Pool(KeywordModels):
        def score(self, post, **options):
            asked.append((Future(), super().score(post, **options).result()))
            return asked[-1][0]

    class Answering(PhonesClock):
        """Each score comes just after the session has given up waiting for it."""

        def patience(self, deadline):
            return 0

        def sleep_until(self, time, stop=None):
            while asked:
                super().sleep_until(self.now() + score_s)
                Future.set_result(*asked.pop())
            super().sleep_until(time)

    bench = harsh(tmp_path, replace(SLOW, dump_s=dump_s, jitter=0), steps=3)
    last = bench.finish(models=Pool(), clock=Answering)[-1]
    assert (last["late"], last["late_cause"], bench.waits) == (True, cause, [wait])
    assert (last["read_s"], last["score_s"]) == pytest.approx((dump_s + 0.5, score_s))
    assert bench.collector.progress()["s0001"].lateness.look_s == {3: 4.5, 0: 11.5}[dump_s]


@pytest.mark.parametrize(
    ("look_s", "read_s", "left_s"), [(3, 1.8, 1.2), (0.4, 0.9, 0.4), (1, 3, -1)]
)
def test_a_very_short_look_still_leaves_the_models_their_time(look_s, read_s, left_s):
    assert scoring_time(look_s, read_s) == pytest.approx(left_s)


def test_a_look_that_is_too_short_is_explained():
    assert LookTimes(3.1, 0.05).explain() == (
        "the phone is too slow. Reading a post takes 3.1 s and scoring it 0.05 s, so "
        "`look_s: 4` would do"
    )
    assert LookTimes(1.8, 1.5).explain().startswith("the phone and the models together")


def test_a_stop_parks_in_mid_watch_and_the_watch_goes_on_after_resuming(tmp_path):
    class Stopping(PhonesClock):
        def sleep_until(self, time, stop=None):
            if time - self.now() > 20 and bench.lab.calls(bench.serial)["swipe"]:
                super().sleep_until(self.now() + 10)
                bench.stop.set()
                assert stop.wait(30)
            else:
                super().sleep_until(time)

    bench = harsh(tmp_path, arms=["random"], steps=12)
    with bench.running(clock=Stopping):
        bench.pace()
        assert "launcher" in bench.lab.dump(bench.serial)
    assert [record["type"] for record in bench.records()[-2:]] == ["intent", "parked"]
    (cut,) = [row for row in bench.finish(clock=PhonesClock)[1:] if row["interrupted"]]
    assert (cut["action"], cut["dwell_s"]) == ("watch", pytest.approx(30.375, abs=0.4))
    assert_sound(bench)


def test_a_phone_whose_adb_hangs_holds_nobody_up_and_rejoins_once_it_answers(tmp_path):
    asked, held = [], threading.Event()

    class Hanging(after_swipes(1, lambda: setattr(bench.condition, "link", "dead"))):
        def answers(self):
            asked.append(held.is_set())
            if held.is_set() and bench.condition.link == "dead":
                # This call hangs until the other phone has finished, so nothing may wait for it.
                assert other_finished.wait(60)
                bench.condition.link = "device"
            return super().answers()

    class Watched(Bench):
        def on_hold(self, hold):
            held.set()

        def state_changed(self, session_id, state, *, busy):
            super().state_changed(session_id, state, busy=busy)
            if session_id == "s0002" and state.finished:
                other_finished.set()

    other_finished = threading.Event()
    options = {"look_s": 0.01, "virtual": {"real_time": True}, "accounts_per_arm": 2}
    bench = Watched(tmp_path, steps=22, arms=["control"], harshness=QUICK, **options)
    rows = bench.finish(phone=partial(Hanging, timeout=1), wall_clock=NoAnimations)
    assert (len(rows), [hold.kind for hold in bench.holds]) == (44, ["quarantine"])
    assert asked.count(False) == 1


STOPS_ITSELF = """
import os, pathlib, signal, sys
from tests.bench import QUICK, Bench, KeywordModels, NoAnimations

class Stopping(KeywordModels):
    def score(self, post, **options):
        if bench.lab.calls(bench.serial)["swipe"] == 1:
            os.kill(os.getpid(), signal.SIGSTOP)
        return super().score(post, **options)

keys = {"virtual": {"real_time": True}, "world": {"name": "default", "ad_share": 0}}
keys |= {"steps": 3, "look_s": 0.1, "arms": ["control"], "harshness": QUICK}
bench = Bench(pathlib.Path(sys.argv[1]), **keys)
bench.finish(models=Stopping(), wall_clock=NoAnimations)
"""


@pytest.mark.slow
def test_a_process_that_was_stopped_says_so_and_gives_that_item_no_viewing_time(tmp_path):
    with subprocess.Popen([sys.executable, "-c", STOPS_ITSELF, tmp_path], cwd=ROOT) as process:
        assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
        time.sleep(2.5)
        process.send_signal(signal.SIGCONT)
    stopped = read_steps(RunFolder(tmp_path)).to_pylist()[1]
    assert (stopped["dwell_s"], stopped["interrupted"], stopped["late"]) == (None, True, False)
    slept = [e.seconds for e in read_events(tmp_path) if (e.kind, e.step) == ("host_slept", 1)]
    assert max(slept) >= 2.5
