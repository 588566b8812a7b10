"""What `plan` promises of a study's test, against what `analyze` then gives."""

import pytest
import yaml

from tests.command import as_json
from tests.studies import campaign, first, write_run


def pathway(assignment):
    score = float(assignment.arm == "driven")
    further = [("about food", score), ("about cars", score)]
    return [{"topic": score, "dimensions": further}] * 20


@pytest.mark.parametrize(
    ("topics", "questions"), [([], 1), (["Pets"], 1), (["food"], 2), (["food", "cars"], 3)]
)
def test_the_smallest_p_allows_for_each_tracked_topic(tmp_path, topics, questions):
    track = {topic: {"topic": topic} for topic in topics}
    study = campaign(accounts_per_arm=5, phases=[{"name": "drive", "steps": 20}], track=track)
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(study.model_dump(exclude_defaults=True)))
    (tmp_path / "inventory.yaml").write_text("labs: [{name: lab, virtual: {phones: 10}}]")
    planned = as_json("plan", "study.yaml", cwd=tmp_path)
    write_run(tmp_path / "run", study, pathway)
    (verdict,) = first(tmp_path / "run")["verdicts"]
    assert planned["smallest_p"] == pytest.approx(questions * 2 / 252)
    assert planned["smallest_p"] == pytest.approx(verdict["p"])
    assert ("Holm" in planned["declared"]) == (questions > 1)
