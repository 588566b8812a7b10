"""Orders to a run from another process: pausing, stopping or continuing it."""

import getpass
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from farm.base.errors import FeedauditError, InputError, shorten, suggest
from farm.base.signals import is_running
from farm.config.plan import Assignment
from farm.fleet.cluster import kept_runs
from farm.store.manifest import read_run
from farm.store.orders import (
    Order,
    OrderKind,
    Orders,
    Reached,
    Source,
    changing_orders,
    read_orders,
)
from farm.store.status import Status, process_space, read_status, starting_process

_STOPPING_S = 900


@dataclass(frozen=True)
class Sender:
    """Who gives an order, and where. With no `name`, it is this process's user."""

    source: Source = "command"
    name: str | None = None

    @property
    def by(self) -> str:
        # A container's user may have no name.
        with suppress(KeyError, OSError):
            return self.name or os.environ.get("SUDO_USER") or getpass.getuser()
        return f"user {os.getuid()}"


_TERMINAL = Sender()


def is_live(run: Path) -> bool:
    status = read_status(run)
    return status is not None and status.live


def find_sessions(run: Path, names: Sequence[str]) -> list[Assignment]:
    """Each name is an account, or a serial that stands for the account whose turn it is there."""
    sessions, status = read_run(run).sessions, read_status(run)
    phones = status.phones if status else []
    over = {phone.session_id for phone in phones if phone.finish_known}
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


def pause(run: Path, sessions: Sequence[Assignment], sender: Sender = _TERMINAL) -> None:
    """With no `sessions`, the whole run."""
    if read_run(run).state == "finished" or not (sessions or is_live(run)):
        raise InputError(f"{run}: this run is not running, so there is nothing to pause.")
    with changing_orders(run) as (orders, log):
        orders.all_paused |= not sessions
        orders.paused |= {assignment.session_id for assignment in sessions}
        log.append(_give(run, orders, "pause", sessions, sender))


def withdraw(run: Path, sessions: Sequence[Assignment], sender: Sender = _TERMINAL) -> None:
    if read_run(run).state == "finished":
        raise InputError(f"{run}: this run is finished, so there is nothing to stop.")
    with changing_orders(run) as (orders, log):
        orders.withdrawn |= {assignment.session_id for assignment in sessions}
        log.append(_give(run, orders, "give_up", sessions, sender))


def try_again(run: Path, sessions: Sequence[Assignment], sender: Sender) -> None:
    """Unlike `carry_on`, this ends no pause and takes no account back."""
    with changing_orders(run) as (orders, log):
        if sessions := [one for one in sessions if not orders.idles(one.session_id)]:
            _check_can_rejoin(run, sessions)
            log.append(_give(run, orders, "try_again", sessions, sender))


def carry_on(run: Path, sessions: Sequence[Assignment], sender: Sender = _TERMINAL) -> bool:
    """Resume the run, or take these sessions back and try them at once.

    A phone that was paused by itself stays so, unless there is nothing else to resume. Returns
    whether that is any news to a live run.
    """
    unfinished, live = read_run(run).state != "finished", is_live(run)
    with changing_orders(run) as (orders, log):
        if not sessions:
            news = orders.all_paused or bool(orders.paused)
            if unfinished and (news or not live):
                log.append(_give(run, orders, "resume", [], sender))
            if live and not orders.all_paused:
                orders.paused = set()
            orders.all_paused = False
            return news
        if live and orders.all_paused:
            raise InputError(f"{run}: the whole run is paused. Resume it without --phone.")
        if live:
            _check_can_rejoin(run, sessions)
        names = {assignment.session_id for assignment in sessions}
        if (idle := any(map(orders.idles, names))) or unfinished:
            log.append(_give(run, orders, "resume" if idle else "try_again", sessions, sender))
        orders.all_paused = False
        orders.paused -= names
        orders.withdrawn -= names
    return True


def still_paused(run: Path) -> list[str]:
    """A sentence on the phones that were paused singly, if there are any."""
    orders = read_orders(run)
    paused = orders.paused - orders.withdrawn
    names = ", ".join(a.account for a in read_run(run).sessions if a.session_id in paused)
    return [f"Still paused, until `feedaudit resume --phone`: {names}."] if names else []


def _check_can_rejoin(run: Path, sessions: Sequence[Assignment]) -> None:
    status = read_status(run)
    for assignment in sessions:
        later = (p for p in (status.phones if status else ()) if p.wave > assignment.wave)
        if any(phone.lab == assignment.lab and phone.state != "waiting" for phone in later):
            raise InputError(
                f"the wave of '{assignment.account}' is over, and its phone is in use. Give this "
                "again once the run has finished."
            )


def _give(
    run: Path, orders: Orders, kind: OrderKind, sessions: Sequence[Assignment], sender: Sender
) -> Order:
    """An order to the whole run reaches the accounts that are under way."""
    now = time.time()
    for name in (assignment.session_id for assignment in sessions):
        orders.given_at[name] = now
        if kind in ("resume", "try_again"):
            orders.retries[name] = orders.retries.get(name, 0) + 1
    if kind == "stop":
        orders.stopped_at, orders.stopped_by = now, sender.by
    status = read_status(run) or Status.before_anything(read_run(run))
    under_way = (p for p in status.phones if p.state not in ("waiting", "finished"))
    names = {one.session_id for one in sessions or under_way}
    reached = {
        phone.session_id: Reached(account=phone.account, step=phone.steps)
        for phone in status.phones
        if phone.session_id in names
    }
    return Order(
        time=now,
        kind=kind,
        source=sender.source,
        by=sender.by,
        whole_run=not sessions,
        sessions=reached,
    )


def ask_to_stop(run: Path, sender: Sender = _TERMINAL) -> psutil.Process | None:
    """Tell the run's process to park the phones and end. Returns it, if there is one."""
    if kept_runs.release(run.absolute()) and not run.exists():
        return None
    read_run(run)
    if (status := read_status(run)) and status.owner and status.live:
        pid, space = status.owner[0], status.process_space
    elif starter := starting_process(run):
        pid, space = starter
    else:
        return None
    if space not in (None, process_space()):
        raise FeedauditError(
            f"{run}: it runs on another host or in another container. Stop it there."
        )
    try:
        process = psutil.Process(pid)
        # A run must be stoppable on a full disk.
        with suppress(OSError), changing_orders(run) as (orders, log):
            log.append(_give(run, orders, "stop", [], sender))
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
