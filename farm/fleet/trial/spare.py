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
    """Before the phone is touched. `source` names the inventory."""
    for lab in inventory.labs:
        for entry in lab.roster():
            if entry.handle == handle:
                whose = f"account '{entry.account}' of lab '{lab.name}'"
                raise InputError(f"{source}: @{handle} is the {whose}. {_USE_ANOTHER}")
        for phone in lab.phones:
            if phone.serial == serial and phone.account and not phone.handle:
                raise InputError(
                    f"{source}: phone {serial} has the study's account '{phone.account}', which "
                    f"may be @{handle}. Give that account its `handle`, or take the phone out."
                )
    state = state_folder()
    if (label := last_label(state, app, handle)) not in (None, SPARE_ACCOUNT):
        raise InputError(f"A run on this host has used @{handle}, as '{label}'. {_USE_ANOTHER}")
    if used_lately(Memo(state / "use", app, serial), time.time()):
        raise InputError(
            f"phone {serial}: a run has used it within the last day, with an account that may be "
            f"@{handle}. Use another phone, or wait."
        )
