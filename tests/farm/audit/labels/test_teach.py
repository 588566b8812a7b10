"""`teach`, and `label --useful`."""

import csv
import json

import numpy as np
import pytest

import feedaudit
from classifiers.teaching import Feed
from farm.audit.labels.active_learning import most_useful
from farm.audit.labels.teaching import run_training_set
from farm.config.classifier import read_detector
from tests.command import ROOT
from tests.labelled_run import answered, command, is_pet, make_run, save
from tests.stand_ins import without_models
from tests.studies import campaign, write_csv


def table(path, answer):
    with (ROOT / "farm/virtual/posts.csv").open(encoding="utf-8") as file:
        posts = [post for post in csv.DictReader(file) if post["caption"]]
    rows = [
        {"caption": post["caption"], "mine": answer(row, kind), "kind": kind}
        for row, post in enumerate(posts)
        for kind in [post["category"]]
    ]
    return write_csv(path, rows)


@pytest.mark.parametrize(
    ("answer", "options", "message"),
    [
        ("no", {}, "0 posts are labelled on topic.* both classes"),
        ("yes", {}, "and 0 not"),
        ("", {}, "no answer is filled in"),
        ("perhaps", {}, "line 2: mine 'perhaps' is not yes, no or unsure"),
        ("yes", {"topic_label": None}, "Name the labels with --topic-label"),
        ("yes", {"base_rate": 5}, "--base-rate must be a share"),
        ("yes", {"topic": None}, "with --topic"),
    ],
)
def test_labels_that_cannot_teach_are_refused(tmp_path, answer, options, message):
    posts = table(tmp_path / "t.csv", lambda *_: answer)
    given = {"topic": "pets", "topic_label": "mine"} | options
    with pytest.raises(feedaudit.InputError, match=message):
        feedaudit.teach(posts, tmp_path / "d.json", **given)
    assert not (tmp_path / "d.json").exists()


def test_only_a_detector_is_written_over(tmp_path):
    (tmp_path / "manifest.json").write_text("{}")
    with pytest.raises(feedaudit.InputError, match="exists already"):
        feedaudit.teach(tmp_path / "t.csv", tmp_path / "manifest.json", topic="pets")


def test_the_rarer_the_topic_the_fewer_false_positives_pass():
    rng, labels = np.random.default_rng(0), (np.arange(100_000) % 2).astype(float)
    scores = rng.normal(2.5 * labels)
    feeds = (Feed.at(rate, labels, np.ones(len(labels))) for rate in (0.01, 0.1))
    rare, common = ((scores[labels == 0] > feed.best_cut(scores)).mean() for feed in feeds)
    assert 0.001 < rare < 0.007 and 0.015 < common < 0.05


def confirmed_run(folder, monkeypatch, change):
    without_models(monkeypatch, folder / "model", {})
    monkeypatch.setattr("classifiers.detector._digest", lambda _: "0")
    monkeypatch.setenv("FEEDAUDIT_CACHE", str(folder / "cache"))
    rows = make_run(run := folder / "run", change, accounts=8)
    command("label", run, "--out", folder / "sheet.csv")
    command(
        "validate", run, save(folder / "done.csv", answered(folder / "sheet.csv")), "--no-probes"
    )
    return run, np.mean([is_pet(row["caption"]) for row in rows if row["kind"] == "video"])


def test_a_runs_detector_is_weighed_for_its_feed_and_steers_at_its_own_threshold(
    tmp_path, monkeypatch
):
    run, share = confirmed_run(tmp_path, monkeypatch, lambda row: None)
    told = feedaudit.teach(run, tmp_path / "d.json").to_dict()
    labelled = told["on_topic_labels"] / (told["on_topic_labels"] + told["other_labels"])
    assert labelled > 1.7 * share and told["base_rate"] == pytest.approx(share, abs=0.05)
    assert told["detector"]["precision"] > 0.8 and told["stock"]["precision"] < 0.6
    study = campaign(classifier={"detector": read_detector(tmp_path / "d.json")})
    assert study.steer_above == 0.5


