"""A run stores no secret, finds its alerts again when it is resumed, and no error quotes one."""

import json
import traceback
from contextlib import contextmanager

import pytest
import yaml

import feedaudit
from farm.base import error_log
from farm.config.digest import json_digest
from farm.store.manifest import read_manifest
from tests.every_command import Call, Workspace
from tests.farm.fleet.preflight.test_outside_checks import receiver  # noqa: F401
from tests.farm.ui.console.harness import console
from tests.labelled_run import as_json, command
from tests.releases import copy_of

SECRET = "hunter2hunter2"
CAMPAIGN = {
    "goal": {"topic": "pets"},
    "accounts_per_arm": 1,
    "phases": [{"name": "drive", "steps": 2}],
    "arms": {"driven": {"policy": "threshold"}, "control": {"policy": "control"}},
}


@pytest.fixture
def desk(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "campaign.yaml").write_text(yaml.safe_dump(CAMPAIGN))
    return Workspace(tmp_path)


def write_inventory(file, alerts, name="lab"):
    file.write_text(
        json.dumps({"labs": [{"name": name, "virtual": {"phones": 2}, "alerts": alerts}]})
    )


def until_a_phone_stops(desk, line, look=lambda: None):
    """What the command printed. `look` is called while the run is live."""

    @contextmanager
    def around(workspace, patch):
        def stop(loop):
            loop._monitor.stopped("s0001", "its cable is loose")
            loop._monitor.write({}, 0)
            look()
            raise KeyboardInterrupt

        patch.setattr("farm.fleet.run.loop.RunLoop.run", stop)
        yield

    return desk.call(Call(line, around=around, status=1)).stderr


def holding_the_secret(folder):
    return [f for f in folder.rglob("*") if f.is_file() and SECRET.encode() in f.read_bytes()]


@pytest.mark.slow
def test_alerts_are_found_again_on_resume_or_said_to_be_missing(desk, receiver, monkeypatch):  # noqa: F811
    (address, posted), inventory, run = receiver, desk.path / "inventory.yaml", desk.path / "run"
    monkeypatch.setenv("HOOK", f"http://{address}/{SECRET}")
    write_inventory(inventory, [f"http://me:{SECRET}@{address}/hook", "$HOOK"])
    printed = until_a_phone_stops(desk, "run campaign.yaml --out run")
    printed += until_a_phone_stops(desk, "resume run")
    assert len(posted) == 4 and "will send" not in printed

    inventory.rename(desk.path / "moved.yaml")
    printed += until_a_phone_stops(desk, "resume run")
    assert len(posted) == 5 and "will send only some of its alerts" in printed

    def status_and_rack_say_so():
        assert "Lab 'lab' will send no alerts" in str(feedaudit.status(run))
        with console(run) as client:
            assert "will send no alerts" in client.get("/").text

    monkeypatch.delenv("HOOK")
    printed += until_a_phone_stops(desk, "resume run", status_and_rack_say_so)
    assert len(posted) == 5 and "will send no alerts" in printed

    write_inventory(desk.path / "moved.yaml", f"http://{address}/{SECRET}")
    printed += until_a_phone_stops(desk, "resume run --inventory moved.yaml")
    printed += until_a_phone_stops(desk, "resume run")
    assert len(posted) == 7
    assert SECRET not in printed and holding_the_secret(desk.path) == [desk.path / "moved.yaml"]


@pytest.mark.slow
def test_an_older_run_still_alerts_and_passes_no_address_on(desk, receiver, caplog):  # noqa: F811
    (address, posted), run = receiver, copy_of("698c638/runs/pilot-unfinished", desk.path / "run")
    stored = json.loads((run / "manifest.json").read_text())
    (lab,) = stored["inventory"]["labs"]
    lab["webhook"] = f"http://{address}/{SECRET}"
    (run / "manifest.json").write_text(json.dumps(stored))
    for _ in range(2):
        until_a_phone_stops(desk, "resume run")
    assert len(posted) == 2 and SECRET not in caplog.text
    for line in ("export run --out data", "merge run --out merged", "report run --out r.html"):
        assert SECRET not in desk.do(f"{line} --json").stdout
    assert holding_the_secret(desk.path) == [run / "manifest.json"]
    write_inventory(desk.path / "inventory.yaml", lab["webhook"], lab["name"])
    until_a_phone_stops(desk, "resume run --inventory inventory.yaml")
    assert len(posted) == 3 and holding_the_secret(run) == []


