"""Removing a creator from a run: `erase`."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from farm.base.errors import InputError, counted, shorten
from farm.ui.api.parameters import Help, Run, Words
from farm.ui.api.result import Result, announce

if TYPE_CHECKING:
    from farm.exchange.erasing.findings import Erased

_OUT_OF_REACH = (
    "exports, backups, the parts of a merge, and reports, sheets and detectors outside the run",
    "another host's copy of the journals, the evidence and the score cache",
    "imported files, a virtual lab's catalogue file, and errors.log in the host's state folder",
    "posts under another name, and other posts' pictures or sound in which this person appears",
)


def erase(
    run: Run,
    *,
    creator: Annotated[str, Help("The name, as in the steps' column `author`.")],
    handle: Annotated[Words, Help("A further name by which other posts mention them.")] = (),
    bare_name: Annotated[
        bool, Help("Also erase the name where it has no @, and may be an ordinary word.")
    ] = False,
    preview: Annotated[bool, Help("Only show what would be erased.")] = False,
    yes: Annotated[bool, Help("Erase. It cannot be undone.")] = False,
) -> Result:
    """Remove a creator's name, words, pictures and embeddings from a run, and keep the scores."""
    from farm.exchange.erasing.erase import erase_creator

    agreed = yes and not preview
    erased = erase_creator(run, creator, handles=handle, bare=bare_name, agreed=agreed)
    summary = (
        f"the creator from {counted(erased.steps, 'step')} of their own and from "
        f"{counted(erased.mentions, 'other step')}, with "
        f"{counted(erased.files_removed, 'file')} of pictures, screens and sound"
    )
    if not erased.finds_anything:
        title = "The creator has been erased already, and no step has anything more of theirs."
    else:
        title = (
            f"Erased {summary}. The scores are kept." if agreed else f"This would erase {summary}."
        )
    if agreed:
        # What was just erased must not live on in a script's log.
        erased.examples |= {"steps": [], "mentions": []}
    beyond = list(_OUT_OF_REACH)
    if erased.unchecked:
        beyond.append(f"these files in the run: {shorten(', '.join(erased.unchecked), 300)}")
    lines = [
        title,
        *_details(erased, agreed),
        "This cannot reach:",
        *(f"  - {place}" for place in beyond),
    ]
    result = Result(title, {"erased": agreed} | asdict(erased) | {"out_of_reach": beyond}, lines)
    if agreed or preview:
        return result
    announce(result)
    refusal = InputError(f"Nothing was changed. {title} It cannot be undone. Give --yes to agree.")
    refusal.add_note(f"{result}\nWith `preview=True`, this is returned.")
    raise refusal


def _details(erased: "Erased", agreed: bool) -> Iterator[str]:
    headings = {
        "steps": "Their own posts, such as:",
        "mentions": "Mentions in other posts, such as:",
        "doubtful": f"Left as they are: {counted(erased.doubtful, 'step')} where the name may be "
        "an ordinary word. --bare-name erases it there too. For example:",
    }
    for kind, heading in headings.items():
        if erased.examples[kind]:
            yield heading
            yield from (f"  - {example}" for example in erased.examples[kind])
    for what, names in (("edited", erased.edited), ("removed", erased.removed)):
        if names:
            were = "were" if agreed else "would be"
            yield f"Other files that {were} {what}: {shorten(', '.join(names), 300)}."
    if erased.cache_entries:
        yield f"In the score cache: {counted(erased.cache_entries, 'result')}."
    if erased.final_hash:
        yield f"The run's final hash is now {erased.final_hash}. Lodge it beside the earlier one."
