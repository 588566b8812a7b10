"""One phone with one app. The same driver serves a Pixel and a virtual phone."""

import base64
import io
import math
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Literal, NoReturn

from uiautomator2._selector import Selector

from farm.config.patterns import SlowPatternError
from farm.config.profile import Profile
from farm.device.phones import exposure
from farm.device.phones.adb import (
    TIMEOUT_S,
    Automator,
    Client,
    Device,
    PhoneError,
    TimedOutError,
    UnfitError,
    UnreachableError,
)
from farm.device.phones.hierarchy import Point
from farm.device.phones.screen import Screen, read_screen

FLOATS_AFTER_S = 1.0

SWIPE_S = (0.3, 0.45)
"""The least and the most that a swipe is assumed to take. The server waits until Android has
delivered each of its 19 moves."""

_SWIPE_STEPS = 20
# The library's limit is 50, and the real feeds are over 30 deep already.
_DUMP_DEPTH = 100
_JPEG_QUALITY = 80
_PROBE_S, _HOME_S = 3.0, 5.0
_FLOATING = re.compile(r"Task\{.* visible=true .*mode=pinned")
# Android's battery states: charging, discharging, not charging and full.
_CHARGING: dict[int | None, bool] = {2: True, 3: False, 4: False, 5: True}
_MAIN = "android.intent.action.MAIN"
_KEYGUARD = re.compile(r"KeyguardServiceDelegate\s+showing=true\b.*?\bsecure=(\w+)", re.S)
_MEDIA_VOLUME = re.compile(
    r"- STREAM_MUSIC\b.*?Muted: (\w+).*?Max: (\d+).*?Current: ([^\n]*)", re.S
)
_FIELD = r".*\.EditText"
_LOOKS_AT_THE_LOCK, _UNLOCKING_S = 15, 0.2
_TRUST_NETWORK_S = 600


@dataclass(frozen=True)
class Battery:
    """A battery's state. Android reports no other temperature. None is for not reported."""

    percent: float | None
    celsius: float | None
    charging: bool | None = None


