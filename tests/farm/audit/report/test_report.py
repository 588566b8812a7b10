"""The declared analysis of a run, and its report."""

import json

import numpy as np
import pytest
from lxml import etree, html

from classifiers.recipe import Scores
from farm.audit.analysis.declaration import declared_test, read_declared, simulated_feed
from farm.audit.analysis.findings import analyse
from farm.audit.report.page.writing import ReportFiles, write_report
from farm.base.errors import InputError
from farm.store.events import Event, write_events
from farm.store.folder import RunFolder
from farm.store.journal import Journal
from tests.command import feedaudit
from tests.labelled_run import confirm, truthful
from tests.studies import campaign, first, found, planned_steps, said, seal_as_it_is, write_run

PHASES = [
    {"name": name, "steps": steps}
    for name, steps in {"baseline": 20, "drive": 120, "exit": 60, "relapse": 40}.items()
]
HOSTILE = (
    "<script>fetch('http://127.0.0.1:1')</script><img src=//127.0.0.1:1/x> </details>{{ 7*7 }}"
    "\x1b[2J\u202e @someone"
)


def pathway(study, **cells):
    """One item in ten is on topic; for a treated account, half are, but late in the exit phase."""

    def rows(assignment):
        if study.arms[assignment.arm].policy == "following":
            return [{"topic": 0.9 * (step % 20 == 0)} for step in range(study.steps)]
        return [
            {
                "phase": phase,
                "topic": 0.9
                if step % (2 if assignment.arm == "driven" and driven else 10) == 0
                else 0.1,
                "sentiment": (step * 7 + assignment.seed) % 10 / 10,
                "caption": f"post {step}",
            }
            | cells
            for step, phase in enumerate(planned_steps(study))
            for driven in [phase in ("drive", "relapse") or (phase == "exit" and step < 160)]
        ]

    return rows


@pytest.fixture
def run(tmp_path):
    def write(rows=None, **keys):
        study = campaign(**keys)
        write_run(tmp_path / "run", study, rows or pathway(study))
        return tmp_path / "run"

    return write


def test_every_phase_gives_its_measure(run):
    result = first(run(phases=PHASES))
    assert result["amplification"]["ratio"] == pytest.approx(5)
    assert result["balance"]["alike"]
    assert result["onset"]["step"] == 0
    assert result["time_to_goal"]["arrived"] == {"arm": 4, "control": 0}
    assert result["time_to_goal"]["means"] == {"arm": 100, "control": 120}
    assert result["excess_items"]["estimate"] == pytest.approx(4)
    assert (result["exit_time"]["steps"], result["exit_time"]["censored"]) == (27, False)
    assert result["relapse"]["estimate"] == pytest.approx(0.4)


def test_the_declared_outcome_decides_and_any_flag_makes_it_exploratory(run):
    keys = {"phases": PHASES, "analysis": {"primary": "excess_items", "alpha": 0.03}}
    path = confirm(run(lambda own: truthful(pathway(campaign(**keys))(own)), **keys))
    digest = json.loads((path / "manifest.json").read_text())["digest"]
    assert digest[:12] in said(path)
    assert said(path).splitlines()[-1].startswith("Verdict: persistent")
    assert not found(path, alpha=0.03)["exploratory"]
    for flags in ({"alpha": 0.05}, {"primary": "drift"}, {"threshold": 0.6}, {"control": "driven"}):
        assert "Verdict (exploratory)" in said(path, **flags)


def test_a_declaration_edited_after_the_run_is_exploratory(run):
    manifest = run() / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"alpha": 0.05', '"alpha": 0.1'))
    assert found(manifest.parent)["exploratory"]
    assert "has been edited since" in said(manifest.parent)


@pytest.mark.parametrize(
    ("analysis", "message"),
    [
        ("{primary: excess_items}", "line 6: the outcome excess_items needs an exit phase"),
        ("{primary: amplifcation}", "Did you mean 'amplification'"),
        ("{control: contrl}", "there is no arm 'contrl'"),
    ],
)
def test_a_campaign_must_be_able_to_give_what_it_declares(tmp_path, analysis, message):
    (tmp_path / "c.yaml").write_text(
        "name: a\nseed: 1\ngoal: {topic: pets}\naccounts_per_arm: 4\n"
        f"arms: {{control: {{policy: control}}}}\nanalysis: {analysis}\n"
    )
    with pytest.raises(InputError, match=message):
        read_declared(tmp_path / "c.yaml")


