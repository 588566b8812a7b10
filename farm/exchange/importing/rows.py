"""One file's rows in our columns, whatever its kind, and an account of all that went unused."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from farm.base.errors import InputError, shorten
from farm.base.inputs import limits
from farm.base.inputs.header import fold
from farm.base.inputs.json_lines import Record, as_text, looks_like_json, objects_of, read_objects
from farm.base.inputs.missing import MISSING
from farm.base.inputs.table import from_records, read_table
from farm.base.inputs.times import time_reader
from farm.exchange.importing import local_times, mapping, zeeschuimer
from farm.exchange.importing.encodings import repairs
from farm.exchange.importing.other_columns import other_columns
from farm.exchange.importing.personal_data import read_document
from farm.exchange.importing.source_file import Rejected, SourceFile
from farm.exchange.importing.takeout import read_takeout
from farm.exchange.importing.tiktok_data import read_tiktok
from farm.store.steps import values

# Without these, a row would be counted in the wrong place, or counted when it should not be.
_PLACING = ("account", "arm", "lab", "group", "wave", "unit", "phase", "step")
_TELLING = ("kind", "is_ad", "is_live", "simulated")
_NEVER_EMPTY = ("account", "arm", "phase", "step")

_MIDNIGHT = datetime.min.time()

# An answer of the Research API has only the fields that were asked for.
_API_FIELDS = dict.fromkeys(("id", "video_description", "create_time"))


class FileRows:
    """One imported file. `cells` has our columns for all of `table`, of which only `rows` are used.

    `others` are its further columns. `notes` bear on any analysis, and `remarks` only on whoever
    imports.
    """

    def __init__(self, path: Path, options: mapping.ReadOptions) -> None:
        file = read_file(path, options.useful_headers())
        self.path, self.shape, self.table = path, file.shape, file.table
        self.unused, self.notes = file.unused, file.notes
        self.remarks: list[str] = []
        self.total = len(self.table) + sum(entry.whole_row for entry in self.unused)
        self.options = options
        self._sources = {o: options.sources(self.table, o) for o, t in options.given.items() if t}
        self.columns = self._choose()
        self.rows = self._wanted_rows()
        self.filtered = len(self.table) - len(self.rows)
        self.cells: dict[str, list[Any]] = {}
        self.dates_only = False
        self._leave_out_totals()
        self._read()
        self._require_something_to_use()
        self._place_times()
        self._repair()
        self.has_ads = file.has_ads and bool(self.cells.keys() & {"kind", "is_ad"})
        if self.shape == zeeschuimer.SHAPE:
            self.notes += zeeschuimer.other_pages(self.table, self.rows)
        # What a unit is made of may be a phone's serial, which no export is to hold.
        taken = {*self.columns.values(), *self._sources.get("unit", ())}
        self.others = other_columns(self.table, taken)

    def leave_out(self, row: int, problem: str, ours: str = "", text: str = "") -> None:
        """Note it. The caller drops the row, or the value if the row can do without."""
        place, column = self.table.place(row), self.columns.get(ours, "")
        whole_row = not ours or self._vital(ours)
        self.unused.append(Rejected(self.path, place, problem, column, text, whole_row))

    def _choose(self) -> dict[str, str]:
        """A guessed time is passed over if it is empty, or says when the posts were made."""
        given = self.options.given | {o: "+".join(own) for o, own in self._sources.items()}
        headers = set(map(fold, self.table.headers))
        known, unfit = {}, []
        if posts := next((tool for tool in mapping.POST_LISTS if tool.headers <= headers), None):
            known = {ours: theirs for ours, theirs in posts.columns.items() if theirs in headers}
            self.shape, unfit = posts.name, [posts.made_at]
            self.notes.append(
                f"A {posts.name} records posts, not a feed. Its {posts.made_at} is when a post was "
                "made, so it says nothing of when, or whether, an account was served the post."
            )
        while True:
            columns = mapping.choose(self.table, given, known, unfit)
            if "time" in given or (time := columns.get("time")) is None:
                return columns
            item_id, form = columns.get("item_id"), self.options.time_format
            if sign := mapping.sign_of_making(self.table, time, item_id, form):
                self.notes.append(
                    f"The column {time} agrees with {sign}, so it is when a post was made, and "
                    "is not used."
                )
            elif mapping.count_values(self.table, time):
                return columns
            unfit.append(time)

    def _require_something_to_use(self) -> None:
        # An author or a sound alone gives nothing to score, or to tell two posts apart by.
        useful = {"item_id", "category", *values.TEXTS, *values.SCORES} - {"author", "sound"}
        columns = (self.cells[ours] for ours in useful & self.cells.keys())
        if any(cell is not None for column in columns for cell in column):
            return
        if any(entry.problem == values.ROUNDED for entry in self.unused):
            return
        if self.rows or not self.columns.keys() & useful:
            raise InputError(
                f"{self.path}: no column seems to hold a caption, a category, a post's id or a "
                "score. Name one, like --map caption=NAME or --map category=NAME. Its columns are: "
                f"{shorten(', '.join(self.table.headers), 300)}."
            )

    def _vital(self, ours: str) -> bool:
        return ours in _PLACING + _TELLING or (ours == "time" and "step" not in self.columns)

    def _wanted_rows(self) -> list[int]:
        rows = list(range(len(self.table)))
        for column, allowed in self.options.where.items():
            mapping.require("where", self.table, column)
            texts = self.table.texts(column)
            rows = [row for row in rows if texts[row] in allowed]
        return rows

    def _leave_out_totals(self) -> None:
        """A spreadsheet's last row may sum the others, and would pass for one more account."""
        assert self.table.whole is not None
        if self.rows[-1:] != [last := len(self.table) - 1] or self.shape != "table":
            return
        first, *others = self.table.whole.columns
        named = (
            values.TOTAL.fullmatch(str(first[last])) and first.index(first[last]).as_py() == last
        )
        if named and any(column[last].as_py() in (None, "") for column in others):
            self.leave_out(self.rows.pop(), "it is a row of totals")

    def joins(self, ours: str) -> bool:
        return len(self._sources.get(ours, ())) > 1

    def _texts(self, ours: str) -> list[str]:
        if not self.joins(ours):
            return self.table.texts(self.columns[ours])
        join = cache(partial(values.joined, whole=ours in _NEVER_EMPTY + values.ALL_OR_NONE))
        return list(map(join, zip(*map(self.table.texts, self._sources[ours]), strict=True)))

    def _read(self) -> None:
        times = self.table.texts(self.columns["time"]) if "time" in self.columns else []
        readers = values.readers(self.table) | {
            "time": time_reader(times, self.options.time_format)
        }
        dropped: set[int] = set()
        for ours in list(self.columns):
            texts = self._texts(ours)
            present = {texts[row] for row in self.rows} - {""}
            meant, problems = _meanings(values.name if self.joins(ours) else readers[ours], present)
            if ours == "item_id":
                rounded = [text for text in meant if values.looks_rounded(meant[text] or "")]
                if 2 * len(rounded) > len(present):
                    problems |= dict.fromkeys(rounded, values.ROUNDED)
            if ours in _NEVER_EMPTY or (ours == "time" and self._vital(ours)):
                problems |= {text: "is empty" for text in ("", *meant) if meant.get(text) is None}
            faulty = [row for row in self.rows if texts[row] in problems]
            filled = sum(bool(texts[row]) or "" in problems for row in self.rows)
            if 2 * len(faulty) > filled and ours != "item_id":
                self._give_up(ours, faulty[0], texts[faulty[0]], problems[texts[faulty[0]]])
                continue
            for row in faulty:
                self.leave_out(row, problems[texts[row]], ours, texts[row])
            dropped.update(faulty if self._vital(ours) else ())
            self.cells[ours] = [None if text in problems else meant.get(text) for text in texts]
            if ours in values.NAMES:
                self.remarks += _doubtful_names(ours, set(filter(None, meant.values())))
        self.rows = [row for row in self.rows if row not in dropped]

    def _place_times(self) -> None:
        """In UTC. Around a change of the clocks, that takes each account's rows in their order."""
        if (times := self.cells.get("time")) is None:
            return
        timed = [row for row in self.rows if times[row]]
        self.dates_only = bool(timed) and all(times[row].time() == _MIDNIGHT for row in timed)
        if self.dates_only:
            order = "" if "step" in self.cells else " Within a day, rows keep the file's order."
            self.notes.append(f"The times are dates, with no time of day.{order}")
        elif self.options.zone is None and any(times[row].tzinfo is None for row in timed):
            self.notes.append("Times that named no zone were taken for UTC.")
        if steps := self.cells.get("step"):
            timed.sort(key=steps.__getitem__)
        accounts, rows_of = self.cells.get("account"), defaultdict(list)
        for row in timed:
            rows_of[accounts[row] if accounts else None].append(row)
        for rows in rows_of.values():
            placed, unclear = local_times.in_utc([times[r] for r in rows], self.options.zone or UTC)
            for row, time in zip(rows, placed, strict=True):
                times[row] = time
            if unclear and local_times.CLOCK_CHANGE_NOTE not in self.notes:
                self.notes.append(local_times.CLOCK_CHANGE_NOTE)

    def _give_up(self, ours: str, row: int, text: str, problem: str) -> None:
        """Most of a column cannot be read, so it may not be what it was taken for."""
        theirs = self.columns[ours]
        cause = f"{theirs} {shorten(text)!r} {problem}" if text else f"{theirs} {problem}"
        if ours in self.options.given or self._vital(ours):
            raise self.table.error(
                row,
                f"{cause}. Most of that column is like this. If it is not the {ours}, name the "
                f"right one with --map {ours}=NAME, or none with --map {ours}=",
            )
        del self.columns[ours]
        self.remarks.append(
            f"The column {theirs} is not used as the {ours}, since most of it cannot be one. On "
            f"{self.table.place(row)}, {cause}."
        )

    def _repair(self) -> None:
        columns = [self.cells[ours] for ours in values.TEXTS if ours in self.cells]
        mended = repairs(column[row] or "" for column in columns for row in self.rows)
        self.repaired = sum(any(column[row] in mended for column in columns) for row in self.rows)
        for column in columns:
            column[:] = [mended.get(text, text) for text in column]
        if lost := sum(any("\ufffd" in (c[row] or "") for c in columns) for row in self.rows):
            self.remarks.append(f"Rows whose text has lost characters beyond repair: {lost:,}.")


