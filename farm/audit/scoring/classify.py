"""`classify`: reading tables and media files that no run collected, and writing their scores."""

import csv
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from classifiers import MediaError
from classifiers.embeddings import is_packed
from classifiers.local import LocalPool, in_order
from classifiers.senses import PICTURE, SENSES, SPEECH, Capture, Post
from farm.audit.scoring.models import ask_all, local_pool
from farm.base.errors import InputError
from farm.base.inputs import limits
from farm.base.inputs.header import fold
from farm.base.inputs.missing import MISSING
from farm.base.inputs.parquet_files import arrow_file
from farm.base.inputs.table import Table, read_table
from farm.base.inputs.workbook import inert
from farm.base.progress import Display, progress
from farm.config.classifier import Classifier
from farm.config.digest import fingerprinted
from farm.store.outputs import OutputFile

MAX_CHARACTERS = 100_000
"""More than is said in an hour."""

_MEDIA = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".3gp"),
    *(".m4a", ".mp3", ".aac", ".wav", ".flac", ".ogg", ".oga", ".opus", ".aif", ".aiff"),
)
_PICTURES = (".jpg", ".jpeg", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".avif")
_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_NUMBER = re.compile(r"[+-]?[\d.,]+([eE][+-]?\d+)?")

_FILES_AHEAD = 128

Columns = dict[str, list[Any]]


@dataclass(frozen=True, kw_only=True)
class Selection:
    """What to take from the inputs. `columns` hold the text, and without any it is `caption`.

    The `senses` read each media file, and a row's file in `picture_column`. A table of steps has
    their readings already. Speech is always read from media, and from a table only by `columns`.
    """

    columns: Sequence[str] = ()
    picture_column: str | None = None
    senses: Sequence[str] = ()

    @property
    def looks(self) -> bool:
        return any(SENSES[sense].captures == "frame" for sense in self.senses)


@dataclass
class Entry:
    """One row of the result. `readings` has what each sense made of its `files`."""

    text: str | None = None
    sound: str | None = None
    error: str | None = None
    files: dict[Capture, Path] = field(default_factory=dict)
    readings: dict[str, str] = field(default_factory=dict)

    @property
    def post(self) -> Post:
        """A row that failed has no score, which might pass for one from all its senses."""
        return Post(None) if self.error else Post(self.text, self.sound, self.readings)


def read_inputs(paths: Sequence[Path], selection: Selection) -> tuple[pa.Table, list[Entry]]:
    """The rows of tables, media files and folders: their own columns, and what to score."""
    tables, entries = [], []
    for path in paths:
        if media := _media_files(path, _MEDIA + _PICTURES if selection.looks else _MEDIA):
            table, own = pa.table({"file": list(map(_name, media))}), []
            for file in media:
                own.append(Entry(files={"frame": file} if selection.looks else {}))
                if file.suffix.lower() in _MEDIA:
                    own[-1].files["sound"] = file
        else:
            table, own = _read_rows(path, selection, named=len(paths) > 1)
        tables.append(table)
        entries += own
    try:
        return pa.concat_tables(tables, promote_options="permissive"), entries
    except pa.ArrowException:
        # A column holds numbers in one file and text in another.
        return pa.concat_tables(map(_as_text, tables), promote_options="default"), entries


def _name(path: Path) -> str:
    return os.fsencode(path).decode(errors="replace")


def _media_files(path: Path, suffixes: Sequence[str]) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder.")
    if not path.is_dir():
        if path.suffix.lower() in set(_PICTURES) - set(suffixes):
            raise InputError(f"{path}: this is a picture. Add --pictures to read it.")
        return [path] if path.suffix.lower() in suffixes else []
    inside = [
        file
        for file in sorted(path.rglob("*"))
        if (file.is_file() or not file.exists())
        and not any(part.startswith((".", "__MACOSX")) for part in file.relative_to(path).parts)
    ]
    media = [file for file in inside if file.suffix.lower() in suffixes]
    if not media and not any(file.suffix == ".parquet" for file in inside):
        raise InputError(
            f"{path}: the folder holds no media ({', '.join(suffixes)}) or Parquet. Pictures are "
            "read only with --pictures."
        )
    return media


