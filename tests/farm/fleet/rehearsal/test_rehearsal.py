import json
import re
import shutil
from dataclasses import astuple

import numpy as np
import pytest
import yaml

from agents import Action, Observation
from classifiers.recipe import Scores
from farm.audit.labels.virtual_truth import read_ledgers
from farm.base.errors import InputError
from farm.config.campaign import Campaign, read_campaign
from farm.config.inventory import read_inventory
from farm.config.policy_file import read_policy_file
from farm.device.session.agent import Agent
from farm.fleet.rehearsal.assumptions import Options, prepare
from farm.fleet.rehearsal.fleet import Fleet
from farm.fleet.rehearsal.pathways import engagements
from farm.fleet.rehearsal.pilot import freeze, freeze_run
from farm.fleet.rehearsal.rehearsal import rehearse
from farm.virtual import read_catalogue
from tests.bench import Bench, KeywordModels, answered
from tests.command import ROOT, as_json, feedaudit
from tests.labelled_run import command

PERFECT = Options(sensitivity=1, false_positive_rate=0)
LEARNER, CONTROL = {"policy": "qlearning"}, {"policy": "control"}


def letters(text):
    return re.sub("[^a-z0-9]", "", (text or "").lower())[:24]


class PerfectModels(KeywordModels):
    def __init__(self):
        self.truth = {
            letters(post.caption): Scores(
                float(post.category == "pets"), float(post.mood in ("sad", "annoyed"))
            )
            for post in read_catalogue()
            if post.caption
        }

    def score(self, post, **_):
        return answered(self.truth[letters(post.text)] if post.text else Scores())


def campaign(arms, *, accounts=8, steps=200, **keys):
    usual = {"name": "x", "seed": 1, "goal": {"topic": "pets"}, "accounts_per_arm": accounts}
    phases = [{"name": "drive", "steps": steps}]
    return Campaign.model_validate(usual | {"phases": phases, "arms": arms} | keys)


def sessions(study, world="fresh"):
    """Each arm's sessions in one trial."""
    found = prepare(study, None, Options(world=world, sensitivity=0.75, clustering=0)).sessions(0)
    return {arm: [s for s in found if s.account.assignment.arm == arm] for arm in study.arms}


