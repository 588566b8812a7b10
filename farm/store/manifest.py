"""The manifest: everything that defines a run, fixed before its first step."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

from classifiers.detector import Detector
from farm.base import files
from farm.base.errors import InputError
from farm.base.inputs.versioned import FORMAT, Json, read_versioned
from farm.base.redaction import without_credentials
from farm.config.campaign import Campaign
from farm.config.digest import fingerprinted, json_digest, resolved_study
from farm.config.inventory import Inventory, Lab
from farm.config.plan import Assignment
from farm.config.scorer import ScorerChoice
from farm.store.migrate import (
    declared_study,
    public_declaration,
    scoring_is_as_declared,
    upgrade_manifest,
    upgrade_staged,
)
from farm.store.pathway import Progress
from farm.store.staged import complete_changes

Format = Literal["parquet", "csv", "jsonl"]
FILE_NAME = "manifest.json"
SCORING_EDITED = "the manifest's models or recipe have been edited since the run began"


MASK, STAND_IN = "[erased]", re.compile(r"erased-[0-9a-f]{16}")
"""What an erasure leaves in place of a mention, and of a name or a fingerprint."""


FILTERED = "not chosen by --where"


class Source(BaseModel):
    """One imported file. `columns` maps each of ours to the file's own. An export has no `name`.

    Of its `rows`, those that were not `used` are counted in `left_out`, by their cause. Its
    `other_columns` are none of ours. Unless it `has_ads`, they were dropped or left unmarked.
    """

    name: str | None
    sha256: str | None
    shape: str
    rows: int
    used: int
    left_out: dict[str, int] = {}
    columns: dict[str, str]
    other_columns: list[str] = []
    has_ads: bool = True


class Imported(BaseModel):
    """The steps came from another tool, so the campaign and the plan only describe them.

    `notes` are whole sentences for whoever reads an analysis. Unless `goal_stated`, the
    campaign's goal says only which score there is.
    """

    sources: list[Source]
    goal_stated: bool
    notes: list[str] = []


class Integrity(BaseModel):
    """Whether steps are as their run recorded them. `problems` are clauses, `notes` sentences."""

    status: Literal["verified", "failed", "not_applicable"] = "not_applicable"
    final_hash: str | None = None
    problems: list[str] = []
    notes: list[str] = []

    @property
    def failure(self) -> str | None:
        """What is wrong, in a sentence."""
        if self.status != "failed":
            return None
        more = f"; and {len(self.problems) - 3:,} more" if len(self.problems) > 3 else ""
        return f"The integrity check failed: {'; '.join(self.problems[:3])}{more}."


class Exported(BaseModel):
    """What an export holds of its run. `arms`, `labs` and `phases` are None for all of them."""

    format: Format = "parquet"
    arms: list[str] | None = None
    labs: list[str] | None = None
    phases: list[str] | None = None
    text: bool = False
    identities: bool = False
    advertisers: bool = False
    run_integrity: Integrity | None = None

    @property
    def narrows(self) -> bool:
        """Whether some accounts are left out."""
        return bool(self.arms or self.labs)

    def holds(self, arm: str, lab: str) -> bool:
        return arm in (self.arms or [arm]) and lab in (self.labs or [lab])

    @property
    def filters(self) -> dict[str, list[str]]:
        """The values that are kept, for each column of the steps that has a filter."""
        every = {"arm": self.arms, "lab": self.labs, "phase": self.phases}
        return {column: names for column, names in every.items() if names}

    @property
    def selection(self) -> str:
        """The filters in words; empty if there are none."""
        return " and ".join(
            f"the {column}{'s' if len(names) > 1 else ''} {', '.join(names)}"
            for column, names in self.filters.items()
        )

    def lacking(self, campaign: Campaign) -> str | None:
        """A phase without which there is no analysis, if one was left out."""
        needed = ("drive", campaign.schedule.window[0])
        return next((phase for phase in needed if phase not in (self.phases or needed)), None)


class Model(BaseModel):
    """A model that scored the steps: its name or folder, and its commit or its files' digest."""

    name: str
    revision: str


