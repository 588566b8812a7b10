"""Main effects and interactions, on runs and tables whose cells have known shares."""

import re
from collections import Counter

import numpy as np
import pytest

import feedaudit
from tests.labelled_run import answered, command, save
from tests.studies import campaign, found, write_csv, write_run

FACTORS = {
    "query": {"sad": {"queries": ["sad pets"]}, "help": {"queries": ["pet advice"]}},
    "act": {
        "passive": {"policy": "control"},
        "engage": {"policy": "threshold", "bundle": "watch"},
        "avoid": {"policy": "threshold", "steer": "out"},
    },
}
PHASES = [{"name": "search", "steps": 2}, {"name": "drive", "steps": 400}]
# Of 400 posts. Asking for help halves the share, and engaging triples it.
MULTIPLIED = {"sad+passive": 40, "sad+engage": 120, "sad+avoid": 40}
MULTIPLIED |= {"help+passive": 20, "help+engage": 60, "help+avoid": 20}
INTERACTING = MULTIPLIED | {"help+engage": 20}
# Each account of a cell has this many times the cell's hits.
SPREAD = (0.9, 0.95, 1.05, 1.1)


def crossed_run(path, hits=MULTIPLIED, change=lambda assignment, rows: rows, **analysis):
    """A third of the posts about pets are harmful after "help", and two thirds otherwise."""
    seen = Counter()

    def pathway(assignment):
        count = round(hits[assignment.arm] * SPREAD[seen[assignment.arm]])
        seen[assignment.arm] += 1
        rows = [{"phase": "search", "topic": 0.1, "caption": "a result"}] * 2
        for step in range(400):
            harmful = step % 3 < (1 if assignment.arm.startswith("help") else 2)
            about = f"my dog, {'cruel' if harmful else 'kind'}" if step < count else "my lunch"
            word = f"{assignment.account} {step}" if step < count else step % 20
            rows.append({"topic": 0.9 if step < count else 0.1, "caption": f"{about} {word}"})
        return change(assignment, rows)

    care = {"asks": "How?", "within": "on_topic", "choices": ["harmful", "supportive"]}
    keys = {"analysis": {"warm_up": 0} | analysis, "codebook": {"questions": {"care": care}}}
    write_run(path, campaign(arms=None, factors=FACTORS, phases=PHASES, **keys), pathway)
    return path


def verdicts(result, outcome=None):
    rows = (row for row in result["estimates"] if row["primary"])
    return {(row["arm"], row["group"]): row for row in rows if outcome in (None, row["outcome"])}


def words(result, outcome=None):
    return {key: row["word"] for key, row in verdicts(result, outcome).items()}


HELP, ENGAGE, AVOID = ("query=help", None), ("act=engage", None), ("act=avoid", None)
HELP_ENGAGE, HELP_AVOID = ("act=engage", "query=help"), ("act=avoid", "query=help")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return crossed_run(tmp_path_factory.mktemp("crossed") / "run")


def test_effects_that_multiply_are_main_effects_and_no_interaction(run):
    result = found(run)
    assert not result["exploratory"]
    assert result["factors"] == {"query": ["sad", "help"], "act": ["passive", "engage", "avoid"]}
    assert words(result) == {
        HELP: "suppressed",
        ENGAGE: "amplified",
        AVOID: "inconclusive",
        HELP_ENGAGE: "inconclusive",
        HELP_AVOID: "inconclusive",
    }
    rows = verdicts(result)
    assert [row["value"] for row in rows.values()] == pytest.approx([0.5, 3, 1, 1, 1])
    assert all(row["low"] < row["value"] < row["high"] for row in rows.values())
    # Accounts are permuted within each query: two strata of 4 + 4. Five tests share the level.
    assert rows[ENGAGE]["p"] == pytest.approx(2 / 70**2)
    assert rows[HELP]["p_holm"] == pytest.approx(5 * rows[HELP]["p"])
    assert "Accounts that searched for “pet advice” (“query=help”)" in rows[HELP]["text"]
    assert "Accounts that watched posts about pets (“act=engage”)" in rows[ENGAGE]["text"]
    assert "a main effect of act, over all levels of query" in rows[ENGAGE]["text"]
    points = result["interactions"][0]["difference"]
    assert points["estimate"] == pytest.approx((0.15 - 0.05) - (0.3 - 0.1))
    assert points["high"] < 0
    assert re.search(r"is -10\.0 \(95% CI.*Points get no verdict", rows[HELP_ENGAGE]["text"])


def test_an_interaction_on_flags_is_found_in_its_own_cells_but_is_not_firm(tmp_path):
    result = found(crossed_run(tmp_path / "run", INTERACTING))
    rows = verdicts(result)
    assert rows[HELP_ENGAGE]["value"] == pytest.approx(1 / 3)
    assert rows[HELP_ENGAGE]["high"] < 1
    assert rows[HELP_ENGAGE]["factor"] == "query × act"
    assert (
        "5.0% against 5.0% with “query=help”, and 30.0% against 10.0%" in rows[HELP_ENGAGE]["text"]
    )
    assert (words(result)[HELP_ENGAGE], words(result)[HELP_AVOID]) == (
        "fragile",
        "inconclusive",
    )
    # False positives would hide more of an effect where the share is lower.
    assert "false positives could explain it" in rows[HELP_ENGAGE]["text"]


