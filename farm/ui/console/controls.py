"""The pages of the rack and of one phone, and their buttons.

Each button gives the order that a command gives, and none touches a phone.
"""

import subprocess
import threading
import time
from contextlib import suppress
from functools import partial

from starlette.exceptions import HTTPException
from starlette.responses import Response

from farm.base import files
from farm.base.errors import FeedauditError, InputError
from farm.base.inputs import limits
from farm.base.inputs.text import read_bytes
from farm.fleet.cluster.kept_runs import FEEDAUDIT
from farm.fleet.run import control
from farm.fleet.run.overview import giving_up
from farm.store.folder import RunFolder
from farm.ui.console.labelling import awaits_labels
from farm.ui.console.pages import Console, NotFoundError, ShownRun, Visit, go_to, page
from farm.ui.console.rack import STATES, Tile, read_rack

ACTIONS = {
    "try-again": "Try again",
    "pause": "Pause",
    "resume": "Resume",
    "take-back": "Take the account back",
    "stop": "Stop the run…",
    "give-up": "Give the account up…",
}
"""Each button's words. Those that end in dots lead to a confirmation."""

_ORDERS_SHOWN = 20
# The same press within this time is a double click.
_REPEAT_S = 5
# A process that has stopped keeps its run for a moment longer.
_ENDING_S = 60
_live_page = partial(page, states=STATES, actions=ACTIONS, every_s=2)


