"""What a lab's host remembers between runs, and where."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from farm.base import files
from farm.base.errors import InputError
from farm.base.inputs.text import read_text

OUR_PACKAGES = ("agents", "classifiers", "farm", "stats")

_FORMAT = 1


def state_folder() -> Path:
    """$FEEDAUDIT_STATE, or feedaudit/ in the user's state folder."""
    if chosen := os.environ.get("FEEDAUDIT_STATE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "feedaudit"


class Memo:
    """One small file of the host's, named by a digest because `key` is not safe as a path."""

    def __init__(self, folder: Path, *key: str | None) -> None:
        self._key = key
        self.path = folder / f"{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:32]}.json"

    def read(self) -> dict[str, Any]:
        if not self.path.exists():
            return {}
        try:
            stored = json.loads(read_text(self.path, limit=2**24))
            if stored["format"] > _FORMAT:
                raise InputError(f"{self.path}: written by a newer feedaudit. Upgrade this one.")
            return dict(stored["value"])
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(f"{self.path}: damaged ({error}). Delete it.") from error

    def write(self, value: dict[str, Any]) -> None:
        files.make_folder(self.path.parent)
        stored = {"format": _FORMAT, "key": self._key, "value": value}
        files.write_text(self.path, json.dumps(stored, indent=1))
