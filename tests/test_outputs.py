"""The one rule for outputs, tried on every command that has one."""

import os
import re
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

import feedaudit
from farm.base.progress import Display
from tests.every_command import CALLS, Call, Workspace

OPTION = re.compile(r"--(out|figures?|save|draw) (\S+)")
WRITING = [
    pytest.param(call, named, id=f"{call.name} {named[0]}")
    for call in CALLS
    for named in OPTION.finditer(call.line)
    if not call.before or call.name == "freeze"
]
FILES = [case for case in WRITING if "." in case.values[1][2]]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return Workspace.make(tmp_path_factory.mktemp("outputs") / "work")


@pytest.fixture
def work(original, tmp_path, monkeypatch):
    copy = original.copy(tmp_path / "work")
    monkeypatch.chdir(copy.path)
    return copy


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def refused(work, call):
    """Its message. Nothing may change, not even the cache, which any scoring would."""
    call = Call(call) if isinstance(call, str) else call
    before, done = contents(work.path), work.call(replace(call, status=2))
    assert contents(work.path) == before
    return " ".join(done.stderr.split())


def is_refused_by_force(call):
    return call.command in ("run", "demo", "merge", "import")


@pytest.mark.slow
@pytest.mark.parametrize(("call", "named"), WRITING)
def test_nothing_is_written_among_a_runs_data(work, call, named):
    work.prepare(call)
    force = "" if is_refused_by_force(call) else " --force"
    Path("door").symlink_to("south/steps")
    for place in ("run/steps", "south/journals/deep", "south/Labels", "door"):
        line = call.line.replace(named[0], f"--{named[1]} {place}/{named[2]}") + force
        assert "among the data of" in refused(work, replace(call, line=line))


@pytest.mark.slow
@pytest.mark.parametrize(("call", "named"), FILES)
def test_somebodys_file_is_replaced_only_by_force(work, call, named):
    work.prepare(call)
    Path(named[2]).write_text("an afternoon's work")
    assert "--force" in refused(work, call)
    work.call(replace(call, line=f"{call.line} --force"))
    assert b"afternoon" not in Path(named[2]).read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        "classify table.csv --topic pets --out new.csv",
        "report run --out new.html",
        "label north --out new.csv",
        "teach table.csv --keep --topic pets --out new.json",
        "validate table.csv --topic pets --out new.json",
    ],
)
def test_an_earlier_output_is_replaced_until_somebody_works_on_it(work, line):
    work.do(line)
    work.do(line)
    with Path(line.split()[-1]).open("a") as output:
        output.write("checked by Friday\n")
    assert "somebody's work" in refused(work, line)


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("classify table.csv --out filled.csv", "somebody's work"),
        ("classify table.csv --out sheet.csv", "somebody's work"),
        ("classify table.csv --out ./table.csv --force", "is an input"),
        ("classify run/steps --out run/steps/part-000000.parquet --force", "among the data"),
        ("validate table.csv --topic pets --out run/manifest.json --force", "among the data"),
        ("teach run --out run/seal.json --force", "among the data"),
        ("classify table.csv --out new.txt", ".csv, .tsv or .parquet"),
        ("classify table.csv --out table.csv/new.csv", "is a file"),
        ("screen dump.xml --save dump.xml --force", "is an input"),
        ("init .", "--force"),
        ("import table.csv --out short", "not an empty folder"),
    ],
)
def test_a_destination_is_refused_before_any_work(work, line, problem):
    assert problem in refused(work, line)


def test_a_link_is_judged_by_what_it_leads_to(work):
    Path("link.csv").symlink_to("table.csv")
    os.link("table.csv", "twin.csv")
    for name in ("link.csv", "twin.csv"):
        assert "is an input" in refused(work, f"classify table.csv --out {name} --force")
    Path("run/evidence").rename("disk")
    Path("run/evidence").symlink_to("../disk")
    assert "among the data" in refused(work, "report run --out disk/new.html")


def test_a_file_that_appears_during_the_work_is_kept(work, monkeypatch):
    monkeypatch.setattr(Display, "items", lambda *_: Path("new.csv").write_text("mine"))
    work.call(Call("classify table.csv --out new.csv", status=2))
    assert Path("new.csv").read_text() == "mine"


@pytest.mark.slow
def test_figures_replace_earlier_figures_and_nothing_else(work):
    work.do("report run --out new.html --figures .")
    first, *_, last = sorted(Path().glob("*.svg"))
    Path("logo.svg").write_text("<svg/>")
    shutil.copy(first, "01-for-the-paper.svg")
    assert "01-for-the-paper.svg" in refused(work, "report run --out new.html --figures .")
    work.do("report table.csv --out new.html --figures . --force")
    assert Path("logo.svg").exists() and Path("01-for-the-paper.svg").exists()
    assert not last.exists()


def test_python_is_told_in_words_what_it_may_not_open(work, monkeypatch):
    (work.path / "run/.lock").unlink()
    (work.path / "run/.lock").mkdir()
    with pytest.raises(feedaudit.FeedauditError, match=r"\.lock: Is a directory"):
        feedaudit.verify("run", rebuild=True)
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path).name != "run")
    with pytest.raises(feedaudit.InputError, match="private until its owner shares it"):
        feedaudit.analyze("run")


def test_force_replaces_an_export_whole_and_never_a_run(work):
    for line in ("validate run filled.csv", "export run --out new --format csv --text"):
        work.do(line)
    Path("new/notes.txt").write_text("mine")
    assert "--force" in refused(work, "export north --out new")
    work.do("export north --out new --force")
    work.do("export north --out fresh")
    files = [{p.name for p in Path(n).rglob("*") if p.is_file()} for n in ("new", "fresh")]
    assert files[0] == files[1] | {"notes.txt"}
    assert feedaudit.verify("new").ok and Path("new/seal.json").read_text().count("exported") == 1
    assert "already holds a run" in refused(work, "export north --out south --force")


@pytest.mark.parametrize("line", ["import ../table.csv", "export ../run", "merge ../north"])
def test_the_working_folder_or_a_new_disk_is_filled_where_it_is(work, line):
    (Path("disk") / "lost+found").mkdir(parents=True)
    Path("disk").chmod(0o700)
    before = Path("disk").stat()
    replace(work, path=work.path / "disk").do(f"{line} --out .")
    after = Path("disk").stat()
    assert (after.st_ino, after.st_mode) == (before.st_ino, before.st_mode)
    assert feedaudit.verify("disk").ok


def test_python_may_use_a_thread_and_a_home_folder(work, monkeypatch):
    monkeypatch.setenv("HOME", str(work.path / "home"))
    with ThreadPoolExecutor() as threads:
        threads.submit(feedaudit.export, "run", "~/out").result()
    assert feedaudit.verify("~/out").ok
    assert Path("home/out").is_dir() and not Path("~").exists()


def modes(folder):
    return {stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.rglob("*"))}


def test_a_run_is_private_until_its_owner_shares_it(work):
    run = Path("run")
    assert modes(run) == {0o700, 0o600}
    for path in (run, *run.rglob("*")):
        path.chmod(0o2770 if path.is_dir() else 0o660)
    for line in ("validate run filled.csv", "verify run --rebuild"):
        work.do(line)
    assert modes(run) == {0o2770, 0o660}
    work.do("export run --out run/out")
    work.do("label run --out run/sheet.xlsx")
    assert not any(mode & 0o077 for mode in modes(run / "out") | modes(run / "sheet.xlsx"))
