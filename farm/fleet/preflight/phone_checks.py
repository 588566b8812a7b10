"""What `doctor` checks on a phone, and how to mend each thing."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from farm.base.errors import InputError
from farm.base.host import state_folder
from farm.config.campaign import Campaign
from farm.config.items import MUTED, SILENT
from farm.config.profile import Profile
from farm.device.phones.adb import PhoneError, UnfitError, why_not_ready
from farm.device.phones.borrow import borrowed
from farm.device.phones.capture import UNMUTE, NoFrameError, Scrcpy, frame_of, listen
from farm.device.phones.driver import FLOATS_AFTER_S, Phone
from farm.device.phones.links import LinkReader
from farm.device.phones.markers import ConfirmedMarkers, describe, may_engage
from farm.device.phones.screen import Screen
from farm.device.session.health import FLAT_PERCENT, HOT_CELSIUS
from farm.fleet.preflight.forecast import PhoneSpeed, look_warning
from farm.store.pathway import scoring_time

Result = Literal["ok", "warning", "failed"]

_OPENING_S = 15
_SLOW_SWIPE_S = 1.0
_BAD_SETTINGS = (
    ("system/accelerometer_rotation", "1", "auto-rotate is on"),
    ("global/stay_on_while_plugged_in", "0", "the screen goes to sleep"),
)


@dataclass(frozen=True)
class Check:
    """One line of `doctor`: what was checked, what was found, and how to mend it."""

    subject: str
    name: str
    result: Result
    found: str
    mend: str | None = None


def check(
    subject: str, name: str, passed: bool, found: str, mend: str, worst: Result = "failed"
) -> Check:
    return Check(subject, name, "ok" if passed else worst, found, None if passed else mend)


def failed(subject: str, name: str, problem: object, mend: str | None = None) -> Check:
    """A problem's first sentence says what was found, and any others how to mend it."""
    cause, _, advice = str(problem).partition(". ")
    return Check(subject, name, "failed", cause, advice or mend)


