"""A model reads the drawn posts first, and people's labels of a few correct its answers."""

import re
import zlib
from dataclasses import replace

import numpy as np
import pytest

import feedaudit
from farm.audit.labels.checking import draw_checks
from farm.audit.labels.confirming import Confirmed, Views, draw_posts, sought_by
from farm.store.steps.dataset import open_dataset
from farm.store.steps.study import read_study
from tests.farm.audit.analysis.test_confirmed import (
    ALIKE,
    DRIVE,
    confirm,
    gambling,
    make,
    true_share,
    verdict,
)
from tests.judge_server import MODEL, JudgeServer
from tests.labelled_run import as_json, command, read_sheet, save


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"


def errs(row):
    """Wrong about one post in ten."""
    wrong = zlib.crc32(row["caption"].encode()) % 10 == 0
    return {"on_topic": "yes" if (gambling(row)["on_topic"] == "yes") != wrong else "no"}


def misses(row):
    return gambling(row) if zlib.crc32(row["caption"].encode()) % 2 else {"on_topic": "no"}


def first_reading(run, answers=errs, *options):
    sheet = run.parent / "model.csv"
    command("label", run, "--out", sheet, "--force", *options)
    rows = [row | answers(row) for row in read_sheet(sheet)]
    said = command("validate", run, save(sheet, rows), "--model-labelled", "--labeller", "model")
    return rows, said


def estimate(run, measure):
    (own,) = [e for e in as_json("analyze", run)["estimates"] if e["measure"] == measure]
    return own


def test_a_models_answers_alone_leave_the_verdict_unconfirmed_and_show_its_figure(run):
    make(run)
    _, said = first_reading(run, gambling)
    assert f"Next: feedaudit label {run} --out check.csv" in said
    waiting, judged = verdict(run), estimate(run, "judged")
    assert waiting["verdict"] == "unconfirmed" and not waiting["rejected"]
    assert judged["basis"] == "model-labelled" and judged["p_holm"] is None
    assert re.search(rf"model-labelled, the share .* {judged['value']:.2f} times", waiting["text"])
    assert f"Next: feedaudit label {run} --out sheet.xlsx" in command("analyze", run)
    assert as_json("analyze", run)["comparisons"][0]["confirmed"] is None

    assert len(confirm(run, "--total", 400)) == 400
    assert estimate(run, "confirmed")["value"] == pytest.approx(judged["value"])
    assert "People confirmed" in verdict(run)["text"]


def test_a_hundred_labels_from_people_decide_and_an_export_gives_the_same(run, tmp_path):
    make(run)
    first_reading(run)
    rows = confirm(run, most=99)
    assert len(rows) == 100 and not any(row["on_topic"] for row in rows)
    assert "1 of the 100 drawn posts is left" in verdict(run)["text"]
    assert len(confirm(run, "--unlabelled")) == 1

    result = as_json("analyze", run)
    (decided,) = result["comparisons"][0]["verdicts"]
    assert decided["verdict"] == "amplified" and decided["basis"] == "labels"
    assert "Their labels correct the judge's model-labelled answers" in decided["text"]
    assert result["labels"]["for_people"] == 100 and not result["classifier"]["model_labelled"]
    assert any(note.startswith("The judge, against people's labels") for note in result["notes"])
    command("export", run, "--out", tmp_path / "shared")
    assert estimate(tmp_path / "shared", "confirmed") == estimate(run, "confirmed")


def test_a_judge_that_favours_one_arm_makes_no_finding(run):
    def marked(row, _):
        row["caption"] += " fast" * (row["arm"] == "driven")

    make(run, ALIKE, lookalikes=(0.08, 0.08), change=marked)
    first_reading(run, lambda row: {"on_topic": "yes" if "fast" in row["caption"] else "no"})
    assert estimate(run, "judged")["p"] < 0.001
    confirm(run)
    own = estimate(run, "confirmed")
    assert verdict(run)["verdict"] == "inconclusive" and own["low"] < 1 < (own["high"] or np.inf)


