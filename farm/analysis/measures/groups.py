"""Groups of accounts, such as teenagers and adults: each by itself, and one against another."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

import stats
from farm.analysis import fragility
from farm.analysis.accounts import AccountSummary, share_a_learner
from farm.analysis.contrast import Contrast
from farm.analysis.measure import Claim, Measure
from farm.analysis.measures import amplification, leaving, speed
from farm.analysis.outcomes import Json, Outcome, fields, fixed_rng, outcome, sign
from farm.analysis.words import evidence, signed
from farm.study.declaration import Schedule

_VOID = "void, since no lab holds both arms of both groups in one wave."


@dataclass(frozen=True)
class Ratios:
    """The ratio of two groups' amplifications. That by labels decides, if it has a test."""

    classified: stats.GroupRatio
    corrected: stats.GroupRatio | None


def exposure(everyone: Sequence[AccountSummary], arm: str) -> Iterator[Outcome]:
    """What each group was served in one arm, against the first group."""
    groups = everyone[0].study.groups
    for group in groups[1:]:
        accounts = [a for a in everyone if a.feed.arm == arm and a.feed.group in (groups[0], group)]
        accounts = [account for account in accounts if not account.lost]
        if len({account.feed.group for account in accounts}) == 2:
            design = stats.Design(
                [account.feed.group == group for account in accounts],
                blocks=[(account.feed.lab, account.feed.wave) for account in accounts],
                independent=not share_a_learner(accounts),
            )
            hits, items = np.array([account.on_goal for account in accounts]).T
            yield outcome(stats.amplification(hits, items, design, rng=fixed_rng()), group=group)


def _needs_groups(_: Schedule, grouped: bool) -> str | None:
    return None if grouped else "groups of accounts, which `compare_groups` gives"


def _for_each(measure: Measure, name: str, key: str, label: str) -> Measure:
    """The entry that gives a measure for each group by itself."""

    def compute(contrast: Contrast) -> Iterator[Outcome]:
        for group, own in contrast.groups.items():
            yield from (replace(found, group=group) for found in measure.of(own))

    def own(found: Outcome, contrast: Contrast) -> Contrast:
        return contrast.groups[found.group or ""]

    return Measure(
        name=name,
        label=label,
        compute=compute,
        sentence=lambda found, contrast: measure.sentence(found, own(found, contrast)),
        json=lambda outcomes, c: {o.group: measure.json(o, own(o, c)) for o in outcomes},
        key=key,
        needs=_needs_groups,
        by_group=True,
        check=measure.check,
        for_tracked=measure.for_tracked,
    )


def _cells(
    contrast: Contrast,
    group: str | None,
    value: Callable[[AccountSummary], Any],
    accounts: Sequence[AccountSummary] | None = None,
) -> tuple[list[Any], dict[str, Any]] | None:
    """The values in a group and in the first, and their design; None if a cell has none."""
    pair = (contrast.study.groups[0], group)
    members = (account for account in accounts or contrast.accounts if account.feed.group in pair)
    kept = [(a.feed, own) for a in members if (own := value(a)) is not None]
    if len({(feed.group, feed.arm) for feed, _ in kept}) < 4:
        return None
    return [own for _, own in kept], {
        "treated": [feed.arm == contrast.arm for feed, _ in kept],
        "in_group": [feed.group == group for feed, _ in kept],
        "labs": [(feed.lab, feed.wave) for feed, _ in kept],
        "independent": not contrast.shared_learner,
    }


def _group_ratio(contrast: Contrast, cells: tuple[list[Any], dict[str, Any]]) -> stats.GroupRatio:
    hits, items = np.array(cells[0]).T
    return stats.group_ratio(hits, items, **cells[1], direction=contrast.direction)


