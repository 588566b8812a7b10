"""A threaded server on a loopback port, by default a free one."""

import socket
import socketserver
import sys
import threading
from contextlib import suppress
from typing import Any

from farm.base import error_log


class LoopbackServer(socketserver.ThreadingTCPServer):
    daemon_threads = True
    block_on_close = False
    request_queue_size = socket.SOMAXCONN

    def __init__(
        self, handler: type[socketserver.BaseRequestHandler], host: str = "127.0.0.1", port: int = 0
    ) -> None:
        super().__init__((host, port), handler)
        self.address = f"{host}:{self.server_address[1]}"

    def start(self) -> None:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def stop(self) -> None:
        # This wakes the serving thread, which would otherwise finish its wait for a client.
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        # A client that goes away is ordinary, and a full disk is the run's to report.
        if not isinstance(sys.exception(), OSError | EOFError):
            error_log.record(sys.exception())
