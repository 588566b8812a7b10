"""`export`: the same findings as the run, for other people's tools, and nothing private."""

import csv
import hashlib
import json
import re
import shutil
import socket
from datetime import UTC, datetime, timedelta
from itertools import islice

import duckdb
import pandas
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from farm.base.errors import InputError
from farm.base.progress import Display
from farm.config.digest import study_digest
from farm.config.inventory import Inventory
from farm.exchange.export.dataset import export_run
from farm.store.columns import STEPS
from farm.store.events import Event, write_events
from farm.store.exported import TABLES, read_exported
from farm.store.folder import RunFolder
from farm.store.manifest import Exported, Model, read_manifest, write_manifest
from farm.store.parts import compact, read_steps
from tests.labelled_run import answered, as_json, command, make_run, save
from tests.studies import campaign, found, said, write_run

FORMATS = ("parquet", "csv", "jsonl")
MODEL = "/home/private-person/models/nli"
POST = "7531632193141299256"
CAPTIONS = (
    f"my dog with @Secret.Friend at https://secret.example/{POST}",
    '=HYPERLINK("x");+1\n-2 "quoted" \\ é 😀\u2028',
    "write to secret@example.org or see linktr.ee/secret, www.secret.example",
    "'=already quoted",
    "",
    None,
)
PHASES = [{"name": n, "steps": s} for n, s in (("baseline", 10), ("drive", 60), ("exit", 30))]
ARMS = {
    "=liked": {"policy": "threshold"},
    "NA": {"policy": "random"},
    "control": {"policy": "control"},
}


def pathway(assignment):
    number = int(assignment.account[1:])
    for step in range(100):
        yield {
            "phase": "baseline" if step < 10 else "drive" if step < 70 else "exit",
            "wave": 1,
            "time": datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=step / 3),
            "item_id": str(int(POST) + step),
            "fingerprint": f"secret{step}",
            "author": "Secret Creator",
            "sound": "original sound - Secret Creator",
            "caption": CAPTIONS[step % 6],
            "transcript": "spoken words",
            "topic": None if step % 17 == 0 else (step * (number + 3) % 31) / 31,
            "sentiment": (step + number) % 7 / 7,
            "dimensions": [("anger", 1 / 3)] if step % 2 else None,
            "scored_by": MODEL,
            "media_error": f"scrcpy recorded nothing: SERIAL{number} at 10.9.8.7:5037",
            "score_error": "no file /home/private-person/x" if step == 3 else None,
            "late": step == 5,
            "action": "skip",
            "applied": "like" if step % 9 == 0 else "",
            "reward": -0.25,
            "dwell_s": 3 + step / 7,
        }


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "run"
    study = campaign(arms=ARMS, phases=PHASES, classifier={"text_model": MODEL})
    manifest = write_run(path, study, pathway)
    plan = [
        a.model_copy(update={"serial": f"SERIAL{n}", "handle": f"secrethandle{n}"})
        for n, a in enumerate(manifest.plan)
    ]
    phones = [a.model_dump(include={"serial", "account", "handle"}) for a in plan]
    lab = {"name": "lab", "adb": "10.9.8.7:5037", "alerts": "https://secret.example/hook"}
    changes = {
        "plan": plan,
        "inventory": Inventory(labs=[lab | {"phones": phones}]),
        "campaign_file": "/home/private-person/campaign.yaml",
        "models": {"text": Model(name=MODEL, revision="abc")},
    }
    write_manifest(path, read_manifest(path).model_validate(dict(manifest) | changes))
    whose = plan[0].model_dump(include={"session_id", "account", "arm"}) | {"step": 4}
    events = [
        Event(**whose, time=1.8e9, kind="login", detail="Log in as secrethandle0", seconds=60.5),
        Event(**whose, time=1.8e9 + 99, kind="unattended", seconds=12.25),
        Event(**whose, time=1.8e9 + 999, kind="app_changed", detail="1.0 to 1.1"),
    ]
    write_events(path, events)
    return path


@pytest.fixture(scope="module", params=FORMATS)
def export(run, request):
    out = run.with_name(request.param)
    command(
        "export", run, "--out", out, "--format", request.param, "--text", "--license", "CC-BY-4.0"
    )
    return out


def steps_in(folder, columns=STEPS.names):
    columns = [name for name in columns if name != "dimensions"]
    return read_exported(folder, read_manifest(folder), columns).columns


def everything_in(folder):
    return "\n".join(
        str(pq.read_table(path).to_pylist()) if path.suffix == ".parquet" else path.read_text()
        for path in folder.rglob("*.*")
    )


@pytest.fixture(scope="module")
def findings(run):
    return found(run)


def test_an_export_gives_the_findings_of_its_run(export, findings):
    assert not findings["exploratory"] and findings["footprint"]["likes"]
    assert found(export) == findings


