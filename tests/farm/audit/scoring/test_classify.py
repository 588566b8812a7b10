import csv
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from farm.audit.scoring.classify import Selection, read_inputs, write_result
from tests.classifiers.test_pictures import enormous, film, saved, sign
from tests.command import ROOT, SMALL_TEXT_MODEL, as_json, feedaudit


@pytest.mark.heavy
def test_a_table_and_a_folder_of_media_are_scored_in_order_and_failures_stay_alone(tmp_path):
    (tmp_path / "posts.csv").write_bytes(
        b"id;Caption;topic\n7531632193141299256;#puppytraining #fyp;yes\n2;...;no\n"
        + b"3;caf\xc3 \xff;no\n"
        + "4;=I hate this awful traffic jam so much 😡;no\n".encode()
    )
    (tmp_path / "media").mkdir()
    shutil.copy(ROOT / "farm/virtual/clips/04.ogg", tmp_path / "media/cake.OGG")
    (tmp_path / "media/broken.mp4").write_text("not a video")
    (tmp_path / "media/notes.txt").write_text("not media")
    with (tmp_path / "media/huge.mp4").open("wb") as file:
        file.truncate(5 * 2**30)
    summary = as_json(
        *("classify", "posts.csv", "media", "--topic", "pets", "--out", "new/scores.csv"),
        *("--text-model", SMALL_TEXT_MODEL, "--speech-model", "tiny"),
        *("--dimension", "baking=This text is about cake."),
        cwd=tmp_path,
    )
    assert [summary[key] for key in ("rows", "scored", "empty", "failed")] == [7, 3, 1, 3]
    with (tmp_path / "new/scores.csv").open(encoding="utf-8", newline="") as file:
        puppy, dots, damaged, traffic, broken, cake, huge = csv.DictReader(file)
    assert (puppy["id"], puppy["input_topic"]) == ("7531632193141299256", "yes")
    assert float(puppy["topic"]) > 0.5 > float(traffic["topic"])
    assert float(traffic["sentiment"]) > 0.5
    assert (traffic["language"], traffic["scored_by"]) == ("en", SMALL_TEXT_MODEL)
    assert traffic["Caption"].startswith("'=I hate")
    assert dots["topic"] == dots["error"] == damaged["topic"] == broken["topic"] == ""
    assert damaged["error"] == "line 4 is not valid text"
    assert "cannot be decoded" in broken["error"]
    assert "larger than the limit" in huge["error"]
    assert "cake" in cake["transcript"]
    assert float(cake["baking"]) > 0.5 > float(traffic["baking"])


def test_tables_of_different_shapes_are_joined_and_parquet_keeps_text_exactly(tmp_path):
    (tmp_path / "a.csv").write_text('id,title,Speech\nx,@sam hi,"two\nlines"\n')
    pq.write_table(
        pa.table({"id": [2], "title": ["x" * 100_001], "speech": [None]}), tmp_path / "b.pq"
    )
    columns, entries = read_inputs(
        [tmp_path / "a.csv", tmp_path / "b.pq"], Selection(columns=["Title", "speech"])
    )
    assert [entry.text for entry in entries] == ["@sam hi two\nlines", None]
    assert "over 100000 characters" in entries[1].error
    write_result(tmp_path / "out.parquet", columns, {"topic": pa.array([0.5, None])})
    first, second = pq.read_table(tmp_path / "out.parquet").to_pylist()
    assert (first["title"], first["topic"], second["id"]) == ("@sam hi", 0.5, "2")


def test_an_enormous_or_undecodable_cell_fails_alone(tmp_path):
    (tmp_path / "a.csv").write_text(f"caption\n{'word ' * 60_000}\nwas \ufffd already\n", "utf-8")
    pq.write_table(pa.table({"caption": [b"\xff\xfe", "süß".encode()]}), tmp_path / "b.parquet")
    _, entries = read_inputs(
        [tmp_path / "a.csv", tmp_path / "b.parquet"], Selection(columns=["caption"])
    )
    assert [entry.text for entry in entries] == [None, "was \ufffd already", None, "süß"]
    assert entries[2].error == "row 1 is not valid text"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((), "no column caption. Its columns are: text"),
        (("--mode", "fsat"), "--mode: unknown mode"),
    ],
)
def test_bad_input_is_named_before_a_model_is_loaded(tmp_path, flags, message):
    (tmp_path / "a.csv").write_text("text\nhi\n")
    done = feedaudit("classify", "a.csv", "--out", "b.csv", *flags, cwd=tmp_path, status=2)
    assert message in done.stderr
    assert "models" not in done.stderr


@pytest.mark.heavy
def test_pictures_videos_and_their_words_are_scored_and_a_bad_one_fails_alone(tmp_path):
    (tmp_path / "in/files").mkdir(parents=True)
    files = {
        "sign.png": saved(sign("Easy pasta\nrecipe")),
        "film.mp4": film([sign("Easy pasta\nrecipe")] * 3),
        "black.jpg": saved(sign("", ground="black"), "JPEG"),
        "broken.jpg": b"no picture",
        "huge.png": enormous(),
    }
    for name, data in files.items():
        (tmp_path / "in/files" / name).write_bytes(data)
    rows = [f",files\\{name}" for name in (*files, "absent.png")]
    (tmp_path / "in/t.csv").write_text("\n".join(["caption,Cover", *rows, "my new car,"]))
    summary = as_json(
        *("classify", "in/t.csv", "--picture-column", "cover", "--screen-text", "--out", "s.csv"),
        *("--topic", "cooking", "--mode", "similarity", "--sentiment", "none"),
        cwd=tmp_path,
    )
    assert [summary[key] for key in ("scored", "empty", "failed", "pictures")] == [3, 1, 3, 2]
    with (tmp_path / "s.csv").open(encoding="utf-8", newline="") as file:
        still, video, black, *failed, car = csv.DictReader(file)
    for row in (still, video):
        assert row["screen_text"] == "Easy pasta recipe" and float(row["topic"]) > 0.5
    assert black["topic"] == black["error"] == "" and float(car["topic"]) < 0.5
    assert all(row["error"] and not row["topic"] for row in failed)
