"""The Parquet parts under a run's `steps/`."""

import shutil
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import accumulate
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from farm.base import files
from farm.base.errors import FeedauditError
from farm.base.inputs.parquet_files import arrow_file, parquet_metadata, read_files
from farm.store.columns import STEPS, Row, in_schema
from farm.store.folder import RunFolder
from farm.store.seal import changed_files, changing, read_seal, replacing_sealed

WRITING = {"compression": "zstd", "write_page_checksum": True}
"""How every Parquet file is written."""

_GROUP_ROWS = 50_000
_SESSION_ROWS = 500_000
_PART_ROWS = 1_000_000


def list_parts(folder: RunFolder) -> list[Path]:
    return sorted(folder.steps.glob("part-*.parquet"))


def _part(steps: Path, number: int) -> Path:
    return steps / f"part-{number:06}.parquet"


def as_table(rows: Sequence[Row]) -> pa.Table:
    return pa.Table.from_pylist(rows, STEPS)


def add_part(folder: RunFolder, number: int, tables: Sequence[pa.Table]) -> None:
    """It appears by rename, so no reader sees half of it."""
    with (
        replacing_sealed(folder, _part(folder.steps, number)) as draft,
        arrow_file(draft, "wb") as file,
    ):
        pq.write_table(pa.concat_tables(tables or [as_table([])]), file, **WRITING)


def _unreadable(folder: RunFolder, error: Exception) -> FeedauditError:
    return FeedauditError(
        f"{folder.steps}: damaged, and cannot be read ({error}). `feedaudit verify --rebuild` "
        "makes it again from the journals."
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
    try:
        parts = list_parts(folder) if parts is None else parts
        return read_files(
            parts, pa.schema(map(STEPS.field, columns), STEPS.metadata), repeated, where
        )
    except (pa.ArrowException, OSError) as error:
        raise _unreadable(folder, error) from error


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
    try:
        return sum(parquet_metadata(part).num_rows for part in list_parts(folder))
    except (pa.ArrowException, OSError) as error:
        raise _unreadable(folder, error) from error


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
    try:
        for part in list_parts(folder):
            with arrow_file(part) as source:
                file = pq.ParquetFile(source, page_checksum_verification=True)
                for batch in file.iter_batches(_GROUP_ROWS):
                    yield in_schema(pa.Table.from_batches([batch]))
    except (pa.ArrowException, OSError) as error:
        raise _unreadable(folder, error) from error


def replace_steps(folder: RunFolder, tables: Iterable[pa.Table]) -> int:
    """Put a few large parts in place of all that there are. Never while the run goes on."""
    new, old = folder.path / ".steps-new", folder.path / ".steps-old"
    for leftover in (new, old):
        shutil.rmtree(leftover, ignore_errors=True)
    new.mkdir()
    try:
        rows = _write_parts(new, _in_groups(tables))
        folder.collector_snapshot.unlink(missing_ok=True)
        drafts = {folder.steps / part.name: part for part in sorted(new.iterdir())}
        with changing(folder, drafts, all_parts=True):
            if folder.steps.exists():
                folder.steps.rename(old)
            new.rename(folder.steps)
            files.sync(folder.path)
    finally:
        shutil.rmtree(new, ignore_errors=True)
    shutil.rmtree(old, ignore_errors=True)
    return rows


def compact(folder: RunFolder) -> None:
    """Parts that are not as sealed are left alone, since joining them would seal them anew."""
    if (seal := read_seal(folder)) is None or not changed_files(folder, seal):
        replace_steps(folder, stream_steps(folder))


def _in_groups(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """At least one, so that a run with no rows still has its schema."""
    waiting, rows = [as_table([])], 0
    for table in tables:
        if rows >= _GROUP_ROWS:
            yield pa.concat_tables(waiting)
            waiting, rows = [], 0
        waiting.append(table)
        rows += table.num_rows
    yield pa.concat_tables(waiting)


def _write_parts(steps: Path, groups: Iterator[pa.Table]) -> int:
    total = 0
    for number, first in enumerate(groups):
        with (
            arrow_file(_part(steps, number), "wb") as file,
            pq.ParquetWriter(file, STEPS, **WRITING) as writer,
        ):
            writer.write_table(first)
            rows = first.num_rows
            while rows < _PART_ROWS and (group := next(groups, None)) is not None:
                writer.write_table(group)
                rows += group.num_rows
        files.sync(_part(steps, number))
        total += rows
    return total
