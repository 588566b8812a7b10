"""The two services that a virtual lab's adb server adds to the protocol: time and sound."""

import base64
import threading
import wave
from pathlib import Path

from farm.base.errors import FeedauditError
from farm.device.phones.adb import Client

CLOCK_SERVICE = "virtual-clock"
"""`host-serial:SERIAL:virtual-clock:TIME` lets time pass until TIME, and answers with the time."""

AUDIO_SERVICE = "virtual-audio"
"""`host-serial:SERIAL:virtual-audio` answers with the sound of the item on screen, in base 64."""

_RATE = 16_000


class VirtualClock:
    """A virtual phone's time. It passes only when the session waits, so no score is late."""

    def __init__(self, address: str, serial: str) -> None:
        self._client = Client(address)
        self._serial = serial
        self._now = self._pass_until(0.0)

    def now(self) -> float:
        return self._now

    def sleep_until(self, time: float, stop: threading.Event | None = None) -> None:
        if time > self._now:
            self._now = self._pass_until(time)

    def patience(self, deadline: float) -> float | None:
        return None

    def wait_for_animation(self, seconds: float) -> None:
        """Nothing slides on a phone whose time is virtual."""

    def jumps(self) -> list[tuple[str, float]]:
        return []

    def align(self) -> float:
        """The phone's clock is the only one."""
        return 0

    def _pass_until(self, time: float) -> float:
        try:
            return float(self._client.ask(f"host-serial:{self._serial}:{CLOCK_SERVICE}:{time!r}"))
        except Exception as error:  # As in the driver: adbutils lets socket errors through.
            raise FeedauditError(
                f"phone {self._serial}: its lab does not answer ({error})."
            ) from error


class VirtualRecorder:
    """Hears the first seconds of the post's media file, or silence where it has none."""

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
