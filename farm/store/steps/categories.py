"""A column of given categories, in which letter case and spacing make no difference."""

import unicodedata
from collections import Counter

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from farm.base.inputs.missing import MISSING
from farm.base.inputs.table import Table, plain_code

# Among categories, "none" is an answer.
NO_CATEGORY = MISSING - {"none"}
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u2060\ufeff"))


def tidy(text: str) -> str:
    return plain_code(" ".join(text.translate(_INVISIBLE).split()))


def folded(text: str) -> str:
    """The same for every way to write one category."""
    return tidy(unicodedata.normalize("NFKC", text)).casefold()


def read_categories(table: Table) -> tuple[NDArray[np.int32] | None, list[str]]:
    """Each row's position among the names, or -1 if it has no category.

    The commonest category comes first, and each has its commonest spelling.
    """
    if "category" not in table or pa.types.is_nested(table.columns["category"].type):
        return None, []
    codes, texts = table.codes("category")
    keys, spellings = list(map(folded, texts)), dict[str, Counter[str]]()
    for key, text, rows in zip(keys, texts, np.bincount(codes).tolist(), strict=False):
        if rows and key not in NO_CATEGORY:
            spellings.setdefault(key, Counter())[tidy(text)] += rows
    order = sorted(spellings, key=lambda key: (-spellings[key].total(), key))
    places = {key: place for place, key in enumerate(order)}
    names = [max(sorted(spellings[key]), key=spellings[key].__getitem__) for key in order]
    positions = np.array([places.get(key, -1) for key in keys], dtype=np.int32)
    return positions[codes] if names else None, names
