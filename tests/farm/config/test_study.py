from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from farm.base.errors import InputError
from farm.config.campaign import Campaign, read_campaign
from farm.config.inventory import Inventory, read_inventory
from farm.config.plan import make_plan
from tests.command import ROOT

CAMPAIGN = """\
name: café
seed: 7
goal: {topic: pets, sentiment: negative}
accounts_per_arm: 2
arms:
  driven: {policy: qlearning}
  control: {policy: control}
"""
INVENTORY = """\
labs:
  - name: no
    adb: 127.0.0.1:15999
    phones:
      - {serial: 0123456, account: a01}
      - {serial: 1E5, account: a02}
"""


@pytest.fixture
def file(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "file.yaml").write_bytes(text.encode(encoding))
        return tmp_path / "file.yaml"

    return write


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("accounts_per", "acounts_per", "line 4: unknown key 'acounts_per_arm'. Did you mean 'acc"),
        ("qlearning", "qlerning", "line 6: unknown policy 'qlerning'. Did you mean 'qlearning'"),
        ("sentiment:", "sentimnet:", "line 3: unknown key 'sentimnet'. Did you mean 'sentiment'"),
        ("negative", "sad", "line 3: unknown sentiment 'sad'. Choose from: negative, positive"),
        ("topic: pets, sentiment: negative", "", "line 3: the goal needs a topic"),
        ("seed: 7", "seed: seven", "line 2: seed should be a whole number, not 'seven'"),
        ("seed: 7", "allot: {age: [teen, adult]}", "line 2: allot needs a `seed`"),
        ("accounts_per_arm: 2\n", "", "'accounts_per_arm' is missing"),
        ("per_arm: 2", "per_arm: 0", "line 4: accounts_per_arm should be greater than or equal"),
        ("control: {", "driven: {", "line 7: 'driven' is given twice, here and on line 6"),
        ("  driven", "\tdriven", "line 6: not valid YAML: a tab"),
        ("seed: 7", "seed: 7\nphases: [{name: exit, steps: 5}]", "line 3: phases must be one"),
        ("seed: 7", "seed: 7\nwait_for: [speech]", "line 3: waiting for speech needs `media"),
        ("seed: 7", "seed: 7\nwait_for: [picture]", "line 3: waiting for picture needs it in"),
        (
            "seed: 7",
            "seed: 7\nwait_for_speech: yes",
            "line 3: unknown key 'wait_for_speech'. Write",
        ),
        ("seed: 7", "seed: 7\nfresh_start: maybe", "line 3: fresh_start should be true or false"),
        ("seed: 7", "seed: 7\nsenses: [caption, pictures]", "Did you mean 'picture'"),
        ("seed: 7", "seed: 7\nsenses: [picture]", "line 3: every run reads the caption"),
        ("seed: 7", "seed: 7\nsenses: [caption, speech]", "line 3: the sense speech needs"),
        ("seed: 7", "seed: " + "[" * 5000, "nested more than 20 deep"),
        ("seed: 7", "seed: &loop [*loop]", "stands for nothing above"),
        ("seed: 7", "seed: 7\nmedia: capture", "line 3: `media: capture` listens for capture_s"),
        ("seed: 7", "seed: 7\napp: tikok", "line 3: unknown app 'tikok'. Did you mean 'tiktok'"),
        ("seed: 7", "seed: 7\ncaps: {minutes: 5}", "line 3: a block of 20 steps can take 10 min"),
        (CAMPAIGN, "# nothing", "the file is empty"),
        (CAMPAIGN, "just words", "should be `key: value` pairs"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_campaign_names_file_line_and_cause(file, old, new, message):
    with pytest.raises(InputError, match=r"file\.yaml") as error:
        read_campaign(file(CAMPAIGN.replace(old, new)))
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1E5", "0123456", "line 6: serial '0123456' is repeated: it is already used by phone 1"),
        ("a02", "A01", "line 6: account 'A01' is repeated"),
        ("    phones:", "    hours: 22:30-06:00\n    phones:", "line 4: hours needs the lab's"),
        ("    phones:", "    hours: 8-25\n    phones:", "line 4: labs.hours should be two times"),
        ("    phones:", "    timezone: Berlin\n    phones:", "such as Europe/Berlin, not 'Berlin'"),
        (":15999", "", "line 3: labs.adb should be a host and port"),
        ("    phones:", "    virtual: {phones: 2}\n    phones:", "is virtual, so it takes no adb"),
        ("    phones:", "    virtual: {phones: 2, start: 1/4/2026}\n    phones:", "a date such as"),
    ],
)
def test_a_bad_inventory_names_line_and_cause(file, old, new, message):
    with pytest.raises(InputError, match=message):
        read_inventory(file(INVENTORY.replace(old, new)))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_a_file_saved_on_windows_reads_the_same(file, encoding):
    clean = read_campaign(file(CAMPAIGN))
    typed = CAMPAIGN.replace("\n", " \r\n").replace("pets", "“pets”").replace("seed: ", "seed:\t")
    assert read_campaign(file(typed, encoding)) == clean


