import numpy as np
import pytest
import yaml

from agents import Action, Goal, Observation, QLearning
from farm.base.errors import InputError
from farm.config.inventory import read_inventory
from farm.config.profile import read_profile
from farm.fleet.rehearsal import rehearsal
from farm.fleet.rehearsal.assumptions import Options, prepare
from farm.fleet.rehearsal.pilot import freeze
from farm.fleet.rehearsal.summary import sentences
from tests.farm.device.session.test_own_app import CLIPS
from tests.farm.fleet.rehearsal.test_rehearsal import CONTROL, LEARNER, campaign

TWO = {"a": CONTROL, "b": CONTROL}


def rehearsed(study, folder, labs, most_accounts=2, **options):
    (folder / "inventory.yaml").write_text(yaml.safe_dump({"labs": labs}))
    trials = prepare(study, read_inventory(folder / "inventory.yaml"), Options(**options))
    return rehearsal.rehearse(trials, campaigns=1, target=0.8, most_accounts=most_accounts)


def test_the_nights_between_waves_count_towards_the_days(tmp_path):
    """A wave takes 40 minutes of the lab's one hour, so each needs a day of its own."""
    study = campaign(TWO, accounts=6, steps=20, look_s=119, watch_s=120)
    virtual = {"phones": 2, "world": {"ad_share": 0}}
    lab = {"name": "a", "virtual": virtual, "timezone": "UTC", "hours": "09:00-10:00"}
    found = rehearsed(study, tmp_path, [lab])
    assert found.planned.waves == 6
    assert found.planned.days == pytest.approx(5 + 40 / 1440, abs=0.005)
    assert "in 6 waves, taking about 5.0 days" in " ".join(sentences(found, study))


@pytest.mark.parametrize("arm", [CONTROL, LEARNER | {"pool": True}])
def test_a_campaign_of_one_arm_is_costed_and_gets_no_power(tmp_path, arm):
    study = campaign({"only": arm}, accounts=2, steps=20)
    found = rehearsed(study, tmp_path, [{"name": "a", "virtual": {"phones": 2}}])
    assert (found.contrasts, found.false_positive_rate) == ([], None)
    assert found.planned.accounts == found.curves[0].accounts == 2
    assert "no power to give" in " ".join(sentences(found, study))


def test_no_size_is_tried_that_would_be_refused_as_too_large(tmp_path, monkeypatch):
    monkeypatch.setattr(rehearsal, "_MOST_STEPS_AT_ONCE", 200)
    study = campaign({"a": CONTROL, "control": CONTROL}, accounts=2, steps=20)
    lab = {"name": "a", "virtual": {"phones": 4}}
    assert rehearsed(study, tmp_path, [lab], most_accounts=16).contrasts[0].most_tried == 5


def test_a_worlds_attribute_that_no_account_has_is_pointed_out(tmp_path):
    world = {"by_attribute": {"age": {"Teen": {"like": 1}, "adult": {"like": 0}}}}
    virtual = {"phones": 2, "attributes": {"age": ["teen", "adult"]}, "world": world}
    study = campaign(TWO, accounts=1, steps=20)
    notes = " ".join(rehearsed(study, tmp_path, [{"name": "a", "virtual": virtual}]).notes)
    assert "No account has age 'Teen'" in notes
    assert "adult" not in notes


def test_a_catalogue_with_nothing_to_score_is_refused(tmp_path):
    (tmp_path / "posts.csv").write_text("item_id,caption,category,kind\na,x,y,live\nb,x,y,live\n")
    lab = {"name": "a", "virtual": {"phones": 2, "catalogue": "posts.csv"}}
    with pytest.raises(InputError, match=r"posts\.csv: it has no video or photo"):
        rehearsed(campaign(TWO, accounts=1, steps=20), tmp_path, [lab])


def test_a_goal_without_a_topic_gets_no_topic_score_as_in_a_run():
    study = campaign({"a": {"policy": "threshold"}}, accounts=1, goal={"sentiment": "negative"})
    (session,) = prepare(study, None, Options(world="default")).sessions(0)
    assert np.isnan(session.item_scores["topic"][session.shown]).all()
    liked = [bundle == ("like",) for bundle in session.account.actions]
    assert set(session.item_scores["sentiment"][session.shown[liked]]) == {1}


def test_a_pilot_can_be_frozen_on_a_platform_that_responds_wholly():
    learner, liked = QLearning(Goal(topic=True), rng=np.random.default_rng(0)), 0
    for step in range(1000):
        topic = float(step % 50 == 0 or liked > 12)
        item = Observation(topic=topic, sentiment=0, available=frozenset(Action))
        liked += "like" in learner.act(item)
    frozen = freeze(campaign({"a": LEARNER}), "a", [learner], digest="none", simulated=True)
    assert 0.9 < frozen.lift <= 1


@pytest.mark.parametrize(("label", "bookmarks"), [("", False), ("    bookmark: Salva\n", True)])
def test_a_users_own_app_is_rehearsed_with_the_buttons_of_its_profile(tmp_path, label, bookmarks):
    (tmp_path / "clips.yaml").write_text(CLIPS + label, encoding="utf-8")
    keys = {"app": "clips", "app_profile": read_profile(tmp_path / "clips.yaml")}
    study = campaign({"any": {"policy": "random"}}, accounts=1, steps=60, **keys)
    (session,) = prepare(study, None, Options(world="default")).sessions(0)
    assert (Action.LIKE,) in session.account.actions
    assert ((Action.BOOKMARK,) in session.account.actions) == bookmarks


def test_a_declared_outcome_gets_one_note(tmp_path):
    study = campaign({"only": CONTROL}, accounts=2, steps=20, analysis={"outcome": "on_topic"})
    found = rehearsed(study, tmp_path, [{"name": "a", "virtual": {"phones": 2}}])
    assert sum("codebook" in note for note in found.notes) == 1
