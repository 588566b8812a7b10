"""A run's state, for anyone who can read its folder."""

import time
from collections import Counter
from pathlib import Path
from typing import Any

from farm.store.folder import RunFolder
from farm.store.manifest import Manifest, read_run
from farm.store.orders import read_orders
from farm.store.status import HEARTBEAT_S, PhoneStatus, Status, read_status

_STALLED_S = 120


def overview(run: Path, manifest: Manifest | None = None) -> dict[str, Any]:
    """Health means recent progress: a process that is there and does nothing is not healthy."""
    manifest, orders, now = manifest or read_run(run), read_orders(run), time.time()
    status = read_status(run) or _from_the_rows(run, manifest)
    live, finished = status.live, manifest.state == "finished"
    state = "finished" if finished else "interrupted"
    if live and not finished:
        answering = now - status.written_at < 6 * HEARTBEAT_S
        state = "unresponsive" if not answering else "paused" if orders.all_paused else "running"
    withdrawn = orders.withdrawn | set(manifest.withdrawn if finished else ())
    for phone in status.phones:
        idle_s = now - max(phone.last_step_at or 0, phone.state_since)
        if phone.session_id in withdrawn and phone.state != "finished":
            phone.state = "withdrawn"
        elif finished:
            phone.state = "finished"
        elif not live and phone.state not in ("finished", "needs_person"):
            phone.state = "stopped"
        elif phone.state == "parked" and orders.idles(phone.session_id):
            phone.state = "paused"
        elif phone.state in ("starting", "running"):
            phone.state = (
                "stalled" if idle_s > _STALLED_S + manifest.campaign.watch_s else phone.state
            )
    hindered = any(
        lab.waits_for in ("disk", "slow", "slow_reading") for lab in status.labs.values()
    )
    wanted = [phone.serial for phone in status.phones if _needs_a_person(phone, live)]
    return {
        "state": state,
        "healthy": finished or (state in ("running", "paused") and not (wanted or hindered)),
        "merged": manifest.merged,
        "simulated": manifest.simulated,
        "planned_steps": manifest.campaign.steps,
        "pool": {
            "waiting": status.pool_waiting if live else None,
            "late": sum(phone.late for phone in status.phones),
        },
        "labs": {name: lab.model_dump() for name, lab in status.labs.items() if live},
        "phones": [
            phone.model_dump(exclude={"state_since"}) | ({} if live else {"seconds_left": None})
            for phone in status.phones
        ],
        "needs_person": wanted,
        "lost": dict(Counter(p.arm for p in status.phones if p.state == "withdrawn")),
    }


def _from_the_rows(run: Path, manifest: Manifest) -> Status:
    """For a run that no process has reported on, such as a merge."""
    from farm.store.parts import read_steps

    status = Status.before_anything(manifest)
    steps = Counter(read_steps(RunFolder(run), ["session_id", "step"])["session_id"].to_pylist())
    for phone in status.phones:
        phone.steps = steps[phone.session_id]
    return status


def _needs_a_person(phone: PhoneStatus, live: bool) -> bool:
    if phone.state in ("finished", "withdrawn"):
        return False
    return phone.skip_only or phone.state in ("needs_person", "stalled", *["stopped"] * live)
