"""A run's rack as the pages and the metrics show it. All that could tell an arm ends here.

Within a block, an account that watches is slower than one that skips. So a blind rack tells
neither which phones have ended their block, nor their exact steps or the time of the last one.
"""

import math
import shutil
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.responses import Response

from farm.base.errors import FeedauditError
from farm.base.terminal import duration
from farm.config.campaign import BLOCK_STEPS
from farm.fleet.run.control import overview
from farm.store.manifest import FILE_NAME, Manifest
from farm.store.orders import Orders, read_orders
from farm.store.status import LAB_NEEDS_A_PERSON, wait_words
from farm.ui.console import advice
from farm.ui.console.pages import ShownRun, Visit

Phone = dict[str, Any]
"""An entry of the overview's `phones`."""

STATES = {
    "needs_person": ("!", "Needs a person"),
    "resting": ("◔", "Resting"),
    "pausing": ("‖", "Pausing"),
    "paused": ("‖", "Paused"),
    "working": ("►", "Working"),
    "parked": ("◦", "Parked"),
    "waiting": ("◦", "Waits for its turn"),
    "not_running": ("■", "Not running"),
    "withdrawn": ("×", "Given up"),
    "finished": ("✓", "Finished"),
}
"""Each state's sign and words."""

_OVER = ("finished", "withdrawn")
_NO_PARKING_NOTE = (None, "unparked", "stalled", "skip_only")
_IN_STEP = ("working", "parked", "pausing", "paused", "not_running")

_RUN_STATES = ("running", "paused", "interrupted", "unresponsive", "unreadable", "finished")
_GAUGES = {
    "run_state": "1 for the state that the run is in.",
    "run_healthy": "1 if the run is finished, or is reporting and needs nobody.",
    "pool_waiting": "Requests that wait for the model pool.",
    "late_steps": "Steps whose scores came too late to act on.",
    "disk_free_bytes": "Free space on the run's disk.",
    "lab_steps": "Steps that the lab's accounts have taken.",
    "lab_seconds_left": "Time left at the pace so far, without waits for caps and hours.",
    "lab_waiting": "1 while the lab is parked, with the reason.",
    "lab_phones": "The lab's phones in each state.",
    "phone_needs_person": "1 while the phone needs a person, with the cause.",
    "phone_battery_percent": "The battery's charge at the start of the phone's last block.",
    "phone_battery_celsius": "The battery's temperature at the same time.",
}

_Sample = tuple[str, dict[str, str], float | None]


class Tile:
    """One account on its phone. `done` is at most its steps, and `screen` is a path in the run.

    It is blind if it has a `bound`: the earliest last step of the phones in its state.
    """

    def __init__(
        self, phone: Phone, manifest: Manifest, actions: list[str], bound: float | None
    ) -> None:
        now, planned, blind = time.time(), manifest.campaign.steps, bound is not None
        state, cause, steps, last = (phone[k] for k in ("shown", "cause", "steps", "last_step_at"))
        self.state, self.cause, self.actions = state, cause, actions
        self.session_id, self.serial, self.lab = phone["session_id"], phone["serial"], phone["lab"]
        self.account, self.handle = phone["account"], phone["handle"]
        self.group, self.wave = phone["group"], phone["wave"]
        self.percent, self.celsius = phone["battery_percent"], phone["battery_celsius"]
        self.arm = None if blind else phone["arm"]

        self.done, self.progress = steps, f"{steps:,} of {planned:,} steps"
        self.last_step = f"{duration(now - last)} ago" if last and state not in _OVER else ""
        if blind and state == "finished":
            # An account may finish early because it has reached its goal.
            self.done, self.progress = planned, "No steps left"
        elif blind and steps:
            self.done = done = (steps - 1) // BLOCK_STEPS * BLOCK_STEPS
            self.progress = f"Step {done + 1:,}–{min(done + BLOCK_STEPS, planned):,} of {planned:,}"
        if bound and last and state in _IN_STEP:
            self.last_step = f"< {_at_most(now - bound)} ago"

        self.advice = todo = advice.PHONES.get(cause, advice.OTHER) if cause else None
        self.unparked = phone["unparked"] and cause not in _NO_PARKING_NOTE
        self.reason = phone["reason"] if todo and (todo.quoted or not blind) else None
        # A virtual lab's holds are timed by its own clock.
        timed = todo and phone["since"] and manifest.lab(self.lab).real_time
        self.held_for = duration(now - phone["since"]) if timed else None
        self.screen = next((f for f in phone["files"] if todo and f.endswith(".jpg")), None)


