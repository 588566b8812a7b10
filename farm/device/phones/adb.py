"""adbutils and uiautomator2, subclassed so that every call has a deadline and none is resent.

Left as they are, the libraries wait 600 s whatever time-out is given, resend a gesture after
some errors (which undoes a like), start a local adb server when any server is unreachable, and
share an on-phone server that another program started.
"""

import atexit
import math
import re
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import adbutils
import uiautomator2
from uiautomator2.core import _jsonrpc_call, launch_uiautomator

from farm.base.errors import FeedauditError, InputError
from farm.config.inventory import host_and_port

TIMEOUT_S = 20.0

_LAUNCH_S = 30.0
_POLL_S = 0.02

_MEND = {
    "unauthorized": "Unlock it and accept the USB debugging prompt, with 'Always allow'",
    "no permissions": "Give your user access to it with a udev rule, and plug it in again",
    "offline": "Unplug it and plug it in again, into a powered hub",
    "not attached": "Plug it in. After a reboot of the host, switch its hub off and on",
}


class PhoneError(FeedauditError):
    """A call failed or timed out. If it was a gesture, it may still have landed."""


class TimedOutError(PhoneError):
    """A call got no answer in time."""


class UnreachableError(TimedOutError):
    """Nor does the phone answer the simplest call, so more would only wait as long."""


class UnfitError(PhoneError):
    """Only a person can mend this phone, which is `locked`, `muted` or `exposed`: its `kind`."""

    def __init__(self, kind: str, serial: str, reason: str) -> None:
        super().__init__(f"phone {serial}: {reason}.")
        self.kind, self.reason = kind, reason


class _Socket(socket.socket):
    """A socket whose time-out covers the whole exchange, so a trickle cannot stretch it."""

    _deadline: float | None = None

    def settimeout(self, timeout: float | None) -> None:
        self._deadline = None if timeout is None else time.monotonic() + timeout
        super().settimeout(timeout)

    def recv(self, *arguments: Any) -> bytes:
        self._count_down()
        return super().recv(*arguments)

    def recv_into(self, *arguments: Any, **options: Any) -> int:
        self._count_down()
        return super().recv_into(*arguments, **options)

    def _count_down(self) -> None:
        if self._deadline is not None:
            if (left := self._deadline - time.monotonic()) <= 0:
                raise TimeoutError("timed out")
            super().settimeout(left)


class _TimedConnection(adbutils.AdbConnection):
    def __init__(self, host: str, port: int, timeout: float) -> None:
        plain = socket.create_connection((host, port), timeout=min(timeout, 5))
        self._socket = _Socket(fileno=plain.detach())
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.settimeout(timeout)
        super().__init__(host, port)

    def _safe_connect(self) -> socket.socket:
        return self._socket

    def close(self) -> None:
        # The stock method sleeps for 10 ms. The shutdown wakes a thread that is reading.
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()


class Client(adbutils.AdbClient):
    """One adb server, at `host:port`."""

    def __init__(self, address: str, *, timeout: float = TIMEOUT_S) -> None:
        host, _, port = address.rpartition(":")
        super().__init__(host, int(port))
        self.timeout = timeout
        self._version: int | None = None
        self._deadline = math.inf

    def make_connection(self, timeout: float | None = None) -> adbutils.AdbConnection:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError("timed out")
        return _TimedConnection(self.host, self.port, min(self.timeout, left))

    @contextmanager
    def within(self, seconds: float, late: str) -> Iterator[None]:
        """The calls in this block have `seconds` in all. After that, it ends with TimedOutError."""
        self._deadline = time.monotonic() + seconds
        try:
            yield
        except Exception as error:  # The libraries wrap a time-out in several ways.
            if time.monotonic() < self._deadline:
                raise
            raise TimedOutError(late) from error
        finally:
            self._deadline = math.inf

    def server_version(self) -> int:
        # The stock client asks again, on a connection of its own, before every call.
        if self._version is None:
            self._version = super().server_version()
        return self._version

    def ask(self, request: str) -> str:
        """One request to the server itself."""
        with self.make_connection() as connection:
            connection.send_command(request)
            connection.check_okay()
            return connection.read_string_block()