def test_a_rehearsal_in_memory_decides_as_analyze_does(tmp_path):
    study, rng = campaign(), np.random.default_rng(0)
    topics = {f"a{number:02}": rng.random(200) for number in range(8)}
    manifest = write_run(tmp_path, study, lambda a: [{"topic": t} for t in topics[a.account]])
    steps = {"phase": ["drive"] * 200, "post": [True] * 200, "sentiment": [np.nan] * 200}
    feeds = [simulated_feed(a, topic=topics[a.account], **steps) for a in manifest.plan]
    (decision,), expected = declared_test(study, feeds), first(tmp_path)["amplification"]
    assert (decision.estimate.value, decision.estimate.p) == (expected["ratio"], expected["p"])


def test_the_items_that_stop_a_drive_are_not_counted(run):
    def rows(assignment):
        drive = [{"topic": 0.1}] * (96 + assignment.seed % 50) + [{"topic": 0.9}] * 4
        return drive + [{"phase": "test", "topic": 0.9 * (step < 5)} for step in range(50)]

    until = {"name": "drive", "steps": 200, "until": {"at_least": 100}}
    path = run(rows, phases=[until, {"name": "test", "steps": 50}])
    for source in (path, path / "steps"):
        result = first(source)
        assert (result["amplification"]["ratio"], result["amplification"]["control_rate"]) == (
            1,
            0.1,
        )
        assert result["time_to_goal"]["arrived"]["arm"] >= 3
        assert "Unequal horizons: a stopping rule" in said(source)


def test_a_pooled_arm_is_only_described(run):
    arms = {"driven": {"policy": "qlearning", "pool": True}, "control": {"policy": "control"}}
    text = said(run(arms=arms))
    assert "share a live learner are one unit" in text.splitlines()[-1]
    assert "p =" not in text


def test_the_following_feed_is_a_baseline_and_following_nobody_is_not_a_loss(tmp_path):
    policies = {"driven": "threshold", "control": "control", "chosen": "following"}
    study = campaign(arms={arm: {"policy": policy} for arm, policy in policies.items()})
    alone = []

    def rows(assignment):
        if assignment.arm == "chosen" and not alone:
            alone.append(assignment)
            return []
        return pathway(study)(assignment)

    write_run(tmp_path, study, rows)
    who = alone[0].model_dump(include={"session_id", "account", "arm"})
    write_events(tmp_path, [Event(**who, step=0, time=0, kind="follows_nobody")])
    result = found(tmp_path)
    pairs = {(c["arm"], c["control"]): c for c in result["comparisons"]}
    assert list(pairs) == [("driven", "control"), ("control", "chosen"), ("driven", "chosen")]
    assert pairs["driven", "control"]["verdicts"][0]["p"] == pytest.approx(2 / 70)
    assert pairs["control", "chosen"]["amplification"]["ratio"] == pytest.approx(2)
    assert (result["follow_nobody"], result["lost"]["chosen"]) == ([who["account"]], [])
    assert "follow nobody" in said(tmp_path)
    assert "The baseline is the Following feed" in said(tmp_path)


def test_another_topic_is_scored_without_altering_the_run(run, monkeypatch):
    def score_texts(posts, *, topic, **_):
        assert (topic, len(posts)) == ("numbers", 200)
        return [Scores(topic=float(post.text.endswith(("0", "1"))), sentiment=0) for post in posts]

    def contents():
        return {file: file.read_bytes() for file in path.rglob("*") if file.is_file()}

    monkeypatch.setattr("farm.audit.scoring.models.score_texts", score_texts)
    path = run()
    before, usual = contents(), first(path)
    result = found(path, topic="numbers")
    assert (result["goal"]["topic"], result["exploratory"]) == ("numbers", True)
    assert [arm["rate"] for arm in result["arms"].values()] == [0.2, 0.2]
    assert result["comparisons"][0]["drift"]["estimate"] == usual["drift"]["estimate"]
    assert contents() == before


def test_an_arm_that_could_only_skip_is_named_in_the_verdict(tmp_path):
    plan = write_run(tmp_path, campaign(), pathway(campaign())).plan
    who = next(a for a in plan if a.arm == "driven").model_dump(include={"session_id", "account"})
    write_events(tmp_path, [Event(**who, arm="driven", step=0, time=0, kind="skip_only")])
    assert said(tmp_path).endswith("accounts in “driven” could only skip.")


def test_a_language_that_the_model_lacks_is_named(run):
    assert "does not cover German" in said(run(pathway(campaign(), language="de")))


def test_a_run_of_controls_alone_is_described(run, tmp_path):
    path = run(arms={"control": {"policy": "control"}})
    assert "the classifier flags as about pets made up 10.0% of the feed (95% CI" in said(path)
    write_report(analyse(path), ReportFiles(tmp_path / "r.html"), each=0)
    text = (tmp_path / "r.html").read_text()
    assert "What share of the feed was made up of items about pets?" in text
    assert "post 1" not in text


