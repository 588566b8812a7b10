"""A virtual phone's automation port, as the network sees it when nothing shields the phone."""

import secrets
import socketserver
from collections.abc import Callable

from farm.device.phones.exposure import PORT
from farm.virtual.serving import LoopbackServer


class OpenPort(LoopbackServer):
    """Answers while the phone's server does, on a loopback address that is the phone's own."""

    def __init__(self, server_answers: Callable[[], bool]) -> None:
        self.host = "127." + ".".join(str(1 + secrets.randbelow(254)) for _ in range(3))
        self.server_answers = server_answers
        super().__init__(_Ping, self.host, PORT)
        self.start()


class _Ping(socketserver.StreamRequestHandler):
    server: OpenPort

    def handle(self) -> None:
        while self.rfile.readline().strip():
            pass
        if self.server.server_answers():
            self.wfile.write(b"HTTP/1.1 200 -\r\nContent-Length: 4\r\n\r\npong")
