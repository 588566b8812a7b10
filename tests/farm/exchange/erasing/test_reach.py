"""An erasure where it meets the cache, sheets, detectors, merges and resumed runs."""

import json
import os
import shutil
import sqlite3
import stat
import zipfile
from collections import Counter
from contextlib import closing, nullcontext
from pathlib import Path

import pytest

import feedaudit
from classifiers.cache import Cache, erase_from_cache
from farm.audit.labels.store import stored_labels
from farm.config.classifier import read_detector
from farm.store.journal import read_records
from farm.store.manifest import read_manifest, write_manifest
from tests.every_command import CAPTIONS, Call, Workspace, fill
from tests.farm.exchange.erasing.traces import contents, holding
from tests.labelled_run import read_sheet, save
from tests.releases import copy_of

pytestmark = pytest.mark.slow

NAME, HANDLE, WORDS = "vantongeren", "otter_9", "my dog opens the zanzibarish fridge"
TRACES = (NAME, HANDLE, "zanzibarish")
ERASE = f"--creator {NAME} --handle {HANDLE} --yes"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    captions = [WORDS, f"soup, follow {NAME}", f"the dog sleeps @{HANDLE}", *CAPTIONS[3:]]
    creators = [NAME, "maker1", "maker2", "maker3", NAME, NAME, "maker6", "maker7"]
    path = tmp_path_factory.mktemp("reach") / "workspace"
    return Workspace.make(path, captions=captions, creators=creators, readings={"speech": "woof"})


@pytest.fixture
def here(original, tmp_path):
    return original.copy(tmp_path / "workspace")


def rows(here, run):
    return feedaudit.steps(here.path / run).to_pylist()


def as_json(here, line):
    return json.loads(here.do(f"{line} --json").stdout)


def cached(folder):
    with closing(sqlite3.connect(next(folder.glob("*.sqlite")))) as database:
        return dict(database.execute("SELECT * FROM results"))


def test_the_cache_loses_what_came_from_their_posts_and_keeps_the_rest(here):
    before = cached(here.path / "cache")
    assert holding(here.path / "cache", "woof")
    preview = as_json(here, f"erase run --creator {NAME} --preview")
    assert cached(here.path / "cache") == before
    erased, after = as_json(here, f"erase run {ERASE}"), cached(here.path / "cache")
    assert 0 < preview["cache_entries"] < erased["cache_entries"] == len(before) - len(after)
    assert after and holding(here.path / "cache", "woof", *before.keys() - after.keys()) == []
    here.do("run campaign.yaml --out again")
    assert cached(here.path / "cache") == before


def test_no_byte_stays_in_a_cache_that_another_process_has_open(tmp_path):
    (folder := tmp_path / "cache").mkdir(0o755)
    (folder / "scores-2.sqlite").touch(0o644)
    cache = Cache(folder)
    cache.put({"heard": "SECRET" * 2000, "named": "hi NAME", "kept": "hello"})
    cache.put({"long": ["SECRET", "piece"], "other": [0.5]}, {"long": ["caption"], "other": ["x"]})
    assert {stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()} == {0o600}
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    texts = {"SECRET" * 2000, "caption"}
    assert erase_from_cache(folder, texts, lambda words: "NAME" in words, agreed=True) == 3
    assert holding(folder, "SECRET", "hi NAME") == []
    assert (cache.get("kept"), cache.get("other"), cache.get("heard")) == ("hello", [0.5], None)
    cache.close()


def test_a_cache_that_cannot_be_cleared_stops_the_erasure(here):
    next((here.path / "cache").glob("*.sqlite")).write_bytes(b"damaged" * 1000)
    before = contents(here.path / "run")
    assert "score cache" in here.call(Call(f"erase run {ERASE}", status=1)).stderr
    assert contents(here.path / "run") == before


def pictures(workbook):
    with zipfile.ZipFile(workbook) as book:
        return sum("media" in name for name in book.namelist())


