"""Errors that a user sees as one message. Each survives pickling, to cross from an actor."""

import difflib
from collections.abc import Iterable

from farm.base.redaction import redacted


class FeedauditError(Exception):
    """Something went wrong, and the message says what, where, and what to do."""

    def __init__(self, message: str = "") -> None:
        super().__init__(redacted(message))


class InputError(FeedauditError):
    """A file, folder or option that the user gave cannot be used."""


class SetAsideError(FeedauditError):
    """One item keeps crashing a model that works on others, so it gets no score."""


def in_words(error: OSError) -> str:
    place = f"{error.filename}: " if error.filename else ""
    return redacted(f"{place}{error.strerror or error}.")


def suggest(word: str, known: Iterable[str]) -> str:
    """The near match for a misspelt word, or else the list to choose from."""
    choices = list(known)
    near = difflib.get_close_matches(word.casefold(), choices, n=1)
    return f"Did you mean '{near[0]}'?" if near else f"Choose from: {', '.join(choices)}."


def shorten(text: str, width: int = 60) -> str:
    """A user's value on one line, at a length that a message can quote."""
    text = text.replace("\n", "\\n")
    return text if len(text) <= width else text[: width - 1] + "…"


def counted(number: int, noun: str) -> str:
    """Such as "1 wave" or "1,200 accounts"."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"
