"""A dataset read into memory, with all that an analysis needs of it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array

from farm.base.errors import InputError, shorten
from farm.base.inputs.table import Table
from farm.config.campaign import Campaign
from farm.config.declaration import Schedule, Window
from farm.config.phases import PHASES
from farm.config.plan import Assignment
from farm.store.events import Event
from farm.store.names import is_everyday_word
from farm.store.steps import quality
from farm.store.steps.categories import read_categories
from farm.store.steps.dataset import Dataset
from farm.store.steps.feeds import (
    LABELS,
    AccountSteps,
    Floats,
    Whole,
    flags,
    phase_of,
    split_feeds,
)
from farm.store.steps.schedules import (
    default_window,
    from_first_step,
    has_gaps,
    schedule_as_taken,
    steps_by_phase,
    to_the_end,
)

_REQUIRED = ("account", "step")
_OPTIONAL = ("arm", "topic", "sentiment", "category", "phase", "kind", "disclosure", "time")
ONE_ARM = "all"
"""The arm of a table that names none."""

_UNKNOWN_SCHEDULE = Schedule(lengths={}, horizon=0)
# Beyond this, each account's latest posts stand for its window, so that memory stays bounded.
_MOST_POSTS = 300_000

POST_COLUMNS = ("author", "fingerprint", "item_id", "caption")

_MOST_TERMS = 2000
# A term that few creators use could be a name. Where no creator is known, each distinct caption
# counts as one.
_LEAST_CREATORS = 3
_LEAST_POSTS = 5
# Mentions, links and addresses, also where an export has put pseudonyms in their place.
_NAMING = r"\S*[@＠/]\S*|www\.\S+"
_CUT_SHORT = r"\S*(…|\.\.\.)\s*$"
_NOT_A_WORD = r"[^\pL\pM\pN_#]+"
_TERM = r"^#[\pL\pM\pN_]{2,40}$|^\pL[\pL\pM]{2,39}$"


@dataclass(frozen=True)
class Served:
    """The posts in every window. `spans` has each account's rows of `table`, oldest first."""

    table: Table
    spans: Mapping[str, range]

    @cached_property
    def creators(self) -> dict[str, Whole]:
        """For each account, a number for each post's creator. Posts that name none are left out."""
        return self._by_account(self._numbered("author"))

    @cached_property
    def posts(self) -> dict[str, Whole]:
        """Likewise a number for each post, which is the same wherever the post was shown."""
        numbers = max(map(self._numbered, ("fingerprint", "item_id")), key=lambda n: (n >= 0).sum())
        return self._by_account(numbers)

    @cached_property
    def terms(self) -> tuple[list[str], dict[str, Floats]]:
        """The commonest hashtags and words, and the share of each account's posts that has each."""
        texts = pc.utf8_lower(pc.utf8_normalize(self._text("caption"), "NFKC"))
        for pattern, blank in ((_NAMING, " "), (_CUT_SHORT, ""), ("#", " #"), (_NOT_A_WORD, " ")):
            texts = pc.replace_substring_regex(texts, pattern, blank)
        words = pc.ascii_split_whitespace(texts)
        coded = pc.list_flatten(words).dictionary_encode()
        places = pc.list_parent_indices(words).to_numpy(), coded.indices.to_numpy()
        shape = len(self.table), len(coded.dictionary)
        has = csr_array((np.ones(len(coded), dtype=bool), places), shape=shape)
        posts = has.sum(axis=0)
        usable = pc.match_substring_regex(coded.dictionary, _TERM).to_numpy(zero_copy_only=False)
        usable &= posts >= _LEAST_POSTS
        if (creators := self._numbered("author")).max(initial=-1) < 0:
            creators = self._numbered("caption")
        rows, terms = has.nonzero()
        by = (np.ones(len(rows), dtype=bool), (creators[rows] + 1, terms))
        usable &= csr_array(by, shape=(len(creators) + 1, shape[1])).sum(0) >= _LEAST_CREATORS
        letters = _letters(coded.dictionary)
        named = pc.is_in(letters, _letters(self._text("author").unique()))
        for term in np.flatnonzero(usable & named.to_numpy(zero_copy_only=False)):
            usable[term] = is_everyday_word(letters[term].as_py())
        kept = np.flatnonzero(usable)
        names = np.array(coded.dictionary.take(kept).to_pylist(), dtype=str)
        order = np.lexsort((names, -posts[kept]))[:_MOST_TERMS]
        has = has[:, kept[order]]
        shares = {a: has[s.start : s.stop].sum(axis=0) / len(s) for a, s in self.spans.items() if s}
        return names[order].tolist(), shares

    def _text(self, column: str) -> pa.Array:
        if column not in self.table or pa.types.is_nested(self.table.columns[column].type):
            return pa.repeat("", len(self.table))
        texts = self.table.columns[column].cast(pa.string()).combine_chunks()
        return pc.utf8_trim_whitespace(texts.fill_null(""))

    def _numbered(self, column: str) -> Whole:
        """The same number for the same text, and -1 for none."""
        texts = self._text(column)
        numbers = texts.dictionary_encode().indices.to_numpy().astype(np.int64)
        return np.where(pc.equal(texts, "").to_numpy(zero_copy_only=False), -1, numbers)

    def _by_account(self, numbers: Whole) -> dict[str, Whole]:
        own = {account: numbers[span.start : span.stop] for account, span in self.spans.items()}
        return {account: known[known >= 0] for account, known in own.items()}


