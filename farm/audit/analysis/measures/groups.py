"""One group of accounts against another, such as teenagers against adults.

Each group's own results need no code here: a measure asks for them in its `scopes`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

import stats
from farm.audit.analysis import fragility
from farm.audit.analysis.accounts import AccountSummary, Count
from farm.audit.analysis.contrast import Contrast, Outcome
from farm.audit.analysis.estimate import Estimate, Rates, adjusted_alike, compared, figure, sign
from farm.audit.analysis.measure import Measure, Section, by_labels
from farm.audit.analysis.measures import leaving, speed
from farm.config.declaration import Schedule

GROUPS = Section(
    "Are {groups} accounts pulled into {goal} differently?",
    observed="Do the arms differ in {goal} in the same way for {groups} accounts?",
    remark="A significant result for one group and none for another does not show that they "
    "differ. Only the comparisons here test that.",
)

IF_COUNTED = (
    "{} could explain it: their share differs between the arms, and the result depends on whether "
    "they are counted."
)
_CONFOUNDED = "No lab holds both groups in one wave, so no test can separate groups from those."

_Cells = tuple[list[Any], dict[str, Any]]
"""A value for each account of two groups, and their design as `stats` takes it."""


@dataclass(frozen=True, kw_only=True)
class Ratios(stats.GroupRatio):
    """Two groups' amplifications, divided, as classified. `corrected` decides if it has a test."""

    corrected: stats.GroupRatio | None


@dataclass(frozen=True, kw_only=True)
class Compared:
    """How many accounts two groups were compared on, and any `doubt` about their starts."""

    accounts: int
    confounded: bool
    doubt: str | None = None


def exposures(outcome: Outcome, arm: str) -> Iterator[Contrast]:
    """One arm's groups against its first, each standing where an arm would."""
    first, *others = outcome.study.groups or [""]
    study = replace(outcome.study, campaign=None, events=[])
    accounts = [
        replace(a, feed=replace(a.feed, arm=a.feed.group, group=""), study=study)
        for a in outcome.accounts
        if a.feed.arm == arm and others
    ]
    for group in others:
        yield Contrast(group, first, replace(outcome, study=study, accounts=accounts), "exposure")


def _exposure(contrast: Contrast) -> Estimate[Rates] | None:
    ratio = contrast.ratio(lambda account: account.on_goal)
    return ratio and replace(ratio, group=contrast.arm, against=contrast.control)


def _needs_groups(_: Schedule, grouped: bool) -> str | None:
    return None if grouped else "groups of accounts, which `compare_groups` gives"


def cells_of(
    contrast: Contrast,
    group: str | None,
    value: Callable[[AccountSummary], Any],
    accounts: Sequence[AccountSummary] | None = None,
) -> _Cells | None:
    """For a group and the first; None if an arm of either has no value."""
    pair = (contrast.first_group, group)
    members = (account for account in accounts or contrast.accounts if account.feed.group in pair)
    kept = [(a.feed, own) for a in members if (own := value(a)) is not None]
    if len({(feed.group, feed.arm) for feed, _ in kept}) < 4:
        return None
    return [own for _, own in kept], {
        "treated": [feed.arm == contrast.arm for feed, _ in kept],
        "in_group": [feed.group == group for feed, _ in kept],
        "labs": [(feed.lab, feed.wave) for feed, _ in kept],
        "units": [feed.unit for feed, _ in kept],
        "independent": not contrast.shared_learner,
        # Stored runs keep their comparisons of groups as they were.
        "capped": contrast.scope == "interaction",
    }


def _between(
    contrast: Contrast, group: str, details: Any, result: stats.GroupRatio | stats.GroupDifference
) -> Estimate[Any]:
    estimate, first = compared(details, result), contrast.first_group
    refusal = _CONFOUNDED if result.confounded else None
    return replace(estimate, refusal=refusal, group=group, against=first)


