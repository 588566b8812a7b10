"""feedaudit merge"""

from pathlib import Path
from typing import Annotated

import typer

from farm.cli.options import JsonFlag
from farm.terminal import say, say_json


def merge(
    runs: Annotated[list[Path], typer.Argument(help="The parts, from `run --lab`.")],
    out: Annotated[Path, typer.Option(help="A new folder, or an earlier merge to add to.")],
    as_json: JsonFlag = False,
) -> None:
    """Join the parts of one plan that labs ran on their own. Safe to repeat."""
    from farm.data.merge import merge_runs

    manifest = merge_runs(runs, out)
    held = sorted({assignment.lab for assignment in manifest.sessions})
    missing = sorted({assignment.lab for assignment in manifest.plan} - set(held))
    if as_json:
        say_json(
            {"steps": manifest.steps, "state": manifest.state, "labs": held, "missing": missing}
        )
        return
    say(f"{out} holds {manifest.steps:,} steps, from {', '.join(held)}.")
    if missing:
        say(f"Not merged yet: {', '.join(missing)}.")
    if manifest.state != "finished":
        say("A part is unfinished. Resume it in its lab, and merge it again.")
