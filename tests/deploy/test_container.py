"""What the container's build is given, and what it installs. No engine is needed."""

import re
import tomllib

from tests.command import ROOT

CONTAINER = ROOT / "deploy/container"
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text())
PACKAGES = {path.parent.name for path in ROOT.glob("*/__init__.py")} - {"tests"}


def test_the_wheel_holds_every_package():
    assert set(SETTINGS["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]) == PACKAGES


def test_the_image_is_given_every_package_and_nothing_of_a_users():
    lines = (CONTAINER / "Containerfile.dockerignore").read_text().splitlines()
    first, *allowed, last = (line for line in lines if not line.startswith("#"))
    project = SETTINGS["project"]
    needed = ["pyproject.toml", "constraints.txt", project["readme"], *project["license-files"]]
    assert (first, last) == ("*", "**/__pycache__")
    assert set(allowed) == {f"!{name}" for name in (*needed, *PACKAGES)}
    assert "COPY . ." in (CONTAINER / "Containerfile").read_text().splitlines()


def test_the_image_installs_every_extra_that_users_have():
    (extras,) = re.findall(
        r"pip install .* '\.\[(.*)\]'", (CONTAINER / "Containerfile").read_text()
    )
    assert set(extras.split(",")) == SETTINGS["project"]["optional-dependencies"].keys() - {"dev"}
