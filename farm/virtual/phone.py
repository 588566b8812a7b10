"""The Android side of a virtual phone: its shell, its files and the uiautomator server."""

import base64
import hashlib
import io
import json
import random
import shlex
import threading
import time as system
import wave
from collections import Counter
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from farm.virtual.app import App, Effect
from farm.virtual.catalogue import VirtualPost
from farm.virtual.faults import Condition, Fault
from farm.virtual.ledger import Ledger
from farm.virtual.open_port import OpenPort
from farm.virtual.pictures import screenshot
from farm.virtual.screens import view

_EXIT_MARKER = "; echo X4EXIT:$?"
_PROPERTIES = {"ro.product.model": "Virtual", "ro.build.version.release": "15"}
_FLOATING_TASK = "  * Task{{1 #2 type=standard A=10001:{} U=0 visible=true mode=pinned sz=1}}\n"
_KEYGUARD = "  KeyguardServiceDelegate\n    showing={}\n    occluded=false\n    secure={}\n"
_VOLUMES = (
    "- STREAM_RING:\n   Muted: true\n   Max: 7\n   Current: 2 (speaker): 0\n"
    "- STREAM_MUSIC:\n   Muted: {}\n   Min: 0\n   Max: 25\n"
    "   Current: 2 (speaker): {}, 40000000 (default): 8\n   Devices: speaker(2)\n"
)
_SLEEPS_AFTER_S = 600
_TAP_S = 0.1
_MOVES = 19
_EXCEPTIONS = {
    "dead_object": "android.os.DeadObjectException",
    "denied": "java.lang.SecurityException",
    "not_connected": "java.lang.IllegalStateException: UiAutomation not connected",
}


class JavaError(Exception):
    """What the on-phone server reports for a call that threw."""


