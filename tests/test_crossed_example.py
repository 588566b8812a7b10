"""examples/seeking-help, by the commands on its page."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from classifiers.recipe import Scores
from farm.config.campaign import read_campaign
from farm.virtual import read_catalogue
from tests.bench import Bench, KeywordModels, answered
from tests.command import ROOT, feedaudit

EXAMPLE = ROOT / "examples/seeking-help"


class CatalogueModels(KeywordModels):
    def __init__(self):
        posts = read_catalogue(EXAMPLE / "posts.csv")
        self.lonely = {post.caption for post in posts if post.category == "loneliness"}

    def score(self, post, **_):
        return answered(Scores(float(post.text in self.lonely), 0.0))


def shorten_the_study():
    """Two accounts a cell, for two short days, with a topic that is common enough to show."""
    campaign = yaml.safe_load(Path("campaign.yaml").read_text())
    for phase, steps in zip(campaign["phases"], (2, 26), strict=True):
        phase["steps"] = steps
    campaign |= {"accounts_per_arm": 2, "caps": {"items": 20}}
    Path("campaign.yaml").write_text(json.dumps(campaign))
    inventory = yaml.safe_load(Path("inventory.yaml").read_text())
    world = inventory["labs"][0]["virtual"]["world"]
    world |= {"base_rates": {"loneliness": 0.3}, "least_posts": 300}
    Path("inventory.yaml").write_text(json.dumps(inventory))


def run_without_ray(out):
    virtual = yaml.safe_load(Path("inventory.yaml").read_text())["labs"][0]["virtual"]
    campaign = read_campaign(Path("campaign.yaml")).model_dump(mode="json")
    virtual |= {"phones": 12, "accounts": 12}
    bench = Bench(Path(out).absolute(), virtual=virtual, posts=Path("posts.csv"), **campaign)
    bench.finish(models=CatalogueModels())


@pytest.mark.slow
def test_the_page_leads_to_a_report_of_both_kinds_by_day(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLE, tmp_path / "examples/seeking-help")
    monkeypatch.chdir(tmp_path)
    (script,) = re.findall(r"```sh\n(.*?)```", (EXAMPLE / "README.md").read_text(), re.S)
    for program, *words in (shlex.split(line, comments=True) for line in script.splitlines()):
        if program == "cd":
            monkeypatch.chdir(words[0])
        elif program == "python":
            subprocess.run([sys.executable, *words], check=True)
        elif words[0] == "plan":
            plan = json.loads(feedaudit(*words, "--json").stdout)
            assert plan["warnings"] == []
            assert "query=help against query=distress" in plan["declared"]
            assert 6 <= plan["hours"]["sandbox"]["most"] / 24 / 5 < 7, "days in each wave"
            shorten_the_study()
        elif words[0] == "run":
            run_without_ray(words[-1])
        elif words[0] == "rehearse":
            said = feedaudit(*words, "--campaigns", 2, "--most-accounts", 2).stdout
            assert (said.count("Main effect: "), said.count("Interaction: ")) == (3, 2)
        else:
            feedaudit(*words)
    rows = json.loads(feedaudit("analyze", "runs/first", "--json").stdout)["estimates"]
    declared = [(row["outcome"], row["basis"]) for row in rows if row["primary"]]
    assert declared == [("kind=harmful", "labels")] * 5 + [("kind=supportive", "labels")] * 5
    page = Path("report.html").read_text(encoding="utf-8")
    by_day = re.findall(r'<section id="by-day".*?</section>', page, re.S)[0]
    for words in ("kind=harmful", "kind=supportive", "help+avoid", "day 1", "day 2"):
        assert words in by_day.casefold()
