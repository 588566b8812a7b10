"""Writing a table, a batch at a time, as Parquet, CSV or JSON Lines."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from farm.base.inputs.parquet_files import arrow_file
from farm.store.exported import without_formulas
from farm.store.origin import Format
from farm.store.parts import WRITING

MEDIA_TYPES: dict[Format, str] = {
    "parquet": "application/x-parquet",
    "csv": "text/csv",
    "jsonl": "application/jsonlines",
}

# CSV cannot escape these: NUL ends the text for many readers, and ESC steers a terminal.
_CONTROLS = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\x{80}-\x{84}\x{86}-\x{9f}]"
_GROUP_ROWS = 100_000
# Python's splitlines, and some editors, end a line at the last three.
_UNSAFE_IN_JSON = "[\\x00-\\x1f\x85\u2028\u2029]"


def write_table(path: Path, form: Format, schema: pa.Schema, batches: Iterable[pa.Table]) -> None:
    {"parquet": _parquet, "csv": _csv, "jsonl": _json_lines}[form](path, schema, batches)


def _parquet(path: Path, schema: pa.Schema, batches: Iterable[pa.Table]) -> None:
    waiting: list[pa.Table] = []
    with arrow_file(path, "wb") as file, pq.ParquetWriter(file, schema, **WRITING) as writer:
        for batch in batches:
            waiting.append(batch)
            if sum(map(len, waiting)) >= _GROUP_ROWS:
                writer.write_table(pa.concat_tables(waiting))
                waiting.clear()
        if waiting:
            writer.write_table(pa.concat_tables(waiting))


def _csv(path: Path, schema: pa.Schema, batches: Iterable[pa.Table]) -> None:
    def flat(table: pa.Table) -> pa.Table:
        columns = [_flat(column.combine_chunks()) for column in table.columns]
        cells = [_inert(c) if pa.types.is_string(c.type) else c for c in columns]
        return pa.table(cells, names=schema.names)

    header = flat(schema.empty_table()).schema
    with arrow_file(path, "wb") as file, arrow_csv.CSVWriter(file, header) as writer:
        for batch in batches:
            writer.write_table(flat(batch))


def _inert(texts: pa.Array) -> pa.Array:
    return without_formulas(pc.replace_substring_regex(texts, _CONTROLS, "\ufffd"))


def _json_lines(path: Path, schema: pa.Schema, batches: Iterable[pa.Table]) -> None:
    """Arrow puts the lines together, since `json.dumps` of each row takes ten times as long."""
    with path.open("wb") as file:
        for batch in batches:
            parts: list[str | pa.Array] = []
            for name in schema.names:
                values = _as_json(batch[name].combine_chunks())
                parts += [f'{"," if parts else "{"}"{name}":', values.fill_null("null")]
            lines = pc.binary_join_element_wise(*parts, "}\n", "")
            file.write(memoryview(lines.buffers()[2])[: pc.sum(pc.binary_length(lines)).as_py()])


def _flat(values: pa.Array) -> pa.Array:
    """Times as ISO 8601 text, and maps as JSON text."""
    if pa.types.is_timestamp(values.type):
        spaced = values.cast(pa.timestamp("us")).cast(pa.string())
        return pc.binary_join_element_wise(pc.replace_substring(spaced, " ", "T"), "Z", "")
    if not pa.types.is_map(values.type):
        return values
    if values.null_count == len(values):
        return pa.nulls(len(values), pa.string())
    maps = values.to_pylist()
    return pa.array([None if pairs is None else json.dumps(dict(pairs)) for pairs in maps])


def _as_json(values: pa.Array) -> pa.Array:
    if pa.types.is_map(values.type):
        return _flat(values)
    values = _flat(values)
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_finite(values), values, None)
    if not pa.types.is_string(values.type):
        return values.cast(pa.string())
    if pc.any(pc.match_substring_regex(values, f'["\\\\]|{_UNSAFE_IN_JSON}')).as_py():
        values = pc.replace_substring(pc.replace_substring(values, "\\", "\\\\"), '"', '\\"')
        odd = values.filter(pc.match_substring_regex(values, _UNSAFE_IN_JSON))
        for char in set(re.findall(_UNSAFE_IN_JSON, "".join(odd.to_pylist()))):
            values = pc.replace_substring(values, char, json.dumps(char)[1:-1])
    return pc.binary_join_element_wise('"', values, '"', "")
