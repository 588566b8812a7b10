"""What a manifest says of a folder that `import` or `export` wrote, and of its source."""

from typing import Literal

from pydantic import BaseModel

from farm.config.campaign import Campaign
from farm.config.declaration import Schedule

Format = Literal["parquet", "csv", "jsonl"]


class Source(BaseModel):
    """One imported file. `columns` maps each of ours to the file's own. An export has no `name`."""

    name: str | None
    sha256: str | None
    shape: str
    rows: int
    used: int
    columns: dict[str, str]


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
    text: bool = True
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
    def selection(self) -> str:
        """The filters in words; empty if there are none."""
        filters = {"arm": self.arms, "lab": self.labs, "phase": self.phases}
        return " and ".join(
            f"the {what}{'s' if len(names) > 1 else ''} {', '.join(names)}"
            for what, names in filters.items()
            if names
        )

    def lacking(self, campaign: Campaign) -> str | None:
        """A phase without which there is no analysis, if one was left out."""
        needed = ("drive", Schedule.of(campaign).window[0])
        return next((phase for phase in needed if phase not in (self.phases or needed)), None)