@dataclass(frozen=True)
class PhoneCheckup:
    """The checks of a lab's phones. Each opens the app for a few seconds, and then parks it.

    It makes no gesture on a post unless it `swipes`, and listens to one if it `records`. Each
    phone that it timed is added to `speeds`.
    """

    campaign: Campaign
    profile: Profile
    address: str
    states: dict[str, str]
    speeds: dict[str, PhoneSpeed]
    swipes: bool
    records: bool
    links: list[str] = field(default_factory=list)
    """The links to the platform that were found on the phones' clipboards."""

    def run(self, serial: str) -> Iterator[Check]:
        if problem := why_not_ready(self.address, serial, self.states):
            yield failed(serial, "authorisation", problem)
            return
        yield Check(serial, "authorisation", "ok", "answers")
        try:
            with borrowed(self.address, serial, self.profile) as phone:
                yield from self._android(phone)
                closed = ", ".join(phone.check_network())
                state = f"cannot be reached at {closed}" if closed else "it has no address"
                yield Check(serial, "network", "ok", state)
                version = phone.app_version()
                yield Check(serial, "app", "ok", f"{phone.package()} {version}")
                try:
                    yield from self._feed(phone, version)
                finally:
                    with suppress(PhoneError):
                        phone.park()
                yield _picture_in_picture(phone)
                yield self._clipboard(phone)
        except UnfitError as error:
            name = "network" if error.kind == "exposed" else "lock screen"
            yield failed(serial, name, f"{error.reason}.", "Update Android, or use another phone.")
        except (PhoneError, InputError) as error:
            problem = str(error).removeprefix(f"phone {serial}: ")
            yield failed(serial, "app", problem, "Plug it in again, or reboot it.")

    def _android(self, phone: Phone) -> Iterator[Check]:
        judge, battery = partial(check, phone.serial), phone.battery()
        percent, celsius = battery.percent, battery.celsius
        yield judge(
            "battery",
            percent is not None and percent >= FLAT_PERCENT[1] and (celsius or 0) < HOT_CELSIUS[1],
            "not reported" if percent is None else f"{percent:.0f}%, {celsius or 0:g} °C",
            "Let it charge and cool, out of its case, on a powered hub. A flat or hot phone rests.",
            "warning",
        )
        faults = [fault for name, value, fault in _BAD_SETTINGS if phone.setting(name) == value]
        yield judge(
            "settings",
            not faults,
            " and ".join(faults) or "upright and awake",
            "Turn auto-rotate off, and 'Stay awake' on in the developer options.",
            "warning",
        )

    def _feed(self, phone: Phone, version: str | None) -> Iterator[Check]:
        judge = partial(check, phone.serial)
        phone.wake()
        phone.open_app()
        screen = _feed_or_whatever_stays(phone)
        yield judge(
            "feed screen",
            screen.item is not None,
            describe(screen),
            "Sign in, and clear whatever covers the feed. If the feed is there, "
            "see what `feedaudit screen` reads, and mend the profile.",
        )
        if screen.item is None or screen.language is None:
            if screen.detail == "elsewhere":
                languages = ", ".join(self.profile.languages)
                mend = f"Set the app to one of {languages}, or add its language to a profile."
                yield Check(phone.serial, "language", "warning", "not recognised", mend)
            return
        uncovered = self.campaign.classifier.language_warning([screen.language])
        yield judge("language", not uncovered, screen.language, uncovered or "", "warning")
        markers = ConfirmedMarkers(state_folder(), self.profile).markers(version, screen.language)
        yield judge(
            "markers",
            may_engage(markers),
            ", ".join(sorted(markers)) or "unconfirmed, so it can only skip",
            "Run `feedaudit confirm` once, with the campaign's app as --app, on a spare phone with "
            "this version and language.",
        )
        if "like" in screen.buttons and any(a.needs_bookmarks for a in self.campaign.arms.values()):
            yield judge(
                "bookmark button",
                "bookmark" in screen.boxes,
                "found" if "bookmark" in screen.boxes else "not on this post",
                "Some versions of Reels have none. Take `bookmark` out of the arms, or mend it in "
                "the profile.",
            )
        speed = PhoneSpeed.measure(phone, swipes=self.swipes)
        if self.campaign.keep_pictures or self.campaign.frame_senses:
            yield self._frame(phone, screen, speed.dump_s)
        if self.records:
            began, sound = time.monotonic(), self._sound(phone)
            yield sound
            if sound.result == "ok":
                extra_s = time.monotonic() - began - self.campaign.capture_s
                speed = replace(speed, recorder_s=max(extra_s, 0))
        self.speeds[phone.serial] = speed
        speed.remember(self.profile.app, phone.serial)
        if self.swipes:
            yield judge(
                "swipe time",
                speed.swipe_s < _SLOW_SWIPE_S,
                f"{speed.swipe_s:.2f} s",
                "A post plays on during its swipe. Close other apps, or try another cable.",
                "warning",
            )
        seconds = speed.dump_s
        yield judge(
            "dump time",
            seconds < self.campaign.look_s / 2,
            f"{seconds:.2f} s",
            "Reading the screen takes over half of look_s, and counts as viewing. Raise look_s, "
            "close other apps, or try another cable.",
            "warning",
        )

    def _sound(self, phone: Phone) -> Check:
        seconds, recorder = self.campaign.capture_s, Scrcpy(self.address, phone.serial)
        with TemporaryDirectory() as folder:
            error = listen(phone, recorder, seconds, Path(folder) / "sound.wav")
        mend = {
            MUTED: f"{UNMUTE}.",
            SILENT: f"{UNMUTE}. If this post has no sound, run this again with --swipe.",
        }.get(
            error or "", "Recording needs Android 11 or later. Try scrcpy by itself on the phone."
        )
        return check(phone.serial, "audio", not error, error or f"recorded {seconds} s", mend)

    def _frame(self, phone: Phone, screen: Screen, dump_s: float) -> Check:
        began = time.monotonic()
        try:
            frame_of(phone.screenshot(), screen.dump, self.profile.picture)
        except NoFrameError as error:
            mend = "Run this again, since a post can begin in black. An app may forbid screenshots."
            return Check(phone.serial, "frame", "warning", str(error), mend)
        seconds = time.monotonic() - began
        mend = "The dump and the screenshot together take longer than look_s. Raise look_s."
        in_time = dump_s + seconds < self.campaign.look_s
        return check(phone.serial, "frame", in_time, f"{seconds:.2f} s", mend, "warning")

    def _clipboard(self, phone: Phone) -> Check:
        needed = self.campaign.media == "link"
        try:
            text = phone.clipboard() or ""
        except PhoneError:
            mend = "Use `media: capture` or `none`."
            return check(phone.serial, "clipboard", not needed, "cannot be read", mend)
        # Whatever else it holds is private.
        if LinkReader(self.profile.link_hosts).allows(text.strip()):
            self.links.append(text.strip())
        mend = "Copy any text on the phone, and run this again. If it stays empty, use no links."
        state = "can be read" if text else "empty, or hidden from us"
        return check(phone.serial, "clipboard", bool(text) or not needed, state, mend, "warning")


def _feed_or_whatever_stays(phone: Phone) -> Screen:
    deadline = time.monotonic() + _OPENING_S
    while (screen := phone.look()).name == "unknown" and time.monotonic() < deadline:
        if screen.detail == "other_tab" and "for_you" in screen.buttons:
            phone.tap(screen.buttons["for_you"])
        elif screen.handle:
            # Whoever signed in has left the profile page open.
            phone.back()
        time.sleep(0.5)
    return screen


def _picture_in_picture(phone: Phone) -> Check:
    """Just after Home. An app may float only some posts, so its permission counts too."""
    time.sleep(FLOATS_AFTER_S)
    mend = (
        "Turn it off under Settings > Apps > Special app access > Picture-in-picture, or with "
        f"`adb -s SERIAL shell appops set {phone.package()} PICTURE_IN_PICTURE ignore`."
    )
    if phone.floats():
        phone.stop_app()
        return Check(
            phone.serial, "picture-in-picture", "failed", "a post played on after Home", mend
        )
    allowed = phone.may_float()
    state = "allowed, so a post may play on after Home" if allowed else "off"
    return check(phone.serial, "picture-in-picture", not allowed, state, mend, "warning")


def step_time(
    campaign: Campaign, serial: str, speed: PhoneSpeed, caption_s: float, phones: int
) -> Check:
    """It fails if even a post that has the models to itself does not fit in a look."""
    together = speed.look_times(campaign, phones * caption_s)
    times = f"{together.read_s:.2f} s to read a post"
    if caption_s:
        times += f", and up to {together.score_s:.2f} s more to score it"
    warning = look_warning(campaign, together)
    all_late = caption_s > scoring_time(campaign.look_s, speed.read_s)
    return check(
        serial, "step time", not warning, times, warning or "", "failed" if all_late else "warning"
    )
