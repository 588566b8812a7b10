"""feedaudit run"""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from farm.cli.analyze import conclude
from farm.cli.detach import DetachFlag, detach
from farm.cli.options import USUAL_INVENTORY, InventoryOption, JsonFlag
from farm.errors import InputError, shorten
from farm.terminal import say

if TYPE_CHECKING:
    from farm.progress import Terminal


def run(
    campaign: Annotated[Path, typer.Argument(help="The campaign file.")],
    out: Annotated[Path, typer.Option(help="A new or empty folder for the run.")],
    inventory: InventoryOption = USUAL_INVENTORY,
    as_json: JsonFlag = False,
    yes: Annotated[
        bool, typer.Option("--yes", help="Agree to a fresh start without being asked.")
    ] = False,
    lab: Annotated[
        list[str] | None, typer.Option(help="Only this lab's part of the plan, to `merge` later.")
    ] = None,
    cluster: Annotated[
        bool, typer.Option("--cluster", help="Use the cluster whose head is this host.")
    ] = False,
    detached: DetachFlag = False,
) -> None:
    """Run a campaign through to its verdict."""
    if detached:
        detach(out, as_json)
        return

    from farm.progress import progress
    from farm.run.start import start_run

    with progress() as display:
        start_run(
            campaign,
            inventory,
            out,
            display,
            may_refresh=partial(_ask, display, yes),
            labs=lab or (),
            cluster=cluster,
        )
    conclude(out, as_json)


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