class Phone:
    """One phone with one app. Each method makes its call once: retrying is for the caller."""

    def __init__(
        self, address: str, serial: str, profile: Profile, *, timeout: float = TIMEOUT_S
    ) -> None:
        self.serial = serial
        self.profile = profile
        self._client = Client(address, timeout=timeout)
        self._device = Device(self._client, serial=serial)
        self._prompt_device = Device(Client(address, timeout=min(timeout, _HOME_S)), serial=serial)
        self._probed_device = Device(Client(address, timeout=min(timeout, _PROBE_S)), serial=serial)
        self._silent_at: float | None = None
        self._automator: Automator | None = None
        self._app: tuple[str, str] | None = None
        self._exposed: str | None = None
        self._closed_at: dict[str, float] = {}

    def answers(self) -> bool:
        """Whether a trivial call comes back within a few seconds."""
        self._silent_at = None if self._probed_device.answers() else time.monotonic()
        return self._silent_at is None

    def package(self) -> str:
        with self._calling("finding the app"):
            return self._find_app()[0]

    def app_version(self) -> str | None:
        with self._calling("reading the app's version"):
            answer = self._device.shell(["dumpsys", "package", self._find_app()[0]])
        match = re.search(r"versionName=(\S+)", answer)
        return match[1] if match else None

    def setting(self, name: str) -> str:
        """A system property such as `ro.product.model`, or a setting such as `system/NAME`."""
        command = ["settings", "get", *name.split("/")] if "/" in name else ["getprop", name]
        with self._calling(f"reading {name}"):
            return str(self._device.shell(command)).strip()

    def battery(self) -> Battery:
        with self._calling("reading the battery"):
            report = self._device.battery()
        percent = None if report.level is None else 100 * report.level / (report.scale or 100)
        return Battery(percent, report.temperature, _CHARGING.get(report.status))

    def volume(self) -> float | None:
        """The media volume that a recording gets, from 0 to 1. None is for not reported."""
        with self._calling("reading the volume"):
            stream = _MEDIA_VOLUME.search(self._device.shell(["dumpsys", "audio"]))
        if stream is None:
            return None
        if stream[1] == "true":
            return 0.0
        # Each output has a level of its own, and a recording is the output `remote_submix`.
        levels = dict(re.findall(r"\((\w+)\): (\d+)", stream[3]))
        level = levels.get("remote_submix", levels.get("default"))
        return None if level is None else int(level) / max(int(stream[2]), 1)

    def lock_screen(self) -> Literal["swipe", "pin"] | None:
        """What stands in front of the apps. A pattern or a password counts as a PIN."""
        with self._calling("looking for the lock screen"):
            showing = _KEYGUARD.search(self._device.shell(["dumpsys", "window", "policy"]))
        return None if showing is None else "pin" if showing[1] == "true" else "swipe"

    def check_network(self) -> list[str]:
        """Refuse a phone whose server this host can reach without adb. Return its addresses."""
        self._exposed = None
        with self._calling("checking the network"):
            listings = (self._device.shell(command) for command in exposure.LISTINGS)
            addresses = exposure.addresses_in(listings)
            if addresses is None:
                self._refuse("it does not list its addresses, so its network cannot be checked")
            stale = time.monotonic() - _TRUST_NETWORK_S
            if untried := [one for one in addresses if self._closed_at.get(one, stale) <= stale]:
                self._automator = self._automator or Automator(self._device)
                for address in exposure.reachable(untried):
                    self._refuse(
                        "anyone on the network could control it, since its automation server "
                        f"answers at {address}, port {exposure.PORT}. {exposure.MEND}"
                    )
                self._closed_at |= dict.fromkeys(untried, time.monotonic())
            return addresses

    def wake(self) -> None:
        """Do all that is slow before `open_app`, so that no video plays meanwhile.

        It passes a lock screen that only needs a swipe. Any other is for a person.
        """
        with self._calling("waking the phone"):
            self.check_network()
            self._automator = self._automator or Automator(self._device)
            self._find_app()
            self._device.shell(["input", "keyevent", "KEYCODE_WAKEUP"])
            for looks in range(_LOOKS_AT_THE_LOCK):
                if (lock := self.lock_screen()) != "swipe":
                    break
                time.sleep(_UNLOCKING_S if looks else 0)
                self._device.shell(["wm", "dismiss-keyguard"])
        if lock:
            cause = "it is locked with a PIN" if lock == "pin" else "its lock screen stays up"
            mend = "Unlock it, and choose None under Settings > Security > Screen lock"
            raise UnfitError("locked", self.serial, f"{cause}. {mend}")

    def open_app(self) -> None:
        with self._calling("opening the app"):
            # Naming the activity avoids monkey, which turns auto-rotate on.
            action = self.profile.launch_action
            category = ["-c", "android.intent.category.LAUNCHER"] if action == _MAIN else []
            component = "/".join(self._find_app())
            answer = self._device.shell(["am", "start", "-a", action, *category, "-n", component])
        if "Error" in answer:
            self._app = None
            raise PhoneError(f"phone {self.serial}: the app does not open ({answer[-200:]!r}).")

    def park(self) -> None:
        """Press Home. Goes through adb alone, so it works when the on-phone server does not."""
        with self._calling("pressing Home"):
            self._prompt_device.shell(["input", "keyevent", "KEYCODE_HOME"])

    def floats(self) -> bool:
        """Whether a picture-in-picture window is open. It takes `FLOATS_AFTER_S` to appear."""
        with self._calling("looking for picture-in-picture"):
            tasks = self._prompt_device.shell(["dumpsys", "activity", "activities"])
        return _FLOATING.search(tasks) is not None

    def may_float(self) -> bool:
        with self._calling("reading the picture-in-picture setting"):
            mode = self._device.shell(["appops", "get", self._find_app()[0], "PICTURE_IN_PICTURE"])
        return re.search(r"PICTURE_IN_PICTURE: (ignore|deny)", mode) is None

    def end_floating(self, wait: Callable[[float], None], noticed: Callable[[], None]) -> None:
        """Home can leave a post playing in a small window. If it has, say so and close that.

        Stopping the app is the last resort, since it then loses its place.
        """
        wait(FLOATS_AFTER_S)
        if not self.floats():
            return
        noticed()
        # Android then closes the window, and opens no other.
        with self._calling("turning picture-in-picture off"):
            package = self._find_app()[0]
            self._prompt_device.shell(["appops", "set", package, "PICTURE_IN_PICTURE", "ignore"])
        wait(FLOATS_AFTER_S)
        if self.floats():
            self.stop_app()

    def stop_app(self) -> None:
        with self._calling("stopping the app"):
            self._prompt_device.shell(["am", "force-stop", self._find_app()[0]])

    def back(self) -> None:
        with self._calling("pressing Back"):
            self._device.shell(["input", "keyevent", "KEYCODE_BACK"])

    def type(self, text: str) -> None:
        """Replace what the field that has the focus holds. `input text` could type only ASCII."""
        with self._calling("typing"):
            field = Selector(focused=True, classNameMatches=_FIELD)
            self._server().jsonrpc_call("setText", [field, text])

    def enter(self) -> None:
        with self._calling("pressing Enter"):
            self._device.shell(["input", "keyevent", "KEYCODE_ENTER"])

    def look(self) -> Screen:
        with self._calling("reading the screen"):
            # Not dump_hierarchy(), which sleeps for 2 s on an empty dump while the video plays.
            dump = self._server().jsonrpc_call("dumpWindowHierarchy", [False, _DUMP_DEPTH])
            return read_screen(dump or "<hierarchy/>", self.profile)

    def screenshot(self, within_s: float = math.inf) -> bytes:
        """A JPEG of the whole screen. The on-phone server ignores any scale that it is given."""
        late = f"phone {self.serial}: a screenshot took over {within_s:.1f} s."
        with self._calling("taking a screenshot"), self._client.within(within_s, late):
            if data := self._server().jsonrpc_call("takeScreenshot", [1, _JPEG_QUALITY]):
                return base64.b64decode(data)
            # Unless told otherwise, adbutils answers a failure with a black picture.
            picture, file = self._device.screenshot(error_ok=False), io.BytesIO()
            picture.convert("RGB").save(file, "JPEG", quality=_JPEG_QUALITY)
            return file.getvalue()

    def tap(self, point: Point) -> None:
        with self._calling("tapping"):
            self._server().click(*point)

    def swipe(self, start: Point, end: Point) -> None:
        with self._calling("swiping"):
            self._server().swipe(*start, *end, steps=_SWIPE_STEPS)

    def clipboard(self) -> str | None:
        with self._calling("reading the clipboard"):
            text = self._server().clipboard
        return text if isinstance(text, str) else None

    def restart_server(self) -> None:
        """End the on-phone server, and any gesture stuck in it. The next call starts another."""
        if self._automator is not None:
            with self._calling("restarting the on-phone server"):
                automator, self._automator = self._automator, None
                automator.stop_uiautomator()

    def close(self) -> None:
        automator, self._automator = self._automator, None
        if automator is not None:
            with suppress(Exception):  # As in `_calling`.
                automator.stop_uiautomator(wait=False)

    def _refuse(self, reason: str) -> NoReturn:
        """Stop the server. Only `check_network` starts it again."""
        self._exposed = reason
        self.restart_server()
        raise UnfitError("exposed", self.serial, reason)

    def _server(self) -> Automator:
        if self._exposed:
            self._refuse(self._exposed)
        if self._automator is None:
            self.check_network()
        self._automator = self._automator or Automator(self._device)
        return self._automator

    def _find_app(self) -> tuple[str, str]:
        """The package that is installed, and its launcher activity."""
        for package in self.profile.packages if self._app is None else ():
            answer = self._device.shell(["cmd", "package", "resolve-activity", "--brief", package])
            if match := re.search(rf"{re.escape(package)}/([\w.$]+)", answer):
                self._app = (package, match[1])
                break
        if self._app is None:
            packages = " or ".join(self.profile.packages)
            raise PhoneError(f"phone {self.serial}: {packages} is not installed. Install the app.")
        return self._app

    @contextmanager
    def _calling(self, doing: str) -> Iterator[None]:
        silent = f"phone {self.serial}: it is attached, but does not answer. Plug it in again."
        # A verdict holds for a moment, or each call on the way out of a block would wait anew.
        if self._silent_at and (time.monotonic() - self._silent_at < 1 or not self.answers()):
            raise UnreachableError(silent)
        try:
            yield
        except PhoneError:
            raise
        except SlowPatternError as error:
            raise PhoneError(f"phone {self.serial}: {error}") from error
        except Exception as error:  # The libraries let http, json and socket errors through.
            reason = f"{type(error).__name__}: {error}".splitlines()[0][:200]
            failed = f"phone {self.serial}: {doing} failed ({reason})."
            if not re.search("timeout|timed out", reason, re.IGNORECASE):
                raise PhoneError(failed) from error
            raise (TimedOutError(failed) if self.answers() else UnreachableError(silent)) from error


def park_unowned(address: str, serial: str, profile: Profile) -> bool:
    """Park a phone whose session cannot. Return whether that worked."""
    phone = Phone(address, serial, profile, timeout=_PROBE_S)
    try:
        phone.park()
        phone.end_floating(time.sleep, lambda: None)
    except PhoneError:
        return False
    return True
