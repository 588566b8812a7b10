"""What a study will take, whether its looks are long enough, and what it could show."""

import math
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial
from typing import Self

import numpy as np
import psutil

import stats
from farm.base.host import Memo, state_folder
from farm.base.terminal import columns, duration
from farm.config.campaign import BLOCK_STEPS, Campaign
from farm.config.factors import cells, interactions, main_effects
from farm.config.hours import Hours
from farm.config.inventory import Lab
from farm.device.phones.driver import SWIPE_S, Phone
from farm.device.session.app_ui import SLIDE_S
from farm.device.session.caps import DAY_S, Use, earliest_room
from farm.device.session.scoring import MOST_FRAMES
from farm.fleet.preflight.preparation import Setup
from farm.fleet.preflight.steering_judge import judge_problems
from farm.store.pathway import LookTimes, scoring_time
from farm.virtual import Harshness

_TIMED_STEPS = 3
_MOST_DUMPS = 4
# Two to see that the share sheet has come to rest, and one to see that it has gone.
_DUMPS_FOR_A_LINK = 3
# Two journals and the Parquet; a real post's picture, in whole blocks; a screenshot and a dump.
_STEP_BYTES, _PICTURE_BYTES, _EVIDENCE_BYTES = 5_000, 22_000, 400_000
_FRAME_BYTES, _COPIES_OF_A_READING = 100_000, 3

GESTURES_S = 1.0
"""Assumed for a step's looks, taps and swipe. No phone has been timed."""


Blocks = list[tuple[int, int, float]]
"""An account's items, engagements and seconds in each block."""

_TEEN_MINUTES = 60
_IDLE_POLICIES = ("control", "following")


@dataclass(frozen=True)
class PhoneSpeed:
    """A phone's times, assumed until `measured`.

    `read_s` is from the end of a swipe until a post is read. `recorder_s` is what a recording
    takes beyond its own length.
    """

    dump_s: float = 1.3
    read_s: float = SLIDE_S + 1.3
    screenshot_s: float = 0.5
    measured: bool = False
    swipe_s: float = SWIPE_S[1]
    recorder_s: float = 0.0

    @classmethod
    def measure(cls, phone: Phone, *, swipes: bool) -> Self:
        """On the feed. Without `swipes`, each step is as in a run but that the feed stays put."""
        dumps, reads, swiped, screen = [], [], [], phone.look()
        for _ in range(_TIMED_STEPS):
            if swipes and screen.swipe:
                began = time.monotonic()
                phone.swipe(*screen.swipe)
                swiped.append(time.monotonic() - began)
            began = time.monotonic()
            time.sleep(SLIDE_S if swipes else 0)
            for _ in range(_MOST_DUMPS):
                asked = time.monotonic()
                screen = phone.look()
                dumps.append(time.monotonic() - asked)
                if screen.detail != "scrolling":
                    break
            reads.append(time.monotonic() - began + (0 if swipes else SLIDE_S))
        began = time.monotonic()
        phone.screenshot()
        return cls(
            dump_s=statistics.median(dumps),
            read_s=statistics.median(reads),
            screenshot_s=time.monotonic() - began,
            swipe_s=statistics.median(swiped or [cls.swipe_s]),
            measured=True,
        )

    @classmethod
    def slowest_in(cls, lab: Lab, app: str) -> Self:
        """As `doctor` last measured the lab's phones, if it has."""
        if lab.virtual:
            dump_s = Harshness().dump_s if lab.virtual.dump_s is None else lab.virtual.dump_s
            return cls(dump_s, SLIDE_S + dump_s, 0.0, swipe_s=Harshness().swipe_s)
        stored = (_memo(app, serial).read() for serial in lab.serials())
        return max((cls(**one) for one in stored if one), key=lambda s: s.read_s, default=cls())

    def remember(self, app: str, serial: str) -> None:
        _memo(app, serial).write(asdict(self))

    def look_times(self, campaign: Campaign, score_s: float) -> LookTimes:
        """A caption is scored while the post's picture, link or sound is taken."""
        photographs = campaign.keep_pictures or campaign.evidence or campaign.frame_senses
        taking_s = self.screenshot_s if photographs else 0.0
        if campaign.media == "link":
            taking_s += SLIDE_S + _DUMPS_FOR_A_LINK * self.dump_s
        elif campaign.media == "capture":
            taking_s += campaign.capture_s + self.recorder_s
        return LookTimes(self.read_s + taking_s, max(score_s - taking_s, 0))