class Erasure(BaseModel):
    """That a creator was erased from so many steps. It does not say who.

    It is `partial` if steps came later to which it could not be applied.
    """

    time: datetime
    steps: int
    partial: bool = False


class ScorerMend(BaseModel):
    """New code or data for a run's own scorer, which gave the `same_scores` to so many steps.

    `after_step` is the furthest step of any account that had a score by then.
    """

    time: datetime
    after_step: int | None = None
    same_scores: int
    scorer: ScorerChoice


class Declared(BaseModel):
    """A study as the release that began it spelt it out, which is what its digest is of.

    An export of some accounts has no `study`. Only format 1 had `settings`, and a `full_digest` of
    them that is not the digest. `restated` stands in for both once something has been taken out.
    """

    format: int
    study: Json | None
    settings: Json | None = None
    full_digest: str | None = None
    restated: str | None = None


class Manifest(BaseModel):
    """What defines a run, an import or an export, and how far it has got.

    Only `state`, `steps` (its rows), `withdrawn` and `app_versions` change in a run. A run of only
    some labs names them in `part`, and holds the whole plan all the same. An export has no
    `inventory` or `campaign_file`, and its plan has no serials or handles. Nor has an import; its
    export is of the kind "export", and keeps `imported`.

    The `campaign` has every key, and `defaulted` names those that its file left out. If another
    release began the study, `declared` keeps it in that release's keys. A folder that is `sealed`
    must have a seal. Alerts' addresses are secret, so they stay in the `inventory_file`.
    """

    # Every phone's actor imports this module, and none reads a manifest.
    model_config = ConfigDict(defer_build=True)

    format: int = FORMAT
    kind: Literal["run", "export", "import"] = "run"
    state: Literal["unfinished", "finished"] = "unfinished"
    simulated: bool
    created: datetime
    campaign: Campaign
    inventory: Inventory | None
    plan: list[Assignment]
    digest: str
    seeds: dict[str, int]
    models: dict[str, Model]
    hypotheses: dict[str, str]
    recipe: dict[str, Any]
    versions: dict[str, str]
    sealed: bool = False
    declared: Declared | None = None
    defaulted: list[str] = []
    chose_flags: bool = True
    """Whether a primary outcome `amplification` was the user's own choice."""
    erasures: list[Erasure] = []
    scorer_mends: list[ScorerMend] = []
    steps: int = 0
    part: list[str] | None = None
    withdrawn: list[str] = []
    merged: bool = False
    cluster: bool = False
    campaign_file: Path | None = None
    inventory_file: Path | None = None
    scorer_folder: Path | None = None
    app_versions: dict[str, list[str]] = {}
    imported: Imported | None = None
    exported: Exported | None = None

    @property
    def sessions(self) -> list[Assignment]:
        """Those of the plan that this folder is to hold."""
        here = [a for a in self.plan if self.part is None or a.lab in self.part]
        return [a for a in here if self.exported is None or self.exported.holds(a.arm, a.lab)]

    @property
    def labs(self) -> list[Lab]:
        return self.inventory.labs if self.inventory else []

    def lab(self, name: str) -> Lab:
        return self.labs[self.position(name)]

    def position(self, lab: str) -> int:
        return [known.name for known in self.labs].index(lab)

    @property
    def closed(self) -> bool:
        """Whether no step will be added here. That holds for the export of an unfinished run."""
        return self.state == "finished" or self.kind != "run"

    @property
    def latest_scorer(self) -> ScorerChoice | None:
        return (
            self.scorer_mends[-1].scorer if self.scorer_mends else self.campaign.classifier.scorer
        )

    @property
    def full_digest(self) -> str | None:
        return self.declared.full_digest if self.declared else self.digest

    @property
    def scoring_hash(self) -> str:
        """Of all besides the campaign that decides a score."""
        models = {role: [model.name, model.revision] for role, model in self.models.items()}
        return json_digest([models, self.hypotheses, fingerprinted(self.recipe)])

    @property
    def comparable_recipe(self) -> Json:
        """The same for runs that were scored alike, also if one recorded no precision."""
        return {"precision": "float32"} | fingerprinted(self.recipe)

    def with_detector(self, detector: Detector) -> Self:
        """With what is left of its own detector, in every place. Its digests and seal hold."""
        classifier = self.campaign.classifier.model_copy(update={"detector": detector})
        changed = self.model_copy(deep=True)
        changed.campaign = self.campaign.model_copy(update={"classifier": classifier})
        if "detector" in self.recipe:
            changed.recipe["detector"] = detector.model_dump(mode="json")
        return self._restated_as(changed)

    def without_quotes(self, unwanted: Callable[[str], bool] = lambda _: True) -> Self:
        """Without what its codebook quotes of posts. Its digests and seal hold."""
        book = self.campaign.codebook and self.campaign.codebook.without_quotes(unwanted)
        campaign = self.campaign.model_copy(update={"codebook": book})
        return self.model_copy(update={"campaign": campaign})

    def without_credentials(self) -> Self:
        """A campaign that holds any is refused, but a stored one may."""
        stored = self.campaign.model_dump(mode="json")
        if (public := without_credentials(stored)) == stored:
            return self
        return self._restated_as(self.model_copy(update={"campaign": Campaign(**public)}))

    def _restated_as(self, changed: Self) -> Self:
        if self.declared:
            changed.declared = Declared(**public_declaration(self.model_dump(mode="json")))
        return changed

    def changed_declaration(self) -> Iterator[str]:
        """What no longer gives the digest that the study began with."""
        # An export of some accounts lacks the others' part of the plan. Its seal covers it.
        if self.exported and self.exported.narrows:
            return
        study = resolved_study(self.campaign, self.plan)
        stored = self.declared and self.model_dump(mode="json")
        if not (study == declared_study(stored) if stored else json_digest(study) == self.digest):
            yield "the manifest's campaign or plan has been edited since the run began"
        elif stored and not scoring_is_as_declared(stored):
            yield SCORING_EDITED

    def updated(self, progress: Mapping[str, Progress]) -> Self:
        finished = all(p.finished or p.withdrawn for p in progress.values())
        return self.model_copy(
            update={
                "state": "finished" if finished else "unfinished",
                "withdrawn": [name for name, p in progress.items() if p.withdrawn],
                "steps": sum(p.rows for p in progress.values()),
                "app_versions": {name: p.app_versions for name, p in progress.items()},
            }
        )


