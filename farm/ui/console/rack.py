"""A run's rack as the pages and the metrics show it."""

import shutil
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.responses import Response

from farm.base.errors import FeedauditError
from farm.base.terminal import duration
from farm.config.plan import Assignment
from farm.fleet.run.overview import HELD, OVER, overview, run_words
from farm.store.manifest import FILE_NAME, Manifest
from farm.store.orders import LOG_FILE, Order, Orders, read_order_log, read_orders
from farm.store.status import LAB_NEEDS_A_PERSON, wait_words
from farm.ui.console import advice
from farm.ui.console.access import WATCHERS_ORDERS
from farm.ui.console.pages import ShownRun, Visit

Phone = dict[str, Any]
"""An entry of the overview's `phones`."""

STATES = {
    "needs_person": ("!", "Needs a person"),
    "retrying": ("↻", "Trying again"),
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

_NO_PARKING_NOTE = (None, "unparked", "stalled", "skip_only")
_JUST_NOW_S = 120

_DOWN = ("interrupted", "unresponsive", "unreadable")
_RUN_STATES = ("starting", "running", "paused", "stopping", *_DOWN, "finished")
_GAUGES = {
    "run_state": "1 for the state that the run is in.",
    "run_healthy": "1 if the run is finished, or is reporting and needs nobody.",
    "pool_waiting": "Requests that wait for the model pool.",
    "late_steps": "Steps whose scores came too late to act on.",
    "disk_free_bytes": "Free space on the run's disk.",
    "lab_steps": "Steps that the lab's accounts have taken.",
    "lab_seconds_left": "Time left at the pace so far, without waits for caps and hours.",
    "lab_waiting": "1 while the lab is parked, with the reason.",
    "lab_phones": "The lab's accounts in each state.",
    "phone_needs_person": "1 while the phone needs a person, with the cause.",
    "phone_battery_percent": "The battery's charge at the start of the phone's last block.",
    "phone_battery_celsius": "The battery's temperature at the same time.",
    "phone_charging": "1 if the phone was charging at the same time.",
}

_Sample = tuple[str, dict[str, str], float | None]


class Tile:
    """One account on its phone. `screen` is a path in the run, and `todo` what a person should do.

    A blind one has no `arm` and no `steps`. If it `awaits_resume`, the whole run must be resumed.
    """

    def __init__(
        self, phone: Phone, planned: Assignment, status: dict[str, Any], orders: Orders
    ) -> None:
        now, run_state = time.time(), status["state"]
        self.session_id, self.serial, self.lab = phone["session_id"], phone["serial"], phone["lab"]
        self.account, self.handle = phone["account"], planned.handle
        self.group, self.wave, self.arm = planned.group, phone["wave"], phone["arm"]
        self.percent, self.celsius = phone["battery_percent"], phone["battery_celsius"]
        self.charging = phone["charging"]
        self.cause = cause = _cause(phone, run_state)
        self.state = _state(phone["state"], cause, status["labs"][self.lab]["waits_for"])
        if run_state == "stopping" and self.state == "working":
            self.state = "pausing"
        self.actions = _phone_actions(phone, run_state, orders)
        self.steps = None if status["blind"] else phone["steps"]
        last = not status["blind"] and self.state not in OVER and phone["last_step_at"]
        self.last_step = f"{duration(now - last)} ago" if last else ""

        self.advice = todo = advice.PHONES.get(cause, advice.OTHER) if cause else None
        paused = run_state == "running" and self.session_id in orders.paused
        self.hands_off = todo is not None and todo.hands_off
        stands = self.hands_off or cause == "unparked"
        first = not stands and advice.FIRST.get("paused" if paused else run_state)
        self.todo = (first,) if first else todo.todo if todo else ()
        self.awaits_resume = bool(first) and run_state in ("interrupted", "paused")
        self.paused = paused and not stands
        self.unparked = phone["unparked"] and cause not in _NO_PARKING_NOTE
        self.reason = phone["reason"] if todo and (todo.quoted or not status["blind"]) else None
        # A virtual lab's holds are timed by its own clock.
        timed = todo and phone["since"] and (status["blind"] or not status["simulated"])
        self.held_for = duration(now - phone["since"]) if timed else None
        asked_s = now - orders.given_at.get(self.session_id, 0)
        same_hold = phone["tried"] or phone["state"] == "stopped"
        self.tried = same_hold and "try-again" in self.actions and asked_s < _JUST_NOW_S
        self.screen = next((f for f in phone["files"] if todo and f.endswith(".jpg")), None)

    @property
    def urgent(self) -> bool:
        """It stays in its place while it is tried again, so that the answer is seen."""
        return self.state in ("needs_person", "retrying") and self.cause != "rest"


class LabRack:
    """One lab. `tiles` has each phone's present account, with those that need a person first.

    `counts` has the accounts of every wave, by state.
    """

    def __init__(self, manifest: Manifest, tiles: list[Tile], status: dict[str, Any]) -> None:
        present: dict[str, Tile] = {}
        for tile in sorted(tiles, key=lambda tile: tile.wave):
            if tile.serial not in present or present[tile.serial].state in OVER:
                present[tile.serial] = tile
        self.tiles = sorted(present.values(), key=lambda tile: (not tile.urgent, tile.serial))
        counts = Counter(tile.state for tile in tiles)
        self.counts = {state: counts[state] for state in STATES if counts[state]}
        self.name, self.steps, self.planned = tiles[0].lab, status["steps"], status["planned_steps"]
        self.seconds_left: float | None = status["seconds_left"]
        last = status["last_step_at"]
        self.last_step = f"{duration(time.time() - last)} ago" if last else ""
        hours = manifest.lab(self.name).active_hours()
        self.hours, self.waiting = hours.upcoming(time.time()), ""
        self.alerts_missing: str | None = status["alerts_missing"]
        self.problems: list[str] = status["problems"]
        self.waits_for: str | None = status["waits_for"]
        if self.waits_for:
            why = wait_words(self.waits_for, status["until"] and hours.local(status["until"]))
            self.waiting = f"The lab {why} {advice.TELL}" if self.hindered else f"The lab {why}"

    @property
    def hindered(self) -> bool:
        return self.waits_for in LAB_NEEDS_A_PERSON

    @property
    def urgent(self) -> bool:
        return self.hindered or self.tiles[0].urgent or bool(self.problems)


@dataclass(frozen=True, kw_only=True)
class Rack:
    """A run's labs. Its `state` is that of `status`, or `unreadable`. `news` explains that state.

    The `ending` of an interrupted run tells a stop from a crash. `log` has the newest order first.
    """

    run: ShownRun
    state: str
    ending: str | None = None
    news: str = ""
    manifest: Manifest | None = None
    blind: bool = True
    healthy: bool = False
    labs: list[LabRack] = field(default_factory=list)
    accounts: dict[str, Tile] = field(default_factory=dict)
    waiting: int | None = None
    late: int = 0
    free_bytes: int = 0
    actions: list[str] = field(default_factory=list)
    log: list[Order] = field(default_factory=list)

    @property
    def word(self) -> str:
        return self.state if self.ending in (None, "unknown") else str(self.ending)

    @property
    def down(self) -> bool:
        return self.state in _DOWN

    @property
    def in_need(self) -> list[Tile]:
        return [tile for lab in self.labs for tile in lab.tiles if tile.state == "needs_person"]

    @property
    def urgency(self) -> tuple[bool, ...]:
        """Least for the run that is to be listed first."""
        return not any(lab.urgent for lab in self.labs), not self.down, self.state == "finished"

    @property
    def seconds_left(self) -> float | None:
        return max((lab.seconds_left for lab in self.labs if lab.seconds_left), default=None)


def read_rack(run: ShownRun, *, watcher: bool = False) -> Rack:
    """It is read at most once a second, however many pages are open. A `watcher` sees no arm."""
    try:
        moment = None if run.finished else int(time.time())
        stamp = (moment, run.stamp(FILE_NAME, "orders.json", LOG_FILE), run.starting)
        return run.cached(f"rack {watcher}", stamp, lambda: _rack(run, watcher))
    except (FeedauditError, OSError) as error:
        return Rack(run=run, state="unreadable", news=run.told(str(error), watcher=watcher))


def _rack(run: ShownRun, watcher: bool) -> Rack:
    manifest, blind = run.manifest, run.blind or watcher
    if manifest.kind != "run":
        state = "finished" if run.finished else "interrupted"
        return Rack(run=run, state=state, manifest=manifest, blind=blind, healthy=True)
    status, orders = overview(run.path, manifest, blind=blind), read_orders(run.path)
    if run.starting and status["state"] == "interrupted":
        status |= {"state": "starting", "ending": None}
    news, failed = run_words(status), run.failed_start
    if failed and status["state"] == "interrupted" and failed[0] == run.attempts:
        why = run.told(failed[1], watcher=watcher)
        news += f" It could not be resumed: {why.rstrip('.')}."
        news += " “feedaudit resume” in a terminal gives it all." * (why != failed[1])
    plan = {assignment.session_id: assignment for assignment in manifest.sessions}
    accounts, members = dict[str, Tile](), defaultdict(list)
    for phone in status["phones"]:
        tile = accounts[phone["session_id"]] = Tile(
            phone, plan[phone["session_id"]], status, orders
        )
        tile.actions = _permitted(tile.actions, watcher)
        members[tile.lab].append(tile)
    labs = [LabRack(manifest, tiles, status["labs"][name]) for name, tiles in members.items()]
    return Rack(
        run=run,
        state=status["state"],
        ending=status["ending"],
        news=news,
        manifest=manifest,
        blind=blind,
        healthy=status["healthy"],
        labs=sorted(labs, key=lambda lab: not lab.urgent),
        accounts=accounts,
        waiting=status["pool"]["waiting"],
        late=status["pool"]["late"],
        free_bytes=shutil.disk_usage(run.path).free,
        actions=_permitted(_run_actions(status["state"], manifest, orders, accounts), watcher),
        log=run.cached("log", run.stamp(LOG_FILE), lambda: read_order_log(run.path)[::-1]),
    )


def _cause(phone: Phone, run_state: str) -> str | None:
    state: str = phone["state"]
    if state in OVER:
        return None
    if state in (*HELD, "retrying"):
        return phone["cause"] or "stopped"
    if phone["unparked"]:
        return "unparked"
    if state == "stalled" or (state == "stopped" and run_state not in ("interrupted", "starting")):
        return state
    return "skip_only" if phone["skip_only"] else None


def _state(state: str, cause: str | None, waits_for: str | None) -> str:
    if cause and state not in ("resting", "retrying"):
        return "needs_person"
    if state in ("starting", "running", "parked"):
        return "parked" if waits_for else "working"
    return "not_running" if state == "stopped" else state


def _permitted(actions: list[str], watcher: bool) -> list[str]:
    return [action for action in actions if action in WATCHERS_ORDERS or not watcher]


def _phone_actions(phone: Phone, run_state: str, orders: Orders) -> list[str]:
    if run_state == "finished" or phone["state"] == "finished":
        return []
    if run_state == "paused":
        return [] if phone["state"] == "withdrawn" else ["give-up"]
    if phone["state"] == "withdrawn":
        return ["take-back"]
    if phone["session_id"] in orders.paused:
        return ["resume", "give-up"]
    again = run_state == "running" and phone["state"] in (*HELD, "stopped")
    return [*["try-again"] * again, "pause", "give-up"]


def _run_actions(
    state: str, manifest: Manifest, orders: Orders, accounts: dict[str, Tile]
) -> list[str]:
    if state in ("finished", "starting", "stopping") or manifest.merged:
        return []
    if state == "interrupted":
        return ["resume"]
    if orders.all_paused:
        return ["resume", "stop"]
    again = any("try-again" in tile.actions for tile in accounts.values())
    return [*["try-again"] * again, "pause", "stop"]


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
            yield "phone_charging", phone, tile.charging
            # Also while it is tried again, or each try would end an alert and raise it anew.
            if tile.urgent:
                yield "phone_needs_person", phone | {"cause": tile.cause or ""}, 1


def metrics(visit: Visit) -> Response:
    """For Prometheus. It tells no more than the rack's page, and never an arm."""
    racks = _Racks([read_rack(run) for run in visit.console.runs.values()])
    return Response(generate_latest(racks), media_type=CONTENT_TYPE_LATEST)
