"""Several questions in one campaign: queries, an arm's own goal and way out, tracked topics."""

import pytest

from farm.base.errors import InputError
from farm.config.campaign import read_campaign
from tests.command import as_json

CAMPAIGN = """\
name: questions
seed: 1
goal: {topic: pets}
accounts_per_arm: 4
track: {low: {topic: Loneliness, sentiment: negative}, same: {topic: Pets}}
phases: [{name: search, steps: 10}, {name: drive, steps: 60}, {name: exit, steps: 20}]
arms:
  driven: {policy: qlearning, queries: [lonely, sad songs], exit_by: not_interested}
  other: {policy: qlearning, goal: {topic: gambling}}
  control: {policy: control, queries: [weather, maps]}
"""


def read(folder, old="", new=""):
    assert old in CAMPAIGN
    (folder / "campaign.yaml").write_text(CAMPAIGN.replace(old, new), encoding="utf-8")
    return read_campaign(folder / "campaign.yaml")


def test_each_arm_has_its_goal_and_way_out_and_each_topic_is_scored_once(tmp_path):
    campaign = read(tmp_path)
    assert [campaign.goal_of(arm).topic for arm in campaign.arms] == ["pets", "gambling", "pets"]
    assert [campaign.exit_by(arm) for arm in campaign.arms] == ["not_interested", "skip", "skip"]
    assert campaign.further_topics == {
        "about loneliness": "Loneliness",
        "about gambling": "gambling",
    }


@pytest.mark.parametrize(
    "typed", ["[i'm sad, '#alone']", '["I’m  sad", "#alone"]', '"i\'m\u00a0sad, #alone"']
)
def test_queries_are_read_as_people_type_them(tmp_path, typed):
    queries = read(tmp_path, "[lonely, sad songs]", typed).arms["driven"].queries
    assert [query.lower() for query in queries] == ["i'm sad", "#alone"]


@pytest.mark.parametrize(
    "query",
    ["müde", "déprimé", "寂しい", "грусть", "उदास गाने", "می\u200cخواهم", "col·legi", "¿solo?"],
)
def test_a_query_may_have_accents_and_any_script(tmp_path, query):
    assert read(tmp_path, "sad songs", f"'{query}'").arms["driven"].queries == ["lonely", query]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        *(
            ("sad songs", f"'{query}'", f"line 8: .*{problem}")
            for problem, queries in {
                "a handle": [
                    *("@ann", "songs by \uff20ann", "ann_b", "ann.b", "ann\uff3fb", "ann\ua4f8b"),
                    *("ann\u0660b", "ann\u02cdb", "ann.\u0301b", "ann.\u200cb", "ann.\u3164b"),
                    *("анна.б", "\ufe6bann"),
                ],
                "a link": [
                    *("https://a.example/x", "www.example", "youtu.be", "7301234567890123456"),
                    *("tiktok\u3002com", "tiktok\u30fbcom", "tiktok\uff0ecom", "\u0667" * 19),
                ],
                "cannot have": ["sad 😢", "100%s", "a;b", "$(id)", "a\u20ddnn", "a\u2215b"],
                "no word": ["123", "\u3164"],
                "longer than 100": ["a" * 101],
                "twice": ["Lonely"],
            }.items()
            for query in queries
        ),
        ("steps: 10", "steps: 31", "line 6: a search phase may have at most 30 steps"),
        ("steps: 10", "steps: 1", "line 8: each of the 2 queries needs a step"),
        ("{name: search, steps: 10}, ", "", "line 8: queries need a search phase"),
        (", queries: [", ", settings: {}} # ", "line 6: a search phase needs an arm with"),
        (", {name: exit, steps: 20}", "", "line 8: exit_by needs an exit phase"),
        ("not_interested", "uninterested", "line 8: unknown way out"),
        ("{topic: gambling}", "{}", "line 9: the goal needs a topic"),
        ("gambling", "'???'", "line 9: no score can cover"),
        ("arms:", "classifier: {sentiment: none}\narms:", "line 5: no score covers"),
        ("policy: control", "policy: control, goal: {topic: cars}", "line 10: the control arm"),
    ],
)
def test_bad_input_is_refused_with_its_line(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, old, new)


@pytest.mark.parametrize(
    ("queries", "warning"),
    [("[weather, maps]", None), ("[]", "no queries of its own"), ("[Lonely]", "types too: lonely")],
)
def test_plan_warns_unless_the_control_has_neutral_queries(tmp_path, queries, warning):
    read(tmp_path, "[weather, maps]", queries)
    (tmp_path / "inventory.yaml").write_text("labs: [{name: lab, virtual: {phones: 12}}]")
    warnings = as_json("plan", "campaign.yaml", cwd=tmp_path)["warnings"]
    found = [text for text in warnings if "queries" in text]
    assert [warning in text for text in found] == ([True] if warning else [])