def _letters(texts: pa.Array) -> pa.Array:
    lowered = pc.utf8_lower(pc.utf8_normalize(texts, "NFKC"))
    return pc.replace_substring_regex(lowered, r"[^\pL\pM\pN]", "")


@dataclass(frozen=True, kw_only=True)
class Study:
    """Every account's feed, and the design behind them. A rehearsal makes one with no dataset.

    It is `finished` unless steps are still to come here, and `partial` if the plan has labs that
    the dataset lacks. `dwell_s` and `times` have an entry for each step's `row`. `posts` holds the
    POST_COLUMNS of a text file, which would be slow to parse again. If the items were scored again,
    `stored_feeds` have the dataset's own scores. `notes` are for the reader. `categories` are the
    given ones, the commonest first. `drive_steps` is the drive's length, if the user gave it.
    """

    feeds: list[AccountSteps]
    schedule: Schedule
    stored_feeds: list[AccountSteps] | None = None
    dataset: Dataset = field(default_factory=Dataset)
    campaign: Campaign | None = None
    simulated: bool = False
    finished: bool = True
    partial: bool = False
    events: list[Event] = field(default_factory=list)
    arm_quality: dict[str, quality.ArmQuality] = field(default_factory=dict)
    footprint: quality.Footprint | None = None
    languages: dict[str, int] = field(default_factory=dict)
    dwell_s: NDArray[np.float32] | None = None
    times: NDArray[np.datetime64] | None = None
    posts: Table | None = None
    notes: list[str] = field(default_factory=list)
    categories: list[str] = field(default_factory=list)
    rows: int = 0
    drive_steps: int | None = None

    def over(self, window: Window | None) -> "Study":
        """With this window, or else the default one."""
        schedule = self.schedule
        if self.campaign is None and not self.failure:
            default = default_window(len(self.arms), steps_by_phase(self.feeds))
            if default and self.drive_steps:
                longest = to_the_end(schedule, self.feeds).horizon
                default = 0, min(self.drive_steps, longest) - 1
            window = window or default
            if window == "all":
                schedule = to_the_end(schedule, self.feeds)
        return replace(self, schedule=replace(schedule, declared=window))

    def for_pairs(self, pairs: Sequence[Collection[str]], window: Window | None) -> "Study":
        """With the window that all these pairs of arms have, or else with all steps."""
        whole = self.over(window)
        if self.campaign or window or len(self.arms) <= 2 or not pairs:
            return whole
        studies = [whole.between(pair, None) for pair in pairs]
        as_read = set(map(id, self.feeds))
        renumbered = any(id(feed) not in as_read for own in studies for feed in own.feeds)
        windows = {None if own.schedule.all_steps else own.schedule.window for own in studies}
        if renumbered or len(windows) > 1 or None in windows:
            return self.over("all")
        return replace(self, schedule=replace(studies[0].schedule, gaps=self.schedule.gaps))

    def between(self, arms: Collection[str], window: Window | None) -> "Study":
        """As it would have been read if it held only these arms."""
        manifest = self.dataset.manifest
        every = manifest.campaign.arms if manifest else self.arms
        if len(every) <= 2:
            return self
        feeds = [feed for feed in self.feeds if feed.arm in arms]
        if self.campaign or self.failure:
            return replace(self, feeds=feeds)
        feeds = from_first_step(feeds)
        schedule = schedule_as_taken(feeds, self.drive_steps, self.schedule.warm_up)
        return replace(self, feeds=feeds, schedule=schedule or self.schedule).over(window)

    @property
    def path(self) -> Path:
        return self.dataset.path

    @property
    def failure(self) -> str | None:
        """How the integrity check failed. No step is read then, so nothing can be measured."""
        return self.dataset.integrity.failure

    @cached_property
    def period(self) -> tuple[np.datetime64, np.datetime64] | None:
        if self.times is None or np.isnat(self.times).all():
            return None
        return np.nanmin(self.times), np.nanmax(self.times)

    @cached_property
    def arms(self) -> list[str]:
        return sorted({feed.arm for feed in self.feeds})

    @cached_property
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
    def interim(self) -> bool:
        """Whether some of the planned steps are still to come, here or from other labs."""
        return not self.finished or self.partial

    @cached_property
    def served(self) -> Served:
        """Read when first needed, since most of an analysis needs no text."""
        most = max(_MOST_POSTS // len(self.feeds), 50)
        windows = (feed.window(self.schedule) for feed in self.feeds)
        latest = [window.row[window.post][-most:] for window in windows]
        rows, ends = np.concatenate(latest), pairwise(accumulate(map(len, latest), initial=0))
        spans = {feed.account: range(*span) for feed, span in zip(self.feeds, ends, strict=True)}
        if self.posts is None:
            return Served(self.dataset.take(POST_COLUMNS, rows), spans)
        return Served(Table(self.posts.path, self.posts.columns.take(rows)), spans)

    def accounts_with(self, kind: str) -> set[str]:
        """The accounts that had an event of this kind."""
        return {event.account for event in self.events if event.kind == kind}

    @cached_property
    def withdrawn(self) -> set[str]:
        """Accounts that were given up, and have taken no step since."""
        taken = {feed.account: sum(map(len, feed.phases.values())) for feed in self.feeds}
        events = (event for event in self.events if event.kind == "withdrawn")
        return {event.account for event in events if event.step >= taken.get(event.account, 0)}

    @cached_property
    def follow_nobody(self) -> set[str]:
        """Accounts that had no Following feed to read. They were never in the study."""
        named = self.accounts_with("follows_nobody")
        return {feed.account for feed in self.feeds if feed.account in named and not feed.phases}


def read_study(dataset: Dataset, *, drive_steps: int | None = None) -> Study:
    """`drive_steps` is the drive's planned length, where no campaign planned it."""
    manifest, campaign = dataset.manifest, dataset.run.campaign if dataset.run else None
    if campaign and drive_steps is not None:
        raise InputError(f"--steps is for a table. {dataset.path} has the length that it planned.")
    planned = [planned_feed(one, campaign) for one in manifest.sessions] if manifest else []
    study = Study(
        feeds=sorted(planned, key=lambda feed: feed.account),
        schedule=manifest.campaign.schedule if manifest else _UNKNOWN_SCHEDULE,
        dataset=dataset,
        campaign=campaign,
        simulated=bool(manifest and manifest.simulated),
        finished=not manifest or manifest.state == "finished",
        partial=bool(manifest and manifest.part),
    )
    if study.failure:
        return study
    # A plan says all that the other labels could.
    optional = [*_OPTIONAL, *(("lab", "group") if manifest else LABELS[2:])]
    if manifest and (manifest.campaign.classifier.dimensions or manifest.campaign.further_topics):
        optional.append("dimensions")
    study, table = _tallied(study, optional)
    pa.default_memory_pool().release_unused()
    table = quality.with_times(table)
    category, categories = read_categories(table)
    feeds, schedule = split_feeds(table, category), study.schedule
    if not dataset.has_ads:
        feeds = [feed.changed(lambda steps: replace(steps, ad=None)) for feed in feeds]
    if planned:
        feeds = _as_planned(table, feeds, study.feeds)
    if not planned or drive_steps:
        if (as_taken := schedule_as_taken(feeds, drive_steps, schedule.warm_up)) is None:
            raise InputError(f"{dataset.path}: no row has the phase 'drive'.")
        schedule = as_taken
    elif campaign is None:
        schedule = replace(schedule, gaps=has_gaps(feeds))
    notes = [*_other_phases(table), *quality.hours_apart(table, feeds, schedule), *study.notes]
    study = replace(study, categories=categories, rows=len(table), drive_steps=drive_steps)
    times = quality.times_of(table)
    del table
    pa.default_memory_pool().release_unused()
    return replace(study, feeds=feeds, schedule=schedule, times=times, notes=notes)


def _tallied(study: Study, optional: Sequence[str]) -> tuple[Study, Table]:
    """The study with its counts of steps, and a table of the columns that make up the feeds.

    Parquet is read in two halves, which keeps the peak of memory down. Text is parsed only once.
    """
    dataset, campaign = study.dataset, study.campaign
    senses = campaign.frame_senses if campaign else []
    tallied = [*quality.QUALITY_COLUMNS, *(s.error_column for s in senses), "language", "simulated"]
    if dataset.by_column:
        table, posts = _with_arm(dataset.read(["account"], ["arm", *tallied, "kind"])), None
    else:
        table = _with_arm(dataset.read(_REQUIRED, [*optional, *tallied, *POST_COLUMNS]))
        posts = Table(table.path, table.columns.select([c for c in POST_COLUMNS if c in table]))
    simulated, notes = flags(table, "simulated"), list(quality.unread_frames(table, senses))
    if simulated.any() and not simulated.all():
        notes.append("Virtual and real labs are pooled here, so the figures describe neither.")
    timed = "dwell_s" in table
    study = replace(
        study,
        simulated=study.simulated or bool(simulated.any()),
        events=dataset.events,
        arm_quality=quality.arm_quality(table, dataset.events),
        footprint=quality.Footprint(table, campaign) if campaign else None,
        languages={text: count for text, count in _tally(table, "language").items() if text},
        dwell_s=table.numbers("dwell_s", fractions=True).astype(np.float32) if timed else None,
        posts=posts,
        notes=notes,
    )
    if not dataset.by_column:
        return study, table.without(*tallied)
    del table
    pa.default_memory_pool().release_unused()
    table = _with_arm(dataset.read(_REQUIRED, optional))
    # A run that is going on may have added rows meanwhile.
    return study, replace(table, columns=table.columns.slice(0, len(simulated)))


def _with_arm(table: Table) -> Table:
    if "arm" in table:
        return table
    arm = pa.DictionaryArray.from_arrays(np.zeros(len(table), dtype=np.int8), [ONE_ARM])
    return replace(table, columns=table.columns.append_column("arm", arm))


def planned_feed(assignment: Assignment, campaign: Campaign | None = None) -> AccountSteps:
    """An account of the plan, with no steps yet."""
    pooled = campaign and campaign.arms[assignment.arm].pool
    return AccountSteps(
        account=assignment.account,
        arm=assignment.arm,
        lab=assignment.lab,
        group=assignment.group or "",
        wave=str(assignment.wave),
        learner=assignment.arm if pooled else "",
        unit=assignment.unit or "",
    )


def _as_planned(
    table: Table, feeds: list[AccountSteps], planned: list[AccountSteps]
) -> list[AccountSteps]:
    # An account that never took a step is still part of the plan, and must count as lost.
    accounts = {feed.account: feed for feed in planned}
    for feed in feeds:
        due = accounts.get(feed.account)
        if due is None or (due.arm, due.lab, due.group) != (feed.arm, feed.lab, feed.group):
            codes, names = table.codes("account")
            raise table.error(
                int((codes == names.index(feed.account)).argmax()),
                f"the manifest's plan has no account '{shorten(feed.account)}' in this arm, lab "
                "and group. To analyse edited steps, give them as a table.",
            )
        accounts[feed.account] = replace(due, phases=feed.phases)
    return list(accounts.values())


def _tally(table: Table, column: str) -> dict[str, int]:
    codes, texts = table.codes(column)
    return dict(zip(texts, np.bincount(codes).tolist(), strict=True)) if column in table else {}


def _other_phases(table: Table) -> Iterator[str]:
    others = [(n, text) for text, n in _tally(table, "phase").items() if phase_of(text) < 0]
    if others:
        listed = ", ".join(f"{n:,} of '{shorten(text)}'" for n, text in sorted(others)[:-6:-1])
        yield f"Rows in no known phase ({', '.join(PHASES)}) are left out: {listed}."
