"""`/metrics`, for Prometheus. It tells no more than the rack's page, and never an arm."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.responses import Response

from farm.ui.console.pages import Visit
from farm.ui.console.rack import STATES, Rack, read_rack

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
    racks = _Racks([read_rack(run) for run in visit.console.runs.values()])
    return Response(generate_latest(racks), media_type=CONTENT_TYPE_LATEST)