def rack_page(console: Console, watcher: str | None, refusal: str = "") -> Response:
    """A `refusal` says why a press changed nothing."""
    racks = [read_rack(run, watcher=bool(watcher)) for run in console.runs.values()]
    racks.sort(key=lambda rack: rack.urgency)
    phones = sum(len(lab.tiles) for rack in racks for lab in rack.labs)
    finished = (rack.run for rack in racks if rack.state == "finished" and not watcher)
    return _live_page(
        "rack",
        409 if refusal else 200,
        address="/",
        watcher=watcher,
        refusal=refusal,
        racks=racks,
        note=console.note,
        in_need=sum(len(rack.in_need) for rack in racks),
        # The demo's run has no folder at first.
        down=[r for r in racks if r.down and not (r.state == "unreadable" and console.note)],
        urgent_labs=[(rack, lab) for rack in racks for lab in rack.labs if lab.urgent],
        unconfirmed=list(filter(awaits_labels, finished)),
        # A larger rack takes longer to draw, so it is drawn less often.
        every_s=max(2, phones // 150),
    )


def phone_page(visit: Visit) -> Response:
    run, tile = visit.run, _tile(visit)
    rack = read_rack(run, watcher=bool(visit.watcher))
    log = [order for order in rack.log if order.whole_run or tile.session_id in order.sessions]
    return _live_page(
        "phone",
        address=f"{run.url}/phones/{tile.session_id}",
        watcher=visit.watcher,
        run=run,
        rack=rack,
        tile=tile,
        others=[t for t in rack.accounts.values() if (t.lab, t.serial) == (tile.lab, tile.serial)],
        log=log[:_ORDERS_SHOWN],
    )


def _tile(visit: Visit) -> Tile:
    rack = read_rack(visit.run, watcher=bool(visit.watcher))
    if rack.state == "unreadable":
        raise NotFoundError(rack.news)
    if (tile := rack.accounts.get(visit.part("session"))) is None:
        raise NotFoundError("This run has no such phone.")
    return tile


def held_screen(visit: Visit) -> Response:
    return _picture(visit.run, _tile(visit).screen or "")


def evidence(visit: Visit) -> Response:
    run, session_id = visit.run, visit.run.session(visit.part("session")).session_id
    return _picture(run, f"evidence/{session_id}/{visit.part('name')}" if run.finished else "")


def _picture(run: ShownRun, name: str) -> Response:
    with suppress(OSError, ValueError, RuntimeError):
        # A link in someone else's run could lead anywhere.
        file = (run.path / name).resolve(strict=True)
        if file.is_relative_to(run.path / "evidence") and file.suffix == ".jpg" and file.is_file():
            return Response(
                read_bytes(file, limit=limits.SCREENSHOT_BYTES), media_type="image/jpeg"
            )
    raise NotFoundError("There is no such picture.")


def confirmation(visit: Visit) -> Response:
    run, (action, tile) = visit.run, _pressed(visit)
    if not ACTIONS[action].endswith("…"):
        raise HTTPException(405)
    try:
        _check_offered(visit, action, tile)
    except InputError as error:
        return rack_page(visit.console, visit.watcher, str(error))
    fate = tile and giving_up(run.path, [tile.session_id], run.manifest)
    return page("confirm", run=run, phone=tile, fate=fate)


def obey(visit: Visit) -> Response:
    """A press that changes nothing still leads to a page that keeps itself up to date."""
    run, press = visit.run, (visit.request.url.path, visit.request.state.subject)
    with run.obeying:
        action, tile = _pressed(visit)
        try:
            _check_offered(visit, action, tile)
            _order(visit, action, tile)
            run.last_press = (press, time.monotonic())
        except InputError as error:
            if run.last_press[0] != press or time.monotonic() - run.last_press[1] > _REPEAT_S:
                refusal = run.told(str(error), watcher=bool(visit.watcher))
                return rack_page(visit.console, visit.watcher, refusal)
    on_its_page = visit.fields.get("from") == "phone"
    return go_to(f"{run.url}/phones/{tile.session_id}" if tile and on_its_page else "/")


def _pressed(visit: Visit) -> tuple[str, Tile | None]:
    if (action := visit.part("action")) not in ACTIONS:
        raise NotFoundError("There is no such page.")
    return action, _tile(visit) if "session" in visit.request.path_params else None


def _check_offered(visit: Visit, action: str, tile: Tile | None) -> None:
    """The page that offered it may have been out of date."""
    if action not in (tile or read_rack(visit.run, watcher=bool(visit.watcher))).actions:
        raise InputError(
            f"“{ACTIONS[action].rstrip('…')}” is not possible now, or someone has just done it. "
            "Nothing was changed."
        )


def _order(visit: Visit, action: str, tile: Tile | None) -> None:
    run, sender = visit.run, control.Sender("console", visit.watcher)
    sessions = [run.session(tile.session_id)] if tile else []
    if ACTIONS[action].endswith("…") and visit.fields.get("confirmed") != "yes":
        raise InputError("This needs a confirmation. Nothing was changed.")
    if action == "pause":
        control.pause(run.path, sessions, sender)
    elif action == "give-up":
        control.withdraw(run.path, sessions, sender)
    elif action == "stop":
        control.ask_to_stop(run.path, sender)
    elif action == "try-again":
        tiles = [tile] if tile else read_rack(run).accounts.values()
        held = [run.session(own.session_id) for own in tiles if action in own.actions]
        control.try_again(run.path, held, sender)
    elif sessions or control.is_live(run.path):
        control.carry_on(run.path, sessions, sender)
    else:
        control.carry_on(run.path, [], sender)
        run.starting = True
        threading.Thread(target=_start, args=(run,), daemon=True).start()


def _start(run: ShownRun) -> None:
    """Resume a run in a process of its own, which outlives the console."""
    try:
        with files.take_lock(RunFolder(run.path).lock_file, "it is in use", wait_s=_ENDING_S):
            pass
        done = subprocess.run(
            [*FEEDAUDIT, "resume", str(run.path), "--detach", "--keep-paused"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            start_new_session=True,
        )
        if done.returncode:
            raise FeedauditError(done.stderr.rpartition("feedaudit: ")[2].strip())
    except (FeedauditError, OSError) as error:
        run.failed_start = (run.attempts, str(error))
    finally:
        run.starting = False
