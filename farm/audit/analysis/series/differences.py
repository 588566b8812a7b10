"""What, besides the feed, was not the same throughout a series."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any

from farm.audit.analysis.contrast import Contrast
from farm.audit.analysis.provenance import provenance
from farm.audit.analysis.series.effects import AuditEffect
from farm.base.redaction import without_credentials
from farm.config.digest import campaign_json, differences, portable
from farm.config.profile import FRESH_START
from farm.store.steps.study import Study

APP_VERSION, CAMPAIGN = "App version", "Campaign"
_STATED = ("Platform", "Country", "Language")
_NO_PART_OF_THE_DESIGN = {"name", "seed", "about", "app"}


@dataclass(frozen=True)
class Turn:
    """A change in `what`. It came before the `audit` with this place, or on a `day` within it."""

    audit: int
    what: str
    words: str
    day: date | None = None


def turns(studies: Sequence[Study]) -> Iterator[Turn]:
    versions, earlier = "", studies[0]
    for place, study in enumerate(studies):
        run = study.dataset.run
        if used := [own for own in (run.app_versions.values() if run else ()) if own]:
            began, ended = (", ".join(sorted({own[end] for own in used})) for end in (0, -1))
            if versions not in ("", began):
                yield Turn(place, APP_VERSION, f"{versions} to {began}")
            versions = ended
        updates = sorted((e.time, e.detail or "") for e in study.events if e.kind == "app_changed")
        for words in dict.fromkeys(words for _, words in updates):
            first = next(time for time, own in updates if own == words)
            yield Turn(place, APP_VERSION, words, datetime.fromtimestamp(first, UTC).date())
        was, now = _stated(earlier), _stated(study)
        for name in (name for name in _STATED if was[name] != now[name]):
            yield Turn(place, name, f"{was[name].rstrip('.')} to {now[name].rstrip('.')}")
        if words := campaign_differences(earlier, study):
            yield Turn(place, CAMPAIGN, words)
        earlier = study


def campaign_differences(first: Study, second: Study) -> str:
    designs = _design(first), _design(second)
    return differences(*designs) if all(designs) else ""


def _design(study: Study) -> Any:
    if study.campaign is None:
        return None
    stored = portable(study.campaign).model_dump(mode="json", exclude=_NO_PART_OF_THE_DESIGN)
    return without_credentials(campaign_json(stored))


def _stated(study: Study) -> dict[str, str]:
    known = provenance(study.dataset, study.period, ())
    names = (_STATED[0], APP_VERSION, *_STATED[1:], "Dates")
    return {name: " ".join(known[name]) for name in names}


def facts(audit: AuditEffect) -> dict[str, str]:
    accounts, rates = audit.counted.accounts, audit.effect.rates
    sizes = audit.counted.sizes_words if isinstance(audit.counted, Contrast) else str(len(accounts))
    return _stated(accounts[0].study) | {
        "Steps analysed": accounts[0].study.schedule.window_words,
        "Accounts": sizes.replace(" accounts", ""),
        **({"Control's share": f"{rates[1]:.1%}"} if len(rates) > 1 else {}),
    }


def used_again(studies: Sequence[Study]) -> int:
    """How many real accounts came again, with no fresh start to clear what the app had learnt."""
    seen, again = set[tuple[str, str]](), set[tuple[str, str]]()
    for run in (study.dataset.run for study in studies if not study.simulated):
        names = {(run.campaign.app, a.handle or a.account) for a in run.sessions} if run else set()
        if run and FRESH_START not in run.campaign.set_up:
            again |= names & seen
        seen |= names
    return len(again)