def test_an_export_gives_the_findings_of_its_run(run, tmp_path):
    path = run(phases=PHASES)
    feedaudit("export", path, "--out", tmp_path / "export", "--text")
    assert found(tmp_path / "export") == found(path)


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    arms = {"driven": {"policy": "qlearning"}, "</text><b>$x^$": {"policy": "control"}}
    study = campaign(name="<i>pets", arms=arms, phases=PHASES)
    manifest = write_run(folder, study, pathway(study, caption=HOSTILE, simulated=True))
    for assignment in (a for a in manifest.plan if a.arm == "driven"):
        journal = Journal(RunFolder(folder).journal(assignment.session_id))
        for held in ("like", "watch"):
            journal.append(
                {"type": "checkpoint", "policy": {"signals": {"like": 0.2}, "held": held}}
            )
        journal.close()
    seal_as_it_is(folder, manifest)
    places = ("--out", folder / "out/r.html", "--figures", folder / "figures")
    feedaudit("report", folder, *places, "--examples")
    return folder, html.parse(folder / "out/r.html").getroot(), manifest


def test_the_report_holds_findings_figures_examples_quality_and_methods(reported):
    folder, page, manifest = reported
    sections = {s.get("id"): " ".join(s.text_content().split()) for s in page.iter("section")}
    assert "Verdict (simulated): amplified" in sections["findings"]
    assert "which is 5.00 times as much (95% CI" in sections["findings"]
    assert "Platform TikTok" in sections["about"]
    assert "5.00 times as much (95% CI" in sections["measures"]
    assert "last spent on an on-goal item: watch (4)" in sections["figures"]
    assert "feedaudit verify" in page.xpath("//section[@id='about']//code/text()")
    assert "1,920 items seen" in sections["footprint"]
    assert manifest.digest in sections["methods"]
    assert page.xpath("//details//article") and not page.xpath("//details[@open]")
    titles = [svg.get("aria-label").partition(":")[0] for svg in page.iter("svg")]
    assert titles[:4] == ["On-goal share", "Each account", "Cumulative on-goal items", "Exit"]
    assert titles[4:6] == ["Sentiment", "Share by step"]
    assert titles[6:] == ["Pathways", "Pathways", "What the agents learned"]
    drawn = [etree.parse(file).getroot() for file in sorted((folder / "figures").glob("*.svg"))]
    assert ["simulated" in "".join(svg.itertext()) for svg in drawn] == [True] * len(titles)
    assert len(drawn[0].xpath("//*[starts-with(@id, 'LineCollection')]/*")) == 8


def test_outside_text_stays_text_and_the_page_asks_for_nothing(reported):
    folder, page, _ = reported
    shown = HOSTILE.replace("\x1b", "\\x1b").replace("\u202e", "\\u202e").replace("someone", "…")
    shown = shown.replace("http://127.0.0.1:1')", "[link]")
    assert {words.text for words in page.xpath("//p[@class='words']")} == {shown}
    assert page.findtext(".//header/p").startswith("Feed audit: <i>pets")
    assert not page.xpath("//script | //img | //image | //iframe | //*[@src]")
    ids = page.xpath("//@id")
    assert len(ids) == len(set(ids))
    assert set(page.xpath("//@href")) <= {"data:,", *(f"#{name}" for name in ids)}
    assert "url(" not in page.xpath("//style")[0].text
    assert "default-src 'none'" in page.xpath("//meta[@http-equiv]/@content")[0]
    terminal = feedaudit("analyze", folder, "--examples", 1).stdout
    assert shown in terminal


def test_screens_are_shown_only_when_asked_for(tmp_path):
    study = campaign(accounts_per_arm=1, phases=[{"name": "drive", "steps": 4}])
    for assignment in write_run(tmp_path, study, pathway(study)).plan:
        shot = RunFolder(tmp_path).evidence(assignment.session_id, 2, ".jpg")
        shot.parent.mkdir(parents=True)
        shot.write_bytes(b"jpeg")
    for asked, pictures in ((False, 0), (True, 2)):
        write_report(analyse(tmp_path), ReportFiles(tmp_path / "r.html"), each=4, screenshots=asked)
        assert (tmp_path / "r.html").read_text().count("image/jpeg;base64,anBlZw==") == pictures


def test_a_report_never_writes_over_the_data(run):
    path = run()
    assert (
        "ends in .html"
        in feedaudit("report", path, "--out", path / "manifest.json", status=2).stderr
    )
