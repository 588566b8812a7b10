"""feedaudit status"""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from farm.cli.options import JsonFlag, RunArgument
from farm.terminal import columns, duration, say, say_json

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
    run: RunArgument,
    watch: Annotated[
        bool, typer.Option("--watch", help="Keep showing it until the run ends.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Show each phone's state and progress, the pool's queue, and what needs a person."""
    from farm.run.status import overview

    with suppress(KeyboardInterrupt):
        while True:
            found = overview(run)
            if watch and as_json:
                print(json.dumps(found), flush=True)
            elif as_json:
                say_json(found)
            else:
                if watch and sys.stdout.isatty():
                    print("\x1b[H\x1b[2J", end="")
                say(f"{run}{' (simulated)' if found['simulated'] else ''}: {found['state']}")
                say(*_table(found), fold=False)
                say(*_remarks(run, found))
            if not watch or found["state"] in ("finished", "interrupted"):
                return
            time.sleep(_EVERY_S)


def _table(found: dict[str, Any]) -> list[str]:
    waves = ["wave"] if any(phone["wave"] > 1 for phone in found["phones"]) else []
    names = ["lab", *waves, "serial", "account", "arm", "state"]
    rows = [
        [
            *(phone[name] for name in names),
            f"{phone['steps']}/{found['planned_steps']}",
            f"{duration(time.time() - phone['last_step_at'])} ago" if phone["last_step_at"] else "",
            duration(phone["seconds_left"]) if phone["seconds_left"] else "",
            phone["late"],
        ]
        for phone in found["phones"]
    ]
    return columns([*names, "steps", "last step", "left", "late"], rows)


def _remarks(run: Path, found: dict[str, Any]) -> Iterator[str]:
    if (waiting := found["pool"]["waiting"]) is not None:
        yield f"Model pool: {waiting:,} requests waiting."
    if frames := sum(phone["frames_waiting"] for phone in found["phones"]):
        yield f"Frames waiting on disk for their scores: {frames:,}."
    for name in dict.fromkeys(phone["lab"] for phone in found["phones"]):
        phones = [phone for phone in found["phones"] if phone["lab"] == name]
        if refused := sum(phone["links_refused"] for phone in phones):
            yield f"Links that the platform refused in lab '{name}': {refused:,}."
        if any(phone["links_stopped"] for phone in phones):
            yield f"Lab '{name}' has stopped copying links, in all arms, so it hears no speech."
    for name, lab in found["labs"].items():
        if lab["waits_for"]:
            until = lab["until"] and datetime.fromtimestamp(lab["until"]).astimezone()
            when = f", until {until:%Y-%m-%d %H:%M %Z}" if until else ""
            yield f"Lab '{name}' {_WAITS[lab['waits_for']]}{when}."
    for phone in found["phones"]:
        who = f"Phone {phone['serial']} in lab '{phone['lab']}'"
        if phone["reason"] and phone["state"] not in ("finished", "withdrawn"):
            waited = phone["since"] and not found["simulated"]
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
    if found["lost"]:
        yield f"Given up: {', '.join(f'{n} in {arm}' for arm, n in found['lost'].items())}."
    if found["state"] == "interrupted" and found["merged"]:
        yield "This is a merge. Resume its unfinished parts in their labs, and merge them again."
    elif found["state"] == "interrupted":
        yield "No process is running it. Continue it with `feedaudit resume`."
    if found["state"] == "unresponsive":
        yield "Its process has stopped reporting, so all this is out of date. Is the disk full?"
