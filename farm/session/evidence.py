"""Screenshots and raw dumps, kept in the run's folder and hashed in the journal."""

import hashlib
from pathlib import Path

from farm import files
from farm.data.journal import Record
from farm.phones.adb import PhoneError
from farm.phones.driver import Phone
from farm.phones.screen import Screen
from farm.session.journal import SessionJournal


def keep(phone: Phone, screen: Screen, log: SessionJournal, run: Path, place: Path) -> Record:
    """Store both under the name `place`, and return each file's SHA-256 by its path in `run`."""
    contents = {".xml": screen.dump.encode("utf-8", "replace")}
    try:
        contents[".jpg"] = phone.screenshot()
    except PhoneError as error:
        log.write("error", message=str(error))
    place.parent.mkdir(parents=True, exist_ok=True)
    hashes = {}
    for suffix, content in contents.items():
        with files.replacing(place.with_suffix(suffix)) as draft:
            draft.write_bytes(content)
        name = place.with_suffix(suffix).relative_to(run).as_posix()
        hashes[name] = hashlib.sha256(content).hexdigest()
    return hashes
