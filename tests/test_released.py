"""What the first release stored, answered and offered. Never change tests/released/.

Keys, flags and names may be added. A result may change only if CORRECTED names it.
"""

import json
import re
import shutil
import tarfile

import pyarrow.parquet as pq
import pytest
import yaml

from farm.data.folder import RunFolder
from farm.data.manifest import read_run
from farm.data.orders import Orders
from farm.phones.profile import load_profile
from farm.study.campaign import read_campaign
from tests import interface
from tests.bench import Bench, assert_sound
from tests.command import ROOT
from tests.labelled_run import as_json, command

RELEASED = ROOT / "tests/released"

# A regular expression for the start of a line that `changes` gives, and why the old result was
# wrong. The key itself must stay.
CORRECTED = {
    r"\S+\.(low|high):": "intervals could contradict their tests, and ignored the blocks",
    r"\S+\.verdicts\.\d+\.text:": "it quotes the interval, and claimed more than flagged items",
    r"\S+\.relapse\.": "a rise in supply for all accounts counted as a relapse",
    r"\S+\.(p_holm|smallest_p):": "Holm's method allows for every measure, and there are more",
    r"\S+\.(excess_items|exit_time)\b": "prefetched items counted, and chance gave an exit time",
    r"\S+\.verdict: 'none' became 'interim'": "an unfinished run has a word of its own",
    r"notes: An effect that shows in one group": "it was hard to understand",
}


def pinned(name):
    return json.loads((RELEASED / name).read_text(encoding="utf-8"))


def changes(then, now, path=""):
    """A line for each key of `then` that is gone, and for each value that is different."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key in then:
            place = f"{path}.{key}".lstrip(".")
            yield from changes(then[key], now[key], place) if key in now else [f"GONE {place}"]
    elif isinstance(then, list) and isinstance(now, list) and path.endswith("notes"):
        yield from (f"{path}: {note}" for note in then if note not in now)
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for index, pair in enumerate(zip(then, now, strict=True)):
            yield from changes(*pair, f"{path}.{index}")
    elif now != (pytest.approx(then) if isinstance(then, float) else then):
        yield f"{path}: {then!r} became {now!r}"


@pytest.fixture
def stored(tmp_path):
    """`unfinished` is a labelled run, stopped at step 40 of 65. `study` is a labelled export."""
    with tarfile.open(RELEASED / "stored.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


class StoredBench(Bench):
    def __init__(self, path):
        self.folder, self.manifest = RunFolder(path), read_run(path)
        self.campaign, self.plan = self.manifest.campaign, self.manifest.plan
        (self.settings,) = self.manifest.labs
        self.orders, self.waits, self.holds = Orders(), [], []


def test_the_unfinished_run_resumes_to_the_pathways_of_an_uninterrupted_one(stored):
    bench = StoredBench(stored / "unfinished")
    assert len(bench.rows()) == 8 * 40
    resumed = sorted(bench.finish(), key=lambda row: (row["account"], row["step"]))
    uninterrupted = pq.read_table(RELEASED / "uninterrupted.parquet").to_pylist()
    assert list(changes(uninterrupted, resumed)) == []
    assert_sound(bench)


def test_its_learners_freeze_into_the_same_policy(stored):
    command("freeze", stored / "unfinished", "--out", stored / "policy.yaml")
    files = (RELEASED / "campaigns/pilot/policy.yaml", stored / "policy.yaml")
    assert list(changes(*(yaml.safe_load(file.read_bytes()) for file in files))) == []


@pytest.mark.parametrize("name", ["study", "unfinished"])
def test_the_analysis_keeps_every_key_and_every_result_that_was_right(stored, name):
    changed = changes(pinned(f"{name}-analysis.json"), as_json("analyze", stored / name))
    assert [line for line in changed if not any(re.match(c, line) for c in CORRECTED)] == []


def test_campaign_files_keep_their_digests_and_their_defaults(tmp_path):
    folder = shutil.copytree(RELEASED / "campaigns", tmp_path / "campaigns")
    then, now = pinned("campaigns.json"), {}
    for name in then:
        beside = (folder / name).with_name("inventory.yaml")
        inventory = beside if beside.exists() else folder / "inventory.yaml"
        now[name] = {
            "digest": as_json("plan", folder / name, "--inventory", inventory)["digest"],
            "campaign": read_campaign(folder / name).model_dump(mode="json"),
        }
    assert list(changes(then, now)) == []


@pytest.mark.parametrize("app", ["tiktok", "youtube"])
def test_copies_of_the_profiles_still_load(app):
    assert load_profile(app, RELEASED / f"profiles/{app}.yaml").has("like")


def test_every_command_and_flag_is_still_there():
    then, now = pinned("commands.json"), interface.commands()
    assert list(changes(then, now)) == []
    for name, old in then.items():
        added = now[name]["flags"].keys() - old["flags"].keys()
        assert not [flag for flag in added if now[name]["flags"][flag]["required"]], name


def test_every_public_name_can_still_be_called_in_the_same_way():
    then, now = pinned("public-names.json"), interface.public_names()
    assert sorted(then.keys() - now.keys()) == []
    for name, old in then.items():
        if old is None:
            continue
        positional = [p for p in old if p["kind"].startswith("POSITIONAL")]
        assert now[name][: len(positional)] == positional, name
        assert [p for p in old if p not in now[name]] == [], name
        added = [p for p in now[name] if p not in old and not p["kind"].startswith("VAR")]
        assert [p for p in added if p["default"] == "required"] == [], name