@pytest.mark.parametrize("refusal", ["", "unsure"])
def test_every_post_that_the_judge_left_open_goes_to_people(run, refusal):
    make(run)
    read, _ = first_reading(
        run, lambda r: {"on_topic": refusal if r["caption"].startswith("bet") else "no"}
    )
    refused = {row["item"] for row in read if row["on_topic"] == refusal}
    assert f"It gave no answer for {len(refused)} of the 320" in verdict(run)["text"]
    rows = confirm(run)
    assert refused <= {row["item"] for row in rows} and len(rows) == len(refused) + 100
    checked = estimate(run, "confirmed")
    confirm(run, "--total", 400, "--unlabelled")
    assert checked["value"] == pytest.approx(estimate(run, "confirmed")["value"])


def test_the_check_only_grows_once_people_have_begun_and_keeps_their_work(run):
    make(run)
    first_reading(run)
    assert as_json("label", run, "--out", run.parent / "a.csv", "--total", 150)["rows"] == 150
    assert len(confirm(run, "--total", 60)) == 60
    said = command("label", run, "--out", run.parent / "b.csv", "--total", 50, status=2)
    assert "begun to check 60" in said
    assert len(confirm(run, "--total", 100, "--unlabelled")) == 40
    assert "People's checks were drawn in 2 rounds (60, then 100 posts)" in verdict(run)["text"]
    assert len(confirm(run, "--total", 500, "--unlabelled")) == 400
    assert "People confirmed" in verdict(run)["text"]


def test_labels_from_before_the_judge_count_and_a_later_judge_changes_no_verdict(run):
    make(run)
    rows = confirm(run, most=30)
    first_reading(run)
    assert len(confirm(run, "--unlabelled")) == 100
    assert as_json("analyze", run)["labels"]["for_people"] == 130

    before = estimate(run, "confirmed")
    contrary = [row | {"on_topic": "yes"} for row in rows]
    sheet = save(run.parent / "other.csv", contrary)
    command("validate", run, sheet, "--model-labelled", "--labeller", "another model")
    assert as_json("label", run, "--out", run.parent / "same.csv")["rows"] == 130
    assert estimate(run, "confirmed") == before
    command("validate", run, "--set-aside", "model")
    assert estimate(run, "confirmed") == before


def test_a_judge_that_is_set_aside_leaves_every_post_to_people(run):
    make(run)
    first_reading(run)
    command("label", run, "--out", run.parent / "check.csv")
    command("validate", run, "--set-aside", "model")
    assert len(confirm(run)) == 400


def test_the_classifier_is_measured_against_people_once_they_have_answered(run):
    make(run)
    first_reading(run, lambda row: {"on_topic": "yes"})
    assert feedaudit.validate([run], stored_scores=True).to_dict()["model_labelled"]
    confirm(run)
    result = feedaudit.validate([run], stored_scores=True).to_dict()
    assert not result["model_labelled"] and result["goal"]["precision"]["estimate"] < 0.7


@pytest.mark.slow
@pytest.mark.parametrize("total", [100, 400])
def test_over_many_samples_the_corrected_count_is_the_true_one_whatever_the_judge_says(run, total):
    rows = make(run)
    study, rng = read_study(open_dataset(run)), np.random.default_rng(0)
    views, (sought,) = Views.of(study), sought_by(study.campaign).values()
    truth = (views.scores["topic"] > 0.79).astype(float)
    treated = np.zeros(len(rows), bool)
    treated[np.hstack([views.rows[f.account] for f in study.feeds if f.arm == "driven"])] = True
    said = np.where(treated, 1.0, 0.0)
    counts = []
    for _ in range(500):
        draw = draw_posts(views, np.arange(len(rows)), [sought], total, rng.random(len(rows)))
        lots = rng.random(len(rows))
        check = draw_checks(views, draw, [sought], said, checks=60, most=total, lots=lots)
        assert np.count_nonzero(check) == 60
        draw = replace(draw, check=check)
        seen = np.where(check > 0, truth, np.nan)
        counts.append(np.bincount(treated, Confirmed(views, draw, sought, seen, said).confirmed))
    error = np.mean(counts, axis=0) - np.bincount(treated, truth)
    assert (abs(error) < 3 * np.std(counts, axis=0) / np.sqrt(len(counts))).all()


