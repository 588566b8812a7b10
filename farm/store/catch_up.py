"""Bringing a stopped run's Parquet up to its journals, without its actors."""

from itertools import islice
from pathlib import Path

from farm.store.collector import Collector
from farm.store.folder import RunFolder
from farm.store.journal import as_lines
from farm.store.manifest import read_run
from farm.store.records import read_session

_RECORDS_AT_ONCE = 10_000


def catch_up(run: Path) -> tuple[int, int]:
    """Return how many steps are in the Parquet, and how many more wait for their scores.

    A run's process does this as it ends. But it may be killed, lose Ray, or run out of time.
    """
    folder = RunFolder(run)
    with folder.lock(), folder.collector_lock():
        names = [assignment.session_id for assignment in read_run(run).sessions]
        collector = Collector(folder, names)
        for name in names:
            # A spool that has parted from the journal is left for `resume` to explain.
            if (end := collector.end_of(name)).is_in(folder.spool(name)):
                unsent = read_session(folder.spool(name), end, as_written=True)
                while records := list(islice(unsent, _RECORDS_AT_ONCE)):
                    collector.store(name, as_lines(records))
        collector.flush()
    progress = collector.progress().values()
    return sum(own.rows for own in progress), sum(own.steps - own.rows for own in progress)