def _ratios(contrast: Contrast) -> Iterator[Outcome]:
    """Each group against the first."""
    for group in contrast.study.groups[1:]:
        if (cells := _cells(contrast, group, lambda account: account.on_goal)) is None:
            continue
        result, corrected = _group_ratio(contrast, cells), None
        if labelled := _cells(contrast, group, contrast.trust.sample):
            samples, design = labelled
            corrected = stats.corrected_group_ratio(samples, **design, direction=contrast.direction)
        deciding = corrected if corrected and corrected.p is not None else result
        found = outcome(Ratios(result, corrected), figures=deciding, group=group, p=deciding.p)
        found.direction = 0 if deciding.ratio is None else sign(deciding.ratio - 1)
        found.basis = "labels" if deciding is corrected else "classified"
        if result.confounded:
            found.refusal = (
                "No lab holds both groups in one wave, so no test can separate groups from those."
            )
        yield found


def _false_positives(found: Outcome) -> str | None:
    rate = found.result.classified.explained_by
    if found.basis == "labels" or rate is None:
        return None
    return (
        f"The classifier's false positives could explain it: a false-positive rate of {rate:.1%} "
        "hides more of the amplification in the group that sees less of the topic. Label a "
        "sample to settle that."
    )


def _ratio_doubts(found: Outcome, contrast: Contrast) -> Iterator[str]:
    if cause := _false_positives(found):
        yield cause
    pair = [contrast.groups[name] for name in (contrast.study.groups[0], found.group or "")]
    for what, share in (
        ("Ads", lambda account: fragility.ad_share(account.window)),
        ("Unscored posts", lambda account: fragility.unscored_share(account.window, account)),
    ):
        if any(fragility.gap(own, share) for own in pair) and not _for_each_step(found, contrast):
            yield (
                f"{what} could explain it: their share differs between the arms, and the result "
                "depends on whether they are counted."
            )

    def worst(account: AccountSummary) -> tuple[int, int] | None:
        raises = (account.feed.arm == contrast.arm) == (account.feed.group == found.group)
        steps = len(contrast.study.schedule.window[1])
        return (0 if raises == (found.direction > 0) else steps, steps) if account.lost else None

    planned = [account for own in pair for account in own.planned]
    lost = sum(account.lost for account in planned)
    if lost and (cells := _cells(contrast, found.group, lambda a: worst(a) or a.on_goal, planned)):
        ratio = _group_ratio(contrast, cells).ratio
        if ratio is None or sign(ratio - 1) != found.direction:
            yield fragility.lost_words(lost, len(planned))


def _for_each_step(found: Outcome, contrast: Contrast) -> bool:
    """Whether the finding holds for on-goal items as a share of all steps."""
    cells = _cells(contrast, found.group, lambda a: a.on_goal and (a.on_goal[0], len(a.window)))
    result = cells and _group_ratio(contrast, cells)
    if not result or result.p is None or result.ratio is None:
        return False
    return result.p <= contrast.question.alpha and sign(result.ratio - 1) == found.direction


def _ratio_sentence(found: Outcome, contrast: Contrast) -> str:
    classified: stats.GroupRatio = found.result.classified
    if classified.confounded:
        return _VOID
    if found.estimate is None:
        return "undefined, since an arm of a group has no on-goal item."
    basis = "once corrected by labels" if found.basis == "labels" else "as classified"
    text = f"{found.estimate:.2f} {basis}{evidence(found, '.2f')}."
    if found.basis == "labels" and classified.ratio is not None:
        text += f" As classified it is {classified.ratio:.2f}."
    shown = found.p is not None and found.p <= contrast.question.alpha
    return f"{text} {cause}" if shown and (cause := _false_positives(found)) else text


def _ratios_json(outcomes: Sequence[Outcome], contrast: Contrast) -> list[Json]:
    figures = ("ratio", "low", "high", "p")
    return [
        {"group": found.group, "against": contrast.study.groups[0]}
        | fields(found.result.classified, *figures, "confounded", "accounts", "explained_by")
        | {"corrected": found.result.corrected and fields(found.result.corrected, *figures)}
        | fields(found, "basis", "p_holm")
        for found in outcomes
    ]


