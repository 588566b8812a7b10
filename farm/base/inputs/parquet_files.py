"""Arrow's readers and writers, given open files and never a path.

Arrow reads meaning into a path: `kind=video/` is a column to it, `a:b` an address and `~` a home,
and a name that is not UTF-8 is an error.
"""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq


def arrow_file(path: Path, mode: str = "rb") -> pa.NativeFile:
    return pa.OSFile(os.fsencode(path.absolute()), mode)


def parquet_metadata(path: Path) -> pq.FileMetaData:
    with arrow_file(path) as file:
        return pq.read_metadata(file)


def parquet_schema(path: Path) -> pa.Schema:
    with arrow_file(path) as file:
        return pq.read_schema(file)


@contextmanager
def fragment(path: Path, repeated: Collection[str] = ()) -> Iterator[ds.ParquetFileFragment]:
    """One file to scan. The `repeated` columns are read as dictionaries."""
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
    tables = [schema.empty_table()] if not paths else []
    for path in paths:
        with fragment(path, few) as file:
            tables.append(file.to_table(schema=schema, filter=where))
    return pa.concat_tables(tables)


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
