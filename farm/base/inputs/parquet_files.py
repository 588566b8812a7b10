"""Arrow's readers and writers, given open files and never a path.

Arrow reads meaning into a path: `kind=video/` is a column to it, `a:b` an address and `~` a home,
and a name that is not UTF-8 is an error.
"""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from farm.base.errors import InputError
from farm.base.inputs import limits
from farm.base.inputs.text import check_file

# About what a row takes in an analysis, and a value in Arrow, besides their text.
_ROW_BYTES, _VALUE_BYTES = 100, 8
_ROWS_A_LOOK = 2**12


def arrow_file(path: Path, mode: str = "rb") -> pa.NativeFile:
    if mode == "rb":
        check_file(path)
    return pa.OSFile(os.fsencode(path.absolute()), mode)


def parquet_metadata(path: Path) -> pq.FileMetaData:
    with arrow_file(path) as file:
        return pq.read_metadata(file)


def parquet_schema(path: Path) -> pa.Schema:
    with arrow_file(path) as file:
        return pq.read_schema(file)


@contextmanager
def fragment(path: Path, repeated: Collection[str] = ()) -> Iterator[Any]:
    """One file to scan. The `repeated` columns are read as dictionaries."""
    # It loads pandas if that is installed, which would hold up every command.
    import pyarrow.dataset as ds

    form = ds.ParquetFileFormat(dictionary_columns=list(repeated), page_checksum_verification=True)
    with arrow_file(path) as file:
        yield form.make_fragment(file)


def read_files(
    paths: Sequence[Path], schema: pa.Schema, repeated: Collection[str] = (), where: Any = None
) -> pa.Table:
    """The schema's columns, of the rows that pass `where`. One that a file lacks is null there.

    `repeated` names columns with few distinct texts, which are then held in less memory.
    """
    texts = (pa.string(), pa.large_string())
    few = [field.name for field in schema if field.name in repeated and field.type in texts]
    coded = pa.dictionary(pa.int32(), pa.string())
    schema = pa.schema(
        [f.with_type(coded) if f.name in few else f for f in schema], schema.metadata
    )
    check_expansion(paths, schema.names)
    tables = [schema.empty_table()] if not paths else []
    for path in paths:
        with fragment(path, few) as file:
            tables.append(file.to_table(schema=schema, filter=where))
    return pa.concat_tables(tables)


def check_expansion(paths: Sequence[Path], columns: Collection[str]) -> None:
    """Parquet stores a repeated value once, so a small file can hold more than any memory."""
    allowed = max(limits.PARQUET_BYTES, limits.PARQUET_RATIO * sum(p.stat().st_size for p in paths))
    # The exact size takes a reading of the texts, so only files in doubt are measured.
    for exact in (False, True):
        sizes = (size for path in paths for size in _unpacked_sizes(path, columns, exact=exact))
        if all(total <= allowed for total in accumulate(sizes)):
            return
    raise InputError(
        f"{paths[0] if len(paths) == 1 else paths[0].parent}: it unpacks to over the limit of "
        f"{limits.in_words(limits.PARQUET_BYTES)}, and over {limits.PARQUET_RATIO:,} times its "
        "size. If it is a real table, save it as CSV."
    )


def _unpacked_sizes(path: Path, columns: Collection[str], *, exact: bool) -> Iterator[int]:
    """The bytes that the columns take, piece by piece. Each is known before its piece is read.

    Unless `exact`, every text is taken to be as long as the longest in its dictionary.
    """
    with arrow_file(path) as source:
        metadata = pq.read_metadata(source)
        yield _ROW_BYTES * metadata.num_rows
        every = (metadata.schema.column(at).path for at in range(metadata.num_columns))
        leaves = {
            at: name
            for at, name in enumerate(every)
            if name in columns or name.partition(".")[0] in columns
        }
        file = pq.ParquetFile(source, metadata=metadata, read_dictionary=list(leaves.values()))
        for group in range(metadata.num_row_groups):
            for at, name in leaves.items():
                chunk = metadata.row_group(group).column(at)
                yield chunk.total_uncompressed_size + _VALUE_BYTES * chunk.num_values
                if not (chunk.physical_type == "BYTE_ARRAY" and chunk.has_dictionary_page):
                    yield chunk.num_values * metadata.schema.column(at).length
                elif not exact and chunk.total_uncompressed_size < _ROW_BYTES:
                    yield chunk.num_values * chunk.total_uncompressed_size
                else:
                    batches = file.iter_batches(_ROWS_A_LOOK, [group], [name], False)
                    for texts in (_leaf(batch.column(0)) for batch in batches):
                        lengths = pc.binary_length(texts.dictionary)
                        if not exact and len(lengths):
                            yield chunk.num_values * pc.max(lengths).as_py()
                            break
                        yield pc.sum(lengths.take(texts.indices), min_count=0).as_py()


def _leaf(values: pa.Array) -> pa.Array:
    """The one column inside any lists, maps and structs."""
    while pa.types.is_nested(values.type):
        values = values.field(0) if pa.types.is_struct(values.type) else values.values
    return values


def parquet_files(path: Path) -> dict[Path, dict[str, str]]:
    """A file, or a folder's files, each with the columns that `key=value` folders give it.

    Only folders inside `path` count. Writers' hidden files are passed over.
    """
    if not path.is_dir():
        return {path: {}}
    inside = {file: file.relative_to(path).parts for file in sorted(path.rglob("*"))}
    return {
        file: dict(unquote(part).split("=", 1) for part in parts[:-1] if "=" in part)
        for file, parts in inside.items()
        if file.is_file() and not any(part.startswith((".", "_")) for part in parts)
    }
