"""What earlier releases stored, unpacked from tests/released/."""

import atexit
import shutil
import tarfile
import tempfile
from functools import cache
from pathlib import Path

ARCHIVES = Path(__file__).with_name("released")
RELEASES = [archive.name.partition(".")[0] for archive in sorted(ARCHIVES.glob("*.tar.xz"))]


def stored(name):
    """The path of a name such as "698c638/runs/first". Tests share it, so they only read it."""
    release, _, rest = name.partition("/")
    return _unpacked(release) / rest


def copy_of(name, destination):
    return shutil.copytree(stored(name), destination)


def names(pattern):
    """The names that match a pattern such as "runs/*", in every release."""
    return [
        f"{release}/{path.relative_to(stored(release))}"
        for release in RELEASES
        for path in sorted(stored(release).glob(pattern))
    ]


@cache
def _unpacked(release):
    folder = Path(tempfile.mkdtemp(prefix="released-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with tarfile.open(ARCHIVES / f"{release}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / release
