"""Running a campaign: `run`, `resume` and `demo`. Each starts Ray and handles signals."""

import sys
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from farm.base.errors import FeedauditError, InputError, shorten
from farm.base.terminal import say
from farm.ui.api.analysis import USUAL_EXAMPLES, as_result
from farm.ui.api.parameters import (
    USUAL_INVENTORY,
    AnyPath,
    CampaignFile,
    Help,
    InventoryFile,
    Phones,
    ProfileFile,
    Run,
    Words,
)
from farm.ui.api.result import Result, announce
from farm.ui.api.watching import wait_for_a_stop

if TYPE_CHECKING:
    from farm.audit.analysis.findings import Findings
    from farm.base.progress import Display

_DEMO_FILES = Path(__file__).parents[1] / "cli/demo_files"


def run(
    campaign: CampaignFile,
    out: Annotated[AnyPath, Help("A new or empty folder for the run.")],
    *,
    inventory: InventoryFile = USUAL_INVENTORY,
    yes: Annotated[bool, Help("Agree to a fresh start without being asked.")] = False,
    lab: Annotated[Words, Help("Only this lab's part of the plan, to `merge` later.")] = (),
    cluster: Annotated[bool, Help("Use the cluster whose head is this host.")] = False,
) -> Result:
    """Run a campaign through to its verdict."""
    from farm.base.progress import progress
    from farm.fleet.run.start import start_run

    with progress() as display:
        ask = partial(_ask, display, yes)
        start_run(campaign, inventory, out, display, may_refresh=ask, labs=lab, cluster=cluster)
    return as_result(_findings(out))


def resume(
    run: Run,
    *,
    phone: Phones = (),
    profile: ProfileFile = None,
    move: Annotated[Words, Help("An account is on another phone.", metavar="ACCOUNT=SERIAL")] = (),
    as_planned: Annotated[bool, Help("Go on although the campaign file has changed.")] = False,
    keep_paused: Annotated[bool, Help("Leave paused whatever a person paused.")] = False,
) -> Result:
    """Continue an interrupted or paused run, or one phone, with the agents' learning intact."""
    from farm.fleet.run import control

    sessions = control.find_sessions(run, phone)
    if control.is_live(run):
        if profile or move or keep_paused or not control.carry_on(run, sessions):
            raise InputError(f"{run}: this run is already running in another process.")
        accounts = [assignment.account for assignment in sessions]
        news = f"{', '.join(accounts) or run} will carry on."
        return Result(news, {"resumed": accounts or "all"}, [news])

    from farm.base.progress import progress
    from farm.fleet.run.start import resume_run

    if not keep_paused:
        control.carry_on(run, sessions)
    with progress() as display:
        resume_run(run, display, as_planned=as_planned, profile=profile, moves=move)
    return as_result(_findings(run))


def demo(
    *,
    out: Annotated[AnyPath | None, Help("A new or empty folder, if not runs/demo-TIME.")] = None,
    console: Annotated[bool, Help("Watch it in a browser. One phone will need a person.")] = False,
) -> Result:
    """Run a whole audit on the virtual lab, with the real models, and write its report."""
    out = out or Path("runs") / f"demo-{datetime.now():%Y%m%d-%H%M%S}"
    if not console:
        return _demo(out, challenge=False)

    from farm.fleet.run.labs import PATIENCE_S
    from farm.store.folder import check_unused
    from farm.store.orders import read_order_log
    from farm.ui.console.server import serving

    check_unused(out)
    note = (
        "This is a demo on virtual phones, and one of them will meet a challenge. Nobody can pick "
        "up a virtual phone, so a stand-in solves it when you press Try again, or after "
        f"{PATIENCE_S} seconds."
    )
    with serving([out], note=note) as address:
        announce(f"The console is at {address}")
        try:
            result = _demo(out, challenge=True)
        except InputError:
            raise
        except FeedauditError as error:
            # Whoever pressed Stop should see the page say so, and can then press Resume.
            if not any((o.kind, o.source) == ("stop", "console") for o in read_order_log(out)):
                raise
            result = Result("Stopped in the console", {"finished": False}, str(error).split("\n"))
            announce(result)
        line = f"Until you press Ctrl-C, the console stays at {address}"
        wait_for_a_stop(lambda: say(line, to=sys.stderr, fold=False))
    return result


def _demo(out: Path, *, challenge: bool) -> Result:
    from farm.base.progress import progress
    from farm.fleet.run.start import start_run

    files = _DEMO_FILES / "campaign.yaml", _DEMO_FILES / "inventory.yaml"
    with progress() as display:
        start_run(*files, out, display, may_refresh=lambda _: None, challenge=challenge)
    findings = _findings(out)
    announce(result := as_result(findings))

    from farm.audit.report.page.writing import write_report

    write_report(findings, out / "report.html", each=USUAL_EXAMPLES, figures_to=out / "figures")
    say("", f"The report is in {out / 'report.html'}", to=sys.stderr)
    return result


def _findings(run: Path) -> "Findings":
    """Analyse a finished run, and say where it is."""
    from farm.audit.analysis.findings import analyse

    findings = analyse(run)
    say(f"The run is in {run}", to=sys.stderr)
    if final := findings.study.dataset.integrity.final_hash:
        say(f"Its final hash is {final}. Lodge it with someone else now.", to=sys.stderr)
    say("", to=sys.stderr)
    return findings


def _ask(display: "Display", agreed: bool, accounts: list[str]) -> None:
    if agreed:
        return
    warning = (
        f"fresh_start resets what the app has learnt about {len(accounts)} accounts "
        f"({shorten(', '.join(accounts), 200)}). It cannot be undone."
    )
    if not sys.stdin.isatty():
        raise InputError(f"{warning} Give --yes to agree.")
    with display.aside():
        say(warning, "Type 'refresh' to go on:", to=sys.stderr)
        if sys.stdin.readline().strip().casefold() != "refresh":
            raise InputError("Nothing was changed.")
