"""Scores and transcripts on disk, shared between runs."""

import contextlib
import hashlib
import json
import os
import sqlite3
import threading
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from classifiers.errors import ClassifierError

# A change to the table, or to how a result is computed, takes a new file name.
_FILE = "scores-2.sqlite"
SET_ASIDE = "set-aside"
"""The folder of notes on items that crash a model."""

# Only an erasure reads `sources`. Without an index, a batch is added to one page of it.
_TABLES = """
CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS sources (key TEXT, texts TEXT);
"""


def default_folder() -> Path:
    """$FEEDAUDIT_CACHE, or feedaudit/ in the user's cache folder."""
    if chosen := os.environ.get("FEEDAUDIT_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "feedaudit"


def key(*parts: object) -> str:
    """A digest of everything that changes a result."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


class Cache:
    """JSON values by key. One thread may read while others write, and processes may share it.

    Beside a result are the digests of the texts that it came from, so that it can be erased.
    """

    def __init__(self, folder: Path) -> None:
        self._writing = threading.Lock()
        try:
            _make_private(folder)
            self._writer = sqlite3.connect(folder / _FILE, timeout=30, check_same_thread=False)
            self._writer.execute("PRAGMA journal_mode = WAL")
            self._writer.execute("PRAGMA synchronous = NORMAL")
            self._writer.executescript(_TABLES)
            self._reader = sqlite3.connect(folder / _FILE, timeout=30, check_same_thread=False)
        except (OSError, sqlite3.Error) as error:
            raise ClassifierError(
                f"{folder / _FILE}: the score cache cannot be opened ({error}). Delete it, or "
                "set FEEDAUDIT_CACHE to another folder."
            ) from error

    def get(self, key: str) -> Any:
        """The result, or None. What a damaged cache has lost is worked out again."""
        with contextlib.suppress(sqlite3.DatabaseError, ValueError, TypeError):
            for (value,) in self._reader.execute(
                "SELECT value FROM results WHERE key = ?", (key,)
            ).fetchall():
                return json.loads(value)
        return None

    def put(self, results: Mapping[str, Any], sources: Mapping[str, Iterable[str]] = {}) -> None:
        tables = {
            "results": {key: json.dumps(result) for key, result in results.items()},
            "sources": {key: " ".join(map(_digest, sources.get(key, ()))) for key in results},
        }
        # A cache that is full or busy costs time later; it must not cost these results.
        with self._writing, contextlib.suppress(sqlite3.DatabaseError), self._writer:
            for table, rows in tables.items():
                # With `executemany`, this thread would wait for Python's lock after each row.
                self._writer.execute(
                    f"INSERT OR REPLACE INTO {table} SELECT key, value FROM json_each(?)",
                    (json.dumps(rows),),
                )

    def close(self) -> None:
        with self._writing:
            self._reader.close()
            self._writer.close()


def erase_from_cache(
    folder: Path, texts: Collection[str], names_them: Callable[[str], bool], *, agreed: bool
) -> int:
    """Count the results that are these texts, come from them, or hold words that `names_them`.

    If `agreed`, no byte of those stays in the files. Scores of unknown texts go as well.
    """
    path, digests, keys = folder / _FILE, set(map(_digest, texts)), set()
    if not path.exists():
        return 0
    try:
        with contextlib.closing(sqlite3.connect(path, timeout=30)) as database:
            # A preview must not add the table.
            known = database.execute("SELECT 1 FROM sqlite_master WHERE name = 'sources'")
            join = "LEFT JOIN sources USING (key)" if known.fetchall() else ", (SELECT NULL texts)"
            for key, value, sources in database.execute(
                f"SELECT key, value, texts FROM results {join}"
            ):
                if value.startswith('"'):
                    words = json.loads(value)
                    if words in texts or names_them(words):
                        keys.add(key)
                elif sources is None or digests.intersection(sources.split()):
                    keys.add(key)
            if agreed:
                database.executescript(_TABLES)
                with database:
                    for table in ("results", "sources"):
                        database.execute(
                            f"DELETE FROM {table} WHERE key IN (SELECT value FROM json_each(?))",
                            (json.dumps(list(keys)),),
                        )
                # Deleted rows stay in free pages, and in the log, until both are written anew.
                database.execute("VACUUM")
                if database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    raise sqlite3.OperationalError("another process keeps reading it")
    except (sqlite3.Error, ValueError, TypeError, AttributeError) as error:
        raise ClassifierError(
            f"{path}: the score cache cannot be cleared ({error}). Try again, or delete the "
            f"folder {folder}."
        ) from error
    for note in (folder / SET_ASIDE).glob("*.json") if agreed else ():
        note.unlink()
    return len(keys)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]


def _make_private(folder: Path) -> None:
    """SQLite gives its other files the permissions of the first."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    (folder / _FILE).touch(0o600)
    own = [*folder.glob("scores-*.sqlite*"), *folder.glob(SET_ASIDE)]
    # A folder that also holds other things, such as /tmp, is not ours to close.
    for path in [*own, folder] if set(folder.iterdir()) <= set(own) else own:
        with contextlib.suppress(PermissionError, FileNotFoundError):
            path.chmod(0o700 if path.is_dir() else 0o600)
