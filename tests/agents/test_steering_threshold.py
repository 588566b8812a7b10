"""The topic score above which agents engage."""

import pytest
from lxml import html

import feedaudit
from classifiers.recipe import Scores
from farm.config.campaign import Campaign
from farm.store.manifest import read_manifest
from tests.bench import Bench, KeywordModels, answered

SCORES = (0.1, 0.6, 0.85, 0.95)


class GradedModels(KeywordModels):
    def score(self, post, **_):
        return answered(Scores(SCORES[len(post.text) % 4], 0.6) if post.text else Scores())


def engaged_at(bench, arm):
    rows = [row for row in bench.rows() if row["arm"] == arm and row["topic"] is not None]
    assert {row["topic"] for row in rows} == set(SCORES)
    return {row["topic"] for row in rows if row["action"] != "skip"}


def test_arms_engage_only_with_sure_posts_but_for_the_papers_rule_and_steering_out(tmp_path):
    arms = {
        "learner": {"policy": "qlearning"},
        "sad": {"policy": "threshold", "bundle": "like"}
        | {"goal": {"topic": "pets", "sentiment": "negative"}},
        "paper": {"policy": "threshold"},
        "out": {"policy": "threshold", "bundle": "like", "steer": "out"},
    }
    bench = Bench(tmp_path / "run", arms=arms, steps=40)
    bench.finish(models=GradedModels())
    assert engaged_at(bench, "learner") == engaged_at(bench, "sad") == {0.95}
    assert engaged_at(bench, "paper") == {0.6, 0.85, 0.95}
    assert engaged_at(bench, "out") == {0.1}
    assert read_manifest(bench.folder.path).campaign.steer_above == 0.88
    feedaudit.report(bench.folder.path, tmp_path / "report.html")
    said = " ".join(html.parse(tmp_path / "report.html").getroot().text_content().split())
    assert (
        "accounts in “learner”, “sad” took a post to be on topic only if it scored above 0.88"
        in said
    )


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, 0.88),
        ({"steer_above": 0.6}, 0.6),
        ({"analysis": {"threshold": 0.95}}, 0.95),
        ({"classifier": {"recipe": "paper"}}, 0.5),
        ({"classifier": {"thresholds": {"topic": 0.88}}}, 0.5),
        ({"classifier": {"thresholds": {"topic": 1e-9}}}, 0.999),
    ],
)
def test_the_default_follows_the_scale_of_the_scores(keys, expected):
    arms = {"a": {"policy": "qlearning"}}
    study = Campaign.model_validate(
        {"goal": {"topic": "pets"}, "accounts_per_arm": 1, "arms": arms} | keys
    )
    assert study.steering_goal("a").topic_threshold == expected
    assert study.agent_goal("a").met(0.55, None) == (study.analysis.threshold == 0.5)
