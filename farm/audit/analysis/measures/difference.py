"""The treated arm's share less the control's, of just what the comparison's ratio counts."""

from collections.abc import Iterator
from typing import Any

from farm.audit.analysis import ratios
from farm.audit.analysis.contrast import Contrast
from farm.audit.analysis.estimate import Estimate, Rates, points_words
from farm.audit.analysis.measure import Measure
from farm.audit.analysis.measures import amplification, leaving


def _ratio(contrast: Contrast) -> Estimate[Any] | None:
    """The comparison's ratio of shares: the corrected one only where that gets the verdict."""
    corrected, usual = amplification.CORRECTED, amplification.share_measure(contrast)
    first = [corrected] if contrast.outcome.primary == corrected.name else []
    given = (m for m in (*first, usual, leaving.WAY_OUT) if contrast.scope in m.scopes)
    return next((ratio for measure in given for ratio in measure.of(contrast)), None)


def _compute(contrast: Contrast) -> Iterator[Estimate[Rates]]:
    if (ratio := _ratio(contrast)) and (points := ratio.points):
        yield Estimate(
            details=Rates(ratio.details.treated_rate, ratio.details.control_rate),
            value=points.estimate,
            low=points.low,
            high=points.high,
            points=points,
            p=ratio.p,
            smallest_p=ratio.smallest_p,
            direction=ratio.direction,
            accounts=ratio.accounts,
            basis=ratio.basis,
            allows_for_sampling=ratio.allows_for_sampling,
        )


DIFFERENCE = Measure(
    name="difference",
    title="the difference in shares",
    compute=_compute,
    figures=lambda difference, _: (
        f"The shares show {points_words(difference)}. It has the same test as their ratio."
    ),
    scopes=(*ratios.SCOPES, "way out"),
    # It restates the ratio's hypothesis, so Holm's method must not count it again.
    check=True,
    prominence="appendix",
)
