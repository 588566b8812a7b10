"""Screens that get in the way, and a profile that cannot be trusted yet."""

import threading
from itertools import pairwise

import pytest

from farm.config.profile import load_profile
from farm.device.phones.driver import Phone
from farm.device.phones.markers import ConfirmedMarkers
from farm.device.session.clock import VirtualClock
from farm.fleet.run.verify import verify_run
from farm.store.events import read_events
from farm.virtual import VirtualPost
from farm.virtual.catalogue import handle
from tests.bench import QUICK, Bench, NoAnimations, assert_sound


def after_swipes(count, happen):
    class Eventful(Phone):
        swipes = 0

        def swipe(self, start, end):
            super().swipe(start, end)
            self.swipes += 1
            if self.swipes == count and self.serial == "VIRTUAL0001":
                happen()

    return Eventful


def clear_by_hand(bench):
    bench.lab.by_hand(bench.serial, "launch")
    bench.lab.cover(bench.serial, None)


@pytest.mark.parametrize("dialog", ["notifications", "offer"])
def test_a_harmless_dialog_is_declined(tmp_path, dialog):
    bench = Bench(tmp_path, steps=5, arms=["random"])
    bench.finish(phone=after_swipes(2, lambda: bench.lab.cover(bench.serial, dialog)))
    assert (bench.events(), bench.holds) == (["dialog"], [])
    assert_sound(bench)


def test_a_crashed_app_is_opened_again_and_its_step_is_not_replayed(tmp_path):
    bench = Bench(tmp_path, steps=8, arms=["random"])
    with bench.running():
        bench.inject("click", "crash")
        bench.pace()
    rows = bench.rows()
    assert bench.events() == ["dialog", "crash"]
    (lost,) = [row for row in rows if row["outcome"] == "unknown"]
    assert (len(rows), lost["dwell_s"]) == (8, None)
    assert bench.ledger()[lost["step"]].taps == [lost["action"]]
    assert_sound(bench)


@pytest.mark.parametrize(
    ("cover", "kind"), [("challenge", "challenge"), ("login", "login"), ("terms", "unknown")]
)
def test_a_screen_for_a_person_stops_that_phone_alone_until_it_is_cleared(tmp_path, cover, kind):
    class Attended(Bench):
        def on_hold(self, hold):
            assert self.records()[-2]["type"] == "parked"

        def state_changed(self, session_id, state, *, busy):
            super().state_changed(session_id, state, busy=busy)
            if session_id == "s0002" and state.finished:
                assert [shown.taps for shown in self.ledger()[2:]] == [[]]
                clear_by_hand(self)

    bench = Attended(tmp_path, steps=24, arms=["random", "control"])
    rows = bench.finish(phone=after_swipes(2, lambda: bench.lab.cover(bench.serial, cover)))
    (hold,) = bench.holds
    assert (hold.kind, hold.needs_a_person) == (kind, True)
    dump, picture = (tmp_path / name for name in hold.files)
    assert ("<hierarchy" in dump.read_text(), picture.read_bytes()[:2]) == (True, b"\xff\xd8")
    assert read_events(tmp_path)[0].seconds is not None
    assert [row["step"] for row in rows if row["dwell_s"] is None] == [1, 2]
    assert_sound(bench)


def test_a_phone_is_parked_as_soon_as_a_person_has_cleared_it(tmp_path):
    cleared = threading.Event()

    class Attended(Bench):
        def on_hold(self, hold):
            clear_by_hand(self)

        def state_changed(self, session_id, state, *, busy):
            super().state_changed(session_id, state, busy=busy)
            if self.holds and not state.hold and not cleared.is_set():
                assert [record["type"] for record in self.records()[-2:]] == ["parked", "released"]
                cleared.set()

    bench = Attended(
        tmp_path, steps=3, look_s=0.01, watch_s=0.02, virtual={"real_time": True}, harshness=QUICK
    )
    challenged = after_swipes(1, lambda: bench.lab.cover(bench.serial, "challenge"))
    bench.finish(phone=challenged, wall_clock=NoAnimations)
    assert cleared.is_set()


def test_a_challenge_that_comes_up_during_a_watch_is_not_swiped_at(tmp_path):
    class Challenging(VirtualClock):
        def sleep_until(self, time, stop=None):
            if time - self.now() > 20:
                bench.lab.cover(bench.serial, "challenge")
            super().sleep_until(time)

    bench = Bench(tmp_path, steps=20, arms=["random"])
    with bench.running(clock=Challenging):
        bench.pace()
        bench.lab.cover(bench.serial, None)
    assert [record["type"] for record in bench.records()[-3:]] == ["intent", "parked", "hold"]
    assert [row["action"] for row in bench.finish() if row["interrupted"]] == ["watch"]
    assert_sound(bench)


def test_a_swipe_at_an_app_that_has_crashed_is_not_confirmed(tmp_path):
    class Crashing(VirtualClock):
        def sleep_until(self, time, stop=None):
            if not bench.lab.calls(bench.serial)["swipe"] and time - self.now() == 3:
                bench.lab.by_hand(bench.serial, "crash")
            super().sleep_until(time)

    bench = Bench(tmp_path, steps=2, arms=["control"], world={"name": "default", "ad_share": 0})
    first, _ = bench.finish(clock=Crashing)
    assert (first["outcome"], first["dwell_s"]) == ("unknown", None)


