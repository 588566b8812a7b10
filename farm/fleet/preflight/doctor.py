"""Whether this host and its labs are ready for a campaign."""

import shutil
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import packages_distributions
from pathlib import Path

from classifiers.gpu_card import installed_driver
from classifiers.senses import CAPTION
from farm.audit.scoring.models import blaming, fetch_models, time_senses
from farm.base.errors import FeedauditError, InputError
from farm.base.host import OUR_PACKAGES
from farm.base.progress import Display
from farm.config.campaign import Campaign
from farm.config.inventory import Inventory, Lab
from farm.config.items import HIDDEN
from farm.config.profile import Profile
from farm.device.phones.adb import attached
from farm.device.phones.capture import check_scrcpy
from farm.device.phones.links import LinkReader, UnavailableError
from farm.device.session.scoring import MOST_FRAMES
from farm.fleet.alerts import receivers
from farm.fleet.preflight.forecast import DiskSpace, PhoneSpeed, pool_warning
from farm.fleet.preflight.phone_checks import Check, PhoneCheckup, check, failed, step_time
from farm.fleet.preflight.steering_judge import judge_problems

_HOST = "host"
_SPARE_BYTES = 10**9


@dataclass(frozen=True)
class Doctor:
    """The checks for one campaign. `link`, `test_alerts` and `swipe` are the command's options."""

    campaign: Campaign
    display: Display
    link: str | None
    test_alerts: bool
    swipe: bool
    _speeds: dict[str, PhoneSpeed] = field(default_factory=dict)

    def examine(self, inventory: Inventory, *, models: bool) -> Iterator[Check]:
        campaign, caption_s = self.campaign, 0.0
        # With groups, two are assumed.
        groups = 2 if campaign.compare_groups else 1
        accounts = campaign.accounts_per_arm * len(campaign.arms) * groups
        yield from (_packages(), _disk(campaign, accounts), *_gpu(loads_torch=models))
        if campaign.judged_arms:
            self.display.stage("Trying the judge")
            yield _judge(campaign)
        if self.link:
            yield _link(_HOST, campaign.profile(), [self.link.strip()])
        for lab in inventory.labs:
            self.display.stage(f"Checking lab '{lab.name}'")
            yield from self._alerts(f"lab {lab.name}", lab)
            yield from self._lab(f"lab {lab.name}", lab)
        phones = min(sum(len(lab.serials()) for lab in inventory.labs if lab.real_time), accounts)
        if models:
            caption_s = yield from self._models(phones)
        for serial, speed in sorted(self._speeds.items()):
            yield step_time(campaign, serial, speed, caption_s, phones)

    def _alerts(self, subject: str, lab: Lab) -> Iterator[Check]:
        report = partial(Check, subject, "alerts")
        try:
            known = receivers(lab)
        except InputError as error:
            yield failed(subject, "alerts", error)
            return
        if self.test_alerts and not known:
            yield report("warning", "it has none", "Add `alerts` to the inventory.")
        text = f"This is a test. Lab '{lab.name}' will write here when a phone needs a person."
        message = {"text": text, "campaign": self.campaign.name, "cause": "test", "lab": lab.name}
        for receiver in known:
            if receiver.mistyped:
                doubt = "an address of Discord or Teams is not in the form that their webhooks have"
                yield report("warning", doubt, "Copy it again from the app.")
            if not self.test_alerts:
                yield report("ok", f"{receiver.name}: --test-alerts would try it")
            elif problem := receiver.send(message):
                mend = "Check the address, and that this host may reach it."
                yield report("failed", f"{receiver.name}: {problem}", mend)
            else:
                yield report("ok", f"{receiver.name}: the test was accepted")

    def _lab(self, subject: str, lab: Lab) -> Iterator[Check]:
        campaign, profile = self.campaign, self.campaign.profile(lab.profile)
        if lab.virtual or lab.adb is None:
            yield Check(subject, "adb", "ok", f"{len(lab.serials())} virtual phones")
            return
        try:
            states = attached(lab.adb)
        except InputError as error:
            yield failed(subject, "adb", error)
            return
        yield Check(subject, "adb", "ok", f"phones at {lab.adb}: {len(states)}")
        records = campaign.media == "capture"
        if records:
            try:
                check_scrcpy(lab.adb)
                yield Check(subject, "scrcpy", "ok", "found")
            except InputError as error:
                records = False
                yield failed(subject, "scrcpy", error)
        checkup = PhoneCheckup(
            campaign, profile, lab.adb, states, self._speeds, self.swipe, records
        )
        # All at once, as in a run, so that the dump times include the hub's load.
        with ThreadPoolExecutor(32) as threads:
            for checks in threads.map(lambda phone: list(checkup.run(phone.serial)), lab.phones):
                yield from checks
        if campaign.media == "link" and not self.link:
            yield _link(subject, profile, checkup.links)

    def _models(self, phones: int) -> Generator[Check, None, float]:
        """Returns the seconds for one caption, or 0 if the models cannot be timed."""
        campaign, look_s = self.campaign, self.campaign.look_s
        try:
            with blaming(Path("campaign")):
                names = [model.name for model in fetch_models(campaign, self.display).values()]
            seconds, device = time_senses(campaign, self.display)
        except FeedauditError as error:
            yield failed(_HOST, "models", error)
            return 0
        yield Check(_HOST, "models", "ok", ", ".join(names))
        late = pool_warning(campaign, phones, seconds[CAPTION])
        speed = f"{seconds[CAPTION]:.3f} s a caption on the {device}"
        yield check(_HOST, "model speed", late is None, speed, late or "", "warning")
        for sense in campaign.read_senses:
            needed_s = phones * seconds[sense.name]
            result = "The lab will wait for it after each block."
            if sense.captures == "frame":
                result = (
                    f"Each phone's frames will queue, and beyond {MOST_FRAMES} no more are taken."
                )
            mend = (
                f"{phones} phones that skip show a new post every {look_s:g} s, and this sense "
                f"needs {needed_s:.1f} s for them. {result} Raise look_s, use a faster machine, or "
                "run fewer phones."
            )
            speed = f"{seconds[sense.name]:.3f} s a post"
            yield check(_HOST, f"{sense.name} speed", needed_s <= look_s, speed, mend, "warning")
        return seconds[CAPTION]


