"""feedaudit erase"""

from dataclasses import asdict
from typing import Annotated

import typer

from farm.cli.options import JsonFlag, RunArgument
from farm.errors import InputError, counted, shorten
from farm.terminal import say, say_json

_OUT_OF_REACH = (
    "exports, reports, labelling sheets, backups and the parts of a merge that were made before",
    "each lab's own copy of its journals and evidence, if it ran on another host",
    "the score cache, imported files, and a virtual lab's catalogue file",
    "posts under another name, and other posts' pictures or sound in which this person appears",
)


def erase(
    run: RunArgument,
    creator: Annotated[str, typer.Option(help="The name, as in the steps' column `author`.")],
    handle: Annotated[
        list[str] | None, typer.Option(help="A further name by which other posts mention them.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Erase. It cannot be undone.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Remove a creator's name, words, pictures and embeddings from a run, and keep the scores."""
    from farm.erasing.erase import Erased, erase_creator

    erased = erase_creator(run, creator, handles=handle or (), agreed=yes)
    if erased is None:
        erased, done = Erased(), "An erasure that had been interrupted is now complete."
    else:
        what = (
            f"the creator from {counted(erased.steps, 'step')} of their own and from "
            f"{counted(erased.mentions, 'other step')}, with "
            f"{counted(erased.files_removed, 'file')} of pictures, screens and sound"
        )
        if not yes:
            raise InputError(f"This would erase {what}. It cannot be undone. Give --yes to agree.")
        done = f"Erased {what}. The scores are kept."
    beyond = list(_OUT_OF_REACH)
    if erased.unchecked:
        beyond.append(f"these files in the run: {shorten(', '.join(erased.unchecked), 300)}")
    if as_json:
        say_json(asdict(erased) | {"out_of_reach": beyond})
        return
    say(done)
    if erased.final_hash:
        say(f"The run's final hash is now {erased.final_hash}. Lodge it beside the earlier one.")
    say("This cannot reach:", *(f"  - {place}" for place in beyond))
