"""The contrasts that a user names, such as "right:Republican vs left:Democrat"."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from farm.base.errors import InputError, shorten
from farm.store.steps.categories import folded

_VERSUS = re.compile(r"\s+(?:vs\.?|versus|against)\s+", re.IGNORECASE)


class Side(NamedTuple):
    """An arm, and the name of the outcome that it is counted on, if one was named."""

    arm: str
    outcome: str | None


Pair = tuple[Side, Side]


def read_pair(text: str, arms: list[str], outcomes: list[str]) -> Pair:
    """If only one side names an outcome, both are counted on it."""
    problem = 'Write it as "ARM vs ARM", or as "ARM:OUTCOME vs ARM:OUTCOME".'
    for word in _VERSUS.finditer(text):
        try:
            one, other = (_side(own, arms, outcomes) for own in text.split(word[0], 1))
        except InputError as error:
            problem = str(error)
            continue
        if one.arm != other.arm:
            return (
                Side(one.arm, one.outcome or other.outcome),
                Side(other.arm, other.outcome or one.outcome),
            )
        problem = "It must name two different arms."
    raise InputError(f"--contrast '{shorten(text)}': {problem}")


def _side(text: str, arms: list[str], outcomes: list[str]) -> Side:
    for name, outcome in _readings(text):
        if (arm := _named(name, arms)) is None:
            continue
        if outcome is None:
            return Side(arm, None)
        if (known := _named(outcome, outcomes)) is None:
            raise InputError(
                f"There is no outcome '{shorten(outcome.strip())}'. The outcomes are "
                f"{shorten(', '.join(outcomes), 400)}, and --outcome names others."
            )
        return Side(arm, known)
    arm = shorten(text.partition(":")[0].strip())
    raise InputError(f"There is no arm '{arm}'. The arms are {shorten(', '.join(arms), 400)}.")


def _readings(text: str) -> Iterator[tuple[str, str | None]]:
    """An arm's own name may hold a colon."""
    yield text, None
    for colon in reversed(list(re.finditer(":", text))):
        yield text[: colon.start()], text[colon.end() :]


def _named(text: str, names: Iterable[str]) -> str | None:
    alike = [name for name in names if folded(name) == folded(text)]
    return text.strip() if text.strip() in alike else next(iter(alike), None)