def _packages() -> Check:
    owners = packages_distributions()
    clashes = [
        f"{owner} also installs '{package}'"
        for package in OUR_PACKAGES
        for owner in sorted(set(owners.get(package, ())) - {"feedaudit"})
    ]
    mend = "Install feedaudit in a virtual environment of its own."
    return check(_HOST, "packages", not clashes, "; ".join(clashes) or "no clash", mend)


def _disk(campaign: Campaign, accounts: int) -> Check:
    free, needed = shutil.disk_usage(Path.cwd()).free, DiskSpace.of(campaign, accounts)
    room = f"{free / 1e9:,.1f} GB free here, and the run needs {needed}"
    mend = "Free some space, or give `run` an --out on another disk."
    return check(_HOST, "disk", free > needed.total + _SPARE_BYTES, room, mend)


def _link(subject: str, profile: Profile, links: Sequence[str]) -> Check:
    """It never copies a link itself, since that may count as a share by a research account."""
    if not links:
        mend = "Give a post's link with --link, or copy one on a spare phone, and run this again."
        return Check(subject, "link", "warning", "there was none to try", mend)
    with closing(LinkReader(profile.link_hosts)) as reader:
        if not reader.allows(links[0]):
            hosts = ", ".join(profile.link_hosts) or "none"
            mend = f"Give an https link to a post on one of the profile's `link_hosts`: {hosts}."
            return Check(subject, "link", "failed", "it does not lead to the platform", mend)
        try:
            media = reader.media(reader.post(links[0]))
        except UnavailableError as error:
            if str(error) == HIDDEN:
                return Check(subject, "link", "warning", HIDDEN, "Try another post's link.")
            mend = "Try another post's link. If the site refuses this host, use `media: capture`."
            return Check(subject, "link", "failed", str(error), mend)
    outcome = f"read a post and its {len(media):,} bytes of media" if media else "read a photo post"
    return check(subject, "link", bool(media), outcome, "Try a video's link as well.", "warning")


def _judge(campaign: Campaign) -> Check:
    fault, slow = judge_problems(campaign)
    found, _, mend = (fault or "".join(slow) or "it answers in time").partition(". ")
    return check(_HOST, "judge", not (fault or slow), found, mend, "failed" if fault else "warning")


def _gpu(*, loads_torch: bool) -> Iterator[Check]:
    """Nothing for a host with no NVIDIA card, which then need not load torch."""
    if (driver := installed_driver()) is None and not loads_torch:
        return
    from classifiers.engine import gpu_problem

    if (problem := gpu_problem()) or driver is not None:
        state, _, mend = (problem or f"NVIDIA driver {driver}").partition(". ")
        yield check(_HOST, "gpu", not mend, state, mend, "warning")
