"""Posts' frames in a session: what is taken, when it counts, and what a slow model costs."""

import io
import json
import threading
import time
from concurrent.futures import Future

import pyarrow.parquet as pq
import pytest
from PIL import Image

import feedaudit
from classifiers import MediaError
from classifiers.recipe import Scores
from farm.device.phones.adb import PhoneError
from farm.device.phones.driver import Phone
from farm.device.session import stepper
from farm.device.session.clock import VirtualClock
from farm.exchange.export.dataset import export_run
from farm.store.manifest import Exported
from tests.bench import Bench, KeywordModels, answered, assert_sound

ALL = ["caption", "picture", "screen_text"]


def mean_red(frame):
    return Image.open(io.BytesIO(frame)).resize((1, 1), Image.Resampling.BOX).getpixel((0, 0))[0]


class Seeing(KeywordModels):
    """A red picture is on topic, whatever the caption says."""

    def __init__(self):
        self.frames = []

    def read(self, sense, media):
        self.frames.append(media)
        return answered(str(mean_red(media)) if sense == "picture" else "ask @somebody")

    def score(self, post, *, urgent):
        if post.picture:
            return answered(Scores(0.95 if int(post.picture) > 128 else 0.05, 0.5))
        return super().score(post, urgent=urgent)


class Stuck(Seeing):
    """Reads no frame until it is told to."""

    def __init__(self):
        super().__init__()
        self.free = threading.Event()

    def read(self, sense, media):
        self.free.wait(20)
        return super().read(sense, media)


class Hurried(VirtualClock):
    """Like the wall clock, it will not wait for the models, but a look takes next to no time."""

    waiting = (None, 0)

    def patience(self, deadline):
        if self.waiting[0] != deadline:
            self.waiting = deadline, time.monotonic() + 0.01
        return max(self.waiting[1] - time.monotonic(), 0)


