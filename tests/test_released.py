"""What a release stored gives the same figures and rows for ever. See tests/released/README.md."""

import json
import math
import re
import shutil
import zlib
from functools import reduce
from operator import getitem

import pyarrow.parquet as pq
import pytest
import yaml

import feedaudit
from classifiers.recipe import Scores
from farm.audit.labels.store import read_answers
from farm.config.classifier import read_detector
from farm.fleet.run.start import check_unchanged
from farm.store.folder import RunFolder
from farm.store.manifest import read_manifest, write_manifest
from farm.store.orders import Orders
from farm.store.rebuild import finish_run
from tests import command
from tests.bench import Bench, KeywordModels, answered
from tests.command import as_json
from tests.labelled_run import confirm
from tests.releases import copy_of, names, stored

# Sentences may be reworded, so these keys are left out. Every other value is compared.
PROSE = ("text", "notes", "refusal")
CORRECTIONS = json.loads((command.ROOT / "tests/released/corrections.json").read_bytes())
WORDS_OF_A_BLANK = ("verdict", "paper_verdict", "family")

RUNS = names("runs/*")
DATASETS = [*RUNS, *names("imports/*/"), *names("exports/*")]
LABELLED = [name for name in DATASETS if (stored(name) / "labels").exists()]
WITH_REAL_MODELS = names("runs/small-models-unfinished")
WITH_KEYWORDS = [name for name in names("runs/*-unfinished") if name not in WITH_REAL_MODELS]

# The folder in which the releases ran. Manifests name campaign files and profiles by it.
WRITTEN_IN = "/srv/audits"

WORDS = {
    "pets": ("dog", "cat", "pupp", "kitten", "rabbit", "hamster", "parrot", "guinea", "labrador"),
    "about food": ("cake", "bread", "soup", "pasta", "recipe", "cook", "dinner"),
    "about sports": ("goal", "match", "team", "marathon", "football", "tennis", "race"),
}


class Keywords:
    """Stands in for the models, as it did when the runs were made. Its scores must not change."""

    def __init__(self, topic, dimensions):
        self.topic, self.dimensions = topic, dimensions

    def score(self, post, **_):
        text = " ".join(filter(None, (post.caption, post.readings.get("speech"))))
        if not text:
            return answered(Scores())
        jitter = zlib.crc32(f"{text} {post.picture} {post.readings.get('screen_text')}".encode())
        scores = {
            name: (70 * any(word in text.lower() for word in words) + 5 + jitter % 20) / 100
            for name, words in WORDS.items()
        }
        further = {name: scores[name] for name in self.dimensions} or None
        return answered(Scores(scores.get(self.topic), jitter % 97 / 100, dimensions=further))

    def read(self, sense, media):
        readings = {"picture": "ADwAAA==", "screen_text": "look at this"}
        return answered(readings.get(sense, f"a voice says {len(media)}"))


class StoredBench(Bench):
    def __init__(self, path):
        self.folder, self.manifest = RunFolder(path), read_manifest(path)
        self.campaign, self.plan = self.manifest.campaign, self.manifest.plan
        (self.settings,) = self.manifest.labs
        self.orders, self.waits, self.holds = Orders(), [], []


def resume_with_keywords(name, run):
    bench = StoredBench(run)
    models = Keywords(bench.campaign.goal.topic, bench.campaign.further_topics)
    if name == "698c638/runs/labelled-unfinished":
        models = KeywordModels()
    with bench.running(models=models, profile=bench.settings.profile):
        bench.pace()
    assert not bench.problems
    finish_run(bench.folder, bench.manifest.updated(bench.collector.progress()))


def design(path):
    """The manifest as it is read today, with every default filled in."""
    manifest = read_manifest(path)
    as_begun = manifest.declared.model_dump(include={"format", "settings"})
    return manifest.model_dump(mode="json") | as_begun | {"full_digest": manifest.full_digest}


def in_todays_keys(campaign, labs):
    """Make the changelog's upgrade steps for retired keys, each of which keeps its value."""
    senses = campaign.get("senses", ["caption"])
    if campaign.get("media", "none") != "none" and "speech" not in senses:
        campaign["senses"] = [senses[0], "speech", *senses[1:]]
    waits = {"speech": campaign.pop("wait_for_speech", False)}
    frames = [sense for sense in senses if sense in ("picture", "screen_text")]
    waits |= dict.fromkeys(frames, campaign.pop("wait_for_picture", False))
    campaign["wait_for"] = [sense for sense in waits if waits[sense]]
    for lab in labs:
        lab["alerts"] = [*filter(None, [lab.pop("webhook", None)]), *lab.get("alerts", [])]


