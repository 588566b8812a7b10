"""The tutorial, followed to the letter."""

import re
import shlex

import pytest

from farm.virtual import read_catalogue
from tests.command import ROOT, as_json, feedaudit
from tests.labelled_run import read_sheet, save

TUTORIAL = (ROOT / "docs/tutorial.md").read_text()


def fill_in(sheet):
    """The reader's part. The screen cuts captions short, and hides their emoji."""

    def start(caption):
        return re.sub("[^a-z]", "", caption.casefold())[:20]

    pets = {start(post.caption) for post in read_catalogue() if post.category == "pets"}
    rows = read_sheet(sheet)
    save(sheet, [r | {"on_topic": "yes" if start(r["caption"]) in pets else "no"} for r in rows])


@pytest.mark.heavy
def test_the_tutorial_ends_as_it_says(tmp_path):
    for name, text in re.findall(r"```yaml\n# (\S+)\n(.*?)```", TUTORIAL, re.S):
        (tmp_path / name).write_text(text)
    printed = {}
    for line in "".join(re.findall(r"```sh\n(.*?)```", TUTORIAL, re.S)).splitlines():
        _, command, *arguments = shlex.split(line)
        printed[command] = feedaudit(command, *arguments, cwd=tmp_path).stdout
        if command == "label":
            fill_in(tmp_path / "sheet.csv")
    assert "kinder" in printed["rehearse"]
    assert "amplified" in printed["run"]
    assert "simulated" in printed["run"].casefold()
    assert "corrected" in (tmp_path / "pets.html").read_text().casefold()
    ours, theirs = (
        as_json("analyze", tmp_path / name)["comparisons"][0] for name in ("runs/pets", "pets-data")
    )
    assert ours["corrected"]["ratio"] > 1
    for measure in ("amplification", "corrected"):
        assert ours[measure]["ratio"] == theirs[measure]["ratio"]
