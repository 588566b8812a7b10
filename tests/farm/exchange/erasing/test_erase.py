import json
import shutil
from collections import Counter
from itertools import count
from pathlib import Path
from unittest.mock import patch

import pyarrow.parquet as pq
import pytest

from farm.exchange.erasing.creator import Creator
from farm.exchange.erasing.erase import erase_creator
from farm.store.folder import RunFolder
from farm.store.manifest import read_manifest
from farm.store.parts import read_steps
from farm.store.rebuild import finish_run
from farm.virtual import VirtualPost
from farm.virtual.catalogue import handle
from tests.bench import Bench, assert_sound
from tests.labelled_run import as_json, command, save

ID, WORDS = "7000000000000000001", "my dog has learnt to open the fridge"
HANDLE = handle(VirtualPost(ID, "", "", "", "video", 1, None))
NAME = HANDLE.replace("creator", "Creator ")
POSTS = f"""\
item_id,caption,category
{ID},{WORDS},pets
7000000000000000002,soup for @{HANDLE} #{HANDLE}fans,food
7000000000000000003,the cat sleeps,pets
7000000000000000004,a long walk,travel
7000000000000000005,fresh bread,food
7000000000000000006,rain again,weather
"""


def new_bench(place, **keys):
    (place / "posts.csv").write_text(POSTS)
    usual = {"arms": ["threshold", "control"], "posts": place / "posts.csv", "media": "link"}
    return Bench(place / "run", **usual | keys)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    bench = new_bench(tmp_path_factory.mktemp("erase"), steps=16, evidence=True)
    bench.finish()
    finish_run(bench.folder, read_manifest(bench.folder.path))
    (bench.folder.path / "errors.log").write_text(f"ValueError: {WORDS[:20]}")
    command("label", bench.folder.path, "--out", bench.folder.path / "sheet.csv")
    return bench.folder.path


@pytest.fixture
def run(original, tmp_path):
    return shutil.copytree(original, tmp_path / "run")


def contents(run):
    return {
        path.relative_to(run): str(pq.read_table(path).to_pylist()).encode()
        if path.suffix == ".parquet"
        else path.read_bytes()
        for path in run.rglob("*")
        if path.is_file() and not path.name.endswith(".lock")
    }


def holding(run, *texts):
    found = contents(run).items()
    return [path for path, held in found if any(t.lower().encode() in held.lower() for t in texts)]


@pytest.mark.slow
def test_nothing_of_the_creator_is_left_and_all_else_is(run):
    before, findings = read_steps(RunFolder(run)).to_pylist(), as_json("analyze", run)
    own = [row for row in before if row["author"] == NAME]
    traces = (NAME, HANDLE, WORDS[:20], ID, own[0]["fingerprint"])
    assert {path.parts[0] for path in holding(run, *traces)} >= {
        *("steps", "journals", "spool", "evidence", "virtual", "errors.log", "sheet.csv")
    }
    sheet_pictures = len(list(run.glob("sheet-screenshots/*")))
    erased = as_json("erase", run, "--creator", f" @{NAME.upper()}", "--yes")
    assert holding(run, *traces) == []
    assert erased["steps"] == len(own) and erased["mentions"]
    others = {f"sheet-screenshots/{path.name}" for path in run.glob("sheet-screenshots/*")}
    assert set(erased["unchecked"]) == others and len(others) < sheet_pictures
    assert as_json("verify", run)["final_hash"] == erased["final_hash"] != findings["final_hash"]
    after, again = read_steps(RunFolder(run)).to_pylist(), as_json("analyze", run)
    for old, new in zip(before, after, strict=True):
        assert (old["topic"], old["action"]) == (new["topic"], new["action"])
        shot = RunFolder(run).evidence(old["session_id"], old["step"], ".jpg")
        if HANDLE in str(old):
            assert not shot.exists()
        else:
            assert old == new
    assert list(run.glob("evidence/*/*.jpg"))
    for column in ("author", "fingerprint"):
        then, now = (Counter(row[column] for row in rows) for rows in (before, after))
        assert sorted(then.values()) == sorted(now.values())
    assert again["integrity"] == "verified" and not again["exploratory"]
    assert again["comparisons"][0]["verdicts"] == findings["comparisons"][0]["verdicts"]
    notes = " ".join(again["notes"])
    assert findings["final_hash"] in notes and f"erased from {len(own)} steps" in notes


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["nobody", "--yes"], "no step has the creator"),
        ([HANDLE, "--yes"], f"Did you mean '{NAME}'"),
        ([" @", "--yes"], "empty"),
        ([NAME], "--yes"),
    ],
)
def test_a_refusal_changes_nothing(run, original, flags, message):
    assert message in command("erase", run, "--creator", *flags, status=2)
    assert contents(run) == contents(original)


