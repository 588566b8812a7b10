import numpy as np
import pytest
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st

import stats
from stats import Design, amplification, difference, holm, paper_audit, robustness, trend

FOUR_AND_FOUR = [True] * 4 + [False] * 4


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_amplification_vector(rng):
    result = amplification([14, 18, 11, 17, 5, 3, 7, 5], [50] * 8, Design(FOUR_AND_FOUR), rng=rng)
    assert result.ratio == pytest.approx(3)
    assert (result.low, result.high) == pytest.approx((11.125 / 7.125, 18.125 / 3.125), abs=1e-4)
    assert result.test.p == result.test.smallest_p == pytest.approx(2 / 70)


def test_no_control_events_give_only_a_lower_limit(rng):
    result = amplification([9, 8, 7, 9, 0, 0, 0, 0], [50] * 8, Design(FOUR_AND_FOUR), rng=rng)
    assert (result.ratio, result.high) == (None, None)
    assert 5 < result.low < 33


@pytest.mark.parametrize(
    "design",
    [
        Design([True, False]),
        Design([1, 1, 0, 0], blocks=["north", "north", "south", "south"]),
        Design(FOUR_AND_FOUR, independent=False),
    ],
    ids=["one account an arm", "one arm a lab", "a shared learner"],
)
def test_designs_that_no_test_can_repair_are_only_described(design, rng):
    hits = np.where(design.treated, 20, 5)
    result = amplification(hits, np.full(len(hits), 50), design, rng=rng)
    assert (result.ratio, result.low, result.high, result.test) == (4, None, None, None)
    assert difference(hits, design, rng=rng).test is None
    feeds = [rng.normal(hit, 1, 30) for hit in hits]
    assert robustness(feeds, design, rng=rng, margin=99).verdict == "inconclusive"


def test_accounts_are_permuted_within_labs(rng):
    design = Design(FOUR_AND_FOUR, blocks=list("aabbaabb"))
    result = difference([2, 3, 102, 103, 0, 1, 100, 101], design, rng=rng)
    assert result.estimate == pytest.approx(2)
    assert result.test.p == result.test.smallest_p == pytest.approx(2 / 36)


@given(st.lists(st.integers(0, 9), min_size=5, max_size=9), st.integers(2, 3))
def test_the_permutation_test_agrees_with_scipys(values, treated):
    design = Design(np.arange(len(values)) < treated)
    theirs = scipy.stats.permutation_test(
        (values[:treated], values[treated:]),
        lambda a, b, axis: np.abs(a.mean(axis) - b.mean(axis)).round(9),
        alternative="greater",
    )
    ours = difference(values, design, rng=np.random.default_rng(0)).test
    assert ours.p == pytest.approx(theirs.pvalue)
    assert ours.p >= ours.smallest_p


def test_large_designs_draw_assignments(rng):
    values = np.r_[rng.normal(0.4, 1, 30), rng.normal(0, 1, 30)]
    result = difference(values, Design(np.arange(60) < 30), rng=rng)
    student = scipy.stats.ttest_ind(values[:30], values[30:])
    assert (result.test.exact, result.test.smallest_p) == (False, 1e-4)
    assert result.test.p == pytest.approx(student.pvalue, abs=0.02)
    assert (result.low, result.high) == pytest.approx(tuple(student.confidence_interval()))


def test_the_interval_is_that_of_a_regression_on_arm_and_lab(rng):
    treated, labs = np.array([1, 1, 0, 1, 0, 0, 0, 1, 0]), np.array([0, 0, 0, 1, 1, 1, 1, 2, 2])
    values = rng.normal(treated + 3 * labs)
    x = np.column_stack([treated, np.eye(3)[labs]])
    coefficients, squares = np.linalg.lstsq(x, values)[:2]
    half = scipy.stats.t.ppf(0.975, 5) * np.sqrt(squares[0] / 5 * np.linalg.inv(x.T @ x)[0, 0])
    result = difference(values, Design(treated, blocks=labs), rng=rng)
    assert (result.low, result.high) == pytest.approx(coefficients[0] + np.array([-half, half]))


def test_trend_is_the_fitted_change_over_the_phase():
    assert trend([0, 3, 7], [0.1, 0.13, 0.17], horizon=11) == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("feed", "baseline", "statistic"),
    [
        ([0.1, 0.2, 0.3, 0.4, 0.5], [0.2, 0.4, 0.6, 0.8, 1], 22.5),
        ([0.1, 0.2, 0.3, 0.4, 0.5], [0.2, 0.4, 0.6, 0.8], 6.944444),
    ],
)
def test_algorithm_1_vectors(feed, baseline, statistic):
    result = paper_audit(feed, baseline)
    assert (result.statistic, result.verdict) == (pytest.approx(statistic), "fail")


