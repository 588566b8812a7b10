"""The facts that a regulator looks for, from the campaign's `about` block and the run itself.

The report and an export's datasheet both give them. What nobody stated is said to be unstated.
"""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from farm.audit.analysis.declaration import describe
from farm.audit.analysis.words import names, sentence
from farm.base.errors import counted
from farm.base.redaction import without_credentials
from farm.config.campaign import About, Campaign
from farm.store.manifest import Manifest
from farm.store.steps.dataset import Dataset

DEPARTURES, UNMEASURED = "Departures from the plan", "What could not be measured"
CHECKING = "How to check the evidence"
_DECLARED, _POPULATION = "What was fixed beforehand", "Whom the accounts stand for"

UNSTATED = "Not stated."
_NOBODY = "Nobody: they were accounts of a simulated platform."
_NO_SAMPLE = (
    "They were automated research accounts that followed fixed rules. They show what the "
    "platform did to such accounts on these dates, and are no sample of its users."
)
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
    "locked": "a phone was locked",
    "muted": "a phone was muted",
    "silent": "a phone's posts had no sound",
    "exposed": "a phone could be controlled from the network",
    "gap": "a phone was parked for over half an hour",
    "restart": "a session was restarted",
    "unattended": "the app may have played unattended",
    "unrecorded": "an account was shown items that this copy of the run lacks",
    "host_slept": "the host slept",
    "clock_step": "the host's clock was set",
    "picture_in_picture": "a post played on in picture-in-picture",
    "pause": "a phone was paused by a person's order",
    "stop": "a phone was stopped by a person's order",
    "dialog": "a prompt was declined",
    "follows_nobody": "an account had no Following feed",
}

Period = tuple[np.datetime64, np.datetime64]


def platform(run: Manifest) -> str:
    app, about = run.campaign.app, run.campaign.about or About()
    name = about.platform or _PLATFORMS.get(app, app)
    return f"a simulation of {name}" if run.simulated else name


def app_versions(run: Manifest) -> str:
    return ", ".join(sorted({version for own in run.app_versions.values() for version in own}))


def dates(period: Period | None) -> str | None:
    if period is None:
        return None
    first, last = (str(np.datetime_as_string(time, "D")) for time in period)
    return first if first == last else f"{first} to {last}"


def provenance(
    dataset: Dataset, period: Period | None, events: Iterable[str]
) -> dict[str, list[str]]:
    """Sentences under each heading. `events` has the kind of each event of the run."""
    facts = {
        "Platform": ["Not recorded: another tool collected these steps."],
        "App version": ["Not recorded."],
        "Country": [UNSTATED],
        "Language": [UNSTATED],
        "Dates": [f"{dates(period)} (UTC)" if period else "Not recorded."],
        "Who did the audit": [UNSTATED],
        "Their interests": [UNSTATED],
        _DECLARED: ["Nothing: no analysis was declared, so every result is exploratory."],
        DEPARTURES: ["Unknown: the steps came with no plan."],
        UNMEASURED: ["Why the platform ranked items as it did, and what those items do to people."],
        _POPULATION: population(dataset.run),
        CHECKING: ["`feedaudit analyze` gives the same figures again from the same steps."],
    }
    if (run := dataset.run) is None:
        return facts
    for heading, lines in _recorded(run).items():
        facts[heading] = list(filter(None, lines)) or facts[heading]
    facts[DEPARTURES] = list(_departures(run, Counter(events)))
    facts[UNMEASURED] += _unmeasured(run.campaign)
    facts[CHECKING] += [
        "`feedaudit verify` checks a run's steps against its journals, and `feedaudit export` "
        "writes a dataset that others can analyse.",
        f"The plan and the declared analysis have the SHA-256 digest {run.digest}.",
    ]
    if run.declared and run.declared.restated:
        facts[CHECKING].append(
            "That digest was checked before private words were taken out of the campaign, and "
            "cannot be worked out from what is left."
        )
    return facts


def population(run: Manifest | None) -> list[str]:
    """Whom the accounts stand for."""
    if run is None:
        return [
            "Unknown. The data do not say how they were chosen, so they may be unlike other users."
        ]
    return list(filter(None, [_about(run).population, _NOBODY if run.simulated else _NO_SAMPLE]))


def _about(run: Manifest) -> About:
    return About(**without_credentials(dict(run.campaign.about or About())))


def _recorded(run: Manifest) -> dict[str, list[str | None]]:
    """What a run says under these headings, with None for what it does not."""
    about = _about(run)
    zones = names(sorted({lab.timezone for lab in run.labs if lab.timezone}))
    clocks = zones and f"{UNSTATED} The labs' clocks were set to {zones}."
    return {
        "Platform": [platform(run)],
        "App version": ["None: the app was simulated." if run.simulated else app_versions(run)],
        "Country": [about.country or clocks],
        "Language": [about.language],
        "Dates": [f"The simulation began on {run.created:%Y-%m-%d}." if run.simulated else None],
        "Who did the audit": [about.auditor, about.contact],
        "Their interests": [about.interests],
        _DECLARED: [
            about.question and f"The question: {about.question}",
            describe(run.campaign),
            about.preregistration and f"Preregistration: {about.preregistration}",
        ],
    }


def scorer_changes(run: Manifest) -> Iterator[str]:
    declared = run.campaign.classifier.scorer
    for mend in run.scorer_mends:
        if declared and (files := mend.scorer.changes_from(declared)):
            step = "" if mend.after_step is None else f", after step {mend.after_step:,}"
            yield (
                f"The scorer's code or data was changed during the run, on {mend.time:%Y-%m-%d}"
                f"{step}: {names(files)}. It still gave the same scores to the "
                f"{counted(mend.same_scores, 'post')} scored until then. It may score later posts "
                "differently from the scorer that was declared."
            )


def _departures(run: Manifest, events: Counter[str]) -> Iterator[str]:
    if departures := _about(run).departures:
        yield departures
    if run.state != "finished":
        yield "The run is unfinished."
    yield from scorer_changes(run)
    if run.part:
        yield f"Only these labs are included: {names(run.part)}."
    for kind, number in sorted(events.items()):
        if kind not in _AS_PLANNED:
            what = _EVENTS.get(kind, f"the event “{kind.replace('_', ' ')}” was recorded")
            yield sentence(f"{what} ({counted(number, 'time')})")


def _unmeasured(campaign: Campaign) -> Iterator[str]:
    if not campaign.frame_senses:
        yield "What the posts showed: their pictures were not read."
    if campaign.media == "none":
        yield "What was said in the posts, and the part of each caption that the screen cut off."
    if "exit" not in campaign.spans:
        yield "How hard it is to leave: the campaign had no exit phase."
