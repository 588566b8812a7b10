"""The buttons. Each gives the order that a command gives, and none touches a phone."""

import subprocess
import threading

from starlette.responses import Response

from farm.base.errors import InputError
from farm.fleet.cluster.auto_resume import FEEDAUDIT
from farm.fleet.run import control
from farm.ui.console.pages import Visit, go_to, page, route
from farm.ui.console.rack import read_rack
from farm.ui.console.runs import NotFoundError, ShownRun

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


def confirmation(visit: Visit) -> Response:
    action, session_id = _offered(visit)
    if not ACTIONS[action].endswith("…"):
        return page("problem", 405, text="Use the page's buttons for this.", home="/")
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
        tiles = read_rack(run, blind=visit.console.blind).accounts.values()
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
    rack = read_rack(visit.run, blind=visit.console.blind)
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


ROUTES = [
    route(method, path, answer)
    for path in ("/runs/{run}/orders/{action}", "/runs/{run}/phones/{session}/orders/{action}")
    for method, answer in (("GET", confirmation), ("POST", obey))
]
