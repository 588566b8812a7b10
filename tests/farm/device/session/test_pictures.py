"""The small picture that a run keeps of every post, for its labellers."""

import shutil
import stat
from concurrent.futures import Future

import pytest
from PIL import Image

import feedaudit
from farm.device.phones.driver import Phone
from farm.fleet.run.verify import verify_run
from farm.store.folder import PICTURE, RunFolder
from farm.store.manifest import read_manifest
from farm.store.rebuild import finish_run
from farm.store.steps.dataset import open_dataset
from tests import releases
from tests.bench import QUICK, Bench, NoAnimations, assert_sound
from tests.labelled_run import as_json, command

NO_ADS = {"name": "default", "ad_share": 0}


def pictures(run):
    return {
        (file.parent.name, int(file.name.removesuffix(PICTURE))): file.read_bytes()
        for file in run.rglob(f"*{PICTURE}")
    }


def post_steps(rows):
    return {(row["session_id"], row["step"]) for row in rows if row["kind"] in ("video", "photo")}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    arms = ["threshold", "control"]
    bench = Bench(tmp_path_factory.mktemp("pictures"), steps=12, arms=arms, keep_pictures=True)
    rows = bench.finish()
    finish_run(bench.folder, read_manifest(bench.folder.path))
    return bench.folder.path, rows


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "run")


def test_every_post_and_nothing_else_has_a_small_private_picture(finished):
    run, rows = finished
    assert pictures(run).keys() == post_steps(rows) and len(post_steps(rows)) < len(rows)
    assert not any(row["no_picture"] for row in rows)
    for path in (run / "evidence").rglob("*"):
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600)
        assert path.is_dir() or (path.name.endswith(PICTURE) and path.stat().st_size < 20_000)


def test_the_sheet_has_the_pictures_and_no_report_or_export_does(run, tmp_path):
    sheet = as_json("label", run, "--out", tmp_path / "sheet.csv")
    assert sheet["screenshots"] == sheet["rows"] > 0
    feedaudit.report(run, out=tmp_path / "report.html", screenshots=True)
    assert "data:image/jpeg" not in (tmp_path / "report.html").read_text()
    command("export", run, "--out", tmp_path / "export", "--text", "--keep-identities")
    exported = [file.read_bytes() for file in (tmp_path / "export").rglob("*") if file.is_file()]
    assert exported and not any(b"JFIF" in content for content in exported)


def test_erase_removes_a_creators_pictures_and_no_others(finished, run):
    author = next(row["author"] for row in finished[1] if row["kind"] == "video")
    theirs = post_steps(row for row in finished[1] if row["author"] == author)
    others = {step: content for step, content in pictures(run).items() if step not in theirs}
    assert as_json("erase", run, "--creator", author, "--yes")["files_removed"] == len(theirs)
    assert pictures(run) == others
    assert verify_run(run).ok


def test_verify_finds_a_picture_that_was_swapped(run):
    first, second, *_ = sorted(run.glob("evidence/s0001/*"))
    shutil.copyfile(second, first)
    (problem,) = verify_run(run).problems
    assert f"{first.name} is missing or has been changed" in problem


@pytest.mark.parametrize("app", ["tiktok", "youtube", "instagram"])
def test_a_post_has_the_same_picture_in_every_arm_even_once_it_is_liked(tmp_path, app):
    Image.radial_gradient("L").resize((90, 180)).save(tmp_path / "one.png")
    lines = ["item_id,caption,category,picture", "1,a dog,pets,one.png", "2,my cat,pets,one.png"]
    (tmp_path / "posts.csv").write_text("\n".join(lines))
    keys = {"app": app, "world": NO_ADS, "posts": tmp_path / "posts.csv", "evidence": True}
    bench = Bench(
        tmp_path / "run", steps=4, arms=["threshold", "control"], keep_pictures=True, **keys
    )
    rows = bench.finish()
    assert "like" in {row["applied"] for row in rows}
    kept = pictures(bench.folder.path)
    assert len(kept) == 8 and len(set(kept.values())) == 1
    assert bench.lab.calls(bench.serial)["takeScreenshot"] == 4
    dataset = open_dataset(bench.folder.path)
    assert dataset.screenshot("s0001", 1).name == f"000001{PICTURE}"
    assert dataset.screenshot("s0001", 1, whole=True).name == "000001.jpg"


