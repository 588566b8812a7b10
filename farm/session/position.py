"""Where a session had got to, by its journal."""

from dataclasses import asdict, dataclass
from typing import Any

from farm.data.journal import Record

_AT_THE_SCREEN = ("opened", "seen", "intent", "tap", "swipe", "left")


@dataclass
class Position:
    """`block` is the latest begun. The app may still be in front unless `watched_until` is None.

    It is `blind` if an item may have come up, or played, while nobody was looking.
    """

    block: Record | None = None
    watched_until: float | None = None
    blind: bool = False
    last_time: float | None = None

    def observe(self, record: Record) -> None:
        kind, self.last_time = record["type"], record["time"]
        if kind == "block":
            self.block = record
        elif kind == "parked":
            self.watched_until = None
            self.blind |= record["blind"]
        elif kind in _AT_THE_SCREEN:
            self.watched_until = record["time"]
            self.blind &= kind not in ("seen", "swipe")

    def snapshot(self) -> Any:
        return asdict(self)

    def load(self, snapshot: Any) -> None:
        vars(self).update(snapshot)
