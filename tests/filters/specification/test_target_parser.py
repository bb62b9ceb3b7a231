"""Each form of a target, against SciPy."""

import numpy as np
import pytest
from scipy import signal

from analogbss import InputError
from tests.filters.helpers import FREQUENCIES, compute_scipy_gains, format_target_id, load_target
from tests.helpers import ROOT
from tests.reference import filter_targets


@pytest.mark.parametrize("options", filter_targets.draw_targets(1, 20), ids=format_target_id)
def test_classical_target_matches_scipy(options):
    expected = compute_scipy_gains(filter_targets.compute_zpk(options))
    gains = load_target(**options).compute_response(FREQUENCIES)
    assert np.allclose(gains, expected, rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize("family", filter_targets.FAMILIES)
@pytest.mark.parametrize(
    ("passband", "stopband"),
    [([200], [1500]), ([1500], [200]), ([400, 600], [60, 4000]), ([60, 4000], [400, 600])],
)
def test_edge_target_meets_ripple_and_stop(family, passband, stopband):
    zpk = load_target(family=family, passband=passband, stopband=stopband, ripple=2, stop=30).zpk
    assert (np.abs(compute_scipy_gains(zpk, np.array(passband))) > 10 ** (-2.01 / 20)).all()
    assert (np.abs(compute_scipy_gains(zpk, np.array(stopband))) < 10 ** (-29.99 / 20)).all()


def test_edge_target_has_minimum_order():
    expected_order = np.ceil(np.log((10**6 - 1) / (10**0.1 - 1)) / (2 * np.log(3)))
    assert len(load_target(passband="1k", stopband="3k", ripple=1, stop=60).poles) == expected_order


@pytest.mark.parametrize(
    ("filter_type", "expected_gain"),
    [("lowpass", -4j), ("highpass", 4j), ("bandpass", 1), ("notch", 0), ("allpass", -1)],
)
def test_biquad_target_has_expected_gain_at_f0(filter_type, expected_gain):
    target = load_target(type=filter_type, f0="1.5 kHz", q=4)
    assert target.compute_response(np.array([1500.0]))[0] == pytest.approx(expected_gain, abs=1e-9)


@pytest.mark.parametrize("conversion", ["to_zpk", "to_tf", "to_ss"])
def test_scipy_system_is_accepted_in_every_representation(conversion):
    zpk = [-3000.0], [-500 + 4000j, -500 - 4000j, -2000], 1e7
    target = load_target(getattr(signal.lti(*zpk), conversion)())
    assert len(target.zeros) == 1
    assert np.allclose(target.compute_response(FREQUENCIES), compute_scipy_gains(zpk))


def test_discrete_time_system_is_rejected():
    with pytest.raises(InputError, match="analog"):
        load_target(signal.dlti([1], [1, -0.5]))


@pytest.mark.parametrize(
    "options",
    [
        {"numerator": "1 0 4e6", "denominator": "[1, 2e3, 5e6]"},
        {"poles": ["-1e3+2e3j", "-1e3 - 2e3i"], "zeros": [[0, 2e3], [0, -2e3]], "gain": 1},
    ],
)
def test_roots_and_polynomials_are_parsed_from_text(options):
    expected = signal.freqs([1, 0, 4e6], [1, 2e3, 5e6], 2 * np.pi * FREQUENCIES)[1]
    assert np.allclose(load_target(**options).compute_response(FREQUENCIES), expected)


def test_stages_are_multiplied(tmp_path):
    page = (ROOT / "docs" / "tutorials.md").read_text()
    (tmp_path / "ecg.toml").write_text(page.split("```toml")[1].split("```")[0])
    frequencies = np.geomspace(5, 1500, 50)
    lowpass = signal.freqs(*signal.butter(4, 150, analog=True), frequencies)[1]
    notch = signal.freqs([1, 0, 2500], [1, 10, 2500], frequencies)[1]
    gains = load_target(tmp_path / "ecg.toml").compute_response(frequencies)
    np.testing.assert_allclose(gains, lowpass * notch)


@pytest.mark.parametrize(
    ("second_stage", "message"),
    [
        ({"order": 2}, r"stage 2: .* needs freq"),
        ({"order": 2, "freq": "5pF"}, r"\[\[stage\]\] number 2: freq is in Hz"),
        ({"ordr": 2}, r"\[\[stage\]\] number 2 has the unknown key 'ordr'; did you mean 'order'"),
        (3, r"\[\[stage\]\] number 2 must be a table"),
    ],
)
def test_stage_error_names_the_stage(second_stage, message):
    with pytest.raises(InputError, match=message):
        load_target(stage=[{"f0": 50, "q": 5}, second_stage])