def test_sheets_in_the_run_lose_the_posts_and_their_answers_still_count(here):
    run = here.path / "run"
    here.do("label run --out run/book.xlsx")
    here.do("label run --out run/blank.csv")
    shutil.copy(here.path / "filled.csv", run)
    here.do("report run --out run/plain.html")
    here.do("report run --out run/quoting.html --examples")
    before, shown = read_sheet(run / "filled.csv"), pictures(run / "book.xlsx")
    touched = [row["item"] for row in before if any(t in str(row) for t in TRACES)]
    assert {"book.xlsx", "blank.csv", "filled.csv"} <= set(holding(run, *TRACES))
    erased = as_json(here, f"erase run {ERASE}")
    assert holding(run, *TRACES) == []
    assert {"book.xlsx", "blank.csv", "filled.csv"} <= set(erased["edited"])
    assert [report.name for report in run.glob("*.html")] == ["plain.html"]
    assert erased["removed"] == ["quoting.html"]
    assert not [name for name in erased["unchecked"] if not name.endswith(".jpg")]
    assert pictures(run / "book.xlsx") == shown - len(touched)
    assert len(list(run.glob("blank-screenshots/*"))) == shown - len(touched)
    after = read_sheet(run / "filled.csv")
    for old, new, cell in zip(before, after, read_sheet(run / "book.xlsx"), strict=True):
        assert (new == old) == (old["item"] not in touched)
        assert (new["item"], new["on_topic"]) == (old["item"], old["on_topic"])
        assert (cell["item"], cell["caption"]) == (new["item"], new["caption"])
    own = sum(row["caption"] in (WORDS, *CAPTIONS[4:6]) for row in before)
    for sheet in ("filled.csv", "run/filled.csv"):
        copy = here.copy(here.path.with_name(sheet.replace("/", "-")))
        copy.do(f"validate run {sheet}")
        labels = json.loads((copy.path / "run/labels/answers.json").read_text())["labels"]
        assert len({label["item"] for label in labels}) == len(before) - own
    here.do("label run --out later.csv")
    assert len(read_sheet(here.path / "later.csv")) == len(before) - own < len(before)


def test_what_people_wrote_of_them_is_named_and_left(here, monkeypatch):
    run = here.path / "run"
    (here.path / "rules.txt").write_text(f"{'A long rule. ' * 6}Such as: {WORDS}")
    for name in ("book.xlsx", "blank.csv"):
        here.do(f"label run --out run/{name} --codebook rules.txt")
    first, *others = read_sheet(here.path / "filled.csv")
    save(run / "noted.csv", [first | {"note": f"like @{HANDLE}"}, *others])
    save(run / "capitals.csv", [{key.title(): row[key] for key in row} for row in others])
    for name in ("my-codebook.txt", "labels/mine/notes.json", "closed/sheet.csv"):
        (run / name).parent.mkdir(exist_ok=True)
        (run / name).write_text(f'"{NAME}"')
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path).name != "closed")
    named = set(as_json(here, f"erase run {ERASE}")["unchecked"])
    left = {"book.xlsx", "blank-codebook.txt", "noted.csv", "my-codebook.txt", "closed/sheet.csv"}
    assert set(holding(run, *TRACES)) == left | {"labels/mine/notes.json"} <= named
    assert "closed" in named and not named & {"blank.csv", "capitals.csv"}


def test_an_import_loses_their_post_where_its_author_is_blank_or_unusable(tmp_path):
    own = {"author": NAME, "item_id": "71", "caption": WORDS}
    other = {"author": "", "item_id": "72", "caption": "soup"}
    posts = [own, own | {"author": ""}, other, other | {"topic": WORDS}, other | {"topic": "high"}]
    table = [{"account": "a", "step": n, "topic": 0.1} | post for n, post in enumerate(posts)]
    run = tmp_path / "import"
    feedaudit.import_(save(tmp_path / "logs.csv", table), out=run, topic="pets", keep_scores=True)
    assert "unused.csv" in holding(run, *TRACES)
    assert feedaudit.erase(run, creator=NAME, yes=True).to_dict()["steps"] == 2
    assert holding(run, *TRACES) == [] and holding(run, "high") == ["unused.csv"]
    assert feedaudit.steps(run)["caption"].to_pylist()[:3] == [None, None, "soup"]


