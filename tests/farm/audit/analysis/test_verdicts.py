"""Verdicts and sentences that must claim no more than was shown."""

import pytest
from pytest import approx

from farm.audit.analysis.findings import analyse
from farm.audit.report.page.writing import method
from farm.store.events import Event, write_events
from farm.store.manifest import write_manifest
from tests.labelled_run import answered, command, confirm, make_run, save, truthful
from tests.studies import campaign, first, said, steps, write_csv, write_run

UNTIL = [{"name": "drive", "steps": 200, "until": {"at_least": 100}}]
ON, OFF = {"topic": 0.9}, {"topic": 0.1}


def verdict(path, **flags):
    return first(path, **flags)["verdicts"][0]


def test_a_withdrawn_account_did_not_meet_the_stopping_rule(tmp_path):
    study = campaign(phases=UNTIL, analysis={"primary": "time_to_goal"})
    manifest = write_run(
        tmp_path, study, lambda a: truthful([OFF] * (120 if a.arm == "driven" else 200))
    )
    driven = [a.model_dump(include={"session_id", "account", "arm"}) for a in manifest.plan]
    driven = [who for who in driven if who["arm"] == "driven"]
    write_events(tmp_path, [Event(**who, step=120, time=0, kind="withdrawn") for who in driven])
    assert first(tmp_path)["time_to_goal"]["arrived"] == {"arm": 0, "control": 0}
    assert verdict(confirm(tmp_path))["verdict"] == "inconclusive"
    assert "CI" not in verdict(tmp_path)["text"]


def test_an_unfinished_run_counts_those_that_have_met_the_stopping_rule(tmp_path):
    manifest = write_run(
        tmp_path, campaign(phases=UNTIL), lambda a: [OFF] * 116 + [ON] * (3 + (a.arm == "driven"))
    )
    write_manifest(tmp_path, manifest.model_copy(update={"state": "unfinished"}))
    assert first(tmp_path)["time_to_goal"]["arrived"] == {"arm": 4, "control": 0}


@pytest.mark.parametrize(
    ("gone", "word", "words"),
    [(2, "persistent", "Only 6 + 8 accounts have this"), (5, "none", "lost to this outcome")],
)
def test_accounts_lost_after_the_window_count_against_an_exit_verdict(tmp_path, gone, word, words):
    left = []

    def rows(assignment):
        if assignment.arm == "driven" and len(left) < gone:
            left.append(assignment)
            return [ON] * 40
        item = ON if assignment.arm == "driven" else OFF
        return [item] * 40 + [item | {"phase": "exit"}] * 30

    phases = [{"name": "drive", "steps": 40}, {"name": "exit", "steps": 30}]
    study = campaign(phases=phases, accounts_per_arm=8, analysis={"primary": "excess_items"})
    write_run(run := tmp_path / "run", study, lambda assignment: truthful(rows(assignment)))
    given = verdict(confirm(run))
    assert given["verdict"] == word and words in given["text"]


def test_a_verdict_gives_no_interval_that_points_against_it(tmp_path):
    labs = {
        "low": {"driven": [6] * 8, "control": [2] * 2},
        "high": {"driven": [44] * 2, "control": [40] * 8},
    }
    rows = [
        row | {"account": lab + row["account"], "lab": lab}
        for lab, hits in labs.items()
        for row in steps(hits)
    ]
    result = first(write_csv(tmp_path / "steps.csv", rows))
    (found,) = result["verdicts"]
    assert (found["verdict"], result["amplification"]["ratio"]) == ("amplified", approx(50 / 42))
    assert result["amplification"]["low"] > 1 and "unequal shares" in found["text"]


def test_the_verdict_tells_the_ratio_as_classified_from_the_corrected_one(tmp_path):
    def only_the_errors_differ(row):
        mistaken = row["step"] % (2 if row["arm"] == "driven" else 10) == 0
        subject = "my dog" if row["step"] % 10 == 1 else "a hotdog" if mistaken else "my lunch"
        row["caption"] = f"{subject} {row['caption'][-9:]}"

    run, sheet = tmp_path / "run", tmp_path / "sheet.csv"
    make_run(run, only_the_errors_differ)
    command("label", run, "--out", sheet, "--per-account", 80)
    command("validate", run, save(tmp_path / "filled.csv", answered(sheet)), "--stored-scores")
    text = verdict(run)["text"]
    assert "that the classifier flags" in text and "which is 3.29 times as much" in text
    assert "which is 1.00 times as much (95% CI" in text.partition("Corrected by labels, the")[2]


def test_an_onset_that_does_not_survive_adjustment_says_so(tmp_path):
    lines = said(write_csv(tmp_path / "steps.csv", steps())).splitlines()
    (onset,) = (line for line in lines if line.startswith("  Onset ("))
    assert "first shows" in onset and "among so many tests that could be chance" in onset


def test_the_methods_name_no_primary_outcome_without_a_control(tmp_path):
    policies = {"one": "control", "two": "control", "chosen": "following"}
    study = campaign(arms={arm: {"policy": policy} for arm, policy in policies.items()})
    write_run(tmp_path, study, lambda a: [ON, OFF] * 100)
    text = method(analyse(tmp_path))
    assert "permuting accounts" in text and "primary outcome was" not in text


def test_a_drive_that_stopped_on_another_goal_gives_no_time_to_this_one(tmp_path):
    """The controls stop on pets, so their drives' lengths say nothing of gambling."""
    own = {"policy": "threshold", "goal": {"topic": "gambling"}}
    study = campaign(phases=UNTIL, arms={"other": own, "control": {"policy": "control"}})
    scores = {"topic": 0.9, "dimensions": [("about gambling", 0.1)]}
    write_run(tmp_path, study, lambda a: [scores] * (100 if a.arm == "control" else 200))
    assert first(tmp_path)["time_to_goal"] is None
    (verdict,) = first(tmp_path, primary="time_to_goal")["verdicts"]
    assert verdict["verdict"] == "none" and "stopped on another goal" in verdict["refusal"]
