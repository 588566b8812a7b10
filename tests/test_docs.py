"""The manual's examples run, its commands exist, and its links lead somewhere."""

import re
import shlex

import pytest
import typer
import yaml

from farm.base.inputs.form import Form
from farm.config.campaign import read_campaign
from farm.config.codebook import read_written
from farm.config.inventory import Lab, read_inventory
from farm.config.policy_file import PolicyFile
from farm.config.profile import load_profile, read_profile
from farm.config.scorer import FROM_FILES
from farm.ui.cli import app
from tests import command_page
from tests.bench import Bench
from tests.command import ROOT
from tests.releases import stored

PAGES = [ROOT / "README.md", ROOT / "deploy/README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    found = [
        pytest.param(text, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, text in enumerate(
            re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)
        )
    ]
    assert found
    return found


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With the run that the examples read."""
    folder = tmp_path_factory.mktemp("manual")
    Bench(folder / "runs/pets", steps=10, arms=("qlearning", "control")).finish()
    return folder


@pytest.mark.parametrize("code", blocks("python"))
def test_a_python_example_runs(code, folder, monkeypatch):
    monkeypatch.chdir(folder)
    exec(code, {})


@pytest.mark.parametrize("text", blocks("yaml"))
def test_a_yaml_example_is_valid(text, tmp_path):
    example, file = yaml.safe_load(text), tmp_path / "example.yaml"
    file.write_text(text)
    if "labs" in example:
        read_inventory(file)
    elif "alerts" in example:
        Lab.model_validate({"name": "lab", "virtual": {"phones": 2}} | example)
    elif "packages" in example:
        read_profile(file)
    elif "questions" in example:
        read_written(file, read_campaign(stored("698c638/examples/pets.yaml")))
    elif "languages" in example:
        load_profile("tiktok", file)
    else:
        example |= {"arms": None} if "factors" in example else {}
        file.write_text(
            yaml.safe_dump(
                yaml.safe_load(stored("698c638/examples/pets.yaml").read_text()) | example
            )
        )
        read_campaign(file)


@pytest.mark.parametrize("script", blocks("sh"))
def test_a_command_line_names_real_commands_and_options(script):
    for line in re.findall(r"^\s*feedaudit (.*)", script.replace("\\\n", " "), re.M):
        words, command = shlex.split(line, comments=True), typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        options = {name for p in command.params for name in (*p.opts, *p.secondary_opts)}
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= options


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_table_of_commands_is_that_of_the_code():
    assert command_page.PAGE.read_text() == command_page.page(), "run python -m tests.command_page"


def quoted(page):
    """The page's YAML examples, and whatever it sets as code in its text."""
    found = re.findall(r"```(\w*)\n(.*?)```|`([^`]+)`", page.read_text(), re.S)
    return [span or block for language, block, span in found if language in ("", "yaml")]


def flags(command):
    for parameter in command.params:
        if "completion" not in parameter.name:
            yield from parameter.opts + parameter.secondary_opts
    for below in getattr(command, "commands", {}).values():
        yield from flags(below)


def test_every_flag_in_the_text_exists():
    known = set(flags(typer.main.get_command(app)))
    # That page also gives the flags of its scripts.
    pages = [page for page in ROOT.glob("docs/*.md") if page.name != "benchmarks.md"]
    text = " ".join(span for page in pages for span in quoted(page))
    assert set(re.findall(r"--[a-z][\w-]*", text)) - known == {"--help", "--install-completion"}


def test_the_manual_names_every_key_of_the_files_that_users_write():
    words = set(re.findall(r"\w+", " ".join(span for page in PAGES for span in quoted(page))))
    forms = [form for form in Form.__subclasses__() if form.__module__.startswith("farm.config")]
    assert len(forms) > 10
    keys = {field.alias or name for form in forms for name, field in form.model_fields.items()}
    # feedaudit writes these itself.
    keys -= {*PolicyFile.model_fields, *FROM_FILES, "app_profile", "withheld"}
    assert sorted(keys - words) == []


def test_the_manual_has_every_page_and_folder():
    for page in ROOT.glob("docs/*.md"):
        assert f"(docs/{page.name})" in (ROOT / "README.md").read_text()
    for package in ROOT.glob("farm/*/__init__.py"):
        assert f"`farm/{package.parent.name}/`" in (ROOT / "docs/architecture.md").read_text()
