"""Every measure, in the order of the output. Analysis, `plan` and all reports loop over these."""

from farm.analysis.measures import (
    ads,
    amplification,
    dimensions,
    groups,
    leaving,
    onset,
    robustness,
    sentiment,
    speed,
    variety,
    ways_out,
)

MEASURES = {
    measure.name: measure
    for measure in (
        amplification.AMPLIFICATION,
        amplification.CORRECTED,
        amplification.TOPIC_ALONE,
        amplification.BY_CATEGORY,
        sentiment.DRIFT,
        sentiment.DIFFERENCE,
        robustness.ROBUSTNESS,
        onset.ONSET,
        onset.SENTIMENT_ONSET,
        speed.TIME_TO_GOAL,
        speed.SPEED,
        leaving.RETAINED,
        leaving.EXCESS_ITEMS,
        leaving.EXIT_TIME,
        leaving.RELAPSE,
        ways_out.WAY_OUT,
        groups.AMPLIFICATION,
        groups.CORRECTED,
        groups.RATIO,
        groups.SPEED,
        groups.SPEED_DIFFERENCE,
        groups.RETAINED,
        groups.RETAINED_DIFFERENCE,
        dimensions.DIMENSIONS,
        ads.SHARE,
        ads.TOPICS,
        ads.GROUP_TOPICS,
        ads.PAID_SHARE,
        ads.PAID_TOPICS,
        variety.CREATORS,
        variety.REPEATS,
        variety.OVERLAP,
        variety.TERMS,
        onset.BALANCE,
    )
}

CLAIMS = {name: measure.claim for name, measure in MEASURES.items() if measure.claim}
"""The measures that may be primary."""
