"""A whole rehearsal: power, false positives, the study needed, time, and learning curves."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from statistics import fmean, median
from typing import Any

import stats
from farm.audit.analysis.estimate import Estimate
from farm.base.errors import InputError
from farm.config.arms import Arm
from farm.config.campaign import Campaign
from farm.config.policy_file import Direction
from farm.fleet.rehearsal.assumptions import kinder_than_real
from farm.fleet.rehearsal.content import Errors
from farm.fleet.rehearsal.curves import Costs, Curve
from farm.fleet.rehearsal.power import (
    RATIO_OUTCOMES,
    Key,
    RatioSearch,
    Tally,
    Trials,
    arms_at,
    rate,
)
from farm.fleet.rehearsal.sizing import Scale, SizeSearch, labels_of

FORMAT = 1

LABEL_S = 20
"""The seconds that a person is assumed to take over a post."""

_COMPARED = ("control", "random", "autolike", "threshold", "qlearning")
_COMPARED_TRIALS, _COMPARED_ACCOUNTS = 40, 5
_COSTED_TRIALS = 3
"""Enough for the costs of a drive of another length."""
_MOST_STEPS = 2_000_000_000
_MOST_STEPS_AT_ONCE = 50_000_000


@dataclass(frozen=True, kw_only=True)
class Size:
    """A study of one size. `days` is for all its waves, one straight after another.

    Each account takes `steps`, of which `drive_steps` are the drive's.
    """

    accounts_per_arm: int
    accounts: int
    steps: int
    drive_steps: int
    labels: int
    labelling_hours: float
    waves: int
    days: float
    engagements: float


@dataclass(frozen=True, kw_only=True)
class ContrastPower:
    """The power of one arm's test against its control.

    `power` counts only findings about the true goal. A test on scores may have findings
    `about_false_positives` in a further share of trials. `estimate` is the median over trials, and
    the rates are means, by labels or as classified: its `basis`. `longer` keeps the accounts.
    `true_ratio` is that of the posts truly on goal. `smallest_ratio` is the true ratio nearest to
    1 at which the planned size reaches the target. `needed` is None if no size up to `most_tried`
    accounts an arm reached it. With a `factor`, the arms are its levels. An interaction also has
    the other factor's levels, as `group` and `against`.
    """

    arm: str
    control: str
    group: str | None
    against: str | None
    factor: str | None
    outcome: str
    power: stats.Rate
    about_false_positives: float
    basis: str
    estimate: float | None
    treated_rate: float | None
    control_rate: float | None
    refusal: str | None
    needed: Size | None
    power_at_needed: stats.Rate | None
    longer: Size | None
    most_tried: int | None
    true_ratio: float | None
    smallest_ratio: float | None
    power_without_search: stats.Rate | None


@dataclass(frozen=True, kw_only=True)
class LabWorld:
    """The world that some labs share, and the share of its posts that are on goal."""

    labs: list[str]
    base_rate: float
    world: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Rehearsal:
    """The outcome of a rehearsal, which is also its `--json`.

    `false_positive_rate` is that of any rejection, once personalisation is turned off.
    `tracked` has the power on each tracked topic, by arm.
    """

    format: int = FORMAT
    simulated: bool = True
    campaign: str
    campaigns: int
    alpha: float
    target_power: float
    effect: float | None
    kinder_than_real: list[str]
    worlds: list[LabWorld]
    classifier: dict[str, Errors]
    planned: Size
    contrasts: list[ContrastPower]
    tracked: dict[str, dict[str, stats.Rate]]
    false_positive_rate: stats.Rate | None
    curves: list[Curve]
    notes: list[str]


def rehearse(
    trials: Trials,
    *,
    campaigns: int,
    target: float,
    most_accounts: int,
    effect: float | None = None,
    say: Callable[[str], None] = lambda _: None,
) -> Rehearsal:
    campaign, fleet, worlds = trials.campaign, trials.fleet, trials.worlds
    steps = fleet.accounts(campaign) * campaign.steps
    _check_size(steps, campaigns)
    most_accounts = min(most_accounts, _MOST_STEPS_AT_ONCE * campaign.accounts_per_arm // steps)
    say(f"Rehearsing {campaigns:,} campaigns")
    tally, planned = Tally(), Costs(trials)
    # With a stated effect, the world's own response gives only the curves and the costs.
    for number in range(min(campaigns, _COMPARED_TRIALS) if effect else campaigns):
        sessions = trials.sessions(number)
        trials.count(sessions, tally)
        planned.add(sessions)
    curves = planned.curves()

    def size(scale: Scale) -> Size:
        sized, costs = scale.applied(campaign), planned
        if sized.steps != campaign.steps:
            costs = Costs(replace(trials, campaign=sized), _COSTED_TRIALS)
        labels = labels_of(sized, fleet.accounts(sized)) if tally.decisions else 0
        return Size(
            accounts_per_arm=scale.accounts,
            accounts=fleet.accounts(sized),
            steps=sized.steps,
            drive_steps=scale.drive,
            labels=labels,
            labelling_hours=labels * LABEL_S / 3600,
            waves=max(fleet.waves_by_lab(sized).values()),
            days=costs.days(sized),
            engagements=fleet.accounts(sized)
            * fmean(curve.engagements for curve in costs.curves()),
        )

    shares = {curve.name: curve.share for curve in curves}
    null, stated, ratios = _without_personalisation(trials, tally, campaigns, effect, say)
    tally = stated if effect else tally
    tested = replace(trials, null=True, effect=effect) if effect else trials
    search = SizeSearch(tested, tally, target=target, most=most_accounts, say=say)
    # More accounts cannot help a shared learner, which stays one unit.
    pooled = {name for name, arm in campaign.arms.items() if arm.pool}
    scalable = [
        key
        for key in tally.decisions
        if not pooled & {*arms_at(campaign, key[0]), *arms_at(campaign, tally.control(key))}
    ]
    needed = {key: search.needed(key) for key in scalable}
    longer = {key: search.longer(key) for key in scalable}
    unsearched = None if effect else _without_search(trials, campaigns, say)

    def contrast(key: Key) -> ContrastPower:
        (arm, group), scale, lengthened = key, needed.get(key), longer.get(key)
        first = tally.decisions[key][0].estimate
        return ContrastPower(
            arm=arm,
            control=tally.control(key),
            group=group,
            against=first.against,
            factor=first.factor,
            outcome=first.measure,
            power=tally.power(key),
            about_false_positives=tally.about_false_positives(key),
            basis=first.basis,
            estimate=tally.average(key, "estimate.value", median),
            treated_rate=tally.average(key, "rates.arm", fmean),
            control_rate=tally.average(key, "rates.control", fmean),
            refusal=tally.refusal(key),
            needed=size(scale) if scale else None,
            power_at_needed=search.tallies[scale].power(key) if scale else None,
            longer=size(lengthened) if lengthened else None,
            most_tried=search.sizes[-1] if key in needed else None,
            true_ratio=effect or _true_ratio(campaign, shares, first),
            smallest_ratio=ratios.smallest(key, target),
            power_without_search=unsearched.power(key) if unsearched else None,
        )

    contrasts = list(map(contrast, tally.decisions))
    say("Comparing policies")
    return Rehearsal(
        campaign=campaign.name,
        campaigns=campaigns,
        alpha=campaign.analysis.alpha,
        target_power=target,
        effect=effect,
        kinder_than_real=kinder_than_real(
            [stocked.world for stocked in worlds.values()],
            [c.true_ratio for c in contrasts if not c.group or effect],
        ),
        worlds=[
            LabWorld(
                labs=[lab for lab in worlds if worlds[lab] is stocked],
                base_rate=stocked.contents[None].base_rate,
                world=stocked.world.model_dump(mode="json"),
            )
            for stocked in dict.fromkeys(worlds.values())
        ],
        classifier=dict(trials.errors),
        planned=size(Scale.of(campaign)),
        contrasts=contrasts,
        tracked={
            name: {
                _name(campaign, key): tally.power(key, name)
                for of, key in tally.found
                if of == name
            }
            for name in campaign.track
        },
        false_positive_rate=rate(null.any_rejected, null.trials) if null.trials else None,
        curves=[*curves, *_other_policies(trials, min(campaigns, _COMPARED_TRIALS))],
        notes=[
            "All of this depends on the world assumed, and even `measured` rests on a few "
            "accounts on TikTok's website. Try others with --world, and plan for the least "
            "favourable that you believe.",
            *trials.notes,
            *_unmet_attributes(trials),
            *_not_simulated(trials),
        ],
    )


def _true_ratio(
    campaign: Campaign, shares: Mapping[str, float | None], estimate: Estimate[Any]
) -> float | None:
    """From each arm's true share. The control's follows the campaign's goal, and no other."""

    def ratio(level: str | None = None) -> float | None:
        sides = [arms_at(campaign, arm or "", level) for arm in (estimate.arm, estimate.control)]
        if any(campaign.arms[arm].goal or not shares[arm] for side in sides for arm in side):
            return None
        treated, control = (fmean(shares[arm] or 0 for arm in side) for side in sides)
        return treated / control

    if not (estimate.group and estimate.factor):
        return None if estimate.group else ratio()
    first, second = ratio(estimate.group), ratio(estimate.against)
    return first / second if first and second else None


