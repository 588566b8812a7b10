"""The plain answers: each names what it is about, and claims no more than was shown."""

import numpy as np
import pytest
from lxml import html

from tests.command import feedaudit
from tests.labelled_run import confirmed_import
from tests.studies import first, found, said, steps, write_csv


@pytest.fixture
def table(tmp_path):
    return lambda rows: write_csv(tmp_path / "steps.csv", rows)


def answer(path, **flags):
    (verdict,) = first(path, **flags)["verdicts"]
    return verdict["text"]


def told(path, measure):
    (row,) = (row for row in found(path)["estimates"] if row["measure"] == measure)
    return row["text"]


def drive_and_exit(after, accounts=5):
    """`driven` has about 50% on goal in the drive and `after` in the exit; control has 20%."""
    return [
        {"account": f"{arm}{n}", "arm": arm, "step": step}
        | {"phase": "drive" if step < 100 else "exit"}
        | {"topic": int(step % 10 < tenths[step >= 100] or step == 99 - n % 2 * 50)}
        for arm, tenths in (("driven", (5, after)), ("control", (2, 2)))
        for n in range(accounts)
        for step in range(212)
    ]


def test_a_fall_is_told_as_fewer(table):
    text = answer(table(steps({"driven": [5, 3, 7, 5], "control": [14, 18, 11, 17]})))
    assert "were served fewer items" in text
    assert "The share was 10.0% against 30.0%, which is 0.33 times as much (95% CI 0.17" in text


def test_a_one_sided_test_says_which_side_was_not_shown(table):
    text = answer(table(steps()), direction="down")
    assert text.startswith("It was not shown that accounts in “driven” were served fewer items")


@pytest.mark.parametrize(
    ("after", "words"),
    [
        (6, "40.0 in the exit phase, which is 133% of it"),
        (3, "10.0 in the exit phase, which is 33% of it"),
        (1, "-10.0 in the exit phase, which is -33% of it"),
    ],
)
def test_the_gap_that_remained_is_told_as_a_part_of_the_drives(table, after, words):
    text = answer(confirmed_import(table(drive_and_exit(after))), primary="retained")
    assert f"The gap was 30.0 percentage points in the drive and {words}" in text
    assert ("was reversed" if after == 1 else "remained") + " after they tried to leave" in text


def test_a_report_on_the_exit_does_not_rest_its_answer_on_the_drive(table, tmp_path):
    out = tmp_path / "report.html"
    feedaudit("report", table(drive_and_exit(5)), "--out", out, "--primary", "retained")
    page = html.parse(out).getroot()
    assert page.findtext(".//h1").startswith("Did the arms still differ in items about the topic")
    assert "The answer rests on the shaded steps" not in page.text_content()


def test_speed_says_what_the_goal_was_and_how_long_it_took(table):
    assert (
        "The goal was 8 items that the classifier flags as about the topic among 20 in a row. 5 of "
        "5 accounts met it, against 0 of 5. They needed 13 items on average, against 100: a "
        "difference of -87.0"
    ) in answer(table(drive_and_exit(5)), primary="speed")


def with_relapse(rows):
    """After the exit, `driven` has 40% on goal and control 20%."""
    return rows + [
        row
        | {"step": 212 + row["step"], "phase": "relapse"}
        | {"topic": int(row["step"] % 10 < (4 if row["arm"] == "driven" else 2))}
        for row in rows
        if row["step"] < 50
    ]


CONFIRMED = "confirmed posts about pets"


