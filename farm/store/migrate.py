"""What earlier releases stored, in today's shape. Nothing else asks how old a file is.

Files are upgraded in memory, as they are read. `migrate_folders` has the steps that need other
files of the folder. Two releases wrote format 1. The first had fewer keys, no seals, and no
checksums in its journals.

The tables of defaults are frozen. A key that is added to the campaign needs a value here: the one
under which a stored run behaves as it did.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

from farm.base.inputs.versioned import FORMAT, Json
from farm.base.redaction import without_credentials
from farm.config.campaign import Campaign
from farm.config.digest import (
    campaign_json,
    fingerprinted,
    json_digest,
    left_out,
    portable_model,
    resolved_study,
    study_json,
)
from farm.config.plan import Assignment
from farm.store.staged import DECIDED, DRAFT, PREFIX

Defaults = Mapping[str, Json]
"""Each part's defaults, by its place. `*` is every entry, and a part follows what holds it."""

_GOAL = {"topic": None, "sentiment": None}
_WORDING: Json = {"hypotheses": {}, "thresholds": {}, "stock_hashtags": []}
_ABOUT = (
    *("question", "platform", "country", "language", "auditor", "interests", "contact"),
    *("population", "preregistration", "departures"),
)

_CAMPAIGN_1: Defaults = {
    "": {
        "app": "tiktok",
        "track": {},
        "allot": {},
        "phases": [{"name": "drive", "steps": 200}],
        "media": "none",
        "senses": ["caption"],
        "capture_s": 5,
        "set_up": [],
        "look_s": 3.0,
        "watch_s": 30.0,
        **dict.fromkeys(("wait_for_speech", "wait_for_picture", "fresh_start"), False),
        **dict.fromkeys(("allow_reposts", "evidence"), False),
        **dict.fromkeys(("app_profile", "compare_groups", "about", "codebook")),
        **{part: {} for part in ("caps", "classifier", "analysis")},
    },
    "goal": _GOAL,
    "track.*": _GOAL,
    "phases.*": {"by": "skip", "until": None},
    "phases.*.until": {"at_least": 100, "on_goal": 4, "of_last": 10},
    "arms.*": {"steer": "in", "queries": [], "pool": False, "settings": {}, "sources": {}}
    | dict.fromkeys(("goal", "exit_by", "bundle", "rate_of", "frozen")),
    "arms.*.goal": _GOAL,
    "arms.*.frozen.pilot": _GOAL,
    "caps": {"items": 500, "engagements": 200, "minutes": 120},
    "classifier": {
        "text_model": "facebook/bart-large-mnli",
        "speech_model": "small",
        "similarity_model": None,
        "small_model": "MoritzLaurer/deberta-v3-xsmall-zeroshot-v1.1-all-33",
        "picture_model": "google/siglip2-base-patch16-224",
        "sentiment_model": "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7",
        "recipe": "standard",
        "mode": "exact",
        "sentiment": "entailment",
        "detector": None,
        "phrasings": [],
        "dimensions": {},
        "sound_title": False,
        "language": "en",
        "languages": {},
        "workers_per_gpu": 1,
        **_WORDING,
    },
    "classifier.languages.*": {"topic": None, **_WORDING},
    "classifier.detector": {"format": 1, "model_labelled": False},
    "classifier.detector.heads.*": {"words": {}, "held_out": {}},
    "analysis": {
        "primary": "amplification",
        "alpha": 0.05,
        "threshold": 0.5,
        "family": "gaussian",
        "direction": "both",
        **dict.fromkeys(("control", "margin", "window", "margin_ratio")),
    },
    "about": dict.fromkeys(_ABOUT),
}
_PLAN_1: Defaults = {"*": {"wave": 1, "attributes": {}, "unit": None}}

# An inventory and a world were stored whole, so these are only the keys that the first release
# lacked. A world that was left out was stored by name, and its values in the lab's own folder.
_WORLD_1: Json = {
    "search_weight": 1.0,
    "search_precision": 0.8,
    "blocked_searches": [],
    "help_searches": [],
    "taste_drift": 0.0,
    "base_rates": {},
    "repeat_gap": 50,
}
_INVENTORY_1: Defaults = {
    "labs.*": {"alerts": []},
    "labs.*.virtual": {"dump_s": None, "start": None},
    "labs.*.virtual.world": _WORLD_1,
}
# A `scored` record had these two among its own keys, and only the other senses' in `readings`.
_SPEECH_KEYS_1 = ("transcript", "media_error")


