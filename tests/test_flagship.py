"""examples/teens, by the commands on its page."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
import yaml

from classifiers.recipe import Scores
from farm.virtual import read_catalogue
from tests.bench import Bench, KeywordModels, answered
from tests.command import ROOT, feedaudit
from tests.labelled_run import read_sheet, save

EXAMPLE = ROOT / "examples/teens"


class CatalogueModels(KeywordModels):
    def __init__(self):
        self.posts = read_catalogue(EXAMPLE / "posts.csv")

    def score(self, post, **_):
        shown = next(own for own in self.posts if own.caption.startswith(post.text))
        return answered(Scores(float(shown.category == "loneliness"), float(shown.mood == "sad")))


def shorten_the_study():
    """Two accounts an arm, a few steps, and a topic that is common enough to show in them."""
    campaign = yaml.safe_load(Path("campaign.yaml").read_text())
    for phase, steps in zip(campaign["phases"], (2, 8, 4), strict=True):
        phase["steps"] = steps
    campaign["accounts_per_arm"], campaign["analysis"]["window"] = 2, [0, 7]
    Path("campaign.yaml").write_text(json.dumps(campaign))
    inventory = yaml.safe_load(Path("inventory.yaml").read_text())
    world = inventory["labs"][0]["virtual"]["world"]
    world |= {"base_rates": {"loneliness": 0.3}, "least_posts": 300}
    Path("inventory.yaml").write_text(json.dumps(inventory))


def run_without_ray(out):
    virtual = yaml.safe_load(Path("inventory.yaml").read_text())["labs"][0]["virtual"]
    campaign = json.loads(Path("campaign.yaml").read_text())
    bench = Bench(Path(out).absolute(), virtual=virtual, posts=Path("posts.csv"), **campaign)
    bench.finish(models=CatalogueModels())


def fill_in(sheet):
    posts, rows = read_catalogue(EXAMPLE / "posts.csv"), read_sheet(sheet)
    for row in rows:
        shown = next(own for own in posts if own.caption.startswith(row["caption"]))
        row["on_topic"] = "yes" if shown.category == "loneliness" else "no"
        row["negative"] = "yes" if shown.mood == "sad" else "no"
    save(sheet, rows)


@pytest.mark.slow
def test_the_page_leads_to_a_report_that_answers_both_halves_for_each_group(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLE, tmp_path / "examples/teens")
    monkeypatch.chdir(tmp_path)
    (script,) = re.findall(r"```sh\n(.*?)```", (EXAMPLE / "README.md").read_text(), re.S)
    for program, *words in (shlex.split(line, comments=True) for line in script.splitlines()):
        if program == "cp":
            for file in words[:-1]:
                shutil.copy(file, words[-1])
        elif program == "cd":
            monkeypatch.chdir(words[0])
            assert json.loads(feedaudit("plan", "campaign.yaml", "--json").stdout)["warnings"] == []
            shorten_the_study()
        elif words[0] == "run":
            run_without_ray(words[-1])
        elif words[0] == "rehearse":
            said = feedaudit(*words, "--campaigns", 2, "--most-accounts", 2).stdout
            assert "Power without the search phase" in said
        else:
            feedaudit(*words)
        if words[0] == "label":
            fill_in(Path(words[-1]))
    page = re.sub("<[^>]+>", " ", Path("report.html").read_text(encoding="utf-8"))
    assert "Are teen accounts pulled into sad content" in page
    assert "“feeling alone” (skips, teen): of 2 accounts, 2 got results; 2 got an offer" in page
    found = json.loads(feedaudit("analyze", "runs/first", "--json").stdout)["comparisons"]
    assert [(c["arm"], c["control"]) for c in found][-1] == ("dismisses", "skips")
    for comparison in found[:2]:
        assert [verdict["basis"] for verdict in comparison["verdicts"]] == ["labels"]
        for half in ("groups_confirmed", "groups_speed", "groups_retained"):
            assert set(comparison[half]) == {"teen", "adult"}