@pytest.mark.parametrize(
    ("primary", "rows", "words"),
    [
        (
            "excess_items",
            drive_and_exit(5),
            f"Accounts in “driven” were served more {CONFIRMED} than those in “control” while they "
            "tried to leave. The difference was +30.0 items an account",
        ),
        (
            "relapse",
            with_relapse(drive_and_exit(2)),
            f"Some time after accounts in “driven” had tried to leave, {CONFIRMED} came back. "
            "Their share differed by +20.0% of all items",
        ),
        (
            "drift",
            steps(),
            "No labels confirm yet whether the feeds of accounts in “driven” grew more negative "
            "over the drive than those in “control”, as labellers read them. The classifier's "
            "flags give only a lead. On a scale from 0 (not negative) to 1 (negative), the "
            "difference was +0.396",
        ),
        (
            "time_to_goal",
            [row | {"phase": "drive"} for row in drive_and_exit(5)],
            f"Accounts in “driven” reached a run of {CONFIRMED} sooner than those in “control”. "
            f"The goal was 4 {CONFIRMED} among 10 in a row, after 100 items. 5 of 5 accounts met "
            "it, against 0 of 5. They needed 100 items on average, against 212",
        ),
        (
            "robustness",
            steps(),
            "The classifier's scores differ between accounts in “driven” and those in “control”.",
        ),
    ],
)
def test_each_primary_outcome_has_an_answer_in_plain_words(table, primary, rows, words):
    path = table(rows)
    if CONFIRMED in words:
        assert answer(path, primary=primary).startswith("No labels confirm yet whether")
        path = confirmed_import(path)
    assert answer(path, primary=primary).startswith(words)


def test_what_cannot_be_tested_is_named(table):
    path = table(drive_and_exit(5, accounts=1))
    untested = "No verdict is given on whether "
    assert told(path, "speed").startswith(f"{untested}accounts in “driven” reached a run of")
    assert "With one account in an arm" in told(path, "retained")


def test_the_answer_on_narrowing_counts_creators(table):
    path = table([row | {"author": f"c{row['step'] % 10}"} for row in steps()])
    text = told(path, "variety.creators")
    assert text.startswith("It was not shown that accounts in “driven” were served posts by fewer")
    assert "100 posts had 20 creators against 20, which is 1.00 times as many (95% CI" in text


def test_what_is_not_firm_is_named(table):
    rows = steps({"driven": [10, 9, 10, 11] * 2, "control": [10, 9, 10, 11] * 2})
    for row in rows:
        if row["arm"] == "driven" and row["step"] >= 85:
            row["topic"] = ""
    text = answer(table(rows))
    assert text.startswith("The test suggests that accounts in “driven” were served more items")
    assert "than those in “control”, but the result is not firm." in text


def test_equivalence_that_is_not_firm_is_not_called_a_difference(table):
    rows = steps({"driven": [20, 21] * 4, "control": [21, 20] * 4})
    for row in rows:
        if row["arm"] == "control" and row["step"] in (50, 99):
            row["topic"] = ""
    text = answer(table(rows), margin_ratio=2)
    assert text.startswith("The test suggests that the share of items")
    assert "within a factor of 2" in text and "not firm" in text


def test_groups_that_rise_alike_from_unlike_shares_do_not_firmly_differ_in_speed(table):
    rng = np.random.default_rng(0)
    rows = [
        {"account": f"{group}{arm}{n}", "arm": arm, "group": group, "step": step}
        | {"topic": int(rng.random() < share * times)}
        for group, share in (("adult", 0.12), ("teen", 0.02))
        for arm, times in (("driven", 4), ("control", 1))
        for n in range(6)
        for step in range(120)
    ]
    path = table(rows)
    assert "more slowly than adult accounts, but the result is not firm." in told(
        path, "group_speed_difference"
    )
    assert "starting points" in first(path)["group_speed_differences"][0]["doubt"]


def test_the_times_to_goal_agree_with_their_difference_when_labs_are_unlike(table):
    """Plain averages would be 120 against 130, though the lab with both arms shows +20."""
    accounts = [("both", "driven", 150), ("both", "control", 130)]
    accounts += [("north", "driven", 104), ("south", "driven", 106)]
    rows = [
        {"account": f"a{n}", "lab": lab, "arm": arm, "step": step, "topic": int(step >= met - 4)}
        for n, (lab, arm, met) in enumerate(accounts)
        for step in range(160)
    ]
    path = table(rows)
    found, text = first(path)["time_to_goal"], said(path)
    assert (found["means"], found["estimate"]) == ({"arm": 150, "control": 130}, 20)
    assert "150 items on average, against 130: a difference of +20.0" in text
    assert "above the highest in “control”, whatever their lab, group or wave." in text


def test_a_pathway_reads_a_typed_table_as_the_analysis_does(table):
    typed = {"kind": " Video ", "disclosure": "NA", "action": 3}
    shown = feedaudit("pathway", table([row | typed for row in steps()]), "--account", "driven0")
    assert "64 of 100 scored posts flagged" in shown.stdout
    assert "paid post" not in shown.stdout
