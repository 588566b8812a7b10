"""Everything that an analysis reads, from a run, an export or one table."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from farm.data.events import Event, read_events
from farm.data.exported import exported_events
from farm.data.manifest import Manifest
from farm.data.origin import Exported, Imported, Integrity
from farm.errors import InputError, shorten
from farm.inputs.table import Table
from farm.steps.feeds import LABELS, AccountSteps, flags, phase_of, split_feeds
from farm.steps.found_phases import found_schedule
from farm.steps.frames import unread_frames
from farm.steps.integrity import check_integrity, warning_of
from farm.steps.quality import QUALITY_COLUMNS, ArmQuality, Footprint, arm_quality, footprint
from farm.steps.read import manifest_of, parquet_parts, rows_of, stored_rows, stored_steps
from farm.steps.served import POST_COLUMNS, Served, read_served
from farm.steps.times import hours_apart, period_of, with_times
from farm.study.campaign import Campaign
from farm.study.declaration import Schedule
from farm.study.phases import PHASES
from farm.study.plan import Assignment

_REQUIRED = ("account", "arm", "step")
_OPTIONAL = ("topic", "sentiment", "phase", "kind", "disclosure", "simulated", "language")


@dataclass(frozen=True, kw_only=True)
class Study:
    """A bare table has no manifest, and neither it nor an import has a campaign.

    `notes` are for the reader.
    """

    feeds: list[AccountSteps]
    schedule: Schedule
    path: Path = Path()
    campaign: Campaign | None = None
    manifest: Manifest | None = None
    integrity: Integrity = field(default_factory=Integrity)
    simulated: bool = False
    finished: bool = True
    events: list[Event] = field(default_factory=list)
    quality: dict[str, ArmQuality] = field(default_factory=dict)
    footprint: Footprint | None = None
    languages: dict[str, int] = field(default_factory=dict)
    period: tuple[np.datetime64, np.datetime64] | None = None
    dwell_s: NDArray[np.float32] | None = None
    """Each step's time on screen, by its `row`."""
    posts: Table | None = None
    """The POST_COLUMNS of a text file, which would be slow to parse again."""
    notes: list[str] = field(default_factory=list)

    @property
    def intact(self) -> bool:
        return self.integrity.status != "failed"

    @property
    def arms(self) -> list[str]:
        return sorted({feed.arm for feed in self.feeds})

    @property
    def groups(self) -> list[str]:
        return sorted({feed.group for feed in self.feeds} - {""})

    @property
    def following(self) -> list[str]:
        """The arms that read the Following feed."""
        arms = self.campaign.arms if self.campaign else {}
        return sorted(name for name, arm in arms.items() if arm.feed == "following")

    @property
    def groups_allotted(self) -> bool:
        """Whether the plan, not the accounts' owners, decided who is in which group."""
        return bool(self.campaign and self.campaign.compare_groups in self.campaign.allot)

    @property
    def partial(self) -> bool:
        """Whether the plan has labs that this folder lacks."""
        return bool(self.manifest and self.manifest.part)

    @property
    def interim(self) -> bool:
        """Whether some of the planned steps are still to come, here or from other labs."""
        return not self.finished or self.partial

    @property
    def imported(self) -> Imported | None:
        return self.manifest.imported if self.manifest else None

    @property
    def exported(self) -> Exported | None:
        return self.manifest.exported if self.manifest else None

    @property
    def selected(self) -> bool:
        """Whether this is an export of only some accounts, which were chosen after the run."""
        return bool(self.exported and (self.exported.arms or self.exported.labs))

    @cached_property
    def served(self) -> Served:
        """Read when first needed, since most of an analysis needs no text."""
        read_rows = partial(stored_rows, self.path, self.manifest, POST_COLUMNS)
        if self.posts is not None:
            read_rows = partial(rows_of, self.posts)
        return read_served(read_rows, self.feeds, self.schedule)

    @cached_property
    def withdrawn(self) -> set[str]:
        return {event.account for event in self.events if event.kind == "withdrawn"}

    @property
    def follow_nobody(self) -> set[str]:
        """Accounts that had no Following feed to read. They were never in the study."""
        named = {event.account for event in self.events if event.kind == "follows_nobody"}
        return {feed.account for feed in self.feeds if feed.account in named and not feed.phases}


