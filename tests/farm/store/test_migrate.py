"""What another release stored: an earlier one's is read as it was meant, a later one's refused."""

import json
import re
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import yaml

from farm.audit.labels.store import Sample, read_stored
from farm.base.errors import InputError
from farm.config.campaign import Campaign
from farm.config.digest import left_out, study_digest
from farm.fleet.preflight.preparation import Setup, new_manifest
from farm.fleet.run.start import check_unchanged
from farm.store.journal import stamped
from farm.store.manifest import read_manifest, write_manifest
from farm.store.migrate import upgrade_manifest, upgrade_record
from farm.store.steps.dataset import check_integrity
from tests.bench import Bench
from tests.labelled_run import as_json, command
from tests.releases import copy_of
from tests.studies import campaign, write_run


@pytest.fixture
def old(tmp_path):
    copy_of("698c638/runs/first", tmp_path / "run")
    copy_of("698c638/exports/first", tmp_path / "export")
    return tmp_path


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("migrate") / "run", arms=["threshold", "control"])
    bench.finish()
    return bench.folder.path


def edit(file, change):
    stored = json.loads(file.read_text())
    change(stored)
    file.write_text(json.dumps(stored))


def integrity(path):
    return check_integrity(path, read_manifest(path))


def test_no_key_of_an_old_study_is_left_to_todays_default(old):
    """A key that is added to the campaign, the plan or the inventory needs a value in `migrate`."""
    upgraded = upgrade_manifest(json.loads((old / "run/manifest.json").read_text()))
    parts = {"campaign", "plan", "inventory"}
    assert (
        left_out(read_manifest(old / "run").model_dump(mode="json", include=parts), upgraded) == []
    )


@pytest.mark.parametrize(
    ("drive", "window"),
    [
        ({"steps": 601}, range(300, 601)),
        ({"steps": 900, "until": {"at_least": 500}}, range(250, 500)),
    ],
)
def test_an_old_run_keeps_its_second_half(old, drive, window):
    edit(
        old / "run/manifest.json",
        lambda m: m["campaign"].update(phases=[{"name": "drive"} | drive]),
    )
    assert read_manifest(old / "run").campaign.schedule.window == ("drive", window)


def test_retired_keys_become_todays(old):
    def change(manifest):
        retired = dict.fromkeys(("wait_for_speech", "wait_for_picture", "fresh_start"), True)
        manifest["campaign"] |= retired | {"media": "link", "senses": ["caption", "screen_text"]}
        manifest["campaign"]["set_up"] = ["privacy"]
        manifest["inventory"]["labs"][0]["webhook"] = "$HOOK"

    edit(old / "run/manifest.json", change)
    manifest = read_manifest(old / "run")
    assert manifest.campaign.senses == ["caption", "speech", "screen_text"]
    assert manifest.campaign.wait_for == ["speech", "screen_text"]
    assert manifest.campaign.set_up == ["privacy", "fresh_start"]
    assert manifest.labs[0].alerts == ["$HOOK"]


@pytest.mark.parametrize(
    "change",
    [
        lambda manifest: manifest["campaign"]["goal"].update(topic="war"),
        lambda manifest: manifest["campaign"]["analysis"].update(warm_up=1),
        lambda manifest: manifest["plan"][0].update(seed=1),
    ],
)
@pytest.mark.parametrize("rewritten", [False, True])
def test_an_old_digest_is_kept_and_still_shows_an_edit(old, change, rewritten):
    run = old / "run"
    digest = json.loads((run / "manifest.json").read_text())["digest"]
    for _ in range(2 * rewritten):
        write_manifest(run, read_manifest(run))
    manifest = read_manifest(run)
    assert (manifest.digest, manifest.full_digest) == (digest, None)
    assert integrity(run).status == "verified"
    edit(run / "manifest.json", change)
    write_manifest(run, read_manifest(run))
    assert "campaign or plan has been edited" in integrity(run).failure


@pytest.mark.parametrize("rewritten", [False, True])
def test_the_second_digest_of_format_1_still_guards_the_models(tmp_path, rewritten):
    run = copy_of("14b76e8/runs/pilot-unfinished", tmp_path / "run")
    if rewritten:
        write_manifest(run, read_manifest(run))
    assert integrity(run).status == "verified"
    edit(run / "manifest.json", lambda manifest: manifest["models"]["text"].update(revision="1"))
    assert "models or recipe have been edited" in integrity(run).failure


