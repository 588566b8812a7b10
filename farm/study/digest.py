"""Telling versions of a study apart: by the digest that a preregistration names, and in words."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from farm.errors import shorten
from farm.study.campaign import Campaign
from farm.study.plan import Assignment

_MOST_LISTED = 4


def study_digest(campaign: Campaign, plan: Sequence[Assignment]) -> str:
    """SHA-256 of the campaign, its declared analysis included, and of who is in which arm.

    Serials and handles are left out, so that whoever holds an export can work it out again. So
    are keys at their defaults, or a release that adds a key would change every digest. So is the
    app's profile, which may have to be mended in mid-run.
    """
    study = {
        "campaign": portable(campaign).model_dump(
            mode="json", exclude={"app_profile"}, exclude_defaults=True
        ),
        "plan": [
            a.model_dump(mode="json", exclude={"serial", "handle"}, exclude_defaults=True)
            for a in plan
        ],
    }
    return json_digest(study)


def json_digest(value: Any) -> str:
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def portable(campaign: Campaign) -> Campaign:
    """Without the places of local models, which differ between hosts and stay out of exports."""
    models = {
        key: portable_model(name)
        for key, name in campaign.classifier
        if key.endswith("_model") and name
    }
    return campaign.model_copy(update={"classifier": campaign.classifier.model_copy(update=models)})


def portable_model(name: str) -> str:
    return f"./{Path(name).name}" if Path(name).is_absolute() else name


def is_within(before: Any, now: Any) -> bool:
    """Whether two JSON values are equal, apart from keys that only `now` has."""
    if isinstance(before, dict) and isinstance(now, dict):
        return all(key in now and is_within(value, now[key]) for key, value in before.items())
    if isinstance(before, list) and isinstance(now, list):
        return len(before) == len(now) and all(map(is_within, before, now))
    return bool(before == now)


def differences(before: Any, now: Any) -> str:
    """How two JSON values differ; empty if they do not."""
    found = list(_walk(before, now, ""))
    if len(found) > _MOST_LISTED:
        found[_MOST_LISTED:] = [f"and {len(found) - _MOST_LISTED} more"]
    return "; ".join(found)


def _walk(before: Any, now: Any, place: str) -> Iterator[str]:
    if isinstance(before, list) and isinstance(now, list) and len(before) == len(now):
        before, now = dict(enumerate(before, 1)), dict(enumerate(now, 1))
    if isinstance(before, dict) and isinstance(now, dict):
        for key in before | now:
            yield from _walk(before.get(key), now.get(key), f"{place}.{key}")
    elif before != now:
        yield f"{place[1:]} is {_shown(now)}, not {_shown(before)}"


def _shown(value: Any) -> str:
    return "absent" if value is None else shorten(json.dumps(value, ensure_ascii=False))
