"""Every command is a function of `feedaudit`, and the two give the same result."""

import inspect
import json
import re
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import chdir
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import pytest
import typer.main

import feedaudit
from farm.ui.cli import app
from tests import command
from tests.bench import Bench
from tests.labelled_run import make_run
from tests.studies import steps, write_csv

CAMPAIGN = """\
name: small
seed: 1
goal: {topic: pets}
accounts_per_arm: 2
phases: [{name: drive, steps: 20}]
arms: {driven: {policy: threshold}, control: {policy: control}}
"""
POSTS = "caption,topic,on_topic\n" + "".join(
    f"post {number},{0.9 if number % 3 else 0.1},{'yes' if number % 2 else 'no'}\n"
    for number in range(40)
)
DUMP = '<hierarchy><node package="com.example" bounds="[0,0][9,9]"/></hierarchy>'

# The words of a command, and the same call in Python.
WORKS = {
    "init new": lambda: feedaudit.init("new"),
    "doctor --no-models": lambda: feedaudit.doctor(no_models=True),
    "screen dump.xml --app youtube": lambda: feedaudit.screen("dump.xml", app="youtube"),
    "plan campaign.yaml": lambda: feedaudit.plan("campaign.yaml"),
    "rehearse campaign.yaml --campaigns 1 --most-accounts 2": (
        lambda: feedaudit.rehearse("campaign.yaml", campaigns=1, most_accounts=2)
    ),
    "status study --watch": lambda: feedaudit.status("study", watch=True),
    "stop run": lambda: feedaudit.stop("run"),
    "verify run --rebuild": lambda: feedaudit.verify("run", rebuild=True),
    "verify study": lambda: feedaudit.verify("study"),
    "merge run --out whole": lambda: feedaudit.merge("run", "whole"),
    "freeze run --out policy.yaml": lambda: feedaudit.freeze("run", "policy.yaml"),
    "judge study --estimate --all": lambda: feedaudit.judge("study", estimate=True, all=True),
    "label study --out s.csv --no-oversample": (
        lambda: feedaudit.label("study", "s.csv", oversample=False)
    ),
    "validate posts.csv --stored-scores --topic pets": (
        lambda: feedaudit.validate("posts.csv", stored_scores=True, topic="pets")
    ),
    "analyze steps.csv --window 5-30": lambda: feedaudit.analyze("steps.csv", window=(5, 30)),
    "compare study study": lambda: feedaudit.compare("study", "study"),
    "pathway steps.csv --account driven0": lambda: feedaudit.pathway(
        "steps.csv", account="driven0"
    ),
    "export study --out shared --arm driven --arm control": (
        lambda: feedaudit.export("study", "shared", arm=["driven", "control"])
    ),
    "import steps.csv --out theirs --topic pets --keep-scores": (
        lambda: feedaudit.import_("steps.csv", "theirs", topic="pets", keep_scores=True)
    ),
    "cluster status": lambda: feedaudit.cluster_status(),
    "cluster stop": lambda: feedaudit.cluster_stop(),
}
# Other tests give these the Ray, models, phones or time that they need in order to work.
REFUSES = {
    "demo --out study": lambda: feedaudit.demo(out="study"),
    "confirm --app tictoc": lambda: feedaudit.confirm(app="tictoc"),
    "trial --handle a --handle b": lambda: feedaudit.trial(handle=["a", "b"]),
    "bundle run --phone VIRTUAL0001": lambda: feedaudit.bundle("run", phone="VIRTUAL0001"),
    "replay dump.xml": lambda: feedaudit.replay("dump.xml"),
    "run missing.yaml --out new": lambda: feedaudit.run("missing.yaml", "new"),
    "resume run --phone nobody": lambda: feedaudit.resume("run", phone="nobody"),
    "console run --port 70000": lambda: feedaudit.console("run", port=70000),
    "pause run": lambda: feedaudit.pause("run"),
    "classify posts.csv --out s.csv --mode quick": (
        lambda: feedaudit.classify("posts.csv", "s.csv", mode="quick")
    ),
    "teach posts.csv --out d.json": lambda: feedaudit.teach("posts.csv", "d.json"),
    "report study --out r.pdf": lambda: feedaudit.report("study", "r.pdf"),
    "erase run --creator nobody": lambda: feedaudit.erase("run", creator="nobody"),
    "cluster start --address here": lambda: feedaudit.cluster_start(address="here"),
    "cluster join 127.0.0.1 --address 127.0.0.2": (
        lambda: feedaudit.cluster_join("127.0.0.1", address="127.0.0.2")
    ),
}


