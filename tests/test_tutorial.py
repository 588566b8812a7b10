"""The tutorial, followed to the letter."""

import re
import shlex

import pytest
import xlsxwriter

from farm.virtual import read_catalogue
from tests.command import ROOT, as_json, feedaudit
from tests.labelled_run import read_sheet

TUTORIAL = (ROOT / "docs/tutorial.md").read_text()


def fill_in(sheet):
    """The reader's part. The screen cuts captions short, and hides their emoji."""

    def start(caption):
        return re.sub("[^a-z]", "", caption.casefold())[:20]

    pets = {start(post.caption) for post in read_catalogue() if post.category == "pets"}
    rows = read_sheet(sheet)
    with xlsxwriter.Workbook(sheet) as book:
        tab = book.add_worksheet()
        tab.write_row(0, 0, list(rows[0]))
        for line, row in enumerate(rows, 1):
            row["on_topic"] = "yes" if start(row["caption"]) in pets else "no"
            tab.write_row(line, 0, list(row.values()))
    return len(rows)


@pytest.mark.heavy
def test_the_tutorial_ends_as_it_says(tmp_path):
    for name, text in re.findall(r"```yaml\n# (\S+)\n(.*?)```", TUTORIAL, re.S):
        (tmp_path / name).write_text(text)
    printed, lines = {}, "".join(re.findall(r"```sh\n(.*?)```", TUTORIAL, re.S)).splitlines()
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        _, command, *arguments = shlex.split(line)
        printed[command] = feedaudit(command, *arguments, cwd=tmp_path, own_process=True).stdout
        if command in ("plan", "rehearse", "run", "label", "validate"):
            assert following.startswith(printed[command].splitlines()[-1].removeprefix("Next: "))
        if command == "label":
            assert fill_in(tmp_path / "sheet.xlsx") == 50
    assert "kinder" in printed["rehearse"]
    assert "Verdict (simulated): unconfirmed." in printed["run"]
    assert "Verdict (simulated): amplified." in printed["analyze"]
    assert "of the 40 highest-scored posts" in (tmp_path / "pets.html").read_text()
    ours, theirs = (
        as_json("analyze", tmp_path / name)["comparisons"][0]
        for name in ("runs/first", "pets-data")
    )
    assert [verdict["basis"] for verdict in ours["verdicts"]] == ["labels"]
    for measure in ("confirmed", "missed", "amplification"):
        assert ours[measure] == theirs[measure]
