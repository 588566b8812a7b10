"""Capturing a post: its sound, with a scrcpy that the user has installed, and its frame."""

import base64
import functools
import io
import math
import os
import re
import shutil
import signal
import socket
import subprocess
import threading
import wave
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

import numpy as np
from adbutils import AdbError
from PIL import Image, ImageStat

from farm.base.errors import InputError
from farm.base.files import Lock
from farm.base.inputs import limits
from farm.config.items import MUTED, SILENT
from farm.config.profile import Crop
from farm.device.phones.adb import Client, Device
from farm.device.phones.driver import Phone
from farm.device.phones.hierarchy import Box, parse_dump
from farm.device.phones.links import UnavailableError
from farm.device.phones.lock import lock_scrcpy_port

AUDIO_SERVICE = "virtual-audio"
"""A virtual lab answers `host-serial:SERIAL:virtual-audio` with its item's sound, in base 64."""

UNMUTE = "Turn the phone's media volume up, and see that the app itself is not muted"
IS_MUTED = f"it is muted. {UNMUTE}"

_RATE = 16_000
# Of 32,767. Any sound track, however quiet, has louder samples.
_FAINTEST = 4
_OLDEST = (2, 5)
_START_UP_S = 5
_WAV_HEADER_BYTES = 100

_LONGEST_SIDE = 800
_JPEG_QUALITY = 90
# The longer side of a kept picture. Half of a usual phone's frame lies in this range, and a JPEG
# is decoded at half its size for less than it costs to shrink it.
_SMALL_SIDE, _SMALL_QUALITY = (600, 700), 30
# A labelled view that is larger than this share of the frame is the video itself.
_LARGEST_LABEL = 1 / 3
# Compression leaves about this much noise in a plain picture.
_BLANK_LEVELS = 24


class Recorder(Protocol):
    def record(self, seconds: int, to: Path) -> None:
        """Return once `to` holds the sound. Raises UnavailableError."""