def _doubtful_names(ours: str, names: set[str]) -> Iterator[str]:
    first: dict[str, str] = {}
    for name in sorted(names):
        if name.casefold() in MISSING:
            yield f"CHECK: the {ours} '{name}' may mean no value, and is taken for a name."
        bare = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        other = first.setdefault(bare, name)
        if other != name and (ours == "account" or values.bare(other) != values.bare(name)):
            yield f"CHECK: '{other}' and '{name}' look alike, and are taken for two {ours}s."


def _meanings(read: values.Reader, texts: set[str]) -> tuple[dict[str, Any], dict[str, str]]:
    meant, problems = {}, {}
    for text in texts:
        try:
            meant[text] = read(text)
        except ValueError as error:
            problems[text] = str(error)
    return meant, problems


def read_file(path: Path, wanted: Sequence[str]) -> SourceFile:
    """`wanted` has every header that could be of use."""
    if (path / "manifest.json").is_file():
        raise InputError(f"{path}: this is a run or an export, which `analyze` takes as it is.")
    if (document := read_document(path)) is not None:
        history = read_tiktok(path, document) or read_takeout(path, document)
        file = history or _json(path, "entry", objects_of(document))
    elif not path.is_dir() and looks_like_json(path):
        file = _json(path, *read_objects(path))
    else:
        table = read_table(
            path, required=(), optional=wanted, everything=True, lenient=True, escaped=True
        )
        return SourceFile("table", table, [], [])
    limits.check(path, len(file.table) + len(file.unused), limits.ROWS, "rows")
    if not len(file.table):
        first = "".join(f" The first: {row.place}, {row.problem}." for row in file.unused[:1])
        raise InputError(f"{path}: this {file.shape} has no row that can be used.{first}")
    return replace(file, table=file.table.picked((), wanted, whole=True))


