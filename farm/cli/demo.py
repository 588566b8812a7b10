"""feedaudit demo"""

import sys
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from farm import api
from farm.cli.from_api import show
from farm.cli.options import JsonFlag
from farm.terminal import say

_FILES = Path(__file__).parent / "demo_files"


def demo(
    out: Annotated[
        Path | None,
        typer.Option(help="A new or empty folder for the run.", show_default="runs/demo-TIME"),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Run a whole audit on the virtual lab, with the real models, and write its report."""
    out = out or Path("runs") / f"demo-{datetime.now():%Y%m%d-%H%M%S}"
    show(api.run(_FILES / "campaign.yaml", out, inventory=_FILES / "inventory.yaml"), as_json)
    api.report(out, out / "report.html", figures=out / "figures")
    say("", f"The report is in {out / 'report.html'}", to=sys.stderr)
