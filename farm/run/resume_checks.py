"""What may, and may not, differ when a run is taken up again."""

from collections.abc import Sequence
from pathlib import Path

from farm.data.manifest import FILE_NAME, Manifest
from farm.errors import InputError, shorten, suggest
from farm.study.campaign import read_campaign
from farm.study.digest import differences, study_digest


def check_unchanged(run: Path, manifest: Manifest, *, as_planned: bool) -> Manifest:
    """Whoever has edited the campaign expects it to take effect, and it never does.

    Only the app's own profile may change: the manifest is returned with that read afresh.
    """
    file, changed, campaign = manifest.campaign_file, "", manifest.campaign
    edited = manifest.digest != study_digest(campaign, manifest.plan)
    if file and file.is_file() and (edited or not as_planned):
        today = read_campaign(file, kept=campaign.app_profile)
        campaign = campaign.model_copy(update={"app_profile": today.app_profile})
        stored, written = (c.model_dump(mode="json") for c in (campaign, today))
        changed = differences(written, stored) if edited else differences(stored, written)
    if edited:
        raise InputError(
            f"{run / FILE_NAME}: its campaign or plan has been edited since the run began"
            f"{f': {changed}' if changed else ''}. Put it back as it was."
        )
    if changed:
        raise InputError(
            f"{file} has changed since the run began: {changed}. A run cannot change its "
            "campaign. Undo that, or give --as-planned to go on with the one that it began with."
        )
    return manifest.model_copy(update={"campaign": campaign})


def moved(manifest: Manifest, moves: Sequence[str]) -> Manifest:
    """Each of the `moves` is ACCOUNT=SERIAL. The session will record it as an event."""
    plan = {assignment.account: assignment for assignment in manifest.plan}
    ours = [assignment.account for assignment in manifest.sessions]
    for move in moves:
        account, _, serial = (part.strip() for part in move.rpartition("="))
        if not account or not serial or not serial.isprintable():
            raise InputError(f"--move should be ACCOUNT=SERIAL, not '{shorten(move)}'.")
        if account not in ours:
            raise InputError(f"--move: no account '{shorten(account)}'. {suggest(account, ours)}")
        if manifest.lab(plan[account].lab).virtual:
            raise InputError(f"--move: '{account}' is in a virtual lab, whose phones do not fail.")
        plan[account] = plan[account].model_copy(update={"serial": serial})
    seats: dict[tuple[str, int, str], str] = {}
    for a in plan.values():
        if (other := seats.setdefault((a.lab, a.wave, a.serial), a.account)) != a.account:
            raise InputError(f"--move: '{other}' and '{a.account}' would share phone {a.serial}.")
    return manifest.model_copy(update={"plan": list(plan.values())})