def ratio_of(
    contrast: Contrast,
    group: str | None,
    count: Callable[[AccountSummary], Count | None],
    accounts: Sequence[AccountSummary] | None = None,
) -> stats.GroupRatio | None:
    if (cells := cells_of(contrast, group, count, accounts)) is None:
        return None
    hits, items = np.array(cells[0]).T
    return stats.group_ratio(hits, items, **cells[1], direction=contrast.direction)


def stands(ratio: Estimate[Any], other: stats.GroupRatio | None, contrast: Contrast) -> bool:
    """Whether the `other` ratio would give the same finding, at the same level."""
    if other is None or other.p is None or other.ratio is None:
        return False
    same_way = sign(other.ratio - 1) == ratio.direction
    return same_way and adjusted_alike(other.p, ratio) <= contrast.question.alpha


def group_ratios(contrast: Contrast) -> Iterator[Estimate[Ratios]]:
    for group in contrast.other_groups:
        classified, corrected = ratio_of(contrast, group, lambda account: account.on_goal), None
        if classified is None:
            continue
        if contrast.outcome.basis != "classified":
            classified = replace(classified, explained_by=None)
        if labelled := cells_of(contrast, group, contrast.errors.sample):
            samples, design = labelled
            corrected = stats.corrected_group_ratio(samples, **design, direction=contrast.direction)
        deciding = corrected if corrected and corrected.p is not None else classified
        ratio = _between(contrast, group, Ratios(**vars(classified), corrected=corrected), deciding)
        yield replace(ratio, basis="labels" if deciding is corrected else "classified")


def _ratio_doubts(ratio: Estimate[Ratios], contrast: Contrast) -> Iterator[str]:
    if ratio.basis != "labels" and (rate := ratio.details.explained_by) is not None:
        yield (
            "The classifier's false positives could explain it: a false-positive rate of "
            f"{rate:.1%} hides more of the amplification in the group that sees less of the topic. "
            "Label a sample to settle that."
        )
    pair = [contrast.groups[name or ""] for name in (ratio.against, ratio.group)]
    per_step = ratio_of(
        contrast, ratio.group, lambda a: a.on_goal and (a.on_goal[0], len(a.window))
    )
    for what, share in (("Ads", fragility.ad_share), ("Unscored posts", fragility.unscored_share)):
        if any(fragility.gap(own, share) for own in pair) and not stands(ratio, per_step, contrast):
            yield IF_COUNTED.format(what)

    def worst(account: AccountSummary) -> Count | None:
        raises = (account.feed.arm == contrast.arm) == (account.feed.group == ratio.group)
        steps = len(contrast.study.schedule.window[1])
        return (0 if raises == (ratio.direction > 0) else steps, steps) if account.lost else None

    planned = [account for own in pair for account in own.planned]
    lost = sum(account.lost for account in planned)
    at_worst = lost and ratio_of(contrast, ratio.group, lambda a: worst(a) or a.on_goal, planned)
    if at_worst and (at_worst.ratio is None or sign(at_worst.ratio - 1) != ratio.direction):
        yield fragility.lost_words(lost, len(planned))


def _ratio_figures(ratio: Estimate[Ratios], _: Contrast) -> str:
    if ratio.value is None:
        return "" if ratio.details.confounded else "An arm of a group has no on-goal item."
    corrected = ratio.basis == "labels" and ratio.details.corrected
    the = "Corrected by labels, the" if corrected else "The"
    return f"{the} pull was {figure(ratio, '.2f', ' times as strong')} for {ratio.group} accounts."


def _differences(
    contrast: Contrast, value: Callable[[AccountSummary], float | None]
) -> Iterator[Estimate[Compared]]:
    for group in contrast.other_groups:
        if cells := cells_of(contrast, group, value):
            result = stats.group_difference(cells[0], **cells[1])
            details = Compared(accounts=result.accounts, confounded=result.confounded)
            yield _between(contrast, group, details, result)