class VirtualPhone:
    """A virtual phone's Android. `calls` counts operations, commands and methods by name."""

    def __init__(
        self,
        serial: str,
        app: App,
        folder: Path,
        link_for: Callable[[VirtualPost, int], str],
        *,
        real_time: bool,
        seed: int,
    ) -> None:
        self.serial = serial
        self.faults: list[Fault] = []
        self.condition = Condition(picture_in_picture=app.harshness is not None)
        self.calls: Counter[str] = Counter()
        self.files: dict[str, tuple[int, str]] = {}
        self._app, self._link_for, self._real_time = app, link_for, real_time
        self._ledger = Ledger(folder, serial, app)
        self._server: object | None = None
        self._disconnected = False
        self._offline_for = 0
        self._stalled: tuple[str, Any] | None = None
        self._lock = threading.RLock()
        self._chance = random.Random(f"{serial} {seed}")
        # The ledger is the truth, so a step of the host's clock must not reach it.
        self._epoch = max(system.time(), app.time) - system.monotonic()
        self._pace = random.Random(f"{serial} {seed} swipes")
        self._open_port: OpenPort | None = None
        self._touched_at, self._woken, self._launch_waits = self._now(), False, False
        self.condition.asleep = app.harshness is not None and not app.in_front

    def do(self, gesture: str, *arguments: Any) -> Effect:
        with self._lock:
            if gesture == "home" and self.condition.picture_in_picture:
                arguments = (True,)
            self._keyguard()
            self._touched_at = self._now()
            return self._ledger.apply(gesture, *arguments, time=self._now())

    def by_hand(self, gesture: str, *arguments: Any) -> None:
        """A person passes the swipe screen first."""
        with self._lock:
            self.do(gesture, *arguments)
            self.condition.asleep = False

    def wait_until(self, time: float) -> float:
        with self._lock:
            if time > self._app.time:
                self._ledger.apply("wait", time=time)
            return self._app.time

    def sound(self) -> bytes:
        """The post's media file, or a hum where it has none. Nothing if the phone is muted."""
        if self.condition.muted or self._app.post is None:
            return b""
        file = self._app.post.media_file()
        return file.read_bytes() if file else _hum()

    def listing(self) -> str:
        link = self.condition.link
        return "" if link == "missing" else f"{self.serial}\t{link.replace('dead', 'device')}\n"

    def begin_operation(self) -> str:
        """Return the state of the link to the phone."""
        with self._lock:
            self.calls["operations"] += 1
            if self._offline_for:
                self._offline_for -= 1
                return "offline"
            return self.condition.link

    def store_file(self, path: str, content: bytes) -> None:
        self.files[path] = (len(content), hashlib.md5(content, usedforsecurity=False).hexdigest())

    def server_answers(self) -> bool:
        return self._server is not None or self.condition.other_automation == "answers"

    def start_server(self) -> object | None:
        """A token for the new server; None if the automation slot is taken."""
        with self._lock:
            if self._server or self.condition.other_automation:
                return None
            self.calls["servers"] += 1
            self._server, self._disconnected = object(), False
            return self._server

    def stop_server(self, server: object) -> None:
        with self._lock:
            if self._server is server:
                self._server = self._stalled = None

    def shell(self, line: str) -> bytes:
        command = line.removesuffix(_EXIT_MARKER)
        words = shlex.split(command)
        with self._lock:
            self.calls[" ".join(words[:2])] += 1
            if words == ["screencap", "-p"]:
                return self._screenshot("PNG")
            output = self._run(words)
        status = 127 if output is None else 0
        if output is None:
            output = f"/system/bin/sh: {command}: inaccessible or not found\n"
        return (output if command == line else f"{output}X4EXIT:{status}\n").encode()

    def call(self, method: str, parameters: Any) -> tuple[Any, str | None]:
        """Answer a JSON-RPC call with its result, and the kind of fault to go with it."""
        fault = self._next_fault(method)
        if fault and fault.kind == "slow":
            system.sleep(fault.amount)
        harshness = self._app.harshness
        if harshness and method == "click":
            self._take(min(harshness.swipe_s, _TAP_S))
        if harshness and method == "swipe":
            moves = parameters[-1] - 1
            self._take(harshness.swipe_s * moves / _MOVES * self._pace.uniform(0.8, 1.2))
        if self.condition.slow_s and method in ("swipe", "dumpWindowHierarchy"):
            self._take(self.condition.slow_s)
        answer = self._call(method, parameters, fault)
        if harshness and method == "dumpWindowHierarchy":
            self._take(harshness.dump_s * (1 + harshness.jitter * self._chance.uniform(-1, 1)))
        return answer

    def _call(self, method: str, parameters: Any, fault: Fault | None) -> tuple[Any, str | None]:
        kind = fault.kind if fault else None
        with self._lock:
            self._disconnected |= kind == "not_connected"
            if self._disconnected or kind == "denied":
                raise JavaError(_EXCEPTIONS["not_connected" if self._disconnected else "denied"])
            if kind == "server_dies":
                self._server = None
                return None, "drop"
            if kind == "stall":
                self._stalled = (method, parameters)
            if kind in ("stall", "ignore"):
                return True, kind
            if kind == "empty":
                return view.dump([], depth=0, rotation=0) if "dump" in method else None, None
            result = self._answer(method, parameters)
            if self._stalled:
                stalled, self._stalled = self._stalled, None
                self._answer(*stalled)
            if kind == "dead_object":
                raise JavaError(_EXCEPTIONS[kind])
            if kind == "crash":
                self.do("crash")
                self.do("cover", "crash")
            if fault and kind == "offline":
                self._offline_for, self._server, kind = int(fault.amount), None, "drop"
            return result, kind

    def dump(self, depth: int) -> str:
        condition = self.condition
        windows = [(name, root.nested(condition.nesting)) for name, root in self._windows()]
        windows.append(view.status_bar())
        # Android promises no order of windows.
        order = -1 if self.calls["dumpWindowHierarchy"] % 2 else 1
        rotated = condition.auto_rotate and condition.on_its_side
        dump = view.dump(windows[::order], depth=depth, rotation=int(rotated))
        for old, new in condition.renamed.items():
            dump = dump.replace(old, new)
        return dump

    def close(self) -> None:
        with self._lock:
            self._ledger.close()
        if self._open_port:
            self._open_port.stop()

    def _screenshot(self, format: str) -> bytes:
        return screenshot(self._windows(), format, self._app.playing)

    def _now(self) -> float:
        return self._epoch + system.monotonic() if self._real_time else self._app.time

    def _take(self, seconds: float) -> None:
        if self._real_time:
            system.sleep(seconds)
        else:
            self.wait_until(self._app.time + seconds)

    def _windows(self) -> list[view.Window]:
        if self._keyguard():
            words = "Enter PIN" if self.condition.locked else "Swipe up to open"
            return [("com.android.systemui", view.notice(words))]
        return self._app.windows(self._now() - self._app.time)

    def _keyguard(self) -> bool:
        """Whether the lock screen is up. A phone that is left parked falls asleep."""
        if not self._app.in_front and self._now() - self._touched_at > _SLEEPS_AFTER_S:
            self.condition.asleep, self._woken, self._touched_at = True, False, self._now()
        return self.condition.asleep or self.condition.locked

    def _launch(self) -> None:
        """Behind the lock screen an app starts, but plays nothing."""
        self._launch_waits = self._keyguard()
        if not self._launch_waits:
            self.do("launch")

    def _pass_keyguard(self) -> None:
        if self._woken and not self.condition.locked:
            self.condition.asleep, self._woken, self._touched_at = False, False, self._now()
            if self._launch_waits:
                self._launch()

    def _addresses(self) -> str:
        listing = "1: lo    inet 127.0.0.1/8 scope host lo\n"
        if not self.condition.exposed:
            return listing
        self._open_port = self._open_port or OpenPort(self.server_answers)
        return f"{listing}30: wlan0    inet {self._open_port.host}/24 scope global wlan0\n"

    def _touch(self, gesture: str, *points: float) -> None:
        """A harsh phone loses some swipes, and follows others, and bookmarks, with a prompt."""
        harshness = self._app.harshness
        if self._keyguard():
            if gesture == "swipe":
                self._pass_keyguard()
            return
        if harshness and gesture == "swipe" and self._chance.random() < harshness.lost_swipes:
            return
        effect = self.do(gesture, *points)
        if harshness and self._chance.random() < harshness.prompts:
            if "shows" in effect:
                self.do("cover", "friends")
            elif effect.get("effect") == "bookmark":
                self.do("cover", "collections")

    def _next_fault(self, method: str) -> Fault | None:
        with self._lock:
            self.calls[method] += 1
            fault = next((fault for fault in self.faults if fault.method == method), None)
            if fault is None:
                return None
            if fault.after:
                fault.after -= 1
                return None
            fault.times -= 1
            if fault.times <= 0:
                self.faults.remove(fault)
            return fault

    def _run(self, words: list[str]) -> str | None:
        """The command's output; None if there is no such command."""
        skin, condition = self._app.skin, self.condition
        component = f"{skin.package}/{skin.activity}" if condition.app_version else None
        match words:
            case ["echo", *rest]:
                return " ".join(rest) + "\n"
            case ["toybox", "md5sum", path] if path in self.files:
                return f"{self.files[path][1]}  {path}\n"
            case ["toybox", "md5sum", path]:
                return f"md5sum: {path}: No such file or directory\n"
            case ["getprop", name]:
                return _PROPERTIES.get(name, "") + "\n"
            case ["settings", "get", "system", "accelerometer_rotation"]:
                return f"{condition.auto_rotate:d}\n"
            case ["settings", "get", "global", "stay_on_while_plugged_in"]:
                return "15\n"
            case ["cmd", "package", "resolve-activity", "--brief", skin.package] if component:
                return f"priority=0 isDefault=false\n{component}\n"
            case ["cmd", "package", "resolve-activity", "--brief", _]:
                return "No activity found\n"
            case ["dumpsys", "package", skin.package]:
                return f"Packages:\n    versionCode=1\n    versionName={condition.app_version}\n"
            case ["dumpsys", "battery"]:
                level, tenths = condition.battery_percent, round(condition.battery_celsius * 10)
                status = 2 if condition.charging else 3
                return (
                    f"  status: {status}\n  level: {level}\n  scale: 100\n  temperature: {tenths}\n"
                )
            case ["dumpsys", "activity", "activities"] if self._app.floating:
                return _FLOATING_TASK.format(skin.package)
            case ["appops", "get", skin.package, "PICTURE_IN_PICTURE" as name]:
                return f"{name}: {'allow' if condition.picture_in_picture else 'ignore'}\n"
            case ["appops", "set", skin.package, "PICTURE_IN_PICTURE", "ignore"]:
                condition.picture_in_picture = False
                self.do("close_floating")
            case ["am", "force-stop", skin.package]:
                self.do("crash")
            case ["dumpsys", "audio"]:
                return _VOLUMES.format(*(("true", 0) if condition.muted else ("false", 8)))
            case ["dumpsys", "window", "policy"]:
                return _KEYGUARD.format(*map(json.dumps, (self._keyguard(), condition.locked)))
            case ["wm", "dismiss-keyguard"]:
                self._pass_keyguard()
            case ["ip", "-o", "addr"]:
                return self._addresses()
            case ["dumpsys", "window" | "activity", *_]:
                # As on recent Android, nothing here tells uiautomator2 which app is in front.
                return "\n"
            case ["am", "start", "-a", action, *_, "-n", named]:
                if (action, named) != (skin.launch_action, component):
                    return "Error: Activity not started, unable to resolve Intent\n"
                self._launch()
                return f"Starting: Intent {{ cmp={named} }}\n"
            case ["monkey", "-p", skin.package, *_]:
                condition.auto_rotate = True
                self._launch()
                return "Events injected: 1\n"
            case ["input", "keyevent", "KEYCODE_WAKEUP"]:
                self._woken = self._keyguard()
            case ["input", "keyevent", "KEYCODE_HOME" | "KEYCODE_BACK" | "HOME" | "BACK" as key]:
                self._launch_waits = False
                self.do(key.removeprefix("KEYCODE_").lower())
            case ["input", "keyevent", "KEYCODE_ENTER"]:
                self.do("enter")
            case ["wm", "size"]:
                return f"Physical size: {view.WIDTH}x{view.HEIGHT}\n"
            case ["dumpsys", "display"]:
                return "DisplayViewport{valid=true, orientation=0, deviceWidth=1080}\n"
            case _:
                return None
        return ""

    def _answer(self, method: str, parameters: Any) -> Any:
        app = self._app
        match method, parameters:
            case "dumpWindowHierarchy", [_, depth, *_]:
                return self.dump(depth)
            case "takeScreenshot", _:
                return base64.encodebytes(self._screenshot("JPEG")).decode()
            case "getClipboard", _:
                return self._link_for(*app.copied) if app.copied else None
            case "setClipboard", _:
                raise JavaError(_EXCEPTIONS["denied"])
            case "deviceInfo", _:
                size = {"displayWidth": view.WIDTH, "displayHeight": view.HEIGHT}
                return size | {"displayRotation": 0, "productName": "virtual", "screenOn": True}
            case "exist" | "waitForExists", [selector, *_]:
                return self._select(selector) is not None
            case "objInfo", [selector] if selected := self._select(selector):
                sides = dict(zip(("left", "top", "right", "bottom"), selected.box, strict=True))
                words = {"text": selected.text, "contentDescription": selected.description}
                return {"bounds": sides} | words
            case "setText", [{"focused": True}, text] if (held := app.focused_text) is not None:
                self.do("erase", len(held))
                self.do("type", text)
            case "objInfo" | "setText", _:
                raise JavaError("androidx.test.uiautomator.UiObjectNotFoundException")
            case "click", [x, y, *_]:
                self._touch("tap", x, y)
            case "swipe", [x1, y1, x2, y2, _]:
                self._touch("swipe", x1, y1, x2, y2)
            case "pressKey", ["home" | "back" as key]:
                self.do(key)
            case _:
                raise JavaError(f"java.lang.NoSuchMethodException: {method}")
        return True

    def _select(self, selector: dict[str, Any]) -> view.View | None:
        """The first view that a stock selector finds. Only other programs use those."""
        for candidate in (v for _, window in self._app.windows() for v in window.walk()):
            if (
                selector.get("text", candidate.text) == candidate.text
                and selector.get("description", candidate.description) == candidate.description
                and selector.get("descriptionContains", "") in candidate.description
                and selector.get("resourceId", candidate.id).rpartition("/")[2] == candidate.id
            ):
                return candidate
        return None


@cache
def _hum() -> bytes:
    """A second of a low tone, as a WAV file."""
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 16_000, 0, "NONE", ""))
        sound.writeframes((b"\x00\x01" * 80 + b"\x00\xff" * 80) * 100)
    return file.getvalue()
