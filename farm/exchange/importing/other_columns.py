"""The columns of a file that are none of ours, kept as text beside each step."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farm.base.inputs.header import fold
from farm.base.inputs.table import Table
from farm.store.columns import OTHER_COLUMNS, STEPS


def other_columns(table: Table, taken: Collection[str]) -> dict[str, pa.Array]:
    """Those that hold anything, by their folded headers. `file_` goes before a name in use."""
    assert table.whole is not None
    columns: dict[str, pa.Array] = {}
    for number, (header, values) in enumerate(zip(table.headers, table.whole.columns, strict=True)):
        if (name := fold(header) or f"column_{number + 1}") in taken:
            continue
        while name in columns or name in STEPS.names:
            name = f"file_{name}"
        if (texts := _as_text(values)).null_count < len(texts):
            columns[name] = texts
    return columns


def _as_text(values: pa.ChunkedArray) -> pa.Array:
    try:
        texts = values.cast(pa.string()).combine_chunks()
    except pa.ArrowException:
        texts = pa.array([None if v is None else str(v) for v in values.to_pylist()], pa.string())
    return pc.if_else(pc.equal(texts, ""), None, texts)


def as_maps(columns: dict[str, pa.Array], rows: int) -> pa.Array:
    """For each row, its values by their columns' names. It is null for a row that has none."""
    kind = STEPS.field(OTHER_COLUMNS).type
    if not columns:
        return pa.nulls(rows, kind)
    filled = [texts.is_valid().to_numpy(zero_copy_only=False) for texts in columns.values()]
    row, column = np.nonzero(np.column_stack(filled))
    offsets = np.searchsorted(row, np.arange(rows + 1))
    values = pa.concat_arrays(list(columns.values())).take(column * rows + row)
    names, empty = pa.array(list(columns)).take(column), pa.array(np.diff(offsets) == 0)
    return pa.MapArray.from_arrays(pa.array(offsets, pa.int32()), names, values, kind, mask=empty)