class Scrcpy:
    """Records with scrcpy, whose sound travels over the adb server's own port.

    Left to itself, scrcpy uses a second port on the server's host. Behind an SSH tunnel that one
    is out of reach, and an address such as 127.0.0.1 does not tell whether there is a tunnel.
    """

    def __init__(self, address: str, serial: str) -> None:
        self._address, self._serial = address, serial

    @functools.cached_property
    def _port(self) -> tuple[int, Lock]:
        """Held for as long as this recorder lives."""
        return lock_scrcpy_port()

    def record(self, seconds: int, to: Path) -> None:
        limit_s = seconds + _START_UP_S
        try:
            with self._relay(limit_s) as relay_port:
                command = [
                    *("scrcpy", f"--serial={self._serial}", "--no-video", "--no-control"),
                    *("--no-window", "--no-playback", "--require-audio", "--audio-codec=raw"),
                    *("--record-format=wav", f"--record={to}", f"--time-limit={seconds}"),
                    *("--force-adb-forward", f"--port={self._port[0]}"),
                    *("--tunnel-host=127.0.0.1", f"--tunnel-port={relay_port}"),
                ]
                failed, output = self._run(command, limit_s)
        except OSError as error:
            raise UnavailableError(f"scrcpy did not start: {error.strerror}") from error
        if failed or not to.is_file() or to.stat().st_size < _WAV_HEADER_BYTES:
            last = output.decode(errors="replace").strip().rpartition("\n")[2]
            raise UnavailableError(f"scrcpy recorded nothing: {last[:200]}")

    def _run(self, command: list[str], limit_s: float) -> tuple[int, bytes]:
        with subprocess.Popen(
            command,
            env=os.environ | {"ADB_SERVER_SOCKET": f"tcp:{self._address}"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            process_group=0,
        ) as process:
            try:
                output = process.communicate(timeout=limit_s)[0]
            except subprocess.TimeoutExpired:
                # The whole group, since scrcpy starts adb clients of its own.
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                raise UnavailableError("scrcpy did not finish in time") from None
        return process.returncode, output

    @contextmanager
    def _relay(self, limit_s: float) -> Iterator[int]:
        """A port on this host that stands for the one which scrcpy has had adb forward."""
        client, forward = Client(self._address, timeout=limit_s), f"tcp:{self._port[0]}"

        def serve() -> None:
            with suppress(OSError):
                while True:
                    # Until its server on the phone listens, scrcpy is hung up on and tries again.
                    with listener.accept()[0] as scrcpy, suppress(AdbError, OSError, EOFError):
                        self._pass_on(client, forward, scrcpy)

        with socket.create_server(("127.0.0.1", 0)) as listener:
            threading.Thread(target=serve, daemon=True).start()
            try:
                yield listener.getsockname()[1]
            finally:
                # This wakes the thread from its wait for a connection.
                with suppress(OSError):
                    listener.shutdown(socket.SHUT_RDWR)

    def _pass_on(self, client: Client, forward: str, scrcpy: socket.socket) -> None:
        """The name of the socket on the phone is new each time, so adb is asked for it."""
        for entry in client.forward_list(self._serial):
            if entry.local == forward:
                with Device(client, serial=self._serial).open_transport() as phone:
                    phone.send_command(entry.remote)
                    phone.check_okay()
                    while sound := phone.conn.recv(2**16):
                        scrcpy.sendall(sound)


class VirtualRecorder:
    """Hears the first seconds of what a virtual phone plays."""

    def __init__(self, address: str, serial: str) -> None:
        self._client, self._serial = Client(address), serial

    def record(self, seconds: int, to: Path) -> None:
        from classifiers.media import decode

        with self._client.make_connection() as connection:
            connection.send_command(f"host-serial:{self._serial}:{AUDIO_SERVICE}")
            connection.check_okay()
            media = base64.b64decode(connection.read_until_close(encoding=None))
        heard = b""
        if media:
            samples = decode(media)[: seconds * _RATE].clip(-1, 1)
            heard = (samples * 32767).astype("<i2").tobytes()
        with wave.open(str(to), "wb") as file:
            file.setparams((1, 2, _RATE, 0, "NONE", ""))
            file.writeframes(heard.ljust(2 * seconds * _RATE, b"\0"))


def listen(phone: Phone, recorder: Recorder, seconds: int, to: Path) -> str | None:
    """Record the post on screen. Return why `to` does not hold its sound, if it does not.

    Silence is never taken for a post in which nobody speaks, since an app can be muted too.
    """
    try:
        recorder.record(seconds, to)
    except UnavailableError as reason:
        return str(reason)
    # Even after a sound, since the phone may have been muted halfway.
    if phone.volume() == 0:
        return MUTED
    data = to.read_bytes().partition(b"data")[2][4:]
    samples = np.frombuffer(data, "<i2", len(data) // 2)
    return None if ((samples > _FAINTEST) | (samples < -_FAINTEST)).any() else SILENT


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


class NoFrameError(Exception):
    """A screenshot shows nothing of its post."""


def frame_of(screenshot: bytes, dump: str, crop: Crop, *, small: bool = False) -> bytes:
    """A JPEG of the part inside `crop`, with each label that the dump has there painted over.

    Those must go, or models would read the caption twice, and a red heart would give an arm away.
    A `small` one is the picture that a run keeps for its labellers.
    """
    try:
        with Image.open(io.BytesIO(screenshot)) as whole:
            width, height = whole.size
            if width * height > limits.SCREENSHOT_PIXELS:
                raise NoFrameError("the screenshot is too large")
            area = crop.box(width, height)
            if small:
                times = max(area[2] - area[0], area[3] - area[1], _SMALL_SIDE[0]) / _SMALL_SIDE[0]
                whole.draft("RGB", (math.ceil(width / times), math.ceil(height / times)))
            frame, scale = whole.crop(crop.box(*whole.size)).convert("RGB"), whole.width / width
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise NoFrameError("the screenshot cannot be decoded") from error
    labels = [_scaled(box, scale) for box in _labels(dump, area)]
    video = Image.new("1", frame.size, 1)
    for box in labels:
        video.paste(0, box)
    seen = ImageStat.Stat(frame, video)
    if all(most - least < _BLANK_LEVELS for least, most in seen.extrema):
        raise NoFrameError("the frame is black or blank")
    for box in labels:
        frame.paste(tuple(round(level) for level in seen.mean), box)
    side, quality = (_SMALL_SIDE[1], _SMALL_QUALITY) if small else (_LONGEST_SIDE, _JPEG_QUALITY)
    frame.thumbnail((side, side))
    frame.save(file := io.BytesIO(), "JPEG", quality=quality, optimize=small)
    return file.getvalue()


def _scaled(box: Box, scale: float) -> Box:
    left, top, right, bottom = (side * scale for side in box)
    return math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)


def _labels(dump: str, area: Box) -> list[Box]:
    """Where the app shows words of its own, measured from the area's corner.

    A button that only reaches in from the side has its icon outside, and is left alone.
    """
    left, top, right, bottom = area
    boxes = (n.box for window in parse_dump(dump).windows for n in window.walk() if n.words)
    return [
        (x1 - left, y1 - top, x2 - left, y2 - top)
        for x1, y1, x2, y2 in boxes
        if left < (x1 + x2) / 2 < right
        and max(y1, top) < min(y2, bottom)
        and 0 < (x2 - x1) * (y2 - y1) < _LARGEST_LABEL * (right - left) * (bottom - top)
    ]
