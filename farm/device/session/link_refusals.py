"""Counting the links that the platform refuses, and the rule by which a lab stops copying them.

A copy may count as a share, so it is made in every arm or in none. The lab's accounts all
decide from the same news, as a block begins.
"""

from dataclasses import dataclass

from farm.config.items import HIDDEN, LINKS_STOPPED, is_refusal
from farm.device.session.journal import PlainState
from farm.store.records import News, Record

IN_A_ROW = 5
"""A lab stops once half of its accounts have had this many refusals in a row."""

_KEY = "accounts refused, in all, and stopped"


@dataclass
class LinkRefusals(PlainState):
    """One account's refused links, and whether it has stopped copying them."""

    count: int = 0
    in_a_row: int = 0
    stopped: bool = False
    told_to_stop: bool = False

    @property
    def must_stop(self) -> bool:
        """The lab has stopped, and this account's journal does not say so yet."""
        return self.told_to_stop and not self.stopped

    def report(self) -> News:
        return {_KEY: [int(self.in_a_row >= IN_A_ROW), 1, int(self.stopped)]}

    def observe(self, record: Record) -> None:
        if record["type"] == "scored":
            error = record.get("readings", {}).get("media_error")
            if is_refusal(error):
                self.count += 1
                self.in_a_row += 1
            elif record.get("item_id") or error == HIDDEN:
                self.in_a_row = 0
        elif record["type"] == "block" and _KEY in record["news"]:
            refused, accounts, stopped = record["news"][_KEY]
            self.told_to_stop = stopped > 0 or 2 * refused >= accounts
        elif record["type"] == "event" and record["kind"] == LINKS_STOPPED:
            self.stopped = True
