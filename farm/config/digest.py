"""Telling versions of a study apart: by the digest that a preregistration names, and in words."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from classifiers.detector import fingerprint
from farm.base.errors import shorten
from farm.base.inputs.versioned import Json
from farm.config.campaign import Campaign
from farm.config.codebook import Codebook
from farm.config.judge import JudgeSettings
from farm.config.plan import Assignment

_MOST_LISTED = 4
_ABSENT = object()


def study_digest(campaign: Campaign, plan: Sequence[Assignment]) -> str:
    """SHA-256 of the campaign, with every default spelt out, and of who is in which arm."""
    return json_digest(resolved_study(campaign, plan))


def resolved_study(campaign: Campaign, plan: Sequence[Assignment]) -> Json:
    assignments = [assignment.model_dump(mode="json") for assignment in plan]
    return study_json(campaign_json(campaign.model_dump(mode="json")), assignments)


def campaign_json(campaign: Json) -> Json:
    """What identifies a campaign. It holds when quotations are taken out of the codebook."""
    if book := campaign.get("codebook"):
        campaign = campaign | {"codebook": Codebook(**book).without_quotes().model_dump()}
    if judge := campaign.get("judge"):
        campaign = campaign | {"judge": _portable_judge(judge["model"]).model_dump()}
    return campaign | {"classifier": fingerprinted(campaign["classifier"])}


def fingerprinted(holder: Json) -> Json:
    """A classifier or a recipe, with its detector's fingerprint in place of the detector.

    So digests still hold when the words of real posts have been taken out of the detector.
    """
    detector = holder.get("detector")
    return holder | {"detector": fingerprint(detector)} if isinstance(detector, dict) else holder


def study_json(campaign: Json, plan: Sequence[Json]) -> Json:
    """What a digest is taken over, from the JSON that a manifest stores.

    Serials, handles, units and folders are left out, so that whoever holds an export can work it
    out again. So is the app's profile, which may have to be mended in mid-run.
    """
    classifier = campaign["classifier"] | _portable_models(campaign["classifier"])
    if (scorer := classifier.get("scorer")) and scorer["model"]:
        classifier["scorer"] = scorer | {"model": portable_model(scorer["model"])}
    return {
        "campaign": _without(campaign, "app_profile") | {"classifier": classifier},
        "plan": [_without(assignment, "serial", "handle", "unit") for assignment in plan],
    }


def _without(values: Json, *keys: str) -> Json:
    return {key: value for key, value in values.items() if key not in keys}


def json_digest(value: Any) -> str:
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def portable(campaign: Campaign) -> Campaign:
    """Without the places of models and servers, which differ by host and stay out of exports."""
    classifier = campaign.classifier.model_copy(update=_portable_models(dict(campaign.classifier)))
    if (scorer := classifier.scorer) and scorer.model:
        scorer = scorer.model_copy(update={"model": portable_model(scorer.model)})
        classifier = classifier.model_copy(update={"scorer": scorer})
    judge = campaign.judge and _portable_judge(campaign.judge.model)
    return campaign.model_copy(update={"classifier": classifier, "judge": judge})


def _portable_judge(model: str) -> JudgeSettings:
    return JudgeSettings(model=portable_model(model))


def _portable_models(classifier: Json) -> dict[str, str]:
    named = {key: name for key, name in classifier.items() if key.endswith("_model") and name}
    return {key: portable_model(name) for key, name in named.items()}


def portable_model(name: str) -> str:
    return f"./{Path(name).name}" if Path(name).is_absolute() else name


def left_out(whole: Json, stated: Json) -> list[str]:
    """The places, such as "caps.items", of the keys that `stated` lacks."""
    return [place for place, _, value in _unequal(whole, stated) if value is _ABSENT]


def changed_places(before: Json, now: Json) -> list[str]:
    return [place for place, _, _ in _unequal(before, now)]


def differences(before: Any, now: Any) -> str:
    """How two JSON values differ; empty if they do not."""
    clauses = [
        f"{place} is {_shown(new)}, not {_shown(old)}"
        for place, old, new in _unequal(before, now)
        if not (old in (None, _ABSENT) and new in (None, _ABSENT))
    ]
    if len(clauses) > _MOST_LISTED:
        clauses[_MOST_LISTED:] = [f"and {len(clauses) - _MOST_LISTED} more"]
    return "; ".join(clauses)


def _unequal(before: Any, now: Any, place: str = "") -> Iterator[tuple[str, Any, Any]]:
    if isinstance(before, list) and isinstance(now, list) and len(before) == len(now):
        before, now = dict(enumerate(before, 1)), dict(enumerate(now, 1))
    if isinstance(before, dict) and isinstance(now, dict):
        for key in before | now:
            yield from _unequal(before.get(key, _ABSENT), now.get(key, _ABSENT), f"{place}.{key}")
    elif before != now:
        yield place[1:], before, now


def _shown(value: Any) -> str:
    return "absent" if value in (None, _ABSENT) else shorten(json.dumps(value, ensure_ascii=False))
