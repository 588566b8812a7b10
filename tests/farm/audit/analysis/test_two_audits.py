"""`compare`: one audit's effect against another's."""

import pytest

import feedaudit as python
from classifiers.checkpoints import Checkpoint
from classifiers.recipe import Scores
from farm.audit.scoring.models import recipe_record
from farm.base.errors import InputError
from farm.store.manifest import Model
from tests.command import as_json, feedaudit
from tests.labelled_run import confirmed_import
from tests.studies import campaign, first, steps, write_csv, write_run

TRIPLED = {"driven": [14, 18, 11, 17] * 2, "control": [5, 3, 7, 5] * 2}


def run(path, times, model="first/model", **keys):
    """The stored scores say that nothing is on topic. Only the captions show the effect."""

    def pathway(assignment):
        hits = (10 + int(assignment.account[1:]) % 3) * (times if assignment.arm == "driven" else 1)
        for step in range(200):
            words = "a cat" if step % 100 < hits else "a car"
            yield {"topic": 0.1 + 0.8 * (step % 10 == 0), "sentiment": 0.2, "caption": words}

    write_run(path, campaign(**keys), pathway, {"text": Checkpoint(model, "1", path)})
    return path


@pytest.fixture
def asked(monkeypatch):
    calls = []

    def score_texts(posts, *, pinned, **_):
        calls.append(pinned["text"].name)
        return [Scores(topic=float("cat" in post.text), sentiment=0) for post in posts]

    monkeypatch.setattr("farm.audit.scoring.models.score_texts", score_texts)
    return calls


def test_two_tables_give_the_ratio_of_their_effects_with_warnings(tmp_path):
    a = write_csv(tmp_path / "a.csv", steps({"steered": [6, 4] * 4, "control": [4, 6] * 4}))
    b = write_csv(tmp_path / "b.csv", steps(TRIPLED))
    for words, verdict in [
        ((a, b), "unconfirmed"),
        ((a, b, "--primary", "amplification"), "effects differ"),
        ((confirmed_import(a), confirmed_import(b)), "effects differ"),
    ]:
        (pair,) = as_json("compare", *words)["comparisons"]
        assert (pair["a"]["ratio"], pair["b"]["ratio"], pair["ratio"]) == pytest.approx((1, 3, 3))
        assert 1 < pair["low"] < 3 < pair["high"] and pair["verdict"] == verdict
    assert as_json("compare", a, b) == python.compare(a, b).to_dict()
    with pytest.raises(InputError, match="Did you mean 'confirmed'"):
        python.compare(a, b, primary="confrimed")
    text = feedaudit("compare", a, b).stdout
    assert "Time was not randomised" in text and "same classifier" in text


def test_runs_that_were_scored_alike_keep_their_scores_and_list_what_differs(tmp_path, asked):
    a = run(tmp_path / "a", 2, about={"country": "Ireland"})
    b = run(tmp_path / "b", 4, app="youtube", watch_s=20)
    found = as_json("compare", a, b)
    assert (found["comparisons"][0]["verdict"], asked) == ("inconclusive", [])
    assert found["differences"]["Platform"] == {"a": "TikTok", "b": "YouTube Shorts"}
    assert found["campaign_differences"] == "watch_s is 20.0, not 30.0"


@pytest.mark.parametrize(
    ("keys", "window"),
    [
        ({"analysis": {"warm_up": 20}}, "100 to 199"),
        ({"analysis": {"window": [10, 59]}}, "10 to 59"),
        ({"phases": [{"name": "drive", "steps": 600}]}, "100 to 199"),
    ],
)
def test_one_growing_effect_is_the_same_whatever_window_each_audit_has(tmp_path, keys, window):
    def growing(steps):
        def pathway(assignment):
            for step in range(steps):
                hits = (
                    2 + int(assignment.account[1:]) % 2 + (assignment.arm == "driven") * step // 40
                )
                yield {"topic": float(step % 20 < hits)}

        return pathway

    for name, study in (("a", campaign()), ("b", campaign(**keys))):
        write_run(tmp_path / name, study, growing(study.steps))
    found = as_json("compare", tmp_path / "a", tmp_path / "b")
    assert found["comparisons"][0]["ratio"] == pytest.approx(1)
    assert any(f"both are compared on steps {window}" in note for note in found["notes"])


def test_different_recipes_are_scored_alike_or_refused(tmp_path, asked):
    a, b = run(tmp_path / "a", 2), run(tmp_path / "b", 4, model="second/model")
    found = as_json("compare", a, b)
    assert found["rescored"] and asked == ["first/model"] * 2
    assert found["comparisons"][0]["ratio"] == pytest.approx(2)
    feedaudit("export", b, "--out", tmp_path / "bare", "--no-text")
    refusal = feedaudit("compare", a, tmp_path / "bare", status=2).stderr
    assert "second/model" in refusal and "cannot be scored alike" in refusal


@pytest.mark.parametrize("order", [1, -1])
def test_imports_with_and_without_transcripts_are_scored_from_what_both_hold(
    tmp_path, monkeypatch, order
):
    """The feed is the same, but what is said in the treated arm's posts is always on topic."""

    def scores(texts):
        return [Scores(topic=float("cat" in text), sentiment=0) for text in texts]

    def at_import(campaign, posts):
        models = {"text": Model(name="first/model", revision="1")}
        return scores(p.text for p in posts), recipe_record(campaign) | {"models": models}

    monkeypatch.setattr("farm.exchange.importing.import_files._score", at_import)
    monkeypatch.setattr(
        "farm.audit.scoring.models.score_texts", lambda posts, **_: scores(p.text for p in posts)
    )
    written = [
        {name: row[name] for name in ("account", "arm", "step")}
        | {"caption": "a cat" if row["topic"] > 0.5 else "a car"}
        for row in steps(TRIPLED)
    ]
    spoken = [row | {"transcript": "my cat" * (row["arm"] == "driven")} for row in written]
    imports = [tmp_path / "written", tmp_path / "spoken"]
    for out, rows in zip(imports, (written, spoken), strict=True):
        python.import_(write_csv(out.with_suffix(".csv"), rows), out, topic="cats")
    assert [first(out)["amplification"]["ratio"] for out in imports] == pytest.approx([3, 10])
    found = as_json("compare", *imports[::order])
    (pair,) = found["comparisons"]
    assert (pair["a"]["ratio"], pair["b"]["ratio"], pair["ratio"]) == pytest.approx((3, 3, 1))
    assert found["rescored"] and found["notes"][1].endswith("from caption.")


def test_audits_of_different_topics_need_one_topic(tmp_path, asked):
    a, b = run(tmp_path / "a", 2), run(tmp_path / "b", 2, goal={"topic": "cars"})
    assert "ask about different things" in feedaudit("compare", a, b, status=2).stderr
    assert as_json("compare", a, b, "--topic", "cats")["comparisons"][0]["ratio"] == 1


def test_repeated_topics_are_each_answered_and_adjusted_together(tmp_path, monkeypatch):
    def score_texts(posts, *, topic, **_):
        return [Scores(topic=float(topic in post.text), sentiment=0) for post in posts]

    monkeypatch.setattr("farm.audit.scoring.models.score_texts", score_texts)
    found = as_json("analyze", run(tmp_path, 3), "--topic", "cat", "--topic", "car")
    cat, car = (found["tracked"][t]["comparisons"][0]["amplification"] for t in ("cat", "car"))
    assert cat == found["comparisons"][0]["amplification"]
    assert cat["ratio"] > 2.5 and car["ratio"] < 0.8
    assert cat["p_holm"] == car["p_holm"] == pytest.approx(4 / 70)
