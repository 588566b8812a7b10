"""What the ratios of the arms' on-goal shares have in common, whether flags or labels give them."""

from collections.abc import Iterator

from farm.audit.analysis.contrast import Contrast, Scope
from farm.audit.analysis.estimate import Estimate, Rates, figure
from farm.audit.analysis.measure import Measure, Section
from farm.audit.analysis.words import listed

AMOUNT = Section(
    "Does the feed pull accounts into {goal}?",
    chart="shares",
    observed="Were the arms served different shares of {goal}?",
)
SAYS = "{accounts} were served {more} {goal} than {controls}"
SCOPES: tuple[Scope, ...] = ("own", "tracked", "own group", "tracked group", "following")
VERDICTS = ("amplified", "suppressed")

EQUIVALENCE_LEVEL = 0.9
"""Two one-sided tests at 5%."""


def within(
    ratio: Estimate[Rates] | None, margin: float, contrast: Contrast, items: str
) -> str | None:
    """A clause for a ratio whose interval lies within `margin` times of 1; else None."""
    if not (ratio and ratio.low and ratio.high and ratio.low > 1 / margin and ratio.high < margin):
        return None
    whose = f"{contrast.group} accounts in " if contrast.group else ""
    return (
        f"the share of {items} in {whose}“{contrast.arm}” is within a factor of {margin:g} of that "
        f"in “{contrast.control}” (90% interval {ratio.low:.2f} to {ratio.high:.2f})"
    )


def by_group(measure: Measure[Rates], contrast: Contrast) -> Iterator[str]:
    """Groups can move in opposite ways, so their pooled ratio never stands alone."""
    ratios = [
        f"{'undefined' if own.value is None else figure(own, '.2f')} for {group} accounts"
        for group, within in contrast.groups.items()
        for own in measure.of(within)
    ]
    if ratios:
        yield f"That pools the groups: the ratio was {listed(ratios)}."


def remarks(ratio: Estimate[Rates], contrast: Contrast) -> Iterator[str]:
    if (above := ratio.details.above_controls) is not None:
        # The rates compare accounts only within a block, so this count may point the other way.
        anywhere = ", whatever their lab, group or wave" if contrast.uneven else ""
        rose = "rose" if contrast.study.campaign else "were"
        yield (
            f"{above:,} of {contrast.sizes[0]:,} accounts in “{contrast.arm}” {rose} above the "
            f"highest in “{contrast.control}”{anywhere}."
        )
    if contrast.uneven:
        yield f"{blocks_words(contrast)} hold the arms in unequal shares, so rates are weighted."


def blocks_words(contrast: Contrast) -> str:
    if contrast.factor:
        return "Labs, groups, waves or the other factors' levels"
    return "Labs, groups or waves"
