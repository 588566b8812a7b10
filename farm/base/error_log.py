"""The log that keeps the tracebacks of unexpected errors, from every process of a run.

An error is expected if its message tells the user all that they need. Any other is a fault in
this program or in a library, and its traceback is the only way to find that fault.
"""

import logging
import os
import socket
import threading
import traceback
from concurrent.futures import Future
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from farm.base import files
from farm.base.errors import FeedauditError, shorten
from farm.base.host import state_folder
from farm.base.redaction import redacted

FILE_NAME = "errors.log"

_run: Path | None = None
_written: set[tuple[Path, str]] = set()


def log_to(run: Path | None) -> None:
    """Use this run's folder, whenever it exists. Until then, use the host's state folder."""
    global _run
    _run = run and run.absolute()


def is_run(folder: Path) -> bool:
    """Whether a session has written here. Nothing else gets a log, least of all an export."""
    return os.path.isdir(folder / "journals") or os.path.isdir(folder / "spool")  # noqa: PTH112


def explain(error: BaseException) -> str:
    """The error's message. For an unexpected error, one line that says where its traceback is."""
    if _expected(error):
        return redacted(str(error))
    summary = shorten(redacted(f"{type(error).__name__}: {error}").rstrip(".: "), 200)
    if log := record(error):
        return f"unexpected {summary}. Its traceback is in {log}."
    return f"unexpected {summary}. Its traceback could not be written to {FILE_NAME}."


def record(error: BaseException | None) -> Path | None:
    """Log an unexpected error, once in each process. Return the log, if it holds the error."""
    if error is None or _expected(error):
        return None
    text = redacted("".join(traceback.format_exception(error)))
    now = datetime.now(UTC).isoformat(timespec="seconds")
    entry = f"{now}, process {os.getpid()} on {socket.gethostname()}\n{text}\n"
    for folder in [_run, state_folder()] if _run and is_run(_run) else [state_folder()]:
        log = folder / FILE_NAME
        with suppress(OSError):
            if (log, text) not in _written:
                files.make_folder(folder)
                # One write in append mode, so that the entries of two processes never mix.
                with files.open_private(log, "ab") as file:
                    file.write(entry.encode(errors="backslashreplace"))
                _written.add((log, text))
            return log
    return None


def record_failure(call: Future[Any]) -> None:
    """A callback for a future whose result nobody reads."""
    if not call.cancelled():
        record(call.exception())


def start(run: Path | None) -> None:
    """`log_to`, for a process of ours: also log what its threads and tasks would only print."""
    log_to(run)
    threading.excepthook = lambda thread: record(thread.exc_value)
    for name in ("asyncio", "concurrent.futures"):
        logging.getLogger(name).addFilter(_record_logged)


def _record_logged(entry: logging.LogRecord) -> bool:
    return not (entry.exc_info and record(entry.exc_info[1]))


def _expected(error: BaseException) -> bool:
    # Imported here, so that `--help` does not wait for it.
    from classifiers import ClassifierError

    return isinstance(error, FeedauditError | ClassifierError | OSError)
