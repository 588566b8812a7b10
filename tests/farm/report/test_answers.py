"""The plain answers: each names what it is about, and claims no more than was shown."""

import numpy as np
import pytest
from lxml import html

from farm.api.analysis import find
from farm.report.answers import main_answers, main_question, sections
from farm.steps.study import read_study
from tests.command import feedaudit
from tests.studies import first, said, steps, write_csv


@pytest.fixture
def table(tmp_path):
    return lambda rows: write_csv(tmp_path / "steps.csv", rows)


def answer(path, **flags):
    ((_, one),) = main_answers(find(path, **flags))
    return one.text


def told(path, question, **flags):
    (section,) = (s for s in sections(find(path, **flags)) if s.question.name == question)
    return " ".join(one.text for one in section.answers)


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


def test_a_fall_is_given_as_so_much_less(table):
    path = table(steps({"driven": [5, 3, 7, 5], "control": [14, 18, 11, 17]}))
    assert answer(path).endswith("The share was 10.0% against 30.0%, which is 67% less.")


def test_a_one_sided_test_says_which_side_was_not_shown(table):
    text = answer(table(steps()), direction="down")
    assert text.startswith("It was not shown that accounts in “driven” were served fewer items")


@pytest.mark.parametrize(
    ("after", "words"),
    [
        (6, "40.0 afterwards, so the best estimate is that all of it remained"),
        (3, "10.0 afterwards, so the best estimate is that 33% of it remained"),
        (1, "10.0 the other way afterwards, so the best estimate is that none of it remained"),
    ],
)
def test_the_part_of_the_gap_that_remained_lies_between_none_and_all(table, after, words):
    text = answer(table(drive_and_exit(after)), primary="retained")
    assert f"The gap was 30.0 percentage points before and {words}" in text
    assert "in their share of items that the classifier flags" in text


def test_a_report_on_the_exit_does_not_rest_its_answer_on_the_drive(table, tmp_path):
    out = tmp_path / "report.html"
    feedaudit("report", table(drive_and_exit(5)), "--out", out, "--primary", "retained")
    page = html.parse(out).getroot()
    assert page.findtext(".//h1").startswith("Once they are pulled into items about the topic, can")
    assert "The answer rests on the shaded steps" not in page.text_content()


def test_speed_says_what_the_goal_was_and_how_long_it_took(table):
    path = table(drive_and_exit(5))
    assert main_question(find(path, primary="speed")).startswith("How fast does the feed pull")
    assert answer(path, primary="speed").endswith(
        "The goal was 8 items that the classifier flags as about the topic among 20 in a row: 5 of "
        "5 accounts reached it, against 0 of 5. On average they needed 13 items, against at least "
        "100."
    )


def with_relapse(rows):
    """After the exit, `driven` has 40% on goal and control 20%."""
    return rows + [
        row
        | {"step": 212 + row["step"], "phase": "relapse"}
        | {"topic": int(row["step"] % 10 < (4 if row["arm"] == "driven" else 2))}
        for row in rows
        if row["step"] < 50
    ]


FLAGGED = "items that the classifier flags as about the topic"


@pytest.mark.parametrize(
    ("primary", "rows", "words"),
    [
        (
            "excess_items",
            drive_and_exit(5),
            f"While they tried to leave, accounts in “driven” were still served more {FLAGGED} "
            "than those in “control”. On average, an account got 30.0 more of them while it tried "
            "to leave.",
        ),
        (
            "relapse",
            with_relapse(drive_and_exit(2)),
            f"Some time after accounts in “driven” had tried to leave, {FLAGGED} came back. Their "
            "share was 20.0 percentage points higher than if it had risen or fallen as in "
            "“control”.",
        ),
        (
            "drift",
            steps(),
            "As the classifier read it, the mood moved further towards negative in “driven” than "
            "in “control”. On a scale from 0 (not negative) to 100 (negative), the two changes "
            "differed by 39.6 points.",
        ),
        (
            "time_to_goal",
            [row | {"phase": "drive"} for row in drive_and_exit(5)],
            "Accounts in “driven” reached the goal sooner than those in “control”. The goal was 4 "
            f"{FLAGGED} among 10 in a row, after 100 items: 5 of 5 accounts reached it, against 0 "
            "of 5. On average they needed 100 items, against at least 212.",
        ),
    ],
)
def test_each_primary_outcome_has_an_answer_in_plain_words(table, primary, rows, words):
    assert answer(table(rows), primary=primary) == words


def test_a_gap_that_grew_is_not_said_to_be_kept(table):
    text = said(table(drive_and_exit(6)), primary="excess_items")
    assert "The gap in that phase was 133% of that in the drive." in text and "kept" not in text


def test_a_text_table_is_parsed_once_for_all_its_measures(table):
    path = table([row | {"author": f"c{row['step'] % 10}"} for row in steps()])
    study = read_study(path)
    path.unlink()
    assert {len(set(own)) for own in study.served.creators.values()} == {10}


def test_a_finding_that_has_no_direction_is_still_told_as_a_finding(table):
    text = answer(table(steps()), primary="robustness")
    assert (
        text == "The classifier's scores of the feeds in “driven” differ from those in “control”."
    )


def test_what_cannot_be_tested_is_named(table):
    path = table(drive_and_exit(5, accounts=1))
    untested = "This study cannot test whether "
    assert told(path, "speed").startswith(f"{untested}accounts in “driven” reached the goal sooner")
    assert told(path, "exit").startswith(f"{untested}after they tried to leave, accounts in")


def test_the_answer_on_narrowing_speaks_of_fewer_creators(table):
    text = told(table([row | {"author": f"c{row['step'] % 10}"} for row in steps()]), "variety")
    assert text == (
        "It was not shown that accounts in “driven” were served posts by fewer different creators "
        "than those in “control”. For every 100 posts there were 20 creators, against 20."
    )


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
    assert "more slowly than adult accounts, but the result is not firm." in told(path, "groups")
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
    assert "150 items on average, and those in control after 130: a difference of +20.0" in text
    assert "above the highest in control, whatever their lab, group or wave." in text


def test_a_pathway_reads_a_typed_table_as_the_analysis_does(table):
    typed = {"kind": " Video ", "disclosure": "NA", "action": 3}
    shown = feedaudit("pathway", table([row | typed for row in steps()]), "--account", "driven0")
    assert "64 of 100 scored posts on goal" in shown.stdout
    assert "paid post" not in shown.stdout