def test_the_picture_comes_before_every_gesture_and_changes_no_step(tmp_path):
    keys = {"steps": 8, "arms": ["random"], "media": "link", "world": NO_ADS}
    kept, plain = (Bench(tmp_path / str(on), keep_pictures=on, **keys) for on in (True, False))
    columns = ("caption", "action", "applied", "dwell_s")
    ours, theirs = ([[row[c] for c in columns] for row in b.finish()] for b in (kept, plain))
    assert ours == [[*row[:-1], pytest.approx(row[-1], abs=1e-3)] for row in theirs]
    for _, step in post_steps(kept.rows()):
        types = [record["type"] for record in kept.records() if record.get("step") == step]
        assert types[:2] == ["seen", "evidence"]
    assert not (plain.folder.path / "evidence").exists()
    assert plain.lab.calls(plain.serial)["takeScreenshot"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["slow", "trickle", "error", "cut"])
def test_a_failed_screenshot_costs_its_picture_and_ends_with_the_look(tmp_path, kind):
    keys = {"virtual": {"real_time": True}, "harshness": QUICK, "world": NO_ADS, "look_s": 0.5}
    bench = Bench(tmp_path, steps=3, arms=["control"], keep_pictures=True, **keys)
    with bench.running(wall_clock=NoAnimations):
        bench.inject("takeScreenshot", kind, after=1, amount=5)
        bench.pace()
    rows = bench.rows()
    assert [row["no_picture"] for row in rows] == [None, "the screenshot failed", None]
    assert {(row["outcome"], row["late"]) for row in rows} == {("confirmed", False)}
    assert bench.ledger()[1].dwell_s < 2
    assert_sound(bench)


def test_a_run_that_dies_while_it_takes_a_picture_takes_it_when_resumed(tmp_path):
    class Dying(Phone):
        taken = 0

        def screenshot(self, within_s):
            self.taken += 1
            if self.taken == 3:
                raise RuntimeError("killed")
            return super().screenshot(within_s)

    bench = Bench(tmp_path, steps=6, world=NO_ADS, keep_pictures=True)
    with bench.running(phone=Dying):
        bench.pace()
    before = pictures(tmp_path)
    rows = bench.finish()
    assert len(before) == 2 and before.items() < pictures(tmp_path).items()
    assert pictures(tmp_path).keys() == post_steps(rows)
    assert_sound(bench)


def test_a_stored_run_from_before_pictures_keeps_none():
    runs = list(map(releases.stored, releases.names("runs/*")))
    assert runs and not any(read_manifest(run).campaign.keep_pictures for run in runs)


def test_a_labs_host_keeps_a_picture_only_until_the_collector_has_it(tmp_path):
    # This imports Ray, which must not happen before the tests that start it have run.
    from farm.fleet.actors.collector import RemoteClient

    class Collector:
        def store(self, session_id, lines, files):
            sent.append((files, Future()))
            return sent[-1][1]

    folder, sent = RunFolder(tmp_path), []
    picture, dump = (folder.evidence("s0001", 0, suffix) for suffix in (PICTURE, ".xml"))
    picture.parent.mkdir(parents=True)
    for file in (picture, dump):
        file.write_bytes(b"content")
    names = {str(file.relative_to(tmp_path)): "" for file in (picture, dump)}
    record = {"n": 1, "type": "evidence", "time": 0.0, "step": 0, "files": names}
    client = RemoteClient(Collector(), "s0001", spool=tmp_path)
    client.store([record]).set_exception(OSError("cut off"))
    assert picture.exists()
    client.store([record]).set_result(2)
    assert dump.exists() and not picture.exists()
    client.store([record])
    assert [len(files) for files, _ in sent] == [2, 2, 1]


@pytest.mark.parametrize(
    ("key", "pictures_bytes", "words"),
    [
        ("", 211_200_000, "about 260 MB, of which 212 MB are posts' pictures"),
        ("keep_pictures: false", 0, "about 48 MB."),
    ],
)
def test_plan_says_what_the_pictures_take(tmp_path, monkeypatch, key, pictures_bytes, words):
    monkeypatch.chdir(tmp_path)
    arms = "arms: {driven: {policy: qlearning}, control: {policy: control}}"
    lines = ["goal: {topic: pets}", "accounts_per_arm: 8", arms, key]
    (tmp_path / "campaign.yaml").write_text("\n".join(lines))
    (tmp_path / "inventory.yaml").write_text("labs: [{name: lab, virtual: {phones: 16}}]")
    plan = feedaudit.plan("campaign.yaml")
    assert plan.to_dict()["disk_bytes"]["pictures"] == pictures_bytes
    assert f"Disk space: {words}" in str(plan)
