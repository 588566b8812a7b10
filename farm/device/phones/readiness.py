"""Whether a lab's phones can begin a run, as seen from the lab's own host."""

from collections import defaultdict

from farm.base.errors import InputError
from farm.base.host import state_folder
from farm.config.profile import Profile
from farm.device.phones.adb import PhoneError, check_server
from farm.device.phones.capture import check_scrcpy
from farm.device.phones.confirmed_markers import ConfirmedMarkers, may_engage
from farm.device.phones.driver import Phone
from farm.device.phones.lock import lock_phone


def check_lab(
    lab: str, address: str, serials: list[str], profile: Profile, media: str
) -> list[str]:
    """The adb server answers, and each phone is ready, free and has the app. Changes nothing.

    Returns a warning for each app version on which the phones could only skip, in any language.
    """
    for serial in serials:
        lock_phone(address, serial).release()
    check_server(lab, address, serials)
    if media == "capture":
        check_scrcpy(address)
    by_version = defaultdict(list)
    try:
        for serial in serials:
            by_version[Phone(address, serial, profile).app_version()].append(serial)
    except PhoneError as error:
        raise InputError(f"lab '{lab}': {error}") from error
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