def _read_rows(path: Path, selection: Selection, *, named: bool) -> tuple[pa.Table, list[Entry]]:
    columns = [fold(name) for name in selection.columns or ["caption"]]
    pictures = [fold(selection.picture_column)] if selection.picture_column else []
    stored = {s: SENSES[s].column for s in selection.senses if s != SPEECH.name and not pictures}
    required = [*(columns if selection.columns or not pictures else ()), *pictures]
    optional = [*columns, "sound", *stored.values()]
    # One enormous cell must fail alone, where the reader would refuse the file.
    usual = csv.field_size_limit(limits.LINE_BYTES)
    try:
        table = read_table(
            path, required=required, optional=optional, everything=True, lenient=True
        )
        columns = [column for column in columns if column in table]
        cells = zip(*(_texts(table, column) for column in columns), strict=True)
        texts = [" ".join(filter(None, row)) for row in cells] or [""] * len(table)
        damaged = any("\ufffd" in text for text in texts) and not _decodes(path, columns)
    finally:
        csv.field_size_limit(usual)
    entries = []
    for row, (text, sound) in enumerate(zip(texts, table.texts("sound"), strict=True)):
        if damaged and "\ufffd" in text:
            entries.append(Entry(error=f"{table.place(row)} is not valid text"))
        elif len(text) > MAX_CHARACTERS:
            entries.append(Entry(error=f"{table.place(row)} has over {MAX_CHARACTERS} characters"))
        else:
            entries.append(Entry(text, sound or None))
    for column in pictures:
        for entry, name in zip(entries, table.texts(column), strict=True):
            if name.casefold() not in MISSING:
                entry.files["frame"] = _beside_table(path, name)
    _add_stored(table, entries, stored)
    assert table.whole is not None
    whole = _beside(table.whole, ["file"] if named else [])
    if named:
        whole = whole.add_column(0, "file", pa.array([_name(path)] * len(whole)))
    return whole, entries


def _beside_table(table: Path, name: str) -> Path:
    folder = table if table.is_dir() else table.parent
    # A table made on Windows parts its folders with backslashes.
    return folder / (name if os.path.lexists(folder / name) else name.replace("\\", "/"))


def _add_stored(table: Table, entries: list[Entry], columns: dict[str, str]) -> None:
    """Take in the readings that a run stored. `columns` is by sense."""
    for sense, column in columns.items():
        for row, (entry, cell) in enumerate(zip(entries, table.texts(column), strict=True)):
            if cell and sense == PICTURE.name and not is_packed(cell):
                entry.error = f"{table.place(row)} has a damaged {column}"
            elif cell:
                entry.readings[sense] = cell


def _is_bytes(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type))


def _texts(table: Table, column: str) -> list[str]:
    if not _is_bytes(values := table.columns[column]):
        return table.texts(column)
    return [(value or b"").decode(errors="replace").strip() for value in values.to_pylist()]


def _decodes(path: Path, columns: Sequence[str]) -> bool:
    """Whether the file's replacement characters were its own, and not put there by reading it."""
    try:
        return not any(map(_is_bytes, read_table(path, required=columns).columns.columns))
    except InputError:
        return False


def _as_text(table: pa.Table) -> pa.Table:
    columns = [[v if v is None else str(v) for v in column.to_pylist()] for column in table.columns]
    return pa.table([pa.array(column, pa.string()) for column in columns], table.column_names)


def _beside(table: pa.Table, new: Sequence[str]) -> pa.Table:
    """Rename the columns that would clash with `new` ones, or with each other."""
    taken, names = {fold(name) for name in new}, []
    for name in table.column_names:
        while fold(name) in taken:
            name = f"input_{name}"
        taken.add(fold(name))
        names.append(name)
    return table.rename_columns(names)


