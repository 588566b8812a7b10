"""Who may see what: tokens, the cookies that they are exchanged for, and the Host and Origin."""

import hashlib
import hmac
import re
import secrets
import socket
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, urlsplit

import psutil
from filelock import FileLock
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp

from farm.base import files
from farm.base.errors import InputError
from farm.base.host import Memo

OPERATOR, WATCHER, METRICS, LABELLER = "console", "watch", "metrics", "label"
"""The roles. A subject is a role, followed by whatever tells its holders apart."""

WATCHERS_ORDERS = ("pause", "try-again")

_PHONE = "/runs/[^/]+/phones/[^/]+"
_FOR_WATCHERS = re.compile(
    rf"(GET|HEAD) (/|/static/[^/]+|{_PHONE}(/screen)?)"
    rf"|POST (/runs/[^/]+|{_PHONE})/orders/({'|'.join(WATCHERS_ORDERS)})"
)
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_COOKIE_PREFIX, _COOKIE_S = "feedaudit-", 30 * 86400
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    # With no-referrer, a browser would send our own forms with the Origin `null`.
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Key:
    """The host's secret. Every token is signed with it, so tokens outlast a restart.

    It is read at each use, like the list of watchers, so that a change reaches every console that
    is running.
    """

    def __init__(self, folder: Path, *, renew: bool = False) -> None:
        self._file, self._watchers = folder / "key", Memo(folder, "watchers")
        self._store(renew=renew)

    def _store(self, *, renew: bool) -> None:
        folder = self._file.parent
        files.make_folder(folder, private=True)
        with FileLock(folder / ".lock"):
            if renew or not self._stored():
                files.write_secret(self._file, secrets.token_hex(32))
                self._watchers.path.unlink(missing_ok=True)
            files.write_secret(folder / "metrics-token", self.signed("token", METRICS))

    def _stored(self) -> bytes | None:
        with suppress(FileNotFoundError):
            return secret if (secret := self._file.read_bytes()).strip() else None
        return None

    def signed(self, use: str, subject: str) -> str:
        """The subject's `token`, or its `cookie`. One cannot be used as the other."""
        while (secret := self._stored()) is None:
            self._store(renew=False)
        signature = hmac.new(secret, f"{use} {subject}".encode(), hashlib.sha256)
        return f"{subject}-{signature.hexdigest()[:40]}"

    def subject(self, use: str, text: str) -> str | None:
        """None unless we signed it for this use."""
        subject = text.rpartition("-")[0]
        genuine = text.isascii() and hmac.compare_digest(text, self.signed(use, subject))
        role, _, code = subject.partition("-")
        return subject if genuine and (role != WATCHER or code in self.watchers()) else None

    def cookie_name(self, subject: str) -> str:
        # A browser is at the rack as one person: the one whose link it opened last.
        holder = OPERATOR if subject.startswith(f"{WATCHER}-") else subject
        # A browser shares cookies between ports, and so between tunnels to different hosts.
        return f"{_COOKIE_PREFIX}{self.signed('name', holder)[-12:]}"

    def watchers(self) -> dict[str, str]:
        """Each one's name, by the code in their link."""
        return self._watchers.read()

    def add_watcher(self, name: str) -> None:
        with FileLock(self._file.with_name(".lock")):
            if name in (known := self.watchers()).values():
                raise InputError(f"{name} has a link already. Give each person their own name.")
            self._watchers.write(known | {secrets.token_hex(8): name})

    def remove_watcher(self, code: str) -> None:
        with FileLock(self._file.with_name(".lock")):
            self._watchers.write({own: n for own, n in self.watchers().items() if own != code})


def is_loopback(address: str) -> bool:
    """Whether a web address leads only to the computer on which it is opened."""
    return urlsplit(address).hostname in _LOOPBACK


def own_names(address: str, others: Collection[str] = ()) -> set[str]:
    """The names under which a console that listens on this address may be asked for."""
    names = {*_LOOPBACK, address, *others}
    if address in ("0.0.0.0", "::"):
        interfaces = psutil.net_if_addrs().values()
        names |= {socket.gethostname(), *(own.address for found in interfaces for own in found)}
    return {name.casefold() for name in names}