class LabRack:
    """One lab. `tiles` has each phone's present account, with those that need a person first."""

    def __init__(
        self, manifest: Manifest, phones: list[Phone], tiles: list[Tile], status: dict[str, Any]
    ) -> None:
        present: dict[str, Tile] = {}
        for tile in sorted(tiles, key=lambda tile: tile.wave):
            if tile.serial not in present or present[tile.serial].state in _OVER:
                present[tile.serial] = tile
        self.tiles = sorted(present.values(), key=lambda t: (t.state != "needs_person", t.serial))
        self.name, self.steps = tiles[0].lab, sum(phone["steps"] for phone in phones)
        self.seconds_left = _seconds_left(phones, manifest.campaign.steps)
        hours = manifest.lab(self.name).active_hours()
        self.hours, self.waiting = hours.upcoming(time.time()), ""
        self.alerts_missing: str | None = status.get("alerts_missing")
        self.waits_for: str | None = status.get("waits_for")
        if self.waits_for:
            why = wait_words(self.waits_for, status["until"] and hours.local(status["until"]))
            self.waiting = f"The lab {why} {advice.TELL}" if self.hindered else f"The lab {why}"

    @property
    def counts(self) -> dict[str, int]:
        counts = Counter(tile.state for tile in self.tiles)
        return {state: counts[state] for state in STATES if counts[state]}

    @property
    def hindered(self) -> bool:
        return self.waits_for in LAB_NEEDS_A_PERSON


@dataclass(frozen=True, kw_only=True)
class Rack:
    """A run's labs. Its `state` is that of `status`, or `unreadable`, with a `problem`."""

    run: ShownRun
    state: str
    problem: str = ""
    manifest: Manifest | None = None
    healthy: bool = False
    labs: list[LabRack] = field(default_factory=list)
    accounts: dict[str, Tile] = field(default_factory=dict)
    waiting: int | None = None
    late: int = 0
    free_bytes: int = 0
    actions: list[str] = field(default_factory=list)

    @property
    def in_need(self) -> list[Tile]:
        return [tile for lab in self.labs for tile in lab.tiles if tile.state == "needs_person"]

    @property
    def seconds_left(self) -> float | None:
        return max((lab.seconds_left for lab in self.labs if lab.seconds_left), default=None)


def read_rack(run: ShownRun) -> Rack:
    """It is read at most once a second, however many pages are open."""
    try:
        moment = None if run.finished else int(time.time())
        stamp = (moment, run.stamp(FILE_NAME, "orders.json"), run.starting, run.stopping)
        return run.cached("rack", stamp, lambda: _rack(run))
    except (FeedauditError, OSError) as error:
        return Rack(run=run, state="unreadable", problem=str(error))


def _rack(run: ShownRun) -> Rack:
    manifest, blind = run.manifest, run.blind
    if manifest.kind != "run":
        state = "finished" if run.finished else "interrupted"
        return Rack(run=run, state=state, manifest=manifest, healthy=True)
    status, orders = overview(run.path, manifest), read_orders(run.path)
    plan = {assignment.session_id: assignment for assignment in manifest.sessions}
    members = defaultdict(list)
    for phone in status["phones"]:
        waits_for = status["labs"].get(phone["lab"], {}).get("waits_for")
        cause = _cause(phone, status["state"])
        state = _state(phone, cause, orders, waits_for)
        planned = plan[phone["session_id"]]
        own = {"cause": cause, "shown": state, "group": planned.group, "handle": planned.handle}
        members[phone["lab"]].append(phone | own)
    labs, accounts = [], dict[str, Tile]()
    for name, phones in members.items():
        bounds, tiles = dict[str, float](), []
        for phone in phones if blind else ():
            state, last = phone["shown"], phone["last_step_at"] or math.inf
            bounds[state] = min(bounds.get(state, last), last)
        for phone in phones:
            actions = _phone_actions(phone, status["state"], orders)
            tiles.append(Tile(phone, manifest, actions, bounds.get(phone["shown"])))
        accounts |= {tile.session_id: tile for tile in tiles}
        labs.append(LabRack(manifest, phones, tiles, status["labs"].get(name, {})))
    labs.sort(key=lambda lab: not (lab.hindered or "needs_person" in lab.counts))
    actions = _run_actions(status["state"], manifest, orders, accounts)
    return Rack(
        run=run,
        state=status["state"],
        problem=advice.RUNS.get(status["state"], ""),
        manifest=manifest,
        healthy=status["healthy"],
        labs=labs,
        accounts=accounts,
        waiting=status["pool"]["waiting"],
        late=status["pool"]["late"],
        free_bytes=shutil.disk_usage(run.path).free,
        actions=[] if run.starting or run.stopping else actions,
    )