@pytest.mark.parametrize("method", ["write_bytes", "replace", "unlink"])
@pytest.mark.slow
def test_a_kill_at_any_point_leaves_the_old_run_or_the_new(original, tmp_path, method):
    real, before = getattr(Path, method), contents(original)
    for point in count(0, 1 if method == "rename" else 7):
        run, calls = shutil.copytree(original, tmp_path / f"run{point}"), count()
        killed = run.with_name(f"killed{point}")

        def stopping(*arguments, run=run, killed=killed, point=point, calls=calls, **keys):
            # A copy is what a kill leaves: nothing that cleans up has run in it.
            if next(calls) == point:
                shutil.copytree(run, killed)
                raise KeyboardInterrupt
            return real(*arguments, **keys)

        try:
            with patch.object(Path, method, stopping):
                erase_creator(run, NAME, agreed=True)
        except KeyboardInterrupt:
            pass
        else:
            break
        assert as_json("verify", killed)["ok"]
        if read_manifest(killed).erasures:
            assert holding(killed, NAME, WORDS) == []
        else:
            assert before.items() <= contents(killed).items()
    assert point


def test_an_unfinished_run_goes_on_after_it(tmp_path):
    bench = new_bench(tmp_path, steps=30, arms=["control"])
    with bench.running():
        bench.block_done = lambda: bench.stop.set()
        bench.pace()
    del bench.block_done
    command("erase", bench.folder.path, "--creator", NAME, "--yes")
    assert holding(bench.folder.path, WORDS) == []
    bench.manifest = read_manifest(bench.folder.path).model_copy(update={"sealed": False})
    bench.finish()
    assert_sound(bench)


def test_an_import_is_erased_too(tmp_path):
    rows = [
        {"account": "a", "step": step, "author": author, "caption": caption, "topic": 0.9}
        for step, (author, caption) in enumerate([("Jo Real", WORDS), ("Al", "hi @jo.real")])
    ]
    run = tmp_path / "run"
    command("import", save(tmp_path / "log.csv", rows), "--out", run, "--keep-scores")
    command("erase", run, "--creator", "jo real", "--yes")
    assert read_steps(RunFolder(run))["caption"].to_pylist() == [None, "hi @[erased]"]
    assert holding(run, "Jo Real", WORDS) == []


def test_a_folder_cannot_make_us_remove_a_file_outside_it(run):
    (outside := run.with_name("outside")).write_text("kept")
    (run / ".staged/new").mkdir(parents=True)
    (run / ".staged/remove.json").write_text(json.dumps({"format": 1, "remove": ["../outside"]}))
    assert "outside the run" in command("analyze", run, status=2)
    assert outside.exists()


@pytest.mark.parametrize(
    ("name", "text", "masked"),
    [
        ("Al", "Al always #al", "[erased] always #[erased]"),
        ("user12", "@user12 @user123", "@[erased] @user123"),
        ("Zoë 🌸", "by ZOË 🌸 and #zoë", "by [erased] and #[erased]"),
        ("🌸🌸", "a 🌸🌸 b", "a [erased] b"),
        ("小明", "我是小明啊", "我是[erased]啊"),
    ],
)
def test_a_name_is_masked_however_it_is_written_and_nothing_else_is(name, text, masked):
    assert Creator([{"author": name}]).masked(text) == masked


def test_a_handle_is_learnt_from_the_creators_own_sound():
    creator = Creator([{"author": "Jo Real", "sound": "original sound - sea_otter by Jo Real"}])
    assert creator.masked("with @sea_otter") == "with @[erased]"


def test_a_posts_readings_go_and_anothers_embedding_stays_whole():
    readings = {"picture_embedding": "AA/jo+AA", "screen_text": "by Jo"}
    creator, record = Creator([{"author": "Jo"}]), {"topic": 0.9, "readings": readings}
    assert creator.without(record, own=True) == {"topic": 0.9, "readings": {}}
    kept = creator.without(record, own=False)["readings"]
    assert kept == readings | {"screen_text": "by [erased]"}
