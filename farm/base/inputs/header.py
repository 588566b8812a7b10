"""Finding the wanted columns under the names that people give them."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from farm.base.errors import InputError, shorten

HEADER_WITHIN = 20
"""The rows among which a header is looked for, since a title may stand above it."""


class Rows(NamedTuple):
    """A table's header, `where` it stands, and the number and cells of each row `below` it."""

    where: str
    header: list[str]
    below: Iterable[tuple[int, list[str]]]


@lru_cache(maxsize=2**12)
def fold(header: str) -> str:
    return re.sub(r"[\s-]+", "_", header.strip(" \t\u00a0\u200b\"'#")).casefold()


def positions(
    where: str, header: Sequence[str], required: Sequence[str], wanted: Collection[str]
) -> dict[str, int]:
    names = [fold(name) for name in header]
    if missing := [name for name in required if name not in names]:
        present = shorten(", ".join(name for name in header if name.strip()), 200) or "none"
        raise InputError(f"{where}: no column {' or '.join(missing)}. Its columns are: {present}.")
    for name in wanted:
        if names.count(name) > 1:
            raise InputError(f"{where}: two columns are called {name}. Remove or rename one.")
    return {name: names.index(name) for name in wanted if name in names}