def expected_design(name):
    manifest = expected(name)["manifest"]
    campaign = manifest["campaign"]
    in_todays_keys(campaign, (manifest["inventory"] or {"labs": []})["labs"])
    campaign["set_up"] += ["fresh_start"] * campaign.pop("fresh_start")
    return manifest


def detector_scores(path, posts):
    head = read_detector(path).heads["text"]
    return [head.log_odds({"similarity": post["embedding"]}, post["text"]) for post in posts]


def expected_file(name, suffix):
    release, _, rest = name.partition("/")
    return stored(f"{release}/expected/{rest}{suffix}")


def expected(name):
    return json.loads(expected_file(name, ".json").read_bytes())


def json_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def rows(path):
    return feedaudit.steps(path).to_pylist()


def as_stored(value):
    """A row's times and maps in the form that JSON gives them."""
    return json.loads(json.dumps(value, default=str))


def differences(then, now, *, skip=(), within=0.0, place=""):
    """A line for each value of `then` that is gone or different. `now` may have further keys."""
    if isinstance(then, dict) and isinstance(now, dict):
        pairs = [(key, then[key], now.get(key, "GONE")) for key in then if key not in skip]
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        pairs = [(index, *pair) for index, pair in enumerate(zip(then, now, strict=True))]
    elif isinstance(then, float) and isinstance(now, float):
        alike = math.isclose(then, now, rel_tol=within, abs_tol=within / 10)
        return [] if alike else [f"{place}: {then} became {now}"]
    else:
        alike = then == now and isinstance(then, bool) == isinstance(now, bool)
        return [] if alike else [f"{place}: {then!r:.200} became {now!r:.200}"]
    return [
        line
        for key, old, new in pairs
        for line in differences(old, new, skip=skip, within=within, place=f"{place}.{key}")
    ]


def assert_same_figures(then, now):
    """The tolerance is for another processor's rounding."""
    assert differences(then, now, skip=PROSE, within=1e-6) == []


def corrected(name):
    """With the figures that were wrong put right, each by name: see tests/released/README.md."""
    pinned = json.loads(expected_file(name, ".json").read_bytes(), object_hook=null_if_blank)
    for place, value in CORRECTIONS.get(name, {}).items():
        *way, last = (int(key) if key.isdecimal() else key for key in place.split("."))
        reduce(getitem, way, pinned)[last] = value
    return pinned


def waiting_for_labels(name, analysis):
    """With today's word where no person's labels check a test on flags. No figure changes."""
    # Labels that were drawn before the run grew gave no corrected ratio, and check nothing.
    by_people = not analysis["classifier"]["model_labelled"]
    if by_people and any(own["corrected"] for own in analysis["comparisons"]):
        return analysis
    for own in (analysis, *analysis["tracked"].values()):
        for verdict in verdicts(own):
            if verdict["outcome"] != "robustness" and verdict["verdict"] not in ("none", "interim"):
                verdict |= {"verdict": "unconfirmed", "rejected": False}
    return analysis


def verdicts(analysis):
    return [verdict for own in analysis["comparisons"] for verdict in own["verdicts"]]


def assert_same_analysis(name, key, path):
    """A run that declared amplification gives its pinned word too, once the user asks for that."""
    assert_same_figures(waiting_for_labels(name, corrected(name)[key]), as_json("analyze", path))
    if (then := corrected(name)[key])["primary"] == "amplification":
        assert_same_figures(then, as_json("analyze", path, "--primary", "amplification"))


def null_if_blank(entry):
    """A measure that could not be worked out was an object with no figure in it."""
    figures = {key: value for key, value in entry.items() if key not in WORDS_OF_A_BLANK}
    return None if "smallest_p" in entry and all(v is None for v in figures.values()) else entry


