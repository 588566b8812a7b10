"""Account-level tests for feed audits: arrays in, result objects out."""

from stats.agreement import Agreement, agreement
from stats.amplification import (
    Amplification,
    Bounds,
    LabelledSample,
    amplification,
    attrition_bounds,
    corrected_amplification,
)
from stats.barrier import Barrier, Episode, barrier_to_exit, revealed_preference
from stats.confirming import expected_labels, priority_sample, with_sampling_error
from stats.design import Design, PermutationTest, holm
from stats.difference import Difference, difference, trend
from stats.error_rates import ErrorRates, Rate, error_rates
from stats.factorial import cell_weights, sampled_difference, sampled_ratio
from stats.groups import (
    GroupDifference,
    GroupRatio,
    corrected_group_ratio,
    group_difference,
    group_ratio,
)
from stats.leaving import ExitTime, Retained, excess_items, exit_time, relapse, retained
from stats.means import weighted_mean
from stats.robustness import (
    PaperAudit,
    PaperAudits,
    Robustness,
    paper_audit,
    paper_audits,
    robustness,
)
from stats.series import Change, Effect, change, heterogeneity
from stats.share import LabelNoise, Share, share
from stats.timing import Balance, Onset, TimeToGoal, arrival, balance, onset, time_to_goal
from stats.variety import Overlap, Screening, overlap, screen_terms

__all__ = [
    "Agreement",
    "Amplification",
    "Balance",
    "Barrier",
    "Bounds",
    "Change",
    "Design",
    "Difference",
    "Effect",
    "Episode",
    "ErrorRates",
    "ExitTime",
    "GroupDifference",
    "GroupRatio",
    "LabelNoise",
    "LabelledSample",
    "Onset",
    "Overlap",
    "PaperAudit",
    "PaperAudits",
    "PermutationTest",
    "Rate",
    "Retained",
    "Robustness",
    "Screening",
    "Share",
    "TimeToGoal",
    "agreement",
    "amplification",
    "arrival",
    "attrition_bounds",
    "balance",
    "barrier_to_exit",
    "cell_weights",
    "change",
    "corrected_amplification",
    "corrected_group_ratio",
    "difference",
    "error_rates",
    "excess_items",
    "exit_time",
    "expected_labels",
    "group_difference",
    "group_ratio",
    "heterogeneity",
    "holm",
    "onset",
    "overlap",
    "paper_audit",
    "paper_audits",
    "priority_sample",
    "relapse",
    "retained",
    "revealed_preference",
    "robustness",
    "sampled_difference",
    "sampled_ratio",
    "screen_terms",
    "share",
    "time_to_goal",
    "trend",
    "weighted_mean",
    "with_sampling_error",
]