def test_a_detector_that_is_no_better_is_not_written_and_replaces_nothing(tmp_path, monkeypatch):
    def plainer(row):
        row["caption"] = row["caption"].replace("ferret", "dog").replace("hotdog", "bun")

    run, _ = confirmed_run(tmp_path, monkeypatch, plainer)
    told = feedaudit.teach(run, out := tmp_path / "d.json")
    assert told.to_dict()["out"] is None and "Nothing was written" in str(told)
    assert not out.exists()
    feedaudit.teach(run, out, keep=True)
    out.write_text(kept := out.read_text("utf-8") + " ", "utf-8")
    feedaudit.teach(run, out, force=True)
    assert out.read_text("utf-8") == kept


def test_useful_posts_are_mostly_passing_or_doubtful_and_never_labelled():
    scores, free = np.linspace(0, 0.55, 1000), np.arange(1000) % 2 == 0
    chosen = most_useful(scores, free, 40, np.random.default_rng(0))
    assert len(set(chosen)) == 40 and free[chosen].all()
    assert 30 <= (scores[chosen] > 0.48).sum() < 40
    assert sorted(most_useful(scores[:5], free[:5], 40, np.random.default_rng(0))) == [0, 2, 4]


@pytest.mark.heavy
def test_a_detector_is_taught_from_half_a_table_and_scores_the_rest(tmp_path):
    posts = table(tmp_path / "t.csv", lambda row, kind: "" if row % 2 else kind == "pets")
    detector = tmp_path / "pets.json"
    options = {"topic_label": "mine", "mode": "similarity", "base_rate": 0.1, "keep": True}
    told = feedaudit.teach(posts, detector, topic="pets", **options)
    assert told.to_dict()["unlabelled"] > 80 and "stock recipe" in str(told)
    assert json.loads(detector.read_text("utf-8"))["format"] == 1
    feedaudit.classify(posts, tmp_path / "s.csv", detector=detector, sentiment="none")
    with (tmp_path / "s.csv").open(encoding="utf-8") as file:
        rest = [row for row in csv.DictReader(file) if row["topic"] and not row["mine"]]
    passing = {True: [], False: []}
    for row in rest:
        passing[row["kind"] == "pets"].append(float(row["topic"]) > 0.5)
    assert np.mean(passing[True]) > 0.7 and np.mean(passing[False]) < 0.15


def test_useful_posts_teach_but_never_enter_the_runs_labels(tmp_path):
    make_run(run := tmp_path / "run")
    command("label", run, "--useful", 30, "--out", tmp_path / "u.csv")
    rows = answered(tmp_path / "u.csv")
    sheet = save(tmp_path / "done.csv", rows)
    assert len(rows) == 30 and not (run / "labels").exists()
    given = run_training_set(run, [sheet], "pets")
    taught = zip(given.posts, given.labels, strict=True)
    assert given.feed.size.sum() == pytest.approx(len(given.posts))
    labelled = [(is_pet(post.text), said) for post, said in taught if np.isfinite(said)]
    assert len(labelled) == 30 and all(pet == said for pet, said in labelled)
    command("label", run, "--out", tmp_path / "sample.csv")
    assert "is not in the sample" in command("validate", run, sheet, status=2)


def test_useful_posts_can_be_drawn_from_an_export(tmp_path):
    make_run(run := tmp_path / "run", accounts=2)
    command("export", run, "--out", tmp_path / "export", "--format", "csv", "--text")
    command("label", tmp_path / "export", "--useful", 10, "--out", tmp_path / "u.csv")
    assert len(answered(tmp_path / "u.csv")) == 10


@pytest.mark.heavy
def test_a_run_teaches_in_rounds_and_is_scored_again_by_its_detector(tmp_path):
    make_run(run := tmp_path / "run", accounts=2)
    detector = tmp_path / "pets.json"
    feedaudit.label(run, tmp_path / "1.csv", useful=60)
    first = answered(tmp_path / "1.csv")
    feedaudit.teach([run, save(tmp_path / "done.csv", first)], detector, mode="similarity")
    feedaudit.label(run, tmp_path / "2.csv", useful=60, detector=detector)
    second = answered(tmp_path / "2.csv")
    assert not {row["item"] for row in first} & {row["item"] for row in second}
    again = feedaudit.analyze(run, detector=detector)
    assert "a detector that 60 labels taught" in " ".join(str(again).split())
    assert again.to_dict()["comparisons"][0]["amplification"]["ratio"] > 1.5
