"""All the stored steps as one table, for a user's own code."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from farm.data.columns import STEPS
from farm.data.exported import read_exported
from farm.data.folder import RunFolder
from farm.data.parts import read_steps
from farm.errors import InputError, shorten, suggest
from farm.inputs.header import fold
from farm.inputs.table import Table, read_table
from farm.steps.feeds import score_numbers, step_numbers
from farm.steps.read import manifest_of

_ORDER = ("session_id", "step")
_NUMBERS = ("topic", "sentiment")


def whole_table(path: Path, columns: Sequence[str], account: str | None = None) -> pa.Table:
    """A folder's rows in order of session and step, or a table's in its own order.

    With no `columns`, all of them. A folder's rows can be limited to one `account`.
    """
    if (manifest := manifest_of(path)) is None:
        table = _typed(read_table(path, required=("step",), optional=_NUMBERS, everything=True))
        return table.select(_chosen(path, columns, table.column_names))
    chosen = _chosen(path, columns, STEPS.names)
    read = list(dict.fromkeys([*chosen, *_ORDER, "account"]))
    where = pc.scalar(True) if account is None else pc.field("account") == account
    if manifest.kind != "export":
        return read_steps(RunFolder(path), read, where=where).select(chosen)
    table = read_exported(path, manifest, read).columns.filter(where)
    return table.sort_by([(name, "ascending") for name in _ORDER]).select(chosen)


def _chosen(path: Path, asked: Sequence[str], known: list[str]) -> list[str]:
    for name in asked:
        if name not in known:
            raise InputError(f"{path} has no column '{shorten(name)}'. {suggest(name, known)}")
    return list(dict.fromkeys(asked)) or known


def _typed(table: Table) -> pa.Table:
    """The step and the scores become numbers. Other columns stay as the file has them."""
    whole = table.whole
    assert whole is not None
    for position, header in enumerate(whole.column_names):
        name = fold(header)
        values = whole.column(position)
        if name in _NUMBERS:
            values = pa.array(score_numbers(table, name), from_pandas=True)
        elif name == "step":
            values = pa.array(step_numbers(table), pa.int64())
        whole = whole.set_column(position, name if name in STEPS.names else header, values)
    return whole
