"""What `doctor` checks besides phones and models: alerts, the platform's site and the GPU."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from classifiers.gpu_card import installed_driver
from farm.base.errors import InputError
from farm.config.campaign import Campaign
from farm.config.inventory import Lab
from farm.config.profile import Profile
from farm.device.phones.links import LinkReader, UnavailableError
from farm.fleet.alerts import receivers
from farm.fleet.preflight.phone_checks import Check, check, failed


@dataclass(frozen=True)
class Trials:
    """What the user has asked `doctor` to try that has an effect beyond this host."""

    link: str | None = None
    alerts: bool = False
    swipes: bool = False


def alert_checks(campaign: Campaign, lab: Lab, *, send: bool) -> Iterator[Check]:
    subject = f"lab {lab.name}"
    try:
        known = receivers(lab)
    except InputError as error:
        yield failed(subject, "alerts", error)
        return
    if send and not known:
        yield Check(subject, "alerts", "warning", "it has none", "Add `alerts` to the inventory.")
    text = f"This is a test. Lab '{lab.name}' will write here when a phone needs a person."
    for receiver in known:
        if receiver.mistyped:
            doubt = "an address of Discord or Teams is not in the form that their webhooks have"
            yield Check(subject, "alerts", "warning", doubt, "Copy it again from the app.")
        if not send:
            yield Check(subject, "alerts", "ok", f"{receiver.name}: --test-alerts would try it")
            continue
        message = {"text": text, "campaign": campaign.name, "cause": "test", "lab": lab.name}
        problem = receiver.send(message)
        outcome = f"{receiver.name}: {problem or 'the test was accepted'}"
        mend = "Check the address, and that this host may reach it."
        yield check(subject, "alerts", problem is None, outcome, mend)


def link_check(subject: str, profile: Profile, links: Sequence[str]) -> Check:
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
            mend = "Try another post's link. If the site refuses this host, use `media: capture`."
            return Check(subject, "link", "failed", str(error), mend)
    outcome = f"read a post and its {len(media):,} bytes of media" if media else "read a photo post"
    return check(subject, "link", bool(media), outcome, "Try a video's link as well.", "warning")


def gpu_check(subject: str) -> Iterator[Check]:
    """Nothing for a host with no NVIDIA card, which then need not load torch."""
    if (driver := installed_driver()) is None:
        return
    from classifiers.engine import gpu_problem

    state, _, mend = (gpu_problem() or f"NVIDIA driver {driver}").partition(". ")
    yield check(subject, "gpu", not mend, state, mend, "warning")