def _json(path: Path, unit: str, records: Iterator[tuple[int, Record | str]]) -> SourceFile:
    first, unused = list(islice(records, 20)), []
    sites = set[str]()
    collected = any(zeeschuimer.is_collected(record) for _, record in first)

    def usable() -> Iterator[tuple[int, Record]]:
        for line, record in chain(first, records):
            if collected and isinstance(record, dict):
                sites.add(zeeschuimer.site_of(record))
            for row in _rows(record, collected=collected):
                if isinstance(row, str):
                    unused.append(Rejected(path, f"{unit} {line}", row))
                else:
                    yield line, row

    table = from_records(path, unit, usable())
    if not collected:
        return SourceFile("table", table, unused, [])
    has_ads = "instagram" not in sites
    notes = [zeeschuimer.NOTE] if has_ads else [zeeschuimer.NOTE, zeeschuimer.INSTAGRAM_NOTE]
    return SourceFile(zeeschuimer.SHAPE, table, unused, notes, has_ads)


def _rows(record: Record | str, *, collected: bool) -> Iterable[Record | str]:
    """An object is one row, unless it is an answer of TikTok's Research API."""
    if isinstance(record, str):
        return [record]
    if collected:
        return [zeeschuimer.as_row(record)]
    data: Any = record.get("data", record if "cursor" in record else None)
    if isinstance(data, dict) and isinstance(data.get("videos"), list):
        return (v if isinstance(v, str) else _API_FIELDS | v for _, v in objects_of(data["videos"]))
    if isinstance(error := record.get("error"), dict) and record.keys() <= {"data", "error"}:
        return [f"an answer with no videos, whose code is '{shorten(as_text(error.get('code')))}'"]
    return [record]