@pytest.mark.parametrize("reason", ["in front of the feed", "on its side"])
def test_no_gesture_is_made_under_the_shade_or_on_a_phone_on_its_side(tmp_path, reason):
    def happen():
        if "side" in reason:
            bench.condition.auto_rotate = bench.condition.on_its_side = True
        else:
            bench.lab.cover(bench.serial, "shade")

    bench = Bench(tmp_path, steps=5, arms=["control"])
    with bench.running(phone=after_swipes(1, happen)):
        bench.pace()
    assert reason in bench.holds[0].reason
    assert bench.lab.calls(bench.serial)["swipe"] == 1


def test_a_feed_that_does_not_move_is_noticed(tmp_path):
    bench = Bench(tmp_path, steps=5, arms=["control"])
    with bench.running():
        bench.inject("swipe", "ignore", after=1, times=99)
        bench.pace()
    assert "does not move" in bench.holds[0].reason
    assert len(bench.rows()) == 1


def test_two_posts_with_one_author_and_caption_are_two_steps(tmp_path):
    ids = [
        n
        for n in range(3000)
        if handle(VirtualPost(str(n), "", "", "", "", 0, None)) == "creator100"
    ]
    rows = "".join(f"{number},the same dog,pets\n" for number in ids[:2])
    (tmp_path / "posts.csv").write_text("item_id,caption,category\n" + rows)
    bench = Bench(tmp_path / "run", steps=8, arms=["threshold"], posts=tmp_path / "posts.csv")
    prints = [row["fingerprint"] for row in bench.finish()]
    assert any(first == second for first, second in pairwise(prints))
    assert_sound(bench)


def real(path, **keys):
    return Bench(path / "run", arms=["random"], allow_reposts=True, **keys), path / "state"


def confirm(state, markers=("ad", "liked", "bookmarked"), version="1.0-virtual"):
    ConfirmedMarkers(state, load_profile("tiktok")).confirm(version, "en", markers)


def test_a_real_phone_only_skips_until_its_markers_are_confirmed(tmp_path):
    bench, state = real(tmp_path, steps=40, media="link")
    bench.finish(state=state, phone=after_swipes(5, lambda: confirm(state, ["ad", "liked"])))
    assert {(tuple(s.taps), s.dwell_s) for s in bench.ledger()[:20]} == {((), 3), ((), 0)}
    later = {tap for shown in bench.ledger()[20:] for tap in shown.taps}
    assert "like" in later
    assert "bookmark" not in later
    (event,) = read_events(bench.folder.path)
    assert (event.kind, event.seconds > 0) == ("skip_only", True)


def test_a_confirmation_does_not_outlive_a_change_to_the_markers(tmp_path):
    confirm(tmp_path)
    (tmp_path / "mine.yaml").write_text("languages: {en: {ad: Promoted}}")
    mine = ConfirmedMarkers(tmp_path, load_profile("tiktok", tmp_path / "mine.yaml"))
    assert mine.markers("1.0-virtual", "en") == set()
    assert ConfirmedMarkers(tmp_path, load_profile("tiktok")).markers("1.0-virtual", "fr") == set()


def test_an_app_update_is_flagged_and_the_phone_waits_for_a_new_confirmation(tmp_path):
    def update():
        bench.condition.app_version = "2.0"

    bench, state = real(tmp_path, steps=24)
    confirm(state)
    bench.on_hold = lambda hold: confirm(state, version="2.0")
    bench.finish(state=state, phone=after_swipes(3, update))
    changed, waited = read_events(bench.folder.path)
    assert (changed.kind, changed.detail) == ("app_changed", "1.0-virtual to 2.0")
    assert (waited.kind, waited.step) == ("unconfirmed", 20)


def test_a_profile_that_reads_no_captions_stops_the_phone_and_can_be_mended(tmp_path):
    (tmp_path / "stale.yaml").write_text("ids: {caption: renamed}")
    bench, state = real(tmp_path, steps=20)
    with bench.running(state=state, profile=tmp_path / "stale.yaml"):
        bench.pace()
    assert ([hold.kind for hold in bench.holds], len(bench.rows())) == (["unreadable"], 14)
    assert any(row["caption"] for row in bench.finish(state=state))


def test_evidence_is_taken_of_every_step_in_every_arm_before_any_tap(tmp_path):
    bench = Bench(tmp_path, steps=4, arms=["random", "control"], evidence=True)
    rows = bench.finish()
    assert any(row["applied"] for row in rows)
    for row in rows:
        dump = bench.folder.evidence(row["session_id"], row["step"], ".xml").read_text()
        assert row["author"] in dump
        assert 'content-desc="Like" clickable="false" enabled="true" selected="true"' not in dump
    assert_sound(bench)
    bench.folder.evidence("s0002", 1, ".jpg").write_bytes(b"retouched")
    assert verify_run(tmp_path).problems == [
        "s0002, step 1: evidence/s0002/000001.jpg is missing or has been changed"
    ]
