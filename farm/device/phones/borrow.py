"""Phones outside any run: whether a lab's can begin one, and taking one for a moment."""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

from farm.base.errors import InputError
from farm.base.host import state_folder
from farm.config.profile import Profile
from farm.device.phones.adb import PhoneError, UnfitError, attached, why_not_ready
from farm.device.phones.capture import IS_MUTED, check_scrcpy
from farm.device.phones.driver import Phone
from farm.device.phones.lock import lock_phone
from farm.device.phones.markers import ConfirmedMarkers, may_engage


def check_lab(
    lab: str, address: str, serials: list[str], profile: Profile, media: str
) -> list[str]:
    """The adb server answers, and each phone is ready, free, closed to the network and has the app.

    Returns a warning for each app version on which the phones could only skip, in any language.
    """
    for serial in serials:
        with lock_phone(address, serial):
            pass
    try:
        states = attached(address)
    except InputError as error:
        raise InputError(f"lab '{lab}': {error}") from error
    if problems := [why for s in serials if (why := why_not_ready(address, s, states))]:
        raise InputError("\n".join(f"lab '{lab}': {problem}" for problem in problems))
    if media == "capture":
        check_scrcpy(address)
    with ThreadPoolExecutor(32) as threads:
        examined = [threads.submit(_examine, address, s, profile, media) for s in serials]
    if failures := [e for one in examined if isinstance(e := one.exception(), PhoneError)]:
        raise InputError("\n".join(f"lab '{lab}': {failure}" for failure in failures))
    by_version = defaultdict(list)
    for serial, one in zip(serials, examined, strict=True):
        by_version[one.result()].append(serial)
    confirmed = ConfirmedMarkers(state_folder(), profile)
    return [
        f"WARNING: {', '.join(phones)} in lab '{lab}' will ONLY SKIP, in every arm. Nobody has "
        f"confirmed how ads and likes look in version {version} of the app. Stop now and run "
        "`feedaudit confirm`, unless that is what you want."
        for version, phones in by_version.items()
        if not any(
            may_engage(confirmed.markers(version, language)) for language in profile.languages
        )
    ]


def _examine(address: str, serial: str, profile: Profile, media: str) -> str | None:
    """Return the app's version, unless the phone is unfit for a run."""
    with borrowed(address, serial, profile) as phone:
        version = phone.app_version()
        phone.check_network()
        if media == "capture" and phone.volume() == 0:
            raise UnfitError("muted", serial, IS_MUTED)
        return version


def choose_serial(address: str, serial: str | None) -> str:
    """The phone that was named, or else the only one that is attached."""
    states = attached(address)
    if serial is None:
        if len(states) != 1:
            listed = (
                f"{len(states)} are attached: {', '.join(states)}" if states else "none is attached"
            )
            raise InputError(f"Name a phone with --serial. At {address}, {listed}.")
        (serial,) = states
    if problem := why_not_ready(address, serial, states):
        raise InputError(problem)
    return serial


@contextmanager
def borrowed(address: str, serial: str, profile: Profile) -> Iterator[Phone]:
    with lock_phone(address, serial), closing(Phone(address, serial, profile)) as phone:
        yield phone