def commands(group=None, *words):
    group = group or typer.main.get_command(app)
    for name, below in group.commands.items():
        if hasattr(below, "commands"):
            yield from commands(below, *words, name)
        else:
            yield " ".join((*words, name)), below


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    (folder / "campaign.yaml").write_text(CAMPAIGN)
    (folder / "inventory.yaml").write_text("labs: [{name: lab, virtual: {phones: 4}}]")
    (folder / "posts.csv").write_text(POSTS)
    (folder / "dump.xml").write_text(DUMP)
    write_csv(folder / "steps.csv", steps())
    make_run(folder / "study", accounts=2)
    Bench(folder / "run", steps=130).finish()
    return folder


def test_every_command_has_a_function_and_a_case_here():
    names = {name.replace(" ", "_").replace("import", "import_"): c for name, c in commands()}
    functions = {name for name in feedaudit.__all__ if name.islower()}
    assert functions == {*names, "steps"}
    for name, declared in names.items():
        assert inspect.getdoc(getattr(feedaudit, name)) == declared.help
    for name, _ in commands():
        assert any(f"{words} ".startswith(f"{name} ") for words in WORKS | REFUSES), name


@pytest.mark.parametrize("words", WORKS)
def test_a_function_gives_its_commands_text_json_and_status(words, files, tmp_path):
    def afresh(call):
        with chdir(shutil.copytree(files, tmp_path / "here")):
            outcome = call()
        shutil.rmtree(tmp_path / "here")
        return outcome

    def steady(text):
        """Free disk space and the hashes of new files differ from one call to the next."""
        return re.sub(r"[\d,.]+ GB free|[0-9a-f]{64}", "", text)

    result = afresh(WORKS[words])
    text = afresh(lambda: command.in_this_process(shlex.split(words)))
    data = afresh(lambda: command.in_this_process(shlex.split(f"{words} --json")))
    assert steady(text.stdout) == steady(f"{result}\n")
    assert steady(json.dumps(json.loads(data.stdout))) == steady(json.dumps(result.to_dict()))
    assert text.returncode == data.returncode == (0 if result.ok else 1)
    assert result.ok == (words != "verify study")


@pytest.mark.parametrize("words", REFUSES)
@pytest.mark.slow
def test_a_function_refuses_what_its_command_refuses(words, files):
    with chdir(files), pytest.raises(feedaudit.InputError) as refusal:
        REFUSES[words]()
    printed = command.feedaudit(*shlex.split(words), cwd=files, status=2)
    assert printed.stderr.endswith(f"feedaudit: {refusal.value}\n")


@pytest.mark.slow
def test_a_console_serves_until_the_caller_is_interrupted(files):
    program = (
        "import signal, feedaudit; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "try: feedaudit.console('run', port=0)\n"
        "except KeyboardInterrupt: print('interrupted')"
    )
    pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", program], cwd=files, text=True, **pipes) as caller:
        address = caller.stderr.readline().removeprefix("The console is at ").strip()
        browser = build_opener(HTTPCookieProcessor, ProxyHandler({}))
        try:
            assert browser.open(address).status == 200
        finally:
            caller.send_signal(signal.SIGINT)
        assert caller.communicate() == ("interrupted\n", "")
    with pytest.raises(OSError, match="refused"):
        browser.open(address)
