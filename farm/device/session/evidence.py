"""Screenshots and raw dumps, kept in the run's folder and hashed in the journal."""

import hashlib

from farm.base import files
from farm.device.phones.adb import PhoneError
from farm.device.phones.driver import Phone
from farm.device.phones.screen import Screen
from farm.device.session.journal import SessionJournal
from farm.store.folder import RunFolder
from farm.store.records import Hashes


def keep(
    phone: Phone, screen: Screen, journal: SessionJournal, run: RunFolder, step: int | None = None
) -> Hashes:
    """Store both for a `step`, or as a screen that stopped one. Return each file's SHA-256."""
    whose = journal.session_id
    stem = run.stop_screen(whose, journal.length) if step is None else run.evidence(whose, step, "")
    contents = {".xml": screen.dump.encode("utf-8", "replace")}
    try:
        contents[".jpg"] = phone.screenshot()
    except PhoneError as error:
        journal.note_failure(error)
    stem.parent.mkdir(parents=True, exist_ok=True)
    hashes = {}
    for suffix, content in contents.items():
        with files.replacing(stem.with_suffix(suffix)) as draft:
            draft.write_bytes(content)
        name = stem.with_suffix(suffix).relative_to(run.path).as_posix()
        hashes[name] = hashlib.sha256(content).hexdigest()
    return hashes