def _cause(phone: Phone, run_state: str) -> str | None:
    if phone["state"] in _OVER:
        return None
    if phone["unparked"] and phone["state"] != "running" and not phone["cause"]:
        return "unparked"
    if phone["state"] == "stalled" or (phone["state"] == "stopped" and run_state != "interrupted"):
        return str(phone["state"])
    return phone["cause"] or ("skip_only" if phone["skip_only"] else None)


def _state(phone: Phone, cause: str | None, orders: Orders, waits_for: str | None) -> str:
    state: str = phone["state"]
    if cause:
        return "resting" if cause == "rest" else "needs_person"
    if state == "stopped":
        return "not_running"
    if state not in ("starting", "running", "parked"):
        return state
    return "pausing" if orders.idles(phone["session_id"]) else "parked" if waits_for else "working"


def _at_most(seconds: float) -> str:
    minutes = math.floor(seconds / 60) + 1
    return f"{minutes} min" if minutes < 120 else f"{math.ceil(minutes / 60)} h"


def _phone_actions(phone: Phone, run_state: str, orders: Orders) -> list[str]:
    if run_state == "finished" or phone["state"] == "finished":
        return []
    if run_state == "paused":
        return [] if phone["state"] == "withdrawn" else ["give-up"]
    if phone["state"] == "withdrawn":
        return ["take-back"]
    if phone["session_id"] in orders.paused:
        return ["resume", "give-up"]
    again = ["try-again"] if phone["cause"] and run_state != "interrupted" else []
    return [*again, "pause", "give-up"]


def _run_actions(
    state: str, manifest: Manifest, orders: Orders, accounts: dict[str, Tile]
) -> list[str]:
    if state == "finished" or manifest.merged:
        return []
    if state == "interrupted":
        return ["resume"]
    if orders.all_paused:
        return ["resume", "stop"]
    again = ["try-again"] if any("try-again" in tile.actions for tile in accounts.values()) else []
    return [*again, "pause", "stop"]


def _seconds_left(phones: Sequence[Phone], planned: int) -> float | None:
    """For the slowest phone, and for the waves to come at the same pace."""
    going = [p for p in phones if p["seconds_left"] and p["state"] not in _OVER]
    if not going:
        return None
    slowest = max(going, key=lambda phone: phone["seconds_left"])
    later = max(phone["wave"] for phone in phones) - slowest["wave"]
    return float(
        slowest["seconds_left"] * (1 + later * planned / (planned - slowest["steps"] or 1))
    )


@dataclass(frozen=True)
class _Racks(Collector):
    racks: list[Rack]

    def collect(self) -> Iterable[GaugeMetricFamily]:
        gauges = {name: GaugeMetricFamily(f"feedaudit_{name}", t) for name, t in _GAUGES.items()}
        for rack in self.racks:
            for name, labels, value in _samples(rack):
                if value is not None:
                    gauge = gauges[name]
                    gauge.add_sample(gauge.name, {"run": rack.run.name} | labels, float(value))
        return gauges.values()


def _samples(rack: Rack) -> Iterator[_Sample]:
    yield from (("run_state", {"state": state}, state == rack.state) for state in _RUN_STATES)
    yield "run_healthy", {}, rack.healthy
    if rack.labs:
        yield "pool_waiting", {}, rack.waiting
        yield "late_steps", {}, rack.late
        yield "disk_free_bytes", {}, rack.free_bytes
    for lab in rack.labs:
        named, counts = {"lab": lab.name}, lab.counts
        yield "lab_steps", named, lab.steps
        yield "lab_seconds_left", named, lab.seconds_left
        if lab.waits_for:
            yield "lab_waiting", named | {"reason": lab.waits_for}, 1
        yield from (("lab_phones", named | {"state": s}, counts.get(s, 0)) for s in STATES)
        for tile in lab.tiles if rack.state != "finished" else ():
            phone = named | {"serial": tile.serial}
            yield "phone_battery_percent", phone, tile.percent
            yield "phone_battery_celsius", phone, tile.celsius
            if tile.state == "needs_person":
                yield "phone_needs_person", phone | {"cause": tile.cause or ""}, 1


def metrics(visit: Visit) -> Response:
    """For Prometheus. It tells no more than the rack's page, and never an arm."""
    racks = _Racks([read_rack(run) for run in visit.console.runs.values()])
    return Response(generate_latest(racks), media_type=CONTENT_TYPE_LATEST)
