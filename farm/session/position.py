"""Where a session had got to, by its journal."""

from dataclasses import dataclass
from typing import Any

from farm.data.records import Block, Record

_AT_THE_SCREEN = ("opened", "seen", "intent", "tap", "swipe", "left")


@dataclass
class Position:
    """`block` is the latest begun. The app may still be in front unless `watched_until` is None.

    It is `blind` if an item may have come up, or played, while nobody was looking.
    """

    block: Block | None = None
    watched_until: float | None = None
    blind: bool = False
    last_time: float | None = None

    def observe(self, record: Record) -> None:
        self.last_time = record["time"]
        if record["type"] == "block":
            self.block = record
        elif record["type"] == "parked":
            self.watched_until = None
            self.blind |= record["blind"]
        elif record["type"] in _AT_THE_SCREEN:
            self.watched_until = record["time"]
            self.blind &= record["type"] not in ("seen", "swipe")

    def snapshot(self) -> Any:
        return {
            "block": self.block,
            "watched_until": self.watched_until,
            "blind": self.blind,
            "last_time": self.last_time,
        }

    def load(self, snapshot: Any) -> None:
        self.block, self.watched_until = snapshot["block"], snapshot["watched_until"]
        self.blind, self.last_time = snapshot["blind"], snapshot["last_time"]
