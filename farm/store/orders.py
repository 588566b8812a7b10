"""What people have told a run to do: the orders in force, and a log of all that were given.

A run's process keeps reading the first. A logged order becomes an event of each account reached.
"""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from farm.base import files
from farm.base.errors import shorten
from farm.base.inputs import limits
from farm.base.inputs.text import read_bytes
from farm.base.inputs.versioned import FORMAT, read_versioned
from farm.store.events import Event
from farm.store.manifest import Manifest, read_manifest
from farm.store.staged import Change, complete_changes, staged_change

_ORDERS_FILE = "orders.json"
LOG_FILE = "order-log.jsonl"

OrderKind = Literal["pause", "resume", "try_again", "stop", "give_up"]
Source = Literal["command", "console"]

_DONE = {
    "pause": "paused {}",
    "resume": "resumed {}",
    "try_again": "tried {} again",
    "stop": "stopped {}",
    "give_up": "gave {} up",
}


class Orders(BaseModel):
    """The orders in force, by session id. Each rise in `retries` asks for another try at once.

    `given_at` is when an order last named each session. The run was last told to stop at
    `stopped_at`.
    """

    format: int = FORMAT
    all_paused: bool = False
    paused: set[str] = set()
    withdrawn: set[str] = set()
    retries: dict[str, int] = {}
    given_at: dict[str, float] = {}
    stopped_at: float = 0.0
    stopped_by: str | None = None

    def idles(self, session_id: str) -> bool:
        return self.all_paused or session_id in self.paused or session_id in self.withdrawn


def read_orders(run: Path) -> Orders:
    if not (run / _ORDERS_FILE).exists():
        return Orders()
    what = "a run's orders, so delete it and give them again"
    return read_versioned(Orders, run / _ORDERS_FILE, what=what)


class Reached(BaseModel):
    """A session that an order reached, and the number of steps that it had last reported."""

    account: str
    step: int


class Order(BaseModel):
    """One order, with the `sessions` that it reached by their ids.

    The name of whoever it was given `by` stays out of its events, which are exported.
    """

    format: int = FORMAT
    time: float
    kind: OrderKind
    source: Source
    by: str | None = None
    whole_run: bool
    sessions: dict[str, Reached]

    @property
    def detail(self) -> str:
        scope = "the whole run" if self.whole_run else "this account"
        return f"for {scope}, from {'the console' if self.source == 'console' else 'a command'}"

    @property
    def words(self) -> str:
        """When, who and what."""
        accounts = shorten(", ".join(own.account for own in self.sessions.values()), 100)
        when = time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(self.time))
        what = _DONE[self.kind].format("the run" if self.whole_run else accounts)
        place = "in the console" if self.source == "console" else "by a command"
        return f"{when}: {self.by or 'someone'} {what}, {place}."


def read_order_log(run: Path) -> list[Order]:
    """A damaged line is passed over: it must never keep a person from stopping the phones."""
    orders = []
    for line in _logged(run / LOG_FILE):
        with suppress(ValidationError):
            orders.append(Order.model_validate_json(line))
    return orders


def _logged(file: Path) -> list[bytes]:
    return read_bytes(file, limit=limits.RECORD_BYTES).splitlines() if file.exists() else []


@contextmanager
def changing_orders(run: Path) -> Iterator[tuple[Orders, list[Order]]]:
    """The orders in force, to change, and a list for those to log. Both are stored together."""
    with files.take_lock(run / ".orders.lock", f"{run}: another order is being given.", wait_s=60):
        complete_changes(run, copied=True)
        before, orders, given = read_orders(run), read_orders(run), list[Order]()
        yield orders, given
        if orders != before or given:
            with staged_change(run) as change:
                if orders != before:
                    change.write(run / _ORDERS_FILE, orders.model_dump_json(indent=1).encode())
                add_orders(change, given)


def add_orders(change: Change, orders: Iterable[Order]) -> None:
    """Those that the log has already are not added again."""
    file = change.current(change.folder / LOG_FILE)
    known = read_order_log(file.parent)
    if lines := [order.model_dump_json().encode() for order in orders if order not in known]:
        earlier = _logged(file)
        change.write(change.folder / LOG_FILE, b"\n".join([*earlier, *lines, b""]))


def order_events(run: Path, manifest: Manifest | None = None) -> list[Event]:
    """The log names no arm, so each comes from the run's manifest."""
    if not (log := read_order_log(run)):
        return []
    arms = {one.session_id: one.arm for one in (manifest or read_manifest(run)).sessions}
    return [
        Event(
            **dict(own),
            session_id=name,
            arm=arms[name],
            time=order.time,
            kind=order.kind,
            detail=order.detail,
        )
        for order in log
        for name, own in order.sessions.items()
        if name in arms
    ]
