"""A virtual phone's own record of every gesture: the truth that a run is checked against."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from farm.base.errors import FeedauditError
from farm.store.journal import Journal, load_beside, read_records, save_beside
from farm.virtual.app import App, Effect

_RECORDS_A_SNAPSHOT = 200


@dataclass
class Impression:
    """One showing of a post. `dwell_s` is None unless it was swiped or tapped away.

    A search's result has its `query`. The tap that opens it is not among its `taps`, but a tap on
    any other part of the page of results is among those of the item before.
    """

    item_id: str
    kind: str
    category: str
    mood: str
    query: str | None = None
    taps: list[str] = field(default_factory=list)
    dwell_s: float | None = None


def _path(folder: Path, serial: str) -> Path:
    return folder / f"{serial}.jsonl"


class Ledger:
    """A phone's record of gestures. It passes each to the app, and to disk before the reply."""

    def __init__(self, folder: Path, serial: str, app: App) -> None:
        self._app = app
        path = self._path = _path(folder, serial)
        self._unwritten: list[dict[str, Any]] = []
        mark, state = load_beside(path)
        if state:
            app.load(state)
        for record in read_records(path, mark):
            effect = app.apply(record["gesture"], record["arguments"], record["time"])
            if effect.get("shows") != record.get("shows"):
                raise FeedauditError(
                    f"{path}, line {record['n'] + 1}: this version's virtual platform would have "
                    "served another item, so it cannot continue the run. Use the versions named "
                    "in the manifest."
                )
        self._journal = Journal(path, mark)

    def apply(self, gesture: str, *arguments: Any, time: float) -> Effect:
        effect = self._app.apply(gesture, list(arguments), time)
        self._unwritten.append(
            {"time": self._app.time, "gesture": gesture, "arguments": arguments} | effect
        )
        # The run's full disk is not the phone's: it must still answer, and above all park.
        with suppress(OSError):
            self._write()
            if self._journal.length % _RECORDS_A_SNAPSHOT == 0:
                save_beside(self._path, self._journal.mark(), self._app.snapshot())
        return effect

    def close(self) -> None:
        with suppress(OSError):
            self._write()
        self._journal.close()

    def _write(self) -> None:
        while self._unwritten:
            self._journal.append(self._unwritten[0])
            del self._unwritten[0]
        self._journal.sync()


def read_impressions(folder: Path, serial: str) -> list[Impression]:
    """What a phone of the lab stored in `folder` was shown, in order, and what was done to it."""
    impressions: list[Impression] = []
    for record in read_records(_path(folder, serial)):
        effect = record.get("effect")
        if effect in ("refresh", "switch"):
            # Up to here the app was only on its way to the session's feed.
            if all(shown.dwell_s is None for shown in impressions):
                impressions.clear()
        elif effect == "set_aside":
            # The feed's item is shown again after the search, and is a step only then.
            impressions.pop()
        elif effect and not impressions:
            raise FeedauditError(f"{_path(folder, serial)}: '{effect}' was tapped before any item.")
        elif effect:
            impressions[-1].taps.append(effect)
        if "dwell_s" in record:
            impressions[-1].dwell_s = record["dwell_s"]
        if "shows" in record:
            impressions.append(Impression(**record["shows"]))
    return impressions
