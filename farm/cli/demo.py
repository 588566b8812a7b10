"""feedaudit demo"""

import sys
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from farm.cli.analyze import find
from farm.cli.options import JsonFlag
from farm.cli.report import EXAMPLES
from farm.cli.run import run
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
    run(_FILES / "campaign.yaml", out, _FILES / "inventory.yaml", as_json)

    from farm.report.page.writing import write_report

    write_report(find(out), out / "report.html", each=EXAMPLES, figures_to=out / "figures")
    say("", f"The report is in {out / 'report.html'}", to=sys.stderr)
