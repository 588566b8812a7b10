"""Deriving the Parquet and the events from a run's journals, and sealing them at its end."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pyarrow as pa

from farm.base.errors import FeedauditError
from farm.base.inputs.parquet_files import parquet_metadata
from farm.store.columns import fold_rows
from farm.store.events import write_events
from farm.store.folder import RunFolder
from farm.store.manifest import Manifest, read_run
from farm.store.mending import mend_both
from farm.store.migrate_folders import check_copies_agree
from farm.store.orders import LOG_FILE, order_events
from farm.store.parts import as_table, compact, count_rows, list_parts, replace_steps
from farm.store.pathway import Pathway
from farm.store.records import read_session
from farm.store.seal import Reason, changed_files, check_sources, close_seal, read_seal
from farm.store.staged import Change, staged_change

_ROWS_A_TABLE = 2_000


def rebuild_run(run: Path) -> None:
    """A journal that is damaged, lost or cut short is first made whole from its other copy."""
    folder = RunFolder(run)
    read_run(run)
    with folder.lock():
        manifest = read_run(run)
        for assignment in manifest.sessions:
            check_copies_agree(folder, assignment.session_id)
            mend_both(folder, assignment.session_id)
        readable = 0
        for part in list_parts(folder):
            with suppress(pa.ArrowException, OSError):
                readable += parquet_metadata(part).num_rows
        check_sources(folder, manifest)
        with staged_change(run) as change:
            rebuild(change, manifest, "rebuilt", at_least=min(readable, manifest.steps or readable))


def finish_run(folder: RunFolder, manifest: Manifest) -> None:
    """Store a finished run's manifest, and seal it. Steps that no seal covers are derived again."""
    for assignment in manifest.sessions:
        mend_both(folder, assignment.session_id)
    check_sources(folder, manifest.model_copy(update={"state": "unfinished"}))
    if (seal := read_seal(folder)) is None or changed_files(folder, seal):
        with staged_change(folder.path) as change:
            rebuild(change, manifest, "finished", at_least=min(count_rows(folder), manifest.steps))
        return
    # The parts are as good without it, so a full disk need not spoil the run's end.
    with suppress(OSError):
        compact(folder)
    with staged_change(folder.path) as change:
        close_seal(change, manifest, "finished")


def rebuild(change: Change, manifest: Manifest, reason: Reason, *, at_least: int = 0) -> Manifest:
    """From the journals and orders as the change has them. The caller holds the run's lock.

    It also brings the manifest and the seal up to date.
    """
    folder = RunFolder(change.folder)
    pathways = {assignment.session_id: Pathway() for assignment in manifest.sessions}

    def tables() -> Iterator[pa.Table]:
        for session_id, pathway in pathways.items():
            rows = fold_rows(pathway, read_session(change.current(folder.journal(session_id))))
            while some := list(islice(rows, _ROWS_A_TABLE)):
                yield as_table(some)
        if (rows_due := sum(pathway.progress().rows for pathway in pathways.values())) < at_least:
            raise FeedauditError(
                f"{folder.path}: its journals give {rows_due:,} steps, and its Parquet holds "
                f"{at_least:,}, so it is left as it is. Restore the journals from a backup, or "
                "move steps/ aside to do without the rest."
            )

    replace_steps(change, tables())
    events = [event for pathway in pathways.values() for event in pathway.events]
    orders = order_events(change.current(folder.path / LOG_FILE).parent, manifest)
    write_events(change.draft, [*events, *orders])
    manifest = manifest.updated({name: pathway.progress() for name, pathway in pathways.items()})
    return close_seal(change, manifest, reason)