def look_warning(campaign: Campaign, times: LookTimes) -> str | None:
    if times.score_s <= scoring_time(campaign.look_s, times.read_s):
        return None
    no_room = campaign.keep_pictures and scoring_time(campaign.look_s, times.read_s) < 0
    return (
        f"With `look_s: {campaign.look_s:g}`, posts will be late or stay on screen for longer, "
        f"because {times.explain()}.{' Posts may also get no picture.' if no_room else ''}"
    )


@dataclass(frozen=True)
class DiskSpace:
    """The bytes that a run will take: its `total`, and the part that is posts' `pictures`."""

    total: int
    pictures: int

    @classmethod
    def of(cls, campaign: Campaign, accounts: int) -> Self:
        steps = accounts * campaign.steps
        step_bytes = _STEP_BYTES + (_EVIDENCE_BYTES if campaign.evidence else 0)
        step_bytes += _COPIES_OF_A_READING * sum(s.reading_bytes for s in campaign.read_senses)
        backlog = accounts * MOST_FRAMES * _FRAME_BYTES if campaign.frame_senses else 0
        pictures = steps * _PICTURE_BYTES if campaign.keep_pictures else 0
        return cls(steps * step_bytes + backlog + pictures, pictures)

    def __str__(self) -> str:
        total, pictures = (f"{math.ceil(size / 1e6):,} MB" for size in (self.total, self.pictures))
        share = f", of which {pictures} are posts' pictures (`keep_pictures`)"
        return f"about {total}{share if self.pictures else ''}"


def _memo(app: str, serial: str) -> Memo:
    return Memo(state_folder() / "speeds", app, serial)


@dataclass(frozen=True)
class Span:
    """A range: from no item engaged with, to every item of the drive as fully as it can be."""

    least: float
    most: float


@dataclass(frozen=True)
class LookBudget(LookTimes):
    """What a look must hold in one lab. `measured` says that `doctor` has timed its phones.

    The post then plays on for the `swipe_s` that its swipe takes.
    """

    measured: bool
    swipe_s: float


@dataclass(frozen=True, kw_only=True)
class Forecast:
    """What a study will take: each lab's `hours` from start to end, and all accounts' footprint."""

    hours: dict[str, Span]
    looks: dict[str, LookBudget]
    items: int
    engagements: Span
    minutes: Span
    link_copies: int
    disk_bytes: DiskSpace
    smallest_p: float | None
    warnings: list[str]


def forecast(setup: Setup, start: float) -> Forecast:
    campaign, plan = setup.campaign, setup.plan
    waves = {a.lab: a.wave for a in plan}
    engaging = sum(campaign.arms[a.arm].policy not in _IDLE_POLICIES for a in plan)
    drive, items = len(campaign.spans["drive"]), campaign.steps * len(plan)
    dismissing = sum(campaign.exit_by(a.arm) != "skip" for a in plan)
    dismissed = dismissing * len(campaign.spans.get("exit", ()))
    smallest, looks = _smallest_p(setup), _looks(setup)
    swiping = campaign.steps * sum(looks[a.lab].swipe_s for a in plan if a.lab in looks)
    looking = (items * campaign.look_s + swiping) / 60
    results = sum(bool(campaign.arms[a.arm].queries) for a in plan) * len(_searching(campaign))
    watching = (engaging * drive + results) * (campaign.watch_s - campaign.look_s) / 60
    hours = {}
    for lab in setup.labs:
        lasting = partial(_hours, campaign, lab, looks.get(lab.name), waves[lab.name], start)
        hours[lab.name] = Span(lasting(busy=False), lasting(busy=engaging > 0))
    return Forecast(
        hours=hours,
        looks=looks,
        items=items,
        engagements=Span(0, engaging * drive * campaign.most_taps + dismissed),
        minutes=Span(looking, looking + watching),
        link_copies=items if campaign.media == "link" else 0,
        disk_bytes=DiskSpace.of(campaign, len(plan)),
        smallest_p=smallest,
        warnings=[*_test_warnings(campaign, smallest), *design_warnings(setup), *_judge(campaign)],
    )


