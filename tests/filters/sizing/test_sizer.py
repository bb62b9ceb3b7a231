"""Sized filters, measured in the reference testbench and compared with SciPy."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import signal

import analogbss
from analogbss import UnreachableError
from tests.filters.helpers import ELLIPTIC, LOWPASS, format_target_id, size_and_check_filter
from tests.helpers import read_directory
from tests.reference import filter_targets, filter_testbench
from tests.reference.filter_checks import MAX_SETTLING_ERROR, measure_filter

WIDE_BANDSTOP = {
    "family": "chebyshev2",
    "type": "bandstop",
    "order": 2,
    "freq": [100, 900],
    "stop": 40,
}


@pytest.mark.parametrize("options", filter_targets.draw_targets(3, 20), ids=format_target_id)
def test_size_meets_tolerance_for_every_family_and_type(options, tmp_path):
    size_and_check_filter(tmp_path, options)


@pytest.mark.parametrize("options", [ELLIPTIC, LOWPASS | {"type": "bandpass", "freq": [800, 1200]}])
def test_filter_passes_startup_overload_and_thd(options, tmp_path):
    design = size_and_check_filter(tmp_path, options)
    _, thd, startup_error, recovery_error = measure_filter(tmp_path, options)
    assert max(startup_error, recovery_error) < MAX_SETTLING_ERROR
    assert thd < 0.01
    assert thd < 1.3 * design.estimated.thd


@pytest.mark.parametrize("frequency", [330.0, 900.0])
def test_model_predicts_thd(elliptic_filter, frequency):
    design, directory = elliptic_filter
    harmonics = design.testbenches.behavioural.analyse_harmonics(np.array([frequency]))
    (thd,), _ = harmonics.compute_distortion(0.04)
    zpk = filter_targets.compute_zpk(ELLIPTIC)
    _, expected = filter_testbench.measure_tone(directory, zpk, frequency, 0.04)
    assert thd == pytest.approx(expected, rel=0.3)


@pytest.mark.parametrize("options", [ELLIPTIC | {"type": "highpass"}, WIDE_BANDSTOP])
def test_size_meets_tolerance_on_pdk(pdk, options, tmp_path):
    design = size_and_check_filter(tmp_path, options, process=pdk)
    assert design.vdd == {"gf180mcu": 3.3, "sky130": 1.8}[pdk]
    assert design.measured.stop_band < 1


def test_pdk_filter_passes_startup_overload_and_thd(pdk, tmp_path):
    analogbss.size(output=tmp_path, process=pdk, **ELLIPTIC)
    response_error, thd, startup_error, recovery_error = measure_filter(tmp_path, ELLIPTIC)
    assert response_error <= 0.1
    assert thd < 0.01
    assert max(startup_error, recovery_error) < MAX_SETTLING_ERROR


@pytest.mark.parametrize(
    ("topology", "options"), [("canonical", LOWPASS), ("canonical", ELLIPTIC), ("mead", LOWPASS)]
)
def test_other_topologies_meet_tolerance_and_settle(topology, options, tmp_path):
    design = size_and_check_filter(tmp_path, options, topology=topology)
    assert design.measured.starts and design.measured.recovers
    zpk = filter_targets.compute_zpk(options)
    assert max(filter_testbench.measure_settling_error(tmp_path, zpk)) < MAX_SETTLING_ERROR


def test_size_preserves_gain_and_phase_of_scipy_system(tmp_path):
    zpk = [4000.0], [-1500 + 5000j, -1500 - 5000j], -4000.0
    analogbss.size(signal.lti(*zpk), tmp_path)
    frequencies, gains = filter_testbench.measure_ac_response(tmp_path, [300], points_per_decade=20)
    assert np.allclose(gains, signal.freqs_zpk(*zpk, 2 * np.pi * frequencies)[1], rtol=0.06)


@settings(max_examples=12)
@given(st.floats(-3, 7), st.floats(0.3, 60), st.sampled_from(filter_targets.TYPES))
@example(0.0, 10.0, "lowpass")
@example(3.5, 0.5, "highpass")
@example(3.0, 10.0, "bandpass")
@example(1.7, 5.0, "bandstop")
def test_biquad_is_accurate_or_reports_violation_or_is_infeasible(log_frequency, q, filter_type):
    """A biquad from 1 Hz to 3 kHz with a Q of 0.5 to 10 must be accepted, without a violation."""
    frequency = 10**log_frequency
    must_be_feasible = 0 <= log_frequency <= 3.5 and 0.5 <= q <= 10
    with tempfile.TemporaryDirectory() as directory:
        try:
            design = analogbss.size(output=directory, type=filter_type, f0=frequency, q=q)
        except UnreachableError as error:
            assert not must_be_feasible, error
            assert "is infeasible" in str(error) or "active constraint" in str(error)
            assert not read_directory(Path(directory))
            return
        numerator = {
            "lowpass": [1],
            "highpass": [1, 0, 0],
            "bandpass": [1 / q, 0],
            "bandstop": [1, 0, 1],
        }[filter_type]
        zpk = signal.lp2lp_zpk(*signal.tf2zpk(numerator, [1, 1 / q, 1]), 2 * np.pi * frequency)
        response_error = filter_testbench.measure_response_error(directory, zpk, [frequency])
    assert response_error <= 0.1 or design.misses
    assert not (must_be_feasible and design.misses)


def test_size_compensates_for_temperature(tmp_path):
    assert size_and_check_filter(tmp_path, LOWPASS, temperature=70).summary()["temperature"] == 70
    # At room temperature, the same currents give about 343 / 300 times the transconductance.
    lines = [".temp 27", "Vin in vref ac 1", ".ac dec 200 500 2000"]
    vectors = filter_testbench.run_testbench(tmp_path, lines)
    cutoff = np.interp(-(0.5**0.5), -np.abs(vectors["v(out)"]), vectors["frequency"].real)
    assert cutoff == pytest.approx(1000 * 343 / 300, rel=0.03)