def write_manifest(folder: Path, manifest: Manifest) -> None:
    # pydantic's own JSON refuses a path that is not UTF-8.
    text = json.dumps(manifest.model_dump(mode="json"), indent=2, ensure_ascii=False)
    files.write_text(folder / FILE_NAME, text + "\n")


def read_run(folder: Path) -> Manifest:
    """The manifest of a run itself, with its journals and phones."""
    manifest = read_manifest(folder)
    if manifest.kind != "run":
        raise InputError(f"{folder}: this is an {manifest.kind}, and has no journals or phones.")
    return manifest


def read_manifest(folder: Path) -> Manifest:
    if folder.is_dir() and not os.access(folder, os.X_OK):
        raise InputError(
            f"{folder}: you may not open it. A run is private until its owner shares it, as "
            "docs/files.md explains."
        )
    upgrade_staged(folder)
    complete_changes(folder, copied=True)
    path = folder / FILE_NAME
    if not path.is_file():
        problem = f"it has no {FILE_NAME}" if folder.is_dir() else "there is no such folder"
        raise InputError(f"{folder}: not a run: {problem}.")
    manifest = read_versioned(Manifest, path, what="a feedaudit manifest", upgrade=upgrade_manifest)
    study = resolved_study(manifest.campaign, manifest.plan)
    if manifest.declared == Declared(format=FORMAT, study=study, full_digest=manifest.digest):
        manifest.declared = None
    return manifest
