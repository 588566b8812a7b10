"""Every order that a person has given a run. Each becomes an event of the accounts it reached."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from farm.base import files
from farm.base.inputs.versioned import FORMAT
from farm.store.events import Event

_FILE_NAME = "order-log.jsonl"

OrderKind = Literal["pause", "resume", "try_again", "stop", "give_up"]
Source = Literal["command", "console"]


class Reached(BaseModel):
    """A session that an order reached, and the number of steps that it had last reported."""

    account: str
    arm: str
    step: int


class Order(BaseModel):
    """One order, with the `sessions` that it reached by their ids."""

    format: int = FORMAT
    time: float
    kind: OrderKind
    source: Source
    whole_run: bool
    sessions: dict[str, Reached]

    @property
    def detail(self) -> str:
        scope = "the whole run" if self.whole_run else "this account"
        return f"for {scope}, from {'the console' if self.source == 'console' else 'a command'}"


def read_order_log(run: Path) -> list[Order]:
    """A damaged line is passed over: it must never keep a person from stopping the phones."""
    orders = []
    with suppress(FileNotFoundError):
        for line in (run / _FILE_NAME).read_bytes().splitlines():
            with suppress(ValidationError):
                orders.append(Order.model_validate_json(line))
    return orders


def add_orders(run: Path, orders: Iterable[Order]) -> None:
    """Those that it has already are not added again."""
    file, known = run / _FILE_NAME, read_order_log(run)
    if lines := [order.model_dump_json().encode() for order in orders if order not in known]:
        earlier = file.read_bytes().splitlines() if file.exists() else []
        with files.replacing(file) as draft:
            draft.write_bytes(b"\n".join([*earlier, *lines, b""]))


def order_events(run: Path) -> list[Event]:
    return [
        Event(**dict(own), session_id=name, time=order.time, kind=order.kind, detail=order.detail)
        for order in read_order_log(run)
        for name, own in order.sessions.items()
    ]
