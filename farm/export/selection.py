"""A filtered export's manifest and labels, without the accounts, labs and arms left out."""

import json
from itertools import count
from pathlib import Path

from farm.data.manifest import Manifest
from farm.study.arms import Arm
from farm.study.plan import Assignment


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
