"""`teach`, and `label --useful`."""

import csv
import json

import numpy as np
import pytest

import feedaudit
from farm.audit.labels.active_learning import most_useful
from farm.audit.labels.teaching import run_training_set
from tests.command import ROOT
from tests.labelled_run import answered, command, is_pet, make_run, save
from tests.studies import write_csv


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
    told = feedaudit.teach(posts, detector, topic="pets", topic_label="mine", mode="similarity")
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