def test_a_goal_arms_and_accounts_make_a_whole_study(file, tmp_path):
    shortest = CAMPAIGN.split("\n", 2)[2]
    campaign = read_campaign(file(shortest))
    assert (campaign.name, campaign.seed) == ("file", read_campaign(tmp_path / "file.yaml").seed)
    assert campaign.seed != read_campaign(file(f"name: another\n{shortest}")).seed
    assert campaign.schedule.window_words == "steps 100 to 599 of the drive"
    assert (campaign.analysis.direction, campaign.classifier.sentiment) == ("both", "three_way")


@pytest.mark.parametrize(
    ("keys", "window"),
    [
        ("phases: [{name: drive, steps: 61}]", ("drive", range(30, 61))),
        ("phases: [{name: drive, steps: 900, until: {at_least: 500}}]", ("drive", range(100, 500))),
        ("phases: [{name: drive, steps: 600}, {name: test, steps: 250}]", ("test", range(250))),
        ("analysis: {warm_up: 0}", ("drive", range(600))),
        ("analysis: {window: [5, 9]}", ("drive", range(5, 10))),
    ],
)
def test_the_window_begins_after_the_warm_up(file, keys, window):
    assert read_campaign(file(CAMPAIGN + keys)).schedule.window == window


@pytest.mark.parametrize(
    ("classifier", "sentiment"),
    [
        ("language: de", "three_way"),
        ("text_model: facebook/bart-large-mnli", "three_way"),
        ("text_model: someone/model", "entailment"),
        ("text_model: someone/model, sentiment: three_way", "three_way"),
        ("recipe: paper", "entailment"),
        ("languages: {de: {hypotheses: {sentiment: Das ist traurig.}}}", "entailment"),
    ],
)
def test_the_default_sentiment_gives_way_to_a_model_or_wording_of_ones_own(
    file, classifier, sentiment
):
    campaign = read_campaign(file(f"{CAMPAIGN}classifier: {{{classifier}}}"))
    assert campaign.classifier.sentiment == sentiment


@pytest.mark.parametrize(
    ("classifier", "mode"),
    [
        ("language: en, dimensions: {calm: It is calm.}", "light"),
        ("language: de", "exact"),
        ("text_model: facebook/bart-large-mnli", "exact"),
        ("similarity_model: none", "exact"),
        ("recipe: paper", "exact"),
        ("small_model: someone/copy, mode: light", "light"),
    ],
)
def test_light_mode_gives_way_to_another_language_or_model(file, classifier, mode):
    assert read_campaign(file(f"{CAMPAIGN}classifier: {{{classifier}}}")).classifier.mode == mode


def test_values_stay_as_typed(file):
    (lab,) = read_inventory(file(INVENTORY)).labs
    assert (lab.name, [phone.serial for phone in lab.phones]) == ("no", ["0123456", "1E5"])


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.yaml")), ids=lambda p: p.name)
def test_the_examples_fit_the_committed_inventory(example):
    inventory = read_inventory(ROOT / "inventory.yaml")
    assert len(make_plan(read_campaign(example), inventory, source="")) == 16


def plan(sizes, *, per_arm, seed=0, arms="ab", **keys):
    campaign = Campaign(
        name="c",
        seed=seed,
        goal={"topic": "pets"},
        accounts_per_arm=per_arm,
        arms={arm: {"policy": "control"} for arm in arms},
        **keys,
    )
    labs = [
        {"name": f"lab{i}", "virtual": {"phones": size, "attributes": {"age": ["teen", "adult"]}}}
        for i, size in enumerate(sizes)
    ]
    return make_plan(campaign, Inventory(labs=labs), source="inventory.yaml")


@given(st.lists(st.integers(3, 12), min_size=1, max_size=4), st.integers(0, 99), st.data())
def test_every_lab_holds_the_arms_in_equal_numbers(sizes, seed, data):
    per_arm = data.draw(st.integers(1, sum(size // 3 for size in sizes)))
    made = plan(sizes, per_arm=per_arm, seed=seed, arms="abc")
    assert made == plan(sizes, per_arm=per_arm, seed=seed, arms="cab")
    assert len({a.account for a in made}) == len({a.seed for a in made}) == 3 * per_arm
    counts = Counter((a.lab, a.arm) for a in made)
    assert all(counts[a.lab, "a"] == counts[a.lab, "b"] == counts[a.lab, "c"] for a in made)


def test_every_assignment_is_about_as_likely():
    counts = Counter("".join(a.arm for a in plan([4], per_arm=2, seed=s)) for s in range(600))
    assert len(counts) == 6
    assert min(counts.values()) > 70


def test_arms_are_randomised_within_groups():
    made = plan([8], per_arm=2, compare_groups="age")
    assert set(Counter((a.group, a.arm) for a in made).items()) == {
        ((group, arm), 2) for group in ("teen", "adult") for arm in "ab"
    }


def test_too_few_phones():
    with pytest.raises(
        InputError, match=r"inventory\.yaml: too few phones or accounts.* need 8.* are 7"
    ):
        plan([7], per_arm=4)
    with pytest.raises(InputError, match="of which 4 can be used"):
        plan([3, 3], per_arm=3)