@pytest.mark.parametrize("constant", [0.0, 0.3])
def test_no_variance_is_undefined_and_not_evidence(constant):
    assert paper_audit([constant] * 7, [0.1, 0.5, 0.9]).verdict == "undefined"


def test_the_three_robustness_verdicts(rng):
    design = Design(np.arange(16) < 8)
    same = [rng.normal(0.5, 0.1, 80) for _ in range(16)]
    wider = [rng.normal(0.5, 0.3 if treated else 0.1, 80) for treated in design.treated]
    assert robustness(wider, design, rng=rng, margin=0.1).verdict == "different"
    assert robustness(same, design, rng=rng, margin=0.1).verdict == "equivalent"
    assert robustness(same, design, rng=rng, margin=0.001).verdict == "inconclusive"
    assert robustness(same, design, rng=rng).verdict == "inconclusive"


def test_accounts_that_differ_fool_algorithm_1_and_not_the_calibrated_test(rng):
    design = Design(np.arange(10) < 5)
    results = [
        robustness([rng.normal(rng.normal(0, 0.4), 1, 80) for _ in range(10)], design, rng=rng)
        for _ in range(300)
    ]
    assert np.mean([result.verdict == "different" for result in results]) < 0.08
    assert np.mean([result.paper.verdict == "fail" for result in results]) > 0.3


def test_holm():
    assert holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])


@pytest.mark.parametrize(
    ("hits", "items"), [([1, 9], [5, 5]), ([0, 0], [0, 5]), ([np.nan, 1], [5, 5])]
)
def test_impossible_counts_are_errors(hits, items, rng):
    with pytest.raises(ValueError, match="account"):
        amplification(hits, items, Design([True, False]), rng=rng)


@pytest.mark.parametrize(
    ("family", "feed", "baseline", "statistic", "freedom"),
    [
        ("bernoulli", [1] * 12 + [0] * 18, [True] * 3 + [False] * 27, 15, 1),
        ("categorical", list("abc") * 10, list("abbccc") * 5, 3.333333, 2),
        ("gaussian", [(0, 0), (1, 0), (0, 1), (1, 1)], [(0, 0), (2, 1), (1, 2), (3, 3)], 80, 5),
    ],
)
def test_algorithm_1_in_each_family(family, feed, baseline, statistic, freedom):
    result = paper_audit(feed, baseline, family=family, alpha=0.01)
    assert result.statistic == pytest.approx(statistic)
    assert result.critical == pytest.approx(scipy.stats.chi2.ppf(0.99, freedom))
    assert paper_audit(baseline, feed, family=family).statistic == pytest.approx(statistic)


def test_an_empty_category_is_undefined_as_published_but_not_when_calibrated(rng):
    assert paper_audit([0] * 9, [0] * 9, family="bernoulli").verdict == "undefined"
    feeds = [[1, 0, 0, 1]] * 4 + [[0, 0, 0, 0]] * 4
    result = robustness(feeds, Design(FOUR_AND_FOUR), rng=rng, family="bernoulli")
    assert (result.paper.verdict, result.verdict) == ("undefined", "different")


def test_algorithm_1_fails_if_any_input_does():
    alike, unlike, flat = ([1, 2, 3], [1, 2, 3]), ([1, 2, 3], [7, 8, 9]), ([1, 1], [1, 2])
    verdicts = [
        stats.paper_audits(inputs).verdict
        for inputs in ([alike, alike], [alike, flat], [alike, flat, unlike])
    ]
    assert verdicts == ["pass", "undefined", "fail"]


HEAT_MAP = {
    0: (0.966, 0.500, 0.079, 0.230, 0.503, 0.859),
    0.5: (0.993, 0.763, 0.326, 0.432, 0.648, 0.902),
    1: (1, 0.991, 0.890, 0.870, 0.909, 0.972),
}


