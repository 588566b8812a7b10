"""Plain shares and their course, and the description that a study with one arm gets."""

import re
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
import yaml
from lxml import html

import feedaudit
from tests.labelled_run import answered, command, confirm, is_pet, make_run, save
from tests.studies import campaign, planned_steps, steps, write_csv, write_run

START = datetime(2026, 3, 1, 23, 30, tzinfo=UTC)
COMPARING = re.compile(
    r"\b(?:pull|amplif|effect|caus|treat|control|random(?:is|iz)|verdict|compar|arms?\b"
    r"|p-value|p =|significan).{0,60}",
    re.IGNORECASE,
)
SCORING = re.compile(r"classif|\bscor|\bflag|threshold|sentiment|\blabel", re.IGNORECASE)
CODEBOOK = """
questions:
  kind: {asks: "What kind is it?", within: on_topic, choices: {harmful: Sad., supportive: Nice.}}
"""


def feeds(accounts=5, length=120):
    """Unequal feeds, which begin on different dates, and have a sitting of 40 items each day."""
    rng = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "account": f"a{number}",
            "step": step,
            "kind": "ad" if rng.random() < 0.1 else "video",
            "category": rng.choice(["pets", "food", "news", ""], p=[0.3, 0.5, 0.15, 0.05]),
            "time": START + timedelta(days=3 * number + step // 40, seconds=90 * (step % 40)),
        }
        for number in range(accounts)
        for step in range(length - 10 * number)
    )


def shares_of(result):
    rows = result.estimates.to_pylist()
    return {(row["arm"], row["outcome"]): row for row in rows if row["measure"] == "share"}


def course_of(result, by, outcome="pets"):
    table = result.course.to_pandas()
    return table[(table.by == by) & (table.outcome == outcome)]


def plainly(frame, bins):
    posts = frame.assign(hit=frame.category == "pets", bin=bins)[frame.kind == "video"]
    return posts.groupby(["bin", "account"]).hit.mean().groupby("bin").agg(["mean", "size"])


def all_words(path, tmp_path, **options):
    """What the terminal, the report and its figures say, less the user's own path."""
    feedaudit.report(path, page := tmp_path / "page.html", force=True, **options)
    root = html.parse(page).getroot()
    for style in root.findall(".//style"):
        style.drop_tree()
    told = [feedaudit.analyze(path, details=details, **options) for details in (False, True)]
    words = " ".join([*root.itertext(), *map(str, told), told[0].title])
    return words.replace(str(tmp_path), "")


def test_shares_equal_a_plain_calculation_and_have_no_test():
    frame = feeds()
    result, posts = feedaudit.analyze(frame), frame[frame.kind == "video"]
    found = shares_of(result)
    assert [outcome for _, outcome in found] == ["food", "pets", "news"]
    for row, counts in zip(found.values(), result.to_dict()["shares"], strict=True):
        hit = posts.category == row["outcome"]
        assert row["value"] == pytest.approx(hit.groupby(posts.account).mean().mean())
        assert 0 < row["low"] < row["value"] < row["high"] < 1 and row["basis"] == "given"
        assert [row[key] for key in ("control", "p", "p_holm", "word")] == [None] * 4
        assert (counts["hits"], counts["posts"]) == (hit.sum(), len(posts))
        assert counts["pooled"] == pytest.approx(hit.mean())
    assert f"no category: {(posts.category == '').sum()} of {len(posts)}" in str(result)