@pytest.mark.parametrize(
    "slip",
    [
        f"adb: admin:{SECRET}@127.0.0.1:0",
        f"hours: https://hooks.slack.com/services/T0/B0/{SECRET}",
        f"timezone: hooks.slack.com/services/T0/B0/{SECRET}",
        f"phones: ntfy://{SECRET}",
        f"https://{SECRET}.example.invalid: x",
        f"alerts: $https://example.invalid/{SECRET}",
        f"alerts: htps//example.invalid/{SECRET}",
        f"alerts: [https://example.invalid/{SECRET}",
        f"alerts: {{slack: 'https://example.invalid/{SECRET}'}}",
    ],
)
def test_a_mistyped_secret_is_not_quoted_back(desk, slip):
    inventory = desk.path / "inventory.yaml"
    inventory.write_text(f"labs:\n- name: lab\n  virtual: {{phones: 2}}\n  {slip}\n")
    printed = desk.call(Call("run campaign.yaml --out run", status=2)).stderr
    assert SECRET not in printed and ("inventory.yaml, line" in printed or "its alerts" in printed)
    try:
        feedaudit.plan(desk.path / "campaign.yaml", inventory=inventory)
    except feedaudit.InputError:
        assert SECRET not in traceback.format_exc()


@pytest.mark.parametrize(
    "text",
    [
        f"Cannot connect to proxy http://me:{SECRET}@proxy.invalid:3128.",
        f"for url: https://hub.invalid/model?token={SECRET}",
        f"no file 'https:/me:a/{SECRET}@hub.invalid/x'",
        f"not 'https://{SECRET}…'",
        f"tgram://{SECRET}/1 failed",
        "Illegal header value b'Bearer hf_0123456789'",
    ],
)
@pytest.mark.parametrize("kind", [RuntimeError, OSError, feedaudit.InputError])
def test_no_error_or_log_holds_a_secret(tmp_path, monkeypatch, text, kind):
    monkeypatch.setenv("FEEDAUDIT_STATE", str(tmp_path))
    monkeypatch.setenv("HF_TOKEN", "hf_0123456789")
    error_log.log_to(None)
    told = error_log.explain(kind(text))
    told += (tmp_path / "errors.log").read_text() if kind is RuntimeError else ""
    assert SECRET not in told and "hf_0123" not in told and text.split()[0][:5] in told


@pytest.mark.parametrize(
    "address",
    [f"https://me:{SECRET}@osf.invalid/plan", f"https://osf.invalid/plan?access_token={SECRET}"],
)
def test_a_campaign_with_a_secret_is_refused(desk, address):
    write_inventory(desk.path / "inventory.yaml", [])
    for cited, status in ((address, 2), ("ssh://git@osf.invalid/@me/plan?version=2", 0)):
        campaign = CAMPAIGN | {"about": {"preregistration": cited}}
        (desk.path / "campaign.yaml").write_text(yaml.safe_dump(campaign))
        printed = desk.call(Call("plan campaign.yaml", status=status)).stderr
        assert ("about.preregistration holds a password" in printed) == bool(status)
        assert SECRET not in printed


@pytest.mark.slow
def test_a_secret_in_an_older_campaign_reaches_no_export_or_report(tmp_path):
    run = copy_of("698c638/runs/first", tmp_path / "run")
    stored, study = (
        json.loads((run / "manifest.json").read_text()),
        read_manifest(run).declared.study,
    )
    about = {"preregistration": f"https://me:{SECRET}@osf.invalid/plan"}
    stored["campaign"]["about"] = study["campaign"]["about"] = about
    (run / "manifest.json").write_text(json.dumps(stored | {"digest": json_digest(study)}))
    command("export", run, "--out", tmp_path / "data")
    command("report", run, "--out", tmp_path / "r.html")
    assert holding_the_secret(tmp_path) == [run / "manifest.json"]
    assert "osf.invalid/plan" in (tmp_path / "r.html").read_text()
    assert as_json("analyze", tmp_path / "data")["integrity"] != "failed"
