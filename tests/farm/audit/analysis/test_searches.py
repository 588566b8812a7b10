"""What the findings say of a search phase, and of arms with goals of their own, after a run."""

import pytest

from classifiers.recipe import Scores
from tests.bench import Bench, KeywordModels, answered
from tests.command import as_json, feedaudit


class Models(KeywordModels):
    def score(self, post, **more):
        scores = super().score(post, **more).result()
        if scores.topic is None:
            return answered(scores)
        return answered(Scores(scores.topic, dimensions={"about the": float(" the " in post.text)}))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    arms = {
        "driven": {"policy": "threshold", "queries": ["puppy", "lonely"]},
        "other": {"policy": "threshold", "goal": {"topic": "the"}},
        "control": {"policy": "control", "queries": ["cooking"]},
    }
    bench = Bench(
        tmp_path_factory.mktemp("run"),
        arms=arms,
        phases=[{"name": "search", "steps": 2}, {"name": "drive", "steps": 14}],
        world={"blocked_searches": ["lonely"], "help_searches": ["lonely"]},
    )
    bench.finish(models=Models())
    return bench


def test_blocked_searches_and_offers_of_help_are_counted_also_in_an_export(run, tmp_path):
    found = as_json("analyze", run.folder.path)
    answers = {s["query"]: [a for a, n in s["answers"].items() if n] for s in found["searches"]}
    assert answers == {"puppy": ["results"], "lonely": ["help", "blocked"], "cooking": ["results"]}
    assert [comparison["balance"] for comparison in found["comparisons"]] == [None, None]
    feedaudit("export", run.folder.path, "--out", tmp_path / "export")
    assert as_json("analyze", tmp_path / "export")["searches"] == found["searches"]


def test_the_verdict_says_that_the_treatment_included_searching(run):
    texts = {
        c["arm"]: c["verdicts"][0]["text"]
        for c in as_json("analyze", run.folder.path)["comparisons"]
    }
    assert (
        "included searching: driven searched for “puppy”, “lonely”, and control" in texts["driven"]
    )
    assert "blocked the search for “lonely”" in texts["driven"]
    assert "other did not search" in texts["other"]


def test_an_agent_acts_on_the_score_of_its_arms_goal(run):
    rows = [row for row in run.rows() if row["arm"] == "other" and row["phase"] == "drive"]
    posts = [row for row in rows if row["decision_topic"] is not None]
    assert {row["action"] for row in posts} == {"like", "skip"}
    for row in posts:
        assert row["decision_topic"] == dict(row["dimensions"])["about the"]
        assert (row["action"] == "like") == (" the " in row["caption"])
