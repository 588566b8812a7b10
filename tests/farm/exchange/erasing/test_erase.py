import json
import shutil
from collections import Counter

import pytest

import feedaudit
from farm.store.folder import RunFolder
from farm.store.manifest import read_manifest
from farm.store.parts import read_steps
from farm.store.rebuild import finish_run
from farm.virtual import VirtualPost
from farm.virtual.catalogue import handle
from tests.bench import Bench, assert_sound
from tests.farm.exchange.erasing.traces import contents, holding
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


@pytest.mark.slow
def test_nothing_of_the_creator_is_left_and_all_else_is(run):
    before, findings = read_steps(RunFolder(run)).to_pylist(), as_json("analyze", run)
    own = [row for row in before if row["author"] == NAME]
    traces = (NAME, HANDLE, WORDS[:20], ID, own[0]["fingerprint"])
    assert {name.partition("/")[0] for name in holding(run, *traces)} >= {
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


def test_a_preview_shows_examples_and_cannot_be_taken_for_an_erasure(run, original):
    preview = as_json("erase", run, "--creator", NAME, "--preview")
    assert preview["erased"] is False and preview["steps"] and preview["mentions"]
    assert WORDS in preview["examples"]["steps"] and HANDLE in preview["examples"]["mentions"][0]
    assert json.loads(command("erase", run, "--creator", NAME, "--json", status=2)) == preview
    assert WORDS in command("erase", run, "--creator", NAME, status=2)
    with pytest.raises(feedaudit.InputError, match="Nothing was changed"):
        feedaudit.erase(run, creator=NAME)
    assert contents(run) == contents(original)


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


def test_a_doubtful_word_is_shown_and_can_be_erased_later(tmp_path):
    posts = [("Dog", WORDS), ("Al", "my dog, @Dog"), ("Bo", "with @Cat")]
    rows = [
        {"account": "a", "step": step, "author": author, "caption": caption, "topic": 0.9}
        for step, (author, caption) in enumerate(posts)
    ]
    run = tmp_path / "run"
    command("import", save(tmp_path / "log.csv", rows), "--out", run, "--keep-scores")
    erased = as_json("erase", run, "--creator", "Dog", "--yes")
    assert (erased["doubtful"], erased["examples"]["doubtful"]) == (1, ["my dog, @Dog"])
    before = contents(run)
    assert "erased already" in command("erase", run, "--creator", "Dog", "--yes")
    assert contents(run) == before
    command("erase", run, "--creator", "Dog", "--bare-name", "--yes")
    command("erase", run, "--creator", "Cat", "--yes")
    captions = read_steps(RunFolder(run))["caption"].to_pylist()
    assert captions == [None, "my [erased], @[erased]", "with @[erased]"]
    assert [erasure.steps for erasure in read_manifest(run).erasures] == [1, 0]


def test_a_folder_cannot_make_us_remove_a_file_outside_it(run):
    (outside := run.with_name("outside")).write_text("kept")
    (run / ".staged/new").mkdir(parents=True)
    (run / ".staged/remove.json").write_text(json.dumps({"format": 1, "remove": ["../outside"]}))
    assert "outside the run" in command("analyze", run, status=2)
    assert outside.exists()
