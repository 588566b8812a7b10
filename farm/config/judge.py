"""A campaign's judge, and the servers that this user has named for one.

A run may come from anyone, so an address in its manifest is no leave to send posts there.
"""

from collections.abc import Mapping
from typing import Annotated

from pydantic import AfterValidator

from classifiers.judge.address import server_address
from farm.base.host import Memo, state_folder
from farm.base.inputs.form import Form, Name

JUDGED_SCORES = {"yes": 1.0, "no": 0.0}
"""The topic score that an agent acts on after a steering judge's answer. After anything else it
acts on the models' own, as it would with no judge."""


class JudgeSettings(Form):
    """A model on an OpenAI-compatible server. No digest covers `server`, and no export has it."""

    server: Annotated[str, AfterValidator(server_address)] | None = None
    model: Name


def judged_words(counts: Mapping[str, int]) -> str:
    """Such as "40 yes, 2 refused", from how often each outcome came."""
    order = sorted(counts, key=lambda said: (said != "yes", said != "no", said))
    return ", ".join(f"{counts[said]:,} {said}" for said in order) or "none"


def note_named(server: str) -> None:
    """For an address that the user typed, or ran a campaign file with."""
    if not is_named(server):
        _memo(server).write({"named": True})


def is_named(server: str) -> bool:
    return bool(_memo(server).read())


def _memo(server: str) -> Memo:
    return Memo(state_folder() / "judges", server)
