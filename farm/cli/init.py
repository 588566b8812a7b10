"""feedaudit init"""

from pathlib import Path
from typing import Annotated

import typer

from farm.cli.options import USUAL_ADB, AdbOption
from farm.errors import InputError
from farm.terminal import say

_CAMPAIGN, _INVENTORY, _PROFILE = "campaign.yaml", "inventory.yaml", "profile.yaml"


def init(
    folder: Annotated[Path, typer.Argument(help="Where to write the files.")] = Path(),
    adb: AdbOption = USUAL_ADB,
) -> None:
    """Write an inventory of the attached phones, a campaign, and a copy of the app's profile."""
    import secrets
    from string import Template

    from farm import files
    from farm.phones.profile import built_in_file
    from farm.preflight.starter_inventory import Rack, inventory_text, survey

    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: not a folder.")
    if taken := [name for name in (_CAMPAIGN, _INVENTORY, _PROFILE) if (folder / name).exists()]:
        raise InputError(f"{folder / taken[0]}: exists already. Name another folder.")
    try:
        rack = survey(adb)
    except InputError as error:
        rack = Rack(adb, problems=[str(error)])
    campaign = Template(Path(__file__).with_name("starter_files").joinpath(_CAMPAIGN).read_text())
    accounts = max(len(rack.models) // 2, 1) if rack.models else 8
    values = {"seed": secrets.randbelow(10**6), "app": rack.app, "accounts": accounts}
    folder.mkdir(parents=True, exist_ok=True)
    files.write_text(folder / _INVENTORY, inventory_text(rack, Path(_PROFILE)))
    files.write_text(folder / _CAMPAIGN, campaign.substitute(values))
    files.write_text(folder / _PROFILE, built_in_file(rack.app).read_text(encoding="utf-8"))
    found = f"{len(rack.models)} phones" if rack.models else "a virtual lab, as no phone is ready"
    say(
        *(f"Left out: {problem}" for problem in rack.problems),
        f"Wrote {folder / _INVENTORY} with {found}, {folder / _CAMPAIGN} and {folder / _PROFILE}.",
        f"Edit the campaign. Then, in {folder.absolute()}:",
        "  feedaudit doctor",
        *([f"  feedaudit confirm --app {rack.app}"] if rack.models else []),
        f"  feedaudit plan {_CAMPAIGN}",
        f"  feedaudit run {_CAMPAIGN} --out runs/first",
    )
