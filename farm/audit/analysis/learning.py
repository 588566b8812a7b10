"""What each arm's agents had learned by their last checkpoint. Only a run holds journals."""

import json
import mmap
import re
from pathlib import Path
from statistics import fmean
from typing import Any

from farm.base.errors import FeedauditError
from farm.store.folder import RunFolder
from farm.store.steps.dataset import Dataset

_CELL = re.compile(r"(\d+|-),(\d+|-)")


class Learning:
    """What one arm's agents had learned.

    `signals` and `held` have an entry for each agent of the policy `qlearning`. `values` is the
    mean over `autolike` agents of each action's value, by topic and sentiment in tenths.
    """

    def __init__(self, dataset: Dataset, arm: str) -> None:
        sessions = dataset.manifest.sessions if dataset.manifest else []
        journals = (RunFolder(dataset.path).journal(s.session_id) for s in sessions if s.arm == arm)
        states = list(filter(None, map(_last_checkpoint, journals)))
        self.held = [str(state["held"]) for state in states if "held" in state]
        self.signals: dict[str, list[float]] = {}
        values: dict[tuple[int, int], dict[str, list[float]]] = {}
        for state in states:
            for signal, chance in _mapping(state, "signals").items():
                if isinstance(chance, float | int):
                    self.signals.setdefault(signal, []).append(chance)
            for name, actions in _mapping(state, "values").items():
                if (cell := _CELL.fullmatch(name)) and isinstance(actions, dict):
                    tenths = int(cell[1].replace("-", "0")), int(cell[2].replace("-", "0"))
                    for action, value in actions.items():
                        values.setdefault(tenths, {}).setdefault(action, []).append(value)
        self.values = {cell: {a: fmean(v) for a, v in own.items()} for cell, own in values.items()}


def _mapping(state: dict[str, Any], key: str) -> dict[str, Any]:
    """A user's own policy may keep anything under these keys."""
    value = state.get(key)
    return value if isinstance(value, dict) else {}


def _last_checkpoint(journal: Path) -> dict[str, Any] | None:
    """Sought from the end, since a long journal takes seconds to parse."""
    if not journal.is_file() or not journal.stat().st_size:
        return None
    with journal.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        at = data.rfind(b'"type":"checkpoint"', 0, data.rfind(b"\n") + 1)
        if at < 0:
            return None
        line = data[data.rfind(b"\n", 0, at) + 1 : data.find(b"\n", at)]
    try:
        return dict(json.loads(line)["policy"])
    except (ValueError, LookupError, TypeError) as error:
        raise FeedauditError(
            f"{journal}: its last checkpoint is damaged. `feedaudit verify` names the line."
        ) from error
