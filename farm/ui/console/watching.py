"""The rack's page, one phone's page, and the stored screens."""

from datetime import datetime

from starlette.responses import Response

from farm.store.orders import read_order_log
from farm.ui.console.controls import ACTIONS
from farm.ui.console.pages import Console, Visit, page, route
from farm.ui.console.rack import STATES, read_rack
from farm.ui.console.runs import NotFoundError

_ORDERS_SHOWN = 20


def rack_page(console: Console) -> Response:
    racks = [read_rack(run, blind=console.blind) for run in console.runs.values()]
    phones = sum(len(lab.tiles) for rack in racks for lab in rack.labs)
    return page(
        "rack",
        racks=racks,
        note=console.note,
        in_need=sum(len(rack.in_need) for rack in racks),
        # A larger rack takes longer to draw, so it is drawn less often.
        every_s=max(2, phones // 150),
        states=STATES,
        actions=ACTIONS,
    )


def phone_page(visit: Visit) -> Response:
    run, rack = visit.run, read_rack(visit.run, blind=visit.console.blind)
    if (tile := rack.accounts.get(visit.part("session"))) is None:
        raise NotFoundError(rack.problem or "This run has no such phone.")
    orders = [order for order in read_order_log(run.path) if tile.session_id in order.sessions]
    return page(
        "phone",
        run=run,
        rack=rack,
        tile=tile,
        others=[t for t in rack.accounts.values() if (t.lab, t.serial) == (tile.lab, tile.serial)],
        orders=[
            (datetime.fromtimestamp(order.time).astimezone(), order)
            for order in reversed(orders[-_ORDERS_SHOWN:])
        ],
        every_s=2,
        states=STATES,
        actions=ACTIONS,
    )


def evidence(visit: Visit) -> Response:
    """A picture from the run's evidence. Until the run is finished, only a held phone's screen."""
    run, name = visit.run, f"evidence/{visit.part('session')}/{visit.part('name')}"
    run.session(visit.part("session"))
    if not run.finished:
        tile = read_rack(run, blind=visit.console.blind).accounts.get(visit.part("session"))
        if tile is None or tile.screen != name:
            raise NotFoundError("There is no such picture.")
    try:
        # A link in someone else's run could lead anywhere.
        file = (run.path / name).resolve(strict=True)
        if file.is_relative_to(run.path / "evidence") and file.suffix == ".jpg" and file.is_file():
            return Response(file.read_bytes(), media_type="image/jpeg")
    except (OSError, ValueError, RuntimeError):
        pass
    raise NotFoundError("There is no such picture.")


ROUTES = [
    route("GET", "/", lambda visit: rack_page(visit.console)),
    route("GET", "/runs/{run}/phones/{session}", phone_page),
    route("GET", "/runs/{run}/evidence/{session}/{name}", evidence),
]