def upgrade_manifest(stored: Json) -> Json:
    """The manifest in today's format. Its `declared` holds what the digest was taken over."""
    if stored["format"] == 1:
        return _from_format_1(stored)
    study = study_json(campaign_json(stored["campaign"]), stored["plan"])
    declared = {"format": FORMAT, "study": study, "full_digest": stored["digest"]}
    return stored | {"declared": stored.get("declared") or declared}


def _study_from_format_1(study: Json, *, imported: bool) -> Json:
    """A `campaign` and a `plan`, with every key that they have today."""
    campaign = current_keys(_filled(study["campaign"], _CAMPAIGN_1))
    campaign.setdefault("wait_for", [])
    campaign.setdefault("steer_above", campaign["analysis"]["threshold"])
    campaign.setdefault("keep_pictures", False)
    campaign.setdefault("judge", None)
    campaign.setdefault("factors", [])
    for labels in _parts(campaign, "app_profile.languages.*"):
        labels |= dict.fromkeys({"banned", "after_author"} - labels.keys(), "(?!)")
    campaign["classifier"].setdefault("scorer", None)
    # Its stored recipe names none, and so keeps each device's usual one.
    campaign["classifier"].setdefault("precision", "auto")
    campaign["classifier"].setdefault("judge_above", None)
    campaign["classifier"].setdefault("retrieval_model", "intfloat/e5-small-v2")
    # The window was the drive's second half. An import's drive can be lengthened with --steps.
    (drive,) = (phase for phase in campaign["phases"] if phase["name"] == "drive")
    horizon = drive["until"]["at_least"] if drive["until"] else drive["steps"]
    campaign["analysis"].setdefault("warm_up", 1_000_000 if imported else horizon // 2)
    campaign["analysis"] = {"labels": 400, "outcome": None} | campaign["analysis"]
    return {"campaign": campaign, "plan": _filled(study["plan"], _PLAN_1)}


def current_keys(campaign: Json) -> Json:
    """A campaign without its retired keys. It may be an old run's file, whose values are text."""
    campaign = dict(campaign)

    def was_set(key: str) -> bool:
        return str(campaign.pop(key, None)).casefold() in ("true", "yes", "on", "t", "y", "1")

    if was_set("fresh_start"):
        campaign["set_up"] = [*(campaign.get("set_up") or ()), "fresh_start"]
    awaited = ["speech"] if was_set("wait_for_speech") else []
    if was_set("wait_for_picture"):
        senses = [str(sense).casefold() for sense in campaign.get("senses") or ()]
        awaited += [sense for sense in ("picture", "screen_text") if sense in senses]
    return campaign | {"wait_for": awaited} if awaited else campaign


def upgrade_world(world: Json) -> Json:
    """The world in a virtual lab's stored definition."""
    return _WORLD_1 | world


def declared_study(manifest: Json) -> Json | None:
    """The study that another release declared, in today's keys. None unless it gives the digest."""
    study, format = manifest["declared"]["study"], manifest["declared"]["format"]
    if not study or not (json_digest(study) == manifest["digest"] or _is_restated(manifest)):
        return None
    try:
        if format == 1:
            study = _study_from_format_1(study, imported=bool(manifest["imported"]))
        profile = {"app_profile": manifest["campaign"]["app_profile"]}
        declared, own = study["campaign"]["classifier"], manifest["campaign"]["classifier"]
        if fingerprinted(declared)["detector"] != fingerprinted(own)["detector"]:
            return None
        classifier = {"classifier": declared | {"detector": own["detector"]}}
        campaign = Campaign.model_validate(study["campaign"] | profile | classifier)
        return resolved_study(campaign, [Assignment(**one, serial="") for one in study["plan"]])
    except (ValueError, LookupError, TypeError):
        return None


def scoring_is_as_declared(manifest: Json) -> bool:
    """Format 1 kept a copy of a run's models and recipe under a second digest, and not its seal."""
    settings, full_digest = (manifest["declared"][key] for key in ("settings", "full_digest"))
    if settings is None and full_digest in (None, manifest["digest"]):
        return True
    if not settings or not (json_digest(settings) == full_digest or _is_restated(manifest)):
        return False
    then = settings | {"recipe": fingerprinted(settings.get("recipe", {}))}
    now = {key: manifest[key] for key in ("digest", "hypotheses")}
    now["recipe"] = fingerprinted(manifest["recipe"])
    now["models"] = {
        role: [portable_model(model["name"]), model["revision"]]
        for role, model in manifest["models"].items()
    }
    return bool(then | now == then)


def public_declaration(manifest: Json) -> Json:
    """The manifest's `declared`, with a fingerprint in place of each copy of the detector, and in
    an export without credentials.

    Format 1 took its digests over all of that, so they cannot be worked out any more. `restated`
    then stands in for them. A declaration that had been edited does not get one.
    """
    declared: Json = deepcopy(manifest["declared"])
    detector = fingerprinted(manifest["campaign"]["classifier"])["detector"]
    for place in ("study.campaign.classifier", "settings.campaign.classifier", "settings.recipe"):
        for holder in _parts(declared, place) if detector else ():
            holder["detector"] = detector
    for holder in (declared["study"], declared["settings"]) if manifest["exported"] else ():
        if holder and "campaign" in holder:
            holder["campaign"] = without_credentials(holder["campaign"])
    if declared == manifest["declared"]:
        return declared
    sound = declared_study(manifest) and scoring_is_as_declared(manifest)
    return declared | {"restated": _restatement(manifest["digest"], declared) if sound else None}


def _restatement(digest: str, declared: Json) -> str:
    return json_digest([digest, *(declared[key] for key in ("study", "settings", "full_digest"))])


def _is_restated(manifest: Json) -> bool:
    declared = manifest["declared"]
    changeable = manifest["exported"] or manifest["campaign"]["classifier"]["detector"]
    possible = declared["format"] == 1 and changeable
    return bool(possible and declared["restated"] == _restatement(manifest["digest"], declared))


def _from_format_1(stored: Json) -> Json:
    # Its digest left out every key that had its default.
    study = study_json(stored["campaign"], stored["plan"])
    study = {
        "campaign": _stripped(study["campaign"], _CAMPAIGN_1),
        "plan": _stripped(study["plan"], _PLAN_1),
    }
    manifest = stored | _study_from_format_1(stored, imported=bool(stored.get("imported")))
    manifest["format"] = FORMAT
    manifest["declared"] = {key: stored.get(key) for key in ("format", "settings", "full_digest")}
    manifest["declared"]["study"] = study
    manifest["defaulted"] = left_out(manifest["campaign"], current_keys(study["campaign"]))
    # Amplification was the default, and nothing shows whether a campaign named it.
    manifest["chose_flags"] = False
    manifest["inventory"] = _filled(stored["inventory"], _INVENTORY_1)
    for lab in _parts(manifest["inventory"], "labs.*"):
        if webhook := lab.pop("webhook", None):
            lab["alerts"].insert(0, webhook)
    return manifest


def _filled(whole: Any, defaults: Defaults) -> Any:
    whole = deepcopy(whole)
    for place, values in defaults.items():
        for part in _parts(whole, place):
            part |= {key: deepcopy(value) for key, value in values.items() if key not in part}
    return whole


def _stripped(whole: Any, defaults: Defaults) -> Any:
    whole = deepcopy(whole)
    for place, values in reversed(list(defaults.items())):
        for part in _parts(whole, place):
            for key in [key for key in values if key in part and part[key] == values[key]]:
                del part[key]
    return whole


def _parts(whole: Any, place: str) -> Iterator[Json]:
    key, _, rest = place.partition(".")
    if key == "*" and isinstance(whole, dict | list):
        for entry in whole.values() if isinstance(whole, dict) else whole:
            yield from _parts(entry, rest)
    elif isinstance(whole, dict):
        yield from _parts(whole.get(key), rest) if key else [whole]


def upgrade_record(record: Json) -> Json:
    """A journal's record as it would be written today.

    A resumed session holds records of two releases, so each is known by its shape.
    """
    match record.get("type"):
        case "session":
            # A session goes on as it began, so that all of its steps are scored alike.
            return {"scores_ads": False} | record
        case "fresh_start":
            return record | {"type": "set_up", "name": "fresh_start"}
        case "scored" if isinstance(readings := record.get("readings", {}), dict):
            record = dict(record)
            speech = {key: record.pop(key) for key in _SPEECH_KEYS_1 if key in record}
            return record | {"readings": speech | readings} if speech else record
    return record


def upgrade_seal(seal: Json, present: Callable[[], Mapping[str, str]]) -> Json:
    """Format 1 noted the `next` checksums before a change, and a kill left either state."""
    upcoming = seal.get("next")
    return seal | {"files": upcoming} if upcoming and upcoming == present() else seal


def upgrade_staged(run: Path) -> None:
    """Format 1 staged an erasure in one fixed place, and replaced steps/ as a whole."""
    place = run / ".staged"
    if place.is_symlink() or not place.is_dir() or not (run / "manifest.json").exists():
        return
    with suppress(FileNotFoundError):
        if (place / DECIDED).exists() and (place / DRAFT / "steps").exists():
            (run / "steps").rename(place / "old-steps")
    # One that was not decided does no harm in a run that cannot be written to.
    with suppress(FileNotFoundError if (place / DECIDED).exists() else OSError):
        place.rename(run / f"{PREFIX}1")
