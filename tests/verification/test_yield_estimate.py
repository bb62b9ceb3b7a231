import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from analogbss.common.metric import Metric
from analogbss.verification.yield_estimate import YieldEstimate, compute_exceedance_db


@given(st.integers(1, 3000), st.floats(0, 1))
def test_interval_matches_scipy_exact_interval(sample_count, pass_fraction):
    estimate = YieldEstimate(round(pass_fraction * sample_count), sample_count)
    expected = stats.binomtest(estimate.pass_count, sample_count).proportion_ci(0.95, "exact")
    assert estimate.interval == pytest.approx(tuple(expected), abs=1e-8)


@pytest.mark.parametrize(
    ("metric", "values", "limit"),
    [
        (Metric("offset", "Output offset", "V", "maximum"), [-0.02, -0.01, 0.0, np.nan], 0.01),
        (Metric("sdr", "SDR", "dB", "minimum"), [29.9, 30, 50, np.nan], 30),
    ],
)
def test_exceedance_includes_limit_and_fails_nan(metric, values, limit):
    exceedances = compute_exceedance_db(metric, np.array(values), limit)
    assert (exceedances <= 0).tolist() == [False, True, True, False]
