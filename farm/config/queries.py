"""The words that an arm types in a search phase."""

import re
import unicodedata
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from farm.base.errors import shorten
from farm.base.inputs.form import FormError, Name

_LONGEST = 100
_LINK = re.compile(r"://|\bwww\.|\w\.[a-z]{2,}/|\.(?:com|org|net|be|me|ly|tv)\b|\d{12}", re.I)
# The apps find an account by its handle without the at sign, too.
_HANDLE = re.compile(r"@|_|\w\.\w")
# Android's `input text` types only ASCII, and reads % as the start of a code.
_UNTYPEABLE = re.compile(r"[^A-Za-z0-9 #'&,.?!-]")


def _topic_words(given: str) -> str:
    query = " ".join(unicodedata.normalize("NFKC", given).replace("’", "'").split())
    quoted = f"the query '{shorten(given)}'"
    for pattern, what in ((_LINK, "a link or a post's id"), (_HANDLE, "a handle")):
        if pattern.search(query):
            raise FormError(
                f"{quoted} looks like {what}. A search may name a topic, never a creator or a post."
            )
    if untypeable := _UNTYPEABLE.search(query):
        raise FormError(
            f"a phone cannot type '{untypeable[0]}' in {quoted}. Use the letters A to Z without "
            "accents, digits, spaces and # ' & , . ? ! -"
        )
    if not re.search("[A-Za-z]", query):
        raise FormError(f"{quoted} has no word in it.")
    if len(query) > _LONGEST:
        raise FormError(f"{quoted} is longer than {_LONGEST} characters.")
    return query


def _listed(queries: Any) -> Any:
    return queries.split(",") if isinstance(queries, str) else queries


def _distinct(queries: list[str]) -> list[str]:
    typed = [query.casefold() for query in queries]
    for number, query in enumerate(typed):
        if query in typed[:number]:
            raise FormError(f"the query '{queries[number]}' is listed twice.", number)
    return queries


Queries = Annotated[
    list[Annotated[Name, AfterValidator(_topic_words)]],
    BeforeValidator(_listed),
    AfterValidator(_distinct),
]


def query_at(queries: list[str], step: int, steps: int) -> str | None:
    """The query whose turn it is at this step of a search phase. They share its `steps` evenly."""
    return queries[step * len(queries) // steps] if queries else None