def test_each_course_equals_a_plain_calculation():
    frame = feeds()
    result = feedaudit.analyze(frame)
    # A night's pause counts as one more item, and a sitting that crosses midnight is one day.
    expected = {"step": frame.step // 10, "minute": frame.step * 1.5 // 20, "day": frame.step // 40}
    for by, bins in expected.items():
        found, plain = course_of(result, by), plainly(frame, bins)
        assert list(found.value) == pytest.approx(list(plain["mean"]))
        assert list(found.accounts) == list(plain["size"])
        assert list(found.high.isna()) == list(found.accounts == 1)
    assert list(course_of(result, "day").bin) == ["day 1", "day 2", "day 3"]


@pytest.mark.parametrize("batch", [2, 10])
def test_items_that_share_their_batchs_time_share_its_minutes(batch):
    frame = feeds()
    batched = frame.assign(time=frame.time - (frame.step % batch) * timedelta(seconds=90))
    found, exact = (course_of(feedaudit.analyze(f), "minute") for f in (batched, frame))
    assert found.equals(exact) and len(found) > 5


def test_time_on_screen_gives_the_minutes_where_it_is_known():
    frame = feeds().assign(dwell_s=6.0)
    frame.loc[frame.step == 5, "dwell_s"] = None
    frame.loc[frame.step == 6, "dwell_s"] = 5000
    found = course_of(feedaudit.analyze(frame), "minute")
    assert list(found.value) == pytest.approx(list(plainly(frame, frame.step // 10)["mean"]))


@pytest.mark.parametrize(
    ("change", "absent", "reason"),
    [
        (lambda f: f.drop(columns="time"), {"minute", "day"}, "no `dwell_s` and no `time`"),
        (lambda f: f.assign(time=f.time.dt.floor("D")), {"minute"}, "how long each item"),
        (lambda f: f.assign(time=f.time.dt.floor("h")), {"minute"}, "how long each item"),
        (lambda f: f[f.step % 3 == 0], {"minute"}, "many steps have no row"),
    ],
)
def test_a_course_that_the_data_cannot_give_is_absent_with_its_reason(change, absent, reason):
    result = feedaudit.analyze(change(feeds()))
    assert {"step", "minute", "day"} - set(result.course["by"].to_pylist()) == absent
    assert reason in result.to_dict()["course_notes"]["minute"] and reason in str(result)


@pytest.mark.parametrize(
    ("frame", "what"), [(feeds(1), "account"), (feeds().assign(unit="phone"), "unit")]
)
def test_one_account_or_unit_gets_no_interval_and_is_told_why(frame, what):
    for row in shares_of(feedaudit.analyze(frame)).values():
        assert (row["low"], row["high"]) == (None, None)
        assert f"One {what} cannot show how feeds vary" in row["text"]


def test_accounts_in_fewer_units_get_a_wider_interval():
    frame = feeds(8, 200)
    apart, joined = (
        shares_of(feedaudit.analyze(each))["all", "pets"]
        for each in (frame, frame.assign(unit=frame.account < "a4"))
    )
    assert apart["value"] == joined["value"] and "8 accounts in 2 units" in joined["text"]
    assert joined["low"] < apart["low"] and joined["high"] > apart["high"]


def test_every_arm_has_its_share_beside_the_comparison(tmp_path):
    found = shares_of(feedaudit.analyze(write_csv(tmp_path / "steps.csv", steps())))
    values = {arm: row["value"] for (arm, _), row in found.items()}
    assert values == pytest.approx({"driven": 0.3, "control": 0.1})
    assert all("share of flags" in row["text"] for row in found.values())
    feedaudit.report(tmp_path / "steps.csv", page := tmp_path / "page.html")
    assert html.parse(page).findtext(".//h1").startswith("Were the arms served different shares")


@pytest.mark.parametrize("options", [{}, {"outcome": "animals=pets"}])
@pytest.mark.parametrize("imported", [False, True])
def test_given_categories_in_one_arm_are_only_described(tmp_path, options, imported):
    feeds().to_csv(path := tmp_path / "feeds.csv", index=False)
    if imported:
        feedaudit.import_(path, path := tmp_path / "imported")
    words = all_words(path, tmp_path, **options)
    assert COMPARING.findall(words) == [] and SCORING.findall(words) == []
    first = html.parse(tmp_path / "page.html").getroot()
    assert first.findtext(".//h1").startswith("What share of the feed was")
    first_screen = " ".join(first.get_element_by_id("findings").text_content().split())
    pets = next(row for row in shares_of(feedaudit.analyze(path, **options)).values())
    for fact in (f"{pets['value']:.1%} of the feed (95% CI", "5 accounts", "2026-03-01", "Whom"):
        assert fact in first_screen


@pytest.mark.parametrize(
    ("options", "whole"),
    [
        ({}, "the feed"),
        ({"map": ["step="]}, "the logged posts"),
        ({"map": ["step="], "where": ["category=pets,news"]}, "the selected posts"),
        ({"where": ["category=pets,news,food"]}, "the selected posts"),
    ],
)
def test_rows_that_may_not_be_the_whole_feed_are_not_called_the_feed(tmp_path, options, whole):
    feeds().to_csv(path := tmp_path / "feeds.csv", index=False)
    feedaudit.import_(path, path := tmp_path / "imported", **options)
    assert set(re.findall(r"% of (the [a-z ]+?) \(95", all_words(path, tmp_path))) == {whole}


def test_a_run_of_one_arm_is_described_by_flags_and_then_by_labels(tmp_path):
    arms = {"control": {"policy": "control"}}
    rows = make_run(run := tmp_path / "run", arms=arms, analysis={"primary": "confirmed"})
    words = all_words(run, tmp_path)
    assert COMPARING.findall(words) == []
    assert "share of flags" in words and "Next: feedaudit label" in words
    words = all_words(confirm(run, "--total", len(rows)), tmp_path)
    assert COMPARING.findall(words) == [] and "Next:" not in words
    pets = sum(is_pet(r["caption"]) for r in rows if r["kind"] == "video")
    assert f"labels confirmed {pets}." in words
    (row,) = shares_of(feedaudit.analyze(run)).values()
    counted = [is_pet(r["caption"]) for r in rows if r["kind"] == "video" and r["step"] >= 80]
    assert (row["basis"], row["value"]) == ("labels", pytest.approx(np.mean(counted)))


def test_searching_and_leaving_in_one_arm_are_only_described(tmp_path):
    lengths = {"search": 5, "drive": 40, "exit": 30}
    design = campaign(
        arms={"treated": {"policy": "threshold", "queries": ["dogs"]}},
        phases=[{"name": name, "steps": length} for name, length in lengths.items()],
    )
    rows = [{"phase": name, "topic": 0.9, "sentiment": 0.2} for name in planned_steps(design)]
    write_run(
        tmp_path / "run", design, lambda account: rows[: 9 if account.account == "a00" else 99]
    )
    words = all_words(tmp_path / "run", tmp_path)
    assert COMPARING.findall(words) == [] and "The accounts searched for “dogs”" in words


def label_kinds(run, tmp_path, *options):
    (codebook := tmp_path / "codebook.yaml").write_text(CODEBOOK)
    sheet = tmp_path / "sheet.csv"
    command("label", run, "--out", sheet, "--no-screenshots", "--codebook", codebook, *options)
    rows = answered(sheet)
    for row in rows:
        if row["on_topic"] == "yes":
            row["kind"] = "harmful" if "sad" in row["caption"] else "supportive"
    command("validate", run, save(sheet, rows), "--stored-scores")


def test_an_import_of_one_arm_gets_each_kind_of_the_codebook_by_minute(tmp_path):
    rows = make_run(tmp_path / "source", arms={"control": {"policy": "control"}})
    frame = pd.DataFrame(rows)[["account", "step", "kind", "caption"]].assign(dwell_s=30)
    frame.to_csv(logs := tmp_path / "logs.csv", index=False)
    run = tmp_path / "imported"
    command("import", logs, "--out", run, "--topic", "pets", "--keywords", "dog")
    assert COMPARING.findall(all_words(run, tmp_path)) == []
    label_kinds(run, tmp_path, "--total", len(rows))
    assert COMPARING.findall(all_words(run, tmp_path)) == []
    result = feedaudit.analyze(run)
    assert [name for _, name in shares_of(result)] == ["pets", "kind=harmful", "kind=supportive"]
    harmful = frame.caption.map(lambda text: "pets" * (is_pet(text) and "sad" in text))
    plain = plainly(frame.assign(category=harmful), frame.step // 20)
    found = course_of(result, "minute", "kind=harmful")
    assert list(found.value) == pytest.approx(list(plain["mean"])) and set(found.basis) == {
        "labels"
    }


def test_a_declared_answer_has_no_share_until_labels_give_it(tmp_path):
    analysis = {"primary": "confirmed", "outcome": "kind=harmful"}
    make_run(run := tmp_path / "run", analysis=analysis, codebook=yaml.safe_load(CODEBOOK))
    assert {name for _, name in shares_of(feedaudit.analyze(run))} == {"pets"}
    label_kinds(run, tmp_path, "--total", 2000)
    found = {key: row["value"] for key, row in shares_of(feedaudit.analyze(run)).items()}
    kinds = [found["driven", f"kind={kind}"] for kind in ("harmful", "supportive")]
    assert 0 < kinds[0] < kinds[1] and sum(kinds) == pytest.approx(found["driven", "pets"])


def test_a_sample_of_labels_shows_no_false_zero_before_the_window(tmp_path):
    rows = make_run(run := tmp_path / "run", analysis={"primary": "confirmed"})
    found = course_of(feedaudit.analyze(confirm(run, "--total", 120)), "step")
    early = found[(found.arm == "driven") & (found.end <= 80)]
    posts = [r for r in rows if r["arm"] == "driven" and r["kind"] == "video" and r["step"] < 80]
    truth = np.mean(["my dog" in row["caption"] for row in posts])
    assert early.value.mean() == pytest.approx(truth, abs=0.07) and set(early.basis) == {"labels"}
    assert (early.low < truth).all() and (early.high > truth).all()
    whole = course_of(feedaudit.analyze(confirm(run, "--total", len(rows))), "step")
    assert (found.high - found.low).mean() > 1.3 * (whole.high - whole.low).mean()


def test_six_arms_are_reported_by_day_for_each_kind(tmp_path):
    arms = {f"way{n}": {"policy": "threshold"} for n in range(5)} | {
        "control": {"policy": "control"}
    }

    def pathway(assignment):
        for step in range(60):
            pet, sad = step % 4 == 0, assignment.arm == "way0" and step >= 40
            words = f"{'my dog' if pet else 'my lunch'} {'sad' * sad} {assignment.account} x{step}"
            time = START + timedelta(days=step // 20, seconds=step)
            yield {"caption": words, "topic": 0.9 if pet else 0.1, "time": time}

    design = campaign(
        arms=arms,
        accounts_per_arm=2,
        phases=[{"name": "drive", "steps": 60}],
        analysis={"primary": "confirmed"},
    )
    write_run(run := tmp_path / "run", design, pathway)
    label_kinds(run, tmp_path)
    result = feedaudit.report(run, page := tmp_path / "page.html")
    harmful = course_of(result, "day", "kind=harmful").groupby("arm").value.agg(list).to_dict()
    assert harmful == {arm: [0, 0, 0.25 * (arm == "way0")] for arm in arms}
    section = html.parse(page).getroot().get_element_by_id("by-day")
    (figure,) = section.findall(".//figure")
    assert all(name in figure.text_content() for name in (*arms, "kind=harmful", "kind=supportive"))
    assert [len(table.findall(".//tr")) for table in section.findall(".//table")] == [4, 4, 4]
    assert "kind=harmful (confirmed) by day of use" in str(feedaudit.analyze(run))


def test_category_names_stay_text_and_many_categories_add_no_figures(tmp_path):
    frame, hostile = feeds(), "<script>$x^{$\u202e"
    frame["category"] = [hostile if n % 3 == 0 else f"c{n % 200}" for n in range(len(frame))]
    result = feedaudit.report(frame, page := tmp_path / "page.html")
    root = html.parse(page).getroot()
    assert not root.findall(".//script") and "<script>$x^{$" in root.text_content()
    assert "\u202e" not in page.read_text() + str(feedaudit.analyze(frame))
    assert len(root.findall(".//figure")) == 4 and len(shares_of(result)) >= 20
    frame.assign(category="\x1b[2J").to_csv(table := tmp_path / "t.csv")
    said = command("analyze", table, status=2)
    assert "is not one line" in said and "\x1b[2J" not in said