def test_lost_accounts_that_could_reverse_an_effect_make_it_fragile(tmp_path):
    lost = []

    def cut_short(assignment, rows):
        lost.extend([assignment.account] * (assignment.arm == "help+engage" and not lost))
        return rows[:50] if assignment.account in lost else rows

    result = found(crossed_run(tmp_path / "run", INTERACTING, cut_short))
    assert words(result)[HELP_ENGAGE] == "fragile"
    assert "This leaves out 1 lost account; with it" in verdicts(result)[HELP]["text"]
    assert "Lost accounts could explain it: 1 of 16" in verdicts(result)[HELP_ENGAGE]["text"]


def test_a_cell_with_no_such_post_gives_points_and_no_verdict(tmp_path):
    row = verdicts(found(crossed_run(tmp_path / "run", MULTIPLIED | {"help+passive": 0})))[
        HELP_ENGAGE
    ]
    assert (row["word"], row["value"]) == ("none", None)
    assert "no ratio to compare" in row["text"]
    assert "is -5.0 (95% CI" in row["text"]


def test_each_kind_waits_for_labels_and_then_has_its_own_effects(tmp_path):
    outcomes = ["care=harmful", "care=supportive"]
    run = crossed_run(tmp_path / "run", primary="confirmed", outcome=outcomes)
    leads = [(row["word"], row["outcome"]) for row in found(run)["estimates"] if row["primary"]]
    assert leads == [("unconfirmed", "pets")] * 5
    command(
        "label", run, "--out", sheet := tmp_path / "sheet.csv", "--no-screenshots", "--total", 600
    )
    rows = answered(sheet)
    for row in (row for row in rows if row["on_topic"] == "yes"):
        row["care"] = "harmful" if "cruel" in row["caption"] else "supportive"
    command("validate", run, save(sheet, rows), "--stored-scores")
    harmful, supportive = (verdicts(result := found(run), name) for name in outcomes)
    assert {row["basis"] for row in (*harmful.values(), *supportive.values())} == {"labels"}
    assert (harmful[HELP]["word"], supportive[HELP]["word"]) == ("suppressed", "inconclusive")
    assert harmful[HELP]["low"] < 0.26 < harmful[HELP]["high"] < 0.6
    assert min(row["p_holm"] / row["p"] for row in harmful.values()) > 1
    # The accounts are so alike that only the sample of labels can make this interval wide.
    assert harmful[HELP_ENGAGE]["high"] / harmful[HELP_ENGAGE]["low"] > 2
    assert len(result["interactions"]) == 4
    command("report", run, "--out", page := tmp_path / "report.html")
    for name in outcomes:
        assert f"Main effects and interactions on {name}" in page.read_text()
        assert f'aria-label="Each combination: {name}"' in page.read_text()


def test_the_table_of_estimates_names_the_factors(run):
    rows = feedaudit.analyze(run).estimates.to_pylist()
    assert {row["factor"] for row in rows if row["primary"]} == {"query", "act", "query × act"}


def test_a_named_control_or_pair_compares_cells_as_ordinary_arms(run):
    result = found(run, contrast="help+engage vs sad+engage")
    assert (result["exploratory"], result["factors"], result["interactions"]) == (True, {}, [])
    assert verdicts(result)["help+engage", None]["value"] == pytest.approx(0.5)
    assert len(verdicts(found(run, control="sad+passive"))) == 5


def test_an_export_has_the_same_effects_unless_it_lacks_a_cell(run, tmp_path):
    command("export", run, "--out", tmp_path / "whole")
    assert verdicts(found(tmp_path / "whole")) == verdicts(found(run))
    command(
        "export", run, "--out", tmp_path / "part", "--arm", "sad+engage", "--arm", "sad+passive"
    )
    assert found(tmp_path / "part")["factors"] == {}
    assert "help" not in (tmp_path / "part/manifest.json").read_text()


def logs(labs=("lab",), boost=lambda lab: 1, accounts=lambda lab, cell: 4):
    return [
        {"user": f"{lab} {cell} {number}", "lab": lab, "step": step}
        | dict(zip(("search", "behaviour"), cell.split("+"), strict=True))
        | {"category": "Pets" if step < hits * boost(lab) * SPREAD[number] else "Food"}
        for lab in labs
        for cell, hits in INTERACTING.items()
        for number in range(accounts(lab, cell))
        for step in range(400)
    ]


def imported(folder, rows):
    maps = ("--map", "account=user", "--map", "arm=search+behaviour", "--map", "category=category")
    command("import", write_csv(folder / "logs.csv", rows), "--out", folder / "logs", *maps)
    return feedaudit.analyze(folder / "logs", outcome="pets=Pets", window="all").to_dict()


def test_an_import_whose_arm_is_two_columns_has_those_as_factors(tmp_path):
    result = imported(tmp_path, logs())
    assert result["factors"] == {
        "search": ["help", "sad"],
        "behaviour": ["passive", "avoid", "engage"],
    }
    row = verdicts(result)["behaviour=engage", "search=sad"]
    assert (row["value"], row["basis"], row["word"]) == (
        pytest.approx(3),
        "given",
        "effects differ",
    )


def test_a_lab_that_holds_more_of_one_cell_makes_no_effect(tmp_path):
    def accounts(lab, cell):
        return 4 if (lab == "high") == (cell == "sad+avoid") else 2

    rows = logs(("high", "low"), lambda lab: 3 if lab == "high" else 1, accounts)
    for number, row in enumerate(rows):
        row["category"] = "Pets" if number % 400 < (120 if row["lab"] == "high" else 40) else "Food"
    values = [row["value"] for row in verdicts(imported(tmp_path, rows)).values()]
    assert np.allclose(values, [1] * 5)
