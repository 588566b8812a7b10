"""The Parquet parts under a run's `steps/`."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate, chain, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from farm.base.errors import FeedauditError
from farm.base.inputs.parquet_files import arrow_file, check_expansion, parquet_metadata, read_files
from farm.store.columns import STEPS, Row, in_schema
from farm.store.folder import RunFolder
from farm.store.seal import Seal, changed_files, read_seal, sealed_change
from farm.store.staged import Change, complete_changes

WRITING = {"compression": "zstd", "write_page_checksum": True}
"""How every Parquet file is written."""

_GROUP_ROWS = 50_000
_SESSION_ROWS = 500_000
_GROUPS_A_PART = 20


def list_parts(folder: RunFolder) -> list[Path]:
    return sorted(folder.steps.glob("part-*.parquet"))


def _part(steps: Path, number: int) -> Path:
    return steps / f"part-{number:06}.parquet"


def as_table(rows: Sequence[Row]) -> pa.Table:
    return pa.Table.from_pylist(rows, STEPS)


def write_parquet(path: Path, groups: Iterable[pa.Table], schema: pa.Schema = STEPS) -> None:
    with arrow_file(path, "wb") as file, pq.ParquetWriter(file, schema, **WRITING) as writer:
        for group in groups:
            writer.write_table(group)


def in_groups(tables: Iterable[pa.Table], schema: pa.Schema = STEPS) -> Iterator[pa.Table]:
    """Joined into row groups. There is at least one, so that a run with no rows has a part."""
    waiting, rows = [schema.empty_table()], 0
    for table in tables:
        if rows >= _GROUP_ROWS:
            yield pa.concat_tables(waiting)
            waiting, rows = [], 0
        waiting.append(table)
        rows += table.num_rows
    yield pa.concat_tables(waiting)


def add_part(change: Change, number: int, tables: Sequence[pa.Table]) -> None:
    part = _part(RunFolder(change.folder).steps, number)
    write_parquet(change.drafted(part), in_groups(tables))


class RewrittenError(FeedauditError):
    """What was read may be partly of the old steps, and partly of the new."""


def first_part(folder: RunFolder) -> tuple[int, int] | None:
    """Stays the same while parts are added, and changes when the steps are written anew."""
    complete_changes(folder.path)
    with suppress(FileNotFoundError):
        status = _part(folder.steps, 0).stat()
        return status.st_ino, status.st_mtime_ns
    return None


@contextmanager
def reading(folder: RunFolder, first: tuple[int, int] | None) -> Iterator[None]:
    """Readers hold no lock, so that none can hold a run up. They check the `first_part` after."""
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        _check_not_rewritten(folder, first)
        raise FeedauditError(
            f"{folder.steps}: damaged, and cannot be read ({error}). `feedaudit verify --rebuild` "
            "makes it again from the journals."
        ) from error
    _check_not_rewritten(folder, first)


def _check_not_rewritten(folder: RunFolder, first: tuple[int, int] | None) -> None:
    if first is not None and first_part(folder) != first:
        raise RewrittenError(
            f"{folder.path}: another command wrote its steps anew while they were being read. "
            "Nothing is lost. Give this command again."
        )


def read_parts(
    folder: RunFolder,
    columns: Sequence[str] = STEPS.names,
    parts: list[Path] | None = None,
    where: pc.Expression | None = None,
    *,
    repeated: Collection[str] = (),
) -> pa.Table:
    """The rows in the order in which they were written."""
    schema = pa.schema(map(STEPS.field, columns), STEPS.metadata)
    with reading(folder, first_part(folder)):
        return read_files(list_parts(folder) if parts is None else parts, schema, repeated, where)


def read_steps(
    folder: RunFolder,
    columns: Sequence[str] = STEPS.names,
    parts: list[Path] | None = None,
    where: pc.Expression | None = None,
) -> pa.Table:
    """The rows written so far, in order of session and step."""
    steps = read_parts(folder, columns, parts, where)
    return steps.sort_by([("session_id", "ascending"), ("step", "ascending")])


def count_rows(folder: RunFolder) -> int:
    with reading(folder, first_part(folder)):
        return sum(parquet_metadata(part).num_rows for part in list_parts(folder))


def session_rows(
    folder: RunFolder, parts: list[Path], session_ids: list[str]
) -> Iterator[tuple[str, list[Row]]]:
    """The rows of each of these sessions, and of any other, with only some in memory at once."""
    column = read_parts(folder, ["session_id"], parts)["session_id"]
    counts = {entry["values"]: entry["counts"] for entry in column.value_counts().to_pylist()}
    waiting = list(dict.fromkeys([*session_ids, *counts]))
    while waiting:
        sums = accumulate(counts.get(name, 0) for name in waiting)
        fitting = max(sum(total <= _SESSION_ROWS for total in sums), 1)
        some, waiting = waiting[:fitting], waiting[fitting:]
        table = read_steps(folder, parts=parts, where=pc.field("session_id").isin(some))
        for name in some:
            yield name, table.filter(pc.field("session_id") == name).to_pylist()


def stream_steps(folder: RunFolder) -> Iterator[pa.Table]:
    """The rows written so far, some at a time, in the order in which they were written."""
    with reading(folder, first_part(folder)):
        check_expansion(parts := list_parts(folder), STEPS.names)
        for part in parts:
            with arrow_file(part) as source:
                file = pq.ParquetFile(source, page_checksum_verification=True)
                for batch in file.iter_batches(_GROUP_ROWS):
                    yield in_schema(pa.Table.from_batches([batch]))


def replace_steps(change: Change, tables: Iterable[pa.Table]) -> None:
    """Put a few large parts in place of all that there are. Never while the run goes on."""
    folder = RunFolder(change.folder)
    for number, first in enumerate(groups := in_groups(tables)):
        part = change.drafted(_part(folder.steps, number))
        write_parquet(part, chain([first], islice(groups, _GROUPS_A_PART - 1)))
    # A part that is lost must leave the seal too.
    sealed = [folder.path / name for name in (read_seal(folder) or Seal()).files]
    lost = [path for path in sealed if path.parent == folder.steps and not path.exists()]
    change.removed.update(list_parts(folder), lost, [folder.collector_snapshot])


def compact(folder: RunFolder) -> None:
    """Parts that are not as sealed are left alone, since joining them would seal them anew."""
    if (seal := read_seal(folder)) is None or not changed_files(folder, seal):
        with sealed_change(folder) as change:
            replace_steps(change, stream_steps(folder))