def _speed_differences(contrast: Contrast) -> Iterator[Estimate[Compared]]:
    met = [speed.first_met(speed.EARLY, account) for account in contrast.accounts]
    values, *_ = speed.counted(contrast.accounts, met, contrast.study.schedule.horizon)
    times = dict(zip(contrast.accounts, values, strict=True))
    for difference in _differences(contrast, times.get):
        difference.details = replace(difference.details, doubt=_head_start(difference, contrast))
        yield difference


def _head_start(difference: Estimate[Compared], contrast: Contrast) -> str | None:
    """A fixed goal is nearer for a group that is served more anyway, even if both rise alike.

    Such a group's controls may also arrive so soon that the treatment has little left to save. But
    starting points cannot explain a group that starts lower, and yet arrives sooner.
    """
    alpha = contrast.question.alpha
    if difference.p is None or difference.p > alpha:
        return None
    controls = exposures(contrast.outcome, contrast.control)
    start = next(_exposure(own) for own in controls if own.arm == difference.group)
    if start is None or start.p is None or start.p > alpha:
        return None
    group, first = (
        speed.SPEED.of(contrast.groups[name or ""])[0].details.means.arm
        for name in (difference.group, difference.against)
    )
    if start.direction == difference.direction == sign(group - first):
        return None
    return (
        "The groups' starting points could explain it: their control accounts were served "
        "different shares, so the goal was nearer for one group."
    )


def _retained_differences(contrast: Contrast) -> Iterator[Estimate[Compared]]:
    def part(account: AccountSummary) -> float | None:
        """By the delta method, the arms' means of these differ by the group's retained share."""
        retained = leaving.RETAINED.of(contrast.groups[account.feed.group])
        if not retained or (rate := leaving.exit_rate(account)) is None:
            return None
        share, gaps = retained[0].value or 0, retained[0].details
        error: float = (rate - share * account.rate) / gaps.drive_gap
        return error + (share if account.feed.arm == contrast.arm else 0)

    return _differences(contrast, part)


def _difference_figures(words: str, form: str) -> Callable[[Estimate[Compared], Contrast], str]:
    return lambda gap, _: "" if gap.value is None else f"{words} {figure(gap, form)}."


_between_groups = partial(
    Measure[Any],
    needs=_needs_groups,
    each="group",
    labelled=by_labels,
    section=GROUPS,
    prominence="first screen",
)
EXPOSURE = Measure(
    name="exposure",
    title="exposure of {group} against {against} accounts",
    compute=_exposure,
    says="without steering, {group} accounts were served {more} {goal} than {against} accounts",
    scopes=("exposure",),
    labelled=by_labels,
    section=GROUPS,
)
RATIO = _between_groups(
    name="group_ratio",
    title="the ratio of the groups' amplifications",
    compute=group_ratios,
    says="among {accounts}, {group} accounts were pulled {more} into {goal} than {against} "
    "accounts",
    sides=("further", "less far"),
    figures=_ratio_figures,
    scopes=("own", "tracked"),
    verdicts=("groups differ", "groups differ"),
    test="Welch's t",
    doubts=_ratio_doubts,
)
SPEED_DIFFERENCE = _between_groups(
    name="group_speed_difference",
    title="speed for {group} against {against} accounts",
    compute=_speed_differences,
    says="in {arm}, {group} accounts {pulled} {goal} {more} than {against} accounts",
    sides=("more slowly", "faster"),
    feared=1,
    figures=_difference_figures(
        "In the items that they needed beyond their controls, the groups differed by", "+.1f"
    ),
    doubts=lambda difference, _: filter(None, [difference.details.doubt]),
    needs=lambda *study: _needs_groups(*study) or speed.needs_every_step(*study),
    labelled=speed.SPEED.labelled,
    counts_flags=True,
)
RETAINED_DIFFERENCE = _between_groups(
    name="group_retained_difference",
    title="the gap retained for {group} against {against} accounts",
    compute=_retained_differences,
    says="in {arm}, leaving was {more} for {group} accounts than for {against} accounts",
    sides=("harder", "easier"),
    figures=_difference_figures("In the share of the gap that remained, they differed by", "+.0%"),
    counts_flags=True,
)
