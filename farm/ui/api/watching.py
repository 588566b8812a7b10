"""Watching and steering a run from outside its process: `status`, `console`, `pause` and `stop`."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from farm.base.terminal import columns, duration
from farm.ui.api.parameters import Help, Paths, Phones, Run, Words
from farm.ui.api.result import Result, announce

_EVERY_S = 2
_WAITS = {
    "caps": "is parked for a daily cap",
    "hours": "is parked outside its hours",
    "scores": "is parked until late scores have caught up",
    "slow": "is parked because scores keep missing look_s. The models need more of a processor",
    "reading": "is parked for a moment, because a phone is read too slowly for look_s",
    "slow_reading": "is parked because a phone keeps being read too slowly for look_s",
    "accounts": "waits until every account of its wave is signed in, paused or given up",
    "disk": "is parked because a disk is full. Free some space",
    "paused": "is paused",
}


def status(
    run: Run, *, watch: Annotated[bool, Help("Keep showing it until the run ends.")] = False
) -> Result:
    """Show each phone's state and progress, the pool's queue, and what needs a person."""
    from farm.fleet.run.control import overview

    while True:
        facts = overview(run)
        heading = f"{run}{' (simulated)' if facts['simulated'] else ''}: {facts['state']}"
        title = f"{heading}, at {sum(phone['steps'] for phone in facts['phones']):,} steps"
        result = Result(title, facts, [heading, *_table(facts), *_remarks(run, facts)])
        if not watch or facts["state"] in ("finished", "interrupted"):
            return result
        announce(result)
        time.sleep(_EVERY_S)


def _table(facts: dict[str, Any]) -> list[str]:
    waves = ["wave"] if any(phone["wave"] > 1 for phone in facts["phones"]) else []
    names = ["lab", *waves, "serial", "account", "arm", "state"]
    rows = [
        [
            *(phone[name] for name in names),
            f"{phone['steps']}/{facts['planned_steps']}",
            f"{duration(time.time() - phone['last_step_at'])} ago" if phone["last_step_at"] else "",
            duration(phone["seconds_left"]) if phone["seconds_left"] else "",
            phone["late"],
        ]
        for phone in facts["phones"]
    ]
    return columns([*names, "steps", "last step", "left", "late"], rows)


def _remarks(run: Path, facts: dict[str, Any]) -> Iterator[str]:
    if (waiting := facts["pool"]["waiting"]) is not None:
        yield f"Model pool: {waiting:,} requests waiting."
    if frames := sum(phone["frames_waiting"] for phone in facts["phones"]):
        yield f"Frames waiting on disk for their scores: {frames:,}."
    for name in dict.fromkeys(phone["lab"] for phone in facts["phones"]):
        phones = [phone for phone in facts["phones"] if phone["lab"] == name]
        if refused := sum(phone["links_refused"] for phone in phones):
            yield f"Links that the platform refused in lab '{name}': {refused:,}."
        if any(phone["links_stopped"] for phone in phones):
            yield f"Lab '{name}' has stopped copying links, in all arms, so it hears no speech."
    for name, lab in facts["labs"].items():
        if lab["waits_for"]:
            until = lab["until"] and datetime.fromtimestamp(lab["until"]).astimezone()
            when = f", until {until:%Y-%m-%d %H:%M %Z}" if until else ""
            yield f"Lab '{name}' {_WAITS[lab['waits_for']]}{when}."
    for phone in facts["phones"]:
        who = f"Phone {phone['serial']} in lab '{phone['lab']}'"
        if phone["reason"] and phone["state"] not in ("finished", "withdrawn"):
            waited = phone["since"] and not facts["simulated"]
            since = f" for {duration(time.time() - phone['since'])}" if waited else ""
            yield f"{who} has been stopped{since}: {phone['reason'].rstrip('.')}."
            yield from (f"  {run / name}" for name in phone["files"])
        if phone["late_reason"]:
            yield f"{who} skipped late items, because {phone['late_reason']}."
        if phone["unparked"] and phone["state"] != "running":
            yield f"{who} could not be parked, so a video may be playing. Press Home on it."
        if phone["state"] == "stalled":
            yield f"{who} should be taking steps, and is not. Check it, its host and the pool."
        if phone["skip_only"]:
            yield f"{who} only skips, whatever its arm, until `feedaudit confirm` has been run."
        if len(phone["app_versions"]) > 1:
            yield f"{who} had its app changed in mid-run: {', '.join(phone['app_versions'])}."
    if facts["lost"]:
        yield f"Given up: {', '.join(f'{n} in {arm}' for arm, n in facts['lost'].items())}."
    if facts["state"] == "interrupted" and facts["merged"]:
        yield "This is a merge. Resume its unfinished parts in their labs, and merge them again."
    elif facts["state"] == "interrupted":
        yield "No process is running it. Continue it with `feedaudit resume`."
    if facts["state"] == "unresponsive":
        yield "Its process has stopped reporting, so all this is out of date. Is the disk full?"


def console(
    runs: Annotated[Paths, Help("Runs, live or finished, or exports.", metavar="RUN...")],
    *,
    port: Annotated[
        int | None, Help("By default 8787, if it is free. 0 takes any port.", within=(0, 65535))
    ] = None,
    host: Annotated[str, Help("The address to listen on. Traffic is not encrypted.")] = "127.0.0.1",
    allow_host: Annotated[Words, Help("A further name by which browsers reach this host.")] = (),
    show_arms: Annotated[bool, Help("Show the arms of unfinished runs, as status does.")] = False,
    new_token: Annotated[bool, Help("End every token and link that was given out.")] = False,
) -> Result:
    """Serve web pages to watch and control the phones, read pathways, and label items."""
    from farm.store.manifest import read_manifest
    from farm.ui.console.server import serving

    for run in runs:
        read_manifest(run)
    with serving(
        runs, host=host, port=port, names=allow_host, blind=not show_arms, new_token=new_token
    ) as address:
        line = f"The console is at {address}"
        result = Result(line, {"address": address}, [line])
        wait_for_a_stop(lambda: announce(result))
    return result


def wait_for_a_stop(tell: Callable[[], None]) -> None:
    """Return at Ctrl-C or `kill`. `tell` is called once either would be handled."""
    from farm.base.signals import on_stop_signals

    with on_stop_signals(signal.default_int_handler), suppress(KeyboardInterrupt):
        tell()
        while True:
            time.sleep(1)


def pause(run: Run, *, phone: Phones = ()) -> Result:
    """Park a run's phones, or one of them, after their present step, until `resume`."""
    from farm.fleet.run import control

    sessions = control.find_sessions(run, phone)
    control.pause(run, sessions)
    if accounts := [assignment.account for assignment in sessions]:
        line = f"Pausing {', '.join(accounts)}. The others go on, so they will see other hours."
    else:
        line = "Pausing: each phone finishes its step and parks."
    return Result(line, {"paused": accounts or "all"}, [line])


def stop(run: Run, *, phone: Phones = ()) -> Result:
    """Park the phones and end the run's process; or give one account up, and go on without it."""
    from farm.fleet.run import control

    sessions = control.find_sessions(run, phone) if phone else []
    stopped, unparked = False, []
    if sessions:
        control.withdraw(run, sessions)
        lines = [
            *(f"Account {a.account} is given up, and counts as lost in {a.arm}." for a in sessions),
            "Its steps are kept. `feedaudit resume --phone` takes it back.",
        ]
    elif stopped := control.stop(run):
        lines = ["Stopped. `feedaudit resume` continues it."]
        if unparked := control.unparked(run):
            lines.append(f"Press Home on {', '.join(unparked)}: it could not be parked.")
    else:
        lines = [f"{run} was not running."]
    data = {"stopped": stopped, "unparked": unparked, "given_up": [a.account for a in sessions]}
    return Result(lines[0], data, lines)
