"""The console's application, and serving it."""

import errno
import re
import socket
import ssl
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from farm.base import error_log
from farm.base.errors import FeedauditError, InputError, shorten
from farm.base.host import state_folder
from farm.ui.console import answering, codebook_page, controls, labelling, pathways, watchers
from farm.ui.console.access import OPERATOR, Guard, Key, own_names
from farm.ui.console.pages import Console, NotFoundError, page, route
from farm.ui.console.rack import metrics

USUAL_PORT = 8787

ROUTES = [
    Mount("/static", StaticFiles(packages=[("farm.ui.console", "static")])),
    route("GET", "/", lambda visit: controls.rack_page(visit.console, visit.watcher)),
    route("GET", "/watchers", watchers.watchers_page),
    route("POST", "/watchers", watchers.add),
    route("POST", "/watchers/{code}/revoke", watchers.revoke),
    route("GET", "/metrics", metrics),
    route("GET", "/runs/{run}/phones/{session}", controls.phone_page),
    route("GET", "/runs/{run}/phones/{session}/screen", controls.held_screen),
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
    route("POST", "/runs/{run}/labels/labellers/{number:int}", labelling.change),
    route("POST", "/runs/{run}/labels/skipped", labelling.settle_skipped),
    route("GET", "/runs/{run}/labels/codebook", codebook_page.codebook_page),
    route("POST", "/runs/{run}/labels/codebook", codebook_page.save),
    route("GET", "/label/{link}", partial(answering.labeller_page, "welcome")),
    route("GET", "/label/{link}/item", partial(answering.labeller_page, "item")),
    route("POST", "/label/{link}/item", answering.act),
    route("GET", "/label/{link}/pictures/{code}", answering.picture),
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
    label_at: str | None = None,
    certificate: Sequence[Path] = (),
) -> Iterator[str]:
    """Serve from a thread for the length of the block. Yields the address, with its token.

    With no `port`, it takes the usual one or else any free one. `names` are the host's other names.
    Labellers come to `label_at`. That is served here too if there is a `certificate`, which is its
    file and then any separate file of its key. Otherwise a proxy serves it.
    """
    label_at = _label_address(label_at, certificate)
    # First, so that tokens are revoked even if the console that took them holds the port.
    key = Key(state_folder() / "console", renew=new_token)
    with ExitStack() as running:
        listener = running.enter_context(_listen(host, port, "--host, --port"))
        console = Console(runs, key, note, hide_arms=blind, label_at=label_at)
        guard = Middleware(Guard, key=key, names=own_names(host, names), label_at=label_at)
        handlers = dict.fromkeys((HTTPException, FeedauditError, OSError, Exception), _explain)
        application = Starlette(routes=ROUTES, middleware=[guard], exception_handlers=handlers)
        application.state.console = console
        # Now, so that the first page is as quick as the later ones.
        controls.rack_page(console, None)
        if certificate:
            outside = running.enter_context(_listen_for_labellers(label_at))
            running.enter_context(_in_a_thread(application, outside, certificate))
        running.enter_context(_in_a_thread(application, listener))
        host = socket.gethostname() if host in ("0.0.0.0", "::") else host
        place = f"[{host}]" if ":" in host else host
        port, token = listener.getsockname()[1], key.signed("token", OPERATOR)
        yield f"http://{place}:{port}/?token={token}"


@contextmanager
def _in_a_thread(
    application: Starlette, listener: socket.socket, certificate: Sequence[Path] = ()
) -> Iterator[None]:
    # Otherwise each page waits 40 ms between its headers and its body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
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
        ssl_certfile=certificate[0] if certificate else None,
        ssl_keyfile=certificate[-1] if certificate else None,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()


def _label_address(given: str | None, certificate: Sequence[Path]) -> str:
    """The labellers' address as a browser gives it, once it and its certificate are checked."""
    if given is None:
        if certificate:
            raise InputError("--certificate needs --label-at, the address that it is for.")
        return ""
    address = given.casefold().removesuffix("/").removesuffix(":443")
    parts = re.fullmatch(r"https://(?:[a-z0-9.-]+|\[[0-9a-f:]+\])(?::[1-9]\d{0,4})?", address)
    try:
        usable = parts and urlsplit(address).port != 0
    except ValueError:
        usable = False
    if not usable:
        raise InputError(
            f"--label-at: '{shorten(given)}' must be like https://label.example.org or "
            "https://192.0.2.7:8788. Without https, others could read the posts and the links."
        )
    if certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            context.load_cert_chain(certificate[0], certificate[-1], password="")
        except OSError as error:
            cause = "they do not fit" if isinstance(error, ssl.SSLError) else error.strerror
            raise InputError(
                f"--certificate: cannot use {', '.join(map(str, certificate))}: {cause}. Give the "
                "certificate and then its key, as PEM files with no password."
            ) from error
    return address


def _listen_for_labellers(address: str) -> socket.socket:
    """A name may lead to any of the host's addresses, so it is served on all."""
    parts, host = urlsplit(address), "0.0.0.0"
    with suppress(ValueError):
        host = str(ip_address(str(parts.hostname).replace("localhost", "127.0.0.1")))
    return _listen(host, parts.port or 443, "--label-at")


def _listen(host: str, port: int | None, options: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, USUAL_PORT if port is None else port), family=family)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise InputError(f"{options}: cannot listen there: {error.strerror}.") from error
        if port is not None:
            raise InputError(f"{options}: {port} is in use on {host}. Choose another.") from error
        return _listen(host, 0, options)


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status = error.status_code
        text = "Use the page's buttons for this." if status == 405 else "There is no such page."
    else:
        expected = 409 if isinstance(error, InputError) else 500
        status = 404 if isinstance(error, NotFoundError) else expected
        text = error_log.explain(error)
    if getattr(request.state, "subject", None) == OPERATOR:
        run = request.app.state.console.runs.get(request.path_params.get("run"))
        return page("problem", status, text=run.told(text) if run else text, home="/")
    watching = getattr(request.state, "watcher", None)
    # A message may name the run's folder, its accounts or its arms.
    if not isinstance(error, HTTPException | NotFoundError):
        saved = "" if watching else " Your earlier answers are saved."
        text = f"That did not work.{saved} Tell whoever gave you the link."
    link = request.path_params.get("link")
    home = "/" if watching else f"/label/{link}" if link else ""
    return page("problem", status, text=text, home=home)