def _not_simulated(trials: Trials) -> Iterator[str]:
    campaign = trials.campaign
    if campaign.analysis.outcome:
        yield (
            "A rehearsal does not know a codebook's answers, so it counts every post that is on "
            "goal. An outcome that is only part of those has other effects, and usually less power."
        )
    if campaign.factors and any(stocked.typed for stocked in trials.worlds.values()):
        yield (
            "The catalogue lacks this topic, so all queries were taken to find it equally well. "
            "For the power to tell queries apart, state an --effect."
        )


def _name(campaign: Campaign, key: Key) -> str:
    return f"{key[1]} × {key[0]}" if campaign.factors and key[1] else key[0]


def _check_size(steps: int, campaigns: int) -> None:
    if steps > _MOST_STEPS_AT_ONCE:
        raise InputError(
            f"one campaign has {steps:,} steps over all its accounts, and a rehearsal takes up to "
            f"{_MOST_STEPS_AT_ONCE:,}. Rehearse it with fewer accounts or steps."
        )
    if steps * campaigns > _MOST_STEPS:
        raise InputError(
            f"{campaigns:,} campaigns of {steps:,} steps would take many hours. Lower --campaigns "
            f"to {_MOST_STEPS // steps:,} or fewer."
        )


def _unmet_attributes(trials: Trials) -> list[str]:
    """A misspelt attribute or value would otherwise leave the groups alike without a word."""
    named, met = set(), set()
    for account in trials.fleet.plan(trials.campaign):
        for attribute, values in trials.worlds[account.lab].world.by_attribute.items():
            named |= {(attribute, value) for value in values}
            met.add((attribute, account.attributes.get(attribute)))
    return [
        f"No account has {attribute} '{value}', so the world's values for it had no effect."
        for attribute, value in sorted(named - met)
    ]


