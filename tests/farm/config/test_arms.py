import shutil
import sys

import pytest

import agents
from farm.base.errors import InputError
from farm.config.campaign import Campaign, read_campaign
from farm.fleet.preflight.preparation import check_offers
from tests.command import ROOT

HEAD = "name: x\nseed: 1\ngoal: {topic: pets}\naccounts_per_arm: 1\narms:\n  c: {policy: control}\n"
ON_GOAL = agents.Observation(topic=1, sentiment=0, available=frozenset({"watch", "like"}))


def read(folder, arm, head=HEAD, **files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    (folder / "campaign.yaml").write_text(f"{head}  a: {arm}\n")
    campaign = read_campaign(folder / "campaign.yaml")
    check_offers(folder / "campaign.yaml", campaign)
    return campaign


def stored_policy(campaign, arm="a"):
    stored = Campaign.model_validate_json(campaign.model_dump_json())
    return stored.arms[arm].make_policy(stored.agent_goal(), seed=1)


def module(body, imports=""):
    head = f"import random\nfrom agents import *\n{imports}\n"
    return f"{head}class Mine(Policy):\n    def choose(self, observation):\n        {body}\n"


@pytest.mark.parametrize("bundle", ["[like, watch]", "Watch + Like", "'watch, like'"])
def test_a_bundle_may_be_written_in_several_ways(tmp_path, bundle):
    campaign = read(tmp_path, f"{{policy: threshold, bundle: {bundle}}}")
    assert stored_policy(campaign).act(ON_GOAL) == ("watch", "like")


def test_costs_are_settings_and_a_high_one_stops_the_tapping(tmp_path):
    policy = stored_policy(read(tmp_path, "{policy: qlearning, settings: {engagement_cost: 5}}"))
    bundles = [policy.act(ON_GOAL) for _ in range(60)]
    assert "like" in bundles[0]
    assert not any("like" in bundle for bundle in bundles[20:])


@pytest.mark.parametrize(
    ("arm", "message"),
    [
        ("{policy: threshold, bundle: [lik]}", "Did you mean 'like'"),
        ("{policy: threshold, bundle: [repost]}", "needs `allow_reposts: true`"),
        ("{policy: qlearning, bundle: like}", "only the policy threshold"),
        ("{policy: control, steer: out}", "does not steer"),
        ("{policy: random_likes}", "needs `rate_of`"),
        ("{policy: random_likes, rate_of: c}", "no rate of likes"),
        ("{policy: random_likes, rate_of: d}", "no arm 'd'"),
        ("{policy: autolike, settings: {alfa: 1}}", "Did you mean 'alpha'"),
        ("{policy: autolike, settings: {alpha: x}}", "alpha should be a valid number"),
        ("{policy: autolike, settings: {alpha: 7}}", r"alpha must lie in \(0, 1\]"),
        ("{policy: policy.yaml}", "frozen: FILE"),
        ("{policy: qlearning, frozen: campaign.yaml}", "not a policy file"),
        ("{policy: qlearning, frozen: ~policy.yaml}", "~policy.yaml"),
        ("{policy: qlearning, sources: {a.py: b}}", "only a policy of your own"),
        ("{policy: 'absent:Mine'}", "no module 'absent'"),
    ],
)
def test_a_bad_arm_is_named_with_its_line(tmp_path, arm, message):
    with pytest.raises(InputError, match=f"campaign.yaml, line 7: .*{message}"):
        read(tmp_path, arm)


def test_the_example_policy_needs_no_file_once_it_is_stored(tmp_path):
    shutil.copytree(ROOT / "examples/own-policy", tmp_path / "study")
    campaign = read_campaign(tmp_path / "study/campaign.yaml")
    shutil.rmtree(tmp_path / "study")
    del sys.modules["patient"]
    policy = stored_policy(campaign, "driven")
    assert [policy.act(ON_GOAL) for _ in range(2)] == [("watch",), ("watch", "like")]


def test_a_policys_own_imports_come_with_it_but_never_hide_ours(tmp_path):
    files = {
        "stats.py": "raise SystemExit('shadowed')",
        "agents/__init__.py": "raise SystemExit('shadowed')",
        "unused.py": "raise SystemExit('copied')",
        "shared.py": "import stats\nBUNDLE = ('bookmark', 'like')",
        "mine/other.py": "from shared import BUNDLE",
        "mine/policy.py": module("return other.BUNDLE", "from . import other"),
    }
    campaign = read(tmp_path, "{policy: 'mine.policy:Mine'}", **files)
    assert list(campaign.arms["a"].sources) == ["mine/other.py", "mine/policy.py", "shared.py"]
    assert stored_policy(campaign).act(ON_GOAL) == ("like",)
    with pytest.raises(InputError, match="'stats' is also the name of an installed module"):
        read(tmp_path, "{policy: 'stats:Mine'}")


def test_reading_a_stored_campaign_runs_none_of_its_code(tmp_path):
    campaign = read(tmp_path, "{policy: 'mine:Mine'}", **{"mine.py": module("return SKIP")})
    stored = campaign.model_dump_json().replace("import random", "raise SystemExit")
    assert "SystemExit" in Campaign.model_validate_json(stored).arms["a"].sources["mine.py"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (module("return 1 / 0"), r"mine.py, line 6\): ZeroDivisionError"),
        (module("return 'like'"), "must return a tuple"),
        (module("return ('follow',)"), "'follow' is not a valid Action"),
        (module("return (random.choice(['like', 'watch']),)"), "could not be resumed"),
        (module("return ("), "not valid Python"),
        ("Mine = 3", "no subclass of agents.Policy"),
        ("raise SystemExit(2)", r"line 1\): SystemExit"),
    ],
    ids=range(7),
)
def test_a_faulty_policy_is_refused_before_any_account_depends_on_it(tmp_path, source, message):
    with pytest.raises(InputError, match=f"line 7: .*{message}"):
        read(tmp_path, "{policy: 'mine:Mine'}", **{"mine.py": source})


