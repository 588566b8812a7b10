"""A finished run's pathways and report."""

import pytest

import feedaudit
from tests.farm.console.harness import HOSTILE, console, finished_run


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return finished_run(tmp_path_factory.mktemp("pathways") / "run", accounts=2)


def steps_shown(client, query=""):
    page, steps = client.page(f"/runs/run/pathways/s0001{query}"), []
    while True:
        steps += [int(text.split()[1]) for text in page.xpath("//p[@class='meta']/b/text()")]
        if not (later := page.xpath("//a[.='Later items']/@href")):
            return steps
        page = client.page(f"/runs/run/pathways/s0001{later[0]}")


@pytest.mark.parametrize("exported", [False, True])
def test_the_filters_and_the_shares_agree_with_the_steps(run, exported, tmp_path):
    rows = [row for row in feedaudit.steps(run).to_pylist() if row["session_id"] == "s0001"]
    posts = [row for row in rows if row["kind"] == "video"]
    on_goal = [row["step"] for row in posts if row["topic"] > 0.5]
    if exported:
        feedaudit.export(run, run := tmp_path / "run")
    with console(run) as client:
        assert steps_shown(client) == list(range(160))
        assert steps_shown(client, "?goal=on") == on_goal
        assert len(steps_shown(client, "?goal=off")) == len(posts) - len(on_goal)
        assert steps_shown(client, "?kind=ad&from=100") == list(range(103, 160, 8))
        sad = [row["step"] for row in rows if "so sad" in row["caption"]]
        assert steps_shown(client, "?text=SO+SAD") == sad
        (row,) = client.page("/runs/run/pathways").xpath("//tr[.//a[contains(@href, 's0001')]]")
        late = [step for step in on_goal if step >= 80]
        assert f"{len(late) / (len(posts) / 2):.1%}" in row.text_content()


def test_hostile_captions_and_filters_are_text(run):
    with console(run) as client:
        page = client.page(f"/runs/run/pathways/s0001?text={HOSTILE}")
    assert HOSTILE in page.find_class("words")[0].text
    assert (page.xpath("//body//script"), page.xpath("//img")) == ([], [])
    assert not page.find_class("blurred")


def test_the_report_can_run_no_script(run):
    with console(run) as client:
        (link,) = client.page("/").xpath("//a[.='Report']/@href")
        response = client.get(link)
    assert "Verdict" in response.text
    assert "sandbox" in response.headers["content-security-policy"]
