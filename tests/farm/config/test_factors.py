import pytest

from farm.base.errors import InputError
from farm.config.campaign import Campaign, read_campaign
from farm.fleet.preflight.preparation import check_offers
from farm.fleet.run.start import check_unchanged
from tests.labelled_run import as_json, command
from tests.studies import write_run

CAMPAIGN = """\
goal: {topic: pets}
accounts_per_arm: 3
phases: [{name: search, steps: 4}, {name: drive, steps: 40}]
factors:
  query:
    sad: {queries: [sad pets]}
    help: {queries: [pet advice]}
  act:
    passive: {policy: control}
    engage: {policy: threshold}
    placebo: {policy: random_likes, rate_of: engage}
"""
THIRD_FACTOR = "  way:\n" + "".join(f"    w{n}: {{exit_by: skip}}\n" for n in range(17))


def write(folder, old="", new=""):
    assert old in CAMPAIGN
    (file := folder / "campaign.yaml").write_text(
        CAMPAIGN.replace(old, new) if old else CAMPAIGN + new
    )
    return file


def planned(file, phones=18, **options):
    (labs := file.with_name("labs.yaml")).write_text(
        f"labs: [{{name: lab, virtual: {{phones: {phones}}}}}]"
    )
    return (command if options else as_json)("plan", file, "--inventory", labs, **options)


def test_each_combination_of_levels_is_an_ordinary_arm(tmp_path):
    campaign = read_campaign(write(tmp_path))
    assert {name: (a.queries, a.policy, a.rate_of) for name, a in campaign.arms.items()} == {
        "sad+passive": (["sad pets"], "control", None),
        "sad+engage": (["sad pets"], "threshold", None),
        "sad+placebo": (["sad pets"], "random_likes", "sad+engage"),
        "help+passive": (["pet advice"], "control", None),
        "help+engage": (["pet advice"], "threshold", None),
        "help+placebo": (["pet advice"], "random_likes", "help+engage"),
    }
    assert campaign.control is None
    assert Campaign.model_validate_json(campaign.model_dump_json()) == campaign


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("threshold}", "threshold, queries: [x]}", "line 10: the factors query and act both set"),
        ("    help: {queries: [pet advice]}\n", "", "line 5: the factor query needs two levels"),
        ("", THIRD_FACTOR, "line 4: these factors make 102 arms, which is over the limit of 100"),
        ("", "arms: {a: {policy: control}}", "line 12: the arms are made from `factors`"),
        ("", "analysis: {control: sad+passive}", "line 12: a campaign with `factors` has no contr"),
        ("", "analysis: {primary: drift}", "line 12: with `factors`, the primary outcome is a sh"),
        ("[pet advice]", "['@someone']", "line 7: the query '@someone' looks like a handle"),
        ("steps: 4}", "steps: 31}", "line 3: a search phase may have at most 30"),
        ("{name: search, steps: 4}, ", "", "line 6: queries need a search phase"),
        ("policy: threshold", "policy: treshold", "line 10: .*Did you mean 'threshold'"),
        ("policy: threshold", "polcy: threshold", "line 10: unknown key 'polcy'. Did you mean"),
        ("{policy: control}", "", "line 9: the level passive needs a `policy`"),
        ("{policy: control}", "control", "line 9: a level holds keys of an arm"),
        (", rate_of: engage", "", "line 11: random_likes needs `rate_of`"),
        ("rate_of: engage", "rate_of: engag", "line 11: rate_of names a level.*mean 'engage'"),
        ("help:", "a+b:", "line 7: 'a\\+b' cannot name a factor or a level"),
        ("help:", "Sad:", "line 7: 'Sad' is given twice"),
        ("", "  idle: {a: {}, b: {}}", "line 12: no level of idle sets anything"),
        (CAMPAIGN[CAMPAIGN.index("  query") : CAMPAIGN.index("  act")], "", "takes two factors"),
    ],
)
def test_a_mistake_is_named_with_the_line_of_its_level(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        read_campaign(write(tmp_path, old, new))


def test_what_an_app_lacks_is_named_with_the_line_of_its_level(tmp_path):
    file = write(tmp_path, "threshold}", "threshold, bundle: like+bookmark}")
    file.write_text(file.read_text() + "app: youtube\n")
    with pytest.raises(InputError, match=r"line \d+: the app youtube does not offer") as error:
        check_offers(file, read_campaign(file))
    assert any(f"line {number}:" in str(error.value) for number in (6, 10))


def test_the_plan_fills_every_cell_and_gives_the_smallest_p_of_the_family(tmp_path):
    plan = planned(write(tmp_path))
    arms = [assignment["arm"] for assignment in plan["assignments"]]
    assert sorted(map(arms.count, set(arms))) == [3] * 6
    # Two strata of 3 + 3 accounts, two sides, and five tests.
    assert plan["smallest_p"] == pytest.approx(2 / 20**2 * 5)
    assert plan["warnings"] == []
    assert "6 arms of 3 accounts need 18" in planned(write(tmp_path), 17, status=2)


def test_a_run_resumes_from_its_file_unless_a_level_was_edited(tmp_path):
    file, run = write(tmp_path), tmp_path / "run"
    manifest = write_run(run, read_campaign(file), lambda _: [{}])
    manifest = manifest.model_copy(update={"campaign_file": file})
    assert check_unchanged(run, manifest, as_planned=False).campaign == manifest.campaign
    write(tmp_path, "pet advice", "pet tips")
    with pytest.raises(InputError, match=r'help\+passive.queries.1 is "pet tips"'):
        check_unchanged(run, manifest, as_planned=False)


def test_the_digest_tells_which_level_is_the_baseline(tmp_path):
    sad, helped = CAMPAIGN.splitlines(keepends=True)[5:7]
    usual, turned = planned(write(tmp_path)), planned(write(tmp_path, sad + helped, helped + sad))
    assert usual["assignments"] == turned["assignments"]
    assert usual["digest"] != turned["digest"]


@pytest.mark.parametrize(
    ("old", "new", "warning"),
    [
        ("accounts_per_arm: 3", "accounts_per_arm: 1", "An interaction cannot be tested"),
        ("accounts_per_arm: 3", "accounts_per_arm: 2", "No result can reach alpha"),
        ("{queries: [sad pets]}", "", "One level has no queries"),
    ],
)
def test_the_plan_warns_of_a_weak_design(tmp_path, old, new, warning):
    assert any(warning in own for own in planned(write(tmp_path, old, new))["warnings"])
