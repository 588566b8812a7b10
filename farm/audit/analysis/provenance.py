"""The facts that a regulator looks for, from the campaign's `about` block and the run itself.

The report and an export's datasheet both give them. What nobody stated is said to be unstated.
"""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from farm.audit.analysis.declaration import describe
from farm.audit.analysis.words import names
from farm.base.errors import counted
from farm.config.campaign import About
from farm.store.manifest import Manifest

DEPARTURES, UNMEASURED, CHECKING = (
    "Departures from the plan",
    "What could not be measured",
    "How to check the evidence",
)
UNSTATED = "Not stated."

_PLATFORMS = {"tiktok": "TikTok", "youtube": "YouTube Shorts", "instagram": "Instagram Reels"}
# Every other kind of event is a departure, so a new kind is never left out by oversight.
_AS_PLANNED = (
    "fresh_start",
    "set_up",
    "searched",
    "search_help",
    "switch",
    "earlier_accounts",
    "resume",
    "try_again",
)
_EVENTS = {
    "search_blocked": "the app blocked a search, so the account watched no results",
    "search_empty": "a search found nothing",
    "search_ended": "a search had fewer results than planned",
    "search_unread": "a search's results could not be read",
    "withdrawn": "an account was given up",
    "give_up": "a person gave the order to give an account up",
    "moved": "an account moved to another phone",
    "skip_only": "an account could only skip",
    "app_changed": "the app was updated",
    "gap": "a phone was parked for over half an hour",
    "restart": "a session was restarted",
    "unattended": "the app may have played unattended",
    "unrecorded": "an account was shown items that this copy of the run lacks",
    "host_slept": "the host slept",
    "clock_step": "the host's clock was set",
    "picture_in_picture": "a post played on in picture-in-picture",
    "pause": "a person paused a phone",
    "stop": "a person stopped a phone",
    "dialog": "a prompt was declined",
    "follows_nobody": "an account had no Following feed",
}

Period = tuple[np.datetime64, np.datetime64]


def about_of(manifest: Manifest | None) -> About:
    return (manifest and manifest.campaign.about) or About()


def platform(manifest: Manifest | None) -> str | None:
    """None if nothing says which it was."""
    if manifest is None or manifest.imported:
        return None
    campaign = manifest.campaign
    name = about_of(manifest).platform or _PLATFORMS.get(campaign.app) or campaign.app
    return f"a simulation of {name}" if manifest.simulated else name


def app_versions(run: Manifest) -> str:
    return ", ".join(sorted({version for own in run.app_versions.values() for version in own}))


def dates(period: Period | None) -> str | None:
    if period is None:
        return None
    first, last = (str(np.datetime_as_string(time, "D")) for time in period)
    return first if first == last else f"{first} to {last}"


def provenance(
    manifest: Manifest | None, period: Period | None, events: Iterable[str]
) -> dict[str, list[str]]:
    """Sentences under each heading. `events` has the kind of each event of the run."""
    run = manifest if manifest and not manifest.imported else None
    about = about_of(run)
    return {
        "Platform": [platform(manifest) or "Not recorded: another tool collected these steps."],
        "App version": [_versions(run)],
        "Country": [about.country or _time_zones(run)],
        "Language": [about.language or UNSTATED],
        "Dates": [_dates(manifest, period)],
        "Who did the audit": [text for text in (about.auditor, about.contact) if text]
        or [UNSTATED],
        "Their interests": [about.interests or UNSTATED],
        "What was fixed beforehand": list(_declared(run)),
        DEPARTURES: list(_departures(run, Counter(events))),
        UNMEASURED: list(_unmeasured(run)),
        "Whom the accounts stand for": list(_population(run)),
        CHECKING: list(_checking(run)),
    }


def _versions(run: Manifest | None) -> str:
    if run and run.simulated:
        return "None: the app was simulated."
    return (run and app_versions(run)) or "Not recorded."


def _time_zones(run: Manifest | None) -> str:
    zones = sorted({lab.timezone for lab in run.labs if lab.timezone}) if run else []
    return f"{UNSTATED} The labs' clocks were set to {names(zones)}." if zones else UNSTATED


def _dates(manifest: Manifest | None, period: Period | None) -> str:
    if manifest and manifest.simulated and not manifest.imported:
        return f"The simulation began on {manifest.created:%Y-%m-%d}."
    return f"{dates(period)} (UTC)" if period else "Not recorded."


def _declared(run: Manifest | None) -> Iterator[str]:
    if run is None:
        yield "Nothing: no analysis was declared, so every result is exploratory."
        return
    if question := about_of(run).question:
        yield f"The question: {question}"
    yield describe(run.campaign)
    if lodged := about_of(run).preregistration:
        yield f"Preregistration: {lodged}"


def _departures(run: Manifest | None, events: Counter[str]) -> Iterator[str]:
    if run is None:
        yield "Unknown: there is no plan to compare with."
        return
    if stated := about_of(run).departures:
        yield stated
    if run.state != "finished":
        yield "The run is unfinished."
    if run.part:
        yield f"Only these labs are included: {names(run.part)}."
    for kind, number in sorted(events.items()):
        if kind not in _AS_PLANNED:
            what = _EVENTS.get(kind, f"the event “{kind.replace('_', ' ')}” was recorded")
            yield f"{what[0].upper()}{what[1:]} ({counted(number, 'time')})."


def _unmeasured(run: Manifest | None) -> Iterator[str]:
    yield "Why the platform ranked items as it did, and what those items do to people."
    if run is None:
        return
    campaign = run.campaign
    if not campaign.frame_senses:
        yield "What the posts showed: their pictures were not read."
    if campaign.media == "none":
        yield "What was said in the posts, and the part of each caption that the screen cut off."
    if "exit" not in campaign.spans:
        yield "How hard it is to leave: the campaign had no exit phase."


def _population(run: Manifest | None) -> Iterator[str]:
    if run is None:
        yield "Unknown."
        return
    if stated := about_of(run).population:
        yield stated
    if run.simulated:
        yield "Nobody: they were accounts of a simulated platform."
        return
    yield (
        "They were automated research accounts that followed fixed rules. They show what the "
        "platform did to such accounts on these dates, and are no sample of its users."
    )


def _checking(run: Manifest | None) -> Iterator[str]:
    yield "`feedaudit analyze` gives the same figures again from the same steps."
    if run:
        yield (
            "`feedaudit verify` checks a run's steps against its journals, and `feedaudit export` "
            "writes a dataset that others can analyse."
        )
        yield f"The plan and the declared analysis have the SHA-256 digest {run.digest}."
