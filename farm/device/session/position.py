"""Where a session had got to, by its journal."""

from dataclasses import dataclass

from farm.device.session.journal import PlainState
from farm.store.records import Block, Record

_AT_THE_SCREEN = ("opened", "seen", "intent", "tap", "swipe", "left")


@dataclass
class Position(PlainState):
    """Where a session has got to in its blocks and on its screen.

    `block` is the latest begun. The app may still be in front unless `watched_until` is None.
    It is `blind` if an item may have come up, or played, while nobody was looking. An item that
    has come up and is no step yet has played for `played_s`, and has the fingerprint `upcoming`
    if it was read.
    """

    block: Block | None = None
    watched_until: float | None = None
    blind: bool = False
    last_time: float | None = None
    upcoming: str | None = None
    played_s: float = 0.0
    playing_since: float | None = None

    def observe(self, record: Record) -> None:
        now = self.last_time = record["time"]
        if record["type"] in _AT_THE_SCREEN:
            self.watched_until = now
        match record["type"]:
            case "block":
                self.block = record
            case "opened":
                self.playing_since = now
            case "parked":
                if self.playing_since is not None:
                    self.played_s += now - self.playing_since
                self.watched_until = self.playing_since = None
                self.blind |= record["blind"]
            case "seen" | "swipe":
                self.blind, self.upcoming, self.played_s = False, None, 0.0
                self.playing_since = now if record["type"] == "swipe" else None
            case "left" if "next" in record:
                self.upcoming = record["next"]["fingerprint"]
                self.playing_since = record["next"]["shown"]

    def played_before(self, fingerprint: str) -> float | None:
        """For how long the item that the app has opened on had played. None if that is unknown."""
        if self.blind or (self.upcoming is None and self.played_s):
            return None
        return self.played_s if fingerprint == self.upcoming else 0.0