@pytest.mark.slow
def test_a_report_of_an_export_has_the_figures_of_its_run(run, tmp_path):
    command("export", run, "--out", tmp_path / "export", "--format", "csv")
    pages = []
    for source in (run, tmp_path / "export"):
        command("report", source, "--out", tmp_path / "page.html")
        page = (tmp_path / "page.html").read_text()
        pages.append(re.findall(r"<t[dh][ >].*?</t[dh]>", page, re.S))
    assert len(pages[0]) > 50 and pages[0] == pages[1]


def test_nothing_private_leaves(run, export):
    text = everything_in(export)
    key = (run / "export.key").read_text()
    assert not re.findall(f"(?i)secret|SERIAL\\d|private-person|10\\.9\\.8|{POST[:15]}|{key}", text)
    assert "an error" in text and "1.0 to 1.1" in text
    manifest = read_manifest(export)
    assert manifest.digest == study_digest(manifest.campaign, manifest.plan)


def test_pseudonyms_agree_within_a_run_and_with_no_other(run, export, tmp_path):
    shutil.copytree(run, tmp_path / "twin", ignore=shutil.ignore_patterns("export.key"))
    export_run(run, tmp_path / "again")
    export_run(tmp_path / "twin", tmp_path / "other")
    ids = [
        steps_in(f, ["item_id"])[0].to_pylist() for f in (export, *sorted(tmp_path.glob("[ao]*")))
    ]
    assert ids[0] == ids[1] and len(set(ids[0])) == 100 and not {*ids[0]} & {*ids[2]}


@pytest.mark.parametrize("form", FORMATS)
def test_kept_identities_and_every_value_come_back_exactly(run, form, tmp_path):
    export_run(run, tmp_path / "out", Exported(format=form, text=True, identities=True))
    kept = [name for name in STEPS.names if not re.search("error|scored_by|dimensions", name)]
    assert (
        steps_in(tmp_path / "out", kept).to_pylist() == read_steps(RunFolder(run), kept).to_pylist()
    )
    assert not re.findall("SERIAL\\d|secrethandle|private-person", everything_in(tmp_path / "out"))


@settings(max_examples=5)
@given(st.lists(st.text("'\"=+-@;,\\ \t\r\n\x00\x85aé😀", max_size=6), min_size=40, max_size=40))
def test_any_text_survives_and_starts_no_formula(tmp_path_factory, texts):
    folder = tmp_path_factory.mktemp("text")
    write_run(
        folder / "run", campaign(accounts_per_arm=1), lambda _: [{"caption": t} for t in texts]
    )
    for form in ("csv", "jsonl"):
        export_run(folder / "run", folder / form, Exported(format=form, text=True, identities=True))
        kept = [text.replace("\0", "\ufffd") for text in texts] if form == "csv" else texts
        assert steps_in(folder / form, ["caption"])[0].to_pylist() == kept * 2
    with (folder / "csv/steps.csv").open(newline="", encoding="utf-8") as file:
        cells = [
            part for row in csv.DictReader(file) for part in re.split("[;\t\r\n]", row["caption"])
        ]
    assert not [cell for cell in cells if cell.lstrip(' "').startswith(tuple("=+-@"))]


def test_pandas_and_duckdb_read_every_table(export):
    form = export.name
    read = {
        "parquet": pandas.read_parquet,
        "csv": pandas.read_csv,
        "jsonl": lambda path: pandas.read_json(path, lines=True),
    }[form]
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    for table, rows in (("steps", 1200), ("sessions", 12), ("events", 3)):
        path = export / f"{table}.{form}"
        assert read(path).shape == (rows, len(TABLES[table]))
        assert database.sql(f"select count(*) from '{path}'").fetchall() == [(rows,)]
    query = f"select sum(reward), count(topic), epoch(max(time)) % 60 from '{export}/steps.{form}'"
    assert database.sql(query).fetchall() == [(-300, 12 * 94, 33)]
    assert set(read(export / f"sessions.{form}")["steps"]) == {100}


def test_mlcroissant_accepts_the_metadata_and_loads_by_it(export, monkeypatch):
    def refuse(*_):
        raise AssertionError("nothing may be fetched")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    import mlcroissant

    dataset = mlcroissant.Dataset(export / "croissant.json")
    assert not dataset.metadata.issues.errors and dataset.metadata.url.startswith("urn:sha256:")
    assert [row["steps/step"] for row in islice(dataset.records("steps"), 3)] == [0, 1, 2]
    assert [row["events/seconds"] for row in dataset.records("events")][:2] == [60.5, 12.25]


