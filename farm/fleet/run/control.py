"""A run from another process: reading its state, and pausing, stopping or continuing it."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from farm.base.errors import FeedauditError, InputError, shorten, suggest
from farm.base.signals import is_running
from farm.config.plan import Assignment
from farm.fleet.cluster import kept_runs
from farm.store.folder import RunFolder
from farm.store.manifest import Manifest, read_run
from farm.store.orders import (
    Order,
    OrderKind,
    Reached,
    Source,
    changing_orders,
    read_orders,
)
from farm.store.status import (
    HEARTBEAT_S,
    LAB_NEEDS_A_PERSON,
    PhoneStatus,
    Status,
    process_space,
    read_status,
)

_STALLED_S = 120
_STOPPING_S = 900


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
    hindered = any(lab.waits_for in LAB_NEEDS_A_PERSON for lab in status.labs.values())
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
        "labs": {
            name: lab.model_dump() | {"alerts_missing": status.alerts_missing.get(name)}
            for name, lab in status.labs.items()
            if live
        },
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


def is_live(run: Path) -> bool:
    status = read_status(run)
    return status is not None and status.live


def find_sessions(run: Path, names: Sequence[str]) -> list[Assignment]:
    """Each name is an account, or a serial that stands for the account whose turn it is there."""
    sessions, status = read_run(run).sessions, read_status(run)
    phones = status.phones if status else []
    over = {phone.session_id for phone in phones if phone.state in ("finished", "withdrawn")}
    named = []
    for name in names:
        matches = [a for a in sessions if a.account == name] or [
            a for a in sessions if a.serial == name
        ]
        if not matches:
            known = dict.fromkeys(word for a in sessions for word in (a.account, a.serial))
            hint = suggest(name, known) if len(known) < 50 else "`feedaudit status` lists them."
            raise InputError(f"--phone: {run} has no phone or account '{shorten(name)}'. {hint}")
        if len({assignment.lab for assignment in matches}) > 1:
            raise InputError(f"--phone: several labs have a phone {name}. Name its account.")
        named.append(next((a for a in matches if a.session_id not in over), matches[-1]))
    return named


def pause(run: Path, sessions: Sequence[Assignment], source: Source = "command") -> None:
    """With no `sessions`, the whole run."""
    if read_run(run).state == "finished" or not (sessions or is_live(run)):
        raise InputError(f"{run}: this run is not running, so there is nothing to pause.")
    with changing_orders(run) as (orders, log):
        orders.all_paused |= not sessions
        orders.paused |= {assignment.session_id for assignment in sessions}
        log.append(_order(run, "pause", sessions, source))


def withdraw(run: Path, sessions: Sequence[Assignment], source: Source = "command") -> None:
    if read_run(run).state == "finished":
        raise InputError(f"{run}: this run is finished, so there is nothing to stop.")
    with changing_orders(run) as (orders, log):
        orders.withdrawn |= {assignment.session_id for assignment in sessions}
        log.append(_order(run, "give_up", sessions, source))


def carry_on(run: Path, sessions: Sequence[Assignment], source: Source = "command") -> bool:
    """End every pause; or take these sessions back, and try them at once.

    Returns whether that is any news to a live run.
    """
    unfinished, live = read_run(run).state != "finished", is_live(run)
    with changing_orders(run) as (orders, log):
        if not sessions:
            news = orders.all_paused or bool(orders.paused)
            if unfinished and (news or not live):
                log.append(_order(run, "resume", [], source))
            orders.all_paused, orders.paused = False, set()
            return news
        if live:
            _check_can_rejoin(run, sessions, all_paused=orders.all_paused)
        if any(orders.idles(assignment.session_id) for assignment in sessions):
            log.append(_order(run, "resume", sessions, source))
        elif unfinished:
            log.append(_order(run, "try_again", sessions, source))
        orders.all_paused = False
        for name in (assignment.session_id for assignment in sessions):
            orders.paused.discard(name)
            orders.withdrawn.discard(name)
            orders.retries[name] = orders.retries.get(name, 0) + 1
    return True


def _check_can_rejoin(run: Path, sessions: Sequence[Assignment], *, all_paused: bool) -> None:
    if all_paused:
        raise InputError(f"{run}: the whole run is paused. Resume it without --phone.")
    status = read_status(run)
    for assignment in sessions:
        later = (p for p in (status.phones if status else ()) if p.wave > assignment.wave)
        if any(phone.lab == assignment.lab and phone.state != "waiting" for phone in later):
            raise InputError(
                f"the wave of '{assignment.account}' is over, and its phone is in use. Give this "
                "again once the run has finished."
            )


def _order(run: Path, kind: OrderKind, sessions: Sequence[Assignment], source: Source) -> Order:
    """An order to the whole run reaches the accounts that are under way."""
    status = read_status(run) or Status.before_anything(read_run(run))
    under_way = (p for p in status.phones if p.state not in ("waiting", "finished"))
    names = {one.session_id for one in sessions or under_way}
    reached = {
        phone.session_id: Reached(account=phone.account, arm=phone.arm, step=phone.steps)
        for phone in status.phones
        if phone.session_id in names
    }
    whole = not sessions
    return Order(time=time.time(), kind=kind, source=source, whole_run=whole, sessions=reached)


def ask_to_stop(run: Path, source: Source = "command") -> psutil.Process | None:
    """Tell the run's process to park the phones and end. Returns it, if there is one."""
    if kept_runs.release(run.absolute()) and not run.exists():
        return None
    read_run(run)
    status = read_status(run)
    if status is None or status.owner is None or not status.live:
        return None
    if status.process_space not in (None, process_space()):
        raise FeedauditError(
            f"{run}: it runs on another host or in another container. Stop it there."
        )
    try:
        process = psutil.Process(status.owner[0])
        # A run must be stoppable on a full disk.
        with suppress(OSError), changing_orders(run) as (_, log):
            log.append(_order(run, "stop", [], source))
        process.terminate()
    except psutil.AccessDenied:
        raise FeedauditError(f"{run}: it is another user's run, so ask them.") from None
    except psutil.NoSuchProcess:
        return None
    return process


def unparked(run: Path) -> list[str]:
    """The phones that the run's process last knew it could not park."""
    status = read_status(run)
    return [phone.serial for phone in status.phones if phone.unparked] if status else []


def stop(run: Path) -> bool:
    """Return once the run's process has ended; False if it had none."""
    if (process := ask_to_stop(run)) is None:
        return False
    with suppress(psutil.NoSuchProcess):
        for _ in range(_STOPPING_S * 5):
            with suppress(psutil.TimeoutExpired):
                process.wait(0.2)
            if not is_running(process):
                return True
        raise FeedauditError(f"{run}: its process {process.pid} has been told, and has not ended.")
    return True
