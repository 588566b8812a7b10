"""How a host introduces itself to the head, every few seconds and apart from Ray.

Ray meets a wrong token or version with a time-out or a traceback, on the joining host alone,
and a node needs a minute to notice a new head. A handshake settles these at once, and leaves
the head able to say why a lab is missing. Both sides sign with the token, and neither sends it:
whoever has it can run code on every host.
"""

import hmac
import http.client
import re
import secrets
import shlex
import socketserver
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from pydantic import BaseModel

from farm.base import error_log
from farm.base.errors import FeedauditError, InputError
from farm.base.inputs import limits
from farm.base.inputs.text import read_text
from farm.fleet.cluster.records import Host

_SIGNATURE = "Feedaudit-Signature"
_MOST_BYTES = 2**16
_TIMEOUT_S = 5


class Handshake(BaseModel):
    """A host's greeting. `epoch` is that of the Ray in which its node is ready, if it is."""

    host: Host
    epoch: str | None
    nonce: str


class Reply(BaseModel):
    """The head's answer. `epoch` names one start of its Ray, and is None while there is none."""

    head: Host
    epoch: str | None
    refusal: str | None
    time: float


class UnansweredError(FeedauditError):
    """The head is down, or the way to it is."""


def introduce(head: str, host: Host, epoch: str | None, token: str) -> Reply:
    """Raises InputError if the token is not the head's, or the head turns this host away."""
    body = Handshake(host=host, epoch=epoch, nonce=secrets.token_hex(16)).model_dump_json().encode()
    way = http.client.HTTPConnection(head, timeout=_TIMEOUT_S, source_address=(host.address, 0))
    try:
        with closing(way):
            way.request("POST", "/", body, {_SIGNATURE: _sign(token, b"greeting", body)})
            response = way.getresponse()
            answer, signature = response.read(_MOST_BYTES), response.getheader(_SIGNATURE)
    except (OSError, http.client.HTTPException) as error:
        cause = getattr(error, "strerror", None) or type(error).__name__
        raise UnansweredError(
            f"The head at {head} does not answer ({cause}). Check that `feedaudit cluster start` "
            f"runs there, and that {host.address} has a route to it with the ports open."
        ) from error
    if response.status == 401 and signature == "refused":
        raise InputError(
            f"The head at {head} refused this host's token. Copy the head's token file again."
        )
    if not _signed(signature, token, b"reply" + body, answer):
        raise UnansweredError(f"What answers at {head} is not this cluster's head.")
    reply = Reply.model_validate_json(answer)
    if reply.refusal:
        raise InputError(f"The head at {head} turned this host away. {reply.refusal}")
    return reply


@contextmanager
def answering(
    head: Host,
    token: str,
    admit: Callable[[Handshake, str], tuple[str | None, str | None]],
    stranger: Callable[[str], None],
) -> Iterator[None]:
    """`admit` gets a handshake and its source address, and gives the epoch and any refusal."""

    class Handler(BaseHTTPRequestHandler):
        timeout = _TIMEOUT_S

        def do_POST(self) -> None:
            length = max(0, min(int(self.headers.get("Content-Length", 0)), _MOST_BYTES))
            body, source = self.rfile.read(length), self.client_address[0]
            if not _signed(self.headers.get(_SIGNATURE), token, b"greeting", body):
                stranger(source)
                return self._send(401, b"", "refused")
            epoch, refusal = admit(Handshake.model_validate_json(body), source)
            reply = Reply(head=head, epoch=epoch, refusal=refusal, time=time.time())
            answer = reply.model_dump_json().encode()
            return self._send(200, answer, _sign(token, b"reply" + body, answer))

        def _send(self, status: int, answer: bytes, signature: str) -> None:
            self.send_response_only(status)
            self.send_header(_SIGNATURE, signature)
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

        def log_message(self, *_: object) -> None:
            pass

    # Not HTTPServer, which looks its own address up in the DNS.
    class Server(socketserver.ThreadingTCPServer):
        allow_reuse_address = daemon_threads = True
        request_queue_size = 128

        def handle_error(self, *_: object) -> None:
            """A host that hangs up, or something that is no host, is no fault of ours."""
            if not isinstance(sys.exception(), ValueError):
                error_log.record(sys.exception())

    with Server((head.address, head.port), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


def _sign(token: str, purpose: bytes, body: bytes) -> str:
    return hmac.new(token.encode(), purpose + b"\0" + body, "sha256").hexdigest()


def _signed(signature: str | None, token: str, purpose: bytes, body: bytes) -> bool:
    return hmac.compare_digest((signature or "").encode(), _sign(token, purpose, body).encode())


def read_token(path: Path) -> str:
    """No message quotes the file's contents."""
    if not path.exists():
        # In case the token itself was typed where its file belongs.
        place = "--token-file" if re.fullmatch(r"[0-9a-f]{32,}", path.name) else str(path)
        raise InputError(
            f"{place}: there is no such token file, and no host joins without the token. Copy "
            "the file that `feedaudit cluster start` named on the head, for example with scp -p."
        )
    token = read_text(path, limit=limits.SMALL_TEXT_BYTES).strip()
    if path.stat().st_mode & 0o077:
        raise InputError(
            f"{path}: other users can read or change this token. "
            f"Run: chmod 600 {shlex.quote(str(path))}"
        )
    if not re.fullmatch(r"[\w+/=.~-]{32,512}", token, re.ASCII):
        raise InputError(
            f"{path}: not a token, which is one line of at least 32 letters and digits. "
            "Copy the head's file again."
        )
    return token
