"""The steps of a run, an export or one table, read alike and always in the same order."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from farm.data.columns import STEPS
from farm.data.exported import read_exported
from farm.data.folder import RunFolder
from farm.data.manifest import Manifest, read_manifest
from farm.data.parts import list_parts, read_parts
from farm.errors import InputError
from farm.inputs.header import positions
from farm.inputs.parquet_files import fragment, parquet_schema
from farm.inputs.table import Table, read_table
from farm.steps.feeds import LABELS, Whole

_FEW_VALUES = (*LABELS, "phase", "kind", "disclosure", "language", "action", "applied", "outcome")
_FLAGS = ("simulated", "late")
# Read as empty, they would be reported as no late scores and no failed actions.
_NEVER_IMPORTED = ("late", "action", "outcome")


def manifest_of(path: Path) -> Manifest | None:
    """None for a table, which may be a folder of Parquet parts such as a run's `steps/`."""
    is_table = not path.is_dir() or any(path.glob("part-*.parquet"))
    return None if is_table else read_manifest(path)


def parquet_parts(path: Path, manifest: Manifest | None) -> list[Path]:
    """The files of steps, if they are Parquet that can be read a piece at a time."""
    if manifest is None:
        files = sorted(path.glob("*.parquet")) if path.is_dir() else [path]
    else:
        files = [path / "steps.parquet"] if manifest.exported else list_parts(RunFolder(path))
    return files if all(file.suffix == ".parquet" and file.is_file() for file in files) else []


def stored_steps(
    path: Path, manifest: Manifest | None, required: Sequence[str], optional: Sequence[str] = ()
) -> Table:
    """A run that is still going only adds rows at the end, so a row keeps its place."""
    if manifest is None:
        return read_table(path, required=required, optional=optional, repeated=_FEW_VALUES + _FLAGS)
    columns = [name for name in (*required, *optional) if name in STEPS.names]
    if manifest.imported:
        columns = [name for name in columns if name not in _NEVER_IMPORTED]
    if (exported := manifest.exported) and (missing := exported.lacking(manifest.campaign)):
        raise InputError(
            f"{path}: this export holds only {exported.selection}, and an analysis needs the "
            f"{missing} phase. Export the run again with it."
        )
    if manifest.kind == "export":
        return read_exported(path, manifest, columns, repeated=_FEW_VALUES)
    folder = RunFolder(path)
    steps = read_parts(folder, columns, repeated=_FEW_VALUES)
    if not len(steps):
        raise InputError(f"{path}: this run has no steps yet.")
    return Table(folder.steps, steps)


def stored_rows(
    path: Path, manifest: Manifest | None, columns: Sequence[str], rows: Whole
) -> Table:
    """Some rows of steps that `stored_steps` has already read, by their places there.

    Parquet is read a piece at a time, so that a column of text is never in memory as a whole.
    """
    if not (files := parquet_parts(path, manifest)):
        return rows_of(stored_steps(path, manifest, ["step"], columns), rows)
    schema = parquet_schema(files[0])
    header = schema.names
    found = {name: header[at] for name, at in positions(str(path), header, [], columns).items()}
    if not found or not len(rows):
        return Table(path, pa.table({"row": rows}))
    order, start, pieces = np.argsort(rows), 0, []
    for file in files:
        with fragment(file) as part:
            end = start + part.metadata.num_rows
            inside = order[slice(*np.searchsorted(rows, (start, end), sorter=order))]
            if len(inside):
                options = {"columns": list(found.values()), "batch_readahead": 1}
                pieces.append(part.scanner(schema=schema, **options).take(rows[inside] - start))
        start = end
    taken = pa.concat_tables(pieces)
    return Table(path, taken.rename_columns(list(found)).take(np.argsort(order)))


def rows_of(table: Table, rows: Whole) -> Table:
    return Table(table.path, table.columns.take(rows))


def stored_screenshot(run: Path, session_id: str, step: int) -> Path | None:
    shot = RunFolder(run).evidence(session_id, step, ".jpg")
    # Someone else's export could name a session that leads out of its folder.
    return shot if session_id.isalnum() and shot.is_file() else None
