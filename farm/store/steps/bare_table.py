"""A table that was not imported, with its cells read as `import` reads them.

What an import would leave out and list is refused, since nothing here could list it.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pyarrow as pa

from farm.base.inputs.table import Codes, Table
from farm.store.steps import values
from farm.store.steps.feeds import read_cells

TIDIED = (*values.NAMES, "wave", "step", "category", "disclosure", "kind")
_MARKS = [values.spellings(ours, *others.split()) for ours, others in values.MARKS.items()]


def with_marks(columns: Sequence[str]) -> list[str]:
    """The columns to read for these. A flag such as `is_ad` overrules `kind`."""
    return [*columns, *(name for names in _MARKS for name in names if "kind" in columns)]


def tidied(table: Table) -> Table:
    """A column that needs no change keeps its type."""
    # Here a wave may have any name, as a unit may.
    readers = (own := values.readers(table)) | {"wave": own["unit"]}
    changed: dict[str, Codes] = {}
    for name in (name for name in TIDIED if name in table):
        kind = table.columns[name].type
        numbers = pa.types.is_integer(kind) or pa.types.is_floating(kind)
        if pa.types.is_nested(kind) or (name == "step" and numbers):
            continue
        codes, meant = read_cells(table, name, readers[name])
        texts = ["" if value is None else str(value) for value in meant]
        if name in (*values.NAMES, "wave"):
            counts = Counter[str]()
            for text, rows in zip(texts, np.bincount(codes).tolist(), strict=True):
                counts[text] += rows
            usual = values.usual_spellings(counts)
            if name == "account":
                _check_accounts(table, (codes, texts), counts, usual)
            texts = [usual.get(text, text) for text in texts]
        if texts != table.codes(name)[1]:
            changed[name] = codes, texts
    if any(name in table for names in _MARKS for name in names):
        changed["kind"] = _marked(table, *changed.get("kind", table.codes("kind")))
    columns = dict(zip(table.columns.column_names, table.columns.columns, strict=True))
    for name, (codes, texts) in changed.items():
        empty = np.array([not text for text in texts])[codes]
        columns[name] = pa.DictionaryArray.from_arrays(codes.astype(np.int32), texts, mask=empty)
    return replace(table, columns=pa.table(columns)) if changed else table


def _check_accounts(table: Table, coded: Codes, rows: Counter[str], usual: dict[str, str]) -> None:
    codes, names = coded
    if values.TOTAL.fullmatch(last := names[codes[-1]]) and rows[last] == 1:
        raise table.error(len(table) - 1, "this seems to be a row of totals. Remove it.")
    for name, other in usual.items():
        raise table.error(
            int(np.argmax(codes == names.index(name))),
            f"the accounts '{name}' and '{other}' differ only in letter case or spaces. Spell "
            "them alike if they are one, or else rename one.",
        )


def _marked(table: Table, codes: np.ndarray, kinds: list[str]) -> Codes:
    """Each flag is the first of its headers that has a value, as in an import."""
    for names in _MARKS:
        read = (read_cells(table, name, values.flag) for name in names if name in table)
        rows, flags = next((own for own in read if {*own[1]} != {None}), (0, [None]))
        codes = 2 * codes.astype(np.int32) + np.array(flags, dtype=bool)[rows]
    return codes, [values.kind_of(*row) for row in product(kinds, (False, True), (False, True))]
