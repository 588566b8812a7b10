"""feedaudit demo"""

import sys
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from farm.api.analysis import USUAL_EXAMPLES, find
from farm.api.running import conclude
from farm.cli.console import wait_for_a_stop
from farm.cli.from_api import show
from farm.cli.options import JsonFlag
from farm.errors import FeedauditError, InputError
from farm.terminal import say

_FILES = Path(__file__).parent / "demo_files"
_CAMPAIGN, _INVENTORY = _FILES / "campaign.yaml", _FILES / "inventory.yaml"


def demo(
    out: Annotated[
        Path | None,
        typer.Option(help="A new or empty folder for the run.", show_default="runs/demo-TIME"),
    ] = None,
    console: Annotated[
        bool, typer.Option("--console", help="Watch it in a browser. One phone will need a person.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Run a whole audit on the virtual lab, with the real models, and write its report."""
    out = out or Path("runs") / f"demo-{datetime.now():%Y%m%d-%H%M%S}"
    if console:
        _with_console(out, as_json)
    else:
        _run(out, challenge=False)
        _conclude(out, as_json)


def _run(out: Path, *, challenge: bool) -> None:
    from farm.progress import progress
    from farm.run.start import start_run

    with progress() as display:
        start_run(
            _CAMPAIGN, _INVENTORY, out, display, may_refresh=lambda _: None, challenge=challenge
        )


def _with_console(out: Path, as_json: bool) -> None:
    from farm.console.server import Settings, serving
    from farm.data.folder import check_unused
    from farm.run.staged_challenge import PATIENCE_S

    check_unused(out)
    note = (
        "This is a demo on virtual phones, and one of them will meet a challenge. Nobody can pick "
        "up a virtual phone, so a stand-in solves it when you press Try again, or after "
        f"{PATIENCE_S} seconds."
    )
    with serving([out], Settings(note=note)) as address:
        say(f"The console is at {address}", to=sys.stderr if as_json else None, fold=False)
        try:
            _run(out, challenge=True)
        except FeedauditError as error:
            # Whoever pressed Stop should see the page say so, and can then press Resume.
            if isinstance(error, InputError) or not _stopped_in_console(out):
                raise
            say(*str(error).split("\n"), to=sys.stderr)
        else:
            _conclude(out, as_json)
        wait_for_a_stop(f"Until you press Ctrl-C, the console stays at {address}", sys.stderr)


def _stopped_in_console(run: Path) -> bool:
    from farm.data.order_log import read_order_log

    return any((one.kind, one.source) == ("stop", "console") for one in read_order_log(run))


def _conclude(out: Path, as_json: bool) -> None:
    from farm.report.page.writing import write_report

    findings = find(out)
    show(conclude(findings), as_json)
    write_report(findings, out / "report.html", each=USUAL_EXAMPLES, figures_to=out / "figures")
    say("", f"The report is in {out / 'report.html'}", to=sys.stderr)
