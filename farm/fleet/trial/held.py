"""What a run has kept of one of its phones, for a bundle."""

from pathlib import Path

from farm.base.errors import InputError
from farm.base.inputs.json_lines import read_json
from farm.config.plan import Assignment
from farm.config.profile import Profile
from farm.fleet.trial.bundle import PhoneLog
from farm.store.folder import RunFolder
from farm.store.manifest import Manifest
from farm.store.records import read_session


def held_phone(run: Path, manifest: Manifest, account: Assignment) -> tuple[PhoneLog, Profile]:
    """Its log, and the profile that last read it. Neither names its arm or its actions."""
    folder = RunFolder(run)
    names = [name for a in manifest.plan for name in (a.account, a.handle, a.serial) if name]
    log, journal = PhoneLog(account.serial, names), folder.journal(account.session_id)
    log.take_in(read_session(journal) if journal.exists() else (), run)
    if not any(record["type"] == "hold" for record in log.records):
        raise InputError(
            f"{run}: account '{account.account}' was never held, so none of its screens was kept. "
            "`feedaudit trial` makes a bundle of any phone."
        )
    digests = [record["profile"] for record in log.records if record["type"] == "health"]
    copies = [copy for copy in map(folder.profile, digests[-1:]) if copy.is_file()]
    profile = (
        Profile.model_validate(read_json(copies[0])) if copies else manifest.campaign.profile()
    )
    log.keep_a_sample(profile)
    return log, profile
