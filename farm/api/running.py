"""`run` and `resume`. They start Ray and handle signals, so each needs a process to itself."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from farm.api.analysis import as_result, find
from farm.api.parameters import AnyPath, Help, Words, optional_path, word_list
from farm.api.result import Result
from farm.errors import InputError, shorten
from farm.terminal import say

if TYPE_CHECKING:
    from farm.analysis.findings import Findings
    from farm.progress import Terminal


def run(
    campaign: Annotated[AnyPath, Help("The campaign file.")],
    out: Annotated[AnyPath, Help("A new or empty folder for the run.")],
    *,
    inventory: Annotated[AnyPath, Help("The inventory file.")] = "inventory.yaml",
    yes: Annotated[bool, Help("Agree to a fresh start without being asked.")] = False,
    lab: Annotated[
        Words | None, Help("Only this lab's part of the plan, to `merge` later.")
    ] = None,
    cluster: Annotated[bool, Help("Use the cluster whose head is this host.")] = False,
) -> Result:
    """Run a campaign through to its verdict."""
    from farm.progress import progress
    from farm.run.start import start_run

    with progress() as display:
        start_run(
            Path(campaign),
            Path(inventory),
            Path(out),
            display,
            may_refresh=partial(_ask, display, yes),
            labs=word_list(lab),
            cluster=cluster,
        )
    return conclude(find(Path(out)))


def resume(
    run: Annotated[AnyPath, Help("The run's folder.")],
    *,
    phone: Annotated[Words | None, Help("Only this serial or account. May be repeated.")] = None,
    profile: Annotated[
        AnyPath | None, Help("A file with your changes to the app's profile.")
    ] = None,
    move: Annotated[
        Words | None, Help("An account is now on another phone.", metavar="ACCOUNT=SERIAL")
    ] = None,
    as_planned: Annotated[bool, Help("Go on although the campaign file has changed.")] = False,
    keep_paused: Annotated[bool, Help("Leave paused whatever a person paused.")] = False,
) -> Result:
    """Continue an interrupted or paused run, or one phone, with the agents' learning intact."""
    from farm.run import control

    run = Path(run)
    sessions = control.find_sessions(run, word_list(phone))
    if control.is_live(run):
        if profile or move or keep_paused or not control.carry_on(run, sessions):
            raise InputError(f"{run}: this run is already running in another process.")
        accounts = [assignment.account for assignment in sessions]
        news = f"{', '.join(accounts) or run} will carry on."
        return Result(news, {"resumed": accounts or "all"}, [news])

    from farm.progress import progress
    from farm.run.start import resume_run

    if not keep_paused:
        control.carry_on(run, sessions)
    profile, moves = optional_path(profile), word_list(move)
    with progress() as display:
        resume_run(run, display, as_planned=as_planned, profile=profile, moves=moves)
    return conclude(find(run))


def conclude(findings: "Findings") -> Result:
    """Say where a finished run is, and give its analysis."""
    say(f"The run is in {findings.study.path}", to=sys.stderr)
    if final := findings.study.integrity.final_hash:
        say(f"Its final hash is {final}. Lodge it with someone else now.", to=sys.stderr)
    say("", to=sys.stderr)
    return as_result(findings)


def _ask(display: "Terminal", agreed: bool, accounts: list[str]) -> None:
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
