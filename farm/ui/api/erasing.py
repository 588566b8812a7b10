"""Removing a creator from a run: `erase`."""

from dataclasses import asdict
from typing import Annotated

from farm.base.errors import shorten
from farm.ui.api.parameters import Help, Run, Words
from farm.ui.api.result import Result

_OUT_OF_REACH = (
    "exports, reports, labelling sheets, backups and the parts of a merge that were made before",
    "each lab's own copy of its journals and evidence, if it ran on another host",
    "the score cache, imported files, and a virtual lab's catalogue file",
    "posts under another name, and other posts' pictures or sound in which this person appears",
)


def erase(
    run: Run,
    *,
    creator: Annotated[str, Help("The name, as in the steps' column `author`.")],
    handle: Annotated[Words, Help("A further name by which other posts mention them.")] = (),
    yes: Annotated[bool, Help("Erase. It cannot be undone.")] = False,
) -> Result:
    """Remove a creator's name, words, pictures and embeddings from a run, and keep the scores."""
    from farm.exchange.erasing.erase import Erased, erase_creator

    erased = erase_creator(run, creator, handles=handle, agreed=yes)
    if erased is None:
        erased, done = Erased(), "An erasure that had been interrupted is now complete."
    else:
        done = f"Erased {erased.summary}. The scores are kept."
    beyond = list(_OUT_OF_REACH)
    if erased.unchecked:
        beyond.append(f"these files in the run: {shorten(', '.join(erased.unchecked), 300)}")
    lines = [done]
    if final := erased.final_hash:
        lines.append(f"The run's final hash is now {final}. Lodge it beside the earlier one.")
    lines += ["This cannot reach:", *(f"  - {place}" for place in beyond)]
    return Result(done, asdict(erased) | {"out_of_reach": beyond}, lines)
