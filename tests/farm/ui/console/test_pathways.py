"""A finished run's pathways and report."""

import pyarrow.parquet as pq
import pytest

import feedaudit
from farm.store.manifest import read_manifest
from tests.farm.ui.console.harness import HOSTILE, console, finished_run
from tests.studies import campaign, seal_as_it_is, write_run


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
        feedaudit.export(run, run := tmp_path / "run", text=True)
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


def edge_run(path, **keys):
    """One account is lost after 40 steps, all on goal. Every third like failed."""

    def pathway(assignment):
        number = int(assignment.account[1:])
        for step in range(340 if number == 0 else 600):
            hit = number == 0 or step % 10 < 1 + number % 3
            liked = {"action": "watch+like", "applied": "like"}
            if step % 3 == 0:
                liked |= {"applied": "", "outcome": "failed"}
            yield {"topic": 0.9 if hit else 0.1, "sentiment": 0.2, **(liked if hit else {})}

    phases = [{"name": "drive", "steps": 600}]
    return write_run(
        path, campaign(phases=phases, analysis={"window": [300, 599]}, **keys), pathway
    )


def test_accounts_can_be_sorted_and_a_lost_one_has_no_share(tmp_path):
    edge_run(tmp_path / "run")
    with console(tmp_path / "run") as client:
        page = client.page("/runs/run/pathways")
        for _ in range(2):
            (link,) = page.xpath("//th/a[.='On goal']/@href")
            page = client.page(f"/runs/run/pathways{link}")
    rows = page.xpath("//tbody/tr")
    assert [row[-1].text for row in rows] == ["30.0%"] * 2 + ["20.0%"] * 3 + ["10.0%"] * 2 + ["–"]
    assert rows[-1][0].text_content() == "a00 lost"


def test_a_long_pathway_shows_each_steps_own_score_and_what_was_really_done(tmp_path):
    plan = edge_run(tmp_path / "run", track={"low": {"sentiment": "negative"}}).plan
    (session,) = (one.session_id for one in plan if one.account == "a02")
    (picture := tmp_path / f"run/evidence/{session}/000000.jpg").parent.mkdir(parents=True)
    picture.write_bytes(b"jpeg")
    with console(tmp_path / "run") as client:
        page = client.page(f"/runs/run/pathways/{session}")
        (enlarged,) = page.xpath("//a[img]/@href")
        assert client.get(enlarged).content == b"jpeg"
    strip = page.find_class("strip")[0]
    expected = [f"Step {step}: {0.9 if step % 10 < 3 else 0.1:.2f}" for step in range(600)]
    assert strip.xpath(".//title/text()") == expected
    assert len(strip.xpath(".//rect[@y='108']")) == 180
    failed, liked = (meta.text_content() for meta in page.find_class("meta")[:2])
    assert "watch, like (failed)" in failed and "watch, like" in liked and "failed" not in liked
    assert page.find_class("blurred")


def test_steps_that_are_replaced_while_it_serves_show_the_failure(tmp_path):
    run = finished_run(tmp_path / "run")
    seal_as_it_is(run, read_manifest(run))
    urls = [
        "/",
        *(f"/runs/run/{name}" for name in ("report", "results", "pathways", "pathways/s0001")),
    ]
    with console(run) as client:
        assert not [url for url in urls if "integrity check failed" in client.get(url).text]
        (part,) = (run / "steps").iterdir()
        pq.write_table(pq.read_table(part).slice(1), part)
        assert [url for url in urls if "integrity check failed" in client.get(url).text] == urls
        assert "%" not in client.page("/runs/run/pathways").find(".//table").text_content()
