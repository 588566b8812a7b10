"""The `feedaudit` command. Each command imports what it needs when it runs, so help is quick."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from farm.base import error_log
from farm.base.errors import InputError
from farm.base.terminal import say
from farm.ui.api import CLUSTER_COMMANDS, COMMANDS
from farm.ui.cli.generator import add_commands

__all__ = ["main"]

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
for _panel, _functions in COMMANDS.items():
    add_commands(app, *_functions, panel=_panel)
_cluster = typer.Typer(no_args_is_help=True, help="Join several hosts into one cluster.")
add_commands(_cluster, *CLUSTER_COMMANDS)
app.add_typer(_cluster, name="cluster", rich_help_panel="Run")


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
    except SystemExit as ending:
        # typer turns Ctrl-C into this status.
        if ending.code == 130:
            _fail("Interrupted.", 1)
        raise


def _fail(message: str, status: int) -> NoReturn:
    with suppress(OSError):
        say(*f"feedaudit: {message}".split("\n"), to=sys.stderr)
    sys.exit(status)