def contents(folder):
    files = filter(lambda path: path.is_file(), folder.rglob("*"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def changed(before, folder):
    now = contents(folder)
    return [name for name in before if now.get(name) != before[name]]


def exported_events(path, out):
    command.feedaudit("export", path, "--out", out, "--format", "jsonl")
    return json_lines(out / "events.jsonl")


@pytest.mark.parametrize("name", DATASETS)
def test_it_keeps_its_own_campaign_models_and_digests(name):
    assert differences(expected_design(name), design(stored(name))) == []
    campaign = read_manifest(stored(name)).campaign
    assert campaign.steer_above == campaign.analysis.threshold


@pytest.mark.parametrize("name", DATASETS)
def test_every_row_is_the_same(name):
    then = json_lines(expected_file(name, ".jsonl"))
    assert differences(then, as_stored(rows(stored(name)))) == []


@pytest.mark.parametrize("name", DATASETS)
@pytest.mark.slow
def test_it_gives_every_figure_and_reading_it_changes_no_byte(name, tmp_path):
    path, then = copy_of(name, tmp_path / "stored"), expected(name)
    before = contents(path)
    assert_same_analysis(name, "analysis", path)
    if name in RUNS:
        assert differences(then["verification"], as_json("verify", path)) == []
        assert as_json("status", path)["state"] == then["state"]
    if "/exports/" not in name:
        assert differences(then["events"], exported_events(path, tmp_path / "export")) == []
    assert changed(before, path) == []


@pytest.mark.parametrize(
    "name", ["698c638/runs/first", "698c638/exports/logs", "14b76e8/runs/corrected-unfinished"]
)
@pytest.mark.slow
def test_a_report_changes_no_byte(name, tmp_path):
    before = contents(path := copy_of(name, tmp_path / "stored"))
    command.feedaudit("report", path, "--out", tmp_path / "report.html")
    assert changed(before, path) == []


@pytest.mark.parametrize("name", LABELLED)
@pytest.mark.slow
def test_its_labels_stay_attached(name, tmp_path):
    found = as_json("validate", copy_of(name, tmp_path / "stored"), "--stored-scores")
    assert_same_figures(expected(name)["validation"], found)


@pytest.mark.parametrize("name", names("imports/*/"))
def test_its_sheets_are_still_accepted(name, tmp_path):
    sheets = [stored(f"{name.partition('/')[0]}/sheets/imports-logs-{n}.csv") for n in (1, 2)]
    path = copy_of(name, tmp_path / "stored")
    found = as_json("validate", path, *sheets, "--stored-scores", "--model-labelled")
    assert_same_figures(expected(name)["validation"], found)


def by_keywords(row):
    text = f"{row['caption']} {row.get('transcript') or ''}".lower()
    return any(word in text for word in WORDS["pets"])


def labelled_anew(name, path, sheet):
    """Answer the posts to confirm. A sample from each account keeps every answer that it had."""
    earlier = read_answers(path).labels
    assert bool(earlier) == (name in LABELLED)
    options = ["--total", 400, "--unlabelled"] if earlier else []
    confirm(path, *options, truth=by_keywords, sheet=sheet)
    now = read_answers(path)
    assert [label for label in earlier if label not in now.labels] == [] and not now.replaced


def assert_confirmed(name, path):
    """The verdict is by the labels, and the declared test and the flags' figures are as ever."""
    then, now = corrected(name)["analysis"], as_json("analyze", path)
    assert (now["labels"]["rounds"], now["labels"]["left"]) == ([400], 0)
    (verdict,) = verdicts(now)
    assert verdict["basis"] == "labels"
    assert verdict["verdict"] not in ("unconfirmed", "interim", "none")
    declared = ("primary", "exploratory", "digest", "window")
    assert_same_figures({key: then[key] for key in declared}, now)
    flags = {key: then["comparisons"][0]["amplification"][key] for key in ("ratio", "low", "high")}
    assert_same_figures(flags, now["comparisons"][0]["amplification"])
    by_labels = ("verdicts", "confirmed", "missed", "corrected")
    return {key: now["comparisons"][0][key] for key in by_labels}


@pytest.mark.parametrize(
    "name",
    [
        *names("runs/defaults"),
        *names("runs/corrected"),
        *names("runs/groups"),
        *names("imports/*/"),
    ],
)
@pytest.mark.slow
def test_it_can_be_confirmed_and_so_can_its_export(name, tmp_path):
    path = copy_of(name, tmp_path / "stored")
    command.feedaudit("export", path, "--text", "--out", before := tmp_path / "before")
    for own in (path, before):
        labelled_anew(name, own, own.with_suffix(".csv"))
    command.feedaudit("export", path, "--out", after := tmp_path / "after")
    found = assert_confirmed(name, path)
    for export in (before, after):
        assert_same_figures(found, assert_confirmed(name, export))


@pytest.mark.parametrize(
    "name", ["698c638/runs/first", *names("runs/until"), "14b76e8/runs/erased"]
)
def test_its_journals_give_its_rows_again(name, tmp_path):
    assert as_json("verify", run := copy_of(name, tmp_path / "run"), "--rebuild")["ok"]
    assert differences(json_lines(expected_file(name, ".jsonl")), as_stored(rows(run))) == []
    assert "already finished" in command.feedaudit("resume", run).stderr


@pytest.mark.parametrize("name", names("runs/merged"))
def test_its_parts_merge_to_the_same_rows(name, tmp_path):
    parts = [copy_of(name.replace("merged", lab), tmp_path / lab) for lab in ("north", "south")]
    command.feedaudit("merge", *parts, "--out", tmp_path / "merged")
    assert rows(tmp_path / "merged") == rows(stored(name))


def on_this_machine(name, run):
    """A copy of an unfinished run, which finds its campaign file and profile where they are now."""
    manifest = copy_of(name, run) / "manifest.json"
    release = name.partition("/")[0]
    text = manifest.read_text(encoding="utf-8")
    manifest.write_text(text.replace(f"{WRITTEN_IN}/{release}", str(stored(release))), "utf-8")
    return run


def uninterrupted_rows(name):
    """With the columns that its release wrote."""
    twin = stored(name.removesuffix("-unfinished")) / "steps"
    table = pq.read_table(twin if twin.exists() else expected_file(name, ".uninterrupted.parquet"))
    return table.sort_by([("session_id", "ascending"), ("step", "ascending")]).to_pylist()


def assert_only_added_to(name, run):
    """The Parquet parts are joined at the end of a run, so their rows are compared instead."""
    before, now, then = contents(stored(name)), contents(run), expected_design(name)
    journals = [file for file in before if file.endswith(".jsonl")]
    assert [file for file in journals if not now[file].startswith(before[file])] == []
    fixed = [file for file in before if file.startswith(("labels/", "profiles/"))]
    assert [file for file in fixed if now[file] != before[file]] == []

    earlier = json_lines(expected_file(name, ".jsonl"))
    by_step = {(row["session_id"], row["step"]): row for row in as_stored(rows(run))}
    assert differences(earlier, [by_step[row["session_id"], row["step"]] for row in earlier]) == []

    moved = ("state", "steps", "app_versions", "sealed", "campaign_file", "profile")
    assert differences(then["campaign"], design(run)["campaign"]) == []
    assert differences(then, design(run), skip=moved) == []
    verification = as_json("verify", run)
    assert verification["ok"] and verification["final_hash"]
    assert verification["ledger_checked"] == len(by_step)


@pytest.mark.parametrize("name", WITH_KEYWORDS)
@pytest.mark.slow
def test_it_resumes_to_the_rows_of_an_uninterrupted_run(name, tmp_path):
    resume_with_keywords(name, run := on_this_machine(name, tmp_path / "run"))
    assert differences(uninterrupted_rows(name), rows(run)) == []
    assert_only_added_to(name, run)
    assert_same_analysis(name, "resumed", run)


@pytest.mark.parametrize("name", names("runs/labelled-unfinished"))
@pytest.mark.slow
def test_it_can_be_confirmed_once_it_has_outgrown_its_labels(name, tmp_path):
    resume_with_keywords(name, run := on_this_machine(name, tmp_path / "run"))
    labelled_anew(name, run, tmp_path / "sheet.csv")
    (verdict,) = verdicts(as_json("analyze", run))
    assert (verdict["verdict"], verdict["basis"]) == ("amplified", "labels")


@pytest.mark.parametrize("name", names("runs/*-unfinished"))
def test_its_campaign_file_is_not_taken_for_an_edited_one(name, tmp_path):
    """Such a file may have retired keys, and leave out others whose defaults have changed."""
    manifest = read_manifest(run := on_this_machine(name, tmp_path / "run"))
    assert manifest.campaign_file is None or manifest.campaign_file.is_file()
    assert check_unchanged(run, manifest, as_planned=False).campaign == manifest.campaign


@pytest.mark.parametrize("name", names("runs/until-unfinished"))
@pytest.mark.slow
def test_it_can_be_resumed_twice_erased_from_and_exported(name, tmp_path):
    run, then = on_this_machine(name, tmp_path / "run"), expected(name)["manifest"]
    bench = StoredBench(run)
    write_manifest(run, check_unchanged(run, bench.manifest, as_planned=False))
    bench.block_done = lambda: bench.stop.set()
    with bench.running(models=Keywords("pets", ()), profile=bench.settings.profile):
        bench.pace()
    assert len(expected_file(name, ".jsonl").read_bytes().splitlines()) < len(rows(run))
    assert len(rows(run)) < len(uninterrupted_rows(name))
    write_manifest(run, check_unchanged(run, read_manifest(run), as_planned=False))
    resume_with_keywords(name, run)
    assert differences(uninterrupted_rows(name), rows(run)) == []
    creator = next(row["author"] for row in rows(run) if row["author"])
    command.feedaudit("erase", run, "--creator", creator, "--yes")
    assert as_json("verify", run)["ok"]
    command.feedaudit("export", run, "--out", tmp_path / "export")
    analysis = as_json("analyze", tmp_path / "export")
    assert analysis["integrity"] == "verified"
    assert (analysis["digest"], analysis["full_digest"]) == (then["digest"], then["full_digest"])


@pytest.mark.heavy
@pytest.mark.parametrize("name", WITH_REAL_MODELS)
def test_the_command_resumes_it_with_its_own_models(name, tmp_path):
    command.feedaudit("resume", run := on_this_machine(name, tmp_path / "run"))
    # A model's last digits depend on the processor, and on the other texts in a batch.
    assert differences(uninterrupted_rows(name), rows(run), within=1e-3) == []
    assert_only_added_to(name, run)


@pytest.mark.parametrize("name", [*names("runs/pilot*"), *names("runs/labelled-unfinished")])
def test_its_learners_freeze_into_the_same_policy(name, tmp_path):
    found = as_json("freeze", stored(name), "--out", tmp_path / "policy.yaml")
    assert_same_figures(expected(name)["policy"], found)


def planned(name, scratch):
    """A file with a retired key is refused until the changelog's upgrade step has been made."""
    campaign = stored(name)
    nearest = next(folder for folder in campaign.parents if (folder / "inventory.yaml").exists())
    files = [campaign, nearest / "inventory.yaml"]
    texts = [file.read_text(encoding="utf-8") for file in files]
    if re.search(r"^ *(wait_for_speech|wait_for_picture|webhook):", "\n".join(texts), re.M):
        assert (
            "instead"
            in command.feedaudit("plan", files[0], "--inventory", files[1], status=2).stderr
        )
        folder = shutil.copytree(nearest, scratch / "upgraded")
        files = [folder / file.relative_to(nearest) for file in files]
        written, inventory = map(yaml.safe_load, texts)
        in_todays_keys(written, inventory["labs"])
        for file, keys in zip(files, (written, inventory), strict=True):
            file.write_text(json.dumps(keys))
    return as_json("plan", files[0], "--inventory", files[1])


CAMPAIGNS = [
    name
    for name in [*names("campaigns/*/*.yaml"), *names("examples/**/*.yaml")]
    if "\narms:" in stored(name).read_text(encoding="utf-8")
]


@pytest.mark.parametrize("name", CAMPAIGNS)
@pytest.mark.slow
def test_a_campaign_file_gives_the_same_plan(name, tmp_path):
    """It takes today's defaults. Some name a policy file, a detector or a profile."""
    assert differences(expected(name)["assignments"], planned(name, tmp_path)["assignments"]) == []


@pytest.mark.parametrize("name", names("profiles/*.yaml"))
def test_a_copy_of_a_profile_still_loads(name, tmp_path):
    """As a lab's changes to the app's profile, which is how `init` leaves it."""
    profile = stored(name)
    campaign = stored(f"{name.partition('/')[0]}/campaigns/defaults/campaign.yaml").read_text()
    (tmp_path / "campaign.yaml").write_text(f"{campaign}app: {profile.stem}\n")
    lab = {"name": "lab", "virtual": {"phones": 8}, "profile": str(profile)}
    (tmp_path / "inventory.yaml").write_text(json.dumps({"labs": [lab]}))
    assert len(as_json("plan", "campaign.yaml", cwd=tmp_path)["assignments"]) == 8


@pytest.mark.parametrize("name", names("detectors/*"))
def test_a_detector_gives_the_same_scores(name):
    then = expected(name)
    assert_same_figures(then["log_odds"], detector_scores(stored(name), then["posts"]))