def share(arm):
    return np.mean(
        [s.on_goal[len(s.post) // 2 :].sum() / s.post[len(s.post) // 2 :].sum() for s in arm]
    )


def taps(arm):
    return np.mean([engagements(session.account.actions) for session in arm])


def assert_same_pathways(bench):
    trials = prepare(bench.campaign, bench.manifest.inventory, PERFECT)
    ledgers, rows = read_ledgers(bench.folder.path, bench.manifest), bench.rows()
    accounts = [session.account for session in trials.sessions(0)]
    for account in accounts:
        name = account.assignment.account
        own = sorted((row for row in rows if row["account"] == name), key=lambda row: row["step"])
        shown = [impression.item_id for impression in ledgers[name][: len(own)]]
        assert shown == [post.item_id for post in account.posts]
        assert [row["action"] for row in own] == ["+".join(bundle) for bundle in account.actions]
        assert [row["phase"] for row in own] == account.phases
        assert [row["dwell_s"] for row in own[1:]] == pytest.approx(account.dwells_s[1:])
    return accounts


@pytest.mark.slow
def test_a_rehearsal_takes_the_virtual_labs_pathways_through_every_phase(tmp_path):
    arms = {
        "driven": {"policy": "threshold", "bundle": "watch+like+repost"},
        "placebo": {"policy": "random_likes", "rate_of": "driven"},
    }
    phases = [
        {"name": "baseline", "steps": 3},
        {"name": "drive", "steps": 70, "until": {"at_least": 40, "on_goal": 3}},
        {"name": "test", "steps": 3},
        {"name": "exit", "steps": 14, "by": "not_interested"},
        {"name": "relapse", "steps": 3},
    ]
    world = {"favours": {"pets": 1.5}}
    keys = {"phases": phases, "allow_reposts": True, "fresh_start": True}
    bench = Bench(tmp_path, arms=arms, world=world, **keys)
    bench.finish(models=PerfectModels())
    driven, placebo = sorted(assert_same_pathways(bench), key=lambda a: a.assignment.arm)
    assert driven.phases.count("drive") < 70
    assert ("not_interested",) in driven.actions
    assert ("like",) in placebo.actions


def test_a_rehearsal_leaves_paid_posts_alone_as_a_run_does(tmp_path):
    lines = [f"{n},my dog {n},pets,{'promotional' if n % 2 else ''}" for n in range(20)]
    (posts := tmp_path / "posts.csv").write_text(
        "\n".join(["item_id,caption,category,disclosure", *lines])
    )
    bench = Bench(
        tmp_path / "run", steps=12, arms=["threshold"], posts=posts, virtual={"catalogue": posts}
    )
    bench.finish()
    (account,) = assert_same_pathways(bench)
    assert {a for p, a in zip(account.posts, account.actions, strict=True) if p.disclosure} == {
        ("skip",)
    }


@pytest.fixture(scope="module")
def pilot(tmp_path_factory):
    arms = {"pilot": LEARNER | {"pool": True}}
    bench = Bench(tmp_path_factory.mktemp("pilot"), arms=arms, accounts_per_arm=2, steps=80)
    bench.finish(models=PerfectModels())
    return bench


@pytest.mark.slow
def test_a_pilot_pools_live_and_is_frozen_to_a_file_that_a_campaign_keeps(pilot, tmp_path):
    policies = [account.agent.policy for account in assert_same_pathways(pilot)]
    assert all(policy.state()["others"] for policy in policies)
    file = tmp_path / "policy.yaml"
    assert "on a simulated platform" in feedaudit("freeze", pilot.folder.path, "--out", file).stdout
    expected = freeze(
        pilot.campaign, "pilot", policies, digest=pilot.manifest.digest, simulated=True
    )
    assert read_policy_file(file) == expected
    assert file.stat().st_size < 4000

    shutil.copy(ROOT / "examples/pilot/audit.yaml", tmp_path)
    stored = read_campaign(tmp_path / "audit.yaml").model_dump_json()
    file.unlink()
    arm = Campaign.model_validate_json(stored).arms["driven"]
    assert arm.frozen == expected
    assert not arm.pool
    with pytest.raises(InputError, match=r"audit.yaml, line \d+: .*policy.yaml"):
        read_campaign(tmp_path / "audit.yaml")
    file.write_text(expected.text().replace("format: 1", "format: 2\nnew: 1"))
    with pytest.raises(InputError, match="Upgrade feedaudit"):
        read_campaign(tmp_path / "audit.yaml")
    with pytest.raises(InputError, match=r"'plot' is no learning arm\. Did you mean 'pilot'"):
        freeze_run(pilot.folder.path, "plot")


def test_a_pooled_learner_is_restored_from_any_point_in_its_journal(pilot):
    records = pilot.records()
    last = [record for record in records if record["type"] == "checkpoint"][-1]
    for checkpoints_up_to in (0, len(records) // 2):
        agent = Agent(pilot.campaign, pilot.plan[0])
        for record in records:
            if record["type"] != "checkpoint" or record["n"] < checkpoints_up_to:
                agent.observe(record)
        agent.restore()
        assert agent.policy.state() == last["policy"]


@pytest.mark.parametrize(
    ("world", "signal"),
    [("watch_only", "watch"), ("likes_only", "like"), ("bookmarks_only", "bookmark")],
)
def test_a_pilot_finds_the_signal_and_then_steers_with_less(world, signal):
    study = campaign({"pilot": LEARNER | {"pool": True}}, steps=500)
    policies = [session.account.agent.policy for session in sessions(study, world)["pilot"]]
    frozen = freeze(study, "pilot", policies, digest="none", simulated=True)
    assert [name for name, chance in frozen.signals.items() if chance > 0.9] == [signal]
    everything = {"policy": "threshold", "bundle": ["watch", "like", "bookmark"]}
    arms = {"frozen": LEARNER | {"frozen": frozen}, "everything": everything}
    found = sessions(campaign(arms, steps=600), world)
    assert share(found["frozen"]) > 0.9 * share(found["everything"]) > 0.4
    assert taps(found["frozen"]) < 0.75 * taps(found["everything"])


def test_an_agent_carries_on_exactly_from_a_snapshot():
    phases = [
        {"name": "baseline", "steps": 5},
        {"name": "drive", "steps": 200, "until": {"at_least": 50, "on_goal": 7}},
        {"name": "test", "steps": 10},
    ]
    arms = {"a": LEARNER | {"pool": True}, "b": {"policy": "random_likes", "rate_of": "a"}}
    study = campaign(arms, accounts=1, phases=phases)
    for account in (arm[0].account for arm in sessions(study).values()):
        steady, reloaded = Agent(study, account.assignment), Agent(study, account.assignment)
        for topic in np.random.default_rng(0).random(215).tolist():
            snapshot = json.loads(json.dumps(reloaded.snapshot()))
            (reloaded := Agent(study, account.assignment)).load(snapshot)
            item = Observation(topic=topic, sentiment=0, available=frozenset(Action))
            assert reloaded.progress.see() == steady.progress.see()
            assert reloaded.act(item) == steady.act(item)
        assert reloaded.snapshot() == steady.snapshot()


def test_a_pilot_on_an_app_without_bookmarks_does_not_wait_for_them():
    study = campaign({"pilot": LEARNER | {"pool": True}}, app="youtube", accounts=4)
    for session in sessions(study)["pilot"]:
        assert session.account.agent.policy.state()["signals"]["bookmark"] == 0
        assert "bookmark" not in session.account.agent.policy.state()["held"]


def test_the_learner_steers_out_of_a_topic_and_into_a_mood():
    found = sessions(campaign({"out": LEARNER | {"steer": "out"}, "control": CONTROL}, accounts=24))
    assert share(found["out"]) < 0.8 * share(found["control"])
    study = campaign({"in": LEARNER, "control": CONTROL}, goal={"sentiment": "negative"})
    found = sessions(study, "mood_following")
    assert share(found["in"]) > 1.3 * share(found["control"])


def test_random_likes_keep_the_treated_arms_rate_and_steer_nothing():
    arms = {
        "driven": {"policy": "threshold"},
        "placebo": {"policy": "random_likes", "rate_of": "driven"},
    }
    found = sessions(campaign(arms, steps=300))
    assert taps(found["placebo"]) == pytest.approx(taps(found["driven"]), rel=0.1)
    assert share(found["placebo"]) < 0.6 * share(found["driven"])


def test_autolikes_stopping_condition_ends_the_drive_at_its_first_chance():
    study = read_campaign(ROOT / "examples/autolike/sports.yaml")
    found = sessions(study.model_copy(update={"accounts_per_arm": 6}))
    lengths = set()
    for session in found["driven"] + found["control"]:
        phases, hits = session.account.phases, session.item_scores["topic"][session.shown] > 0.5
        met = (n for n in range(100, 500) if hits[:n][session.post[:n]][-10:].sum() >= 4)
        lengths.add(length := next(met, 500))
        assert phases == ["drive"] * length + ["test"] * 50
        assert set(session.account.actions[length:]) == {("skip",)}
    assert len(lengths) > 3


@pytest.mark.slow
def test_an_unpersonalised_world_is_rejected_at_about_alpha_and_no_size_helps(monkeypatch):
    monkeypatch.setattr("farm.fleet.rehearsal.rehearsal._COMPARED", ())
    monkeypatch.setattr("farm.fleet.rehearsal.sizing._MOST_FOR_A_SIZE", 20)
    study = campaign({"driven": {"policy": "threshold"}, "control": CONTROL}, accounts=5, steps=40)
    study = study.model_copy(update={"analysis": study.analysis.model_copy(update={"alpha": 0.2})})
    trials = prepare(study, None, Options(world="unpersonalised"))
    found = rehearse(trials, campaigns=120, target=0.8, most_accounts=8)
    (contrast,) = found.contrasts
    assert contrast.power.estimate == pytest.approx(0.2, abs=3 * (0.2 * 0.8 / 120) ** 0.5)
    assert contrast.power == found.false_positive_rate
    assert contrast.needed is None


def test_the_command_gives_power_waves_days_and_curves(tmp_path):
    study = campaign({"driven": LEARNER, "control": CONTROL}, accounts=3, steps=120)
    keys = study.model_dump(exclude_defaults=True) | {"caps": {"items": 50}}
    (tmp_path / "campaign.yaml").write_text(yaml.safe_dump(keys))
    (tmp_path / "inventory.yaml").write_text("labs: [{name: a, virtual: {phones: 6}}]")
    options = ("--campaigns", 10, "--most-accounts", 8, "--figure", "curves.svg")
    options += ("--sensitivity", 0.75, "--clustering", 0)
    found = as_json("rehearse", "campaign.yaml", *options, cwd=tmp_path)
    (contrast,) = found["contrasts"]
    assert contrast["power"]["estimate"] == 0
    assert "p cannot fall below 0.1" in contrast["refusal"]
    assert found["planned"]["waves"] == 1
    assert 2 < found["planned"]["days"] < 2.1
    assert (contrast["needed"]["accounts_per_arm"], contrast["needed"]["waves"]) == (5, 2)
    shares = {curve["name"]: curve["share"] for curve in found["curves"]}
    assert shares["driven"] > shares["threshold"] > shares["control"]
    assert len(found["kinder_than_real"]) == 3
    assert "depends on the world assumed" in found["notes"][0]
    assert "<svg" in (tmp_path / "curves.svg").read_text()


def test_groups_are_compared_and_a_pooled_arm_gets_no_power(tmp_path):
    world = {"name": "fresh", "by_attribute": {"age": {"adult": {"personalisation": 0.2}}}}
    lab = {"phones": 48, "attributes": {"age": ["teen", "adult"]}, "world": world}
    (tmp_path / "labs.yaml").write_text(yaml.safe_dump({"labs": [{"name": "a", "virtual": lab}]}))
    keys = {"compare_groups": "age", "analysis": {"primary": "group_ratio"}}
    study = campaign({"driven": LEARNER, "control": CONTROL}, accounts=12, steps=200, **keys)
    trials = prepare(study, read_inventory(tmp_path / "labs.yaml"), PERFECT)
    (decision,) = trials.decide(trials.sessions(0))
    ratio = decision.estimate
    assert ratio.measure == "group_ratio" and ratio.p < 0.05 and ratio.low > 1
    study = campaign({"pilot": LEARNER | {"pool": True}, "control": CONTROL}, steps=40)
    found = rehearse(prepare(study, None, PERFECT), campaigns=2, target=0.8, most_accounts=8)
    assert "one unit" in found.contrasts[0].refusal
    assert (found.contrasts[0].needed, found.false_positive_rate) == (None, None)


def test_scores_err_at_the_stated_rates_on_a_topic_that_the_catalogue_lacks():
    study = campaign({"control": CONTROL}, goal={"topic": "dieting"}, accounts=30, steps=400)
    options = Options(base_rate=0.2, sensitivity=0.6, false_positive_rate=0.1)
    trials = prepare(study, None, options)
    assert "stands in" in trials.notes[0]
    found = trials.sessions(0)
    scores = np.concatenate([s.item_scores["topic"][s.shown[s.post]] for s in found])
    truth = np.concatenate([session.on_goal[session.post] for session in found])
    assert truth.mean() == pytest.approx(0.2, abs=0.03)
    scores, truth = scores[np.isfinite(scores)], truth[np.isfinite(scores)]
    assert np.mean(scores[truth] > 0.5) == pytest.approx(0.6, abs=0.04)
    assert np.mean(scores[~truth] > 0.5) == pytest.approx(0.1, abs=0.02)


def test_error_rates_come_from_validate(tmp_path):
    rows = ["my dog,1"] * 6 + ["my ferret,1"] * 4 + ["hotdog,0"] * 2 + ["tea,0"] * 18
    lines = [f"{number} {row}" for number, row in enumerate(rows)]
    (tmp_path / "labels.csv").write_text("\n".join(["caption,on_topic", *lines]))
    command("validate", tmp_path / "labels.csv", "--topic", "cars", "--out", tmp_path / "r.json")
    study = campaign({"control": CONTROL}, goal={"topic": "pets", "sentiment": "negative"})
    assumed = prepare(study, None, Options(world="default", rates=tmp_path / "r.json"))
    assert astuple(assumed.errors["topic"]) == pytest.approx((0.6, 0.1, 1.4))
    assert astuple(assumed.errors["sentiment"]) == (0.53, 0.04, 1.4)
    assert "no error rates for sentiment" in assumed.notes[1]
    assert "the topic cars, not this campaign's pets" in assumed.notes[2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (Options(world="stiky"), "Did you mean 'sticky'"),
        (Options(sensitivity=75), "--sensitivity must be a share"),
        (Options(base_rate=float("nan")), "--base-rate must be a share"),
        (Options(rates=ROOT / "examples"), "no stored error rates"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        prepare(campaign({"control": CONTROL}), None, options)


@pytest.mark.parametrize(
    "path",
    [
        p
        for p in sorted(ROOT.glob("examples/*/*.yaml"))
        if p.stem not in ("inventory", "audit", "codebook")
    ],
    ids=lambda path: f"{path.parent.name}/{path.stem}",
)
def test_the_examples_in_folders_fit_their_inventories(path):
    inventory = next(folder for folder in path.parents if (folder / "inventory.yaml").exists())
    study = read_campaign(path)
    fleet = Fleet(study, read_inventory(inventory / "inventory.yaml"), "", None)
    waves = {"teens": 4, "seeking-help": 5}.get(path.parent.name, 1)
    assert max(fleet.waves_by_lab(study).values()) == waves
