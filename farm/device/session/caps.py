"""Daily caps on what one account does."""

from dataclasses import astuple, dataclass
from typing import Any

from farm.base.host import Memo
from farm.config.campaign import Campaign
from farm.store.records import Record

ENGAGEMENTS = ("like", "bookmark", "repost", "not_interested")

DAY_S = 24 * 3600


@dataclass
class Use:
    """One stretch with the app in front. All of it counts until a day after its `end`."""

    end: float
    items: int = 0
    engagements: int = 0
    seconds: float = 0.0


def most_use(campaign: Campaign, steps: int, start: float) -> Use:
    seconds = steps * campaign.watch_s
    return Use(start + seconds, steps, steps * campaign.most_taps, seconds)


def earliest_room(campaign: Campaign, uses: list[Use], steps: int) -> float:
    """When the last 24 hours first leave room for the most that these steps could use."""
    caps, total = campaign.caps, most_use(campaign, steps, 0)
    for use in sorted(uses, key=lambda use: use.end, reverse=True):
        total.items += use.items
        total.engagements += use.engagements
        total.seconds += use.seconds
        if (
            total.items > caps.items
            or total.engagements > caps.engagements
            or total.seconds > caps.minutes * 60
        ):
            return use.end + DAY_S
    return 0.0


class Allowance:
    """What an account may still do today.

    Room for a whole block is found before it starts, so no arm is ever cut short in one. A real
    account's `memo` holds what each run used of it, so that a new run gets no new caps.
    """

    def __init__(self, campaign: Campaign, memo: Memo | None, run: str) -> None:
        self._campaign, self._memo, self._run = campaign, memo, run
        self._uses: list[Use] = []
        self._in_front = False
        stored = memo.read() if memo else {}
        self._others = {r: [Use(*use) for use in uses] for r, uses in stored.items() if r != run}

    def observe(self, record: Record) -> None:
        now = record["time"]
        if record["type"] == "opened":
            self._uses = [*_recent(self._uses, now), Use(now)]
            self._in_front = True
        if self._in_front:
            use = self._uses[-1]
            use.seconds, use.end = use.seconds + max(now - use.end, 0), now
            use.items += record["type"] == "seen"
            use.engagements += record["type"] == "tap" and record["action"] in ENGAGEMENTS
            self._in_front = record["type"] != "parked"

    def snapshot(self) -> Any:
        return {"uses": [astuple(use) for use in self._uses], "in_front": self._in_front}

    def load(self, snapshot: Any) -> None:
        self._uses, self._in_front = [Use(*use) for use in snapshot["uses"]], snapshot["in_front"]

    def room_at(self, steps: int) -> float:
        others = [use for uses in self._others.values() for use in uses]
        return earliest_room(self._campaign, self._uses + others, steps)

    def remember(self, now: float, *, about_to_take: int = 0) -> None:
        """Steps are booked in full beforehand, in case this process does not live to settle up."""
        if self._memo is not None:
            booked = [most_use(self._campaign, about_to_take, now)] if about_to_take else []
            runs = self._others | {self._run: self._uses + booked}
            recent = {run: [*map(astuple, _recent(uses, now))] for run, uses in runs.items()}
            self._memo.write({run: uses for run, uses in recent.items() if uses})


def used_lately(memo: Memo, now: float) -> bool:
    """Whether any run has used the account of this `Allowance` memo within a day."""
    return any(_recent([Use(*use) for use in uses], now) for uses in memo.read().values())


def _recent(uses: list[Use], now: float) -> list[Use]:
    return [use for use in uses if use.end + DAY_S > now]
