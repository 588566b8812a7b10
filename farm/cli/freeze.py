"""feedaudit freeze"""

from pathlib import Path
from typing import Annotated

import typer

from farm.cli.options import JsonFlag
from farm.terminal import say, say_json


def freeze(
    run: Annotated[Path, typer.Argument(help="A pilot: a run with a qlearning arm.")],
    out: Annotated[Path, typer.Option(help="The policy file to write, such as policy.yaml.")],
    arm: Annotated[str | None, typer.Option(help="The arm, if several were learning.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Pool what a pilot's accounts learnt into a policy file for later campaigns."""
    from farm import files
    from farm.rehearsal.pilot import freeze_run, sentences

    files.check_new(out)
    frozen, manifest = freeze_run(run, arm)
    files.write_text(out, frozen.text())
    finished = manifest.state == "finished"
    if as_json:
        say_json({"file": str(out), "finished": finished} | frozen.model_dump(mode="json"))
        return
    if not finished:
        say("The pilot is unfinished, so this is what it has learnt so far.")
    say(*sentences(frozen), "", f"Name it in an arm: {{policy: qlearning, frozen: {out}}}")