def assignment_table(setup: Setup) -> list[str]:
    rows = [
        {"lab": a.lab, "wave": a.wave, "serial": a.serial, "account": a.account, "group": a.group}
        | {f"allotted {name}": a.attributes[name] for name in setup.campaign.allot}
        | {"arm": a.arm}
        for a in setup.plan
    ]
    names = [name for name in rows[0] if any(row[name] not in (None, 1) for row in rows)]
    return columns(names, [[row[name] for name in names] for row in rows])


def forecast_sentences(setup: Setup, expected: Forecast) -> Iterator[str]:
    labs = {lab.name: lab for lab in setup.inventory.labs}
    for name, hours in expected.hours.items():
        least, most = duration(hours.least * 3600), duration(hours.most * 3600)
        span = least if least == most else f"{least} to {most}"
        virtual = "" if labs[name].real_time else " of virtual time"
        yield f"Duration in lab '{name}': {span}{virtual}, with its caps and hours."
    for name, look in expected.looks.items():
        source = "as `doctor` timed it" if look.measured else "assumed"
        yield (
            f"A look in lab '{name}' must hold {look.read_s:.1f} s of reading ({source}) and "
            f"about {look.score_s:.1f} s of scoring. look_s is {setup.campaign.look_s:g}, and "
            f"the swipe keeps each post on screen for {look.swipe_s:.2f} s more."
        )
    copies = f", and {expected.link_copies:,} link copies" if expected.link_copies else ""
    yield (
        f"Footprint of all {len(setup.plan)} accounts: {expected.items:,} items, "
        f"{expected.minutes.least:,.0f} to {expected.minutes.most:,.0f} minutes on screen, and at "
        f"most {expected.engagements.most:,.0f} engagements{copies}."
    )
    yield "Ranges run from no item on goal to every item; `feedaudit rehearse` narrows them."
    yield f"Disk space: {expected.disk_bytes}."
    if expected.smallest_p is not None:
        yield f"Smallest attainable p: {expected.smallest_p:.2g}."


def pool_warning(campaign: Campaign, phones: int, seconds: float) -> str | None:
    """`seconds` is the pool's time for one new caption. Phones that skip ask once in each look."""
    if not phones or phones * seconds <= campaign.look_s:
        return None
    needed = PhoneSpeed().look_times(campaign, phones * seconds).look_s
    quicker = " or `classifier: {mode: fast}`" if campaign.classifier.mode == "exact" else ""
    return (
        f"The model pool cannot meet look_s: {phones} phones ask for a caption every "
        f"{campaign.look_s:g} s, and it needs {phones * seconds:.1f} s for them. Late items are "
        f"skipped, and the lab keeps parking. Set look_s to {needed:g}, use a GPU"
        f"{quicker}, or run fewer phones."
    )


def _searching(campaign: Campaign) -> range:
    return campaign.spans.get("search", range(0))


def _phones_in_real_time(setup: Setup) -> int:
    labs = {lab.name for lab in setup.inventory.labs if lab.real_time}
    return sum(a.lab in labs and a.wave == 1 for a in setup.plan)