def test_an_old_import_is_checked_against_its_digest(tmp_path):
    folder = copy_of("14b76e8/imports/logs", tmp_path / "logs")
    edit(folder / "manifest.json", lambda manifest: manifest["campaign"]["goal"].update(topic="x"))
    assert "has been edited" in command("verify", folder, status=1)


@pytest.mark.parametrize("name", ["steps.parquet", "sessions.parquet", "manifest.json"])
def test_an_old_export_is_checked_against_its_checksums(old, name):
    assert as_json("verify", old / "export")["ok"]
    with (old / "export" / name).open("a") as file:
        file.write(" ")
    assert f"{name} has changed" in integrity(old / "export").failure


def test_an_old_sample_begins_where_each_accounts_test_phase_did(tmp_path):
    phases = [{"name": "drive", "steps": 9, "until": {"at_least": 2}}, {"name": "test", "steps": 3}]
    ends = {"driven": 2, "control": 7}
    manifest = write_run(
        tmp_path,
        campaign(phases=phases, accounts_per_arm=1),
        lambda account: [{}] * ends[account.arm] + [{"phase": "test"}] * 3,
    )
    accounts = {a.account: {"items": 3, "drawn": []} for a in manifest.plan}
    sample = {"format": 1, "run": "r", "draw": 1, "per_account": 3, "window": [9, 12], "cuts": []}
    (file := tmp_path / "sample.json").write_text(json.dumps(sample | {"accounts": accounts}))
    firsts = {name: own.first for name, own in read_stored(Sample, file).accounts.items()}
    assert firsts == {a.account: ends[a.arm] for a in manifest.plan}


WRITTEN = {
    "name": "mine",
    "seed": 1,
    "goal": {"topic": "pets"},
    "accounts_per_arm": 1,
    "arms": {"driven": {"policy": "qlearning"}, "control": {"policy": "control"}},
    "analysis": {"alpha": 0.01},
    "media": "link",
    "fresh_start": True,
    "evidence": True,
}


@pytest.fixture
def begun(tmp_path, monkeypatch, request):
    """A run's manifest, beside the files that it was made from."""
    written = WRITTEN | getattr(request, "param", {})
    monkeypatch.chdir(tmp_path)
    (file := tmp_path / "campaign.yaml").write_text(yaml.safe_dump(written))
    Path("inventory.yaml").write_text("labs: [{name: lab, virtual: {phones: 2}}]")
    setup = Setup(file, Path("inventory.yaml"))
    manifest = new_manifest(setup.campaign, setup.inventory, setup.plan, {})
    write_manifest(tmp_path, manifest.model_copy(update={"campaign_file": file}))
    return tmp_path


@pytest.fixture
def later_release():
    """Changes defaults, as a later release might."""
    fields = Campaign.model_fields
    later = {"capture_s": 6, "compare_groups": "age"}
    earlier = {key: fields[key].default for key in later}

    def install(defaults=later):
        for key, value in defaults.items():
            fields[key].default = value
        Campaign.model_rebuild(force=True)

    yield install
    install(earlier)


def test_plan_prints_the_one_digest_that_the_run_stores(begun):
    stored = json.loads((begun / "manifest.json").read_text())
    assert stored["digest"] == as_json("plan", "campaign.yaml")["digest"]
    assert (stored["format"], stored["declared"], "full_digest" in stored) == (2, None, False)
    assert (stored["campaign"]["capture_s"], stored["campaign"]["set_up"]) == (5, ["fresh_start"])


def test_a_later_default_does_not_disturb_a_run(begun, later_release):
    later_release()
    assert campaign().capture_s == 6
    stored = json.loads((begun / "manifest.json").read_text())["campaign"]
    assert Campaign.model_validate(stored).compare_groups is None
    manifest = check_unchanged(begun, read_manifest(begun), as_planned=False)
    assert manifest.campaign.capture_s == 5


@pytest.mark.parametrize(
    "begun",
    [
        {"classifier": {"text_model": "someone/a-model"}},
        {"classifier": {"text_model": "someone/a-model", "sentiment_model": "someone/another"}},
        {"classifier": {"recipe": "paper"}},
        {"classifier": {"language": "de"}},
        {"classifier": {"languages": {"fr": {"hypotheses": {"sentiment": "C'est triste."}}}}},
        {"name": None, "seed": None, "senses": ["caption", "picture"]},
        {"phases": [{"name": "drive", "steps": 30, "until": {"at_least": 20}}]},
    ],
    indirect=True,
)
def test_a_default_that_follows_from_another_key_is_no_edit(begun):
    manifest = read_manifest(begun)
    assert check_unchanged(begun, manifest, as_planned=False).campaign == manifest.campaign


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        ({"evidence": None}, "evidence is false, not true"),
        ({"fresh_start": None}, "set_up is"),
        ({"media": None}, 'media is "none"'),
        ({"analysis": None}, "analysis.alpha is 0.05, not 0.01"),
        ({"caps": {"items": 100}}, "caps.items is 100, not 500"),
    ],
)
def test_a_key_that_is_added_or_removed_is_an_edit(begun, change, difference):
    edited = {key: value for key, value in (WRITTEN | change).items() if value is not None}
    (begun / "campaign.yaml").write_text(yaml.safe_dump(edited))
    with pytest.raises(InputError, match=f"has changed since the run began: {difference}"):
        check_unchanged(begun, read_manifest(begun), as_planned=False)


