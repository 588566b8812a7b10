"""A session's journal, what it adds up to, and its shipping to the collector."""

from collections.abc import Mapping
from concurrent.futures import Future
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

from farm.data.journal import START, Journal, Mark, Record, read_records
from farm.data.pathway import Pathway
from farm.data.snapshot import load_beside, save_beside
from farm.errors import FeedauditError
from farm.session.clock import Clock

_RECORDS_A_SHIPMENT = 400


class CollectorClient(Protocol):
    """The way to the collector."""

    def store(self, records: list[Record]) -> Future[int]:
        """Send records; the answer is how many of this session's the collector holds."""

    def stored(self, since: Mark) -> tuple[list[Record], Mark]:
        """The collector's records after `since`, if it has that mark, and where its own end."""


class Reader(Protocol):
    """Something whose whole state comes from the records that it has been shown."""

    def observe(self, record: Record) -> None: ...

    def snapshot(self) -> Any:
        """That state, as JSON values."""

    def load(self, snapshot: Any) -> None: ...


class SessionJournal:
    """The `readers` are brought up to the journal's end, and then shown each new record."""

    def __init__(
        self, path: Path, clock: Clock, courier: CollectorClient, readers: Mapping[str, Reader]
    ) -> None:
        self.pathway = Pathway()
        self._path, self._clock, self._courier, self._readers = path, clock, courier, readers
        self._outbox: list[Record] = []
        self._shipment: Future[int] | None = None
        mark, state = load_beside(path)
        self._journal = Journal(path, mark)
        # If this copy was lost or cut short, the collector's makes it whole.
        later, end = courier.stored(self._journal.mark())
        self._journal.extend(later)
        if not end.is_in(path):
            self._journal.close()
            raise FeedauditError(
                f"{path}: it has parted from the run's journal of this session, as when another "
                "host has driven the account since. Move it elsewhere and keep it: the account "
                "then goes on from the run's journal, without the steps that only this one holds."
            )
        if state:
            self.pathway.load(state["pathway"])
            for name, reader in readers.items():
                reader.load(state[name])
        for record in read_records(path, mark):
            self._take_in(record)
        self._acknowledged(courier.store([]).result())

    @property
    def length(self) -> int:
        return self._journal.length

    def write(self, type: str, **fields: Any) -> None:
        record = self._journal.append({"type": type, "time": self._clock.now()} | fields)
        self._outbox.append(record)
        self._take_in(record)

    def sync(self) -> None:
        """Put everything written on disk. Comes before every gesture."""
        self._journal.sync()

    def save_snapshot(self) -> None:
        state = {name: reader.snapshot() for name, reader in self._readers.items()}
        save_beside(self._path, self._journal.mark(), state | {"pathway": self.pathway.snapshot()})

    def ship(self) -> None:
        """Send what is new without waiting, since a video is playing."""
        if self._shipment is not None:
            if not self._shipment.done():
                return
            shipment, self._shipment = self._shipment, None
            self._acknowledged(shipment.result())
        if self._outbox:
            self.sync()
            self._shipment = self._courier.store(self._outbox[:_RECORDS_A_SHIPMENT])

    def ship_all(self) -> None:
        """Return once the collector has acknowledged every record."""
        self.ship()
        while self._shipment is not None:
            self._shipment.exception()
            self.ship()

    def close(self) -> None:
        self._journal.close()

    def _acknowledged(self, held: int) -> None:
        kept_from = self.length - len(self._outbox)
        if held >= kept_from:
            self._outbox = self._outbox[held - kept_from :]
            return
        # The collector lacks records that are no longer in memory.
        mark = load_beside(self._path)[0]
        mark = mark if mark.records <= held else START
        self._outbox = list(islice(read_records(self._path, mark), held - mark.records, None))

    def _take_in(self, record: Record) -> None:
        self.pathway.apply(record)
        for reader in self._readers.values():
            reader.observe(record)