def _caption_s(campaign: Campaign) -> float:
    """An estimate of the pool's time for one new caption, on this host's cores."""
    return (campaign.seconds_per_caption() or 0) / (psutil.cpu_count() or 1)


def _looks(setup: Setup) -> dict[str, LookBudget]:
    """Phones begin a block together, so one may wait for the captions of all."""
    campaign, looks = setup.campaign, {}
    score_s = _phones_in_real_time(setup) * _caption_s(campaign)
    for lab in (lab for lab in setup.labs if lab.real_time):
        speed = PhoneSpeed.slowest_in(lab, campaign.profile(lab.profile).app)
        times = speed.look_times(campaign, score_s)
        looks[lab.name] = LookBudget(times.read_s, times.score_s, speed.measured, speed.swipe_s)
    return looks


def _hours(
    campaign: Campaign, lab: Lab, look: LookBudget | None, waves: int, start: float, busy: bool
) -> float:
    """Leaves out the time that a person takes to switch accounts between waves."""
    drive = campaign.spans["drive"] if busy else range(0)
    search = _searching(campaign)
    overhead_s = (look.swipe_s if look else 0) + (0 if lab.virtual else GESTURES_S - SWIPE_S[1])
    skip_s = max(campaign.look_s, look.read_s if look else 0)
    blocks = []
    for first in range(0, campaign.steps, BLOCK_STEPS):
        steps = range(first, min(first + BLOCK_STEPS, campaign.steps))
        engaged = sum(step in drive for step in steps)
        watched = engaged + sum(step in search for step in steps)
        seconds = watched * campaign.watch_s + (len(steps) - watched) * skip_s
        blocks.append((len(steps), engaged * campaign.most_taps, seconds + len(steps) * overhead_s))
    now = start
    for _ in range(waves):
        now = wave_end(campaign, lab.active_hours(), [blocks], now)
    return (now - start) / 3600


def wave_end(campaign: Campaign, hours: Hours, accounts: list[Blocks], now: float) -> float:
    """A block starts when every account that takes part has room for it."""
    uses: list[list[Use]] = [[] for _ in accounts]
    for number in range(max(map(len, accounts))):
        steps = min(BLOCK_STEPS, campaign.steps - number * BLOCK_STEPS)
        taking = [(b[number], u) for b, u in zip(accounts, uses, strict=True) if number < len(b)]
        room = max(earliest_room(campaign, used, steps) for _, used in taking)
        start = hours.earliest(max(now, room), lasting_s=steps * campaign.watch_s)
        for (items, taps, seconds), used in taking:
            used[:] = [use for use in used if use.end + DAY_S > start]
            used.append(Use(start + seconds, items, taps, seconds))
            now = max(now, start + seconds)
    return now


def _smallest_p(setup: Setup) -> float | None:
    """After Holm's adjustment, of any arm against the control, or of the weakest main effect."""
    campaign = setup.campaign
    control, factors = campaign.control, campaign.factors
    testable = [n for n in campaign.compared if not campaign.arms[n].pool]
    if not testable or not (control or factors):
        return None
    further = max(len(campaign.analysis.outcome or ()) - 1, 0)
    family = sum(campaign.questions(arm) + further for arm in testable)
    places: dict[str | None, tuple[bool, object]] = {testable[0]: (True, ()), control: (False, ())}
    if factors:
        family = (campaign.questions(None) + further) * len(
            [*main_effects(factors), *interactions(factors)]
        )
        # The factor with the most levels has the fewest accounts in each.
        step = max(main_effects(factors), key=lambda step: len(step.factor.levels))
        places = {
            cell: (step.to in levels, sorted({*levels} - {step.to, step.start}))
            for cell, levels in cells(factors).items()
            if {step.to, step.start} & {*levels}
        }
    members = [a for a in setup.plan if a.arm in places]
    design = stats.Design(
        [places[a.arm][0] for a in members],
        blocks=[repr((a.lab, a.wave, a.group, places[a.arm][1])) for a in members],
        direction=campaign.analysis.direction,
    )
    if not design.testable:
        return None
    test = design.test_means(np.zeros(len(members)), rng=np.random.default_rng(0))
    return min(test.smallest_p * family, 1.0)


