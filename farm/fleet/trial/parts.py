"""A trial's parts. Each is a small campaign, which the sessions of a real run then carry out."""

import math
from dataclasses import dataclass
from typing import Any, Literal

from classifiers.senses import CAPTION, SENSES, SPEECH
from farm.config.campaign import Campaign

ARM = "trial"

_AS_IN_THE_STUDY = (
    *("app", "app_profile", "goal", "classifier", "caps"),
    *("look_s", "watch_s", "capture_s", "keep_pictures", "evidence"),
)
_FEED_SHARE, _SWIPE_S = 0.7, 0.5
# Ads come in runs, and every part needs some posts.
_FEW_STEPS = 7
_WATCH_S = 7
_SKIPPING = {"policy": "control"}


@dataclass(frozen=True)
class Part:
    """It `checks` the feed, the senses that a study lacks, or the actions."""

    checks: Literal["feed", "senses", "actions"]
    title: str
    campaign: Campaign


def feed_part(study: Campaign, minutes: float, *, taps: bool) -> Part:
    """With the study's senses, and one of its searches. Copying a link takes `taps`."""
    media = "none" if study.media == "link" and not taps else study.media
    senses = [name for name in study.senses if name != SPEECH.name or media != "none"]
    queries = [query for arm in study.arms.values() for query in arm.queries][:1]
    steps = max(math.ceil(_FEED_SHARE * 60 * minutes / (study.look_s + _SWIPE_S)), _FEW_STEPS)
    campaign = _campaign(
        study,
        _SKIPPING | {"queries": queries},
        phases=[{"name": "search", "steps": 2}] * len(queries)
        + [{"name": "drive", "steps": steps}],
        media=media,
        senses=senses,
        wait_for=[name for name in study.wait_for if name in senses],
    )
    return Part("feed", "Skipping through the feed", campaign)


def senses_part(study: Campaign, senses: list[str]) -> Part:
    keys: dict[str, Any] = {"senses": [CAPTION, *senses]}
    if any(SENSES[name].captures == "sound" for name in senses):
        look_s = max(study.look_s, study.capture_s + 2)
        keys |= {"media": "capture", "look_s": look_s, "watch_s": look_s + 1}
    return Part("senses", "Trying the other senses", _campaign(study, _SKIPPING, **keys))


def actions_part(study: Campaign, *, bookmarks: bool, dismisses: bool) -> Part:
    signals = ["watch", "like", *["bookmark"] * bookmarks, *["repost"] * study.allow_reposts]
    way_out = {"name": "exit", "steps": _FEW_STEPS, "by": "not_interested"}
    campaign = _campaign(
        study,
        {"policy": "threshold", "bundle": signals},
        phases=[{"name": "drive", "steps": _FEW_STEPS}, *[way_out] * dismisses],
        watch_s=min(study.watch_s, study.look_s + _WATCH_S),
        goal={"topic": "anything"},
        classifier={},
        allow_reposts=study.allow_reposts,
        set_up=study.set_up,
    )
    return Part("actions", "Trying each action", campaign)


def _campaign(study: Campaign, arm: dict[str, Any], **keys: Any) -> Campaign:
    usual = {key: getattr(study, key) for key in _AS_IN_THE_STUDY}
    usual |= {"accounts_per_arm": 1, "phases": [{"name": "drive", "steps": _FEW_STEPS}]}
    return Campaign.model_validate(usual | {"arms": {ARM: arm}} | keys)
