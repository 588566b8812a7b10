"""The pages of the rack and of one phone, and their buttons.

Each button gives the order that a command gives, and none touches a phone.
"""

import subprocess
import threading
from contextlib import suppress
from datetime import datetime
from functools import partial

from starlette.exceptions import HTTPException
from starlette.responses import Response

from farm.base.errors import InputError
from farm.base.inputs import limits
from farm.base.inputs.text import read_bytes
from farm.fleet.cluster.kept_runs import FEEDAUDIT
from farm.fleet.run import control
from farm.store.orders import read_order_log
from farm.ui.console.labelling import awaits_labels
from farm.ui.console.pages import Console, NotFoundError, ShownRun, Visit, go_to, page
from farm.ui.console.rack import STATES, read_rack

ACTIONS = {
    "try-again": "Try again",
    "pause": "Pause",
    "resume": "Resume",
    "take-back": "Take the account back",
    "stop": "Stop the run…",
    "give-up": "Give the account up…",
}
"""Each button's words. Those that end in dots lead to a confirmation."""

_STARTING = threading.Lock()

_ORDERS_SHOWN = 20
_live_page = partial(page, states=STATES, actions=ACTIONS, every_s=2)


def rack_page(console: Console) -> Response:
    racks = [read_rack(run) for run in console.runs.values()]
    phones = sum(len(lab.tiles) for rack in racks for lab in rack.labs)
    in_need = sum(len(rack.in_need) for rack in racks)
    # A larger rack takes longer to draw, so it is drawn less often.
    every_s = max(2, phones // 150)
    waiting = [rack.run for rack in racks if rack.state == "finished" and awaits_labels(rack.run)]
    return _live_page(
        "rack",
        racks=racks,
        note=console.note,
        in_need=in_need,
        unconfirmed=waiting,
        every_s=every_s,
    )


def phone_page(visit: Visit) -> Response:
    run, rack = visit.run, read_rack(visit.run)
    if (tile := rack.accounts.get(visit.part("session"))) is None:
        raise NotFoundError(rack.problem or "This run has no such phone.")
    others = [t for t in rack.accounts.values() if (t.lab, t.serial) == (tile.lab, tile.serial)]
    own = [order for order in read_order_log(run.path) if tile.session_id in order.sessions]
    orders = [(datetime.fromtimestamp(o.time).astimezone(), o) for o in own[::-1][:_ORDERS_SHOWN]]
    return _live_page("phone", run=run, rack=rack, tile=tile, others=others, orders=orders)


def evidence(visit: Visit) -> Response:
    """A picture from the run's evidence. Until the run is finished, only a held phone's screen."""
    run, name = visit.run, f"evidence/{visit.part('session')}/{visit.part('name')}"
    run.session(visit.part("session"))
    if not run.finished:
        tile = read_rack(run).accounts.get(visit.part("session"))
        if tile is None or tile.screen != name:
            raise NotFoundError("There is no such picture.")
    with suppress(OSError, ValueError, RuntimeError):
        # A link in someone else's run could lead anywhere.
        file = (run.path / name).resolve(strict=True)
        if file.is_relative_to(run.path / "evidence") and file.suffix == ".jpg" and file.is_file():
            return Response(
                read_bytes(file, limit=limits.SCREENSHOT_BYTES), media_type="image/jpeg"
            )
    raise NotFoundError("There is no such picture.")


def confirmation(visit: Visit) -> Response:
    action, session_id = _offered(visit)
    if not ACTIONS[action].endswith("…"):
        raise HTTPException(405)
    assignment = visit.run.session(session_id) if session_id else None
    account = assignment and assignment.model_dump(include={"account", "serial", "session_id"})
    return page("confirm", run=visit.run, phone=account)


def obey(visit: Visit) -> Response:
    run, (action, session_id) = visit.run, _offered(visit)
    sessions = [run.session(session_id)] if session_id else []
    if ACTIONS[action].endswith("…") and visit.fields.get("confirmed") != "yes":
        raise InputError("This needs a confirmation. Nothing was changed.")
    if action == "pause":
        control.pause(run.path, sessions, "console")
    elif action == "give-up":
        control.withdraw(run.path, sessions, "console")
    elif action == "stop":
        run.told_to_stop = control.ask_to_stop(run.path, "console")
    elif action == "try-again" and not sessions:
        tiles = read_rack(run).accounts.values()
        if held := [run.session(tile.session_id) for tile in tiles if action in tile.actions]:
            control.carry_on(run.path, held, "console")
    elif sessions or control.is_live(run.path):
        control.carry_on(run.path, sessions, "console")
    else:
        _start(run)
    on_its_page = session_id and visit.fields.get("from") == "phone"
    return go_to(f"{run.url}/phones/{session_id}" if on_its_page else "/")


def _offered(visit: Visit) -> tuple[str, str | None]:
    """The action and its session, unless the page that offered it is out of date."""
    action, session_id = visit.part("action"), visit.request.path_params.get("session")
    if action not in ACTIONS:
        raise NotFoundError("There is no such page.")
    rack = read_rack(visit.run)
    if session_id and session_id not in rack.accounts:
        raise NotFoundError(rack.problem or "This run has no such phone.")
    if action not in (rack.accounts[session_id].actions if session_id else rack.actions):
        raise InputError(
            f"“{ACTIONS[action].rstrip('…')}” is not possible now, or someone has just done it. "
            "Nothing was changed."
        )
    return action, session_id


def _start(run: ShownRun) -> None:
    """Resume a run in a process of its own, which outlives the console."""

    def start() -> None:
        try:
            control.carry_on(run.path, [], "console")
            done = subprocess.run(
                [*FEEDAUDIT, "resume", str(run.path), "--detach", "--keep-paused"],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                start_new_session=True,
            )
            if done.returncode:
                run.start_error = done.stderr.rpartition("feedaudit: ")[2].strip()
        except (InputError, OSError) as error:
            run.start_error = str(error)
        finally:
            run.starting = False

    with _STARTING:
        if not run.starting:
            run.starting, run.start_error = True, ""
            threading.Thread(target=start, daemon=True).start()
