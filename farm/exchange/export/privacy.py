"""What no export tells: the labs' phones, handles, hosts and folders, and whatever its filters
leave out."""

import json
import re
from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path
from typing import get_args

import pyarrow as pa

from farm.base.errors import InputError, shorten
from farm.base.inputs.text import read_text
from farm.config.arms import Arm
from farm.config.digest import portable, portable_model
from farm.config.plan import Assignment
from farm.exchange.export.pseudonyms import changed
from farm.store.columns import Privacy, names_of
from farm.store.events import Event
from farm.store.manifest import Manifest
from farm.store.orders import OrderKind

# Any other event's detail may quote a screen or an error, and so name a phone or its owner,
# or may name the accounts of another study.
_HARMLESS_DETAILS = ("app_changed", *get_args(OrderKind), "set_up", "searched", "search_")
_PLAIN_WORD = re.compile(r"[A-Za-z]+[,:.]?|\d{1,5}")


class PrivacyFilter:
    """A filter that takes one run's phones, handles, hosts and folders out of what is exported."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        labs = [lab for lab in manifest.labs if not lab.virtual]
        known = [serial for lab in labs for serial in lab.serials()]
        known += [account.handle or "" for lab in labs for account in lab.roster()]
        self._private = {name.casefold() for name in known if name}
        self._hosts = {lab.adb.rpartition(":")[0].casefold() for lab in labs if lab.adb}

    def check_names(self, run: Path) -> None:
        """The digest and the labels' sample rest on accounts' names, so none can be replaced."""
        for assignment in self._manifest.plan:
            for name in (assignment.account, *assignment.attributes.values()):
                if name.removeprefix("@").casefold() in self._private:
                    raise InputError(
                        f"{run}: the inventory calls an account, or one of its attributes, "
                        f"'{shorten(name)}', which is also a handle or a serial. An export cannot "
                        "leave that name out. Give --keep-names if it may be published."
                    )

    def steps(self, steps: pa.Table) -> pa.Table:
        for column in names_of(Privacy.ERROR):
            steps = changed(steps, column, self._opening_words)
        for column in names_of(Privacy.MODEL):
            steps = changed(steps, column, portable_model)
        return steps

    def event(self, event: Event) -> Event:
        return event if event.kind.startswith(_HARMLESS_DETAILS) else replace(event, detail=None)

    def labels(self, path: Path) -> str:
        """A file of labels, of which the validation names the model."""
        text = read_text(path, limit=2**28)
        for model in (self._manifest.campaign.classifier.text_model, *self._model_names()):
            for escaped in (True, False):
                name = json.dumps(model, ensure_ascii=escaped)
                text = text.replace(name, json.dumps(portable_model(model)))
        return text

    def manifest(self) -> Manifest:
        manifest, imported = self._manifest, self._manifest.imported
        if imported:
            sources = [source.model_copy(update={"name": None}) for source in imported.sources]
            imported = imported.model_copy(update={"sources": sources})
        return manifest.model_copy(
            update={
                "inventory": None,
                "campaign_file": None,
                "defaulted": [],
                "imported": imported,
                "campaign": portable(manifest.campaign),
                "plan": [
                    a.model_copy(update={"serial": "", "handle": None}) for a in manifest.plan
                ],
                "models": {
                    role: model.model_copy(update={"name": portable_model(model.name)})
                    for role, model in manifest.models.items()
                },
            }
        )

    def _model_names(self) -> list[str]:
        return [model.name for model in self._manifest.models.values()]

    def _opening_words(self, error: str) -> str:
        """An error up to its first word that could be an address, a path, an id or a name."""

        def harmless(word: str) -> bool:
            bare = word.rstrip(",:.").casefold()
            known = bare in self._private or bare in self._hosts
            return bool(_PLAIN_WORD.fullmatch(word)) and not known

        words = error.split()
        kept = list(takewhile(harmless, words))
        return " ".join(kept if kept == words else [*kept, "…"])


def narrowed(manifest: Manifest) -> Manifest:
    """The study's digest is kept, though it can no longer be worked out from what is left."""
    if not (manifest.exported and manifest.exported.narrows):
        return manifest
    campaign, plan, imported = manifest.campaign, manifest.sessions, manifest.imported
    declared = manifest.declared
    sessions, labs = {a.session_id for a in plan}, {a.lab for a in plan}
    arms = {a.arm for a in plan}
    control = campaign.analysis.control
    analysis = campaign.analysis.model_copy(
        update={"control": control if control in arms else None}
    )
    if imported:
        gone = _names(manifest.plan) - _names(plan)
        notes = [note for note in imported.notes if not any(name in note for name in gone)]
        imported = imported.model_copy(update={"notes": notes})
    seeds = {"campaign", *(f"lab:{lab}" for lab in labs)}
    kept_arms = _kept_arms(campaign.arms, arms)
    return manifest.model_copy(
        update={
            "campaign": campaign.model_copy(update={"arms": kept_arms, "analysis": analysis}),
            "plan": plan,
            "declared": declared and declared.model_copy(update={"study": None, "settings": None}),
            "imported": imported,
            "part": manifest.part and [lab for lab in manifest.part if lab in labs],
            "seeds": {name: seed for name, seed in manifest.seeds.items() if name in seeds},
            "withdrawn": [name for name in manifest.withdrawn if name in sessions],
            "app_versions": {s: v for s, v in manifest.app_versions.items() if s in sessions},
        }
    )


def _kept_arms(arms: dict[str, Arm], held: set[str]) -> dict[str, Arm]:
    """A placebo is defined by the arm whose rate it follows, so that stays under another name."""
    kept = {name: arm for name, arm in arms.items() if name in held}
    unused = (name for n in count(1) if (name := f"not exported {n}") not in arms)
    followed = dict.fromkeys(a.rate_of for a in kept.values() if a.rate_of)
    new = {name: next(unused) for name in followed if name not in held}
    for name, arm in kept.items():
        if arm.rate_of in new:
            kept[name] = arm.model_copy(update={"rate_of": new[arm.rate_of]})
    return kept | {new[name]: arms[name].model_copy(update={"queries": []}) for name in new}


def _names(plan: list[Assignment]) -> set[str]:
    return {
        name for assignment in plan for name in (assignment.account, assignment.lab, assignment.arm)
    }


def narrow_labels(folder: Path, manifest: Manifest) -> None:
    """Edit the export's copy of the labels. The validation covers every account, so it goes."""
    if not (manifest.exported and manifest.exported.narrows and (folder / "sample.json").exists()):
        return
    (folder / "validation.json").unlink(missing_ok=True)
    accounts = {assignment.account for assignment in manifest.sessions}
    sample = json.loads((folder / "sample.json").read_bytes())
    sample["accounts"] = {name: own for name, own in sample["accounts"].items() if name in accounts}
    (folder / "sample.json").write_text(json.dumps(sample, indent=1), encoding="utf-8")
    if (folder / "answers.json").exists():
        codes = {drawn["code"] for own in sample["accounts"].values() for drawn in own["drawn"]}
        answers = json.loads((folder / "answers.json").read_bytes())
        answers["labels"] = [label for label in answers["labels"] if label["item"] in codes]
        (folder / "answers.json").write_text(json.dumps(answers, indent=1), encoding="utf-8")
