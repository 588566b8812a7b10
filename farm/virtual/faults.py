"""What can go wrong with a virtual phone. Each has been seen or reported on a real one."""

from dataclasses import dataclass
from typing import Literal

FaultKind = Literal[
    # The call is applied, and then its answer goes wrong.
    "error", "dead_object", "drop", "cut", "reset", "trickle", "offline", "crash",
    # The call is not applied, or not at once.
    "ignore", "denied", "not_connected", "server_dies", "stall", "slow", "empty",
]  # fmt: skip


@dataclass(frozen=True)
class Fault:
    """A failure of `times` calls of one uiautomator `method`, once `after` have gone well.

    docs/virtual-lab.md describes each kind. `amount` is the seconds of `slow`, and the operations
    that `offline` lasts for.
    """

    method: str
    kind: FaultKind
    times: int = 1
    after: int = 0
    amount: float = 1


@dataclass
class Condition:
    """How a phone stands, until someone changes it.

    A `dead` phone is listed as ready and never answers. `other_automation` is a program that
    holds Android's one automation slot: a uiautomator2 server that `answers`, or a `silent` one.
    `nesting` adds levels to the app's views. `picture_in_picture` says that Android allows it.
    """

    link: Literal["device", "offline", "unauthorized", "missing", "dead"] = "device"
    other_automation: Literal["answers", "silent"] | None = None
    battery_percent: int = 80
    battery_celsius: float = 29.0
    app_version: str | None = "1.0-virtual"
    auto_rotate: bool = False
    on_its_side: bool = False
    nesting: int = 0
    picture_in_picture: bool = False