def write_result(out: Path, inputs: pa.Table, added: dict[str, pa.Array]) -> None:
    table = _beside(inputs, list(added))
    for name, column in added.items():
        table = table.append_column(name, column)
    if out.suffix.lower() == ".parquet":
        with arrow_file(out, "wb") as stored:
            pq.write_table(table.replace_schema_metadata(), stored)
        return
    with out.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=_SEPARATORS[out.suffix.lower()])
        writer.writerow(map(_cell, table.column_names))
        for batch in table.to_batches(2**14):
            columns = (map(_cell, column.to_pylist()) for column in batch.columns)
            writer.writerows(zip(*columns, strict=True))


def _cell(value: Any) -> Any:
    """Text is left as it is, unless a spreadsheet would run it."""
    if not isinstance(value, str) or _NUMBER.fullmatch(value):
        return value
    safe = inert(value)
    return safe if safe.count("'") > value.count("'") else value


class ClassifySummary:
    """What `classify` did, as its --json gives it. `passing` counts each score's rows over 0.5."""

    def __init__(
        self, out: Path, entries: list[Entry], added: Columns, pool: LocalPool, by: Classifier
    ) -> None:
        scored, failed = (sum(map(bool, added[name])) for name in ("scored_by", "error"))
        self.out, self.rows = str(out), len(entries)
        self.scored, self.empty, self.failed = scored, len(entries) - scored - failed, failed
        self.pictures = sum(bool(entry.post.picture) for entry in entries)
        self.passing = {
            name: sum(score is not None and score > 0.5 for score in added[name])
            for name in pool.recipe.dimensions
        }
        self.languages = dict(Counter(filter(None, added["language"])).most_common())
        self.warning, self.device = by.language_warning(added["language"]), pool.device
        used = pool.checkpoints.items()
        self.models = {role: {"name": own.name, "revision": own.revision} for role, own in used}
        self.recipe = fingerprinted(pool.recipe.model_dump(mode="json"))


def classify_files(
    paths: Sequence[Path],
    out: OutputFile,
    *,
    selection: Selection,
    topic: str | None,
    classifier: Classifier,
) -> ClassifySummary:
    """Each batch goes to the cache, so a second call takes up where an interrupted one stopped."""
    columns, entries = read_inputs(paths, selection)
    senses = [
        name
        for name, sense in SENSES.items()
        if name in (SPEECH.name, *selection.senses)
        and any(sense.captures in entry.files or name in entry.readings for entry in entries)
    ]
    with progress() as display, local_pool(classifier, topic, display, senses=senses) as pool:
        read_media(pool, entries, senses, display)
        scores = ask_all(pool.score, [entry.post for entry in entries], display)
    numbers = {"topic": [s.topic for s in scores], "sentiment": [s.sentiment for s in scores]}
    for name in classifier.dimensions:
        numbers[name] = [s.dimensions[name] if s.dimensions else None for s in scores]
    worded = [SENSES[name] for name in senses if name != PICTURE.name]
    texts = {sense.column: [e.readings.get(sense.name) for e in entries] for sense in worded}
    notes = {
        "language": [s.language for s in scores],
        "scored_by": [s.scored_by for s in scores],
        "error": [entry.error for entry in entries],
    }
    added: Columns = {**texts, **numbers, **notes}
    kinds = dict.fromkeys(added, pa.string()) | dict.fromkeys(numbers, pa.float64())
    with out.writing() as draft:
        write_result(draft, columns, {n: pa.array(added[n], kind) for n, kind in kinds.items()})
    return ClassifySummary(out.path, entries, added, pool, classifier)


def read_media(
    pool: LocalPool, entries: Sequence[Entry], senses: Sequence[str], display: Display
) -> None:
    """Give each entry what these senses make of its files, or its error."""
    for sense in senses:
        owned = [(entry, entry.files.get(SENSES[sense].captures)) for entry in entries]
        waiting = [(entry, file) for entry, file in owned if file and not entry.error]
        display.stage(f"Reading {sense.replace('_', ' ')} from {len(waiting):,} files")
        calls = in_order(partial(pool.read, sense), [f for _, f in waiting], ahead=_FILES_AHEAD)
        for done, ((entry, _), call) in enumerate(zip(waiting, calls, strict=True), 1):
            try:
                entry.readings[sense] = call.result()
            except MediaError as error:
                entry.error = str(error)
            display.items("Files", done, len(waiting))