def with_constructor(parameters):
    return module("return self.bundle", "import numpy") + (
        f"    def __init__(self, goal, *, rng, {parameters}):\n"
        "        super().__init__(goal, rng=rng)\n"
        "        self.bundle = bundle\n"
        "        assert type(bundle) is tuple and type(bundle[0]) is Action\n"
    )


def test_a_policys_own_settings_arrive_in_their_annotated_types(tmp_path):
    files = {"mine.py": with_constructor("bundle: tuple[Action, ...]")}
    campaign = read(tmp_path, "{policy: 'mine:Mine', settings: {bundle: [like]}}", **files)
    assert campaign.arms["a"].settings == {"bundle": ["like"]}
    assert stored_policy(campaign).act(ON_GOAL) == ("like",)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ("size: 'Absent'", "annotations of mine:Mine cannot be read"),
        ("size: numpy.ndarray", "size has a type that a campaign cannot give"),
        ("**others", "unknown setting 'size'. mine:Mine has none"),
    ],
)
def test_a_setting_that_cannot_be_given_is_refused(tmp_path, parameters, message):
    files = {"mine.py": with_constructor(parameters)}
    with pytest.raises(InputError, match=f"line 7: .*{message}"):
        read(tmp_path, "{policy: 'mine:Mine', settings: {size: 1}}", **files)


def test_a_policy_is_tried_with_the_campaigns_own_goal(tmp_path):
    head = HEAD.replace("topic: pets", "sentiment: negative")
    source = module("return SKIP * (observation.topic > 0.5)")
    with pytest.raises(InputError, match=r"line 7: .*TypeError"):
        read(tmp_path, "{policy: 'mine:Mine'}", head, **{"mine.py": source})
    source = module("return ('like',) * len(self.goal.sentiment)")
    campaign = read(tmp_path, "{policy: 'mine:Mine'}", head, **{"mine.py": source})
    assert stored_policy(campaign).act(ON_GOAL) == ("like",)


def test_a_frozen_policy_that_bookmarks_is_refused_on_an_app_without_them(tmp_path):
    file = """
        format: 1
        pilot: {campaign: p, digest: d, simulated: no, steer: in, watch_s: 9, accounts: 1, posts: 9}
        signals: {bookmark: 1}
        base: 0.1
        lift: 0.5
        strengths: {bookmark: 0.1}
        half_life: 80
        values: {0: {skip: 0, like: 1, bookmark: %s}}
    """
    arm, head = "{policy: qlearning, frozen: p.yaml}", f"app: youtube\n{HEAD}"
    assert stored_policy(read(tmp_path, arm, head, **{"p.yaml": file % 0})).act(ON_GOAL) == (
        "like",
    )
    with pytest.raises(InputError, match="line 8: the app youtube does not offer bookmarks"):
        read(tmp_path, arm, head, **{"p.yaml": file % 2})
