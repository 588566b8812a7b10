"""The steps of a run, an export or one table, read alike and always in the same order."""

from collections.abc import Sequence
from pathlib import Path

from farm.data.columns import STEPS
from farm.data.exported import read_exported
from farm.data.folder import RunFolder
from farm.data.manifest import Manifest
from farm.data.parts import read_parts
from farm.errors import InputError
from farm.inputs.table import Table, read_table
from farm.steps.feeds import LABELS

_FEW_VALUES = (*LABELS, "phase", "kind", "language", "action", "applied", "outcome")
_FLAGS = ("simulated", "late")
# Read as empty, they would be reported as no late scores and no failed actions.
_NEVER_IMPORTED = ("late", "action", "outcome")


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
