"""Keeping a trial's account and a study's apart. What a trial does teaches the app."""

import re
import time
from collections.abc import Sequence

from farm.base.errors import InputError, shorten
from farm.base.host import Memo, state_folder
from farm.config.inventory import Inventory
from farm.device.session.caps import used_lately
from farm.device.session.health import SPARE_ACCOUNT, last_label

_USE_ANOTHER = "A trial teaches the app, so sign in with a spare account."


def plain_handles(given: Sequence[str]) -> list[str]:
    """Each once, as an inventory would hold it."""
    handles = [handle.strip().removeprefix("@").casefold() for handle in given]
    for handle in handles:
        if not re.fullmatch(r"[\w.-]{1,100}", handle):
            raise InputError(f"--handle: '{shorten(handle)}' is no handle. Write it as @spare.one")
    return list(dict.fromkeys(handles))


def refuse_a_studys_account(
    app: str, serial: str, handle: str, inventory: Inventory, source: object
) -> None:
    """A study's phone is refused too, since a post plays before its handle can be read.

    `source` names the inventory.
    """
    for lab in inventory.labs:
        for entry in lab.roster():
            if entry.handle == handle:
                whose = f"account '{entry.account}' of lab '{lab.name}'"
                raise InputError(f"{source}: @{handle} is the {whose}. {_USE_ANOTHER}")
        if lab.adb and serial in lab.serials():
            raise InputError(
                f"{source}: phone {serial} is in lab '{lab.name}', so a study's account may be "
                "signed in on it. Use a spare phone, or take the phone out of that file."
            )
    state = state_folder()
    if (label := last_label(state, app, handle)) not in (None, SPARE_ACCOUNT):
        raise InputError(f"A run on this host has used @{handle}, as '{label}'. {_USE_ANOTHER}")
    earlier = Memo(state / "accounts", app, serial).read()
    # The use of an account that has no handle is kept under its phone's serial.
    whose_use = [serial, *(name for name, label in earlier.items() if label != SPARE_ACCOUNT)]
    if any(used_lately(Memo(state / "use", app, one), time.time()) for one in whose_use):
        raise InputError(
            f"phone {serial}: a run has used it within the last day, so a study's account may be "
            "signed in on it. Use another phone, or wait."
        )
