"""Stores the records that sessions ship, and derives the Parquet from them."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import cast

import pyarrow as pa

from farm.base import files
from farm.store.columns import Row, fold_rows
from farm.store.events import Event, write_events
from farm.store.folder import RunFolder
from farm.store.journal import (
    START,
    DamagedError,
    Journal,
    Mark,
    from_lines,
    read_snapshot,
    write_snapshot,
)
from farm.store.manifest import read_manifest
from farm.store.mending import cut_at_damage, mend, read_copy
from farm.store.migrate import upgrade_record
from farm.store.migrate_folders import upgrade_parts
from farm.store.orders import order_events
from farm.store.parts import add_part, as_table, list_parts, read_steps, replace_steps
from farm.store.pathway import Pathway, Progress
from farm.store.records import Record, read_session
from farm.store.seal import seal_change, sealed_change
from farm.store.staged import complete_changes, staged_change

# Rows wait as Python objects, then as Arrow tables, then go into a part of their own accord.
_ROWS_A_TABLE = 2_000
_TABLES_A_PART = 25


class Collector:
    """A run's store of records and rows. Each is kept once, however often it arrives.

    It keeps no journal open, so that a thousand sessions need no more descriptors than one.
    """

    def __init__(self, folder: RunFolder, session_ids: Iterable[str]) -> None:
        self._folder = folder
        self._journals: dict[str, Journal] = {}
        self._pathways = {session_id: Pathway() for session_id in session_ids}
        self._rows: list[Row] = []
        self._tables: list[pa.Table] = []
        self._events: list[Event] | None = None
        complete_changes(folder.path, copied=True)
        upgrade_parts(folder)
        if not list_parts(folder):
            with staged_change(folder.path) as change:
                # An empty part gives readers the schema from the first moment.
                replace_steps(change, [])
                seal_change(change)
        parts = list_parts(folder)
        self._parts, self._next_part = len(parts), int(parts[-1].stem.removeprefix("part-")) + 1
        covered, marks = self._load_snapshot(parts)
        written = read_steps(folder, ["session_id", "step"], parts[covered:])
        self._written = set(zip(*(column.to_pylist() for column in written.columns), strict=True))
        for session_id in self._pathways:
            path, mark = folder.journal(session_id), marks.get(session_id, START)
            try:
                self._journals[session_id] = Journal(path, mark)
            except DamagedError:
                self._mend_at_start(session_id)
                self._journals[session_id] = Journal(path, mark)
            self._journals[session_id].close()
            self._fold(session_id, read_session(path, mark))

    def store(self, session_id: str, lines: list[str]) -> int:
        """Return how many of the session's records it now holds. `sync` puts them on disk.

        They come as lines, since encoding is work that the sessions can share and this cannot.
        """
        journal, records = self._journals[session_id], from_lines(lines)
        if records and records[0]["n"] <= journal.length <= records[-1]["n"]:
            known = journal.length - records[0]["n"]
            try:
                journal.write_lines(lines[known:])
            finally:
                journal.release()
            self._fold(session_id, (cast(Record, upgrade_record(r)) for r in records[known:]))
            if len(self._tables) >= _TABLES_A_PART:
                self.flush()
        return journal.length

    def store_evidence(self, session_id: str, evidence: Mapping[str, bytes]) -> None:
        """Files from another host, before the records that name them. As `sync`, it may overlap."""
        for name, content in evidence.items():
            file = self._folder.evidence(session_id, 0, "").with_name(Path(name).name)
            files.make_folder(file.parent)
            files.write_bytes(file, content)

    def sync(self, session_id: str) -> None:
        """Unlike most methods, this may run beside any call."""
        self._journals[session_id].sync()

    def stored(self, session_id: str, since: Mark) -> tuple[list[Record], Mark]:
        """The session's records after `since`, if its journal has that mark, and where it ends."""
        path, journal = self._folder.journal(session_id), self._journals[session_id]
        # A session asks for all of them when it has met damage, which may be in this copy.
        if since == START:
            spool = read_copy(self._folder.spool(session_id))
            if mend(path, spool, records=journal.length):
                journal = self._journals[session_id] = Journal(path)
                journal.close()
        later = list(read_session(path, since, as_written=True)) if since.is_in(path) else []
        return later, journal.mark()

    def end_of(self, session_id: str) -> Mark:
        return self._journals[session_id].mark()

    def flush(self) -> None:
        """Write the finished rows as a new part, which then never changes."""
        events = [event for pathway in self._pathways.values() for event in pathway.events]
        events += order_events(self._folder.path)
        has_rows = bool(self._rows or self._tables)
        if not has_rows and events == self._events:
            return
        with sealed_change(self._folder) as change:
            if events != self._events:
                write_events(change.draft, events)
            if has_rows:
                for journal in self._journals.values():
                    journal.sync()
                add_part(change, self._next_part, [*self._tables, as_table(self._rows)])
        self._events = events
        if has_rows:
            self._rows, self._tables = [], []
            self._parts, self._next_part = self._parts + 1, self._next_part + 1
            # Rows whose records have yet to come again would be forgotten by a snapshot.
            if not self._written:
                self._save_snapshot()

    def progress(self) -> dict[str, Progress]:
        return {session_id: pathway.progress() for session_id, pathway in self._pathways.items()}

    def _mend_at_start(self, session_id: str) -> None:
        path, spool = self._folder.journal(session_id), self._folder.spool(session_id)
        try:
            mend(path, read_copy(spool))
        except DamagedError:
            if spool.exists() or not read_manifest(self._folder.path).cluster:
                raise
            cut_at_damage(path)

    def _fold(self, session_id: str, records: Iterable[Record]) -> None:
        for row in fold_rows(self._pathways[session_id], records):
            if (session_id, row["step"]) in self._written:
                self._written.remove((session_id, row["step"]))
                continue
            self._rows.append(row)
            if len(self._rows) == _ROWS_A_TABLE:
                self._rows, self._tables = [], [*self._tables, as_table(self._rows)]

    def _save_snapshot(self) -> None:
        sessions = {
            session_id: {"mark": self._journals[session_id].mark(), "pathway": pathway.snapshot()}
            for session_id, pathway in self._pathways.items()
        }
        state = {"parts": self._parts, "next": self._next_part, "sessions": sessions}
        write_snapshot(self._folder.collector_snapshot, state)

    def _load_snapshot(self, parts: list[Path]) -> tuple[int, dict[str, Mark]]:
        """How many parts it covers, and the marks up to which they hold every row."""
        state = read_snapshot(self._folder.collector_snapshot)
        if not state or state["sessions"].keys() != self._pathways.keys():
            return 0, {}
        marks = {session_id: Mark(*one["mark"]) for session_id, one in state["sessions"].items()}
        covered = sum(int(part.stem.removeprefix("part-")) < state["next"] for part in parts)
        in_place = (mark.is_in(self._folder.journal(name)) for name, mark in marks.items())
        if covered != state["parts"] or not all(in_place):
            self._folder.collector_snapshot.unlink()
            return 0, {}
        for session_id, one in state["sessions"].items():
            self._pathways[session_id].load(one["pathway"])
        return covered, marks