class Device(adbutils.AdbDevice):
    def shell(
        self, cmdargs: Any, stream: bool = False, timeout: float | None = None, **options: Any
    ) -> Any:
        output = super().shell(cmdargs, stream=stream, timeout=None, **options)
        if stream:
            # uiautomator2 takes a time-out on its launch stream to mean that the server has exited.
            output.conn.settimeout(None)
        return output

    def answers(self) -> bool:
        with suppress(Exception):  # The library lets socket and decoding errors through.
            return bool(self.shell(["echo", "ready"]) == "ready")
        return False


class Automator(uiautomator2.Device):
    """A uiautomator2 client. It uses only a server that it launched, as it can restart no other."""

    def __init__(self, device: Device) -> None:
        self._process: Any = None
        try:
            super().__init__(device)
        except BaseException:
            if self._process:
                self._process.kill()
            raise
        # Each connection would otherwise be kept alive until the process ends.
        atexit.unregister(self.stop_uiautomator)

    def start_uiautomator(self) -> None:
        self._setup_jar()
        # A server whose owner has just died takes a moment to follow.
        if not self._becomes(alive=False, within=min(self._dev._client.timeout, 3)):
            raise self._taken()
        self._process = launch_uiautomator(self._dev, self._device_server_port)
        if not self._becomes(alive=True, within=_LAUNCH_S):
            if b"already registered" in self._process.output:
                raise self._taken()
            said = _own_error(self._process.output.decode(errors="replace"))
            raise PhoneError(
                f"phone {self._dev.serial}: uiautomator does not start ({said}). Reboot it."
            )

    def stop_uiautomator(self, wait: bool = True) -> None:
        super().stop_uiautomator(wait=False)
        if wait and not self._becomes(alive=False, within=self._dev._client.timeout):
            raise PhoneError(f"phone {self._dev.serial}: uiautomator does not stop. Reboot it.")

    def jsonrpc_call(self, method: str, params: Any = None, timeout: float = TIMEOUT_S) -> Any:
        return _jsonrpc_call(self._dev, self._device_server_port, method, params, timeout, False)

    def _becomes(self, *, alive: bool, within: float) -> bool:
        deadline = time.monotonic() + within
        while self._check_alive() != alive:
            exited = alive and self._process.pool() is not None
            if exited or time.monotonic() > deadline:
                return False
            time.sleep(_POLL_S)
        return True

    def _taken(self) -> PhoneError:
        return PhoneError(
            f"phone {self._dev.serial}: another program is automating it. Close that program "
            "(such as Appium or a uiautomator2 script), or reboot the phone."
        )


def _own_error(output: str) -> str:
    """The line of a server's output that names the cause: in a Java trace, the last error."""
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    errors = [line for line in lines if re.match(r"(?!at ).*(?:Exception|Error|ERROR)", line)]
    return (errors or lines or ["it said nothing"])[-1][:300]


def attached(address: str) -> dict[str, str]:
    """The server's phones, each with its state: `device` if it is ready."""
    try:
        host_and_port(address)
    except ValueError as error:
        raise InputError(f"the adb server's address {error}") from error
    try:
        listing = Client(address, timeout=5).ask("host:devices")
    except (adbutils.AdbError, OSError, ValueError, EOFError) as error:
        raise InputError(
            f"no adb server answers at {address} ({error}). Run `adb start-server` on that host, "
            "or correct the address."
        ) from error
    lines = (line.partition("\t") for line in listing.splitlines())
    return {serial: state.partition(" (")[0].strip() for serial, _, state in lines if state}


def why_not_ready(address: str, serial: str, states: dict[str, str]) -> str | None:
    """A phone behind a failing hub is listed as ready, so it must also answer."""
    state = states.get(serial, "not attached")
    if state != "device":
        advice = _MEND.get(state, "Start Android on it")
        return f"phone {serial} is {state} at {address}. {advice}, and check with `adb devices`."
    if Device(Client(address, timeout=5), serial=serial).answers():
        return None
    return f"phone {serial} is listed at {address}, but does not answer. {_MEND['offline']}."
