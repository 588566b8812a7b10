"""Parking the phones of actors that have died, from their own host.

A lab that loses its head loses its actors too, perhaps with a video on screen, and the driver
cannot reach it to press Home. The host's supervisor can.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil
from filelock import FileLock

from farm.base import files
from farm.base.host import Memo
from farm.config.profile import Profile
from farm.device.phones.driver import park_unowned
from farm.fleet.cluster.records import cluster_folder, identity, living
from farm.fleet.cluster.start import in_cluster


def register(address: str, serial: str, profile: Profile) -> None:
    """Have this phone parked if this process ends before `unregister`. Call it before a gesture."""
    if not in_cluster():
        return
    note = _note(address, serial)
    stored = {
        "format": 1,
        "owner": identity(psutil.Process()),
        "address": address,
        "serial": serial,
        "profile": profile.model_dump_json(),
    }
    files.make_folder(note.parent)
    # So that Home is never pressed while a new actor makes a gesture.
    with FileLock(note.with_suffix(".lock")):
        files.write_text(note, json.dumps(stored))


def unregister(address: str, serial: str) -> None:
    _note(address, serial).unlink(missing_ok=True)


def registered() -> list[Path]:
    return sorted((cluster_folder() / "phones").glob("*.json"))


def park_if_abandoned(note: Path, say: Callable[[str], None]) -> None:
    """A phone that does not answer keeps its note, to be tried again."""
    with suppress(OSError, ValueError, LookupError), FileLock(note.with_suffix(".lock")):
        stored = json.loads(note.read_bytes())
        if living(stored["owner"]) is None:
            profile = Profile.model_validate_json(stored["profile"])
            if park_unowned(stored["address"], stored["serial"], profile):
                note.unlink()
                say(f"Parked phone {stored['serial']}, whose actor is gone.")


def _note(address: str, serial: str) -> Path:
    return Memo(cluster_folder() / "phones", address, serial).path