def _without_personalisation(
    trials: Trials, planned: Tally, campaigns: int, effect: float | None, say: Callable[[str], None]
) -> tuple[Tally, Tally, RatioSearch]:
    """What the test decides with no effect, with the stated one, and with effects of any size."""
    campaign, null, stated = trials.campaign, Tally(), Tally()
    tested = [key for key in planned.decisions if not planned.refusal(key)]
    ratios = RatioSearch(trials, tested if campaign.analysis.primary in RATIO_OUTCOMES else [])
    if not tested:
        return null, planned, ratios
    say("Rehearsing them again without personalisation")
    worlds = [stocked.world for stocked in trials.worlds.values()]
    # A world that has no personalisation gives the same trials again, and so one rate for both.
    same = all(world == world.unpersonalised() for world in worlds)
    without = replace(trials, null=True, purpose="" if same else "null")
    for number in range(campaigns):
        sessions = without.sessions(number)
        null.add(without.decide(sessions))
        ratios.add(sessions)
        if effect:
            stated.add(without.planted(sessions, effect))
    return null, stated, ratios


def _without_search(trials: Trials, campaigns: int, say: Callable[[str], None]) -> Tally | None:
    """What the test decides if the search phase is left out. None if there is none."""
    campaign, tally = trials.campaign, Tally()
    phases = [phase for phase in campaign.phases if not phase.kind.searches]
    if phases == campaign.phases:
        return None
    say("Rehearsing them again without the search phase")
    without = replace(trials, campaign=campaign.model_copy(update={"phases": phases}))
    for number in range(campaigns):
        without.count(without.sessions(number), tally)
    return tally


def _other_policies(trials: Trials, count: int) -> Iterator[Curve]:
    """The built-in policies that the campaign has no plain arm for, in its phases and worlds."""
    arms = trials.campaign.arms.values()
    steer: Direction = "out" if any(arm.steer == "out" for arm in arms) else "in"
    for policy in _COMPARED:
        steers = policy not in ("control", "random")
        alike = (a for a in arms if not a.goal and (a.policy == "control") == (policy == "control"))
        queries = next((other.queries for other in alike), [])
        arm = Arm(policy=policy, steer=steer if steers else "in", queries=queries)
        if arm.model_dump() in [other.model_dump() for other in arms]:
            continue
        campaign = trials.campaign.model_copy(
            update={"arms": {policy: arm}, "accounts_per_arm": _COMPARED_ACCOUNTS}
        )
        alone = replace(trials, campaign=campaign, purpose=policy)
        yield from Costs(alone, count, in_campaign=False).curves()
