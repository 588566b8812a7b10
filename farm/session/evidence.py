"""Screenshots and raw dumps, kept in the run's folder and hashed in the journal."""

import hashlib
from pathlib import Path

from farm import files
from farm.data.records import Hashes
from farm.phones.adb import PhoneError
from farm.phones.driver import Phone
from farm.phones.screen import Screen
from farm.session.journal import SessionJournal


def keep(phone: Phone, screen: Screen, journal: SessionJournal, run: Path, stem: Path) -> Hashes:
    """Store both under the name `stem`, and return each file's SHA-256 by its path in `run`."""
    contents = {".xml": screen.dump.encode("utf-8", "replace")}
    try:
        contents[".jpg"] = phone.screenshot()
    except PhoneError as error:
        journal.write({"type": "error", "message": str(error)})
    stem.parent.mkdir(parents=True, exist_ok=True)
    hashes = {}
    for suffix, content in contents.items():
        with files.replacing(stem.with_suffix(suffix)) as draft:
            draft.write_bytes(content)
        name = stem.with_suffix(suffix).relative_to(run).as_posix()
        hashes[name] = hashlib.sha256(content).hexdigest()
    return hashes
