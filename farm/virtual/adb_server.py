"""The ADB wire protocol, as far as adbutils and uiautomator2 use it."""

import base64
import json
import socket
import socketserver
import struct
import time
from collections.abc import Mapping
from typing import Any

from farm.device.phones.capture import AUDIO_SERVICE
from farm.device.phones.exposure import PORT
from farm.device.session.clock import CLOCK_SERVICE
from farm.virtual.phone import JavaError, VirtualPhone
from farm.virtual.serving import LoopbackServer

_REGULAR_FILE = 0o100644


class AdbServer(LoopbackServer):
    def __init__(self, phones: Mapping[str, VirtualPhone]) -> None:
        super().__init__(_Connection)
        self.phones = phones


class _Connection(socketserver.StreamRequestHandler):
    server: AdbServer
    disable_nagle_algorithm = True

    def handle(self) -> None:
        phones = self.server.phones
        match self._request().split(":"):
            case ["host", "version"]:
                self._okay("0029")
            case ["host", "devices" | "devices-l"]:
                self._okay("".join(phone.listing() for phone in phones.values()))
            case ["host", "features"] | ["host-serial", _, "features"]:
                self._okay("")
            case ["host-serial", serial, "get-state"] if serial in phones:
                self._okay(phones[serial].listing().strip().partition("\t")[2])
            case ["host-serial", serial, service, until] if (
                serial in phones and service == CLOCK_SERVICE
            ):
                self._okay(repr(phones[serial].wait_until(float(until))))
            case ["host-serial", serial, service] if serial in phones and service == AUDIO_SERVICE:
                self.wfile.write(b"OKAY" + base64.b64encode(phones[serial].sound()))
            case ["host", "tport", "serial", serial] if serial in phones:
                self._connect(phones[serial])
            case ["host", "tport", "serial", serial] | ["host-serial", serial, *_]:
                self._fail(f"device '{serial}' not found")
            case _:
                self._fail("unknown host service")

    def _connect(self, phone: VirtualPhone) -> None:
        state = phone.begin_operation()
        if state == "missing":
            self._fail(f"device '{phone.serial}' not found")
        elif state == "dead":
            self.rfile.read()
        elif state != "device":
            self._fail(f"device {state}")
        else:
            self.wfile.write(b"OKAY" + struct.pack("<Q", 1))
            self._serve(phone)

    def _serve(self, phone: VirtualPhone) -> None:
        service, _, argument = self._request().partition(":")
        if service == "shell" and "com.wetest.uia2.Main" in argument:
            self._run_uiautomator(phone)
        elif service == "shell":
            self.wfile.write(b"OKAY" + phone.shell(argument))
        elif service == "sync":
            self.wfile.write(b"OKAY")
            self._sync(phone)
        elif (service, argument) == ("tcp", str(PORT)) and phone.server_answers():
            self.wfile.write(b"OKAY")
            self._http(phone)
        else:
            self._fail("closed")

    def _run_uiautomator(self, phone: VirtualPhone) -> None:
        """The server lives for as long as the stream that launched it."""
        server = phone.start_server()
        if server is None:
            self.wfile.write(b"OKAYjava.lang.IllegalStateException: already registered!\n")
            return
        try:
            self.wfile.write(b"OKAY[server] INFO: [UiAutomator2Server] Starting Server\n")
            self.rfile.read()
        finally:
            phone.stop_server(server)

    def _sync(self, phone: VirtualPhone) -> None:
        path, content = "", bytearray()
        while True:
            command, number = struct.unpack("<4sI", self._exactly(8))
            if command == b"STAT":
                file = phone.files.get(self._exactly(number).decode())
                facts = (_REGULAR_FILE, file[0], 1) if file else (0, 0, 0)
                self.wfile.write(b"STAT" + struct.pack("<III", *facts))
            elif command == b"SEND":
                path, content = self._exactly(number).decode().rpartition(",")[0], bytearray()
            elif command == b"DATA":
                content += self._exactly(number)
            elif command == b"DONE":
                phone.store_file(path, bytes(content))
                self.wfile.write(b"OKAY" + bytes(4))
            else:
                return

    def _http(self, phone: VirtualPhone) -> None:
        request, length = self.rfile.readline(), 0
        while header := self.rfile.readline().strip():
            name, _, value = header.partition(b":")
            if name.lower() == b"content-length":
                length = int(value)
        if not request.startswith(b"POST /jsonrpc/0"):
            self._respond(*((200, b"pong") if request.startswith(b"GET /ping") else (404, b"")))
            return
        call = json.loads(self._exactly(length))
        reply: dict[str, Any] = {"jsonrpc": "2.0", "id": call["id"]}
        fault = None
        try:
            reply["result"], fault = phone.call(call["method"], call["params"])
        except JavaError as error:
            reply["error"] = {"code": -32001, "message": str(error), "data": ""}
        self._deliver(json.dumps(reply).encode(), fault)

    def _deliver(self, body: bytes, fault: str | None) -> None:
        if fault == "stall":
            self.rfile.read()
        elif fault == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.connection.close()
        elif fault == "trickle":
            self.wfile.write(b"HTTP/1.1 200 -\r\n\r\n")
            while True:
                self.wfile.write(b" ")
                time.sleep(0.02)
        elif fault != "drop":
            self._respond(500 if fault == "error" else 200, body[:20] if fault == "cut" else body)

    def _respond(self, status: int, body: bytes) -> None:
        head = f"HTTP/1.1 {status} -\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
        self.wfile.write(head.encode() + body)

    def _request(self) -> str:
        length = self._exactly(4)
        try:
            return self._exactly(int(length, 16)).decode()
        except ValueError:
            raise EOFError("not the ADB protocol") from None

    def _exactly(self, count: int) -> bytes:
        data = self.rfile.read(count)
        if len(data) < count:
            raise EOFError
        return data

    def _okay(self, text: str, status: bytes = b"OKAY") -> None:
        data = text.encode()
        self.wfile.write(status + b"%04x" % len(data) + data)

    def _fail(self, text: str) -> None:
        self._okay(text, b"FAIL")
