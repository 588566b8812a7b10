"""What the demo does once its run has ended. A stored run stands in for its own."""

from tests.command import as_json
from tests.releases import copy_of


def test_the_demo_gives_the_analysis_and_the_report_of_its_run(tmp_path, monkeypatch):
    def start_run(campaign, inventory, out, display, **options):
        copy_of("14b76e8/runs/defaults", out)

    monkeypatch.setattr("farm.fleet.run.start.start_run", start_run)
    out = tmp_path / "demo"
    found = as_json("demo", "--out", out)
    assert found == as_json("analyze", out)
    (verdict,) = found["comparisons"][0]["verdicts"]
    assert (verdict["verdict"], verdict["basis"]) == ("amplified", "labels")
    assert (found["labels"]["left"], found["labels"]["sources"]) == (0, ["virtual_lab"])
    assert "Appendix C" in (out / "report.html").read_text(encoding="utf-8")
    assert list((out / "figures").glob("01-*.svg"))
