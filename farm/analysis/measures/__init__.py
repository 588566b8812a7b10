"""Every measure, in the order of the output. Analysis, `plan` and all reports loop over these."""

from farm.analysis.measures import amplification, groups, leaving, robustness, sentiment, timing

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
        timing.ONSET,
        timing.SENTIMENT_ONSET,
        timing.TIME_TO_GOAL,
        leaving.EXCESS_ITEMS,
        leaving.EXIT_TIME,
        leaving.RELAPSE,
        groups.AMPLIFICATION,
        groups.RATIO,
        timing.BALANCE,
    )
}

CLAIMS = {name: measure.claim for name, measure in MEASURES.items() if measure.claim}
"""The measures that may be primary."""
