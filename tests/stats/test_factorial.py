import numpy as np
import pytest
from scipy.stats import t

import stats


def test_a_small_cell_that_happens_not_to_vary_gives_no_further_freedom():
    sizes = [10, 3, 5, 8]
    cell = np.repeat(range(4), sizes)
    values = np.hstack([np.linspace(0, size != 3, size) for size in sizes])
    design = {"treated": cell % 2, "in_group": cell // 2}
    result = stats.group_difference(values, **design, capped=True)
    error = np.sqrt(sum(values[cell == n].var(ddof=1) / size for n, size in enumerate(sizes)))
    assert result.high - result.estimate == pytest.approx(t.ppf(0.975, 8.35) * error, rel=1e-3)
    assert result.high > stats.group_difference(values, **design).high


def test_a_sampled_post_counts_as_far_as_the_cells_saw_it_differently():
    sure = stats.GroupDifference(accounts=32, estimate=0.05, low=0.04, high=0.06, p=0.001)
    unit = np.full(4, 1e-9)
    assert stats.sampled_difference(sure, np.array([[[0.05] * 4]]), unit) == sure
    unsure = stats.sampled_difference(sure, np.array([[[0, 0, 0, 0.05]]]), unit)
    assert (unsure.low, unsure.high, unsure.p) == pytest.approx((-0.048, 0.148, 0.317), abs=1e-3)