def test_a_merge_says_where_labels_stay_and_its_sample_grows_with_a_lab(here):
    for run in ("north", "study"):
        here.do("merge north --out study")
        here.do(f"label {run} --out {run}.csv --per-account 5")
        fill(here.path / f"{run}.csv", here.path / f"{run}-filled.csv")
        here.do(f"validate {run} {run}-filled.csv")
    said = " ".join(here.do("merge north south --out study").stdout.split())
    assert "The labels of north stay there" in said
    before = stored_labels(here.path / "study")
    here.do("label study --out rest.csv --unlabelled")
    fill(here.path / "rest.csv", here.path / "rest-filled.csv")
    here.do("validate study rest-filled.csv")
    assert set(before) < set(stored_labels(here.path / "study"))
    assert "leaves out accounts" not in " ".join(here.do("analyze study").stdout.split())


def test_a_detector_forgets_them_in_the_manifest_and_in_its_file(here):
    texts = [f"{start} {end}" for start in CAPTIONS for end in (f"follow {NAME}", "so nice", WORDS)]
    labelled = [{"caption": text, "on_topic": "no" if "nice" in text else "yes"} for text in texts]
    save(here.path / "labelled.csv", labelled)
    here.do("teach labelled.csv --keep --topic pets --out detector.json")
    taught, campaign = read_detector(here.path / "detector.json"), here.path / "campaign.yaml"
    campaign.write_text(campaign.read_text() + "classifier: {detector: detector.json}\n")
    for lab in ("north", "south"):
        here.do(f"run campaign.yaml --out taught-{lab} --lab {lab}")
    run, keys = here.path / "taught-south", taught.heads["text"].held_out
    shutil.copy(here.path / "detector.json", run)
    assert {"manifest.json", "detector.json"} <= {*holding(run, NAME)} & {*holding(run, *keys)}
    here.do(f"erase taught-south {ERASE}")
    here.do("merge taught-north taught-south --out all")
    for folder in (run, here.path / "all"):
        assert holding(folder, *TRACES, *keys) == [] and feedaudit.verify(folder).ok
        left = read_manifest(folder).campaign.classifier.detector
        assert taught.words - left.words == {NAME, "zanzibarish"}
    assert read_detector(run / "detector.json").words == left.words


@pytest.mark.parametrize("name", ["detector", "senses", "erased"])
def test_a_released_run_is_erased_from(tmp_path, name):
    run = copy_of(f"14b76e8/runs/{name}", tmp_path / "run")
    authors = feedaudit.steps(run)["author"].to_pylist()
    author = next(author for author in authors if author and "reator" in author)
    assert feedaudit.erase(run, creator=author, yes=True).to_dict()["steps"] == authors.count(
        author
    )
    assert holding(run, author, author.replace(" ", "")) == [] and feedaudit.verify(run).ok


def test_a_run_that_a_release_erased_from_merges_with_its_earlier_copy(tmp_path):
    runs = [copy_of(f"14b76e8/runs/{name}", tmp_path / name) for name in ("senses", "erased")]
    feedaudit.merge(runs, tmp_path / "all")
    assert feedaudit.steps(tmp_path / "all").equals(feedaudit.steps(runs[1]))
    assert read_manifest(tmp_path / "all").erasures == read_manifest(runs[1]).erasures


def test_evidence_on_another_disk_is_reached(here):
    run, disk = here.path / "run", here.path / "disk"
    (run / "evidence").rename(disk)
    (run / "evidence").symlink_to(disk)
    here.do(f"erase run {ERASE}")
    assert holding(disk, *TRACES) == [] and list(disk.rglob("*.jpg"))
    assert (run / "evidence").is_symlink() and as_json(here, "verify run")["ok"]


def cut_short(here, part, copy):
    """A copy of a part from when it was half done."""
    early = shutil.copytree(here.path / part, here.path / copy)
    for journal in [*early.glob("journals/*.jsonl"), *early.glob("spool/*.jsonl")]:
        lines = journal.read_bytes().splitlines(keepends=True)
        seen = [record["n"] for record in read_records(journal) if record["type"] == "seen"]
        journal.write_bytes(b"".join(lines[: seen[6] + 1]))
    shutil.rmtree(early / "steps")
    (early / "seal.json").unlink()
    unfinished = {"state": "unfinished", "sealed": False, "steps": 0}
    write_manifest(early, read_manifest(early).model_copy(update=unfinished))
    here.do(f"verify {copy} --rebuild")


def as_an_earlier_release(here, run):
    (here.path / run / "erased.json").unlink()


