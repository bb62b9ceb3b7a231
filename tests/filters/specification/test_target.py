"""A target's step response and error metrics."""

import numpy as np
import pytest
from scipy import signal

from tests.filters.helpers import ELLIPTIC_BANDPASS, FREQUENCIES, load_target
from tests.reference import filter_targets


@pytest.mark.parametrize(
    "system", [([], [-1e3] * 3, 1e9), filter_targets.compute_zpk(ELLIPTIC_BANDPASS)]
)
def test_step_response_matches_scipy(system):
    expected = signal.step(system, T=2e-5 * np.arange(200))[1]
    assert np.allclose(load_target(system).compute_step_response(2e-5, 200), expected, atol=1e-6)


def test_response_error_ignores_gains_below_minus_20_db():
    target = load_target(order=2, freq=100)
    gains = target.compute_response(FREQUENCIES)
    gains *= np.where(np.abs(gains) > 0.1, 1.01, 2)
    assert target.compute_response_error(FREQUENCIES, gains) == pytest.approx(20 * np.log10(1.01))
    assert target.compute_stopband_exceedance(FREQUENCIES, gains) == pytest.approx(20 * np.log10(2))
