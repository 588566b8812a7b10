"""feedaudit resume"""

from typing import Annotated

import typer

from farm.cli.analyze import conclude
from farm.cli.detach import DetachFlag, detach
from farm.cli.options import JsonFlag, PhoneOption, ProfileOption, RunArgument
from farm.errors import InputError
from farm.terminal import say, say_json


def resume(
    run: RunArgument,
    phone: PhoneOption = None,
    profile: ProfileOption = None,
    move: Annotated[
        list[str] | None,
        typer.Option(metavar="ACCOUNT=SERIAL", help="An account is now on another phone."),
    ] = None,
    as_planned: Annotated[
        bool, typer.Option("--as-planned", help="Go on although the campaign file has changed.")
    ] = False,
    keep_paused: Annotated[
        bool, typer.Option("--keep-paused", help="Leave paused whatever a person paused.")
    ] = False,
    detached: DetachFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Continue an interrupted or paused run, or one phone, with the agents' learning intact."""
    from farm.run import control

    sessions = control.find_sessions(run, phone or [])
    if control.is_live(run):
        if profile or move or keep_paused or not control.carry_on(run, sessions):
            raise InputError(f"{run}: this run is already running in another process.")
        if as_json:
            say_json({"resumed": [assignment.account for assignment in sessions] or "all"})
        else:
            say(f"{', '.join(a.account for a in sessions) or run} will carry on.")
        return
    if detached:
        detach(run, as_json)
        return

    from farm.progress import progress
    from farm.run.start import resume_run

    if not keep_paused:
        control.carry_on(run, sessions)
    with progress() as display:
        resume_run(run, display, as_planned=as_planned, profile=profile, moves=move or ())
    conclude(run, as_json)
