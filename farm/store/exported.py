"""An export's tables in any format: written, and read back with the very same values."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.json as arrow_json

from farm.base.errors import InputError
from farm.base.inputs import limits
from farm.base.inputs.formulas import escaped, unescaped
from farm.base.inputs.parquet_files import arrow_file, read_files
from farm.base.inputs.table import Table
from farm.store.columns import STEPS
from farm.store.events import Event
from farm.store.manifest import Exported, Format, Manifest
from farm.store.parts import in_groups, write_parquet

CHECKSUMS = "SHA256SUMS"

_TEXT, _TIME = pa.string(), pa.timestamp("us", "UTC")
_BLOCK_BYTES = 2**23
# CSV cannot escape these: NUL ends the text for many readers, and ESC steers a terminal.
_CONTROLS = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\x{80}-\x{84}\x{86}-\x{9f}]"
# Python's splitlines, and some editors, end a line at the last three.
_UNSAFE_IN_JSON = "[\\x00-\\x1f\x85\u2028\u2029]"


def _schema(*columns: pa.Field | tuple[str, pa.DataType, str]) -> pa.Schema:
    fields = [
        pa.field(c[0], c[1], metadata={"description": c[2]}) if isinstance(c, tuple) else c
        for c in columns
    ]
    return pa.schema(fields, metadata=STEPS.metadata)


TABLES = {
    "steps": STEPS,
    "sessions": _schema(
        *map(STEPS.field, ("session_id", "account", "arm", "lab", "group", "wave", "unit")),
        ("attributes", pa.map_(_TEXT, _TEXT), "The account's attributes in the inventory."),
        ("steps", pa.int64(), "Its rows in this export's steps. 0 if it never began."),
        ("first_time", _TIME, "The time of the earliest of those."),
        ("last_time", _TIME, "The time of the latest of those."),
        ("withdrawn", pa.bool_(), "Whether a person gave the account up."),
        ("app_versions", _TEXT, "The app's versions, in the order used, joined by `+`."),
    ),
    "events": _schema(
        *map(STEPS.field, ("session_id", "account", "arm")),
        ("step", pa.int64(), "How many steps the session had done before it."),
        ("time", _TIME, "When it began. Virtual time in a virtual lab."),
        ("kind", _TEXT, "What happened, such as `challenge`, `gap` or `app_changed`."),
        ("detail", _TEXT, "More about it. Null where that could name a phone or its owner."),
        ("seconds", pa.float64(), "How long it lasted, if it lasts and has ended."),
    ),
}


def table_files(exported: Exported) -> list[str]:
    return [f"{name}.{exported.format}" for name in TABLES]


def read_exported(
    folder: Path,
    manifest: Manifest,
    columns: Sequence[str],
    *,
    table: str = "steps",
    repeated: Collection[str] = (),
) -> Table:
    """`repeated` names columns with few distinct texts, which are then held in less memory."""
    form = (manifest.exported or Exported()).format
    path = folder / f"{table}.{form}"
    if not path.is_file():
        raise InputError(f"{path}: this file of the export is missing.")
    schema = pa.schema([TABLES[table].field(name) for name in columns])
    few = [field.name for field in schema if field.name in repeated and field.type == _TEXT]
    try:
        if form == "parquet":
            return Table(path, read_files([path], schema, few))
        batches = []
        for batch in (_read_csv if form == "csv" else _read_json_lines)(path, schema):
            arrays = {name: batch[name] for name in columns}
            batches.append(pa.table(arrays | {n: arrays[n].dictionary_encode() for n in few}))
    except (pa.ArrowException, OSError, ValueError, AttributeError) as error:
        raise _damaged(path, error) from error
    return Table(path, pa.concat_tables(batches) if batches else schema.empty_table())


def exported_events(folder: Path, manifest: Manifest) -> list[Event]:
    rows = read_exported(folder, manifest, TABLES["events"].names, table="events").columns
    if rows["time"].null_count:
        raise _damaged(folder, "an event has no time")
    return [Event(**row | {"time": row["time"].timestamp()}) for row in rows.to_pylist()]


def _damaged(path: Path, cause: object) -> InputError:
    return InputError(
        f"{path}: it has changed since it was exported, and cannot be read ({cause}). Get a fresh "
        "copy. To analyse edited steps, name their file, not the folder."
    )


def _maps(objects: Iterable[dict[str, object] | None], kind: pa.DataType) -> pa.Array:
    """Arrow reads no map from text, so Python does."""
    return pa.array([None if pairs is None else list(pairs.items()) for pairs in objects], kind)


def _read_csv(path: Path, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    def column(cells: pa.Array, field: pa.Field) -> pa.Array:
        if pa.types.is_map(field.type):
            texts = unescaped(cells).to_pylist()
            return _maps((json.loads(text or "null") for text in texts), field.type)
        return unescaped(cells) if field.type == _TEXT else cells

    for batch in arrow_csv.open_csv(
        arrow_file(path),
        arrow_csv.ReadOptions(block_size=_BLOCK_BYTES),
        arrow_csv.ParseOptions(newlines_in_values=True),
        arrow_csv.ConvertOptions(
            column_types={f.name: _TEXT if pa.types.is_map(f.type) else f.type for f in schema},
            include_columns=schema.names,
            include_missing_columns=True,
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    ):
        yield pa.record_batch(list(map(column, batch.columns, schema)), schema=schema)


def _read_json_lines(path: Path, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    maps = [field for field in schema if pa.types.is_map(field.type)]
    plain = pa.schema([field for field in schema if field not in maps])
    options = arrow_json.ParseOptions(explicit_schema=plain, unexpected_field_behavior="ignore")
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES) + file.readline(limits.LINE_BYTES):
            whole = arrow_json.ReadOptions(block_size=len(block))
            table = arrow_json.read_json(pa.BufferReader(block), whole, options)
            for field in maps:
                objects = (json.loads(line).get(field.name) for line in block.splitlines())
                table = table.append_column(field, _maps(objects, field.type))
            yield from table.to_batches()


def write_table(path: Path, form: Format, schema: pa.Schema, batches: Iterable[pa.Table]) -> None:
    if form == "parquet":
        write_parquet(path, in_groups(batches, schema), schema)
    else:
        (_write_csv if form == "csv" else _write_json_lines)(path, schema, batches)


def _write_csv(path: Path, schema: pa.Schema, batches: Iterable[pa.Table]) -> None:
    def flat(table: pa.Table) -> pa.Table:
        columns = [_flat(column.combine_chunks()) for column in table.columns]
        cells = [_inert(c) if pa.types.is_string(c.type) else c for c in columns]
        return pa.table(cells, names=schema.names)

    header = flat(schema.empty_table()).schema
    with arrow_file(path, "wb") as file, arrow_csv.CSVWriter(file, header) as writer:
        for batch in batches:
            writer.write_table(flat(batch))


def _inert(texts: pa.Array) -> pa.Array:
    return escaped(pc.replace_substring_regex(texts, _CONTROLS, "\ufffd"))


def _write_json_lines(path: Path, schema: pa.Schema, batches: Iterable[pa.Table]) -> None:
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
