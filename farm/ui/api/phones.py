"""Getting a host and its phones ready: `init`, `doctor`, `screen` and `confirm`."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Annotated

from farm.base.errors import FeedauditError, InputError
from farm.base.terminal import columns
from farm.ui.api.parameters import (
    USUAL_INVENTORY,
    AnyPath,
    Force,
    Help,
    OptionalInventory,
    ProfileFile,
)
from farm.ui.api.result import Result, announce

if TYPE_CHECKING:
    from farm.config.campaign import Campaign
    from farm.config.inventory import Inventory
    from farm.fleet.preflight.phone_checks import Check

Adb = Annotated[
    str | None, Help("The adb server, as HOST:PORT. By default $FEEDAUDIT_ADB, or 127.0.0.1:5037.")
]
OptionalCampaign = Annotated[
    AnyPath | None, Help("The campaign file. By default campaign.yaml, if there is one.")
]
_Serial = Annotated[str | None, Help("The phone, if there are several.")]
_APPS = "tiktok, youtube, instagram, or your own profile."

USUAL_CAMPAIGN, _PROFILE = Path("campaign.yaml"), Path("profile.yaml")
_STARTER_FILE = Path(__file__).parents[1] / "cli/starter_files/campaign.yaml"
_ANY_CAMPAIGN = {
    "goal": {"topic": "pets"},
    "accounts_per_arm": 8,
    "arms": {"driven": {"policy": "qlearning"}, "control": {"policy": "control"}},
}


def adb_server(adb: str | None) -> str:
    return (os.environ.get("FEEDAUDIT_ADB") or "127.0.0.1:5037") if adb is None else adb


def study_here(
    campaign: Path | None, inventory: Path | None, app: str | None = None
) -> tuple["Campaign", "Inventory", Path | None]:
    """The files that were named, or else this folder's, and the inventory's path if it has one."""
    from farm.audit.analysis.declaration import read_declared
    from farm.config.campaign import Campaign
    from farm.config.inventory import Inventory, read_inventory
    from farm.config.profile import load_profile
    from farm.fleet.preflight.preparation import check_offers

    campaign = campaign or (USUAL_CAMPAIGN if USUAL_CAMPAIGN.exists() else None)
    inventory = inventory or (USUAL_INVENTORY if USUAL_INVENTORY.exists() else None)
    study = read_declared(campaign) if campaign else Campaign.model_validate(_ANY_CAMPAIGN)
    if app and (own := load_profile(app)).app != study.app:
        if campaign:
            raise InputError(f"--app: {campaign} is for {study.app}, not {own.app}.")
        study = study.model_copy(update={"app": own.app, "app_profile": own})
    labs = read_inventory(inventory) if inventory else Inventory.model_construct(labs=[])
    if campaign:
        check_offers(campaign, study, labs.labs)
    return study, labs, inventory


def check_lines(checks: Sequence["Check"]) -> list[str]:
    """A table of the checks, and then each remedy once."""
    advice = defaultdict(list)
    for check in checks:
        if check.mend:
            advice[check.name, check.mend].append(check.subject)
    rows = [[check.subject, check.name, check.result, check.found] for check in checks]
    return [
        *columns(["where", "check", "result", "found"], rows),
        "",
        *(f"{name} ({', '.join(subjects)}): {mend}" for (name, mend), subjects in advice.items()),
    ]


def init(
    folder: Annotated[AnyPath, Help("Where to write the files.")] = Path(),
    *,
    adb: Adb = None,
    force: Force = False,
) -> Result:
    """Write an inventory of the attached phones, a campaign, and a copy of the app's profile."""
    import secrets

    from farm.config.profile import built_in_file
    from farm.fleet.preflight.starter_inventory import Rack, inventory_text, survey
    from farm.store.outputs import Output

    campaign, inventory, profile = (
        folder / USUAL_CAMPAIGN,
        folder / USUAL_INVENTORY,
        folder / _PROFILE,
    )
    output = Output(folder, [campaign.name, inventory.name, profile.name], None, "folder", force)
    output.check()
    try:
        rack = survey(adb_server(adb))
    except InputError as error:
        rack = Rack(adb_server(adb), problems=[str(error)])
    accounts = max(len(rack.models) // 2, 1) if rack.models else 8
    values = {"seed": secrets.randbelow(10**6), "app": rack.app, "accounts": accounts}
    with output.writing() as draft:
        (draft / USUAL_INVENTORY).write_text(inventory_text(rack, _PROFILE), "utf-8")
        (draft / USUAL_CAMPAIGN).write_text(Template(_STARTER_FILE.read_text()).substitute(values))
        (draft / _PROFILE).write_bytes(built_in_file(rack.app).read_bytes())
    lab = f"{len(rack.models)} phones" if rack.models else "a virtual lab, as no phone is ready"
    wrote = f"Wrote {inventory} with {lab}, {campaign} and {profile}."
    lines = [
        *(f"Left out: {problem}" for problem in rack.problems),
        wrote,
        f"Edit the campaign. Then, in {folder.absolute()}:",
        "  feedaudit doctor",
        *([f"  feedaudit confirm --app {rack.app}"] if rack.models else []),
        f"  feedaudit plan {USUAL_CAMPAIGN}",
        f"  feedaudit rehearse {USUAL_CAMPAIGN}",
        f"  feedaudit run {USUAL_CAMPAIGN} --out runs/first",
        "After the run you label some posts, which decide the verdict. It prints that command.",
    ]
    data = {"campaign": str(campaign), "inventory": str(inventory), "profile": str(profile)}
    return Result(wrote, data | {"phones": list(rack.models), "left_out": rack.problems}, lines)


def doctor(
    campaign: OptionalCampaign = None,
    *,
    inventory: OptionalInventory = None,
    no_models: Annotated[bool, Help("Do not download, load and time the models.")] = False,
    swipe: Annotated[bool, Help("Skip three posts on each phone, to time their slide.")] = False,
    link: Annotated[
        str | None, Help("A post's link to try for `media: link`, if not one on a clipboard.")
    ] = None,
    test_alerts: Annotated[bool, Help("Send a test to each lab's alerts.")] = False,
) -> Result:
    """Check the host, the models and every phone, and say how to mend what is wrong."""
    from farm.base.progress import progress
    from farm.fleet.preflight.doctor import Doctor
    from farm.fleet.preflight.phone_checks import Check

    study, labs, inventory = study_here(campaign, inventory)
    with progress() as display:
        examiner = Doctor(study, display, link, test_alerts, swipe)
        checks = list(examiner.examine(labs, models=not no_models))
    if inventory is None:
        checks.append(Check("host", "inventory", "warning", "none here", "Run `feedaudit init`."))
    counts = Counter(check.result for check in checks)
    summary = f"{counts['ok']} ok, {counts['warning']} warnings, {counts['failed']} failed."
    lines = [*check_lines(checks), summary]
    ok = not counts["failed"]
    return Result(summary, {"ok": ok, "checks": list(map(asdict, checks))}, lines, ok=ok)


def screen(
    dump: Annotated[
        AnyPath | None, Help("A saved dump, or a folder of them. Without one, a phone is read.")
    ] = None,
    *,
    app: Annotated[str | None, Help(f"{_APPS} By default the one on screen.")] = None,
    profile: ProfileFile = None,
    serial: _Serial = None,
    adb: Adb = None,
    save: Annotated[AnyPath | None, Help("A file for the phone's dump.")] = None,
    draw: Annotated[AnyPath | None, Help("A PNG file that shows what was found.")] = None,
    screenshot: Annotated[
        AnyPath | None, Help("The picture to draw a saved dump on, if not the one beside it.")
    ] = None,
    force: Force = False,
) -> Result:
    """Explain what feedaudit reads from a saved screen or a live phone."""
    from farm.config.profile import profile_for
    from farm.device.phones import explain
    from farm.device.phones.hierarchy import DumpError, parse_dump
    from farm.device.phones.screen import read_screen
    from farm.store.outputs import OutputFile

    if dump and serial:
        raise InputError("Give a saved dump or --serial, not both.")
    if dump and dump.is_dir():
        if save or draw or screenshot:
            raise InputError(
                f"{dump}: --save, --draw and --screenshot take one dump, not a folder."
            )
        surveyed = explain.survey(dump, app, profile)
        return Result(f"The dumps in {dump}", asdict(surveyed), explain.sentences(surveyed))
    # A phone may never show that screen again.
    saved = save and OutputFile(save, None, force=force, option="save")
    drawn = draw and OutputFile(draw, "screen", (".png",), force=force, option="draw")
    if dump:
        text, picture = explain.read_saved(dump, screenshot)
    else:
        text, picture = explain.read_live(adb_server(adb), serial, bool(draw))
    try:
        labels = profile_for(parse_dump(text).packages, app, profile)
        read = read_screen(text, labels)
    except DumpError as error:
        raise InputError(f"{dump}: not a hierarchy dump: {error}.") from error
    if drawn:
        with drawn.writing() as draft:
            explain.draw(read, picture, draft)
    # Last, since a dump that is there would keep an interrupted command from being repeated.
    if saved:
        saved.write_text(text)
    return Result(f"The screen reads as {read.name}", *explain.explained(read, labels))


def _ask(request: str) -> None:
    """Wait for the person who makes the gestures of `confirm`, at a terminal or in a notebook."""
    announce(f"{request} Then press Enter.")
    try:
        input()
    except EOFError:
        raise InputError("The input ended before the check did. Nothing is confirmed.") from None


def confirm(
    *,
    serial: _Serial = None,
    app: Annotated[str, Help(_APPS)] = "tiktok",
    adb: Adb = None,
    profile: ProfileFile = None,
) -> Result:
    """Check with you that ads and likes are read rightly. Until then, real phones only skip."""
    from farm.base import files
    from farm.base.host import state_folder
    from farm.config.profile import load_profile
    from farm.device.phones.borrow import borrowed, choose_serial
    from farm.device.phones.markers import ConfirmedMarkers, MisreadError, guided_check

    labels, adb = load_profile(app, profile), adb_server(adb)
    with borrowed(adb, choose_serial(adb, serial), labels) as phone:
        version = phone.app_version()
        announce(
            f"Phone {phone.serial} has version {version}. Sign in with a spare account: what you "
            "do here teaches the app. feedaudit only looks."
        )
        try:
            language, markers = guided_check(phone, _ask, announce)
        except MisreadError as error:
            saved = Path(f"misread-{datetime.now():%Y%m%d-%H%M%S}.xml")
            files.write_text(saved, error.screen.dump)
            raise FeedauditError(
                f"{error} Nothing is confirmed. The screen is saved as {saved}: find "
                "the marker in it, and put it in a profile of your own (docs/profiles.md)."
            ) from error
        phone.park()
    ConfirmedMarkers(state_folder(), labels).confirm(version, language, markers)
    line = (
        f"Confirmed for every phone that this host runs with version {version} in "
        f"'{language}': {', '.join(markers)}."
    )
    data = {"app": labels.app, "version": version, "language": language, "markers": markers}
    return Result(line, data, [line])