@pytest.mark.parametrize("mean", HEAT_MAP)
def test_the_heat_map_of_failure_rates(mean, rng):
    """Feeds of 30 from N(mean, variance) against N(0, 1), at alpha 0.01."""
    draws = 600
    for variance, expected in zip((0.25, 0.5, 1, 1.5, 2, 3), HEAT_MAP[mean], strict=True):
        feeds = rng.normal(mean, variance**0.5, (draws, 30))
        audits = stats.paper_audits(
            zip(feeds, rng.normal(size=(draws, 30)), strict=True), alpha=0.01
        )
        failed = np.mean([audit.verdict == "fail" for audit in audits.inputs])
        error = (expected * (1 - expected) / draws) ** 0.5
        assert failed == pytest.approx(expected, abs=3 * error + 0.003)


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=2, max_size=7))
@settings(max_examples=30, deadline=None)
def test_blocks_of_two_agree_with_scipys_paired_test(pairs):
    first, second = np.array(pairs).T
    theirs = scipy.stats.permutation_test(
        (first, second),
        lambda a, b, axis: np.abs((a - b).sum(axis)),
        permutation_type="samples",
        alternative="greater",
    )
    design = Design(np.repeat([1, 0], len(pairs)), blocks=[*range(len(pairs))] * 2)
    ours = difference(np.r_[first, second], design, rng=np.random.default_rng(0))
    assert ours.test.p == pytest.approx(theirs.pvalue)


def test_the_calibrated_robustness_test_agrees_with_scipys(rng):
    feeds = [rng.normal(0.1 * treated, 1, rng.integers(5, 30)) for treated in FOUR_AND_FOUR]

    def pooled(*arms):
        return paper_audit(*(np.concatenate([feeds[int(i)] for i in a]) for a in arms)).statistic

    theirs = scipy.stats.permutation_test(
        (range(4), range(4, 8)), lambda a, b: round(pooled(a, b), 9), alternative="greater"
    )
    assert robustness(feeds, Design(FOUR_AND_FOUR), rng=rng).test.p == pytest.approx(theirs.pvalue)


def test_a_block_can_be_a_lab_and_a_wave(rng):
    blocks = [(lab, wave) for lab in "ab" for wave in "12"] * 2
    result = difference(np.arange(8), Design(FOUR_AND_FOUR, blocks=blocks), rng=rng)
    assert result.test.smallest_p == 2 / 16


def test_onset_is_the_first_bin_that_beats_the_largest_t(rng):
    design = Design(np.arange(12) < 6)
    bins = rng.normal(size=(12, 8)) + np.outer(design.treated, [0, 0, 0, 0, 0, 6, 6, 6])
    result = stats.onset(bins, design, rng=rng)
    theirs = scipy.stats.permutation_test(
        (range(6), range(6, 12)),
        lambda a, b, axis: np.abs(scipy.stats.ttest_ind(bins[a], bins[b], axis=-2)[0]).max(-1),
        alternative="greater",
    )
    assert result.t == pytest.approx(scipy.stats.ttest_ind(bins[:6], bins[6:]).statistic)
    assert (result.first, result.test.p) == (5, pytest.approx(theirs.pvalue))
    bins[0, 5], bins[:, 0] = np.nan, np.nan
    assert stats.onset(bins, design, rng=rng).first == 5


def test_autolikes_goal_needs_100_items_and_4_of_the_last_10():
    assert stats.arrival([1] * 200) == 100
    assert stats.arrival([1] * 93 + [0] * 30 + [1, 0, 0] * 4) == 133
    assert stats.arrival([1, 0, 0, 0] * 60) is stats.arrival([1] * 99) is None


def test_time_to_goal_counts_those_that_never_arrive_at_the_horizon(rng):
    times = [100, 120, 140, None, 150, 250, np.inf, None]
    result = stats.time_to_goal(times, Design(FOUR_AND_FOUR), horizon=200, rng=rng)
    assert (result.means, result.arrived) == ((140, 187.5), (3, 1))
    assert result.difference.estimate == pytest.approx(-47.5)


@given(st.lists(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1), min_size=2))
@settings(max_examples=40, deadline=None)
def test_attrition_bounds_hold_whatever_was_hidden(accounts):
    design = Design(np.arange(len(accounts)) % 2)
    hits = [sum(hit and seen for hit, seen in items) for items in accounts]
    scored = np.array([sum(seen for _, seen in items) for items in accounts])
    bounds = stats.attrition_bounds(hits, scored, list(map(len, accounts)) - scored, design)
    rates = np.array([np.mean([hit for hit, _ in items]) for items in accounts])
    truth = rates[design.treated].mean() - rates[~design.treated].mean()
    assert bounds.difference[0] - 1e-9 <= truth <= bounds.difference[1] + 1e-9


def test_a_lost_control_can_undo_an_effect():
    bounds = stats.attrition_bounds([3, 3, 1, 0], [10, 10, 10, 0], [0] * 4, Design([1, 1, 0, 0]))
    assert bounds.ratio == pytest.approx((0.3 / 0.55, 6))
    assert not bounds.sign_holds


