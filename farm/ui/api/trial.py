"""A first day with real phones: `trial`, `bundle` and `replay`."""

from collections.abc import Callable
from dataclasses import asdict
from itertools import count
from pathlib import Path
from statistics import median
from typing import Annotated, Any

from farm.base.errors import InputError
from farm.base.terminal import columns, next_line
from farm.ui.api.parameters import (
    AnyPath,
    Force,
    Help,
    OptionalInventory,
    ProfileFile,
    Run,
    Words,
)
from farm.ui.api.phones import (
    USUAL_CAMPAIGN,
    Adb,
    OptionalCampaign,
    adb_server,
    check_lines,
    study_here,
)
from farm.ui.api.result import Result

_Out = Annotated[AnyPath, Help("The bundle to write: a .zip file.")]
_Keep = Annotated[Words, Help("A word of the app's own to leave in the bundle. May be repeated.")]
_MOST_PHONES, _MOST_MINUTES = 2, 60
_SEND = (
    "It has no pictures. Names, captions and serials are replaced, and the app's own words stay."
)


def _interrupt_once() -> Callable[[int, object], None]:
    """A second Ctrl-C would end the process before its phones are parked."""
    signals = count()

    def interrupt(*_: object) -> None:
        if not next(signals):
            raise KeyboardInterrupt

    return interrupt


def trial(
    campaign: OptionalCampaign = None,
    *,
    handle: Annotated[Words, Help("The spare account that is signed in. One for each phone.")],
    serial: Annotated[Words, Help("The phone, if there are several. At most two.")] = (),
    actions: Annotated[
        bool, Help("Also watch, like, bookmark and dismiss a few posts, and make any set-up.")
    ] = False,
    minutes: Annotated[
        float, Help("About how long it takes. Actions add a fixed two minutes.")
    ] = 10,
    no_models: Annotated[bool, Help("Do not download, load and time the models.")] = False,
    inventory: OptionalInventory = None,
    app: Annotated[
        str | None, Help("The app, if there is no campaign and the phone has several.")
    ] = None,
    adb: Adb = None,
    profile: ProfileFile = None,
    out: _Out = Path("trial.zip"),
    keep: _Keep = (),
    force: Force = False,
) -> Result:
    """Take a spare account through all that a campaign does, and say what to mend."""
    from farm.base.progress import progress
    from farm.base.signals import on_stop_signals
    from farm.config.inventory import Lab, PhoneEntry
    from farm.device.phones.borrow import choose_serial
    from farm.fleet.preflight.preparation import installed_versions
    from farm.fleet.preflight.starter_inventory import survey, trial_inventory
    from farm.fleet.trial.bundle import pack
    from farm.fleet.trial.spare import plain_handles, refuse_a_studys_account
    from farm.fleet.trial.trial import Trial
    from farm.store.outputs import OutputFile

    if not 0 < minutes <= _MOST_MINUTES:
        raise InputError(f"--minutes must be above 0 and at most {_MOST_MINUTES}, not {minutes:g}.")
    handles = plain_handles(handle)
    if len(handles) != max(len(set(serial)), 1) or max(len(handles), len(serial)) > _MOST_PHONES:
        raise InputError("Give one or two phones, each with a --serial and a --handle of its own.")
    output = OutputFile(out, "bundle", (".zip",), force=force)
    study, labs, source = study_here(campaign, inventory, app)
    real = [lab for lab in labs.labs if lab.adb and adb in (None, lab.adb)]
    address = str(real[0].adb) if len(real) == 1 else adb_server(adb)
    profile = profile or (real[0].profile if len(real) == 1 else None)
    serials = [choose_serial(address, one) for one in dict.fromkeys(serial)]
    serials = serials or [choose_serial(address, None)]
    if not (app or campaign or USUAL_CAMPAIGN.exists()):
        study = study_here(None, inventory, survey(address).app)[0]
    if not study.profile(profile).has("profile_tab"):
        raise InputError(
            f"The profile of {study.app} has no `profile_tab`, so a trial cannot tell which "
            "account is signed in. Add that label, and `home_tab` (docs/profiles.md)."
        )
    phones = []
    for one, name in zip(serials, handles, strict=True):
        refuse_a_studys_account(study.app, one, name, labs, source)
        phones.append(PhoneEntry(serial=one, account=name, handle=name))
    lab = Lab(name="trial", adb=address, phones=phones, profile=profile)
    with progress() as display, on_stop_signals(_interrupt_once()):
        tried = Trial(study, lab, display, minutes, actions, models=not no_models)
        tried.run()
    with output.writing() as draft:
        draft.write_bytes(pack(tried.logs, tried.profile, installed_versions(), keep))

    checks = [*tried.checks, *(check for log in tried.logs for check in log.checks)]
    timings = [
        {"phone": log.serial, "call": call} | timing.model_dump()
        for log in tried.logs
        for call, timing in log.timings().items()
    ]
    rows = [
        [log.serial, call, timing.calls, f"{timing.median_s:.2f}", f"{timing.slow_s:.2f}"]
        for log in tried.logs
        for call, timing in log.timings().items()
        if timing.calls > 2
    ]
    dumps = [s for log in tried.logs for s in log.seconds.get("reading the screen", ())]
    entry = trial_inventory(survey(address), serials, profile, median(dumps) if dumps else None)
    look_s = tried.look_s and max(tried.look_s, study.look_s)
    faults = list(dict.fromkeys(check.name for check in checks if check.result == "failed"))
    summary = f"Not ready. Mend: {', '.join(faults)}." if faults else "Ready."
    lines = [
        *columns(["phone", "call", "times", "usual (s)", "slow (s)"], rows),
        *["", "For inventory.yaml:", *entry.splitlines(), ""],
        *([f"For the campaign: look_s: {look_s:g}", ""] if look_s else []),
        *check_lines(checks),
        f"Saved {out}, to replay or to send to feedaudit's developers. {_SEND}",
        *["No post was tapped. --actions would try each action."] * (not actions),
        summary,
    ]
    data: dict[str, Any] = {"ready": not faults, "checks": list(map(asdict, checks))}
    data |= {"timings": timings, "look_s": look_s, "inventory": entry, "bundle": str(out)}
    return Result(summary, data, lines, ok=not faults)


