"""The console's application, and serving it."""

import errno
import socket
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from farm.base import error_log
from farm.base.errors import FeedauditError, InputError
from farm.base.host import state_folder
from farm.ui.console import controls, labelling, pathways
from farm.ui.console.access import OPERATOR, Guard, Key, own_names
from farm.ui.console.pages import Console, NotFoundError, page, route
from farm.ui.console.rack import metrics

USUAL_PORT = 8787

_ROUTES = [
    Mount("/static", StaticFiles(packages=[("farm.ui.console", "static")])),
    route("GET", "/", lambda visit: controls.rack_page(visit.console)),
    route("GET", "/metrics", metrics),
    route("GET", "/runs/{run}/phones/{session}", controls.phone_page),
    route("GET", "/runs/{run}/evidence/{session}/{name}", controls.evidence),
    route("GET", "/runs/{run}/orders/{action}", controls.confirmation),
    route("POST", "/runs/{run}/orders/{action}", controls.obey),
    route("GET", "/runs/{run}/phones/{session}/orders/{action}", controls.confirmation),
    route("POST", "/runs/{run}/phones/{session}/orders/{action}", controls.obey),
    route("GET", "/runs/{run}/results", pathways.results_page),
    route("GET", "/runs/{run}/pathways", pathways.accounts_page),
    route("GET", "/runs/{run}/pathways/{session}", pathways.pathway_page),
    route("GET", "/runs/{run}/report", pathways.report),
    route("GET", "/runs/{run}/labels", labelling.labellers_page),
    route("POST", "/runs/{run}/labels/sample", labelling.draw),
    route("POST", "/runs/{run}/labels/labellers", labelling.add),
    route("POST", "/runs/{run}/labels/labellers/{number:int}", labelling.switch_link),
    route("GET", "/label", partial(labelling.labelling_page, "welcome")),
    route("GET", "/label/item", partial(labelling.labelling_page, "item")),
    route("POST", "/label/item", labelling.act),
    route("GET", "/label/pictures/{code}", labelling.picture),
]


@contextmanager
def serving(
    runs: Sequence[Path],
    *,
    host: str = "127.0.0.1",
    port: int | None = None,
    names: Collection[str] = (),
    blind: bool = True,
    new_token: bool = False,
    note: str = "",
) -> Iterator[str]:
    """Serve from a thread for the length of the block. Yields the address, with its token.

    With no `port`, it takes the usual one or else any free one. `names` are the host's other names.
    """
    # First, so that tokens are revoked even if the console that took them holds the port.
    key = Key(state_folder() / "console", renew=new_token)
    with _listen(host, port) as listener:
        console = Console(runs, key, note, hide_arms=blind)
        guard = Middleware(Guard, key=key, names=own_names(host, names))
        handlers = dict.fromkeys((HTTPException, FeedauditError, OSError, Exception), _explain)
        application = Starlette(routes=_ROUTES, middleware=[guard], exception_handlers=handlers)
        application.state.console = console
        # Now, so that the first page is as quick as the later ones.
        controls.rack_page(console)
        config = uvicorn.Config(
            application,
            # A log of requests would hold the tokens.
            access_log=False,
            log_config=None,
            log_level="critical",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=2,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        host = socket.gethostname() if host in ("0.0.0.0", "::") else host
        place = f"[{host}]" if ":" in host else host
        port, token = listener.getsockname()[1], key.signed("token", OPERATOR)
        try:
            yield f"http://{place}:{port}/?token={token}"
        finally:
            server.should_exit = True
            thread.join()


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, USUAL_PORT if port is None else port), family=family)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise InputError(f"--host, --port: cannot listen there: {error.strerror}.") from error
        if port is not None:
            raise InputError(f"--port: {port} is in use on {host}. Choose another.") from error
        return _listen(host, 0)


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status = error.status_code
        text = "Use the page's buttons for this." if status == 405 else "There is no such page."
    else:
        expected = 409 if isinstance(error, InputError) else 500
        status = 404 if isinstance(error, NotFoundError) else expected
        text = error_log.explain(error)
    if getattr(request.state, "subject", None) == OPERATOR:
        return page("problem", status, text=text, home="/")
    # A message may name the run's folder, its accounts or its arms.
    if not isinstance(error, HTTPException | NotFoundError):
        text = "That did not work. Your earlier answers are saved. Tell whoever gave you the link."
    return page("problem", status, text=text, home="/label")
