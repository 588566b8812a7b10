"""What may, and may not, differ when a run is taken up again."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from farm.base.errors import InputError, shorten, suggest
from farm.base.inputs.form import beside, fill
from farm.base.inputs.yaml_file import read_yaml
from farm.config.campaign import Campaign
from farm.config.digest import differences
from farm.config.profile import names_a_file
from farm.store.folder import RunFolder
from farm.store.manifest import FILE_NAME, Manifest
from farm.store.migrate import current_keys
from farm.store.seal import changed_scoring, read_seal


def check_unchanged(run: Path, manifest: Manifest, *, as_planned: bool) -> Manifest:
    """Whoever has edited the campaign expects it to take effect, and it never does.

    Only the app's own profile may change: the manifest is returned with that read afresh.
    """
    file, changed, campaign = manifest.campaign_file, "", manifest.campaign
    edits = [*manifest.changed_declaration(), *changed_scoring(read_seal(RunFolder(run)), manifest)]
    if file and file.is_file() and (edits or not as_planned):
        today = _read_again(file, manifest)
        campaign = campaign.model_copy(update={"app_profile": today.app_profile})
        stored, written = (c.model_dump(mode="json") for c in (campaign, today))
        changed = differences(written, stored) if edits else differences(stored, written)
    if edits:
        raise InputError(
            f"{run / FILE_NAME}: {edits[0]}{f': {changed}' if changed else ''}. Put it back as it "
            "was."
        )
    if changed:
        raise InputError(
            f"{file} has changed since the run began: {changed}. A run cannot change its "
            "campaign. Undo that, or give --as-planned to go on with the one that it began with."
        )
    return manifest.model_copy(update={"campaign": campaign})


def _read_again(path: Path, manifest: Manifest) -> Campaign:
    """The campaign file, with the keys and the defaults that held when the run began."""
    file, kept = read_yaml(path), manifest.campaign.app_profile
    if not isinstance(file.data, dict):
        return fill(Campaign, file)
    written, app = file.data, str(file.data.get("app"))
    if kept and names_a_file(app) and not beside(path.parent, app).exists():
        written = written | {"app": kept.app, "app_profile": kept}
    # Only an edited file is at odds with its run's defaults. It is then read as it stands.
    with suppress(InputError, TypeError):
        written, stored = current_keys(written), manifest.campaign.model_dump(mode="json")
        defaulted = tuple(f"{place}." for place in manifest.defaulted)
        return fill(Campaign, replace(file, data=_with_defaults(written, stored, defaulted)))
    return fill(Campaign, replace(file, data=written))


def _with_defaults(written: Any, stored: Any, defaulted: tuple[str, ...], place: str = "") -> Any:
    """What is `written`, with the `stored` value of each key that it left out then and now."""
    if isinstance(written, list) and isinstance(stored, list) and len(written) == len(stored):
        pairs = enumerate(zip(written, stored, strict=True), 1)
        return [_with_defaults(*pair, defaulted, f"{place}{number}.") for number, pair in pairs]
    if not (isinstance(written, dict) and isinstance(stored, dict)):
        return written
    given = {
        key: _with_defaults(value, stored.get(key), defaulted, f"{place}{key}.")
        for key, value in written.items()
        if value is not None
    }
    # An arm's `sources` are no default: they are read again from its own files.
    keys = [key for key in stored if f"{place}{key}.".startswith(defaulted) and key != "sources"]
    return {key: stored[key] for key in keys} | given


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
