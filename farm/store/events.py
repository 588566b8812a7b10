"""What happened to a session besides its steps: screens that stopped it, gaps, and changes."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from farm.base import files
from farm.base.errors import InputError
from farm.base.inputs import limits
from farm.base.inputs.text import read_text

EVENTS_FILE = "events.json"


@dataclass(frozen=True, kw_only=True)
class Event:
    """Something that happened to a session after so many steps. docs/data.md lists the kinds."""

    session_id: str
    account: str
    arm: str
    step: int
    time: float
    kind: str
    detail: str | None = None
    seconds: float | None = None


def write_events(folder: Path, events: Iterable[Event]) -> None:
    ordered = sorted(events, key=lambda event: (event.session_id, event.time))
    files.write_text(folder / EVENTS_FILE, json.dumps([asdict(e) for e in ordered], indent=1))


def read_events(folder: Path) -> list[Event]:
    """The events of a run or an export, in order of session and time."""
    path = folder / EVENTS_FILE
    if not path.exists():
        return []
    try:
        return [Event(**event) for event in json.loads(read_text(path, limit=limits.RECORD_BYTES))]
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(
            f"{path}: damaged ({error}). `verify --rebuild` makes it again."
        ) from error
