"""Taking a phone for a moment, outside any run."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from farm.base.errors import InputError
from farm.base.inputs.yaml_file import read_yaml
from farm.config.profile import APPS, Profile, load_profile, read_profile
from farm.device.phones.adb import PhoneError, attached, why_not_ready
from farm.device.phones.driver import Phone
from farm.device.phones.lock import lock_phone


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
    lock = lock_phone(address, serial)
    try:
        with closing(Phone(address, serial, profile)) as phone:
            yield phone
    finally:
        lock.release()


def installed_apps(address: str, serial: str) -> list[str]:
    installed = []
    for app in APPS:
        try:
            Phone(address, serial, load_profile(app)).package()
        except PhoneError:
            continue
        installed.append(app)
    return installed


def profile_for(packages: frozenset[str], app: str | None, changes: Path | None) -> Profile:
    """The profile of the app that was named, or else of the one among these packages."""
    if app is None and changes and _is_whole(changes):
        return read_profile(changes)
    shown = (name for name in APPS if packages & set(load_profile(name).packages))
    return load_profile(app or next(shown, APPS[0]), changes)


def _is_whole(profile: Path) -> bool:
    data = read_yaml(profile).data
    return isinstance(data, dict) and {"packages", "ids", "languages"} <= data.keys()
