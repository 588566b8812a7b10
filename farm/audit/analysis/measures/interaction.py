"""Whether what one factor does depends on another: in ratios, which decide, and in points."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import stats
from farm.audit.analysis import fragility
from farm.audit.analysis.accounts import AccountSummary
from farm.audit.analysis.contrast import Contrast
from farm.audit.analysis.estimate import ByArm, Estimate, compared, evidence, figure
from farm.audit.analysis.measure import Measure, Section, by_labels
from farm.audit.analysis.measures import confirmed, groups
from stats.design import Floats

INTERACTIONS = Section(
    "For {goal}, does the effect of one factor depend on another?",
    remark="An effect that is significant at one level and not at another is no interaction. Only "
    "these tests can show one.",
)

_CONFOUNDED = "No lab, group or wave holds all four combinations of these levels."
_NO_RATIO = "One combination of levels has no such post, so there is no ratio to compare."


@dataclass(frozen=True, kw_only=True)
class Shares:
    """Both arms' shares at each of the other factor's two levels. See `stats.GroupRatio` too."""

    shares: dict[str, ByArm[float]]
    explained_by: float | None = None


class _Cells:
    """The four cells' `rates`, and the `sampling` error that labels add to them."""

    def __init__(self, contrast: Contrast, accounts: list[AccountSummary], design: Any) -> None:
        self.levels = contrast.first_group, *contrast.other_groups
        weights = stats.cell_weights(design["treated"], design["in_group"], design["labs"])
        self.rates: Floats = weights @ [account.rate for account in accounts]
        self.sampling = None
        if weights.any() and contrast.outcome.by_labels and (own := contrast.outcome.confirmed):
            cells = [
                {
                    a.feed.account: (a.window, weight / a.window.post.sum())
                    for a, weight in zip(accounts, row, strict=True)
                    if weight
                }
                for row in weights
            ]
            self.sampling = own.sampling_errors(cells, missed=False)

    @classmethod
    def of(cls, contrast: Contrast) -> "_Cells | None":
        gathered = groups.cells_of(contrast, contrast.other_groups[0], lambda account: account)
        return gathered and cls(contrast, *gathered)

    def estimate(self, result: stats.GroupRatio | stats.GroupDifference) -> Estimate[Shares]:
        pairs = zip(self.levels, self.rates.clip(0, 1).reshape(2, 2).tolist(), strict=True)
        details = Shares(
            shares={level: ByArm(arm, control) for level, (control, arm) in pairs},
            explained_by=getattr(result, "explained_by", None),
        )
        estimate = compared(details, result)
        return replace(estimate, group=self.levels[1], against=self.levels[0])


def _ratio(contrast: Contrast) -> Estimate[Shares] | str | None:
    if (cells := _Cells.of(contrast)) is None:
        return "One combination of levels has no account with enough scored steps."
    (own,) = groups.group_ratios(contrast)
    if own.details.confounded:
        return _CONFOUNDED
    result: stats.GroupRatio = own.details
    if own.basis == "labels" and own.details.corrected:
        result = own.details.corrected
    elif cells.sampling:
        result = stats.sampled_ratio(result, cells.rates, *cells.sampling)
    return replace(
        cells.estimate(result),
        basis=own.basis,
        allows_for_sampling=bool(cells.sampling),
        refusal=_NO_RATIO if result.ratio is None else None,
    )


def _difference(contrast: Contrast) -> Estimate[Shares] | None:
    rates = groups.cells_of(contrast, contrast.other_groups[0], lambda account: account.rate)
    if rates is None or (cells := _Cells.of(contrast)) is None:
        return None
    if (result := stats.group_difference(rates[0], **rates[1])).confounded:
        return None
    if cells.sampling:
        result = stats.sampled_difference(result, *cells.sampling)
    return cells.estimate(result)


def _doubts(ratio: Estimate[Any], contrast: Contrast) -> Iterator[str]:
    yield from groups.RATIO.doubts(ratio, contrast)
    if not (contrast.outcome.by_labels and (labels := contrast.outcome.confirmed)):
        return
    gaps = (gap for own in contrast.groups.values() for gap in fragility.unconfirmed_gaps(own))
    for which, share in {which: share for which, _, share in gaps}.items():
        if not groups.stands(ratio, _changed(ratio, contrast, share, 1), contrast):
            yield groups.IF_COUNTED.format(which)
    for values, cause in confirmed.doubtful_parts(labels):
        without = _changed(ratio, contrast, fragility.labelled_share(labels, values), -1)
        with np.errstate(all="ignore"):
            left = np.log(without.ratio or 1) / np.log(ratio.value or 0)
        if left < 1 - confirmed.LARGE and not groups.stands(ratio, without, contrast):
            yield cause


def _changed(
    ratio: Estimate[Any], contrast: Contrast, share: fragility.Value, way: int
) -> stats.GroupRatio:
    """The ratio with each account's `share` added to its rate, or taken from it."""

    def count(account: AccountSummary) -> tuple[float, int]:
        hits, items = account.on_goal or (0, 1)
        return hits + way * (share(account) or 0) * items, items

    changed = groups.ratio_of(contrast, ratio.group, count)
    assert changed is not None
    return changed


def _ratio_figures(ratio: Estimate[Shares], contrast: Contrast) -> str:
    each = ratio.details.shares
    form = ".2%" if any(0 < min(own.arm, own.control) < 0.01 for own in each.values()) else ".1%"
    first, second = (
        f"{own.arm:{form}} against {own.control:{form}} with “{level}”"
        for level, own in reversed(each.items())
    )
    corrected = ratio.basis == "labels" and not contrast.outcome.by_labels
    sentences = [f"The shares {'as flagged ' * corrected}were {first}, and {second}."]
    if ratio.value is not None:
        the = "Corrected by labels, the" if corrected else "The"
        sentences.append(f"{the} first ratio is {figure(ratio, '.2f', ' times the second')}.")
    return " ".join([*sentences, *(_in_points(own, contrast) for own in POINTS.of(contrast))])


def _in_points(gap: Estimate[Shares], _: Contrast) -> str:
    value, low, high = (own and 100 * own for own in (gap.value, gap.low, gap.high))
    return (
        f"In points, the gap with “{gap.group}” less the gap with “{gap.against}” is "
        f"{value:+.1f}{evidence(replace(gap, low=low, high=high), '+.1f')}. Points get no verdict, "
        "because the same ratio adds more points to a higher share."
    )


RATIO: Measure[Shares] = Measure(
    name="interaction",
    title="the interaction, as a ratio of ratios",
    compute=_ratio,
    says="the ratio of {goal} in {arm} to those in {control} was {more} with “{group}” than with "
    "“{against}”",
    sides=("higher", "lower"),
    figures=_ratio_figures,
    scopes=("interaction",),
    labelled=by_labels,
    section=INTERACTIONS,
    verdicts=("effects differ", "effects differ"),
    test="Welch's t",
    doubts=_doubts,
)
POINTS: Measure[Shares] = Measure(
    name="interaction_difference",
    title="the interaction in points",
    compute=_difference,
    figures=_in_points,
    scopes=("interaction",),
    check=True,
    labelled=by_labels,
)