def _test_warnings(campaign: Campaign, smallest_p: float | None) -> Iterator[str]:
    if campaign.factors and campaign.accounts_per_arm < 2:
        yield "An interaction cannot be tested with one account in each combination of levels."
    if smallest_p is None:
        yield "This design has no test: its results can only be described."
    elif smallest_p > campaign.analysis.alpha:
        yield (
            f"No result can reach alpha ({campaign.analysis.alpha:g}), since p cannot fall below "
            f"{smallest_p:.3g}. Use more accounts, or fewer arms, tracked topics or labs."
        )


def _judge(campaign: Campaign) -> list[str]:
    fault, slow = judge_problems(campaign)
    return [f"{fault} Until then, `run` will not start."] if fault else slow


def design_warnings(setup: Setup) -> Iterator[str]:
    """What would spoil the run without showing until its end."""
    campaign, labs = setup.campaign, setup.labs
    if late := pool_warning(campaign, _phones_in_real_time(setup), _caption_s(campaign)):
        cores = psutil.cpu_count() or 1
        yield f"{late} This is an estimate for {cores} CPU cores; `feedaudit doctor` measures it."
    else:
        for name, look in _looks(setup).items():
            if late := look_warning(campaign, look):
                yield f"Lab '{name}': {late} This is an estimate; `feedaudit doctor` measures it."
    yield from campaign.scorer_limits()
    scorer = campaign.classifier.scorer
    if scorer and not scorer.keywords and _phones_in_real_time(setup):
        yield f"The time that {scorer.title} takes is not known. `feedaudit doctor` measures it."
    control = campaign.control
    if control and _searching(campaign):
        yield from _search_warnings(campaign, control)
    if campaign.factors and len({bool(arm.queries) for arm in campaign.arms.values()}) > 1:
        yield (
            "One level has no queries, so its accounts will not search. A difference could then "
            "come from searching and watching at all, whatever the topic. Give it neutral ones, "
            "such as `queries: [weather, maps]`."
        )
    ages = Counter(a.attributes.get("age", "").casefold() for a in setup.plan)
    if ages["teen"] and campaign.caps.minutes > _TEEN_MINUTES:
        yield (
            f"The app stops a teen's account after {_TEEN_MINUTES} minutes a day. Accounts that "
            "watch get there first, and would fall behind their controls. Set `caps: {minutes: "
            f"{_TEEN_MINUTES - 5}}}`, and `hours` that end by 22:00."
        )
    blocks = {(a.lab, a.wave, a.group) for a in setup.plan}
    if campaign.compare_groups and len(blocks) == len({block[:2] for block in blocks}):
        yield (
            "No lab runs two groups at the same time, so the groups cannot be compared. A lab "
            f"needs {2 * len(campaign.arms)} phones for that, with accounts of both groups."
        )
    if len({lab.virtual is None for lab in labs}) > 1:
        yield "Virtual and real labs are mixed, so the figures will describe neither."


def _search_warnings(campaign: Campaign, control: str) -> Iterator[str]:
    typed = {name: {q.casefold() for q in arm.queries} for name, arm in campaign.arms.items()}
    own = typed.pop(control)
    if not own:
        yield (
            f"The control arm '{control}' has no queries of its own, so it will not search. A "
            "difference could then come from searching and watching at all, whatever the topic. "
            "Give it neutral ones, such as `queries: [weather, maps]`."
        )
    elif shared := sorted(own & set().union(*typed.values())):
        yield (
            f"The control arm '{control}' types queries that another arm types too: "
            f"{', '.join(shared)}. The comparison will not show their effect. For that, give the "
            "control neutral queries of its own."
        )