@pytest.fixture(scope="module")
def catalogue(tmp_path_factory):
    folder = tmp_path_factory.mktemp("catalogue")
    for name in ("red", "blue"):
        picture = Image.new("RGB", (90, 180), name)
        picture.paste("grey", (20, 60, 40, 80))
        picture.save(folder / f"{name}.png")
    Image.new("RGB", (90, 180)).save(folder / "black.png")
    (folder / "corrupt.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(99))
    rows = ["1,,a,red.png", "2,plain,a,red.png", "3,a dog,a,blue.png", "4,black dog,a,black.png"]
    rows += ["5,corrupt dog,a,corrupt.png", "6,no picture,a,"]
    (folder / "all.csv").write_text("\n".join(["item_id,caption,category,picture", *rows]))
    (folder / "red.csv").write_text("\n".join(["item_id,caption,category,picture", *rows[:2]]))
    return folder


def posts(rows):
    return [row for row in rows if row["kind"] == "video"]


def on_disk(bench):
    return list(bench.folder.path.rglob("*.jpg"))


@pytest.fixture(scope="module")
def seen(catalogue, tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("run"), steps=20, posts=catalogue / "all.csv", senses=ALL)
    return bench, posts(bench.finish(models=Seeing()))


def test_the_final_score_uses_the_frame_and_a_bad_frame_is_missing(seen):
    bench, rows = seen
    blank = "the frame is black or blank"
    assert {(r["caption"], r["topic"], r["decision_topic"], r["picture_error"]) for r in rows} == {
        (None, 0.95, None, None),
        ("plain", 0.95, 0.1, None),
        ("a dog", 0.05, 0.9, None),
        ("black dog", 0.9, 0.9, blank),
        ("corrupt dog", 0.9, 0.9, blank),
        ("no picture", 0.1, 0.1, blank),
    }
    assert all((row["picture_embedding"] is None) == bool(row["picture_error"]) for row in rows)
    assert not on_disk(bench)
    assert_sound(bench)


def test_a_new_topic_is_scored_from_what_the_run_stored(seen, monkeypatch):
    def score_texts(posts, *, classifier, **_):
        modes.append((classifier.mode, classifier.sentiment))
        assert {tuple(post.readings) for post in posts} == {(), ("picture", "screen_text")}
        return [Scores(float(int(post.picture or 0) > 128)) for post in posts]

    (bench, rows), modes = seen, []
    monkeypatch.setattr("farm.audit.scoring.models.score_texts", score_texts)
    result = feedaudit.analyze(bench.folder.path, topic="red things", window=(0, 19)).to_dict()
    red = sum(row["caption"] in (None, "plain") for row in rows)
    assert result["arms"]["qlearning"]["rate"] == pytest.approx(red / len(rows))
    unread = sum(bool(row["picture_error"]) for row in rows) / len(rows)
    assert f"without the sense picture: {unread:.1%}. " in str(result["notes"])
    feedaudit.analyze(bench.folder.path, topic="red things", topic_mode="exact")
    assert modes == [("similarity", "none"), ("exact", "none")]


@pytest.mark.parametrize(
    ("identities", "text", "kept"), [(False, True, False), (True, False, False), (True, True, True)]
)
def test_an_export_holds_readings_only_with_identities(seen, tmp_path, identities, text, kept):
    export_run(seen[0].folder.path, tmp_path / "out", Exported(identities=identities, text=text))
    steps = pq.read_table(tmp_path / "out" / "steps.parquet")
    assert [any(steps[c].to_pylist()) for c in ("picture_embedding", "screen_text")] == [kept] * 2


@pytest.mark.parametrize("app", ["tiktok", "youtube"])
def test_a_frame_shows_neither_the_caption_nor_an_earlier_like(catalogue, tmp_path, app):
    arms = {"liker": {"policy": "threshold"}, "control": {"policy": "control"}}
    keys = {"senses": ALL[:2], "wait_for": ALL[1:2], "app": app}
    bench, models = (
        Bench(tmp_path, steps=5, arms=arms, posts=catalogue / "red.csv", **keys),
        Seeing(),
    )
    rows = posts(bench.finish(models=models))
    assert {(row["decision_topic"], row["decision_senses"]) for row in rows} == {
        (0.95, "caption+picture")
    }
    assert "like" in {row["applied"] for row in rows}
    assert len(models.frames) == len(rows)
    assert len(set(models.frames)) == 1


def test_a_failed_screenshot_or_model_costs_only_that_reading(catalogue, tmp_path):
    class Flaky(Phone):
        taken = 0

        def screenshot(self, within_s):
            self.taken += 1
            if self.taken == 2:
                raise PhoneError("no screenshot")
            return b"\xff\xd8 cut off" if self.taken == 3 else super().screenshot()

    class Illiterate(Seeing):
        def read(self, sense, media):
            failed = Future()
            failed.set_exception(MediaError("unreadable"))
            return super().read(sense, media) if sense == "picture" else failed

    bench = Bench(tmp_path, steps=10, posts=catalogue / "red.csv", senses=ALL)
    rows = sorted(posts(bench.finish(models=Illiterate(), phone=Flaky)), key=lambda r: r["step"])
    assert [(row["picture_error"], row["screen_text_error"]) for row in rows[:4]] == [
        (None, "unreadable"),
        ("the screenshot failed",) * 2,
        ("the screenshot cannot be decoded",) * 2,
        (None, "unreadable"),
    ]
    assert rows[0]["topic"] == rows[3]["topic"] == 0.95


def test_stuck_frames_hold_up_no_step_and_their_backlog_is_bounded_and_resumed(
    catalogue, tmp_path, monkeypatch
):
    monkeypatch.setattr(stepper, "MOST_FRAMES", 6)
    keys = {"senses": ALL, "wait_for": ["picture", "screen_text"]}
    bench, models = Bench(tmp_path, steps=24, posts=catalogue / "red.csv", **keys), Stuck()

    def stop_at_the_last_step(session_id, state, *, busy):
        if state.steps == 24:
            bench.stop.set()

    bench.state_changed = stop_at_the_last_step
    with bench.running(models=models, clock=Hurried):
        bench.pace()
    models.free.set()
    assert (len(on_disk(bench)), bench.waits, bench.problems) == (6, [], {})
    del bench.state_changed
    (leftover := bench.folder.captured("s0001", 23, ".jpg")).write_bytes(b"scored before a crash")

    rows = posts(bench.finish(models=Seeing(), clock=Hurried))
    assert not any(row["late"] for row in rows)
    assert {row["decision_senses"] for row in rows} == {"caption"}
    assert sum(row["topic"] == 0.95 for row in rows) == 6
    assert {row["picture_error"] for row in rows} == {
        None,
        "too many frames were waiting for the models",
    }
    assert not on_disk(bench) and not leftover.exists()
    assert_sound(bench)


def test_the_kept_screenshot_is_the_one_that_was_scored(catalogue, tmp_path):
    bench = Bench(tmp_path, steps=3, posts=catalogue / "red.csv", senses=ALL, evidence=True)
    with bench.running(models=Seeing()):
        bench.pace()
        assert bench.lab.calls(bench.serial)["takeScreenshot"] == 3
    assert len(on_disk(bench)) == 3
    assert json.dumps(bench.records()).count('"picture_embedding"') == len(posts(bench.rows()))