def test_the_datasheet_and_checksums_cover_everything(export):
    sheet = (export / "README.md").read_text()
    assert all(f"| `{name}` |" in sheet for table in TABLES.values() for name in table.names)
    assert "can still identify a post" in sheet and "CC-BY-4.0" in sheet
    listed = dict(
        line.split("  ")[::-1] for line in (export / "SHA256SUMS").read_text().splitlines()
    )
    files = [path for path in export.iterdir() if path.name != "SHA256SUMS"]
    assert listed == {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def test_an_edited_table_is_not_taken_for_the_runs(run, tmp_path):
    export_run(run, tmp_path / "out", Exported(format="csv"))
    table = tmp_path / "out/steps.csv"
    table.write_bytes(table.read_bytes().replace(b",0.9", b",0.1"))
    assert "steps.csv has changed" in command("analyze", table.parent, status=1)
    table.write_bytes(table.read_bytes().replace(b",0.1", b",low"))
    assert "steps.csv has changed" in command("analyze", table.parent, status=1)


@pytest.mark.parametrize("flags", [[], ["--no-text"], ["--keep-identities"]])
def test_no_text_leaves_the_numbers(run, findings, tmp_path, flags):
    command("export", run, "--out", tmp_path / "out", *flags)
    assert not re.search(r"my dog|spoken words|secret\d", everything_in(tmp_path / "out"))
    assert found(tmp_path / "out") == findings
    assert "with --text" in command("analyze", tmp_path / "out", "--topic", "cars", status=2)


def test_a_filtered_export_says_which_figures_are_not_its_runs(run, findings, tmp_path):
    told = as_json("export", run, "--out", tmp_path / "arms", "--arm", "=liked,control")
    some, whole = found(tmp_path / "arms"), findings["comparisons"][0]["amplification"]
    assert (told["steps"], told["sessions"], some["lost"]) == (
        800,
        8,
        {"=liked": [], "control": []},
    )
    for figure in ("ratio", "low", "high", "p"):
        assert some["comparisons"][0]["amplification"][figure] == whole[figure]
    assert some["exploratory"] and some["finished"]
    assert "only the arms =liked, control" in some["notes"][1]

    export_run(run, tmp_path / "drive", Exported(phases=["drive"]))
    drive = found(tmp_path / "drive")
    assert drive["comparisons"][0]["amplification"] == whole and not drive["exploratory"]
    assert "only the phase drive" in drive["notes"][1]

    export_run(run, tmp_path / "exit", Exported(phases=["exit"]))
    assert "needs the drive phase" in command("analyze", tmp_path / "exit", status=2)
    export_run(run, tmp_path / "treated", Exported(arms=["=liked", "NA"]))
    assert "This export lacks the control" in said(tmp_path / "treated")


def test_labels_travel_in_any_format_and_with_a_filter(tmp_path):
    run, sheet = tmp_path / "run", tmp_path / "sheet.csv"
    make_run(
        run,
        arms={"driven": {"policy": "threshold"}, "control": {"policy": "control"}},
        classifier={"text_model": MODEL},
    )
    command("label", run, "--out", sheet, "--per-account", 20)
    command("validate", run, save(tmp_path / "filled.csv", answered(sheet)))
    export_run(run, tmp_path / "csv", Exported(format="csv", text=False))
    whole = found(run)
    whole["comparisons"][0]["terms"] = None
    whole["estimates"] = [row for row in whole["estimates"] if row["measure"] != "terms"]
    assert whole["comparisons"][0]["corrected"] and found(tmp_path / "csv") == whole
    assert "private-person" not in everything_in(tmp_path / "csv")
    export_run(run, tmp_path / "arm", Exported(arms=["driven"]))
    one = found(tmp_path / "arm")
    assert one["classifier"]["validated"] and "steps changed" not in " ".join(one["notes"])
    assert as_json("validate", tmp_path / "arm")["goal"] == one["classifier"]["errors"]


def test_a_run_that_ends_meanwhile_is_exported_once(run, tmp_path, monkeypatch):
    live = RunFolder(shutil.copytree(run, tmp_path / "live"))
    steps = read_steps(live)
    for number in range(3):
        pq.write_table(steps.slice(400 * number, 400), live.steps / f"part-{number:06}.parquet")
    write_manifest(live.path, read_manifest(run).model_copy(update={"state": "unfinished"}))

    def end(display, what, done, total):
        if done == 400:
            compact(live)

    monkeypatch.setattr(Display, "items", end)
    with live.lock():
        contents = export_run(live.path, tmp_path / "out")
    assert steps_in(tmp_path / "out", ["step"])[0] == pa.chunked_array([list(range(100)) * 12])
    assert "unfinished" in next(contents.limits())


def test_an_interrupted_export_leaves_nothing(run, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Display, "items", interrupt)
    with pytest.raises(KeyboardInterrupt):
        export_run(run, tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_an_account_named_by_its_handle_stops_an_export(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    manifest = json.loads((copy / "manifest.json").read_text())
    manifest["inventory"]["labs"][0]["phones"][0]["handle"] = manifest["plan"][0]["account"]
    (copy / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="also a handle"):
        export_run(copy, tmp_path / "out")
    command("export", copy, "--out", tmp_path / "out", "--keep-names")


def test_a_phones_earlier_accounts_are_not_named(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    whose = read_manifest(run).plan[0].model_dump(include={"session_id", "account", "arm"})
    event = Event(**whose, step=0, time=1.8e9, kind="earlier_accounts", detail="jane.doe92")
    write_events(copy, [event])
    export_run(copy, tmp_path / "out")
    text = everything_in(tmp_path / "out")
    assert "earlier_accounts" in text and "jane.doe92" not in text


@pytest.mark.parametrize("name", ["@राहुल", "@jose\u0301", "@علی\u200cرضا", "राहुल@example.org"])
def test_a_name_with_combining_marks_is_replaced_whole(tmp_path, name):
    write_run(
        tmp_path / "run", campaign(accounts_per_arm=1), lambda _: [{"caption": f"hi {name}."}]
    )
    export_run(tmp_path / "run", tmp_path / "out", Exported(text=True))
    caption = steps_in(tmp_path / "out", ["caption"])[0][0].as_py()
    assert re.fullmatch(r"hi @user_[0-9a-f]{16}\.", caption)


def test_the_datasheet_gives_the_campaigns_threshold(tmp_path):
    copy = tmp_path / "run"
    write_run(copy, study := campaign(analysis={"threshold": 0.8}), lambda _: [{"topic": 0.9}])
    models = {"text": Model(name="a/model", revision="1")}
    manifest = read_manifest(copy).model_copy(update={"campaign": study, "models": models})
    write_manifest(copy, manifest)
    export_run(copy, tmp_path / "out")
    assert "passes at 0.8." in (tmp_path / "out/README.md").read_text()


def test_the_datasheet_says_when_names_may_be_handles(run, tmp_path):
    for names in (False, True):
        export_run(run, tmp_path / str(names), names=names)
        sheet = (tmp_path / str(names) / "README.md").read_text()
        assert ("may be handles or serials" in sheet) == names
        assert ("accounts' handles, and the labs' addresses" in sheet) != names


def test_bad_requests_are_refused_with_nothing_written(run, export, tmp_path):
    out = tmp_path / "out"
    assert "Did you mean 'control'" in command(
        "export", run, "--out", out, "--arm", "contrl", status=2
    )
    assert "either" in command("export", run, "--out", out, "--text", "--no-text", status=2)
    assert "already an export" in command("export", export, "--out", out, status=2)
    assert "left as it is" in command("export", run, "--out", export, status=2)
    assert "among the data of" in command("export", run, "--out", run / "steps/x", status=2)
    assert not list(tmp_path.iterdir())


def test_an_export_that_replaces_one_with_text_keeps_nothing_of_it(run, tmp_path):
    command("export", run, "--out", tmp_path, "--format", "csv", "--text")
    before = hashlib.sha256((tmp_path / "steps.csv").read_bytes()).hexdigest()
    command("export", run, "--out", tmp_path, "--force")
    assert not re.search(f"my dog|{before}", everything_in(tmp_path))
    assert as_json("verify", tmp_path)["ok"]


def test_an_export_without_text_gives_no_blank_sheet(run, tmp_path):
    export_run(run, tmp_path / "out")
    for flags in ([], ["--useful", 5]):
        said = command("label", tmp_path / "out", "--out", tmp_path / "s.csv", *flags, status=2)
        assert "with --text" in said


def test_advertisers_can_be_named_without_naming_creators(tmp_path):
    rows = [
        {"kind": "ad", "author": "Acme", "sound": "jingle"},
        {"kind": "video", "author": "Acme", "sound": "jingle"},
        {"kind": "video", "author": "Ann", "disclosure": "paid_partnership"},
    ]
    write_run(tmp_path / "run", campaign(accounts_per_arm=1), lambda _: rows)
    said = command("export", tmp_path / "run", "--out", tmp_path / "out", "--keep-advertisers")
    ad, post, paid = pq.read_table(tmp_path / "out/steps.parquet").to_pylist()[:3]
    assert [row["author"][:8] for row in (ad, post, paid)] == ["Acme", "creator_", "creator_"]
    assert ad["sound"].startswith("sound_") and ad["sound"] != post["sound"]
    assert "Advertisers' names are KEPT" in said
    command("export", tmp_path / "run", "--out", tmp_path / "plain")
    assert "Acme" not in pq.read_table(tmp_path / "plain/steps.parquet")["author"].to_pylist()
