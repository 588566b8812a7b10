"""The ways in which a rehearsal is kinder to a study than real accounts have been."""

from collections.abc import Sequence

from farm.study.worlds import WorldSettings, world_settings

# Steered accounts of Mosnar et al. reached 1.5 to 2.1 times their controls' rate.
_LARGEST_REAL_RATIO = 2.1
# Beyond what a rehearsal's own chance explains.
_TOLERANCE = 1.2


def kinder_than_real(worlds: Sequence[WorldSettings], ratios: Sequence[float | None]) -> list[str]:
    """One sentence for each way. `ratios` are the true effects that the study met."""
    real, reasons = world_settings("measured"), []
    if any(world.account_spread * _TOLERANCE < real.account_spread for world in worlds):
        reasons.append("Its accounts differ less from each other than real ones did.")
    if any(world.account_spread and not world.taste_drift for world in worlds):
        reasons.append("Its accounts keep their tastes, whereas real feeds drifted.")
    largest = max((max(ratio, 1 / ratio) for ratio in ratios if ratio), default=1)
    if largest > _LARGEST_REAL_RATIO * _TOLERANCE:
        reasons.append(
            f"Steering changes the on-goal rate {largest:.1f}-fold, and real accounts reached 1.5 "
            f"to {_LARGEST_REAL_RATIO}."
        )
    return reasons