class Guard(BaseHTTPMiddleware):
    """Lets a request through only with a right to its path.

    It notes in `request.state` the `subject` who has that right, their name if they are a
    `watcher`, and whether the browser is also the `operator`'s. Only labelling opens at
    `label_at`, whatever the token.
    """

    def __init__(self, app: ASGIApp, key: Key, names: Collection[str], label_at: str) -> None:
        super().__init__(app)
        self._key, self._names, self._label_host = key, names, urlsplit(label_at).netloc

    async def dispatch(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        response = self._check_sender(request) or self._check_token(request)
        response = response or await call_next(request)
        if response.status_code == 200 and request.scope["path"].startswith("/static/"):
            # So that a labeller's keys work the moment that an item appears.
            response.headers["Cache-Control"] = "private, max-age=300"
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    def _is_outside(self, request: Request) -> bool:
        """Whether it came to the labellers' address: to our own port for them, or by a proxy."""
        host = request.headers.get("host", "").casefold()
        return request.scope["scheme"] == "https" or bool(host and host == self._label_host)

    def _check_sender(self, request: Request) -> Response | None:
        host, name = request.headers.get("host", "").casefold(), None
        with suppress(ValueError):
            # Any port will do, since a tunnel may use another.
            name = urlsplit(f"//{host}").hostname
        known = name in self._names or self._is_outside(request)
        if not known or not set(host).isdisjoint("@/?#"):
            return _refusal(403, "The console is not known by this name. See --allow-host.")
        origin = request.headers.get("origin", f"http://{host}").casefold()
        elsewhere = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if origin not in (f"http://{host}", f"https://{host}") or (
            elsewhere and request.method == "POST"
        ):
            return _refusal(403, "This request came from another site.")
        return None

    def _check_token(self, request: Request) -> Response | None:
        path, token = request.scope["path"], request.query_params.get("token")
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if token is not None:
            offered = [self._key.subject("token", token)]
        elif scheme.casefold() == "bearer":
            offered = [self._key.subject("token", bearer.strip())]
        else:
            cookies = (v for name, v in request.cookies.items() if name.startswith(_COOKIE_PREFIX))
            offered = [self._key.subject("cookie", cookie) for cookie in cookies]
        if not any(offered):
            return _refusal(
                401,
                "Open the whole address that you were given, with its token. If you did, that "
                "link has been ended, so ask for a new one.",
            )
        if self._is_outside(request):
            offered = [one for one in offered if one and one.startswith(f"{LABELLER}-")]
        subject = next(
            (one for one in offered if one and _may_open(one, request.method, path)), None
        )
        if subject is None and any(one and one.startswith(f"{WATCHER}-") for one in offered):
            return _refusal(403, "Only the person in charge of the study can open this page.")
        if subject is None:
            return _refusal(403, "Your link does not open this page. Ask for a new link.")
        request.state.subject, request.state.operator = subject, OPERATOR in offered
        role, _, code = subject.partition("-")
        request.state.watcher = self._key.watchers().get(code, code) if role == WATCHER else None
        if token is not None and request.method == "GET" and path != "/metrics":
            return self._exchange(request, subject)
        return None

    def _exchange(self, request: Request, subject: str) -> Response:
        """Take the token out of the address bar."""
        # An address that begins with two slashes would lead to another host.
        path = quote("/" + request.scope["path"].lstrip("/"))
        query = request.url.remove_query_params("token").query
        response = RedirectResponse(f"{path}?{query}" if query else path, 303)
        response.set_cookie(
            self._key.cookie_name(subject),
            self._key.signed("cookie", subject),
            max_age=_COOKIE_S,
            httponly=True,
            secure=self._is_outside(request),
            # A strict cookie would be withheld from a link that is opened in mail or chat.
            samesite="lax",
        )
        return response


def _may_open(subject: str, method: str, path: str) -> bool:
    """A labeller's pages have their subject in the address, so that tabs are never confused."""
    section, _, rest = path.removeprefix("/").partition("/")
    if subject == OPERATOR:
        return section != LABELLER
    if subject.startswith(f"{WATCHER}-"):
        return _FOR_WATCHERS.fullmatch(f"{method} {path}") is not None
    if subject == METRICS:
        return path == "/metrics"
    return section == "static" or subject == f"{section}-{rest.partition('/')[0]}"


def _refusal(status: int, text: str) -> Response:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return PlainTextResponse(f"feedaudit console: {text}\n", status, headers)