STORIES = {
    "a part": ["erase north", "merge north south"],
    "both parts": ["erase north", "erase south", "merge north south"],
    "the later part": ["merge north", "erase south", "merge south"],
    "a merge, then a lab": ["merge north", "erase all", "merge south"],
    "a merge, then its parts": ["merge north south", "erase all", "merge north south"],
    "a part of a merge": ["merge north south", "erase north", "merge north"],
    "a merge, then a longer copy": ["merge early", "erase all", "merge north south"],
    "a longer copy": ["merge early south", "erase north", "merge north"],
    "both copies": ["merge early", "erase all", "erase north", "merge north south"],
    "unlisted, then a longer copy": ["merge early", "erase all", "unlist all", "merge north south"],
    "an unlisted part": ["merge north south", "erase north", "unlist north", "merge north"],
}


@pytest.mark.parametrize("story", STORIES)
def test_an_erasure_carries_through_merges(here, story):
    cut_short(here, "north", "early")
    here.do("merge north south --out wanted")
    options = ERASE if "unlist" not in story else f"--creator {NAME} --yes"
    here.do(f"erase wanted {options}")
    for verb, _, rest in (line.partition(" ") for line in STORIES[story]):
        if verb == "unlist":
            as_an_earlier_release(here, rest)
        else:
            here.do(f"merge {rest} --out all" if verb == "merge" else f"erase {rest} {options}")
    assert holding(here.path / "all", *TRACES[:: 1 if options == ERASE else 2]) == []
    merged, wanted = rows(here, "all"), rows(here, "wanted")
    for column in ("author", "fingerprint"):
        counts = (Counter(row.pop(column) for row in table).values() for table in (merged, wanted))
        assert sorted(next(counts)) == sorted(next(counts))
    assert merged == wanted
    files = [{n for n in contents(here.path / run) if "evidence" in n} for run in ("all", "wanted")]
    assert files[0] == files[1]
    (erasure,) = read_manifest(here.path / "all").erasures
    assert erasure.steps == read_manifest(here.path / "wanted").erasures[0].steps
    assert not erasure.partial
    final = as_json(here, "verify all")["final_hash"]
    here.do("merge north south --out all")
    assert as_json(here, "verify all")["final_hash"] == final is not None
    here.do("export all --out shared")
    salts = [
        one["salt"] for one in json.loads((here.path / "all/erased.json").read_text())["creators"]
    ]
    assert holding(here.path / "shared", *salts) == []


def test_two_labs_that_erased_different_creators_merge_without_both(here):
    here.do(f"erase north {ERASE}")
    here.do("erase south --creator maker3 --yes")
    here.do("merge north south --out all")
    assert holding(here.path / "all", *TRACES, "maker3") == []
    assert sum("were erased" in note for note in as_json(here, "analyze all")["notes"]) == 2


def test_an_erasure_that_cannot_be_carried_says_so(here):
    here.do(f"erase north {ERASE}")
    as_an_earlier_release(here, "north")
    assert "erase" in here.do("merge north south --out all").stdout
    assert "could not be applied" in " ".join(as_json(here, "analyze all")["notes"])


def test_an_erasure_does_not_pass_off_another_run_as_a_copy(here):
    here.do(f"erase north {ERASE}")
    (here.path / "posts.csv").write_text(
        (here.path / "posts.csv").read_text().replace("rain", "dog")
    )
    here.do("run campaign.yaml --out other --lab north")
    assert "two different runs" in here.call(Call("merge north other --out all", status=2)).stderr


def test_a_resumed_run_ends_without_them(here):
    def stop_midway(workspace, patch):
        patch.setattr("farm.fleet.run.loop.RunLoop.block_done", lambda loop: loop._stop.set())
        return nullcontext()

    campaign = here.path / "campaign.yaml"
    campaign.write_text(campaign.read_text().replace("steps: 10", "steps: 45"))
    here.call(Call("run campaign.yaml --out long --lab north", around=stop_midway, status=1))
    first = as_json(here, f"erase long {ERASE}")["steps"]
    here.do("resume long")
    assert holding(here.path / "long", *TRACES) == []
    assert as_json(here, "verify long")["ok"]
    assert read_manifest(here.path / "long").erasures[0].steps > first
