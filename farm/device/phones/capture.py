"""Recording what a phone plays, with a scrcpy that the user has installed."""

import functools
import os
import re
import shutil
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from filelock import BaseFileLock

from farm.base.errors import InputError
from farm.device.phones.adb import Client
from farm.device.phones.links import UnavailableError
from farm.device.phones.lock import lock_scrcpy_port

_OLDEST = (2, 5)
_START_UP_S = 5
_WAV_HEADER_BYTES = 100


class Recorder(Protocol):
    def record(self, seconds: int, to: Path) -> None:
        """Return once `to` holds the sound. Raises UnavailableError."""


class Scrcpy:
    def __init__(self, address: str, serial: str, *, start_up_s: float = _START_UP_S) -> None:
        self._address, self._serial, self._start_up_s = address, serial, start_up_s

    @functools.cached_property
    def _port(self) -> tuple[int, BaseFileLock]:
        """Held for as long as this recorder lives."""
        return lock_scrcpy_port()

    def record(self, seconds: int, to: Path) -> None:
        host = self._address.rpartition(":")[0]
        command = [
            *("scrcpy", f"--serial={self._serial}", "--no-video", "--no-control", "--no-window"),
            *("--no-playback", "--require-audio", "--audio-codec=raw", "--record-format=wav"),
            *(f"--record={to}", f"--time-limit={seconds}"),
        ]
        try:
            port = self._port[0]
            command.append(f"--port={port}")
            if not (ip := socket.gethostbyname(host)).startswith("127."):
                command += [f"--tunnel-host={ip}", f"--tunnel-port={port}"]
            with subprocess.Popen(
                command,
                env=os.environ | {"ADB_SERVER_SOCKET": f"tcp:{self._address}"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                process_group=0,
            ) as process:
                try:
                    output = process.communicate(timeout=seconds + self._start_up_s)[0]
                except subprocess.TimeoutExpired:
                    # The whole group, since scrcpy starts adb clients of its own.
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
                    raise UnavailableError("scrcpy did not finish in time") from None
        except OSError as error:
            raise UnavailableError(f"scrcpy did not start: {error.strerror}") from error
        if process.returncode or not to.is_file() or to.stat().st_size < _WAV_HEADER_BYTES:
            last = output.decode(errors="replace").strip().rpartition("\n")[2]
            raise UnavailableError(f"scrcpy recorded nothing: {last[:200]}")


def check_scrcpy(address: str) -> None:
    """Make sure that scrcpy can record, and that its adb will leave the lab's server alone."""
    scrcpy = re.search(r"scrcpy (\d+)\.(\d+)", _output("scrcpy", "--version"))
    if not scrcpy or (int(scrcpy[1]), int(scrcpy[2])) < _OLDEST:
        have = f"this one is {scrcpy[1]}.{scrcpy[2]}" if scrcpy else "none is on the PATH"
        raise InputError(
            f"`media: capture` needs scrcpy {_OLDEST[0]}.{_OLDEST[1]} or later, and {have}. "
            "Install it, or use `media: link` or `none`."
        )
    adb = re.search(r"version 1\.0\.(\d+)", _output(os.environ.get("ADB", "adb"), "version"))
    server = Client(address, timeout=5).server_version()
    if not adb or int(adb[1]) != server:
        raise InputError(
            f"scrcpy needs an adb of version 1.0.{server}, like the server at {address}: any "
            "other would restart that server. Put it first on the PATH, or name it in $ADB."
        )


def _output(program: str, argument: str) -> str:
    with suppress(OSError, subprocess.TimeoutExpired):
        if path := shutil.which(program):
            done = subprocess.run([path, argument], capture_output=True, timeout=10, check=False)
            return done.stdout.decode(errors="replace")
    return ""