def bundle(
    run: Run,
    *,
    phone: Annotated[str, Help("The serial or account that was held.", aliases=("--serial",))],
    out: _Out = Path("bundle.zip"),
    keep: _Keep = (),
    force: Force = False,
) -> Result:
    """Save what a held phone showed as one file, with nothing private in it."""
    from farm.fleet.run.control import find_sessions
    from farm.fleet.trial.bundle import pack
    from farm.fleet.trial.held import held_phone
    from farm.store.manifest import read_run
    from farm.store.outputs import OutputFile

    output = OutputFile(out, "bundle", (".zip",), force=force)
    manifest, (account,) = read_run(run), find_sessions(run, [phone])
    log, profile = held_phone(run, manifest, account)
    with output.writing() as draft:
        draft.write_bytes(pack([log], profile, manifest.versions, keep))
    saved = f"Saved {out}. Screens in it: {len(log.shown)}."
    lines = [saved, _SEND, next_line("replay", out)]
    return Result(saved, {"bundle": str(out), "screens": len(log.shown)}, lines)


def replay(
    bundle: Annotated[AnyPath, Help("A file that `trial` or `bundle` wrote.")],
    *,
    profile: ProfileFile = None,
) -> Result:
    """Read a bundle's screens again, with no phone, and say whether a profile now passes."""
    from farm.config.profile import APPS, load_profile
    from farm.device.phones.screen import read_screen
    from farm.fleet.trial.bundle import reading, unpack
    from farm.fleet.trial.screens import check_screens, is_of_screens

    index, shown = unpack(bundle)
    if index.app in APPS:
        labels = load_profile(index.app, profile)
    elif profile:
        labels = load_profile(str(profile.absolute()))
    else:
        raise InputError(f"{bundle}: it shows the app '{index.app}'. Give its file as --profile.")
    checks = [c for name, own in shown.items() for c in check_screens(name, own, labels)]
    if not checks:
        raise InputError(f"{bundle}: it holds no posts, and no screen that stopped a phone.")
    changed = [
        then.file
        for phone in index.phones
        for then, now in zip(phone.screens, shown[phone.name], strict=True)
        if then.read_as != reading(read_screen(now.dump, labels))
    ]
    failures = (c for phone in index.phones for c in phone.checks if c.result == "failed")
    names = dict.fromkeys(check.name for check in failures if not is_of_screens(check))
    untried = [name for name in names if all(f"`{name}`" not in check.name for check in checks)]
    ok = all(check.result != "failed" for check in checks)
    summary = "The profile passes." if ok else "The profile fails."
    lines = [
        *check_lines(checks),
        f"Screens that now read differently: {len(changed)} of {sum(map(len, shown.values()))}.",
        *[f"Only a new trial can check what else failed: {', '.join(untried)}."] * bool(untried),
        summary,
    ]
    data = {"ok": ok, "checks": list(map(asdict, checks)), "changed": changed, "untried": untried}
    return Result(summary, data, lines, ok=ok)
