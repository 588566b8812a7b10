"""A session's journal, what it adds up to, and its shipping to the collector."""

from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

from farm.base.errors import FeedauditError
from farm.device.session.clock import Clock
from farm.store.journal import (
    START,
    DamagedError,
    Journal,
    Mark,
    as_lines,
    from_lines,
    load_beside,
    save_beside,
    stamped,
)
from farm.store.mending import mend
from farm.store.pathway import Pathway
from farm.store.records import Happened, Record, checked, read_session

_RECORDS_A_SHIPMENT = 400


class _PartedError(FeedauditError):
    """The two copies of a journal hold different records."""


class CollectorClient(Protocol):
    """What a session asks of the collector."""

    def store(self, records: list[Record]) -> Future[int]:
        """Send records; the answer is how many of this session's the collector holds."""

    def stored(self, since: Mark) -> tuple[list[Record], Mark]:
        """The collector's records after `since`, if it has that mark, and where its own end."""


class Observer(Protocol):
    """Something whose whole state comes from the records that it has been shown."""

    def observe(self, record: Record) -> None: ...

    def snapshot(self) -> Any:
        """That state, as JSON values."""

    def load(self, snapshot: Any) -> None: ...


@dataclass
class PlainState:
    """A base for an `Observer` whose state is its fields, which all hold JSON values."""

    def snapshot(self) -> Any:
        return asdict(self)

    def load(self, snapshot: Any) -> None:
        vars(self).update(snapshot)


class SessionJournal:
    """A session's own copy of its records, which it also ships to the collector.

    The `observers` are brought up to the journal's end, and then shown each new record.
    """

    def __init__(
        self,
        path: Path,
        clock: Clock,
        collector: CollectorClient,
        observers: Mapping[str, Observer],
    ) -> None:
        self.pathway = Pathway()
        self._path, self._clock = path, clock
        self._collector, self._observers = collector, observers
        self._outbox: list[Record] = []
        self._clock_moved_s = 0.0
        self._shipment: Future[int] | None = None
        try:
            mark, state = self._open()
        except (DamagedError, _PartedError):
            # Damage near the end of either copy also makes them seem to have parted.
            lines = as_lines(collector.stored(START)[0])
            mend(path, "".join(f"{line}\n" for line in lines).encode())
            mark, state = self._open()
        if state:
            self.pathway.load(state["pathway"])
            for name, observer in observers.items():
                observer.load(state[name])
        for record in read_session(path, mark):
            self._take_in(record)
        self._acknowledged(collector.store([]).result())

    def _open(self) -> tuple[Mark, Any]:
        """Return the mark to read on from, and the snapshot's state there."""
        mark, state = load_beside(self._path)
        self._file = Journal(self._path, mark)
        try:
            # If this copy was lost or cut short, the collector's makes it whole.
            later, end = self._collector.stored(self._file.mark())
            self._file.extend(later)
        finally:
            self._file.close()
        if not end.is_in(self._path):
            raise _PartedError(
                f"{self._path}: it has parted from the run's journal of this session, as when "
                "another host has driven the account since. Move it elsewhere and keep it: the "
                "account then goes on from the run's journal, without the steps that only this "
                "one holds."
            )
        return mark, state

    @property
    def length(self) -> int:
        return self._file.length

    @property
    def session_id(self) -> str:
        return self.pathway.identity["session_id"]

    def write(self, record: Record) -> None:
        """If the host has slept or its clock has been set, that is recorded first."""
        for kind, seconds in self._clock.jumps() if self.pathway.has_begun else ():
            self._append({"type": "event", "kind": kind, "seconds": seconds})
        if record["type"] == "opened" and self._clock_moved_s:
            record["clock_moved_s"], self._clock_moved_s = self._clock_moved_s, 0.0
        self._append(record)

    def align_clock(self) -> float:
        """Return the step that the clock has followed. The next `opened` record will have it."""
        self._clock_moved_s += (moved_s := self._clock.align())
        return moved_s

    def note(self, kind: str, detail: str | None = None) -> None:
        event: Happened = {"type": "event", "kind": kind}
        self.write(event if detail is None else {**event, "detail": detail})

    def note_failure(self, call: Exception) -> None:
        self.write({"type": "error", "message": str(call)})

    def _append(self, record: Record) -> None:
        """A record that no reader would accept is our own fault, and never reaches the disk."""
        head = {"n": self.length, "type": record["type"], "time": self._clock.now()}
        lines = [stamped({**head, **record})]
        record = checked(from_lines(lines)[0])
        assert self.pathway.admits(record), record
        self._file.write_lines(lines)
        self._outbox.append(record)
        self._take_in(record)

    def sync(self) -> None:
        """Put everything written on disk. Comes before every gesture."""
        self._file.sync()

    def save_snapshot(self) -> None:
        state = {name: observer.snapshot() for name, observer in self._observers.items()}
        save_beside(self._path, self._file.mark(), state | {"pathway": self.pathway.snapshot()})

    def ship(self) -> None:
        """Send what is new without waiting, since a video is playing."""
        if self._shipment is not None:
            if not self._shipment.done():
                return
            shipment, self._shipment = self._shipment, None
            self._acknowledged(shipment.result())
        if self._outbox:
            self.sync()
            self._shipment = self._collector.store(self._outbox[:_RECORDS_A_SHIPMENT])

    def ship_all(self) -> None:
        """Return once the collector has acknowledged every record."""
        self.ship()
        while self._shipment is not None:
            self._shipment.exception()
            self.ship()

    def close(self) -> None:
        self._file.close()

    def _acknowledged(self, held: int) -> None:
        kept_from = self.length - len(self._outbox)
        if held >= kept_from:
            self._outbox = self._outbox[held - kept_from :]
            return
        # The collector lacks records that are no longer in memory.
        mark = load_beside(self._path)[0]
        mark = mark if mark.records <= held else START
        records = read_session(self._path, mark, as_written=True)
        self._outbox = list(islice(records, held - mark.records, None))

    def _take_in(self, record: Record) -> None:
        self.pathway.apply(record)
        for observer in self._observers.values():
            observer.observe(record)
