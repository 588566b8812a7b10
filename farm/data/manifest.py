"""The manifest: everything that defines a run, fixed before its first step."""

import json
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

from farm import files
from farm.data.origin import Exported, Imported
from farm.data.pathway import Progress
from farm.data.staged import complete_change
from farm.errors import InputError
from farm.inputs.versioned import read_versioned
from farm.study.campaign import Campaign
from farm.study.digest import is_within, json_digest, portable, portable_model, study_digest
from farm.study.inventory import Inventory, Lab
from farm.study.plan import Assignment

FORMAT = 1
"""The version of a run folder and of an export: manifest, journals, Parquet and ledgers."""

FILE_NAME = "manifest.json"


class Model(BaseModel):
    name: str
    revision: str


class Erasure(BaseModel):
    """That a creator was erased from so many steps. It does not say who."""

    time: datetime
    steps: int


class Manifest(BaseModel):
    """Only `state`, `steps` (its rows), `withdrawn` and `app_versions` change in a run.

    A run of only some labs names them in `part`, and holds the whole plan all the same. An
    export has no `inventory` or `campaign_file`, and its plan has no serials or handles.
    Nor has an import; its export is of the kind "export", and keeps `imported`.

    `full_digest` is that of `settings`: the study with every default, model and recipe, as the
    version that began it spelt them out. A run that is `sealed` must have a seal.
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
    settings: dict[str, Any] | None = None
    full_digest: str | None = None
    sealed: bool = False
    erasures: list[Erasure] = []
    steps: int = 0
    part: list[str] | None = None
    withdrawn: list[str] = []
    merged: bool = False
    cluster: bool = False
    campaign_file: Path | None = None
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

    def with_full_digest(self) -> Self:
        settings = self._settings()
        return self.model_copy(update={"settings": settings, "full_digest": json_digest(settings)})

    def changed_declaration(self) -> Iterator[str]:
        """What no longer gives the digests that the run began with."""
        # An export of some accounts lacks the others' part of the plan. Its checksums cover it.
        if self.exported and self.exported.narrows:
            return
        if self.digest != study_digest(self.campaign, self.plan):
            yield "the manifest's campaign or plan has been edited since the run began"
        elif (self.settings or self.full_digest) and not (
            json_digest(self.settings) == self.full_digest
            and is_within(self.settings, self._settings())
        ):
            yield "the manifest's models, recipe or defaults have been edited since the run began"

    def _settings(self) -> dict[str, Any]:
        models = {role: [portable_model(m.name), m.revision] for role, m in self.models.items()}
        return {
            "campaign": portable(self.campaign).model_dump(mode="json"),
            "models": models,
            **self.model_dump(mode="json", include={"digest", "hypotheses", "recipe"}),
        }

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
    complete_change(folder)
    path = folder / FILE_NAME
    if not path.is_file():
        problem = f"it has no {FILE_NAME}" if folder.is_dir() else "there is no such folder"
        raise InputError(f"{folder}: not a run: {problem}.")
    return read_versioned(Manifest, path, newest=FORMAT, what="a feedaudit manifest")
