"""Accounts that share a unit count as one, and every ratio of shares has its difference."""

import numpy as np
import pytest
from scipy.stats import ttest_ind

import feedaudit
from tests.farm.audit.analysis.test_confirmed import confirm, make
from tests.studies import campaign, first, found, said, steps, write_csv, write_run

PHASES = {"drive": 120, "exit": 60, "relapse": 30}


def rich_rows(each):
    """Two groups, ads, creators and an exit, so that nearly every measure has figures."""
    rng, rows = np.random.default_rng(3), []
    phases = np.repeat(list(PHASES), list(PHASES.values())).tolist()
    for number in range(4 * each):
        driven, own = number % 2, rng.gamma(12, 1 / 12)
        for step, phase in enumerate(phases):
            rate = own * (0.08 + driven * (0.3 if phase == "drive" else 0.08))
            post = int(rng.geometric(0.004))
            rows.append(
                {
                    "account": f"a{number}",
                    "arm": "driven" if driven else "control",
                    "group": "teen" if number % 4 < 2 else "adult",
                    "phase": phase,
                    "step": step,
                    "kind": "ad" if rng.random() < 0.1 else "video",
                    "topic": 0.9 if rng.random() < rate else 0.1,
                    "sentiment": round(rng.beta(2 + own, 3), 3),
                    "item_id": f"p{post}",
                    "author": f"c{post // 3}",
                }
            )
    return rows


def copied(rows, times=5):
    return [
        row | {"account": f"{row['account']}-{copy}", "unit": row["account"]}
        for copy in range(times)
        for row in rows
    ]


def test_copying_every_account_within_its_unit_makes_no_estimate_surer(tmp_path):
    rows = rich_rows(4)
    once, fivefold = (
        found(write_csv(tmp_path / f"{name}.csv", own))["estimates"]
        for name, own in (("once", rows), ("fivefold", copied(rows)))
    )
    assert [(e["measure"], e["group"]) for e in once] == [
        (e["measure"], e["group"]) for e in fivefold
    ]
    assert len({e["measure"] for e in once if e["p"] is not None}) >= 20
    for before, after in zip(once, fivefold, strict=True):
        assert after["value"] == pytest.approx(before["value"]), before
        assert (after["p"] or 1) >= (before["p"] or 1) - 1e-9, before
        assert [after[k] is None for k in ("low", "high")] == [
            before[k] is None for k in ("low", "high")
        ], before
        if None not in (before["low"], before["high"]):
            # Welch's interval takes the place of the pooled one.
            assert after["high"] - after["low"] >= 0.95 * (before["high"] - before["low"]), before


def test_the_output_says_how_many_units_there_were(tmp_path):
    path = write_csv(tmp_path / "steps.csv", copied(steps()))
    comparison, text = first(path), said(path)
    assert comparison["accounts"] == {"arm": 20, "control": 20}
    assert comparison["units"] == {"arm": 4, "control": 4}
    assert comparison["amplification"]["p"] == 2 / 70
    assert "20 + 20 accounts, in 4 + 4 units" in comparison["verdicts"][0]["text"]
    assert "permutes units" in text and "permutes accounts" not in text
    feedaudit.report(path, out=(page := tmp_path / "report.html"), primary="amplification")
    html = " ".join(page.read_text(encoding="utf-8").split())
    assert "8 independent units" in html and "permuting units" in html
    assert "account was the unit" not in html and "20.0 percentage points" in html


def test_one_unit_an_arm_only_describes(tmp_path):
    rows = [row | {"unit": row["arm"]} for row in steps()]
    comparison = first(write_csv(tmp_path / "steps.csv", rows))
    assert comparison["verdicts"][0]["refusal"].startswith("With one unit in an arm")
    difference = comparison["difference"]
    assert difference["estimate"] == pytest.approx(0.2)
    assert [difference[key] for key in ("low", "high", "p")] == [None] * 3


def test_the_difference_has_the_ratios_test_and_stands_beside_it(tmp_path):
    hits = {"driven": [10, 26, 14, 30, 20], "control": [1, 9, 2, 8, 5]}
    result = found(write_csv(tmp_path / "steps.csv", steps(hits)))
    (comparison,) = result["comparisons"]
    difference, ratio = comparison["difference"], comparison["amplification"]
    welch = ttest_ind(*np.divide(list(hits.values()), 50), equal_var=False).confidence_interval()
    assert (difference["estimate"], difference["low"]) == pytest.approx((0.3, welch.low))
    # Shares under a half are skewed upwards.
    assert welch.high < difference["high"] < welch.high + 0.02
    assert (difference["p"], difference["basis"]) == (ratio["p"], "classified")
    (row,) = (row for row in result["estimates"] if row["measure"] == "difference")
    assert (row["value"], row["p_holm"], row["word"]) == (difference["estimate"], None, None)
    low, high = (100 * difference[key] for key in ("low", "high"))
    words = f"30.0 percentage points (95% CI {low:.1f} to {high:.1f})"
    assert words in comparison["verdicts"][0]["text"]


def test_each_group_has_its_difference_and_a_declared_direction_is_kept(tmp_path):
    comparison = first(write_csv(tmp_path / "steps.csv", rich_rows(4)), direction="up")
    assert comparison["difference"]["low"] > 0 and comparison["difference"]["high"] is None
    assert set(comparison["groups_difference"]) == {"teen", "adult"}
    for group, ratio in comparison["groups"].items():
        own = comparison["groups_difference"][group]
        assert own["estimate"] == pytest.approx(ratio["treated_rate"] - ratio["control_rate"])
        assert own["p"] == ratio["p"]


def assert_restates(comparison, measure):
    difference, ratio = comparison["difference"], comparison[measure]
    assert difference["estimate"] == pytest.approx(ratio["treated_rate"] - ratio["control_rate"])
    assert (difference["p"], difference["basis"]) == (ratio["p"], ratio["basis"])
    assert (difference["low"] > 0 or difference["high"] < 0) == (ratio["p"] <= 0.05)


def test_once_labels_decide_the_difference_is_of_confirmed_posts(tmp_path):
    make(run := tmp_path / "run", lookalikes=(0.1, 0.02))
    flags = first(run)
    assert_restates(flags, "amplification")
    confirm(run)
    labelled = first(run)
    assert_restates(labelled, "confirmed")
    assert labelled["difference"]["basis"] == "labels"
    assert labelled["difference"]["estimate"] < flags["difference"]["estimate"] - 0.05
    points = f"{100 * labelled['difference']['estimate']:.1f} percentage points (95% CI"
    assert points in labelled["verdicts"][0]["text"]
    assert_restates(first(run, primary="corrected"), "corrected")
    assert first(run, primary="amplification")["difference"] == flags["difference"]


def test_tracked_topics_and_a_following_arm_have_their_differences(tmp_path):
    policies = {"driven": "threshold", "control": "control", "chosen": "following"}
    arms, rng = {arm: {"policy": own} for arm, own in policies.items()}, np.random.default_rng(1)

    def pathway(assignment):
        for topic, food in rng.random((200, 2)) * (1 if assignment.arm == "driven" else 0.6):
            yield {"topic": topic, "sentiment": 0.5, "dimensions": [("about food", food)]}

    write_run(tmp_path, campaign(arms=arms, track={"meals": {"topic": "food"}}), pathway)
    result = found(tmp_path)
    every = [*result["comparisons"], *result["tracked"]["meals"]["comparisons"]]
    assert len(every) == 4
    for comparison in every:
        assert_restates(comparison, "amplification")