def read_study(path: Path, *, drive_steps: int | None = None) -> Study:
    """`drive_steps` is a bare table's planned length."""
    manifest = manifest_of(path)
    if manifest and drive_steps is not None and not manifest.imported:
        raise InputError(f"--steps is for a table. {path} has the length that it planned.")
    campaign = manifest.campaign if manifest and not manifest.imported else None
    # A plan says all that the other labels could.
    labels = ("lab", "group") if manifest else LABELS[2:]
    scored = manifest and (
        manifest.campaign.classifier.dimensions or manifest.campaign.further_topics
    )
    further = ["dimensions"] if scored else []
    senses = campaign.frame_senses if campaign else []
    unread = [sense.error_column for sense in senses]
    tallied = [*QUALITY_COLUMNS, *unread, "language", "simulated"]
    optional = [name for name in (*labels, *_OPTIONAL, "time", *further) if name not in tallied]
    integrity = check_integrity(path, manifest)
    # Parquet is read in two halves, which keeps the peak of memory down. Text is parsed only once.
    halves = manifest and (manifest.exported or Exported()).format == "parquet"
    posts = None
    if halves:
        table = stored_steps(path, manifest, ["arm"], [*tallied, "kind"])
    else:
        texts = () if parquet_parts(path, manifest) else POST_COLUMNS
        table = stored_steps(path, manifest, _REQUIRED, [*optional, *tallied, *texts])
        if texts:
            posts = Table(table.path, table.columns.select([c for c in texts if c in table]))
    events = _events(path, manifest)
    tallies = arm_quality(table, events)
    spent = footprint(table, manifest) if manifest and campaign else None
    languages = {text: count for text, count in _tally(table, "language").items() if text}
    simulated = flags(table, "simulated")
    dwell_s = None
    if "dwell_s" in table:
        dwell_s = table.numbers("dwell_s", fractions=True).astype(np.float32)
    of_frames = list(unread_frames(table, senses))
    table = table.without(*(table.columns.column_names if halves else tallied))
    pa.default_memory_pool().release_unused()
    if halves:
        # A run that is going on may have added rows meanwhile.
        table = stored_steps(path, manifest, _REQUIRED, optional)
        table = replace(table, columns=table.columns.slice(0, len(simulated)))
    table = with_times(table)
    period = period_of(table)
    feeds = split_feeds(table)
    if manifest:
        feeds = _as_planned(table, feeds, manifest)
    if manifest and drive_steps is None:
        schedule = Schedule.of(manifest.campaign)
    else:
        schedule = _as_found(path, feeds, drive_steps)
    notes = [*_other_phases(table), *hours_apart(table, feeds, schedule)]
    notes += [*of_frames, *integrity.notes]
    if warning := warning_of(integrity):
        notes.insert(0, f"WARNING: {warning}")
    if simulated.any() and not simulated.all():
        notes.append("Virtual and real labs are pooled here, so the figures describe neither.")
    del table
    pa.default_memory_pool().release_unused()
    return Study(
        path=path,
        feeds=feeds,
        schedule=schedule,
        campaign=campaign,
        manifest=manifest,
        integrity=integrity,
        simulated=bool(simulated.any() or (manifest and manifest.simulated)),
        finished=not manifest or manifest.state == "finished",
        events=events,
        quality=tallies,
        footprint=spent,
        languages=languages,
        period=period,
        dwell_s=dwell_s,
        posts=posts,
        notes=notes,
    )


def _events(path: Path, manifest: Manifest | None) -> list[Event]:
    if manifest is None:
        return []
    return exported_events(path, manifest) if manifest.kind == "export" else read_events(path)


def planned_feed(assignment: Assignment) -> AccountSteps:
    return AccountSteps(
        account=assignment.account,
        arm=assignment.arm,
        lab=assignment.lab,
        group=assignment.group or "",
        wave=str(assignment.wave),
    )


def _as_planned(table: Table, feeds: list[AccountSteps], manifest: Manifest) -> list[AccountSteps]:
    # An account that never took a step is still part of the plan, and must count as lost.
    planned = {assignment.account: planned_feed(assignment) for assignment in manifest.sessions}
    for feed in feeds:
        due = planned.get(feed.account)
        if due is None or (due.arm, due.lab, due.group) != (feed.arm, feed.lab, feed.group):
            codes, names = table.codes("account")
            raise table.error(
                int((codes == names.index(feed.account)).argmax()),
                f"the manifest's plan has no account '{shorten(feed.account)}' in this arm, lab "
                "and group. To analyse edited steps, give them as a table.",
            )
        planned[feed.account] = replace(due, phases=feed.phases)
    return [planned[account] for account in sorted(planned)]


def _as_found(path: Path, feeds: list[AccountSteps], drive_steps: int | None) -> Schedule:
    pathways = [(f.arm, {name: own.reached for name, own in f.phases.items()}) for f in feeds]
    if (schedule := found_schedule(pathways, drive_steps)) is None:
        raise InputError(f"{path}: no row has the phase 'drive'.")
    return schedule


def _tally(table: Table, column: str) -> dict[str, int]:
    codes, texts = table.codes(column)
    return dict(zip(texts, np.bincount(codes).tolist(), strict=True)) if column in table else {}


def _other_phases(table: Table) -> Iterator[str]:
    others = [(n, text) for text, n in _tally(table, "phase").items() if phase_of(text) < 0]
    if others:
        listed = ", ".join(f"{n:,} of '{shorten(text)}'" for n, text in sorted(others)[:-6:-1])
        yield f"Rows in no known phase ({', '.join(PHASES)}) are left out: {listed}."
