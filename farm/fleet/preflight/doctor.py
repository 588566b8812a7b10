"""Whether this host and its labs are ready for a campaign."""

import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import packages_distributions
from pathlib import Path

from classifiers.senses import CAPTION
from farm.audit.scoring.models import blaming, fetch_models, time_senses
from farm.base.errors import FeedauditError, InputError
from farm.base.host import state_folder
from farm.base.progress import Display
from farm.config.campaign import Campaign
from farm.config.inventory import Inventory, Lab
from farm.device.phones.adb import attached
from farm.device.phones.capture import check_scrcpy
from farm.device.session.scoring import MOST_FRAMES
from farm.fleet.preflight.forecast import pool_warning
from farm.fleet.preflight.look_budget import PhoneSpeed
from farm.fleet.preflight.outside_checks import Trials, alert_checks, gpu_check, link_check
from farm.fleet.preflight.phone_checks import Check, PhoneCheckup, check, failed, step_time

_HOST = "host"
_OUR_PACKAGES = ("agents", "classifiers", "farm", "stats")
# Two journals and the Parquet; and, on a real phone, a screenshot and a dump.
_STEP_BYTES, _EVIDENCE_BYTES = 5_000, 400_000
_FRAME_BYTES, _COPIES_OF_A_READING = 100_000, 3
_SPARE_BYTES = 10**9


def examine(
    campaign: Campaign,
    inventory: Inventory,
    display: Display,
    *,
    models: bool,
    trials: Trials,
) -> list[Check]:
    # With groups, two are assumed.
    groups = 2 if campaign.compare_groups else 1
    accounts = campaign.accounts_per_arm * len(campaign.arms) * groups
    checks = [_packages(), _disk(campaign, accounts), *gpu_check(_HOST)]
    if trials.link:
        checks.append(link_check(_HOST, campaign.profile(), [trials.link.strip()]))
    speeds: dict[str, PhoneSpeed] = {}
    for lab in inventory.labs:
        display.stage(f"Checking lab '{lab.name}'")
        checks += _lab(campaign, lab, speeds, trials)
    phones = min(sum(len(lab.serials()) for lab in inventory.labs if lab.real_time), accounts)
    seconds: dict[str, float] = {}
    if models:
        checks += _models(campaign, phones, display, seconds)
    for serial, speed in sorted(speeds.items()):
        checks.append(step_time(campaign, serial, speed, seconds.get(CAPTION, 0), phones))
    return checks


def _packages() -> Check:
    owners = packages_distributions()
    clashes = [
        f"{owner} also installs '{package}'"
        for package in _OUR_PACKAGES
        for owner in sorted(set(owners.get(package, ())) - {"feedaudit"})
    ]
    mend = "Install feedaudit in a virtual environment of its own."
    return check(_HOST, "packages", not clashes, "; ".join(clashes) or "no clash", mend)


def _disk(campaign: Campaign, accounts: int) -> Check:
    free = shutil.disk_usage(Path.cwd()).free
    step_bytes = _STEP_BYTES + (_EVIDENCE_BYTES if campaign.evidence else 0)
    step_bytes += _COPIES_OF_A_READING * sum(s.reading_bytes for s in campaign.read_senses)
    backlog = MOST_FRAMES * _FRAME_BYTES if campaign.frame_senses else 0
    needed = accounts * (campaign.steps * step_bytes + backlog)
    room = f"{free / 1e9:,.1f} GB free here, and the run needs about {needed / 1e6:,.0f} MB"
    mend = "Free some space, or give `run` an --out on another disk."
    return check(_HOST, "disk", free > needed + _SPARE_BYTES, room, mend)


def _lab(
    campaign: Campaign, lab: Lab, speeds: dict[str, PhoneSpeed], trials: Trials
) -> Iterator[Check]:
    subject = f"lab {lab.name}"
    profile = campaign.profile(lab.profile)
    yield from alert_checks(campaign, lab, send=trials.alerts)
    if lab.virtual or lab.adb is None:
        yield Check(subject, "adb", "ok", f"{len(lab.serials())} virtual phones")
        return
    try:
        states = attached(lab.adb)
    except InputError as error:
        yield failed(subject, "adb", error)
        return
    yield Check(subject, "adb", "ok", f"{lab.adb} lists {len(states)} phones")
    if campaign.media == "capture":
        try:
            check_scrcpy(lab.adb)
            yield Check(subject, "scrcpy", "ok", "found")
        except InputError as error:
            yield failed(subject, "scrcpy", error)
    checkup = PhoneCheckup(
        campaign, profile, state_folder(), lab.adb, states, speeds, trials.swipes
    )
    # All at once, as in a run, so that the dump times include the hub's load.
    with ThreadPoolExecutor(32) as threads:
        for checks in threads.map(lambda phone: list(checkup.run(phone.serial)), lab.phones):
            yield from checks
    if campaign.media == "link" and not trials.link:
        yield link_check(subject, profile, checkup.links)


def _models(
    campaign: Campaign, phones: int, display: Display, seconds: dict[str, float]
) -> Iterator[Check]:
    """Adds each sense's time for one post to `seconds`."""
    try:
        with blaming(Path("campaign")):
            names = [model.name for model in fetch_models(campaign, display).values()]
        timed, device = time_senses(campaign, display)
        seconds |= timed
    except FeedauditError as error:
        yield failed(_HOST, "models", error)
        return
    yield Check(_HOST, "models", "ok", ", ".join(names))
    late = pool_warning(campaign, phones, seconds[CAPTION])
    speed = f"{seconds[CAPTION]:.3f} s a caption on the {device.upper()}"
    yield check(_HOST, "model speed", late is None, speed, late or "", "warning")
    for sense in campaign.read_senses:
        needed_s = phones * seconds[sense.name]
        result = (
            f"Each phone's frames will queue, and beyond {MOST_FRAMES} no more are taken."
            if sense.captures == "frame"
            else "The lab will wait for it after each block."
        )
        mend = (
            f"{phones} phones that skip show a new post every {campaign.look_s:g} s, and this "
            f"sense needs {needed_s:.1f} s for them. {result} Raise look_s, use a faster machine, "
            "or run fewer phones."
        )
        speed = f"{seconds[sense.name]:.3f} s a post"
        yield check(
            _HOST, f"{sense.name} speed", needed_s <= campaign.look_s, speed, mend, "warning"
        )
    # Imported here, since it loads torch.
    from classifiers.engine import gpu_problem

    if problem := gpu_problem():
        yield Check(_HOST, "GPU", "warning", "not used", problem)
