"""The `feedaudit` command, called with the words that a user types."""

import json
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from unittest.mock import patch

from farm.ui.cli import main

FEEDAUDIT = str(Path(sys.executable).with_name("feedaudit"))
ROOT = Path(__file__).parents[1]
SMALL_TEXT_MODEL = "cross-encoder/nli-MiniLM2-L6-H768"
# For runs that are not about the scores. A model takes longer to load than such a run takes.
BY_KEYWORDS = {"scorer": {"keywords": ["dog*", "cat*", "pupp*", "kitten*"]}}

# These get a process of their own in the tests marked `heavy`. It spends seconds on imports.
STARTING_RAY = ("run", "resume", "demo", "cluster")
with_ray = False


def in_own_process(words, cwd=None):
    return subprocess.run(
        [FEEDAUDIT, *words],
        capture_output=True,
        text=True,
        cwd=cwd,
        timeout=900,
        stdin=subprocess.DEVNULL,
    )


def in_this_process(words, cwd=None):
    out, err, status = StringIO(), StringIO(), 0
    with (
        patch.multiple(sys, argv=["feedaudit", *words], stdin=StringIO()),
        redirect_stdout(out),
        redirect_stderr(err),
        chdir(cwd or "."),
    ):
        try:
            main()
        except SystemExit as stop:
            status = stop.code or 0
    return subprocess.CompletedProcess(words, status, out.getvalue(), err.getvalue())


def feedaudit(*arguments, status=0, cwd=None, own_process=False):
    own_process |= with_ray and bool(arguments) and arguments[0] in STARTING_RAY
    call = in_own_process if own_process else in_this_process
    done = call([*map(str, arguments)], cwd)
    assert status in (None, done.returncode), done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def as_json(*arguments, **options):
    return json.loads(feedaudit(*arguments, "--json", **options).stdout)