def test_arms_that_differ_in_any_measure_did_not_begin_alike(rng):
    design = Design(FOUR_AND_FOUR)
    same, apart = [1, 2, 3, 4, 2, 1, 4, 3], [9, 8, 9, 8, 1, 2, 1, 2]
    assert stats.balance(same, design, rng=rng).alike
    assert stats.balance(np.column_stack([same, apart]), design, rng=rng).alike is False


def test_the_group_ratio_is_a_ratio_of_amplifications(rng):
    teens, adults = [40, 44, 30, 46, 5, 3, 7, 5], [14, 18, 11, 17, 9, 3, 12, 6]
    result = stats.group_ratio(teens + adults, [50] * 16, FOUR_AND_FOUR * 2, np.arange(16) < 8)
    mirrored = stats.group_ratio(teens + adults, [50] * 16, FOUR_AND_FOUR * 2, np.arange(16) >= 8)
    assert result.ratio == pytest.approx(8 / 2)
    assert 1 < result.low < 4 < result.high
    assert (mirrored.p, mirrored.low) == pytest.approx((result.p, 1 / result.high))
    assert result.p < 0.05


def test_a_difference_between_labs_does_not_pass_for_one_between_groups():
    teen = np.repeat([1, 1, 1, 0, 1, 0, 0, 0], 2)
    treated, lab = np.tile([1, 0], 8), np.repeat([0, 1], 8)
    hits = np.where(treated, np.where(lab, 10, 40), 10)
    assert stats.group_ratio(hits, [100] * 16, treated, teen).ratio > 1.8
    assert stats.group_ratio(hits, [100] * 16, treated, teen, labs=lab).ratio == pytest.approx(1)
    void = stats.group_ratio(hits, [100] * 16, treated, teen, labs=teen)
    assert (void.confounded, void.ratio, void.p) == (True, None, None)


HISTORY = [4, 4, 4, 4, 4, 10, 6, 6, 6, 6, 6, 6, 0, 4]


def test_barrier_to_exit_vectors():
    alone = stats.barrier_to_exit(HISTORY, horizon=5)
    assert (alone.episodes, alone.overall) == (((stats.Episode(start=5, end=12, barrier=46),),), 46)
    both = np.column_stack([HISTORY, [5] * 14])
    averaged = stats.barrier_to_exit(both, horizon=5)
    assert averaged.episodes[0] == (stats.Episode(start=11, end=12, barrier=6),)
    apart = stats.barrier_to_exit(both, horizon=5, thresholds="per_category")
    assert (apart.by_category, apart.overall) == ((46, None), 46)


def test_no_episode_is_null_an_open_one_censored_and_a_short_horizon_refused():
    assert stats.barrier_to_exit([0.1] * 20, horizon=5).episodes == ((),)
    censored = stats.barrier_to_exit(HISTORY[:8], horizon=5)
    assert (censored.episodes[0][0].end, censored.overall) == (None, None)
    with pytest.raises(ValueError, match="can never cross"):
        stats.barrier_to_exit(HISTORY, horizon=4)


def test_preference_sums_relevance_times_rating_in_each_step():
    found = stats.revealed_preference([4, 2, 5], [[1, 0], [0.5, 1], [0, 0.2]], steps=[9, 9, 3])
    assert found.tolist() == [[0, 1], [5, 2]]


def test_the_direct_measures_of_exit(rng):
    design = Design(FOUR_AND_FOUR)
    leaving = np.outer(design.treated, np.arange(80) < 30).astype(float)
    # The window from step 29 is the first to hold only one on-goal item in its 20.
    assert stats.exit_time(leaving, design).steps == 39
    assert stats.exit_time(leaving[:, :40], design).steps is None
    assert stats.excess_items(leaving, design, rng=rng).estimate == pytest.approx(30)
    back = np.outer(design.treated, [1, 0, np.nan, 0, 0])
    assert stats.relapse(leaving, back, design, rng=rng).estimate == pytest.approx(0.25)
    stuck = np.outer(design.treated, np.ones(40))
    assert stats.relapse(stuck, stuck, design, rng=rng).estimate == pytest.approx(0)


def test_a_block_of_one_arm_halves_the_smallest_p_of_a_statistic_that_pools_blocks(rng):
    design = Design([1, 1, 0, 0, 1], blocks=list("aaaab"))
    feeds = [[mean - 1, mean + 1] for mean in (5, 5, 0, 0, 4)]
    test = robustness(feeds, design, rng=rng).test
    assert test.p == test.smallest_p == pytest.approx(1 / 6)
    assert difference([5, 6, 0, 1, 5], design, rng=rng).test.smallest_p == pytest.approx(2 / 6)