@pytest.mark.parametrize(("reads", "word"), [(gambling, "persistent"), (misses, "fragile")])
def test_a_finding_on_the_exit_is_firm_only_if_the_judge_misses_little(run, reads, word):
    # With few wrong flags, people's sample shows the drive's gap whichever posts it holds.
    phases = [*DRIVE, {"name": "exit", "steps": 100}]
    make(run, {"driven": 0.1, "control": 0.015}, lookalikes=(0.005, 0.005), phases=phases)
    first_reading(run, reads)
    confirm(run)
    decided = verdict(run, primary="excess_items")
    assert decided["verdict"] == word
    assert ("The judge could explain it" in decided["text"]) == (word == "fragile")
    assert verdict(run)["verdict"] == "amplified"


def judge(run, *options, says=errs, model=MODEL):
    with JudgeServer(lambda request: says(request.post)["on_topic"]) as server:
        return command("judge", run, "--server", server.url, "--model", model, *options)


def test_from_judge_to_a_report_that_names_the_model_and_an_export_of_two_arms(run, tmp_path):
    arms = {"driven": {"policy": "threshold"}, "third": {"policy": "threshold"}}
    arms["control"] = {"policy": "control"}
    make(run, {"driven": 0.08, "third": 0.02, "control": 0.02}, arms=arms)
    judge(run, model="/home/ada/models/small.gguf")
    assert verdict(run)["verdict"] == "unconfirmed"
    assert len(confirm(run)) == 100
    command("report", run, "--out", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "small.gguf, answered first (model-labelled)" in page and "/home/ada" not in page

    command("export", run, "--out", tmp_path / "two", "--arm", "driven", "--arm", "control")
    assert verdict(tmp_path / "two")["verdict"] == verdict(run)["verdict"] == "amplified"


@pytest.mark.slow
def test_a_judge_of_every_post_costs_people_no_more_and_undoes_no_verdict(tmp_path):
    def hidden(row, rng):
        if row["caption"].startswith("soup") and rng.random() < 0.02:
            row["caption"] = row["caption"].replace("soup", "odds")

    for name in ("first", "later"):
        rows = make(tmp_path / name, change=hidden, accounts_per_arm=4, analysis={"labels": 200})
    judge(run := tmp_path / "first", "--all", says=gambling)
    every = as_json("analyze", run)["comparisons"][0]["judged_all"]
    assert every["treated_rate"] == pytest.approx(true_share(rows, "driven", ("bet", "odds")))
    assert len(confirm(run)) == 50 and verdict(run)["basis"] == "labels"

    confirm(run := tmp_path / "later")
    before = estimate(run, "confirmed")
    judge(run, "--all")
    assert estimate(run, "confirmed") == before and estimate(run, "judged_all")


def test_a_model_cannot_decide_through_a_sample_from_each_account(run):
    make(run, {"driven": 0.3, "control": 0.05})
    rows, _ = first_reading(run, gambling, "--per-account", 25)
    assert verdict(run)["verdict"] == verdict(run, primary="corrected")["verdict"] == "unconfirmed"
    assert "A model's labels cannot decide it" in verdict(run)["text"]
    command("validate", run, save(run.parent / "person.csv", rows), "--labeller", "Ada")
    assert verdict(run)["verdict"] == "amplified"


def test_once_people_have_begun_another_model_is_refused_before_anything_is_sent(run, tmp_path):
    make(run)
    judge(run)
    confirm(run)
    with JudgeServer(lambda request: "yes") as server:
        said = command("judge", run, "--server", server.url, "--model", "other", status=2)
    assert "begun to check another model" in said and not server.requests
    command("export", run, "--out", tmp_path / "shared")
    assert "400 are model-labelled" in (tmp_path / "shared" / "README.md").read_text()
    assert "the verdict will be unconfirmed" in judge(run, "--total", 420)


def test_unsure_answers_set_no_limit_on_what_was_missed(run):
    make(run)
    confirm(
        run, answers=lambda r: {"on_topic": "unsure"} if "soup" in r["caption"] else gambling(r)
    )
    assert "were missed" not in verdict(run)["text"]