@pytest.mark.parametrize(("warm_up", "status"), [(100, 0), (2, 2)])
def test_parts_that_two_releases_began_merge_if_their_windows_agree(tmp_path, warm_up, status):
    north, south = (copy_of(f"698c638/runs/{lab}", tmp_path / lab) for lab in ("north", "south"))
    manifest = read_manifest(south)
    analysis = manifest.campaign.analysis.model_copy(update={"warm_up": warm_up})
    study = manifest.campaign.model_copy(update={"analysis": analysis})
    today = {"campaign": study, "declared": None, "digest": study_digest(study, manifest.plan)}
    write_manifest(south, manifest.model_copy(update=today))
    printed = command("merge", south, north, "--out", whole := tmp_path / "whole", status=status)
    if status:
        assert re.search(r"warm_up is \d+, not 2", printed)
    else:
        assert as_json("verify", whole)["ok"]
        assert read_manifest(whole).digest == read_manifest(north).digest != today["digest"]


def later_journal(run):
    first, *rest = (run / "journals/s0001.jsonl").read_text().splitlines(keepends=True)
    first = stamped(json.loads(first) | {"format": 3})
    (run / "journals/s0001.jsonl").write_text("".join([first, "\n", *rest]))


def later_parquet(run):
    steps = pq.read_table(run / "steps").replace_schema_metadata({"feedaudit.format": "3"})
    pq.write_table(steps, run / "later.parquet")


def later(name):
    def write(run):
        (run / name).parent.mkdir(exist_ok=True)
        (run / name).write_text(json.dumps({"format": 3, "unheard of": True}))

    return write


@pytest.mark.parametrize(
    ("make", "words", "status"),
    [
        (later("manifest.json"), "analyze .", 2),
        (later("seal.json"), "analyze .", 2),
        (later("orders.json"), "status .", 2),
        (later(".staged/remove.json"), "analyze .", 2),
        (later("labels/sample.json"), "label . --out sheet.csv", 2),
        (later("labels/sample.json"), "export . --out ../out --arm control", 2),
        (later("labels/answers.json"), "export . --out ../out", 2),
        (later("detector.json"), "analyze . --detector detector.json", 2),
        (later("app.yaml"), "plan campaign.yaml", 2),
        (later_journal, "verify .", 1),
        (later_parquet, "analyze later.parquet", 2),
    ],
)
def test_a_later_format_is_refused_with_advice_to_upgrade(
    finished, tmp_path, monkeypatch, make, words, status
):
    monkeypatch.chdir(run := shutil.copytree(finished, tmp_path / "run"))
    Path("campaign.yaml").write_text(yaml.safe_dump(WRITTEN | {"app": "app.yaml"}))
    make(run)
    assert "Upgrade feedaudit" in command(*words.split(), status=status)


def test_speech_in_an_old_scored_record_joins_the_other_readings():
    head, speech = {"type": "scored", "step": 0}, {"transcript": "", "media_error": "HTTP 404"}
    old = head | speech | {"readings": {"screen_text": "a dog"}}
    new = head | {"readings": speech | {"screen_text": "a dog"}}
    assert upgrade_record(old) == upgrade_record(new) == new
    assert upgrade_record(head | speech) == head | {"readings": speech}
    assert upgrade_record(head) == head and "transcript" in old


@pytest.mark.parametrize("file", ["manifest.json", "seal.json"])
@pytest.mark.parametrize("making", ["import", "export"])
def test_a_later_import_or_export_is_refused_too(finished, tmp_path, making, file):
    source = finished / "steps" if making == "import" else finished
    command(making, source, "--out", folder := tmp_path / making)
    edit(folder / file, lambda stored: stored.update(format=3))
    for words in (["analyze"], ["verify"], ["report", "--out", tmp_path / "page.html"]):
        assert "Upgrade feedaudit" in command(*words, folder, status=2)
