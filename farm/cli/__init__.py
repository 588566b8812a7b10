"""The `feedaudit` command. Each command imports what it needs when it runs, so help is quick."""

import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from farm import api, error_log
from farm.cli import cluster
from farm.cli.from_api import command
from farm.errors import InputError
from farm.terminal import say

__all__ = ["main"]

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
_COMMANDS = {
    "Prepare": ("demo", "init", "doctor", "screen", "confirm", "plan", "rehearse"),
    "Run": ("run", "status", "console", "pause", "resume", "stop", "verify", "merge", "freeze"),
    "Score": ("classify", "label", "validate", "teach"),
    "Conclude": ("analyze", "report", "compare", "pathway", "export", "erase", "import_"),
}
for _panel, _names in _COMMANDS.items():
    for _name in _names:
        if _name in api.__all__:
            _command = command(getattr(api, _name), detachable=_name in ("run", "resume"))
        else:
            _command = getattr(import_module(f"farm.cli.{_name}"), _name)
        app.command(_name.rstrip("_"), rich_help_panel=_panel)(_command)
app.add_typer(cluster.commands, name="cluster", rich_help_panel="Run")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"feedaudit {version('feedaudit')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Randomised audits of short-video recommenders."""


def main() -> None:
    """Exit with 0 when done, 2 for bad input, and 1 for anything else."""
    error_log.start(next(filter(error_log.is_run, map(Path, sys.argv[1:])), None))
    try:
        app(prog_name="feedaudit")
    except InputError as error:
        _fail(str(error), 2)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _fail(f"{place}{error.strerror or error}.", 1)
    except Exception as error:
        _fail(error_log.explain(error), 1)
    except SystemExit as stop:
        # typer turns Ctrl-C into this status.
        if stop.code == 130:
            _fail("Interrupted.", 1)
        raise


def _fail(message: str, status: int) -> NoReturn:
    with suppress(OSError):
        say(*f"feedaudit: {message}".split("\n"), to=sys.stderr)
    sys.exit(status)
