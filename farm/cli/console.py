"""feedaudit console"""

import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, TextIO

import typer

from farm.signals import on_stop_signals
from farm.terminal import say


def console(
    runs: Annotated[
        list[Path], typer.Argument(metavar="RUN...", help="Runs, live or finished, or exports.")
    ],
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="0 takes any free port.", show_default="8787, if free"),
    ] = None,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Traffic is not encrypted.")
    ] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None, typer.Option(help="A further name by which browsers reach this host.")
    ] = None,
    show_arms: Annotated[
        bool, typer.Option("--show-arms", help="Show the arms of unfinished runs, as status does.")
    ] = False,
    new_token: Annotated[
        bool, typer.Option("--new-token", help="End every token and link that was given out.")
    ] = False,
) -> None:
    """Serve web pages to watch and control the phones, read pathways, and label items."""
    from farm.console.server import Settings, serving
    from farm.data.manifest import read_manifest

    for run in runs:
        read_manifest(run)
    settings = Settings(
        host=host, port=port, names=allow_host or (), blind=not show_arms, new_token=new_token
    )
    with serving(runs, settings) as address:
        wait_for_a_stop(f"The console is at {address}")


def wait_for_a_stop(line: str, to: TextIO | None = None) -> None:
    """Print the line, and return at Ctrl-C or `kill`."""
    with on_stop_signals(signal.default_int_handler), suppress(KeyboardInterrupt):
        say(line, to=to, fold=False)
        while True:
            time.sleep(1)
