"""A new user goes from `init` to a confirmed verdict by typing only what the commands print."""

import json
import shlex
from pathlib import Path

import pytest
import yaml

from tests.bench import PET_WORDS, Bench
from tests.command import feedaudit
from tests.labelled_run import read_sheet, save


def next_command(printed):
    mark, program, *words = shlex.split(printed.splitlines()[-1])
    assert (mark, program) == ("Next:", "feedaudit")
    return words


def follow(words):
    """Returns the commands typed, and the verdict. Half of the first sheet stays empty."""
    typed = []
    while "Next: " in (printed := feedaudit(*words).stdout):
        typed.append(words[0])
        assert len(typed) < 10
        if words[0] == "label":
            rows = read_sheet(sheet := Path(words[-1]))
            for row in rows[:: 2 if typed.count("label") == 1 else 1]:
                is_pet = any(word in row["caption"].lower() for word in PET_WORDS)
                row["on_topic"] = "yes" if is_pet else "no"
            save(sheet, rows)
        words = next_command(printed)
    return [*typed, words[0]], printed.splitlines()[-1]


LABELLING = ["analyze", "label", "validate", "label", "validate", "analyze"]


@pytest.mark.slow
def test_from_init(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "  feedaudit plan campaign.yaml\n" in feedaudit("init").stdout
    campaign = yaml.safe_load(Path("campaign.yaml").read_text())
    campaign |= {"seed": 1, "accounts_per_arm": 4, "phases": [{"name": "drive", "steps": 40}]}
    Path("campaign.yaml").write_text(json.dumps(campaign))
    rehearse = next_command(feedaudit("plan", "campaign.yaml").stdout)
    run = next_command(feedaudit(*rehearse, "--campaigns", 2, "--most-accounts", 2).stdout)
    assert run == ["run", "campaign.yaml", "--out", "runs/first"]
    Bench(tmp_path / run[-1], **campaign | {"keep_pictures": False}).finish()
    typed, verdict = follow(["status", run[-1]])
    assert typed == ["status", *LABELLING]
    assert "People confirmed" in verdict


@pytest.mark.parametrize("captions", [True, False])
def test_from_import(tmp_path, monkeypatch, captions):
    monkeypatch.chdir(tmp_path)
    rows = [
        {"account": f"{arm}{number}", "arm": arm, "topic": 0.1 if what == "my lunch" else 0.9}
        | {"step": step, "caption": f"{what} {arm}{number} {step}" * captions}
        for arm, every in (("driven", 2), ("control", 10))
        for number in range(4)
        for step in range(40)
        for what in ["my lunch" if step % every else "my dog"]
    ]
    save(Path("logs.csv"), rows)
    arguments = ["logs.csv", "--topic", "pets", "--keep-scores", "--out", "their logs"]
    typed, verdict = follow(["import", *arguments])
    assert typed == ["import", *(LABELLING if captions else ["analyze", "analyze"])]
    assert verdict.startswith("Verdict (exploratory, imported): amplified.")
    assert ("confirmed posts" if captions else "the classifier flags") in verdict
    if not captions:
        assert "no text" in feedaudit("label", "their logs", status=2).stderr


def test_another_inventory_and_a_used_folder_are_allowed_for(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    feedaudit("init", "my study")
    Path("runs/first").mkdir(parents=True)
    campaign = yaml.safe_load((file := Path("my study/campaign.yaml")).read_text())
    file.write_text(json.dumps(campaign | {"phases": [{"name": "drive", "steps": 20}]}))
    files = [str(file), "--inventory", "my study/inventory.yaml"]
    assert next_command(feedaudit("plan", *files).stdout) == ["rehearse", *files]
    printed = feedaudit("rehearse", *files, "--campaigns", 1, "--most-accounts", 2).stdout
    assert next_command(printed) == ["run", *files, "--out", "runs/2"]