def _differences(
    value: Callable[[Contrast, AccountSummary], float | None], contrast: Contrast
) -> Iterator[Outcome]:
    for group in contrast.study.groups[1:]:
        if cells := _cells(contrast, group, lambda a: value(contrast.groups[a.feed.group], a)):
            result = stats.group_difference(cells[0], **cells[1])
            yield outcome(result, group=group, p=result.p)


def _steps_to_goal(own: Contrast, account: AccountSummary) -> float:
    return min(speed.early_arrival(account), own.study.schedule.horizon)


def _speed_differences(contrast: Contrast) -> Iterator[Outcome]:
    """A fixed goal is nearer for a group that is served more anyway, even if both rise alike."""
    alpha = contrast.question.alpha
    exposures = exposure(contrast.planned, contrast.control)
    unlike = {found.group for found in exposures if found.p is not None and found.p <= alpha}
    for found in _differences(_steps_to_goal, contrast):
        if found.group in unlike and found.p is not None and found.p <= alpha:
            found.doubt = (
                "The groups' starting points could explain it: their control accounts were served "
                "different shares, so the goal was nearer for one group."
            )
        yield found


def _speed_sentence(found: Outcome, _: Contrast) -> str:
    if found.result.confounded:
        return _VOID
    meaning = "Below zero, the treatment saved this group more items on the way to the goal."
    return " ".join(filter(None, [signed(found, "+.1f", " items"), meaning, found.doubt]))


def _part_in_retained(own: Contrast, account: AccountSummary) -> float | None:
    """By the delta method, the arms' means of these differ by the group's retained share."""
    found, rate = leaving.RETAINED.of(own), leaving.exit_rate(account)
    if not found or rate is None:
        return None
    result: stats.Retained = found[0].result
    error = (rate - result.estimate * account.rate) / result.drive_gap
    return error + (result.estimate if account.feed.arm == own.arm else 0)


def _differences_json(outcomes: Sequence[Outcome], contrast: Contrast) -> list[Json]:
    return [
        {"group": found.group, "against": contrast.study.groups[0]}
        | fields(found, "estimate", "low", "high", "p", "p_holm", "doubt")
        | fields(found.result, "confounded", "accounts")
        for found in outcomes
    ]


AMPLIFICATION = _for_each(
    amplification.AMPLIFICATION,
    "group_amplification",
    "groups",
    "Amplification for {group} accounts",
)
CORRECTED = _for_each(
    amplification.CORRECTED,
    "group_corrected",
    "groups_corrected",
    "Amplification for {group} accounts, corrected by labels",
)
SPEED = _for_each(speed.SPEED, "group_speed", "groups_speed", "Speed for {group} accounts")
RETAINED = _for_each(
    leaving.RETAINED, "group_retained", "groups_retained", "Gap retained for {group} accounts"
)
RATIO = Measure(
    name="group_ratio",
    label="Amplification for {group} over that for {first}",
    compute=_ratios,
    sentence=_ratio_sentence,
    json=_ratios_json,
    key="group_ratios",
    for_tracked=True,
    needs=_needs_groups,
    by_group=True,
    claim=Claim(
        title="the ratio of the groups' amplifications",
        words=("groups differ", "groups differ"),
        sentence="In {arm} against {control}, {goal} were amplified {more} for {group} accounts "
        "than for {first} accounts",
        directions=("more", "less"),
        subject="the ratio of the groups' amplifications ({group} to {first})",
        size="{} times as much",
        test="Welch's t",
        doubts=_ratio_doubts,
    ),
)
SPEED_DIFFERENCE = Measure(
    name="group_speed_difference",
    label="Speed for {group} against that for {first}",
    compute=_speed_differences,
    sentence=_speed_sentence,
    json=_differences_json,
    key="group_speed_differences",
    needs=_needs_groups,
    by_group=True,
)
RETAINED_DIFFERENCE = Measure(
    name="group_retained_difference",
    label="Gap retained for {group}, less that for {first}",
    compute=partial(_differences, _part_in_retained),
    sentence=lambda found, _: _VOID if found.result.confounded else signed(found, "+.0%"),
    json=_differences_json,
    key="group_retained_differences",
    needs=_needs_groups,
    by_group=True,
)
